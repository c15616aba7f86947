"""A metric as Polars' own aggregations of its terms, which stream in a plain `group_by`.

Each batch is read by itself, so these terms must not depend on the codes of classes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions import sums, variance
from polars_eval.expressions.polars_behaviour import (
    Batch,
    have_one_value_per_row,
    map_groups,
    map_rows,
)
from polars_eval.inputs.rows import Rows, Scope, Term, row_weights, weighted
from polars_eval.support import buffers
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Maximum, Mean, Moments, Total
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.tally import Summary, Tally


class _Step(NamedTuple):
    """Some aggregations, and the function that reads the states of some tallies from them."""

    tallies: Sequence[Tally]
    aggregations: Sequence[pl.Expr]
    read: Callable[..., Sequence[Array]]


def can_aggregate(plan: Plan) -> bool:
    """Say whether Polars can aggregate every tally. It has no weighted variance."""
    kinds = (Total, Mean, Maximum, *(() if plan.rows.is_weighted else (Moments,)))
    return all(isinstance(tally, kinds) for tally in plan.tallies)


def aggregated(plan: Plan, inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    steps = list(_steps(plan, inputs))
    reads = [(tallies, len(aggregations), read) for tallies, aggregations, read in steps]
    aggregations = [each for step in steps for each in step.aggregations]
    return map_groups(aggregations, partial(_finish, plan, reads), plan.dtype)


def _finish(
    plan: Plan,
    reads: Sequence[tuple[Sequence[Tally], int, Callable[..., Sequence[Array]]]],
    columns: Sequence[pl.Series],
) -> pl.Series:
    states: dict[Summary, Array] = {}
    start = 0
    with Blame(plan.name), np.errstate(all="ignore"):
        for tallies, width, read in reads:
            states.update(zip(tallies, read(*columns[start : start + width]), strict=False))
            start += width
    return plan.finish(plan.rows.vocabulary, len(columns[0]), states.__getitem__)


def _steps(plan: Plan, inputs: Mapping[str, pl.Expr]) -> Iterator[_Step]:
    def column(term: Term, scope: Scope | None, form: sums.Form = sums.as_they_are) -> pl.Expr:
        """Give a term as Float64. With a scope, it is null on the rows outside that."""
        return map_rows(inputs, partial(_numbers, plan, term, scope, form), pl.Float64())

    def length(values: pl.Expr) -> pl.Expr:
        """Count a group's values, which a step such as `explode` makes differ from its rows."""
        return pl.len() if have_one_value_per_row(inputs.values()) else values.len()

    def added(term: Term, scope: Scope | None = None) -> list[pl.Expr]:
        """Give the aggregations for a term's sum or, with a scope, its mean."""
        are_small = plan.rows.has_small_terms and not plan.rows.is_weighted
        how: Any = "mean" if scope else "sum"
        rows = length(column(term, scope))
        return sums.of_numbers(partial(column, term, scope), how, rows, are_small=are_small)

    if plan.learns_classes:  # Each batch takes a List belief's length from its own first row.
        lengths = column(Term(_belief_length), "scored")
        yield _Step([], [lengths.min(), lengths.max()], _require_one_length)
    flags: dict[Tally, list[Term]] = {}
    for tally in plan.tallies:
        term, weights = tally.terms[0], tally.terms[-1]
        scope: Any = weights.options[0] if weights.function is row_weights else None
        parts = [Term(weighted, (term, scope)), weights] if isinstance(tally, Mean) else [term]
        if isinstance(tally, Moments):
            yield _Step([tally], variance.aggregations(column(term, scope)), _moments)
        elif isinstance(tally, Maximum):
            yield _Step([tally], [column(term, None).max()], _maximum)
        elif all(plan.rows[part].dtype == bool for part in parts):
            flags[tally] = parts
        elif isinstance(tally, Mean) and not plan.rows.is_weighted:
            yield _Step([tally], added(term, scope), _mean)
        else:
            aggregations = [each for part in parts for each in added(part)]
            read = partial(_totals, [_is_weight(plan, part) for part in parts])
            yield _Step([tally], aggregations, read)
    distinct = list(dict.fromkeys(part for parts in flags.values() for part in parts))
    if flags:
        fours = (distinct[start : start + 4] for start in range(0, len(distinct), 4))
        bits = [map_rows(inputs, partial(_bits, plan, four), pl.UInt8()) for four in fours]
        aggregations = [length(bits[0]), *map(sums.of_flags, bits)]
        places = [list(map(distinct.index, parts)) for parts in flags.values()]
        yield _Step(list(flags), aggregations, partial(_counts, places))


def _is_weight(plan: Plan, term: Term) -> bool:
    """Say whether a term is the weights themselves, of all rows or of flagged ones."""
    flags: Any = term.options[0]
    return term.function is row_weights or plan.rows[flags].dtype == bool


def _numbers(
    plan: Plan, term: Term, scope: Scope | None, form: sums.Form, batch: Batch
) -> pl.Series:
    with Blame(plan.name), np.errstate(all="ignore"):
        rows = plan.read(batch)
        values = form(rows[term].astype(float, copy=False))
        return buffers.with_nulls(values, rows.keep(scope) if scope else None)


def _bits(plan: Plan, flags: Sequence[Term], batch: Batch) -> pl.Series:
    with Blame(plan.name), np.errstate(all="ignore"):
        rows = plan.read(batch)
        return pl.Series(buffers.as_bits([rows[flag] for flag in flags]))


def _belief_length(rows: Rows[Any]) -> Array:
    return buffers.values(rows.column(rows.inputs.prediction).list.len())


def _require_one_length(shortest: pl.Series, longest: pl.Series) -> list[Array]:
    low, high = np.fmin.reduce(shortest.to_numpy()), np.fmax.reduce(longest.to_numpy())
    if low < high:
        raise InputError(
            f"a belief has {low:.0f} entries where {high:.0f} probabilities are expected. "
            "Give every row one for each class."
        )
    return []


def _state(cells: Sequence[Array]) -> Array:
    """Lay out a `Total`'s one cell, or a `Mean`'s two."""
    return cells[0] if len(cells) == 1 else np.column_stack(cells)


def _totals(are_weights: Sequence[bool], *results: pl.Series) -> list[Array]:
    width = len(results) // len(are_weights)
    parts = zip(range(0, len(results), width), are_weights, strict=True)
    return [_state([sums.mended(results[at : at + width], are_weights=flag) for at, flag in parts])]


def _counts(places: Sequence[Sequence[int]], *results: pl.Series) -> list[Array]:
    counts = sums.counts(*results)
    return [_state([counts[place] for place in its_places]) for its_places in places]


def _mean(*results: pl.Series) -> list[Array]:
    means = sums.mended(results)
    return [_state([means, np.ones(len(means))])]


def _maximum(maxima: pl.Series) -> list[Array]:
    return [np.fmax(maxima.to_numpy(), -np.inf)]


def _moments(*results: pl.Series) -> list[Array]:
    moments = np.ones((4, len(results[0])))  # With a weight of 1, the squares are the variance.
    moments[3] = variance.from_aggregations(*results)
    return [moments.T]
