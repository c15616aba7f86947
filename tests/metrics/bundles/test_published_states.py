"""State and probability scores that others have published."""

import json

import polars as pl
import pytest

import polars_eval as pe

DAY = pl.col("at").dt.date().cast(pl.String).alias("day")


def published(folder):
    return json.loads((folder / "expected.json").read_text())


def assert_figures(ours, theirs):
    if "per_class_recall" in theirs:
        recalls = {e["class"]: e["recall"] for e in ours["per_class_recall"] if e["support"]}
        assert recalls == pytest.approx(theirs["per_class_recall"])
    for name in theirs.keys() - {"per_class_recall"}:
        # The reference reports 0 where a figure is undefined.
        assert (ours[name] or 0) == pytest.approx(theirs[name], rel=1e-9, abs=1e-12), name


@pytest.mark.parametrize(("table", "extra"), [("per_household", []), ("per_household_day", [DAY])])
def test_households(shared_data, table, extra):
    expected = published(shared_data / "households")
    steps = pl.scan_parquet(shared_data / "households/steps.parquet")
    state = pl.col("belief").eval.state_metrics(
        "truth", classes=expected["states"], reported="reported", abstain="unknown"
    )
    visitors = pl.col("visitor_probability").eval.binary_metrics("visitor")
    keys = ["household", "config", *extra]
    names = ["household", "config", "day"][: len(keys)]
    for name, bundle in ("state_metrics", state), ("binary_metrics", visitors):
        for result in (
            steps.eval.score(bundle, by=keys),
            steps.group_by(keys).agg(x=bundle).unnest("x"),
        ):
            rows = result.collect().rows_by_key(names, named=True, unique=True)
            for entry in expected[table]:
                ours = rows[tuple(entry[key] for key in names)]
                if entry[name] is None:
                    assert ours["n"] == 0
                else:
                    assert_figures(ours, entry[name])
    for ours in steps.eval.score(state, by="config").collect().iter_rows(named=True):
        assert_figures(ours, expected["pooled"][ours["config"]])


def test_dreem_sleep(shared_data):
    paper = published(shared_data / "dreem_sleep")["published"]
    epochs = pl.scan_parquet(shared_data / "dreem_sleep/epochs.parquet").with_columns(
        pl.col("consensus").replace(-1, None)
    )
    models = pl.col("simplesleepnet", "deepsleepnet", "chambon", "tsinalis").eval
    nights = epochs.eval.score(
        f1=models.f1("consensus", average="weighted", weight="weight"), by=["dataset", "record"]
    ).collect()
    for dataset, f1 in nights.group_by("dataset").agg(pl.mean("f1_simplesleepnet")).rows():
        assert round(100 * f1, 1) == paper["mean_f1_percent"][dataset]["simplesleepnet"]
    recomputed = pl.read_parquet(shared_data / "dreem_sleep/recomputed_per_record.parquet")
    for name in nights.columns[2:]:
        theirs = recomputed.filter(rater=name.removeprefix("f1_")).sort("dataset", "record")
        assert nights[name].to_list() == pytest.approx(theirs["f1_weighted"].to_list())
    matrix = pe.confusion_matrix("simplesleepnet", truth="consensus", classes=range(5))
    for dataset, cells in epochs.eval.score(matrix, by="dataset").collect().rows():
        counts = [cell["count"] for cell in cells if cell["predicted"] is not None]
        assert counts == [n for row in paper["confusion"][dataset]["simplesleepnet"] for n in row]


def test_world_cup_forecasts_in_wide_columns(shared_data):
    expected = published(shared_data / "fivethirtyeight_forecasts")["recomputed"]["world_cup"]
    matches = pl.read_parquet(shared_data / "fivethirtyeight_forecasts/world_cup_men.parquet")
    belief = pe.belief("p_team1", "p_tie", "p_team2").eval
    ours = matches.eval.score(belief.state_metrics("outcome")).row(0, named=True)
    assert ours["brier"] == pytest.approx(expected["brier_sum_over_classes"])
    for name in "n", "log_loss", "accuracy", "balanced_accuracy", "macro_f1":
        assert ours[name] == pytest.approx(expected[name])


def test_nfl_forecasts(shared_data):
    expected = published(shared_data / "fivethirtyeight_forecasts")["recomputed"]
    games = pl.read_parquet(shared_data / "fivethirtyeight_forecasts/nfl_elo.parquet")
    names = ["brier", "log_loss", "roc_auc", "accuracy", "f1", "mcc"]
    metrics = {name: getattr(pe, name)("elo_prob1", truth="result1") for name in names}
    with pytest.raises(pe.InputError, match=r"holds 0\.5"):
        games.eval.score(**metrics)
    decided = games.filter(pl.col("result1") != 0.5)
    pooled = decided.eval.score(n=pl.len(), **metrics).row(0, named=True)
    assert pooled == pytest.approx(expected["nfl_pooled_without_ties"])
    seasons = decided.eval.score(n=pl.len(), **metrics, by="season").rows_by_key(
        "season", named=True, unique=True
    )
    for season, figures in expected["nfl_by_season_2016_on"].items():
        assert seasons[int(season)] == pytest.approx(figures)
