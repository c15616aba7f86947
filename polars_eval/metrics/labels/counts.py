"""The counts from which every label metric is worked out."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from polars_eval.inputs import labels
from polars_eval.inputs.classes import Classes, ClassRows
from polars_eval.inputs.rows import Definition, Term, row_weights
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Label
from polars_eval.tallies.dense import ClassCounts, Confusion
from polars_eval.tallies.groups import Groups, ratio

ClassGroups: TypeAlias = Groups[ClassRows]
Average: TypeAlias = Literal["binary", "macro", "micro", "weighted"]
Among: TypeAlias = Literal["truth", "union"]


def true_code(rows: ClassRows) -> Array:
    return rows.truth


def said_code(rows: ClassRows) -> Array:
    return rows.said


def truly_positive(rows: ClassRows) -> Array:
    return rows.is_positive("labelled")


def said_positive(rows: ClassRows) -> Array:
    return rows.said_positive


def true_positive(rows: ClassRows) -> Array:
    return truly_positive(rows) & rows.said_positive


def abstained(rows: ClassRows) -> Array:
    if not rows.is_binary:
        return np.asarray((rows.truth != 0) & (rows.said == 0))
    true_positive(rows)  # Checks both columns.
    return np.zeros(rows.height, bool) if rows.decided is None else ~rows.decided


def denied(rows: ClassRows) -> Array:
    """Flag the rows on which the model said a class other than the positive one."""
    return ~rows.said_positive if rows.decided is None else rows.decided & ~rows.said_positive


def correct(rows: ClassRows) -> Array:
    if not rows.is_binary:
        return np.asarray(rows.truth == rows.said)
    agree: Array = truly_positive(rows) == rows.said_positive
    return agree if rows.decided is None else agree & rows.decided


def labelled_total(groups: ClassGroups, flag: Callable[[ClassRows], Array]) -> Array:
    return groups.total(flag, scope="labelled")


class Counts(NamedTuple):
    """For each group and class: the rows where it was true, was predicted, and was both.

    Abstentions are among the true rows and not among the predicted ones.
    """

    support: Array
    predicted: Array
    hits: Array


def positive_counts(groups: ClassGroups) -> Counts:
    """Give the counts of the positive class alone, one per group."""
    flags = truly_positive, said_positive, true_positive
    return Counts(*(labelled_total(groups, flag) for flag in flags))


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


def _said(rows: ClassRows, said: bool | None) -> Array:
    if said is None:
        return rows[Term(abstained)]
    return rows.said_positive if said else denied(rows)


def _cell(rows: ClassRows, truth: bool, said: bool | None) -> Array:
    is_true, is_said = truly_positive(rows), rows[Term(_said, (said,))]
    return is_said & (is_true if truth else ~is_true)


def confusion(groups: ClassGroups) -> Array:
    """Give `counts[group, truth, predicted]`, with a last column for abstentions."""
    if groups.rows.is_binary:
        cells = [
            groups.total(_cell, truth, said, scope="labelled")
            for truth in (False, True)
            for said in (False, True, None)
        ]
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


def averaged(
    groups: ClassGroups, score: Callable[[Counts], Array], average: Average, among: Among = "truth"
) -> Array:
    """Average a score of one class against the rest. A class with no value counts as 0."""
    if average == "binary":
        return score(positive_counts(groups))
    counts = class_counts(groups)
    if average == "micro":
        return score(Counts(*map(over_classes, counts)))
    present = counts.support if among == "truth" else counts.support + counts.predicted
    weights = counts.support if average == "weighted" else (present > 0).astype(float)
    scores = score(counts)
    defined = ~np.isnan(scores)
    mean = ratio(over_classes(np.where(defined, scores, 0) * weights), over_classes(weights))
    return np.where(over_classes(defined.astype(float)) > 0, mean, np.nan)


def check_averaging(average: Average, among: Among) -> None:
    options.one_of("average", average, get_args(Average))
    options.one_of("among", among, get_args(Among))


def define_averaged(
    inputs: Classes, score: Callable[[Counts], Array], average: Average, among: Among
) -> Definition:
    check_averaging(average, among)
    return inputs.define(averaged, score, average, among)
