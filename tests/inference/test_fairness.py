"""A model must not gain from the rows that it leaves out."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe

RANDOM = np.random.default_rng(0)
OLD = pl.DataFrame({"site": np.arange(80) // 8, "y": np.arange(80.0) % 8, "p": RANDOM.random(80)})
LABELS = pl.DataFrame(
    {"u": np.arange(400) // 20, "y": RANDOM.random(400) < 0.5, "a": RANDOM.random(400) < 0.5}
).with_columns(b=pl.when(pl.col("a") == pl.col("y")).then("a"))
BOTH = pl.col("a", "b").eval
MAE = pl.col("p").eval.mae("y")


def arms(old, new):
    return pl.concat([old.with_columns(m=pl.lit("old")), new.with_columns(m=pl.lit("new"))])


def compared(frame, metric=MAE, **options):
    return frame.eval.compare(metric, arm="m", reference="old", unit="site", **options)


@pytest.mark.parametrize("metric", [MAE, MAE * 2])
@pytest.mark.parametrize(
    ("new", "message"),
    [
        (OLD.filter(pl.col("y") < 4), "'site': 0} has 4 labelled rows in arm 'new' and 8 in 'old'"),
        (pl.concat([OLD, OLD.tail(1)]), "'site': 9} has 9 labelled rows in arm 'new' and 8"),
        (OLD.with_columns(pl.col("y").replace(7, None)), "has 7 labelled rows"),
        (OLD.with_columns(pl.col("y").replace(7, 0)), "8 in 'old', but other truths"),
    ],
)
def test_an_arm_with_other_rows_is_refused_unless_waived(new, message, metric):
    with pytest.raises(pe.InputError, match=message):
        compared(arms(OLD, new), metric)
    assert compared(arms(OLD, new), metric, missing="skip")["n_units"].item() == 10


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_texts_are_told_apart_in_any_order(dtype):
    text = pl.format("a label too long to be short {}", "y").cast(dtype)
    old = OLD.with_columns(y=text, p=text)
    accuracy = pl.col("p").eval.accuracy("y")
    assert compared(arms(old, old.reverse()), accuracy)["difference"].item() == 0
    with pytest.raises(pe.InputError, match="other truths"):
        compared(arms(old, old.with_columns(y=pl.col("y").first())), accuracy)


def test_the_report_refuses_an_arm_with_other_rows():
    options = {"truth": "y", "prediction": "p", "unit": "site", "arm": "m", "reference": "old"}
    with pytest.raises(pe.InputError, match="labelled rows"):
        pe.report(arms(OLD, OLD.filter(pl.col("y") < 4)), **options)


def difference(metric):
    return LABELS.eval.compare(metric, reference="a", unit="u")["difference"].item()


@pytest.mark.parametrize("name", ["precision", "fpr", "f1", "mcc", "npv", "cohen_kappa"])
def test_null_labels_win_nothing(name):
    assert difference(getattr(BOTH, name)("y")) == 0
    assert difference(getattr(BOTH, name)("y") * 2) == 0
    stacked = LABELS.unpivot(index=["u", "y"], variable_name="m", value_name="p")
    with pytest.raises(pe.InputError, match="null predictions"):
        stacked.eval.compare(getattr(pe, name)("p", truth="y"), arm="m", reference="a", unit="u")


def test_nulls_still_count_where_they_cannot_help_or_abstention_is_declared():
    wrong = (LABELS["a"] != LABELS["y"]).mean()
    assert difference(BOTH.abstention_rate("y")) == pytest.approx(wrong)
    assert difference(BOTH.selective_accuracy("y")) == pytest.approx(wrong)
    numbers = pl.col("a", "b").cast(pl.Int8).eval
    assert difference(numbers.precision(pl.col("y").cast(pl.Int8), abstain=-1)) > 0.4


def test_a_bundle_is_protected_field_by_field():
    frame = LABELS.with_columns(b=pl.when(pl.int_range(400) % 2 == 0).then("a"))
    found = frame.eval.compare(BOTH.classification_metrics("y"), reference="a", unit="u")
    differences = dict(found.select("metric", "difference").rows())
    assert differences["precision"] == differences["f1"] == differences["mcc"] == 0
    assert max(differences["accuracy"], differences["recall"]) < -0.1


def test_a_third_model_changes_nothing():
    frame = pl.DataFrame({"u": range(25), "y": 0.0, "a": 2 + RANDOM.random(25), "b": 1.0})
    frame = frame.with_columns(c=pl.when(pl.col("u") < 5).then(3.0))
    two, three = (
        frame.eval.compare(pl.col(*names).eval.mae("y"), reference="a", unit="u")
        for names in ("ab", "abc")
    )
    assert_frame_equal(three.head(1), two)


def test_arms_that_share_no_unit_are_refused():
    with pytest.raises(pe.InputError, match="paired=False"):
        compared(arms(OLD.head(40), OLD.tail(40)))


def test_nulls_cannot_improve_the_precision_of_transitions():
    home = pl.DataFrame({"y": list("aaaabbbb"), "whole": list("abaabbbb")}).with_columns(
        at=pl.datetime(2024, 1, 1, pl.int_range(8)),
        gappy=pl.when(pl.col("whole") == pl.col("y")).then("whole"),
    )
    wide = pl.DataFrame({"home": range(3)}).join(home, how="cross")
    options = {"reference": "whole", "unit": "home", "resamples": 100}

    def timing(*models):
        return pl.col(*models).eval.transition_timing("y", at="at", within="home")

    found = wide.eval.compare(timing("whole", "gappy"), **options)
    assert found.filter(metric="precision")["difference"].item() == 0
    stacked = wide.unpivot(["whole", "gappy"], index=["home", "at", "y"])
    with pytest.raises(pe.InputError, match="null predictions"):
        stacked.eval.compare(timing("value"), arm="variable", **options)
