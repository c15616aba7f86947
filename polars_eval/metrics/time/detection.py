"""Did an alert follow each change, how soon, and how many alerts were false?"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import NON_NEGATIVE, UNIT, Basis, Scale
from polars_eval.expressions.declare import metric
from polars_eval.inputs.rows import Definition, Rows, Scope, Term
from polars_eval.metrics.time.axis import DAY, Axis, Duration, Span, in_days, span
from polars_eval.metrics.time.matching import (
    EXPOSURE,
    FALSE_ALARM,
    MISS,
    UNKNOWN_EXPOSURE,
    Matcher,
    hits_of,
    outcome_table,
    total_of,
)
from polars_eval.metrics.time.sequences import (
    Sequences,
    Timed,
    axis_of,
    in_time_order,
    timed_terms,
)
from polars_eval.support import buffers, options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Columns
from polars_eval.tallies.groups import Field, Groups, ratio
from polars_eval.tallies.ordered import Ranked
from polars_eval.tallies.table import Table

_CHANGE, _ALERT = 1, 2


@dataclass(frozen=True, kw_only=True)
class Alerts(Timed):
    """Flags of alerts and of changes, on a calendar."""

    exposure: Column | None

    @property
    def rows(self) -> type[AlertRows]:
        return AlertRows

    def required(self, scope: Scope) -> tuple[Columns, ...]:  # noqa: ARG002
        return ()

    def per_sequence(self) -> Mapping[str, str | None]:
        within = None if self.within is None else str(self.within)
        return {} if self.exposure is None else {str(self.exposure): within}


class AlertRows(Rows[Alerts]):
    def events(self, column: Column) -> Array:
        """Read Booleans, or the numbers 0 and 1. Null is no event."""
        dtype, known = self.column(column).dtype, self.present(column)
        fix = f"Make a flag with a comparison, as in `pl.col({self.name(column)!r}) >= 0.5`."
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(f"column {self.name(column)!r} is {dtype}, not Boolean. {fix}")
        flags = self.flags(column, known, f"a flag is Boolean, or 0 or 1. {fix}")
        return flags if known is None else flags & known


def _flags(rows: AlertRows) -> Array:
    changes, alerts = rows.events(rows.inputs.truth), rows.events(rows.inputs.prediction)
    return np.asarray(changes * np.uint8(_CHANGE) | alerts * np.uint8(_ALERT))


def monitored_days(column: pl.Series, name: str) -> Array:
    """Read person-days from numbers or a Duration, with 0 for unknown."""
    if not (column.dtype.is_numeric() or column.dtype in (pl.Duration, pl.Null)):
        raise InputError(
            f"column {name!r} is {column.dtype}. Give person-days as numbers or as a Duration."
        )
    days, known = in_days(column), buffers.values(column.is_not_null())
    if (bad := known & ~(np.isfinite(days) & (days > 0))).any():
        raise InputError(
            f"column {name!r} holds {column[int(bad.argmax())]}, but `person_days` must be finite "
            "and above 0. Leave out what was never monitored, or use `.fill_nan(None)` if unknown."
        )
    return np.where(known, days, 0)


def _days(rows: AlertRows, column: Column) -> Array:
    return monitored_days(rows.column(column), rows.name(column))


def _exposure(sequences: Sequences, days: Array, groups: int) -> tuple[Array, Array]:
    """Sum the days of each group's sequences, and count the sequences whose days are unknown."""
    sizes = np.diff(sequences.offsets)
    owners, each = sequences.groups[sizes > 0], days[sequences.offsets[:-1][sizes > 0]]
    if (differs := days != np.repeat(each, sizes[sizes > 0])).any():
        raise InputError(
            f"`person_days` varies within a sequence, where one value is "
            f"{days[differs.argmax()] or None}. Aggregate it, as in `pl.col(...).sum()`."
        )
    return np.bincount(owners, each, groups), np.bincount(owners, each == 0, groups)


def _outcomes(table: Table, axis: Axis, matcher: Matcher, width: int, fixed: float | None) -> Table:
    sequences, (flags, *extra) = in_time_order(table, width, axis)
    changes, _ = sequences.events((flags & _CHANGE) > 0)
    alerts, _ = sequences.events((flags & _ALERT) > 0)
    partners = matcher.partners(changes, alerts)
    hit = partners >= 0
    delays = axis.elapsed(changes.times[hit], alerts.times[partners[hit]], DAY)
    hits, all_changes, all_alerts = (
        sequences.group_offsets(keys, table.groups)
        for keys in (changes.keys[hit], changes.keys, alerts.keys)
    )
    exposure = [np.full(table.groups, fixed or 0.0)]
    if extra:
        exposure = [*_exposure(sequences, extra[0], table.groups)]
    elif fixed is None and axis.dtype == pl.Date:
        exposure = [table.total()]
    totals = [np.diff(all_changes - hits), np.diff(all_alerts - hits), *exposure]
    return outcome_table(Table(hits, (delays, changes.times[hit])), totals)


