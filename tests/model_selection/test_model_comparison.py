import math

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import polars_eval as pe

p = pl.col("prediction").eval
SMALL = pl.DataFrame({"y": [1, 2, 3, 4], "a": [2, 2, 3, 4], "b": [1, 2, 3, 3], "c": [1, 2, 3, 7]})
rng = np.random.default_rng(1)
DATA = pl.DataFrame(rng.normal(size=(80, 3)), ["u", "v", "e"]).with_columns(
    y=pl.col("u") + pl.col("e"), flag=pl.col("u") + pl.col("e") > 0, w=pl.col("v").abs()
)
TRAIN, TEST = DATA[:50], DATA[50:]


def test_ranks_follow_direction_and_ties_share_one():
    result = pe.compare_models(SMALL, truth="y", models=["a", "b", "c"], n_params=[2, 1, 1])
    table = result.train
    assert table["mse"].to_list() == [0.25, 0.25, 2.25]
    assert table["mse_rank"].to_list() == table["r2_rank"].to_list() == [1, 1, 3]
    assert table["aic"][0] == pytest.approx(4 * math.log(0.25) + 4)
    assert table["aic_rank"].to_list() == [2, 1, 3]
    assert result.test is None


def test_rounding_breaks_no_tie_and_a_perfect_fit_comes_first():
    y = pl.col("y")
    models = {"over": y + 0.1, "under": y - 0.1, "exact": y}
    table = pe.compare_models(SMALL, truth="y", models=models, n_params=1).train
    assert table["mae"][0] != table["mae"][1]
    assert table["mae_rank"].to_list() == table["bic_rank"].to_list() == [2, 2, 1]


def test_criteria_need_n_params_and_no_direction_gives_no_rank():
    assert "aic" not in pe.compare_models(SMALL, truth="y", models=pl.exclude("y")).train
    metrics = {"bias": p.bias("y"), "bic": p.bic("y", n_params="n_params")}
    counts = {"b": 1, "a": 2}
    result = pe.compare_models(
        SMALL, truth="y", models=["a", "b"], metrics=metrics, n_params=counts
    )
    assert result.train.select("bias_rank", "bic_rank").rows() == [(None, 2), (None, 1)]


def test_fitted_regressors_are_scored_on_both_splits():
    line = LinearRegression().fit(TRAIN.select("u"), TRAIN["y"])
    tree = DecisionTreeRegressor(random_state=0).fit(TRAIN.select("u", "v").to_numpy(), TRAIN["y"])
    models = {"line": line, "tree": tree, "column": "v"}
    result = pe.compare_models(
        TRAIN, TEST.lazy(), truth="y", models=models, features=["u", "v"], weight="w"
    )
    said = [
        line.predict(TEST.select("u")),
        tree.predict(TEST.select("u", "v").to_numpy()),
        TEST["v"],
    ]
    expected = [sk.r2_score(TEST["y"], each, sample_weight=TEST["w"]) for each in said]
    assert result.test["r2"].to_list() == pytest.approx(expected)
    assert result.train["r2_rank"].to_list() == [2, 1, 3]
    assert result.test["r2_rank"][0] == 1


def test_classifiers_get_classification_metrics():
    x, y = TRAIN.select("u", "v"), TRAIN["flag"]
    soft, hard = LogisticRegression().fit(x, y), LinearSVC().fit(x, y)
    table = pe.compare_models(TRAIN, truth="flag", models=[soft, hard]).train
    assert table["model"].to_list() == ["LogisticRegression", "LinearSVC"]
    assert table["f1"].to_list() == pytest.approx(
        [sk.f1_score(y, m.predict(x)) for m in (soft, hard)]
    )
    assert table["log_loss"].to_list() == [
        pytest.approx(sk.log_loss(y, soft.predict_proba(x))),
        None,
    ]


def test_a_model_gains_nothing_by_withholding_rows():
    frame = pl.DataFrame({"y": [1, 0, 1], "shy": [0.75, 0.25, None], "bold": [1.0, 0.0, 0.0]})
    metrics = {"brier": p.brier("y"), "accuracy": p.accuracy("y")}
    table = pe.compare_models(frame, truth="y", models=["shy", "bold"], metrics=metrics).train
    assert table["brier"].to_list() == [0.0625, 0]
    assert table["accuracy"].to_list() == pytest.approx([2 / 3, 2 / 3])


