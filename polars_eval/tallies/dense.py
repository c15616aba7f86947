"""Tallies with a fixed number of cells for each group: sums, counts, maxima and moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import numpy as np

from polars_eval import kernels
from polars_eval.support import limits
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.tally import Draws, Resampler, Runs, Tally


@dataclass(frozen=True)
class Dense(Tally):
    """A tally whose state is an array, with a row per group. By default its cells add up."""

    neutral: ClassVar[float] = 0.0

    def shape(self, classes: int) -> tuple[int, ...]:  # noqa: ARG002
        return ()

    def grow(self, state: Array | None, groups: int, classes: int) -> Array:
        shape = self.shape(classes)
        if state is not None and len(state) >= groups and state.shape[1:] == shape:
            return state
        most = limits.TALLY_CELLS // max(prod(shape), 1)
        if groups > most:
            raise InputError(
                f"{groups:,} groups with {prod(shape):,} counts each exceed the limit of "
                f"{limits.TALLY_CELLS:,} counts. Use fewer groups, classes or bins; is one of "
                "the columns an identifier?"
            )
        if state is not None:
            groups = min(2 * groups, most) if groups > len(state) else min(len(state), most)
        grown = np.zeros((groups, *shape))
        if self.neutral:
            grown.fill(self.neutral)
        if state is not None:
            grown[tuple(map(slice, state[:groups].shape))] = state[:groups]
        return grown

    def merge(self, state: Array, slots: Array, other: Array, codes: Array) -> None:
        aligned = other = other[: len(slots)]
        if other.shape[1:] != state.shape[1:] or (codes != np.arange(len(codes))).any():
            aligned = np.zeros((len(other), *state.shape[1:]))
            aligned[:, *self.cells_of(other, codes)] = other
        cells = prod(state.shape[1:])
        kernels.tallies.add_rows(
            state.reshape(len(state), cells), slots, aligned.reshape(len(other), cells)
        )

    def cells_of(self, other: Array, codes: Array) -> tuple[Array | slice, ...]:  # noqa: ARG002
        """Say where another state's cells belong, given the codes that its classes have here."""
        return tuple(map(slice, other.shape[1:]))

    def settle(self, state: Array, order: Array) -> Array:
        in_place = np.array_equal(order, np.arange(len(order)))
        return state[: len(order)] if in_place else state[order]

    def take(self, settled: Array, groups: slice | Array) -> Array:
        return settled[groups]

    def sizes(self, settled: Array) -> int:
        return prod(settled.shape[1:])

    def resampler(self, settled: Array, units: Array, lots: Lots) -> Resampler:
        groups, shape = len(units), settled.shape[1:]
        cells = lots.total(settled[units.T].reshape(units.shape[1], groups * prod(shape)))
        infinite = []  # Kept apart, since an infinity that is drawn 0 times would add NaN.
        if (is_infinite := np.isinf(cells)).any():
            infinite = [(end, (cells == end) * 1.0) for end in (-np.inf, np.inf)]
            cells = np.where(is_infinite, 0, cells)

        def totals(draws: Draws) -> Array:
            found = np.asarray(draws.counts @ cells)
            for end, holds in infinite:
                found[draws.counts @ holds > 0] += end
            return found.reshape(len(draws) * groups, *shape)

        return Resampler(totals, cells.shape[1])


@dataclass(frozen=True)
class Total(Dense):
    """The sum of one term."""

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        kernels.tallies.add_totals(state, runs.offsets, runs.slots, arrays[0])


@dataclass(frozen=True)
class Mean(Dense):
    """The weighted sum of one term, and the sum of the weights, which are the second term."""

    def shape(self, classes: int) -> tuple[int, ...]:  # noqa: ARG002
        return (2,)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        kernels.tallies.add_means(state, runs.offsets, runs.slots, *arrays)


@dataclass(frozen=True)
class Maximum(Dense):
    """The greatest value of one term."""

    neutral: ClassVar[float] = -np.inf

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        kernels.tallies.add_maxima(state, runs.offsets, runs.slots, arrays[0])

    def merge(self, state: Array, slots: Array, other: Array, codes: Array) -> None:  # noqa: ARG002
        self.add(state, Runs.one_per_row(slots), [other[: len(slots)]])

    def resampler(self, settled: Array, units: Array, lots: Lots) -> Resampler:
        members = lots.members(units)
        maxima = np.maximum.reduceat(settled[members.columns[0]], members.offsets[:-1])
        maxima = maxima.reshape(len(units), lots.size).T

        def greatest(draws: Draws) -> Array:
            return np.asarray(maxima[draws.positions].max(axis=1, initial=self.neutral).ravel())

        return Resampler(greatest, units.size)


@dataclass(frozen=True)
class Moments(Dense):
    """The weight, origin, mean and centred sum of squares of values with weights."""

    def shape(self, classes: int) -> tuple[int, ...]:  # noqa: ARG002
        return (4,)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        kernels.tallies.add_moments(state, runs.offsets, runs.slots, *arrays)

    def merge(self, state: Array, slots: Array, other: Array, codes: Array) -> None:  # noqa: ARG002
        kernels.tallies.merge_moments(state, slots, other)

    def resampler(self, settled: Array, units: Array, lots: Lots) -> Resampler:
        members = lots.members(units)
        moments: Array = np.zeros((members.groups, 4))
        slots = members.spread(np.arange(members.groups, dtype=np.uint32))
        kernels.tallies.merge_moments(moments, slots, settled[members.columns[0]])
        moments = moments.reshape(len(units), lots.size, 4)
        resample = kernels.tallies.resample_moments
        return Resampler(lambda draws: resample(moments, draws.counts), 4 * len(units))


@dataclass(frozen=True)
class Histogram(Dense):
    """The sum of values in each of their bins: one histogram, or one for each class."""

    bins: int
    per_class: bool = False

    @property
    def is_by_class(self) -> bool:
        return self.per_class

    def shape(self, classes: int) -> tuple[int, ...]:
        return (classes if self.per_class else 1, self.bins)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        cells, values = (array if array.ndim == 2 else array[:, None] for array in arrays)
        kernels.tallies.add_cells(state, runs.of_rows, cells, np.broadcast_to(values, cells.shape))


@dataclass(frozen=True)
class ClassCounts(Dense):
    """For each code: the rows where it was true, where it was predicted, and where it was both.

    The terms are the true code, the predicted code and, if there is one, the weight.
    """

    is_by_class = True

    def shape(self, classes: int) -> tuple[int, ...]:
        return (classes + 1, 3)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        truth, said, *weights = arrays
        kernels.tallies.add_class_counts(
            state, runs.of_rows, truth, said, weights[0] if weights else None
        )

    def cells_of(self, other: Array, codes: Array) -> tuple[Array | slice, ...]:  # noqa: ARG002
        return (codes,)


@dataclass(frozen=True)
class Confusion(Dense):
    """The rows with each pair of a true and a predicted code. Terms as for `ClassCounts`."""

    is_by_class = True

    def shape(self, classes: int) -> tuple[int, ...]:
        return (classes + 1, classes + 1)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        truth, said, *weights = arrays
        kernels.tallies.add_pairs(state, runs.of_rows, truth, said, weights[0] if weights else None)

    def cells_of(self, other: Array, codes: Array) -> tuple[Array | slice, ...]:  # noqa: ARG002
        return np.ix_(codes, codes)
