"""Score a model's output with metrics that are written on the column `prediction`."""

from collections.abc import Iterable, Mapping, Sequence
from inspect import signature
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.expressions.calls import Call
from polars_eval.expressions.catalogue import Scale
from polars_eval.expressions.inspection import (
    Found,
    calls_in,
    find_metric,
    inputs_of,
    metrics_in,
    rebuilt,
)
from polars_eval.expressions.polars_behaviour import replaced
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.model_selection.estimators import DECISIONS, PREDICTED, PROBABILITIES, field_name
from polars_eval.scoring.requests import Metrics, Request, outputs, resolve
from polars_eval.scoring.score import Scoring
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.errors import Blame, InputError, listing
from polars_eval.support.types import Label
from polars_eval.tallies.store import TallyStore

PREDICTION = "prediction"
WEIGHT = "<weight>"
KEY = "<key>"
_ALWAYS_MACRO = {"balanced_accuracy", "macro_f1"}

ModelMetrics: TypeAlias = Metrics | Mapping[str, pl.Expr]


def listed(metrics: ModelMetrics) -> list[pl.Expr]:
    """Give one expression, several, or a mapping from names to them, as a list."""
    named = isinstance(metrics, Mapping)
    several = isinstance(metrics, Iterable) and not isinstance(metrics, str | pl.Expr)
    items: Any = metrics if several else [metrics]
    exprs = list(items.values() if named else items)
    if not exprs or not all(isinstance(expr, pl.Expr) for expr in exprs):
        raise InputError(
            '`metrics` must be expressions such as `pl.col("prediction").eval.mse("y")`, '
            f"got {metrics!r:.60}."
        )
    return list(map(pl.Expr.alias, exprs, items)) if named else exprs


def _needs_probabilities(call: Call) -> bool:
    return not {"label", "number", "flag"} & set(call.metric.takes)


def _decides_itself(call: Call) -> bool:
    return any(call.options.get(name) is not None for name in ("threshold", "min_confidence"))


def _uses_probabilities(call: Call) -> bool:
    may = "probability" in call.metric.takes and (call.metric.fields or _decides_itself(call))
    return _needs_probabilities(call) or bool(may)


def wants_classes(model: object, exprs: Sequence[pl.Expr]) -> bool:
    """Say whether to ask the model for a number per class, as well as for its predictions."""
    calls = [call for expr in exprs for call in calls_in(expr)]
    if hasattr(model, "predict_proba"):
        return any(map(_uses_probabilities, calls))
    ranks = any("score" in call.metric.takes for call in calls)
    return ranks and hasattr(model, "decision_function")


def _view(expr: pl.Expr, schema: pl.Schema, is_classifier: bool) -> pl.Expr:
    """Choose what `prediction` stands for in an expression."""
    calls = list(filter(_uses_probabilities, calls_in(expr)))
    source = PROBABILITIES if PROBABILITIES in schema else DECISIONS
    if calls and isinstance(dtype := schema.get(source), pl.Struct):
        fields = [field.name for field in dtype.fields]
        positive = _positive_field(calls, fields)
        if positive and (source == PROBABILITIES or all("score" in c.metric.takes for c in calls)):
            return pl.col(source).struct.field(positive)
        if source == PROBABILITIES:
            _require_order(expr, schema, fields)
            declared = [label for call in calls for label in call.options.get("classes") or ()]
            unseen = [name for name in map(field_name, declared) if name not in fields]
            zeros = [pl.lit(0.0).alias(name) for name in dict.fromkeys(unseen)]
            return pl.struct(pl.col(source).struct.unnest(), *zeros)
    if is_classifier and (call := next(filter(_needs_probabilities, calls), None)):
        if DECISIONS in schema and "score" in call.metric.takes:
            raise InputError(
                f"the model has no `predict_proba`, so {call.metric.name} can rank only one class "
                "by its `decision_function`. Name that class with `positive=`."
            )
        raise InputError(
            f"{call.metric.name} needs probabilities, but the model has no `predict_proba`. "
            "Choose metrics of labels, or a model that has it."
        )
    return pl.col(PREDICTED)


