"""PRESS and cross-validation against real refits and NIST's certified problems."""

import json
import math
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polars_eval as pe

fitted, y = pl.col("fitted").eval, pl.col("y").eval
FEATURES = [pl.lit(1), "a", "b"]


def design(frame):
    return frame.select(FEATURES).to_numpy()


def predict(train, test):
    roots = np.sqrt(train["w"].to_numpy())
    solution = np.linalg.lstsq(design(train) * roots[:, None], train["y"].to_numpy() * roots)[0]
    return design(test) @ solution


def refitted_mse(frame, folds):
    squares = 0
    for fold in folds:
        held = pl.int_range(pl.len()).is_in(list(fold))
        test = frame.filter(held)
        squares += (test["w"] * (test["y"] - predict(frame.remove(held), test)) ** 2).sum()
    return squares / frame["w"].sum()


def sample(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.normal(size=(3, rows))
    frame = pl.DataFrame({"a": a, "b": b, "y": 1 + a - b + noise, "w": rng.uniform(0.5, 4, rows)})
    return frame.with_columns(fitted=predict(frame, frame))


@given(st.integers(6, 12), st.integers(0, 1000))
def test_leaving_one_out_equals_refitting(rows, seed):
    frame = sample(rows, seed)
    scaled = design(frame) * np.sqrt(frame["w"].to_numpy())[:, None]
    found = frame.with_columns(hat=np.diag(scaled @ np.linalg.pinv(scaled))).select(
        features=fitted.loo_mse("y", features=FEATURES, weight="w"),
        leverage=fitted.loo_mse("y", leverage="hat", weight="w"),
        press=fitted.press("y", features=FEATURES, weight="w") / rows,
        folds=y.cv_mse(features=FEATURES, folds=rows, weight="w"),
    )
    assert found.row(0) == pytest.approx([refitted_mse(frame, [[row] for row in range(rows)])] * 4)


def test_two_folds_are_a_real_and_even_split():
    frame, rows = sample(9), set(range(9))
    splits = [refitted_mse(frame, [half, rows - set(half)]) for half in combinations(rows, 4)]
    cv = {
        str(seed): y.cv_mse(features=FEATURES, folds=2, seed=seed, weight="w") for seed in range(6)
    }
    found = frame.select(**cv).row(0)
    assert len(set(found)) > 3
    for each in found:
        assert np.isclose(splits, each, rtol=1e-8).any()


@pytest.mark.parametrize("weight", [None, "w"])
def test_folds_depend_on_neither_row_order_nor_other_groups(weight):
    frame = sample(120).with_columns(
        pl.col("y", "a").round(), pl.col("b").sign(), g=pl.int_range(120) % 7 % 3
    )
    expr = y.cv_mse(features=FEATURES, weight=weight)
    alone = [frame.filter(g=g).select(expr).item() for g in range(3)]
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert None not in alone
    for result in (shuffled.group_by("g").agg(expr).sort("g"), pe.score(shuffled, expr, by="g")):
        assert result["y_cv_mse"].to_list() == pytest.approx(alone)


def both(features, **options):
    return fitted.press("y", features=features, **options), y.cv_mse(features=features, **options)


def test_redundant_and_rescaled_features_change_nothing():
    frame = sample(30).with_columns((pl.col("a", "b") * 64).round() / 64)
    a, b = pl.col("a"), pl.col("b")
    expected = frame.select(both(FEATURES)).row(0)
    for features in (
        [pl.lit(0), pl.lit(1), pl.lit(2), a, a + b, b, a * 0.1],
        [pl.lit(1e-200), a * 1e200, b],
        [a + 1e6, a + b + 1e6, b, pl.lit(1)],
        [pl.lit(1), pl.col("a", "b"), pl.col("a", "b") * 2],
    ):
        for run in (frame.select, frame.eval.score):
            assert run(*both(features)).row(0) == pytest.approx(expected)


def test_rows_without_a_feature_or_a_weight_are_skipped():
    frame = sample(12)
    extra = frame.head(2).with_columns(a=pl.Series([None, math.nan]), w=pl.Series([1.0, 0.0]))
    exprs, longer = both(FEATURES, weight="w"), pl.concat([extra, frame])
    for run in (longer.select, longer.eval.score):
        assert run(*exprs).row(0) == pytest.approx(frame.select(exprs).row(0))


def test_what_the_other_rows_cannot_predict_is_null():
    frame = sample(12).with_columns(only=pl.int_range(12) == 3)
    assert frame.select(both([*FEATURES, "only"])).row(0) == (None, None)
    assert frame.select(fitted.press("y", leverage="only")).item() is None
    assert frame.head(4).select(y.cv_mse(features="a")).item() is None
    assert frame.clear().select(both(FEATURES)).row(0) == (None, None)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fitted.press("y"), "give one of"),
        (lambda: fitted.press("y", leverage="a", features="a"), "give one of"),
        (lambda: fitted.press("y", leverage="w"), "'w' holds .*between 0 and 1"),
        (lambda: fitted.press("y", features=["a", pl.col("b") / 0]), "'b .*' holds -?inf"),
        (lambda: y.cv_mse(features=pl.col("a").cast(pl.String)), "'a .*' is String"),
        (lambda: y.cv_mse(features=[]), "`features`"),
        (lambda: y.cv_mse(features=None), "`features`"),
        (lambda: y.cv_mse(features="a", folds=1), "`folds`"),
        (lambda: y.cv_mse(features="a", seed=-1), "`seed`"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(pe.InputError, match=message):
        sample(8).select(build())


def nist_features(name, count):
    if name == "Longley":
        return [pl.lit(1), *(f"x{each}" for each in range(1, 7))]
    return ["x1"] if name.startswith("NoInt") else [pl.col("x1") ** power for power in range(count)]


def test_nist_certified_problems(shared_data):
    expected = json.loads((shared_data / "nist_strd" / "expected.json").read_text())
    problems = pl.read_parquet(shared_data / "nist_strd" / "linear.parquet")
    assert len(expected["published"]) == 11
    for name, certified in expected["published"].items():
        frame = problems.filter(dataset=name)
        features = nist_features(name, len(certified["coefficients"]))
        mse, r2, given_leverage, own_leverage, folds = frame.select(
            fitted.mse("y"),
            fitted.r2("y"),
            given=fitted.press("y", leverage="leverage"),
            own=fitted.press("y", features=features),
            folds=y.cv_mse(features=features, folds=len(frame)) * len(frame),
        ).row(0)
        assert mse * len(frame) == pytest.approx(certified["rss"], rel=1e-10, abs=1e-20)
        if not name.startswith("NoInt"):  # Those two certify the uncentred R².
            assert r2 == pytest.approx(certified["r2"], rel=1e-11)
        press = expected["recomputed"][name]["press"]
        assert given_leverage == pytest.approx(press, rel=1e-10, abs=1e-20)
        assert [own_leverage, folds] == pytest.approx([press] * 2, rel=1e-6, abs=1e-15)
