"""Information criteria for a table that has a row per fitted model."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.declare import to_expr
from polars_eval.expressions.polars_behaviour import Typed, map_rows, with_dtypes
from polars_eval.inputs.numbers import NumberRows, Numbers
from polars_eval.inputs.rows import LARGEST
from polars_eval.metrics.complexity.criteria import (
    Criterion,
    check_criterion,
    gaussian_fit,
    penalise,
    whole_numbers,
)
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Column
from polars_eval.tallies.plan import to_series

_BLAME = Blame("criterion_from_summary")


def criterion_from_summary(
    criterion: Criterion = "bic",
    *,
    n: int | Column,
    n_params: int | Column,
    mse: float | Column | None = None,
    log_likelihood: float | Column | None = None,
    variance: float | None = None,
) -> pl.Expr:
    """An information criterion for each row of a table of fitted models.

    The formulas are those of `information_criterion`, with L = n ln(`mse`) or
    L = -2 `log_likelihood`. The two differ by a constant, so rank models by one of them only.
    The column is named after the criterion, and is null where an input is.

    Parameters
    ----------
    criterion
        `"aic"`, `"aicc"`, `"bic"`, `"hqc"` or `"mdl"`.
    n, n_params
        The numbers of rows and of fitted parameters.
    mse, log_likelihood
        One of the two: the mean squared error, or the log-likelihood summed over the rows.
    variance
        The variance of the noise, if it is known. It goes with `mse`.

    Examples
    --------
    >>> fits = pl.DataFrame({"k": [2, 5], "fit": [-40.0, -38.5]})
    >>> aic = pe.criterion_from_summary("aic", n=50, n_params="k", log_likelihood="fit")
    >>> fits.select(aic)["aic"].to_list()
    [84.0, 87.0]
    """
    fits = {"mse": mse, "log_likelihood": log_likelihood}
    given = {role: fit for role, fit in fits.items() if fit is not None}
    with _BLAME:
        check_criterion(criterion, variance)
        if len(given) != 1:
            raise InputError("give one of `mse=` and `log_likelihood=`.")
        if variance is not None and mse is None:
            raise InputError("`variance=` goes with `mse=`. A log-likelihood needs none.")
        given |= {"n": n, "n_params": n_params}
        inputs = [_input(role, value) for role, value in given.items()]
    return with_dtypes(inputs, partial(_lower, criterion, variance, tuple(given))).alias(criterion)


def _input(role: str, value: float | Column) -> pl.Expr:
    if isinstance(value, str | pl.Expr):
        return to_expr(value)
    options.number(role, value)
    return pl.lit(value).alias(role)


def _lower(criterion: str, variance: float | None, roles: tuple[str, ...], typed: Typed) -> pl.Expr:
    exprs, dtypes = (dict(zip(roles, each, strict=True)) for each in zip(*typed, strict=True))
    names = {role: name_of(expr) for role, expr in exprs.items()}
    compute = partial(_compute, criterion, variance, names)
    compute({role: pl.Series(dtype=dtype) for role, dtype in dtypes.items()})  # Checks the types.
    return map_rows(exprs, compute, pl.Float64())


def _compute(
    criterion: str,
    variance: float | None,
    names: Mapping[str, str],
    columns: Mapping[str, pl.Series],
) -> pl.Series:
    rows = NumberRows(Numbers("n", "n", needs=tuple(columns)), columns, names)
    keep = rows.keep()
    with _BLAME, np.errstate(all="ignore"):
        n, k = (whole_numbers(rows, role, keep, role) for role in ("n", "n_params"))
        if "mse" in columns:
            rule = "`mse` must be finite and not negative. If it is a negated score, negate it."
            fit = gaussian_fit(rows.numbers("mse", keep, 0, LARGEST, rule), n, variance)
        else:
            fit = -2 * rows.numbers("log_likelihood", keep, -np.inf, np.inf)
        values = penalise(criterion, fit, n, k)
    return to_series(values if keep is None else np.where(keep, values, np.nan))
