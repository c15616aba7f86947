"""Summaries of a group's rows that can be merged, and so streamed, resampled and shipped."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

import numpy as np

from polars_eval import kernels
from polars_eval.inputs.rows import Term
from polars_eval.support import limits
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array


@dataclass
class Runs:
    """Which group each row is in: rows `offsets[r]` to `offsets[r + 1]` are in `slots[r]`."""

    offsets: Array
    slots: Array

    @classmethod
    def one_per_group(cls, offsets: Array) -> "Runs":
        return cls(offsets, np.arange(len(offsets) - 1, dtype=np.uint32))

    @once
    def of_rows(self) -> Array:
        """The slot of each row."""
        sizes = np.diff(self.offsets)
        return self.slots if (sizes == 1).all() else np.repeat(self.slots, sizes)


class Draws:
    """Resamples of `units` units: a row of `positions` lists the ones that a resample takes."""

    def __init__(self, positions: Array, units: int) -> None:
        self.positions = positions
        self.units = units
        self.footprint = positions.size
        """The numbers laid out so far for these draws, by which later blocks are sized."""

    def __len__(self) -> int:
        return len(self.positions)

    @once
    def counts(self) -> Array:
        """How many times each resample takes each unit."""
        return kernels.tallies.count_draws(self.positions, self.units)


Resampler = Callable[[Draws], Any]
"""Gives a tally's value for each resample of each group, with groups varying fastest."""


@dataclass(frozen=True)
class Tally(ABC):
    """How some row terms are summarised. The state that it builds is kept by a `Ledger`."""

    terms: tuple[Term, ...]

    @abstractmethod
    def grow(self, state: Any | None, groups: int, classes: int) -> Any:
        """Start a state, or make room in one."""

    @abstractmethod
    def add(self, state: Any, runs: Runs, arrays: Sequence[Array]) -> None:
        """Add a batch of rows, given the values of the terms."""

    @abstractmethod
    def merge(self, state: Any, slots: Array, other: Any, codes: Array) -> None:
        """Add another settled state, given the slots and class codes that its own have here."""

    @abstractmethod
    def settle(self, state: Any, order: Array) -> Any:
        """End the adding, and put the groups in the given order."""

    @abstractmethod
    def take(self, settled: Any, groups: slice | Array) -> Any:
        """Pick some of the groups."""

    @abstractmethod
    def sizes(self, settled: Any) -> Array | int:
        """Count the numbers held for each group, by which work is cut into blocks."""

    def value(self, settled: Any) -> Any:
        """Give what a formula receives."""
        return settled

    @abstractmethod
    def resampler(self, settled: Any, units: Array) -> Resampler:
        """Prepare to pool drawn units. Each row of `units` lists the units of one group."""


@dataclass(frozen=True)
class Dense(Tally):
    """A tally with a fixed number of cells per group, which merge by addition."""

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
        aligned = other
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

    def resampler(self, settled: Array, units: Array) -> Resampler:
        groups, shape = len(units), settled.shape[1:]
        cells = settled[units.T].reshape(units.shape[1], groups * prod(shape))
        return lambda draws: (draws.counts @ cells).reshape(len(draws) * groups, *shape)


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
        np.maximum.at(state, slots, other)

    def resampler(self, settled: Array, units: Array) -> Resampler:
        maxima = settled[units.T]
        return lambda draws: maxima[draws.positions].max(axis=1, initial=self.neutral).ravel()


@dataclass(frozen=True)
class Moments(Dense):
    """The weight, origin, mean and centred sum of squares of values with weights."""

    def shape(self, classes: int) -> tuple[int, ...]:  # noqa: ARG002
        return (4,)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        kernels.tallies.add_moments(state, runs.offsets, runs.slots, *arrays)

    def merge(self, state: Array, slots: Array, other: Array, codes: Array) -> None:  # noqa: ARG002
        kernels.tallies.merge_moments(state, slots, other)

    def resampler(self, settled: Array, units: Array) -> Resampler:
        moments = settled[units]
        return lambda draws: kernels.tallies.resample_moments(moments, draws.counts)


@dataclass(frozen=True)
class Histogram(Dense):
    """The sum of values in each of their bins: one histogram, or one for each class."""

    bins: int
    per_class: bool = False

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

    def shape(self, classes: int) -> tuple[int, ...]:
        return (classes + 1, classes + 1)

    def add(self, state: Array, runs: Runs, arrays: Sequence[Array]) -> None:
        truth, said, *weights = arrays
        kernels.tallies.add_pairs(state, runs.of_rows, truth, said, weights[0] if weights else None)

    def cells_of(self, other: Array, codes: Array) -> tuple[Array | slice, ...]:  # noqa: ARG002
        return np.ix_(codes, codes)
