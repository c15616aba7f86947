"""Fit a model on all folds but one, and score it on that one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_eval.metrics.time.axis import Duration
from polars_eval.model_selection import estimators
from polars_eval.model_selection.estimators import PREDICTED, Estimator
from polars_eval.model_selection.fit_keywords import group_keywords, weight_keyword
from polars_eval.model_selection.fold_summary import summary
from polars_eval.model_selection.folds import Strategy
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
from polars_eval.model_selection.splits import CrossValidator, chosen_splitting, row_codes
from polars_eval.model_selection.training_data import ROW, TrainingData
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import checked_schema
from polars_eval.support import options
from polars_eval.support.errors import Blame
from polars_eval.support.progress import Progress, reporter
from polars_eval.support.types import Array, Column, Columns

_GROUP_COLUMNS = ("fold", "target", "metric", "score", "n", "edge")


@dataclass(frozen=True, repr=False)
class CrossValidation:
    """The result of `cross_validate`. It prints as its summary.

    Attributes
    ----------
    folds
        `fold, target, metric, train, test, n_train, n_test, held_out`: the scores on each side of
        each split, the rows of positive weight there, and the list of groups held out.
    summary
        `target, metric, mean, sd, train_mean, train_sd, n_undefined, strategy, n_splits,
        std_error, ci_low, ci_high`. `mean` and `sd` (ddof 1) are of the test scores; `n_undefined`
        counts the folds without one. The confidence interval of `mean` is the corrected resampled
        t (Nadeau and Bengio, 2003). It is null unless two folds have different scores.
    groups
        The group's columns, then `fold, target, metric, score, n, edge`: each group's score while
        it was held out. `edge` marks the lowest and the highest label of a numeric or temporal
        column, where the model had to extrapolate. Empty without `groups`.
    predictions
        The frame's rows, in order, with `fold` and the out-of-fold `prediction`. Where that holds
        probabilities, `predicted_label` holds what `predict` said. With several targets, each
        target's name and `_` come before these two. A row that no fold holds out has nulls, and
        one that several hold out has the first of them.
    """

    folds: pl.DataFrame
    summary: pl.DataFrame
    groups: pl.DataFrame
    predictions: pl.DataFrame

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, tbl_cols=-1):
            return repr(self.summary)


def cross_validate(
    model: Estimator,
    frame: pl.DataFrame | pl.LazyFrame,
    *,
    features: Columns,
    target: Columns,
    metrics: ModelMetrics,
    folds: int | Column | CrossValidator = 5,
    groups: Columns | None = None,
    strategy: Strategy | Literal["forward"] | None = None,
    at: Column | None = None,
    gap: Duration | None = None,
    weight: Column | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    as_frame: bool | None = None,
    progress: Progress = True,
) -> CrossValidation:
    """Fit a fresh copy of a model for each fold, and score it on the rows that it did not see.

    Rows with a null target or a null weight are left out, and get no fold.

    Parameters
    ----------
    model
        Any object with `fit(X, y)` and `predict(X)`. It is copied, never changed.
    frame
        A LazyFrame is collected, since models are fitted in memory.
    features
        The columns of `X`. They may not include a target.
    target
        The column of `y`. Several are fitted together and scored one by one: a metric is scored
        for the target that it names or, with `"truth"` as its truth, for each of them.
    metrics
        Expressions on the column `prediction`, or a mapping from names to them. That column is
        `predict_proba` for the metrics that read probabilities, and `predict` for the others. A
        class that a training fold lacks has probability 0.
    folds
        The number of folds, a column of fold numbers, or a scikit-learn splitter. With a number
        and no `groups`, a frame that already has a `fold` column is refused.
    groups, strategy, seed
        As in `with_folds`. `"stratified"` spreads the target's classes. `"forward"`, the default
        with `at`, trains only on the past. Groups also reach an inner search that asks for them.
    at, gap
        For `"forward"`: the column of times, and how long before each fold its training must
        end, such as `"7d"`, or a number for a numeric time.
    confidence
        The level of the summary's interval.
    weight
        Goes to `fit` as `sample_weight` (for a pipeline, to its last step), and to each metric
        that has no `weight=` of its own. Rows of zero weight are predicted but never fitted.
    as_frame
        Whether `X` is a Polars DataFrame or a NumPy matrix. By default it is a matrix, unless a
        feature is not a number or the model has a `ColumnTransformer`. A model that starts with
        a text vectoriser gets a vector of strings.
    progress
        Draws a bar if standard error is a terminal. A function is called instead, with the folds
        done and the folds in all.

    Examples
    --------
    >>> class Mean:
    ...     def fit(self, X, y):
    ...         self.mean = y.mean()
    ...
    ...     def predict(self, X):
    ...         return [self.mean] * len(X)
    >>> df = pl.DataFrame({"site": [1, 2, 3], "x": [0, 0, 0], "y": [0, 2, 4]})
    >>> mae = pl.col("prediction").eval.mae("y")
    >>> result = pe.cross_validate(
    ...     Mean(), df, features="x", target="y", metrics=mae, groups="site", folds=3
    ... )
    >>> result.groups.select("site", "score", "edge").rows()
    [(1, 3.0, True), (2, 0.0, False), (3, 3.0, True)]
    """
    with Blame("cross_validate"):
        estimators.require_estimator(model, "fit", "predict", fitted=False)
        options.share("confidence", confidence, ends=False)
        schema = checked_schema(frame)
        keys = expand(schema, groups)
        splitting = chosen_splitting(
            schema, folds, strategy, has_groups=bool(keys), at=at, gap=gap, seed=seed
        )
        data = TrainingData(frame.lazy().collect(), features, target, weight, keys, splitting)
        run = _Run(model, data, listed(metrics), as_frame)
    total = len(data.splits)
    with reporter(progress, "Cross-validating") as report:
        for position in range(total):
            report(position, total)
            run.fit(position)
        report(total, total)
    return run.result(splitting.strategy, confidence)


class _Target:
    """One target's metrics, and the scores and predictions that gather for it."""

    def __init__(self, name: str, metrics: Sequence[pl.Expr]) -> None:
        self.name, self.metrics = name, metrics
        self.train_scores: list[pl.DataFrame] = []
        self.held_out: list[pl.DataFrame] = []
        self._is_classifier = False
        self._scorers: dict[str, Scorer] = {}

    def add(self, model: Any, train: pl.DataFrame, test: pl.DataFrame) -> None:
        self._is_classifier = estimators.is_classifier(model, train[PREDICTED].dtype)
        self.train_scores.append(self.scorer(train)(train))
        self.held_out.append(test)

    def scorer(self, frame: pl.DataFrame) -> Scorer:
        # A model may predict integers in one fold and floats in the next.
        if (types := str(frame.dtypes)) not in self._scorers:
            self._scorers[types] = Scorer(
                frame.schema, self.metrics, self._is_classifier, of_folds=True
            )
        return self._scorers[types]

    def confirm(self) -> None:
        confirm_labels(self._scorers.values())


