"""Scores that charge a model for its parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from polars_eval.expressions.catalogue import AT_MOST_ONE, NUMBERS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, squared_error
from polars_eval.inputs.rows import LARGEST, Definition, Rows, Term
from polars_eval.metrics.regression.errors import determination
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups

Criterion: TypeAlias = Literal["aic", "aicc", "bic", "hqc", "mdl"]


def _spare(n: Array, k: Array) -> Array:
    """Give n - k - 1, or NaN where no degree of freedom is left."""
    return np.where(n > k + 1, n - k - 1, np.nan)


_FORMULAS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "aic": lambda fit, _, k: fit + 2 * k,
    "aicc": lambda fit, n, k: fit + 2 * k + 2 * k * (k + 1) / _spare(n, k),
    "bic": lambda fit, n, k: fit + k * np.log(n),
    # Below three rows ln ln n is negative, which would reward parameters.
    "hqc": lambda fit, n, k: fit + 2 * k * np.log(np.log(np.where(n > 2, n, np.nan))),
    "mdl": lambda fit, n, k: (fit + k * np.log(n)) / 2,
}
CRITERIA = tuple(_FORMULAS)


def penalise(criterion: str, fit: Array, n: Array, k: Array) -> Array:
    """Give a criterion for `n` rows and `k` parameters. `fit` is -2 times the log-likelihood."""
    return np.where(n > 0, _FORMULAS[criterion](fit, n, k), np.nan)


def gaussian_fit(mse: Array, n: Array, variance: float | None = None) -> Array:
    """Give -2 times the log-likelihood of normal errors, less the constant n (1 + ln 2 pi)."""
    per_row = np.log(mse) if variance is None else np.log(variance) + mse / variance - 1
    return np.asarray(n * per_row)


def check_criterion(criterion: str, variance: float | None = None) -> None:
    options.one_of("criterion", criterion, CRITERIA)
    if variance is not None:
        options.positive("variance", variance)


def parameter_columns(n_params: int | Column) -> tuple[Column, ...]:
    """Check `n_params`, and list the column to read for it, if it is one."""
    if isinstance(n_params, str):
        return (n_params,)
    options.whole_number("n_params", n_params, 0)
    return ()


def parameter_count(groups: Groups[Any], n_params: int | Column) -> Array:
    """Give each group's number of parameters, and refuse a column that varies within a group."""
    if not isinstance(n_params, str):
        return np.full(groups.size, n_params, np.float64)
    most, fewest = groups.maximum(_counts, n_params), -groups.maximum(_negated_counts, n_params)
    if (varies := most > fewest).any():
        raise InputError(
            f"column {groups.rows.name(n_params)!r} holds both {fewest[varies][0]:.0f} and "
            f"{most[varies][0]:.0f} in one group, but `n_params` must be constant in a group. "
            "Group by the model too."
        )
    return most


def whole_numbers(rows: Rows[Any], column: Column, keep: Array | None, option: str) -> Array:
    """Read a column of counts, which kept rows must have."""
    rule = f"`{option}` must be a whole number of at least 0. Correct it, or drop the row."
    series = rows.column(column)
    if series.null_count() and (keep is None or (series.is_null().to_numpy() & keep).any()):
        rows.refuse_value(column, None, rule)
    counts = rows.numbers(column, keep, 0, LARGEST, rule)
    if not series.dtype.is_integer() and (broken := counts != np.floor(counts)).any():
        rows.refuse(column, broken, rule)
    return counts


def _counts(rows: Rows[Any], column: Column) -> Array:
    return whole_numbers(rows, column, rows.keep(), "n_params")


def _negated_counts(rows: Rows[Any], column: Column) -> Array:
    return -rows[Term(_counts, (column,))]


def gaussian_criterion(
    groups: Groups[NumberRows],
    criterion: str,
    n_params: int | Column,
    variance: float | None = None,
) -> Array:
    n = groups.count()
    fit = gaussian_fit(groups.mean(squared_error), n, variance)
    return penalise(criterion, fit, n, parameter_count(groups, n_params))


def adjusted_determination(groups: Groups[NumberRows], n_params: int | Column) -> Array:
    n, k = groups.count(), parameter_count(groups, n_params)
    return np.asarray(1 - (1 - determination(groups)) * (n - 1) / _spare(n, k))


