"""Describe one column, such as a score for each household."""

from __future__ import annotations

import numpy as np

from polars_eval.expressions.catalogue import NON_NEGATIVE, NUMBERS, Basis, Scale
from polars_eval.expressions.declare import metric
from polars_eval.inputs.numbers import NumberRows, Numbers, true_value
from polars_eval.inputs.rows import Definition
from polars_eval.support.types import Array, Column
from polars_eval.tallies.groups import Field, Groups, ratio

_VALUE = Scale(skips_nulls=True)
_END = Scale(skips_nulls=True, basis=Basis("extreme"))
_SPREAD = Scale(range=NON_NEGATIVE, skips_nulls=True)
_FIELDS = {"mean": _VALUE, "sd": _SPREAD, "min": _END, "max": _END, "n": None}


def _negated(rows: NumberRows) -> Array:
    return -rows.truth


def _summary(groups: Groups[NumberRows]) -> dict[str, Field]:
    n, least, greatest = groups.count(), -groups.maximum(_negated), groups.maximum(true_value)
    return {
        "mean": groups.mean(true_value).clip(least, greatest),  # So a constant is its own mean.
        "sd": np.sqrt(ratio(n * groups.variance(true_value), n - 1)),
        "min": least,
        "max": greatest,
        "n": n.astype(np.int64),
    }


@metric("summary", NUMBERS, streams=True, fields=_FIELDS)
def summarise(values: Column) -> Definition:
    """The `mean`, `sd`, `min`, `max` and count `n` of a column, as a Struct.

    Nulls are skipped. `sd` divides by n - 1, and is null for a single value.

    Examples
    --------
    >>> pl.DataFrame({"f1": [0.25, 0.5, None, 0.75]}).select(pe.summarise("f1")).item()
    {'mean': 0.5, 'sd': 0.25, 'min': 0.25, 'max': 0.75, 'n': 3}
    """
    return Numbers(values, values).define(_summary)
