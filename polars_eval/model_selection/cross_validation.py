"""Fit a model on all folds but one, and score it on that one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_eval.model_selection import estimators
from polars_eval.model_selection.estimators import PREDICTED, Estimator
from polars_eval.model_selection.folds import Splitter, Strategy
from polars_eval.model_selection.model_scores import (
    KEY,
    PREDICTION,
    WEIGHT,
    ModelMetrics,
    Scorer,
    listed,
    wants_classes,
)
from polars_eval.model_selection.training_data import ROW, TrainingData
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import checked_schema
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
        `target, metric, mean, sd, train_mean, train_sd, n_undefined, strategy, n_splits`. `mean`
        and `sd` (ddof 1) are of the test scores; `n_undefined` counts the folds without one.
    groups
        The group's columns, then `fold, target, metric, score, n, edge`: each group's score while
        it was held out. `edge` marks the lowest and the highest label of a numeric or temporal
        column, where the model had to extrapolate. Empty without `groups`.
    predictions
        The frame's rows, in order, with `fold` and the out-of-fold `prediction`. Where that holds
        probabilities, `predicted_label` holds what `predict` said. With several targets, each
        target's name and `_` come before these two.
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
    folds: int = 5,
    groups: Columns | None = None,
    strategy: Strategy | None = None,
    weight: Column | None = None,
    seed: int = 0,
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
    folds, groups, strategy, seed
        As in `with_folds`. `"stratified"` spreads the target's classes.
    weight
        Goes to `fit` as `sample_weight` (for a pipeline, to its last step), and to each metric
        that has no `weight=` of its own. Rows of zero weight are predicted but never fitted.
    as_frame
        Whether `X` is a Polars DataFrame or a NumPy matrix. By default it is a matrix, unless a
        feature is not a number or the model has a `ColumnTransformer`.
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
        estimators.require_estimator(model, "fit", "predict")
        schema, stratified = checked_schema(frame), strategy == "stratified"
        keys = expand(schema, groups)
        splitter = Splitter.checked(folds, strategy, seed, bool(keys), stratified)
        data = TrainingData(frame.lazy().collect(), features, target, weight, keys, splitter)
        run = _Run(model, data, listed(metrics), as_frame)
    with reporter(progress, "Cross-validating") as report:
        for fold in range(data.splits):
            report(fold, data.splits)
            run.fit(fold)
        report(data.splits, data.splits)
    return run.result(splitter.strategy)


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
            self._scorers[types] = Scorer(frame.schema, self.metrics, self._is_classifier)
        return self._scorers[types]


class _Run:
    def __init__(
        self, model: Any, data: TrainingData, exprs: Sequence[pl.Expr], as_frame: bool | None
    ) -> None:
        self.model, self.data = model, data
        self.keyword = estimators.weight_keyword(model) if WEIGHT in data.rows else None
        self.features = estimators.as_features(data.features, model, as_frame)
        self.wants_classes = wants_classes(model, exprs)
        self.targets = [
            _Target(name, data.metrics_of(name, exprs)) for name in data.targets.columns
        ]

    def fit(self, fold: int) -> None:
        data, is_test = self.data, self.data.fold == fold
        train, test = np.flatnonzero(~is_test & data.fitted), np.flatnonzero(is_test)
        model, truths = estimators.fresh(self.model), data.targets[train]
        weights = {self.keyword: data.rows[WEIGHT].to_numpy()[train]} if self.keyword else {}
        model.fit(self.features[train], estimators.as_target(truths), **weights)
        sides = [self._predicted(model, rows, truths, fold) for rows in (train, test)]
        for target, seen, unseen in zip(self.targets, *sides, strict=True):
            target.add(model, seen, unseen)

    def _predicted(
        self, model: Any, rows: Array, fitted_on: pl.DataFrame, fold: int
    ) -> Iterator[pl.DataFrame]:
        """Give some rows with the model's output, once for each target."""
        data = self.data
        said = [estimators.predict(model, self.features[rows], fitted_on.width)]
        if self.wants_classes:
            features = self.features[rows]  # A new copy, since a model may write to it.
            said.append(estimators.predict_classes(model, features, fitted_on, data.classes))
        frame = data.rows[rows].with_columns(pl.lit(fold, pl.Int64).alias(KEY))
        for target, *columns in zip(self.targets, *said, strict=True):
            yield frame.with_columns(*columns, *data.stand_in(target.name))

    def result(self, strategy: Strategy) -> CrossValidation:
        data, by_fold, by_group = self.data, [], []
        out_of_fold = [data.rows[ROW], pl.Series("fold", data.fold)]
        for target in self.targets:
            held = pl.concat(target.held_out, how="vertical_relaxed").sort(ROW)
            scorer, name = target.scorer(held), pl.lit(target.name).alias("target")
            train = pl.concat(target.train_scores)["score"]
            by_fold.append(scorer(held).with_columns(name, train=train, test="score"))
            grouped = held.with_columns(pl.Series(KEY, data.group))
            by_group.append(scorer(grouped if data.keys.width else held.clear()).with_columns(name))
            prefix = f"{target.name}_" if len(self.targets) > 1 else ""
            out_of_fold.extend(held.select(_shown(scorer)).select(pl.all().name.prefix(prefix)))
        folds = _fold_table(pl.concat(by_fold), data)
        return CrossValidation(
            folds,
            _summary(folds, strategy),
            _group_table(pl.concat(by_group), data),
            _on_every_row(pl.DataFrame(out_of_fold), data.frame),
        )


