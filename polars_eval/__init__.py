"""Evaluation metrics, honest intervals and model comparison for Polars."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polars_eval import namespaces
from polars_eval.expressions.catalogue import catalogue
from polars_eval.metrics.bundles.classification import classification_ic, classification_metrics
from polars_eval.metrics.bundles.regression import regression_metrics
from polars_eval.metrics.bundles.states import binary_metrics, state_metrics
from polars_eval.metrics.complexity.criteria import (
    adjusted_r2,
    aic,
    aicc,
    bic,
    hqc,
    information_criterion,
    mdl,
)
from polars_eval.metrics.complexity.criteria_from_summaries import criterion_from_summary
from polars_eval.metrics.complexity.least_squares import cv_mse, loo_mse, press
from polars_eval.metrics.curves.thresholds import threshold_curve
from polars_eval.metrics.curves.tradeoffs import (
    aurc,
    det_curve,
    precision_recall_curve,
    risk_coverage_curve,
    roc_curve,
)
from polars_eval.metrics.custom import define_metric
from polars_eval.metrics.labels.accuracy import (
    abstention_rate,
    accuracy,
    mcc,
    positive_rate,
    selective_accuracy,
)
from polars_eval.metrics.labels.agreement import cohen_kappa, expected_cost
from polars_eval.metrics.labels.diagnostic import (
    diagnostic_odds_ratio,
    informedness,
    markedness,
    negative_likelihood_ratio,
    positive_likelihood_ratio,
)
from polars_eval.metrics.labels.per_class import confusion_matrix, per_class_recall
from polars_eval.metrics.labels.precision_recall import (
    balanced_accuracy,
    f1,
    fbeta,
    macro_f1,
    precision,
    recall,
)
from polars_eval.metrics.labels.rates import (
    fdr,
    fnr,
    fowlkes_mallows,
    fpr,
    jaccard,
    npv,
    specificity,
)
from polars_eval.metrics.monitoring.disagreement import jensen_shannon
from polars_eval.metrics.monitoring.shift import adverse_impact_ratio, population_stability_index
from polars_eval.metrics.probabilities.belief import belief
from polars_eval.metrics.probabilities.calibration import (
    calibration_error,
    classwise_calibration_error,
)
from polars_eval.metrics.probabilities.losses import brier, log_loss
from polars_eval.metrics.probabilities.reliability import brier_decomposition, reliability_curve
from polars_eval.metrics.probabilities.skill import (
    brier_skill,
    d2_log_loss,
    ranked_probability_score,
)
from polars_eval.metrics.ranking.auc import roc_auc
from polars_eval.metrics.ranking.relevance import dcg, ndcg
from polars_eval.metrics.ranking.top_ranks import (
    average_precision,
    capture_rate,
    gini,
    lift,
    max_ks,
    top_k_accuracy,
)
from polars_eval.metrics.regression.deviance import (
    d2_tweedie,
    mean_gamma_deviance,
    mean_poisson_deviance,
    mean_tweedie_deviance,
)
from polars_eval.metrics.regression.errors import (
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
from polars_eval.metrics.regression.forecasts import mase, msle, rmsle, smape, wape
from polars_eval.metrics.regression.quantiles import (
    d2_absolute_error,
    d2_pinball,
    interval_coverage,
    interval_score,
    pinball,
)
from polars_eval.metrics.regression.robust import huber, log_cosh
from polars_eval.metrics.regression.summaries import summarise
from polars_eval.metrics.time.detection import detection_metrics
from polars_eval.metrics.time.timing import transition_timing
from polars_eval.support.errors import InputError
from polars_eval.support.other_names import OTHER_NAMES

# The rest loads on first use, to keep `import polars_eval` quick.
if TYPE_CHECKING:
    from polars_eval import datasets, distributed
    from polars_eval.events.label_from_intervals import label_from_intervals
    from polars_eval.events.match_events import match_events
    from polars_eval.events.summarise_events import summarise_events
    from polars_eval.inference.bootstrap import bootstrap
    from polars_eval.inference.bootstrap_expression import bootstrap_expression
    from polars_eval.inference.compare import compare
    from polars_eval.inference.dependence import blocks, crossed
    from polars_eval.inference.paired_difference import paired_difference
    from polars_eval.model_selection.compare_models import ModelComparison, compare_models
    from polars_eval.model_selection.cross_validation import CrossValidation, cross_validate
    from polars_eval.model_selection.folds import with_folds
    from polars_eval.model_selection.sklearn_scorer import scorer
    from polars_eval.reporting import plot
    from polars_eval.reporting.report import Report, report
    from polars_eval.reporting.tables import table
    from polars_eval.scoring.score import score
else:
    _MODULES = {"datasets": "datasets", "distributed": "distributed", "plot": "reporting.plot"}
    _HOMES = {
        "score": "scoring.score",
        "bootstrap": "inference.bootstrap",
        "compare": "inference.compare",
        "blocks": "inference.dependence",
        "crossed": "inference.dependence",
        "paired_difference": "inference.paired_difference",
        "bootstrap_expression": "inference.bootstrap_expression",
        "match_events": "events.match_events",
        "summarise_events": "events.summarise_events",
        "label_from_intervals": "events.label_from_intervals",
        "with_folds": "model_selection.folds",
        "cross_validate": "model_selection.cross_validation",
        "CrossValidation": "model_selection.cross_validation",
        "compare_models": "model_selection.compare_models",
        "ModelComparison": "model_selection.compare_models",
        "scorer": "model_selection.sklearn_scorer",
        "table": "reporting.tables",
        "report": "reporting.report",
        "Report": "reporting.report",
    }

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{_MODULES[name]}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        hint = "".join(
            f". It is called {ours!r}" for ours in OTHER_NAMES if name in OTHER_NAMES[ours]
        )
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")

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
    "blocks",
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
    "crossed",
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
    "scorer",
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
