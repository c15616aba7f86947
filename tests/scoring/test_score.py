"""The frame method `score`: its layout, its keys and its laziness."""

import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.expressions.calls import TAG
from polars_eval.expressions.inspection import find_metric
from polars_eval.scoring.score import Scoring
from polars_eval.scoring.tallies import Tallies
from tests.catalogue_cases import CLASSES, assert_same, sample

FRAME = sample()
BRIER = pl.col("probability").eval.brier("flag")
BINARY = pl.col("probability").eval.binary_metrics("flag")
STATE = pl.col("belief").eval.state_metrics("state", classes=CLASSES)
BOTH = pl.col("probability", "other_probability").eval


@pytest.mark.parametrize(
    ("metrics", "named", "first", "last"),
    [
        ([BINARY], {}, "n", "positive_rate"),
        ([BINARY, BRIER], {}, "n", "probability_brier"),
        ([], {"visit": BINARY}, "visit_n", "visit_positive_rate"),
        ([BINARY.alias("visit")], {}, "visit_n", "visit_positive_rate"),
        (
            [BINARY, STATE],
            {},
            "probability_binary_metrics_n",
            "belief_state_metrics_per_class_recall",
        ),
        ([BOTH.brier("flag")], {}, "probability_brier", "other_probability_brier"),
        ([], {"b": BOTH.brier("flag")}, "b_probability", "b_other_probability"),
        (
            [BOTH.brier("flag").name.prefix("x_")],
            {},
            "x_probability_brier",
            "x_other_probability_brier",
        ),
        ([BINARY.struct.field("f1"), pl.len()], {}, "f1", "len"),
        (
            [BOTH.binary_metrics("flag").struct.field("f1")],
            {},
            "probability_f1",
            "other_probability_f1",
        ),
        ([[BRIER, pl.col("amount").mean()]], {}, "probability_brier", "amount"),
        ([BINARY.struct.unnest()], {}, "n", "positive_rate"),
    ],
)
def test_column_names(metrics, named, first, last):
    lazy = FRAME.lazy().eval.score(*metrics, **named)
    result = lazy.collect()
    assert (result.columns[0], result.columns[-1]) == (first, last)
    assert lazy.collect_schema() == result.schema


def test_other_aggregations_mix_in():
    exprs = [
        BRIER,
        pl.len(),
        pl.col("amount").median(),
        BRIER.round(1).alias("rounded"),
        BINARY.struct.field("f1"),
        (BRIER * 2).alias("double"),
    ]
    keys = ["alert", pl.col("state").str.head(1)]
    expected = FRAME.group_by(keys).agg(exprs).sort("alert", "state")
    assert_same(FRAME.eval.score(exprs, by=keys), expected)
    assert_same(FRAME.eval.score(exprs), FRAME.select(exprs))
    assert_same(FRAME.eval.score(pl.len()), FRAME.select(pl.len()))


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series(["", None, "a long key that is not inline", "a long key that is not inlinE"]),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pl.Series(["a", None, "z"], dtype=pl.Enum(["z", "a"])),
        pl.Series([0, None, -1, 2**40]),
        pl.Series([0, None, -1], dtype=pl.Int8),
        pl.Series([0.0, -0.0, None, float("nan"), 1.5]),
        pl.Series([True, None, False]),
        pl.Series([date(2024, 1, 1), None, date(1960, 1, 1)]),
        pl.Series([datetime(2024, 1, 1), None]).dt.replace_time_zone("Asia/Tokyo"),
        pl.Series([Decimal("1.5"), None, Decimal(2)]),
        pl.Series([b"a", None, b""]),
        pl.Series([[1], [1, 2], None]),
        pl.Series([{"a": 1}, {"a": None}, {"a": 2}]),
        pl.Series([None]),
    ],
    ids=lambda keys: str(keys.dtype),
)
@pytest.mark.parametrize("in_runs", [True, False])
def test_keys_of_any_type_group_as_polars_does(keys, in_runs):
    picks = np.random.default_rng(0).integers(0, len(keys), FRAME.height)
    frame = FRAME.with_columns(key=keys.gather(np.sort(picks) if in_runs else picks))
    expected = frame.group_by("key").agg(BRIER, pl.len()).sort("key")
    assert_same(frame.eval.score(BRIER, pl.len(), by="key"), expected)


