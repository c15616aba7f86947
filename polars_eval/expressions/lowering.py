"""Choose the form in which Polars runs a plan."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import polars as pl

from polars_eval.expressions.aggregated import aggregated, can_aggregate
from polars_eval.expressions.imploded import imploded_inputs, imploded_terms
from polars_eval.expressions.term_columns import translatable
from polars_eval.inputs.rows import Inputs
from polars_eval.support import buffers
from polars_eval.tallies.plan import Plan

TypedRoles = Mapping[str, tuple[pl.Expr, pl.DataType]]


def lower(plan: Plan, typed: TypedRoles) -> pl.Expr:
    """Give a plan's expression. One over plain columns is kept, unless it learns its classes."""
    kept = _kept(plan) if all(expr.meta.is_column() for expr, _ in typed.values()) else []
    if kept:
        return kept[0]
    expr = _form(plan, typed).alias(plan.rows.name(plan.inputs.prediction))
    if not plan.learns_classes:
        kept.append(expr)
    return expr


def _form(plan: Plan, typed: TypedRoles) -> pl.Expr:
    inputs = prepare(plan.inputs, typed)
    elementwise = all(_is_elementwise(expr) for expr, _ in typed.values())
    translated = translatable(plan) if elementwise else ()
    if can_aggregate(plan, translated):
        return aggregated(plan, inputs, translated)
    columns = plan.rows.columns.items()
    narrow = all(_is_narrow(column.dtype, key != plan.inputs.prediction) for key, column in columns)
    # Every class must be known before any group is finished.
    read_late = elementwise and narrow and not plan.learns_classes
    return (imploded_inputs if read_late else imploded_terms)(plan, inputs)


@lru_cache(maxsize=512)
def _kept(_plan: Plan) -> list[pl.Expr]:
    """Give a plan's own list, which holds its expression once that is known to be reusable."""
    return []


def _is_narrow(dtype: pl.DataType, may_be_several: bool) -> bool:
    if may_be_several and isinstance(dtype, pl.Struct):
        return all(buffers.is_plain(field.dtype) for field in dtype.fields)  # type: ignore[arg-type]
    return buffers.is_plain(dtype) or dtype.is_temporal()


def _is_elementwise(expr: pl.Expr) -> bool:
    try:
        return expr.meta.is_length_preserving() and expr.meta.is_row_separable()
    except pl.exceptions.PolarsError:  # It waits for types.
        return False


def prepare(reader: Inputs, typed: TypedRoles, keys: Sequence[pl.Expr] = ()) -> dict[str, pl.Expr]:
    """Give the columns for a reader. `keys` are the groups, where Polars does not know of them."""
    inputs = {role: reader.prepare(role, *pair) for role, pair in typed.items()}
    for role, within in reader.per_sequence().items():
        sequence = [*keys] if within is None else [*keys, inputs[str(within)]]
        if sequence:
            inputs[role] = inputs[role].over(sequence)
    return inputs
