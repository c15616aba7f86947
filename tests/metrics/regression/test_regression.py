"""Regression and forecast metrics against scikit-learn, exact arithmetic and worked cases."""

import math
import statistics
from decimal import Decimal, localcontext
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import polars_eval as pe

p = pl.col("p").eval
POWERS = (-1.5, 0, 1, 1.5, 1.99, 2, 3)


def value(expr, **columns):
    return pl.DataFrame(columns).select(expr).item()


def averaged(loss):
    return lambda y, p, sample_weight: np.average(loss(y, p), weights=sample_weight)


def wape(y, p, sample_weight):
    mean = partial(np.average, weights=sample_weight)
    return 100 * mean(abs(p - y)) / mean(abs(y))


def huber(y, p):
    return np.where(abs(p - y) <= 0.7, (p - y) ** 2 / 2, 0.7 * (abs(p - y) - 0.35))


REFERENCES = [
    ("mse", {}, sk.mean_squared_error),
    ("rmse", {}, sk.root_mean_squared_error),
    ("mae", {}, sk.mean_absolute_error),
    ("max_error", {}, lambda y, p, **_: sk.max_error(y, p)),
    ("median_absolute_error", {}, sk.median_absolute_error),
    ("r2", {}, sk.r2_score),
    ("explained_variance", {}, sk.explained_variance_score),
    ("mape", {}, lambda y, p, **w: 100 * sk.mean_absolute_percentage_error(y, p, **w)),
    ("msle", {}, sk.mean_squared_log_error),
    ("rmsle", {}, sk.root_mean_squared_log_error),
    ("pinball", {"alpha": 0.8}, partial(sk.mean_pinball_loss, alpha=0.8)),
    ("d2_pinball", {"alpha": 0.8}, partial(sk.d2_pinball_score, alpha=0.8)),
    ("d2_absolute_error", {}, sk.d2_absolute_error_score),
    ("mean_poisson_deviance", {}, sk.mean_poisson_deviance),
    ("mean_gamma_deviance", {}, sk.mean_gamma_deviance),
    *(
        ("mean_tweedie_deviance", {"power": q}, partial(sk.mean_tweedie_deviance, power=q))
        for q in POWERS
    ),
    *(("d2_tweedie", {"power": q}, partial(sk.d2_tweedie_score, power=q)) for q in POWERS),
    ("bias", {}, averaged(lambda y, p: p - y)),
    ("smape", {}, averaged(lambda y, p: 200 * abs(p - y) / (abs(y) + abs(p)))),
    ("wape", {}, wape),
    ("mase", {"scale": 2.5}, averaged(lambda y, p: abs(p - y) / 2.5)),
    ("huber", {"delta": 0.7}, averaged(huber)),
    ("log_cosh", {}, averaged(lambda y, p: np.log(np.cosh(p - y)))),
]
every_metric = pytest.mark.parametrize(("name", "options", "reference"), REFERENCES)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    truth = rng.gamma(3, 2, 300)
    columns = {"y": truth, "p": truth * rng.lognormal(0, 0.3, 300), "w": rng.integers(0, 4, 300)}
    holed = [pl.Series(k, v).scatter(rng.choice(300, 20), None) for k, v in columns.items()]
    return pl.DataFrame(holed).with_columns(g=rng.integers(0, 3, 300))


@every_metric
@pytest.mark.parametrize("weight", [None, "w"])
def test_groups_agree_with_the_reference(frame, name, options, reference, weight):
    expected = []
    for part in frame.sort("g").partition_by("g"):
        rows = part.drop_nulls(["y", "p"]).filter(pl.col("w") > 0 if weight else True)
        weights = rows["w"].to_numpy() if weight else None
        expected.append(
            reference(rows["y"].to_numpy(), rows["p"].to_numpy(), sample_weight=weights)
        )
    expr = getattr(p, name)("y", weight=weight, **options)
    for result in (frame.group_by("g").agg(expr).sort("g"), pe.score(frame, expr, by="g")):
        assert result[f"p_{name}"].to_list() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("name", "options"), [each[:2] for each in REFERENCES])
