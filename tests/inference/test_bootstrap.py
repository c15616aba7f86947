import tracemalloc
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import polars_eval as pe
from polars_eval.inference import resampling
from polars_eval.support import limits
from tests.catalogue_cases import CASES, CLASSES, sample

FRAME = sample(homes=8).with_columns(
    site=pl.col("home") < "home 3", half=pl.int_range(pl.len()) % 2
)
BRIER = pl.col("probability").eval.brier("flag")
AUC = pl.col("probability").eval.roc_auc("flag")
STATE = pl.col("belief").eval.state_metrics("state", classes=CLASSES)
QUICK = {"unit": "home", "resamples": 100}
FIGURES = ["estimate", "ci_low", "ci_high", "std_error", "n_units", "n_undefined"]


def hidden(expr):
    """The same numbers from an expression that must be resampled by gathering rows."""
    return pl.when(True).then(expr)


def assert_close(left, right):
    assert_frame_equal(left, right, rel_tol=1e-7, abs_tol=1e-9)


@pytest.mark.parametrize("case", [c for c in CASES if c.metric.returns != "list"], ids=str)
def test_tallies_resample_as_gathered_rows_do(case):
    given = {"weight": "repeats", "within": "home"}
    expr = case.expression(**{name: given[name] for name in given if name in case.parameters})
    options = QUICK | {"by": "half", "method": "percentile"}
    fast = FRAME.eval.bootstrap(it=expr, **options)
    slow = FRAME.eval.bootstrap(it=hidden(expr), **options)
    slow = slow.filter(pl.col("metric").is_in(fast["metric"].to_list()))
    assert fast["ci_low"].is_not_null().any()
    assert slow["n_missing"].is_null().all()
    assert_close(fast[["half", "metric", *FIGURES]], slow[["half", "metric", *FIGURES]])


@pytest.mark.parametrize("method", ["bca", "studentized"])
@pytest.mark.parametrize("summary", ["pooled", "mean", "median"])
@pytest.mark.parametrize("strata", [None, "site"])
def test_jackknives_agree_with_gathered_rows(method, summary, strata):
    metrics = [BRIER, AUC, pe.aic("forecast", truth="amount", n_params=1)]
    options = QUICK | {"method": method, "summary": summary, "strata": strata}
    fast = FRAME.eval.bootstrap(metrics, **options)
    slow = FRAME.eval.bootstrap(map(hidden, metrics), **options)
    assert_close(fast[FIGURES], slow[FIGURES])


@pytest.mark.parametrize("matrix_units", [1024, 2])
def test_auc_is_scikit_learns_on_the_documented_draws(monkeypatch, matrix_units):
    monkeypatch.setattr(limits, "WIN_MATRIX_UNITS", matrix_units)
    homes = FRAME.drop_nulls(["flag", "probability"]).sort("home").partition_by("home")
    values = [
        roc_auc_score(*pl.concat(homes[at] for at in drawn).select("flag", "probability"))
        for drawn in np.random.default_rng(5).integers(0, 8, (100, 8))
    ]
    ours = FRAME.eval.bootstrap(AUC, **QUICK, method="percentile", seed=5)
    expected = [*np.quantile(values, [0.025, 0.975]), np.std(values, ddof=1)]
    assert ours.row(0)[2:5] == pytest.approx(expected)


def test_a_bundle_gives_a_row_for_each_score_of_score():
    result = FRAME.eval.bootstrap(STATE, BRIER, **QUICK)
    scores = FRAME.eval.score(STATE, BRIER)
    missing = scores["n_missing"].item()
    scores = scores.drop("n", "n_missing", "per_class_recall")
    assert result["metric"].to_list() == scores.columns
    assert result["estimate"].to_list() == pytest.approx(scores.row(0))
    assert result["n_missing"][0] == missing > 0


def test_neither_row_order_nor_block_size_changes_the_result(monkeypatch):
    expected = FRAME.eval.bootstrap(BRIER, AUC, **QUICK, by="half")
    monkeypatch.setattr(resampling, "BLOCK_NUMBERS", 50)
    assert_close(FRAME.reverse().eval.bootstrap(BRIER, AUC, **QUICK, by="half"), expected)


def test_each_group_draws_afresh_over_its_own_units():
    frame = FRAME.with_columns(part=pl.when(pl.col("half") == 0).then("site"))
    grouped = frame.eval.bootstrap(BRIER, AUC, **QUICK, by="part")
    assert grouped["part"].to_list() == [None, None, False, False, True, True]
    for (part,), rows in frame.group_by("part"):
        ours = grouped.filter(pl.col("part").eq_missing(part)).drop("part")
        assert_close(ours, rows.eval.bootstrap(BRIER, AUC, **QUICK))


