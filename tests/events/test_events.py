import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe

ALERTS = pl.DataFrame({"home": ["c", "a", "a", "a"], "at": [10, 13, 12, 2]})
CHANGES = pl.DataFrame({"home": ["b", "a"], "at": [10, 5]})
HOMES = pl.DataFrame({"home": list("dcba"), "site": list("yxxx"), "person_days": [10, 30, 20, 40]})
NOON = datetime(2024, 1, 1, 12)


def match(detected=ALERTS, truth=CHANGES, **options):
    return pe.match_events(
        detected, truth, **{"at": "at", "by": "home", "window": (0, 14), **options}
    )


def events(*times, dtype=None):
    return pl.DataFrame({"home": ["a"] * len(times), "at": pl.Series(times, dtype=dtype)})


def test_a_row_per_hit_miss_and_false_alarm():
    assert match().to_dict(as_series=False) == {
        "home": ["a", "a", "a", "b", "c"],
        "outcome": ["false_alarm", "hit", "false_alarm", "miss", "false_alarm"],
        "true_at": [None, 5, None, 10, None],
        "detected_at": [2, 12, 13, None, 10],
        "delay": [None, 7, None, None, None],
        "true_row": [None, 1, None, 0, None],
        "detected_row": [3, 2, 1, None, 0],
    }


@pytest.mark.parametrize(
    ("rule", "delays"), [("nearest", [1]), ("earliest", [-4, -3]), ("optimal", [-4, -3])]
)
def test_rules_and_unsigned_times(rule, delays):
    detected, truth = events(6, 11, dtype=pl.UInt8), events(10, 14, dtype=pl.UInt8)
    found = match(detected, truth, window=4, by=None, match=rule)
    assert found["delay"].drop_nulls().to_list() == delays


def test_events_that_share_a_time_are_separate():
    assert match(events(5, 5, 5), events(5, 5))["outcome"].to_list() == [
        "hit",
        "hit",
        "false_alarm",
    ]


def test_types_that_can_be_compared_by_value():
    detected = events(NOON + timedelta(hours=36), dtype=pl.Datetime("ns")).rename({"at": "sent"})
    truth = events(NOON, dtype=pl.Datetime("ms")).cast({"home": pl.Enum(["z", "a"])})
    found = match(detected, truth, at=("sent", "at"), window="2d")
    assert found["delay"].to_list() == [timedelta(hours=36)]
    assert pe.summarise_events(found)["delays_days"].to_list() == [[1.5]]
    assert match(events(5.5), events(5))["delay"].to_list() == [0.5]


def test_a_null_key_is_a_sequence():
    unnamed = events(5).with_columns(home=pl.lit(None, pl.String))
    found = match(unnamed, pl.concat([events(5), unnamed]))
    assert found.select("home", "outcome").rows() == [(None, "hit"), ("a", "miss")]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "run",
    [
        match,
        lambda alerts: pe.summarise_events(match(alerts)),
        lambda alerts: pe.summarise_events(match(alerts), HOMES, by="site"),
    ],
)
def test_lazy_results_can_be_pickled_and_collected_concurrently(run, engine, tmp_path):
    path = tmp_path / "alerts.parquet"
    ALERTS.write_parquet(path)
    query = run(pl.scan_parquet(path))
    before = pickle.loads(pickle.dumps(query))
    assert_frame_equal(query.collect(engine=engine), run(ALERTS))
    after = pickle.loads(pickle.dumps(query))
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(
            lambda plan: plan.collect(engine=engine), [query, query, before, after]
        ):
            assert_frame_equal(found, run(ALERTS))


def test_empty_tables():
    assert match(events())["outcome"].to_list() == ["miss", "miss"]
    assert match(truth=events())["outcome"].to_list() == ["false_alarm"] * 4
    summary = pe.summarise_events(match(events(), events()), HOMES)
    assert summary.row(0) == (0, 0, 0, 100, None, None, 0, None, [])


