"""The counts from which every label metric is worked out."""

from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from polars_eval.inputs import labels
from polars_eval.inputs.classes import ClassRows
from polars_eval.inputs.rows import Term, row_weights
from polars_eval.metrics.labels import outcomes
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Label
from polars_eval.tallies.dense import ClassCounts, Confusion
from polars_eval.tallies.groups import Groups

ClassGroups: TypeAlias = Groups[ClassRows]


def true_code(rows: ClassRows) -> Array:
    return rows.truth


def said_code(rows: ClassRows) -> Array:
    return rows.said


def abstained(rows: ClassRows) -> Array:
    if rows.is_binary:
        return outcomes.flagged(rows, outcomes.abstentions)
    return np.asarray((rows.truth != 0) & (rows.said == 0))


def correct(rows: ClassRows) -> Array:
    if rows.is_binary:
        return outcomes.flagged(rows, outcomes.right_answers)
    return np.asarray(rows.truth == rows.said)


class Counts(NamedTuple):
    """For each group and class: the rows where it was true, was predicted, and was both.

    Abstentions are among the true rows and not among the predicted ones.
    """

    support: Array
    predicted: Array
    hits: Array


def positive_counts(groups: ClassGroups) -> Counts:
    """Give the counts of the positive class alone, one per group."""
    wanted = outcomes.positives, outcomes.alarms, outcomes.hits
    return Counts(*(outcomes.total(groups, outcome) for outcome in wanted))


def class_counts(groups: ClassGroups) -> Counts:
    """Give the counts with a column per class, in the order of `class_labels`."""
    if groups.rows.is_binary:
        matrix = confusion(groups)
        hits = np.diagonal(matrix, axis1=1, axis2=2)
        return Counts(
            matrix[..., 0] + matrix[..., 1] + matrix[..., 2],
            matrix[:, 0, :2] + matrix[:, 1, :2],
            hits,
        )
    counts = groups[ClassCounts(_code_terms(groups))]
    codes = slice(1, None) if groups.vocabulary.closed else groups.vocabulary.order() + 1
    return Counts(*np.moveaxis(counts[:, codes], 2, 0))


def _code_terms(groups: ClassGroups) -> tuple[Term, ...]:
    weights = [Term(row_weights, ("labelled",))] if groups.rows.is_weighted else []
    return Term(true_code), Term(said_code), *weights


def confusion(groups: ClassGroups) -> Array:
    """Give `counts[group, truth, predicted]`, with a last column for abstentions."""
    if groups.rows.is_binary:
        cells = [outcomes.total(groups, outcome) for outcome in outcomes.CELLS]
        return np.stack(cells, axis=1).reshape(groups.size, 2, 3)
    codes = groups.vocabulary.order() + 1
    counts: Array = groups[Confusion(_code_terms(groups))]
    return counts[:, codes[:, None], np.append(codes, 0)]


def class_labels(groups: ClassGroups) -> pl.Series:
    """Give the classes: as declared, else sorted. One class against the rest gives Booleans."""
    rows = groups.rows
    truth = rows.column(rows.inputs.truth).dtype
    found: list[Label] = [False, True]
    if not rows.is_binary:
        learned = list(groups.vocabulary.codes)
        found = [learned[position] for position in groups.vocabulary.order()]
    flags = truth == pl.Boolean and set(rows.inputs.classes or ()) <= {0, 1}
    if rows.inputs.positive is not None or flags:
        return pl.Series([bool(label) for label in found], dtype=pl.Boolean)
    if labels.is_text(truth) or truth == pl.Null:
        return pl.Series([str(label) for label in found], dtype=pl.String)
    dtype = truth if truth == pl.UInt64 else pl.Int64
    listed = pl.Series([int(label) for label in found], dtype=dtype, strict=False)
    if listed.null_count():
        raise InputError(
            f"the class {found[listed.is_null().arg_true()[0]]!r} does not fit in {dtype}, as "
            f"those of column {rows.name(rows.inputs.truth)!r} must. Cast the labels to String."
        )
    return listed


def over_classes(values: Array) -> Array:
    """Sum the columns. For few classes, a matrix product is far faster than `sum(axis=1)`."""
    return np.asarray(values @ np.ones(values.shape[1]))
