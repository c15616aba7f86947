"""Match events that are kept in tables of their own."""

from functools import partial
from typing import Any, overload

import numpy as np
import polars as pl

from polars_eval.events.two_tables import (
    Frame,
    Names,
    Side,
    apply_whole,
    casts,
    common_key,
    common_time,
    names,
)
from polars_eval.metrics.time.axis import Axis, Duration, span
from polars_eval.metrics.time.matching import (
    FALSE_ALARM,
    HIT,
    MISS,
    OUTCOMES,
    RULES,
    Events,
    Matcher,
    Rule,
)
from polars_eval.scoring.numbering import run_numbers
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Array

Window = Duration | tuple[Duration, Duration]

COLUMNS = ("outcome", "true_at", "detected_at", "delay", "true_row", "detected_row")


@overload
def match_events(
    detected: pl.DataFrame,
    truth: pl.DataFrame,
    *,
    at: str | tuple[str, str],
    by: Names = ...,
    window: Window,
    match: Rule = ...,
) -> pl.DataFrame: ...
@overload
def match_events(
    detected: pl.LazyFrame,
    truth: Frame,
    *,
    at: str | tuple[str, str],
    by: Names = ...,
    window: Window,
    match: Rule = ...,
) -> pl.LazyFrame: ...
@overload
def match_events(
    detected: Frame,
    truth: pl.LazyFrame,
    *,
    at: str | tuple[str, str],
    by: Names = ...,
    window: Window,
    match: Rule = ...,
) -> pl.LazyFrame: ...
def match_events(
    detected: Frame,
    truth: Frame,
    *,
    at: str | tuple[str, str],
    by: Names = None,
    window: Window,
    match: Rule = "nearest",
) -> Frame:
    """Match detected events to true ones, one to one.

    Parameters
    ----------
    detected, truth
        A row per event, in any order. Rows that share a time are separate events.
    at
        The column of times, or its names in `detected` and in `truth`.
    by
        The keys of a sequence, in both tables. Events match only within one.
    window
        How far from a true event its match may lie, ends included: one duration for both sides,
        or a pair `(before, after)`. A duration is a `timedelta`, a string such as `"30m"`, or a
        number for numeric times.
    match
        In time order, each true event takes the `"nearest"` unused detection (the earlier on a
        tie) or the `"earliest"`. `"optimal"` finds the most hits, then the least total distance.

    Returns
    -------
    DataFrame, or LazyFrame if either table is lazy
        A row per hit, miss and false alarm, sorted by key and time: the keys; `outcome` (`"hit"`,
        `"miss"` or `"false_alarm"`); `true_at`, `detected_at` and `delay`, the second minus the
        first; and `true_row` and `detected_row`, the events' positions in their tables.

    Examples
    --------
    >>> detected, truth = pl.DataFrame({"at": [12, 70]}), pl.DataFrame({"at": [10, 40]})
    >>> pe.match_events(detected, truth, at="at", window=5).select("outcome", "delay").rows()
    [('hit', 2), ('miss', None), ('false_alarm', None)]
    """
    with Blame("match_events"):
        options.one_of("match", match, RULES)
        sides = Side.of("detected", detected), Side.of("truth", truth)
        times = list(zip(sides, _pair("at", at), strict=True))
        axis = Axis(times[0][1], common_time(*times))
        before, after = (axis.reach(span("window", end)) for end in _pair("window", window))
        keys = {key: common_key(key, *sides) for key in names(by)}
        if taken := keys.keys() & {*COLUMNS, *(name for _, name in times)}:
            raise InputError(f"`by` cannot hold {min(taken)!r}, a column of times or results.")
    tables = [
        frame.select(*casts(keys), name)
        for frame, (_, name) in zip((detected, truth), times, strict=True)
    ]
    return apply_whole(partial(_match, Matcher(match, before, after), axis.dtype), *tables)


def _pair(option: str, value: Any) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list):
        return value, value
    if len(value) != 2:
        raise InputError(f"`{option}` must be one value or a pair, got {value!r}.")
    return value[0], value[1]


def _stack(
    detected: pl.DataFrame, truth: pl.DataFrame, dtype: pl.DataType
) -> tuple[pl.DataFrame, Array]:
    """Sort two tables of keys and then times together, and give each row's ticks."""
    parts = []
    for side, (*keys, given) in (("true", truth), ("detected", detected)):
        axis = Axis(given.name, dtype)
        times = axis.converted(given)
        rows = pl.Series(f"{side}_row", np.arange(len(times)))
        # No key can be named like a result, so the ticks borrow such a name.
        ticks = pl.Series("delay", axis.ticks(times))
        parts.append(pl.DataFrame([*keys, times.alias(f"{side}_at"), rows, ticks]))
    order = [*truth.columns[:-1], "delay"]
    events = pl.concat(parts, how="diagonal").sort(order, maintain_order=True)
    return events, events["delay"].to_numpy()


def _match(
    matcher: Matcher, dtype: pl.DataType, detected: pl.DataFrame, truth: pl.DataFrame
) -> pl.DataFrame:
    keys = truth.columns[:-1]
    with Blame("match_events"):
        events, ticks = _stack(detected, truth, dtype)
    sequences = run_numbers(events, keys)
    is_true = events["true_row"].is_not_null().to_numpy()
    true, found = np.flatnonzero(is_true), np.flatnonzero(~is_true)
    partners = matcher.partners(*(Events(sequences[rows], ticks[rows]) for rows in (true, found)))
    hits, taken = true[partners >= 0], found[partners[partners >= 0]]
    _require_short_delays(ticks[hits], ticks[taken])
    # A hit is its true event's row, with the columns of the detection that it took.
    detections = np.arange(len(events))
    detections[hits] = taken
    outcomes = np.where(is_true, MISS, FALSE_ALARM)
    outcomes[hits] = HIT
    return (
        events.with_columns(
            pl.col("detected_at", "detected_row").gather(detections),
            outcome=pl.Series(OUTCOMES).gather(outcomes),
        )[np.delete(np.arange(len(events)), taken)]
        .with_columns(delay=_delay(dtype))
        .select(*keys, *COLUMNS)
    )


def _require_short_delays(true: Array, detected: Array) -> None:
    """Exact delays are signed 64-bit numbers, which in nanoseconds end at 292 years."""
    distances = np.maximum(true, detected) - np.minimum(true, detected)
    if distances.dtype == np.uint64 and (distances >= 2**63).any():
        raise InputError(
            "match_events: a hit's delay is too long for its type. Pass a narrower `window`, or "
            "give the times a coarser unit."
        )


def _delay(dtype: pl.DataType) -> pl.Expr:
    true, detected = pl.col("true_at"), pl.col("detected_at")
    if dtype.is_integer():
        return (detected.cast(pl.Int128) - true.cast(pl.Int128)).cast(pl.Int64)
    return detected - true if dtype.is_temporal() else detected.cast(float) - true.cast(float)
