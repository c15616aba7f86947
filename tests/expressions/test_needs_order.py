"""The catalogue's `needs_order` says just which metrics hold rows with their default options."""

import pytest

from polars_eval.expressions.catalogue import METRICS
from polars_eval.expressions.inspection import find_metric
from polars_eval.tallies.ordered import KeptRows
from tests.catalogue_cases import CASES, sample

FRAME = sample(8).lazy()


def holds_rows(case):
    call, inputs, _ = find_metric(case.expression())
    typed = [(expr, FRAME.select(expr).collect_schema().dtypes()[0]) for expr in inputs]
    plan = call.plan(call.roles, typed)
    return any(isinstance(tally, KeptRows) for tally in plan.tallies)


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_needs_order_just_if_some_kind_of_prediction_holds_rows(name):
    assert METRICS[name].needs_order == any(holds_rows(c) for c in CASES if c.name == name)