def _require_order(expr: pl.Expr, schema: pl.Schema, fields: Sequence[str]) -> None:
    """Keep the alphabetical order in which a model lists text from passing for a scale."""
    if len(fields) <= 2:
        return
    for _, found in metrics_in(expr):
        name, options = found.call.metric.name, found.call.options
        if name == "ranked_probability_score" and not options.get("classes"):
            truth = pl.LazyFrame(schema=schema).select(inputs_of(found)["truth"])
            if truth.collect_schema().dtypes()[0] in (pl.String, pl.Categorical):
                raise InputError(
                    f"{name} needs the order of the classes {listing(fields)}. "
                    "Pass `classes=`, from lowest to highest, or make the truth an Enum."
                )


def _positive_field(calls: Sequence[Call], fields: Sequence[str]) -> str | None:
    """Name the one class whose probability serves all of the calls, if there is one."""
    wanted = set()
    for call in calls:
        positive = call.options.get("positive")
        if positive is None and set(fields) == {"0", "1"} and not call.options.get("classes"):
            positive = 1
        takes_one = {"probability", "score"} & set(call.metric.takes)
        wanted.add(field_name(positive) if takes_one and positive is not None else None)
    return next((name for name in fields if wanted == {name}), None)


def named_as(original: pl.Expr, metric: pl.Expr) -> pl.Expr:
    name = original.meta.output_name(raise_if_undetermined=False)
    return metric.alias(name) if name else metric


def _with_thresholds(expr: pl.Expr) -> pl.Expr:
    """Tell metrics with a threshold that a float is one class's probability, and is no label."""
    changes = []
    for part, found in metrics_in(expr):
        call = found.call
        options = call.options
        is_unclear = options.get("positive") == 0 or len(options.get("classes") or ()) > 2
        if is_unclear and options.get("threshold") is None and _lacks(call, "threshold"):
            call = Call.of(call.metric, {**options, "threshold": 0.5}, call.roles)
            changes.append((part, named_as(part, rebuilt(found._replace(call=call)))))
    if changes and find_metric(expr):
        return changes[0][1]
    return replaced(expr, changes) if changes else expr


def _lacks(call: Call, role: str) -> bool:
    return role in signature(call.metric.define).parameters and role not in call.roles


def _completed(expr: pl.Expr, weighted: bool, reports: bool) -> pl.Expr:
    """Hand a metric the weights, and the model's own labels where it reads probabilities."""
    found = find_metric(expr)
    if found is None:
        unreached = [call.metric.name for call in calls_in(expr) if _lacks(call, "weight")]
        if weighted and unreached:
            raise InputError(
                f"{unreached[0]} is inside a larger expression, where `weight` cannot reach "
                "it. Pass `weight=` to that metric too."
            )
        return expr
    added = {}
    if weighted and _lacks(found.call, "weight"):
        added["weight"] = pl.col(WEIGHT)
    if reports and _lacks(found.call, "reported"):
        added["reported"] = pl.col(PREDICTED)
    return rebuilt(found, **added)


def _has_two_classes(expr: pl.Expr, field: str | None) -> list[pl.Expr]:
    """Give a check of the truth for each average over classes that a score is made of."""
    found = [each for _, each in metrics_in(expr)]
    return [_true_classes(f).n_unique() > 1 for f in found if _is_macro(f, f.field or field)]


def _is_macro(found: Found, field: str | None) -> bool:
    is_averaged = field in (None, "precision", "recall", "f1")
    asks_for_it = is_averaged and found.call.options.get("average") == "macro"
    return asks_for_it or bool(_ALWAYS_MACRO & {found.call.metric.name, field})


def _true_classes(found: Found) -> pl.Expr:
    inputs, positive = inputs_of(found), found.call.options.get("positive")
    truth = inputs["truth"]
    counts = truth.is_not_null()
    if "weight" in inputs:
        counts &= inputs["weight"].cast(pl.Float64) > 0
    if isinstance(positive, str):
        truth = truth.cast(pl.String) == positive
    elif positive is not None:
        truth = truth.cast(pl.Float64) == float(positive)
    return truth.filter(counts)


