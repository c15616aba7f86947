"""How columns are read, and what is refused."""

import math

import numpy as np
import polars as pl
import pytest

import polars_eval as pe

p = pl.col("p").eval
AB = ["a", "b"]
HALVES = [[0.5, 0.5]]


def value(expr, **columns):
    return pl.DataFrame(columns).select(expr).item()


@pytest.mark.parametrize("truth_type", [pl.String, pl.Categorical, pl.Enum(["b", "z", "a"])])
@pytest.mark.parametrize("said_type", [pl.String, pl.Categorical, pl.Enum(["?", "a", "b"])])
def test_labels_are_compared_by_value_whatever_their_types(truth_type, said_type):
    truth = pl.Series(["a", "a", "b", None], dtype=truth_type)
    said = pl.Series(["a", "?", "b", "a"], dtype=said_type)
    assert value(p.macro_f1("y", abstain="?"), y=truth, p=said) == pytest.approx(5 / 6)
    assert value(p.recall("y", positive="a", abstain="?"), y=truth, p=said) == 0.5


@pytest.mark.parametrize(
    "dtype", [pl.Boolean, pl.UInt8, pl.Int64, pl.Int128, pl.Float32, pl.Decimal(4, 1)]
)
def test_a_binary_truth_may_have_any_numeric_type(dtype):
    truth = pl.Series([1, 0, None, 1]).cast(dtype)
    assert value(p.brier("y"), y=truth, p=[0.5, 0.5, 7.0, 1.0]) == pytest.approx(1 / 6)
    assert value(p.accuracy("y"), y=truth, p=[1, 0, 1, 0]) == pytest.approx(2 / 3)


def test_classes_keep_the_order_given():
    beliefs = [[0.5, 0.375, 0.125], [0.125, 0.625, 0.25]]
    loss = value(p.log_loss("y", classes=["z", "m", "a"]), y=["z", "a"], p=beliefs)
    assert loss == pytest.approx(math.log(8) / 2)


def test_a_struct_binds_by_name_in_any_order():
    for belief in {"a": 0.75, "b": 0.25}, {"b": 0.25, "a": 0.75}:
        assert value(p.brier("y"), y=["a"], p=[belief]) == 0.125
        assert value(p.brier("y", classes=["b", "a"]), y=["a"], p=[belief]) == 0.125
    assert value(p.brier("y"), y=[7], p=[{"3": 0.25, "7": 0.75}]) == 0.125


@pytest.mark.parametrize(
    "dtype", [pl.List(pl.Float64), pl.Array(pl.Float32, 3), pl.Array(pl.Float16, 3)]
)
def test_an_integer_truth_is_a_position(dtype):
    columns = {
        "y": [2, 0, 1],
        "p": pl.Series([[0.25, 0.25, 0.5], None, [0.5, 0.5, 0]], dtype=dtype),
    }
    assert value(p.log_loss("y"), **columns) == pytest.approx(math.log(2))
    assert value(p.accuracy("y"), **columns) == pytest.approx(1 / 3)
    assert value(p.classwise_calibration_error("y"), **columns) == pytest.approx(1 / 3)


def test_wide_columns_form_a_belief_that_is_null_where_all_of_them_are():
    frame = pl.DataFrame({"y": ["a", "b"], "p_a": [0.75, None], "p_b": [0.25, None]})
    for belief in (
        pe.belief("p_a", "p_b"),
        pe.belief(pl.selectors.starts_with("p_")),
        pe.belief({"b": "p_b", "a": "p_a"}),
        pe.belief(["p_b", "p_a"], classes=["b", "a"]),
    ):
        figures = frame.eval.score(belief.eval.state_metrics("y"))
        assert figures.select("n", "n_missing", "accuracy", "brier").row(0) == (1, 1, 0.5, 0.125)


def test_values_within_tolerance_are_mended():
    assert value(p.log_loss("y"), y=[0], p=[[0.51, 0.51]]) == pytest.approx(math.log(2))
    assert value(p.brier("y"), y=[1, 0], p=[1 + 1e-7, -1e-7]) == 0
    assert value(p.classwise_calibration_error("y", bins=4), y=[1, 0], p=[0.0, 1 + 1e-9]) == 1
    assert value(p.log_loss("y"), y=[0], p=pl.Series([1.0], dtype=pl.Float32)) == -math.log(1e-12)


