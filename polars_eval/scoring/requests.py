"""Work out what the expressions given to a frame method ask for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from polars_eval.expressions.calls import name_of
from polars_eval.expressions.catalogue import Scale
from polars_eval.expressions.inspection import Found, calls_in, columns_read, find_metric, rebuilt
from polars_eval.expressions.polars_behaviour import (
    arguments,
    is_rowwise,
    replaced,
    waits_for_types,
)
from polars_eval.scoring.columns import Keys, aggregate_type, dtypes_of, expand, names_of, planned
from polars_eval.support.errors import InputError

Metrics: TypeAlias = pl.Expr | Iterable[pl.Expr]


@dataclass(frozen=True, eq=False)
class Aggregate:
    """One value for each group: a `metric`, which is tallied, or else what Polars aggregates."""

    expr: pl.Expr
    dtype: pl.DataType
    metric: Found | None = None
    where: pl.Expr | None = None
    """The rows that it sees, if it is no metric and must not see them all."""

    @classmethod
    def of_metric(cls, schema: pl.Schema, metric: Found) -> "Aggregate":
        call, inputs, field = metric
        typed = list(zip(inputs, dtypes_of(schema, inputs), strict=True))
        dtype = call.plan(call.roles, typed).dtype
        if field is not None:
            dtype = pl.Schema(dtype.to_schema())[field]  # type: ignore[attr-defined]
        return cls(rebuilt(metric), dtype, metric)

    def scale(self, field: str | None = None) -> Scale | None:
        """Say how to read its value or a field of that, or None if that field is no score."""
        if self.metric is None:
            return Scale()
        declared = self.metric.call.metric
        if self.metric.field is not None:
            return declared.fields[self.metric.field] or Scale()
        return declared.scale if field is None else declared.fields[field]

    def picked(self, result: pl.Series) -> pl.Series:
        """Give its column, from that of its metric's plan."""
        field = self.metric and self.metric.field
        return result.struct.field(field) if field else result


@dataclass(frozen=True, eq=False)
class Request:
    """One output of one expression: an aggregate, or `arithmetic` on several."""

    name: str
    dtype: pl.DataType
    is_named: bool
    """Whether the caller chose the name."""
    aggregates: Sequence[Aggregate]
    arithmetic: pl.Expr | None = None
    """An elementwise expression, whose columns stand for the aggregates."""

    @property
    def metric(self) -> Found | None:
        """The metric that it is, if it is one and no more."""
        return self.aggregates[0].metric if self.arithmetic is None else None

    @property
    def expr(self) -> pl.Expr:
        """The whole aggregation, for Polars to run."""
        exprs = [each.expr for each in self.aggregates]
        if self.arithmetic is None:
            return exprs[0].alias(self.name)
        columns = map(pl.col, stand_ins(len(exprs)))
        return replaced(self.arithmetic, zip(columns, exprs, strict=True)).alias(self.name)

    def column(self, values: Mapping[Aggregate, pl.Series]) -> pl.Series:
        """Give its value for each group, from those of its aggregates."""
        columns = [values[each] for each in self.aggregates]
        if self.arithmetic is None:
            return columns[0]
        frame = pl.DataFrame(dict(zip(stand_ins(len(columns)), columns, strict=True)))
        return frame.select(self.arithmetic).to_series()

    def is_bundle(self) -> bool:
        return isinstance(self.dtype, pl.Struct)

    def scale(self, field: str | None) -> Scale | None:
        """Say how to read the result or a field of it, or None if that field is no score."""
        return self.aggregates[0].scale(field) if self.metric else Scale()


def stand_ins(count: int) -> list[str]:
    """Name the columns that stand for a request's aggregates in its arithmetic."""
    return [f"<aggregate {position}>" for position in range(count)]


def aggregates_of(requests: Iterable[Request]) -> list[Aggregate]:
    """List the aggregates of some requests, each once."""
    return list(dict.fromkeys(each for request in requests for each in request.aggregates))


def resolve(
    schema: pl.Schema, metrics: Sequence[Metrics], named: Mapping[str, pl.Expr], keys: Keys = ()
) -> list[Request]:
    """Give a request for each output of the positional and the keyword expressions."""
    given = with_keywords(metrics, named)
    return [each for keyword, expr in given for each in requests_of(schema, expr, keyword, keys)]


def requests_of(schema: pl.Schema, expr: pl.Expr, keyword: str | None, keys: Keys) -> list[Request]:
    """Give a request for each output of one expression."""
    if found := find_metric(expr):
        return list(_of_metric(schema, expr, found, keyword, keys))
    requests = _of_arithmetic(schema, expr, keys) or _of_any(schema, expr, keys)
    if keyword is None:
        return requests
    names = [keyword] if len(requests) == 1 else [f"{keyword}_{each.name}" for each in requests]
    return [replace(r, name=name, is_named=True) for r, name in zip(requests, names, strict=True)]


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


