import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from polars_eval.metrics.time.matching import RULES, Events, Matcher
from polars_eval.metrics.time.sequences import arrange

times = st.lists(st.integers(0, 40), max_size=14).map(sorted)
reach = st.integers(0, 12) | st.just(100)


def pairs(rule, true, found, before, after, dtype=np.uint64):
    events = (
        Events(np.zeros(len(each), np.int64), np.array(each, dtype)) for each in (true, found)
    )
    partners = Matcher(rule, dtype(before), dtype(after)).partners(*events)
    taken = partners[partners >= 0]
    assert len(np.unique(taken)) == len(taken)
    return [(true[i], found[j]) for i, j in enumerate(partners.tolist()) if j >= 0]


def greedy(true, found, before, after, preference):
    unused, chosen = list(found), []
    for time in true:
        if near := [each for each in unused if -before <= each - time <= after]:
            chosen.append((time, min(near, key=lambda each: preference(each - time))))
            unused.remove(chosen[-1][1])
    return chosen


def assert_optimal(true, found, before, after, dtype=np.uint64):
    errors = np.subtract.outer(np.array(found, float), np.array(true, float))
    allowed = (errors >= -before) & (errors <= after)
    best = linear_sum_assignment(np.where(allowed, np.abs(errors) - 1e6, 0))
    expected = np.abs(errors[best][allowed[best]])
    ours = [late - time for time, late in pairs("optimal", true, found, before, after, dtype)]
    assert all(-before <= error <= after for error in ours)
    assert len(ours) == len(expected)
    assert np.abs(ours).sum() == pytest.approx(expected.sum())


@settings(max_examples=200)
@given(times, times, reach, reach)
def test_rules_agree_with_their_definitions(true, found, before, after):
    case = true, found, before, after
    assert pairs("nearest", *case) == greedy(*case, lambda error: (abs(error), error))
    assert pairs("earliest", *case) == greedy(*case, lambda error: error)
    assert_optimal(*case)


@pytest.mark.parametrize("dtype", [np.uint64, np.float64])
def test_optimal_agrees_with_scipy_on_long_crowded_sequences(dtype):
    rng = np.random.default_rng(0)
    for _ in range(200):
        true, found = (
            np.sort(rng.uniform(0, 300, rng.integers(1, 90)).astype(dtype)).tolist()
            for _ in range(2)
        )
        assert_optimal(true, found, *rng.choice([0, 2, 5, 15, 40, 300], 2), dtype)


def test_optimal_gives_up_the_nearest_for_one_more_match():
    assert pairs("nearest", [10, 14], [6, 11], 4, 4) == [(10, 11)]
    assert pairs("optimal", [10, 14], [6, 11], 4, 4) == [(10, 6), (14, 11)]


@pytest.mark.parametrize("rule", RULES)
def test_a_tie_goes_to_the_earlier_event(rule):
    assert pairs(rule, [5], [4, 6], 1, 1) == [(5, 4)]


@pytest.mark.parametrize("rule", RULES)
def test_events_match_only_within_their_key(rule):
    true = Events(np.array([0, 2, 3]), np.array([5, 5, 5], np.uint64))
    found = Events(np.array([1, 2, 2, 4]), np.array([5, 5, 6, 5], np.uint64))
    partners = Matcher(rule, np.uint64(9), np.uint64(9)).partners(true, found)
    assert partners.tolist() == [-1, 1, -1]


@pytest.mark.parametrize("rule", RULES)
def test_a_million_events_that_can_all_reach_each_other(rule):
    """A rule that scanned the window for each event would not finish."""
    size = 1_000_000
    keys, ticks = np.zeros(size, np.int64), np.arange(size, dtype=np.uint64)
    matcher = Matcher(rule, np.uint64(2 * size), np.uint64(2 * size))
    early, late = Events(keys, ticks), Events(keys, ticks + size)
    for partners in matcher.partners(early, late), matcher.partners(late, early):
        assert np.array_equal(np.sort(partners), np.arange(size))


@given(st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), max_size=30), max_size=4))
def test_arranging_sorts_each_sequence_stably(groups):
    rows = [(group, *row) for group, members in enumerate(groups) for row in members]
    offsets = np.cumsum([0, *map(len, groups)])
    keys, ticks = (np.array([row[column] for row in rows], np.uint64) for column in (1, 2))
    sequences = arrange(offsets, keys, ticks)
    order = sequences.arranged(np.arange(len(rows))).tolist()
    assert sequences.times.tolist() == [rows[row][2] for row in order]
    assert len(sequences.groups) == len({row[:2] for row in rows})
    for group, start, stop in zip(
        sequences.groups, sequences.offsets[:-1], sequences.offsets[1:], strict=True
    ):
        members = [i for i, row in enumerate(rows) if row[:2] == (group, keys[order[start]])]
        assert order[start:stop] == sorted(members, key=lambda i: rows[i][2])