def test_a_struct_with_only_nulls_is_a_withheld_row():
    shy, bold = (
        [{"a": 0.75, "b": 0.25}, last] for last in ({"a": None, "b": None}, {"a": 1.0, "b": 0.0})
    )
    frame = pl.DataFrame({"y": ["a", "b"], "shy": shy, "bold": bold})
    result = pe.compare_models(frame, truth="y", models=["shy", "bold"], metrics=p.brier("y"))
    assert result.scores["score"].to_list() == [0.125, 0.125]


def test_it_prints_as_a_text_table():
    result = pe.compare_models(
        SMALL, SMALL[:2], truth="y", models=["a", "c"], metrics={"mae": p.mae("y")}
    )
    assert str(result).splitlines() == [
        "train         a         c",
        "mae    0.25 (1)  0.75 (2)",
        "",
        "test        a      c",
        "mae   0.5 (2)  0 (1)",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "is empty"),
        ({"models": ["a", "a"]}, "names repeat"),
        ({"models": ["aa"]}, "no column 'aa'"),
        ({"models": [LinearRegression()]}, "needs `features`"),
        ({"models": [3]}, "`predict` method"),
        ({"n_params": [1]}, "one for each"),
        ({"n_params": {"a": 1, "c": 2}}, "one for each"),
        ({"n_params": -1}, "whole number"),
        ({"test": SMALL.clear()}, "no rows"),
        ({"test": SMALL.drop("b")}, "no column 'b'"),
        ({"models": {"root": (-pl.col("a")).sqrt()}}, "'root'.*NaN"),
        ({"weight": -pl.col("c")}, "column 'c' holds -1"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.compare_models(SMALL, **{"truth": "y", "models": ["a", "b"]} | options)


def test_a_third_label_in_the_test_rows_brings_the_macro_average_to_both_splits():
    train = pl.DataFrame({"y": [1, 1, 0, 0], "a": [1, 0, 0, 0], "b": [1, 1, 1, 0]})
    binary = pe.compare_models(train, truth="y", models=["a", "b"])
    assert (binary.average, binary.train["recall"].to_list()) == (None, [0.5, 1])
    assert "macro" not in str(binary)
    result = pe.compare_models(train, train.with_columns(b=2), truth="y", models=["a", "b"])
    assert (result.average, result.train["recall"].to_list()) == ("macro", [0.75, 0.75])
    assert result.test["recall"].to_list() == [0.75, 0]
    assert 'average="macro"' in str(result)
    assert "metrics=" in str(result)
    assert pe.ModelComparison(result.scores).average is None


def test_fitted_classifiers_of_several_integer_classes_are_averaged():
    frame = DATA.with_columns(grade=pl.col("y").round().clip(-1, 1).cast(pl.Int64))
    x, y = frame.select("u", "v"), frame["grade"]
    models = [LogisticRegression().fit(x, y), LinearSVC().fit(x, y)]
    expected = [sk.f1_score(y, model.predict(x), average="macro") for model in models]
    result = pe.compare_models(frame, truth="grade", models=models)
    assert result.train["f1"].to_list() == pytest.approx(expected)


def test_counts_are_measurements():
    frame = pl.DataFrame({"y": np.random.default_rng(0).poisson(3, 200), "whole": 3, "rate": 0.9})
    for model in "whole", "rate":
        ours = pe.compare_models(frame, truth="y", models=model).train["mae"].item()
        assert ours == pytest.approx(sk.mean_absolute_error(frame["y"], frame[model]))


def test_cross_validation_averages_an_integer_target_of_several_classes():
    frame = DATA.with_columns(grade=pl.col("y").round().clip(-1, 1).cast(pl.Int64))

    def folds(metrics):
        options = {"features": ["u", "v"], "target": "grade", "folds": 2}
        return pe.cross_validate(LinearSVC(), frame, metrics=metrics, **options).folds

    plain, macro = (p.classification_metrics("grade", average=each) for each in (None, "macro"))
    assert folds(plain).equals(folds(macro))
    assert folds({"mine": plain}).equals(folds({"mine": macro}))
    assert folds(plain.struct.field("f1")).equals(folds(macro.struct.field("f1")))
    assert folds(p.classification_metrics("truth")).equals(folds(macro))


def test_slips_in_labels_are_judged_on_both_frames():
    train = pl.DataFrame({"y": ["yes", "no"], "a": ["yes", "no"]})
    options = {"truth": "y", "models": ["a"], "metrics": p.specificity("y", positive="yes")}
    assert pe.compare_models(train, train[1:], **options).scores["score"].to_list() == [1, 1]
    with pytest.raises(pe.InputError, match="a prediction is 'No'"):
        pe.compare_models(train, train.with_columns(a=pl.lit("No")), **options)