def test_counts_do_not_overflow():
    truth = np.repeat([1, 1, 0, 0], [70_000, 10_000, 5_000, 75_000])
    said = np.repeat([1, 0, 1, 0], [70_000, 10_000, 5_000, 75_000])
    for prediction in said, said.astype(float):
        assert value(p.mcc("y"), y=truth, p=prediction) == pytest.approx(13 / math.sqrt(255))


def test_skipped_rows_are_not_checked():
    columns = {"y": [1, None, 1, 7], "p": [0.5, math.nan, 9.0, None], "w": [1.0, -1.0, 0.0, 1.0]}
    assert value(p.brier("y", weight="w"), **columns) == 0.25


def test_literals_and_aggregates_are_inputs_too():
    frame = pl.DataFrame({"g": [1, 1, 2, 2], "y": [1, 0, 1, 1], "p": [0.5, 0.5, 1.0, 0.0]})
    for expr, expected in [
        (pl.lit(0.5).eval.brier("y"), [0.25, 0.25]),
        (pl.col("y").mean().eval.brier("y"), [0.25, 0.0]),
        (p.brier(pl.lit(1), weight=pl.lit(2)), [0.25, 0.5]),
        (p.accuracy(pl.lit(True)), [1.0, 0.5]),
        (pl.lit(1).eval.accuracy("y"), [0.5, 1.0]),
    ]:
        assert frame.group_by("g").agg(x=expr).sort("g")["x"].to_list() == expected
        assert frame.lazy().group_by("g").agg(x=expr).sort("g").collect()["x"].to_list() == expected
        assert frame.eval.score(x=expr, by="g")["x"].to_list() == expected


@pytest.mark.parametrize(
    ("expr", "columns", "message"),
    [
        (
            p.log_loss("y"),
            {"y": [0, 1], "p": [-2.0, 0.5]},
            "log_loss: column 'p' holds -2.0.*logits",
        ),
        (p.f1("y"), {"y": [0, 1], "p": [12.0, 80.0]}, "percentages"),
        (p.roc_auc("y"), {"y": [1, 2], "p": [0.1, 0.8]}, "column 'y' holds 2.*positive="),
        (p.f1("y"), {"y": [0, 1], "p": [0, 2]}, "column 'p' holds 2.*macro"),
        (p.accuracy("y"), {"y": [0.5], "p": [0.5]}, "column 'y' holds 0.5"),
        (p.accuracy("y"), {"y": [math.nan], "p": [1]}, "fill_nan"),
        (p.brier("y", classes=AB), {"y": ["c"], "p": HALVES}, r"holds 'c'.*\['a', 'b'\]"),
        (p.brier("y"), {"y": [2], "p": HALVES}, "column 'y' holds 2"),
        (p.brier("y"), {"y": [0, 0], "p": [[0.5, 0.5], [1.0]]}, "probabilities are expected"),
        (p.brier("y"), {"y": [0], "p": [[1.0, None]]}, "null entry"),
        (p.brier("y"), {"y": ["a"], "p": [{"a": 1.0, "b": None}]}, "null entry"),
        (p.brier("y"), {"y": [0], "p": [[1.5, -0.5]]}, "negative.*softmax"),
        (p.brier("y"), {"y": [0], "p": [[0.5, 0.4]]}, "sum to 1, not 0.9"),
        (p.f1("y"), {"y": [0], "p": [[0.2, 0.3, 0.5]]}, "macro"),
        (p.accuracy("y", abstain="?"), {"y": ["?"], "p": ["a"]}, "`abstain` label"),
        (p.f1("y", abstain=0), {"y": [0, 1], "p": [1, 1]}, "`abstain` label"),
        (p.accuracy("y", classes=AB), {"y": ["a"], "p": ["?"]}, "holds '\\?'.*abstain="),
        (p.macro_f1("y"), {"y": range(40_000), "p": range(40_000)}, "identifier"),
    ],
)
@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_bad_values_are_refused_when_the_query_runs(expr, columns, message, engine):
    frame = pl.LazyFrame(columns)
    for query in frame.select(expr), frame.eval.score(expr):
        with pytest.raises(pe.InputError, match=message):
            query.collect(engine=engine)


