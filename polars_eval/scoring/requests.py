"""Work out what the expressions given to a frame method ask for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_eval.expressions.calls import (
    Call,
    Found,
    Typed,
    find_metric,
    name_of,
    plan_of,
    with_dtypes,
)
from polars_eval.expressions.catalogue import Scale
from polars_eval.expressions.declare import to_exprs
from polars_eval.expressions.lowering import prepare
from polars_eval.scoring.inspection import rebuilt
from polars_eval.support.errors import InputError, suggest
from polars_eval.support.types import Columns
from polars_eval.tallies.plan import Plan

Metrics: TypeAlias = pl.Expr | Iterable[pl.Expr]
Keys: TypeAlias = Sequence[pl.Expr]


class Request(NamedTuple):
    """One output of one expression. `call` is None unless it is a metric that can be tallied."""

    name: str
    expr: pl.Expr
    """The aggregation by itself, for Polars to run."""
    dtype: pl.DataType
    is_named: bool
    """Whether the caller chose the name."""
    call: Call | None = None
    inputs: Sequence[pl.Expr] = ()
    field: str | None = None

    def is_bundle(self) -> bool:
        return isinstance(self.dtype, pl.Struct)

    def scale(self, field: str | None) -> Scale | None:
        """Say how to read the result or a field of it, or None if that field is no score."""
        if self.call is None:
            return Scale()
        metric = self.call.metric
        if self.field is not None:
            return metric.fields[self.field] or Scale()
        return metric.scale if field is None else metric.fields[field]

    def with_inputs(self, inputs: Sequence[pl.Expr]) -> "Request":
        """Ask for the same metric of other columns."""
        assert self.call is not None
        expr = rebuilt(Found(self.call, list(inputs), self.field))
        return self._replace(expr=expr.alias(self.name), inputs=inputs)


def expand(schema: pl.Schema, columns: Columns | None, keys: Keys = ()) -> list[pl.Expr]:
    """Give an expression for each output, so that a selector becomes its columns, less the keys."""
    single: list[pl.Expr] = []
    for expr in to_exprs(columns):
        if expr.meta.is_column() and (name := name_of(expr)) not in schema:
            raise InputError(f"There is no column {name!r}. {suggest(name, schema)}")
        if not expr.meta.has_multiple_outputs():
            single.append(expr)
            continue
        single += _expansions(schema, expr, keys)
    return single


def _expansions(schema: pl.Schema, expr: pl.Expr, keys: Keys) -> list[pl.Expr]:
    """Have Polars expand an expression. The outputs may share a name, as in `y - col("a", "b")`."""
    found: list[pl.Expr] = []

    def note(typed: Typed) -> pl.Expr:
        found.append(typed[0][0])
        return pl.lit(0).alias(f"\0{len(found)}")

    _names_of(schema, with_dtypes([expr], note), keys)
    return found


def _names_of(schema: pl.Schema, expr: pl.Expr, keys: Keys) -> list[str]:
    """Name an expression's outputs as `agg` does, where selectors leave out the keys."""
    if not keys or not expr.meta.has_multiple_outputs():
        return schema_of(schema, [expr]).names()
    return _no_rows(schema).group_by(keys).agg(expr).collect_schema().names()[len(keys) :]


def _no_rows(schema: pl.Schema) -> pl.LazyFrame:
    # Building this frame costs more than asking it for types. The text tells field orders apart.
    return _cached_frame(tuple(schema.items()), str(schema))


@lru_cache(maxsize=16)
def _cached_frame(columns: tuple[tuple[str, pl.DataType], ...], _spelled: str) -> pl.LazyFrame:
    return pl.LazyFrame(schema=dict(columns))


def schema_of(schema: pl.Schema, exprs: Sequence[pl.Expr]) -> pl.Schema:
    return _no_rows(schema).select(exprs).collect_schema()


def resolve(
    schema: pl.Schema, metrics: Sequence[Metrics], named: Mapping[str, pl.Expr], keys: Keys = ()
) -> list[Request]:
    """Give a request for each output of the positional and the keyword expressions."""
    requests: list[Request] = []
    for keyword, expr in with_keywords(metrics, named):
        if found := find_metric(expr):
            requests += _ours(schema, expr, found, keyword, keys)
        else:
            requests += _others(schema, expr, keyword, keys)
    return requests


def with_keywords(
    metrics: Sequence[Metrics], named: Mapping[str, pl.Expr]
) -> list[tuple[str | None, pl.Expr]]:
    """Check and list the positional expressions, however they were nested, then the named ones."""
    lists: Iterable[Any] = (item if _is_collection(item) else [item] for item in metrics)
    given = [*((None, expr) for exprs in lists for expr in exprs), *named.items()]
    if not given:
        raise InputError('Give at least one metric, such as `pl.col("p").eval.brier("y")`.')
    for keyword, expr in given:
        if not isinstance(expr, pl.Expr):
            where = "A metric" if keyword is None else f"`{keyword}` is not an option here, so it"
            raise InputError(
                f'{where} must be an expression such as `pl.col("p").eval.brier("y")`, '
                f"got {expr!r:.60}."
            )
    return given


def _is_collection(item: object) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | pl.Expr)


