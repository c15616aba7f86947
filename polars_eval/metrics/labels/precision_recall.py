"""Precision, recall and the scores made of them: of one class, or averaged over classes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from polars_eval.expressions.catalogue import LABELS, UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import bases
from polars_eval.metrics.labels.averaging import Among, Average, define_averaged
from polars_eval.metrics.labels.counts import Counts
from polars_eval.support import options
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio


def precision_of(counts: Counts) -> Array:
    return ratio(counts.hits, counts.predicted)


def recall_of(counts: Counts) -> Array:
    return ratio(counts.hits, counts.support)


def fbeta_of(counts: Counts, beta: float = 1.0) -> Array:
    # The two weights are at most 1, so nothing overflows; and neither rounds away to 0.
    squared = min(max(beta, 1e-100), 1e100) ** 2 if beta else 0
    on_true, on_predicted = min(squared, 1), 1 / max(squared, 1)
    total = on_true * counts.support + on_predicted * counts.predicted
    return ratio((on_true + on_predicted) * counts.hits, total)


@metric(
    "labels",
    LABELS,
    "higher",
    UNIT,
    streams=True,
    basis=bases.SHARE_OF_ALARMS,
    gains_from_nulls=True,
)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, precision_of, average, among)


@metric("labels", LABELS, "higher", UNIT, streams=True, basis=bases.SHARE_OF_POSITIVES)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, recall_of, average, among)


@metric(
    "labels",
    LABELS,
    "higher",
    UNIT,
    streams=True,
    basis=bases.POSITIVES_AND_ALARMS,
    gains_from_nulls=True,
)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, fbeta_of, average, among)


@metric(
    "labels",
    LABELS,
    "higher",
    UNIT,
    streams=True,
    basis=bases.POSITIVES_AND_ALARMS,
    gains_from_nulls=True,
)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, partial(fbeta_of, beta=beta), average, among)


@metric("labels", LABELS, "higher", UNIT, basis=bases.EACH_CLASS)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, recall_of, "macro", among)


@metric("labels", LABELS, "higher", UNIT, basis=bases.EACH_CLASS, gains_from_nulls=True)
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
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_averaged(inputs, fbeta_of, "macro", among)
