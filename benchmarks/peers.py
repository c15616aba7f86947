"""How each peer computes a metric on the sweep's columns, by our metric's name and kind."""

from functools import partial
from operator import attrgetter

import polarbearings as pb
import polars as pl
import polars_ds as pds
import rapidstats.metrics as rs
from sklearn import metrics as sk

# Functions of (truth, prediction, weight=) that give a Polars expression.
POLARBEARINGS = {
    "accuracy-probability": pb.accuracy,
    "average_precision-score": pb.average_precision,
    "balanced_accuracy-probability": pb.balanced_accuracy,
    "brier-probability": pb.brier_score,
    "classwise_calibration_error-probability": pb.expected_calibration_error,
    "cohen_kappa-probability": pb.cohens_kappa,
    "d2_absolute_error-number": pb.d2_absolute_error_score,
    "d2_pinball-number": pb.d2_pinball_score,
    "d2_tweedie-number": pb.d2_tweedie_score,
    "explained_variance-number": pb.explained_variance_score,
    "f1-probability": pb.f1_score,
    "fbeta-probability": partial(pb.fbeta_score, beta=1.0),
    "gini-score": pb.gini_coefficient,
    "huber-number": pb.huber_loss,
    "jaccard-probability": pb.jaccard_score,
    "log_cosh-number": pb.log_cosh_loss,
    "log_loss-probability": pb.log_loss,
    "mae-number": pb.mae,
    "mape-number": lambda *columns, **weight: pb.mape(*columns, **weight) * 100,
    "max_error-number": pb.max_error,
    "mcc-probability": pb.matthews_corrcoef,
    "mean_gamma_deviance-number": pb.mean_gamma_deviance,
    "mean_poisson_deviance-number": pb.mean_poisson_deviance,
    "mean_tweedie_deviance-number": pb.mean_tweedie_deviance,
    "median_absolute_error-number": pb.median_absolute_error,
    "mse-number": pb.mse,
    "msle-number": pb.mean_squared_log_error,
    "pinball-number": pb.mean_pinball_loss,
    "precision-probability": pb.precision,
    "r2-number": pb.r2_score,
    "recall-probability": pb.recall,
    "rmse-number": pb.rmse,
    "rmsle-number": pb.root_mean_squared_log_error,
    "roc_auc-score": pb.roc_auc,
    "smape-number": lambda *columns, **weight: pb.smape(*columns, **weight) * 100,
    "specificity-probability": pb.specificity,
    "dcg-score": pb.dcg_score,
    "ndcg-score": pb.ndcg_score,
}


def _ds_counted(field):
    return lambda y, p: (
        pds.query_confusion_matrix(y, p, all_metrics=True).struct.field(field).first()
    )


# The rates that polars-ds and rapidstats derive from a confusion matrix, under their names.
_RATES = {
    "specificity": "tnr", "npv": "npv", "fpr": "fpr", "fnr": "fnr", "fdr": "fdr",
    "positive_likelihood_ratio": "plr", "negative_likelihood_ratio": "nlr",
    "diagnostic_odds_ratio": "dor", "informedness": "informedness", "markedness": "markedness",
    "fowlkes_mallows": "folkes_mallows_index", "jaccard": "threat_score", "mcc": "mcc",
    "precision": "precision", "recall": "tpr", "accuracy": "acc",
}  # fmt: skip

# Its confusion matrix panics inside a group_by.
POLARS_DS_UNGROUPED = {f"{ours}-probability": _ds_counted(its) for ours, its in _RATES.items()}

POLARS_DS = {
    "adjusted_r2-number": partial(pds.query_adj_r2, p=3),
    "huber-number": partial(pds.query_hubor_loss, delta=1.0),
    "log_cosh-number": pds.query_log_cosh,
    "log_loss-probability": pds.query_log_loss,
    "mae-number": pds.query_l1,
    "mape-number": lambda y, p: pds.query_mape(y, p) * 100,
    "max_error-number": pds.query_l_inf,
    "mcc-probability": lambda y, p: pds.query_mcc(
        pl.col(y).cast(pl.UInt32), (pl.col(p) >= 0.5).cast(pl.UInt32)
    ),
    "mse-number": pds.query_l2,
    "msle-number": pds.query_msle,
    "r2-number": pds.query_r2,
    "roc_auc-score": lambda y, p: pds.query_roc_auc(pl.col(y).cast(pl.UInt32), p),
    "wape-number": lambda y, p: pds.query_mape(y, p, weighted=True) * 100,
}

