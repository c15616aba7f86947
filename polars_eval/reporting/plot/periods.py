"""Time as an axis: cut into periods, and shown on the clock of the data rather than the reader."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_eval.reporting.plot.style import alt
from polars_eval.support import options
from polars_eval.support.errors import InputError

Every = str | float

_DAY = 86_400_000
_TICK_LABEL = (
    "utcFormat(datum.value, datum.value % 1000 ? '%S.%L' : datum.value % 60000 ? '%H:%M:%S' : "
    f"datum.value % {_DAY} ? '%H:%M' : utcdate(datum.value) == 1 ? '%-d %b %Y' : '%-d %b')"
)


def require_time(name: str, dtype: pl.DataType) -> None:
    if not (isinstance(dtype, pl.Date | pl.Datetime) or dtype.is_numeric()):
        raise InputError(
            f"`at` is column {name!r} ({dtype}), but must be a Date, a Datetime or a number. "
            "Parse text with `.str.to_datetime()`."
        )


def period_of(at: pl.Expr, dtype: pl.DataType, every: Every | None) -> pl.Expr:
    """Give the start of each row's period: by default its local date."""
    if dtype.is_numeric():
        if every is None:
            raise InputError("`at` is a number, so pass the length of a period as `every=`.")
        options.positive("every", every)
        return at // every * every
    if every is None:
        return at.dt.date()
    try:
        pl.select(pl.datetime(2000, 1, 1).dt.truncate(str(every)))
    except pl.exceptions.PolarsError:
        raise InputError(f'`every` must be a period such as "1w" or "6h", got {every!r}.') from None
    return local(at, dtype).dt.truncate(str(every))


def end_of(start: pl.Expr, dtype: pl.DataType, every: Every | None) -> pl.Expr:
    return start + every if dtype.is_numeric() else start.dt.offset_by(str(every or "1d"))


def local(at: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return at.dt.replace_time_zone(None) if isinstance(dtype, pl.Datetime) else at


def position(at: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Give a place on the axis: a number as it is, and a time in milliseconds on its own clock."""
    if dtype.is_numeric():
        return at.cast(pl.Float64)
    return local(at, dtype).cast(pl.Datetime("us")).dt.epoch("us") / 1000


def axis(field: str, dtype: pl.DataType, title: str) -> alt.X:
    """Encode a `position`."""
    ticks: dict[str, Any] = {"grid": False, "tickCount": alt.ExprRef("ceil(width / 90)")}
    if dtype.is_numeric():
        scale = alt.Scale(zero=False, nice=False)
        return alt.X(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(**ticks))
    labels = alt.Axis(labelExpr=_TICK_LABEL, tickMinStep=_DAY if dtype == pl.Date else 1, **ticks)
    return alt.X(f"{field}:T", title=title, scale=alt.Scale(type="utc"), axis=labels)
