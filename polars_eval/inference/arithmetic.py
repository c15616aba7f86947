"""Arithmetic on aggregates: tally Polars' plain ones, and work out the result's scale."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from polars_eval.expressions.calls import Call
from polars_eval.expressions.catalogue import NUMBERS, SIGNS, UNLISTED, Direction, Metric, Scale
from polars_eval.expressions.inspection import Found, columns_read
from polars_eval.expressions.polars_behaviour import arguments, is_rowwise, replaced
from polars_eval.inputs.numbers import NumberRows, Numbers
from polars_eval.inputs.rows import Definition
from polars_eval.scoring.columns import aggregate_type, dtypes_of
from polars_eval.scoring.requests import Aggregate, Request, stand_ins
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups

How: TypeAlias = Literal["sum", "mean"]

_PROBES = np.array([0.02, 0.2, 0.5, 0.8, 0.98])
_MOST_OPERANDS = 6


def _as_given(rows: NumberRows) -> Array:
    return rows.unchecked(rows.inputs.truth, rows.keep(), 0)


def _aggregation(values: Column, how: How) -> Definition:
    return Numbers(values, values).define(Groups.total if how == "sum" else Groups.mean, _as_given)


PLAIN = Metric("aggregation", _aggregation, "plain", NUMBERS, Scale(skips_nulls=True))
"""Polars' `sum` and `mean` as a metric."""
UNLISTED[PLAIN.name] = PLAIN


def tallied(schema: pl.Schema, request: Request) -> Request:
    """Put metrics in place of Polars' `sum`, `mean`, `count` and `len`, so as to tally them."""
    if not request.dtype.is_numeric() and request.dtype != pl.Boolean:
        return request
    aggregates: list[Aggregate] = []
    parts = []
    for aggregate in request.aggregates:
        found = [] if aggregate.metric else list(_plain_parts(schema, aggregate))
        names = stand_ins(len(aggregates) + max(len(found), 1))[len(aggregates) :]
        own = list(map(pl.col, names))
        swaps = [
            (expr, column.cast(_roomy(aggregate_type(schema, expr)), strict=False))
            for (expr, _), column in zip(found, own, strict=False)
        ]
        part = replaced(aggregate.expr, swaps) if swaps else own[0]
        read = columns_read([part])
        if swaps and is_rowwise(part) and read is not None and set(read) <= set(names):
            aggregates += [metric for _, metric in found]
            parts.append(part)
        else:
            aggregates.append(aggregate)
            parts.append(own[0])
    if aggregates == list(request.aggregates):
        return request
    if request.arithmetic is None:
        return replace(request, aggregates=aggregates, arithmetic=parts[0])
    marks = [pl.col(f"<operand {at}>") for at in range(len(parts))]  # Old and new names overlap.
    marked = replaced(
        request.arithmetic, zip(map(pl.col, stand_ins(len(parts))), marks, strict=True)
    )
    arithmetic = replaced(marked, zip(marks, parts, strict=True))
    return replace(request, aggregates=aggregates, arithmetic=arithmetic)


def _roomy(dtype: pl.DataType) -> pl.DataType:
    """Widen 32-bit totals, which a resample could overflow, or a difference take below zero."""
    return pl.Int64() if dtype in (pl.Int32, pl.UInt32) else dtype


def _plain_parts(schema: pl.Schema, aggregate: Aggregate) -> Iterator[tuple[pl.Expr, Aggregate]]:
    """Find each distinct plain aggregation inside an aggregate, with the metric that equals it."""
    waiting, seen = [aggregate.expr], set()
    while waiting:
        expr = waiting.pop()
        if expr.meta in seen:
            continue
        seen.add(expr.meta)
        if plain := _as_sum_or_mean(schema, expr):
            values, how = plain
            values = values if aggregate.where is None else pl.when(aggregate.where).then(values)
            call = Call.of(PLAIN, {"how": how}, ["values"])
            yield expr, Aggregate.of_metric(schema, Found(call, [values], None))
        elif _is_arithmetic(expr):
            waiting += arguments(expr)


def _is_arithmetic(expr: pl.Expr) -> bool:
    """Say whether an expression's last step works value by value."""
    return is_rowwise(replaced(expr, ((each, pl.col("x")) for each in arguments(expr))))