def _shown(scorer: Scorer) -> list[pl.Expr]:
    said, view = pl.col(PREDICTED), scorer.richest_view
    if view is None:
        return [said.alias(PREDICTION)]
    return [view.alias(PREDICTION), said.alias("predicted_label")]


def _fold_table(scores: pl.DataFrame, data: TrainingData) -> pl.DataFrame:
    scores = scores.sort(KEY, maintain_order=True)
    fold = scores[KEY].to_numpy()
    fitted, counted = (np.bincount(data.fold[rows]) for rows in (data.fitted, data.counted))
    return scores.select(
        pl.col(KEY).alias("fold"),
        *("target", "metric", "train", "test"),
        n_train=fitted.sum() - fitted[fold],
        n_test=counted[fold],
        held_out=data.held_out()[fold],
    )


def _summary(folds: pl.DataFrame, strategy: Strategy) -> pl.DataFrame:
    test, train = pl.col("test"), pl.col("train")
    return folds.group_by("target", "metric", maintain_order=True).agg(
        mean=test.mean(),
        sd=test.std().fill_nan(None),
        train_mean=train.mean(),
        train_sd=train.std().fill_nan(None),
        n_undefined=test.null_count().cast(pl.Int64),
        strategy=pl.lit(strategy),
        n_splits=pl.len().cast(pl.Int64),
    )


def _group_table(scores: pl.DataFrame, data: TrainingData) -> pl.DataFrame:
    scores = scores.sort(KEY, maintain_order=True)
    group = scores[KEY].to_numpy()
    first_rows = data.first_rows[group]
    keys = data.keys[first_rows] if data.keys.width else data.keys
    table = scores.with_columns(
        fold=data.fold[first_rows],
        n=np.bincount(data.group, data.counted).astype(np.int64)[group],
        edge=_edges(keys),
    )
    clashes = {name: f"group_{name}" for name in keys.columns if name in _GROUP_COLUMNS}
    return pl.DataFrame([*keys.rename(clashes), *table.select(_GROUP_COLUMNS)])


def _edges(keys: pl.DataFrame) -> pl.Series | pl.Expr:
    if keys.width != 1 or not (keys.dtypes[0].is_numeric() or keys.dtypes[0].is_temporal()):
        return pl.lit(False)
    label = pl.first()
    return keys.select(((label == label.min()) | (label == label.max())).fill_null(False))[:, 0]


def _on_every_row(predicted: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    rows = frame.with_row_index(ROW).select(ROW)
    return frame.with_columns(rows.join(predicted, ROW, "left", maintain_order="left").drop(ROW))
