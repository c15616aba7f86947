"""Resample any aggregation, by really gathering the rows of the units that are drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions.calls import separate_sequences
from polars_eval.inference.units import UnitKeys
from polars_eval.metrics.time.sequences import COPY, COPY_TYPE
from polars_eval.scoring.inspection import columns_read
from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Draws
from polars_eval.tallies.table import Table

_GROUP = "\0group"


class Aggregation(NamedTuple):
    """An aggregating expression, which sees only the rows `where` a condition holds, if given."""

    expr: pl.Expr
    where: pl.Expr | None = None


class Gathering:
    """The rows that some aggregations read, held cell by cell."""

    def __init__(
        self, frame: pl.LazyFrame, keys: UnitKeys, wanted: Sequence[Aggregation], rows: Array
    ) -> None:
        self.wanted = wanted
        read = columns_read([expr for each in wanted for expr in each if expr is not None])
        read = frame.collect_schema().names() if read is None else read
        order = {f"\0{name}": expr for name, expr in keys.exprs.items()}
        ordered = frame.select(*map(pl.col, read), **order).sort(list(order), maintain_order=True)
        self.rows = ordered.drop(order).collect(engine="in-memory")
        self.cells = Table(offsets_of(rows), (np.arange(rows.sum()),))
        self.unit_columns = [n for n in keys.unit if n in read and keys.exprs[n].meta.is_column()]

    def each(self, wanted: Sequence[Aggregation]) -> Array:
        """Give `values[cell, expression]`, for any aggregations of the columns that are held."""
        return _aggregate(self.rows, self.cells, 1, wanted)

    def pooled(self, cells: Array, draws: Draws) -> Array:
        """Give `values[resample, sample, expression]`, for samples given as rows of cells."""
        drawn = cells[:, draws.positions].swapaxes(0, 1)
        copies = self.cells.take(drawn.ravel())
        rows = self.rows[copies.columns[0]] if self.rows.width else self.rows
        if self.unit_columns:
            rows = rows.with_columns(self._fresh_keys(cells, drawn.shape, copies))
        draws.footprint += len(copies.columns[0])
        values = _aggregate(rows, copies, drawn.shape[2], self.wanted)
        return values.reshape(*drawn.shape[:2], -1)

    def _fresh_keys(self, cells: Array, shape: tuple[int, ...], copies: Table) -> pl.DataFrame:
        """Give the j-th drawn copy the j-th unit's key, so that keys differ and keep their type.

        A draw of one copy more than there are units gives it null, which is no unit's key.
        """
        firsts = np.pad(self.cells.offsets[cells], [(0, 0), (0, 1)], constant_values=-1)
        rows = pl.Series(copies.spread(np.broadcast_to(firsts[:, : shape[2]], shape).ravel()))
        return self.rows.select(pl.col(self.unit_columns).gather(rows.set(rows < 0, None)))


def _aggregate(
    rows: pl.DataFrame, copies: Table, pooled: int, wanted: Sequence[Aggregation]
) -> Array:
    """Give `values[group, aggregation]`, where each group is `pooled` consecutive copies."""
    copy = pl.Series(COPY, copies.spread(np.arange(copies.groups, dtype=np.uint32)))
    group = (copy // pooled).alias(_GROUP).set_sorted()
    frame = pl.LazyFrame([*rows, copy.to_frame().to_struct(COPY), group])
    values = np.full((copies.groups // pooled, len(wanted)), np.nan)
    for where in {id(each.where): each.where for each in wanted}.values():
        positions = [at for at, each in enumerate(wanted) if each.where is where]
        kept = frame if where is None else frame.filter(where.over(_GROUP))
        with separate_sequences(COPY, COPY_TYPE):
            query = kept.group_by(_GROUP).agg(wanted[at].expr.alias(f"\0{at}") for at in positions)
            found = query.collect(engine="in-memory")
        numbers = found.drop(_GROUP).cast(pl.Float64).to_numpy()
        values[found[_GROUP].to_numpy()[:, None], positions] = numbers
    return values
