"""A metric with its options, as plain data and as an expression that carries that data."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import polars as pl

from polars_eval.expressions import json_options
from polars_eval.expressions.catalogue import METRICS, UNLISTED, Metric
from polars_eval.expressions.custom import custom_metric
from polars_eval.expressions.lowering import lower
from polars_eval.expressions.polars_behaviour import Typed, exact_types, with_dtypes
from polars_eval.inputs.class_codes import StatedThreshold
from polars_eval.inputs.rows import Definition
from polars_eval.support.errors import Blame, InputError
from polars_eval.tallies.plan import Plan

TAG = "polars_eval: this literal carries a metric and its options to the frame methods. "
"""Starts the literal that holds a call's JSON. Polars shows a literal's first words in errors."""


class Call:
    """A metric, its options, and its `roles`: the parameters that were given columns.

    `json` says all of that, and is the only form in which a call travels.
    """

    def __init__(self, text: str) -> None:
        self.json, fields = text, json.loads(text)
        self.options = {name: json_options.decoded(v) for name, v in fields["options"].items()}
        self.roles: tuple[str, ...] = tuple(fields["roles"])
        if type(self.options.get("threshold")) in (int, float):
            self.options["threshold"] = StatedThreshold(self.options["threshold"])
        name, declared = fields["metric"], METRICS | UNLISTED
        self.metric = custom_metric(name, **self.options) if fields["custom"] else declared[name]
        self.inputs = self.define(self.roles).inputs  # Checks the options.

    @staticmethod
    def of(metric: Metric, options: Mapping[str, Any], roles: Sequence[str]) -> "Call":
        fields = {"metric": metric.name, "custom": metric.family == "custom", "roles": roles}
        try:
            written = {name: json_options.encoded(options[name]) for name in sorted(options)}
        except TypeError as error:
            with Blame(metric.name):
                metric.define(**{role: role for role in roles}, **options)  # It may know the fix.
                raise InputError(f"{error}. Pass options as plain Python values.") from None
        return parse(json.dumps(fields | {"options": written}))

    def __reduce__(self) -> tuple[Any, ...]:
        return parse, (self.json,)

    def define(self, keys: Sequence[str]) -> Definition:
        """Define the metric over columns with the given keys, one for each role."""
        with Blame(self.metric.name):
            return self.metric.define(**dict(zip(self.roles, keys, strict=True)), **self.options)

    def plan(self, keys: Sequence[str], typed: Typed) -> Plan:
        """Plan the metric over inputs that batches will hold under the given keys."""
        columns = tuple((name_of(expr), dtype) for expr, dtype in typed)
        return _plan(self, tuple(keys), columns, exact_types(dtype for _, dtype in typed))

    def expression(self, inputs: Sequence[pl.Expr]) -> pl.Expr:
        """Give the metric of some columns. The tag lets `find_metric` recognise it."""
        tagged = with_dtypes([*inputs, pl.lit(TAG + self.json)], partial(_lower, self))
        return tagged.name.suffix(f"_{self.metric.name}")


@lru_cache(maxsize=512)
def parse(text: str) -> Call:
    return Call(text)


@lru_cache(maxsize=512)
def _plan(
    call: Call,
    keys: tuple[str, ...],
    columns: tuple[tuple[str, pl.DataType], ...],
    exact: tuple[object, ...],
) -> Plan:
    recipe = _plan, (call, keys, columns, exact)
    return Plan(call.metric.name, call.define(keys), dict(zip(keys, columns, strict=True)), recipe)


def _lower(call: Call, typed: Typed) -> pl.Expr:
    inputs = typed[:-1]  # The last is the tag.
    return lower(call.plan(call.roles, inputs), inputs)


def name_of(expr: pl.Expr) -> str:
    name = expr.meta.output_name(raise_if_undetermined=False)
    return str(expr) if name is None else name
