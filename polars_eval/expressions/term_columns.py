"""Two ways to make a term a column of a Polars query: translate it, or call it on each batch."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import polars as pl

from polars_eval.expressions.polars_behaviour import KEEP_IN_PLACE, ONE_BYTE_WIDER, map_rows
from polars_eval.expressions.symbols import Symbol, UntranslatableError
from polars_eval.expressions.tracing import traced
from polars_eval.expressions.witnesses import Checks
from polars_eval.inputs.rows import Rows, Term
from polars_eval.support import buffers
from polars_eval.support.errors import Blame
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Mean, Tally, Total
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import TallyStore

_LANES = 4
# Multiplying by the first number copies bit k to bit 32k, and the second keeps only those bits.
_SPREAD = pl.lit(sum(1 << 31 * lane for lane in range(_LANES)), pl.Int128)
_LANE_ONES = pl.lit(sum(1 << 32 * lane for lane in range(_LANES)), pl.Int128)


class TermColumns(Protocol):
    def numbers(self, term: Term) -> pl.Expr:
        """Give a term as Float64."""

    def in_scope(self, term: Term, scope: Any) -> pl.Expr:
        """Give a term that is null out of scope."""

    def counts(self, flags: Sequence[Term]) -> list[pl.Expr]:
        """Give aggregations that count where each flag is set."""

    def read_counts(self, sums: Sequence[pl.Series]) -> list[Array]:
        """Give each flag's count, from the results of those aggregations."""


@lru_cache(maxsize=512)
def translatable(plan: Plan) -> tuple[Tally, ...]:
    """List the tallies whose terms Polars can compute."""
    rows = traced(plan.rows, {key: pl.col(key) for key in plan.rows.columns})

    def translates(tally: Tally) -> bool:
        try:
            for term in tally.terms:
                rows.symbol(term)
        except UntranslatableError:
            return False
        return True

    return tuple(filter(translates, plan.tallies))


class Translated(TermColumns):
    """Terms as native expressions. Their checks become aggregations too."""

    def __init__(self, plan: Plan, inputs: Mapping[str, pl.Expr]) -> None:
        self.rows = traced(plan.rows, inputs)

    def numbers(self, term: Term) -> pl.Expr:
        return self.rows.symbol(term).as_float().expr

    def in_scope(self, term: Term, scope: Any) -> pl.Expr:
        masked: Symbol = self.rows.masked(self.rows.symbol(term), scope)
        return masked.expr

    def counts(self, flags: Sequence[Term]) -> list[pl.Expr]:
        return [self.rows.symbol(flag).is_set().sum() for flag in flags]

    def read_counts(self, sums: Sequence[pl.Series]) -> list[Array]:
        return [each.to_numpy().astype(float) for each in sums]

    def checks(self, tallies: Sequence[Tally]) -> Checks:
        """Give the checks for some tallies, once their terms have been asked for."""
        summed = (tally.terms[0] for tally in tallies if isinstance(tally, Total | Mean))
        return self.rows.checks([self.rows.symbol(term) for term in summed])


class Computed(TermColumns):
    """Terms as Python functions, which the engines call again for each aggregation."""

    def __init__(self, plan: Plan, inputs: Mapping[str, pl.Expr], tallies: Sequence[Tally]) -> None:
        self.plan, self.inputs, self.store = plan, inputs, TallyStore([plan])
        self.steering = _steering(plan, tallies)

    def _map(self, compute: Callable[[Rows[Any]], pl.Series], dtype: pl.DataType) -> pl.Expr:
        store, blame = self.store, Blame(self.plan.name)

        def read(columns: dict[str, pl.Series]) -> pl.Series:
            with blame:
                return compute(store.rows(columns))

        return map_rows(self.inputs, read, dtype, *self.steering)

    def numbers(self, term: Term) -> pl.Expr:
        return self._map(lambda rows: pl.Series(rows[term].astype(float, copy=False)), pl.Float64())

    def in_scope(self, term: Term, scope: Any) -> pl.Expr:
        is_flag = self.plan.rows[term].dtype == bool

        def nullable(rows: Rows[Any]) -> pl.Series:
            values = rows[term] if is_flag else rows[term].astype(float, copy=False)
            return buffers.with_nulls(values, rows.keep(scope))

        return self._map(nullable, pl.UInt8() if is_flag else pl.Float64())

    def counts(self, flags: Sequence[Term]) -> list[pl.Expr]:
        return [self._lanes(flags[at : at + _LANES]).sum() for at in range(0, len(flags), _LANES)]

    def _lanes(self, flags: Sequence[Term]) -> pl.Expr:
        """Give each of four flags its own 32 bits of a wide integer, so that one sum counts all."""

        def bits(rows: Rows[Any]) -> pl.Series:
            return pl.Series(buffers.as_bits([rows[flag] for flag in flags]))

        return self._map(bits, pl.UInt8()).cast(pl.Int128) * _SPREAD & _LANE_ONES

    def read_counts(self, sums: Sequence[pl.Series]) -> list[Array]:
        halves = (half for each in sums for half in (each, each // (1 << 64)))
        pairs = (half.cast(pl.UInt64, wrap_numerical=True).to_numpy() for half in halves)
        return [pair.view(np.uint32)[lane::2].astype(float) for pair in pairs for lane in (0, 1)]


def _steering(plan: Plan, tallies: Sequence[Tally]) -> list[pl.Expr]:
    """Pick what keeps the streaming group-by from cutting batches into slivers."""
    if len(tallies) < len(plan.tallies):
        return [KEEP_IN_PLACE]
    if sum(plan.rows[tally.terms[0]].dtype != bool for tally in tallies) > 1:
        return [ONE_BYTE_WIDER]
    dtypes = [column.dtype for column in plan.rows.columns.values()]
    return [KEEP_IN_PLACE] if len(tallies) == 1 and pl.Float32() in dtypes else []
