"""Resample any aggregation, by really gathering the rows of the units that are drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_eval.expressions.inspection import columns_read
from polars_eval.expressions.polars_behaviour import (
    arguments,
    have_one_value_per_row,
    is_rowwise,
    last_step,
    replaced,
)
from polars_eval.inference.units import UnitKeys
from polars_eval.scoring.columns import planned
from polars_eval.scoring.requests import Aggregate
from polars_eval.support.buffers import offsets_of
from polars_eval.support.types import Array
from polars_eval.tallies.table import Table
from polars_eval.tallies.tally import Draws

_GROUP, _POSITION = "<group>", "<position>"
_READ_NEIGHBOURS = (
    "Shift", "Diff", "PctChange", "RollingExpr", "Ewm", "Interpolate", "FillNullWithStrategy",
)  # fmt: skip


class Gathering:
    """The rows that some aggregates read, kept cell by cell."""

    def __init__(
        self, frame: pl.LazyFrame, keys: UnitKeys, wanted: Sequence[Aggregate], rows: Array
    ) -> None:
        schema = frame.collect_schema()
        wanted = [replace(each, expr=planned(schema, each.expr)[0]) for each in wanted]
        lagged, self.wanted = _with_neighbours_read(wanted, keys)
        exprs = [expr for each in wanted for expr in (each.expr, each.where) if expr is not None]
        read = columns_read(exprs)
        read = schema.names() if read is None else read
        order = {f"\0{name}": expr for name, expr in keys.exprs.items()}
        kept = frame.select(*map(pl.col, read), **lagged, **order).with_row_index(_POSITION)
        self.rows = kept.sort(*order, _POSITION).drop(order).collect(engine="in-memory")
        self.positions = self.rows.drop_in_place(_POSITION).to_numpy()
        self.cells = Table(offsets_of(rows), (np.arange(rows.sum()),))
        self.unit_columns = [n for n in keys.unit if n in read and keys.exprs[n].meta.is_column()]

    def each(self) -> list[pl.Series]:
        """Give each aggregate's value for each cell."""
        return self._aggregated(self.rows, self.cells)

    def pooled(self, cells: Array, drawn: Table, draws: Draws) -> list[pl.Series]:
        """Give each aggregate's value for each resample of each sample, which is a row of cells.

        `drawn` lists the cells of each of those.
        """
        copies = self.cells.take(drawn.columns[0])
        groups, (taken,) = copies._replace(offsets=copies.offsets[drawn.offsets]), copies.columns
        if np.array_equal(draws.positions, [np.arange(draws.lots)]):
            # This is the estimate, so it sees the rows as `score` does: in the frame's order.
            sample = groups.spread(np.arange(groups.groups))
            return self._aggregated(
                self._take(taken[np.lexsort([self.positions[taken], sample])]), groups
            )
        rows = self._take(taken)
        if self.unit_columns:
            rows = rows.with_columns(self._fresh_keys(cells, drawn, copies))
        return self._aggregated(rows, groups)

    def _take(self, rows: Array) -> pl.DataFrame:
        return self.rows[rows] if self.rows.width else self.rows

    def _fresh_keys(self, cells: Array, drawn: Table, copies: Table) -> pl.DataFrame:
        """Give the j-th drawn copy the j-th unit's key, so that keys differ and keep their type.

        Copies beyond the number of units get null, which is no unit's key.
        """
        firsts = np.pad(self.cells.offsets[cells], [(0, 0), (0, 1)], constant_values=-1)
        sample = drawn.spread(np.arange(drawn.groups) % len(cells))
        place = np.arange(len(sample)) - drawn.spread(drawn.offsets[:-1])
        rows = pl.Series(copies.spread(firsts[sample, place.clip(0, cells.shape[1])]))
        return self.rows.select(pl.col(self.unit_columns).gather(rows.set(rows < 0, None)))

    def _aggregated(self, rows: pl.DataFrame, groups: Table) -> list[pl.Series]:
        """Aggregate consecutive groups of rows. A group that `where` leaves empty gets null."""
        numbers = np.arange(groups.groups, dtype=np.uint32)
        frame = pl.LazyFrame([*rows, pl.Series(_GROUP, groups.spread(numbers)).set_sorted()])
        values: dict[int, pl.Series] = {}
        for where in {id(each.where): each.where for each in self.wanted}.values():
            exprs = {at: each.expr for at, each in enumerate(self.wanted) if each.where is where}
            kept = frame if where is None else frame.filter(where.over(_GROUP))
            found = kept.group_by(_GROUP).agg(expr.alias(f"\0{at}") for at, expr in exprs.items())
            every = pl.LazyFrame({_GROUP: numbers}).join(
                found, _GROUP, "left", maintain_order="left"
            )
            values.update(zip(exprs, every.drop(_GROUP).collect(engine="in-memory"), strict=True))
        return [values[at] for at in range(len(self.wanted))]


def _with_neighbours_read(
    wanted: Sequence[Aggregate], keys: UnitKeys
) -> tuple[dict[str, pl.Expr], list[Aggregate]]:
    """Turn steps such as `shift` into columns, since a resample gives rows other neighbours."""
    groups = [keys.exprs[name] for name in (*keys.by, *keys.arm)]
    columns: dict[str, pl.Expr] = {}
    rewritten = []
    for aggregate in wanted:
        swaps = []
        for step in _neighbour_steps(aggregate.expr):
            name = f"<lagged {len(columns)}>"
            columns[name] = step.over(groups) if groups else step
            swaps.append((step, pl.col(name)))
        expr = replaced(aggregate.expr, swaps) if swaps else aggregate.expr
        rewritten.append(replace(aggregate, expr=expr))
    return columns, rewritten


def _neighbour_steps(expr: pl.Expr) -> Iterator[pl.Expr]:
    """Find the largest parts that read neighbouring rows and keep the rows as they are."""
    if is_rowwise(expr):
        return
    if _keeps_rows(expr):
        yield expr
    elif last_step(expr) != "Over":  # A window has its own groups, such as the drawn units.
        for argument in arguments(expr):
            yield from _neighbour_steps(argument)


def _keeps_rows(expr: pl.Expr) -> bool:
    if is_rowwise(expr):
        return True
    inputs = arguments(expr)
    if not (inputs and have_one_value_per_row([expr]) and all(map(_keeps_rows, inputs))):
        return False
    on_columns = replaced(expr, ((each, pl.col(_GROUP)) for each in inputs if not is_rowwise(each)))
    return is_rowwise(on_columns) or last_step(expr).startswith(_READ_NEIGHBOURS)
