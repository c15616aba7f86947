"""A metric as a scorer for scikit-learn's searches and cross-validation."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_eval.expressions.inspection import columns_read, find_metric
from polars_eval.model_selection import estimators
from polars_eval.model_selection.model_scores import (
    KEY,
    PREDICTION,
    WEIGHT,
    Scorer,
    confirm_labels,
    wants_classes,
)
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError

_TRUTH = "truth"
_EXAMPLE = '`pl.col("prediction").eval.brier("truth")`'


@dataclass(frozen=True, eq=False)
class MetricScorer:
    """What `scorer` gives. Unlike a closure it pickles, as a saved or parallel search needs."""

    metric: pl.Expr
    sign: int

    def __call__(self, model: Any, features: Any, truth: Any, sample_weight: Any = None) -> float:
        rows = _column(truth).alias(_TRUTH).to_frame()
        said = estimators.predict(model, features, 1)
        labels = estimators.is_classifier(model, said[0].dtype)
        if labels:
            rows = rows.with_columns(estimators.as_labels(rows[_TRUTH]))
        if wants_classes(model, [self.metric]):
            classes = [estimators.classes_in(rows[_TRUTH])]
            said += estimators.predict_classes(model, features, rows, classes)
        if sample_weight is not None:
            said.append(_column(sample_weight).alias(WEIGHT))
        rows = rows.with_columns(*said, pl.lit(0).alias(KEY))
        scoring = Scorer(rows.schema, [self.metric], labels, of_folds=True)
        scores = scoring(rows)["score"]
        # These rows may be a quiet fold, and so may those that a model of one class was fitted on.
        if len(known := np.asarray(getattr(model, "classes_", ())).tolist()) > 1:
            confirm_labels([scoring], known)
        if len(scores) != 1:
            raise InputError(f"a scorer gives one number, not {len(scores)}. Pass one metric.")
        return math.nan if scores[0] is None else float(self.sign * scores[0])


def _column(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    array = np.asarray(values)
    if array.size != len(array):
        raise InputError(f"a scorer takes one target, got shape {array.shape}. Score each alone.")
    return estimators.as_series("", array.ravel())


def scorer(metric: pl.Expr, *, direction: Literal["higher", "lower"] | None = None) -> MetricScorer:
    """Turn a metric into a scikit-learn scorer, to pass as `scoring=`.

    A loss is negated, since scikit-learn takes the highest score as the best. An undefined score
    is NaN. A `sample_weight` that scikit-learn passes becomes the metric's `weight`.

    Parameters
    ----------
    metric
        One score of the columns `prediction` and `truth`. As in `cross_validate`, `prediction` is
        `predict`, `predict_proba` or `decision_function`, whichever the metric needs.
    direction
        Which way is better. Needed only if the metric does not say, as with arithmetic on metrics.

    Examples
    --------
    >>> class Zero:
    ...     def predict(self, X):
    ...         return [0.0] * len(X)
    >>> score = pe.scorer(pl.col("prediction").eval.mae("truth"))
    >>> score(Zero(), [[1], [2]], [1.0, 3.0])
    -2.0
    """
    with Blame("scorer"):
        if not isinstance(metric, pl.Expr):
            raise InputError(f"`metric` must be an expression like {_EXAMPLE}, got {metric!r:.60}.")
        if others := sorted(set(columns_read([metric]) or ()) - {PREDICTION, _TRUTH}):
            raise InputError(
                f"the metric reads {others[0]!r}, but a scorer has only the columns "
                f"{PREDICTION!r} and {_TRUTH!r}. Write it as in {_EXAMPLE}."
            )
        declared = _declared_direction(metric)
        if direction is None and declared is None:
            raise InputError(
                "the metric does not say which way is better. "
                'Pass `direction="higher"` or `direction="lower"`.'
            )
        options.one_of("direction", direction or declared, ["higher", "lower"])
    return MetricScorer(metric, -1 if (direction or declared) == "lower" else 1)


def _declared_direction(expr: pl.Expr) -> str | None:
    if (found := find_metric(expr)) is None:
        return None
    metric = found.call.metric
    if found.field is None and metric.returns != "number":
        fix = "Pick a field with `.struct.field`." if metric.fields else "Choose another metric."
        raise InputError(f"{metric.name} gives several values, but a scorer gives one. {fix}")
    scale = metric.scale if found.field is None else metric.fields[found.field]
    return scale.direction if scale else None
