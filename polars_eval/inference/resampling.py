"""Evaluate a statistic on draws of units, a block of draws at a time."""

import time
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from types import ModuleType
from typing import TypeAlias

import numpy as np

from polars_eval.inference.designs import Design
from polars_eval.support.caching import once
from polars_eval.support.progress import reporter
from polars_eval.support.threads import parallel_map
from polars_eval.support.types import Array
from polars_eval.tallies.tally import Draws, Resampler

Statistic: TypeAlias = Resampler
"""Its `draw` gives `values[resample, sample, score]`, with NaN for undefined."""

BLOCK_NUMBERS = 1 << 19
"""About how many numbers a block of resamples lays out at once."""

_LARGEST_KEPT_BYTES = 31 << 20
_PATIENCE_SECONDS = 2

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


class Resampling:
    """A statistic under a design. Its samples and scores are flattened into one axis of series."""

    def __init__(self, statistic: Statistic, design: Design, *, is_exact: bool = True) -> None:
        self.statistic, self.design, self.is_exact = statistic, design, is_exact
        self.estimate = self._values(design.whole())[0]
        size = statistic.size - (0 if is_exact else statistic.saving) + design.units
        self.block = max(1, BLOCK_NUMBERS // size)
        # glibc hands freed memory back once it is twice the largest block freed so far, and then
        # each resample of many rows spends most of its time on page faults. See mallopt(3).
        np.empty(min(8 * size, _LARGEST_KEPT_BYTES), np.uint8)
        self._centre = self.estimate
        if statistic.saving and not is_exact:
            self._centre = self._values(design.whole(is_exact=False))[0]

    def _values(self, draws: Draws) -> Array:
        with np.errstate(all="ignore"):
            return np.reshape(self.statistic.draw(draws), (len(draws), -1))

    def evaluate(self, draws: Draws) -> Array:
        """Give `values[resample, series]`. What pooling rows adds to the estimate is taken off."""
        values = self._values(draws)
        if self._centre is self.estimate:
            return values
        return np.asarray(self.estimate + subtract(values, self._centre))

    def on(self, blocks: Iterable[Draws]) -> Array:
        """Give `values[resample, series]` for a few resamples."""
        return np.vstack(list(parallel_map(self.evaluate, blocks)))

    def over_resamples(
        self, function: Callable[[Draws], Array], resamples: int, seed: int
    ) -> Array:
        """Give `function(draws)` for all resamples, which become the last axis."""
        draws = self.design.resamples(resamples, seed, self.block, is_exact=self.is_exact)
        results, done, began = np.empty(0), 0, time.monotonic()
        with reporter(True, "Resampling") as advance:
            for part in parallel_map(function, draws):
                results = results if done else np.empty((*part.shape[1:], resamples))
                results[..., done : done + len(part)] = np.moveaxis(part, 0, -1)
                done += len(part)
                if time.monotonic() - began > _PATIENCE_SECONDS:
                    advance(done, resamples)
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


def resampled(resamplings: Sequence[Resampling], resamples: int, seed: int) -> Array:
    """Give `values[series, resample]`. Crossed factors draw apart, and their moves add up."""
    first, *others = resamplings
    values = first.over_resamples(first.evaluate, resamples, seed)
    for position, other in enumerate(others, 1):
        its_values = other.over_resamples(other.evaluate, resamples, seed + position)
        values += subtract(its_values, other.estimate[:, None])
    return values


class Sorted:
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

    @once
    def agree(self) -> Array:
        """Flag the series whose resamples all have the same value."""
        return same(*self.quantiles(0, 1))

    def deviation(self) -> Array:
        deviation = self.values.std(axis=1, ddof=1)
        lacking = (self.defined > 1) & (self.defined < self.values.shape[1])
        deviation[lacking] = np.nanstd(self.values[lacking], axis=1, ddof=1)
        return np.where(self.agree, 0, deviation)


def special() -> ModuleType:
    """Give SciPy's special functions, which take longer to import than most scores take."""
    return import_module("scipy.special")
