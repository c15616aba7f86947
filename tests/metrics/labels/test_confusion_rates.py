from collections import namedtuple

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import polars_eval as pe

P = pl.col("p").eval
weighted = pytest.mark.parametrize("weight", [None, "w"])

Cells = namedtuple("Cells", "tn fp fn tp")
FORMULAS = {
    "specificity": lambda c: c.tn / (c.tn + c.fp),
    "npv": lambda c: c.tn / (c.tn + c.fn),
    "fpr": lambda c: c.fp / (c.tn + c.fp),
    "fnr": lambda c: c.fn / (c.tp + c.fn),
    "fdr": lambda c: c.fp / (c.tp + c.fp),
    "jaccard": lambda c: c.tp / (c.tp + c.fp + c.fn),
    "fowlkes_mallows": lambda c: c.tp / np.sqrt((c.tp + c.fp) * (c.tp + c.fn)),
    "informedness": lambda c: c.tp / (c.tp + c.fn) - c.fp / (c.tn + c.fp),
    "markedness": lambda c: c.tp / (c.tp + c.fp) - c.fn / (c.tn + c.fn),
}


def sample(classes):
    rng = np.random.default_rng(classes)
    y = rng.integers(0, classes, 300)
    p = np.where(rng.random(300) < 0.5, y, rng.integers(0, classes, 300))
    return pl.DataFrame({"g": np.arange(300) % 3, "y": y, "p": p, "w": rng.uniform(0.1, 3, 300)})


def check(frame, metric, reference, weight):
    for key, ours in frame.group_by("g").agg(metric).iter_rows():
        rows = frame.filter(g=key)
        w = rows["w"].to_numpy() if weight else None
        assert ours == pytest.approx(reference(rows["y"], rows["p"], sample_weight=w))


@weighted
@pytest.mark.parametrize("average", ["binary", "macro", "micro", "weighted"])
@pytest.mark.parametrize("name", FORMULAS)
def test_rates_follow_from_scikit_learns_counts(name, average, weight):
    def reference(y, p, sample_weight):
        cells = sk.multilabel_confusion_matrix(y, p, sample_weight=sample_weight).reshape(-1, 4)
        if average in ("binary", "micro"):
            return FORMULAS[name](Cells(*(cells[1] if average == "binary" else cells.sum(axis=0))))
        support = cells[:, 2:].sum(axis=1) if average == "weighted" else None
        return np.average(FORMULAS[name](Cells(*cells.T)), weights=support)

    frame = sample(2 if average == "binary" else 4)
    check(frame, getattr(P, name)("y", average=average, weight=weight), reference, weight)


@weighted
@pytest.mark.parametrize(
    ("name", "pick"),
    [
        ("positive_likelihood_ratio", lambda up, _: up),
        ("negative_likelihood_ratio", lambda _, down: down),
        ("diagnostic_odds_ratio", lambda up, down: up / down),
    ],
)
def test_likelihood_ratios_match_scikit_learn(name, pick, weight):
    def reference(y, p, sample_weight):
        return pick(*sk.class_likelihood_ratios(y, p, sample_weight=sample_weight))

    check(sample(2), getattr(P, name)("y", weight=weight), reference, weight)


@pytest.mark.parametrize("options", [{}, {"positive": 1}])
def test_an_abstention_is_neither_a_true_negative_nor_a_false_alarm(options):
    frame = pl.DataFrame({"y": [0, 0, 0, 0, 1, 1, 1], "p": [0, 0, 1, None, 1, 0, None]})
    expected = {"specificity": 2 / 4, "fpr": 1 / 4, "npv": 2 / 3, "fnr": 2 / 3, "jaccard": 1 / 4}
    ours = frame.select(**{name: getattr(P, name)("y", **options) for name in expected})
    assert ours.row(0, named=True) == pytest.approx(expected)
    macro = frame.select(P.specificity("y", average="macro", **options)).item()
    assert macro == pytest.approx((2 / 4 + 1 / 3) / 2)


def test_rates_with_nothing_to_divide_by_are_null():
    frame = pl.DataFrame({"y": [1, 1, 1], "p": [1, 1, 1], "w": [0.1, 0.2, 0.7]})
    names = ["specificity", "npv", "fpr", "informedness", "markedness", "cohen_kappa"]
    names += ["positive_likelihood_ratio", "negative_likelihood_ratio", "diagnostic_odds_ratio"]
    assert set(frame.select(getattr(P, name)("y", weight="w") for name in names).row(0)) == {None}


