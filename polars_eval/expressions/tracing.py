"""Run a metric's terms on symbols, to get them and their checks as Polars expressions."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import and_
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.symbols import Opaque, Symbol, UntranslatableError
from polars_eval.expressions.witnesses import Checks
from polars_eval.inputs.rows import Rows, Scope, Term
from polars_eval.support import buffers
from polars_eval.support.types import Column, Columns


class _Typed(Opaque):
    """A column of which only the type is known."""

    def __init__(self, dtype: pl.DataType) -> None:
        self.dtype = dtype


class Traced(Rows[Any]):
    """Rows whose terms are symbols. Checks are noted, for the query to make on its aggregates.

    Skipped rows are given no harmless value. Aggregates leave them out, as nulls.
    """

    def __init__(self, blank: Rows[Any], exprs: Mapping[str, pl.Expr]) -> None:
        vars(self).update(inputs=blank.inputs, names=blank.names, _terms={}, _scopes={})
        self._blank, self._exprs = blank, exprs
        self._bad: dict[tuple[str, str], pl.Expr] = {}
        self._finite: dict[str, None] = {}

    def __getattr__(self, name: str) -> Any:  # Such as the height, or the vocabulary.
        raise UntranslatableError

    def symbol(self, term: Term) -> Symbol:
        symbol: object = self[term]
        if not isinstance(symbol, Symbol):
            raise UntranslatableError
        return symbol

    def column(self, column: Columns) -> Any:
        return _Typed(self._blank.column(column).dtype)

    def present(self, column: Columns) -> Any:
        return Symbol.presence(str(column), self.stored(column).expr)

    def floats(self, column: Column) -> Any:
        return self.stored(column).as_float()

    def stored(self, column: Columns) -> Any:
        series = self._blank.column(column)
        if not buffers.is_plain(series.dtype):
            raise UntranslatableError
        key = str(column)
        return Symbol(self._exprs[key], buffers.values(series).dtype.type, frozenset([key]))

    def fill_skipped(self, values: Any, keep: Any, harmless: float) -> Any:  # noqa: ARG002
        return values

    def masked(self, values: Any, scope: Scope, neutral: float = 0) -> Any:  # noqa: ARG002
        """Make values null out of scope, with no step for what they carry already."""
        columns = [each for each in self.inputs.required(scope) if each not in values.carries]
        kept = [self.present(column) for column in dict.fromkeys(columns)]
        if self.is_weighted:
            kept.append(self.floats(self.inputs.weight) > 0)
        if not kept:
            return values
        expr = pl.when(reduce(and_, kept).expr).then(values.expr)
        return Symbol(expr, values.dtype.type, values.carries)

    def _weigh(self, weights: Any, keep: Any) -> tuple[Any, Any]:
        keep = keep & (weights > 0)
        return keep, Symbol(pl.when(keep.expr).then(weights.expr), np.float64)

    def _bounded(
        self, column: Column, keep: Any, low: float, high: float, rule: str, harmless: float
    ) -> tuple[Any, float, float]:
        values: Any = self.unchecked(column, keep, harmless)
        outside: Any = Symbol(~values.expr.is_between(low, high), bool, values.carries)
        self.refuse(column, buffers.both(keep, outside), rule)
        return values, -np.inf, np.inf

    def refuse(self, column: Columns, bad: Any, rule: str) -> None:
        flags = bad.is_set()
        known = self._bad.setdefault((str(column), rule), flags)
        if not known.meta.eq(flags):
            self._bad[str(column), rule] = known | flags

    def require_finite(self, values: Any, *columns: Column) -> None:  # noqa: ARG002
        floats = (str(each) for each in columns if self.column(each).dtype.is_float())
        self._finite.update(dict.fromkeys(floats))

    def checks(self, summed: Sequence[Symbol]) -> Checks:
        """Give the checks of the terms traced so far, of which those listed will be added up."""
        numbers = [term for term in summed if term.dtype == np.float64]
        carried = [each for each in self._finite if any(each in term.carries for term in numbers)]
        for column in self._finite:
            if column not in carried:
                self.numbers(column, self.keep())
        offenders = [self._exprs[key].filter(bad).max() for (key, _), bad in self._bad.items()]
        sums = [self.floats(column).expr.sum() for column in carried]
        return Checks(self._blank, list(self._bad), carried, [*offenders, *sums])


@cache
def _traced_kind(kind: type) -> type[Traced]:
    return type(f"Traced{kind.__name__}", (Traced, kind), {})


def traced(blank: Rows[Any], exprs: Mapping[str, pl.Expr]) -> Traced:
    """Give rows of the same kind as a plan's, over the given expressions."""
    kind: type = type(blank)
    return _traced_kind(kind)(blank, exprs)
