"""Turn resampled values into confidence intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from polars_eval.inference.resampling import (
    SUMMARIES,
    Batch,
    Resampling,
    Samples,
    Statistic,
    denoised,
    same,
    subtract,
)
from polars_eval.inference.studentizing import StandardErrors
from polars_eval.support import limits, options
from polars_eval.support.caching import once
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.tally import Draws

Method: TypeAlias = Literal["percentile", "basic", "bca", "expanded", "studentized"]

DEFAULT_METHOD: Method = "studentized"
"""Chosen by benchmarks/coverage.py."""

STUDENTIZED_UNITS = 256
"""Beyond this, studentizing changes little and is skipped, since its cost grows with the units."""

_LIGHT_WORK = 1 << 26


def _special() -> ModuleType:
    """Give SciPy's special functions, which take longer to import than most scores take."""
    return import_module("scipy.special")


@dataclass(frozen=True)
class Settings:
    """How an interval is made."""

    resamples: int = 2000
    confidence: float = 0.95
    method: Method = DEFAULT_METHOD
    seed: int = 0

    def __post_init__(self) -> None:
        options.whole_number("resamples", self.resamples, 100, limits.RESAMPLES)
        options.share("confidence", self.confidence, ends=False)
        options.one_of("method", self.method, tuple(_METHODS))
        options.whole_number("seed", self.seed, 0)

    @property
    def tail(self) -> float:
        return (1 - self.confidence) / 2


class Estimand(NamedTuple):
    """What to estimate in each of some samples."""

    statistic: Callable[[Array], Statistic]
    """Prepares the statistic for samples that are given as rows of units."""
    ranges: Array
    """The least and the greatest possible value of each score."""
    informative: Array
    """Whether each unit has anything to say about each score."""
    sizes: Array
    """The numbers held for each unit."""
    is_median: bool = False
    """Whether this is a median of units, which has no standard error to studentize by."""

    @classmethod
    def of_values(cls, values: Array, summary: str, ranges: Array) -> "Estimand":
        """Estimate the mean or the median of `values[unit, score]`."""
        sizes = np.full(len(values), values.shape[1])
        summarise, known = SUMMARIES[summary], ~np.isnan(values)
        return cls(lambda at: summarise(values[at]), ranges, known, sizes, summary == "median")


class Intervals(NamedTuple):
    """Each is `[sample, score]`, with NaN for undefined."""

    estimate: Array
    ci_low: Array
    ci_high: Array
    std_error: Array
    n_undefined: Array


def intervals(samples: Samples, estimand: Estimand, settings: Settings) -> Intervals:
    """Estimate every score in every sample, each sample drawing afresh from the seed."""
    if estimand.is_median and settings.method == "studentized":
        settings = replace(settings, method="expanded")
    informative = samples.total(estimand.informative)
    results = np.full((len(Intervals._fields), *informative.shape), np.nan)
    results[-1] = settings.resamples
    held = samples.total(estimand.sizes[:, None])[:, 0]

    def resample(batch: Batch) -> tuple[Array, Array]:
        resampling = Resampling(estimand.statistic(batch.units), batch.design)
        ranges = np.tile(estimand.ranges, (len(batch.samples), 1)).T
        with np.errstate(all="ignore"):
            found = _Bootstrap(resampling, settings, informative[batch.samples].ravel(), ranges)
            return batch.samples, np.reshape(
                found.intervals(), (len(results), len(batch.units), -1)
            )

    # Light batches run side by side. A heavy one shares out its blocks, and so can be stopped.
    light: list[Batch] = []
    heavy: list[Batch] = []
    for batch in samples.batches(held + settings.resamples * len(estimand.ranges)):
        work = held[batch.samples].sum() * settings.resamples
        (light if work < _LIGHT_WORK else heavy).append(batch)
    for members, found in chain(parallel_map(resample, light), map(resample, heavy)):
        results[:, members] = found
    return Intervals(*results)._replace(n_undefined=results[-1].astype(np.int64))


class _Sorted:
    """The resampled values of each series, with the undefined ones last. Sorts in place."""

    def __init__(self, values: Array) -> None:
        values.sort(axis=1)
        self.values = values
        self.defined = np.full(len(values), values.shape[1])
        lacking = np.isnan(values[:, -1])
        self.defined[lacking] -= np.isnan(values[lacking]).sum(axis=1)

    def quantiles(self, lower: Array | float, upper: Array | float) -> Array:
        """Give two of NumPy's linear quantiles of each series, or NaN for a share of NaN."""
        last = np.maximum(self.defined - 1, 0)
        position = np.stack([lower * last, upper * last])
        below = np.nan_to_num(position).astype(np.int64)
        series, part = np.arange(len(last)), position - below
        low, high = self.values[series, below], self.values[series, np.minimum(below + 1, last)]
        between = np.where(np.isinf(low), low, low + (high - low) * part)
        return np.asarray(np.where(part == 0, low, between))

    def deviation(self) -> Array:
        deviation = self.values.std(axis=1, ddof=1)
        lacking = (self.defined > 1) & (self.defined < self.values.shape[1])
        deviation[lacking] = np.nanstd(self.values[lacking], axis=1, ddof=1)
        return np.asarray(deviation)


