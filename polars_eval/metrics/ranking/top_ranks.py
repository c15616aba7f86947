"""How well scores put the positive rows first. Tied rows always move together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_eval import kernels
from polars_eval.expressions.catalogue import NON_NEGATIVE, SIGNED_UNIT, UNIT, Basis
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.curves.sweeps import mean_precisions
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.metrics.probabilities.one_vs_rest import (
    RANKED_CLASSES,
    ClassAverage,
    check_average,
    class_mean,
    ranked_against_rest,
    ranks_one_class,
)
from polars_eval.metrics.ranking.auc import ranked_scores, roc_auc_of
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Label


def average_precision_of(groups: ClassGroups, average: ClassAverage = "macro") -> Array:
    if ranks_one_class(groups.rows):
        return mean_precisions(ranked_scores(groups)).over_flagged
    each = [mean_precisions(table).over_flagged for table in ranked_against_rest(groups)]
    return class_mean(groups, each, average)


def _gini(groups: ClassGroups) -> Array:
    return np.asarray(2 * roc_auc_of(groups) - 1)


def _max_ks(groups: ClassGroups) -> Array:
    offsets, (scores, positive), weights = ranked_scores(groups)
    return kernels.curves.largest_gaps(offsets, scores, positive, weights)


def _capture_rate(groups: ClassGroups, share: float) -> Array:
    offsets, (scores, positive), weights = ranked_scores(groups)
    return kernels.curves.captured(offsets, scores, positive, weights, float(share)).clip(0, 1)


def _lift(groups: ClassGroups, share: float) -> Array:
    return _capture_rate(groups, share) / share


def _check_share(share: float) -> None:
    options.share("share", share)
    options.positive("share", share)


def _is_in_top(rows: ClassRows, k: int) -> Array:
    if rows.kind != "belief":
        raise InputError(
            f"column {rows.name(rows.inputs.prediction)!r} is not a belief, and ranks no classes. "
            "Pass one probability per class, or use `accuracy`."
        )
    stored = rows.beliefs.stored
    if not rows.width:
        return np.zeros(rows.height, bool)
    return kernels.beliefs.places(stored, rows.scored_truth) < k


@metric("ranking", ("score", "belief"), "higher", UNIT, needs_order=True, basis=RANKED_CLASSES)
def average_precision(
    prediction: Column,
    *,
    truth: Column,
    average: ClassAverage = "macro",
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The area under the precision-recall curve, with no interpolation.

    It sums recall gained x precision over distinct scores. Null without positives (scikit-learn
    gives 0). A belief over the classes 0 and 1 scores class 1, and any other is averaged over the
    classes in the group's truth. Options are those of `roc_auc`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.average_precision("y")).item()
    0.583...
    """
    check_average(average)
    inputs = Classes(prediction, truth, weight, classes, positive)
    return inputs.define(average_precision_of, average)


@metric(
    "ranking", ("score", "belief"), "higher", SIGNED_UNIT, needs_order=True, basis=RANKED_CLASSES
)
def gini(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The Gini coefficient of a ranking: 2 `roc_auc` - 1.

    Null where the group has only one class. Options are those of `roc_auc`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.gini("y")).item()
    0.25
    """
    return Classes(prediction, truth, weight, classes, positive).define(_gini)


@metric(
    "ranking",
    ("score", "belief"),
    "higher",
    UNIT,
    needs_order=True,
    basis=RANKED_CLASSES._replace(nature="distance"),
)
def max_ks(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The Kolmogorov-Smirnov distance between the scores of positive and of negative rows.

    It is the largest |tpr - fpr| over thresholds, so a reversed ranking scores the same. Null where
    the group has only one class. Options are those of `roc_auc`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.max_ks("y")).item()
    0.5
    """
    return Classes(prediction, truth, weight, classes, positive).define(_max_ks)


@metric("ranking", ("score", "belief"), "higher", UNIT, needs_order=True, basis=RANKED_CLASSES)
def capture_rate(
    prediction: Column,
    *,
    truth: Column,
    share: float = 0.1,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """The share of all positives that are among the top-scoring `share` of rows.

    Rows that straddle the cut, tied or not, count in proportion. Null without positives. Other
    options are those of `roc_auc`.

    Parameters
    ----------
    share
        The share of rows, or of their weight, to take: above 0 and at most 1.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.7, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.capture_rate("y", share=0.25)).item()
    0.5
    """
    _check_share(share)
    return Classes(prediction, truth, weight, classes, positive).define(_capture_rate, share)


@metric(
    "ranking", ("score", "belief"), "higher", NON_NEGATIVE, needs_order=True, basis=RANKED_CLASSES
)
def lift(
    prediction: Column,
    *,
    truth: Column,
    share: float = 0.1,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """How many times more common positives are in the top-scoring `share` of rows than in all.

    It is `capture_rate` / `share`, whose nulls and options it has.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.7, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.lift("y", share=0.25)).item()
    2.0
    """
    _check_share(share)
    return Classes(prediction, truth, weight, classes, positive).define(_lift, share)


@metric("ranking", ("belief",), "higher", UNIT, streams=True, basis=Basis("share"))
def top_k_accuracy(
    prediction: Column,
    *,
    truth: Column,
    k: int = 2,
    classes: Sequence[Label] | None = None,
    weight: Column | None = None,
) -> Definition:
    """The share of rows whose truth is among the belief's `k` likeliest classes.

    Of tied classes the first comes first, as in `accuracy` (scikit-learn prefers the last). Rows
    with a null belief are skipped. Null where none is left.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 2], "p": [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2]]})
    >>> df.select(pl.col("p").eval.top_k_accuracy("y", k=2)).item()
    0.5
    """
    options.whole_number("k", k, 1)
    return Classes(prediction, truth, weight, classes).mean(_is_in_top, k)