def detection_scores(outcomes: Table) -> dict[str, Field]:
    """Score outcomes that are sorted by delay, with the order of their changes as second column."""
    hits = hits_of(outcomes)
    detected, false = hits.total(), total_of(outcomes, FALSE_ALARM)
    changes, days = detected + total_of(outcomes, MISS), total_of(outcomes, EXPOSURE)
    days[(days == 0) | (total_of(outcomes, UNKNOWN_EXPOSURE) > 0)] = np.nan

    def delays() -> pl.Series:
        order = np.lexsort((hits.columns[1], hits.spread(np.arange(hits.groups))))
        return buffers.nest(hits.offsets, pl.Series(hits.columns[0][order]))

    return {
        "true_changes": changes.astype(np.int64),
        "detected": detected.astype(np.int64),
        "false_positives": false.astype(np.int64),
        "person_days": days,
        "recall": ratio(detected, changes),
        "precision": ratio(detected, detected + false),
        "false_positives_per_person_day": false / days,
        "median_delay_days": hits.quantiles(0.5)[:, 0],
        "delays_days": delays,
    }


def _formula(groups: Groups[AlertRows], max_delay: Span, fixed: float | None) -> dict[str, Field]:
    rows = groups.rows
    axis, column = axis_of(rows), rows.inputs.exposure
    after = axis.reach(max_delay)
    terms = [Term(_flags)] if column is None else [Term(_flags), Term(_days, (column,))]
    settings = (axis, Matcher("earliest", type(after)(0), after), len(terms), fixed)
    tally = Ranked(timed_terms(rows, *terms), derive=_outcomes, options=settings)
    return detection_scores(groups[tally])


@metric(
    "time",
    ("flag",),
    needs_order=True,
    fields={
        "true_changes": None,
        "detected": None,
        "false_positives": None,
        "person_days": None,
        "recall": Scale("higher", UNIT, basis=Basis("share", ("true_changes",))),
        "precision": Scale("higher", UNIT, basis=Basis("share", ("detected", "false_positives"))),
        "false_positives_per_person_day": Scale(
            "lower", NON_NEGATIVE, basis=Basis("share", ("person_days",))
        ),
        "median_delay_days": Scale("lower", NON_NEGATIVE, basis=Basis(rows=("detected",))),
        "delays_days": None,
    },
)
def detection_metrics(
    alert: Column,
    *,
    changed: Column,
    at: Column,
    max_delay: Duration = "14d",
    within: Columns | None = None,
    person_days: float | Column | None = None,
) -> Definition:
    """Changes detected in time, their delays, and false alarms per person-day.

    In time order, each change takes the earliest unused alert from 0 to `max_delay` after it,
    both ends included. Every other alert, early or repeated, is a false positive. Delays are
    exact: they are not rounded down to whole days.

    Parameters
    ----------
    alert, changed
        Boolean columns. A null is no event, and its row still counts as monitored.
    at
        A Date, a Datetime or a number, which no two rows of a sequence may share.
    max_delay
        A `timedelta` or a string such as `"14d"`, where a day is 24 hours. For a numeric `at`,
        a number; delays are then in the units of `at`.
    within
        The columns that tell a group's sequences apart. Events match only within one.
    person_days
        The time monitored. An aggregating expression, of days or a Duration, is evaluated for
        each sequence and summed. A number stands for the whole group, or for each unit when units
        are resampled. By default it is the number of rows if `at` is a Date, and otherwise null.

    Returns
    -------
    Expr
        A Struct of `true_changes`, `detected`, `false_positives`, `person_days`, `recall` (null
        with no change), `precision` (null with no alert), `false_positives_per_person_day`,
        `median_delay_days` (null with no detection) and `delays_days`, in the changes' order.

    Examples
    --------
    >>> from datetime import date
    >>> days = pl.DataFrame(
    ...     {
    ...         "day": pl.date_range(date(2024, 5, 1), date(2024, 5, 5), eager=True),
    ...         "changed": [False, True, False, False, False],
    ...         "alert": [True, None, None, True, None],
    ...     }
    ... )
    >>> found = days.select(pl.col("alert").eval.detection_metrics("changed", at="day")).item()
    >>> found["delays_days"], found["false_positives_per_person_day"]
    ([2.0], 0.2)
    """
    column, fixed = None, None
    if isinstance(person_days, str | pl.Expr):
        column = person_days
    elif person_days is not None:
        options.positive("person_days", person_days)
        fixed = float(person_days)
    inputs = Alerts(alert, changed, at=at, within=within, exposure=column)
    return inputs.define(_formula, span("max_delay", max_delay), fixed)
