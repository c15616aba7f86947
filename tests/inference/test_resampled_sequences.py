"""Units stay separate sequences however a metric of time is wrapped."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe

STEPS = pe.datasets.households(5, days=2, configs="full")
FIGURES = ["estimate", "ci_low", "ci_high"]


@pytest.mark.parametrize("within", [None, pl.col("at").dt.date()])
def test_arithmetic_on_a_timing_is_resampled_like_the_timing(within):
    timing = pe.transition_timing("reported", truth="truth", at="at", within=within)
    error = timing.struct.field("mean_absolute_error_seconds")
    options = {"unit": "household", "method": "percentile", "resamples": 100}
    plain, wrapped = (STEPS.eval.bootstrap(x=each, **options) for each in (error, error / 60))
    assert_frame_equal(wrapped.select(pl.col(FIGURES) * 60), plain.select(FIGURES))


@pytest.mark.parametrize("within", [None, "room"])
def test_a_number_of_person_days_is_per_unit_under_arithmetic(within):
    random = np.random.default_rng(0)
    flags = dict(zip(["y", "a", "b"], random.random((3, 100)) < 0.3, strict=True))
    step = np.arange(100)
    rows = pl.DataFrame({"home": step // 20, "at": step % 20, "room": step % 2, **flags})
    options = {"unit": "home", "resamples": 100, "method": "percentile"}

    def rate(*alerts):
        found = pl.col(*alerts).eval.detection_metrics(
            "y", at="at", max_delay=2, person_days=10, within=within
        )
        return found.struct.field("false_positives_per_person_day")

    def ends(result):
        return result.select("ci_low", "ci_high").to_numpy()

    one, two = rate("a"), rate("a", "b")
    expected = pytest.approx(ends(pe.bootstrap(rows, one, **options)))
    assert ends(pe.bootstrap(rows, one * 1, **options)) == expected
    assert ends(rows.select((one * 1).eval.bootstrap(**options).struct.unnest())) == expected
    plain, scaled = (pe.compare(rows, rate=m, reference="a", **options) for m in (two, two * 1))
    assert ends(scaled) == pytest.approx(ends(plain))


def test_rows_are_not_resampled_for_a_time_metric_under_arithmetic():
    rows = pl.DataFrame({"at": [0, 1], "y": [True, False], "a": [False, True], "b": True})
    one, two = (
        pe.detection_metrics(alerts, changed="y", at="at", max_delay=2).struct.field("recall") * 100
        for alerts in (pl.col("a"), pl.col("a", "b"))
    )
    with pytest.raises(pe.InputError, match="single rows are no sequences"):
        pe.bootstrap(rows, one, unit=None)
    with pytest.raises(pe.InputError, match="single rows are no sequences"):
        pe.compare(rows, two, reference="a", unit=None)
