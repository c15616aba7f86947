"""Score matched events against the time for which each sequence was monitored."""

from functools import partial
from typing import overload

import numpy as np
import polars as pl

from polars_eval.events.two_tables import (
    Frame,
    Names,
    Side,
    apply_whole,
    casts,
    common_key,
    names,
)
from polars_eval.metrics.time.axis import Axis, in_days
from polars_eval.metrics.time.detection import detection_scores, monitored_days
from polars_eval.metrics.time.matching import FALSE_ALARM, HIT, MISS, OUTCOMES, outcome_table
from polars_eval.scoring.numbering import run_numbers
from polars_eval.support import buffers
from polars_eval.support.errors import Blame, InputError, suggest
from polars_eval.support.types import Array
from polars_eval.tallies.plan import to_series
from polars_eval.tallies.table import Table

_READ = ("outcome", "true_at", "delay")


@overload
def summarise_events(
    matches: pl.DataFrame,
    exposure: pl.DataFrame | None = ...,
    *,
    by: Names = ...,
    person_days: str = ...,
) -> pl.DataFrame: ...
@overload
def summarise_events(
    matches: pl.LazyFrame, exposure: Frame | None = ..., *, by: Names = ..., person_days: str = ...
) -> pl.LazyFrame: ...
@overload
def summarise_events(
    matches: Frame, exposure: pl.LazyFrame, *, by: Names = ..., person_days: str = ...
) -> pl.LazyFrame: ...
def summarise_events(
    matches: Frame,
    exposure: Frame | None = None,
    *,
    by: Names = None,
    person_days: str = "person_days",
) -> Frame:
    """Give the fields of `detection_metrics` for the result of `match_events`.

    Parameters
    ----------
    matches
        What `match_events` gave. The columns before `outcome` are the keys of a sequence.
    exposure
        One row for each monitored sequence, with those keys. A sequence with no events keeps its
        person-days, and events of a sequence with no row are an error. Without this table,
        `person_days` and the rate are null.
    by
        Columns of `exposure`, or else of `matches`, to group by. By default all rows are pooled.
    person_days
        The column of `exposure` that holds the days monitored, as numbers or as a Duration.

    Returns
    -------
    DataFrame, or LazyFrame if either table is lazy
        A row per group, sorted by `by`.

    Examples
    --------
    >>> alerts = pl.DataFrame({"home": ["a", "a"], "day": [3, 12]})
    >>> changes = pl.DataFrame({"home": ["a"], "day": [10]})
    >>> homes = pl.DataFrame({"home": ["a", "quiet"], "person_days": [20, 30]})
    >>> matches = pe.match_events(alerts, changes, at="day", by="home", window=(0, 14))
    >>> pe.summarise_events(matches, homes)["false_positives_per_person_day"].item()
    0.02
    """
    groups = list(dict.fromkeys(names(by)))
    with Blame("summarise_events"):
        left = Side.of("matches", matches)
        for column in _READ:
            left.dtype(column)
        if exposure is None:
            for column in groups:
                left.dtype(column)
            return apply_whole(partial(_summarise, groups, {}, person_days), matches)
        right = Side.of("exposure", exposure)
        columns = left.schema.names()
        keys = columns[: columns.index("outcome")]
        if lacking := [key for key in keys if key not in right.schema]:
            raise InputError(
                f"`exposure` has no column {lacking[0]!r}, which is a key of `matches`. It needs a "
                "row for each sequence: add the key, with a cross join if the days are the same."
            )
        for column in (*groups, person_days):
            right.dtype(column)
        types = {key: common_key(key, left, right) for key in keys}
    return apply_whole(partial(_summarise, groups, types, person_days), matches, exposure)


def _summarise(
    by: list[str],
    keys: dict[str, pl.DataType],
    person_days: str,
    matches: pl.DataFrame,
    exposure: pl.DataFrame | None = None,
) -> pl.DataFrame:
    with Blame("summarise_events"):
        if exposure is None:
            matches = matches.sort(by) if by else matches
            labels, group = _groups(matches, by)
            days: list[Array] = []
        else:
            exposure = exposure.sort(by) if by else exposure
            labels, owners = _groups(exposure, by)
            group = owners[_exposure_rows(matches, exposure, keys)]
            each = monitored_days(exposure[person_days], person_days)
            days = [np.bincount(owners, weights, len(labels)) for weights in (each, each == 0)]
        scores = detection_scores(_outcomes(matches, group, len(labels), days))
        if taken := scores.keys() & by:
            raise InputError(f"`by` cannot hold {min(taken)!r}, the name of a result. Rename it.")
    return pl.DataFrame([*labels, *(to_series(score, name) for name, score in scores.items())])


def _groups(frame: pl.DataFrame, by: list[str]) -> tuple[pl.DataFrame, Array]:
    """Give the distinct keys of a frame that is sorted by them, and each row's position there."""
    ids = run_numbers(frame, by)
    if not by:
        return pl.DataFrame(height=1), ids
    return frame[np.unique(ids, return_index=True)[1]].select(by), ids


def _exposure_rows(
    matches: pl.DataFrame, exposure: pl.DataFrame, keys: dict[str, pl.DataType]
) -> Array:
    """Give each match the row of its sequence in the table of exposure."""
    if not keys:
        if len(exposure) > 1 or len(exposure) < min(len(matches), 1):
            raise InputError(
                f"`matches` is one sequence, but `exposure` has {len(exposure)} rows. "
                "Give it one row, or pass its keys to `match_events` as `by=`."
            )
        return np.zeros(len(matches), np.int64)
    columns = casts(keys)
    known = exposure.select(columns)
    if (repeated := known.is_duplicated()).any():
        raise InputError(
            f"`exposure` has several rows for {known.filter(repeated).row(0, named=True)}. "
            "Sum them, or pass the columns that tell them apart to `match_events` as `by=`."
        )
    joined = matches.select(columns).join(
        known.with_row_index("outcome"), list(keys), "left", nulls_equal=True, maintain_order="left"
    )
    if (rows := joined["outcome"]).null_count():
        unknown = joined.filter(rows.is_null()).drop("outcome").row(0, named=True)
        raise InputError(f"`exposure` has no row for {unknown}, which has events. Add one.")
    return rows.to_numpy()


def _outcomes(matches: pl.DataFrame, group: Array, size: int, days: list[Array]) -> Table:
    outcome = matches["outcome"].cast(pl.String)
    kinds = outcome.cast(pl.Enum(OUTCOMES), strict=False).to_physical()
    if kinds.null_count():
        value = outcome.filter(kinds.is_null())[0]
        raise InputError(f"column 'outcome' holds {value!r}. {suggest(value, OUTCOMES)}")
    kind = kinds.to_numpy()
    hits, misses, false = (
        np.bincount(group[kind == each], minlength=size) for each in (HIT, MISS, FALSE_ALARM)
    )
    rows = np.flatnonzero(kind == HIT)
    rows = rows[np.argsort(group[rows], kind="stable")]
    times = matches["true_at"].gather(rows)
    columns = in_days(matches["delay"].gather(rows)), Axis(times.name, times.dtype).ticks(times)
    return outcome_table(Table(buffers.offsets_of(hits), columns), [misses, false, *days]).sort()
