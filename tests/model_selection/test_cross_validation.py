import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import metrics as sk
from sklearn import model_selection as selection
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import polars_eval as pe

p = pl.col("prediction").eval
rng = np.random.default_rng(0)
X = rng.normal(size=(90, 2))
NOISY = X @ [1.0, -2.0] + rng.normal(size=90)
DATA = pl.DataFrame(
    {
        "a": X[:, 0],
        "b": X[:, 1],
        "y": NOISY,
        "z": X[:, 0] * 5 + rng.normal(size=90),
        "flag": NOISY > 0,
        "state": pl.Series(np.array(["low", "mid", "high"])[np.digitize(NOISY, [-1, 1])]).cast(
            pl.Enum(["mid", "low", "high"])
        ),
        "site": rng.integers(1, 7, 90) * 10,
        "w": rng.uniform(0.1, 5, 90),
    }
)
W = DATA["w"].to_numpy()


class Mean:
    def fit(self, features, target, sample_weight=None):
        assert not hasattr(self, "mean")
        assert isinstance(features, np.ndarray)
        self.mean = np.average(target, axis=0, weights=sample_weight)

    def predict(self, features):
        return np.array([self.mean] * len(features))


def run(model, frame=DATA, **options):
    defaults = {"features": ["a", "b"], "target": "y", "metrics": p.mse("y"), "folds": 3}
    return pe.cross_validate(model, frame, **defaults | options)


def splits(result):
    return selection.PredefinedSplit(result.predictions["fold"].to_numpy())


def scores(result, metric, side="test"):
    return result.folds.filter(metric=metric)[side].to_numpy()


def test_a_regressor_scores_as_in_scikit_learn():
    model = Ridge()
    result = run(model, DATA.lazy(), metrics=[p.r2("y"), p.mae("y").alias("mae")], seed=4)
    expected = selection.cross_validate(model, X, NOISY, cv=splits(result), return_train_score=True)
    assert_allclose(scores(result, "prediction_r2"), expected["test_score"])
    assert_allclose(scores(result, "prediction_r2", "train"), expected["train_score"])
    held_out = selection.cross_val_predict(model, X, NOISY, cv=splits(result))
    assert_allclose(result.predictions["prediction"], held_out)
    assert result.predictions.drop("prediction").equals(DATA.eval.with_folds(3, seed=4))
    summary = result.summary.row(0, named=True)
    assert summary["mean"] == pytest.approx(expected["test_score"].mean())
    assert summary["sd"] == pytest.approx(expected["test_score"].std(ddof=1))
    assert (summary["strategy"], summary["n_splits"]) == ("kfold", 3)
    assert result.summary["metric"].to_list() == ["prediction_r2", "mae"]
    assert result.folds.select("n_train", "n_test").unique().rows() == [(60, 30)]
    assert result.groups.is_empty()
    assert not hasattr(model, "coef_")


def test_weights_reach_a_pipelines_fit_and_the_scores():
    model = make_pipeline(StandardScaler(), make_pipeline(Ridge(alpha=20)))
    own = p.mse("y", weight=pl.lit(1))
    result = run(model, weight="w", groups="site", metrics={"w": p.mse("y"), "own": own})
    for fold, (train, test) in enumerate(selection.GroupKFold(3).split(X, groups=DATA["site"])):
        model.fit(X[train], NOISY[train], pipeline__ridge__sample_weight=W[train])
        for side, rows in ("train", train), ("test", test):
            pair = NOISY[rows], model.predict(X[rows])
            weighted = sk.mean_squared_error(*pair, sample_weight=W[rows])
            assert scores(result, "w", side)[fold] == pytest.approx(weighted)
            assert scores(result, "own", side)[fold] == pytest.approx(sk.mean_squared_error(*pair))
        held_out = result.folds.filter(fold=fold)["held_out"][0]
        assert held_out.to_list() == sorted(set(DATA["site"][test]))


def test_weights_follow_metadata_routing():
    expected = run(Ridge(), weight="w").folds
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(Ridge().set_fit_request(sample_weight=True))
        assert run(routed, weight="w").folds.equals(expected)


