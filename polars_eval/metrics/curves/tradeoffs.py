"""What happens as the threshold on a score, or on confidence, comes down."""

from __future__ import annotations

from collections.abc import Sequence

from polars_eval.expressions.catalogue import PROBABILITIES, UNIT, Basis
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.curves.sweeps import Curve, Sweep, check_points, mean_precisions
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.metrics.probabilities.calibration import confidence, top_label_is_right
from polars_eval.metrics.probabilities.losses import is_positive, probability
from polars_eval.metrics.probabilities.one_vs_rest import RANKED_CLASSES
from polars_eval.metrics.ranking.auc import ranked_scores
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import ratio


def score_sweep(groups: ClassGroups, points: int | None, *, origin: bool = False) -> Sweep:
    if points is None:
        return Sweep.exact(ranked_scores(groups), origin=origin)
    return Sweep.on_grid(groups, probability, is_positive, points)


def _roc_curve(groups: ClassGroups, points: int | None) -> Curve:
    sweep = score_sweep(groups, points, origin=True)
    return sweep.curve(fpr=sweep.share(sweep.false_alarms), tpr=sweep.share(sweep.hits))


def _precision_recall_curve(groups: ClassGroups, points: int | None) -> Curve:
    sweep = score_sweep(groups, points)
    precision = ratio(sweep.hits, sweep.hits + sweep.false_alarms)
    return sweep.curve(recall=sweep.share(sweep.hits), precision=precision)


def _det_curve(groups: ClassGroups, points: int | None) -> Curve:
    sweep = score_sweep(groups, points)
    return sweep.curve(fpr=sweep.share(sweep.false_alarms), fnr=1 - sweep.share(sweep.hits))


def _top_label_is_wrong(rows: ClassRows) -> Array:
    return ~top_label_is_right(rows)


def _risk_coverage_curve(groups: ClassGroups, points: int | None) -> Curve:
    if points is None:
        sweep = Sweep.exact(groups.ranked(confidence, _top_label_is_wrong))
    else:
        sweep = Sweep.on_grid(groups, confidence, _top_label_is_wrong, points)
    offsets, thresholds, wrong, right = sweep
    answered = wrong + right
    coverage, risk = sweep.share(answered), ratio(wrong, answered)
    return Curve(offsets, {"min_confidence": thresholds, "coverage": coverage, "risk": risk})


def _aurc(groups: ClassGroups) -> Array:
    return mean_precisions(groups.ranked(confidence, _top_label_is_wrong)).over_rows


@metric("curves", ("score", "belief"), needs_order=True, returns="list", basis=RANKED_CLASSES)
def roc_curve(
    prediction: Column,
    *,
    truth: Column,
    points: int | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """False and true positive rates at each threshold, as a List of `{threshold, fpr, tpr}`.

    A row is called positive where its score is at or above the threshold. There is a point for each
    distinct score, highest first, after one at infinity (null, if a score is infinite) that starts
    the curve at (0, 0): this is scikit-learn's `drop_intermediate=False`. A rate is null where the
    group lacks its class. Rows with a null prediction are skipped.

    Parameters
    ----------
    prediction
        Any numbers that rank the rows, or beliefs.
    points
        Use just this many thresholds, evenly spaced from 1 to 0. The scores must then be
        probabilities. Each point is still exact, and `score` holds no rows.
    classes
        The classes, in the order of a belief's entries.
    positive
        Score this class against the rest.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.roc_curve("y")).item().struct.unnest().rows()
    [(inf, 0.0, 0.0), (0.9, 0.5, 0.5), (0.8, 0.5, 1.0), (0.1, 1.0, 1.0)]
    """
    check_points(points)
    return Classes(prediction, truth, weight, classes, positive).define(_roc_curve, points)


@metric("curves", ("score", "belief"), needs_order=True, returns="list", basis=RANKED_CLASSES)
def precision_recall_curve(
    prediction: Column,
    *,
    truth: Column,
    points: int | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """Recall and precision at each threshold, as a List of `{threshold, recall, precision}`.

    There is a point for each distinct score, highest first. scikit-learn lists them lowest first,
    and adds a point of precision 1 that no threshold gives. Recall is null without positives, and
    precision where no row passes. Options are those of `roc_curve`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.precision_recall_curve("y")).item().struct.unnest().rows()
    [(0.9, 0.5, 0.5), (0.8, 1.0, 0.666...), (0.1, 1.0, 0.5)]
    """
    check_points(points)
    inputs = Classes(prediction, truth, weight, classes, positive)
    return inputs.define(_precision_recall_curve, points)


@metric("curves", ("score", "belief"), needs_order=True, returns="list", basis=RANKED_CLASSES)
def det_curve(
    prediction: Column,
    *,
    truth: Column,
    points: int | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    weight: Column | None = None,
) -> Definition:
    """False positive and negative rates at each threshold, as a List of `{threshold, fpr, fnr}`.

    There is a point for each distinct score, highest first. scikit-learn lists them lowest first,
    trims the ends along which one rate is 0, and may add a point at infinity. Nulls and options are
    those of `roc_curve`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.9, 0.8, 0.1]})
    >>> df.select(pl.col("p").eval.det_curve("y")).item().struct.unnest().rows()
    [(0.9, 0.5, 0.5), (0.8, 0.5, 0.0), (0.1, 1.0, 0.0)]
    """
    check_points(points)
    return Classes(prediction, truth, weight, classes, positive).define(_det_curve, points)


@metric("curves", PROBABILITIES, needs_order=True, returns="list", basis=Basis("count"))
def risk_coverage_curve(
    prediction: Column,
    *,
    truth: Column,
    points: int | None = None,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """What abstaining buys, as a List of `{min_confidence, coverage, risk}`.

    If the model answers only at or above `min_confidence`, `coverage` is the share of rows that it
    answers and `risk` the share of those that it gets wrong: null if it answers none. Confidence is
    a belief's maximum, or the probability of the predicted side. There is a point for each distinct
    confidence, highest first. Other options are those of `roc_curve`.

    Parameters
    ----------
    threshold
        A probability at or above it predicts the positive class.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 0, 0], "p": [1.0, 0.0, 0.75, 0.25]})
    >>> df.select(pl.col("p").eval.risk_coverage_curve("y")).item().struct.unnest().rows()
    [(1.0, 0.5, 0.0), (0.75, 1.0, 0.25)]
    """
    check_points(points)
    inputs = Classes(prediction, truth, weight, classes, positive, threshold=threshold)
    return inputs.define(_risk_coverage_curve, points)


@metric("probabilities", PROBABILITIES, "lower", UNIT, needs_order=True, basis=Basis("count"))
def aurc(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The area under the risk-coverage curve.

    It sums coverage gained x risk over distinct confidences, with no interpolation. Null without
    rows. Options are those of `risk_coverage_curve`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [1, 0, 0, 0], "p": [1.0, 0.0, 0.75, 0.25]})
    >>> df.select(pl.col("p").eval.aurc("y")).item()
    0.125
    """
    inputs = Classes(prediction, truth, weight, classes, positive, threshold=threshold)
    return inputs.define(_aurc)
