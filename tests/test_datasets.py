from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.datasets import STATES, households

CORRECT = pl.col("reported") == pl.col("truth")


@pytest.fixture(scope="module")
def steps():
    return households()


def test_a_home_depends_on_its_number_and_the_seed_alone(steps):
    part = households(2, first_household=5, configs="reduced")
    assert_frame_equal(
        part, steps.filter(pl.col("household").is_in(["h05", "h06"]), config="reduced")
    )
    assert not households(seed=1)["truth"].equals(steps["truth"])


def test_configurations_watch_the_same_homes(steps):
    full, reduced = steps.partition_by("config")
    facts = ["household", "at", "truth", "visitor", "changed"]
    assert_frame_equal(full.select(facts), reduced.select(facts))
    assert full.select(CORRECT.mean()).item() > reduced.select(CORRECT.mean()).item()


def test_the_reported_state_is_the_most_likely_or_abstains(steps):
    belief = steps["belief"].to_numpy()
    abstains = (steps["reported"] == "unknown").to_numpy()
    np.testing.assert_allclose(belief.sum(axis=1), 1)
    assert (np.array(STATES)[belief.argmax(axis=1)] == steps["reported"].to_numpy())[
        ~abstains
    ].all()
    assert belief[abstains].max() < belief[~abstains].max(axis=1).min()


def test_states_last_and_labels_have_gaps(steps):
    assert set(steps["truth"]) == {*STATES, None}
    assert (steps["truth"] == steps["truth"].shift()).mean() > 0.8
    assert set(steps.group_by("household", "config").agg(pl.sum("changed"))["changed"]) == {0, 1}


def test_homes_differ_far_more_than_independent_rows_would(steps):
    homes = steps.filter(config="full").group_by("household").agg(p=CORRECT.mean(), n=pl.len())
    p = homes["p"].mean()
    assert homes["p"].std() > 4 * np.sqrt(p * (1 - p) / homes["n"].mean())


def test_any_step():
    assert households(1, days=3, step=timedelta(days=1), configs="full").height == 3


@pytest.mark.parametrize(
    "options", [{"households": 0}, {"days": 1.5}, {"configs": []}, {"step": "0m"}, {"step": "x"}]
)
def test_bad_options(options):
    with pytest.raises(pe.InputError, match=next(iter(options))):
        households(**options)
