"""Terms that Polars aggregates give the numbers, and the errors, that `score` gives."""

import math
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_eval as pe
from tests.catalogue_cases import assert_same

REGRESSION = [
    pe.mse, pe.mae, pe.max_error, pe.median_absolute_error, pe.bias, pe.mape, pe.smape, pe.wape,
    pe.r2, pe.explained_variance, pe.huber, pe.pinball, pe.regression_metrics,
]  # fmt: skip
BINARY = [pe.accuracy, pe.selective_accuracy, pe.f1, pe.specificity, pe.mcc, pe.cohen_kappa]
ENGINES = ["streaming", "in-memory"]


def column(dtype, *values):
    """Mostly the first values, so that a fair share of the frames has no bad one."""
    picks = st.lists(st.sampled_from([*values[:3] * 12, None, None, None, *values]), min_size=8)
    return picks.map(lambda picked: pl.Series(picked[:8], dtype=dtype))


FLOATS = st.sampled_from([pl.Float64, pl.Float32])
NUMBERS = st.one_of(
    FLOATS.flatmap(lambda dtype: column(dtype, 0.0, 2.5, -7.0, math.nan, math.inf, -math.inf)),
    column(pl.UInt8, 0, 3, 255),
)
FLAGS = st.one_of(column(pl.Boolean, True, False), column(pl.Int8, 0, 1, 1, -1))
PROBABILITIES = FLOATS.flatmap(lambda dtype: column(dtype, 0.25, 0.5, 1 + 1e-7, -0.5, math.nan))
WEIGHTS = st.none() | column(pl.Float64, 0.0, 0.5, 3.0, -1.0, math.nan)


def assert_agree(metric, prediction, truth, weights, **options):
    frame = pl.DataFrame({"g": [0, 0, 0, 0, 0, 1, 1, 2], "p": prediction, "y": truth})
    if weights is not None:
        frame, options = frame.with_columns(w=weights), options | {"weight": "w"}
    expr = metric("p", truth="y", **options)
    query = frame.lazy().group_by("g").agg(expr).sort("g").unnest(pl.selectors.struct())
    try:
        expected = frame.eval.score(expr, by="g")
    except pe.InputError:
        expected = None
    for engine in ENGINES:
        if expected is not None:
            assert_same(query.collect(engine=engine), expected)
            continue
        with pytest.raises(pe.InputError) as refusal:
            query.collect(engine=engine)
        name, value = re.search(r"column '(\w)' holds ([\w.-]*\w)", str(refusal.value)).groups()
        held = {str(each).lower() for each in frame[name]}
        assert value.lower() in held


@pytest.mark.parametrize("metric", REGRESSION)
@given(NUMBERS, NUMBERS, WEIGHTS)
def test_errors_of_numbers_agree(metric, prediction, truth, weights):
    assert_agree(metric, prediction, truth, weights)


@pytest.mark.parametrize("metric", BINARY)
@given(PROBABILITIES, FLAGS, WEIGHTS, st.sampled_from([0, 0.5, 1]))
def test_thresholded_probabilities_agree(metric, prediction, truth, weights, threshold):
    assert_agree(metric, prediction, truth, weights, threshold=threshold)


@given(FLAGS, FLAGS, WEIGHTS, st.sampled_from([None, -1]))
def test_binary_labels_agree(prediction, truth, weights, abstain):
    assert_agree(pe.f1, prediction, truth, weights, abstain=abstain)


@given(PROBABILITIES, FLAGS, WEIGHTS)
def test_brier_agrees(prediction, truth, weights):
    assert_agree(pe.brier, prediction, truth, weights)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("metric", REGRESSION)
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("name", ["p", "y"])
def test_the_column_and_the_value_are_named(name, value, metric, engine):
    frame = pl.LazyFrame({"g": [0, 0, 1], "p": [1.0, 2.0, 3.0], "y": [0.0, 2.0, 5.0]})
    query = frame.with_columns(pl.Series(name, [value, 1, 1])).group_by("g")
    with pytest.raises(pe.InputError, match=f"(?i)column '{name}' holds {value}"):
        query.agg(metric("p", truth="y")).collect(engine=engine)


def test_huge_values_that_are_finite_are_not_blamed():
    frame = pl.DataFrame({"p": [1e308, 1e308], "y": [1e308, 1e308], "z": [0.0, 1e200]})
    assert frame.select(pe.mae("p", truth="y")).item() == 0
    assert frame.select(pe.mse("z", truth=pl.col("z") * 2)).item() == math.inf


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_nan_in_a_skipped_row_does_not_hide_the_column_at_fault(value, engine):
    frame = pl.LazyFrame({"p": [math.nan, 1.0, 2.0], "y": [None, value, 2.0]})
    with pytest.raises(pe.InputError, match=f"(?i)column 'y' holds {value}"):
        frame.select(pe.mse("p", truth="y")).collect(engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("origin", [1e9, 1e9 + 31.995, -1e9, 2.0**30, 65 * 2.0**24, 1.0, 1e100])
@pytest.mark.parametrize("span", [1e-11, 1e-7, 1e-2])
def test_the_variance_of_a_drift_is_right_wherever_it_lies(span, origin, engine):
    values = origin * (1 + span * np.linspace(-0.4, 0.6, 200_000))
    frame = pl.LazyFrame({"g": [0] * len(values) + [1], "y": [*values, None]})
    summaries = frame.group_by("g").agg(pe.summarise("y")).sort("g").collect(engine=engine)
    deviations = summaries["y_summarise"].struct.field("sd").to_list()
    assert deviations == [pytest.approx(np.std(values - origin, ddof=1), rel=1e-7, abs=0), None]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("weight", [None, pl.lit(2)])
def test_exploded_inputs_count_their_values_rather_than_the_rows(weight, engine):
    frame = pl.LazyFrame({"g": [0, 1], "p": [[1.0, 2.0, 6.0], [4.0]], "y": [[0.0] * 3, [0.0]]})
    mae = pe.mae(pl.col("p").explode(), truth=pl.col("y").explode(), weight=weight)
    assert frame.select(mae).collect(engine=engine).item() == 3.25
    grouped = frame.group_by("g").agg(mae).sort("g").collect(engine=engine)
    assert grouped["p_mae"].to_list() == [3, 4]


def test_literals_are_scored_without_a_frame():
    truth = pl.lit(pl.Series([1.0, 2.0, 6.0]))
    assert pl.select(pe.mae(pl.lit(0), truth=truth)).item() == 3
    assert pl.select(pe.wape(truth * 2, truth=truth)).item() == 100
    assert pl.select(pe.mae(pl.lit(0), truth=pl.lit(2))).item() == 2


def test_constant_labels_are_scored_in_every_group():
    f1 = pe.f1(pl.lit(True), truth=pl.lit(True))
    assert pl.DataFrame({"g": [0, 0, 1]}).group_by("g").agg(f1)[:, 1].to_list() == [1, 1]
