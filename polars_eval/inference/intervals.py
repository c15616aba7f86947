"""Resample some samples, and give each of their scores a confidence interval."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from polars_eval.inference.auto import Auto
from polars_eval.inference.designs import Design
from polars_eval.inference.evidence import Evidence, Support, support
from polars_eval.inference.named_methods import NamedMethod
from polars_eval.inference.periods import FEWEST_BLOCKS, block_lengths
from polars_eval.inference.resampling import Resampling, Sorted, Statistic, resampled
from polars_eval.inference.samples import Batch, Samples
from polars_eval.inference.settings import Settings
from polars_eval.inference.summaries import SUMMARIES
from polars_eval.support import limits
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.lots import Lots

_LIGHT_WORK = 1 << 26


class Estimand(NamedTuple):
    """What to estimate in each of some samples."""

    statistic: Callable[[Array, Lots], Statistic]
    """Prepares the statistic for samples that are given as rows of units."""
    ranges: Array
    """The least and the greatest value that each score is declared to have."""
    has_rows: Array
    """Whether each unit has rows for each score to use."""
    evidence: Sequence[Evidence]
    sizes: Array
    """The numbers kept for each unit."""
    is_median: bool = False
    """Whether this is a median of units, which has no standard error to studentize by."""

    @classmethod
    def of_values(
        cls, values: Array, summary: str, ranges: Array, evidence: Sequence[Evidence]
    ) -> "Estimand":
        """Estimate the mean or the median of `values[unit, score]`."""
        sizes = np.full(len(values), values.shape[1])
        summarise, known = SUMMARIES[summary], ~np.isnan(values)
        evidence = list(map(Evidence.summarised, evidence, known.T))

        def statistic(units: Array, lots: Lots) -> Statistic:
            return summarise(values[units], lots)

        return cls(statistic, ranges, known, evidence, sizes, summary == "median")


class Intervals(NamedTuple):
    """Each is `[sample, score]`, with NaN for undefined."""

    estimate: Array
    ci_low: Array
    ci_high: Array
    std_error: Array
    n_undefined: Array
    n_effective: Array


def intervals(samples: Samples, estimand: Estimand, settings: Settings) -> Intervals:
    """Estimate every score in every sample, each sample drawing afresh from the seed."""
    is_crossed = samples.factors is not None
    if (settings.method == "studentized" and (estimand.is_median or is_crossed)) or (
        settings.method == "bca" and is_crossed
    ):
        settings = replace(settings, method="expanded")
    scores = len(estimand.ranges)
    results = np.empty((len(Intervals._fields), len(samples.sizes), scores))
    results.T[:] = np.nan, np.nan, np.nan, np.nan, settings.resamples, 0
    kept = samples.total(estimand.sizes[:, None])[:, 0]

    def resample(batch: Batch) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            return batch.samples, _of_batch(batch, samples, estimand, settings)

    # Light batches run side by side. A heavy one shares out its blocks, and so can be stopped.
    light: list[Batch] = []
    heavy: list[Batch] = []
    for batch in samples.batches(kept, settings.resamples * scores):
        work = kept[batch.samples].sum() * settings.resamples
        (light if work < _LIGHT_WORK else heavy).append(batch)
    for members, found in chain(parallel_map(resample, light), map(resample, heavy)):
        results[:, members] = found
    found_all = Intervals(*results)
    return found_all._replace(n_undefined=found_all.n_undefined.astype(np.int64))


def _of_batch(batch: Batch, samples: Samples, estimand: Estimand, settings: Settings) -> Array:
    """Find what is independent in a batch: its units, blocks of them, or the levels of factors."""
    units, design, blocking = batch.units, batch.design, samples.blocking
    if samples.factors is not None:
        factors = (np.unique(each, return_inverse=True) for each in samples.factors[units[0]].T)
        designs = [Design(len(levels), of_units=of_units) for levels, of_units in factors]
        return _of_designs(units, designs, estimand, settings)
    if blocking is None or not (blocking.was_asked or settings.method == "auto"):
        return _of_designs(units, [design], estimand, settings)
    if blocking.length is not None:
        blocks = design.in_blocks(blocking.length, evenly=False)
        return _of_designs(units, [blocks], estimand, settings)
    lengths = _fitted_lengths(units, design, estimand)
    results = np.empty((len(Intervals._fields), *lengths.shape))
    for length in np.unique(lengths).tolist():
        chosen = lengths == length
        members, blocks = chosen.any(axis=1), design.in_blocks(length, evenly=True)
        found = _of_designs(units[members], [blocks], estimand, settings)
        results[:, chosen] = found[:, chosen[members]]
    return results


def _fitted_lengths(units: Array, design: Design, estimand: Estimand) -> Array:
    """Give `lengths[sample, score]`. Many periods are first joined, to bound the work."""
    if design.units < 2 * FEWEST_BLOCKS:
        return np.ones((len(units), len(estimand.ranges)), np.int64)
    shortest = -(-design.units // limits.LOTS)
    joined = design.in_blocks(shortest, evenly=True)
    lengths = block_lengths(
        Resampling(estimand.statistic(units, joined.lots), joined, is_exact=False)
    )
    longest = max(design.sizes.min() // 2, 1)  # A stratum of one block would add no uncertainty.
    return np.asarray((shortest * lengths).clip(1, longest).reshape(len(units), -1))


def _of_designs(
    units: Array, designs: Sequence[Design], estimand: Estimand, settings: Settings
) -> Array:
    """Give the fields of `Intervals` for samples whose designs are the same."""
    is_auto = settings.method == "auto"
    drawn = [design.dealt(settings.seed) if is_auto else design for design in designs]
    resamplings = [
        Resampling(estimand.statistic(units, design.lots), design, is_exact=not is_auto)
        for design in drawn
    ]
    estimate, real = resamplings[0].estimate, _weakest(units, designs, estimand)
    if is_auto:
        values = Sorted(resampled(resamplings, settings.resamples, settings.seed))
        # Dealing keeps each unit's share, but leaves fewer degrees of freedom.
        dealt = real._replace(effective=real.effective.clip(0, limits.LOTS))
        auto = Auto(estimate, values, estimand.evidence, dealt, designs[0])
        ends, is_usable = auto.ends(settings.tail), auto.is_usable
    else:
        have_rows = (design.lots.total(estimand.has_rows[units.T]) > 0 for design in designs)
        counts = np.min([each.sum(axis=0).ravel() for each in have_rows], axis=0)
        named = NamedMethod(resamplings, settings, counts)
        ends = named.ends(np.tile(estimand.ranges, (len(units), 1)).T)
        values, is_usable = named.values, named.is_usable
    error = np.where(is_usable, values.deviation(), np.nan)
    figures = [estimate, *ends, error, settings.resamples - values.defined, real.effective.round(6)]
    return np.reshape(figures, (len(figures), len(units), -1))


def _weakest(units: Array, designs: Sequence[Design], estimand: Estimand) -> Support:
    each = [support(estimand.evidence, units, design.lots) for design in designs]
    return Support(*np.min(each, axis=0))
