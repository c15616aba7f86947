"""Units stay separate sequences however a metric of time is wrapped."""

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