def test_only_scored_rows_are_checked(name, options):
    expr = getattr(p, name)("y", **options)
    for bad, message in ((math.nan, "fill_nan"), (math.inf, "finite")):
        with pytest.raises(pe.InputError, match=f"{name}: column 'p'.*{message}"):
            value(expr, y=[1.0, 2.0], p=[1.0, bad])
        with pytest.raises(pe.InputError, match=f"{name}: column 'y'.*{message}"):
            value(expr, y=[1.0, bad], p=[1.0, 2.0])
    clean = value(expr, y=[1.0, 3.0], p=[2.0, 2.5])
    assert value(expr, y=[1.0, None, 3.0, -math.inf], p=[2.0, math.nan, 2.5, None]) == clean
    assert value(expr, y=[1.0, None], p=[None, 1.0]) is None
    with pytest.raises(pe.InputError, match="where numbers belong"):
        pl.LazyFrame({"y": ["1"], "p": [1]}).select(expr).collect_schema()


def test_narrow_integers_do_not_wrap():
    columns = {"y": [3, 200, 40, 9], "p": [10, 100, 60, 9]}
    assert pl.DataFrame(columns).cast(pl.UInt8).select(p.mse("y")).item() == 2612.25


def test_numerator_and_denominator_see_the_same_rows():
    columns = {"y": [1, 2, 3, None], "p": [1, 3, None, 4]}
    assert value(p.mae("y"), **columns) == 0.5
    assert value(p.wape("y"), **columns) == pytest.approx(100 / 3)
    assert value(p.r2("y"), **columns) == -1


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_constant_truth_leaves_nothing_to_explain(weight):
    scores = [p.r2, p.explained_variance, p.d2_absolute_error, partial(p.d2_tweedie, power=1)]
    for score in scores:
        columns = {"y": [0.1] * 3, "p": [0.2, 0.1, 0.3], "w": [0.3, 0.7, 1.1]}
        assert value(score("y", weight=weight), **columns) is None


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_large_offset_cancels_no_digits(weight):
    small = pl.DataFrame({"y": [1.0, 2, 3, 6.5], "p": [1.0, 3, 3.25, 4], "w": [1, 2, 1, 3]})
    large = small.with_columns(pl.col("y", "p") + 1e9)
    r2, mse = small.select(p.r2("y", weight=weight), p.mse("y", weight=weight)).row(0)
    assert large.select(p.r2("y", weight=weight)).item() == pytest.approx(r2, rel=1e-7)
    assert large.select(p.msle("y", weight=weight)).item() * 1e18 == pytest.approx(mse, rel=1e-7)
    for power in POWERS:
        d2 = large.select(p.d2_tweedie("y", power=power, weight=weight)).item()
        assert d2 == pytest.approx(r2, rel=1e-7)


@given(st.sampled_from(POWERS), st.floats(-30, 30), st.floats(-12, 1.5), st.sampled_from([-1, 1]))
def test_deviance_matches_exact_arithmetic(power, log_size, digits, sign):
    prediction = math.exp(log_size)
    truth = prediction * math.exp(sign * 10**digits)
    with localcontext(prec=100):
        y, m, q = Decimal(truth), Decimal(prediction), Decimal(power)
        if power == 1:
            half = y * (y / m).ln() - y + m
        elif power == 2:
            half = (m / y).ln() + y / m - 1
        else:
            half = (
                y ** (2 - q) / (1 - q) / (2 - q)
                - y * m ** (1 - q) / (1 - q)
                + m ** (2 - q) / (2 - q)
            )
    found = value(p.mean_tweedie_deviance("y", power=power), y=[truth], p=[prediction])
    assert found == pytest.approx(float(2 * half), rel=1e-9, abs=0)


