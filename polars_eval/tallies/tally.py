"""What every tally can do: add rows, merge with another, and be resampled."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polars_eval import kernels
from polars_eval.inputs.rows import Term
from polars_eval.support.caching import once
from polars_eval.support.types import Array
from polars_eval.tallies.lots import Lots


@dataclass
class Runs:
    """Which group each row is in: rows `offsets[r]` to `offsets[r + 1]` are in `slots[r]`.

    A slot is a group's position in a tally. In shuffled rows, each run is one row.
    """

    offsets: Array
    slots: Array

    @classmethod
    def one_per_group(cls, offsets: Array) -> "Runs":
        return cls(offsets, np.arange(len(offsets) - 1, dtype=np.uint32))

    @classmethod
    def one_per_row(cls, slots: Array) -> "Runs":
        runs = cls(np.arange(len(slots) + 1), slots)
        vars(runs)["of_rows"] = slots
        return runs

    @once
    def of_rows(self) -> Array:
        """The slot of each row."""
        return np.repeat(self.slots, np.diff(self.offsets))


NO_RUNS = Runs.one_per_group(np.zeros(1, np.int64))


@dataclass
class Draws:
    """Resamples of `lots` lots: a row of `positions` lists the ones that a resample takes."""

    positions: Array
    lots: int
    is_exact: bool = True
    """If not, only the differences between resamples are used, and nearby rows may be pooled."""

    def __len__(self) -> int:
        return len(self.positions)

    @once
    def counts(self) -> Array:
        """How many times each resample takes each lot."""
        return kernels.tallies.count_draws(self.positions, self.lots)


class Resampler(NamedTuple):
    """A function of draws, and about how many numbers it lays out for each resample."""

    draw: Callable[[Draws], Any]
    size: int
    saving: int = 0
    """How many fewer it lays out for draws that need not be exact."""

    def then(self, function: Callable[[Any], Any]) -> "Resampler":
        """Pass each result through a function."""
        return self._replace(draw=lambda draws: function(self.draw(draws)))

    @staticmethod
    def using(draw: Callable[[Draws], Any], parts: Iterable["Resampler"]) -> "Resampler":
        """Make one whose function calls those of others."""
        sizes = [(part.size, part.saving) for part in parts]
        return Resampler(draw, sum(size for size, _ in sizes), sum(saving for _, saving in sizes))


@dataclass(frozen=True)
class Summary(ABC):
    """Something about each group's row terms that a formula can ask for."""

    terms: tuple[Term, ...]

    @property
    @abstractmethod
    def tally(self) -> "Tally":
        """The tally that must be kept to answer."""

    @abstractmethod
    def resampler(self, settled: Any, units: Array, lots: Lots) -> Resampler:
        """Prepare to give the value of drawn units, pooled, from the tally's state.

        Each row of `units` lists the units of one group. In the values, groups vary fastest.
        """


@dataclass(frozen=True)
class Tally(Summary):
    """A summary that merges. It holds no numbers itself: a `TallyStore` keeps its state."""

    @property
    def tally(self) -> "Tally":
        return self

    @property
    def is_by_class(self) -> bool:
        """Whether the state means something only beside the vocabulary that coded its rows."""
        return False

    @abstractmethod
    def grow(self, state: Any | None, groups: int, classes: int) -> Any:
        """Start a state, or make room in one."""

    @abstractmethod
    def add(self, state: Any, runs: Runs, arrays: Sequence[Array]) -> None:
        """Add a batch of rows, given the values of the terms."""

    @abstractmethod
    def merge(self, state: Any, slots: Array, other: Any, codes: Array) -> None:
        """Add another state, settled or not, given the slots and codes that its own have here."""

    @abstractmethod
    def settle(self, state: Any, order: Array) -> Any:
        """End the adding, and put the groups in the given order. Formulas get settled states."""

    @abstractmethod
    def take(self, settled: Any, groups: slice | Array) -> Any:
        """Pick some of the groups."""

    @abstractmethod
    def sizes(self, settled: Any) -> Array | int:
        """Count the numbers kept for each group, by which work is cut into blocks."""


@dataclass(frozen=True)
class Derived(Summary):
    """A summary that is worked out from another, as sorted rows are from kept rows."""

    @property
    @abstractmethod
    def source(self) -> Summary:
        """The summary whose value `value` takes."""

    @abstractmethod
    def value(self, source: Any) -> Any:
        """Give what a formula receives."""

    @property
    def tally(self) -> Tally:
        return self.source.tally


class Values(dict[Summary, Any]):
    """The summaries of some groups. Each is worked out once, when it is first asked for."""

    def __init__(self, settled: Callable[[Tally], Any]) -> None:
        self._settled = settled

    def __missing__(self, summary: Summary) -> Any:
        if isinstance(summary, Derived):
            self[summary] = summary.value(self[summary.source])
        else:
            self[summary] = self._settled(summary.tally)
        return self[summary]
