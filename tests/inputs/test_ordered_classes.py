"""Ordinal metrics never take an accidental order of the classes for their scale."""

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier

import polars_eval as pe

SCALE = ["low", "middle", "high"]
ORDINAL = [pe.ranked_probability_score, lambda *a, **k: pe.cohen_kappa(*a, weights="linear", **k)]
RPS = pe.ranked_probability_score("prediction", truth="y")


def beliefs(fields, truth):
    rows = [[0.5, 0.25, 0.25], [0.1, 0.2, 0.7], [0.2, 0.2, 0.6]]
    classes = truth.to_list()
    by_class = [dict(zip(classes, row, strict=True)) for row in rows]
    return pl.DataFrame({"y": truth, "p": [{str(f): row[f] for f in fields} for row in by_class]})


@pytest.mark.parametrize("metric", ORDINAL)
@pytest.mark.parametrize("truth", [pl.Series(SCALE, dtype=pl.Enum(SCALE)), pl.Series([1, 2, 10])])
def test_a_struct_that_contradicts_the_truths_order_needs_classes(metric, truth):
    scale = truth.to_list()
    expected = pytest.approx(beliefs(scale, truth).select(metric("p", truth="y")).item())
    assert beliefs(scale[::-1], truth).select(metric("p", truth="y")).item() == expected
    alphabetical = beliefs(sorted(scale, key=str), truth)
    assert alphabetical.select(metric("p", truth="y", classes=scale)).item() == expected
    with pytest.raises(pe.InputError, match="from lowest to highest"):
        alphabetical.select(metric("p", truth="y"))


def cross_validated(dtype, metric):
    frame = pl.DataFrame(
        {"x": 0, "y": pl.Series(["low", "high"] * 4 + ["middle"] * 2, dtype=dtype)}
    )
    options = {"features": "x", "target": "y", "folds": 2, "strategy": "stratified"}
    return pe.cross_validate(DummyClassifier(), frame, metrics=metric, **options).summary["mean"][0]


def test_cross_validation_follows_an_enum_target():
    # The cumulative shares are 0.4 and 0.6, and each costs its own variance.
    assert cross_validated(pl.Enum(SCALE), RPS) == pytest.approx(2 * 0.4 * 0.6)
    loss = pe.brier("prediction", truth="y", classes=SCALE)
    assert cross_validated(pl.Enum([*SCALE, "unused"]), loss) == pytest.approx(0.64)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_cross_validation_asks_for_the_order_of_text(dtype):
    with pytest.raises(pe.InputError, match="order of the classes"):
        cross_validated(dtype, RPS)
    ordered = pe.ranked_probability_score("prediction", truth="y", classes=SCALE)
    assert cross_validated(dtype, ordered) == pytest.approx(2 * 0.4 * 0.6)


def test_a_class_that_only_the_model_has_seen_keeps_its_place():
    model = DummyClassifier().fit(np.zeros((4, 1)), [0, 1, 1, 2])
    frame = pl.DataFrame({"x": 0, "y": [0, 2]})
    result = pe.compare_models(frame, truth="y", models=model, features="x", metrics=RPS)
    assert result.scores["score"].item() == pytest.approx(0.75**2 + 0.25**2)
