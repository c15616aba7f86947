"""How numbers, keys and labels are written for people."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime

import polars as pl

UNDEFINED = "\N{EN DASH}"
NULL_KEY = "(null)"


def number(value: float | None, *, signed: bool = False) -> str:
    """Write a score with about three significant digits, and never a small one as zero."""
    if value is None or math.isnan(value):
        return UNDEFINED
    size = abs(value)
    if size >= 1e15 or 0 < size < 0.001:
        form = ".2g"
    else:
        form = f",.{0 if size >= 1000 else 1 if size >= 100 else 4 if 0 < size < 0.01 else 3}f"
    return format(value + 0.0, f"+{form}" if signed and size else form).replace(
        "-", "\N{MINUS SIGN}", int(value < 0)
    )


def interval(low: float | None, high: float | None, *, signed: bool = False) -> str:
    if low is None or high is None:
        return UNDEFINED
    return f"{number(low, signed=signed)} to {number(high, signed=signed)}"


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def series(words: Sequence[str]) -> str:
    """Join words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def key(value: object) -> str:
    """Write a class or a group's key."""
    if isinstance(value, datetime):
        return value.isoformat(sep=" ")
    return NULL_KEY if value is None else str(value)


def keys(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Name each row's group. Groups that would read alike are numbered, so that none merge."""
    if not columns:
        return pl.repeat("", frame.height, eager=True)
    rows = list(zip(*(frame.get_column(name).to_list() for name in columns), strict=True))
    spelled = {repr(row): " / ".join(map(key, row)) for row in rows}
    names = dict(zip(spelled, distinct(spelled.values()), strict=True))
    return pl.Series([names[repr(row)] for row in rows], dtype=pl.String)


def distinct(names: Iterable[str]) -> list[str]:
    """Number the names that repeat an earlier one."""
    taken: dict[str, None] = {}
    for name in names:
        unique, copies = name, 1
        while unique in taken:
            copies += 1
            unique = f"{name} ({copies})"
        taken[unique] = None
    return list(taken)
