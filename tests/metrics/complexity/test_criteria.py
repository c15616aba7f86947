"""Information criteria against their formulas and the Hald cement table."""

import json
import math

import polars as pl
import pytest

import polars_eval as pe
from polars_eval.metrics.complexity.criteria_from_summaries import criterion_from_summary

p = pl.col("p").eval
FRAME = pl.DataFrame({"y": [1, 2, 3, 4, 5], "p": [3, 2, 1, 5, 4]})  # The MSE is 2.
FIT = 5 * math.log(2)
WORKED = {
    "aic": FIT + 4,
    "aicc": FIT + 4 + 6,
    "bic": FIT + 2 * math.log(5),
    "hqc": FIT + 4 * math.log(math.log(5)),
    "mdl": FIT / 2 + math.log(5),
}


@pytest.mark.parametrize(("name", "expected"), WORKED.items())
def test_every_form_gives_the_worked_value(name, expected):
    found = FRAME.with_columns(k=2).select(
        named=getattr(p, name)("y", n_params=2),
        chosen=p.information_criterion("y", n_params="k", criterion=name),
        known=getattr(p, name)("y", n_params=2, variance=2),
        mse=criterion_from_summary(name, n=5, n_params="k", mse=2),
        likelihood=criterion_from_summary(name, n=5, n_params=2, log_likelihood=-FIT / 2),
    )
    assert found.row(0) == pytest.approx([expected] * 5)


def test_a_known_variance():
    expected = 5 * (math.log(4) + 0.5 - 1) + 4
    assert FRAME.select(p.aic("y", n_params=2, variance=4)).item() == pytest.approx(expected)
    summary = criterion_from_summary("aic", n=5, n_params=2, mse=2, variance=4)
    assert pl.select(summary).item() == pytest.approx(expected)


def test_n_counts_rows_of_positive_weight_whatever_their_scale():
    frame = FRAME.with_columns(w=pl.Series([100, 300, 0, 200, 200]))
    expected = 4 * math.log(800 / 800) + 2 * math.log(4)
    assert frame.select(p.bic("y", n_params=2, weight="w")).item() == pytest.approx(expected)


def test_edges():
    assert FRAME.select(pe.bic("y", truth="y", n_params=2)).item() == -math.inf
    assert FRAME.select(p.aicc("y", n_params=4), p.adjusted_r2("y", n_params=4)).row(0) == (
        None,
        None,
    )
    assert FRAME.select(p.adjusted_r2("y", n_params=3)).item() == pytest.approx(-3)
    assert FRAME.head(2).select(p.hqc("y", n_params=1)).item() is None
    assert FRAME.clear().select(p.aic("y", n_params=1)).item() is None


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([2, 2, 3, 2, 2], "both 2 and 3 in one group"),
        ([2, None, 2, 2, 2], "holds None"),
        ([2.5] * 5, "holds 2.5"),
        ([-1] * 5, "holds -1"),
        ([math.nan] * 5, "NaN"),
    ],
)
def test_a_column_of_parameter_counts_is_checked(counts, message):
    frame = FRAME.with_columns(k=pl.Series(counts))
    for run in (frame.select, frame.eval.score):
        with pytest.raises(pe.InputError, match=f"aic: column 'k' .*{message}"):
            run(p.aic("y", n_params="k"))


def test_parameter_counts_of_skipped_rows_are_ignored():
    skipped = pl.DataFrame({"y": [None, 1], "p": [1, None], "k": [None, 9]})
    frame = pl.concat([FRAME.with_columns(k=pl.lit(2, pl.Int64)), skipped])
    assert frame.select(p.aic("y", n_params="k")).item() == pytest.approx(WORKED["aic"])


@pytest.mark.parametrize(
    "options",
    [
        {"n_params": -1},
        {"n_params": 1.5},
        {"n_params": None},
        {"variance": 0},
        {"criterion": "dic"},
    ],
)
def test_bad_options(options):
    with pytest.raises(pe.InputError, match=f"`{next(iter(options))}`"):
        p.information_criterion("y", **{"n_params": 1, **options})


def test_summaries_keep_their_rows_and_nulls():
    fits = pl.LazyFrame({"n": [5, None, 5, 0, 5], "k": [2, 2, None, 2, 2], "mse": [2, 2, 2, 2, 0]})
    found = fits.select(criterion_from_summary("aic", n="n", n_params="k", mse="mse")).collect()
    assert found["aic"].to_list() == pytest.approx([WORKED["aic"], None, None, None, -math.inf])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one of"),
        ({"mse": 1, "log_likelihood": 1}, "give one of"),
        ({"log_likelihood": 1, "variance": 1}, "goes with `mse=`"),
        ({"mse": -pl.col("y")}, "'y' holds -1"),
        ({"mse": pl.col("y").cast(pl.String)}, "where numbers belong"),
        ({"log_likelihood": pl.col("y") * math.nan}, "NaN"),
    ],
)
def test_bad_summaries(options, message):
    with pytest.raises(pe.InputError, match=f"criterion_from_summary: .*{message}"):
        FRAME.select(criterion_from_summary(n=5, n_params=2, **options))


def test_the_hald_table(shared_data):
    folder = shared_data / "textbook_tables"
    expected = json.loads((folder / "expected.json").read_text())
    fitted, k = pl.col("fitted").eval, pl.col("n_params")
    scores = (
        pl.read_parquet(folder / "hald_fits.parquet")
        .group_by("model")
        .agg(
            aic_sas=fitted.aic("y", n_params=k),
            bic_sas=fitted.bic("y", n_params=k),
            aic_stata=fitted.aic("y", n_params=k) + 13 * (1 + math.log(2 * math.pi)),
            bic_stata=fitted.bic("y", n_params=k) + 13 * (1 + math.log(2 * math.pi)),
            aicc_k_coefficients=fitted.aicc("y", n_params=k),
            adjusted_r2=fitted.adjusted_r2("y", n_params=k - 1),
            press=fitted.press("y", leverage="leverage"),
            predicted_r2=1 - fitted.loo_mse("y", leverage="leverage") / pl.col("y").var(ddof=0),
        )
        .rows_by_key("model", named=True, unique=True)
    )
    assert len(scores) == 15
    for model, found in scores.items():
        assert found == pytest.approx(
            {name: expected["recomputed"]["hald"][model][name] for name in found}
        )
    for model, published in expected["published"]["hald"].items():
        published.pop("aicc_sas", None)  # SAS defines AICc differently.
        assert {name: scores[model][name] for name in published} == pytest.approx(
            published, abs=6e-4
        )
