"""Check a query's rows by looking at a few aggregates of them."""

from collections.abc import Sequence
from math import isfinite, isinf, isnan
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval.inputs.rows import FINITE_RULE, Rows
from polars_eval.support import buffers
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array


class Checks(NamedTuple):
    """Checks that a query makes with aggregations, which are its `witnesses`.

    Each of the `rules` on a column has one that picks a value which breaks it. A column that must
    be finite needs less if a sum carries it: that sum tells, and the column's own sum, which is
    the cheapest of aggregations, only has to say where the blame may lie.
    """

    blank: Rows[Any]
    rules: Sequence[tuple[str, str]]
    carried: Sequence[str]
    witnesses: Sequence[pl.Expr]

    def enforce(self, tallied: Sequence[pl.Series], witnessed: Sequence[pl.Series]) -> None:
        for (column, rule), offenders in zip(self.rules, witnessed, strict=False):
            if offenders.null_count() < len(offenders):
                self.blank.refuse_value(column, next(e for e in offenders if e is not None), rule)
        for series in tallied if self.carried else ():
            if series.dtype == pl.Float64 and not isfinite(series.sum()):
                self._blame(_not_finite(series), witnessed[len(self.rules) :])

    def _blame(self, spoiled: Array, sums: Sequence[pl.Series]) -> None:
        """Name each column that may have spoiled a group. Its sum takes in skipped rows too."""
        suspects = {
            self.blank.name(column): float(totals[0])
            for column, its_sums in zip(self.carried, sums, strict=True)
            if (totals := its_sums.to_numpy()[spoiled & _not_finite(its_sums)]).size
        }
        held = " and ".join(
            f"column {name!r} holds {total if isinf(total) else 'NaN, or else both inf and -inf'}"
            for name, total in suspects.items()
        )
        if any(map(isnan, suspects.values())):
            raise InputError(f"{held}. If NaN means missing, convert it with `.fill_nan(None)`.")
        if suspects:
            raise InputError(f"{held}, but {FINITE_RULE}")


def _not_finite(numbers: pl.Series) -> Array:
    flags: Array = ~np.isfinite(buffers.values(numbers))
    known = buffers.present(numbers)
    return flags if known is None else flags & known
