import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

import polars_eval as pe

P = pl.col("p").eval
weighted = pytest.mark.parametrize("weight", [None, "w"])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    p = rng.random(400).round(2)
    belief = rng.dirichlet([1, 1, 1], 400)
    return pl.DataFrame(
        {
            "g": rng.integers(0, 4, 400),
            "p": p,
            "y": rng.random(400) < p,
            "w": rng.uniform(0.1, 3, 400),
            "belief": belief,
            "state": (rng.random((400, 1)) > belief.cumsum(axis=1)).sum(axis=1),
        }
    )


def points(frame, curve):
    return frame.select(curve).item().struct.unnest()


def each_group(frame, curve, weight=None):
    """Give each group's points, with its truth, scores and weights."""
    for key, listed in frame.group_by("g").agg(curve).iter_rows():
        rows = frame.filter(g=key)
        w = rows["w"].to_numpy() if weight else None
        yield pl.DataFrame(listed), rows["y"].to_numpy(), rows["p"].to_numpy(), w


@weighted
def test_roc_curve_matches_scikit_learn(frame, weight):
    for ours, y, p, w in each_group(frame, P.roc_curve("y", weight=weight), weight):
        expected = sk.roc_curve(y, p, sample_weight=w, drop_intermediate=False)
        assert_allclose(ours["fpr", "tpr", "threshold"].to_numpy().T, expected)


@weighted
def test_precision_recall_curve_matches_scikit_learn(frame, weight):
    for ours, y, p, w in each_group(frame, P.precision_recall_curve("y", weight=weight), weight):
        precision, recall, thresholds = sk.precision_recall_curve(y, p, sample_weight=w)
        assert_allclose(ours.reverse().to_numpy().T, [thresholds, recall[:-1], precision[:-1]])


@weighted
def test_det_curve_holds_the_points_of_scikit_learn(frame, weight):
    for ours, y, p, w in each_group(frame, P.det_curve("y", weight=weight), weight):
        fpr, fnr, thresholds = sk.det_curve(y, p, sample_weight=w)
        expected = np.stack([thresholds, fpr, fnr])[:, np.isfinite(thresholds)]
        shared = ours.filter(pl.col("threshold").is_in(thresholds.tolist())).reverse()
        assert_allclose(shared.to_numpy().T, expected, atol=1e-12)


@weighted
@pytest.mark.parametrize("size", [2, 11, 26, 101])
def test_a_score_on_a_grid_threshold_passes_it(frame, size, weight):
    curve = P.roc_curve("y", points=size, weight=weight)
    for ours, y, p, w in each_group(frame, curve, weight):
        assert ours["threshold"].to_list() == [i / (size - 1) for i in reversed(range(size))]
        passes = p >= ours["threshold"].to_numpy()[:, None]
        for rate, side in ("tpr", y), ("fpr", ~y):
            expected = np.average(passes[:, side], axis=1, weights=None if w is None else w[side])
            assert_allclose(ours[rate], expected)


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3), st.integers(0, 3)), max_size=20))
def test_the_area_under_the_roc_curve_is_the_auc(rows):
    frame = pl.DataFrame([*rows, (True, 0, 1), (False, 1, 1)], ["y", "p", "w"], orient="row")
    curve = points(frame, P.roc_curve("y", weight="w"))
    auc = frame.select(P.roc_auc("y", weight="w")).item()
    assert np.trapezoid(curve["tpr"], curve["fpr"]) == pytest.approx(auc)


def test_groups_with_one_class_or_no_rows():
    frame = pl.DataFrame({"g": [0, 1, 2, 2], "y": [None, 1, 0, 1], "p": [0.5, 0.5, 0.25, np.inf]})
    curves = frame.eval.score(P.roc_curve("y"), by="g")["p_roc_curve"]
    assert [curve.struct.unnest().rows() for curve in curves] == [
        [],
        [(np.inf, None, 0), (0.5, None, 1)],
        [(None, 0, 0), (np.inf, 0, 1), (0.25, 1, 1)],
    ]


@weighted
@pytest.mark.parametrize("size", [None, 5])
def test_threshold_curve_gives_each_label_metric_at_each_threshold(frame, size, weight):
    frame = frame.head(60).with_columns(p=pl.when(pl.col("g") > 0).then(pl.col("p").round(1)))
    names = pe.catalogue().filter(family="labels", returns="number")["name"]
    chosen = {name: {} for name in names} | {
        "fbeta": {"beta": 2},
        "specificity": {"average": "macro"},
        "expected_cost": {"costs": {1: {0: 5}, 0: {1: 1}}, "abstention_cost": 2},
    }
    curve = points(frame, P.threshold_curve("y", metrics=chosen, points=size, weight=weight))
    for point in curve.gather([0, 2, -1]).iter_rows(named=True):
        common = {"threshold": point.pop("threshold"), "weight": weight}
        metrics = {name: getattr(P, name)("y", **own, **common) for name, own in chosen.items()}
        assert point == pytest.approx(frame.eval.score(**metrics).row(0, named=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["f2"]}, "cannot be 'f2'"),
        ({"metrics": "roc_auc"}, "cannot be 'roc_auc'"),
        ({"metrics": []}, "must be names"),
        ({"metrics": "expected_cost"}, "costs"),
        ({"metrics": {"f1": {"threshold": 0.2}}}, "set by the curve"),
        ({"points": 1}, "`points` must be"),
    ],
)
def test_threshold_curve_refuses_bad_options(options, message):
    with pytest.raises(pe.InputError, match=message):
        P.threshold_curve("y", **options)


