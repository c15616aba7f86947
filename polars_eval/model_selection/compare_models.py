"""Score several models on the same rows, and rank them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from textwrap import fill
from typing import Any, Literal, NamedTuple

import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.declare import FUNCTIONS
from polars_eval.inputs import beliefs
from polars_eval.model_selection import estimators
from polars_eval.model_selection.estimators import DECISIONS, PREDICTED, PROBABILITIES
from polars_eval.model_selection.model_scores import (
    KEY,
    PREDICTION,
    WEIGHT,
    ModelMetrics,
    Scorer,
    confirm_labels,
    listed,
    wants_classes,
)
from polars_eval.model_selection.training_data import checked_weights
from polars_eval.scoring import kinds
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import checked_frame
from polars_eval.support import buffers, options
from polars_eval.support.errors import Blame, InputError, listing
from polars_eval.support.types import Column, Columns

_TRUTH = "<truth>"
_SIGNS = {"lower": 1, "higher": -1, None: None}
_DIGITS = 12  # Scores that differ only by rounding are a tie.


@dataclass(frozen=True, repr=False)
class ModelComparison:
    """The result of `compare_models`. It prints as a text table, with ranks in brackets.

    Attributes
    ----------
    scores
        `split, model, metric, score, rank`, where `split` is `"train"` or `"test"`. Rank 1 is the
        best and ties share a rank. It is null for an undefined score, or without a direction.
    average
        `"macro"` if that was chosen for precision, recall and F1, because some integer label is
        neither 0 nor 1. The printed form then says so. Otherwise None.
    """

    scores: pl.DataFrame
    average: Literal["macro"] | None = None

    @property
    def train(self) -> pl.DataFrame:
        """A row per model, with a column for each metric and one for its rank, `<metric>_rank`."""
        return self._wide("train")

    @property
    def test(self) -> pl.DataFrame | None:
        """The same for the test rows, if there were any."""
        return self._wide("test") if "test" in self.scores["split"] else None

    def _wide(self, split: str) -> pl.DataFrame:
        scores = self.scores.filter(split=split)
        wide = scores.select("model").unique(maintain_order=True)
        for (name,), part in scores.group_by("metric", maintain_order=True):
            named = part.select("model", **{name: "score", f"{name}_rank": "rank"})
            wide = wide.join(named, "model", "left", maintain_order="left")
        return wide

    def __repr__(self) -> str:
        splits = self.scores.group_by("split", maintain_order=True)
        tables = [_text_table(split, scores) for (split,), scores in splits]
        notes = [fill(kinds.average_note("`metrics=`"))] if self.average else []
        return "\n\n".join([*tables, *notes])


def _text_table(title: str, scores: pl.DataFrame) -> str:
    """Lay out a line per metric and a column per model, as there are usually fewer models."""
    metrics = scores["metric"].unique(maintain_order=True).to_list()
    columns = [_padded([title, *metrics], "<")]
    for (model,), its in scores.group_by("model", maintain_order=True):
        cells = {name: _cell(*pair) for name, *pair in its.select("metric", "score", "rank").rows()}
        columns.append(_padded([model, *(cells.get(name, "null") for name in metrics)], ">"))
    return "\n".join("  ".join(line) for line in zip(*columns, strict=True))


def _cell(score: float | None, rank: int | None) -> str:
    return "null" if score is None else f"{score:.5g}" + ("" if rank is None else f" ({rank})")


def _padded(texts: list[str], side: str) -> list[str]:
    width = max(map(len, texts))
    return [f"{text:{side}{width}}" for text in texts]


def compare_models(
    train: pl.DataFrame | pl.LazyFrame,
    test: pl.DataFrame | pl.LazyFrame | None = None,
    *,
    truth: Column,
    models: Columns | Sequence[Any] | Mapping[str, Any],
    n_params: int | Sequence[int] | Mapping[str, int] | None = None,
    features: Columns | Mapping[str, Columns] | None = None,
    metrics: ModelMetrics | None = None,
    weight: Column | None = None,
    as_frame: bool | None = None,
) -> ModelComparison:
    """Score models on training rows and on test rows, and rank them by each metric.

    A metric that skips null predictions sees only the rows that every model predicts, so no model
    gains by withholding its hard rows.

    Parameters
    ----------
    train, test
        The rows to score. Nothing is fitted here. A LazyFrame is collected.
    models
        Prediction columns or fitted estimators: a list, or a mapping from names to them.
    n_params
        Each model's number of parameters, in order or by name. It adds adjusted R² and the
        information criteria, and `metrics` can read it as the column `n_params`.
    features
        The columns that estimators take, or a mapping from each model's name to its own. Not
        needed for those with `feature_names_in_`.
    metrics
        Expressions on the column `prediction`, as in `cross_validate`. The default is
        `classification_metrics` for classifiers, and for predictions that `report` would take as
        labels, probabilities or beliefs; and `regression_metrics` otherwise. If an integer label
        in either frame is neither 0 nor 1, it is given `average="macro"`.
    weight, as_frame
        As in `cross_validate`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2, 3], "a": [1, 2, 6], "b": [2, 3, 4]})
    >>> metrics = {"mae": pe.mae("prediction", truth="y"), "mse": pe.mse("prediction", truth="y")}
    >>> pe.compare_models(df, truth="y", models=["a", "b"], metrics=metrics)
    train      a      b
    mae    1 (1)  1 (1)
    mse    3 (2)  1 (1)
    """
    given = {"train": train} if test is None else {"train": train, "test": test}
    frames = {split: checked_frame(frame, split).lazy().collect() for split, frame in given.items()}
    with Blame("compare_models"):
        named = _named(models, frames["train"].schema)
        counts = _parameter_counts(n_params, list(named))
        candidates = [
            _Candidate(name, model, counts.get(name), _features_of(name, model, features), as_frame)
            for name, model in named.items()
        ]
        frames = {split: _with_roles(frame, truth, weight) for split, frame in frames.items()}
    exprs = [] if metrics is None else listed(metrics)
    predicted = {
        split: [candidate.predicted(frame) for candidate in candidates]
        for split, frame in frames.items()
    }
    average = None
    if metrics is None:
        chosen: dict[str, Any] = {} if n_params is None else {"n_params": "n_params"}
        bundle = "regression_metrics"
        if _are_classifiers(candidates, frames["train"], predicted["train"]):
            bundle = "classification_metrics"
            needed = (_average(frame, predicted[split]) for split, frame in frames.items())
            chosen["average"] = average = next(filter(None, needed), None)
        exprs = [FUNCTIONS[bundle](PREDICTION, truth=pl.col(_TRUTH).alias(_name(truth)), **chosen)]
    scorers: dict[str, list[Scorer]] = {name: [] for name in named}
    scores = pl.concat(
        part.with_columns(split=pl.lit(split))
        for split, frame in frames.items()
        for part in _scores(frame, predicted[split], candidates, exprs, scorers)
    )
    for name, used in scorers.items():
        with Blame(f"model {name!r}"):
            confirm_labels(used)
    if metrics is None:  # Leaves out what does not apply, such as criteria without `n_params`.
        scores = scores.filter(pl.col("score").is_not_null().any().over("metric"))
    merit = (pl.col("score") * pl.col("sign")).round_sig_figs(_DIGITS)
    rank = merit.rank("min").over("split", "metric").cast(pl.Int64)
    return ModelComparison(scores.select("split", "model", "metric", "score", rank=rank), average)


def _name(column: Column) -> str:
    return column if isinstance(column, str) else name_of(column)


def _is_column(model: object) -> bool:
    return isinstance(model, str | pl.Expr)


def _named(models: Any, schema: pl.Schema) -> dict[str, Any]:
    pairs: list[tuple[str, Any]] = []
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        for model in [models] if _is_column(models) or hasattr(models, "predict") else models:
            if _is_column(model):
                pairs += [(name_of(column), column) for column in expand(schema, model)]
            else:
                pairs.append((type(model).__name__, model))
    if not pairs:
        raise InputError("`models` is empty. Pass prediction columns or fitted estimators.")
    if len(dict(pairs)) < len(pairs):
        raise InputError(
            f"the models' names repeat: {listing(name for name, _ in pairs)}. "
            'Name them, as in `models={"small": ..., "large": ...}`.'
        )
    return dict(pairs)


def _parameter_counts(n_params: Any, names: list[str]) -> dict[str, int]:
    if n_params is None:
        return {}
    if isinstance(n_params, Mapping):
        counts = [n_params[name] for name in names if name in n_params]
    else:
        counts = list(n_params) if hasattr(n_params, "__len__") else [n_params] * len(names)
    if len(counts) != len(names):
        raise InputError(f"`n_params` is {n_params!r:.60}. Give one for each of {listing(names)}.")
    for count in counts:
        options.whole_number("n_params", count, 0)
    return dict(zip(names, map(int, counts), strict=True))


def _features_of(name: str, model: Any, features: Any) -> Columns | None:
    if _is_column(model):
        return None
    estimators.require_estimator(model, "predict")
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    own: Columns | None = features.get(name) if isinstance(features, Mapping) else features
    if own is None:
        raise InputError(f"model {name!r} needs `features`: the columns that it was fitted on.")
    return own


def _with_roles(frame: pl.DataFrame, truth: Column, weight: Column | None) -> pl.DataFrame:
    if frame.is_empty():
        raise InputError("a frame has no rows. To score the training rows alone, leave out `test`.")
    roles = {_TRUTH: truth} if weight is None else {_TRUTH: truth, WEIGHT: weight}
    columns = {role: _one_column(frame.schema, column) for role, column in roles.items()}
    frame = frame.with_columns(pl.lit(0).alias(KEY), **columns)
    if weight is not None:
        checked_weights(frame[WEIGHT], _name(weight), frame[_TRUTH].is_not_null().to_numpy())
    return frame


def _one_column(schema: pl.Schema, column: Column) -> pl.Expr:
    found = expand(schema, column)
    if len(found) != 1:
        raise InputError(f"{column} gives {len(found)} columns, where one belongs.")
    return found[0]


class _Candidate(NamedTuple):
    name: str
    model: Any
    n_params: int | None
    features: Columns | None
    as_frame: bool | None

    def predicted(self, frame: pl.DataFrame) -> pl.Series:
        """Give the model's column, or what its `predict` says."""
        if _is_column(self.model):
            column = _one_column(frame.schema, self.model).alias(PREDICTED)
            return frame.with_columns(column)[PREDICTED]
        return estimators.predict(self.model, self._features(frame), 1)[0]

    def rows(
        self, frame: pl.DataFrame, predicted: pl.Series, exprs: Sequence[pl.Expr]
    ) -> pl.DataFrame:
        """Add the predictions to the rows, with whatever else the metrics read of the model."""
        said, count = [predicted], {} if self.n_params is None else {"n_params": self.n_params}
        if not _is_column(self.model) and wants_classes(self.model, exprs):
            features, truth = self._features(frame), frame.select(_TRUTH)
            classes = [estimators.classes_in(frame[_TRUTH])]
            said += estimators.predict_classes(self.model, features, truth, classes)
        return frame.with_columns(*said, **count)

    def _features(self, frame: pl.DataFrame) -> estimators.Features:
        columns = frame.select(expand(frame.schema, self.features))
        knows_names = self.as_frame is None and hasattr(self.model, "feature_names_in_")
        return estimators.as_features(columns, self.model, True if knows_names else self.as_frame)


