import json
import re
from datetime import date, timedelta
from html import unescape

import altair as alt
import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal
from sklearn import metrics as sk

import polars_eval as pe
from polars_eval.reporting.report import study

STATES = {"classes": pe.datasets.STATES, "reported": "reported", "abstain": "unknown"}
ARMS = {"unit": "household", "arm": "config", "reference": "reduced"}
VISITORS = {"truth": "visitor", "prediction": "visitor_probability"}
RIGHT = pl.col("reported").cast(str) == pl.col("truth").cast(str)


def prose(report):
    main = re.search(r"<main>.*</main>", report.html, re.S)[0]
    main = re.sub(r"<(script|style)\b.*?</\1>", "", main, flags=re.S)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", main)).split())


def charts(report):
    found = re.findall(
        r'<h3>([^<]*)</h3>(?:(?!<h3>).)*?"application/json">(.*?)</script>', report.html, re.S
    )
    return {unescape(title): json.loads(spec) for title, spec in found}


def data_of(spec):
    return pl.DataFrame(spec["datasets"][spec["data"]["name"]])


@pytest.fixture(scope="module")
def steps():
    return pe.datasets.households(6, days=3, step="30m")


@pytest.fixture(scope="module")
def states(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "_BATCH_ROWS", 300)
        shuffled = steps.sample(fraction=1, shuffle=True, seed=0)
        return pe.report(shuffled, truth="truth", prediction="belief", at="at", **STATES, **ARMS)


def test_its_numbers_are_those_of_bootstrap_and_compare(steps, states):
    bundle = pe.state_metrics("belief", truth="truth", **STATES)
    scores = steps.eval.bootstrap(bundle, unit="household", by="config")
    assert_frame_equal(states.scores.sort("config", "metric"), scores.sort("config", "metric"))
    comparison = steps.eval.compare(bundle, **ARMS)
    assert_frame_equal(states.comparison.sort("metric"), comparison.sort("metric"))


def test_it_leads_with_the_verdict(steps, states):
    gain = RIGHT.filter(config="full").mean() - RIGHT.filter(config="reduced").mean()
    homes = steps.group_by("household").agg(gain=gain)
    better, worse = (homes["gain"] > 0).sum(), (homes["gain"] < 0).sum()
    top = prose(states).partition("Scores")[0]
    assert f"better in {better} of 6 households, and worse in {worse}." in top


@pytest.mark.parametrize(
    ("errors", "claim"),
    [
        ([0.5, 0.6] * 4, "new is better than old on MAE."),
        ([1.5, 1.6] * 4, "new is worse than old on MAE."),
        ([0.5, 1.5] * 4, "It is not clear whether new is better than old on MAE."),
    ],
)
def test_the_verdict_follows_the_interval_and_the_direction(errors, claim):
    frame = pl.DataFrame({"y": 0.5, "old": 1.5, "new": np.add(errors, 0.5)})
    assert claim in prose(pe.report(frame, truth="y", prediction=["old", "new"], reference="old"))


def test_it_names_the_worst_day_and_draws_it(steps, states):
    days = (
        steps.filter(config="full").group_by("household", pl.col("at").dt.date()).agg(RIGHT.mean())
    )
    home, day, accuracy = days.sort("reported", "household", "at").row(0)
    assert f"Labelled rows {home} {day} {accuracy:.3f}" in prose(states)
    assert f"Timeline of household {home}" in charts(states)


def test_its_charts_are_valid(states):
    assert len(charts(states)) == 7
    for spec in charts(states).values():
        kind = (
            alt.FacetChart if "facet" in spec else alt.LayerChart if "layer" in spec else alt.Chart
        )
        kind.validate({**spec, "datasets": {}})


