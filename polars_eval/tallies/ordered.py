"""Tallies that keep their terms row by row, for metrics that need order."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polars_eval import kernels
from polars_eval.support.buffers import offsets_of
from polars_eval.support.threads import run_all
from polars_eval.support.types import Array
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.reweighting import reweighting
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Derived, Draws, Resampler, Runs, Tally


class _Chunk(NamedTuple):
    """The kept rows of one batch: the size and the slot of each run, and the rows' values."""

    sizes: Array
    slots: Array
    arrays: tuple[Array, ...]

    @classmethod
    def of(cls, table: Table, slots: Array) -> "_Chunk":
        arrays = table.columns if table.weights is None else (*table.columns, table.weights)
        sizes = table.sizes  # Shuffled rows have one for each row, so a byte had better do.
        return cls(sizes.astype(np.uint8) if sizes.max(initial=0) < 256 else sizes, slots, arrays)


@dataclass(frozen=True)
class KeptRows(Tally):
    """The rows in scope, as a `Table`. The last term is their weight, or a flag that keeps them.

    A resample really gathers the rows of the units that it draws.
    """

    coded: tuple[int, ...] = ()
    """Positions of the terms that are codes of classes."""

    @property
    def is_by_class(self) -> bool:
        return bool(self.coded)

    def grow(self, state: list[_Chunk] | None, groups: int, classes: int) -> list[_Chunk]:  # noqa: ARG002
        return [] if state is None else state

    def add(self, state: list[_Chunk], runs: Runs, arrays: Sequence[Array]) -> None:
        *columns, weights = arrays
        flags = weights.dtype == bool
        table = Table(runs.offsets, tuple(columns), None if flags else weights)
        state.append(_Chunk.of(table.filter(weights if flags else weights > 0), runs.slots))

    def merge(
        self, state: list[_Chunk], slots: Array, other: Table | list[_Chunk], codes: Array
    ) -> None:
        if isinstance(other, Table):
            other = [_Chunk.of(other, np.arange(other.groups, dtype=np.uint32))]
        translate = kernels.codes.translate
        while other:  # Lets go of each chunk's old slots and codes.
            sizes, its_slots, arrays = other.pop(0)
            arrays = tuple(
                translate(array, codes.astype(array.dtype)) if position in self.coded else array
                for position, array in enumerate(arrays)
            )
            state.append(_Chunk(sizes, translate(its_slots, slots), arrays))

    def settle(self, state: list[_Chunk], order: Array) -> Table:
        # A chunk of no rows is there to give the types; a List belief's width is not among them.
        chunks = [chunk for chunk in state if len(chunk.arrays[0])] or state[:1]
        state.clear()
        sizes = np.zeros(len(order), np.int64)
        for chunk in chunks:
            kernels.tallies.add_sizes(sizes, chunk.slots, chunk.sizes)
        offsets = offsets_of(sizes[order])
        starts = np.empty(len(order), np.int64)
        starts[order] = offsets[:-1]
        arrays = _by_group(chunks, starts, int(offsets[-1]))
        width = len(self.terms) - 1
        return Table(offsets, arrays[:width], arrays[width] if len(arrays) > width else None)

    def take(self, settled: Table, groups: slice | Array) -> Table:
        return settled.take(groups)

    def sizes(self, settled: Table) -> Array:
        widest = max(int(np.prod(column.shape[1:])) for column in settled.columns)
        return settled.sizes * widest

    def resampler(self, settled: Table, units: Array, lots: Lots) -> Resampler:
        members = lots.members(units)

        def gathered(draws: Draws) -> Table:
            drawn = lots.drawn(members, draws.positions)
            rows = settled.take(drawn.columns[0])
            return rows._replace(offsets=rows.offsets[drawn.offsets])

        return Resampler(gathered, int(self.sizes(settled)[units].sum()) * len(settled.columns))


def _by_group(chunks: list[_Chunk], starts: Array, rows: int) -> tuple[Array, ...]:
    """Copy each slot's rows to its place from `starts` on, letting go of each copied chunk."""
    sizes, slots, sources = chunks[0]
    if len(chunks) == 1 and (np.diff(starts[slots[sizes > 0]]) >= 0).all():
        return sources
    del sizes, slots, sources
    arrays = tuple(np.empty((rows, *a.shape[1:]), a.dtype) for a in chunks[0].arrays)

    def placed() -> Iterator[tuple[_Chunk, Array]]:
        while chunks:
            chunk = chunks.pop(0)
            yield chunk, kernels.tallies.place_runs(starts, chunk.sizes, chunk.slots)

    def copy(task: tuple[_Chunk, Array]) -> None:
        chunk, places = task
        for source, target in zip(chunk.arrays, arrays, strict=True):
            kernels.tallies.copy_runs(source, chunk.sizes, places, target)

    run_all(copy, placed())
    return arrays


@dataclass(frozen=True)
class Ranked(Derived):
    """Kept rows, sorted by their first term, whose weights mean repeats.

    A resample therefore changes only the weights, and all resamples share one sort.
    """

    coded: tuple[int, ...] = ()
    """As in `KeptRows`."""

    derive: Callable[..., Table] | None = None
    """Turns each group's rows into other rows, such as events. Resampling applies it per unit."""

    options: tuple[Hashable, ...] = ()
    """What `derive` takes after the table."""

    @property
    def source(self) -> KeptRows:
        return KeptRows(self.terms, self.coded)

    def value(self, source: Table) -> Table:
        return self._derived(source).sort()

    def _derived(self, table: Table) -> Table:
        return table if self.derive is None else self.derive(table, *self.options)

    def pooled(self, settled: Table, units: Array, lots: Lots) -> tuple[Table, Array]:
        """Sort the rows of each group's units together, and give the lot that owns each row."""
        groups, size = units.shape
        consecutive = (np.diff(units.ravel()) == 1).all()
        wanted = slice(units[0, 0], units[-1, -1] + 1) if consecutive else units.ravel()
        table = self._derived(settled.take(wanted))
        owner = table.spread(np.tile(lots.of(np.arange(size, dtype=np.uint32)), groups))
        table = table._replace(columns=(*table.columns, owner)).pool(size).sort()
        return table._replace(columns=table.columns[:-1]), table.columns[-1]

    def resampler(self, settled: Table, units: Array, lots: Lots) -> Resampler:
        return reweighting(*self.pooled(settled, units, lots), lots.size)


@dataclass(frozen=True)
class Median(Derived):
    """The median of one term. Rows are sorted only where they have weights or are resampled."""

    @property
    def source(self) -> KeptRows:
        return KeptRows(self.terms)

    def value(self, source: Table) -> Array:
        if source.weights is None:
            return kernels.selection.medians(source.offsets, source.columns[0])
        return middle(source.sort())

    def resampler(self, settled: Table, units: Array, lots: Lots) -> Resampler:
        return Ranked(self.terms).resampler(settled, units, lots).then(middle)


def middle(ranked: Table) -> Array:
    return ranked.quantiles(0.5)[:, 0]
