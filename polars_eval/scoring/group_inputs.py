"""Compute inputs that look at other rows, such as `shift`, `filter` and `explode`."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_eval.expressions.polars_behaviour import (
    arguments,
    have_one_value_per_row,
    last_step,
    replaced,
)
from polars_eval.scoring.columns import dtypes_of, is_scalar
from polars_eval.support.errors import InputError

_ORIGIN = "<origin>"
_PICKS_BY_POSITION = ("Filter", "Slice", "Gather", "GatherEvery")
_ACROSS_COLUMNS = ("FoldHorizontal", "ReduceHorizontal")  # Polars promises no length for these.


def computed_in_groups(
    frame: pl.LazyFrame, groups: Sequence[str], units: Sequence[str], inputs: Mapping[str, pl.Expr]
) -> pl.DataFrame:
    """Evaluate inputs as `group_by(groups).agg` does, and give a row for each of their values.

    Each value also gets the `units` columns of the row that it came from.
    """
    schema = frame.collect_schema()
    columns = {name: expr for name, expr in inputs.items() if name not in groups}
    if units:
        rows = pl.int_range(pl.len())
        found = (_origins(schema, expr, rows) for expr in columns.values())
        origins = next((each for each in found if each is not None), rows)
        columns |= {unit: pl.col(unit).gather(origins) for unit in units if unit not in columns}
        columns[_ORIGIN] = origins
    lists = [name for name, expr in columns.items() if not is_scalar(schema, expr)]
    values = frame.group_by(groups or pl.lit(0).alias("<all>")).agg(**columns)
    values = values.explode(lists, empty_as_null=False, keep_nulls=False) if lists else values
    return (values.drop_nulls(_ORIGIN) if units else values).collect(engine="in-memory")


def _origins(schema: pl.Schema, expr: pl.Expr, rows: pl.Expr) -> pl.Expr | None:
    """Give the row that each of an expression's values belongs to, or None if it is one value.

    The null that stands for an empty list belongs to no row.
    """
    if is_scalar(schema, expr):
        return None
    if have_one_value_per_row([expr]):
        return rows
    inputs, step = arguments(expr), last_step(expr)
    found = [origins for each in inputs if (origins := _origins(schema, each, rows)) is not None]
    if not found:  # Such as a Series, or `pl.int_range(pl.len())`.
        return rows
    if step in _PICKS_BY_POSITION:
        return replaced(expr, [(inputs[0], found[0])], most=1)
    if step == "DropNulls":
        return found[0].filter(inputs[0].is_not_null())
    if step == "DropNans":
        return found[0].filter(inputs[0].is_not_nan().fill_null(True))
    if step == "Explode":
        (dtype,) = dtypes_of(schema, inputs)
        sizes = inputs[0].arr.len() if dtype == pl.Array else inputs[0].list.len()
        return replaced(expr, [(inputs[0], found[0].repeat_by(sizes))], most=1)
    plain = [(each, pl.col(_ORIGIN)) for each in inputs if not is_scalar(schema, each)]
    if step in _ACROSS_COLUMNS or _may_keep_length(replaced(expr, plain)):
        return found[0]
    raise InputError(
        f"the values of {expr} belong to no one row, and so to no unit. Compute that input "
        "first, in a frame with a row for each value and its unit."
    )


def _may_keep_length(expr: pl.Expr) -> bool:
    try:
        return expr.meta.is_length_preserving()
    except pl.exceptions.PolarsError:  # As for `map_batches`. Another length is refused when run.
        return True