class _Run:
    """Fits the folds one by one. A fold's `KEY` is its position among the splits."""

    def __init__(
        self, model: Any, data: TrainingData, exprs: Sequence[pl.Expr], as_frame: bool | None
    ) -> None:
        self.model, self.data, self.exprs = model, data, exprs
        self.per_row = dict.fromkeys(group_keywords(model, data.keys.width > 0), data.group)
        """The keyword arguments of `fit`, each with a value for every row."""
        if WEIGHT in data.rows:
            self.per_row[weight_keyword(model)] = data.rows[WEIGHT].to_numpy()
        self.features = estimators.as_features(data.features, model, as_frame)
        self.targets = [
            _Target(name, data.metrics_of(name, exprs)) for name in data.targets.columns
        ]

    def fit(self, position: int) -> None:
        data, split = self.data, self.data.splits[position]
        train = data.training_rows(split)
        model, truths = estimators.fresh(self.model), data.targets[train]
        keywords = {name: values[train] for name, values in self.per_row.items()}
        model.fit(self.features[train], estimators.as_target(truths), **keywords)
        estimators.require_estimator(model, "predict")
        scored = np.sort(train), split.test  # Metrics see rows in the frame's order.
        sides = [self._predicted(model, rows, truths, position) for rows in scored]
        for target, seen, unseen in zip(self.targets, *sides, strict=True):
            target.add(model, seen, unseen)

    def _predicted(
        self, model: Any, rows: Array, fitted_on: pl.DataFrame, position: int
    ) -> Iterator[pl.DataFrame]:
        """Give some rows with the model's output, once for each target."""
        data = self.data
        said = [estimators.predict(model, self.features[rows], fitted_on.width)]
        if wants_classes(model, self.exprs):  # Only a fitted model shows which methods it has.
            features = self.features[rows]  # A new copy, since a model may write to it.
            said.append(estimators.predict_classes(model, features, fitted_on, data.classes))
        frame = data.rows[rows].with_columns(pl.lit(position, pl.Int64).alias(KEY))
        if estimators.is_classifier(model, said[0][0].dtype):
            frame = frame.with_columns(data.labels[rows])
        for target, *columns in zip(self.targets, *said, strict=True):
            yield frame.with_columns(*columns, *data.stand_in(target.name))

    def result(self, strategy: str, confidence: float) -> CrossValidation:
        data, by_fold, by_group, ranges = self.data, [], [], []
        rows = _held_out_rows(data)
        is_first = rows[ROW].is_first_distinct()
        out_of_fold = rows.filter(is_first).select(ROW, "fold").get_columns()
        # A group has a score for each fold that holds some of it out.
        visits = row_codes(rows.select("group", "fold"), rows.height)
        for target in self.targets:
            held = pl.concat(target.held_out, how="vertical_relaxed")
            scorer, name = target.scorer(held), pl.lit(target.name).alias("target")
            ranges += [scale.range for scale in scorer.scales.values()]
            train = pl.concat(target.train_scores)["score"]
            by_fold.append(scorer(held).with_columns(name, train=train, test="score"))
            target.confirm()
            grouped = held.with_columns(pl.Series(KEY, visits))
            by_group.append(scorer(grouped if data.keys.width else held.clear()).with_columns(name))
            prefix = f"{target.name}_" if len(self.targets) > 1 else ""
            shown = held.filter(is_first).select(_shown(scorer))
            out_of_fold.extend(shown.select(pl.all().name.prefix(prefix)))
        folds = _fold_table(pl.concat(by_fold), data)
        return CrossValidation(
            folds,
            summary(folds, strategy, ranges, confidence),
            _group_table(pl.concat(by_group), data, rows, visits),
            _on_every_row(pl.DataFrame(out_of_fold), data.frame),
        )