def _define(
    criterion: str,
    prediction: Column,
    truth: Column,
    n_params: int | Column,
    variance: float | None,
    weight: Column | None,
) -> Definition:
    check_criterion(criterion, variance)
    inputs = Numbers(prediction, truth, weight, reads=parameter_columns(n_params))
    return inputs.define(gaussian_criterion, criterion, n_params, variance)


@metric("model selection", NUMBERS, "lower", streams=True)
def information_criterion(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    criterion: Criterion = "bic",
    variance: float | None = None,
    weight: Column | None = None,
) -> Definition:
    """An information criterion of a least-squares fit, chosen by name.

    Each adds a penalty to L = n ln(MSE), where n counts the scored rows of positive weight and
    the MSE is weighted. A perfect fit gives minus infinity. Null without rows. Software that keeps
    the likelihood's constant gives n (1 + ln 2 pi) more, which changes no ranking on equal rows.

    Parameters
    ----------
    n_params
        The number of fitted parameters, k: an integer, or a column that is constant in the group.
    criterion
        `"aic"`, `"aicc"`, `"bic"`, `"hqc"` or `"mdl"`.
    variance
        The variance of the noise, v, if it is known. Then L = n (ln v + MSE / v - 1).

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.information_criterion("p", truth="y", n_params=2)).item()
    3.665...
    """
    return _define(criterion, prediction, truth, n_params, variance, weight)


@metric("model selection", NUMBERS, "lower", streams=True)
def aic(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    variance: float | None = None,
    weight: Column | None = None,
) -> Definition:
    """Akaike's information criterion.

    n ln(MSE) + 2k. Null without rows.
    See `information_criterion` for the parameters.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.aic("p", truth="y", n_params=2)).item()
    4.892...
    """
    return _define("aic", prediction, truth, n_params, variance, weight)


@metric("model selection", NUMBERS, "lower", streams=True)
def aicc(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    variance: float | None = None,
    weight: Column | None = None,
) -> Definition:
    """Akaike's information criterion, corrected for small samples.

    AIC + 2k(k + 1) / (n - k - 1). Null when n <= k + 1.
    See `information_criterion` for the parameters.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.aicc("p", truth="y", n_params=2)).item()
    16.892...
    """
    return _define("aicc", prediction, truth, n_params, variance, weight)


@metric("model selection", NUMBERS, "lower", streams=True)
def bic(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    variance: float | None = None,
    weight: Column | None = None,
) -> Definition:
    """Schwarz's Bayesian information criterion.

    n ln(MSE) + k ln n. Null without rows.
    See `information_criterion` for the parameters.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.bic("p", truth="y", n_params=2)).item()
    3.665...
    """
    return _define("bic", prediction, truth, n_params, variance, weight)


@metric("model selection", NUMBERS, "lower", streams=True)
def hqc(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    variance: float | None = None,
    weight: Column | None = None,
) -> Definition:
    """The Hannan-Quinn information criterion.

    n ln(MSE) + 2k ln ln n. Null below three rows, where the penalty would be negative.
    See `information_criterion` for the parameters.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.hqc("p", truth="y", n_params=2)).item()
    2.199...
    """
    return _define("hqc", prediction, truth, n_params, variance, weight)


@metric("model selection", NUMBERS, "lower", streams=True)
def mdl(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column,
    variance: float | None = None,
    weight: Column | None = None,
) -> Definition:
    """Minimum description length, in nats.

    (n / 2) ln(MSE) + (k / 2) ln n, which is half of BIC. Null without rows.
    See `information_criterion` for the parameters.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mdl("p", truth="y", n_params=2)).item()
    1.832...
    """
    return _define("mdl", prediction, truth, n_params, variance, weight)


@metric("model selection", NUMBERS, "higher", AT_MOST_ONE, streams=True)
def adjusted_r2(
    prediction: Column, *, truth: Column, n_params: int | Column, weight: Column | None = None
) -> Definition:
    """R², adjusted for the number of parameters.

    1 - (1 - R²)(n - 1) / (n - k - 1). Null when n <= k + 1, and for a constant truth.

    Parameters
    ----------
    n_params
        k: an integer, or a column that is constant in the group. The formula allows for an
        intercept, so leave that out of the count to get the figure that R and statsmodels print.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.adjusted_r2("p", truth="y", n_params=1)).item()
    0.464...
    """
    inputs = Numbers(prediction, truth, weight, reads=parameter_columns(n_params))
    return inputs.define(adjusted_determination, n_params)
