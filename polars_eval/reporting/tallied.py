"""Results for pictures, worked out from the tallies of a survey."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from polars_eval.metrics.labels.per_class import confusion_matrix_of
from polars_eval.scoring.frames import checked_schema
from polars_eval.scoring.requests import Request, TallySpec, expand, resolve
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.errors import InputError
from polars_eval.support.types import Columns, Label
from polars_eval.tallies.groups import Result
from polars_eval.tallies.plan import Plan

_SPARE_NUMBERS = 1 << 20


class Tallier:
    """Surveys batches one by one, so that several surveys can share one pass."""

    def __init__(self, spec: TallySpec) -> None:
        self.spec = spec
        self._parts: list[Tallies] = []
        self._merged = self._added = 0

    def add(self, batch: pl.DataFrame) -> None:
        self._parts.append(Tallies.of(batch, self.spec))
        self._added += _numbers_in(self._parts[-1])
        # Merging only when the tallies have doubled bounds both the memory and the work.
        if self._added > self._merged + _SPARE_NUMBERS:
            self._parts = [self.tallies()]
            self._merged, self._added = _numbers_in(self._parts[0]), 0

    def tallies(self) -> Tallies:
        return Tallies.merged(self._parts, self.spec.key_schema, self.spec.plans)


def _numbers_in(tallies: Tallies) -> int:
    return sum(int(store.sizes().sum()) for store in tallies.stores.values())


def spec_beside(
    schema: pl.Schema, metric: pl.Expr, by: Columns | None, formula: Callable[[Any], Result]
) -> TallySpec:
    """Prepare to survey one formula in place of a metric's own."""
    spec = TallySpec(schema, expand(schema, by), row_wise(resolve(schema, [metric], {})))
    if len(spec.plans) > 1:
        raise InputError("this picture shows one model. Pass one prediction column.")
    spec.plans = [spec.plans[0].beside(formula)]
    return spec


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
        spec = spec_beside(checked_schema(frame), bundle, by, confusion_matrix_of)
        return cls.tallied(Tallies.of(frame, spec), spec.plans[0])

    @classmethod
    def tallied(cls, tallies: Tallies, plan: Plan) -> "Confusions":
        cells = entries(tallies.scores([plan])[0])
        found = pl.concat([cells["truth"], cells["predicted"]]).drop_nulls().unique().sort()
        declared = plan.rows.vocabulary.codes
        classes = sorted(found, key=lambda label: declared.get(label, len(declared) + 1))
        return cls(tallies.keys, cells, classes)
