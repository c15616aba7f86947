"""Tallies that hold their terms row by row, for metrics that need order."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from polars_eval import kernels
from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Draws, Resampler, Runs, Tally
from polars_eval.tallies.table import Table


class _Chunk(NamedTuple):
    sizes: Array
    slots: Array
    arrays: tuple[Array, ...]


@dataclass(frozen=True)
class KeptRows(Tally):
    """The rows in scope, as a `Table`. The last term is their weight, or a flag that keeps them.

    A resample really gathers the rows of the units that it draws.
    """

    coded: tuple[int, ...] = ()
    """Positions of the terms that are codes of an open vocabulary."""

    def grow(self, state: list[_Chunk] | None, groups: int, classes: int) -> list[_Chunk]:  # noqa: ARG002
        return [] if state is None else state

    def add(self, state: list[_Chunk], runs: Runs, arrays: Sequence[Array]) -> None:
        *columns, weights = arrays
        flags = weights.dtype == bool
        table = Table(runs.offsets, tuple(columns), None if flags else weights)
        state.append(_chunk(table.filter(weights if flags else weights > 0), runs.slots))

    def merge(self, state: list[_Chunk], slots: Array, other: Table, codes: Array) -> None:
        columns = tuple(
            codes.astype(column.dtype)[column] if position in self.coded else column
            for position, column in enumerate(other.columns)
        )
        state.append(_chunk(other._replace(columns=columns), slots))

    def settle(self, state: list[_Chunk], order: Array) -> Table:
        # A chunk of no rows is there to give the types; a List belief's width is not among them.
        chunks = [chunk for chunk in state if len(chunk.arrays[0])] or state[:1]
        state.clear()
        rank = np.empty(len(order), np.uint32)
        rank[order] = np.arange(len(order))
        chunks = [chunk._replace(slots=rank[chunk.slots]) for chunk in chunks]
        sizes = np.zeros(len(order), np.int64)
        for chunk in chunks:
            np.add.at(sizes, chunk.slots, chunk.sizes.astype(np.int64))
        offsets = offsets_of(sizes)
        arrays = _by_group(chunks, offsets)
        width = len(self.terms) - 1
        return Table(offsets, arrays[:width], arrays[width] if len(arrays) > width else None)

    def take(self, settled: Table, groups: slice | Array) -> Table:
        return settled.take(groups)

    def sizes(self, settled: Table) -> Array:
        widest = max(int(np.prod(column.shape[1:])) for column in settled.columns)
        return settled.sizes * widest

    def resampler(self, settled: Table, units: Array) -> Resampler:
        def resample(draws: Draws) -> object:
            drawn = units[:, draws.positions].swapaxes(0, 1)
            table = settled.take(drawn.ravel()).pool(drawn.shape[2])
            draws.footprint += sum(column.size for column in table.columns)
            return self.value(table)

        return resample


@dataclass(frozen=True)
class Ranked(KeptRows):
    """Held rows, sorted by their first term, whose weights mean repeats.

    A resample therefore changes only the weights, and all resamples share one sort.
    """

    derive: Callable[..., Table] | None = None
    """Turns each group's rows into other rows, such as events. Resampling applies it per unit."""

    options: tuple[Hashable, ...] = ()
    """What `derive` takes after the table."""

    def value(self, settled: Table) -> Table:
        return self._derived(settled).sort()

    def _derived(self, table: Table) -> Table:
        return table if self.derive is None else self.derive(table, *self.options)

    def pooled(self, settled: Table, units: Array) -> tuple[Table, Array]:
        """Sort the rows of each group's units together, and give the unit that owns each row."""
        groups, size = units.shape
        consecutive = (np.diff(units.ravel()) == 1).all()
        wanted = slice(units[0, 0], units[-1, -1] + 1) if consecutive else units.ravel()
        table = self._derived(settled.take(wanted))
        owner = table.spread(np.tile(np.arange(size, dtype=np.uint32), groups))
        table = table._replace(columns=(*table.columns, owner)).pool(size).sort()
        return table._replace(columns=table.columns[:-1]), table.columns[-1]

    def resampler(self, settled: Table, units: Array) -> Resampler:
        return partial(self.redrawn, *self.pooled(settled, units))

    @staticmethod
    def redrawn(table: Table, owner: Array, draws: Draws) -> Table:
        """Repeat a pooled table for each resample, weighting each row by its owner's draws."""
        offsets, rows, times = kernels.ranking.drawn_rows(table.offsets, owner, draws.counts)
        draws.footprint += len(draws) * sum(column.size for column in table.columns)
        weights = times if table.weights is None else times * table.weights[rows]
        return Table(offsets, tuple(column[rows] for column in table.columns), weights)


@dataclass(frozen=True)
class Median(Ranked):
    """The median of one term. Rows are sorted only where they have weights or are resampled."""

    def value(self, settled: Table) -> Array:  # type: ignore[override]
        if settled.weights is None:
            return kernels.selection.medians(settled.offsets, settled.columns[0])
        return settled.sort().quantiles(0.5)[:, 0]

    def resampler(self, settled: Table, units: Array) -> Resampler:
        resample = super().resampler(settled, units)
        return lambda draws: resample(draws).quantiles(0.5)[:, 0]


def _chunk(table: Table, slots: Array) -> _Chunk:
    arrays = table.columns if table.weights is None else (*table.columns, table.weights)
    sizes = table.sizes
    return _Chunk(sizes.astype(np.min_scalar_type(sizes.max(initial=0))), slots, arrays)


def _by_group(chunks: list[_Chunk], offsets: Array) -> tuple[Array, ...]:
    """Bring each group's rows together, letting go of each chunk once it is copied."""
    if len(chunks) == 1 and (chunks[0].slots[1:] >= chunks[0].slots[:-1]).all():
        return chunks[0].arrays
    arrays = tuple(np.empty((offsets[-1], *a.shape[1:]), a.dtype) for a in chunks[0].arrays)
    cursors = offsets[:-1].copy()
    while chunks:
        sizes, slots, sources = chunks.pop(0)
        rows = kernels.tallies.place_runs(cursors, sizes.astype(np.int64), slots, len(sources[0]))
        for array, source in zip(arrays, sources, strict=True):
            array[rows] = source
    return arrays
