"""Label, probability and calibration metrics, against scikit-learn and hand-worked cases."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import polars_eval as pe
from tests.catalogue_cases import CLASSES, sample

p = pl.col("p").eval
FRAME = sample(400, nulls=False)


def value(expr, **columns):
    return pl.DataFrame(columns).select(expr).item()


@pytest.fixture(params=[None, "leverage"])
def weight(request):
    return request.param


def reference(function, truth, prediction, weight, **options):
    weights = FRAME[weight].to_numpy() if weight else None
    columns = FRAME[truth].to_numpy(), np.asarray(prediction)
    return pytest.approx(function(*columns, sample_weight=weights, **options), rel=1e-10)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
def test_averages_match_scikit_learn(name, average, weight):
    ours = getattr(pe, name)("label", truth="state", average=average, weight=weight)
    function = getattr(sk, f"{name}_score")
    assert FRAME.select(ours).item() == reference(
        function, "state", FRAME["label"], weight, average=average
    )


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("accuracy", sk.accuracy_score),
        ("balanced_accuracy", sk.balanced_accuracy_score),
        ("mcc", sk.matthews_corrcoef),
    ],
)
def test_label_metrics_match_scikit_learn_on_each_kind_of_prediction(name, function, weight):
    likeliest = np.array(CLASSES)[FRAME["belief"].to_numpy().argmax(axis=1)]
    for prediction, truth, said, options in [
        ("label", "state", FRAME["label"], {}),
        ("belief", "state", likeliest, {"classes": CLASSES}),
        ("probability", "flag", FRAME["probability"] >= 0.5, {}),
        ("alert", "flag", FRAME["alert"], {}),
    ]:
        ours = getattr(pe, name)(prediction, truth=truth, weight=weight, **options)
        assert FRAME.select(ours).item() == reference(function, truth, said, weight)


def test_binary_metrics_match_scikit_learn(weight):
    scores, said = FRAME["probability"], FRAME["probability"] >= 0.3
    for name, function in (
        ("log_loss", sk.log_loss),
        ("brier", sk.brier_score_loss),
        ("roc_auc", sk.roc_auc_score),
    ):
        ours = getattr(pe, name)("probability", truth="flag", weight=weight)
        assert FRAME.select(ours).item() == reference(function, "flag", scores, weight)
    ours = pe.fbeta("probability", truth="flag", beta=2, threshold=0.3, weight=weight)
    assert FRAME.select(ours).item() == reference(sk.fbeta_score, "flag", said, weight, beta=2)


def test_scores_of_a_belief_match_scikit_learn(weight):
    alphabetical = FRAME["belief"].to_numpy()[:, np.argsort(CLASSES)]
    for name, function in ("log_loss", sk.log_loss), ("brier", sk.brier_score_loss):
        ours = getattr(pe, name)("belief", truth="state", classes=CLASSES, weight=weight)
        assert FRAME.select(ours).item() == reference(function, "state", alphabetical, weight)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("bins", [4, 8, 10])
def test_the_largest_calibration_gap_matches_scikit_learn(strategy, bins):
    frequency, stated = calibration_curve(
        FRAME["flag"], FRAME["other_probability"], n_bins=bins, strategy=strategy
    )
    ours = pe.classwise_calibration_error(
        "other_probability", truth="flag", bins=bins, strategy=strategy, norm="max"
    )
    assert FRAME.select(ours).item() == pytest.approx(np.abs(frequency - stated).max())


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_classwise_calibration_of_a_belief_is_the_mean_over_its_classes(strategy):
    def error(**options):
        return FRAME.select(
            pe.classwise_calibration_error(
                "belief", truth="state", classes=CLASSES, strategy=strategy, **options
            )
        ).item()

    assert error() == pytest.approx(np.mean([error(positive=label) for label in CLASSES]))


def test_calibration_norms_by_hand():
    # Gaps of 0.1 on two rows at 0.6, and of 0.9 on one row at 0.9.
    columns = {"y": [1, 0, 0], "p": [0.6, 0.6, 0.9]}
    assert value(p.calibration_error("y"), **columns) == pytest.approx(1.1 / 3)
    assert value(p.calibration_error("y", norm="l2"), **columns) == pytest.approx(
        math.sqrt(0.83 / 3)
    )
    assert value(p.calibration_error("y", norm="max"), **columns) == pytest.approx(0.9)


@pytest.mark.parametrize("bins", [10, 25, 50, 100])
def test_an_edge_belongs_to_the_bin_below_it(bins):
    for edge in np.arange(1, bins) / bins:
        pair = [edge, edge - 0.5 / bins]
        error = value(p.classwise_calibration_error("y", bins=bins), y=[1, 0], p=pair)
        assert error == pytest.approx(abs(1 - sum(pair)) / 2)


def test_rounding_in_a_beliefs_sum_does_not_move_it_across_an_edge():
    error = value(p.calibration_error("y"), y=[0, 1], p=[[0.7, 0.2, 0.1], [0.65, 0.25, 0.1]])
    assert error == pytest.approx(0.175)


def test_union_counts_a_class_that_is_only_predicted():
    columns = {"y": ["a", "a", "b"], "p": ["a", "c", "b"]}
    assert value(p.macro_f1("y"), **columns) == pytest.approx(5 / 6)
    assert value(p.macro_f1("y", among="union"), **columns) == pytest.approx(
        sk.f1_score(*columns.values(), average="macro")
    )


@pytest.mark.parametrize(
    "columns",
    [
        {"y": [1, 1, 0, 0, 0], "p": [0.9, None, None, 0.1, 0.8]},
        {"y": [1, 1, 0, 0, 0], "p": [1, None, None, 0, 1]},
    ],
)
def test_a_null_prediction_abstains(columns):
    assert value(p.accuracy("y"), **columns) == 0.4
    assert value(p.selective_accuracy("y"), **columns) == pytest.approx(2 / 3)
    assert value(p.abstention_rate("y"), **columns) == 0.4
    assert value(p.recall("y"), **columns) == value(p.precision("y"), **columns) == 0.5
    assert value(p.balanced_accuracy("y"), **columns) == pytest.approx(5 / 12)
    assert value(p.mcc("y"), **columns) == pytest.approx(
        sk.matthews_corrcoef(columns["y"], [1, 9, 9, 0, 1])
    )


def test_a_bundle_counts_missing_beliefs_and_scores_the_reported_label():
    figures = value(
        p.state_metrics("y", classes=["a", "b", "c"], reported="said", abstain="?"),
        y=["a", "a", "b", None],
        p=[[0.5, 0.5, 0.0], None, [0.0, 1.0, 0.0], [9.0]],
        said=["?", "a", "a", "not checked"],
    )
    assert figures.pop("per_class_recall") == [
        {"class": "a", "recall": 0.5, "support": 2},
        {"class": "b", "recall": 0.0, "support": 1},
        {"class": "c", "recall": None, "support": 0},
    ]
    assert figures == pytest.approx(
        {
            "n": 2,
            "n_missing": 1,
            "accuracy": 1 / 3,
            "selective_accuracy": 0.5,
            "abstention_rate": 1 / 3,
            "balanced_accuracy": 0.25,
            "macro_f1": 0.25,
            "log_loss": math.log(2) / 2,
            "brier": 0.25,
            "calibration_error": 0.25,
        }
    )


@pytest.mark.parametrize(
    ("expr", "columns"),
    [
        (p.precision("y"), {"y": [1, 0], "p": [0.1, 0.2]}),
        (p.recall("y"), {"y": [0, 0], "p": [0.9, 0.2]}),
        (p.f1("y"), {"y": [0, 0], "p": [0.1, 0.2]}),
        (p.mcc("y"), {"y": [0, 1, 1], "p": [0.9, 0.8, 0.7]}),
        (p.mcc("y", weight="w"), {"y": ["a", "b", "c"], "p": ["a"] * 3, "w": [0.1, 0.2, 0.3]}),
        (p.roc_auc("y"), {"y": [1, 1], "p": [0.9, 0.8]}),
        (p.selective_accuracy("y", abstain="?"), {"y": ["a"], "p": ["?"]}),
        (p.log_loss("y"), {"y": [None, None], "p": [0.9, 0.8]}),
        (p.log_loss("y"), {"y": [0, 1], "p": [None, None]}),
    ],
)
def test_undefined_is_null(expr, columns):
    assert value(expr, **columns) is None


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.booleans(), st.floats(allow_nan=False)),
        min_size=1,
        max_size=60,
    )
)
def test_auc_counts_pairs_whatever_the_scores(rows):
    frame = pl.DataFrame(rows, schema=["g", "y", "p"], orient="row")
    for group, auc in frame.group_by("g").agg(p.roc_auc("y")).rows():
        won, lost = ([s for g, y, s in rows if g == group and y == side] for side in (True, False))
        pairs = [(a > b) + (a == b) / 2 for a in won for b in lost]
        assert auc == (pytest.approx(np.mean(pairs)) if pairs else None)


def test_auc_separates_scores_that_differ_in_their_last_bits():
    random = np.random.default_rng(0)
    scores = np.append(1 + random.integers(0, 500, 3000) * 2.0**-52, [-1e300, 1e300])
    truth = random.random(len(scores)) < 0.5
    assert value(p.roc_auc("y"), y=truth, p=scores) == pytest.approx(
        sk.roc_auc_score(truth, scores)
    )


@given(st.lists(st.tuples(*[st.text("ab\0é", max_size=20)] * 2), min_size=1, max_size=30))
def test_labels_of_any_length_are_compared_by_value(pairs):
    frame = pl.DataFrame([*pairs, (pairs[0][0],) * 2], schema=["y", "p"], orient="row")
    assert frame.select(p.accuracy("y")).item() == pytest.approx((frame["y"] == frame["p"]).mean())
