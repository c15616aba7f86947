import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import polars_eval as pe

p = pl.col("prediction").eval
rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
NOISY = X[:, 0] + rng.normal(size=60) / 2
Y, THREE, G = (NOISY > 0).astype(int), np.digitize(NOISY, [-0.5, 0.5]), np.arange(60) // 5
TEXT = np.where(X[:, 0] > 0, "good film", "bad film")
DATA = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "three": THREE, "g": G, "text": TEXT})
CV = KFold(3)


def run(model, metrics, frame=DATA, **options):
    defaults = {"features": ["a", "b"], "target": "y", "folds": CV}
    return pe.cross_validate(model, frame, metrics=metrics, **defaults | options)


def scores(*arguments, **options):
    return run(*arguments, **options).folds["test"].to_numpy()


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int64, pl.Boolean])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_classifier_predicts_labels_whatever_their_type(model, dtype):
    frame, scoring = DATA.cast({"y": dtype}), sk.make_scorer(sk.f1_score, pos_label=0)
    expected = cross_val_score(model, X, Y, cv=CV, scoring=scoring)
    zero = False if dtype == pl.Boolean else 0
    bundled = p.binary_metrics("y", positive=zero).struct.field("f1")
    metrics = {"f1": p.f1("y", positive=zero), "bundled": bundled, "sum": bundled * 2 / 2}
    assert_allclose(scores(model, metrics, frame), expected.repeat(3))
    fitted = sklearn.clone(model).fit(X, frame["y"].to_numpy())
    ranked = pe.compare_models(
        frame, truth="y", models=[fitted], features=["a", "b"], metrics=metrics
    )
    assert_allclose(ranked.scores["score"], scoring(sklearn.clone(model).fit(X, Y), X, Y))


def test_the_probability_of_class_zero_keeps_its_names_and_its_threshold():
    metrics = [p.binary_metrics("y", positive=0), p.recall("y", positive=0, threshold=0.9)]
    result = run(LogisticRegression(), metrics)
    assert result.summary["metric"].to_list()[:3] == ["precision", "recall", "f1"]
    chance = result.predictions["prediction"].to_numpy()
    strict = [sk.recall_score(Y[test] == 0, chance[test] >= 0.9) for _, test in CV.split(X)]
    assert_allclose(result.folds.filter(metric="prediction_recall")["test"], strict)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_three_float_classes_are_averaged(model):
    frame = DATA.with_columns(y=pl.col("three") + 1.0)
    expected = cross_val_score(model, X, THREE, cv=CV, scoring="f1_macro")
    f1 = p.classification_metrics("y").struct.field("f1")
    assert_allclose(scores(model, f1, frame), expected)
    fitted = sklearn.clone(model).fit(X, THREE + 1.0)
    ranked = pe.compare_models(frame, truth="y", models=[fitted], features=["a", "b"])
    whole = sk.f1_score(THREE + 1.0, fitted.predict(X), average="macro")
    assert ranked.train["f1"].item() == pytest.approx(whole)


PAIRWISE = SVC(decision_function_shape="ovo")


@pytest.mark.parametrize(
    "model",
    [
        PAIRWISE,
        make_pipeline(StandardScaler(), PAIRWISE),
        GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
        StackingClassifier([("a", LogisticRegression())], PAIRWISE, cv=2),
    ],
)
def test_pairwise_decision_values_are_not_class_scores(model):
    auc = p.roc_auc("three", positive=2)
    with pytest.raises(pe.InputError, match='"ovr"'):
        run(model, auc, target="three")


def test_other_decision_values_still_rank():
    expected = cross_val_score(PAIRWISE, X, Y, cv=CV, scoring="roc_auc")
    assert_allclose(scores(PAIRWISE, p.roc_auc("y")), expected)

    def auc(model, features, truth):
        return sk.roc_auc_score(truth == 2, model.decision_function(features)[:, 2])

    for model in SVC(), OneVsRestClassifier(PAIRWISE):
        ours = scores(model, p.roc_auc("three", positive=2), target="three")
        assert_allclose(ours, cross_val_score(model, X, THREE, cv=CV, scoring=auc))