def _as_sum_or_mean(schema: pl.Schema, expr: pl.Expr) -> tuple[pl.Expr, How] | None:
    if expr.meta.eq(pl.len()):
        return pl.lit(True), "sum"
    inputs = arguments(expr)
    if len(inputs) != 1:
        return None
    given = inputs[0]
    values, rows = _unfiltered(given)
    if not is_rowwise(values) or columns_read(inputs) == []:
        return None
    if expr.meta.eq(given.len()):
        return rows, "sum"
    if expr.meta.eq(given.count()):
        return values.is_not_null(), "sum"
    (dtype,) = dtypes_of(schema, inputs)
    if not (dtype.is_float() or dtype.is_integer() or dtype == pl.Boolean):
        return None
    if expr.meta.eq(given.sum()):
        return values, "sum"
    return (values, "mean") if expr.meta.eq(given.mean()) else None


def _unfiltered(expr: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Spell a `filter` as values that are null where it drops a row, and flags of the kept rows."""
    if len(inputs := arguments(expr)) == 2:
        for values, keep in inputs, inputs[::-1]:
            if expr.meta.eq(values.filter(keep)):
                return pl.when(keep).then(values), keep.fill_null(False)
    return expr, pl.lit(True)


def is_extreme(expr: pl.Expr) -> bool:
    """Say whether an aggregation that is no metric is a maximum, a minimum or arithmetic on one."""
    expr = expr.meta.undo_aliases()
    inputs = arguments(expr)
    if any(expr.meta.eq(end) for each in inputs for end in (each.max(), each.min())):
        return True
    return _is_arithmetic(expr) and any(map(is_extreme, inputs))


def derived_scale(request: Request, scales: Sequence[Scale]) -> Scale:
    """Try some arithmetic on a grid of its operands' values, to learn its range and direction.

    Both are known only if the result moves one way with each operand, wherever the others are.
    """
    if len(scales) > _MOST_OPERANDS or not all(a.dtype.is_numeric() for a in request.aggregates):
        return Scale()
    grid = _on_grid(request, [_probes(*scale.range) for scale in scales])
    with np.errstate(invalid="ignore"):
        steps = [np.diff(grid, axis=axis) for axis in range(grid.ndim)]
    if any(np.isnan(each).any() or each.min() < 0 < each.max() for each in steps):
        return Scale()
    ways = {np.sign(each.sum()) * SIGNS[s.direction] for each, s in zip(steps, scales, strict=True)}
    direction: Direction = "higher" if ways == {1} else "lower" if ways == {-1} else None
    corners = _on_grid(request, [np.array(scale.range) for scale in scales])
    of_grid = grid[np.ix_(*[[0, -1]] * grid.ndim)]  # It shows which corner is the least.
    least, greatest = corners.flat[of_grid.argmin()], corners.flat[of_grid.argmax()]
    least = least if least <= grid.min() < grid.max() else -np.inf  # Never so for a NaN.
    return Scale(direction, (least, greatest if grid.min() < grid.max() <= greatest else np.inf))


def steepness(request: Request, scale: Scale) -> float:
    """Say how far arithmetic on one operand moves for a step of 1 from the end of its range."""
    least, greatest = scale.range
    ends = [least, least + 1] if np.isfinite(least) else [greatest - 1, greatest]
    return float(abs(np.diff(_on_grid(request, [np.array(ends)]))[0]))


def _probes(least: float, greatest: float) -> Array:
    """Spread some values over a range, reaching far into any open end."""
    odds: Array = (_PROBES / (1 - _PROBES)) ** 3
    if np.isfinite(least):
        return np.asarray(least + (_PROBES * (greatest - least) if greatest < np.inf else odds))
    return greatest - odds[::-1] if np.isfinite(greatest) else odds - 1 / odds + 0.1


def _on_grid(request: Request, axes: Sequence[Array]) -> Array:
    columns = map(pl.Series, np.array(list(product(*axes))).T)
    try:
        result = request.column(dict(zip(request.aggregates, columns, strict=True)))
    except pl.exceptions.PolarsError:  # Such as a cast of infinity to an integer.
        return np.full(list(map(len, axes)), np.nan)
    return result.cast(pl.Float64).to_numpy().reshape(list(map(len, axes)))
