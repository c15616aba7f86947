"""The size of regression errors, and the share of the truth's spread that they leave."""

from __future__ import annotations

import numpy as np

from polars_eval.expressions.catalogue import AT_MOST_ONE, NON_NEGATIVE, NUMBERS, Basis
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import (
    NumberRows,
    Numbers,
    absolute_error,
    error,
    squared_error,
    true_value,
)
from polars_eval.inputs.rows import Definition
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups, ratio

_NEGLIGIBLE_TRUTH = 1e-10


def root_mean_squared_error(groups: Groups[NumberRows]) -> Array:
    return np.asarray(np.sqrt(groups.mean(squared_error)))


def determination(groups: Groups[NumberRows]) -> Array:
    return 1 - ratio(groups.mean(squared_error), groups.variance(true_value))


def _explained_variance(groups: Groups[NumberRows]) -> Array:
    return 1 - ratio(groups.variance(error), groups.variance(true_value))


def _median_absolute_error(groups: Groups[NumberRows]) -> Array:
    return groups.median(absolute_error)


def _has_size(rows: NumberRows) -> Array:
    return abs(rows.truth) > _NEGLIGIBLE_TRUTH


def _relative_error(rows: NumberRows) -> Array:
    sizes: Array = np.abs(rows.truth)
    sizes[np.flatnonzero(sizes <= _NEGLIGIBLE_TRUTH)] = np.inf
    return np.divide(rows.absolute_errors, sizes, out=sizes)


def _sized(groups: Groups[NumberRows], _options: object) -> Array:
    return groups.total(_has_size)[:, None]


def percentage_error(groups: Groups[NumberRows]) -> Array:
    return 100 * ratio(groups.total(_relative_error), groups.total(_has_size))


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def mse(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Mean squared error.

    The mean of (prediction - truth)². Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mse("p", truth="y")).item()
    1.25
    """
    return Numbers(prediction, truth, weight).mean(squared_error)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def rmse(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Root mean squared error.

    The square root of `mse`, in the units of the truth. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.rmse("p", truth="y")).item()
    1.118...
    """
    return Numbers(prediction, truth, weight).define(root_mean_squared_error)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def mae(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Mean absolute error.

    The mean of abs(prediction - truth). Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mae("p", truth="y")).item()
    0.75
    """
    return Numbers(prediction, truth, weight).mean(absolute_error)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True, basis=Basis("extreme"))
def max_error(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Largest absolute error.

    Weights matter only in that a row of weight 0 is skipped. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.max_error("p", truth="y")).item()
    2.0
    """
    return Numbers(prediction, truth, weight).define(Groups.maximum, absolute_error)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, needs_order=True)
def median_absolute_error(
    prediction: Column, *, truth: Column, weight: Column | None = None
) -> Definition:
    """Median absolute error.

    An even count gives the mean of the middle two, and weights act as repeated rows. Null without
    rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.median_absolute_error("p", truth="y")).item()
    0.5
    """
    return Numbers(prediction, truth, weight).define(_median_absolute_error)


@metric("regression", NUMBERS, streams=True)
def bias(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Mean error: positive where predictions are too high.

    The mean of prediction - truth. Zero is best, so it has no direction. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.bias("p", truth="y")).item()
    -0.25
    """
    return Numbers(prediction, truth, weight).mean(error)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True, basis=Basis(rows=_sized))
def mape(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Mean absolute percentage error, in percent.

    100 times the mean of abs(error / truth), over the rows with abs(truth) above 1e-10. Null
    without such rows. scikit-learn gives a fraction, and a huge number for a truth of zero.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [0, 2, 4], "p": [1, 3, 4]})
    >>> frame.select(pe.mape("p", truth="y")).item()
    25.0
    """
    return Numbers(prediction, truth, weight).define(percentage_error)


@metric("regression", NUMBERS, "higher", AT_MOST_ONE, streams=True)
def r2(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Coefficient of determination, R².

    1 - MSE / variance of the truth about its weighted mean. Null for a constant truth, where
    scikit-learn gives 0 or 1.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.r2("p", truth="y")).item()
    0.642...
    """
    return Numbers(prediction, truth, weight).define(determination)


@metric("regression", NUMBERS, "higher", AT_MOST_ONE, streams=True)
def explained_variance(
    prediction: Column, *, truth: Column, weight: Column | None = None
) -> Definition:
    """Share of the truth's variance that is explained: R² that forgives a constant offset.

    1 - variance of the errors / variance of the truth. Null for a constant truth, where
    scikit-learn gives 0 or 1.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3], "p": [11, 12, 13]})
    >>> frame.select(pe.explained_variance("p", truth="y")).item()
    1.0
    """
    return Numbers(prediction, truth, weight).define(_explained_variance)