def test_homes_with_no_events_keep_their_person_days():
    assert pe.summarise_events(match(), HOMES).row(0) == (2, 1, 3, 100, 0.5, 0.25, 0.03, 7, [7])
    sites = pe.summarise_events(match(), HOMES, by="site")
    assert sites.select("site", "false_positives", "person_days").rows() == [
        ("x", 3, 90),
        ("y", 0, 10),
    ]
    spans = HOMES.with_columns(person_days=pl.duration(days="person_days"))
    assert_frame_equal(pe.summarise_events(match(), spans, by="site"), sites)


def test_unknown_exposure_gives_no_rate():
    homes = HOMES.with_columns(pl.col("person_days").replace(30, None))
    assert pe.summarise_events(match(), homes, by="site")["person_days"].to_list() == [None, 10]
    alone = pe.summarise_events(match(), by="outcome").select("detected", "person_days")
    assert alone.rows() == [(0, None), (1, None), (0, None)]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_lazy_tables_are_read_on_collect(engine, tmp_path):
    path = tmp_path / "alerts.parquet"
    matches = match(pl.scan_parquet(path, schema=ALERTS.schema))
    summary = pe.summarise_events(matches, HOMES.lazy(), by="home")
    ALERTS.write_parquet(path)
    assert_frame_equal(
        summary.collect(engine=engine), pe.summarise_events(match(), HOMES, by="home")
    )
    hits = matches.filter(outcome="hit").select("delay").head(1)
    assert hits.collect(engine=engine).item() == 7
    with pytest.raises(pe.InputError, match="holds null"):
        match(events(1, None).lazy()).collect(engine=engine)


@pytest.mark.parametrize(
    ("detected", "truth", "options", "message"),
    [
        (events(NOON, dtype=pl.Datetime("us", "UTC")), events(NOON), {}, "convert_time_zone"),
        (events(NOON), events(date(2024, 1, 1)), {}, "is Date.*dt.date"),
        (ALERTS.with_columns(home=1), CHANGES, {}, "'home' is Int32 in `detected` but String"),
        (ALERTS, events(1, None), {}, "'at' holds null"),
        (ALERTS, CHANGES, {"by": "house"}, "`detected` has no column 'house'"),
        (ALERTS, CHANGES, {"by": "at"}, "`by` cannot hold 'at'"),
        (ALERTS, CHANGES, {"window": (-1, 3)}, "cannot be negative"),
        (ALERTS, CHANGES, {"window": (1, 2, 3)}, "one value or a pair"),
        (ALERTS, CHANGES, {"window": "3d"}, "Pass a number"),
        (ALERTS, CHANGES, {"match": "best"}, "`match` cannot be"),
        ([1, 2], CHANGES, {}, "must be a Polars DataFrame"),
    ],
)
def test_bad_events(detected, truth, options, message):
    with pytest.raises(pe.InputError, match=f"match_events: .*{message}"):
        match(detected, truth, **options)


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        (HOMES.head(3), "no row for {'home': 'a'}"),
        (pl.concat([HOMES, HOMES]), "several rows for {'home': 'd'}"),
        (HOMES.drop("home"), "no column 'home', which is a key"),
        (HOMES.with_columns(person_days=0), "holds 0.*above 0"),
        (HOMES.with_columns(person_days="site"), "is String"),
    ],
)
def test_bad_exposure(exposure, message):
    with pytest.raises(pe.InputError, match=f"summarise_events: .*{message}"):
        pe.summarise_events(match(), exposure)


def change_point_scores(annotations, detections):
    """Score as the Turing benchmark does: index 0 is in every set, and the margin is 5."""

    def with_origin(frame, *keys):
        origins = frame.select(*keys, index=pl.lit(0, pl.Int64))
        return pl.concat([frame.select(*keys, "index").drop_nulls(), origins]).unique()

    def summary(detected, truth, by):
        return pe.summarise_events(
            pe.match_events(detected, truth, at="index", by=by, window=5), by=by
        )

    keys = ["series", "method"]
    detected = with_origin(detections, *keys)
    truth = with_origin(annotations, "series", "annotator").join(
        detected.select(keys).unique(), "series"
    )
    precision = summary(detected, truth.drop("annotator").unique(), keys).select(*keys, "precision")
    copies = detected.join(truth.select("series", "annotator").unique(), "series")
    recall = summary(copies, truth, [*keys, "annotator"]).group_by(keys).agg(pl.mean("recall"))
    f1 = 2 / (1 / pl.col("precision") + 1 / pl.col("recall"))
    return precision.join(recall, keys).with_columns(f1=f1)


