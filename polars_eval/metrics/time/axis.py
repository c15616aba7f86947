"""Times and durations as exact numbers."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.support import buffers
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array

Duration: TypeAlias = timedelta | str | float
"""A `timedelta`, a Polars string such as `"30m"`, or a number for a numeric time."""

SECOND = 10**9
DAY = 86_400 * SECOND
NANOSECONDS = {
    "ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6,
    "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND, "d": DAY, "w": 7 * DAY,
}  # fmt: skip

_PART = r"([0-9]+)(ns|us|µs|ms|mo|[smhdwqy])"
_SIGN_BIT = np.uint64(1 << 63)


class Span(NamedTuple):
    """A checked duration: its `size` is in nanoseconds if it `is_time`, and else as `given`."""

    option: str
    given: Duration
    size: float
    is_time: bool


def span(option: str, given: Duration) -> Span:
    """Check an option that holds a duration."""
    size: float
    if isinstance(given, timedelta):
        size = given // timedelta(microseconds=1) * NANOSECONDS["us"]
    elif isinstance(given, str) and re.fullmatch(f"[+-]?({_PART})+", given):
        size = _parse(option, given)
    elif isinstance(given, Real) and not isinstance(given, bool) and not math.isnan(given):
        size = given
    else:
        raise InputError(
            f"`{option}` must be a timedelta, a string such as '30m' or '1d12h', or a number for "
            f"a numeric time, got {given!r}."
        )
    if size < 0:
        raise InputError(f"`{option}` cannot be negative, got {given!r}. Drop the minus sign.")
    return Span(option, given, size, isinstance(given, timedelta | str))


def _parse(option: str, text: str) -> int:
    parts = re.findall(_PART, text)
    if any(unit not in NANOSECONDS for _, unit in parts):
        raise InputError(
            f"`{option}` cannot be {text!r}, since months, quarters and years have no fixed "
            "length. Give it in days, such as '30d'."
        )
    size = sum(int(count) * NANOSECONDS[unit] for count, unit in parts)
    return -size if text.startswith("-") else size


@dataclass(frozen=True)
class Axis:
    """A column of times, read as *ticks*: Float64 for fractional numbers, and else UInt64.

    Unsigned ticks keep the order of the times, and the distance between any two is exact.
    """

    name: str
    dtype: pl.DataType

    def __post_init__(self) -> None:
        if not (self.tick or self.dtype.is_numeric() or self.dtype == pl.Null):
            fix = " Parse it with `.str.to_datetime()`." if self.dtype == pl.String else ""
            raise InputError(
                f"column {self.name!r} is {self.dtype}, but a time must be a Date, a Datetime or "
                f"a number.{fix}"
            )

    @property
    def tick(self) -> int | None:
        """The nanoseconds in one tick, or None for a numeric axis."""
        if isinstance(self.dtype, pl.Datetime | pl.Duration):
            return NANOSECONDS[self.dtype.time_unit]
        return DAY if self.dtype == pl.Date else None

    @property
    def is_exact(self) -> bool:
        return self.tick is not None or self.dtype.is_integer()

    def converted(self, series: pl.Series) -> pl.Series:
        """Give times this axis's type, and refuse any that lie beyond its range."""
        times = series.cast(self.dtype, strict=False)
        if times.null_count() > series.null_count():
            value = series.filter(times.is_null()).drop_nulls().head(1).cast(pl.String).item()
            fix = "a coarser unit with `.dt.cast_time_unit`" if self.tick else "a nearer origin"
            raise InputError(
                f"column {self.name!r} holds {value}, which is beyond the range of {self.dtype}, "
                f"in which the times are compared. Remove such rows, or give all times {fix}."
            )
        return times

    def ticks(self, series: pl.Series, keep: Array | None = None) -> Array:
        """Read the times, which kept rows must have."""
        present = buffers.present(series)
        if present is not None and (keep is None or (keep & ~present).any()):
            raise InputError(
                f"column {self.name!r} holds null, but every row needs a time. "
                f"Remove such rows with `.drop_nulls({self.name!r})`, or fill them in."
            )
        if self.dtype == pl.UInt64:
            return buffers.values(series)
        if self.is_exact:
            signed = Axis(self.name, pl.Int64()).converted(series.to_physical())
            return buffers.values(signed).view(np.uint64) ^ _SIGN_BIT
        times = buffers.floats(series)
        bad = ~np.isfinite(times) if keep is None else ~np.isfinite(times) & keep
        if bad.any():
            raise InputError(
                f"column {self.name!r} holds {series[int(bad.argmax())]!r:.20}, but a time must "
                "be finite and not NaN. Remove such rows, or fill them in."
            )
        return times

    def show(self, tick: Any) -> str:
        """Write a tick as the time that it stands for."""
        if not self.is_exact or self.dtype == pl.UInt64:
            return str(tick)
        return str(pl.Series([int(tick) - int(_SIGN_BIT)]).cast(self.dtype).item())

    def reach(self, duration: Span) -> Any:
        """Give the greatest distance in ticks that is within a duration."""
        if duration.is_time != (self.tick is not None) and self.dtype != pl.Null:
            wanted = "a number in its units" if duration.is_time else "a duration such as '30m'"
            raise InputError(
                f"`{duration.option}` is {duration.given!r}, but column {self.name!r} is "
                f"{self.dtype}. Pass {wanted}."
            )
        if not self.is_exact:
            return np.float64(duration.size)
        ticks = duration.size // self.tick if self.tick else duration.size
        return np.uint64(int(min(ticks, 2**64 - 1)))

    def elapsed(self, start: Array, end: Array, unit: int) -> Array:
        """Give `end - start` in `unit`s of that many nanoseconds, or in a numeric axis's own."""
        distance = (np.maximum(start, end) - np.minimum(start, end)).astype(np.float64)
        return self.in_units(np.where(end < start, -distance, distance), unit)

    def in_units(self, ticks: Array, unit: int) -> Array:
        tick = self.tick or unit
        return ticks / (unit // tick) if unit >= tick else ticks * (tick // unit)


def in_days(lengths: pl.Series) -> Array:
    """Read a Duration as days, and numbers as they are. Null rows hold anything."""
    ticks = lengths.to_physical() if lengths.dtype == pl.Duration else lengths
    return Axis(lengths.name, lengths.dtype).in_units(buffers.floats(ticks), DAY)
