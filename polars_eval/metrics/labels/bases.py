"""The rows that inform each kind of label score."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from polars_eval.expressions.catalogue import Basis, Nature
from polars_eval.metrics.labels import outcomes
from polars_eval.metrics.labels.averaging import default_average
from polars_eval.metrics.labels.counts import ClassGroups, abstained, class_counts
from polars_eval.metrics.labels.outcomes import Outcome
from polars_eval.support.types import Array


def _each_class(groups: ClassGroups, _options: object) -> Array:
    return class_counts(groups).support


def _answered(groups: ClassGroups, _options: object) -> Array:
    weight = groups.weight("labelled")
    return np.asarray(weight * (1 - np.nan_to_num(groups.mean(abstained, scope="labelled"))))[
        :, None
    ]


def _with_outcomes(
    sides: tuple[tuple[Outcome, ...], ...], groups: ClassGroups, options: Mapping[str, Any]
) -> Array:
    """Weigh the rows that have each side's outcomes or, under an average, those of each class."""
    average = options.get("average") or default_average(groups.rows)
    if average == "binary":
        return np.column_stack([sum(outcomes.total(groups, o) for o in side) for side in sides])
    if average in ("micro", "weighted"):
        return groups.weight("labelled")[:, None]
    support = _each_class(groups, options)
    if sides in (((outcomes.negatives,),), ((outcomes.denials,),)):
        support = support.sum(axis=1, keepdims=True) - support  # Many, even for a rare class.
    return support


def _of(nature: Nature, *sides: tuple[Outcome, ...]) -> Basis:
    return Basis(nature, partial(_with_outcomes, sides))


SHARE_OF_ROWS = Basis("share")
SHARE_OF_ANSWERS = Basis("share", _answered)
SHARE_OF_POSITIVES = _of("share", (outcomes.positives,))
SHARE_OF_NEGATIVES = _of("share", (outcomes.negatives,))
SHARE_OF_ALARMS = _of("share", (outcomes.alarms,))
SHARE_OF_DENIALS = _of("share", (outcomes.denials,))
SHARE_OF_UNION = _of("share", (outcomes.positives, outcomes.false_alarms))
POSITIVES_AND_ALARMS = _of("count", (outcomes.positives, outcomes.alarms))
BOTH_TRUTHS = _of("count", (outcomes.positives,), (outcomes.negatives,))
BOTH_ANSWERS = _of("count", (outcomes.alarms,), (outcomes.denials,))
EACH_CLASS = Basis("count", _each_class)
POOLED_CLASSES = Basis("count", _each_class, pools_classes=True)