@pytest.mark.parametrize(
    "unit",
    [
        pl.col("home").cast(pl.Categorical),
        pl.col("home").rank("dense").cast(pl.Date),
        pl.struct("home"),
        [pl.col("site").not_(), "home"],
    ],
    ids=lambda unit: str(unit).partition(" at 0x")[0],
)
def test_units_of_any_type_are_drawn_in_sorted_order(unit):
    ours = FRAME.eval.bootstrap(BRIER, hidden(AUC), unit=unit, resamples=100)
    assert_close(ours, FRAME.eval.bootstrap(BRIER, hidden(AUC), **QUICK))


@pytest.mark.parametrize("method", ["bca", "studentized"])
def test_each_drawn_copy_is_a_distinct_unit(method):
    means = pl.col("amount").mean().over("home").filter(pl.col("home").is_first_distinct())
    ours = FRAME.eval.bootstrap(means.mean(), pl.col("home").n_unique(), **QUICK, method=method)
    expected = FRAME.eval.bootstrap(pl.col("amount").mean(), **QUICK, method=method, summary="mean")
    assert_close(ours.head(1)[FIGURES], expected[FIGURES])
    assert ours.row(1)[1:4] == (8, 8, 8)


def test_units_are_separate_sequences():
    days = [date(2024, 1, day) for day in (1, 2)]
    frame = pl.DataFrame(
        {"home": list("aabb"), "at": days * 2, "changed": [1, 0, 1, 0], "alert": [0, 1, 0, 0]}
    )
    detection = pl.col("alert").eval.detection_metrics("changed", at="at")
    recall = frame.eval.bootstrap(detection, **QUICK).filter(metric="recall")
    assert recall.row(0)[1:4] == (0.5, 0, 1)
    with pytest.raises(pe.InputError, match="no sequences"):
        frame.eval.bootstrap(detection, unit=None)


def test_strata_keep_their_number_of_units():
    share = pl.col("site").filter(pl.col("home").is_first_distinct()).mean()
    assert FRAME.eval.bootstrap(share, **QUICK, strata="site").row(0)[1:4] == (3 / 8,) * 3
    assert FRAME.eval.bootstrap(share, **QUICK)["std_error"].item() > 0.1
    assert FRAME.eval.bootstrap(BRIER, **QUICK, strata="home")["ci_low"].item() is None


@pytest.mark.parametrize(("summary", "function"), [("mean", np.nanmean), ("median", np.nanmedian)])
def test_resamples_without_a_value_are_counted(summary, function):
    x = np.array([1, np.nan, 4, np.nan, 9])
    drawn = x[np.random.default_rng(0).integers(0, 5, (2000, 5))]
    empty = np.isnan(drawn).all(axis=1)
    values = function(drawn[~empty], axis=1)
    result = (
        pl.DataFrame({"x": x}, nan_to_null=True)
        .eval.bootstrap(pe.mae("x", truth=pl.lit(0)), unit=None, summary=summary, method="basic")
        .row(0, named=True)
    )
    assert result["n_undefined"] == empty.sum() > 0
    assert result["std_error"] == pytest.approx(values.std(ddof=1))
    assert result["ci_high"] == pytest.approx(2 * function(x) - np.quantile(values, 0.025))
    assert (result["n_units"], result["n_missing"]) == (5, 2)


def test_fewer_than_two_units_with_rows_give_a_null_interval():
    only = pl.col("home") == "home 0"
    for frame in FRAME.filter(only), FRAME.with_columns(flag=pl.when(only).then("flag")):
        _, estimate, *interval = frame.eval.bootstrap(BRIER, **QUICK).row(0)[:5]
        assert estimate == pytest.approx(FRAME.filter(only).select(BRIER).item())
        assert interval == [None] * 3


def test_no_rows():
    result = FRAME.clear().eval.bootstrap(BRIER, hidden(AUC), **QUICK)
    assert result[FIGURES].rows() == [(None, None, None, None, 0, 100)] * 2
    assert FRAME.clear().eval.bootstrap(BRIER, **QUICK, by="site").is_empty()


def test_a_lazy_result_reads_nothing_early_and_stays_right():
    read = []
    frame = FRAME.lazy().map_batches(lambda batch: read.append(1) or batch)
    lazy = frame.eval.bootstrap(STATE, **QUICK, by="half")
    eager = FRAME.eval.bootstrap(STATE, **QUICK, by="half")
    assert lazy.collect_schema() == eager.schema
    assert not read
    assert_close(
        lazy.filter(half=1).select("ci_low").head(3).collect(),
        eager.filter(half=1).select("ci_low").head(3),
    )


