"""Read a column that holds one probability per class."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.inputs import labels
from polars_eval.inputs.rows import PROBABILITY_SLACK, Rows, Term, in_scope
from polars_eval.support import buffers
from polars_eval.support.types import Array, Label

SUM_SLACK = 0.05
_MOST_UNROLLED = 16


class Beliefs(NamedTuple):
    """Checked beliefs. All but `stored` are as if each had been divided by its sum."""

    stored: Array
    likeliest: Array
    of_truth: Array
    confidence: Array
    squared_distance: Array
    divisor: Array


def as_floats(belief: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Give a belief entries that NumPy can read."""
    if isinstance(dtype, pl.Struct):
        if {field.dtype for field in dtype.fields} not in ({pl.Float64()}, {pl.Float32()}):
            belief = belief.cast(pl.Struct({field.name: pl.Float64 for field in dtype.fields}))
        return belief
    if isinstance(dtype, pl.Array | pl.List) and dtype.inner not in (pl.Float64, pl.Float32):
        is_array = isinstance(dtype, pl.Array)
        return belief.cast(pl.Array(pl.Float64, dtype.size) if is_array else pl.List(pl.Float64))  # type: ignore[union-attr]
    return belief


def has_any(entries: Iterable[pl.Expr]) -> pl.Expr:
    """Flag the rows whose entries make a belief. Entries that are all null do not."""
    return pl.any_horizontal(entry.is_not_null() for entry in entries)


def is_predicted(prediction: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Flag the rows that have a prediction, of any kind."""
    if not isinstance(dtype, pl.Struct):
        return prediction.is_not_null()
    entries = (prediction.struct[at] for at in range(len(dtype.fields)))
    return prediction.is_not_null() & has_any(entries)


def present(series: pl.Series) -> Array | None:
    """Give `is_predicted` for a column, or None if every row has a prediction."""
    is_struct = isinstance(series.dtype, pl.Struct)
    if is_struct and all(field.null_count() for field in series.struct.unnest()):
        return buffers.values(pl.select(is_predicted(pl.lit(series), series.dtype)).to_series())
    return buffers.present(series)


def read(rows: Rows[Any], truth: Array, classes: Sequence[Label]) -> Beliefs:
    """Check and summarise the predictions, given the code of each row's truth."""
    series = rows.column(rows.inputs.prediction)
    if isinstance(series.dtype, pl.Struct) and (fields := series.struct.fields) != list(classes):
        ordered = [str(labels.field_of(label, fields)) for label in classes]
        series = series.struct.unnest()[ordered].to_struct()
    stored = buffers.matrix(series, len(classes)).view()
    stored.flags.writeable = False  # One compiled form then serves every source.
    slack, rounding = SUM_SLACK + 1e-12, 2e-7 if stored.dtype == np.float32 else 1e-12
    unrolled = (0,) * len(classes) if len(classes) <= _MOST_UNROLLED else ()
    bad, *summaries = kernels.beliefs.read(
        stored,
        truth,
        rows[Term(in_scope, ("scored",))],
        -PROBABILITY_SLACK,
        slack,
        rounding,
        unrolled,
    )
    if bad.any():
        _refuse(rows, int(bad.argmax()), len(classes))
    return Beliefs(stored, *summaries)


def _refuse(rows: Rows[Any], row: int, width: int) -> NoReturn:
    column = rows.inputs.prediction
    (belief,) = rows.column(column).slice(row, 1).to_list()
    entries = list(belief.values()) if isinstance(belief, dict) else belief
    if len(entries) != width:
        rule = f"{width} probabilities are expected. Give every row one for each class."
    elif None in entries:
        rule = "a belief cannot have a null entry. Write 0, or make the whole belief null."
    elif np.isnan(entries).any():
        rule = "NaN is not a probability. If it means missing, use `.fill_nan(None)` on the entries"
        rule += " and make the whole belief null."
    elif min(entries) < -PROBABILITY_SLACK:
        rule = "a probability cannot be negative. If these are logits, apply a softmax."
    else:
        rule = (
            f"a belief must sum to 1, not {sum(entries):.6g}. If these are logits, apply a "
            "softmax; if they are percentages or counts, divide by their sum."
        )
    rows.refuse_value(column, belief if len(entries) <= 30 else [*entries[:30], "..."], rule)
