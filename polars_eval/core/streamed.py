"""A metric as Polars' own streaming aggregations, for tallies that have such a form."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import polars as pl

from polars_eval.core.errors import Blame, InputError
from polars_eval.core.ledger import Ledger
from polars_eval.core.plan import Plan
from polars_eval.core.row_functions import map_groups, map_rows
from polars_eval.core.rows import Rows, Scope, in_scope
from polars_eval.core.tallies import Maximum, Moments, Tally, Total
from polars_eval.core.types import Array

_LANE = np.dtype(np.uint32)


def streams(plan: Plan) -> bool:
    """Say whether Polars can aggregate all of a plan's tallies. It has no weighted variance."""
    kinds = (Total, Maximum) if plan.rows.is_weighted else (Total, Maximum, Moments)
    return all(isinstance(tally, kinds) for tally in plan.tallies)


def streamed(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    return _Aggregates(plan, inputs).finished()


class _Aggregates:
    """Collects the aggregations for each tally, with a way to read its value back from them."""

    def __init__(self, plan: Plan, inputs: Mapping[str, pl.Expr]) -> None:
        self.plan, self.inputs = plan, inputs
        self.ledger = Ledger([plan])
        self.exprs: list[pl.Expr] = []
        self.readers: list[tuple[list[Tally], slice, Callable[..., Sequence[Array]]]] = []
        flags = []
        # A Struct can be missing without being null, which only its reader can tell.
        has_struct = any(column.dtype == pl.Struct for column in plan.rows.columns.values())
        for tally in plan.tallies:
            term = tally.terms[0]
            if isinstance(tally, Moments):
                self._moments(tally)
            elif isinstance(tally, Maximum):
                self._add([tally], [self._numbers(tally).max()], _maximum)
            elif term.function is in_scope and not has_struct:
                self._add([tally], [self._in_scope(*term.options).sum()], _total)
            elif plan.rows[term].dtype == bool:
                flags.append(tally)
            else:
                self._add([tally], [self._numbers(tally).sum()], _total)
        for start in range(0, len(flags), 4):
            self._flags(flags[start : start + 4])

    def finished(self) -> pl.Expr:
        def finish(columns: Sequence[pl.Series]) -> pl.Series:
            values: dict[Tally, Array] = {}
            for tallies, where, read in self.readers:
                values.update(zip(tallies, read(*columns[where]), strict=False))
            return self.plan.finish(self.ledger.vocabulary, len(columns[0]), values.__getitem__)

        return map_groups(self.exprs, finish, self.plan.dtype)

    def _add(
        self, tallies: list[Tally], exprs: list[pl.Expr], read: Callable[..., Sequence[Array]]
    ) -> None:
        self.readers.append((tallies, slice(len(self.exprs), len(self.exprs) + len(exprs)), read))
        self.exprs += exprs

    def _map(self, compute: Callable[[Rows[Any]], pl.Series], dtype: pl.DataType) -> pl.Expr:
        ledger, blame = self.ledger, Blame(self.plan.name)

        def read(columns: dict[str, pl.Series]) -> pl.Series:
            with blame:
                return compute(ledger.rows(columns))

        return map_rows(self.inputs, read, dtype)

    def _numbers(self, tally: Tally) -> pl.Expr:
        (term,) = tally.terms
        return self._map(lambda rows: pl.Series(rows[term].astype(float, copy=False)), pl.Float64())

    def _in_scope(self, scope: Scope) -> pl.Expr:
        reader = self.plan.reader
        tests = [self.inputs[str(column)].is_not_null() for column in reader.required(scope)]
        if reader.weight is not None:
            tests.append(self.inputs[str(reader.weight)].cast(pl.Float64) > 0)
        # Literals and aggregates are one value, so rows are counted along some real column.
        if all(self.inputs[str(column)].meta.is_scalar() for column in reader.required(scope)):
            tests += [expr.is_null() | True for expr in self.inputs.values()]
        return reduce(and_, tests)

    def _moments(self, tally: Tally) -> None:
        def nullable(rows: Rows[Any]) -> pl.Series:
            values, keep = rows[tally.terms[0]], rows.keep()
            if keep is None:
                return pl.Series(values)
            return pl.Series(np.where(keep, values, np.nan), nan_to_null=True)

        values = self._map(nullable, pl.Float64())
        self._add([tally], [values.var(ddof=0), values.min(), values.max()], _variance)

    def _flags(self, tallies: list[Tally]) -> None:
        """Count up to four flags in one sum, each in its own 32 bits of a wide integer.

        Polars runs a Python function again for each aggregation of a different part of it.
        """
        terms = [tally.terms[0] for tally in tallies]
        if len(terms) == 1:
            flag = self._map(lambda rows: pl.Series(rows[terms[0]].astype(_LANE)), pl.UInt32())
            return self._add(tallies, [flag.cast(pl.UInt64).sum()], _total)
        lanes = self._map(lambda rows: _pack([rows[term] for term in terms]), pl.Int128())
        return self._add(tallies, [lanes.sum(), pl.len()], _unpack)


def _total(sums: pl.Series) -> list[Array]:
    return [sums.to_numpy().astype(float, copy=False)]


def _maximum(maxima: pl.Series) -> list[Array]:
    return [np.fmax(maxima.to_numpy(), -np.inf)]


def _variance(variances: pl.Series, minima: pl.Series, maxima: pl.Series) -> list[Array]:
    moments = np.ones((len(variances), 4))
    # Polars' variance of a constant need not be zero.
    moments[:, 3] = np.where(minima.to_numpy() == maxima.to_numpy(), 0, variances.to_numpy())
    return [moments]


def _pack(flags: list[Array]) -> pl.Series:
    import pyarrow as pa

    packed = flags[0].astype(_LANE)
    for byte, flag in enumerate(flags[1:], 1):
        packed |= np.left_shift(flag.view(np.uint8), 8 * byte, dtype=_LANE)
    lanes = pa.py_buffer(packed.view(np.uint8).astype(_LANE))
    # Arrow has no 128-bit integer, but its decimals are stored as one.
    decimals = pa.Array.from_buffers(pa.decimal128(38), len(packed), [None, lanes])
    return pl.Series(decimals).to_physical()


def _unpack(sums: pl.Series, rows: pl.Series) -> list[Array]:
    if rows.to_numpy().max() >= 1 << 32:
        raise InputError("a group has over 4 billion rows. Score it with `frame.eval.score`.")
    low = sums.cast(pl.UInt64, wrap_numerical=True)
    high = (sums // (1 << 64)).cast(pl.UInt64, wrap_numerical=True)
    halves = (half.to_numpy().view(_LANE).astype(float) for half in (low, high))
    return [half[lane::2] for half in halves for lane in (0, 1)]
