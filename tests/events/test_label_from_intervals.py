import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from itertools import count
from threading import Barrier

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal, assert_series_equal

import polars_eval as pe

NOON = datetime(2024, 1, 1, 12)
SCHEMA = {"home": pl.String, "start": pl.Int64, "end": pl.Int64, "state": pl.String}
STEPS = pl.DataFrame({"home": list("abaaac"), "at": [9, 1, 0, 4, 3, 1], "other": range(6)})


def diary(*rows, schema=SCHEMA):
    return pl.DataFrame(rows, schema, orient="row")


DIARY = diary(("a", 5, 10, "out"), ("b", 0, 2, "in"), ("a", 0, 4, "in"))
LABELS = ["out", "in", "in", None, "in", None]


def label(steps=STEPS, intervals=DIARY, **options):
    return pe.label_from_intervals(
        steps, intervals, **{"at": "at", "label": "state", "by": "home", **options}
    )


def test_steps_keep_their_order_and_gaps_are_null():
    assert_frame_equal(label(), STEPS.with_columns(state=pl.Series(LABELS)))


homes = st.sampled_from(["a", "b", None])
moments = st.integers(0, 15)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(homes, moments, moments, st.sampled_from(["x", "y", "z", None])), max_size=14
    ),
    st.permutations([(home, at) for home in ("a", "b", None) for at in range(-1, 17)]),
)
def test_every_rule_agrees_with_its_definition(rows, moments):
    steps = pl.DataFrame(moments, ["home", "at"], orient="row")
    rising = sorted(((h, min(a, b), max(a, b), s) for h, a, b, s in rows), key=lambda row: row[1])
    covers = [
        [state for key, start, end, state in rising if key == home and start <= at < end and state]
        for home, at in moments
    ]
    expected = {
        "earliest": [states[0] if states else None for states in covers],
        "latest": [states[-1] if states else None for states in covers],
        "null": [states[0] if len(set(states)) == 1 else None for states in covers],
    }
    if any(len(set(states)) > 1 for states in covers):
        with pytest.raises(pe.InputError, match="overlap with different labels"):
            label(steps, diary(*rows), on_reversed="swap")
    else:
        expected["raise"] = expected["null"]
    for rule, states in expected.items():
        found = label(steps, diary(*rows), on_overlap=rule, on_reversed="swap")
        assert found["state"].to_list() == states


def test_a_reversed_interval_can_be_dropped():
    intervals = pl.concat([DIARY, diary(("c", 5, 0, "in"))])
    assert label(intervals=intervals, on_reversed="drop")["state"].to_list() == LABELS


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_lazy_frames_are_read_at_each_collect(engine, tmp_path):
    path = tmp_path / "diary.parquet"
    query = label(STEPS.lazy(), pl.scan_parquet(path, schema=SCHEMA))
    DIARY.write_parquet(path)
    assert_frame_equal(query.collect(engine=engine), label())
    narrowed = query.filter(state="in").select("other").tail(2)
    assert narrowed.collect(engine=engine)["other"].to_list() == [2, 4]
    DIARY.with_columns(state=pl.lit("in")).write_parquet(path)
    assert query.collect(engine=engine)["state"][0] == "in"
    DIARY.with_columns(end=-1).cast(SCHEMA).write_parquet(path)
    with pytest.raises(pe.InputError, match="ends before it starts"):
        query.collect(engine=engine)


def test_a_plan_can_be_serialised():
    plan = label(STEPS.lazy()).serialize()
    assert_frame_equal(pl.LazyFrame.deserialize(io.BytesIO(plan)).collect(), label())


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_a_pickled_plan_keeps_nothing_from_an_earlier_collect(engine, tmp_path):
    path = tmp_path / "diary.parquet"
    DIARY.write_parquet(path)
    query = label(STEPS.lazy(), pl.scan_parquet(path))
    before = pickle.loads(pickle.dumps(query))
    for plan in query, before:
        assert_frame_equal(plan.collect(engine=engine), label())
    after = pickle.loads(pickle.dumps(query))
    changed = DIARY.with_columns(state=pl.lit("up"))
    changed.write_parquet(path)
    for plan in query, before, after:
        assert_frame_equal(plan.collect(engine=engine), label(intervals=changed))


def test_categorical_keys_match_in_another_process(tmp_path):
    STEPS.cast({"home": pl.Categorical}).write_parquet(tmp_path / "steps.parquet")
    query = label(pl.scan_parquet(tmp_path / "steps.parquet"), DIARY[[1, 0, 2]]).select("state")
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).collect()['state'].to_list())"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(query))
    assert printed.decode().strip() == str(LABELS)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_concurrent_collects_each_use_the_intervals_that_they_read(engine):
    versions, both_running = count(), Barrier(2, timeout=30)

    def intervals(*_):
        yield diary(("a", 0, 10, f"version {next(versions)}"))

    def steps(*_):
        for _batch in range(20):
            both_running.wait()
            yield STEPS.filter(home="a")

    query = label(
        register_io_source(steps, schema=STEPS.schema), register_io_source(intervals, schema=SCHEMA)
    )
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: query.collect(engine=engine), range(2)))
    states = sorted(result["state"].unique().to_list() for result in results)
    assert states == [["version 0"], ["version 1"]]