def test_a_grid_needs_probabilities():
    with pytest.raises(pe.InputError, match="between 0 and 1"):
        pl.DataFrame({"y": [0, 1], "p": [-2.0, 3.0]}).select(P.roc_curve("y", points=5))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_reliability_curve_matches_scikit_learn(frame, strategy):
    for ours, y, p, _ in each_group(frame, P.reliability_curve("y", bins=7, strategy=strategy)):
        expected = calibration_curve(y, p, n_bins=7, strategy=strategy)
        assert_allclose(ours["frequency", "confidence"].to_numpy().T, expected)
        assert ours["n"].sum() == len(y)


@weighted
def test_the_reliability_curve_of_a_belief_gives_its_calibration_error(frame, weight):
    belief = pl.col("belief").eval
    curve = points(frame, belief.reliability_curve("state", weight=weight))
    error = np.average((curve["confidence"] - curve["frequency"]).abs(), weights=curve["n"])
    assert error == pytest.approx(
        frame.select(belief.calibration_error("state", weight=weight)).item()
    )


@weighted
def test_isotonic_bins_are_the_steps_of_the_fit(frame, weight):
    curve = P.reliability_curve("y", strategy="isotonic", weight=weight)
    for ours, y, p, w in each_group(frame, curve, weight):
        fitted = IsotonicRegression().fit_transform(p, y, sample_weight=w)
        assert_allclose(ours["frequency"].gather(np.searchsorted(ours["high"], p)), fitted)
        assert (np.diff(ours["frequency"]) > 0).all()


def test_isotonic_bins_do_not_depend_on_other_groups():
    one = pl.DataFrame({"p": np.arange(9) / 10, "y": [1, 0, 0] * 3})
    many = one.join(pl.DataFrame({"g": range(3000)}), how="cross")
    curves = many.group_by("g").agg(c=P.reliability_curve("y", strategy="isotonic"))["c"]
    assert curves.list.len().unique().to_list() == [1]


def decomposed(y, p, w):
    fitted = IsotonicRegression().fit_transform(p, y, sample_weight=w)
    score, best, flat = (
        np.average((stated - y) ** 2, weights=w) for stated in (p, fitted, np.average(y, weights=w))
    )
    return np.array([score - best, flat - best, flat])


@weighted
def test_brier_decomposition(frame, weight):
    for ours, y, p, w in each_group(frame, P.brier_decomposition("y", weight=weight), weight):
        assert_allclose(ours.row(0), decomposed(y, p, w))


@pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 3), pl.List(pl.Float64)])
def test_brier_decomposition_of_a_belief_sums_its_classes(frame, dtype):
    ours = frame.eval.score(pl.col("belief").cast(dtype).eval.brier_decomposition("state"))
    belief, state = frame["belief"].to_numpy(), frame["state"].to_numpy()
    assert_allclose(ours.row(0), sum(decomposed(state == c, belief[:, c], None) for c in range(3)))


@weighted
@pytest.mark.parametrize("size", [None, 6])
def test_risk_and_coverage_are_those_of_abstaining(frame, size, weight):
    frame, belief = frame.head(12), pl.col("belief").eval
    curve = points(frame, belief.risk_coverage_curve("state", points=size, weight=weight))
    for least, coverage, risk in curve.drop_nulls().iter_rows():
        state = frame.eval.score(belief.state_metrics("state", min_confidence=least, weight=weight))
        expected = state["abstention_rate", "selective_accuracy"].row(0)
        assert (1 - coverage, 1 - risk) == pytest.approx(expected)
    assert curve["coverage"][-1] == 1


def test_aurc_is_the_mean_risk_of_the_most_confident_rows(frame):
    belief = frame["belief"].to_numpy()
    wrong = (belief.argmax(axis=1) != frame["state"].to_numpy())[np.argsort(-belief.max(axis=1))]
    expected = np.mean(wrong.cumsum() / np.arange(1, len(wrong) + 1))
    assert frame.select(pl.col("belief").eval.aurc("state")).item() == pytest.approx(expected)


@pytest.mark.parametrize("metrics", [None, {"f1": None}, {"fbeta": 2}])
def test_a_threshold_curve_refuses_metrics_of_another_shape(metrics):
    with pytest.raises(pe.InputError, match="metrics"):
        pe.threshold_curve("p", truth="y", metrics=metrics)
