"""Stand-ins for arrays, on which NumPy code builds a Polars expression instead of computing.

Only steps that Polars does at least as fast are translated. Logarithms, for one, are not. The
streaming group-by shares no work between aggregations, so needless steps are left out here.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, NoReturn

import numpy as np
import polars as pl
from numpy.lib.mixins import NDArrayOperatorsMixin

_Steps = dict[np.ufunc, Callable[..., pl.Expr]]

_ARITHMETIC: _Steps = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.absolute: abs,
    np.square: lambda values: values.pow(2),
}
_TESTS: _Steps = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
}


class UntranslatableError(Exception):
    """The code needs real arrays."""


def _untranslatable(*_: object, **__: object) -> NoReturn:
    raise UntranslatableError


class Opaque:
    """Raises `UntranslatableError` at any attempt to look at its values."""

    __getattr__ = __getitem__ = __len__ = __bool__ = __array__ = _untranslatable


class _Factor(NamedTuple):
    """One of the flags that are joined by "and"."""

    expr: pl.Expr
    carries: frozenset[str]
    presence_of: str | None = None


class Symbol(Opaque, NDArrayOperatorsMixin):
    """A value for each row.

    Where a column that it `carries` is null, so is the symbol. Where that column is NaN or
    infinite, a symbol that is a number is not finite either.
    """

    ndim = 1

    def __init__(self, expr: pl.Expr, dtype: type, carries: frozenset[str] = frozenset()) -> None:
        self.expr = expr
        self.dtype = np.dtype(dtype)
        self.carries = carries
        self.factors: Sequence[_Factor] = [_Factor(expr, carries)]
        self.clipped_from: tuple[Symbol, float, float] | None = None

    @classmethod
    def presence(cls, column: str, expr: pl.Expr) -> "Symbol":
        flags = cls(expr.is_not_null(), bool)
        flags.factors = [_Factor(flags.expr, flags.carries, column)]
        return flags

    def __array_ufunc__(
        self,
        ufunc: np.ufunc,
        method: str,
        *operands: Any,
        out: tuple[Any, ...] = (),
        **options: object,
    ) -> "Symbol":
        are_known = all(isinstance(each, Symbol | int | float) for each in operands)
        if method != "__call__" or options or not are_known:
            raise UntranslatableError
        result = _apply(ufunc, operands)
        target: Symbol = out[0] if out else result
        vars(target).update(vars(result))
        return target

    def __array_function__(self, function: object, *_: object) -> "Symbol":
        if function is np.flatnonzero:  # As an index, flags and their positions are the same.
            return self
        raise UntranslatableError

    def __setitem__(self, flags: object, value: object) -> None:
        if not (isinstance(flags, Symbol) and isinstance(value, int | float)):
            raise UntranslatableError
        replaced = pl.when(flags.expr).then(value).otherwise(self.expr)
        vars(self).update(vars(Symbol(replaced, self.dtype.type)))

    def clip(self, low: float, high: float) -> "Symbol":
        if isinstance(low, Symbol) or isinstance(high, Symbol):
            raise UntranslatableError
        clipped = Symbol(self.expr.clip(low, high), self.dtype.type)
        clipped.clipped_from = Symbol(self.expr, self.dtype.type, self.carries), low, high
        return clipped

    def as_float(self) -> "Symbol":
        if self.dtype == np.bool:  # A cast takes five times as long.
            return Symbol(pl.when(self.expr).then(1.0).otherwise(0.0), np.float64)
        if self.dtype == np.float64:
            return self
        return Symbol(self.expr.cast(pl.Float64), np.float64, self.carries)

    def is_set(self) -> pl.Expr:
        """Give flags for a sum or a filter. Those pass over nulls, which need not be ruled out."""
        carried = frozenset().union(*(factor.carries for factor in self.factors))
        return _all([each for each in self.factors if each.presence_of not in carried]).expr


def _apply(ufunc: np.ufunc, operands: Sequence[Any]) -> Symbol:
    blanks = (np.empty(0, each.dtype) if isinstance(each, Symbol) else each for each in operands)
    dtype, first, last = ufunc(*blanks).dtype, operands[0], operands[-1]
    if dtype == np.bool and ufunc in _TESTS:
        return _test(ufunc, operands)
    are_symbols = isinstance(first, Symbol) and isinstance(last, Symbol)
    if dtype == np.bool and are_symbols and ufunc in (np.bitwise_and, np.multiply):
        return _all([*first.factors, *last.factors])
    if dtype == np.float64 and ufunc in _ARITHMETIC:
        return _calculate(ufunc, operands)
    if dtype == np.float64 and ufunc is np.minimum and isinstance(first, Symbol):
        return first.as_float().clip(-np.inf, last)
    raise UntranslatableError


def _carried(operands: Sequence[object]) -> frozenset[str]:
    return frozenset().union(*(each.carries for each in operands if isinstance(each, Symbol)))


def _test(ufunc: np.ufunc, operands: Sequence[Any]) -> Symbol:
    first, last = operands[0], operands[-1]
    if isinstance(first, Symbol) and first.clipped_from and isinstance(last, int | float):
        unclipped, low, high = first.clipped_from
        operands = (unclipped, last) if low < last < high else operands
    exprs = (each.expr if isinstance(each, Symbol) else each for each in operands)
    return Symbol(_TESTS[ufunc](*exprs), bool, _carried(operands))


def _calculate(ufunc: np.ufunc, operands: Sequence[Any]) -> Symbol:
    numbers = [each.as_float() if isinstance(each, Symbol) else float(each) for each in operands]
    exprs = (each.expr if isinstance(each, Symbol) else pl.lit(each) for each in numbers)
    carrying = numbers[:1] if ufunc is np.divide else numbers  # An infinite divisor gives 0.
    return Symbol(_ARITHMETIC[ufunc](*exprs), np.float64, _carried(carrying))


def _all(factors: Sequence[_Factor]) -> Symbol:
    distinct: list[_Factor] = []
    for factor in factors:
        if not any(factor.expr.meta.eq(known.expr) for known in distinct):
            distinct.append(factor)
    flags = Symbol(reduce(operator.and_, (factor.expr for factor in distinct)), bool)
    flags.factors = distinct
    return flags
