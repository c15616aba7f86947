import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import polars_eval as pe
from tests.catalogue_cases import CLASSES, sample

WIDE = sample(nulls=False, homes=8).select(
    "home",
    "amount",
    site=pl.col("home") < "home 3",
    old="forecast",
    new=(pl.col("forecast") + pl.col("amount")) / 2,
    worst="upper",
)
LONG = WIDE.unpivot(index=["home", "site", "amount"], variable_name="model", value_name="p")
MAE = pl.col("p").eval.mae("amount")
MODELS = pl.col("new", "old", "worst")
QUICK = {"reference": "old", "unit": "home", "resamples": 200}


def assert_close(left, right):
    assert_frame_equal(left, right, rel_tol=1e-8, abs_tol=1e-10)


def paired(treatment, control, **options):
    frame = pl.DataFrame({"a": treatment, "b": control})
    return frame.select(pe.paired_difference("a", control="b", **options)).item()


@pytest.mark.parametrize("summary", ["pooled", "mean", "median"])
def test_both_models_get_the_same_draws(summary):
    errors = (pl.col("new", "old") - pl.col("amount")).abs().sum()
    new, old, rows = WIDE.group_by("home").agg(errors, pl.len()).sort("home").to_numpy().T[1:]
    each = ((new - old) / rows).astype(float)
    statistic = {
        "pooled": lambda at: np.average(each[at], weights=rows[at].astype(float), axis=-1),
        "mean": lambda at: each[at].mean(axis=-1),
        "median": lambda at: np.median(each[at], axis=-1),
    }[summary]
    values = statistic(np.random.default_rng(0).integers(0, 8, (200, 8)))
    result = LONG.eval.compare(MAE, arm="model", **QUICK, summary=summary, method="percentile")
    assert result["arm"].to_list() == ["new", "worst"]
    assert result.row(0, named=True) == pytest.approx(
        {
            "metric": "p_mae",
            "arm": "new",
            "difference": statistic(np.arange(8)),
            "ci_low": np.quantile(values, 0.025),
            "ci_high": np.quantile(values, 0.975),
            "excludes_zero": True,
            "effect_size": each.mean() / each.std(ddof=1),
            "mcse": each.std(ddof=1) / np.sqrt(8),
            "better": 8,
            "worse": 0,
            "ties": 0,
            "n_units": 8,
            "n_unpaired": 0,
        }
    )


@pytest.mark.parametrize("options", [{}, {"by": "site"}, {"strata": "site"}, {"summary": "mean"}])
def test_columns_and_arms_agree(options):
    def metrics(column):
        return {"mae": column.eval.mae("amount"), "all": column.eval.regression_metrics("amount")}

    by_arm = LONG.lazy().eval.compare(**metrics(pl.col("p")), arm="model", **QUICK, **options)
    assert_close(WIDE.eval.compare(**metrics(MODELS), **QUICK, **options), by_arm.collect())


@pytest.mark.parametrize(
    ("foreign", "counts"),
    [
        ((MODELS - pl.col("amount")).abs().mean(), (None, None)),
        ((pl.col("amount") - MODELS).abs().mean(), (None, None)),
        (MODELS.eval.mae("amount") * 1, (8, 0)),
    ],
)
def test_any_aggregation_of_several_columns_is_compared(foreign, counts):
    ours = WIDE.eval.compare(mae=foreign, **QUICK)
    expected = WIDE.eval.compare(MODELS.eval.mae("amount"), **QUICK)
    assert_close(ours.drop("better", "worse"), expected.drop("better", "worse"))
    assert ours.select("better", "worse").row(0) == counts


def test_units_that_lack_the_arm_or_the_reference_are_left_out_and_counted():
    lacking = LONG.remove(home="home 0", model="old").remove(home="home 1", model="worst")
    ours = lacking.eval.compare(MAE, arm="model", **QUICK)
    for arm, last_absent in ("new", "home 0"), ("worst", "home 1"):
        shared = LONG.filter(pl.col("home") > last_absent, pl.col("model").is_in([arm, "old"]))
        expected = shared.eval.compare(MAE, arm="model", **QUICK)
        assert_close(ours.filter(arm=arm).drop("n_unpaired"), expected.drop("n_unpaired"))
    assert ours["n_unpaired"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("absent", "paired_units"), [("worst", [5, 5, 3, 0]), ("old", [5, 5, 0, 0])]
)
def test_a_group_without_an_arm_gives_nulls_for_it(absent, paired_units):
    ours = LONG.remove(site=True, model=absent).eval.compare(MAE, arm="model", by="site", **QUICK)
    assert ours["n_units"].to_list() == paired_units
    assert ours.select("difference", "excludes_zero", "n_unpaired").row(3) == (None, None, 3)


