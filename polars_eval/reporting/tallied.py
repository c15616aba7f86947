"""Results for pictures, worked out from the tallies of a survey."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_eval.core.errors import InputError
from polars_eval.core.groups import Result
from polars_eval.core.plan import Plan
from polars_eval.core.types import Columns, Label
from polars_eval.evaluation.deferred import checked_schema
from polars_eval.evaluation.requests import Reading, Request, expand, resolve
from polars_eval.evaluation.survey import Survey
from polars_eval.metrics.per_class import confusion_matrix_of

_SPARE_NUMBERS = 1 << 20


class Tallier:
    """Surveys batches one by one, so that several surveys can share one pass."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._parts: list[Survey] = []
        self._merged = self._added = 0

    def add(self, batch: pl.DataFrame) -> None:
        self._parts.append(Survey.of(batch, self.reading))
        self._added += _numbers_in(self._parts[-1])
        # Merging only when the tallies have doubled bounds both the memory and the work.
        if self._added > self._merged + _SPARE_NUMBERS:
            self._parts = [self.survey()]
            self._merged, self._added = _numbers_in(self._parts[0]), 0

    def survey(self) -> Survey:
        return Survey.merged(self._parts, self.reading.key_schema, self.reading.plans)


def _numbers_in(survey: Survey) -> int:
    return sum(int(ledger.sizes().sum()) for ledger in survey.ledgers.values())


def reading_beside(
    schema: pl.Schema, metric: pl.Expr, by: Columns | None, formula: Callable[[Any], Result]
) -> Reading:
    """Prepare to survey one formula in place of a metric's own."""
    reading = Reading(schema, expand(schema, by), row_wise(resolve(schema, [metric], {})))
    if len(reading.plans) > 1:
        raise InputError("this picture shows one model. Pass one prediction column.")
    reading.plans = [reading.plans[0].beside(formula)]
    return reading


def row_wise(requests: Sequence[Request]) -> Sequence[Request]:
    if not all(request.call for request in requests):
        raise InputError("a picture's columns must be row-wise. Add them with `with_columns`.")
    return requests


def entries(lists: pl.Series) -> pl.DataFrame:
    """Give a row per entry of each list of Structs, with the list's position as `group`."""
    frame = lists.alias("entry").to_frame().with_row_index("group")
    return frame.explode("entry").drop_nulls("entry").unnest("entry")


class Confusions(NamedTuple):
    """Groups' keys, the `entries` of their confusion matrices, and the classes in their order."""

    keys: pl.DataFrame
    cells: pl.DataFrame
    classes: list[Label]

    @classmethod
    def of(
        cls, frame: pl.DataFrame | pl.LazyFrame, bundle: pl.Expr, by: Columns | None = None
    ) -> "Confusions":
        """Count the labels that a bundle would score."""
        reading = reading_beside(checked_schema(frame), bundle, by, confusion_matrix_of)
        return cls.tallied(Survey.of(frame, reading), reading.plans[0])

    @classmethod
    def tallied(cls, survey: Survey, plan: Plan) -> "Confusions":
        cells = entries(survey.scores([plan])[0])
        found = pl.concat([cells["truth"], cells["predicted"]]).drop_nulls().unique().sort()
        declared = plan.rows.vocabulary.codes
        classes = sorted(found, key=lambda label: declared.get(label, len(declared) + 1))
        return cls(survey.keys, cells, classes)
