"""The scores that some requests give, for each unit and for resamples of units."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import COUNTED, Basis, Nature, Scale
from polars_eval.expressions.inspection import calls_in
from polars_eval.inference.arithmetic import derived_scale, is_extreme, steepness, tallied
from polars_eval.inference.evidence import Evidence, Informing
from polars_eval.inference.gathering import Gathering
from polars_eval.inference.informing import informing, informing_plan, scale_of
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
from polars_eval.tallies.lots import Lots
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


def pooled_results(tallies: Tallies, plans: Sequence[Plan], cells: Array, lots: Lots) -> Resampler:
    """Prepare to give each plan's result on resamples. Each row of `cells` is one sample."""
    wanted = dict.fromkeys((plan.inputs, summary) for plan in plans for summary in plan.summaries)
    resamplers = {
        (inputs, summary): summary.resampler(
            tallies.stores[inputs].states[summary.tally], cells, lots
        )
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

    return Resampler.using(results, resamplers.values())


class ScoreSpec:
    """What must be read of a frame to resample some scores."""

    def __init__(self, schema: pl.Schema, keys: UnitKeys, scores: Sequence[Score]) -> None:
        rewritten = {each: tallied(schema, each) for each in {s.request: None for s in scores}}
        self.keys, self.requests = keys, list(rewritten.values())
        self.scores = [score._replace(request=rewritten[score.request]) for score in scores]
        aggregates = aggregates_of(self.requests)
        metrics = {each: each.metric for each in aggregates if each.metric}
        self.untallied = [each for each in aggregates if not each.metric]
        self.spec = keys.spec(schema, list(metrics.values()))
        self.plans = dict(zip(metrics, self.spec.plans, strict=True))
        self.operands = [self._operands(score) for score in self.scores]
        self.scales = list(map(_full_scale, self.scores, self.operands))
        """What is known of each score, with what its types and its arithmetic show."""
        self.spec.plans += [plan.counting for plan in self.plans.values()]
        self.spec.plans += {
            each.plan: None for all_of in self.operands for each in all_of if each.plan
        }
        for request in self.requests if keys.are_rows else ():
            calls = (call for each in request.aggregates for call in calls_in(each.expr))
            if any(isinstance(call.inputs, Timed) for call in calls):
                raise InputError(
                    f"{request.name}: single rows are no sequences, so they cannot be "
                    "resampled. Pass the columns that tell sequences apart as `unit`."
                )

    def _operands(self, score: Score) -> list["Operand"]:
        operands = []
        for aggregate in score.request.aggregates:
            scale = aggregate.scale(score.field if score.request.metric else None) or Scale()
            if aggregate.metric is None:
                basis = Basis("extreme" if is_extreme(aggregate.expr) else "mean")
                operands.append(Operand(scale._replace(basis=basis), None))
                continue
            plan, call = self.plans[aggregate], aggregate.metric.call
            scale = scale_of(plan, call, scale)
            operands.append(Operand(scale, informing_plan(plan, call, scale)))
        return operands

    def numbers(self, results: Sequence[Result], gathered: Sequence[pl.Series]) -> Array:
        """Give `values[group, score]`, from the plans' results and the untallied aggregates."""
        values: dict[Aggregate, Any] = dict(zip(self.untallied, gathered, strict=True))
        for aggregate, result in zip(self.plans, results, strict=True):
            values[aggregate] = _field(result, aggregate.metric and aggregate.metric.field)
        of_request = {request: _value(request, values) for request in self.requests}
        columns = (_field(of_request[score.request], score.field) for score in self.scores)
        return np.column_stack(list(map(_floats, columns)))


class Operand(NamedTuple):
    """An aggregate's scale within one score and, if it is a metric, the plan of its basis."""

    scale: Scale
    plan: Plan | None


def _full_scale(score: Score, operands: Sequence[Operand]) -> Scale:
    scales = [each.scale for each in operands]
    if score.request.arithmetic is None:
        return scales[0]
    derived = Scale() if score.field else derived_scale(score.request, scales)
    natures = {scale.basis.nature for scale in scales}
    nature: Nature = "extreme" if "extreme" in natures else "mean"
    if len(scales) == 1 and (natures != {"distance"} or derived.direction == scales[0].direction):
        nature = scales[0].basis.nature
    elif natures <= {"share", "count"}:
        nature = "count"
    return derived._replace(basis=Basis(nature))


def _multiple(request: Request, scale: Scale, operands: Sequence[Operand]) -> float:
    """Give `Evidence.multiple`. On an open range, a row's step is in the operand's units."""
    if request.arithmetic is None or np.isfinite(scale.range).all():
        return len(operands)
    is_total = any(
        a.metric and a.metric.call.options.get("how") == "sum" for a in request.aggregates
    )
    if scale.basis.nature not in COUNTED or len(operands) > 1 or is_total:
        return np.nan
    return 1 / (steepness(request, operands[0].scale) or np.nan)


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

    def pooled(self, cells: Array, lots: Lots) -> Resampler:
        """Score the rows of the drawn cells together. Each row of `cells` is one sample."""
        what, gathering = self.what, self.gathering
        results = pooled_results(self.tallies, list(what.plans.values()), cells, lots)
        members = lots.members(cells) if gathering else None

        def scores(draws: Draws) -> Array:
            gathered = (
                gathering.pooled(cells, lots.drawn(members, draws.positions), draws)
                if gathering and members
                else []
            )
            return what.numbers(results.draw(draws), gathered).reshape(len(draws), len(cells), -1)

        rows = int(self.tallies.rows[cells].sum()) if gathering else 0
        return Resampler(scores, results.size + rows + len(cells) * lots.size // 4, results.saving)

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

    def evidence(self) -> list[Evidence]:
        """Say what each score rests on, cell by cell."""

        @cache
        def part(plan: Plan | None, basis: Basis) -> Informing:
            if plan is None:
                return Informing(self.tallies.rows[:, None] * 1.0)
            return informing(self.tallies, plan, basis)

        what = self.what
        return [
            Evidence(
                scale.basis.nature,
                scale.range,
                [part(each.plan, each.scale.basis) for each in operands],
                _multiple(score.request, scale, operands),
            )
            for score, scale, operands in zip(what.scores, what.scales, what.operands, strict=True)
        ]

    def has_rows(self) -> Array:
        """Flag the cells that have rows for each score to use."""
        scored, missing = self.counts
        skips = np.array([score.scale.skips_nulls for score in self.what.scores])
        return np.asarray(np.where(skips, scored, scored + missing) != 0)
