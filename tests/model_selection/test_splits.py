from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as selection
from sklearn.linear_model import Ridge

import polars_eval as pe

rng = np.random.default_rng(0)
DATA = pl.DataFrame(
    {"x": rng.normal(size=40), "y": rng.normal(size=40), "g": np.arange(40) // 4, "t": range(40)}
)
X, Y, G = DATA.select("x").to_numpy(), DATA["y"].to_numpy(), DATA["g"].to_numpy()
MAE = pl.col("prediction").eval.mae("y")


def run(frame=DATA, **options):
    return pe.cross_validate(Ridge(), frame, features="x", target="y", metrics=MAE, **options)


def expected(cv, groups=None):
    scoring = "neg_mean_absolute_error"
    return -selection.cross_val_score(Ridge(), X, Y, cv=cv, groups=groups, scoring=scoring)


def test_a_fold_column_is_used_or_refused_but_never_ignored():
    folded = DATA.eval.with_folds(5, groups="g")
    for options in {}, {"folds": 5}, {"strategy": "forward", "at": "t"}:
        with pytest.raises(pe.InputError, match='folds="fold"'):
            run(folded, **options)
    scores = expected(selection.PredefinedSplit(folded["fold"]))
    for options in {"folds": "fold"}, {"groups": "g"}, {"folds": pl.col("fold"), "groups": "g"}:
        assert_allclose(run(folded, **options).folds["test"], scores)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Float64])
def test_a_column_keeps_its_numbers_and_minus_one_is_always_trained_on(dtype):
    numbers = [7, 1, -1, 3] * 10
    result = run(DATA.with_columns(k=pl.Series(numbers).cast(dtype)), folds="k")
    assert_allclose(result.folds["test"], expected(selection.PredefinedSplit(numbers)))
    assert result.folds.select("fold", "n_train").rows() == [(1, 30), (3, 30), (7, 30)]
    assert result.predictions["fold"].to_list() == [7, 1, None, 3] * 10


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (selection.KFold(4), None),
        (selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), None),
        (selection.ShuffleSplit(1, train_size=20, test_size=8, random_state=0), None),
        (selection.TimeSeriesSplit(3, gap=2), None),
        (selection.GroupShuffleSplit(4, test_size=0.5, random_state=0), "g"),
    ],
)
def test_a_splitter_gives_the_folds_that_it_gives_scikit_learn(cv, groups):
    result, codes = run(folds=cv, groups=groups), G if groups else None
    assert_allclose(result.folds["test"], expected(cv, codes))
    pairs = list(cv.split(X, Y, codes))
    assert result.folds.select("n_train", "n_test").rows() == [tuple(map(len, p)) for p in pairs]
    first, visits = np.full(40, np.nan), []
    for fold, (train, test) in reversed(list(enumerate(pairs))):
        first[test] = Ridge().fit(X[train], Y[train]).predict(X[test])
        for group in set(G[test]) if groups else ():
            visits.append((group, fold, np.abs(first - Y)[group == G].mean(), 4))
    assert_allclose(result.predictions["prediction"].to_numpy(), first)
    if groups:
        assert_allclose(result.groups.select("g", "fold", "score", "n"), sorted(visits))


def test_a_predefined_split_counts_rows_without_a_target():
    frame = DATA.with_columns(y=pl.when(pl.col("t") != 2).then("y"), k=pl.col("g") % 3)
    by_splitter = run(frame, folds=selection.PredefinedSplit(frame["k"]))
    assert by_splitter.folds.equals(run(frame, folds="k").folds)


@pytest.mark.parametrize(
    ("at", "gap"),
    [
        (pl.col("t"), 2),
        (pl.col("t") / 2, 1.0),
        (pl.lit(date(2024, 1, 1)) + pl.duration(days="t"), "2d"),
        (pl.datetime(2024, 1, 1, time_zone="UTC") + pl.duration(hours="t"), timedelta(hours=2)),
    ],
)
def test_forward_is_a_time_series_split_in_any_row_order(at, gap):
    frame = DATA.with_columns(at=at).sample(fraction=1, shuffle=True, seed=0)
    result = run(frame, strategy="forward", at="at", gap=gap, folds=5)
    assert_allclose(result.folds["test"], expected(selection.TimeSeriesSplit(5, gap=2)))
    assert result.predictions.sort("t")["fold"].to_list() == [None] * 10 + sorted([*range(5)] * 6)


def test_forward_keeps_times_and_groups_whole():
    sizes = ("n_train", "n_test")
    assert run(at="g", folds=2).folds.select(sizes).rows() == [(16, 12), (28, 12)]
    # The folds start at rows 14 and 27, inside the groups that start at rows 12 and 24.
    assert run(at="t", groups="g", folds=2).folds.select(sizes).rows() == [(12, 13), (24, 13)]


class Leaky:
    def split(self, *_):
        yield [0, 1], [1, 2]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": "x"}, "takes whole numbers"),
        ({"folds": pl.when(pl.col("t") > 0).then("g")}, "holds null"),
        ({"folds": pl.col("t") * 0}, "at least two fold numbers"),
        ({"folds": pl.col("t") % 2, "groups": "g"}, "group on both sides"),
        ({"folds": selection.TimeSeriesSplit(2), "groups": "g"}, "group on both sides"),
        ({"folds": selection.GroupKFold(2)}, "Pass `groups=`"),
        ({"folds": selection.KFold}, "Pass an instance"),
        ({"folds": [0, 1] * 20}, "name that column"),
        ({"folds": Leaky()}, "share no row"),
        ({"folds": "g", "strategy": "kfold"}, "Leave out `strategy`"),
        ({"strategy": "forward"}, "needs `at`"),
        ({"strategy": "forwards"}, "Did you mean 'forward'"),
        ({"gap": 1}, "split by time"),
        ({"at": "t", "gap": "1d"}, "a number in its units"),
        ({"at": "t", "gap": 30}, "shorter `gap`"),
        ({"at": "g", "folds": 10}, "`folds=9` or fewer"),
        ({"at": pl.when(pl.col("t") > 0).then("t")}, "every row needs a time"),
        ({"at": "t", "groups": pl.col("t") % 2}, "leave out `groups`"),
        ({"confidence": 95}, "pass 0.95"),
    ],
)
def test_bad_splits_are_refused(options, message):
    with pytest.raises(pe.InputError, match=message):
        run(**options)


def test_with_folds_points_to_cross_validate_for_time():
    with pytest.raises(pe.InputError, match="`cross_validate`"):
        DATA.eval.with_folds(strategy="forward")