def test_stacking_models_show_their_methods_once_fitted():
    model = StackingClassifier([("a", LogisticRegression())], cv=2)
    expected = cross_val_score(model, X, Y, cv=CV, scoring="neg_brier_score")
    assert_allclose(scores(model, p.brier("y")), -expected)
    model = StackingRegressor([("a", Ridge())], cv=2)
    assert_allclose(scores(model, p.r2("y")), cross_val_score(model, X, Y, cv=CV))


WORDS = make_pipeline(TfidfVectorizer(), LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        WORDS,
        GridSearchCV(WORDS, {"logisticregression__C": [1, 9]}, cv=2),
        make_pipeline(make_union(TfidfVectorizer(), TfidfVectorizer()), LogisticRegression()),
        StackingClassifier([("words", WORDS)], cv=2),
    ],
)
def test_a_text_pipeline_gets_its_column_as_strings(model):
    expected = cross_val_score(model, TEXT, Y, cv=CV, scoring="neg_log_loss")
    assert_allclose(scores(model, p.log_loss("y"), features="text"), -expected)


def test_text_for_other_models_stays_a_frame():
    model = make_pipeline(OneHotEncoder(), LogisticRegression())
    expected = cross_val_score(model, TEXT[:, None], Y, cv=CV)
    assert_allclose(scores(model, p.accuracy("y"), features="text"), expected)
    with pytest.raises(pe.InputError, match="`ColumnTransformer`"):
        run(WORDS, p.accuracy("y"), features=["text", "a"])
    with pytest.raises(pe.InputError, match="fill_null"):
        run(WORDS, p.accuracy("y"), features=pl.col("text").shift())


SEARCH = GridSearchCV(LogisticRegression(), {"C": [0.01, 1, 100]}, cv=GroupKFold(2))
SELECTION = RFECV(LogisticRegression(), cv=GroupKFold(2))
STACK = StackingClassifier([("a", LogisticRegression())], cv=GroupKFold(2))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        SEARCH,
        make_pipeline(StandardScaler(), SEARCH),
        make_pipeline(SELECTION, LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2),
    ],
)
def test_groups_reach_an_inner_search_that_asks(model, routing):
    with sklearn.config_context(enable_metadata_routing=True):
        options = {"cv": GroupKFold(3), "params": {"groups": G}, "scoring": "neg_log_loss"}
        expected = cross_val_score(model, X, Y, **options)
    with sklearn.config_context(enable_metadata_routing=routing):
        assert_allclose(scores(model, p.log_loss("y"), groups="g", folds=3), -expected)


def test_groups_that_cannot_reach_a_splitter_are_refused():
    with pytest.raises(pe.InputError, match="Pass `groups=`"):
        run(SEARCH, p.accuracy("y"))
    for model in STACK, StackingClassifier([("a", SEARCH)]), GridSearchCV(SEARCH, {}, cv=2):
        with pytest.raises(pe.InputError, match="enable_metadata_routing"):
            run(model, p.accuracy("y"), groups="g", folds=3)


def test_a_fold_of_one_class_has_no_balanced_accuracy():
    frame = pl.DataFrame({"a": 0, "b": 0, "y": [0] * 8 + [1] * 2})
    balanced = p.balanced_accuracy("y")
    metrics = {"plain": balanced, "percent": balanced * 100, "state": p.state_metrics("y")}
    means = run(DummyClassifier(), metrics, frame, folds=LeaveOneOut()).summary
    means = dict(means.select("metric", "mean").rows())
    assert [means[name] for name in ("plain", "percent", "state_balanced_accuracy")] == [None] * 3
    assert means["state_accuracy"] == pytest.approx(0.8)


def test_only_weighted_rows_give_a_fold_its_classes():
    frame = pl.DataFrame({"a": 0, "b": 0, "y": list("aab") * 3, "w": [1] * 8 + [0]})
    for positive in None, "b":
        balanced = p.balanced_accuracy("y", positive=positive)
        result = run(DummyClassifier(), balanced, frame, weight="w")
        assert result.folds["test"].to_list() == [0.5, 0.5, None]
