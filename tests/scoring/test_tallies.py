"""Tallies of many batches and threads merge to those of the whole."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.support import batches, limits

STEPS = pe.datasets.households(6, days=3).sample(fraction=1, shuffle=True, seed=0)
METRICS = [
    pe.macro_f1("reported", truth="truth", abstain="unknown"),
    pe.roc_auc("visitor_probability", truth="visitor"),
    pe.r2("visitor_probability", truth="visitor"),
    pe.max_error("visitor_probability", truth="visitor"),
]


@pytest.mark.parametrize("thread_cells", [0, limits.THREAD_CELLS])
def test_threads_that_hand_over_their_tallies_change_nothing(monkeypatch, thread_cells):
    keys = ["config", "household", pl.col("at").dt.date()]
    expected = STEPS.group_by(keys).agg(METRICS).sort("config", "household", "at")
    monkeypatch.setattr(batches, "BATCH_ROWS", 40)
    monkeypatch.setattr(limits, "THREAD_CELLS", thread_cells)
    assert_frame_equal(STEPS.eval.score(METRICS, by=keys), expected)


def test_keys_that_differ_only_in_their_nulls_or_their_order_are_apart():
    keys = [(a, b) for a in (None, 0, 1) for b in (None, 0, 1)]
    rows = pl.DataFrame(keys * 3, ["a", "b"], orient="row")
    assert rows.eval.score(pl.len(), by=["a", "b"]).rows() == [(*key, 3) for key in keys]
