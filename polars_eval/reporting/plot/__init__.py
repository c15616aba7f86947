"""Pictures of results, as Altair charts of summarised data."""

from polars_eval.reporting.plot.confusions import confusion_matrix
from polars_eval.reporting.plot.curves import (
    det_curve,
    precision_recall_curve,
    reliability_curve,
    risk_coverage_curve,
    roc_curve,
    threshold_curve,
)
from polars_eval.reporting.plot.forests import forest
from polars_eval.reporting.plot.heat_maps import heat_map
from polars_eval.reporting.plot.timelines import timeline

__all__ = [
    "confusion_matrix",
    "det_curve",
    "forest",
    "heat_map",
    "precision_recall_curve",
    "reliability_curve",
    "risk_coverage_curve",
    "roc_curve",
    "threshold_curve",
    "timeline",
]
