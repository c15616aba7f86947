"""Checks on options, made when an expression is built."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from polars_eval.support import limits
from polars_eval.support.errors import InputError, suggest


def one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise InputError(f"`{name}` cannot be {value!r}. {suggest(value, choices)}")


def whole_number(name: str, value: object, low: int, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        span = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"`{name}` must be a whole number {span}, got {value!r}.")


def _as_float(value: object) -> float:
    """Give NaN, which fails every comparison, for what is not a number that a float can hold."""
    try:
        return float(value) if isinstance(value, Real) else math.nan
    except OverflowError:
        return math.nan


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    """Require a finite number from `low` to `high`, both included."""
    given = _as_float(value)
    if not (math.isfinite(given) and low <= given <= high):
        span = f" from {low} to {high}" if (low, high) != (-math.inf, math.inf) else ""
        raise InputError(f"`{name}` must be a finite number{span}, got {value!r}.")


def positive(name: str, value: object) -> None:
    if not 0 < _as_float(value) < math.inf:
        raise InputError(f"`{name}` must be a finite number above 0, got {value!r}.")


def share(name: str, value: object, *, ends: bool = True) -> None:
    """Require a number between 0 and 1, which may be one of those only if `ends` is set."""
    given = _as_float(value)
    if not (0 <= given <= 1 if ends else 0 < given < 1):
        fix = f" For {given:g}%, pass {given / 100:g}." if 1 < given <= 100 else ""
        span = "between 0 and 1" if ends else "strictly between 0 and 1"
        raise InputError(f"`{name}` must be {span}, got {value!r}.{fix}")


def bins(value: object) -> None:
    whole_number("bins", value, 1, limits.BINS)
