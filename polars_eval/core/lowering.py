"""Choose the form in which Polars runs a plan."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import polars as pl

from polars_eval.core.aggregated import aggregated, can_aggregate
from polars_eval.core.imploded import imploded
from polars_eval.core.plan import Plan
from polars_eval.core.rows import Inputs
from polars_eval.core.term_columns import translatable

TypedRoles = Mapping[str, tuple[pl.Expr, pl.DataType]]


def lower(plan: Plan, typed: TypedRoles) -> pl.Expr:
    """Give a plan's expression. One over plain columns is kept, unless it learns its classes."""
    kept = _kept(plan) if all(expr.meta.is_column() for expr, _ in typed.values()) else []
    if kept:
        return kept[0]
    inputs = prepare(plan.reader, typed)
    translated = translatable(plan) if all(map(_is_elementwise, inputs.values())) else ()
    if can_aggregate(plan, translated):
        expr = aggregated(plan, inputs, translated)
        uses_python = len(translated) < len(plan.tallies)
    else:
        expr, uses_python = imploded(plan, inputs), True
    expr = expr.alias(plan.rows.name(plan.reader.prediction))
    if plan.rows.vocabulary.closed or not uses_python:
        kept.append(expr)
    return expr


@lru_cache(maxsize=512)
def _kept(_plan: Plan) -> list[pl.Expr]:
    return []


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
