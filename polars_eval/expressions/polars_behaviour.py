"""Everything that relies on what Polars does, rather than on what it documents as stable.

Each reliance has a test in `tests/expressions/test_polars_behaviour.py`, which fails by name when
a new Polars behaves otherwise.
"""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from functools import partial
from threading import Event

import polars as pl
from polars.io.plugins import register_io_source

from polars_eval.support.batches import frame_batches, is_one_batch
from polars_eval.support.threads import Worker, cancel_on, parallel_map

Typed = Sequence[tuple[pl.Expr, pl.DataType]]
Batch = dict[str, pl.Series]

# Running functions in a query

_WIDE = pl.struct(wide=pl.lit(None, pl.Array(pl.Int64, 64))).struct.with_fields(pl.field("wide"))
"""An unused input. The streaming group-by cuts its first batch into a hundred slivers, and calls a
row function on each, unless the function's inputs are wider in bytes than its results. It cannot
see through `with_fields` that this one is a constant."""

KEEP_IN_PLACE = pl.lit(False).first()
"""An unused input that is an aggregate. It forbids those slivers outright. Under `over`, it stops
Polars from copying each group's aggregates to all of its rows before they are finished."""


def with_dtypes(inputs: Sequence[pl.Expr], build: Callable[[Typed], pl.Expr]) -> pl.Expr:
    """Build an expression when the query is planned, once for each column of a selector."""
    return pl.pipe_with_dtype(inputs, build)


def each_of(*constants: float, dtype: pl.DataType | None = None) -> pl.Expr:
    """Give constants as one expression with several outputs, as a selector has.

    Under `with_dtypes`, Polars runs a row function again for each place where it is written. The
    outputs of one expression share a single run, in a streaming group-by.
    """
    fields = (pl.lit(constant, dtype).alias(str(at)) for at, constant in enumerate(constants))
    return pl.struct(fields).struct.unnest()


def side_by_side(aggregations: pl.Expr) -> pl.Expr:
    """Join the outputs of an expression with `each_of` into one Array."""
    return pl.concat_arr(aggregations)


def map_batches(
    inputs: Mapping[str, pl.Expr],
    function: Callable[[list[Batch]], pl.Series],
    dtype: pl.DataType,
    *steering: pl.Expr,
) -> pl.Expr:
    """Apply an elementwise function to rows, which it gets as one or more batches.

    The streaming engine hands over a batch at a time. The in-memory one hands over whole columns
    on one thread, so those are cut up for the function to share out.
    """
    apply = partial(_on_batches, tuple(inputs), function, dtype)
    return pl.map_batches([*inputs.values(), *steering], apply, dtype, is_elementwise=True)


def _on_batches(
    keys: Sequence[str],
    function: Callable[[list[Batch]], pl.Series],
    dtype: pl.DataType,
    columns: Sequence[pl.Series],
    **_: object,
) -> pl.Series:
    columns = columns[: len(keys)]
    heights = set(map(len, columns))
    height = max(heights - {1}, default=1)
    if not height:
        return pl.Series(dtype=dtype)
    if len(heights) > 1:  # A literal or an aggregate arrives as one value.
        columns = [c.new_from_index(0, height) if len(c) == 1 else c for c in columns]
    whole = dict(zip(keys, columns, strict=True))
    if is_one_batch(height) or len(heights - {1}) > 1:
        return function([whole])
    return function([batch.to_dict() for batch in frame_batches([pl.DataFrame(whole)])])


