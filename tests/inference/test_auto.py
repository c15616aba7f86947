"""The default interval: its exact cases, its nulls, and its coverage in a quick study."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import polars_eval as pe
from benchmarks import coverage
from polars_eval.support import limits
from tests.catalogue_cases import CASES, sample

P = pl.col("p").eval
RECALL = P.recall("y")


def ends(frame, metric, unit=None, **options):
    return frame.eval.bootstrap(metric, unit=unit, **options).select("ci_low", "ci_high").row(0)


def hits(count, of):
    """Give independent positives, of which some are found, among as many negatives."""
    row = pl.int_range(2 * of)
    return pl.select(y=row < of, p=row < count)


@given(st.integers(2, 40).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_a_share_is_never_narrower_than_clopper_and_pearsons(case):
    exact = stats.binomtest(*case).proportion_ci()
    low, high = ends(hits(*case), RECALL, resamples=200)
    assert low <= exact.low + 1e-9
    assert high >= exact.high - 1e-9


@pytest.mark.parametrize(
    ("metric", "scale"),
    [
        (RECALL, 1),
        (RECALL * 100, 100),
        (pl.when("y").then("p").mean(), 1),
        (pe.define_metric(lambda y, p: y == p, name="hit", takes="label")("p", truth="known"), 1),
    ],
)
def test_eight_of_eight_is_the_exact_interval(metric, scale):
    frame = hits(8, 8).with_columns(known=pl.when("y").then(True))
    assert ends(frame, metric) == pytest.approx((scale * 0.025 ** (1 / 8), scale))


@pytest.mark.parametrize("days", [1, 7])
def test_no_alarm_is_the_exact_poisson_interval(days):
    at = pl.date_range(date(2024, 5, 1), date(2024, 5, 7), eager=True).to_frame("at")
    frame = pl.DataFrame({"home": [1, 2, 3], "y": False, "p": False}).join(at, how="cross")
    rate = P.detection_metrics("y", at="at").struct.field("false_positives_per_person_day")
    found = ends(frame, rate if days == 1 else rate * days, "home")
    assert found == pytest.approx((0, -days * np.log(0.025) / 21))


@pytest.mark.parametrize("summary", ["pooled", "mean", "median"])
@pytest.mark.parametrize(
    "name", ["accuracy", "f1", "mcc", "balanced_accuracy", "cohen_kappa", "roc_auc", "brier"]
)
def test_a_perfect_model_gets_no_point(name, summary):
    frame = pl.DataFrame({"u": np.arange(80) // 8, "y": [0, 1] * 40}).with_columns(
        p=pl.col("y") * 1.0
    )
    low, high = ends(frame, getattr(P, name)("y"), "u", summary=summary)
    assert 0.01 < high - low < 0.2


def test_an_ordinary_mean_gets_a_t_interval():
    values = stats.norm.ppf(np.arange(0.5, 12) / 12) + 9
    expected = stats.t.interval(0.95, 11, 9, stats.sem(values))
    found = ends(pl.DataFrame({"p": values, "y": 0}), P.mae("y"), resamples=50_000)
    assert found == pytest.approx(expected, abs=0.015)


def test_a_score_rests_on_the_units_that_inform_it():
    frame = pl.DataFrame({"u": np.arange(200) // 10}).with_columns(
        y=pl.int_range(200).is_in([0, 1, 2, 10]), p=pl.int_range(200) < 2
    )
    found = frame.eval.bootstrap(RECALL, P.accuracy("y"), P.precision("y"), unit="u")
    assert found["n_effective"].to_list() == [pytest.approx(1 / (0.75**2 + 0.25**2)), 20, 1]
    assert found["ci_low"].is_null().to_list() == [False, False, True]


@pytest.mark.parametrize(
    "extreme",
    [
        P.max_error("y"),
        P.max_error("y") * 2,
        pl.col("p").min(),
        pe.summarise("p").struct.field("max"),
    ],
)
def test_an_extreme_has_no_interval_but_a_mean_of_extremes_has(extreme):
    frame = pl.DataFrame({"u": np.arange(40) // 4, "y": 0, "p": np.arange(40.0)})
    assert ends(frame, extreme, "u") == (None, None)
    assert None not in ends(frame, extreme, "u", summary="mean")


@pytest.mark.parametrize(("units", "excludes"), [(2, None), (5, None), (6, True)])
def test_identical_differences_decide_nothing_in_under_six_units(units, excludes):
    frame = pl.DataFrame({"u": range(units), "y": 0, "a": 3, "b": 2})
    found = frame.eval.compare(pl.col("a", "b").eval.mae("y"), reference="a", unit="u")
    assert found["excludes_zero"].item() is excludes
    assert frame.select(pe.paired_difference("b", control="a")).item()["excludes_zero"] is excludes
    row = pl.int_range(100 * units)
    labels = pl.select(u=row // 100, y=True, a=row % 2 == 0, b=True)
    found = labels.eval.compare(pl.col("a", "b").eval.recall("y"), reference="a", unit="u")
    assert found["excludes_zero"].item() is bool(excludes)


def test_two_bad_days_do_not_stretch_an_interval_to_zero():
    misses = [2, 0, 2, 1, 2, 3, 2, 2, 3, 1, 190, 90, 4, 2, 2, 1, 1, 3, 1, 0, 3]
    rows = [(day, True, row >= missed) for day, missed in enumerate(misses) for row in range(500)]
    low, _ = ends(pl.DataFrame(rows, ["u", "y", "p"], orient="row"), RECALL, "u")
    assert 0.8 < low < 0.93


@pytest.mark.parametrize("case", [c for c in CASES if c.metric.returns != "list"], ids=str)
def test_an_interval_holds_its_estimate_whatever_the_order_of_rows(case):
    frame, given = sample(homes=8), {"within": "home"} if "within" in case.parameters else {}
    found, shuffled = (
        rows.eval.bootstrap(case.expression(**given), unit="home", resamples=100)
        for rows in (frame, frame.sample(fraction=1, shuffle=True, seed=0))
    )
    assert_frame_equal(found, shuffled, rel_tol=1e-6)
    assert found.select(pl.col("estimate").is_between("ci_low", "ci_high").all()).item()


@pytest.fixture(scope="module")
def many():
    random, rows = np.random.default_rng(0), 20_000
    y = random.random(rows) < 0.2
    score = random.normal(size=rows) + y
    return pl.DataFrame({"u": np.arange(rows) // 500, "y": y, "p": score}).sort("p")


@pytest.mark.parametrize(
    "metric",
    [
        P.roc_auc("y"),
        P.average_precision("y"),
        P.lift("y"),
        P.max_ks("y"),
        P.median_absolute_error("y"),
    ],
)
def test_pooling_nearby_rows_keeps_the_estimate_and_its_error(many, metric):
    pooled, exact = (
        many.eval.bootstrap(metric, unit="u", resamples=200, method=method).row(0, named=True)
        for method in ("auto", "percentile")
    )
    assert pooled["estimate"] == pytest.approx(exact["estimate"], rel=1e-12)
    assert pooled["std_error"] == pytest.approx(exact["std_error"], rel=0.1)


@pytest.mark.parametrize("rows", [limits.LOTS + 200, 20_000])
def test_dealing_sorted_rows_into_lots_keeps_the_error_of_a_mean_and_of_a_total(many, rows):
    frame = many.sample(rows, seed=0).sort("p").with_columns(pl.col("p") + 100)
    found = frame.eval.bootstrap(a=pl.col("p").mean(), b=pl.col("p").sum() / rows, unit=None)
    assert found["std_error"].to_list() == pytest.approx([stats.sem(frame["p"])] * 2, rel=0.1)
    assert found["n_effective"].to_list() == [rows, rows]


def days_of(values):
    first = date(2024, 1, 1)
    days = [first + timedelta(day) for day in range(len(values))]
    return pl.DataFrame({"day": days, "n": range(len(values)), "y": 0, "p": values})


WAVE = days_of(5 + np.sin(np.arange(240) / 12))


def test_dates_are_resampled_in_blocks_unless_told_otherwise():
    mae = P.mae("y")
    blocked, alone = ends(WAVE, mae, "day"), ends(WAVE, mae, "n")
    assert blocked[1] - blocked[0] > 3 * (alone[1] - alone[0])
    assert ends(WAVE, mae, pe.blocks("n")) == blocked
    assert ends(WAVE, mae, pe.blocks("day", 1)) == alone
    assert ends(WAVE, mae, "day", method="basic") == ends(WAVE, mae, "n", method="basic")


@pytest.mark.parametrize("method", ["auto", "percentile", "bca", "studentized"])
@pytest.mark.parametrize(
    "metric",
    [P.r2("n"), P.median_absolute_error("y"), P.ndcg("n"), pl.col("p").std(), P.max_error("y")],
)
def test_blocks_of_a_given_length_are_units_of_that_many_periods(metric, method):
    options = {"method": method, "resamples": 100}
    expected = ends(WAVE, metric, pl.col("n") // 25, **options)
    assert ends(WAVE, metric, pe.blocks("day", 25), **options) == pytest.approx(expected)


def test_each_score_and_each_group_has_its_own_blocks():
    noise = days_of(np.random.default_rng(0).random(240))
    both = pl.concat([WAVE.with_columns(g=0), noise.with_columns(g=1)])
    found = both.eval.bootstrap(P.mae("y"), P.mse("n"), unit="day", by="g").filter(metric="p_mae")
    assert found.select("ci_low", "ci_high").rows() == [
        pytest.approx(ends(each, P.mae("y"), "day")) for each in (WAVE, noise)
    ]


@pytest.mark.parametrize("method", ["auto", "percentile", "studentized"])
def test_crossed_factors_add_their_variances(method):
    random = np.random.default_rng(0)
    user, item = np.indices((30, 20)).reshape(2, -1)
    users, items = random.normal(size=30), random.normal(size=20)
    frame = pl.DataFrame({"user": user, "item": item, "p": users[user] + items[item]})
    unit, mean = pe.crossed("user", "item"), pl.col("p").mean()
    found = frame.eval.bootstrap(mean, unit=unit, method=method).row(0, named=True)
    assert found["std_error"] == pytest.approx(
        np.sqrt(users.var() / 30 + items.var() / 20), rel=0.05
    )
    assert found["n_effective"] == 20
    as_expression = frame.select(mean.eval.bootstrap(unit, method=method)).item()
    assert as_expression["ci_low"] == pytest.approx(found["ci_low"])


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: pe.blocks("day", 0), "length"),
        (lambda: pe.blocks(["a", "b"]), "column"),
        (lambda: pe.crossed("user"), "two factors"),
        (lambda: ends(WAVE, P.mae("y"), pe.crossed("n", "day"), strata="y"), "Leave one"),
    ],
)
def test_bad_units_name_the_fix(call, advice):
    with pytest.raises(pe.InputError, match=advice):
        call()


QUICK_CELLS = {
    ("8 or more ordinary units", "8 units"): (0.93, 1.7),
    ("2 to 7 units of like size", "2 units"): (0.92, 5),
    ("1 to 10 errors or events in all", "3 errors"): (0.92, 3),
    ("2 to 20 positives", "5 positives"): (0.92, 3),
    ("Two very bad units among twenty", ""): (0.86, 5),
    ("A log-normal loss, sigma 1", "30 units"): (0.92, 1.6),
    ("Calibration error", "perfect"): (0.9, np.inf),
    ("A year of days, autocorrelation up to 0.9", "r = 0.9"): (0.9, 1.6),
}


@pytest.mark.parametrize(
    "cell", [c for c in coverage.cells() if c[:2] in QUICK_CELLS], ids=lambda cell: cell.promise
)
def test_the_promise_holds_within_the_error_of_a_quick_study(cell):
    least, widest = QUICK_CELLS[cell[:2]]
    found, error = coverage.measure(cell, 300, resamples=200), 0.03
    assert found["covers"].min() >= least - error
    assert found["width"].max() <= widest * 1.1
    assert found["false"].max() <= 0.07 + error


def test_a_real_gain_is_found_nearly_as_often_as_by_a_t_test():
    ours, theirs = coverage.power(12, 500, resamples=400)
    assert ours >= theirs - 0.08


@pytest.mark.parametrize("metric", [pe.specificity, pe.fpr, pe.npv])
def test_a_rare_class_does_not_widen_an_average_that_rests_on_the_other_rows(metric):
    truth = np.append(np.arange(1_999) % 3, 3)
    frame = pl.DataFrame({"y": truth, "p": np.where(np.arange(2_000) % 10, truth, 0)})
    found = frame.eval.bootstrap(metric("p", truth="y", average="macro"), unit=None)
    assert 0 < (found["ci_high"] - found["ci_low"]).item() < 0.05
