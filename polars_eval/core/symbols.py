"""Stand-ins for arrays, on which NumPy code builds a Polars expression instead of computing.

Only steps that Polars does at least as fast are translated. Logarithms, for one, are not.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import polars as pl
from numpy.lib.mixins import NDArrayOperatorsMixin


class UntranslatableError(Exception):
    """The code needs real arrays."""


def _untranslatable(*_: object, **__: object) -> NoReturn:
    raise UntranslatableError


class Opaque:
    """Raises `UntranslatableError` at any attempt to look at its values."""

    __getattr__ = __getitem__ = __len__ = __bool__ = __array__ = _untranslatable


_Step = Callable[..., pl.Expr]

# A null, NaN or infinite operand gives a result that is one of those too.
_CARRYING: dict[np.ufunc, _Step] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.absolute: abs,
    np.square: lambda values: values.pow(2),
}
_ARITHMETIC = _CARRYING | {np.divide: operator.truediv}
_LOGIC: dict[np.ufunc, _Step] = {
    np.bitwise_and: operator.and_,
    np.multiply: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


class Symbol(Opaque, NDArrayOperatorsMixin):
    """A value for each row. It is null, NaN or infinite wherever a column that it `carries` is."""

    ndim = 1

    def __init__(self, expr: pl.Expr, dtype: type, carries: frozenset[str] = frozenset()) -> None:
        self.expr = expr
        self.dtype = np.dtype(dtype)
        self.carries = carries

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, out: tuple[Any, ...] = ()
    ) -> "Symbol":
        if method != "__call__":
            raise UntranslatableError
        result = _apply(ufunc, operands)
        target: Symbol = out[0] if out else result
        vars(target).update(vars(result))
        return target

    def __array_function__(self, function: Any, _: object, arguments: Any, __: object) -> "Symbol":
        if function is np.flatnonzero:  # As an index, flags and their positions are the same.
            return self
        raise UntranslatableError

    def __setitem__(self, flags: "Symbol", value: float) -> None:
        self.expr = pl.when(flags.expr).then(value).otherwise(self.expr)
        self.carries = frozenset()

    def clip(self, low: float | None, high: float | None) -> "Symbol":
        if isinstance(low, Symbol) or isinstance(high, Symbol):
            raise UntranslatableError
        return Symbol(self.expr.clip(low, high), np.float64)

    def as_float(self) -> "Symbol":
        if self.dtype == np.float64:
            return self
        return Symbol(self.expr.cast(pl.Float64), np.float64, self.carries)


def _apply(ufunc: np.ufunc, operands: tuple[Any, ...]) -> Symbol:
    symbols = [each for each in operands if isinstance(each, Symbol)]
    if not all(isinstance(each, Symbol | int | float) for each in operands):
        raise UntranslatableError
    if ufunc is np.minimum and isinstance(operands[0], Symbol):
        return operands[0].as_float().clip(None, operands[1])
    dtype = ufunc(*(np.empty(0, e.dtype) if isinstance(e, Symbol) else e for e in operands)).dtype
    if dtype == np.bool and ufunc in _LOGIC:
        return Symbol(_LOGIC[ufunc](*(getattr(e, "expr", e) for e in operands)), bool)
    if dtype != np.float64 or ufunc not in _ARITHMETIC:
        raise UntranslatableError
    exprs = (e.as_float().expr if isinstance(e, Symbol) else pl.lit(float(e)) for e in operands)
    carrying = symbols if ufunc in _CARRYING else [e for e in symbols if e is operands[0]]
    carried = frozenset().union(*(each.carries for each in carrying))
    return Symbol(_ARITHMETIC[ufunc](*exprs), np.float64, carried)