class _Part(NamedTuple):
    view: pl.Expr
    scoring: Scoring
    columns: dict[str, str]
    """For each score, the column that holds it."""
    conditions: dict[str, list[pl.Expr]]
    """For each score, what the rows of a key must meet for that score to be defined."""


class Scorer:
    """Scores frames of one schema, which hold a model's output, a `KEY` and perhaps a `WEIGHT`.

    With `of_folds`, a key whose truth has one class has no macro average. A balanced accuracy
    would be that class's recall, and the mean of such folds would be the plain accuracy.
    """

    def __init__(
        self,
        schema: pl.Schema,
        exprs: Sequence[pl.Expr],
        is_classifier: bool,
        *,
        of_folds: bool = False,
    ) -> None:
        blank = pl.LazyFrame(schema=schema)
        planned: list[tuple[pl.Expr, pl.Schema, bool, Request]] = []
        for expr in exprs:
            view = _view(expr, schema, is_classifier)
            seen = blank.with_columns(view.alias(PREDICTION)).collect_schema()
            is_labels = view.meta.is_column()
            reports = not is_labels and not any(map(_decides_itself, calls_in(expr)))
            explicit = expr if is_labels or seen[PREDICTION].is_nested() else _with_thresholds(expr)
            planned += [(view, seen, reports, each) for each in resolve(seen, [explicit], {})]
        named = outputs([request for *_, request in planned])
        self.scales: dict[str, Scale] = {}
        self.met: list[list[TallyStore]] = []
        """For each frame scored, stores of no groups, which still know the labels in it."""
        self._parts = []
        for position, (view, seen, reports, request) in enumerate(planned):
            expr = _completed(request.expr, WEIGHT in schema, reports)
            columns, conditions = {}, {}
            for name, owner, field, dtype in named:
                is_number = dtype.is_numeric() or dtype == pl.Boolean
                if owner == position and is_number and (scale := request.scale(field)):
                    columns[name] = "score" if field is None else f"score_{field}"
                    conditions[name] = _has_two_classes(expr, field) if of_folds else []
                    self.scales[name] = scale
            if not columns:
                raise InputError(f"{request.name!r} is {request.dtype}, but scores are numbers.")
            scoring = Scoring(seen, [], KEY, {"score": expr})
            self._parts.append(_Part(view, scoring, columns, conditions))

    @property
    def richest_view(self) -> pl.Expr | None:
        """The probabilities or decision values that the metrics read, if any do."""
        return next((view for view, *_ in self._parts if not view.meta.is_column()), None)

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Give `KEY`, `metric` and `score`, in order of key."""
        scores = []
        self.met.append([])
        for view, scoring, columns, conditions in self._parts:
            seen = frame.with_columns(view.alias(PREDICTION))
            tallies = Tallies.of(seen, scoring.spec)
            self.met[-1] += tallies.take(np.zeros(0, np.int64)).stores.values()
            wide = scoring.finish(tallies, seen.lazy())
            for name, column in columns.items():
                score = pl.col(column).cast(pl.Float64)
                if conditions[name]:
                    met = seen.group_by(KEY).agg(met=pl.all_horizontal(conditions[name]))
                    score = pl.when(pl.col(KEY).is_in(met.filter("met")[KEY].implode())).then(score)
                scores.append(wide.select(KEY, metric=pl.lit(name), score=score))
        return pl.concat(scores).sort(KEY, maintain_order=True)


def confirm_labels(scorers: Iterable[Scorer], known: Sequence[Label] = ()) -> None:
    """Refuse slips in labels, going by all that scorers of the same metrics have scored.

    One fold cannot tell a slip from a rare class. `known` are true classes of other rows.
    """
    for stores in zip(*(met for scorer in scorers for met in scorer.met), strict=False):
        parts = [store.vocabulary for store in stores]
        labels = dict.fromkeys([*known, *(label for part in parts for label in part.codes)])
        whole = Vocabulary(labels, closed=any(part.closed for part in parts))
        whole.truths.update(known, *(part.truths for part in parts))
        with Blame(stores[0].plans[0].name):
            stores[0].plans[0].rows.confirm(whole)
