"""Errors of forecasts on a scale that series of different sizes share."""

from __future__ import annotations

import numpy as np

from polars_eval.expressions.catalogue import NON_NEGATIVE, NUMBERS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, absolute_error
from polars_eval.inputs.rows import LARGEST, Definition, Term
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups, ratio

_ABOVE_MINUS_ONE = float(np.nextafter(-1, 0))


def _symmetric_error(rows: NumberRows) -> Array:
    sizes: Array = np.abs(rows.truth)
    sizes += np.abs(rows.prediction)
    sizes[np.flatnonzero(sizes == 0)] = 1
    return np.divide(rows.absolute_errors, sizes, out=sizes)


def _smape(groups: Groups[NumberRows]) -> Array:
    return 200 * groups.mean(_symmetric_error)


def _absolute_truth(rows: NumberRows) -> Array:
    return abs(rows.truth)


def _wape(groups: Groups[NumberRows]) -> Array:
    return 100 * ratio(groups.total(absolute_error), groups.total(_absolute_truth))


def _scale(rows: NumberRows, scale: Column) -> Array:
    rule = "`scale` must be finite and not negative. Pass the mean absolute error of a naive model."
    return rows.numbers(scale, rows.keep(), 0, LARGEST, rule)


def _has_no_scale(rows: NumberRows, scale: Column) -> Array:
    return np.asarray(rows[Term(_scale, (scale,))] == 0)


def _scaled_error(rows: NumberRows, scale: Column) -> Array:
    scales = rows[Term(_scale, (scale,))]
    return np.asarray(rows.absolute_errors / np.where(scales == 0, np.inf, scales))


def _mase_by_column(groups: Groups[NumberRows], scale: Column) -> Array:
    undefined = groups.total(_has_no_scale, scale) > 0
    return np.where(undefined, np.nan, groups.mean(_scaled_error, scale))


def _mase_by_number(groups: Groups[NumberRows], scale: float) -> Array:
    return ratio(groups.total(absolute_error), groups.weight() * scale)


def _mase_by_forecast(groups: Groups[NumberRows], naive: Column) -> Array:
    return ratio(groups.total(absolute_error), groups.total(absolute_error, naive))


def _squared_log_error(rows: NumberRows) -> Array:
    rule = "a logarithmic error needs finite values above -1. Clip them, or use `mse`."
    prediction, truth = (
        rows.numbers(column, rows.keep(), _ABOVE_MINUS_ONE, LARGEST, rule)
        for column in (rows.inputs.prediction, rows.inputs.truth)
    )
    # One logarithm of a ratio keeps the digits that a difference of two would lose.
    terms: Array = np.minimum(prediction, truth)
    terms += 1
    np.divide(rows.absolute_errors, terms, out=terms)
    return np.square(np.log1p(terms, out=terms), out=terms)


def _rmsle(groups: Groups[NumberRows]) -> Array:
    return np.asarray(np.sqrt(groups.mean(_squared_log_error)))


@metric("forecast", NUMBERS, "lower", (0.0, 200.0), streams=True)
def smape(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Symmetric mean absolute percentage error, in percent from 0 to 200.

    100 times the mean of 2 abs(error) / (abs(truth) + abs(prediction)). A row where both are zero
    is a perfect forecast, and counts as 0. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [0, 3], "p": [0, 5]})
    >>> frame.select(pe.smape("p", truth="y")).item()
    25.0
    """
    return Numbers(prediction, truth, weight).define(_smape)


@metric("forecast", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def wape(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Weighted absolute percentage error, in percent.

    100 times the sum of abs(error) over the sum of abs(truth). Unlike `mape`, it counts errors
    where the truth is zero. Null if every truth is zero.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.wape("p", truth="y")).item()
    25.0
    """
    return Numbers(prediction, truth, weight).define(_wape)


@metric("forecast", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def mase(
    prediction: Column,
    *,
    truth: Column,
    scale: float | Column | None = None,
    naive: Column | None = None,
    weight: Column | None = None,
) -> Definition:
    """Mean absolute scaled error: below 1 beats a naive forecast.

    The mean of abs(error) / scale (Hyndman and Koehler, 2006). Null where a scale is zero. Give
    one of `scale` and `naive`; a row where that column is null is skipped.

    Parameters
    ----------
    scale
        The naive forecast's mean absolute error on the training data, as a number or a column.
        A column lets each series in a group have its own.
    naive
        A column with the naive forecast for these same rows, such as last week's value. The scale
        is then its mean absolute error in the group.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mase("p", truth="y", scale=1.5)).item()
    0.5
    """
    if naive is not None and scale is None:
        return Numbers(prediction, truth, weight, (naive,)).define(_mase_by_forecast, naive)
    if naive is not None or scale is None:
        raise InputError(
            "give one of `scale=`, the naive forecast's mean absolute error on the training "
            "data, and `naive=`, a column with the naive forecast for these rows."
        )
    if isinstance(scale, str):
        return Numbers(prediction, truth, weight, (scale,)).define(_mase_by_column, scale)
    options.number("scale", scale, 0)
    return Numbers(prediction, truth, weight).define(_mase_by_number, scale)


@metric("forecast", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def msle(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Mean squared logarithmic error.

    The mean of (ln(1 + prediction) - ln(1 + truth))². Values must be above -1. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.msle("p", truth="y")).item()
    0.0489...
    """
    return Numbers(prediction, truth, weight).mean(_squared_log_error)


@metric("forecast", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def rmsle(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Root mean squared logarithmic error.

    The square root of `msle`. Values must be above -1. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.rmsle("p", truth="y")).item()
    0.221...
    """
    return Numbers(prediction, truth, weight).define(_rmsle)
