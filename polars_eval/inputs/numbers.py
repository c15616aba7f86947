"""Read a prediction and a truth that are plain numbers."""

from dataclasses import dataclass

import numpy as np

from polars_eval.inputs.rows import Inputs, Rows, Scope, Term
from polars_eval.support.caching import once
from polars_eval.support.types import Array, Column, Columns


@dataclass(frozen=True)
class Numbers(Inputs):
    """The columns of a regression metric."""

    needs: tuple[Columns, ...] = ()
    """Further columns without which a row is skipped, as it is without a prediction."""

    reads: tuple[Columns, ...] = ()
    """Further columns that have no say in which rows are scored."""

    @property
    def rows(self) -> type["NumberRows"]:
        return NumberRows

    def required(self, scope: Scope) -> tuple[Columns, ...]:
        return (*super().required(scope), *(self.needs if scope == "scored" else ()))


class NumberRows(Rows[Numbers]):
    """Finite Float64 values. In arrays, a skipped row has a truth and a prediction of 1."""

    def finite(self, column: Column) -> Array:
        """Read a column, and require that scored rows are finite."""
        values = self.unchecked(column, self.keep())
        self.require_finite(values, column)
        return values

    @once
    def truth(self) -> Array:
        return self.finite(self.inputs.truth)

    @once
    def prediction(self) -> Array:
        return self.finite(self.inputs.prediction)

    def new_errors(self, prediction: Column | None = None) -> Array:
        """Give prediction minus truth, in a new array that the caller may overwrite."""
        columns = (self.inputs.prediction if prediction is None else prediction, self.inputs.truth)
        errors = self.fill_skipped(np.subtract(*map(self.floats, columns)), self.keep(), 0)
        self.require_finite(errors, *columns)
        return errors

    @property
    def absolute_errors(self) -> Array:
        return self[Term(absolute_error)]


def true_value(rows: NumberRows) -> Array:
    return rows.truth


def error(rows: NumberRows) -> Array:
    return rows.new_errors()


def absolute_error(rows: NumberRows, prediction: Column | None = None) -> Array:
    errors = rows.new_errors(prediction)
    return np.abs(errors, out=errors)


def squared_error(rows: NumberRows) -> Array:
    errors = rows.new_errors()
    return np.square(errors, out=errors)
