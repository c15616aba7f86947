"""Ask Polars what expressions would give on a schema, without reading a row."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.declare import to_exprs
from polars_eval.expressions.polars_behaviour import Typed, exact_types, with_dtypes
from polars_eval.support.errors import InputError, suggest
from polars_eval.support.types import Columns

Keys: TypeAlias = Sequence[pl.Expr]


def expand(schema: pl.Schema, columns: Columns | None, keys: Keys = ()) -> list[pl.Expr]:
    """Give an expression for each output, so that a selector becomes its columns, less the keys."""
    single: list[pl.Expr] = []
    for expr in to_exprs(columns):
        if expr.meta.is_column() and (name := name_of(expr)) not in schema:
            raise InputError(f"There is no column {name!r}. {suggest(name, schema)}")
        single += planned(schema, expr, keys) if expr.meta.has_multiple_outputs() else [expr]
    return single


def planned(schema: pl.Schema, expr: pl.Expr, keys: Keys = ()) -> list[pl.Expr]:
    """Give each output as Polars would run it: with no selector, and no step that waits for types.

    The outputs may share a name, as in `y - col("a", "b")`.
    """
    found: list[pl.Expr] = []

    def note(typed: Typed) -> pl.Expr:
        found.append(typed[0][0])
        return pl.lit(0).alias(f"\0{len(found)}")

    names_of(schema, with_dtypes([expr], note), keys)
    return found


def names_of(schema: pl.Schema, expr: pl.Expr, keys: Keys) -> list[str]:
    """Name an expression's outputs as `agg` does, where selectors leave out the keys."""
    if not keys or not expr.meta.has_multiple_outputs():
        return schema_of(schema, [expr]).names()
    return _no_rows(schema).group_by(keys).agg(expr).collect_schema().names()[len(keys) :]


def schema_of(schema: pl.Schema, exprs: Sequence[pl.Expr]) -> pl.Schema:
    return _no_rows(schema).select(exprs).collect_schema()


def dtypes_of(schema: pl.Schema, exprs: Sequence[pl.Expr]) -> list[pl.DataType]:
    """Give the type of each of some single outputs, whatever their names."""
    if all(expr.meta.is_column() and name_of(expr) in schema for expr in exprs):
        return [schema[name_of(expr)] for expr in exprs]
    return schema_of(schema, [expr.alias(str(at)) for at, expr in enumerate(exprs)]).dtypes()


def aggregate_type(schema: pl.Schema, expr: pl.Expr) -> pl.DataType:
    """Give the type of a single output in `agg`, which lists what it does not reduce."""
    return _no_rows(schema).group_by(pl.lit(0).alias("\0")).agg(expr).collect_schema().dtypes()[1]


def is_scalar(schema: pl.Schema, expr: pl.Expr) -> bool:
    """Say whether a single output is one value for a whole group."""
    try:
        return expr.meta.is_scalar()
    except pl.exceptions.PolarsError:  # Polars cannot tell without types, as for `map_batches`.
        return aggregate_type(schema, expr) == dtypes_of(schema, [expr])[0]


def _no_rows(schema: pl.Schema) -> pl.LazyFrame:
    # Building this frame costs more than asking it for types.
    return _cached_frame(tuple(schema.items()), exact_types(schema.values()))


@lru_cache(maxsize=16)
def _cached_frame(columns: tuple[tuple[str, pl.DataType], ...], _exact: object) -> pl.LazyFrame:
    return pl.LazyFrame(schema=dict(columns))
