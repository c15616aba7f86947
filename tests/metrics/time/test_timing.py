import json
from datetime import UTC, date, datetime, timedelta
from statistics import mean, median

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_eval as pe

START = datetime(2024, 1, 1)


def timing(**options):
    return pl.col("p").eval.transition_timing("y", at="at", **options).alias("timing")


def steps(truth, said, at=None):
    """A letter per row, with a dot for null."""
    y, p = ([None if each == "." else each for each in text] for text in (truth, said))
    frame = pl.DataFrame({"y": y, "p": p}, schema={"y": pl.String, "p": pl.String})
    return frame.with_columns(at=pl.int_range(pl.len()) if at is None else pl.Series(at))


def run(frame, **options):
    return frame.select(timing(**options)).item()


def homes(count=6, rows=60, seed=0):
    rng = np.random.default_rng(seed)
    truth = (rng.random(count * rows) < 0.2).cumsum() % 3
    said = np.where(rng.random(len(truth)) < 0.1, 0, np.roll(truth, 1))
    home = np.repeat([f"a rather long name {each}" for each in range(count)], rows)
    at = rng.integers(1, 4, (count, rows)).cumsum(axis=1).ravel()
    return pl.DataFrame({"home": home, "at": at, "y": truth, "p": said})


def test_a_case_worked_by_hand():
    assert run(
        steps("aabbbbccca", "aaabbcccbb", [0, 1, 2, 4, 5, 6, 7, 8, 20, 30]), tolerance=2
    ) == {
        "true_transitions": 3,
        "inferred_transitions": 3,
        "matched": 2,
        "matched_fraction": 2 / 3,
        "precision": 2 / 3,
        "median_error_seconds": 0.5,
        "mean_absolute_error_seconds": 1.5,
    }


def by_definition(rows, tolerance, same_state):
    def transitions(sequence, column):
        labels = [(row[1], row[column]) for row in sequence if row[column] not in (None, "?")]
        return [now for before, now in zip(labels, labels[1:]) if before[1] != now[1]]  # noqa: B905, RUF007

    true = inferred = 0
    errors = []
    for key in {row[0] for row in rows}:
        sequence = sorted((r for r in rows if r[0] == key and r[2]), key=lambda row: row[1])
        changes, unused = transitions(sequence, 2), transitions(sequence, 3)
        true, inferred = true + len(changes), inferred + len(unused)
        for time, state in changes:
            near = [e for e in unused if abs(e[0] - time) <= tolerance]
            if near := [each for each in near if not same_state or each[1] == state]:
                best = min(near, key=lambda each: abs(each[0] - time))
                unused.remove(best)
                errors.append(best[0] - time)
    count = len(errors)
    shares = [count / total if total else None for total in (true, inferred)]
    sizes = [median(errors), mean(map(abs, errors))] if errors else [None, None]
    return [true, inferred, count, *shares, *sizes]


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1, None]),
            st.integers(-20, 20),
            st.sampled_from(["a", "b", "c", None]),
            st.sampled_from(["a", "b", "d", "?", None]),
        ),
        min_size=20,
        max_size=60,
        unique_by=lambda row: row[:2],
    ),
    st.integers(0, 8),
    st.booleans(),
)
def test_unsorted_sequences_agree_with_the_definition(rows, tolerance, same_state):
    schema = {"home": pl.Int8, "at": pl.Int16, "y": pl.String, "p": pl.Categorical}
    frame = pl.DataFrame(rows, schema, orient="row")
    found = run(frame, tolerance=tolerance, within="home", abstain="?", same_state=same_state)
    assert list(found.values()) == pytest.approx(by_definition(rows, tolerance, same_state))


def test_abstentions_hold_the_last_label():
    found = run(steps("aaaaabbb", ".?a?a?.b"), tolerance=5, abstain="?")
    assert (found["inferred_transitions"], found["median_error_seconds"]) == (1, 2)


def test_a_gap_in_the_truth_hides_its_rows():
    found = run(steps("a..a..b", "abcabbb"), tolerance=0)
    assert (found["true_transitions"], found["inferred_transitions"], found["matched"]) == (1, 1, 1)


def test_precision_exposes_flicker():
    found = run(steps("aaaabbbba", "ababababa"), tolerance=9)
    assert (found["matched_fraction"], found["precision"]) == (1, 0.25)