@pytest.mark.parametrize(
    ("expr", "schema", "message"),
    [
        (p.log_loss("y"), (pl.Boolean, pl.String), "String, where numbers belong"),
        (p.log_loss("y"), (pl.String, pl.Float64), "positive="),
        (p.f1("y"), (pl.String, pl.String), "macro"),
        (p.accuracy("y"), (pl.String, pl.Int64), "can never be equal"),
        (p.accuracy("y"), (pl.Date, pl.Int64), "where labels belong"),
        (p.accuracy("y", abstain="?"), (pl.Int64, pl.Int64), "`abstain` has '\\?'"),
        (p.f1("y", positive="1"), (pl.Int64, pl.Float64), "`positive` has '1'"),
        (p.f1("y", positive="c"), (pl.Enum(AB), pl.Float64), "not one of"),
        (p.brier("y"), (pl.String, pl.Array(pl.Float64, 2)), "Pass `classes=`"),
        (p.brier("y"), (pl.Enum(["b", "a"]), pl.List(pl.Float64)), r"classes=\['b', 'a'\]"),
        (p.brier("y", classes=AB), (pl.String, pl.Array(pl.Float64, 3)), "3 probabilities"),
        (
            p.brier("y", classes=AB),
            (pl.String, pl.Struct({"a": pl.Float64, "c": pl.Float64})),
            "named after",
        ),
        (p.brier("y"), (pl.Int64, pl.List(pl.String)), "where probabilities belong"),
    ],
)
def test_bad_types_are_refused_when_the_query_is_planned(expr, schema, message):
    with pytest.raises(pe.InputError, match=message):
        pl.LazyFrame(schema=dict(zip("yp", schema, strict=True))).select(expr).collect_schema()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: p.f1("y", threshold=50), "f1: `threshold`.*pass 0.5"),
        (lambda: p.f1("y", average="marco"), "Did you mean 'macro'"),
        (lambda: p.calibration_error("y", bins=0), "`bins`"),
        (lambda: p.calibration_error("y", bins=10**9), "10,000"),
        (lambda: p.log_loss("y", classes={"a", "b"}), "in their order"),
        (lambda: p.log_loss("y", classes=["a", "a"]), "twice"),
        (lambda: p.log_loss([0, 1]), "`truth` must be a column"),
        (lambda: p.log_loss("y", weight=np.ones(2)), "`weight` must be a column"),
    ],
)
def test_bad_options_are_refused_when_the_expression_is_built(build, message):
    with pytest.raises(pe.InputError, match=message):
        build()


@pytest.mark.parametrize("metric", [pe.brier, pe.calibration_error, pe.accuracy])
def test_inputs_of_different_lengths_are_refused(metric):
    with pytest.raises(pe.InputError, match=f"^{metric.__name__}: columns 'y' and 'p' differ in"):
        value(metric("p", truth=pl.col("y").head(2)), y=[0, 1, 0], p=HALVES * 3)


def test_a_threshold_that_a_belief_would_ignore_is_refused():
    with pytest.raises(pe.InputError, match="`threshold` does not apply to column 'p'"):
        value(p.f1("y", classes=AB, positive="b", threshold=0.8), y=["b"], p=[[0.3, 0.7]])


def test_other_numbers_do_not_pass_for_true():
    columns = {"y": [True, False], "p": [-1, 0]}
    with pytest.raises(pe.InputError, match=r"holds -1, but the truth is Boolean.*`abstain=`"):
        value(p.confusion_matrix("y"), **columns)
    cells = value(p.confusion_matrix("y", abstain=-1), **columns).struct.unnest()
    assert cells.rows() == [(False, False, 1), (True, None, 1)]
    recalls = value(p.per_class_recall("y", classes=[-1, 0, 1]), **columns).struct.unnest()
    assert recalls["class"].to_list() == [-1, 0, 1]


def test_wide_integer_classes_are_scored_but_not_listed():
    wide = pl.Series([2**100], dtype=pl.Int128)
    assert value(p.macro_f1("y"), y=wide, p=wide) == 1
    with pytest.raises(pe.InputError, match="does not fit in Int64"):
        value(p.confusion_matrix("y"), y=[0], p=wide)


def test_unused_categories_do_not_count_towards_the_limit_on_classes():
    truth = pl.Series(["1", "2"], dtype=pl.Enum([str(each) for each in range(40_000)]))
    assert value(p.balanced_accuracy("y"), y=truth, p=["1", "1"]) == 0.5


@pytest.mark.parametrize("metric", [pe.brier, pe.log_loss, pe.calibration_error])
def test_a_column_of_the_null_type_gives_null(metric):
    assert value(metric("p", truth="y", classes=AB), y=["a"], p=[None]) is None
    for positive in 1, "1":
        expr = metric("p", truth="y", positive=positive)
        assert value(expr, y=[None], p=[{"0": 0.5, "1": 0.5}]) is None