@pytest.mark.parametrize("dtype", [pl.Enum(["worst", "old", "new"]), pl.Categorical()])
def test_arms_keep_their_type(dtype):
    ours = LONG.cast({"model": dtype}).eval.compare(MAE, arm="model", **QUICK)
    assert ours["arm"].dtype == dtype
    assert_close(ours.cast({"arm": str}).sort("arm"), LONG.eval.compare(MAE, arm="model", **QUICK))


def test_a_column_gains_nothing_by_withholding_its_hard_rows():
    frame = WIDE.with_columns(shy=pl.when((pl.col("old") - pl.col("amount")).abs() < 1).then("old"))
    assert frame["shy"].has_nulls()
    result = frame.eval.compare(pl.col("old", "shy").eval.mae("amount"), **QUICK)
    assert result.row(0)[2:] == (0, 0, 0, False, None, 0, 0, 0, 8, 8, 0)


def test_a_bundle_charges_abstentions_and_shares_rows_for_losses():
    frame = sample(nulls=False).with_columns(old="belief", shy=pl.when("alert").then("belief"))
    state = pl.col("old", "shy").eval.state_metrics("state", classes=CLASSES)
    found = dict(frame.eval.compare(state, **QUICK).select("metric", "difference").rows())
    assert found["log_loss"] == found["brier"] == 0
    assert found["abstention_rate"] == pytest.approx(1 - frame["alert"].mean())


def test_arms_may_withhold_only_on_request():
    frame = LONG.with_columns(p=pl.when(pl.int_range(pl.len()) > 0).then("p"))
    for metric in MAE, pe.mae(pl.col("p").shift(0), truth="amount"):
        with pytest.raises(pe.InputError, match=r"p_mae: arm 'old'.*missing=\"skip\""):
            frame.eval.compare(metric, arm="model", **QUICK)
    assert frame.eval.compare(MAE, arm="model", **QUICK, missing="skip")["better"][0] == 8
    accuracy = pe.accuracy(pl.col("p") > 4, truth=pl.col("amount") > 4)
    assert frame.eval.compare(accuracy, arm="model", **QUICK).height == 2


def test_equal_arms_tie_whatever_their_row_order():
    old = LONG.filter(model="old")
    frame = pl.concat([old, old.reverse().with_columns(model=pl.lit("copy"))])
    result = frame.eval.compare(MAE, arm="model", **QUICK)
    assert result.select("difference", "excludes_zero", "ties").row(0) == (0, False, 8)


def test_a_difference_stays_within_the_width_of_the_range():
    frame = pl.DataFrame({"home": range(6), "y": 1, "old": [0] * 5 + [1], "new": 1})
    result = frame.eval.compare(pl.col("old", "new").eval.accuracy("y"), **QUICK, method="basic")
    assert result["ci_high"].item() == 1


def test_no_rows():
    assert LONG.clear().eval.compare(MAE, arm="model", **QUICK).is_empty()
    assert WIDE.clear().eval.compare(MODELS.eval.mae("amount"), **QUICK)["n_units"].sum() == 0


@pytest.mark.parametrize(
    ("frame", "metric", "options", "message"),
    [
        (LONG, MAE, {"arm": "model", "reference": "olde"}, "Did you mean 'old'"),
        (WIDE, MODELS.eval.mae("amount"), {"reference": "olde"}, "Did you mean 'old'"),
        (LONG, MAE, {}, "`arm=`"),
        (LONG, MAE, {"arm": "model", "unit": None}, "without a `unit`"),
        (LONG, MAE, {"arm": "model", "by": "model"}, "is the arm"),
        (LONG, MAE, {"arm": ["model", "site"]}, "one column"),
        (LONG, MAE, {"arm": pl.when("site").then("model")}, "arm column 'model' holds null"),
        (LONG, MAE, {"arm": "model", "missing": "drop"}, "`missing` cannot be"),
        (LONG.filter(model="old"), MAE, {"arm": "model"}, "holds only"),
        (WIDE, [MODELS.eval.mae("amount")] * 2, {}, "Two metrics would be named 'mae'"),
    ],
)
def test_bad_input_names_the_fix(frame, metric, options, message):
    with pytest.raises(pe.InputError, match=message):
        frame.eval.compare(metric, **QUICK | options)


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=2, max_size=12))
def test_paired_draws_index_the_sorted_differences(pairs):
    treatment, control = np.array(pairs).T
    differences, n = np.sort(treatment - control), len(pairs)
    means = differences[np.random.default_rng(0).integers(0, n, (100, n))].mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    sd = differences.std(ddof=1)
    ours = paired(treatment, control, method="percentile", resamples=100)
    assert ours.pop("excludes_zero") == (ours["ci_low"] > 0 or ours["ci_high"] < 0)
    assert ours == pytest.approx(
        {
            "n": n,
            "difference": differences.mean(),
            "ci_low": low,
            "ci_high": high,
            "effect_size": differences.mean() / sd if sd else None,
            "wins": (differences > 0).sum(),
            "losses": (differences < 0).sum(),
            "mcse": sd / np.sqrt(n),
        }
    )