def test_a_binary_classifier_gives_each_metric_what_it_reads():
    metrics = {
        "accuracy": p.accuracy("flag"),
        "roc_auc": p.roc_auc("flag"),
        "neg_brier_score": -p.brier("flag"),
        "strict": p.recall("flag", threshold=0.9),
        "all": p.binary_metrics("flag"),
    }
    model, y = LogisticRegression(), DATA["flag"].to_numpy()
    result = run(model, target="flag", metrics=metrics, strategy="stratified")
    for ours, name in {**{n: n for n in list(metrics)[:3]}, "all_f1": "f1"}.items():
        expected = selection.cross_val_score(model, X, y, cv=splits(result), scoring=name)
        assert_allclose(scores(result, ours), expected)
    chance = selection.cross_val_predict(model, X, y, cv=splits(result), method="predict_proba")
    assert_allclose(result.predictions["prediction"], chance[:, 1])
    assert result.predictions["predicted_label"].to_list() == (chance[:, 1] > 0.5).tolist()
    strict = [sk.recall_score(y[t], chance[t, 1] >= 0.9) for _, t in splits(result).split()]
    assert_allclose(scores(result, "strict"), strict)
    assert np.ptp(np.bincount(result.predictions.filter("flag")["fold"])) <= 1


def test_probabilities_bind_to_classes_by_name():
    metrics = {
        "plain": p.log_loss("state"),
        "listed": p.log_loss("state", classes=["mid", "never", "high", "low"]),
        "low": p.roc_auc("state", positive="low"),
        "f1": p.macro_f1("state"),
    }
    model, y = LogisticRegression(), DATA["state"].to_numpy()
    result = run(model, target="state", metrics=metrics)
    cv = splits(result)
    loss = -selection.cross_val_score(model, X, y, cv=cv, scoring="neg_log_loss")
    assert_allclose([scores(result, "plain"), scores(result, "listed")], [loss, loss])
    f1 = selection.cross_val_score(model, X, y, cv=cv, scoring="f1_macro")
    assert_allclose(scores(result, "f1"), f1)
    low = selection.cross_val_predict(model, X, y, cv=cv, method="predict_proba")[:, 1]
    auc = [sk.roc_auc_score(y[test] == "low", low[test]) for _, test in cv.split()]
    assert_allclose(scores(result, "low"), auc)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [3, 10, 20], [3.0, 10.0, 20.0]])
def test_a_class_missing_from_a_training_fold_has_probability_zero(labels):
    rare, *common = labels
    frame = pl.DataFrame({"x": 0, "g": [1, 1, 2, 2, 3], "y": [*common, *common, rare]})
    options = {"features": "x", "groups": "g", "strategy": "leave-one-group-out"}
    result = run(DecisionTreeClassifier(), frame, metrics=p.brier("y"), **options)
    assert list(result.predictions["prediction"][4].values()) == [0, 0.5, 0.5]
    assert_allclose(result.folds["test"], [2 / 3, 2 / 3, 1.5])


def test_a_fold_that_saw_only_the_positive_class():
    frame = pl.DataFrame({"x": 0, "g": [1, 1, 2], "y": [0, 1, 1]})
    options = {"features": "x", "groups": "g", "folds": 2}
    result = run(DecisionTreeClassifier(), frame, metrics=[p.brier("y"), p.roc_auc("y")], **options)
    assert result.predictions["prediction"].to_list() == [1, 1, 0.5]
    assert result.summary.select("mean", "n_undefined").rows() == [(0.375, 0), (0.5, 1)]


def test_decision_values_rank_but_are_not_probabilities():
    result = run(LinearSVC(), target="flag", metrics={"auc": p.roc_auc("flag")})
    y, cv = DATA["flag"].to_numpy(), splits(result)
    expected = selection.cross_val_score(LinearSVC(), X, y, cv=cv, scoring="roc_auc")
    assert_allclose(scores(result, "auc"), expected)
    with pytest.raises(pe.InputError, match="log_loss needs probabilities"):
        run(LinearSVC(), target="flag", metrics=p.log_loss("flag"))


