"""Evaluation metrics, honest intervals and model comparison for Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polars_eval import namespaces
from polars_eval.core.catalogue import catalogue
from polars_eval.core.errors import InputError
from polars_eval.metrics.agreement import cohen_kappa, expected_cost
from polars_eval.metrics.auc import roc_auc
from polars_eval.metrics.beliefs import belief
from polars_eval.metrics.calibration import calibration_error, classwise_calibration_error
from polars_eval.metrics.classification_bundle import classification_ic, classification_metrics
from polars_eval.metrics.criteria import (
    adjusted_r2,
    aic,
    aicc,
    bic,
    hqc,
    information_criterion,
    mdl,
)
from polars_eval.metrics.criteria_from_summaries import criterion_from_summary
from polars_eval.metrics.curves import (
    aurc,
    det_curve,
    precision_recall_curve,
    risk_coverage_curve,
    roc_curve,
)
from polars_eval.metrics.custom import define_metric
from polars_eval.metrics.detection import detection_metrics
from polars_eval.metrics.deviance import (
    d2_tweedie,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from polars_eval.metrics.diagnostic import (
    diagnostic_odds_ratio,
    informedness,
    markedness,
    negative_likelihood_ratio,
    positive_likelihood_ratio,
)
from polars_eval.metrics.disagreement import jensen_shannon
from polars_eval.metrics.forecasts import mase, msle, rmsle, smape, wape
from polars_eval.metrics.forecasts_quantile import (
    d2_absolute_error,
    d2_pinball,
    interval_coverage,
    interval_score,
    pinball,
)
from polars_eval.metrics.labels import (
    abstention_rate,
    accuracy,
    mcc,
    positive_rate,
    selective_accuracy,
)
from polars_eval.metrics.least_squares import cv_mse, loo_mse, press
from polars_eval.metrics.monitoring import adverse_impact_ratio, population_stability_index
from polars_eval.metrics.per_class import confusion_matrix, per_class_recall
from polars_eval.metrics.precision_recall import (
    balanced_accuracy,
    f1,
    fbeta,
    macro_f1,
    precision,
    recall,
)
from polars_eval.metrics.probabilities import brier, log_loss
from polars_eval.metrics.ranking import (
    average_precision,
    capture_rate,
    gini,
    lift,
    max_ks,
    top_k_accuracy,
)
from polars_eval.metrics.rates import fdr, fnr, fowlkes_mallows, fpr, jaccard, npv, specificity
from polars_eval.metrics.regression import (
    bias,
    explained_variance,
    mae,
    mape,
    max_error,
    median_absolute_error,
    mse,
    r2,
    rmse,
)
from polars_eval.metrics.regression_bundle import regression_metrics
from polars_eval.metrics.regression_robust import huber, log_cosh
from polars_eval.metrics.relevance import dcg, ndcg
from polars_eval.metrics.reliability import brier_decomposition, reliability_curve
from polars_eval.metrics.skill import brier_skill, d2_log_loss, ranked_probability_score
from polars_eval.metrics.states import binary_metrics, state_metrics
from polars_eval.metrics.summaries import summarise
from polars_eval.metrics.thresholds import threshold_curve
from polars_eval.metrics.timing import transition_timing

# The rest loads on first use, to keep `import polars_eval` quick.
if TYPE_CHECKING:
    from polars_eval import datasets, distributed
    from polars_eval.evaluation.bootstrap_expression import bootstrap_expression
    from polars_eval.evaluation.bootstrapping import bootstrap
    from polars_eval.evaluation.comparing import compare
    from polars_eval.evaluation.cross_validation import CrossValidation, cross_validate
    from polars_eval.evaluation.event_summary import summarise_events
    from polars_eval.evaluation.events import match_events
    from polars_eval.evaluation.folds import with_folds
    from polars_eval.evaluation.intervals import label_from_intervals
    from polars_eval.evaluation.model_comparison import ModelComparison, compare_models
    from polars_eval.evaluation.paired import paired_difference
    from polars_eval.evaluation.scoring import score
    from polars_eval.reporting import plot
    from polars_eval.reporting.report import Report, report
    from polars_eval.reporting.tables import table
else:
    _MODULES = {"datasets": "datasets", "distributed": "distributed", "plot": "reporting.plot"}
    _HOMES = {
        "score": "evaluation.scoring",
        "bootstrap": "evaluation.bootstrapping",
        "compare": "evaluation.comparing",
        "paired_difference": "evaluation.paired",
        "bootstrap_expression": "evaluation.bootstrap_expression",
        "match_events": "evaluation.events",
        "summarise_events": "evaluation.event_summary",
        "label_from_intervals": "evaluation.intervals",
        "with_folds": "evaluation.folds",
        "cross_validate": "evaluation.cross_validation",
        "CrossValidation": "evaluation.cross_validation",
        "compare_models": "evaluation.model_comparison",
        "ModelComparison": "evaluation.model_comparison",
        "table": "reporting.tables",
        "report": "reporting.report",
        "Report": "reporting.report",
    }

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{_MODULES[name]}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "CrossValidation",
    "InputError",
    "ModelComparison",
    "Report",
    "abstention_rate",
    "accuracy",
    "adjusted_r2",
    "adverse_impact_ratio",
    "aic",
    "aicc",
    "aurc",
    "average_precision",
    "balanced_accuracy",
    "belief",
    "bias",
    "bic",
    "binary_metrics",
    "bootstrap",
    "bootstrap_expression",
    "brier",
    "brier_decomposition",
    "brier_skill",
    "calibration_error",
    "capture_rate",
    "catalogue",
    "classification_ic",
    "classification_metrics",
    "classwise_calibration_error",
    "cohen_kappa",
    "compare",
    "compare_models",
    "confusion_matrix",
    "criterion_from_summary",
    "cross_validate",
    "cv_mse",
    "d2_absolute_error",
    "d2_log_loss",
    "d2_pinball",
    "d2_tweedie",
    "datasets",
    "dcg",
    "define_metric",
    "det_curve",
    "detection_metrics",
    "diagnostic_odds_ratio",
    "distributed",
    "expected_cost",
    "explained_variance",
    "f1",
    "fbeta",
    "fdr",
    "fnr",
    "fowlkes_mallows",
    "fpr",
    "gini",
    "hqc",
    "huber",
    "information_criterion",
    "informedness",
    "interval_coverage",
    "interval_score",
    "jaccard",
    "jensen_shannon",
    "label_from_intervals",
    "lift",
    "log_cosh",
    "log_loss",
    "loo_mse",
    "macro_f1",
    "mae",
    "mape",
    "markedness",
    "mase",
    "match_events",
    "max_error",
    "max_ks",
    "mcc",
    "mdl",
    "mean_gamma_deviance",
    "mean_poisson_deviance",
    "mean_tweedie_deviance",
    "median_absolute_error",
    "mse",
    "msle",
    "ndcg",
    "negative_likelihood_ratio",
    "npv",
    "paired_difference",
    "per_class_recall",
    "pinball",
    "plot",
    "population_stability_index",
    "positive_likelihood_ratio",
    "positive_rate",
    "precision",
    "precision_recall_curve",
    "press",
    "r2",
    "ranked_probability_score",
    "recall",
    "regression_metrics",
    "reliability_curve",
    "report",
    "risk_coverage_curve",
    "rmse",
    "rmsle",
    "roc_auc",
    "roc_curve",
    "score",
    "selective_accuracy",
    "smape",
    "specificity",
    "state_metrics",
    "summarise",
    "summarise_events",
    "table",
    "threshold_curve",
    "top_k_accuracy",
    "transition_timing",
    "wape",
    "with_folds",
]

namespaces.register()
