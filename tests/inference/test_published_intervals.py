import json

import polars as pl
import pytest

import polars_eval as pe


def expected(folder):
    return json.loads((folder / "expected.json").read_text(encoding="utf-8"))


def test_sensor_modelings_paired_intervals(shared_data):
    figures = expected(shared_data / "households")
    state = pl.col("belief").eval.state_metrics(
        "truth", classes=figures["states"], reported="reported", abstain="unknown"
    )
    result = pe.compare(
        pl.scan_parquet(shared_data / "households/steps.parquet"),
        state,
        arm="config",
        reference="reduced",
        unit="household",
        summary="mean",
        method="percentile",
    ).collect()
    rows = result.rows_by_key("metric", named=True, unique=True)
    assert rows.keys() == figures["paired_difference"].keys()
    for metric, theirs in figures["paired_difference"].items():
        ours = rows[metric]
        higher = "accuracy" in metric or metric == "macro_f1"
        ours["wins"], ours["losses"] = [ours["better"], ours["worse"]][:: 1 if higher else -1]
        ours["n"], ours["mean_difference"] = ours["n_units"], ours["difference"]
        assert {name: ours[name] for name in theirs} == pytest.approx(theirs, rel=1e-10)


def test_the_published_median_difference_of_casas_homes(shared_data):
    theirs = expected(shared_data / "casas_home_scores")["published"]
    scores = pl.read_parquet(shared_data / "casas_home_scores/scores.parquet")
    options = {"summary": "median", "method": "percentile", "resamples": 10_000}
    score = pl.col("balanced_accuracy").first()
    compared = scores.eval.compare(score, arm="model", reference="v02", unit="home", **options)
    wide = scores.pivot("model", index="home", values="balanced_accuracy")
    paired = wide.select(pe.paired_difference("v03", control="v02", **options)).item()
    assert (paired["wins"], paired["losses"]) == (theirs["improved"], theirs["worsened"])
    for ours in compared.row(0, named=True), paired:
        assert [ours["difference"], ours["ci_low"], ours["ci_high"]] == pytest.approx(
            [theirs["median_difference"], theirs["ci_low"], theirs["ci_high"]], rel=1e-12
        )


def test_students_sleep_data(shared_data):
    theirs = expected(shared_data / "textbook_tables")["published"]["student_sleep"]
    sleep = pl.read_parquet(shared_data / "textbook_tables/student_sleep.parquet")
    ours = sleep.select(pe.paired_difference("drug1", control="drug2")).item()
    assert ours["difference"] == pytest.approx(theirs["mean_difference"])
    assert ours["difference"] / ours["mcse"] == pytest.approx(theirs["t"], abs=5e-5)
    assert ours["excludes_zero"]


@pytest.mark.parametrize("method", ["percentile", "bca"])
@pytest.mark.parametrize(
    ("table", "statistic", "slack"),
    [("law_school", pl.corr("lsat", "gpa"), 0.01), ("spatial_test", pl.col("a").var(ddof=0), 2)],
)
def test_efron_and_tibshiranis_tables(shared_data, table, statistic, slack, method):
    """The books' draws are unknown, so the intervals are held to SciPy's within sampling error."""
    figures = expected(shared_data / "textbook_tables")
    frame = pl.read_parquet(shared_data / f"textbook_tables/{table}.parquet")
    ours = frame.eval.bootstrap(
        statistic, unit=None, method=method, confidence=0.9, resamples=50_000
    ).row(0)
    assert ours[1] == pytest.approx(figures["published"][table]["estimate"])
    assert ours[2:4] == pytest.approx(figures["recomputed"][table][f"{method}_90"], abs=slack)


def test_days_of_prices_come_near_the_stationary_bootstrap(shared_data):
    theirs = expected(shared_data / "nord_pool_prices")["recomputed"]["stationary_bootstrap"]
    prices = pl.read_parquet(shared_data / "nord_pool_prices/prices.parquet")
    mae, day = pl.exclude("time", "price").eval.mae("price"), pl.col("time").dt.date()
    found = prices.eval.bootstrap(mae, unit=day).select("metric", "ci_low", "ci_high").rows()
    gain = prices.eval.compare(mae, reference="lear_ensemble", unit=day).filter(arm="dnn_ensemble")
    for name, low, high in [*found, ("dnn_minus_lear", *gain.select("ci_low", "ci_high").row(0))]:
        their_low, their_high = theirs[name.removesuffix("_mae")]["ci_95_seed0"]
        assert high - low == pytest.approx(their_high - their_low, rel=0.25)


def test_crossed_ratings_come_near_the_two_way_standard_error(shared_data):
    ratings = pl.read_parquet(shared_data / "insteval_ratings/ratings.parquet")
    found = ratings.eval.bootstrap(pl.col("rating").mean(), unit=pe.crossed("student", "lecturer"))
    assert found["estimate"].item() == pytest.approx(3.205745)
    assert found["std_error"].item() == pytest.approx(0.027686, rel=0.15)