def test_classes_of_other_groups_add_no_true_negatives():
    frame = pl.DataFrame({"g": [0, 0, 1], "y": ["a", "b", "c"], "p": ["a", "a", "d"]})
    assert frame.eval.score(s=P.specificity("y", average="micro"), by="g")["s"].to_list() == [
        0.5,
        0,
    ]


@weighted
@pytest.mark.parametrize("classes", [None, [4, 0, 1, 2, 3]])
@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_cohen_kappa_matches_scikit_learn(weights, classes, weight):
    frame = sample(5).filter((pl.col("g") > 0) | ((pl.col("y") != 2) & (pl.col("p") != 2)))

    def reference(y, p, sample_weight):
        return sk.cohen_kappa_score(
            y, p, labels=classes, weights=weights, sample_weight=sample_weight
        )

    metric = P.cohen_kappa("y", weights=weights, classes=classes, weight=weight)
    check(frame, metric, reference, weight)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappa_takes_an_abstention_as_a_full_disagreement(weights):
    frame = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0, 0, 1, None]})
    assert frame.select(P.cohen_kappa("y", weights=weights)).item() == pytest.approx(1 - 2 / 5)


def test_weighted_kappa_needs_the_order_of_text():
    frame = pl.DataFrame({"y": ["low", "mid", "high"], "p": ["mid", "mid", "high"]})
    kappa = P.cohen_kappa("y", weights="linear")
    with pytest.raises(pe.InputError, match="classes="):
        frame.select(kappa)
    ordered = frame.cast({"y": pl.Enum(["low", "mid", "high"])})
    assert ordered.select(kappa).item() == pytest.approx(4 / 7)


def test_kappa_of_sleep_stages(shared_data):
    epochs = pl.read_parquet(shared_data / "dreem_sleep/epochs.parquet")
    expected = pl.read_parquet(shared_data / "dreem_sleep/recomputed_per_record.parquet")
    models = ["simplesleepnet", "deepsleepnet", "seqsleepnet", "chambon", "tsinalis"]
    kappa = pl.col(models).eval.cohen_kappa("consensus", weight="weight")
    ours = epochs.filter(pl.col("consensus") >= 0).eval.score(kappa, by="record")
    for model in models:
        theirs = expected.filter(rater=model).sort("record")["kappa"]
        np.testing.assert_allclose(ours[f"{model}_cohen_kappa"], theirs)


def test_expected_cost_prices_errors_and_abstentions():
    frame = pl.DataFrame({"y": list("aabbb"), "p": list("a?ab?"), "w": [1, 1, 2, 1, 5]})
    costs = {"a": {"b": 100, "?": 2}, "b": {"a": 7, "b": -1}}
    cost = P.expected_cost("y", costs=costs, abstain="?", abstention_cost=3, weight="w")
    assert frame.select(cost).item() == pytest.approx((2 + 14 - 1 + 15) / 10)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({0: {1: 1}}, "no price for abstaining where 'y' is 1"),
        ({1: {None: 1}}, "no price for predicting 1 where 'y' is 0"),
        ([[0, 1], [1, 0]], "must map each truth"),
        ({0: {1: float("nan")}}, "finite number"),
    ],
)
def test_expected_cost_refuses_an_incomplete_table(costs, message):
    with pytest.raises(pe.InputError, match=message):
        pl.DataFrame({"y": [0, 1], "p": [1, None]}).select(P.expected_cost("y", costs=costs))


def test_the_rest_is_priced_as_false_even_where_0_abstains():
    frame = pl.DataFrame({"y": [2, 2], "p": [1, 0]})
    cost = P.expected_cost("y", costs={True: {False: 5, None: 1}}, positive=2, abstain=0)
    assert frame.select(cost).item() == 3


@pytest.mark.parametrize(
    ("beta", "weight", "expected"),
    [(1e200, 1, 0.25), (1e154, 1, 0.25), (1e6, 1e299, 0.25), (1e-200, 1, 0.5), (0, 1, 0.5)],
)
def test_fbeta_runs_from_precision_to_recall_without_overflow(beta, weight, expected):
    frame = pl.DataFrame({"y": [1, 1, 1, 1, 0], "p": [1, 0, 0, 0, 1], "w": weight})
    assert frame.select(P.fbeta("y", beta=beta, weight="w")).item() == pytest.approx(expected)


@pytest.mark.parametrize("beta", [1e-200, 1e200])
@pytest.mark.parametrize("truth", [0, 1])
def test_fbeta_with_an_error_and_no_hit_is_zero(beta, truth):
    assert (
        pl.DataFrame({"y": [truth], "p": [1 - truth]}).select(P.fbeta("y", beta=beta)).item() == 0
    )