def test_optimal_finds_more_matches():
    frame = steps("aabbc", "abbcc", [0, 6, 10, 11, 14])
    assert run(frame, tolerance=4)["matched"] == 1
    assert run(frame, tolerance=4, match="optimal")["matched"] == 2


@pytest.mark.parametrize("frame", [steps("aaa", "aaa"), steps("...", "abc"), steps("", "")])
def test_no_events_give_zero_counts_and_null_scores(frame):
    assert list(run(frame, tolerance=1).values()) == [0, 0, 0, None, None, None, None]


def test_probabilities_and_beliefs_give_their_labels():
    frame = pl.DataFrame({"at": range(4), "y": [0, 1, 1, 1], "p": [0.1, 0.4, None, 0.9]})
    assert run(frame, tolerance=5)["median_error_seconds"] == 2
    assert run(frame, tolerance=5, threshold=0.3)["median_error_seconds"] == 0
    beliefs = steps("abbb", "....").with_columns(
        p=pl.Series([[1, 0], [0.6, 0.4], None, [0, 1]], dtype=pl.List(pl.Float64))
    )
    assert run(beliefs, tolerance=5, classes=["a", "b"])["median_error_seconds"] == 2


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("change", [datetime(2024, 3, 31, 1), datetime(2024, 10, 27, 1)])
def test_clock_changes_alter_nothing(unit, change):
    instants = [change.replace(tzinfo=UTC) + timedelta(minutes=m) for m in (-60, -5, 0, 55)]
    frame = steps("abbb", "aaab", pl.Series(instants).cast(pl.Datetime(unit, "Europe/London")))
    assert run(frame, tolerance="1h")["median_error_seconds"] == 3600
    assert run(frame, tolerance=timedelta(hours=1, microseconds=-1))["matched"] == 0


def test_nanoseconds_stay_exact():
    at = pl.Series([1_700_000_000 * 10**9 + each for each in (0, 1, 4)]).cast(pl.Datetime("ns"))
    assert run(steps("abb", "aab", at), tolerance="3ns")["median_error_seconds"] == 3e-9
    assert run(steps("abb", "aab", at), tolerance="2ns")["matched"] == 0


@pytest.mark.parametrize(
    ("at", "tolerance", "error"),
    [
        ([date(1969, 12, 30), date(1969, 12, 31), date(1970, 1, 2)], "2d", 172_800),
        ([date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 4)], "1d23h", None),
        ([timedelta(0), timedelta(minutes=1), timedelta(minutes=31)], "30m", 1800),
        ([-1.0, -0.5, 0.25], 0.75, 0.75),
        ([0, 1, 3], 1.9, None),
        (pl.Series([-128, -127, 127], dtype=pl.Int8), 300, 254),
        (pl.Series([0, 2**63 - 1, 2**63 + 1], dtype=pl.UInt64), 2, 2),
        ([-(2**63), 1 - 2**63, 2**63 - 1], 5, None),
        ([0, 1, 10**12], float("inf"), 10**12 - 1),
    ],
)
def test_other_axes(at, tolerance, error):
    assert run(steps("abb", "aab", at), tolerance=tolerance)["median_error_seconds"] == error


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_sequences_may_be_told_apart_by_several_columns(dtype):
    frame = pl.concat(
        steps("abb", "aab").with_columns(a=pl.lit(a, dtype), b=pl.lit(b, pl.Float64))
        for a, b in [("x", 0.5), ("x", None), (None, 0.5), ("", 0.5)]
    )
    found = run(frame.sort("at"), tolerance=1, within=["a", pl.col("b")])
    assert (found["true_transitions"], found["matched"]) == (4, 4)


def test_every_way_to_group_agrees():
    frame = homes(count=1000, rows=12)
    metric = timing(tolerance=3)
    expected = frame.group_by("home").agg(metric).sort("home")
    for home, found in expected.head(3).rows():
        assert run(frame.filter(home=home), tolerance=3) == found
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    for engine in "in-memory", "streaming":
        query = shuffled.lazy().group_by("home").agg(metric).sort("home")
        assert_frame_equal(query.collect(engine=engine), expected)
    scored = shuffled.eval.score(
        pe.transition_timing("p", truth="y", at="at", tolerance=3), by="home"
    )
    assert_frame_equal(scored, expected.unnest("timing"))