@pytest.mark.parametrize(
    "metrics", [p.mse("truth"), [p.mse("y"), p.mse("z")], p.mse(pl.col("y", "z"))]
)
def test_several_targets_are_scored_one_by_one(metrics):
    result = run(Ridge(), target=["y", "z"], metrics=metrics, groups="site")
    for name in "yz":
        alone = run(Ridge(), target=name, metrics=p.mse(name), groups="site")
        assert_allclose(result.folds.filter(target=name)["test"], alone.folds["test"])
        assert_allclose(result.groups.filter(target=name)["score"], alone.groups["score"])
        assert_allclose(result.predictions[f"{name}_prediction"], alone.predictions["prediction"])


def test_several_class_targets_each_get_their_probabilities():
    frame = DATA.with_columns(one=pl.col("flag").cast(int), other=(pl.col("z") > 0).cast(int))
    model, targets = DecisionTreeClassifier(max_depth=2, random_state=0), ["one", "other"]
    result = run(model, frame, target=targets, metrics=p.brier("truth"))
    y, cv = frame.select(targets).to_numpy(), splits(result)
    expected = selection.cross_val_predict(model, X, y, cv=cv, method="predict_proba")
    for name, chances in zip(targets, expected, strict=True):
        assert_allclose(result.predictions[f"{name}_prediction"], chances[:, 1])


@pytest.mark.parametrize(
    ("labels", "edges"),
    [
        ([2, 10, 100], [True, False, True]),
        ([None, -1.5, 0.5], [False, True, True]),
        (["a", "b", "c"], [False, False, False]),
    ],
)
def test_each_group_has_its_score_and_the_outer_ones_are_edges(labels, edges):
    frame = pl.DataFrame({"n": labels * 2, "x": 0, "y": [0, 3, 9] * 2}).reverse()
    result = run(Mean(), frame, features="x", groups="n", strategy="leave-one-group-out")
    expected = zip(labels, [0, 1, 2], [36, 2.25, 56.25], [2] * 3, edges, strict=True)
    assert result.groups.drop("target", "metric").rows() == list(expected)
    assert result.groups.columns[0] == "group_n"


def test_unlabelled_and_weightless_rows_are_never_fitted():
    frame = pl.DataFrame(
        {
            "g": [1, 1, 1, 2, 2, 2, 3],
            "x": 0,
            "y": [1, 100, None, 3, 6, 100, None],
            "w": [1, 0, 1, 2, 1, None, -1],
        }
    )
    result = run(Mean(), frame, features="x", groups="g", weight="w", folds=2)
    assert result.predictions["prediction"].to_list() == [4, 4, None, 1, 1, None, None]
    assert result.groups.select("score", "n").rows() == [(9, 1), (11, 2)]


def test_a_column_transformer_gets_named_columns():
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    model, columns = make_pipeline(encode, Ridge()), ["a", "site"]
    result = run(model, features=columns)
    expected = selection.cross_val_predict(model, DATA.select(columns), NOISY, cv=splits(result))
    assert_allclose(result.predictions["prediction"], expected)