def test_many_classes_in_many_units_fit_in_memory():
    rows = np.arange(3_000)
    frame = pl.DataFrame({"u": rows // 3, "y": rows % 600, "p": rows % 300})
    report = pe.report(frame, truth="y", prediction="p", kind="label", unit="u", resamples=100)
    assert report.scores["estimate"][0] == 0.5
    assert data_of(charts(report)["Confusion matrix"])["count"].sum() == 3_000


def test_rows_are_counted_whatever_their_weights():
    frame = pl.DataFrame(
        {
            "y": ["a", "a", "b", "b", "b", None, "a"],
            "p": ["a", "?", "?", None, "b", "a", "a"],
            "w": [5, 5, 5, 5, 5, 5, 0],
        }
    )
    report = pe.report(frame, truth="y", prediction="p", abstain="?", weight="w")
    assert report.counts.to_dicts() == [{"rows": 7, "unlabelled": 2, "missing": 1, "abstained": 2}]
    assert "takes the rows as independent" in prose(report)


def test_an_arm_cannot_gain_by_withholding_rows(steps):
    probability = pl.col("visitor_probability")
    is_hard = (pl.col("config") == "full") & ((probability - pl.col("visitor")).abs() > 0.5)
    frame = steps.with_columns(pl.when(~is_hard).then(probability))
    report = pe.report(frame, **VISITORS, **ARMS)
    assert {"brier", "log_loss"}.isdisjoint(report.comparison["metric"])
    assert "The models are not compared on Brier score" in prose(report)
    assert "brier" in pe.report(frame, **VISITORS, **ARMS, missing="skip").comparison["metric"]


def test_prediction_columns_are_compared_on_the_rows_that_they_share():
    frame = pl.DataFrame({"u": [1, 1, 2, 2], "y": 0.5, "a": [1.5, 9, 1.5, 9], "b": [2.5, None] * 2})
    report = pe.report(frame, truth="y", prediction=["a", "b"], unit="u", reference="a")
    assert report.comparison.filter(metric="mae")["difference"].item() == 1
    assert report.counts["missing"].to_list() == [0, 2]


def test_the_roc_curve_of_a_rare_event_has_the_right_area():
    random = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-random.normal(-8, 1.5, 100_000)))
    frame = pl.DataFrame({"y": random.random(len(chance)) < chance, "p": chance})
    report = pe.report(frame, truth="y", prediction="p", metrics="roc_auc", resamples=100)
    exact = sk.roc_auc_score(frame["y"], chance)
    assert report.scores.filter(metric="roc_auc")["estimate"].item() == pytest.approx(exact)
    curve = data_of(charts(report)["ROC curve"])
    assert np.trapezoid(curve["y"], curve["x"]) == pytest.approx(exact, abs=0.01)


def test_the_frame_is_read_twice_at_most(steps):
    reads = []

    def source(columns, predicate, *_):
        reads.append(predicate)
        rows = steps if predicate is None else steps.filter(predicate)
        yield rows.select(columns or steps.columns)

    frame = register_io_source(source, schema=steps.schema)
    pe.report(frame, truth="truth", prediction="belief", at="at", **STATES, **ARMS)
    assert [predicate is None for predicate in reads] == [True, False]


