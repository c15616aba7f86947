"""Resample any aggregation, by really gathering the rows of the units that are drawn."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_eval.core.buffers import offsets_of
from polars_eval.core.expression import separate_sequences
from polars_eval.core.table import Table
from polars_eval.core.tallies import Draws
from polars_eval.core.types import Array
from polars_eval.evaluation.resampling_units import UnitKeys

_GROUP = "\0group"
_COPY = "\0copy"


def columns_read(exprs: Sequence[pl.Expr]) -> list[str] | None:
    """Name the columns that expressions read, or give None if a selector hides them."""
    names: dict[str, None] = {}
    waiting = list(exprs)
    while waiting:
        expr = waiting.pop()
        if expr.meta.is_column():
            names[expr.meta.output_name()] = None
        elif expr.meta.is_column_selection():
            return None
        else:
            waiting += expr.meta.pop()
    return list(names)


class Gathering:
    """The rows that some aggregations read, held cell by cell."""

    def __init__(
        self, frame: pl.LazyFrame, keys: UnitKeys, exprs: Sequence[pl.Expr], rows: Array
    ) -> None:
        self.exprs = exprs
        read = columns_read(exprs)
        read = frame.collect_schema().names() if read is None else read
        order = {f"\0{name}": expr for name, expr in keys.exprs.items()}
        ordered = frame.select(*map(pl.col, read), **order).sort(list(order), maintain_order=True)
        self.rows = ordered.drop(order).collect(engine="in-memory")
        self.cells = Table(offsets_of(rows), (np.arange(rows.sum()),))
        self.unit_columns = [n for n in keys.unit if n in read and keys.exprs[n].meta.is_column()]

    def each(self, exprs: Sequence[pl.Expr]) -> Array:
        """Give `values[cell, expression]`, for any aggregations of the columns that are held."""
        return _aggregate(self.rows, self.cells, exprs)

    def pooled(self, cells: Array, draws: Draws) -> Array:
        """Give `values[resample, sample, expression]`, for samples given as rows of cells."""
        drawn = cells[:, draws.positions].swapaxes(0, 1)
        copies = self.cells.take(drawn.ravel())
        rows = self.rows[copies.columns[0]] if self.rows.width else self.rows
        if self.unit_columns:
            rows = rows.with_columns(self._fresh_keys(cells, drawn.shape, copies))
        draws.footprint += len(copies.columns[0])
        copy = pl.Series(_COPY, copies.spread(np.arange(copies.groups, dtype=np.uint32)))
        with separate_sequences(_COPY, copy.dtype):
            rows = pl.DataFrame([*rows, copy])
            values = _aggregate(rows, copies.pool(drawn.shape[2]), self.exprs)
        return values.reshape(*drawn.shape[:2], -1)

    def _fresh_keys(self, cells: Array, shape: tuple[int, ...], copies: Table) -> pl.DataFrame:
        """Give the j-th drawn copy the j-th unit's key, so that keys differ and keep their type.

        A draw of one copy more than there are units gives it null, which is no unit's key.
        """
        firsts = np.pad(self.cells.offsets[cells], [(0, 0), (0, 1)], constant_values=-1)
        rows = pl.Series(copies.spread(np.broadcast_to(firsts[:, : shape[2]], shape).ravel()))
        return self.rows.select(pl.col(self.unit_columns).gather(rows.set(rows < 0, None)))


def _aggregate(rows: pl.DataFrame, groups: Table, exprs: Sequence[pl.Expr]) -> Array:
    group = pl.Series(_GROUP, groups.spread(np.arange(groups.groups, dtype=np.uint32)))
    numbered = (expr.alias(f"\0{position}") for position, expr in enumerate(exprs))
    grouped = pl.LazyFrame([*rows, group.set_sorted()]).group_by(_GROUP).agg(numbered)
    values = grouped.sort(_GROUP).drop(_GROUP).cast(pl.Float64)
    return values.collect(engine="in-memory").to_numpy()
