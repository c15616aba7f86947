"""Losses that are quadratic for small errors and linear for large ones."""

from __future__ import annotations

import numpy as np

from polars_eval.expressions.catalogue import NON_NEGATIVE, NUMBERS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers
from polars_eval.inputs.rows import Definition
from polars_eval.support import options
from polars_eval.support.types import Array, Column

_LOG_COSH_IS_LINEAR = 20.0  # From here on its slope rounds to 1.


def _huber_loss(rows: NumberRows, delta: float) -> Array:
    capped = np.minimum(rows.absolute_errors, delta)
    losses: Array = capped * -0.5
    losses += rows.absolute_errors
    losses *= capped
    return losses


def _log_cosh_loss(rows: NumberRows) -> Array:
    # ln(1 + 2 sinh²(x / 2)) keeps the digits of a small error; the cap keeps a large one finite.
    losses: Array = np.minimum(rows.absolute_errors, _LOG_COSH_IS_LINEAR)
    excess = rows.absolute_errors - losses
    losses *= 0.5
    np.square(np.sinh(losses, out=losses), out=losses)
    losses *= 2
    np.log1p(losses, out=losses)
    losses += excess
    return losses


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def huber(
    prediction: Column, *, truth: Column, delta: float = 1.0, weight: Column | None = None
) -> Definition:
    """Mean Huber loss.

    A row costs error² / 2 up to `delta`, and `delta` (abs(error) - `delta` / 2) beyond it. Null
    without rows.

    Parameters
    ----------
    delta
        The size of error at which the loss turns linear, in the units of the truth.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.huber("p", truth="y")).item()
    0.5
    """
    options.positive("delta", delta)
    return Numbers(prediction, truth, weight).mean(_huber_loss, float(delta))


@metric("regression", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def log_cosh(prediction: Column, *, truth: Column, weight: Column | None = None) -> Definition:
    """Mean of ln cosh(error), a smooth form of the Huber loss.

    About error² / 2 for a small error, and abs(error) - ln 2 for a large one. Null without rows.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6], "p": [1, 3, 3, 4]})
    >>> frame.select(pe.log_cosh("p", truth="y")).item()
    0.439...
    """
    return Numbers(prediction, truth, weight).mean(_log_cosh_loss)