@pytest.mark.parametrize("method", ["percentile", "basic", "bca", "expanded", "studentized"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_is_no_spread(method, dtype):
    control = np.array([0.2, 0.7, 30.3, 0.55], dtype)
    ours = paired(control + dtype(0.1), control, method=method)
    assert (ours["effect_size"], ours["mcse"], ours["excludes_zero"]) == (None, 0, True)
    assert [ours["ci_low"], ours["ci_high"]] == pytest.approx([0.1, 0.1], rel=1e-4)


def test_pairs_with_a_null_are_skipped_and_integers_do_not_wrap():
    narrow = (pl.Series(values, dtype=pl.UInt8) for values in ([1, None, 5], [200, 3, None]))
    assert list(paired(*narrow).values()) == [1, -199, None, None, None, 0, 1, None, None]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_paired_differences_in_groups(engine):
    difference = pl.col("new", "worst").eval.paired_difference("old", summary="median")
    grouped = WIDE.lazy().group_by("home").agg(difference).sort("home").collect(engine=engine)
    assert grouped.columns == ["home", "new_paired_difference", "worst_paired_difference"]
    each = [rows.select(difference) for rows in WIDE.sort("home").partition_by("home")]
    assert_close(grouped.drop("home").unnest(separator=":"), pl.concat(each).unnest(separator=":"))


@pytest.mark.parametrize(
    ("treatment", "options", "message"),
    [
        ([1.0, np.inf], {}, "paired_difference: column 'a' holds inf"),
        ([1.0, np.nan], {}, "fill_nan"),
        (["1", "2"], {}, "where numbers belong"),
        ([1, 2], {"summary": "pooled"}, "`summary` cannot be"),
        ([1, 2], {"confidence": 95}, "pass 0.95"),
    ],
)
def test_bad_pairs_name_the_fix(treatment, options, message):
    with pytest.raises(pe.InputError, match=message):
        paired(treatment, [0, 0], **options)


WITHHOLDING = WIDE.with_columns(
    new=pl.when(pl.col("home") != "home 1", pl.int_range(pl.len()) % 3 > 0).then("new")
)


@pytest.mark.parametrize("summary", ["pooled", "mean"])
def test_a_metric_under_arithmetic_sees_only_shared_rows(summary):
    mae, figures = MODELS.eval.mae("amount"), pl.col("difference", "ci_low", "ci_high")
    options = QUICK | {"summary": summary, "method": "percentile"}
    plain = pe.compare(WITHHOLDING, mae, **options)
    scaled = pe.compare(WITHHOLDING, mae * 100, **options)
    assert_frame_equal(scaled.select(figures), plain.select(figures * 100))


def test_a_metric_under_arithmetic_refuses_an_arm_that_withholds():
    long = WITHHOLDING.unpivot(["old", "new"], index=["home", "amount"], value_name="p")
    with pytest.raises(pe.InputError, match="arm 'new' has null predictions"):
        pe.compare(long, MAE * 100, arm="variable", **QUICK)
    assert pe.compare(long, MAE * 100, arm="variable", missing="skip", **QUICK).height == 1
    plain, scaled = (pe.compare(LONG, m, arm="model", **QUICK) for m in (MAE, MAE * 100))
    assert scaled["ci_low"].to_list() == pytest.approx((plain["ci_low"] * 100).to_list())


@pytest.mark.parametrize("factor", [None, 1])
def test_a_belief_of_only_nulls_is_withheld(factor):
    easy, hard, none = {"a": 0.9, "b": 0.1}, {"a": 0.1, "b": 0.9}, {"a": None, "b": None}
    rows = pl.DataFrame(
        {"home": [1, 1, 2, 2], "y": "a", "old": [easy, hard] * 2, "new": [easy, none] * 2}
    )
    loss = pl.col("old", "new").eval.log_loss("y")
    assert pe.compare(rows, loss * factor if factor else loss, **QUICK)["difference"].item() == 0
