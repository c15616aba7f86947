"""Results with an entry for each class."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import LABELS
from polars_eval.expressions.declare import metric
from polars_eval.inputs.classes import Classes
from polars_eval.inputs.rows import Definition
from polars_eval.metrics.labels.counts import ClassGroups, class_counts, class_labels, confusion
from polars_eval.support import buffers
from polars_eval.support.types import Array, Column, Label
from polars_eval.tallies.groups import Field, ratio
from polars_eval.tallies.plan import to_series


def _listed(groups: ClassGroups, counts: Array) -> tuple[Array, tuple[Array, ...]]:
    """Pick the cells to list: all of them with `classes=`, else those that have rows."""
    shown = (counts > 0) | (groups.rows.inputs.classes is not None)
    cells = np.nonzero(shown)
    return np.searchsorted(cells[0], np.arange(groups.size + 1)), cells


def _counted(groups: ClassGroups, counts: Array) -> Array:
    return counts if groups.rows.is_weighted else counts.astype(np.int64)


def per_class_recall_of(groups: ClassGroups) -> Field:
    def build() -> pl.Series:
        support, _, hits = class_counts(groups)
        offsets, cells = _listed(groups, support)
        entries = {
            "class": class_labels(groups).gather(cells[1]),
            "recall": to_series(ratio(hits[cells], support[cells])),
            "support": _counted(groups, support[cells]),
        }
        return buffers.nest(offsets, pl.DataFrame(entries).to_struct())

    return build


def confusion_matrix_of(groups: ClassGroups) -> Field:
    def build() -> pl.Series:
        counts = confusion(groups)
        offsets, cells = _listed(groups, counts)
        labels = class_labels(groups).extend_constant(None, 1)
        entries = {
            "truth": labels.gather(cells[1]),
            "predicted": labels.gather(cells[2]),
            "count": _counted(groups, counts[cells]),
        }
        return buffers.nest(offsets, pl.DataFrame(entries).to_struct())

    return build


@metric("labels", LABELS, returns="list")
def per_class_recall(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """Each class's recall, as a List of `{class, recall, support}`.

    `support` counts the rows where the class is true. With `classes=`, one that never is has a null
    recall; without, it is left out. Options are those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.per_class_recall("y")).item().struct.unnest().rows()
    [('a', 0.5, 2), ('b', 0.5, 2)]
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(
        per_class_recall_of
    )


@metric("labels", LABELS, returns="list")
def confusion_matrix(
    prediction: Column,
    *,
    truth: Column,
    classes: Sequence[Label] | None = None,
    positive: Label | None = None,
    abstain: Label | None = None,
    threshold: float = 0.5,
    weight: Column | None = None,
) -> Definition:
    """The rows with each true and predicted label, as a List of `{truth, predicted, count}`.

    `predicted` is null for abstentions. Empty cells are listed only with `classes=`. Options are
    those of `accuracy`.

    Examples
    --------
    >>> df = pl.DataFrame({"y": ["a", "a", "b", "b"], "p": ["a", "?", "a", "b"]})
    >>> df.select(pl.col("p").eval.confusion_matrix("y", abstain="?")).item().struct.unnest().rows()
    [('a', 'a', 1), ('a', None, 1), ('b', 'a', 1), ('b', 'b', 1)]
    """
    return Classes(prediction, truth, weight, classes, positive, abstain, threshold).define(
        confusion_matrix_of
    )
