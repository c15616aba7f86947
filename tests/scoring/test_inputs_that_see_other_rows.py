"""Inputs such as `shift` and `filter`, whose value on a row depends on the rows around it."""

import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from tests.catalogue_cases import assert_same

Y, P = pl.col("y"), pl.col("p")
FEW = {"resamples": 100, "seed": 1}


def readings(rows=96):
    """Make rows whose groups, arms and units are interleaved, and come out of sorted order."""
    random, row = np.random.default_rng(0), np.arange(rows)
    y = random.normal(size=rows).cumsum()
    # The first rows of each unit are kept and have items, so that no unit vanishes.
    lengths = np.where(row < 24, 2, random.integers(0, 4, rows))
    frame = pl.DataFrame(
        {
            "site": np.array(["west", "east"])[row % 2],
            "arm": np.array(["old", "new"])[row // 2 % 2],
            "unit": np.array(["9", "10", "2", "31", "1", "4"])[row // 4 % 6],
            "y": y,
            "p": y + random.normal(size=rows),
            "q": y + random.normal(size=rows) * 2,
            "state": random.choice(["a", "b", "c"], rows),
            "kept": (row < 24) | (random.random(rows) < 0.6),
            **{
                name: [random.normal(size=n).tolist() for n in lengths]
                for name in ("ys", "ps", "qs")
            },
        }
    )
    return frame.with_columns(
        pl.when(pl.Series((row < 24) | (row % 7 > 0))).then(pl.col("ys", "ps", "qs")),
        gappy=pl.when(pl.Series(row % 5 > 0)).then("p"),
    )


FRAME = readings()

# Groups that are left with no rows: by the filter, by an empty list and by a null one.
HOLLOW = FRAME.head(2).with_columns(
    pl.when(pl.col("site") == "west").then(pl.col("ys", "ps", "qs").list.head(0)),
    site=pl.Series(["middle", "north"]),
    kept=False,
    gappy=pl.lit(None, pl.Float64),
)
WITH_HOLLOW = pl.concat([FRAME[:40], HOLLOW, FRAME[40:]])

STATE, GAPPY = pl.col("state"), pl.col("gappy")
METRICS = {
    "filter": pe.mae(P.filter("kept"), truth=Y.filter("kept")),
    "filter of labels": pe.macro_f1(STATE.shift().filter("kept"), truth=STATE.filter("kept")),
    "filter of scores": pe.roc_auc(P.filter("kept"), truth=Y.gt(Y.median()).filter("kept")),
    "explode": pe.rmse(pl.col("ps").explode(), truth=pl.col("ys").explode()),
    "shift": pe.mase("p", truth="y", naive=Y.shift()),
    "shifted weight": pe.mae("p", truth="y", weight=Y.abs().shift(-1)),
    "drop_nulls": pe.mae(GAPPY.drop_nulls(), truth=Y.filter(GAPPY.is_not_null())),
    "head": pe.mae(P.head(5), truth=Y.head(5)),
    "mean": pe.mae(Y.mean(), truth="y"),
    "centred": pe.r2(P - P.mean(), truth=Y - Y.mean()),
    "means alone": pe.mae(P.mean(), truth=Y.mean()),
    "arithmetic": pe.mae(P.filter("kept"), truth=Y.filter("kept")) * 100,
}


def aggregated(frame, by, *exprs, **named):
    if by is None:
        return frame.select(*exprs, **named)
    return frame.group_by(by).agg(*exprs, **named).sort(by)


@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("name", METRICS)
def test_score_equals_agg(name, by):
    metric = METRICS[name].alias("value")
    for exprs in [metric], [pe.bias("q", truth="y"), metric, pl.len()]:
        expected = aggregated(WITH_HOLLOW, by, *exprs)
        assert_same(WITH_HOLLOW.eval.score(*exprs, by=by), expected)
        assert_same(WITH_HOLLOW.lazy().eval.score(*exprs, by=by).collect(), expected)


@pytest.mark.parametrize("by", [None, ["site", "arm"]])
def test_inputs_of_different_lengths_are_scored_side_by_side(by):
    expected = aggregated(WITH_HOLLOW, by, pl.len(), **METRICS)
    assert_same(WITH_HOLLOW.eval.score(pl.len(), by=by, **METRICS), expected)


def written_twice(step, keys, models):
    """Give a prediction and a truth that take a step, and a frame in which it has been taken."""
    columns = pl.col(models)

    def within_keys(expr):
        return FRAME.with_columns(expr.over(keys) if keys else expr)

    if step == "shift":
        return FRAME, columns.shift(), Y, within_keys(columns.shift())
    if step == "mean":
        return FRAME, columns - Y.mean(), Y, within_keys(columns - Y.mean())
    if step == "filter":
        return FRAME, columns.filter("kept"), Y.filter("kept"), FRAME.filter("kept")
    lists = FRAME.with_columns(y="ys", p="ps", q="qs")
    return lists, columns.explode(), Y.explode(), lists.explode("y", "p", "q")


def check(run, step, form, keys, models=("p",)):
    frame, prediction, truth, prepared = written_twice(step, keys, models)
    expected = run(prepared, form(pe.mae(pl.col(models), truth="y")))
    assert_same(run(frame, form(pe.mae(prediction, truth=truth))), expected)


STEPS = pytest.mark.parametrize("step", ["shift", "filter", "explode", "mean"])
FORMS = pytest.mark.parametrize("form", [lambda m: m, lambda m: m * 100], ids=["bare", "times"])
GROUPS = pytest.mark.parametrize("by", [None, "site"])


@STEPS
@FORMS
@GROUPS
def test_bootstrap_computes_an_input_once(step, form, by):
    def run(frame, metric):
        return frame.eval.bootstrap(value=metric, unit="unit", by=by, **FEW)

    check(run, step, form, by)


@STEPS
@FORMS
@GROUPS
def test_the_expression_form_of_bootstrap_computes_an_input_once(step, form, by):
    def run(frame, metric):
        return aggregated(frame, by, value=metric.eval.bootstrap("unit", **FEW))

    check(run, step, form, by)


@STEPS
@FORMS
@GROUPS
def test_compare_computes_an_input_once_in_each_arm(step, form, by):
    def run(frame, metric):
        options = {"arm": "arm", "reference": "old", "missing": "skip"}
        return frame.eval.compare(value=metric, unit="unit", by=by, **options, **FEW)

    check(run, step, form, [by, "arm"] if by else "arm")


@STEPS
@FORMS
@GROUPS
def test_compare_computes_an_input_once_for_each_column(step, form, by):
    def run(frame, metric):
        return frame.eval.compare(metric, reference="p", unit="unit", by=by, **FEW)

    check(run, step, form, by, ("p", "q"))


@GROUPS
@pytest.mark.parametrize("order", ["interleaved", "in runs"])
def test_the_estimate_of_a_plain_aggregation_sees_the_rows_in_their_order(order, by):
    frame = FRAME
    if order == "in runs":  # As text, "10" sorts before "2".
        frame = FRAME.sort(pl.col("unit").cast(pl.Int64), maintain_order=True)
    steps = (Y - Y.shift()).abs().mean()
    expected = pytest.approx(aggregated(frame, by, steps)["y"].to_list())
    assert frame.eval.bootstrap(steps, unit="unit", by=by, **FEW)["estimate"].to_list() == expected
    as_expression = aggregated(frame, by, steps.eval.bootstrap("unit", **FEW))
    assert as_expression["y"].struct["estimate"].to_list() == expected


# Polars cannot tell from the expression alone how many values these give.
OPAQUE = {
    "numpy": np.exp(P),
    "numpy, then shift": np.exp(P).shift(),
    "numpy, then mean": np.exp(P).mean(),
    "map_batches": P.map_batches(lambda values: values - values.mean(), pl.Float64),
    "list.eval": pl.col("ps").list.eval(pl.element() * 2).list.sum(),
    "fold": pl.fold(pl.lit(0.0), lambda total, each: total + each, ["p", "q"]),
    "repeat": pl.repeat(0.5, pl.len()),
    "int_range": pl.int_range(pl.len()),
    "metric": P - pe.bias("p", truth="y"),
}


@GROUPS
@pytest.mark.parametrize("name", OPAQUE)
def test_an_input_of_unknown_length_equals_its_column(name, by):
    written = FRAME.with_columns(p=OPAQUE[name].over(by) if by else OPAQUE[name])
    found, plain = pe.mae(OPAQUE[name], truth="y"), pe.mae("p", truth="y")
    for method, options in (pe.score, {}), (pe.bootstrap, {"unit": "unit", **FEW}):
        expected = method(written, value=plain, by=by, **options)
        assert_same(method(FRAME, value=found, by=by, **options), expected)


def test_a_key_may_be_a_numpy_function():
    key, mae = np.sign(P), pe.mae("q", truth="y")
    assert_same(FRAME.eval.score(mae, by=key), FRAME.group_by(key).agg(mae).sort("p"))


def test_a_python_function_inside_a_plain_aggregation_is_resampled():
    rows = pl.DataFrame({"u": range(8), "p": [1.0, 2, 4, 8] * 2})
    found, expected = (
        rows.eval.bootstrap(x=logs.mean(), unit="u", method="percentile").select(
            "estimate", "ci_low"
        )
        for logs in (np.log(pl.col("p")), pl.col("p").log())
    )
    assert found.row(0) == pytest.approx(expected.row(0))
