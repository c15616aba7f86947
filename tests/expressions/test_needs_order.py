"""The catalogue's `needs_order` says just which metrics hold rows with their default options."""

import pytest

from polars_eval.expressions.calls import find_metric
from polars_eval.expressions.catalogue import METRICS
from polars_eval.tallies.ordered import KeptRows
from polars_eval.tallies.plan import Plan
from tests.catalogue_cases import CASES, sample

FRAME = sample(8).lazy()


def holds_rows(case):
    call, inputs, _ = find_metric(case.expression())
    columns = {
        role: (role, FRAME.select(expr).collect_schema().dtypes()[0])
        for role, expr in zip(call.roles, inputs, strict=True)
    }
    plan = Plan(case.name, call.define(call.roles), columns)
    return any(isinstance(tally, KeptRows) for tally in plan.tallies)


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_needs_order_just_if_some_kind_of_prediction_holds_rows(name):
    assert METRICS[name].needs_order == any(holds_rows(c) for c in CASES if c.name == name)
