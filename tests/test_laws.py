"""Laws that hold for every metric. Declaring a metric is enough to have it tested here."""

import inspect
import math
import pickle

import polars as pl
import pytest

import polars_eval as pe
from polars_eval.expressions.catalogue import METRICS
from tests.catalogue_cases import CASES, assert_same, sample

FRAME = sample()
WEIGHTED = [case for case in CASES if "weight" in case.parameters]

# Where the number of rows enters, weights are not repeats.
COUNTS_ROWS = {"adjusted_r2", "press", "loo_mse", "cv_mse", "classification_ic"}
COUNTS_ROWS |= {"aic", "aicc", "bic", "hqc", "mdl", "information_criterion"}
BY_REPEATS = {"population_stability_index"}  # Its quantiles interpolate between repeats.
ROW_COUNT_FIELDS = COUNTS_ROWS | {"n", "n_missing"}


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


def grouped(frame, expr, **options):
    return frame.lazy().group_by("home").agg(expr).sort("home").collect(**options)


def opened(frame):
    """Lay out a bundle as `score` does."""
    return frame.unnest(pl.selectors.struct())


def as_floats(dtype):
    if dtype == pl.Struct:
        return pl.Struct({field.name: as_floats(field.dtype) for field in dtype.fields})
    if dtype == pl.List:
        return pl.List(as_floats(dtype.inner))
    return pl.Float64 if dtype.is_integer() else dtype


def without_row_counts(frame):
    frame = opened(frame).drop(ROW_COUNT_FIELDS, strict=False)
    return frame.cast({name: as_floats(dtype) for name, dtype in frame.schema.items()})


@over(CASES)
def test_every_interface_gives_the_same_numbers(case):
    expr = case.expression()
    expected = pl.concat(
        part.select(pl.col("home").first(), expr)
        for part in FRAME.sort("home").partition_by("home")
    )
    assert_same(FRAME.group_by("home").agg(expr).sort("home"), expected)
    assert_same(grouped(FRAME, expr, engine="streaming"), expected)
    assert_same(grouped(FRAME, expr, engine="in-memory"), expected)
    assert_same(FRAME.select("home", expr.over("home")).unique("home").sort("home"), expected)
    assert_same(FRAME.eval.score(expr, by="home"), opened(expected))
    assert_same(FRAME.lazy().eval.score(expr, by="home").collect(), opened(expected))
    assert_same(FRAME.lazy().select(expr).collect(engine="streaming"), FRAME.select(expr))
    assert FRAME.lazy().group_by("home").agg(expr).collect_schema() == expected.schema


@over(CASES)
def test_windows_in_time_are_groups_like_any_other(case):
    expr, frame = case.expression(), FRAME.head(40)
    expected = frame.tail(20).select(expr)
    assert_same(frame.rolling("at", period="20d").agg(expr).drop("at").tail(1), expected)
    windows = frame.group_by_dynamic("at", every="20d", start_by="datapoint").agg(expr)
    assert_same(windows.drop("at").tail(1), expected)


@over(CASES)
def test_row_order_chunks_and_slices_change_nothing(case):
    expr = case.expression()
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=1)
    padded = pl.concat([sample(3, seed=2), shuffled], rechunk=True).slice(3)
    chunked = pl.concat(padded.iter_slices(37), rechunk=False)
    for frame in padded, chunked:
        assert_same(grouped(frame, expr), grouped(FRAME, expr))
        assert_same(frame.eval.score(expr), FRAME.eval.score(expr))


@over(CASES)
def test_merged_batches_equal_the_whole(case, monkeypatch):
    expr = case.expression()
    expected, whole = FRAME.eval.score(expr, by="home"), FRAME.eval.score(expr)
    monkeypatch.setattr("polars_eval.support.batches.BATCH_ROWS", 32)
    assert_same(FRAME.eval.score(expr, by="home"), expected)
    assert_same(opened(grouped(FRAME, expr, engine="in-memory")), expected)
    assert_same(opened(FRAME.select(expr)), whole)


@over([case for case in WEIGHTED if case.name not in COUNTS_ROWS])
def test_integer_weights_equal_repeated_rows(case):
    repeated = FRAME[[row for row, times in enumerate(FRAME["repeats"]) for _ in range(times)]]
    expected = without_row_counts(grouped(repeated, case.expression()))
    weighted = case.expression(weight="repeats")
    assert_same(without_row_counts(grouped(FRAME, weighted)), expected)
    assert_same(without_row_counts(FRAME.eval.score(weighted, by="home")), expected)


@over([case for case in WEIGHTED if case.metric.returns != "list" and case.name not in BY_REPEATS])
@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_the_scale_of_weights_changes_no_score_and_no_interval(case, scale):
    options = {"multi_class": "ovo"} if "multi_class" in case.parameters else {}
    exprs = (case.expression(weight=pl.col("repeats") * each, **options) for each in (1.0, scale))
    assert_same(*(FRAME.eval.bootstrap(expr, unit="home", resamples=100) for expr in exprs))


@over(WEIGHTED)
def test_zero_and_null_weights_equal_dropped_rows(case):
    weighted = case.expression(weight="repeats")
    expected = grouped(FRAME.filter(pl.col("repeats") > 0), weighted)
    assert_same(grouped(FRAME, weighted), expected)
    assert_same(grouped(FRAME.with_columns(pl.col("repeats").replace(0, None)), weighted), expected)


