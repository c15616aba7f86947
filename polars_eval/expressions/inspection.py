"""Look inside an expression, for the metrics that it holds and the columns that it reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from polars_eval.expressions.calls import TAG, Call, parse
from polars_eval.expressions.polars_behaviour import arguments, waits_for_types


class Found(NamedTuple):
    """The metric that an expression is, with its inputs and the field picked from it, if any."""

    call: Call
    inputs: Sequence[pl.Expr]
    field: str | None


def find_metric(expr: pl.Expr) -> Found | None:
    """Find the metric under any renames and one `.struct.field`; anything else hides it."""
    field = None
    while inputs := arguments(expr):
        *others, last = inputs
        if others:
            is_tagged = last.meta.is_literal() and waits_for_types(expr)
            call = _call_in(last) if is_tagged else None
            return Found(call, others, field) if call else None
        if not expr.meta.undo_aliases().meta.eq(last.meta.undo_aliases()):
            inner = find_metric(last) if field is None else None
            fields = inner.call.metric.fields if inner and inner.field is None else {}
            field = next((name for name in fields if last.struct.field(name).meta.eq(expr)), None)
            if field is None:
                return None
        expr = last
    return None


def _call_in(literal: pl.Expr) -> Call | None:
    values = pl.select(literal).to_series()
    text = values.item() if values.dtype == pl.String and len(values) == 1 else None
    return parse(text.removeprefix(TAG)) if text and text.startswith(TAG) else None


def metrics_in(expr: pl.Expr) -> Iterator[tuple[pl.Expr, Found]]:
    """Find every metric in an expression, itself included, each with the part that it is."""
    if found := find_metric(expr):
        yield expr, found
    else:
        for argument in arguments(expr):
            yield from metrics_in(argument)


def calls_in(expr: pl.Expr) -> list[Call]:
    return [found.call for _, found in metrics_in(expr)]


def inputs_of(found: Found) -> dict[str, pl.Expr]:
    return dict(zip(found.call.roles, found.inputs, strict=True))


def rebuilt(found: Found, **columns: pl.Expr) -> pl.Expr:
    """Give a metric's expression, with some of its columns added or replaced."""
    call, _, field = found
    roles = inputs_of(found) | columns
    if len(roles) > len(call.roles):
        options = {name: value for name, value in call.options.items() if name not in columns}
        call = Call.of(call.metric, options, tuple(roles))
    expr = call.expression(list(roles.values()))
    return expr if field is None else expr.struct.field(field)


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
            waiting += arguments(expr)
    return list(names)
