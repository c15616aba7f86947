"""Arithmetic on metrics and on Polars' plain aggregations is resampled from tallies."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.inference.bootstrap import Bootstrapping
from polars_eval.inference.settings import Settings

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {"u": np.arange(120) // 10, "y": RANDOM.random(120) < 0.5, "n": RANDOM.integers(1, 9, 120)}
).with_columns(
    a=0.3 * pl.col("y") + 0.7 * RANDOM.random(120),
    b=pl.col("y") * 1.0,
    x=pl.when(pl.col("n") > 2).then(RANDOM.normal(size=120)),
)
X, N, MODELS = pl.col("x"), pl.col("n"), pl.col("a", "b").eval
EVERY = pl.int_range(pl.len()) >= 0  # A filter that keeps every row, and so forces gathering.


@pytest.mark.parametrize(
    "build",
    [
        lambda x, n: x.sum() / n.sum(),
        lambda x, n: x.mean() - (n * 2).mean(),
        lambda x, n: n.sum() // x.count() + x.len(),
        lambda x, n: (x.sum() / pl.len()).exp() * pe.mae("x", truth="n") + n.sum() * 0,
    ],
)
def test_plain_aggregations_are_tallied_and_resample_as_their_rows_do(build):
    options = {"unit": "u", "method": "percentile", "resamples": 100}
    fast, slow = build(X, N), build(X.filter(EVERY), N.filter(EVERY))
    untallied = (
        Bootstrapping(FRAME.schema, [each], {}, unit="u", settings=Settings()).untallied
        for each in (fast, slow)
    )
    assert list(map(bool, untallied)) == [False, True]
    found, expected = (FRAME.eval.bootstrap(v=each, **options) for each in (fast, slow))
    assert_frame_equal(found.drop("n_effective"), expected.drop("n_effective"))


def test_arithmetic_has_the_interval_of_the_metric_that_it_spells_out():
    a = pl.col("a").eval
    spelt, named = FRAME.eval.bootstrap(
        a.recall("y") - a.fpr("y"), a.informedness("y"), unit="u"
    ).rows()
    assert spelt[1:5] == pytest.approx(named[1:5])


@pytest.mark.parametrize(
    ("metric", "counts"),
    [
        (MODELS.brier("y") * 100, (12, 0)),
        (1 - MODELS.brier("y"), (12, 0)),
        (MODELS.brier("y").sqrt() + MODELS.log_loss("y"), (12, 0)),
        (MODELS.brier("y") + MODELS.accuracy("y"), (None, None)),
        ((MODELS.brier("y") - 0.5).abs(), (None, None)),
    ],
)
def test_a_direction_is_given_just_where_it_follows(metric, counts):
    found = FRAME.eval.compare(metric, reference="a", unit="u")
    assert found.select("better", "worse").row(0) == counts


@pytest.mark.parametrize("method", ["auto", "percentile"])
def test_an_infinity_counts_only_in_the_resamples_that_draw_it(method):
    frame = pl.DataFrame({"x": [np.inf, *[2.0] * 11]})
    found = frame.eval.bootstrap(pl.col("x").mean(), unit=None, method=method)
    assert found.select("ci_low", "ci_high", "n_undefined").row(0) == (2, np.inf, 0)


def test_resampled_integer_totals_do_not_wrap_or_overflow():
    frame = pl.DataFrame({"won": [True] * 11 + [False] * 9}).with_columns(
        large=pl.col("won").cast(pl.Int32) * 190_000_000
    )

    def figures(wide):
        won, lost, large = (
            each.cast(pl.Int64) if wide else each
            for each in (pl.col("won"), ~pl.col("won"), pl.col("large"))
        )
        return frame.eval.bootstrap(lead=won.sum() - lost.sum(), total=large.sum(), unit=None)

    shown = "estimate", "std_error", "n_undefined"
    assert_frame_equal(figures(False).select(shown), figures(True).select(shown))


def test_arithmetic_on_a_maximum_has_no_interval_either():
    x = pl.col("x")
    found = pl.DataFrame({"x": range(1, 21)}).eval.bootstrap(
        twice=x.max() * 2,
        span=x.max() - x.min(),
        scaled=(x / x.max()).mean(),
        unit=None,
        resamples=100,
    )
    assert found["ci_high"].is_null().to_list() == [True, True, False]


def test_a_filtered_aggregation_rests_on_the_rows_that_it_keeps():
    x = pl.Series([1.0, None, 4.0, 8.0] * 5)
    frame = pl.DataFrame({"x": x, "hit": True, "some": np.arange(20) < 8, "one": np.arange(20) < 1})
    kept = pl.col("x").filter("some")
    found = frame.eval.bootstrap(
        share=pl.col("hit").filter("some").mean(),
        alone=pl.col("x").filter("one").mean(),
        total=kept.sum(),
        known=kept.count(),
        rows=kept.len(),
        unit=None,
    )
    assert found["estimate"].to_list() == [1, 1, 26, 6, 8]
    assert found["ci_low"][0] == pytest.approx(0.63, abs=0.005)
    assert found["ci_low"][1] is None


def test_counts_written_as_sums_get_neither_a_point_nor_a_negative_end():
    never, rare = N > 99, pl.col("u") < 2
    found = FRAME.eval.bootstrap(a=never.sum() / pl.len(), b=never.sum(), c=rare.sum(), unit="u")
    assert found["ci_low"].to_list() == [None, None, 0]
