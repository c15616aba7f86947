"""Metrics of the label that a model gives, where it may abstain."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from polars_eval.core import options
from polars_eval.core.catalogue import LABELS, SIGNED_UNIT, UNIT
from polars_eval.core.classes import Classes, ClassRows
from polars_eval.core.declare import metric
from polars_eval.core.groups import Definition, ratio
from polars_eval.core.types import Array, Column, Label
from polars_eval.metrics.counts import (
    Among,
    Average,
    ClassGroups,
    Counts,
    abstained,
    class_counts,
    correct,
    define_averaged,
    over_classes,
    truly_positive,
)


def accuracy_of(groups: ClassGroups) -> Array:
    return groups.mean(correct, scope="labelled")


def _decided(rows: ClassRows) -> Array:
    return ~abstained(rows)


def selective_accuracy_of(groups: ClassGroups) -> Array:
    return ratio(accuracy_of(groups), groups.mean(_decided, scope="labelled"))


def abstention_rate_of(groups: ClassGroups) -> Array:
    return groups.mean(abstained, scope="labelled")


def _checked_positive(rows: ClassRows) -> Array:
    _ = rows.said_positive  # A bad prediction is an error even where it is not used.
    return truly_positive(rows)


def positive_rate_of(groups: ClassGroups) -> Array:
    return groups.mean(_checked_positive, scope="labelled")


def precision_of(counts: Counts) -> Array:
    return ratio(counts.hits, counts.predicted)


def recall_of(counts: Counts) -> Array:
    return ratio(counts.hits, counts.support)


def fbeta_of(counts: Counts, beta: float = 1.0) -> Array:
    return ratio((1 + beta**2) * counts.hits, beta**2 * counts.support + counts.predicted)


def mcc_of(groups: ClassGroups) -> Array:
    support, predicted, hits = class_counts(groups)
    rows = over_classes(support)[:, None]
    # Shares cannot overflow, and a margin with one class has a share of exactly 1.
    truth, said = ratio(support, rows), ratio(predicted, rows)
    decided = over_classes(said)
    undecided = np.where(np.abs(1 - decided) < 1e-12, 0, 1 - decided)
    covariance = over_classes(ratio(hits, rows) - truth * said)
    true_spread = over_classes(truth * (1 - truth))
    said_spread = over_classes(said * (decided[:, None] - said)) + 2 * decided * undecided
    return ratio(covariance, np.sqrt(true_spread * said_spread)).clip(-1, 1)


@metric("labels", LABELS, "higher", UNIT, streams=True)
def accuracy(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The share of labelled rows whose predicted label is right.

    An abstention is never right. Null where no row is labelled.

    Parameters
    ----------
    prediction
        Labels, probabilities of the positive class, or beliefs.
    truth
        The true labels. Rows where it is null are skipped.
    classes
        The classes, in the order of a belief's entries. Any other label is then an error.
    positive
        Score this class against the rest.
    abstain
        The predicted label that means "no answer", as null does.
    threshold
        A probability at or above it predicts the positive class.
    weight
        Weights of the rows.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.accuracy("y", abstain="?")).item()
    0.5
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(
        accuracy_of
    )


@metric("labels", LABELS, "higher", UNIT, streams=True)
def selective_accuracy(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Accuracy on the rows where the model did not abstain.

    Null where it always abstained. Read it beside `abstention_rate`, since a model can raise it by
    withholding hard rows. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.selective_accuracy("y", abstain="?")).item()
    0.666...
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(
        selective_accuracy_of
    )


@metric("labels", LABELS, "lower", UNIT, streams=True)
def abstention_rate(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The share of labelled rows whose prediction is null or the `abstain` label.

    Null where no row is labelled. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.abstention_rate("y", abstain="?")).item()
    0.25
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(
        abstention_rate_of
    )


@metric("labels", LABELS, None, UNIT, streams=True)
def positive_rate(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The share of labelled rows whose truth is positive.

    Null where no row is labelled. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 1, 0], "p": [0.9, 0.2, 0.3, 0.4, 0.8]})
    >>> df.select(pl.col("p").eval.positive_rate("y")).item()
    0.8
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(
        positive_rate_of
    )


@metric("labels", LABELS, "higher", UNIT, streams=True)
def precision(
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
    """Of the rows predicted as a class, the share that truly are.

    Null where nothing is predicted (scikit-learn gives 0). In an average, a class that is never
    predicted counts as 0. Other options are those of `accuracy`.

    Parameters
    ----------
    average
        `"binary"` scores the positive class. `"macro"` takes the mean over classes, `"weighted"`
        weighs each by its true rows, and `"micro"` pools their counts.
    among
        The classes in a macro average: those in the group's `"truth"` or, as in scikit-learn, the
        `"union"` of its true and predicted ones.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 1, 0], "p": [0.9, 0.2, 0.3, 0.4, 0.8]})
    >>> df.select(pl.col("p").eval.precision("y")).item()
    0.5
    """
    reader = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(reader, precision_of, average, among)


@metric("labels", LABELS, "higher", UNIT, streams=True)
def recall(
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
    """Of the rows that truly are a class, the share predicted as it.

    An abstention is a miss. Null where the class is never true (scikit-learn gives 0). Options are
    those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 1, 0], "p": [0.9, 0.2, 0.3, 0.4, 0.8]})
    >>> df.select(pl.col("p").eval.recall("y")).item()
    0.25
    """
    reader = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(reader, recall_of, average, among)


@metric("labels", LABELS, "higher", UNIT, streams=True)
def f1(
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
    """The harmonic mean of precision and recall: 2 hits / (true + predicted).

    It is 0 where there are errors and no hits, and null where the class is neither true nor
    predicted (scikit-learn gives 0). Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 1, 0], "p": [0.9, 0.2, 0.3, 0.4, 0.8]})
    >>> df.select(pl.col("p").eval.f1("y")).item()
    0.333...
    """
    reader = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(reader, fbeta_of, average, among)


@metric("labels", LABELS, "higher", UNIT, streams=True)
def fbeta(
    prediction: Column,
    *,
    truth: Column,
    beta: float = 1.0,
    average: Average = "binary",
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """An F score in which recall matters `beta` times as much as precision.

    It is (1 + beta²) hits / (beta² true + predicted). Nulls and options are those of `f1`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 1, 1, 0], "p": [0.9, 0.2, 0.3, 0.4, 0.8]})
    >>> df.select(pl.col("p").eval.fbeta("y", beta=2)).item()
    0.277...
    """
    options.number("beta", beta, 0)
    reader = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(reader, partial(fbeta_of, beta=beta), average, among)


@metric("labels", LABELS, "higher", UNIT)
def balanced_accuracy(
    prediction: Column,
    *,
    truth: Column,
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The mean recall of the classes in the group's truth.

    Null where no row is labelled. With `among="union"`, a class that is only predicted counts as 0.
    Other options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.balanced_accuracy("y", abstain="?")).item()
    0.5
    """
    reader = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(reader, recall_of, "macro", among)


@metric("labels", LABELS, "higher", UNIT)
def macro_f1(
    prediction: Column,
    *,
    truth: Column,
    among: Among = "truth",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The mean F1 of the classes in the group's truth.

    Null where no row is labelled. scikit-learn also counts classes that are only predicted:
    `among="union"` does the same. Other options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.macro_f1("y", abstain="?")).item()
    0.583...
    """
    reader = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(reader, fbeta_of, "macro", among)


@metric("labels", LABELS, "higher", SIGNED_UNIT)
def mcc(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The Matthews correlation between true and predicted labels, for any number of classes.

    Abstentions form a column of the confusion matrix that matches no truth (Gorodkin, 2004). Null
    where the truth or the prediction is constant (scikit-learn gives 0). Options are those of
    `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "p": [1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.mcc("y")).item()
    0.577...
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(mcc_of)
