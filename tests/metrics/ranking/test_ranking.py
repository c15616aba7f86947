import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics as sk

import polars_eval as pe

P, BELIEF = pl.col("p").eval, pl.col("belief").eval
weighted = pytest.mark.parametrize("weight", [None, "w"])
layouts = pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 4), pl.List(pl.Float64)])


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    p = rng.uniform(0.1, 0.9, 300).round(1)
    belief = (rng.multinomial(12, [0.25] * 4, 300) + 1) / 16  # Many exact ties.
    return pl.DataFrame(
        {
            "g": rng.integers(0, 3, 300),
            "p": p,
            "y": rng.random(300) < p,
            "w": rng.uniform(0.1, 3, 300),
            "belief": belief,
            "state": (rng.random((300, 1)) > belief.cumsum(axis=1)).sum(axis=1),
        }
    )


def check(frame, metric, reference, columns, weight=None, **options):
    for key, ours in frame.group_by("g").agg(metric).iter_rows():
        rows = frame.filter(g=key)
        weights = {"sample_weight": rows["w"].to_numpy()} if weight else {}
        arrays = (np.array(rows[column].to_list()) for column in columns)
        assert ours == pytest.approx(reference(*arrays, **weights, **options))


@weighted
@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("average_precision", sk.average_precision_score),
        ("gini", lambda *data, **weights: 2 * sk.roc_auc_score(*data, **weights) - 1),
        ("brier_skill", sk.d2_brier_score),
        ("d2_log_loss", sk.d2_log_loss_score),
        ("ranked_probability_score", sk.brier_score_loss),
    ],
)
def test_binary_scores_match_scikit_learn(frame, name, reference, weight):
    check(frame, getattr(P, name)("y", weight=weight), reference, ["y", "p"], weight)


@layouts
@weighted
@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("roc_auc", sk.roc_auc_score, {"multi_class": "ovr"}),
        ("roc_auc", sk.roc_auc_score, {"multi_class": "ovr", "average": "weighted"}),
        ("average_precision", sk.average_precision_score, {}),
        ("average_precision", sk.average_precision_score, {"average": "weighted"}),
        ("brier_skill", sk.d2_brier_score, {}),
        ("d2_log_loss", sk.d2_log_loss_score, {}),
    ],
)
def test_scores_of_a_belief_match_scikit_learn(frame, name, reference, options, weight, dtype):
    metric = getattr(BELIEF, name)("state", weight=weight, **options)
    check(frame.cast({"belief": dtype}), metric, reference, ["state", "belief"], weight, **options)


@layouts
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_one_vs_one_auc_matches_scikit_learn(frame, average, dtype):
    frame, options = frame.cast({"belief": dtype}), {"multi_class": "ovo", "average": average}
    metric = BELIEF.roc_auc("state", **options)
    check(frame, metric, sk.roc_auc_score, ["state", "belief"], **options)
    repeated = frame.vstack(frame.filter(g=1))
    by_weight = BELIEF.roc_auc("state", weight=1 + (pl.col("g") == 1).cast(int), **options)
    assert frame.select(by_weight).item() == pytest.approx(repeated.select(metric).item())


@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
def test_multiclass_auc_leaves_out_classes_that_are_never_true(multi_class):
    beliefs = [[0.5, 0.25, 0.25], [0.25, 0.25, 0.5], [0.25, 0.5, 0.25]]
    frame = pl.DataFrame({"g": [0, 0, 1], "y": [0, 1, 2], "belief": beliefs})
    scores = frame.eval.score(auc=BELIEF.roc_auc("y", multi_class=multi_class), by="g")
    assert scores["auc"].to_list() == [0.75, None]


@pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 2), pl.List(pl.Float64)])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_a_belief_over_0_and_1_scores_class_1(frame, name, dtype):
    belief = pl.concat_list(1 - pl.col("p"), "p").cast(dtype).eval
    ours = frame.select(getattr(belief, name)(pl.col("y").cast(int))).item()
    assert ours == pytest.approx(frame.select(getattr(P, name)("y")).item())


