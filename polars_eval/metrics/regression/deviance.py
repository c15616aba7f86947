"""Deviances of the Tweedie family: normal, Poisson, gamma and those between and beyond."""

from __future__ import annotations

import numpy as np

from polars_eval.expressions.catalogue import AT_MOST_ONE, NON_NEGATIVE, NUMBERS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, squared_error
from polars_eval.inputs.rows import LARGEST, Definition, Term
from polars_eval.metrics.regression.errors import determination
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Groups, ratio
from polars_eval.tallies.table import Table

_SMALLEST = float(np.finfo(np.float64).tiny)
_NEAR = 1e-4  # A relative error below which the series is more exact than the closed form.


def _check_power(power: float) -> None:
    options.number("power", power)
    if 0 < power < 1:
        raise InputError(
            f"`power` must be at most 0 or at least 1, got {power!r}: no Tweedie distribution "
            "lies between. Use 0 for normal, 1 for Poisson or 2 for gamma errors."
        )


def _deviance_from_one(ratios: Array, gaps: Array, power: float) -> Array:
    """Give half the deviance of truths `ratios`, which are `gaps` above a prediction of 1."""
    halves: Array = np.maximum(ratios, _SMALLEST if power == 1 else 0)
    np.log(halves, out=halves)
    if power == 2:
        return np.subtract(gaps, halves, out=halves)
    if power == 1:
        halves *= ratios
        return np.subtract(halves, gaps, out=halves)
    halves *= 2 - power
    np.expm1(halves, out=halves)
    halves /= 2 - power
    halves -= gaps
    halves /= 1 - power
    return halves


def _half_deviance(truth: Array, prediction: Array, power: float) -> Array:
    ratios = truth / prediction
    gaps = ratios - 1
    halves = _deviance_from_one(ratios, gaps, power)
    near = np.flatnonzero(np.abs(gaps, out=gaps) < _NEAR)
    gap = (truth[near] - prediction[near]) / prediction[near]
    halves[near] = gap**2 / 2 * (1 - power * gap / 3 * (1 - (power + 1) * gap / 4))
    if power != 2:
        halves *= prediction if power == 1 else prediction ** (2 - power)
    return halves


def _truth(rows: NumberRows, power: float) -> Array:
    if power < 0:
        return rows.truth
    low, allowed = (0.0, "of at least 0") if power < 2 else (_SMALLEST, "above 0")
    rule = (
        f"a deviance of power {power:g} needs a finite truth {allowed}. Drop the row, or use a "
        "Tweedie power that allows it: below 2 for zero, and 0 for any number."
    )
    return rows.numbers(rows.inputs.truth, rows.keep(), low, LARGEST, rule)


def _half_loss(rows: NumberRows, power: float) -> Array:
    rule = (
        f"a deviance of power {power:g} needs a finite prediction above 0. If it is on a log "
        "scale, apply `.exp()`; else clip it to a small positive number."
    )
    prediction = rows.numbers(rows.inputs.prediction, rows.keep(), _SMALLEST, LARGEST, rule)
    return _half_deviance(rows[Term(_truth, (power,))], prediction, power)


def _mean_deviance(groups: Groups[NumberRows], power: float) -> Array:
    return groups.mean(squared_error) if power == 0 else 2 * groups.mean(_half_loss, power)


def _means(truths: Table) -> Array:
    """Average each group as distances from one of its values, so that a constant is exact."""
    values, filled = truths.columns[0], truths.sizes > 0
    origins = np.zeros(truths.groups)
    origins[filled] = values[truths.offsets[:-1][filled]]
    return np.asarray(
        origins + ratio(truths.total(values - truths.spread(origins)), truths.total())
    )


def _d2_tweedie(groups: Groups[NumberRows], power: float) -> Array:
    if power == 0:
        return determination(groups)
    # The baseline could come from two sums, but their difference cancels for a large truth.
    truths = groups.kept(Term(_truth, (power,)))
    means = _means(truths)
    constant = truths.spread(np.where(means > 0, means, np.nan))
    baseline = truths.total(_half_deviance(truths.columns[0], constant, power))
    return 1 - ratio(groups.total(_half_loss, power), baseline)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def mean_tweedie_deviance(
    prediction: Column, *, truth: Column, power: float = 0.0, weight: Column | None = None
) -> Definition:
    """Mean deviance of a Tweedie distribution, whose variance grows as the mean to a power.

    For a truth y, a prediction m and a power p, a row costs
    2 (max(y, 0)^(2-p) / ((1-p)(2-p)) - y m^(1-p) / (1-p) + m^(2-p) / (2-p)). Null without rows.

    Parameters
    ----------
    power
        0 is `mse`, 1 is Poisson and 2 is gamma; none lies between 0 and 1. Any but 0 needs
        predictions above 0. From 1, truths cannot be negative; from 2, they must be above 0.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mean_tweedie_deviance("p", truth="y", power=1.5)).item()
    0.159...
    """
    _check_power(power)
    return Numbers(prediction, truth, weight).define(_mean_deviance, float(power))


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def mean_poisson_deviance(
    prediction: Column, *, truth: Column, weight: Column | None = None
) -> Definition:
    """Mean Poisson deviance, for counts.

    The mean of 2 (y ln(y / m) - y + m), for a truth y of at least 0 and a prediction m above 0.
    Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mean_poisson_deviance("p", truth="y")).item()
    0.310...
    """
    return Numbers(prediction, truth, weight).define(_mean_deviance, 1.0)


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def mean_gamma_deviance(
    prediction: Column, *, truth: Column, weight: Column | None = None
) -> Definition:
    """Mean gamma deviance, for positive amounts whose errors are relative.

    The mean of 2 (ln(m / y) + y / m - 1), for a truth y and a prediction m above 0. Null without
    rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.mean_gamma_deviance("p", truth="y")).item()
    0.0833...
    """
    return Numbers(prediction, truth, weight).define(_mean_deviance, 2.0)


@metric("regression", NUMBERS, "higher", AT_MOST_ONE, streams=True)
def d2_tweedie(
    prediction: Column, *, truth: Column, power: float = 0.0, weight: Column | None = None
) -> Definition:
    """Share of the Tweedie deviance that is explained, D².

    1 - deviance / that of the truth's own weighted mean. Null for a constant truth, and where
    that mean is no valid prediction.

    Parameters
    ----------
    power
        As in `mean_tweedie_deviance`. 0 gives `r2`; any other holds the truths in memory.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.d2_tweedie("p", truth="y", power=1)).item()
    0.723...
    """
    _check_power(power)
    return Numbers(prediction, truth, weight).define(_d2_tweedie, float(power))