def map_rows(
    inputs: Mapping[str, pl.Expr],
    function: Callable[[Batch], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    """Apply an elementwise function to each batch of the inputs, for aggregations to read."""
    # The streaming engine of Polars 2.0 makes `_WIDE` as long as the frame.
    steering = [_WIDE] if have_one_value_per_row(inputs.values()) else []
    return map_batches(inputs, partial(_on_each, function), dtype, *steering)


def _on_each(function: Callable[[Batch], pl.Series], batches: list[Batch]) -> pl.Series:
    if len(batches) == 1:
        return function(batches[0])
    return pl.concat(list(parallel_map(function, batches)), rechunk=False)


def map_groups(
    aggregates: Sequence[pl.Expr],
    function: Callable[[Sequence[pl.Series]], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    """Finish aggregates. Being elementwise, the function is called once for many groups."""
    apply = partial(_on_groups, function, dtype)
    return pl.map_batches([*aggregates, KEEP_IN_PLACE], apply, dtype, is_elementwise=True)


def _on_groups(
    function: Callable[[Sequence[pl.Series]], pl.Series],
    dtype: pl.DataType,
    columns: Sequence[pl.Series],
    **_: object,
) -> pl.Series:
    return function(columns[:-1]) if len(columns[0]) else pl.Series(dtype=dtype)


def build_on_collect(
    build: Callable[[], pl.DataFrame | pl.LazyFrame],
    schema: pl.Schema,
    name: str,
    detail: str | None = None,
) -> pl.LazyFrame:
    """Give a LazyFrame that builds a frame anew at each `collect`, and streams its rows.

    Ctrl-C stops the building, and `explain` shows only `name` and `detail`.
    """
    source = partial(_source, build, schema)
    return register_io_source(source, schema=schema, explain_name=name, explain_detail=detail)


def _source(
    build: Callable[[], pl.DataFrame | pl.LazyFrame],
    schema: pl.Schema,
    columns: list[str] | None,
    predicate: pl.Expr | None,
    rows: int | None,
    _batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    def pushed_down(frame: pl.DataFrame | pl.LazyFrame) -> pl.LazyFrame:
        query = frame.lazy() if rows is None else frame.lazy().head(rows)
        query = query if predicate is None else query.filter(predicate)
        return query if columns is None else query.select(pl.selectors.by_name(columns))

    cancelled, worker = Event(), Worker()
    try:
        worker.submit(cancel_on, cancelled)
        built = worker.submit(lambda _: build(), None)
        # Polars can stop a source only between its batches, so empty ones are sent meanwhile.
        while wait([built], timeout=0.1).not_done:
            yield pl.DataFrame(
                schema={n: schema[n] for n in (schema if columns is None else columns)}
            )
    finally:
        try:
            cancelled.set()
        except KeyboardInterrupt:  # Polars raises its own, and Python's lands here.
            cancelled.set()
        worker.close()
    if isinstance(frame := built.result(), pl.DataFrame):
        yield pushed_down(frame).collect(engine="in-memory")
    else:
        yield from pushed_down(frame).collect_batches(engine="streaming")


# Looking inside expressions


def arguments(expr: pl.Expr) -> list[pl.Expr]:
    """Give the inputs of an expression's last step, in order. Polars lists them last to first."""
    return expr.meta.pop()[::-1]


def waits_for_types(expr: pl.Expr) -> bool:
    """Say whether an expression's last step is `with_dtypes`."""
    text = str(expr)  # Polars writes it as a method where it has just one input.
    is_function = text.startswith("pipe_with_dtype([") and text.endswith("])")
    return is_function or text.endswith(".pipe_with_dtype()")


def last_step(expr: pl.Expr) -> str:
    """Give Polars' own name for an expression's last step, such as "Filter" or "Shift"."""
    try:
        node = json.loads(expr.meta.serialize(format="json"))
    except pl.exceptions.PolarsError:  # It holds a function that cannot be serialised.
        return ""
    node = node["Function"]["function"] if isinstance(node, dict) and "Function" in node else node
    return str(next(iter(node)) if isinstance(node, dict) else node)


def replaced(expr: pl.Expr, pairs: Iterable[tuple[pl.Expr, pl.Expr]], most: int = -1) -> pl.Expr:
    """Swap parts of an expression for others: everywhere, or in the first `most` places.

    Polars has no method for this, but a part's serialised bytes stand unchanged in the whole's.
    """
    whole = expr.meta.serialize()
    swaps = [(old.meta.serialize(), new.meta.serialize()) for old, new in pairs]
    for old, new in sorted(swaps, key=lambda swap: -len(swap[0])):  # One may hold another.
        whole = whole.replace(old, new, most)
    return pl.Expr.deserialize(io.BytesIO(whole))


def is_rowwise(expr: pl.Expr) -> bool:
    """Say whether an expression is known to give one value per row, from that row alone."""
    meta = expr.meta
    if meta.has_multiple_outputs():  # Polars 2.0 panics on a `struct.unnest` that is not planned.
        return False
    try:
        is_one_each = meta.is_length_preserving() or meta.is_scalar()
        is_separable = is_one_each and meta.is_row_separable() and not _sees_other_rows(expr)
        return meta.is_literal() or is_separable
    except pl.exceptions.PolarsError:  # It waits for types, as a metric does.
        return False


def have_one_value_per_row(inputs: Iterable[pl.Expr]) -> bool:
    """Say whether inputs are known to be as long as `pl.len()`, once lone values are repeated."""
    try:
        columns = [each for each in inputs if not each.meta.is_scalar()]
        return bool(columns) and all(each.meta.is_length_preserving() for each in columns)
    except pl.exceptions.PolarsError:  # Polars cannot tell without types, as for `map_batches`.
        return False


def _sees_other_rows(expr: pl.Expr) -> bool:
    """Find an aggregate, or a step such as `shift`, at any depth.

    Before 2.2, Polars takes `x - x.mean()` and `when(y).then(x.shift())` for row-separable.
    """
    inputs = arguments(expr)
    reads_rows = not inputs or not all(each.meta.is_scalar() for each in inputs)
    is_aggregate = reads_rows and expr.meta.is_scalar() and not expr.meta.is_literal()
    sees_neighbours = expr.meta.is_length_preserving() and not expr.meta.is_row_separable()
    return is_aggregate or sees_neighbours or any(map(_sees_other_rows, inputs))


def exact_types(dtypes: Iterable[pl.DataType]) -> tuple[object, ...]:
    """Give a key for a cache. Structs compare equal whatever the order of their fields."""
    return tuple((dtype, str(dtype)) if dtype.is_nested() else dtype for dtype in dtypes)
