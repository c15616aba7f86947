import json
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import polars_eval as pe
from polars_eval.reporting.density import Density

CURVES = [name for name in pe.plot.__all__ if name.endswith("_curve")]
AWKWARD = ["</script><b>", "=1+1", 'a"b\\c', "a.b[0]"]


def rows_of(chart):
    """A chart's data, whether it is a frame or has been written as JSON."""
    data = chart.data
    return data if isinstance(data, pl.DataFrame) else pl.DataFrame(json.loads(data.values))


def band_of(chart):
    return rows_of(chart.layer[0])


@pytest.fixture(scope="module")
def steps():
    return pe.datasets.households(6, days=3, step="30m")


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_is_a_valid_chart_with_a_band_for_each_group(steps, name):
    picture = getattr(pe.plot, name)
    chart = picture(
        steps.lazy(), "visitor_probability", truth="visitor", by="config", unit="household"
    )
    assert chart.to_dict(validate=True)["title"]["text"]
    band = band_of(chart)
    assert set(band["series"]) == set(rows_of(chart)["series"])
    assert (band["low"] <= band["high"]).all()
    assert (band["low"] < band["high"]).any()


def test_a_long_curve_is_thinned_to_points_that_lie_on_it():
    random = np.random.default_rng(0)
    truth = random.random(20_000) < 0.3
    logits = random.normal(truth, 1)
    drawn = rows_of(pe.plot.roc_curve(pl.DataFrame({"y": truth, "s": logits}), "s", truth="y"))
    fpr, tpr, _ = sk.roc_curve(truth, logits, drop_intermediate=False)
    assert 100 < drawn.height <= 400
    assert set(drawn.select("x", "y").rows()) <= set(zip(fpr, tpr, strict=True))
    area = np.trapezoid(drawn["y"], drawn["x"])
    assert area == pytest.approx(sk.roc_auc_score(truth, logits), abs=1e-3)


@pytest.mark.parametrize("metric", ["recall", "positive_likelihood_ratio"])
def test_a_band_is_the_bootstrap_interval_of_the_curves_height(steps, metric):
    columns = {"prediction": "visitor_probability", "truth": "visitor"}
    chart = pe.plot.threshold_curve(steps, **columns, metrics=metric, points=3, unit="household")
    expected = steps.eval.bootstrap(getattr(pe, metric)(**columns), unit="household", resamples=400)
    band = band_of(chart).filter(x=0.5).select("low", "high").row(0)
    assert band == pytest.approx(expected.select("ci_low", "ci_high").row(0))


def test_the_band_of_an_exact_threshold_curve_is_that_interval_too(steps):
    columns = {"prediction": "visitor_probability", "truth": "visitor"}
    chart = pe.plot.threshold_curve(steps, **columns, metrics="recall", unit="household")
    threshold, *band = band_of(chart).select("x", "low", "high").row(20)
    recall = pe.recall(**columns, threshold=threshold)
    expected = steps.eval.bootstrap(recall, unit="household", resamples=400)
    assert band == pytest.approx(expected.select("ci_low", "ci_high").row(0), abs=1e-4)


def test_a_band_over_few_alarms_is_no_narrower_than_their_exact_interval():
    frame = pl.DataFrame({"id": range(400)}).select(
        "id", y=pl.col("id") < 200, p=pl.when(pl.col("id") < 8).then(0.9).otherwise(0.1)
    )
    chart = pe.plot.precision_recall_curve(frame, "p", truth="y", unit="id")
    assert band_of(chart).filter(x=0.04)["low"].item() <= 0.025 ** (1 / 8) + 1e-9


def test_several_prediction_columns_are_several_curves():
    frame = pl.DataFrame({"y": [0, 1], "good": [0.1, 0.9], "bad": [0.9, 0.1]})
    drawn = rows_of(pe.plot.roc_curve(frame, pl.col("good", "bad"), truth="y"))
    middles = drawn.filter(threshold=0.9).select("series", "x", "y").rows()
    assert middles == [("good", 0, 1), ("bad", 1, 0)]


