"""Rates from the confusion of one class with the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_eval.expressions.catalogue import LABELS, UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import bases, outcomes
from polars_eval.metrics.labels.averaging import Among, Average, define_averaged, define_scored
from polars_eval.metrics.labels.counts import Counts
from polars_eval.metrics.labels.outcomes import Count
from polars_eval.metrics.labels.precision_recall import precision_of, recall_of
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio


def specificity_of(count: Count) -> Array:
    return ratio(count(outcomes.true_negatives), count(outcomes.negatives))


def npv_of(count: Count) -> Array:
    return ratio(count(outcomes.true_negatives), count(outcomes.denials))


def fpr_of(count: Count) -> Array:
    return ratio(count(outcomes.false_alarms), count(outcomes.negatives))


def _complement(definition: Definition) -> Definition:
    return definition._replace(formula=lambda groups: 1 - np.asarray(definition.formula(groups)))


def _jaccard(counts: Counts) -> Array:
    return ratio(counts.hits, counts.support + counts.predicted - counts.hits)


def _fowlkes_mallows(counts: Counts) -> Array:
    return np.asarray(np.sqrt(precision_of(counts) * recall_of(counts)))


@metric("labels", LABELS, "higher", UNIT, streams=True, basis=bases.SHARE_OF_NEGATIVES)
def specificity(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Of the rows that are not a class, the share predicted as another.

    An abstention is not a true negative. Null without negatives. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.specificity("y")).item()
    0.75
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, specificity_of, average, among)


@metric(
    "labels",
    LABELS,
    "higher",
    UNIT,
    streams=True,
    basis=bases.SHARE_OF_DENIALS,
    gains_from_nulls=True,
)
def npv(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Negative predictive value: of the rows predicted as negative, the share that truly are.

    Null where nothing is predicted as negative. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.npv("y")).item()
    0.75
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, npv_of, average, among)


@metric(
    "labels",
    LABELS,
    "lower",
    UNIT,
    streams=True,
    basis=bases.SHARE_OF_NEGATIVES,
    gains_from_nulls=True,
)
def fpr(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """False positive rate: of the rows that are not a class, the share predicted as it.

    An abstention is no false alarm, so this is 1 - `specificity` only if there are none. Null
    without negatives. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.fpr("y")).item()
    0.25
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, fpr_of, average, among)


@metric("labels", LABELS, "lower", UNIT, streams=True, basis=bases.SHARE_OF_POSITIVES)
def fnr(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """False negative rate: 1 - `recall`.

    An abstention is a miss. Null without positives. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.fnr("y")).item()
    0.5
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return _complement(define_averaged(inputs, recall_of, average, among))


@metric(
    "labels",
    LABELS,
    "lower",
    UNIT,
    streams=True,
    basis=bases.SHARE_OF_ALARMS,
    gains_from_nulls=True,
)
def fdr(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """False discovery rate: 1 - `precision`.

    Null where nothing is predicted. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.fdr("y")).item()
    0.5
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return _complement(define_averaged(inputs, precision_of, average, among))


@metric(
    "labels",
    LABELS,
    "higher",
    UNIT,
    streams=True,
    basis=bases.SHARE_OF_UNION,
    gains_from_nulls=True,
)
def jaccard(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Of the rows where a class is true or predicted, the share where it is both.

    Null where it is neither (scikit-learn gives 0). Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.jaccard("y")).item()
    0.333...
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, _jaccard, average, among)


@metric(
    "labels",
    LABELS,
    "higher",
    UNIT,
    streams=True,
    basis=bases.POSITIVES_AND_ALARMS,
    gains_from_nulls=True,
)
def fowlkes_mallows(
    prediction: Column,
    *,
    truth: Column,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The geometric mean of precision and recall.

    Null where either is. scikit-learn's function of this name compares two clusterings by their
    pairs of rows, and gives another number. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.fowlkes_mallows("y")).item()
    0.5
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, _fowlkes_mallows, average, among)
