"""How often a model's label is right, and how often it abstains, over all classes at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_eval.expressions.catalogue import LABELS, SIGNED_UNIT, UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import bases, outcomes
from polars_eval.metrics.labels.counts import (
    ClassGroups,
    abstained,
    class_counts,
    correct,
    over_classes,
)
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio


def accuracy_of(groups: ClassGroups) -> Array:
    return groups.mean(correct, scope="labelled")


def _decided(rows: ClassRows) -> Array:
    return ~abstained(rows)


def selective_accuracy_of(groups: ClassGroups) -> Array:
    return ratio(accuracy_of(groups), groups.mean(_decided, scope="labelled"))


def abstention_rate_of(groups: ClassGroups) -> Array:
    return groups.mean(abstained, scope="labelled")


def positive_rate_of(groups: ClassGroups) -> Array:
    return groups.mean(outcomes.flagged, outcomes.positives, scope="labelled")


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


@metric("labels", LABELS, "higher", UNIT, streams=True, basis=bases.SHARE_OF_ROWS)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return inputs.define(accuracy_of)


@metric("labels", LABELS, "higher", UNIT, streams=True, basis=bases.SHARE_OF_ANSWERS)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return inputs.define(selective_accuracy_of)


@metric("labels", LABELS, "lower", UNIT, streams=True, basis=bases.SHARE_OF_ROWS)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return inputs.define(abstention_rate_of)


@metric("labels", LABELS, None, UNIT, streams=True, basis=bases.SHARE_OF_ROWS)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return inputs.define(positive_rate_of)


@metric("labels", LABELS, "higher", SIGNED_UNIT, basis=bases.POOLED_CLASSES, gains_from_nulls=True)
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
