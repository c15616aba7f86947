"""The five textbook ways to turn resampled values into an interval."""

from collections.abc import Callable, Sequence

import numpy as np

from polars_eval.inference.resampling import (
    Resampling,
    Sorted,
    denoised,
    resampled,
    same,
    special,
    subtract,
)
from polars_eval.inference.settings import Settings
from polars_eval.inference.studentizing import StandardErrors
from polars_eval.support.caching import once
from polars_eval.support.types import Array
from polars_eval.tallies.tally import Draws

STUDENTIZED_UNITS = 256
"""Beyond this, studentizing changes little and is skipped, since its cost grows with the units."""


class NamedMethod:
    """The resamples of many series. Each method gives their lower and their upper ends."""

    def __init__(self, resamplings: Sequence[Resampling], settings: Settings, units: Array) -> None:
        """Take a resampling for each crossed factor, or just one, and count the units with rows."""
        self.resamplings, self.resampling, self.settings = resamplings, resamplings[0], settings
        self.estimate, self.tail = self.resampling.estimate, settings.tail
        self.units = units
        self.freedom = units - len(self.resampling.design.sizes)
        self.is_usable = (self.freedom > 0) & ~np.isnan(self.estimate)

    @once
    def drawn(self) -> Array:
        return resampled(self.resamplings, self.settings.resamples, self.settings.seed)

    @once
    def values(self) -> Sorted:
        return Sorted(self.drawn)

    def ends(self, ranges: Array) -> Array:
        ends = _METHODS[self.settings.method](self) if self.is_usable.any() else self.percentile()
        least, _ = self.values.quantiles(0, 1)
        point = np.where(same(least, self.estimate), self.estimate, least)
        return np.where(
            self.is_usable, np.where(self.values.agree, point, ends).clip(*ranges), np.nan
        )

    def percentile(self) -> Array:
        return self.values.quantiles(self.tail, 1 - self.tail)

    def basic(self) -> Array:
        return np.asarray(2 * self.estimate - self.percentile()[::-1])

    def expanded(self) -> Array:
        """Widen the percentiles to those that would give a normal sample its t interval."""
        freedom = self.freedom.clip(1)
        t = special().stdtrit(freedom, self.tail)
        tail = special().ndtr(t * np.sqrt(self.units / freedom))
        return self.values.quantiles(tail, 1 - tail)

    def bca(self) -> Array:
        usual = self.values.deviation()
        moves = denoised(subtract(self.values.values, self.estimate[:, None]), usual[:, None])
        below = (moves < 0).sum(axis=1) + (moves == 0).sum(axis=1) / 2
        defined = self.values.defined.clip(1)
        bias = special().ndtri(below.clip(0.5, defined - 0.5) / defined)
        influence = denoised(self.resampling.influence(), usual)
        skew = (influence**3).sum(axis=0) / (influence**2).sum(axis=0) ** 1.5
        z = bias + np.array([[1], [-1]]) * special().ndtri(self.tail)
        stretch = (1 - np.nan_to_num(skew, posinf=0, neginf=0) / 6 * z).clip(0)
        return self.values.quantiles(*special().ndtr(bias + z / stretch))

    def studentized(self) -> Array:
        """Give the bootstrap-t interval, with each end at least as far out as the expanded one.

        Bootstrap-t alone shortens one side too much when few units show a skew by chance, and has
        no end at all where many resamples have no spread.
        """
        resampling, settings = self.resampling, self.settings
        if resampling.design.units > STUDENTIZED_UNITS:
            return self.expanded()
        errors = StandardErrors(resampling)

        def with_pivots(draws: Draws) -> Array:
            values = resampling.evaluate(draws)
            return np.stack([values, errors.pivots(draws, values)], axis=1)

        self.drawn, pivots = resampling.over_resamples(
            with_pivots, settings.resamples, settings.seed
        )
        t = Sorted(pivots).quantiles(1 - self.tail, self.tail)
        ends = self.estimate - t * errors.of_estimate()
        ends[np.isinf(ends)] = np.nan
        low, high = self.expanded()
        return np.stack([np.fmin(low, ends[0]), np.fmax(high, ends[1])])


_METHODS: dict[str, Callable[[NamedMethod], Array]] = {
    "percentile": NamedMethod.percentile,
    "basic": NamedMethod.basic,
    "bca": NamedMethod.bca,
    "expanded": NamedMethod.expanded,
    "studentized": NamedMethod.studentized,
}
