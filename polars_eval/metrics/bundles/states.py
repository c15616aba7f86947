"""The bundles for states and for attribution."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from polars_eval.expressions.catalogue import COUNTS, LABELS, scales
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels import accuracy, counts
from polars_eval.metrics.labels.averaging import averaged
from polars_eval.metrics.labels.counts import ClassGroups
from polars_eval.metrics.labels.per_class import per_class_recall_of
from polars_eval.metrics.labels.precision_recall import fbeta_of, precision_of, recall_of
from polars_eval.metrics.probabilities.calibration import classwise_error, top_label_error
from polars_eval.metrics.probabilities.losses import EPSILON, squared_distance, surprise
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import Field


def from_probabilities(groups: ClassGroups, figure: Callable[[], Array]) -> Array:
    """Give a figure that needs probabilities, or nulls where the predictions are labels."""
    return groups.undefined() if groups.rows.kind == "label" else figure()


def _state_figures(groups: ClassGroups, bins: int, eps: float) -> dict[str, Field]:
    rows = groups.rows
    has_labels = rows.kind == "label" and rows.column(rows.inputs.prediction).dtype != pl.Null
    if has_labels and rows.inputs.min_confidence is not None:
        raise InputError("`min_confidence` needs probabilities, but the predictions are labels.")
    return {
        **groups.counts(),
        "accuracy": accuracy.accuracy_of(groups),
        "selective_accuracy": accuracy.selective_accuracy_of(groups),
        "abstention_rate": accuracy.abstention_rate_of(groups),
        "balanced_accuracy": averaged(groups, recall_of, "macro"),
        "macro_f1": averaged(groups, fbeta_of, "macro"),
        "log_loss": from_probabilities(groups, lambda: groups.mean(surprise, eps)),
        "brier": from_probabilities(groups, lambda: groups.mean(squared_distance)),
        "calibration_error": from_probabilities(groups, lambda: top_label_error(groups, bins)),
        "per_class_recall": per_class_recall_of(groups),
    }


@metric(
    "bundles",
    LABELS,
    fields={
        **COUNTS,
        **scales("accuracy", "selective_accuracy", "abstention_rate", "balanced_accuracy"),
        **scales("macro_f1", "log_loss", "brier", "calibration_error"),
        "per_class_recall": None,
    },
)
def state_metrics(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    reported: Column | None = None,
    abstain: Label | None = None,
    min_confidence: float | None = None,
    bins: int = 10,
    eps: float = EPSILON,
    weight: Column | None = None,
) -> Definition:
    """The usual figures for a model of states, from one pass, as a Struct.

    The fields are `n`, `n_missing`, `accuracy`, `selective_accuracy`, `abstention_rate`,
    `balanced_accuracy`, `macro_f1`, `log_loss`, `brier`, `calibration_error` and
    `per_class_recall`. Log loss, Brier and calibration use the belief, abstained rows included,
    and are null if the predictions are labels.

    Parameters
    ----------
    reported
        The labels that the model gave, which may abstain for reasons that its belief does not
        show. Without it, the model is taken to say its likeliest class.
    min_confidence
        Without `reported`, abstain where the likeliest class has a lower probability.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["in", "out"], "p": [[0.75, 0.25], [0.5, 0.5]]})
    >>> state = pl.col("p").eval.state_metrics("y", classes=["in", "out"], min_confidence=0.6)
    >>> df.eval.score(state).select("n", "accuracy", "abstention_rate", "brier").row(0)
    (2, 0.5, 0.5, 0.3125)
    """
    options.bins(bins)
    options.share("eps", eps, ends=False)
    inputs = Classes(
        prediction, truth, weight, classes, None, abstain, 0.5, reported, min_confidence
    )
    return inputs.define(_state_figures, bins, eps)


def _binary_figures(groups: ClassGroups, bins: int) -> dict[str, Field]:
    positives = counts.positive_counts(groups)
    return {
        **groups.counts(),
        "precision": precision_of(positives),
        "recall": recall_of(positives),
        "f1": fbeta_of(positives),
        "calibration_error": from_probabilities(groups, lambda: top_label_error(groups, bins)),
        "classwise_calibration_error": from_probabilities(
            groups, lambda: classwise_error(groups, bins)
        ),
        "positive_rate": accuracy.positive_rate_of(groups),
    }


@metric(
    "bundles",
    LABELS,
    fields={
        **COUNTS,
        **scales("precision", "recall", "f1", "calibration_error"),
        **scales("classwise_calibration_error", "positive_rate"),
    },
)
def binary_metrics(
    prediction: Column,
    *,
    truth: Column,
    positive: Label | None = None,
    threshold: float = 0.5,
    bins: int = 10,
    classes: Sequence[Label] | None = None,
    weight: Column | None = None,
) -> Definition:
    """The usual figures for a yes-or-no model, from one pass, as a Struct.

    The fields are `n`, `n_missing`, `precision`, `recall`, `f1`, `calibration_error`,
    `classwise_calibration_error` and `positive_rate`. The calibration errors are null if the
    predictions are labels.

    Examples
    --------
    >>> df = pl.DataFrame({"y": [True, True, False], "p": [0.75, None, 0.25]})
    >>> figures = df.eval.score(pl.col("p").eval.binary_metrics("y"))
    >>> figures.select("n", "n_missing", "recall").row(0)
    (2, 1, 0.5)
    """
    options.bins(bins)
    inputs = Classes(prediction, truth, weight, classes, positive, threshold=threshold)
    return inputs.define(_binary_figures, bins)
