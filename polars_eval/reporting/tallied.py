"""Results for pictures, worked out from tallies."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from polars_eval.metrics.labels.per_class import confusion_matrix_of
from polars_eval.scoring.columns import expand
from polars_eval.scoring.frames import checked_schema
from polars_eval.scoring.requests import resolve
from polars_eval.scoring.spec import TallySpec
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.errors import InputError
from polars_eval.support.types import Columns, Label
from polars_eval.tallies.groups import Result
from polars_eval.tallies.plan import Plan


def spec_beside(
    schema: pl.Schema, metric: pl.Expr, by: Columns | None, formula: Callable[[Any], Result]
) -> TallySpec:
    """Prepare to tally one formula in place of a metric's own."""
    metrics = [request.metric for request in resolve(schema, [metric], {}) if request.metric]
    spec = TallySpec(schema, expand(schema, by), metrics)
    if len(spec.plans) > 1:
        raise InputError("this picture shows one model. Pass one prediction column.")
    return spec.of_plans([spec.plans[0].beside(formula)])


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
        cls,
        frame: pl.DataFrame | pl.LazyFrame,
        bundle: pl.Expr,
        by: Columns | None = None,
        *,
        is_part: bool = False,
    ) -> "Confusions":
        """Count the labels that a bundle would score. A part of the rows can show no slip."""
        spec = spec_beside(checked_schema(frame), bundle, by, confusion_matrix_of)
        tallies = Tallies.of(frame, spec)
        return cls.tallied(tallies if is_part else tallies.confirmed(), spec.plans[0])

    @classmethod
    def tallied(cls, tallies: Tallies, plan: Plan) -> "Confusions":
        cells = entries(tallies.scores([plan])[0])
        found = pl.concat([cells["truth"], cells["predicted"]]).drop_nulls().unique().sort()
        declared = plan.rows.vocabulary.codes
        classes = sorted(found, key=lambda label: declared.get(label, len(declared) + 1))
        return cls(tallies.keys, cells, classes)
