"""What kind of prediction a column holds, and the bundle of metrics that fits it."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import polars as pl

from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.inputs import labels
from polars_eval.inputs.rows import PROBABILITY_SLACK
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import checked_frame
from polars_eval.support import options as check
from polars_eval.support.errors import InputError
from polars_eval.support.types import Column, Columns

PredictionKind: TypeAlias = Literal["belief", "probability", "label", "regression"]

BUNDLES: dict[PredictionKind, str] = {
    "belief": "state_metrics",
    "probability": "binary_metrics",
    "label": "classification_metrics",
    "regression": "regression_metrics",
}

_NOUNS: dict[PredictionKind, str] = {
    "belief": "beliefs",
    "probability": "probabilities",
    "label": "labels",
    "regression": "measurements",
}
_SAMPLE_ROWS = 100_000
_FEW_VALUES = 6  # As on a rating scale, where misses are near although the values are classes.
_MANY_VALUES = 10  # More whole numbers than there are digits are as often counts as classes.
_FEW_ROWS = range(4, 21)  # Too few to show how common hits are, but enough for a class to repeat.
_NEAR = 0.75  # Of the distance between two values that are picked at random.


class Guess(NamedTuple):
    kind: PredictionKind
    is_certain: bool
    """Whether types and options settled the kind, so that no value was looked at."""
    doubt: str | None = None
    """If another kind fits the values about as well, a message that asks the user to choose."""

    def unless_close(self) -> PredictionKind:
        """Give the kind, or refuse a close guess."""
        if self.doubt:
            raise InputError(self.doubt)
        return self.kind


def guess_kind(
    frame: pl.DataFrame | pl.LazyFrame,
    prediction: Columns,
    *,
    truth: Column,
    sample_rows: int | None = _SAMPLE_ROWS,
    **options: Any,
) -> Guess:
    """Tell what the predictions of one or more models are, from types wherever they settle it.

    Two numeric columns may be a classifier's or a regression's, so the first `sample_rows` labelled
    rows are read, or all of them for None. Should later rows not fit the kind, scoring them fails.
    `options` are the bundle's, of which some show a classifier.
    """
    lazy = checked_frame(frame).lazy()
    actual, models = _columns(lazy, truth)[0], _columns(lazy, prediction)
    # Models of like type are judged together, so that one poor baseline does not decide.
    pairs: dict[labels.Kind, list[pl.LazyFrame]] = {}
    for model in [each for each in models if _dtype(lazy, each) != pl.Null] or models:
        pair = lazy.select(truth=actual, prediction=model).drop_nulls("truth").slice(0, sample_rows)
        pairs.setdefault(labels.kind_of(_dtype(lazy, model)), []).append(pair)
    guesses = []
    for alike in pairs.values():
        settled = _kind_from_types(alike[0].collect_schema(), options)
        guesses.append(Guess(settled, is_certain=True) if settled else _guess_from_values(alike))
    # Measurements can pass for labels or for probabilities, but not for beliefs.
    measured = [guess for guess in guesses if guess.kind == "regression"]
    if measured and "belief" not in pairs:
        return min(measured, key=lambda guess: guess.doubt is not None)
    return next(guess for guess in guesses if guess not in measured)


def prediction_kind(
    frame: pl.DataFrame | pl.LazyFrame, prediction: Columns, *, truth: Column, **options: Any
) -> PredictionKind:
    """Give the kind alone, for callers that do not care how sure `guess_kind` is."""
    return guess_kind(frame, prediction, truth=truth, **options).kind


def _columns(frame: pl.LazyFrame, columns: Columns) -> list[pl.Expr]:
    found = expand(frame.collect_schema(), columns)
    if not found:
        raise InputError(f"{columns} selects no column. Name at least one.")
    return found


def _dtype(frame: pl.LazyFrame, column: pl.Expr) -> pl.DataType:
    return frame.select(column).collect_schema().dtypes()[0]


def _kind_from_types(schema: pl.Schema, options: dict[str, Any]) -> PredictionKind | None:
    actual, predicted = schema.dtypes()
    given = {name for name, value in options.items() if value is not None}
    if predicted.is_nested():
        return "probability" if "positive" in given else "belief"  # One class against the rest.
    if not predicted.is_numeric():
        return "label"
    has_cut = "positive" in given and given & {"threshold", "min_confidence"}
    if actual.is_numeric() and "classes" in given and not has_cut:
        # With three classes, metrics read a float as a label unless an option cuts it.
        return "label" if predicted.is_integer() or len(options["classes"]) > 2 else "probability"
    if not actual.is_numeric() or "positive" in given:
        return "label" if predicted.is_integer() else "probability"
    return "label" if predicted.is_integer() and given & {"abstain", "average"} else None


def _guess_from_values(pairs: Sequence[pl.LazyFrame]) -> Guess:
    """Tell the kind of models whose frames each hold a numeric `truth` and `prediction`."""
    samples = [pair.cast(pl.Float64, strict=False).collect(engine="streaming") for pair in pairs]
    truth, pooled = samples[0]["truth"], pl.concat(samples).drop_nulls()
    kind = _kind_from_values(pairs[0].collect_schema(), truth, pooled)
    return Guess(kind, is_certain=False, doubt=_doubt(truth, pooled["prediction"]))


def _doubt(truth: pl.Series, prediction: pl.Series) -> str | None:
    values = set(truth.unique())
    if 0.5 in values and {0, 1} <= values <= {0, 0.5, 1} and prediction.is_between(0, 1).all():
        return (
            "the truth is 0, 0.5 or 1, which may be outcomes with ties, or measurements. To score "
            'the ties too, pass `kind="regression"`, whose MSE is the Brier score. For '
            'probabilities, mark the ties as missing and pass `kind="probability"`.'
        )
    if len(values) > _MANY_VALUES and ((truth % 1 == 0).all() and (prediction % 1 == 0).all()):
        return (
            f"the truth and the prediction are whole numbers with over {_MANY_VALUES} values, "
            'which may be classes or measurements. Pass `kind="label"` or `kind="regression"`.'
        )
    return None


def _kind_from_values(schema: pl.Schema, truth: pl.Series, pooled: pl.DataFrame) -> PredictionKind:
    actual, predicted = schema.dtypes()
    is_binary = truth.is_in([0.0, 1.0]).all()
    is_share = pooled["prediction"].is_between(-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK).all()
    if predicted.is_integer() and actual.is_integer():
        return "regression" if _are_measurements(truth, pooled) else "label"
    if predicted.is_integer():
        return "label" if is_binary and is_share else "regression"
    if is_share:
        # Two integers are classes, such as 1 and 2. More are counts, predicted by a low rate.
        has_two_classes = is_binary or (actual.is_integer() and truth.n_unique() <= 2)
        return "probability" if has_two_classes else "regression"
    # Logits should be refused rather than scored; but amounts often start with a run of zeros.
    return "probability" if is_binary and truth.n_unique() == 2 else "regression"


def _are_measurements(truth: pl.Series, pairs: pl.DataFrame) -> bool:
    """Tell whole measurements, such as counts, from the codes of classes.

    A classifier is often exactly right, and otherwise names any other class. The prediction of a
    measurement is rarely exact, and is either near the truth or a value that no truth has.
    """
    values = truth.unique()
    if len(values) == len(truth) and len(truth) in _FEW_ROWS:
        return True
    misses = pairs.filter(pl.col("truth") != pl.col("prediction"))
    if len(values) <= _FEW_VALUES or misses.height <= pairs.height / 2:
        return False
    if pairs["prediction"].is_in(values.implode()).sum() < pairs.height / 2:
        return True
    # Distances count the true values in between, so that a code such as 999 does not stretch them.
    true_place, predicted_place = (values.sort().search_sorted(column) for column in misses)
    distance = (true_place.cast(pl.Int64) - predicted_place).abs().sum() / misses.height
    return distance < _NEAR * (len(values) + 1) / 3


def whole_floats(frame: pl.LazyFrame, names: Sequence[str], *, truth: str) -> list[str]:
    """Name the float columns that hold only whole numbers, as pandas leaves integer labels."""
    schema = frame.collect_schema()
    floats = [name for name in dict.fromkeys(names) if schema[name].is_float()]
    if not floats or not (schema[truth].is_numeric() or schema[truth] == pl.Boolean):
        return []
    columns = [pl.col(name) for name in floats]
    checks = frame.select(((each % 1 == 0) & (each.abs() <= 2.0**53)).all() for each in columns)
    return [each.name for each in checks.collect(engine="streaming") if each.item()]


def chosen_average(
    frame: pl.DataFrame | pl.LazyFrame, prediction: Columns, *, truth: Column, **options: Any
) -> Literal["macro"] | None:
    """Give the `average` that `classification_metrics` needs, or None if its default will do.

    That bundle takes integer labels to be binary, since a group must not depend on other groups.
    A caller that has all the data can look for another label, which may take a pass over the rows.
    """
    if any(options.get(name) is not None for name in ("average", "classes", "positive")):
        return None
    lazy = checked_frame(frame).lazy()
    actual, models = _columns(lazy, truth)[0], _columns(lazy, prediction)
    said = [model for model in models if labels.kind_of(_dtype(lazy, model)) == "label"]
    if not said or not _dtype(lazy, actual).is_numeric():
        return None
    if options.get("reported") is not None:
        said = _columns(lazy, options["reported"])
    abstain = options.get("abstain")
    others = [
        _is_not_binary(column) & (column != abstain if labels.is_whole(abstain) else True)
        for column in said
        if _dtype(lazy, column).is_numeric()
    ]
    labelled = actual.is_not_null()
    if options.get("weight") is not None:
        labelled &= _columns(lazy, options["weight"])[0].cast(pl.Float64, strict=False) > 0
    found = lazy.filter(labelled, pl.any_horizontal(_is_not_binary(actual), *others))
    return None if found.select(actual).head(1).collect(engine="streaming").is_empty() else "macro"


def _is_not_binary(label: pl.Expr) -> pl.Expr:
    return (label < 0) | (label > 1)  # As a range, which Parquet's statistics can rule out unread.


def kind_note(kind: PredictionKind) -> str:
    """Say which kind was chosen, and how to choose another."""
    others = ", ".join(other for other in BUNDLES if other != kind)
    return (
        f'The predictions are scored as {_NOUNS[kind]}, as with `kind="{kind}"`. '
        f"To overrule that, pass `kind=` with one of {others}."
    )


def average_note(overrule: str = "`average=` or `positive=`") -> str:
    """Say that `chosen_average` gave macro, and how to choose otherwise."""
    return (
        "Some labels are neither 0 nor 1, so precision, recall and F1 are averaged over the "
        f'classes, as with `average="macro"`. To overrule that, pass {overrule}.'
    )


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