class _Bootstrap:
    """The resamples of many series. Each method gives their lower and their upper ends."""

    def __init__(
        self, resampling: Resampling, settings: Settings, units: Array, ranges: Array
    ) -> None:
        self.resampling, self.settings, self.ranges = resampling, settings, ranges
        self.estimate, self.tail = resampling.estimate, settings.tail
        self.units = units
        self.freedom = units - len(resampling.design.sizes)

    @once
    def drawn(self) -> Array:
        return self._over_resamples(self.resampling.evaluate)

    @once
    def values(self) -> _Sorted:
        return _Sorted(self.drawn)

    def _over_resamples(self, function: Callable[[Draws], Array]) -> Array:
        return self.resampling.over_resamples(function, self.settings.resamples, self.settings.seed)

    def intervals(self) -> Intervals:
        usable = (self.freedom > 0) & ~np.isnan(self.estimate)
        ends = _METHODS[self.settings.method](self) if usable.any() else self.percentile()
        least, greatest = self.values.quantiles(0, 1)
        agree = same(least, greatest)
        ends = np.where(agree, np.where(same(least, self.estimate), self.estimate, least), ends)
        low, high = np.where(usable, ends.clip(*self.ranges), np.nan)
        error = np.where(usable, np.where(agree, 0, self.values.deviation()), np.nan)
        undefined = self.settings.resamples - self.values.defined
        return Intervals(self.estimate, low, high, error, undefined)

    def percentile(self) -> Array:
        return self.values.quantiles(self.tail, 1 - self.tail)

    def basic(self) -> Array:
        return np.asarray(2 * self.estimate - self.percentile()[::-1])

    def expanded(self) -> Array:
        """Widen the percentiles to those that would give a normal sample its t interval."""
        freedom = self.freedom.clip(1)
        t = _special().stdtrit(freedom, self.tail)
        tail = _special().ndtr(t * np.sqrt(self.units / freedom))
        return self.values.quantiles(tail, 1 - tail)

    def bca(self) -> Array:
        usual = self.values.deviation()
        moves = denoised(subtract(self.values.values, self.estimate[:, None]), usual[:, None])
        below = (moves < 0).sum(axis=1) + (moves == 0).sum(axis=1) / 2
        defined = self.values.defined.clip(1)
        bias = _special().ndtri(below.clip(0.5, defined - 0.5) / defined)
        influence = denoised(self.resampling.influence(), usual)
        skew = (influence**3).sum(axis=0) / (influence**2).sum(axis=0) ** 1.5
        z = bias + np.array([[1], [-1]]) * _special().ndtri(self.tail)
        stretch = (1 - np.nan_to_num(skew, posinf=0, neginf=0) / 6 * z).clip(0)
        return self.values.quantiles(*_special().ndtr(bias + z / stretch))

    def studentized(self) -> Array:
        """Give the bootstrap-t interval, with each end at least as far out as the expanded one.

        Bootstrap-t alone shortens one side too much when few units show a skew by chance, and has
        no end at all where many resamples have no spread.
        """
        resampling = self.resampling
        if resampling.design.units > STUDENTIZED_UNITS:
            return self.expanded()
        errors = StandardErrors(resampling)

        def with_pivots(draws: Draws) -> Array:
            values = resampling.evaluate(draws)
            return np.stack([values, errors.pivots(draws, values)], axis=1)

        self.drawn, pivots = self._over_resamples(with_pivots)
        t = _Sorted(pivots).quantiles(1 - self.tail, self.tail)
        ends = self.estimate - t * errors.of_estimate()
        ends[np.isinf(ends)] = np.nan
        low, high = self.expanded()
        return np.stack([np.fmin(low, ends[0]), np.fmax(high, ends[1])])


_METHODS: dict[str, Callable[[_Bootstrap], Array]] = {
    "percentile": _Bootstrap.percentile,
    "basic": _Bootstrap.basic,
    "bca": _Bootstrap.bca,
    "expanded": _Bootstrap.expanded,
    "studentized": _Bootstrap.studentized,
}