def test_min_confidence_allows_predictions_of_the_null_type():
    assert value(p.state_metrics("y", min_confidence=0.6), y=[1], p=[None])["abstention_rate"] == 1


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e299])
@pytest.mark.parametrize("metric", [pe.roc_auc, pe.mcc, pe.f1, pe.calibration_error])
def test_the_scale_of_weights_changes_nothing(metric, scale):
    columns = {"y": [0, 1, 0, 1], "p": [0.2, 0.4, 0.6, 0.8], "w": [1.0, 2.0, 3.0, 5.0]}
    scaled = value(metric("p", truth="y", weight=pl.col("w") * scale), **columns)
    assert scaled == pytest.approx(value(metric("p", truth="y", weight="w"), **columns))


def test_weights_whose_sum_would_overflow_are_refused():
    with pytest.raises(pe.InputError, match="scale huge weights down"):
        value(p.brier("y", weight="w"), y=[0, 1], p=[0.5, 0.5], w=[1e308, 1e308])


@pytest.mark.parametrize(
    ("expr", "beliefs", "message"),
    [
        (p.recall("y", positive=4), HALVES * 2, r"`positive` is 4, not one of \[0, 1\]"),
        (p.brier("y"), [[], *HALVES], "Make a missing belief null"),
        (p.brier("y"), [[0.2], [0.9]], "going by the entries of 'p'"),
    ],
)
def test_a_list_belief_is_blamed_for_its_length(expr, beliefs, message):
    with pytest.raises(pe.InputError, match=message):
        value(expr, y=[0, 1], p=beliefs)


def test_a_belief_takes_classes_as_metrics_do():
    columns = {"x": [0.25], "z": [0.75]}
    assert value(pe.belief("x", "z", classes=pl.Enum(AB)), **columns) == {"a": 0.25, "b": 0.75}
    with pytest.raises(pe.InputError, match=r"^belief: `classes` must be a list"):
        pe.belief("x", "z", classes=set(AB))


@pytest.mark.parametrize("columns", [("p_b", "p_a"), (pl.selectors.starts_with("p_"),)])
def test_a_belief_refuses_classes_that_its_columns_contradict(columns):
    frame = {"p_b": [0.25], "p_a": [0.75]}
    assert value(pe.belief(*columns, classes=["b", "a"]), **frame) == {"b": 0.25, "a": 0.75}
    with pytest.raises(pe.InputError, match=r"names are in the order \['b', 'a'\]"):
        value(pe.belief(*columns, classes=AB), **frame)
    with pytest.raises(pe.InputError, match="each of 2 columns"):
        value(pe.belief(*columns, classes=["a", "b", "c"]), **frame)


@pytest.mark.parametrize("metric", [pe.log_loss, pe.f1, pe.roc_auc])
def test_a_positive_class_in_another_case_is_refused(metric):
    frame = pl.DataFrame({"y": ["yes", "no", "yes"], "p": [0.75, 0.25, 0.5], "u": [1, 2, 3]})
    for run in frame.eval.score, lambda e: frame.eval.bootstrap(e, unit="u"):
        with pytest.raises(pe.InputError, match=r"'Yes', but the rows have only .*'yes'"):
            run(metric("p", truth="y", positive="Yes"))


def test_classes_may_differ_only_in_case():
    assert value(p.brier("y", positive="A"), y=["a", "A"], p=[0.0, 0.5]) == 0.125
    assert value(p.brier("y", positive="A", classes=["a", "A"]), y=["a"], p=[0.5]) == 0.25


def test_slips_of_a_newcomer_name_the_fix():
    with pytest.raises(AttributeError, match="Did you mean 'roc_auc'"):
        p.auc("y")
    with pytest.raises(TypeError, match=r"no option 'pos_label'.*'positive'"):
        p.f1("y", pos_label=1)
    with pytest.raises(pe.InputError, match="swapped"):
        value(p.roc_auc("y"), y=[0.2, 0.9], p=[0, 1])
    with pytest.raises(pe.InputError, match=r"`pe\.belief`"):
        value(p.log_loss("y"), y=["a"], p=[0.5])
    with pytest.raises(pe.InputError, match=r"'str'.*scan_parquet.*from_pandas"):
        pe.bootstrap("steps.parquet", p.mae("y"), unit="u")
    with pytest.raises(pe.InputError, match="`delta` must be a finite number"):
        p.huber("y", delta=10**400)


def test_columns_of_a_belief_may_share_a_name_if_classes_are_given():
    frame = pl.DataFrame({"p": [0.25]})
    belief = pe.belief(pl.col("p"), pl.col("p") * 3, classes=["home", "away"])
    assert frame.select(belief).item() == {"home": 0.25, "away": 0.75}
