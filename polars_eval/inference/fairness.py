"""Keep a model from gaining by the rows that it leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.inspection import metrics_in
from polars_eval.inference.scores import Score, numeric_scores
from polars_eval.inputs.beliefs import is_predicted
from polars_eval.inputs.rows import Rows, Term, in_scope
from polars_eval.scoring.columns import Keys, dtypes_of
from polars_eval.scoring.requests import Aggregate, Request, requests_of
from polars_eval.support import codebook
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Total
from polars_eval.tallies.groups import Field, Groups
from polars_eval.tallies.plan import Plan

_DIGEST_BITS = 20  # So that a sum over 8 billion rows is exact in a float.


def can_gain_from_nulls(score: Score) -> bool:
    """Say whether a score that is one metric can be the better for a null prediction."""
    if score.request.metric is None:
        return False
    call = score.request.metric.call
    # The first role is the prediction itself, which `transition_timing` calls `reported`.
    given = {*call.roles[1:], *(name for name, value in call.options.items() if value is not None)}
    declares_abstention = bool(given & {"abstain", "reported", "min_confidence"})
    return score.scale.skips_nulls or (score.scale.gains_from_nulls and not declares_abstention)


def inner_gainers(schema: pl.Schema, expr: pl.Expr, by: Keys) -> list[Score]:
    """List the scores that can gain from nulls, of the metrics inside a larger expression."""
    inner = (part for part, _ in metrics_in(expr) if part is not expr)
    return _gainers([request for part in inner for request in requests_of(schema, part, None, by)])


def _gainers(requests: Sequence[Request]) -> list[Score]:
    scores = (score for each in requests for score in numeric_scores([each]))
    return list(filter(can_gain_from_nulls, scores))


def _alone(aggregate: Aggregate) -> Request:
    return Request("", aggregate.dtype, False, [aggregate])


def predicted_flags(schema: pl.Schema, request: Request, by: Keys) -> Iterator[pl.Expr]:
    """Flag the rows with a prediction, for each metric in a request that can gain from nulls."""
    for aggregate in request.aggregates:
        own = [_alone(aggregate)]
        gainers = _gainers(own) if aggregate.metric else inner_gainers(schema, aggregate.expr, by)
        for metric in {each.request: each.request.metric for each in gainers}.values():
            assert metric is not None
            yield is_predicted(metric.inputs[0], *dtypes_of(schema, metric.inputs[:1]))


def narrowed(schema: pl.Schema, request: Request, shared: pl.Expr) -> Request:
    """Keep a request to some rows, but for those of its metrics that no null can improve."""
    return replace(request, aggregates=[_narrowed(schema, a, shared) for a in request.aggregates])


def _narrowed(schema: pl.Schema, aggregate: Aggregate, shared: pl.Expr) -> Aggregate:
    metric = aggregate.metric
    if metric is None:
        return replace(aggregate, where=shared)
    if not _gainers([_alone(aggregate)]):
        return aggregate
    # A label metric would count a null prediction, but every metric skips a null truth.
    role = metric.call.roles.index(str(metric.call.inputs.truth))
    inputs = [pl.when(shared).then(e) if at == role else e for at, e in enumerate(metric.inputs)]
    return Aggregate.of_metric(schema, metric._replace(inputs=inputs))


def labelled_plan(plan: Plan) -> Plan:
    """Plan each group's count of labelled rows, and a digest of their truths."""
    return plan.beside(partial(_labelled, plan.name != "summarise"))  # Its one column is no truth.


def _labelled(has_truth: bool, groups: Groups[Any]) -> dict[str, Field]:
    digest = groups[Total((Term(_truth_digest),))] if has_truth else np.zeros(groups.size)
    return {"rows": groups.count("labelled"), "digest": digest}


def _truth_digest(rows: Rows[Any]) -> Array:
    labelled = rows[Term(in_scope, ("labelled",))]
    known = rows.present(rows.inputs.truth)
    keep = labelled if known is None else labelled & known
    digests = codebook.digests(rows.column(rows.inputs.truth), keep)
    return np.asarray((digests >> np.uint64(64 - _DIGEST_BITS)) * keep, float)
