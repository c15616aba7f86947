"""Expressions that a worker in another process must rebuild, or evaluate on whole groups."""

import polars as pl
import pytest

import polars_eval as pe
from tests.catalogue_cases import assert_same, sample
from tests.distributed.clusters import local_client

# Sorted by class, so that each piece meets other classes first.
DATA = (
    sample(180)
    .sort("state", descending=True, maintain_order=True)
    .with_columns(
        site=pl.int_range(pl.len()) % 2,
        rival=pl.col("label").shift(),
        amounts=pl.concat_list("amount", "upper", "one").list.head("repeats"),
        forecasts=pl.concat_list("forecast", "one", "upper").list.head("repeats"),
    )
)
MODELS, FORECAST, AMOUNT = pl.col("label", "rival"), pl.col("forecast"), pl.col("amount")
FEW = {"resamples": 100, "seed": 3}
GROUPS = pytest.mark.parametrize("by", [None, "site"])


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for number, part in enumerate(DATA.iter_slices(90)):
        part.write_parquet(folder / f"{number}.parquet")
    with local_client(n_workers=1) as client:
        yield pe.distributed.scan_parquet(folder, client=client, piece_rows=90)


def aggregated(by, *exprs):
    return DATA.select(exprs) if by is None else DATA.group_by(by).agg(exprs).sort(by)


@GROUPS
def test_wrapped_label_metrics_on_several_columns(scan, by):
    metrics = (
        MODELS.eval.macro_f1("state").round(3),
        MODELS.eval.mcc("state") * 100,
        MODELS.eval.per_class_recall("state").list.reverse(),
    )
    fresh = scan.score(*metrics, by=by)
    expected = aggregated(by, *metrics)
    assert_same(fresh, expected)
    assert_same(scan.score(*metrics, by=by), expected)  # Now they have been run here too.


@GROUPS
def test_the_expression_form_of_bootstrap_inside_score(scan, by):
    for metric in FORECAST.eval.mae("amount"), pe.macro_f1("label", truth="state"):
        interval = metric.eval.bootstrap("home", **FEW)
        assert_same(scan.score(interval, by=by), DATA.eval.score(interval, by=by))


SEEING_OTHER_ROWS = {
    "filter": pe.mae(FORECAST.filter("alert"), truth=AMOUNT.filter("alert")),
    "explode": pe.mae(pl.col("forecasts").explode(), truth=pl.col("amounts").explode()),
    "shift": pe.mase("forecast", truth="amount", naive=AMOUNT.shift()),
}


@GROUPS
@pytest.mark.parametrize("step", SEEING_OTHER_ROWS)
def test_inputs_that_see_other_rows(scan, step, by):
    exprs = SEEING_OTHER_ROWS[step], pe.bias("upper", truth="amount"), pl.len()
    assert_same(scan.score(*exprs, by=by), aggregated(by, *exprs))


@pytest.mark.parametrize("step", SEEING_OTHER_ROWS)
def test_such_inputs_have_the_intervals_of_one_machine(scan, step):
    metric, options = SEEING_OTHER_ROWS[step], {"unit": "home", "by": "site", **FEW}
    found = scan.bootstrap(metric, **options)
    assert_same(found, DATA.eval.bootstrap(metric, **options))
    assert found["estimate"].to_list() == pytest.approx(aggregated("site", metric)[:, 1].to_list())