@over(WEIGHTED)
@pytest.mark.parametrize("weight", [-1.0, math.inf, math.nan])
def test_a_bad_weight_is_refused(case, weight):
    frame = sample(nulls=False).with_columns(bad=weight)
    with pytest.raises(pe.InputError, match=f"{case.name}: column 'bad' holds"):
        frame.select(case.expression(weight="bad"))


@over(CASES)
def test_nan_is_refused_in_every_column(case):
    frame = sample(nulls=False)
    given = [name for name in case.arguments.values() if isinstance(name, str) and name in frame]
    for name in given:
        dtype = frame.schema[name]
        if dtype == pl.Array:
            spoiled = pl.Series([[math.nan, 0.5, 0.5], *frame[name].to_list()[1:]], dtype=dtype)
        elif dtype.is_float():
            spoiled = frame[name].clone().scatter(0, math.nan)
        else:
            continue
        for run in pl.DataFrame.select, pe.score:
            with pytest.raises(pe.InputError, match=f"(?s){case.name}: .*NaN.*fill_nan"):
                run(frame.with_columns(spoiled.alias(name)), case.expression())


@over([case for case in CASES if case.kind in ("number", "probability", "score")])
def test_narrow_types_are_read_as_float64(case):
    numbers = pl.col("probability", "forecast", "amount", "upper")
    # Edges of bins follow a column's type, so probabilities are moved off the tenths.
    narrow = FRAME.with_columns(pl.col("probability") * 0.997).with_columns(
        numbers.cast(pl.Float32)
    )
    wide = narrow.with_columns(numbers.cast(pl.Float64))
    assert_same(grouped(narrow, case.expression()), grouped(wide, case.expression()))
    if case.kind == "number":
        small = FRAME.with_columns((pl.col("forecast", "amount", "upper") * 9).cast(pl.UInt8))
        wide = small.with_columns(numbers.cast(pl.Float64))
        assert_same(grouped(small, case.expression()), grouped(wide, case.expression()))


@over([case for case in CASES if case.kind == "belief"])
def test_every_layout_of_a_belief_agrees(case):
    expr, beliefs = case.expression(), pl.col("belief", "other_belief")
    expected = grouped(FRAME, expr)
    classes = case.arguments.get("classes") or ["a", "b", "c"]
    assert_same(grouped(FRAME.with_columns(beliefs.arr.to_list()), expr), expected)
    assert_same(grouped(FRAME.with_columns(beliefs.arr.to_struct(classes)), expr), expected)


@over(CASES)
def test_no_rows_give_null_and_no_error(case):
    for result in (
        FRAME.clear().select(case.expression()),
        FRAME.clear().eval.score(case.expression()),
    ):
        assert result.height == 1
        floats = opened(result).select(pl.selectors.float()).drop("person_days", strict=False)
        assert all(value is None for value in floats.row(0)) if floats.width else True
    assert grouped(FRAME.clear(), case.expression()).is_empty()
    assert FRAME.clear().eval.score(case.expression(), by="home").is_empty()


@over(CASES)
def test_a_thousand_tiny_groups_stay_in_range_and_are_never_nan(case):
    result = opened(grouped(sample(2500, homes=1200), case.expression())).drop("home")
    assert result.height > 1000
    scales = case.metric.fields or {result.columns[0]: case.metric.scale}
    assert list(scales) == result.columns
    for series in result.select(pl.selectors.float()):
        assert not series.is_nan().any()
        if scale := scales[series.name]:
            low, high = scale.range
            assert series.is_between(low - 1e-12, high + 1e-12).all()


@over(CASES)
def test_the_catalogue_says_what_streams_and_what_needs_order(case):
    binary = {"average": "binary", "positive": "away"} if "average" in case.arguments else {}
    query = FRAME.lazy().group_by("home").agg(case.expression(**binary))
    plan = query.show_graph(plan_stage="physical", engine="streaming", raw_output=True)
    if case.metric.streams:
        assert "in-memory-map" not in plan
        assert "implode" not in plan
    scored = FRAME.lazy().eval.score(case.expression(), by="home")
    plan = scored.show_graph(plan_stage="physical", engine="streaming", raw_output=True)
    assert "in-memory-map" not in plan


@over(CASES)
def test_under_over_no_metric_is_finished_once_per_row(case):
    query = FRAME.lazy().select(case.expression().over("home"))
    plan = query.show_graph(plan_stage="physical", engine="streaming", raw_output=True)
    assert "join" not in plan


@over(CASES)
def test_method_and_function_are_one_definition_that_pickles(case):
    (_, prediction), *others = case.arguments.items()
    method = getattr(pl.col(prediction).eval, case.name)
    expected = FRAME.select(case.expression())
    assert expected.columns == [f"{prediction}_{case.name}"]
    assert_same(FRAME.select(method(**dict(others))), expected)
    assert_same(FRAME.eval.score(pickle.loads(pickle.dumps(case.expression()))), opened(expected))


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_is_exported_with_an_example(name):
    assert name in pe.__all__
    assert ">>>" in inspect.getdoc(getattr(pe, name))
    assert name in pe.catalogue()["name"]
