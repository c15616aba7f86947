"""A metric as Polars' own aggregations, for tallies that have such a form."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_eval.expressions import variance
from polars_eval.expressions.polars_behaviour import map_groups
from polars_eval.expressions.term_columns import Computed, TermColumns, Translated
from polars_eval.inputs.rows import Term, weighted
from polars_eval.support.errors import Blame
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Maximum, Mean, Moments, Tally, Total
from polars_eval.tallies.ordered import Median
from polars_eval.tallies.plan import Plan


class _Part(NamedTuple):
    """The aggregations for some tallies, and how to read the tallies' values from them."""

    tallies: Sequence[Tally]
    exprs: Sequence[pl.Expr]
    read: Callable[..., Sequence[Array]]


def can_aggregate(plan: Plan, translated: Sequence[Tally]) -> bool:
    """Say whether Polars can aggregate every tally. It has no weighted variance or median."""
    sums = (Total, Mean, Maximum)
    if plan.rows.is_weighted:
        return all(isinstance(tally, sums) for tally in plan.tallies)
    return all(
        isinstance(tally, (*sums, Moments)) or (isinstance(tally, Median) and tally in translated)
        for tally in plan.tallies
    )


def aggregated(plan: Plan, inputs: Mapping[str, pl.Expr], translated: Sequence[Tally]) -> pl.Expr:
    """Lower a plan. The terms of the `translated` tallies are computed by Polars too."""
    others = [tally for tally in plan.tallies if tally not in translated]
    native, computed = Translated(plan, inputs), Computed(plan, inputs, others)
    parts = [*_parts(plan, native, translated), *_parts(plan, computed, others)]
    exprs = [expr for part in parts for expr in part.exprs]
    checks = native.checks(translated)

    def finish(columns: Sequence[pl.Series]) -> pl.Series:
        with Blame(plan.name):
            checks.enforce(columns[: len(exprs)], columns[len(exprs) :])
        remaining = iter(columns)
        values: dict[Tally, Array] = {}
        for tallies, its_exprs, read in parts:
            values.update(zip(tallies, read(*(next(remaining) for _ in its_exprs)), strict=False))
        return plan.finish(computed.store.vocabulary, len(columns[0]), values.__getitem__)

    aggregates = [*exprs, *checks.witnesses]
    is_cheap = len(aggregates) == 1 and plan.dtype == pl.Float64
    return map_groups(aggregates, finish, plan.dtype, is_cheap=is_cheap)


def _parts(plan: Plan, columns: TermColumns, tallies: Sequence[Tally]) -> Iterator[_Part]:
    counted = []
    for tally in tallies:
        term, weights = tally.terms[0], tally.terms[-1]
        in_scope = partial(columns.in_scope, term, *weights.options[:1])
        if isinstance(tally, Mean) and plan.rows.is_weighted:
            terms = Term(weighted, (term, *weights.options)), weights
            yield _Part([tally], [columns.numbers(each).sum() for each in terms], _sums)
        elif isinstance(tally, Mean):
            yield _Part([tally], [in_scope().mean()], _mean)
        elif isinstance(tally, Median):
            yield _Part([tally], [in_scope().median()], _numbers)
        elif isinstance(tally, Moments):
            yield _Part([tally], variance.aggregations(in_scope()), _moments)
        elif isinstance(tally, Maximum):
            yield _Part([tally], [columns.numbers(term).max()], _maximum)
        elif plan.rows[term].dtype == bool:
            counted.append(tally)
        else:
            yield _Part([tally], [columns.numbers(term).sum()], _numbers)
    if counted:
        # A count of flags wraps past 4 billion rows, where `pl.len` raises.
        exprs = [pl.len(), *columns.counts([tally.terms[0] for tally in counted])]
        yield _Part(counted, exprs, lambda _, *sums: columns.read_counts(sums))


def _numbers(numbers: pl.Series) -> list[Array]:
    return [numbers.to_numpy()]


def _sums(totals: pl.Series, weights: pl.Series) -> list[Array]:
    return [np.column_stack([totals.to_numpy(), weights.to_numpy()])]


def _mean(means: pl.Series) -> list[Array]:
    sums = np.ones((2, len(means)))
    sums[0] = means.to_numpy()
    return [sums.T]


def _maximum(maxima: pl.Series) -> list[Array]:
    return [np.fmax(maxima.to_numpy(), -np.inf)]


def _moments(*results: pl.Series) -> list[Array]:
    moments = np.ones((4, len(results[0])))
    moments[3] = variance.from_aggregations(*results)
    return [moments.T]
