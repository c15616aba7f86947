"""Draw units, and evaluate a statistic on the draws a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_eval import kernels
from polars_eval.support.batches import group_blocks
from polars_eval.support.buffers import offsets_of
from polars_eval.support.caching import once
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.groups import ratio
from polars_eval.tallies.tally import Draws, Resampler

Statistic: TypeAlias = Resampler
"""Its `draw` gives `values[resample, sample, score]`, with NaN for undefined."""

BLOCK_NUMBERS = 1 << 19
"""About how many numbers a block of resamples lays out at once."""

_LARGEST_KEPT_BYTES = 31 << 20

JACKKNIFE_UNITS = 1_024
"""Beyond this, the jackknife leaves out random sets of units rather than each in turn."""


ROUNDING = 32 * float(np.finfo(np.float64).eps)
"""The relative gap within which two results are the same number."""

NEGLIGIBLE = 1e-8
"""A move is rounding if it is this small beside the usual ones, even when the estimate is 0."""


def same(first: Array, second: Array) -> Array:
    """Flag the values that differ by no more than rounding."""
    with np.errstate(invalid="ignore"):
        gap = abs(first - second)
    return np.asarray((first == second) | (gap <= ROUNDING * np.minimum(abs(first), abs(second))))


def subtract(first: Array, second: Array) -> Array:
    """Subtract scores, so that those which differ only by rounding are tied."""
    with np.errstate(invalid="ignore"):
        return np.where(same(first, second), 0, first - second)


def denoised(moves: Array, usual: Array | float) -> Array:
    """Make negligible moves 0, for formulas in which their sign or their ratio would count."""
    return np.where(abs(moves) <= NEGLIGIBLE * np.nan_to_num(usual, posinf=0), 0, moves)


class Design:
    """The ways to draw from some units, which lie in consecutive strata of the given sizes."""

    def __init__(self, *sizes: int) -> None:
        self.sizes = np.array(sizes)
        self.bounds = offsets_of(self.sizes)
        self.units = sum(sizes)

    def whole(self) -> Draws:
        """Draw each unit once, which gives the estimate."""
        return Draws(np.arange(self.units)[None], self.units)

    def resamples(self, resamples: int, seed: int, block: int) -> Iterator[Draws]:
        """Draw with replacement. The size of the blocks does not change the draws."""
        generator = np.random.default_rng(seed)
        low, high = np.repeat([self.bounds[:-1], self.bounds[1:]], self.sizes, axis=1)
        if len(self.sizes) == 1:
            low, high = 0, self.units  # NumPy draws several times faster between scalars.
        for start in range(0, resamples, block):
            shape = min(block, resamples - start), self.units
            yield Draws(generator.integers(low, high, shape), self.units)

    @once
    def left_out(self) -> Array:
        """The units that each step of the jackknife leaves out."""
        each = -(-self.units // JACKKNIFE_UNITS)
        if each == 1:
            return np.arange(self.units)[:, None]
        shuffled = np.random.default_rng(0).permutation(self.units)
        return shuffled[self.units % each :].reshape(-1, each)

    def jackknife(self, block: int) -> Iterator[Draws]:
        for start in range(0, len(self.left_out), block):
            left_out = self.left_out[start : start + block]
            kept = np.ones((len(left_out), self.units), bool)
            np.put_along_axis(kept, left_out, False, axis=1)
            positions = np.broadcast_to(np.arange(self.units), kept.shape)[kept]
            yield Draws(positions.reshape(len(kept), -1), self.units)

    def doubled(self, block: int) -> Iterator[Draws]:
        """Draw every unit once, and each in turn a second time."""
        every = np.arange(self.units)
        for start in range(0, self.units, block):
            again = every[start : start + block, None]
            yield Draws(np.hstack([np.tile(every, (len(again), 1)), again]), self.units)

    def centred(self, values: Array) -> Array:
        """Subtract from each unit's row the mean of its stratum."""
        means = np.add.reduceat(values, self.bounds[:-1]) / self.sizes[:, None]
        return np.asarray(values - np.repeat(means, self.sizes, axis=0))


