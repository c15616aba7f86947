"""The scores that some requests give, for each unit and for resamples of units."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import Scale
from polars_eval.expressions.inspection import calls_in
from polars_eval.inference.gathering import Gathering
from polars_eval.inference.units import UnitKeys
from polars_eval.inputs.rows import Inputs
from polars_eval.metrics.time.sequences import Timed
from polars_eval.scoring.requests import Aggregate, Request, aggregates_of, outputs
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array
from polars_eval.tallies import tally
from polars_eval.tallies.groups import Result
from polars_eval.tallies.plan import Plan, to_series
from polars_eval.tallies.tally import Draws, Resampler

Summary: TypeAlias = Literal["pooled", "mean", "median"]


class Score(NamedTuple):
    """One number that a request gives: its result, or the field `field` of that."""

    name: str
    request: Request
    field: str | None
    scale: Scale


def numeric_scores(requests: Sequence[Request]) -> Iterator[Score]:
    """Give the scores, under the names that `score` gives them. Counts and lists are left out."""
    for name, position, field, dtype in outputs(requests):
        scale = requests[position].scale(field)
        if scale is not None and (dtype.is_numeric() or dtype == pl.Boolean):
            yield Score(name, requests[position], field, scale)


def scores_of(requests: Sequence[Request]) -> list[Score]:
    """List the scores, and require one of each request."""
    found = list(numeric_scores(requests))
    for request in requests:
        if not any(score.request is request for score in found):
            raise InputError(
                f"{request.name!r} gives {request.dtype}, but an interval needs one number for "
                "each group. Pass a metric that gives a number, or aggregate, as in `.mean()`."
            )
    return found


def pooled_results(tallies: Tallies, plans: Sequence[Plan], cells: Array) -> Resampler:
    """Prepare to give each plan's result on resamples. Each row of `cells` is one sample."""
    wanted = dict.fromkeys((plan.inputs, summary) for plan in plans for summary in plan.summaries)
    resamplers = {
        (inputs, summary): summary.resampler(tallies.stores[inputs].states[summary.tally], cells)
        for inputs, summary in wanted
    }

    def results(draws: Draws) -> list[Result]:
        values = {key: resampler.draw(draws) for key, resampler in resamplers.items()}

        def fetch(inputs: Inputs, summary: tally.Summary) -> Any:
            return values[inputs, summary]

        size, stores = len(draws) * len(cells), tallies.stores
        return [
            plan.evaluate(stores[plan.inputs].vocabulary, size, partial(fetch, plan.inputs))
            for plan in plans
        ]

    return Resampler(results, sum(resampler.size for resampler in resamplers.values()))


class ScoreSpec:
    """What must be read of a frame to resample some scores."""

    def __init__(self, schema: pl.Schema, keys: UnitKeys, scores: Sequence[Score]) -> None:
        self.keys, self.scores = keys, scores
        self.requests = list(dict.fromkeys(score.request for score in scores))
        aggregates = aggregates_of(self.requests)
        metrics = {each: each.metric for each in aggregates if each.metric}
        self.untallied = [each for each in aggregates if not each.metric]
        self.spec = keys.spec(schema, list(metrics.values()))
        self.plans = dict(zip(metrics, self.spec.plans, strict=True))
        self.spec.plans += [plan.counting for plan in self.plans.values()]
        for request in self.requests if keys.are_rows else ():
            calls = (call for each in request.aggregates for call in calls_in(each.expr))
            if any(isinstance(call.inputs, Timed) for call in calls):
                raise InputError(
                    f"{request.name}: single rows are no sequences, so they cannot be "
                    "resampled. Pass the columns that tell sequences apart as `unit`."
                )

    def numbers(self, results: Sequence[Result], gathered: Sequence[pl.Series]) -> Array:
        """Give `values[group, score]`, from the plans' results and the untallied aggregates."""
        values: dict[Aggregate, Any] = dict(zip(self.untallied, gathered, strict=True))
        for aggregate, result in zip(self.plans, results, strict=True):
            values[aggregate] = _field(result, aggregate.metric and aggregate.metric.field)
        of_request = {request: _value(request, values) for request in self.requests}
        columns = (_field(of_request[score.request], score.field) for score in self.scores)
        return np.column_stack(list(map(_floats, columns)))


def _value(request: Request, values: Mapping[Aggregate, Any]) -> Any:
    if request.arithmetic is None:
        return values[request.aggregates[0]]
    parts = {each: values[each] for each in request.aggregates}
    return request.column(
        {a: v if isinstance(v, pl.Series) else to_series(v) for a, v in parts.items()}
    )


def _field(value: Any, field: str | None) -> Any:
    if field is None:
        return value
    return value.struct.field(field) if isinstance(value, pl.Series) else value[field]


def _floats(value: Array | pl.Series) -> Array:
    return (
        value.cast(pl.Float64).to_numpy() if isinstance(value, pl.Series) else value.astype(float)
    )


class CellScores:
    """The scores of the cells of some tallies. The frame is read only for what is untallied."""

    def __init__(self, what: ScoreSpec, tallies: Tallies, frame: pl.LazyFrame | None) -> None:
        what.keys.check(tallies.keys)
        self.what, self.tallies = what, tallies
        self.shape = len(tallies.rows), len(what.scores)
        self.sizes = tallies.sizes()
        self.gathering = None
        if what.untallied:
            assert frame is not None
            self.gathering = Gathering(frame, what.keys, what.untallied, tallies.rows)
            self.sizes += tallies.rows

    def each(self) -> Array:
        """Give `values[cell, score]`."""
        results: Any = self.tallies.scores(list(self.what.plans.values()))
        return self.what.numbers(results, self.gathering.each() if self.gathering else [])

    def pooled(self, cells: Array) -> Resampler:
        """Score the rows of the drawn cells together. Each row of `cells` is one sample."""
        what, gathering = self.what, self.gathering
        results = pooled_results(self.tallies, list(what.plans.values()), cells)

        def scores(draws: Draws) -> Array:
            gathered = gathering.pooled(cells, draws) if gathering else []
            return what.numbers(results.draw(draws), gathered).reshape(len(draws), len(cells), -1)

        rows = int(self.tallies.rows[cells].sum()) if gathering else 0
        return Resampler(scores, results.size + rows + cells.size // 4)

    @once
    def counts(self) -> Array:
        """The rows scored and the rows missing, each `[cell, score]`. NaN if it is no metric."""
        counts = np.full((2, *self.shape), np.nan)
        plans = self.what.plans
        counted = self.tallies.scores([plan.counting for plan in plans.values()])
        results = dict(zip(plans, counted, strict=True))
        for position, score in enumerate(self.what.scores):
            if score.request.metric:
                both = results[score.request.aggregates[0]].struct.unnest()
                counts[:, :, position] = both.to_numpy().T
        return counts

    @property
    def missing(self) -> Array:
        return np.asarray(self.counts[1])

    def informative(self) -> Array:
        """Flag the cells that have rows for each score to use."""
        scored, missing = self.counts
        skips = np.array([score.scale.skips_nulls for score in self.what.scores])
        return np.asarray(np.where(skips, scored, scored + missing) != 0)
