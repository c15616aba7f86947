import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut

import polars_eval as pe


def spread(counts):
    return max(counts) - min(counts)


@given(st.integers(2, 9), st.integers(0, 40), st.integers(0, 5))
def test_kfold_sizes_are_within_one_row(folds, extra, seed):
    fold = pl.DataFrame({"x": range(folds + extra)}).eval.with_folds(folds, seed=seed)["fold"]
    sizes = np.bincount(fold)
    assert len(sizes) == folds
    assert spread(sizes) <= 1


def test_the_seed_decides_the_shuffle():
    frame = pl.DataFrame({"x": range(50)})
    first, again, other = (frame.eval.with_folds(seed=s)["fold"].to_list() for s in (1, 1, 2))
    assert first == again != other
    assert first != sorted(first)


@given(st.lists(st.sampled_from(["a", "a", "b", "c", None]), min_size=4), st.integers(2, 4))
def test_stratified_folds_share_out_each_class(labels, folds):
    frame = pl.DataFrame({"y": labels}, {"y": pl.String}).eval.with_folds(folds, strata="y")
    for part in [frame, *frame.partition_by("y")]:
        assert spread(np.bincount(part["fold"], minlength=folds)) <= 1


@pytest.mark.parametrize(
    ("strategy", "reference"),
    [(None, GroupKFold(4)), ("leave-one-group-out", LeaveOneGroupOut())],
)
def test_group_folds_are_scikit_learns(strategy, reference):
    groups = np.random.default_rng(0).integers(0, 30, 200)
    fold = pl.DataFrame({"g": groups}).eval.with_folds(4, groups="g", strategy=strategy)["fold"]
    for number, (_, test) in enumerate(reference.split(groups, groups=groups)):
        assert np.flatnonzero(fold == number).tolist() == test.tolist()


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2, None]), st.sampled_from("abc"), st.booleans())),
    st.sampled_from([{}, {"strata": "y"}, {"strategy": "leave-one-group-out"}]),
)
def test_no_group_is_split_and_row_order_is_irrelevant(rows, options):
    rows = [(0, "a", True), (1, "a", True), (None, "b", False), *rows]
    frame = pl.DataFrame(rows, ["g", "h", "y"], orient="row")
    folded = frame.eval.with_folds(3, groups=["g", "h"], **options)
    assert folded.group_by("g", "h").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert folded["fold"].n_unique() == folded["fold"].max() + 1 >= 3
    backwards = frame.reverse().eval.with_folds(3, groups=["g", "h"], **options)
    assert_frame_equal(backwards.reverse(), folded)


def test_stratified_groups_spread_a_rare_class():
    frame = pl.DataFrame({"g": range(9)}).with_columns(y=pl.col("g") % 3 == 0)
    assert frame.eval.with_folds(3, groups="g").filter("y")["fold"].n_unique() == 1
    assert frame.eval.with_folds(3, groups="g", strata="y").filter("y")["fold"].n_unique() == 3


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("options", [{}, {"groups": "g"}, {"strata": "g"}])
def test_a_lazy_frame_is_read_late_and_split_whole(engine, options):
    frame = pl.concat([pl.DataFrame({"g": range(n)}) for n in (9, 20, 5)], rechunk=False)
    reads = []
    source = frame.lazy().map_batches(lambda batch: reads.append(1) or batch)
    lazy = source.eval.with_folds(3, **options)
    assert lazy.collect_schema()["fold"] == pl.Int64
    assert not reads
    eager = frame.eval.with_folds(3, **options)
    for later in (lambda f: f.filter(pl.col("g") > 3), lambda f: f.head(4)):
        assert_frame_equal(later(lazy).collect(engine=engine), later(eager))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 5}, "at least 5 rows here, got 4"),
        ({"folds": 3, "groups": "g"}, "at least 3 groups here, got 2"),
        ({"groups": pl.col("g") > 9, "strategy": "leave-one-group-out"}, "at least 2 groups"),
        ({"strategy": "group-kfold"}, "needs `groups`"),
        ({"strategy": "kfold", "groups": "g"}, "both sides"),
        ({"strategy": "stratified", "groups": "g"}, "strata="),
        ({"strategy": "kfolds"}, "Did you mean 'kfold'"),
        ({"groups": "gg"}, "no column 'gg'"),
    ],
)
def test_bad_splits_are_refused(options, message):
    with pytest.raises(pe.InputError, match=message):
        pl.LazyFrame({"g": [1, 1, 2, 2]}).eval.with_folds(**options).collect()


def test_an_existing_fold_column_is_not_overwritten():
    with pytest.raises(pe.InputError, match="already has"):
        pl.DataFrame({"fold": [1, 2]}).eval.with_folds(2)
