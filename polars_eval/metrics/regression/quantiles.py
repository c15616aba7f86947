"""Scores for forecasts of a quantile or an interval."""

from __future__ import annotations

import numpy as np

from polars_eval.expressions.catalogue import AT_MOST_ONE, NON_NEGATIVE, NUMBERS, UNIT, Basis
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, true_value
from polars_eval.inputs.rows import Definition
from polars_eval.support import options
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups, ratio


def _tilt(errors: Array, alpha: float) -> Array:
    """Turn errors into pinball losses, in place."""
    errors *= (errors >= 0) - alpha
    return errors


def _pinball_loss(rows: NumberRows, alpha: float) -> Array:
    return _tilt(rows.new_errors(), alpha)


def _d2_pinball(groups: Groups[NumberRows], alpha: float) -> Array:
    truths = groups.ranked(true_value)
    constant = truths.spread(truths.quantiles(alpha)[:, 0])
    baseline = truths.total(_tilt(constant - truths.columns[0], alpha))
    return 1 - ratio(groups.total(_pinball_loss, alpha), baseline)


def _bounds(rows: NumberRows, upper: Column) -> tuple[Array, Array]:
    low, high = rows.prediction, rows.finite(upper)
    if (crossed := low > high).any():
        rule = (
            f"the upper bound in {rows.name(upper)!r} is only {float(high[crossed][0])!r}. "
            "Pass the lower bound as the prediction; if quantiles cross, sort them in each row."
        )
        rows.refuse(rows.inputs.prediction, crossed, rule)
    return low, high


def _is_covered(rows: NumberRows, upper: Column) -> Array:
    low, high = _bounds(rows, upper)
    return np.asarray((low <= rows.truth) & (rows.truth <= high))


def _interval_loss(rows: NumberRows, upper: Column, confidence: float) -> Array:
    low, high = _bounds(rows, upper)
    losses: Array = rows.truth.clip(low, high)
    losses -= rows.truth
    np.abs(losses, out=losses)
    losses *= 2 / (1 - confidence)
    losses += high - low
    return losses


@metric("forecast", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def pinball(
    prediction: Column, *, truth: Column, alpha: float = 0.5, weight: Column | None = None
) -> Definition:
    """Mean pinball loss of a forecast of a quantile.

    A unit too low costs `alpha`, and a unit too high costs 1 - `alpha`. Null without rows. This
    is scikit-learn's `mean_pinball_loss`.

    Parameters
    ----------
    alpha
        The quantile that the prediction aims at, from 0 to 1.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.pinball("p", truth="y", alpha=0.75)).item()
    0.4375
    """
    options.share("alpha", alpha)
    return Numbers(prediction, truth, weight).mean(_pinball_loss, float(alpha))


@metric("forecast", NUMBERS, "higher", AT_MOST_ONE, needs_order=True)
def d2_pinball(
    prediction: Column, *, truth: Column, alpha: float = 0.5, weight: Column | None = None
) -> Definition:
    """Share of the pinball loss that is explained, D².

    1 - pinball loss / that of the best constant, the truth's own `alpha` quantile. Null where that
    constant has no loss, where scikit-learn gives 0 or 1.

    Parameters
    ----------
    alpha
        The quantile that the prediction aims at, from 0 to 1.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.d2_pinball("p", truth="y", alpha=0.75)).item()
    0.416...
    """
    options.share("alpha", alpha)
    return Numbers(prediction, truth, weight).define(_d2_pinball, float(alpha))


@metric("regression", NUMBERS, "higher", AT_MOST_ONE, needs_order=True)
def d2_absolute_error(
    prediction: Column, *, truth: Column, weight: Column | None = None
) -> Definition:
    """Share of the absolute error that is explained, D².

    1 - MAE / that of the truth's own median. Null for a constant truth, where scikit-learn gives
    0 or 1.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.d2_absolute_error("p", truth="y")).item()
    0.5
    """
    return Numbers(prediction, truth, weight).define(_d2_pinball, 0.5)


@metric("forecast", NUMBERS, None, UNIT, streams=True, basis=Basis("share"))
def interval_coverage(
    prediction: Column, *, truth: Column, upper: Column, weight: Column | None = None
) -> Definition:
    """Share of truths inside their prediction intervals, ends included.

    It should be near the intervals' nominal level, so it has no direction. A row that lacks a
    bound is skipped. Null without rows.

    Parameters
    ----------
    prediction, upper
        The lower and the upper bound.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 4]})
    >>> frame.select(pe.interval_coverage("low", truth="y", upper="high")).item()
    0.5
    """
    return Numbers(prediction, truth, weight, (upper,)).mean(_is_covered, upper)


@metric("forecast", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def interval_score(
    prediction: Column,
    *,
    truth: Column,
    upper: Column,
    confidence: float = 0.95,
    weight: Column | None = None,
) -> Definition:
    """Winkler's score of central prediction intervals: narrow ones that cover score best.

    The mean of the width plus 2 / (1 - `confidence`) times the distance by which the truth falls
    outside (Gneiting and Raftery, 2007). A row that lacks a bound is skipped. Null without rows.

    Parameters
    ----------
    prediction, upper
        The lower and the upper bound.
    confidence
        The coverage that the intervals claim: 0.8 for the 0.1 and 0.9 quantiles.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 5], "low": [0, 2], "high": [2, 4]})
    >>> frame.select(pe.interval_score("low", truth="y", upper="high", confidence=0.5)).item()
    4.0
    """
    options.share("confidence", confidence, ends=False)
    inputs = Numbers(prediction, truth, weight, (upper,))
    return inputs.mean(_interval_loss, upper, float(confidence))