def test_a_plain_class_needs_no_scikit_learn():
    script = """
import sys
sys.modules["sklearn"] = sys.modules["pandas"] = None
import polars as pl, polars_eval as pe

class Shares:
    def fit(self, X, y, sample_weight):
        self.share = sample_weight[y == "b"].sum() / sample_weight.sum()
    def predict(self, X):
        return ["b" if self.share > 0.5 else "a"] * len(X)
    def predict_proba(self, X):
        return [[1 - self.share, self.share]] * len(X)

frame = pl.DataFrame({"x": 0, "g": [1, 1, 2, 2], "y": list("baba"), "w": [3, 1, 3, 1]})
metrics = [pe.accuracy("prediction", truth="y"), pe.brier("prediction", truth="y", positive="b")]
result = pe.cross_validate(
    Shares(), frame, features="x", target="y", metrics=metrics, groups="g", folds=2, weight="w"
)
print(result.summary["mean"].to_list())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("[0.75, 0.1875]\n", "")


@pytest.mark.parametrize(
    ("terminal", "progress", "drawn"),
    [(True, True, True), (False, True, False), (True, False, False)],
)
def test_the_bar_is_drawn_on_a_terminal_only(monkeypatch, terminal, progress, drawn):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    run(Mean(), progress=progress)
    assert "2/3" in stream.getvalue() if drawn else not stream.getvalue()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge, {}, "Pass an instance"),
        (StandardScaler(), {}, "`predict` method"),
        (Mean(), {"folds": 1}, "at least 2"),
        (Mean(), {"groups": "site", "folds": 7}, "at least 7 groups here, got 6"),
        (Mean(), {"strategy": "leave-one-group-out"}, "needs `groups`"),
        (
            Mean(),
            {"groups": "site", "folds": 6, "weight": pl.col("site") != 30},
            r"\[30\], has no w",
        ),
        (Mean(), {"weight": "a"}, "column 'a' holds -.*not negative"),
        (Mean(), {"target": pl.col("y").sqrt()}, "'y' holds NaN"),
        (Mean(), {"features": pl.all()}, "both a target and a feature"),
        (Mean(), {"metrics": "mse"}, "must be expressions"),
        (Mean(), {"metrics": -p.mse("y"), "weight": "w"}, "cannot reach"),
        (Mean(), {"target": ["y", "z"]}, "no metric reads the target 'z'"),
        (Mean(), {"metrics": pl.col("prediction").implode()}, "scores are numbers"),
        (make_pipeline(KNeighborsRegressor()), {"weight": "w"}, "takes no `sample_weight`"),
    ],
)
def test_bad_requests_are_refused(model, options, message):
    with pytest.raises(pe.InputError, match=message):
        run(model, **options)


def test_a_custom_metric_on_several_truths_is_scored_for_each():
    frame = pl.DataFrame({"x": range(6), "a": [1, 3, 2, 5, 4, 7], "b": [9, 1, 5, 2, 8, 3]})
    gap = pe.define_metric(lambda truth, prediction: (truth - prediction).abs(), name="gap")
    metrics = [metric("prediction", truth=pl.col("a", "b")) for metric in (gap, pe.mae)]
    options = {"features": "x", "target": ["a", "b"], "metrics": metrics, "folds": 2}
    means = pe.cross_validate(Ridge(), frame, **options).summary["mean"].to_list()
    assert means[::2] == pytest.approx(means[1::2])
    assert means[0] != means[2]


def test_decision_values_of_text_classes_ask_for_the_positive_one():
    frame = pl.DataFrame({"x": range(8), "y": ["no", "yes"] * 4})
    options = {"features": "x", "target": "y", "folds": 2, "strategy": "stratified"}
    auc = pe.roc_auc("prediction", truth="y")
    with pytest.raises(pe.InputError, match="`positive=`"):
        pe.cross_validate(LinearSVC(), frame, metrics=auc, **options)


def test_a_constant_classifier_gains_no_macro_score_from_folds_of_one_row():
    frame, said = pl.DataFrame({"x": range(10), "y": [0] * 8 + [1] * 2}), pl.col("prediction").eval
    metrics = [said.recall("y", average="macro"), said.macro_f1("y"), said.accuracy("y")]
    options = {"features": "x", "target": "y", "folds": 10, "progress": False}
    found = pe.cross_validate(DummyClassifier(), frame, metrics=metrics, **options)
    assert found.summary["mean"].to_list() == [None, None, 0.8]


def test_a_positive_that_only_some_folds_have_is_no_slip():
    frame = pl.DataFrame({"x": [0] * 6, "y": ["yes"] + ["no"] * 5, "site": [0, 0, 1, 1, 2, 2]})

    def scores(positive):
        metric = pl.col("prediction").eval.specificity("y", positive=positive)
        return pe.cross_validate(
            DummyClassifier(), frame, features="x", target="y", metrics=metric, folds="site"
        ).folds["test"]

    assert scores("yes").to_list() == [1, 1, 1]
    with pytest.raises(pe.InputError, match="`positive` is 'Yes'"):
        scores("Yes")


def test_one_probability_of_three_classes_is_not_read_as_a_label():
    frame = pl.DataFrame({"x": [1, 2, 3] * 4, "y": [1, 2, 3] * 4, "part": [0] * 6 + [1] * 6})
    metric = pl.col("prediction").eval.binary_metrics("y", classes=[1, 2, 3], positive=3)
    result = pe.cross_validate(
        LogisticRegression(C=100), frame, features="x", target="y", metrics=metric, folds="part"
    )
    assert result.folds.filter(metric="f1")["test"].to_list() == [1, 1]
