import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import LinearSVC

import polars_eval as pe

p = pl.col("prediction").eval
rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
Y = X[:, 0] + rng.normal(size=60)
FLAG, STATE = Y > 0, np.array(["low", "mid", "high"])[np.digitize(Y, [-0.5, 0.5])]


@pytest.mark.parametrize(
    ("model", "truth", "metric", "scoring"),
    [
        (Ridge(), Y, p.mae("truth"), "neg_mean_absolute_error"),
        (Ridge(), Y[:, None], p.r2("truth"), "r2"),
        (
            Ridge(),
            list(Y),
            p.regression_metrics("truth").struct.field("mse"),
            "neg_mean_squared_error",
        ),
        (LogisticRegression(), FLAG, p.brier("truth"), "neg_brier_score"),
        (LogisticRegression(), pl.Series(STATE), p.log_loss("truth"), "neg_log_loss"),
        (
            LogisticRegression(),
            STATE.astype(object),
            p.balanced_accuracy("truth"),
            "balanced_accuracy",
        ),
        (LinearSVC(), FLAG, p.roc_auc("truth"), "roc_auc"),
        (
            LinearSVC(),
            FLAG * 1.0,
            p.f1("truth", positive=0),
            sk.make_scorer(sk.f1_score, pos_label=0),
        ),
    ],
)
def test_a_scorer_equals_scikit_learns(model, truth, metric, scoring):
    ours = pickle.loads(pickle.dumps(pe.scorer(metric)))
    expected = cross_val_score(model, X, truth, cv=3, scoring=scoring)
    assert_allclose(cross_val_score(model, X, truth, cv=3, scoring=ours), expected)


def test_a_search_passes_weights_and_sparse_features():
    weights, means = rng.uniform(0.1, 5, 60), []
    for scoring in pe.scorer(p.mae("truth")), "neg_mean_absolute_error":
        search = GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=2, scoring=scoring)
        search.fit(csr_matrix(X), Y, sample_weight=weights)
        means.append(search.cv_results_["mean_test_score"])
    assert_allclose(*means)


def test_arithmetic_takes_a_direction_and_undefined_is_nan():
    model = LogisticRegression().fit(X, FLAG)
    percent = pe.scorer(p.brier("truth") * 100, direction="lower")(model, X, FLAG)
    assert percent == pytest.approx(100 * sk.get_scorer("neg_brier_score")(model, X, FLAG))
    assert np.isnan(pe.scorer(p.roc_auc("truth"))(model, X[FLAG], FLAG[FLAG]))


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("mae", "must be an expression"),
        (p.mae("y"), "reads 'y'"),
        (p.mae("truth") * 100, "`direction="),
        (p.bias("truth"), "`direction="),
        (p.regression_metrics("truth"), "struct.field"),
    ],
)
def test_what_is_no_single_score_is_refused(metric, message):
    with pytest.raises(pe.InputError, match=message):
        pe.scorer(metric)


def test_a_fold_may_lack_a_positive_that_the_model_knows():
    model = LogisticRegression().fit([[-9], [9]], ["no", "yes"])
    quiet = [[-9], [9]], ["no", "no"]
    assert pe.scorer(p.specificity("truth", positive="yes"))(model, [[-9]], ["no"]) == 1
    assert pe.scorer(p.brier("truth", positive="yes"))(model, *quiet) < 0
    with pytest.raises(pe.InputError, match="`positive` is 'Yes'"):
        pe.scorer(p.specificity("truth", positive="Yes"))(model, *quiet)