def _ours(
    schema: pl.Schema, expr: pl.Expr, found: Found, keyword: str | None, keys: Keys
) -> Iterator[Request]:
    call, inputs, field = found
    choices = [expand(schema, column, keys) for column in inputs]
    outputs = max(map(len, choices)) if all(choices) else 0
    if not outputs:
        raise InputError(f"{call.metric.name}: its selector matches none of {schema.names()}.")
    # Polars would give the same field of several bundles one name.
    clashing = keyword is not None or (field is not None and outputs > 1)
    names = [] if clashing else _names_of(schema, expr, keys)
    for position in range(outputs):
        columns = [each[position % len(each)] for each in choices]
        source = name_of(columns[0])
        default = field or f"{source}_{call.metric.name}"
        if keyword is not None:
            name = keyword if outputs == 1 else f"{keyword}_{source}"
        elif names:
            name = names[position]
        else:
            name = f"{source}_{field}"
        chosen = keyword is not None or name != default
        request = Request(name, expr, pl.Null(), chosen, call, columns, field).with_inputs(columns)
        request = request._replace(dtype=schema_of(schema, [request.expr])[name])
        yield request if _can_tally(call, columns) else request._replace(call=None)


def _can_tally(call: Call, columns: Sequence[pl.Expr]) -> bool:
    """Say whether each input has the same values batch by batch as it has group by group."""
    aggregates = call.define(call.roles).inputs.per_sequence()
    pairs = zip(call.roles, columns, strict=True)
    return all(is_rowwise(column) for role, column in pairs if role not in aggregates)


def is_rowwise(expr: pl.Expr) -> bool:
    """Say whether each value is known to depend on its own row alone."""
    try:
        return (expr.meta.is_row_separable() or expr.meta.is_literal()) and not _aggregates(expr)
    except pl.exceptions.PolarsError:  # It waits for types, as a metric does.
        return False


def _aggregates(expr: pl.Expr) -> bool:
    """Find an aggregate at any depth: before 2.2, Polars takes `x - x.mean()` for row-separable."""
    inputs = expr.meta.pop()
    reads_rows = not inputs or not all(each.meta.is_scalar() for each in inputs)
    reduces = reads_rows and expr.meta.is_scalar() and not expr.meta.is_literal()
    return reduces or any(map(_aggregates, inputs))


def _others(schema: pl.Schema, expr: pl.Expr, keyword: str | None, keys: Keys) -> Iterator[Request]:
    outputs = expand(schema, expr, keys)
    for output in outputs:
        one_group = _no_rows(schema).group_by(pl.lit(0).alias("\0")).agg(output)
        name, dtype = list(one_group.collect_schema().items())[1]
        aliased = not output.meta.eq(output.meta.undo_aliases())
        if keyword is not None:
            name = keyword if len(outputs) == 1 else f"{keyword}_{name}"
        yield Request(name, output.alias(name), dtype, aliased or keyword is not None)


class Output(NamedTuple):
    """A column of `score`: a request's result, or one field of it."""

    name: str
    request: int
    field: str | None
    dtype: pl.DataType


def outputs(requests: Sequence[Request], keys: Iterable[str] = ()) -> list[Output]:
    """Name the columns of `score`. A bundle's fields get a prefix if it is named or not alone."""
    several = sum(request.is_bundle() for request in requests) > 1
    found = []
    for position, request in enumerate(requests):
        if isinstance(request.dtype, pl.Struct):
            prefix = f"{request.name}_" if several or request.is_named else ""
            fields = pl.Schema(request.dtype.to_schema()).items()
            found += [Output(prefix + name, position, name, dtype) for name, dtype in fields]
        else:
            found.append(Output(request.name, position, None, request.dtype))
    taken = set(keys)
    for output in found:
        if output.name in taken:
            raise InputError(
                f"Two columns would be named {output.name!r}. Name the metric, with a keyword "
                "or with `.alias`."
            )
        taken.add(output.name)
    return found


class TallySpec:
    """The columns to select for some requests, each once, and a plan for each request."""

    def __init__(self, schema: pl.Schema, keys: Keys, requests: Sequence[Request]):
        self.key_schema = schema_of(schema, keys)
        self.columns: dict[str, pl.Expr] = {}
        self.keys = [self._key_of(key) for key in keys]
        self.plans = [self._plan(schema, keys, request) for request in requests]

    def _key_of(self, expr: pl.Expr) -> str:
        key = next((key for key, known in self.columns.items() if known.meta.eq(expr)), None)
        key = key or f"column_{len(self.columns)}"
        self.columns[key] = expr
        return key

    def _plan(self, schema: pl.Schema, keys: Keys, request: Request) -> Plan:
        call = request.call
        assert call is not None
        named = [expr.alias(role) for role, expr in zip(call.roles, request.inputs, strict=True)]
        dtypes = schema_of(schema, named).dtypes()
        typed = dict(zip(call.roles, zip(request.inputs, dtypes, strict=True), strict=True))
        prepared = prepare(call.define(call.roles).inputs, typed, keys)
        columns = [self._key_of(expr) for expr in prepared.values()]
        return plan_of(call.tag(), columns, list(typed.values()))

    def select(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        if any(not column.meta.is_scalar() for column in self.columns.values()):
            return frame.select(**self.columns)
        return frame.select(**self.columns, row=pl.int_range(pl.len()))  # To keep the height.
