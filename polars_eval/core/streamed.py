"""A metric as Polars' own streaming aggregations, for tallies that have such a form.

Each aggregation calls Python once a batch, and the engines seldom share such calls, so every
tally takes as few aggregations as it can.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval.core import buffers
from polars_eval.core.errors import Blame, InputError
from polars_eval.core.ledger import Ledger
from polars_eval.core.plan import Plan
from polars_eval.core.row_functions import KEEP_IN_PLACE, ONE_BYTE_WIDER, map_groups, map_rows
from polars_eval.core.rows import Rows, Term, weighted
from polars_eval.core.tallies import Maximum, Mean, Moments, Tally, Total
from polars_eval.core.types import Array

_LANES = 4
# Multiplying by the first number copies bit k to bit 32k, and the second keeps only those bits.
_SPREAD = pl.lit(sum(1 << 31 * lane for lane in range(_LANES)), pl.Int128)
_LANE_ONES = pl.lit(sum(1 << 32 * lane for lane in range(_LANES)), pl.Int128)


def streams(plan: Plan) -> bool:
    """Say whether Polars can aggregate all of a plan's tallies. It has no weighted variance."""
    kinds = (Total, Mean, Maximum) if plan.rows.is_weighted else (Total, Mean, Maximum, Moments)
    return all(isinstance(tally, kinds) for tally in plan.tallies)


def streamed(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    ledger = Ledger([plan])
    parts = list(_Aggregator(plan, ledger, inputs).parts())

    def finish(columns: Sequence[pl.Series]) -> pl.Series:
        remaining = iter(columns)
        values: dict[Tally, Array] = {}
        for tallies, exprs, read in parts:
            values.update(zip(tallies, read(*(next(remaining) for _ in exprs)), strict=False))
        return plan.finish(ledger.vocabulary, len(columns[0]), values.__getitem__)

    return map_groups([expr for part in parts for expr in part.exprs], finish, plan.dtype)


class _Part(NamedTuple):
    """The aggregations for some tallies, and how to read the tallies' values from them."""

    tallies: Sequence[Tally]
    exprs: Sequence[pl.Expr]
    read: Callable[..., Sequence[Array]]


def _steering(plan: Plan) -> list[pl.Expr]:
    """Pick what keeps the streaming group-by from cutting a plan's batches into slivers."""
    numbers = [tally for tally in plan.tallies if plan.rows[tally.terms[0]].dtype != bool]
    if len(numbers) > 1:
        return [ONE_BYTE_WIDER]
    dtypes = [column.dtype for column in plan.rows.columns.values()]
    return [KEEP_IN_PLACE] if len(plan.tallies) == 1 and pl.Float32() in dtypes else []


class _Aggregator:
    def __init__(self, plan: Plan, ledger: Ledger, inputs: Mapping[str, pl.Expr]) -> None:
        self.plan, self.ledger, self.inputs = plan, ledger, inputs
        self.steering = _steering(plan)

    def parts(self) -> Iterator[_Part]:
        flags = []
        for tally in self.plan.tallies:
            term = tally.terms[0]
            if isinstance(tally, Mean):
                yield self._mean(tally)
            elif isinstance(tally, Moments):
                values = self._spread(tally)
                yield _Part([tally], [values.var(ddof=0), values.min(), values.max()], _variance)
            elif isinstance(tally, Maximum):
                yield _Part([tally], [self._numbers(term).max()], _maximum)
            elif self.plan.rows[term].dtype == bool:
                flags.append(tally)
            else:
                yield _Part([tally], [self._numbers(term).sum()], _total)
        for start in range(0, len(flags), _LANES):
            yield self._flags(flags[start : start + _LANES])

    def _map(self, compute: Callable[[Rows[Any]], pl.Series], dtype: pl.DataType) -> pl.Expr:
        ledger, blame = self.ledger, Blame(self.plan.name)

        def read(columns: dict[str, pl.Series]) -> pl.Series:
            with blame:
                return compute(ledger.rows(columns))

        return map_rows(self.inputs, read, dtype, *self.steering)

    def _numbers(self, term: Term) -> pl.Expr:
        return self._map(lambda rows: pl.Series(rows[term].astype(float, copy=False)), pl.Float64())

    def _in_scope(self, tally: Tally) -> pl.Expr:
        """Give the values of a tally whose weights are flags, as null where those are not set."""
        term, (_, scope) = tally.terms
        is_flag = self.plan.rows[term].dtype == bool

        def nullable(rows: Rows[Any]) -> pl.Series:
            values = rows[term] if is_flag else rows[term].astype(float, copy=False)
            return buffers.with_nulls(values, rows.keep(*scope))  # type: ignore[arg-type]

        return self._map(nullable, pl.UInt8() if is_flag else pl.Float64())

    def _spread(self, tally: Moments) -> pl.Expr:
        """Give the values of a variance, without Python if possible: three aggregates read them."""
        reader = self.plan.reader
        column = reader.plain_column(tally.terms[0])
        if column is None:
            return self._in_scope(tally)
        known = (self.inputs[str(each)].is_not_null() for each in reader.required("scored"))
        return pl.when(*known).then(self.inputs[str(column)].cast(pl.Float64))

    def _mean(self, tally: Mean) -> _Part:
        if not self.plan.rows.is_weighted:
            return _Part([tally], [self._in_scope(tally).mean()], _mean)
        term, weights = tally.terms
        terms = Term(weighted, (term, *weights.options)), weights
        return _Part([tally], [self._numbers(each).sum() for each in terms], _sums)

    def _flags(self, tallies: Sequence[Tally]) -> _Part:
        """Count flags four to a sum, each in its own 32 bits of a wide integer."""

        def bits(rows: Rows[Any]) -> pl.Series:
            return pl.Series(buffers.as_bits([rows[tally.terms[0]] for tally in tallies]))

        lanes = self._map(bits, pl.UInt8()).cast(pl.Int128) * _SPREAD & _LANE_ONES
        return _Part(tallies, [pl.len(), lanes.sum()], _lanes)


def _total(sums: pl.Series) -> list[Array]:
    return [sums.to_numpy()]


def _sums(totals: pl.Series, weights: pl.Series) -> list[Array]:
    return [np.column_stack([totals.to_numpy(), weights.to_numpy()])]


def _mean(means: pl.Series) -> list[Array]:
    sums = np.ones((2, len(means)))
    sums[0] = means.to_numpy()
    return [sums.T]


def _maximum(maxima: pl.Series) -> list[Array]:
    return [np.fmax(maxima.to_numpy(), -np.inf)]


def _variance(variances: pl.Series, minima: pl.Series, maxima: pl.Series) -> list[Array]:
    moments = np.ones((4, len(variances)))
    # Polars' variance of a constant need not be zero.
    moments[3] = np.where(minima.to_numpy() == maxima.to_numpy(), 0, variances.to_numpy())
    return [moments.T]


def _lanes(rows: pl.Series, sums: pl.Series) -> list[Array]:
    if rows.to_numpy().max() >= 1 << 32:
        raise InputError("a group has over 4 billion rows. Score it with `frame.eval.score`.")
    halves = sums, sums // (1 << 64)
    pairs = (half.cast(pl.UInt64, wrap_numerical=True).to_numpy() for half in halves)
    return [pair.view(np.uint32)[lane::2].astype(float) for pair in pairs for lane in (0, 1)]