def test_a_unit_drawn_twice_is_two_sequences():
    frame = homes()
    found = frame.eval.bootstrap(
        timing(tolerance=3), unit="home", resamples=100, method="percentile"
    )
    units = frame.partition_by("home")
    draws = np.random.default_rng(0).integers(0, len(units), (100, len(units)))
    copies = pl.concat(
        units[unit].with_columns(resample=resample, copy=copy)
        for (resample, copy), unit in np.ndenumerate(draws)
    )
    resampled = copies.eval.score(timing(tolerance=3, within="copy"), by="resample")
    pooled = frame.eval.score(timing(tolerance=3, within="home"))
    assert len(found) == 4
    for name, estimate, *ends in found.select("metric", "estimate", "ci_low", "ci_high").rows():
        assert estimate == pytest.approx(pooled[name].item())
        assert ends == pytest.approx(np.quantile(resampled[name], [0.025, 0.975]))


def test_compare_pairs_units():
    frame = homes().with_columns(perfect="y")
    metric = pl.col("p", "perfect").eval.transition_timing("y", at="at", tolerance=3)
    found = frame.eval.compare(metric.struct.field("precision"), reference="p", unit="home")
    precision = run(frame, tolerance=3, within="home")["precision"]
    assert found.select("difference", "better").row(0) == (pytest.approx(1 - precision), 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": "1mo"}, "no fixed length.*'30d'"),
        ({"tolerance": "1y2d"}, "no fixed length"),
        ({"tolerance": "-5m"}, "cannot be negative"),
        ({"tolerance": timedelta(seconds=-1)}, "cannot be negative"),
        ({"tolerance": -1}, "cannot be negative"),
        ({"tolerance": "half an hour"}, "such as '30m'"),
        ({"tolerance": float("nan")}, "must be a timedelta"),
        ({"match": "optimum"}, "Did you mean 'optimal'"),
    ],
)
def test_bad_options_fail_when_built(options, message):
    with pytest.raises(pe.InputError, match=f"transition_timing: .*{message}"):
        timing(**options)


@pytest.mark.parametrize(
    ("at", "tolerance", "message"),
    [
        ([START, START], "1m", "'at' holds 2024-01-01 00:00:00 twice.*`within=`"),
        ([START, None], "1m", "'at' holds null.*drop_nulls"),
        ([0.0, float("nan")], 1, "'at' holds nan"),
        ([0, 1], "30m", "Pass a number in its units"),
        ([START, START], 30, "Pass a duration"),
        (["noon", "night"], "1m", "str.to_datetime"),
    ],
)
def test_bad_times(at, tolerance, message):
    with pytest.raises(pe.InputError, match=f"transition_timing: .*{message}"):
        run(steps("ab", "ab", at), tolerance=tolerance)


def test_times_of_unlabelled_rows_are_not_checked():
    assert run(steps("a..b", "aaab", [0, None, 0, 1]), tolerance=0)["matched"] == 1


@pytest.mark.parametrize("by_day", [False, True])
def test_households_reproduce_the_reference(shared_data, by_day):
    folder = shared_data / "households"
    frame = pl.read_parquet(folder / "steps.parquet").with_columns(
        day=pl.col("at").dt.date().cast(pl.String), whole=pl.col("truth").fill_null("none")
    )
    keys = ["household", "config", *(["day"] if by_day else [])]
    said = pl.col("reported").eval
    found = frame.group_by(keys).agg(
        transition_timing_labelled_rows_30m=said.transition_timing("truth", at="at"),
        transition_timing_all_rows_45m=said.transition_timing("whole", at="at", tolerance="45m"),
    )
    rows = found.rows_by_key(keys, named=True, unique=True)
    published = json.loads((folder / "expected.json").read_text())
    for expected in published["per_household_day" if by_day else "per_household"]:
        for name, ours in rows[tuple(expected[key] for key in keys)].items():
            wanted = dict(expected[name])
            if not wanted["true_transitions"]:
                wanted["matched_fraction"] = None
            assert {field: ours[field] for field in wanted} == pytest.approx(wanted)
