"""What it takes to use two tables together: their keys and times must be comparable."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from polars_eval.metrics.time.axis import Axis
from polars_eval.scoring.frames import checked_schema
from polars_eval.support.errors import InputError, suggest

Frame: TypeAlias = pl.DataFrame | pl.LazyFrame
Names: TypeAlias = str | Sequence[str] | None

NO_PUSHDOWN = {"predicate_pushdown": False, "projection_pushdown": False, "slice_pushdown": False}

_TEXT = (pl.String, pl.Enum, pl.Categorical)


class Side(NamedTuple):
    """A table's schema, with the name of the argument that it was given as."""

    role: str
    schema: pl.Schema

    @classmethod
    def of(cls, role: str, frame: Frame) -> "Side":
        return cls(role, checked_schema(frame, role))

    def dtype(self, column: str) -> pl.DataType:
        if not isinstance(column, str):
            raise InputError(f"columns of `{self.role}` are given by name, got {column!r:.60}.")
        if column not in self.schema:
            raise InputError(
                f"`{self.role}` has no column {column!r}. {suggest(column, self.schema)}"
            )
        return self.schema[column]


def names(columns: Names) -> list[str]:
    if isinstance(columns, str | pl.Expr):
        return [columns]
    return [] if columns is None else list(columns)


def casts(types: Mapping[str, pl.DataType]) -> list[pl.Expr]:
    return [pl.col(name).cast(dtype) for name, dtype in types.items()]


def common_key(column: str, first: Side, second: Side) -> pl.DataType:
    """Give a type in which a key of two tables can be compared by value."""
    one, other = first.dtype(column), second.dtype(column)
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if one in _TEXT and other in _TEXT:
        return pl.String()
    if one.is_integer() and other.is_integer():
        return _common_integer(one, other)
    raise InputError(
        f"key {column!r} is {one} in `{first.role}` but {other} in `{second.role}`. "
        "Give both one type with `.cast`."
    )


def _common_integer(*dtypes: pl.DataType) -> pl.DataType:
    return pl.Int128() if pl.UInt64 in dtypes or pl.Int128 in dtypes else pl.Int64()


def common_time(*columns: tuple[Side, str]) -> pl.DataType:
    """Give the type that holds the times of all the columns: the finest of theirs."""
    typed = [(Axis(name, side.dtype(name)), side.role) for side, name in columns]
    typed = [pair for pair in typed if pair[0].dtype != pl.Null] or typed
    first, first_role = typed[0]
    for axis, role in typed:
        if _scale(axis) != _scale(first):
            fix = "Give both one type with `.cast` or `.dt.date()`."
            if axis.dtype == pl.Datetime and first.dtype == pl.Datetime:
                fix = (
                    "Give both one time zone with `.dt.convert_time_zone`, or with "
                    "`.dt.replace_time_zone` where there is none."
                )
            raise InputError(
                f"column {first.name!r} of `{first_role}` is {first.dtype}, but column "
                f"{axis.name!r} of `{role}` is {axis.dtype}. {fix}"
            )
    axes = [axis for axis, _ in typed]
    if first.tick or all(axis.dtype == first.dtype for axis in axes):
        return min(axes, key=lambda axis: axis.tick or 0).dtype
    return pl.Int64() if all(axis.is_exact for axis in axes) else pl.Float64()


def _scale(axis: Axis) -> object:
    zone = axis.dtype.time_zone if isinstance(axis.dtype, pl.Datetime) else None
    return (axis.dtype.base_type(), zone) if axis.tick else None


def apply_whole(function: Callable[..., pl.DataFrame], *frames: Frame) -> Frame:
    """Apply a function of whole DataFrames: at once or, if any frame is lazy, on `collect`."""
    if all(isinstance(frame, pl.DataFrame) for frame in frames):
        return function(*frames)
    # Running on no rows gives the schema, and any error that the types show.
    schema = function(*(frame.collect_schema().to_frame() for frame in frames)).schema
    packed = [
        frame.lazy().select(pl.struct(pl.all()).implode().alias(str(position)))
        for position, frame in enumerate(frames)
    ]

    def unpack(row: pl.DataFrame) -> pl.DataFrame:
        return function(*(column[0].struct.unnest() for column in row))

    return pl.concat(packed, how="horizontal").map_batches(unpack, schema=schema, **NO_PUSHDOWN)