def _side_by_side(
    frame: pl.DataFrame, predicted: Sequence[pl.Series]
) -> tuple[pl.DataFrame, list[str]]:
    """Add a column of predictions for each model, and name those columns."""
    columns = {f"{PREDICTED}{position}": each for position, each in enumerate(predicted)}
    return frame.with_columns(**columns), list(columns)


def _are_classifiers(
    candidates: Sequence[_Candidate], frame: pl.DataFrame, predicted: Sequence[pl.Series]
) -> bool:
    if any(hasattr(candidate.model, "classes_") for candidate in candidates):
        return True
    rows, models = _side_by_side(frame, predicted)
    return kinds.prediction_kind(rows, models, truth=_TRUTH, sample_rows=None) != "regression"


def _average(frame: pl.DataFrame, predicted: Sequence[pl.Series]) -> Literal["macro"] | None:
    rows, models = _side_by_side(frame.with_columns(estimators.as_labels(frame[_TRUTH])), predicted)
    weight = WEIGHT if WEIGHT in frame else None
    return kinds.chosen_average(rows, models, truth=_TRUTH, weight=weight)


def _scores(
    frame: pl.DataFrame,
    predicted: Sequence[pl.Series],
    candidates: Sequence[_Candidate],
    exprs: Sequence[pl.Expr],
    scorers: Mapping[str, list[Scorer]],
) -> Iterator[pl.DataFrame]:
    frames = [
        candidate.rows(frame, said, exprs)
        for candidate, said in zip(candidates, predicted, strict=True)
    ]
    shared = reduce(buffers.both, (beliefs.present(each[PREDICTED]) for each in frames))
    for candidate, rows in zip(candidates, frames, strict=True):
        fitted = not _is_column(candidate.model)
        labels = fitted and estimators.is_classifier(candidate.model, rows[PREDICTED].dtype)
        scorer = Scorer(rows.schema, exprs, labels)
        scorers[candidate.name].append(scorer)
        with Blame(f"model {candidate.name!r}"):
            scores = scorer(rows)
        if shared is not None:
            said = pl.selectors.by_name(PREDICTED, PROBABILITIES, DECISIONS, require_all=False)
            fair = scorer(rows.with_columns(pl.when(pl.Series(shared)).then(said)))["score"]
            skips = pl.Series([scale.skips_nulls for scale in scorer.scales.values()])
            scores = scores.with_columns(fair.zip_with(skips, scores["score"]))
        signs = {name: _SIGNS[scale.direction] for name, scale in scorer.scales.items()}
        sign = pl.col("metric").replace_strict(signs, return_dtype=pl.Int8)
        yield scores.with_columns(model=pl.lit(candidate.name), sign=sign)