def test_anomaly_detectors(shared_data):
    scores = pl.read_parquet(shared_data / "nab_anomaly/scores.parquet").filter(
        ~pl.col("probation")
    )
    expected = json.loads((shared_data / "nab_anomaly/expected.json").read_text())["recomputed"]
    for detector, figures in expected.items():
        for name in "roc_auc", "average_precision":
            ours = scores.select(getattr(pe, name)(detector, truth="in_window")).item()
            assert ours == pytest.approx(figures[name], rel=1e-10)


@pytest.mark.parametrize("sign", [1, -1])
def test_max_ks_matches_scipy(frame, sign):
    def reference(y, p):
        return ks_2samp(p[y], p[~y], method="asymp").statistic

    check(frame, (sign * pl.col("p")).eval.max_ks("y"), reference, ["y", "p"])


@given(
    st.lists(st.tuples(st.booleans(), st.integers(0, 3), st.integers(1, 3)), max_size=15),
    st.floats(0.01, 1),
)
def test_capture_rate_interpolates_the_gain_curve(rows, share):
    frame = pl.DataFrame([*rows, (True, 1, 1)], ["y", "p", "w"], orient="row")
    ties = frame.group_by("p").agg(pl.sum("w"), hits=(pl.col("w") * pl.col("y")).sum())
    taken, found = ties.sort("p", descending=True)["w", "hits"].to_numpy().cumsum(axis=0).T
    expected = np.interp(share, [0, *taken / taken[-1]], [0, *found / found[-1]])
    options = {"share": share, "weight": "w"}
    ours = frame.select(P.capture_rate("y", **options), P.lift("y", **options)).row(0)
    assert ours == pytest.approx((expected, expected / share))


def test_rankings_without_positives_are_null():
    names = ["average_precision", "gini", "max_ks", "capture_rate", "lift", "ndcg"]
    names += ["brier_skill", "d2_log_loss"]
    frame = pl.DataFrame({"y": [0, 0], "p": [0.25, 0.5]})
    assert set(frame.select(getattr(P, name)("y") for name in names).row(0)) == {None}


@weighted
@pytest.mark.parametrize("k", [1, 2, 3])
def test_top_k_accuracy_matches_scikit_learn_with_classes_reversed(frame, k, weight):
    def reference(state, belief, **weights):
        return sk.top_k_accuracy_score(3 - state, belief[:, ::-1], k=k, **weights)

    metric = BELIEF.top_k_accuracy("state", k=k, weight=weight)
    check(frame, metric, reference, ["state", "belief"], weight)


@pytest.mark.parametrize(
    ("name", "options"),
    [("dcg", {}), ("dcg", {"k": 7, "log_base": 10}), ("ndcg", {}), ("ndcg", {"k": 20})],
)
def test_discounted_gain_matches_scikit_learn(frame, name, options):
    def reference(state, p):
        return getattr(sk, f"{name}_score")([state], [p], **options)

    check(frame, getattr(P, name)("state", **options), reference, ["state", "p"])


def test_ranked_probability_score_follows_the_order_of_the_classes():
    frame = pl.DataFrame({"y": ["low"], "belief": [{"high": 0.5, "low": 0.25, "mid": 0.25}]})
    options = {"classes": ["low", "mid", "high"]}
    assert frame.select(
        a=BELIEF.ranked_probability_score("y", **options),
        b=BELIEF.ranked_probability_score("y", normalize=True, **options),
    ).row(0) == (0.75**2 + 0.5**2, (0.75**2 + 0.5**2) / 2)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda: P.top_k_accuracy("y"), "not a belief"),
        (lambda: P.lift("y", share=10), "pass 0.1"),
        (lambda: P.lift("y", share=0), "above 0"),
        (lambda: P.ndcg(-pl.col("state")), "not negative"),
        (lambda: P.dcg("state", log_base=1), "above 1"),
        (lambda: BELIEF.max_ks("state"), "positive="),
        (lambda: BELIEF.roc_auc("state", multi_class="all"), "ovr"),
    ],
)
def test_bad_input(frame, metric, message):
    with pytest.raises(pe.InputError, match=message):
        frame.select(metric())


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "top_k_accuracy", "brier_skill"])
def test_a_list_belief_that_is_always_null_gives_null(name):
    frame = pl.DataFrame(
        {"y": [0, 1], "belief": pl.Series([None, None], dtype=pl.List(pl.Float64))}
    )
    assert frame.select(getattr(BELIEF, name)("y")).item() is None