def test_the_confusion_matrix_keeps_the_order_of_classes_and_counts_reported_labels():
    frame = pl.DataFrame(
        {"y": ["z", "z", "a"], "p": [[0.9, 0.1]] * 3, "said": ["z", "?", "a"], "w": [3, 1, 2]}
    )
    chart = pe.plot.confusion_matrix(
        frame, "p", truth="y", classes=["z", "a"], reported="said", abstain="?", weight="w"
    )
    assert rows_of(chart).rows() == [
        ("z", "z", 3, 0.75),
        ("z", "a", 0, 0),
        ("z", "(abstained)", 1, 0.25),
        ("a", "z", 0, 0),
        ("a", "a", 2, 1),
        ("a", "(abstained)", 0, 0),
    ]


def test_a_class_is_not_mistaken_for_the_abstention_column():
    frame = pl.DataFrame({"y": ["(abstained)"] * 2, "p": ["(abstained)", None]})
    assert rows_of(pe.plot.confusion_matrix(frame, "p", truth="y"))["count"].to_list() == [1, 1]


def test_rare_classes_are_pooled_and_no_row_is_lost():
    labels = [*range(200), *range(150, 200)]
    drawn = rows_of(pe.plot.confusion_matrix(pl.DataFrame({"y": labels}), "y", truth="y"))
    assert set(drawn["truth"]) == {*map(str, range(150, 200)), "(other)"}
    assert drawn["count"].sum() == 250


@pytest.mark.parametrize("metric", [pe.mae, pe.r2])
def test_the_heat_map_keeps_the_worst_units_by_the_metrics_direction(metric):
    frame = pl.DataFrame(
        {"u": ["near"] * 2 + ["far"] * 2, "y": [0, 2] * 2, "p": [0, 3, 5, 9], "d": date(2024, 1, 1)}
    )
    chart = pe.plot.heat_map(frame, metric("p", truth="y"), unit="u", at="d", top=1)
    assert rows_of(chart)["unit"].to_list() == ["far"]


def test_the_heat_map_goes_by_local_date():
    at = pl.Series([datetime(2024, 6, 1, 23, 30)]).dt.replace_time_zone("America/New_York")
    frame = pl.DataFrame({"u": "a", "at": at, "y": 1, "p": 3})
    chart = pe.plot.heat_map(frame, pe.mae("p", truth="y"), unit="u", at="at")
    assert rows_of(chart).select("period", "value").row(0) == ("2024-06-01", 2)