def test_turing_change_points(shared_data):
    folder = shared_data / "tcpd_changepoints"
    published = json.loads((folder / "expected.json").read_text())["published"]
    annotations = pl.read_parquet(folder / "annotations.parquet")
    nothing = annotations.select("series", method=pl.lit("zero"), index=pl.lit(None, pl.Int64))
    baseline = change_point_scores(annotations, nothing).select("series", "f1").rows()
    assert dict(baseline) == pytest.approx({k: v["f1"] for k, v in published["zero"].items()})
    methods = pl.concat(
        [pl.read_parquet(folder / "detections.parquet"), nothing.filter(series="well_log")]
    )
    found = change_point_scores(annotations, methods).rows_by_key("method", named=True, unique=True)
    for method, expected in published["well_log"].items():
        assert found[method]["recall"] == pytest.approx(expected["recall"], abs=1e-12)
        # The benchmark publishes two figures for kcpa, which disagree.
        f1 = published["well_log_kcpa_f1_in_score_table"] if method == "kcpa" else expected["f1"]
        assert found[method]["f1"] == pytest.approx(f1, abs=1e-12)


def test_numenta_counts(shared_data):
    folder = shared_data / "nab_anomaly"
    expected = json.loads((folder / "expected.json").read_text())
    windows = pl.read_parquet(folder / "windows.parquet").with_row_index("window")
    windows = windows.with_columns(pl.col("end") + timedelta(microseconds=1))
    log = pl.read_parquet(folder / "scores.parquet")
    log = pe.label_from_intervals(log, windows, at="timestamp", label="window", by="series")
    inside = pl.col("window").is_not_null()
    assert log.select((inside == pl.col("in_window")).all()).item()
    log = log.filter(~pl.col("probation")).with_columns(row=pl.int_range(pl.len()).over("series"))
    per_series = pl.read_parquet(folder / "published_per_series.parquet").sort("series")
    for detector, figures in expected["published"].items():
        alarm = pl.col(detector) >= figures["threshold"]
        with pytest.raises(pe.InputError, match="twice"):
            log.eval.score(alarm.eval.detection_metrics(inside, at="timestamp", within="series"))
        rows = log.eval.score(
            alarm.eval.detection_metrics(inside, at="row", max_delay=0), by="series"
        )
        counts = rows.select(
            tp="detected", fp="false_positives", fn=pl.col("true_changes") - pl.col("detected")
        )
        assert_frame_equal(counts, per_series.filter(detector=detector).select(counts.columns))
        matches = pe.match_events(
            log.filter(alarm),
            windows,
            at=("timestamp", "start"),
            by=["series", "window"],
            window=("0d", "365d"),
        )
        hit = expected["recomputed"][detector]["windows_hit"]
        assert pe.summarise_events(matches).select("true_changes", "detected").row(0) == (116, hit)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("detected", "truth", "window", "message"),
    [
        (pl.Series([NOON], dtype=pl.Datetime("ns")), [datetime(9999, 1, 1)], "1h", "holds 9999-"),
        (pl.Series([2**63], dtype=pl.UInt64), [1], 1, f"holds {2**63}"),
        (pl.Series([2**70], dtype=pl.Int128), pl.Series([1], dtype=pl.Int128), 1, f"holds {2**70}"),
        ([2**62], [-(2**62)], float("inf"), "narrower `window`"),
        (
            pl.Series([datetime(2200, 1, 1)], dtype=pl.Datetime("ns")),
            [datetime(1700, 1, 1)],
            "200000d",
            "narrower `window`",
        ),
    ],
)
def test_times_and_delays_that_do_not_fit_their_type(detected, truth, window, message, lazy):
    tables = [pl.DataFrame({"at": times}) for times in (detected, truth)]
    tables = [table.lazy() if lazy else table for table in tables]
    with pytest.raises(pe.InputError, match=f"match_events: .*{message}"):
        pe.match_events(*tables, at="at", window=window).lazy().collect()
