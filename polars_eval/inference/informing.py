"""Tally the rows that inform each score, as its metric declares them."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from polars_eval.expressions.calls import Call
from polars_eval.expressions.catalogue import NON_NEGATIVE, UNIT, Basis, Scale
from polars_eval.inference.evidence import Informing
from polars_eval.inputs.rows import Scope
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.types import Array
from polars_eval.tallies.groups import Groups
from polars_eval.tallies.plan import Plan


def scale_of(plan: Plan, call: Call, declared: Scale) -> Scale:
    """Refine a declared scale by types: the mean of a Boolean is a share, and its sum a count."""
    column = {"custom": "loss", "plain": "values"}.get(call.metric.family)
    if column is None or list(plan.columns.values())[call.roles.index(column)][1] != pl.Boolean:
        return declared
    if call.options.get("how") == "sum":
        return declared._replace(range=NON_NEGATIVE, basis=Basis("count"))
    return declared._replace(range=UNIT, basis=Basis("share"))


def informing_plan(plan: Plan, call: Call | None, scale: Scale) -> Plan:
    """Plan the formula that `informing` reads. Scores with the same basis share one."""
    return _planned(plan, call, scale.basis.rows, "scored" if scale.skips_nulls else "labelled")


@lru_cache(maxsize=512)
def _planned(plan: Plan, call: Call | None, rows: Any, scope: Scope) -> Plan:
    return plan.beside(partial(_weights, plan, call, rows, scope))


def _weights(
    plan: Plan, call: Call | None, rows: Any, scope: Scope, groups: Groups[Any]
) -> Mapping[str, Any]:
    if rows is None:
        sides = groups.weight(scope)[:, None]
    elif callable(rows):
        sides = rows(groups, call.options if call else {})
    else:
        fields = plan.formula(groups)
        sides = np.nan_to_num(sum(fields[name] for name in rows))[:, None]
    overall = {}
    if groups.rows.is_weighted:
        overall = {"count": groups.count(scope), "weight": groups.weight(scope)}
    return {"sides": _Matrix(sides), **overall}


class _Matrix:
    """A field that is no column. Planning asks each field for one, and gets a blank."""

    def __init__(self, values: Array) -> None:
        self.values = values

    def __call__(self) -> pl.Series:
        return pl.Series(dtype=pl.Float64)


def informing(tallies: Tallies, plan: Plan, basis: Basis) -> Informing:
    fields: Any = tallies.result(plan)
    overall = np.column_stack([fields["count"], fields["weight"]]) if "count" in fields else None
    return Informing(fields["sides"].values.astype(float, copy=False), overall, basis.pools_classes)
