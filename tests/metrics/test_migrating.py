"""The differences that docs/migrating.md states, shown by running both libraries."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import polars_eval  # noqa: F401

P = pl.col("p").eval
TWO = [[0.8, 0.2], [0.4, 0.6]]


def ours(expr, **columns):
    return pl.DataFrame(columns).select(expr).item()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "theirs", "y", "p", "their_value", "our_value"),
    [
        ("precision", "precision_score", [1, 0], [0, 0], 0, None),
        ("mcc", "matthews_corrcoef", [1, 0], [0, 0], 0, None),
        ("average_precision", "average_precision_score", [0, 0], [0.1, 0.2], 0, None),
        ("r2", "r2_score", [1, 1], [1, 1], 1, None),
        ("mape", "mean_absolute_percentage_error", [2, 4], [3, 4], 0.25, 25),
        ("brier", "brier_score_loss", [0, 1], TWO, 0.1, 0.2),
        ("log_loss", "log_loss", [1, 0], [0.0, 1.0], 52 * np.log(2), 12 * np.log(10)),
    ],
)
def test_scikit_learn(name, theirs, y, p, their_value, our_value):
    assert getattr(metrics, theirs)(y, p) == pytest.approx(their_value)
    assert ours(getattr(P, name)("y"), y=y, p=p) == pytest.approx(our_value)


def test_options_that_give_scikit_learns_figure():
    assert ours(P.brier("y", positive=1), y=[0, 1], p=TWO) == pytest.approx(0.1)
    y, p = [0, 0, 1], [0, 2, 1]
    theirs = pytest.approx(metrics.f1_score(y, p, average="macro"))
    assert ours(P.macro_f1("y", among="union"), y=y, p=p) == theirs
    assert ours(P.macro_f1("y"), y=y, p=p) != theirs


@pytest.fixture
def reference():
    return pytest.importorskip("sensor_modeling.evaluation.metrics")


def test_sensor_modeling_rounds_delays_down(reference):
    at = [datetime(2024, 1, 1) + timedelta(days=days) for days in (0, 14.9)]
    assert reference.detection_metrics(at[1:], at[:1], person_days=1).detected == 1
    result = ours(P.detection_metrics("y", at="at"), at=at, y=[True, False], p=[False, True])
    assert result["detected"] == 0


def test_sensor_modeling_follows_the_wall_clock(reference):
    zone = ZoneInfo("Europe/London")
    at = [
        datetime(2024, 3, 31, hour, minute, tzinfo=zone)
        for hour, minute in [(0, 0), (0, 55), (2, 5)]
    ]
    assert reference.transition_timing([at[1]], [at[2]]).matched == 0
    result = ours(P.transition_timing("y", at="at"), at=at, y=list("abb"), p=list("aab"))
    assert result["median_error_seconds"] == 600


def test_sensor_modelings_interval_is_that_of_sorted_differences(reference):
    p, y = [0.5, -1.0, 4.0, 2.25, 0.1], [0.0] * 5
    theirs = reference.paired_difference(sorted(p), y)
    result = ours(P.paired_difference("y", method="percentile"), y=y, p=p)
    assert [result["ci_low"], result["ci_high"]] == pytest.approx([theirs.ci_low, theirs.ci_high])
    assert reference.paired_difference([1, 1], [0, 0]).effect_size == np.inf
    assert ours(P.paired_difference("y"), y=[0, 0], p=[1, 1])["effect_size"] is None
