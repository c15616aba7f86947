"""The usual regression scores, from one reading of the rows."""

from __future__ import annotations

from polars_eval.expressions.catalogue import COUNTS, NUMBERS, scales
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, absolute_error, squared_error
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.complexity.criteria import (
    CRITERIA,
    adjusted_determination,
    gaussian_criterion,
    parameter_columns,
)
from polars_eval.metrics.regression.errors import (
    determination,
    percentage_error,
    root_mean_squared_error,
)
from polars_eval.support.types import Column
from polars_eval.tallies.groups import Field, Groups

_FIELDS = COUNTS | scales("mse", "rmse", "mae", "r2", "adjusted_r2", "max_error", "mape", *CRITERIA)


def _bundle(groups: Groups[NumberRows], n_params: int | Column | None) -> dict[str, Field]:
    fields = groups.counts() | {
        "mse": groups.mean(squared_error),
        "rmse": root_mean_squared_error(groups),
        "mae": groups.mean(absolute_error),
        "r2": determination(groups),
        "max_error": groups.maximum(absolute_error),
        "mape": percentage_error(groups),
    }
    if n_params is not None:
        fields["adjusted_r2"] = adjusted_determination(groups, n_params)
        fields |= {name: gaussian_criterion(groups, name, n_params) for name in CRITERIA}
    return {name: fields[name] if name in fields else groups.undefined() for name in _FIELDS}


@metric("regression", NUMBERS, streams=True, fields=_FIELDS)
def regression_metrics(
    prediction: Column,
    *,
    truth: Column,
    n_params: int | Column | None = None,
    weight: Column | None = None,
) -> Definition:
    """The usual regression scores and information criteria, as a Struct.

    Its fields are `n`, `n_missing`, `mse`, `rmse`, `mae`, `r2`, `adjusted_r2`, `max_error`, `mape`,
    `aic`, `aicc`, `bic`, `hqc` and `mdl`. `n` counts the scored rows, and `n_missing` those with a
    truth but no prediction. The others are the metrics of those names.

    Parameters
    ----------
    n_params
        The number of fitted parameters: an integer, or a column that is constant in the group.
        Without it, `adjusted_r2` and the five criteria are null.

    Examples
    --------
    >>> frame = pl.DataFrame({"y": [1, 2, 3, 6, 7], "p": [1, 3, 3, 4, None]})
    >>> scores = frame.select(pe.regression_metrics("p", truth="y", n_params=2)).item()
    >>> scores["n"], scores["n_missing"], scores["mae"], round(scores["aic"], 3)
    (4, 1, 0.75, 4.893)
    """
    reads = () if n_params is None else parameter_columns(n_params)
    return Numbers(prediction, truth, weight, reads=reads).define(_bundle, n_params)
