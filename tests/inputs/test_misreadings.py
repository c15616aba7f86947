"""Inputs that people really bring, which must not give a wrong number in silence."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_eval as pe
from polars_eval.support.other_names import OTHER_NAMES
from tests.catalogue_cases import assert_same

P = pl.col("p").eval
FLOAT_LABELS = pl.DataFrame({"y": [0, 0, 1, 1], "p": [0.0, 0, 1, 1], "u": range(4)})


@pytest.mark.parametrize("positive", [0, False])
@pytest.mark.parametrize("name", ["f1", "accuracy", "mcc", "npv", "binary_metrics"])
def test_floats_that_could_be_labels_or_a_probability_are_refused(name, positive):
    with pytest.raises(pe.InputError, match=r"Cast it to an integer.*threshold="):
        FLOAT_LABELS.select(getattr(P, name)("y", positive=positive))


def test_either_piece_of_advice_gives_a_perfect_score():
    labels = pl.col("p").cast(pl.Int64).eval.f1("y", positive=0)
    chances = (1 - pl.col("p")).eval.f1("y", positive=0, threshold=0.5)
    brier = (1 - pl.col("p")).eval.brier("y", positive=0)
    assert FLOAT_LABELS.eval.score(a=labels, b=chances, c=brier).row(0) == (1, 1, 0)


def test_whole_floats_are_labels_where_three_classes_are_listed():
    frame = pl.DataFrame({"y": [1.0, 2, 3, 2, 1], "p": [1.0, 2, 3, 1, None]})
    classes = {"classes": [1, 2, 3]}
    found = frame.select(P.accuracy("y", **classes), P.recall("y", positive=2, **classes))
    assert found.row(0) == (0.6, 0.5)
    chances = frame.with_columns(p=pl.Series([0.1, 0.9, 0.2, 0.8, 0.3]))
    with pytest.raises(pe.InputError, match="threshold="):
        chances.select(P.recall("y", positive=2, **classes))
    recall = P.recall("y", positive=2, threshold=0.5, **classes)
    assert chances.select(recall, P.roc_auc("y", positive=2, **classes)).row(0) == (1, 1)


@given(st.lists(st.tuples(st.integers(0, 10), st.booleans()), min_size=2), st.integers(1, 9))
def test_float32_tenths_fall_on_the_same_side_of_every_threshold_and_edge(rows, tenth):
    tenths, y = zip(*rows, strict=True)
    wide = pl.DataFrame({"p": np.array(tenths) / 10, "y": y}).with_columns(
        belief=pl.concat_arr(pl.Series(10 - np.array(tenths)) / 10, "p"), code=pl.col("y") * 1
    )
    narrow = wide.cast({"p": pl.Float32, "belief": pl.Array(pl.Float32, 2)})

    def counts(curve, field):
        return curve.list.eval(pl.element().struct.field(field))

    metrics = {
        "recall": P.recall("y", threshold=tenth / 10),
        "grid": counts(P.roc_curve("y", points=11), "tpr"),
        "bins": counts(P.reliability_curve("y"), "n"),
        "abstains": pl.col("belief")
        .eval.state_metrics("code", min_confidence=tenth / 10)
        .struct[4],
    }
    assert_same(narrow.select(**metrics), wide.select(**metrics))


def test_a_threshold_out_of_range_shows_how_to_cut_a_raw_score():
    with pytest.raises(pe.InputError, match=r"pl\.col\(.score.\) >= "):
        P.f1("y", threshold=-1.5)


WORDS = pl.DataFrame({"u": [1, 2], "y": ["yes", "no"], "p": [0.9, 0.2], "said": ["Yes ", "no"]})
SLIPS = {
    "the rows have only": lambda **more: P.log_loss("y", positive="true", **more),
    "the truth has only 'yes'": lambda **more: pl.col("said").eval.accuracy("y", **more),
}


@pytest.mark.parametrize("message", SLIPS)
def test_frame_methods_refuse_a_slip_unless_the_classes_are_listed(message):
    build, classes = SLIPS[message], ["yes", "no", "true", "Yes "]
    for call in WORDS.eval.score, lambda metric: WORDS.eval.bootstrap(metric, unit="u"):
        with pytest.raises(pe.InputError, match=message):
            call(build())
    listed = WORDS.eval.score(build(classes=classes))
    assert listed.item() == WORDS.select(build()).item()
    assert_same(WORDS.cast({"y": pl.Enum(classes)}).eval.score(build()), listed)


def test_a_quiet_group_and_truths_that_differ_in_case_are_no_slips():
    assert WORDS.eval.score(P.brier("y", positive="yes"), by="u").height == 2
    assert WORDS.clear().eval.score(P.brier("y", positive="yes")).item() is None
    both = pl.DataFrame({"y": ["a", "A"], "p": ["A", "A"]})
    assert both.eval.score(P.accuracy("y")).item() == 0.5


@pytest.mark.parametrize(
    ("asked", "ours"), [("sensitivity", "recall"), ("ppv", "precision"), ("auroc", "roc_auc")]
)
def test_another_name_points_to_the_same_quantity(asked, ours):
    for holder in P, pe:
        with pytest.raises(AttributeError, match=f"'{ours}'"):
            getattr(holder, asked)
    assert asked in pe.catalogue().filter(name=ours)["other_names"].item()


def test_other_names_belong_to_metrics_and_are_not_ours():
    assert set(OTHER_NAMES) <= set(pe.catalogue()["name"])
    assert not {name for names in OTHER_NAMES.values() for name in names} & set(dir(pe))
