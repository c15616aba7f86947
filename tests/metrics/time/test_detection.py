import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe

RATE = "false_positives_per_person_day"


def detection(**options):
    return pl.col("alert").eval.detection_metrics("changed", at="day", **options)


def calendar(days, changes=(), alerts=(), home="a"):
    """Flags are null where nothing happened, as a left join leaves them."""
    return pl.DataFrame(
        {
            "home": [home] * days,
            "day": [date(2024, 3, 1) + timedelta(day) for day in range(days)],
            "changed": [day in changes or None for day in range(days)],
            "alert": [day in alerts or None for day in range(days)],
        },
        {"home": pl.String, "day": pl.Date, "changed": pl.Boolean, "alert": pl.Boolean},
    )


HOMES = pl.concat(
    [
        calendar(40, [5, 20], [2, 12, 13, 21], "a"),
        calendar(20, [10], [], "b"),
        calendar(30, [], [10], "c"),
        calendar(10, [], [], "d"),
    ]
).with_columns(days=pl.len().over("home") / 2, worn=0.25)


def run(frame, **options):
    return frame.select(detection(**options)).item()


def test_a_case_worked_by_hand():
    assert run(HOMES.reverse(), within="home") == {
        "true_changes": 3,
        "detected": 2,
        "false_positives": 3,
        "person_days": 100,
        "recall": 2 / 3,
        "precision": 0.4,
        RATE: 0.03,
        "median_delay_days": 4,
        "delays_days": [7, 1],
    }


@pytest.mark.parametrize(("alert", "delays"), [(4, []), (5, [0]), (19, [14]), (20, [])])
def test_both_ends_of_the_window_count(alert, delays):
    assert run(calendar(30, [5], [alert]))["delays_days"] == delays


def test_an_alert_serves_one_change():
    assert run(calendar(30, [5, 6, 7], [8, 9]))["delays_days"] == [3, 3]


@pytest.mark.parametrize(("days", "exposure", "rate"), [(10, 10, 0), (0, None, None)])
def test_no_events(days, exposure, rate):
    assert list(run(calendar(days)).values()) == [0, 0, 0, exposure, None, None, rate, None, []]


def test_delays_are_exact_across_a_clock_change():
    start = datetime(2024, 3, 20, 12, tzinfo=UTC)
    day = pl.Series([start, start + timedelta(14.5)]).dt.convert_time_zone("Europe/London")
    frame = pl.DataFrame({"day": day, "changed": [1, 0], "alert": [0, 1]})
    assert run(frame)["detected"] == 0
    found = run(frame, max_delay="2w12h")
    assert (found["delays_days"], found["person_days"], found[RATE]) == ([14.5], None, None)


def test_a_numeric_axis_keeps_its_units():
    frame = calendar(9, [1], [4]).with_columns(day=pl.int_range(9) / 2)
    assert run(frame, max_delay=1.5)["delays_days"] == [1.5]


@pytest.mark.parametrize(
    ("person_days", "each", "pooled"),
    [
        (None, [40, 20, 30, 10], 100),
        (7, [7] * 4, 7),
        ("days", [20, 10, 15, 5], 50),
        (pl.col("days").first(), [20, 10, 15, 5], 50),
        (pl.col("worn").sum(), [10, 5, 7.5, 2.5], 25),
        (pl.col("day").max() - pl.col("day").min(), [39, 19, 29, 9], 96),
        (pl.len(), [40, 20, 30, 10], 100),
        (pl.when(pl.len() > 10).then(pl.len()), [40, 20, 30, None], None),
    ],
)
def test_person_days(person_days, each, pooled):
    frame = HOMES.sample(fraction=1, shuffle=True, seed=0)
    metric = detection(person_days=person_days).alias("found")
    grouped = frame.group_by("home").agg(metric).sort("home").unnest("found")
    assert grouped["person_days"].to_list() == each
    assert_frame_equal(frame.eval.score(detection(person_days=person_days), by="home"), grouped)
    metric = detection(person_days=person_days, within="home")
    assert frame.select(metric).item()["person_days"] == pooled
    assert frame.eval.score(metric)["person_days"].item() == pooled
    arms = pl.concat([frame.with_columns(arm=arm) for arm in (0, 1)]).lazy()
    for engine in "in-memory", "streaming":
        found = arms.group_by("arm").agg(found=metric).collect(engine=engine).unnest("found")
        assert found["person_days"].to_list() == [pooled] * 2


