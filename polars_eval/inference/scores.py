"""The scores that some requests give, for each unit and for resamples of units."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.expressions.calls import find_metric
from polars_eval.expressions.catalogue import Scale
from polars_eval.inference.gathering import Aggregation, Gathering
from polars_eval.inference.nested import Given, reads_sequences
from polars_eval.inference.resampling import Statistic
from polars_eval.inference.units import UnitKeys
from polars_eval.inputs.rows import Inputs
from polars_eval.scoring.requests import Request, TallySpec, outputs, schema_of
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array
from polars_eval.tallies.dense import Draws, Resampler, Tally
from polars_eval.tallies.groups import Field, Result
from polars_eval.tallies.ordered import KeptRows
from polars_eval.tallies.plan import Plan

Summary: TypeAlias = Literal["pooled", "mean", "median"]


class Score(NamedTuple):
    """One number that a request gives: its result, or the field `field` of that."""

    name: str
    request: Request
    field: str | None
    scale: Scale
    where: pl.Expr | None = None
    """Which rows it sees, if it is not tallied."""

    @property
    def expr(self) -> pl.Expr:
        expr = self.request.expr
        return expr if self.field is None else expr.struct.field(self.field)


def declared(request: Request) -> Request:
    """Restore the metric of a request whose inputs cannot be tallied."""
    found = None if request.call else find_metric(request.expr)
    return request._replace(call=found.call) if found else request


def _scores(requests: Sequence[Request]) -> Iterator[Score]:
    for name, position, field, dtype in outputs(requests):
        scale = declared(requests[position]).scale(field)
        if scale is not None and (dtype.is_numeric() or dtype == pl.Boolean):
            yield Score(name, requests[position], field, scale)


def scores_of(requests: Sequence[Request]) -> list[Score]:
    """List the scores, under the names that `score` gives them. Counts and lists are left out."""
    found = list(_scores(requests))
    for request in requests:
        if not any(score.request is request for score in found):
            raise InputError(
                f"{request.name!r} gives {request.dtype}, but an interval needs one number for "
                "each group. Pass a metric that gives a number, or aggregate, as in `.mean()`."
            )
    return found


def scores_given(given: Sequence[Given]) -> list[Score]:
    return scores_of([request for each in given for request in each.requests()])


def nested_skipping(given: Given) -> list[Score]:
    """List the scores inside an expression that skip null predictions."""
    scores = (score for request in given.nested() for score in _scores([request]))
    return [score for score in scores if score.scale.skips_nulls]


def predicts(schema: pl.Schema, request: Request) -> pl.Expr:
    """Flag the rows that have a prediction. A Struct with only nulls in it is none."""
    prediction = request.inputs[0]
    (dtype,) = schema_of(schema, [prediction]).dtypes()
    if not isinstance(dtype, pl.Struct):
        return prediction.is_not_null()
    entries = (prediction.struct[at].is_not_null() for at in range(len(dtype.fields)))
    return prediction.is_not_null() & pl.any_horizontal(entries)


class Pooling:
    """Finishes plans on resamples of a survey's groups. Each row of `cells` is one sample."""

    def __init__(self, tallies: Tallies, cells: Array) -> None:
        self.tallies, self.cells = tallies, cells
        self._resamplers: dict[tuple[Inputs, Tally], Resampler] = {}

    def evaluate(self, plans: Sequence[Plan], draws: Draws) -> Iterator[Result]:
        """Give each plan's result for each resample of each sample, samples varying fastest."""
        size = len(draws) * len(self.cells)
        fetched: dict[tuple[Inputs, Tally], Any] = {}

        def fetch(reader: Inputs, tally: Tally) -> Any:
            key, state = (reader, tally), self.tallies.stores[reader].states[tally]
            if key not in self._resamplers:
                self._resamplers[key] = tally.resampler(state, self.cells)
            if key not in fetched:
                fetched[key] = self._resamplers[key](draws)
                draws.footprint += 0 if isinstance(tally, KeptRows) else fetched[key].size
            return fetched[key]

        draws.footprint += len(draws) * self.cells.size // 4
        for plan in plans:
            vocabulary = self.tallies.stores[plan.inputs].vocabulary
            yield plan.evaluate(vocabulary, size, partial(fetch, plan.inputs))


