"""The error that a least-squares fit makes on rows that are left out of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.expressions.catalogue import NON_NEGATIVE, NUMBERS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, error, true_value
from polars_eval.inputs.rows import PROBABILITY_SLACK, Definition, Rows, Term
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Columns
from polars_eval.tallies.groups import Groups, ratio
from polars_eval.tallies.table import Table

_LEAST_SUPPORT = 1e-10
"""Where 1 - leverage is below this, the other rows say nothing about a row."""


@dataclass(frozen=True)
class _WithFeatures(Numbers):
    """Needs a Struct of features, and skips a row that lacks any of them."""

    def prepare(self, column: str, expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        if column not in self.needs or not isinstance(dtype, pl.Struct):
            return expr
        present = (expr.struct[field].is_not_null() for field in range(len(dtype.fields)))
        return pl.when(*present).then(expr)


def _design(rows: NumberRows, features: Columns) -> Array:
    columns = {field.name: field for field in rows.column(features).struct.unnest()}
    first = next(iter(columns))
    fields = Rows(Numbers(first, first), columns, {name: name for name in columns})
    return np.column_stack([fields.numbers(name, rows.keep()) for name in columns])


def _support(rows: NumberRows, leverage: Column) -> Array:
    rule = "a leverage must be between 0 and 1. Pass the hat matrix's diagonal, or `features=`."
    slack = PROBABILITY_SLACK
    return 1 - rows.numbers(leverage, rows.keep(), -slack, 1 + slack, rule, harmless=0)


def _is_unsupported(rows: NumberRows, leverage: Column) -> Array:
    return rows[Term(_support, (leverage,))] < _LEAST_SUPPORT


def _squared_loo_error(rows: NumberRows, leverage: Column) -> Array:
    errors = rows.new_errors()
    errors /= np.maximum(rows[Term(_support, (leverage,))], _LEAST_SUPPORT)
    return np.square(errors, out=errors)


def _loo_from_leverage(groups: Groups[NumberRows], leverage: Column) -> Array:
    undefined = groups.total(_is_unsupported, leverage) > 0
    return np.where(undefined, np.nan, groups.mean(_squared_loo_error, leverage))


def _loo_from_features(groups: Groups[NumberRows], features: Column) -> Array:
    table = groups.kept(error, Term(_design, (features,)))
    errors, design = table.columns
    support = 1 - kernels.least_squares.leverages(table.offsets, design, table.weights)
    support[support < _LEAST_SUPPORT] = np.nan
    return ratio(table.total((errors / support) ** 2), table.total())


def _leave_one_out(
    prediction: Column,
    truth: Column,
    leverage: Column | None,
    features: Columns | None,
    weight: Column | None,
) -> Definition:
    if leverage is not None and features is None:
        return Numbers(prediction, truth, weight, (leverage,)).define(_loo_from_leverage, leverage)
    if features is not None and leverage is None:
        inputs = _WithFeatures(prediction, truth, weight, (features,))
        return inputs.define(_loo_from_features, features)
    raise InputError(
        "give one of `leverage=`, a column with the hat matrix's diagonal, and `features=`, the "
        "columns of the design matrix."
    )


def _by_value(table: Table) -> Table:
    """Sort each group by truth, then features, then weight, so that row order leaves no trace."""
    table = table.sort()
    truth, design = table.columns
    group = table.spread(np.arange(table.groups))
    repeats = (truth[1:] == truth[:-1]) & (group[1:] == group[:-1])
    if not repeats.any():
        return table
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    weights = () if table.weights is None else (table.weights,)
    order = tied[np.lexsort([key[tied] for key in (*weights, *design.T[::-1], truth, group)])]
    for column in (design, *weights):  # The sort made these copies.
        column[tied] = column[order]
    return table


def _cross_validated(groups: Groups[NumberRows], features: Column, folds: int, seed: int) -> Array:
    table = _by_value(groups.kept(true_value, Term(_design, (features,))))
    truth, design = table.columns
    uniforms = np.random.default_rng(seed).random(table.sizes.max(initial=0))
    squares = kernels.least_squares.cross_validated_squares(
        table.offsets, truth, design, table.weights, uniforms, folds, _LEAST_SUPPORT
    )
    return ratio(squares, table.total())


@metric("model selection", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def loo_mse(
    prediction: Column,
    *,
    truth: Column,
    leverage: Column | None = None,
    features: Columns | None = None,
    weight: Column | None = None,
) -> Definition:
    """Leave-one-out mean squared error of a least-squares fit, without refitting.

    The weighted mean of (residual / (1 - leverage))². Null if a row has a leverage of 1, since
    the other rows then cannot predict it. Give one of `leverage` and `features`; a row with a null
    in them is skipped.

    Parameters
    ----------
    prediction
        The fitted values, from a fit to these same rows with these same weights.
    leverage
        The diagonal of the hat matrix.
    features
        The design matrix, from which each group's leverages are computed, in memory. No intercept
        is added: pass `pl.lit(1)` for one. A feature that is a sum of others changes nothing.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 3], "fitted": [2, 2], "hat": [0.5, 0.5]})
    >>> frame.select(pe.loo_mse("fitted", truth="y", leverage="hat")).item()
    4.0
    """
    return _leave_one_out(prediction, truth, leverage, features, weight)


@metric("model selection", NUMBERS, "lower", NON_NEGATIVE, streams=True)
def press(
    prediction: Column,
    *,
    truth: Column,
    leverage: Column | None = None,
    features: Columns | None = None,
    weight: Column | None = None,
) -> Definition:
    """Predicted residual sum of squares of a least-squares fit, PRESS.

    The sum of (residual / (1 - leverage))², with weights rescaled to a mean of 1. This is n times
    `loo_mse`, which describes the parameters and when the result is null.

    Examples
    --------
    >>> frame = pl.DataFrame({"x": [0, 1, 2], "y": [0, 3, 0], "fitted": [1, 1, 1]})
    >>> press = pe.press("fitted", truth="y", features=[pl.lit(1), "x"])
    >>> frame.select(press.round(6)).item()
    81.0
    """
    inputs, mean = _leave_one_out(prediction, truth, leverage, features, weight)
    return Definition(inputs, lambda groups: groups.count() * np.asarray(mean(groups)))


@metric("model selection", NUMBERS, "lower", NON_NEGATIVE, needs_order=True)
def cv_mse(
    truth: Column,
    *,
    features: Columns,
    folds: int = 5,
    seed: int = 0,
    weight: Column | None = None,
) -> Definition:
    """K-fold cross-validated mean squared error of weighted least squares.

    Each row is predicted from a fit to the other folds, and the squared errors of all rows are
    averaged with their weights. So one row per fold gives `loo_mse`. Null with fewer rows than
    folds, and where the rest of the rows do not determine a fold's predictions.

    Parameters
    ----------
    features
        The design matrix. No intercept is added: pass `pl.lit(1)` for one. A row with a null
        feature is skipped.
    folds
        The number of folds, whose sizes are within one row of each other.
    seed
        Shuffles each group's rows once they are sorted by value, so their order does not matter.

    Examples
    --------
    >>> frame = pl.DataFrame({"x": [0, 1, 2], "y": [0, 3, 0]})
    >>> frame.select(pe.cv_mse("y", features=[pl.lit(1), "x"], folds=3).round(6)).item()
    27.0
    """
    options.whole_number("folds", folds, 2, 1 << 31)
    options.whole_number("seed", seed, 0)
    if not isinstance(features, str):
        raise InputError('`features` must name some columns, as in `[pl.lit(1), "x"]`.')
    inputs = _WithFeatures(truth, truth, weight, (features,))
    return inputs.define(_cross_validated, features, folds, seed)