def test_steps_are_read_only_as_far_as_needed():
    batches = count()

    def steps(*_):
        while next(batches) < 1000:
            yield pl.select(home=pl.lit("a"), at=pl.int_range(100_000) % 10)

    query = label(register_io_source(steps, schema={"home": pl.String, "at": pl.Int64}))
    assert next(batches) == 0
    assert query.filter(state="in").head(1).collect(engine="streaming").height == 1
    assert next(batches) < 500


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "then",
    [
        lambda frame: frame.head(3).filter(state="in"),
        lambda frame: frame.filter(state="in").head(2),
        lambda frame: frame.filter(state="none"),
        lambda frame: frame.filter(pl.col("at") > 1).select("state", "other"),
        lambda frame: frame.filter(pl.col("at") > pl.col("at").mean()),
        lambda frame: frame.slice(2, 3),
        lambda frame: frame.head(0),
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.filter(state="in").select(pl.len()),
        lambda frame: frame.sort("other", descending=True).head(2),
        lambda frame: frame.join(frame.filter(state="in"), on="other", maintain_order="left"),
        lambda frame: label(frame.rename({"state": "first"})),
    ],
)
def test_later_steps_of_a_query_agree_with_eager(then, engine):
    assert_frame_equal(then(label(STEPS.lazy())).collect(engine=engine), then(label()))


def test_many_batches_keep_their_order():
    steps = pl.select(at=pl.int_range(400_000).shuffle(0))
    intervals = pl.select(
        start=pl.int_range(0, 400_000, 10),
        end=pl.int_range(10, 400_010, 10),
        state=pl.int_range(40_000),
    )
    expected = steps.with_columns(state=pl.col("at") // 10)
    assert_frame_equal(label(steps, intervals.lazy(), by=None), expected)
    assert_frame_equal(label(steps.lazy(), intervals, by=None).collect(), expected)


@pytest.mark.parametrize("ours", [pl.String, pl.Categorical, pl.Enum(["c", "b", "a"])])
@pytest.mark.parametrize("theirs", [pl.String, pl.Categorical, pl.Enum(["z", "a", "b"])])
def test_keys_are_compared_by_value(ours, theirs):
    intervals = pl.concat([DIARY, diary(("z", 0, 9, "in"))]).cast(
        {"home": theirs, "state": pl.Enum(["out", "in"])}
    )
    found = label(STEPS.cast({"home": ours}), intervals)["state"]
    assert_series_equal(found, pl.Series("state", LABELS, pl.Enum(["out", "in"])))


def test_units_may_differ_and_an_end_may_lie_beyond_nanoseconds():
    steps = pl.DataFrame({"at": [NOON]}).cast(pl.Datetime("ns"))
    steps = pl.concat([steps.select(pl.col("at").dt.offset_by("-1ns")), steps])
    intervals = pl.DataFrame({"start": NOON, "end": datetime.max, "state": True})
    assert label(steps, intervals, by=None)["state"].to_list() == [None, True]
    fractions = pl.DataFrame({"start": 0.5, "end": 3.5, "state": 1})
    assert label(intervals=fractions, by=None)["state"].to_list() == [None, 1, None, None, 1, 1]


def test_empty_tables():
    assert label(intervals=diary())["state"].to_list() == [None] * 6
    assert label(intervals=diary(schema=list(SCHEMA)))["state"].to_list() == [None] * 6
    assert label(STEPS.lazy(), diary()).collect()["state"].to_list() == [None] * 6
    assert label(STEPS.clear()).schema == label().schema


@pytest.mark.parametrize(
    ("steps", "intervals", "message"),
    [
        (
            STEPS,
            diary(("a", 0, 5, "in"), ("a", 4, 6, "out")),
            "start=0.*start=4.*on_overlap='latest'",
        ),
        (STEPS, diary(("a", 5, 0, "in")), "start=5, end=0.*on_reversed='drop'"),
        (STEPS, diary(("a", 5, None, "in")), "'end' holds null"),
        (STEPS.with_columns(at=pl.lit(None, pl.Int64)), DIARY, "'at' holds null"),
        (STEPS.with_columns(home=1), DIARY, "'home' is Int32 in `steps` but String"),
        (STEPS.with_columns(at=date(2024, 1, 1)), DIARY, "is Date, but column 'start'"),
        (STEPS.with_columns(state=1), DIARY, "already has a column 'state'"),
        (STEPS, DIARY.rename({"end": "ends"}), "no column 'end'. Did you mean 'ends'"),
        (
            STEPS.with_columns(at=pl.lit(NOON).dt.replace_time_zone("Europe/Lisbon")),
            DIARY.with_columns(start=NOON, end=NOON + timedelta(1)),
            "one time zone",
        ),
    ],
)
def test_bad_input(steps, intervals, message):
    with pytest.raises(pe.InputError, match=f"label_from_intervals: .*{message}"):
        label(steps, intervals)


def test_the_truth_of_households_comes_from_its_episodes(shared_data):
    steps = pl.scan_parquet(shared_data / "households" / "steps.parquet")
    episodes = pl.scan_parquet(shared_data / "households" / "episodes.parquet")
    found = label(steps, episodes, by="household").collect()
    assert_series_equal(found["state"], found["truth"], check_names=False)


def test_a_bound_that_does_not_fit_the_common_type_is_refused():
    diary = pl.DataFrame({"start": [0], "end": pl.Series([2**63], dtype=pl.UInt64), "state": "out"})
    with pytest.raises(pe.InputError, match=f"column 'end' holds {2**63}"):
        pe.label_from_intervals(pl.DataFrame({"at": [1]}), diary, at="at", label="state")
