"""When the state changed, did the model's state change too, and how far off was it?"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from polars_eval import kernels
from polars_eval.expressions.catalogue import LABELS, NON_NEGATIVE, UNIT, Basis, Scale
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition, Term
from polars_eval.metrics.time.axis import SECOND, Axis, Duration, Span, span
from polars_eval.metrics.time.matching import (
    FALSE_ALARM,
    MISS,
    Events,
    Matcher,
    Rule,
    hits_of,
    outcome_table,
    total_of,
)
from polars_eval.metrics.time.sequences import (
    Sequences,
    Timed,
    axis_of,
    in_time_order,
    stretches,
    timed_terms,
)
from polars_eval.support import options
from polars_eval.support.types import Array, Column, Columns, Label
from polars_eval.tallies.groups import Field, Groups, ratio
from polars_eval.tallies.ordered import Ranked
from polars_eval.tallies.table import Table

_OF_MATCHES = Scale(basis=Basis(rows=("matched",)), gains_from_nulls=True)


@dataclass(frozen=True)
class TimedClasses(Timed, Classes):
    """A classifier's columns, with a row per step in time."""


def _true_state(rows: ClassRows) -> Array:
    return rows.is_positive("labelled") + np.uint8(1) if rows.is_binary else rows.truth


def _reported_state(rows: ClassRows) -> Array:
    if not rows.is_binary:
        return rows.said
    codes = rows.said_positive + np.uint8(1)
    return np.asarray(codes if rows.decided is None else codes * rows.decided)


def _transitions(sequences: Sequences, states: Array, same_state: bool) -> tuple[Events, Array]:
    """Give the transitions, and the ascending sequence of each."""
    events, rows = sequences.events(kernels.sequences.transitions(sequences.offsets, states))
    if not same_state:
        return events, events.keys
    keys = events.keys << 8 * states.itemsize | states[rows]
    order = np.argsort(keys, kind="stable")
    return Events(keys[order], events.times[order]), events.keys


def _distinct(errors: Table) -> Table:
    """Count equal errors as one weighted row. Regular steps leave few, so resampling is cheap."""
    (values,) = errors.sort().columns
    bounds = stretches(errors.offsets, values)
    sizes = np.diff(bounds).astype(np.float64)
    return Table(np.searchsorted(bounds, errors.offsets), (values[bounds[:-1]],), sizes)


def _outcomes(table: Table, axis: Axis, matcher: Matcher, same_state: bool) -> Table:
    sequences, states = in_time_order(table, 2, axis)
    (true, true_owners), (inferred, inferred_owners) = (
        _transitions(sequences, column, same_state) for column in states
    )
    partners = matcher.partners(true, inferred)
    hit = np.flatnonzero(partners >= 0)
    errors = axis.elapsed(true.times[hit], inferred.times[partners[hit]], SECOND)
    hits, all_true, all_inferred = (
        sequences.group_offsets(owners, table.groups)
        for owners in (true_owners[hit], true_owners, inferred_owners)
    )
    unmatched = [np.diff(all_true - hits), np.diff(all_inferred - hits)]
    return outcome_table(_distinct(Table(hits, (errors,))), unmatched)


def _formula(
    groups: Groups[ClassRows], tolerance: Span, rule: Rule, same_state: bool
) -> dict[str, Field]:
    rows = groups.rows
    axis = axis_of(rows)
    reach = axis.reach(tolerance)
    outcomes = groups[
        Ranked(
            timed_terms(rows, Term(_true_state), Term(_reported_state)),
            coded=() if rows.is_binary else (0, 1),
            derive=_outcomes,
            options=(axis, Matcher(rule, reach, reach), same_state),
        )
    ]
    hits = hits_of(outcomes)
    matched = hits.total()
    true, inferred = (matched + total_of(outcomes, kind) for kind in (MISS, FALSE_ALARM))
    return {
        "true_transitions": true.astype(np.int64),
        "inferred_transitions": inferred.astype(np.int64),
        "matched": matched.astype(np.int64),
        "matched_fraction": ratio(matched, true),
        "precision": ratio(matched, inferred),
        "median_error_seconds": hits.quantiles(0.5)[:, 0],
        "mean_absolute_error_seconds": ratio(hits.total(np.abs(hits.columns[0])), matched),
    }


@metric(
    "time",
    LABELS,
    needs_order=True,
    fields={
        "true_transitions": None,
        "inferred_transitions": None,
        "matched": None,
        "matched_fraction": Scale("higher", UNIT, basis=Basis("share", ("true_transitions",))),
        "precision": Scale(
            "higher", UNIT, basis=Basis("share", ("inferred_transitions",)), gains_from_nulls=True
        ),
        "median_error_seconds": _OF_MATCHES,
        "mean_absolute_error_seconds": _OF_MATCHES._replace(direction="lower", range=NON_NEGATIVE),
    },
)
def transition_timing(
    reported: Column,
    *,
    truth: Column,
    at: Column,
    tolerance: Duration = "30m",
    within: Columns | None = None,
    abstain: Label | None = None,
    match: Literal["nearest", "optimal"] = "nearest",
    same_state: bool = False,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    threshold: float = 0.5,
) -> Definition:
    """How many changes of state the model followed, and how early or late.

    Rows with a null truth are dropped, and the rest are sorted by `at`. A transition is a row
    whose label differs from that of the row before. A row that abstains holds the last label.
    True and inferred transitions are matched one to one, and an error is inferred minus true.

    Parameters
    ----------
    at
        A Date, a Datetime or a number, which no two rows of a sequence may share.
    tolerance
        The greatest distance of a match, included: a `timedelta` or a string such as `"30m"`.
        For a numeric `at`, a number; errors are then in the units of `at`.
    within
        The columns that tell a group's sequences apart. Transitions match only within one.
    match
        With `"nearest"`, each true transition in turn takes the nearest unused inferred one, the
        earlier on a tie. `"optimal"` finds the most matches, then the least total absolute error.
    same_state
        Match only transitions into the same state.

    Returns
    -------
    Expr
        A Struct of `true_transitions`, `inferred_transitions`, `matched`, `matched_fraction` (of
        the true ones), `precision` (of the inferred ones), `median_error_seconds` and
        `mean_absolute_error_seconds`. Shares of nothing and errors of no match are null.

    Examples
    --------
    >>> steps = pl.DataFrame({"at": [0, 60, 120, 180], "y": list("abbb"), "said": list("aaab")})
    >>> timing = pl.col("said").eval.transition_timing("y", at="at", tolerance=300)
    >>> steps.select(timing.struct.field("median_error_seconds")).item()
    120.0
    """
    options.one_of("match", match, ("nearest", "optimal"))
    options.one_of("same_state", same_state, (False, True))
    inputs = TimedClasses(
        reported,
        truth,
        classes=classes,
        positive=positive,
        abstain=abstain,
        threshold=threshold,
        at=at,
        within=within,
    )
    return inputs.define(_formula, span("tolerance", tolerance), match, same_state)