def test_many_groups_scattered_over_many_files(tmp_path):
    frame = sample(200_000, homes=30_000)
    for number, part in enumerate(frame.iter_slices(9_000)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    metrics = [STATE, pe.roc_auc("probability", truth="flag"), pe.mcc("label", truth="state")]
    expected = frame.group_by("home").agg(metrics).sort("home").unnest("belief_state_metrics")
    assert_same(pl.scan_parquet(tmp_path).eval.score(metrics, by="home").collect(), expected)


def test_a_lazy_score_reads_nothing_until_collected_and_then_reads_once():
    seen = []
    source = FRAME.lazy().map_batches(
        lambda batch: seen.append(batch.height) or batch, streamable=True
    )
    lazy = source.eval.score(STATE, BRIER, pl.len(), by="home")
    assert not seen
    lazy.collect()
    assert sum(seen) == FRAME.height


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_a_lazy_score_stays_right_under_later_steps(engine):
    lazy, eager = (frame.eval.score(BINARY, by="home") for frame in (FRAME.lazy(), FRAME))
    for step in (
        lambda frame: frame.filter(pl.col("home") > "home 2").head(2),
        lambda frame: frame.head(4).filter(pl.col("f1") > 0.6).select("f1", "home"),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.join(frame, on="home").sort("home"),
    ):
        assert_frame_equal(step(lazy).collect(engine=engine), step(eager))


def test_filters_and_column_choices_reach_the_scan(tmp_path):
    FRAME.write_parquet(tmp_path / "rows.parquet")
    rows = pl.scan_parquet(tmp_path / "rows.parquet").filter(pl.col("repeats") > 1)
    plan = rows.eval.score(BRIER, by="home").explain()
    assert f"PROJECT 4/{FRAME.width} COLUMNS" in plan
    assert 'col("repeats") > 1' in plan.partition("SELECTION")[2].replace(")) > (", ") > ")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pe.score(FRAME), "at least one metric"),
        (lambda: FRAME.eval.score("brier"), "must be an expression"),
        (lambda: FRAME.eval.score(BRIER, unit="home"), "`unit` is not an option"),
        (lambda: FRAME.eval.score(BRIER, by="hom"), "Did you mean 'home'"),
        (lambda: FRAME.eval.score(BRIER, BRIER), "Two columns would be named"),
    ],
)
def test_mistakes_name_the_fix(call, message):
    with pytest.raises(pe.InputError, match=message):
        call()


def test_too_many_counts_are_refused():
    frame = pl.DataFrame({"y": range(20_000), "p": range(20_000)})
    with pytest.raises(pe.InputError, match="limit"):
        frame.eval.score(pl.col("p").eval.confusion_matrix("y"))


def test_importing_loads_no_heavy_package():
    heavy = {"numba", "pyarrow", "scipy", "altair", "dask", "duckdb", "rich"}
    code = f"import sys, polars_eval; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


SMALL = pl.DataFrame({"g": [1.0, 0.0, 0.0], "y": [1, 0, 1], "p": [0.5, 0.25, 0.75]})


@pytest.mark.parametrize("name", ["*", "^a$", "", "column_0"])
def test_a_key_may_have_any_name(name):
    frame = SMALL.rename({"g": name})
    scores = frame.eval.score(pe.brier("p", truth="y"), pl.col("y").sum(), by=pl.nth(0))
    assert scores.columns == [name, "p_brier", "y"]
    assert scores.rows() == [(0, 0.0625, 1), (1, 0.25, 1)]


@pytest.mark.parametrize(
    "expr",
    [pl.exclude("y").eval.brier("y"), pl.selectors.float().eval.mae("y"), pl.all().mean()],
)
def test_selectors_leave_out_the_keys_as_in_agg(expr):
    assert_frame_equal(SMALL.eval.score(expr, by="g"), SMALL.group_by("g").agg(expr).sort("g"))


def test_many_values_are_listed_without_keys_too():
    scores = SMALL.lazy().eval.score(pl.len(), pl.col("p").sort().head(2)).collect()
    assert scores.rows() == [(3, [0.25, 0.5])]


@pytest.mark.parametrize("by", [3, ["g", None], SMALL["g"]])
def test_keys_must_be_names_or_expressions(by):
    with pytest.raises(pe.InputError, match="by name or as expressions"):
        SMALL.eval.score(pl.len(), by=by)


def merged(expr, *frames):
    scoring = Scoring(frames[0].schema, [expr], None, {})
    parts = [Tallies.of(frame, scoring.spec) for frame in frames]
    return Tallies.merged(parts, scoring.spec.key_schema, scoring.spec.plans)


@pytest.mark.parametrize(
    ("truth", "belief", "message"),
    [(0, [0.25] * 4, "2 probabilities in one piece .* 4 in another"), (5, None, "a label is 5")],
)
def test_merged_pieces_must_agree_on_a_beliefs_length(truth, belief, message):
    first = pl.DataFrame({"y": [0], "p": [[0.5, 0.5]]})
    second = pl.DataFrame({"y": [truth], "p": [belief]}, schema=first.schema)
    with pytest.raises(pe.InputError, match=f"^macro_f1: .*{message}"):
        merged(pe.macro_f1("p", truth="y"), first, second)


def test_merged_pieces_keep_to_the_limit_on_classes():
    pieces = pl.DataFrame({"y": range(40_000)}).iter_slices(20_000)
    with pytest.raises(pe.InputError, match="more than 30,000 distinct labels"):
        merged(pe.macro_f1("y", truth="y"), *pieces)


def test_text_in_a_users_expression_is_never_taken_for_a_metric():
    spoiled = TAG + find_metric(BRIER).call.json[:-5]
    frame = pl.DataFrame({"text": ["a", spoiled]})
    matches = pl.first("text") == pl.lit(spoiled)
    assert frame.eval.score(matches).item() is False


def test_ctrl_c_stops_a_lazy_result():
    code = """
import os, signal, threading, polars as pl, polars_eval as pe
rows = pl.LazyFrame({"y": range(100_000), "p": 0})
endless = rows.eval.bootstrap(pe.mae("p", truth="y"), unit=None, resamples=5_000_000)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
endless.collect()
"""
    ended = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, timeout=120, check=False
    )
    assert b"KeyboardInterrupt" in ended.stderr
