"""What we rely on Polars to do, though it does not promise it. A failure names what changed."""

import pickle

import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from polars_eval.expressions import polars_behaviour as ours

X, Y = pl.col("x"), pl.col("y")
ROWS = 400_000
FRAME = pl.DataFrame({"g": np.arange(ROWS) // 20, "x": 1.0, "y": True})


class Counted:
    """A row function that notes the size of each batch."""

    def __init__(self):
        self.sizes = []

    def __call__(self, batch):
        self.sizes.append(len(batch["x"]))
        return batch["x"]

    @property
    def values(self):
        return ours.map_rows({"x": X, "y": Y}, self, pl.Float64())


def planned(expr):
    return ours.with_dtypes([X], lambda _: expr)


def in_groups(expr, engine="streaming"):
    return FRAME.lazy().group_by("g").agg(planned(expr)).collect(engine=engine)


def test_a_wide_input_keeps_a_batch_whole():
    counted, plain = Counted(), Counted()
    in_groups(counted.values.sum() + counted.values.max())
    FRAME.lazy().select(plain.values).collect(engine="streaming")
    assert sum(counted.sizes) <= 2 * ROWS
    assert len(counted.sizes) <= 2 * len(plain.sizes)


def test_the_outputs_of_one_expression_share_a_row_function():
    counted = Counted()
    found = in_groups(ours.side_by_side((counted.values * ours.each_of(1.0, 2.0, 3.0)).sum()))
    assert found[0, 1].to_list() == [20, 40, 60]
    assert sum(counted.sizes) == ROWS


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_groups_are_finished_many_at_a_time_and_once_each(engine):
    sizes = []

    def finish(columns):
        sizes.append(len(columns[0]))
        return columns[0]

    finished = ours.map_groups([X.sum()], finish, pl.Float64())
    in_groups(finished, engine)
    FRAME.lazy().select(finished.over("g")).collect(engine=engine)
    assert sum(sizes) == 2 * FRAME["g"].n_unique()
    assert len(sizes) < 200


@pytest.mark.parametrize("maintain_order", [False, True])
def test_only_an_unordered_implode_streams(maintain_order):
    query = FRAME.lazy().group_by("g").agg(X.implode(maintain_order=maintain_order))
    graph = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
    assert ("in-memory-map" in graph) == maintain_order


@pytest.mark.parametrize("how", [pl.Expr.sum, pl.Expr.mean])
def test_a_nan_leaves_no_trace_in_a_sliding_sum(how):
    frame = pl.DataFrame({"t": range(6), "x": [1, np.nan, 2, 2, 2, 2]}, strict=False)
    found = frame.rolling("t", period="2i").agg(how(X))["x"]
    assert found.is_nan().to_list() == [False, True, True, False, False, False]
    assert found[3:].to_list() == [4 if how is pl.Expr.sum else 2] * 3


def test_a_sliding_variance_forgets_a_fill_value():
    frame = pl.DataFrame({"t": range(9), "x": [1e36, *[1.0, 3.0] * 4]})
    assert frame.rolling("t", period="4i").agg(X.var(ddof=0))["x"][4:].to_list() == [1] * 5


def test_arguments_come_in_order():
    inputs = ours.arguments(ours.with_dtypes([X, Y, pl.col("g")], lambda typed: typed[0][0]))
    assert [each.meta.output_name() for each in inputs] == ["x", "y", "g"]


def test_an_expression_shows_that_it_waits_for_types():
    assert ours.waits_for_types(planned(X))
    assert ours.waits_for_types(ours.with_dtypes([X, Y], lambda _: X))
    assert not any(map(ours.waits_for_types, [X, planned(X) + 1, planned(X).sum()]))


@pytest.mark.parametrize(
    ("expr", "name"),
    [
        (X.filter(Y), "Filter"),
        (X.head(2), "Slice"),
        (X.gather([0]), "Gather"),
        (X.gather_every(2), "GatherEvery"),
        (X.drop_nulls(), "DropNulls"),
        (X.drop_nans(), "DropNans"),
        (X.explode(empty_as_null=False), "Explode"),
        (pl.fold(0, pl.Series.__add__, [X, Y]), "FoldHorizontal"),
        (pl.reduce(pl.Series.__add__, [X, Y]), "ReduceHorizontal"),
        (X.over("g"), "Over"),
        (X.shift(), "Shift"),
        (X.diff(), "Diff"),
        (X.pct_change(), "PctChange"),
        (X.rolling_mean(2), "RollingExpr"),
        (X.ewm_mean(alpha=0.5), "Ewm"),
        (X.interpolate(), "Interpolate"),
        (X.forward_fill(), "FillNullWithStrategy"),
    ],
)
def test_steps_keep_their_names(expr, name):
    assert ours.last_step(expr).startswith(name)


def test_a_part_serialises_to_the_same_bytes_inside_the_whole():
    whole = (X.sum() - X.sum() / Y.mean()).round(2)
    a, b = pl.col("a"), pl.col("b")
    assert ours.replaced(whole, [(X.sum(), a), (Y.mean(), b)]).meta.eq((a - a / b).round(2))


def test_row_wise_expressions_are_recognised():
    assert all(map(ours.is_rowwise, [X, X + 1, pl.lit(1), pl.when(Y).then(X), X.is_in([1.0])]))
    assert not any(map(ours.is_rowwise, [X.shift(), X - X.mean(), X.filter(Y), X.sum(), X.rank()]))
    assert not any(map(ours.is_rowwise, [pl.when(Y).then(X.shift()), X.cum_sum() + 1]))


def test_inputs_as_long_as_the_frame_are_recognised():
    assert ours.have_one_value_per_row([X, X.shift(), Y.mean(), pl.lit(1)])
    others = [X, X.explode()], [X.filter(Y)], [X.mean()], [pl.lit(pl.Series([1, 2]))]
    assert not any(map(ours.have_one_value_per_row, others))


def test_a_cache_key_sees_the_order_of_fields():
    forward, backward = (pl.Struct(dict.fromkeys(names, pl.Float64)) for names in ("ab", "ba"))
    assert ours.exact_types([forward]) != ours.exact_types([backward])


def test_a_source_pickles_and_heeds_what_is_pushed_down():
    rows = pl.DataFrame({"x": [1, 2, 3], "y": [4, 5, 6]})
    source = pickle.loads(pickle.dumps(ours.build_on_collect(rows.clone, rows.schema, "rows")))
    assert source.filter(X > 1).select("y").collect().rows() == [(5,), (6,)]
    assert source.head(1).collect().rows() == [(1, 4)]


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_an_error_keeps_its_class_through_a_query(engine):
    bad, mae = pl.LazyFrame({"x": [np.nan], "y": [1.0]}), pe.mae("x", truth="y")
    for query in bad.select(mae), bad.eval.score(mae):
        with pytest.raises(pe.InputError, match="holds NaN"):
            query.collect(engine=engine)


def test_a_category_keeps_its_code_from_batch_to_batch():
    first, second = (pl.Series(list(letters), dtype=pl.Categorical) for letters in ("qz", "zq"))
    assert first.to_physical().to_list() == second.to_physical().to_list()[::-1]
