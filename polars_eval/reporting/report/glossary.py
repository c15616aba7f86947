"""The scores that a report shows for each kind of prediction, and what each means in a line."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from polars_eval.expressions.catalogue import METRICS
from polars_eval.scoring.kinds import PredictionKind

HEADLINES: dict[PredictionKind, tuple[str, ...]] = {
    "belief": (
        *("accuracy", "balanced_accuracy", "macro_f1", "selective_accuracy", "abstention_rate"),
        *("log_loss", "brier", "calibration_error"),
    ),
    "probability": (
        *("brier", "log_loss", "precision", "recall", "f1", "calibration_error"),
        *("classwise_calibration_error", "positive_rate"),
    ),
    "label": ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "abstention_rate"),
    "regression": ("mae", "rmse", "r2", "mape"),
}
"""The first of each leads: it gives the verdict, and ranks the units and days."""


class Entry(NamedTuple):
    title: str
    meaning: str


_SCORES = {
    "accuracy": Entry("Accuracy", "The share of rows labelled rightly. Abstaining is not right."),
    "balanced_accuracy": Entry("Balanced accuracy", "Accuracy if every class were equally common."),
    "macro_f1": Entry("Macro F1", "Misses and false alarms together, averaged over classes."),
    "selective_accuracy": Entry("Selective accuracy", "Accuracy on the rows that were answered."),
    "abstention_rate": Entry("Abstention rate", "The share of rows that got no answer."),
    "log_loss": Entry("Log loss", "Surprise at the truth. Confident mistakes cost most."),
    "brier": Entry("Brier score", "The squared error of the probabilities."),
    "calibration_error": Entry(
        "Calibration error", "The gap between confidence and how often it is right."
    ),
    "classwise_calibration_error": Entry(
        "Classwise calibration error", "The gap between a probability and how often it happens."
    ),
    "precision": Entry("Precision", "The share of positive calls that were right."),
    "recall": Entry("Recall", "The share of positives that were found."),
    "f1": Entry("F1", "The harmonic mean of precision and recall."),
    "positive_rate": Entry("Positive rate", "The share of rows that are truly positive."),
    "mcc": Entry("MCC", "The correlation of labels with the truth. Chance gives 0."),
    "roc_auc": Entry("ROC AUC", "The chance that a positive outranks a negative."),
    "mae": Entry("MAE", "The mean size of an error, in the truth's units."),
    "rmse": Entry("RMSE", "The root of the mean squared error. Large errors cost most."),
    "r2": Entry("R²", "The share of variance explained. Always giving the mean scores 0."),
    "mape": Entry("MAPE", "The mean error in percent of the truth, where that is not 0."),
}

CURVES = {
    "reliability_curve": "Is 0.9 really 90%? It is where the curve is on the line.",
    "risk_coverage_curve": "What abstaining on the least sure rows would buy.",
    "roc_curve": "Hits against false alarms. The dashed line is chance.",
    "precision_recall_curve": "How many calls are right, as more positives are found.",
    "threshold_curve": "What moving the threshold would do.",
}


def entry(metric: str) -> Entry:
    summary = (METRICS[metric].define.__doc__ or "").partition("\n")[0]
    return _SCORES.get(metric) or Entry(metric.replace("_", " ").capitalize(), summary)


def in_prose(metric: str) -> str:
    """Give a score's title as it is written inside a sentence."""
    title = entry(metric).title
    is_name = title.startswith("Brier") or not title[1:2].islower()
    return title if is_name else title[0].lower() + title[1:]


def unit_noun(columns: Sequence[str]) -> str:
    """Call units by their column, if that is a word whose plural just adds an s."""
    word = re.fullmatch(r"([a-z]{2,}[a-gi-rt-w])(_id)?", " ".join(columns).lower())
    return word[1] if word else "unit"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