# Functions of two Series, for one group.
RAPIDSTATS = {
    **{
        f"{ours}-probability": lambda y, p, theirs=theirs: attrgetter(theirs)(
            rs.confusion_matrix(y, p >= 0.5)
        )
        for ours, theirs in _RATES.items()
    },
    "average_precision-score": rs.average_precision,
    "brier-probability": rs.brier_loss,
    "max_ks-score": rs.max_ks,
    "mse-number": rs.mean_squared_error,
    "r2-number": rs.r2,
    "rmse-number": rs.root_mean_squared_error,
    "roc_auc-score": rs.roc_auc,
}


def _thresholded(function, **options):
    return lambda y, p, **weight: function(y, p >= 0.5, **options, **weight)


def _with_labels(function, **options):
    return lambda y, p, **weight: function(y, p, labels=range(p.shape[1]), **options, **weight)


def _macro(function):
    """Average over the true classes, as we do by default."""
    return lambda y, p, **weight: function(
        y, p, labels=pl.Series(y).unique().to_numpy(), average="macro", zero_division=0, **weight
    )


_LABELS = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "cohen_kappa": sk.cohen_kappa_score,
    "mcc": sk.matthews_corrcoef,
}
_AVERAGED = {
    "f1": sk.f1_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "jaccard": sk.jaccard_score,
}

# Functions of two arrays and `sample_weight=`, for one group. Labels arrive as integers, on which
# scikit-learn is fastest; their encoding is not timed.
SCIKIT_LEARN = {
    **{f"{name}-label": function for name, function in _LABELS.items()},
    **{f"{name}-label": _macro(function) for name, function in _AVERAGED.items()},
    **{f"{name}-probability": _thresholded(f) for name, f in (_LABELS | _AVERAGED).items()},
    "macro_f1-label": _macro(sk.f1_score),
    "log_loss-belief": _with_labels(sk.log_loss),
    "brier-belief": _with_labels(sk.brier_score_loss, scale_by_half=False),
    "top_k_accuracy-belief": _with_labels(sk.top_k_accuracy_score),
    "roc_auc-belief": _with_labels(sk.roc_auc_score, multi_class="ovr"),
    "d2_log_loss-belief": _with_labels(sk.d2_log_loss_score),
    "d2_log_loss-probability": sk.d2_log_loss_score,
    "brier_skill-probability": sk.d2_brier_score,
    "log_loss-probability": sk.log_loss,
    "brier-probability": sk.brier_score_loss,
    "roc_auc-score": sk.roc_auc_score,
    "average_precision-score": sk.average_precision_score,
    "mse-number": sk.mean_squared_error,
    "rmse-number": sk.root_mean_squared_error,
    "mae-number": sk.mean_absolute_error,
    "max_error-number": sk.max_error,
    "median_absolute_error-number": sk.median_absolute_error,
    "r2-number": sk.r2_score,
    "explained_variance-number": sk.explained_variance_score,
    "mape-number": lambda *arrays, **weight: (
        sk.mean_absolute_percentage_error(*arrays, **weight) * 100
    ),
    "msle-number": sk.mean_squared_log_error,
    "rmsle-number": sk.root_mean_squared_log_error,
    "pinball-number": sk.mean_pinball_loss,
    "mean_tweedie_deviance-number": sk.mean_tweedie_deviance,
    "mean_poisson_deviance-number": sk.mean_poisson_deviance,
    "mean_gamma_deviance-number": sk.mean_gamma_deviance,
    "d2_tweedie-number": sk.d2_tweedie_score,
    "d2_pinball-number": sk.d2_pinball_score,
    "d2_absolute_error-number": sk.d2_absolute_error_score,
}

# Aggregates in SQL, without weights.
DUCKDB = {
    "accuracy-label": "avg((state = label)::INT)",
    "accuracy-probability": "avg((flag = (probability >= 0.5))::INT)",
    "bias-number": "avg(forecast - amount)",
    "brier-probability": "avg((probability - flag::INT) * (probability - flag::INT))",
    "f1-probability": "2 * count_if(flag AND probability >= 0.5)"
    " / (count_if(flag) + count_if(probability >= 0.5))",
    "log_loss-probability": "-avg(ln(greatest(if(flag, probability, 1 - probability), 1e-12)))",
    "mae-number": "avg(abs(forecast - amount))",
    "max_error-number": "max(abs(forecast - amount))",
    "median_absolute_error-number": "median(abs(forecast - amount))",
    "mse-number": "avg((forecast - amount) * (forecast - amount))",
    "r2-number": "1 - avg((forecast - amount) * (forecast - amount)) / var_pop(amount)",
}