def _held_out_rows(data: TrainingData) -> pl.DataFrame:
    """Give the test rows of one fold after another, in the order in which they were predicted."""
    rows = np.concatenate([split.test for split in data.splits])
    folds = np.concatenate([np.full(len(split.test), split.fold) for split in data.splits])
    columns = {"fold": folds, "group": data.group[rows], "counted": data.counted[rows]}
    return pl.DataFrame({ROW: data.rows[ROW][rows], **columns})


def _shown(scorer: Scorer) -> list[pl.Expr]:
    said, view = pl.col(PREDICTED), scorer.richest_view
    if view is None:
        return [said.alias(PREDICTION)]
    return [view.alias(PREDICTION), said.alias("predicted_label")]


def _fold_table(scores: pl.DataFrame, data: TrainingData) -> pl.DataFrame:
    scores = scores.sort(KEY, maintain_order=True)
    position = scores[KEY].to_numpy()
    facts = [(s.fold, len(data.training_rows(s)), data.counted[s.test].sum()) for s in data.splits]
    fold, n_train, n_test = np.array(facts, np.int64)[position].T
    return scores.select(
        pl.Series("fold", fold),
        *("target", "metric", "train", "test"),
        n_train=n_train,
        n_test=n_test,
        held_out=data.held_out()[position],
    )


def _group_table(
    scores: pl.DataFrame, data: TrainingData, rows: pl.DataFrame, visits: Array
) -> pl.DataFrame:
    """Label scores whose `KEY` is one of `visits`, which numbers each row's group and fold."""
    scores = scores.sort(KEY, maintain_order=True)
    visit = scores[KEY].to_numpy()
    firsts = rows[np.unique(visits, return_index=True)[1][visit]]
    group = firsts["group"].to_numpy()
    labels = data.keys[data.first_rows] if data.keys.width else data.keys
    keys = labels[group] if data.keys.width else labels
    table = scores.with_columns(
        fold=firsts["fold"],
        n=np.bincount(visits, rows["counted"].to_numpy()).astype(np.int64)[visit],
        edge=_edges(labels)[group],
    )
    clashes = {name: f"group_{name}" for name in keys.columns if name in _GROUP_COLUMNS}
    return pl.DataFrame([*keys.rename(clashes), *table.select(_GROUP_COLUMNS)])


def _edges(keys: pl.DataFrame) -> pl.Series:
    if keys.width != 1 or not (keys.dtypes[0].is_numeric() or keys.dtypes[0].is_temporal()):
        return pl.Series(np.zeros(keys.height, bool))
    label = pl.first()
    return keys.select(((label == label.min()) | (label == label.max())).fill_null(False))[:, 0]


def _on_every_row(predicted: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    rows = frame.with_row_index(ROW).select(ROW)
    return frame.with_columns(rows.join(predicted, ROW, "left", maintain_order="left").drop(ROW))