@pytest.mark.parametrize(("power", "lowest"), [(-1, -2.0), (1, 0.0), (1.5, 0.0), (1.99, 0.0)])
def test_deviance_at_the_edge_of_its_domain(power, lowest):
    truth, prediction = [lowest, 0.0, 5.0], [0.5, 2.0, 4.0]
    found = value(p.mean_tweedie_deviance("y", power=power), y=truth, p=prediction)
    assert found == pytest.approx(sk.mean_tweedie_deviance(truth, prediction, power=power))
    assert value(p.d2_tweedie("y", power=power), y=[lowest, 0.0], p=[1, 2]) is None


@pytest.mark.parametrize(
    ("expr", "truth", "prediction", "message"),
    [
        (p.mean_poisson_deviance("y"), -1, 1, "'y' holds -1.*at least 0"),
        (p.mean_poisson_deviance("y"), 1, 0, "'p' holds 0.*above 0"),
        (p.mean_gamma_deviance("y"), 0, 1, "'y' holds 0.*above 0"),
        (p.d2_tweedie("y", power=-1), 1, -3, "'p' holds -3"),
        (p.msle("y"), -1, 1, "'y' holds -1.*above -1"),
        (p.rmsle("y"), 1, -2, "'p' holds -2.*above -1"),
        (p.mase("y", scale="y"), -2, 1, "'y' holds -2.*not negative"),
        (p.interval_score("y", upper="y"), 1, 2, "'p' holds 2.*upper bound in 'y' is only 1"),
    ],
)
def test_values_outside_the_domain_are_refused(expr, truth, prediction, message):
    with pytest.raises(pe.InputError, match=message):
        value(expr, y=[1, truth], p=[1, prediction])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mean_tweedie_deviance", {"power": 0.5}, "no Tweedie"),
        ("pinball", {"alpha": 90}, "pass 0.9"),
        ("huber", {"delta": 0}, "above 0"),
        ("interval_score", {"upper": "u", "confidence": 1}, "strictly between"),
        ("mase", {}, "give one of"),
        ("mase", {"scale": 1, "naive": "last"}, "give one of"),
        ("mase", {"scale": -1}, "`scale` must be"),
    ],
)
def test_bad_options_are_refused_at_once(name, options, message):
    with pytest.raises(pe.InputError, match=f"{name}: .*{message}"):
        getattr(p, name)("y", **options)


@given(st.lists(st.lists(st.integers(-4, 4) | st.integers(-999, 999), min_size=1), min_size=1))
def test_medians_of_odd_even_and_tied_groups(groups):
    frame = pl.DataFrame({"p": groups, "y": 0}).with_row_index("g").explode("p")
    found = pe.score(frame, p.median_absolute_error("y"), by="g")["p_median_absolute_error"]
    assert found.to_list() == [statistics.median(map(abs, group)) for group in groups]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("name", ["median_absolute_error", "d2_absolute_error", "r2"])
def test_resampled_tallies_equal_gathered_rows(frame, name, weight):
    expr = getattr(p, name)("y", weight=weight)
    frame = frame.with_columns(unit=pl.int_range(pl.len()) % 7)
    options = {"unit": "unit", "resamples": 100, "method": "percentile"}
    result = pe.bootstrap(frame, tallied=expr, gathered=expr * 1, **options)
    tallied, gathered = result.select("estimate", "ci_low", "ci_high").rows()
    assert tallied == pytest.approx(gathered)


def test_percentages_of_zero():
    assert value(p.mape("y"), y=[0.0, 1e-10, -4.0], p=[5, 5, -3]) == 25
    assert value(p.mape("y"), y=[0, 0], p=[1, 2]) is None
    assert value(p.wape("y"), y=[0, 0], p=[1, 2]) is None
    assert value(p.smape("y"), y=[0, 0], p=[0, 2]) == 100


def test_log_cosh_of_tiny_and_huge_errors():
    assert value(p.log_cosh("y"), y=[0], p=[1e-9]) == pytest.approx(5e-19, rel=1e-12, abs=0)
    assert value(p.log_cosh("y"), y=[1e4], p=[0]) == pytest.approx(1e4 - math.log(2), rel=1e-14)


