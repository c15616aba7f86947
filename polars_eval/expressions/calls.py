"""Expressions that carry their metric's definition, and finding it in them again.

This is the only module that uses `pl.pipe_with_dtype`, which Polars marks as unstable.
"""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple

import polars as pl

from polars_eval.expressions.catalogue import Metric
from polars_eval.expressions.lowering import lower
from polars_eval.inputs.rows import Definition
from polars_eval.support.errors import Blame
from polars_eval.tallies.plan import Plan

# Polars shows the start of a literal in its errors, so a tag starts with words.
_MARK = b"polars_eval: this literal carries a metric and its options to the frame methods."

Typed = Sequence[tuple[pl.Expr, pl.DataType]]

_SEPARATOR: ContextVar[tuple[pl.Expr, pl.DataType] | None] = ContextVar("separator", default=None)


def with_dtypes(inputs: Sequence[pl.Expr], build: Callable[[Typed], pl.Expr]) -> pl.Expr:
    """Build an expression when the query is planned, once for each column of a selector."""
    return pl.pipe_with_dtype(inputs, build)


class Call(NamedTuple):
    """A metric with its options, and the parameters that were given columns."""

    metric: Metric
    options: Mapping[str, Any]
    roles: tuple[str, ...]

    def define(self, keys: Sequence[str]) -> Definition:
        """Define the metric over columns with the given keys, one for each role."""
        with Blame(self.metric.name):
            return self.metric.define(**dict(zip(self.roles, keys, strict=True)), **self.options)

    def tag(self) -> bytes:
        return _MARK + pickle.dumps(self)

    def expression(self, inputs: Sequence[pl.Expr]) -> pl.Expr:
        tag = self.tag()
        _definition(tag)  # Checks the options now, rather than when the query is planned.
        tagged = with_dtypes([*inputs, pl.lit(tag)], partial(_lower, tag))
        return tagged.name.suffix(f"_{self.metric.name}")


def _untag(tag: bytes) -> Call:
    call: Call = pickle.loads(tag.removeprefix(_MARK))
    return call


@lru_cache(maxsize=512)
def _definition(tag: bytes) -> tuple[Call, Definition]:
    call = _untag(tag)
    return call, call.define(call.roles)


def plan_of(tag: bytes, keys: Sequence[str], typed: Typed) -> Plan:
    """Plan a tagged metric over inputs that batches will hold under the given keys."""
    columns = tuple((name_of(expr), dtype) for expr, dtype in typed)
    # Structs compare equal whatever the order of their fields, which for a belief matters.
    spelled = "".join(str(dtype) for _, dtype in typed if dtype.is_nested())
    return _plan(tag, tuple(keys), columns, spelled)


@lru_cache(maxsize=512)
def _plan(
    tag: bytes, keys: tuple[str, ...], columns: tuple[tuple[str, pl.DataType], ...], _spelled: str
) -> Plan:
    call = _definition(tag)[0]
    return Plan(call.metric.name, call.define(keys), dict(zip(keys, columns, strict=True)))


@contextmanager
def separate_sequences(column: str, dtype: pl.DataType) -> Iterator[None]:
    """Add a column to the `within=` of every metric that this thread plans meanwhile.

    That reaches metrics deep inside other expressions, which cannot be rebuilt from outside.
    """
    token = _SEPARATOR.set((pl.col(column), dtype))
    try:
        yield
    finally:
        _SEPARATOR.reset(token)


def _separated(tag: bytes, typed: Typed) -> tuple[bytes, Typed]:
    call, separator = _definition(tag)[0], _SEPARATOR.get()
    if separator is None or "within" not in call.metric.define.__annotations__:
        return tag, typed
    inputs = dict(zip(call.roles, typed, strict=True))
    keys = {"separator": separator} | {role: inputs[role] for role in inputs.keys() & {"within"}}
    struct = pl.struct(expr.alias(name) for name, (expr, _) in keys.items())
    inputs["within"] = struct, pl.Struct({name: dtype for name, (_, dtype) in keys.items()})
    options = {name: value for name, value in call.options.items() if name != "within"}
    return Call(call.metric, options, tuple(inputs)).tag(), list(inputs.values())


def _lower(tag: bytes, typed: Typed) -> pl.Expr:
    tag, typed = _separated(tag, typed[:-1])
    roles = _definition(tag)[0].roles
    return lower(plan_of(tag, roles, typed), dict(zip(roles, typed, strict=True)))


def name_of(expr: pl.Expr) -> str:
    name = expr.meta.output_name(raise_if_undetermined=False)
    return str(expr) if name is None else name


class Found(NamedTuple):
    """The metric that an expression is, with its inputs and the field picked from it, if any."""

    call: Call
    inputs: list[pl.Expr]
    field: str | None


def find_metric(expr: pl.Expr) -> Found | None:
    """Find the metric under any renames and one `.struct.field`; anything else hides it."""
    field = None
    while children := expr.meta.pop():
        last, *others = children  # Polars gives the inputs last to first.
        if others:
            tag = _bytes_in(last) if last.meta.is_literal() and _waits_for_types(expr) else b""
            return Found(_untag(tag), others[::-1], field) if tag.startswith(_MARK) else None
        if not expr.meta.undo_aliases().meta.eq(last.meta.undo_aliases()):
            inner = find_metric(last) if field is None else None
            fields = inner.call.metric.fields if inner and inner.field is None else {}
            field = next((name for name in fields if last.struct.field(name).meta.eq(expr)), None)
            if field is None:
                return None
        expr = last
    return None


def _waits_for_types(expr: pl.Expr) -> bool:
    """Only here is a literal taken for a tag: elsewhere it may be data, never to be unpickled."""
    return str(expr).startswith("pipe_with_dtype([")


def _bytes_in(literal: pl.Expr) -> bytes:
    values = pl.select(literal).to_series()
    return (values.item() if values.dtype == pl.Binary and len(values) == 1 else None) or b""
