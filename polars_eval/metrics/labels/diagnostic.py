"""How much a predicted label says about the truth, as for a diagnostic test."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_eval.expressions.catalogue import LABELS, NON_NEGATIVE, SIGNED_UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import bases, outcomes
from polars_eval.metrics.labels.averaging import Among, Average, define_scored
from polars_eval.metrics.labels.outcomes import Count
from polars_eval.metrics.labels.rates import fpr_of, npv_of, specificity_of
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio


def _sensitivity(count: Count) -> Array:
    return ratio(count(outcomes.hits), count(outcomes.positives))


def positive_likelihood_ratio_of(count: Count) -> Array:
    return ratio(_sensitivity(count), fpr_of(count))


def _negative_likelihood_ratio(count: Count) -> Array:
    return ratio(ratio(count(outcomes.misses), count(outcomes.positives)), specificity_of(count))


def _diagnostic_odds_ratio(count: Count) -> Array:
    odds = ratio(count(outcomes.hits), count(outcomes.misses))
    return np.asarray(odds * ratio(count(outcomes.true_negatives), count(outcomes.false_alarms)))


def _informedness(count: Count) -> Array:
    return np.asarray(_sensitivity(count) + specificity_of(count) - 1)


def _markedness(count: Count) -> Array:
    return np.asarray(ratio(count(outcomes.hits), count(outcomes.alarms)) + npv_of(count) - 1)


@metric(
    "labels",
    LABELS,
    "higher",
    NON_NEGATIVE,
    streams=True,
    basis=bases.BOTH_TRUTHS,
    gains_from_nulls=True,
)
def positive_likelihood_ratio(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """What a positive prediction multiplies the odds by: `recall` / `fpr`.

    Null without positives or without false alarms. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.positive_likelihood_ratio("y")).item()
    2.0
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, positive_likelihood_ratio_of)


@metric("labels", LABELS, "lower", NON_NEGATIVE, streams=True, basis=bases.BOTH_TRUTHS)
def negative_likelihood_ratio(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """What a negative prediction multiplies the odds by: `fnr` / `specificity`.

    Null without positives or without true negatives. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.negative_likelihood_ratio("y")).item()
    0.666...
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, _negative_likelihood_ratio)


@metric(
    "labels",
    LABELS,
    "higher",
    NON_NEGATIVE,
    streams=True,
    basis=bases.BOTH_TRUTHS,
    gains_from_nulls=True,
)
def diagnostic_odds_ratio(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Hits x true negatives / (misses x false alarms): the ratio of the two likelihood ratios.

    Null without misses or without false alarms. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.diagnostic_odds_ratio("y")).item()
    3.0
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, _diagnostic_odds_ratio)


@metric("labels", LABELS, "higher", SIGNED_UNIT, streams=True, basis=bases.BOTH_TRUTHS)
def informedness(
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
    """Youden's J: `recall` + `specificity` - 1.

    Null where the truth has only one class. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.informedness("y")).item()
    0.25
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, _informedness, average, among)


@metric(
    "labels",
    LABELS,
    "higher",
    SIGNED_UNIT,
    streams=True,
    basis=bases.BOTH_ANSWERS,
    gains_from_nulls=True,
)
def markedness(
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
    """`precision` + `npv` - 1.

    Null where only one class is predicted. Options are those of `precision`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 1, 0, 0, 0, 0], "p": [1, 0, 1, 0, 0, 0]})
    >>> df.select(pl.col("p").eval.markedness("y")).item()
    0.25
    """
    inputs = Classes(prediction, truth, weight, classes, positive, abstain, threshold)
    return define_scored(inputs, _markedness, average, among)