def test_mase_scales_each_series_by_its_own_training_error():
    columns = {"y": [10, 20, 300, 7], "p": [11, 17, 350, 0]}
    assert value(p.mase("y", scale="s"), **columns, s=[2, 2, 50, None]) == 1
    assert value(p.mase("y", scale="s"), **columns, s=[2, 2, 50, 0]) is None


def test_mase_against_a_naive_forecast_of_the_same_rows():
    expr = p.mase("y", naive=pl.col("y").shift())
    assert value(expr, y=[1, 3, 7], p=[100, 4, 5]) == 0.5
    assert value(expr, y=[2, 2, 2], p=[1, 2, 3]) is None


def test_intervals():
    columns = {"y": [0, 2, 7, 3], "p": [1, 2, 1, 0], "u": [3, 2, 4, None], "w": [1, 2, 1, 1]}
    assert value(p.interval_coverage("y", upper="u"), **columns) == pytest.approx(1 / 3)
    assert value(p.interval_coverage("y", upper="u", weight="w"), **columns) == 0.5
    score = p.interval_score("y", upper="u", confidence=0.8)
    assert value(score, **columns) == pytest.approx((2 + 10 + 0 + 3 + 30) / 3)


def test_the_bundle_holds_the_metrics_of_its_names(frame):
    bundle = frame.select(p.regression_metrics("y", n_params=3, weight="w")).item()
    labelled = frame.filter(pl.col("y").is_not_null(), pl.col("w") > 0)
    assert (bundle.pop("n"), bundle.pop("n_missing")) == (
        labelled["p"].count(),
        labelled["p"].null_count(),
    )
    plain, charged = (
        ["mse", "rmse", "mae", "r2", "max_error", "mape"],
        ["aic", "aicc", "bic", "hqc", "mdl"],
    )
    assert list(bundle) == [*plain[:4], "adjusted_r2", *plain[4:], *charged]
    for name, found in bundle.items():
        options = {} if name in plain else {"n_params": 3}
        alone = frame.select(getattr(p, name)("y", weight="w", **options)).item()
        assert found == pytest.approx(alone)
    without = frame.select(p.regression_metrics("y")).item()
    assert [name for name in without if without[name] is None] == ["adjusted_r2", *charged]


@given(st.lists(st.none() | st.integers(-1000, 1000), max_size=8))
def test_summarise_agrees_with_the_standard_library(values):
    known = [each for each in values if each is not None]
    expected = {
        "mean": statistics.mean(known) if known else None,
        "sd": statistics.stdev(known) if len(known) > 1 else None,
        "min": min(known, default=None),
        "max": max(known, default=None),
        "n": len(known),
    }
    assert value(p.summarise(), p=pl.Series(values, dtype=pl.Int16)) == pytest.approx(expected)


def test_summarise_of_a_constant_is_exact():
    assert value(p.summarise(), p=[0.1] * 3) == {
        "mean": 0.1,
        "sd": 0,
        "min": 0.1,
        "max": 0.1,
        "n": 3,
    }


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("metric", [pe.r2, pe.explained_variance])
@pytest.mark.parametrize(("origin", "span"), [(1e9, 0.01), (-1.7e9 - 0.3, 0.01), (1e50, 1e50)])
def test_a_slow_drift_far_from_zero_keeps_its_variance(origin, span, metric, engine):
    truth = origin + np.linspace(0, span, 100_000)
    errors = np.resize([span / 7, -span / 7], len(truth))
    frame = pl.LazyFrame({"y": truth, "p": truth + errors}).with_columns(g=pl.col("y") > 0)
    expected = 1 - np.var(truth + errors - truth) / np.var(truth - origin)
    for query in frame.select, frame.group_by("g").agg:
        result = query(score=metric("p", truth="y")).collect(engine=engine)
        assert result["score"].item() == pytest.approx(expected, rel=1e-7)
