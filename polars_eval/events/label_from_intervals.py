"""Label steps from a table of intervals."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args, overload

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.events.two_tables import Frame, Names, Side, common_key, common_time, names
from polars_eval.expressions.polars_behaviour import build_on_collect, map_rows
from polars_eval.metrics.time.axis import Axis
from polars_eval.metrics.time.sequences import arrange, fingerprints
from polars_eval.support import options
from polars_eval.support.errors import Blame, InputError
from polars_eval.support.types import Array

Overlap = Literal["raise", "null", "earliest", "latest"]  # In the order of the kernel's constants.
Reversed = Literal["raise", "drop", "swap"]

_NAME = "label_from_intervals"


@overload
def label_from_intervals(
    steps: pl.DataFrame,
    intervals: Frame,
    *,
    at: str,
    start: str = ...,
    end: str = ...,
    label: str,
    by: Names = ...,
    on_overlap: Overlap = ...,
    on_reversed: Reversed = ...,
) -> pl.DataFrame: ...
@overload
def label_from_intervals(
    steps: pl.LazyFrame,
    intervals: Frame,
    *,
    at: str,
    start: str = ...,
    end: str = ...,
    label: str,
    by: Names = ...,
    on_overlap: Overlap = ...,
    on_reversed: Reversed = ...,
) -> pl.LazyFrame: ...
def label_from_intervals(
    steps: Frame,
    intervals: Frame,
    *,
    at: str,
    start: str = "start",
    end: str = "end",
    label: str,
    by: Names = None,
    on_overlap: Overlap = "raise",
    on_reversed: Reversed = "raise",
) -> Frame:
    """Give each step the label of the interval with `start <= at < end`, or null if there is none.

    Neither table need be sorted. The steps keep their order, and lazy steps stay lazy and stream.
    An interval with no length or a null label labels nothing.

    Parameters
    ----------
    at
        The column of `steps` that holds their times.
    start, end, label
        Columns of `intervals`. The new column is named as `label` is.
    by
        The keys of a sequence, in both tables.
    on_overlap
        What to do where intervals with different labels overlap: `"raise"`, give `"null"`, or take
        the one that started `"earliest"` or `"latest"`. Of two that start together, the later row
        counts as starting later. Intervals with equal labels may always overlap.
    on_reversed
        What to do with an interval that ends before it starts: `"raise"`, `"drop"` or `"swap"`.

    Examples
    --------
    >>> steps = pl.DataFrame({"at": [0, 5, 10, 15]})
    >>> diary = pl.DataFrame({"start": [0, 12], "end": [10, 20], "state": ["asleep", "out"]})
    >>> pe.label_from_intervals(steps, diary, at="at", label="state")["state"].to_list()
    ['asleep', 'asleep', None, 'out']
    """
    with Blame(_NAME):
        options.one_of("on_overlap", on_overlap, get_args(Overlap))
        options.one_of("on_reversed", on_reversed, get_args(Reversed))
        left, right = Side.of("steps", steps), Side.of("intervals", intervals)
        axis = Axis(at, common_time((left, at), (right, start), (right, end)))
        for key in names(by):
            common_key(key, left, right)
        dtype = right.dtype(label)
        if label in left.schema:
            raise InputError(f"`steps` already has a column {label!r}. Drop or rename one of them.")
    keys = {key: left.dtype(key) for key in names(by)}
    rules = _IntervalRules(axis, start, end, label, keys, on_overlap, on_reversed)
    used = intervals.lazy().select(*dict.fromkeys([*keys, start, end, label]))
    if isinstance(steps, pl.DataFrame):
        return _with_labels(steps, used, rules)
    # The timeline cannot reach the steps as data: a streaming join would copy it for every row.
    schema = pl.Schema({**left.schema, label: dtype})
    return build_on_collect(partial(_with_labels, steps, used, rules), schema, _NAME)


def _with_labels(steps: Frame, intervals: pl.LazyFrame, rules: "_IntervalRules") -> Frame:
    """Read the intervals now, and label the steps by an expression that holds their timeline."""
    timeline = rules.timeline(intervals.collect())
    columns = {name: pl.col(name) for name in (rules.axis.name, *rules.keys)}
    labels = map_rows(columns, partial(_look_up, timeline, rules), timeline.labels.dtype)
    return steps.with_columns(labels.alias(rules.label))


def _look_up(
    timeline: "_Timeline", rules: "_IntervalRules", steps: dict[str, pl.Series]
) -> pl.Series:
    with Blame(_NAME):
        times = rules.ticks(steps[rules.axis.name])
    keys = fingerprints((steps[key] for key in rules.keys), len(times))
    return timeline.at(keys, times)


class _Timeline(NamedTuple):
    """Each sequence cut into pieces. A piece lasts until the next, and has a row of `labels`."""

    keys: Array
    table: Array
    offsets: Array
    begins: Array
    rows: Array
    labels: pl.Series

    def at(self, keys: Array, times: Array) -> pl.Series:
        sequences = kernels.labelling.find_keys(keys, self.keys, self.table)
        rows = kernels.labelling.locate(sequences, times, self.offsets, self.begins, self.rows)
        return self.labels.gather(rows)


@dataclass(frozen=True)
class _IntervalRules:
    """How to check a table of intervals and turn it into a timeline."""

    axis: Axis
    start: str
    end: str
    label: str
    keys: dict[str, pl.DataType]
    """The types that the keys have among the steps."""
    on_overlap: Overlap
    on_reversed: Reversed

    def timeline(self, intervals: pl.DataFrame) -> _Timeline:
        with Blame(_NAME):
            intervals = intervals.drop_nulls(self.label)
            starts, ends = self._bounds(intervals)
            keys, usable = self._keys(intervals)
            usable &= starts < ends
            if not usable.all():
                intervals = intervals.filter(usable)
                starts, ends, keys = starts[usable], ends[usable], keys[usable]
            return self._flatten(intervals, keys, starts, ends)

    def ticks(self, times: pl.Series) -> Array:
        """Read times on the common axis. Those beyond its range, as in 9999, move to its end."""
        axis = Axis(times.name, self.axis.dtype)
        own = Axis(times.name, times.dtype).tick
        if own and axis.tick and own > axis.tick:
            most = (2**63 - 1) // (own // axis.tick)
            times = times.to_physical().clip(-most, most).cast(times.dtype)
        return axis.ticks(axis.converted(times))

    def _bounds(self, intervals: pl.DataFrame) -> tuple[Array, Array]:
        starts, ends = self.ticks(intervals[self.start]), self.ticks(intervals[self.end])
        if self.on_reversed == "swap":
            return np.minimum(starts, ends), np.maximum(starts, ends)
        if self.on_reversed == "raise" and (backwards := ends < starts).any():
            raise InputError(
                f"the interval {self._show(intervals, int(backwards.argmax()))} ends before it "
                "starts. Correct it, or pass `on_reversed='drop'` or `'swap'`."
            )
        return starts, ends

    def _keys(self, intervals: pl.DataFrame) -> tuple[Array, Array]:
        """Fingerprint the keys as the steps hold them, and flag those that a step could have."""
        columns, possible = [], np.ones(len(intervals), bool)
        for key, dtype in self.keys.items():
            given = intervals[key]
            by_value = given.cast(pl.String) if given.dtype in (pl.Enum, pl.Categorical) else given
            columns.append(by_value.cast(dtype, strict=False))
            possible &= (given.is_null() | columns[-1].is_not_null()).to_numpy()
        return fingerprints(columns, len(intervals)), possible

    def _flatten(
        self, intervals: pl.DataFrame, keys: Array, starts: Array, ends: Array
    ) -> _Timeline:
        labels = intervals[self.label]
        sequences = arrange(np.array([0, len(keys)]), keys, starts)
        order = sequences.arranged(np.arange(len(keys)))
        offsets, begins, winners, conflict = kernels.labelling.flatten(
            sequences.offsets,
            sequences.times,
            sequences.arranged(ends),
            sequences.arranged(fingerprints([labels], len(labels))),
            get_args(Overlap).index(self.on_overlap),
        )
        if conflict[0] >= 0:
            first, second = (self._show(intervals, int(order[each])) for each in conflict)
            raise InputError(
                f"the intervals {first} and {second} overlap with different labels. Correct them, "
                "pass `by=` if they belong to different sequences, or choose a rule: "
                "`on_overlap='latest'`, `'earliest'` or `'null'`."
            )
        known = keys[order[sequences.offsets[:-1]]]
        table = kernels.labelling.index_keys(known, 4 << len(known).bit_length())
        # Position -1 stands for no interval: it leads to a null at the end of the labels.
        rows = np.append(order, len(order)).astype(np.uint32)[np.append(winners, -1)]
        labels = labels.extend_constant(None, 1).rechunk()
        return _Timeline(known, table, offsets, begins, rows, labels)

    def _show(self, intervals: pl.DataFrame, row: int) -> str:
        values = intervals.row(row, named=True).items()
        return "(" + ", ".join(f"{name}={value}" for name, value in values) + ")"
