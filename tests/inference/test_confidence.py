"""Interval methods, held to SciPy and to their definitions on the same draws."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import polars_eval as pe
from polars_eval.inference import designs

METHODS = ["percentile", "basic", "bca", "expanded", "studentized"]
MAE = pe.mae("x", truth=pl.lit(0))


def draws(n, resamples=2000, seed=0):
    return np.random.default_rng(seed).integers(0, n, (resamples, n))


def skewed(n):
    return np.random.default_rng(n).lognormal(size=n)


def ends(frame, metric=MAE, unit=None, **options):
    return pe.bootstrap(pl.DataFrame(frame), metric, unit=unit, **options).row(0)[2:4]


def expanded(values, n, freedom):
    tail = stats.norm.cdf(np.sqrt(n / freedom) * stats.t.ppf(0.025, freedom))
    return np.quantile(values, [tail, 1 - tail])


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
@pytest.mark.parametrize(
    ("metric", "statistic"),
    [(MAE, np.mean), (pe.summarise("x").struct.field("sd"), stats.tstd)],
    ids=["mean", "sd"],
)
def test_classic_methods_are_scipys(method, metric, statistic):
    x = skewed(25)
    theirs = stats.bootstrap(
        (x,), statistic, n_resamples=999, confidence_level=0.9, method=method, rng=7
    )
    options = {"resamples": 999, "confidence": 0.9, "method": method, "seed": 7}
    ours = pe.bootstrap(pl.DataFrame({"x": x}), metric, unit=None, **options)
    assert ours.row(0)[2:5] == pytest.approx([*theirs.confidence_interval, theirs.standard_error])


def test_bca_beyond_the_full_jackknife_stays_close_to_it(monkeypatch):
    frame = {"x": skewed(1500)}
    in_sets = ends(frame, method="bca")
    monkeypatch.setattr(designs, "JACKKNIFE_UNITS", 1500)
    one_by_one = ends(frame, method="bca")
    assert in_sets != one_by_one
    assert in_sets == pytest.approx(one_by_one, rel=2e-3)


def test_expanded_percentiles_follow_hesterberg():
    x = skewed(9)
    assert ends({"x": x}, method="expanded") == pytest.approx(expanded(x[draws(9)].mean(1), 9, 8))


@pytest.mark.parametrize("strata", [[12], [5, 7]])
def test_studentized_is_bootstrap_t_for_a_ratio_and_no_narrower_than_expanded(strata):
    x, sizes = skewed(12) + 5, np.random.default_rng(0).integers(1, 9, 12)
    bounds = np.cumsum([0, *strata])
    low, high = np.repeat(bounds[:-1], strata), np.repeat(bounds[1:], strata)

    def mean_and_error(drawn):
        values, weights = x[drawn], sizes[drawn] / sizes[drawn].sum(axis=1, keepdims=True)
        mean = (values * weights).sum(axis=1)
        parts = np.split(weights * (values - mean[:, None]), bounds[1:-1], axis=1)
        return mean, np.sqrt(sum(part.var(axis=1) * part.shape[1] for part in parts))

    mean, error = mean_and_error(np.arange(12)[None])
    means, errors = mean_and_error(np.random.default_rng(0).integers(low, high, (2000, 12)))
    textbook = mean - error * np.quantile((means - mean) / errors, [0.975, 0.025])
    floor = expanded(means, 12, 12 - len(strata))
    assert textbook[1] > floor[1]
    columns = {"x": x, "home": np.arange(12), "site": low}
    frame = {name: np.repeat(values, sizes) for name, values in columns.items()}
    ours = ends(frame, unit="home", strata="site", method="studentized")
    assert ours == pytest.approx([min(textbook[0], floor[0]), textbook[1]])


@pytest.mark.parametrize(("units", "summary"), [(11, "median"), (300, "mean")])
def test_medians_and_many_units_are_not_studentized(units, summary):
    frame = {"x": skewed(units)}
    both = (ends(frame, summary=summary, method=each) for each in ("studentized", "expanded"))
    assert len(set(both)) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("summary", ["pooled", "mean", "median"])
def test_constant_data_gives_a_point(method, summary):
    frame = pl.DataFrame({"x": 0.1, "home": [1, 2, 2, 3, 3, 3, 4]})
    _, estimate, low, high, error, *_ = frame.eval.bootstrap(
        MAE, unit="home", method=method, summary=summary
    ).row(0)
    assert estimate == low == high == pytest.approx(0.1)
    assert error == 0


@given(
    st.lists(st.lists(st.booleans(), min_size=1, max_size=5), min_size=2, max_size=7),
    st.sampled_from(METHODS),
    st.sampled_from(["pooled", "mean", "median"]),
)
def test_intervals_are_ordered_and_stay_in_range(homes, method, summary):
    frame = pl.DataFrame({"hit": homes}).with_row_index("home").explode("hit", empty_as_null=False)
    accuracy = pe.accuracy("hit", truth=pl.lit(True))
    low, high = ends(frame, accuracy, "home", method=method, summary=summary, resamples=100)
    assert 0 <= low <= high <= 1


@pytest.mark.parametrize("method", METHODS)
def test_an_infinite_score_is_a_value(method):
    frame = {"x": [1.0, 2, 3, 4, 5, np.inf]}
    result = pl.DataFrame(frame).eval.bootstrap(
        pl.col("x").max(), unit=None, summary="mean", method=method
    )
    assert result.select("estimate", "ci_high", "n_undefined").row(0) == (np.inf, np.inf, 0)


@pytest.mark.parametrize("method", ["studentized", "bca"])
@pytest.mark.parametrize("summary", ["pooled", "mean", "median"])
def test_rounding_does_not_move_an_interval(method, summary):
    """In tenths, many units tie with the estimate but for rounding, which row order changes."""
    random = np.random.default_rng(1)
    unit = np.repeat(np.arange(1200), 5)
    y, old, new = random.integers(0, 9, len(unit)), *random.integers(-2, 3, (2, len(unit)))
    rows = pl.DataFrame(
        {"g": unit // 6, "unit": unit, "y": y / 10, "old": (y + old) / 10, "new": (y + new) / 10}
    )
    options = {"unit": "unit", "by": "g", "summary": summary, "method": method, "resamples": 100}

    def ends(frame):
        mae = pl.col("old", "new").eval.mae("y")
        found = (
            pe.bootstrap(frame, mae, **options),
            pe.compare(frame, mae, reference="old", **options),
        )
        return np.vstack([each.select("ci_low", "ci_high").to_numpy() for each in found])

    assert ends(rows.sample(fraction=1, shuffle=True, seed=1)) == pytest.approx(
        ends(rows), abs=1e-9
    )


def test_a_pooled_median_has_an_interval_in_proportion():
    random = np.random.default_rng(1)
    unit = np.repeat(np.arange(2400), random.integers(3, 30, 2400))
    values = 100 + random.normal(size=len(unit)) + random.normal(size=2400)[unit]
    rows = pl.DataFrame({"g": unit // 8, "unit": unit, "y": 0, "p": values})
    median = pe.median_absolute_error("p", truth="y")
    default, expanded = (
        pe.bootstrap(rows, median, unit="unit", by="g", resamples=300, method=method)
        .select(pl.col("ci_high") - pl.col("ci_low"))
        .to_series()
        for method in ("studentized", "expanded")
    )
    assert (default / expanded).max() < 5
