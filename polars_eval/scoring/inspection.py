"""Look inside an expression, for the metrics that it holds and the columns that it reads."""

from collections.abc import Iterator, Sequence

import polars as pl

from polars_eval.expressions.calls import Call, Found, find_metric
from polars_eval.metrics.time.sequences import COPY


def metrics_in(expr: pl.Expr) -> Iterator[tuple[pl.Expr, Found]]:
    """Find every metric in an expression, itself included, each with the part that it is."""
    if found := find_metric(expr):
        yield expr, found
    else:
        for child in expr.meta.pop():
            yield from metrics_in(child)


def calls_in(expr: pl.Expr) -> list[Call]:
    return [found.call for _, found in metrics_in(expr)]


def inputs_of(found: Found) -> dict[str, pl.Expr]:
    return dict(zip(found.call.roles, found.inputs, strict=True))


def rebuilt(found: Found, **columns: pl.Expr) -> pl.Expr:
    """Give a metric with some of its columns added or replaced."""
    call, _, field = found
    roles = inputs_of(found) | columns
    options = {name: value for name, value in call.options.items() if name not in columns}
    expr = Call(call.metric, options, tuple(roles)).expression(list(roles.values()))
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
            waiting += expr.meta.pop()
    return [name for name in names if name != COPY]