@pytest.mark.parametrize(("person_days", "share"), [(None, 1), (pl.col("days").first(), 0.5)])
def test_an_interval_for_false_alarms_per_person_day(person_days, share):
    metric = detection(person_days=person_days)
    found = HOMES.eval.bootstrap(metric, unit="home", resamples=200, method="percentile")
    false, days = np.array([2, 0, 1, 0]), np.array([40, 20, 30, 10]) * share
    draws = np.random.default_rng(0).integers(0, 4, (200, 4))
    rates = false[draws].sum(axis=1) / days[draws].sum(axis=1)
    assert found.filter(metric=RATE).select("estimate", "ci_low", "ci_high").row(
        0
    ) == pytest.approx((0.03 / share, *np.quantile(rates, [0.025, 0.975])))
    delay = found.filter(metric="median_delay_days").select("estimate", "n_undefined")
    assert delay.row(0) == (4, (draws != 0).all(axis=1).sum())


def test_compare_arms():
    arms = pl.concat(
        [
            HOMES.with_columns(arm=pl.lit("old")),
            HOMES.with_columns(alert="changed", arm=pl.lit("new")),
        ]
    )
    found = arms.eval.compare(detection(), arm="arm", reference="old", unit="home")
    assert found.filter(metric=RATE).select("difference", "better", "ties").row(0) == (-0.03, 2, 2)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"within": None}, "holds 2024-03-01 twice.*`within=`"),
        ({}, {"max_delay": "1mo"}, "`max_delay` cannot be '1mo'"),
        ({}, {"person_days": 0}, "`person_days` must be a finite number above 0"),
        ({"days": -1}, {"person_days": pl.col("days").max()}, "holds -1.*above 0"),
        ({"days": pl.int_range(1, 101)}, {"person_days": "days"}, "varies within a sequence"),
        ({"day": pl.lit(None, pl.Date)}, {}, "'day' holds null"),
        ({"alert": 0.7}, {}, "'alert' holds 0.7.*>= 0.5"),
        ({"alert": float("nan")}, {}, "fill_nan"),
        ({"changed": "home"}, {}, "'changed' is String, not Boolean"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(pe.InputError, match=f"detection_metrics: .*{message}"):
        run(HOMES.with_columns(**change), **{"within": "home", **options})


@pytest.mark.parametrize("basis", ["local", "utc"])
@pytest.mark.parametrize("subject", ["sleep", "any"])
def test_households_reproduce_the_reference(shared_data, subject, basis):
    folder, keys = shared_data / "households", ["household", "config"]
    homes = pl.read_parquet(folder / "households.parquet").join(
        pl.DataFrame({"config": ["full", "reduced"]}), how="cross"
    )
    alerts = pl.read_parquet(folder / "alerts.parquet")
    if subject == "sleep":
        alerts = alerts.filter(pl.col("subject").str.contains("sleep"))
    if basis == "utc":
        alerts = alerts.with_columns(day=pl.col("at").dt.convert_time_zone("UTC").dt.date())
    changes = homes.select(*keys, day="change_day").drop_nulls()
    matches = pe.match_events(
        alerts, changes, at="day", by=keys, window=("0d", "14d"), match="earliest"
    )
    from_tables = pe.summarise_events(matches, homes, by=keys, person_days="days")
    # An alert can come at the midnight that ends the last day.
    last = pl.col("start") + pl.duration(days="days")
    days = homes.with_columns(day=pl.date_ranges("start", last)).explode("day")
    days = days.join(alerts.select(*keys, "day", alert=True), [*keys, "day"], "left")
    days = days.with_columns(changed=pl.col("day") == pl.col("change_day"))
    from_calendar = days.eval.score(detection(person_days=pl.col("days").first()), by=keys)
    assert_frame_equal(from_calendar, from_tables)
    published = json.loads((folder / "expected.json").read_text())["detection"]
    published = [row for row in published if (row["alerts"], row["day_basis"]) == (subject, basis)]
    for ours, expected in zip(from_calendar.to_dicts(), published, strict=True):
        if not expected["true_changes"]:
            expected["recall"] = None
        if not expected["detected"] + expected["false_positives"]:
            expected["precision"] = None
        assert ours == {field: expected[field] for field in ours}
