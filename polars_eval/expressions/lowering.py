"""Choose the form in which Polars runs a plan."""

from collections.abc import Mapping, Sequence

import polars as pl

from polars_eval.expressions.aggregated import aggregated, can_aggregate
from polars_eval.expressions.imploded import imploded_inputs, imploded_terms
from polars_eval.expressions.polars_behaviour import Typed
from polars_eval.inputs.rows import Inputs
from polars_eval.tallies.plan import Plan


def lower(plan: Plan, typed: Typed) -> pl.Expr:
    """Give a plan's expression over some inputs."""
    inputs = prepare(plan.inputs, dict(zip(plan.columns, typed, strict=True)))
    if can_aggregate(plan):
        form = aggregated
    else:
        form = imploded_inputs if plan.learns_classes else imploded_terms
    return form(plan, inputs).alias(plan.rows.name(plan.inputs.prediction))


def prepare(
    inputs: Inputs,
    typed: Mapping[str, tuple[pl.Expr, pl.DataType]],
    keys: Sequence[pl.Expr] = (),
) -> dict[str, pl.Expr]:
    """Give the columns to read. `keys` divide the rows further than Polars' own groups do."""
    columns = {role: inputs.prepare(role, *pair) for role, pair in typed.items()}
    for role, within in inputs.per_sequence().items():
        sequence = [*keys] if within is None else [*keys, columns[str(within)]]
        if sequence:
            columns[role] = columns[role].over(sequence)
    return columns
