"""What kind of prediction a column holds, and the bundle of metrics that fits it."""

from inspect import signature
from typing import Any, Literal, TypeAlias, get_args

import polars as pl

from polars_eval.expressions.declare import FUNCTIONS, to_expr
from polars_eval.inputs.rows import PROBABILITY_SLACK
from polars_eval.scoring.frames import checked_frame
from polars_eval.support import options as check
from polars_eval.support.errors import InputError
from polars_eval.support.types import Column

PredictionKind: TypeAlias = Literal["belief", "probability", "label", "regression"]

BUNDLES: dict[PredictionKind, str] = {
    "belief": "state_metrics",
    "probability": "binary_metrics",
    "label": "classification_metrics",
    "regression": "regression_metrics",
}

_SAMPLE_ROWS = 100_000


def prediction_kind(
    frame: pl.DataFrame | pl.LazyFrame, prediction: Column, *, truth: Column, **options: Any
) -> PredictionKind:
    """Tell what a prediction is, from the columns' types wherever they settle it.

    Two numeric columns may be a classifier's or a regression's, so their first rows are read.
    A float is then a probability if the truth is binary, or if the truth is an integer and the
    predictions are between 0 and 1. Should later rows be no probabilities, scoring them fails.
    `options` are the bundle's, of which `classes` and `positive` show a classifier.
    """
    lazy = checked_frame(frame).lazy()
    pair = lazy.select(to_expr(truth).alias("truth"), _first(frame, prediction))
    actual, predicted = pair.collect_schema().dtypes()
    positive = options.get("positive")
    named_classes = options.get("classes") is not None or positive is not None
    if predicted.is_nested():
        return "belief" if positive is None else "probability"  # One class against the rest.
    if not predicted.is_numeric():
        return "label"
    if predicted.is_integer() and (named_classes or actual.is_integer() or not actual.is_numeric()):
        return "label"
    if named_classes or not actual.is_numeric():
        return "probability"
    labelled = pair.drop_nulls("truth").head(_SAMPLE_ROWS)
    sample = labelled.cast(pl.Float64).collect(engine="streaming")
    is_binary = sample["truth"].is_in([0.0, 1.0]).all()
    is_share = sample["prediction"].is_between(-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK).all()
    if predicted.is_integer():
        return "label" if is_binary and is_share else "regression"
    if is_share:
        return "probability" if is_binary or actual.is_integer() else "regression"
    # Logits should be refused rather than scored; but amounts often start with a run of zeros.
    return "probability" if is_binary and sample["truth"].n_unique() == 2 else "regression"


def _first(frame: pl.DataFrame | pl.LazyFrame, prediction: Column) -> pl.Expr:
    """Stand one column for a selection of several models, which are all of one kind."""
    expr = to_expr(prediction)
    if expr.meta.has_multiple_outputs():
        expr = pl.col(frame.lazy().select(expr).collect_schema().names()[0])
    return expr.alias("prediction")


def default_bundle(
    frame: pl.DataFrame | pl.LazyFrame,
    prediction: Column,
    *,
    truth: Column,
    kind: PredictionKind | None = None,
    **options: Any,
) -> pl.Expr:
    """Give the bundle that fits a prediction, as an expression.

    `options` are the bundle's own. Those that are None are left out, and any other that the
    bundle does not take is an error, so that nothing a caller asks for is ignored.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if kind is None:
        kind = prediction_kind(frame, prediction, truth=truth, **given)
    check.one_of("kind", kind, get_args(PredictionKind))
    bundle = FUNCTIONS[BUNDLES[kind]]
    if unknown := given.keys() - signature(bundle).parameters.keys():
        raise InputError(
            f"`{min(unknown)}` does not apply to a {kind} prediction, which is scored by "
            f"{BUNDLES[kind]}. Leave it out, or choose the metrics yourself."
        )
    return bundle(prediction, truth=truth, **given)
