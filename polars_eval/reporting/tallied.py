"""Results for pictures, worked out from the tallies of a survey."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from polars_eval.core.groups import Definition, Groups, Result
from polars_eval.core.plan import Plan
from polars_eval.core.types import Columns
from polars_eval.evaluation.scoring import Scoring
from polars_eval.evaluation.survey import Survey
from polars_eval.metrics.per_class import confusion_matrix_of


def beside(plan: Plan, formula: Callable[[Any], Result]) -> Plan:
    """Plan another formula over a metric's rows, read by its rules and sharing its row terms."""
    rows = plan.rows
    columns = {key: (rows.names[key], column.dtype) for key, column in rows.columns.items()}
    return Plan(plan.name, Definition(plan.reader, formula), columns)


def counting(plan: Plan) -> Plan:
    """Plan to count the rows that another plan scores and misses."""
    return beside(plan, Groups.counts)


def entries(lists: pl.Series) -> pl.DataFrame:
    """Give a row per entry of each list of Structs, with the list's position as `group`."""
    frame = lists.alias("entry").to_frame().with_row_index("group")
    return frame.explode("entry").drop_nulls("entry").unnest("entry")


def confusions(
    frame: pl.DataFrame | pl.LazyFrame, bundle: pl.Expr, by: Columns | None = None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the groups' keys, and the `entries` of the confusion matrices behind a bundle."""
    reading = Scoring(frame.collect_schema(), [bundle], by, {}).reading
    reading.plans = [beside(reading.plans[0], confusion_matrix_of)]
    survey = Survey.of(frame, reading)
    return survey.keys, entries(survey.scores(reading.plans)[0])


def class_order(cells: pl.DataFrame, classes: Sequence[Any] | None) -> list[Any]:
    """List the classes of confusion cells: as declared, else sorted."""
    found = pl.concat([cells["truth"], cells["predicted"]]).drop_nulls().unique().sort().to_list()
    positions = {label: position for position, label in enumerate(classes or [])}
    return sorted(found, key=lambda label: positions.get(label, len(positions)))