def test_the_file_does_not_grow_with_rows_units_or_days():
    def size(units, days):
        cell = np.arange(units * days)
        day = pl.Series(cell % days).cast(pl.Date)
        values = np.random.default_rng(0).normal(size=(2, len(cell)))
        frame = pl.DataFrame({"u": cell // days, "day": day, "y": values[0], "p": values[1]})
        return len(pe.report(frame, truth="y", prediction="p", unit="u", at="day").html)

    assert size(200, 1_200) < 1.1 * size(40, 180) < 2_500_000


@pytest.mark.parametrize(
    "columns",
    [
        {"y": [True], "p": [0.5], "t": [date(2024, 1, 1)]},
        {"y": pl.Series([None, None], dtype=bool), "p": [0.5, 0.5], "t": [1, 2]},
        {"y": [1.5, 2.5], "p": pl.Series([None, None], dtype=float), "t": [1, 2]},
        {"y": [1.5, 1.5], "p": [1.5, 1.5], "t": pl.Series([None, None], dtype=pl.Date)},
        {"y": [0, 1], "p": [[0.5, 0.5], None], "t": [date(2024, 1, 1), None]},
        {"y": ["a", "b"], "p": pl.Series([None, None], dtype=str), "t": [0.5, 0.5]},
    ],
)
def test_next_to_no_data_still_gives_a_report(columns):
    frame = pl.DataFrame(columns).with_columns(u=1)
    report = pe.report(frame, truth="y", prediction="p", unit="u", at="t")
    assert report.scores["ci_low"].null_count() == report.scores.height
    assert "too little data for an interval" in prose(report)


@pytest.mark.parametrize("name", ["model", "unit", "period", "value", "n", "group", "arm"])
def test_columns_may_have_the_names_that_the_report_uses(name):
    days = [date(2024, 1, 1) + timedelta(day) for day in range(2)]
    frame = pl.DataFrame({"u": [1, 1, 2, 2], "m": "a", "t": days * 2, "y": 1.5})
    frame = pl.concat([frame.with_columns(p=2.5), frame.with_columns(m=pl.lit("b"), p=1.5)])
    roles = {"truth": "y", "prediction": "p", "unit": "u", "arm": "m", "at": "t"}
    role = "unit" if name in ("model", "value", "n", "group") else "arm"
    report = pe.report(frame.rename({roles[role]: name}), **roles | {role: name}, reference="a")
    assert report.comparison.filter(metric="mae")["difference"].item() == -1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "houshold"}, "Did you mean 'household'"),
        ({"reference": "reduced"}, "`reference` needs models"),
        ({"arm": "config", "reference": "reduced"}, "paired by `unit`"),
        ({**ARMS, "reference": "reducd"}, "Did you mean 'reduced'"),
        ({"arm": "at"}, "shows at most 20"),
        ({"arm": pl.col("config").shift()}, "holds null"),
        ({"at": "config"}, "must be a Date"),
        ({"metrics": ["roc_au"]}, "Did you mean 'roc_auc'"),
        ({"kind": "probabilty"}, "Did you mean 'probability'"),
        ({"abstain": "?"}, "does not apply"),
        ({"prediction": pl.col("visitor_probability") * 100}, "percentages"),
    ],
)
def test_bad_input_names_the_fix(steps, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.report(steps, **VISITORS | options)


def test_no_rows_is_an_error(steps):
    with pytest.raises(pe.InputError, match="no rows"):
        pe.report(steps.clear(), **VISITORS)


def test_it_is_saved_as_one_file(states, tmp_path):
    path = states.save(str(tmp_path / "report.html"))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text(encoding="utf-8") == states.html


@pytest.mark.parametrize("name", ["metric", "estimate"])
def test_an_arm_may_be_named_like_a_column_of_the_scores(steps, name):
    expected = pe.report(steps, **VISITORS, **ARMS)
    report = pe.report(steps.rename({"config": name}), **VISITORS, **ARMS | {"arm": name})
    assert_frame_equal(report.scores, expected.scores.rename({"config": "model"}))
    assert_frame_equal(report.comparison, expected.comparison)


def test_the_page_says_which_kind_and_average_were_chosen():
    frame = pl.DataFrame({"y": [1, 1, 0, 0], "a": [1, 0, 0, 0], "b": [1, 1, 0, 2], "t": range(4)})
    options = {"truth": "y", "metrics": "recall", "resamples": 100, "at": "t", "every": 2}
    both = frame.eval.report(prediction=["a", "b"], reference="a", **options)
    assert both.scores.filter(metric="recall")["estimate"].to_list() == [0.75, 0.75]
    assert 'as with kind="label". To overrule that, pass kind=' in prose(both)
    assert 'as with average="macro". To overrule that, pass average=' in prose(both)
    alone = frame.eval.report(prediction="a", kind="label", **options)
    assert alone.scores.filter(metric="recall")["estimate"].item() == 0.5
    assert "overrule" not in prose(alone)


def test_a_report_takes_blocks():
    frame = pl.DataFrame({"u": range(60), "y": 0.5, "p": [float(day) for day in range(60)]})
    report = pe.report(frame, truth="y", prediction="p", unit=pe.blocks("u", 10), kind="regression")
    assert report.scores["n_effective"][0] == 6


def test_the_worst_unit_may_lack_the_positive_class():
    frame = pl.DataFrame(
        {"u": [0, 0, 1, 1], "t": [0, 1, 0, 1], "y": ["yes", "no", "no", "no"]}
    ).with_columns(p=pl.Series([0.9, 0.1, 0.8, 0.8]))
    report = pe.report(frame, truth="y", prediction="p", positive="yes", unit="u", at="t")
    assert report.scores.filter(metric="recall")["estimate"].item() == 1


def test_floats_of_three_classes_are_labels_with_a_positive_too():
    frame = pl.DataFrame({"y": [1.0, 2.0, 3.0, 1.0], "p": [1.0, 2.0, 3.0, 2.0]})
    report = pe.report(frame, truth="y", prediction="p", classes=[1, 2, 3], positive=1)
    assert report.scores.filter(metric="accuracy")["estimate"].item() == 0.75


def test_a_float32_model_reaches_its_threshold_beside_a_float64_one():
    frame = pl.DataFrame({"y": [1, 0, 1, 0], "a": [0.7, 0.1] * 2, "b": [0.7, 0.2] * 2})
    frame = frame.cast({"a": pl.Float32})
    report = pe.report(frame, truth="y", prediction=["a", "b"], threshold=0.7)
    assert report.scores.filter(metric="recall")["estimate"].to_list() == [1, 1]