def test_a_heat_map_may_have_more_cells_than_altair_takes_as_a_frame():
    cells = np.arange(6_000)
    frame = pl.DataFrame({"u": cells // 6, "t": cells % 6, "y": cells})
    chart = pe.plot.heat_map(frame, pe.mae("t", truth="y"), unit="u", at="t", every=1, top=None)
    assert chart.to_dict(validate=False)["encoding"]["y"]["axis"]["labels"] is False
    assert rows_of(chart).height == 6_000


def test_the_forest_plot_shows_a_comparisons_own_numbers(steps):
    brier = pe.brier("visitor_probability", truth="visitor")
    result = steps.eval.compare(brier, arm="config", reference="reduced", unit="household")
    chart = pe.plot.forest(result)
    chart.to_dict(validate=True)
    expected = result.select("arm", "difference", "ci_low", "ci_high").rows()
    assert rows_of(chart).select("series", "estimate", "low", "high").rows() == expected


def test_the_timeline_joins_runs_and_leaves_gaps():
    frame = pl.DataFrame(
        {"t": range(6), "y": ["a", "a", None, "a", "b", "b"], "p": ["a", "a", "a", "a", "a", "?"]}
    )
    chart = pe.plot.timeline(frame.reverse(), "p", truth="y", at="t", abstain="?")
    assert rows_of(chart).select("start", "end", "outcome").rows() == [
        (0, 2, "Right"),
        (3, 4, "Right"),
        (4, 5, "Wrong"),
        (5, 6, "Abstained"),
    ]


def test_a_timeline_does_not_grow_with_its_rows():
    at = pl.datetime_range(date(2024, 1, 1), date(2024, 1, 2), timedelta(seconds=2), eager=True)
    values = np.random.default_rng(0).random(len(at))
    frame = pl.DataFrame({"at": at, "y": values, "label": values < 0.5})
    assert rows_of(pe.plot.timeline(frame, "label", truth="label", at="at")).height <= 701
    assert rows_of(pe.plot.timeline(frame, "y", truth="y", at="at")).height <= 2 * 701


def test_markup_in_names_is_drawn_as_text_and_cannot_end_a_script():
    import vl_convert

    name = AWKWARD[0] + AWKWARD[2]
    frame = pl.DataFrame({name: AWKWARD * 2, "t": range(8), "y": [0] * 4 + [1] * 4, "p": 0.5})
    brier = pe.brier("p", truth="y").alias(name)
    for chart in (
        pe.plot.confusion_matrix(frame, name, truth=name, title=name),
        pe.plot.timeline(frame, name, truth=name, at="t"),
        pe.plot.heat_map(frame, brier, unit=name, at="t", every=4),
        pe.plot.roc_curve(frame, "p", truth="y", by=name),
        pe.plot.forest(frame.eval.bootstrap(brier.alias("</script><b>"), unit="t", by=name)),
    ):
        assert "</script><b>" not in chart.to_html()
        picture = vl_convert.vegalite_to_svg(chart.to_dict())
        for label in AWKWARD:
            assert f">{label.replace('<', '&lt;').replace('>', '&gt;')}</text>" in picture


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda f: pe.plot.timeline(f, "reported", truth="truth", at="at"), "Filter the frame"),
        (lambda f: pe.plot.timeline(f, "reported", truth="truth", at="config"), "must be a Date"),
        (lambda f: pe.plot.roc_curve(f, "visitor_probabilty", truth="visitor"), "Did you mean"),
        (pe.plot.forest, "Pass the result of `bootstrap`"),
        (lambda f: pe.plot.heat_map(f, pl.len(), unit="config", at="at", every="x"), "a period"),
        (
            lambda f: pe.plot.heat_map(
                f, pe.binary_metrics("visitor", truth="visitor"), unit="config", at="at"
            ),
            "one field of a bundle",
        ),
    ],
)
def test_bad_input_names_the_fix(steps, draw, message):
    with pytest.raises(pe.InputError, match=message):
        draw(steps)


def test_pictures_take_integer_labels_of_several_classes():
    frame = pl.DataFrame({"t": [1, 2, 3, 4], "y": [0, 2, 2, 5], "p": [0, 2, 5, 5]})
    cells = pe.plot.confusion_matrix(frame, "p", truth="y").data.filter(pl.col("count") > 0)
    assert cells["truth", "predicted"].rows() == [("0", "0"), ("2", "2"), ("2", "5"), ("5", "5")]
    assert pe.plot.timeline(frame, "p", truth="y", at="t").data["truth"].to_list() == list("0225")


def test_integers_that_look_like_measurements_can_be_drawn_as_classes():
    frame = pl.DataFrame({"t": range(30), "y": range(30), "p": range(1, 31)})
    assert pe.plot.confusion_matrix(frame, "p", truth="y").data["count"].sum() == 30
    lanes = pe.plot.timeline(frame, "p", truth="y", at="t", kind="label")
    assert lanes.data["predicted"][0] == "1"
    assert lanes.to_dict() != pe.plot.timeline(frame, "p", truth="y", at="t").to_dict()


@given(st.lists(st.lists(st.integers(-(10**6), 10**6), min_size=1), min_size=1), st.floats(1e-6, 9))
def test_a_density_is_the_same_however_its_rows_are_batched(batches, scale):
    frames = [pl.DataFrame({"x": np.array(each) * scale, "weight": 1.0}) for each in batches]
    parts, whole = Density(["x"], 16), Density(["x"], 16)
    for frame in frames:
        parts.add(frame)
    whole.add(pl.concat(frames))
    assert parts.cells.sort("x").rows() == whole.cells.sort("x").rows()
    assert whole.cells.height <= 17
    assert whole.cells["weight"].sum() == sum(map(len, batches))
