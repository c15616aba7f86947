"""Metrics that sit inside other expressions, as in `mae * 100`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import polars as pl

from polars_eval.core.expression import find_metric, separate_sequences
from polars_eval.evaluation.requests import Metrics, Request, expand, resolve
from polars_eval.metrics.sequences import COPY, COPY_TYPE, Timed

Given: TypeAlias = Sequence[tuple[str | None, pl.Expr]]
"""Expressions, each with its keyword if it has one."""


def nested_metrics(expr: pl.Expr) -> Iterator[pl.Expr]:
    """Give the metrics inside an expression that is not itself one."""
    for child in () if find_metric(expr) else expr.meta.pop():
        yield from [child] if find_metric(child) else nested_metrics(child)


def each_given(
    schema: pl.Schema, metrics: Sequence[Metrics], named: Mapping[str, pl.Expr]
) -> Given:
    """Check and list the positional and the keyword expressions."""
    lists = (m if isinstance(m, Iterable) and not isinstance(m, str) else [m] for m in metrics)
    listed = [expr for exprs in lists for expr in exprs]
    resolve(schema, listed, named)  # Refuses what is no metric.
    return [*((None, expr) for expr in listed), *named.items()]


def requests_of(schema: pl.Schema, expr: pl.Expr, keyword: str | None = None) -> list[Request]:
    """Resolve an expression so that drawn copies are separate sequences to the metrics in it.

    Expanding several columns plans those metrics, after which they could not be told.
    """
    requests = resolve(schema, [], {keyword: expr}) if keyword else resolve(schema, [expr], {})
    if find_metric(expr) or not reads_sequences(expr):
        return requests
    with separate_sequences(COPY, COPY_TYPE):
        outputs = expand(pl.Schema({**schema, COPY: COPY_TYPE}), expr)
    return [r._replace(expr=e.alias(r.name)) for r, e in zip(requests, outputs, strict=False)]


def reads_sequences(expr: pl.Expr) -> bool:
    """Say whether an expression is, or holds, a metric of steps in time."""
    calls = (found.call for each in (expr, *nested_metrics(expr)) if (found := find_metric(each)))
    is_planned = COPY in expr.meta.root_names()
    return is_planned or any(isinstance(call.define(call.roles).reader, Timed) for call in calls)
