"""Metrics that sit inside other expressions, as in `mae * 100`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from polars_eval.expressions.calls import find_metric, separate_sequences
from polars_eval.metrics.time.sequences import COPY, COPY_TYPE, Timed
from polars_eval.scoring.inspection import calls_in, metrics_in
from polars_eval.scoring.requests import Keys, Metrics, Request, expand, resolve, with_keywords


class Given(NamedTuple):
    """An expression as the caller gave it, with the keys that its selectors leave out."""

    schema: pl.Schema
    by: Keys
    expr: pl.Expr
    keyword: str | None = None

    def requests(self) -> list[Request]:
        """Resolve it so that drawn copies are separate sequences to the metrics inside it.

        Expanding several columns plans those metrics, after which they could not be told.
        """
        schema, by, expr, keyword = self
        listed, named = ([], {keyword: expr}) if keyword else ([expr], {})
        requests = resolve(schema, listed, named, by)
        if find_metric(expr) or not reads_sequences(expr):
            return requests
        with separate_sequences(COPY, COPY_TYPE):
            outputs = expand(pl.Schema({**schema, COPY: COPY_TYPE}), expr, by)
        return [r._replace(expr=e.alias(r.name)) for r, e in zip(requests, outputs, strict=False)]

    def nested(self) -> list[Request]:
        """Resolve the metrics inside it."""
        inner = (part for part, _ in metrics_in(self.expr) if part is not self.expr)
        return [each for expr in inner for each in resolve(self.schema, [expr], {}, self.by)]


def each_given(
    schema: pl.Schema, metrics: Sequence[Metrics], named: Mapping[str, pl.Expr], by: Keys
) -> list[Given]:
    """Check and list the positional and the keyword expressions."""
    return [Given(schema, by, expr, keyword) for keyword, expr in with_keywords(metrics, named)]


def reads_sequences(expr: pl.Expr) -> bool:
    """Say whether an expression is, or holds, a metric of steps in time."""
    readers = (call.define(call.roles).inputs for call in calls_in(expr))
    is_planned = COPY in expr.meta.root_names()
    return is_planned or any(isinstance(reader, Timed) for reader in readers)