def _each_column(schema: pl.Schema, found: Found, keys: Keys) -> list[Aggregate]:
    """Give a metric once for each column of the selectors among its inputs."""
    choices = [expand(schema, column, keys) for column in found.inputs]
    if not all(choices):
        name = found.call.metric.name
        raise InputError(f"{name}: its selector matches none of {schema.names()}.")
    return [Aggregate.of_metric(schema, found._replace(inputs=each)) for each in _zipped(choices)]


def _zipped(choices: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Pair up lists as Polars pairs selectors: a list of one goes with each item of the others."""
    outputs = max(map(len, choices))
    if any(len(each) not in (1, outputs) for each in choices):
        raise InputError(
            f"One expression selects {sorted(set(map(len, choices)))} columns in different places. "
            "Select one column, or equally many in each place."
        )
    return [[each[position % len(each)] for each in choices] for position in range(outputs)]


def _of_metric(
    schema: pl.Schema, expr: pl.Expr, found: Found, keyword: str | None, keys: Keys
) -> Iterator[Request]:
    aggregates, field = _each_column(schema, found, keys), found.field
    # Polars would give the same field of several bundles one name.
    is_ours_to_name = keyword is not None or (field is not None and len(aggregates) > 1)
    names = [] if is_ours_to_name else names_of(schema, expr, keys)
    for position, aggregate in enumerate(aggregates):
        assert aggregate.metric is not None
        source = name_of(aggregate.metric.inputs[0])
        if keyword is not None:
            name = keyword if len(aggregates) == 1 else f"{keyword}_{source}"
        else:
            name = names[position] if names else f"{source}_{field}"
        is_named = keyword is not None or name != (field or f"{source}_{found.call.metric.name}")
        yield Request(name, aggregate.dtype, is_named, [aggregate])


def _of_any(schema: pl.Schema, expr: pl.Expr, keys: Keys) -> list[Request]:
    """Leave an expression to Polars, whole."""
    requests = []
    for output in expand(schema, expr, keys):
        aggregate = Aggregate(output, aggregate_type(schema, output))
        is_named = not output.meta.eq(output.meta.undo_aliases())
        requests.append(
            Request(names_of(schema, output, ())[0], aggregate.dtype, is_named, [aggregate])
        )
    return requests


def _of_arithmetic(schema: pl.Schema, expr: pl.Expr, keys: Keys) -> list[Request]:
    """Take apart an expression such as `mae * 100`, so that its metrics can be tallied.

    Gives nothing unless it holds a metric, and does only elementwise work on aggregates.
    """
    operands = (
        list({each.meta: each for each in _operands(expr)}.values()) if calls_in(expr) else []
    )
    if not any(map(find_metric, operands)):
        return []
    names = stand_ins(len(operands))
    try:
        arithmetic = replaced(expr, zip(operands, map(pl.col, names), strict=True))
        choices = [_outputs_of(schema, operand, keys) for operand in operands]
    except pl.exceptions.PolarsError:  # It cannot be serialised, or a part cannot stand alone.
        return []
    read = columns_read([arithmetic])
    if not all(choices) or (read is not None and not set(read) <= set(names)):
        return []
    found = []
    for aggregates in _zipped(choices):
        its_schema = pl.Schema(zip(names, (each.dtype for each in aggregates), strict=True))
        for output in expand(its_schema, arithmetic):
            if not is_rowwise(output):
                return []
            found.append((aggregates, output, dtypes_of(its_schema, [output])[0]))
    wholes = _of_any(schema, expr, keys)  # Polars names the outputs.
    if len(wholes) != len(found):
        return []
    return [
        Request(whole.name, dtype, whole.is_named, aggregates, output)
        for whole, (aggregates, output, dtype) in zip(wholes, found, strict=True)
    ]


def _operands(expr: pl.Expr) -> Iterator[pl.Expr]:
    """Give an expression's metrics, and its largest parts that hold none and read rows."""
    if find_metric(expr) or waits_for_types(expr):
        yield expr
    elif calls_in(expr):
        for argument in arguments(expr):
            yield from _operands(argument)
    elif columns_read([expr]) != [] or not is_rowwise(expr):
        yield expr


def _outputs_of(schema: pl.Schema, operand: pl.Expr, keys: Keys) -> list[Aggregate]:
    """Give the outputs of an operand, or none if it is no aggregation."""
    if found := find_metric(operand):
        return _each_column(schema, found, keys)
    if not all(each.meta.is_scalar() for each in planned(schema, operand, keys)):
        return []
    return [request.aggregates[0] for request in _of_any(schema, operand, keys)]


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