def _missing(schema: pl.Schema, request: Request) -> pl.Expr:
    """Count the labelled rows with no prediction, for a request that is not tallied."""
    call = declared(request).call
    if call is None or "truth" not in call.roles:
        return pl.lit(None)
    inputs = dict(zip(call.roles, request.inputs, strict=True))
    labelled = inputs["truth"].is_not_null() & (inputs.get("weight", pl.lit(1)) > 0)
    return (labelled & ~predicts(schema, request)).sum()


class ScoreReading:
    """What must be read of a frame to resample some scores."""

    def __init__(self, schema: pl.Schema, keys: UnitKeys, scores: Sequence[Score]) -> None:
        self.schema, self.keys, self.scores = schema, keys, scores
        self.tallied = [at for at, score in enumerate(scores) if score.request.call]
        self.others = [at for at, score in enumerate(scores) if not score.request.call]
        """Positions of the scores that Polars must aggregate from the rows."""
        requests = {id(scores[at].request): scores[at].request for at in self.tallied}
        self.spec = TallySpec(schema, keys.columns, list(requests.values()))
        self.plans = list(self.spec.plans)
        self.plan_of = {at: list(requests).index(id(scores[at].request)) for at in self.tallied}
        self.counting = [plan.counting for plan in self.plans]
        self.spec.plans += self.counting
        for score in scores:
            if keys.are_rows and reads_sequences(score.request.expr):
                raise InputError(
                    f"{score.request.name}: single rows are no sequences, so they cannot be "
                    "resampled. Pass the columns that tell sequences apart as `unit`."
                )

    def field(self, at: int) -> str | None:
        """Name the field of its plan's result that holds a tallied score."""
        return self.scores[at].request.field or self.scores[at].field


class CellScores:
    """The scores of a survey's cells. The frame is read only if there are `others`."""

    def __init__(self, what: ScoreReading, tallies: Tallies, frame: pl.LazyFrame | None) -> None:
        what.keys.check(tallies.keys)
        self.what, self.tallies = what, tallies
        self.shape = len(tallies.rows), len(what.scores)
        self.sizes = sum((store.sizes() for store in tallies.stores.values()), tallies.rows * 0)
        self.gathering = None
        if what.others:
            assert frame is not None
            wanted = [
                Aggregation(what.scores[at].expr, what.scores[at].where) for at in what.others
            ]
            self.gathering = Gathering(frame, what.keys, wanted, tallies.rows)
            self.sizes += tallies.rows

    def each(self) -> Array:
        """Give `values[cell, score]`."""
        what, values = self.what, np.empty(self.shape)
        results = self.tallies.scores(what.plans)
        for at, plan in what.plan_of.items():
            field = what.field(at)
            column = results[plan] if field is None else results[plan].struct.field(field)
            values[:, at] = column.to_numpy()
        if self.gathering:
            values[:, what.others] = self.gathering.each(self.gathering.wanted)
        return values

    def pooled(self, cells: Array) -> Statistic:
        """Score the rows of the drawn cells together. Each row of `cells` is one sample."""
        what, pooling = self.what, Pooling(self.tallies, cells)

        def statistic(draws: Draws) -> Array:
            values = np.empty((len(draws), len(cells), len(what.scores)))
            results = list(pooling.evaluate(what.plans, draws))
            for at, plan in what.plan_of.items():
                values[..., at] = _numbers(results[plan], what.field(at)).reshape(len(draws), -1)
            if self.gathering:
                values[..., what.others] = self.gathering.pooled(cells, draws)
            return values

        return statistic

    @once
    def counts(self) -> Array:
        """The rows scored and the rows missing, each `[cell, score]`. NaN where not known."""
        counts = np.full((2, *self.shape), np.nan)
        results = self.tallies.scores(self.what.counting)
        for at, plan in self.what.plan_of.items():
            counts[:, :, at] = results[plan].struct.unnest().to_numpy().T
        if self.gathering:
            requests = (self.what.scores[at].request for at in self.what.others)
            missing = [Aggregation(_missing(self.what.schema, each)) for each in requests]
            counts[1][:, self.what.others] = self.gathering.each(missing)
        return counts

    @property
    def missing(self) -> Array:
        return np.asarray(self.counts[1])

    def informative(self) -> Array:
        """Flag the cells that have rows for each score to use."""
        scored, missing = self.counts
        skips = np.array([score.scale.skips_nulls for score in self.what.scores])
        return np.asarray(np.where(skips, scored, scored + missing) != 0)


def _numbers(result: Result, field: str | None) -> Array:
    found: Field = result[str(field)] if isinstance(result, Mapping) else result
    return found().to_numpy() if callable(found) else found