def test_draws_are_made_in_blocks():
    frame = pl.DataFrame({"x": np.random.default_rng(0).random(50_000)})
    frame.head().eval.bootstrap(pe.mae("x", truth=pl.lit(0)), unit=None)  # Loads the kernels.
    tracemalloc.start()
    frame.eval.bootstrap(pe.mae("x", truth=pl.lit(0)), unit=None, resamples=1000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    block = 8 * resampling.BLOCK_NUMBERS
    assert peak < (10 + 3 * pl.thread_pool_size()) * block  # All the draws would be 95 blocks.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confidence": 95}, "pass 0.95"),
        ({"resamples": 99}, "from 100 to"),
        ({"seed": None}, "`seed` must be a whole number"),
        ({"method": "BCa"}, "Did you mean 'bca'"),
        ({"summary": "average"}, "`summary` cannot be"),
        ({"unit": "house"}, "no column 'house'"),
        ({"unit": []}, "unit=None"),
        ({"unit": pl.lit(np.nan)}, "holds NaN"),
        ({"unit": 3}, "`unit` must be names"),
        ({"unit": "state"}, "'state' holds null"),
        ({"strata": "half"}, "'home 0'.*more than one stratum"),
        ({"by": pl.col("half").alias("metric")}, "its own column 'metric'"),
        ({"n_resamples": 500}, "`n_resamples` is not an option"),
        ({"cells": pe.confusion_matrix("label", truth="state")}, "needs one number"),
        ({"rows": pl.col("amount")}, "needs one number"),
    ],
)
def test_bad_input_names_the_fix(options, message):
    with pytest.raises(pe.InputError, match=message):
        FRAME.eval.bootstrap(BRIER, **QUICK | options)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "metric",
    [
        BRIER,
        AUC.alias("area"),
        STATE.struct.field("macro_f1"),
        pl.col("probability", "other_probability").eval.brier("flag"),
        pl.col("amount", "forecast").median(),
        pl.sum_horizontal(pl.col("^amount|upper$")).mean(),
        pl.len(),
    ],
)
def test_the_expression_gives_the_frame_methods_numbers(metric, engine):
    query = FRAME.lazy().group_by("half").agg(metric.eval.bootstrap(**QUICK, strata="site"))
    wide = query.sort("half").collect(engine=engine)
    long = wide.unpivot(index="half", variable_name="metric").unnest("value")
    expected = FRAME.eval.bootstrap(metric, **QUICK, strata="site", by="half")
    assert_close(long.sort("half", maintain_order=True), expected)


def test_the_expression_of_a_bundle_has_a_struct_for_each_score():
    wide = FRAME.select(STATE.eval.bootstrap(**QUICK)).unnest("belief_state_metrics")
    long = wide.unpivot(variable_name="metric").unnest("value")
    assert_close(long, FRAME.eval.bootstrap(STATE, **QUICK))


def test_the_expression_on_many_groups_a_window_and_no_rows():
    frame = sample(6000).with_columns(group=pl.int_range(pl.len()) // 6)
    interval = BRIER.eval.bootstrap(**QUICK).alias("it")
    expected = frame.eval.bootstrap(BRIER, **QUICK, by="group")[FIGURES]
    assert_close(
        frame.group_by("group").agg(interval).sort("group").unnest("it")[FIGURES], expected
    )
    assert_close(frame.select(interval.over("group")).unnest("it")[FIGURES][::6], expected)
    assert frame.clear().select(interval).unnest("it")[FIGURES].row(0)[3:] == (None, 0, 100)


def test_a_selector_leaves_out_the_groups_as_it_does_for_score():
    rows = pl.DataFrame({"g": 1, "home": ["a", "b"], "p": [1, 2], "y": 0.0})
    mae = pl.col(pl.Int32, pl.Int64).eval.mae("y")
    names = pe.bootstrap(rows, mae, unit="home", by="g")["metric"].to_list()
    assert names == pe.score(rows, mae, by="g").columns[1:] == ["p_mae"]


@pytest.mark.parametrize("prediction", [pl.col("p"), pl.col("p") + 0 * pl.col("p").mean()])
def test_a_row_without_weight_is_not_missing(prediction):
    frame = pl.DataFrame(
        {"home": list("aaabb"), "y": 0, "p": [1, None, None, 2, None], "w": [1, 0, None, 1, 2]}
    )
    result = frame.eval.bootstrap(pe.mae(prediction, truth="y", weight="w"), unit="home")
    assert result["n_missing"].item() == 1