class Resampling:
    """A statistic under a design. Its samples and scores are flattened into one axis of series."""

    def __init__(self, statistic: Statistic, design: Design) -> None:
        self.statistic, self.design = statistic, design
        self.estimate = self.evaluate(design.whole())[0]
        size = statistic.size + design.units
        self.block = max(1, BLOCK_NUMBERS // size)
        # glibc hands freed memory back once it is twice the largest block freed so far, and then
        # each resample of many rows spends most of its time on page faults. See mallopt(3).
        np.empty(min(8 * size, _LARGEST_KEPT_BYTES), np.uint8)

    def evaluate(self, draws: Draws) -> Array:
        with np.errstate(all="ignore"):
            return np.reshape(self.statistic.draw(draws), (len(draws), -1))

    def on(self, blocks: Iterable[Draws]) -> Array:
        """Give `values[resample, series]` for a few resamples."""
        return np.vstack(list(parallel_map(self.evaluate, blocks)))

    def over_resamples(
        self, function: Callable[[Draws], Array], resamples: int, seed: int
    ) -> Array:
        """Give `function(draws)` for all resamples, which become the last axis."""
        parts = parallel_map(function, self.design.resamples(resamples, seed, self.block))
        results, start = np.empty(0), 0
        for part in parts:
            results = results if start else np.empty((*part.shape[1:], resamples))
            results[..., start : start + len(part)] = np.moveaxis(part, 0, -1)
            start += len(part)
        return results

    def influence(self) -> Array:
        """How far each unit pulls each series, by the jackknife: `influence[unit, series]`.

        It is NaN where a series has no value without some unit.
        """
        design = self.design
        without = self.on(design.jackknife(self.block))
        influence = np.zeros((design.units, len(self.estimate)))
        influence[design.left_out] = subtract(self.estimate, without)[:, None]
        return design.centred(influence)


class Batch(NamedTuple):
    """Samples that have the same design, and so share their draws."""

    samples: Array
    units: Array
    """A row of units for each sample."""
    design: Design


class Samples(NamedTuple):
    """Sets of units to resample: sample `s` is units `offsets[s]` to `offsets[s + 1]`."""

    offsets: Array
    strata: Array | None = None
    """A number for each unit, which changes where a new stratum starts."""

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    def total(self, values: Array) -> Array:
        """Sum each sample's rows of `values[unit, score]`."""
        totals = np.zeros((len(self.sizes), values.shape[1]), np.result_type(values, np.int64))
        filled = self.sizes > 0
        totals[filled] = np.add.reduceat(values, self.offsets[:-1][filled], dtype=totals.dtype)
        return totals

    def spread(self, per_sample: Array) -> Array:
        return np.repeat(per_sample, self.sizes, axis=0)

    def batches(self, costs: Array) -> Iterator[Batch]:
        """Batch the samples that have units, given the numbers that each one needs."""
        alike: dict[tuple[int, ...], list[int]] = {}
        for sample, (start, stop) in enumerate(pairwise(self.offsets.tolist())):
            if stop > start:
                alike.setdefault(self._stratum_sizes(start, stop), []).append(sample)
        for sizes, listed in alike.items():
            design, members = Design(*sizes), np.array(listed)
            for block in group_blocks(costs[members], BLOCK_NUMBERS):
                samples = members[block]
                yield Batch(samples, self.offsets[samples, None] + np.arange(design.units), design)

    def _stratum_sizes(self, start: int, stop: int) -> tuple[int, ...]:
        if self.strata is None:
            return (stop - start,)
        return tuple(np.unique(self.strata[start:stop], return_counts=True)[1].tolist())


def mean_of(values: Array) -> Statistic:
    """Average the drawn units' `values[sample, unit, score]`, skipping NaN."""
    samples, units, scores = values.shape
    columns = values.swapaxes(0, 1).reshape(units, -1)
    finite = np.isfinite(columns)
    all_finite, addends = finite.all(), np.where(finite, columns, 0)

    def mean(draws: Draws) -> Array:
        totals = draws.counts @ addends
        if all_finite:
            return np.asarray(totals / draws.positions.shape[1]).reshape(-1, samples, scores)
        for infinity in np.inf, -np.inf:  # Kept out of the product, where 0 x inf would be NaN.
            totals += np.where(draws.counts @ (columns == infinity) > 0, infinity, 0)
        return ratio(totals, draws.counts @ ~np.isnan(columns)).reshape(-1, samples, scores)

    return Resampler(mean, samples * scores)


def median_of(values: Array) -> Statistic:
    """Give the median of the drawn units' `values[sample, unit, score]`, skipping NaN."""
    samples, units, scores = values.shape
    series = np.ascontiguousarray(values.swapaxes(1, 2).reshape(-1, units))
    order = series.argsort(axis=1)
    ascending = np.take_along_axis(series, order, axis=1)

    def median(draws: Draws) -> Array:
        found = kernels.resampling.medians(ascending, order, draws.counts)
        return found.reshape(-1, samples, scores)

    return Resampler(median, samples * scores)


SUMMARIES = {"mean": mean_of, "median": median_of}
