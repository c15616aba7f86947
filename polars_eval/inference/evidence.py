"""How much a score rests on: which units inform it, and with how many rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_eval.expressions.catalogue import COUNTED, Nature
from polars_eval.support.types import Array
from polars_eval.tallies.lots import Lots


class Informing(NamedTuple):
    """The rows that inform one metric, unit by unit."""

    sides: Array
    """Their `weights[unit, side]`, with a side for each class that the score needs."""
    overall: Array | None = None
    """With `weight=`, the count and the weight of all of a unit's rows, to turn weights to rows."""
    pools_classes: bool = False

    def take(self, units: Array) -> "Informing":
        overall = None if self.overall is None else self.overall[units]
        return self._replace(sides=self.sides[units], overall=overall)


class Evidence(NamedTuple):
    """What the default interval needs to know of a score, beyond its resampled values."""

    nature: Nature
    range: tuple[float, float]
    """That of the score, also where it is a difference that is estimated."""
    parts: Sequence[Informing]
    """One for each metric in the score, and for each arm. The weakest one limits it."""
    multiple: float = 1
    """A factor for those rows, such as the number of metrics that share the range.

    It is NaN if there is no telling how far one more row could move the score.
    """
    is_difference: bool = False
    known: Array | None = None
    """In a summary of the units' own scores, those that have one. They count equally."""

    def take(self, units: Array) -> "Evidence":
        known = None if self.known is None else self.known[units]
        return self._replace(parts=[part.take(units) for part in self.parts], known=known)

    def summarised(self, known: Array) -> "Evidence":
        return self._replace(nature=self.nature if self.nature in COUNTED else "mean", known=known)


class Support(NamedTuple):
    """What each of some series rests on."""

    units: Array
    """The units that inform it."""
    effective: Array
    """As many equal units would say as much: one over the sum of their squared shares."""
    rows: Array
    """One more row can move it by about its range over this."""


def support(evidence: Sequence[Evidence], units: Array, lots: Lots) -> Support:
    """Measure each score in each sample, which is a row of `units`. Scores vary fastest."""
    measured: dict[int, Array] = {}
    found = []
    for each in evidence:
        for part in each.parts:
            if id(part) not in measured:
                measured[id(part)] = _measure(part, units, lots)
        weakest = np.min([measured[id(part)] for part in each.parts], axis=0)
        if each.known is not None:
            weakest[:2] = _measure(Informing(each.known[:, None] * 1.0), units, lots)[:2]
        weakest[2] *= each.multiple
        found.append(weakest)
    return Support(*np.stack(found, axis=2).reshape(3, -1))


def _measure(part: Informing, units: Array, lots: Lots) -> Array:
    """Give the fields of `Support`, each with a value for each sample."""
    weights = np.moveaxis(lots.total(part.sides[units.T]), 0, -1)  # [sample, side, lot]
    if weights.shape[1] == 0:
        return np.zeros((3, len(units)))
    weights = np.ascontiguousarray(weights)
    if part.pools_classes and weights.shape[1] > 2:
        is_largest = np.arange(weights.shape[1]) == weights.sum(axis=2).argmax(axis=1)[:, None]
        weights = np.stack([is_largest, ~is_largest], axis=1) @ weights
    totals = weights.sum(axis=2)
    present = totals > 0
    sides = present.sum(axis=1)
    shares = weights / np.where(present, totals, 1)[..., None]
    # Of two classes the scarcer sets the limit. Among more, each is only a part of an average.
    squares = np.where(
        sides > 2,
        np.square(shares.sum(axis=1)).sum(axis=1) / sides**2,
        np.square(shares).sum(axis=2).max(axis=1),
    )
    descending = -np.sort(-np.count_nonzero(weights, axis=2), axis=1)
    informing = descending[np.arange(len(units)), (sides > 1) * 1]
    rows = sides * np.where(present, totals, np.inf).min(axis=1)
    if part.overall is not None:
        count, weight = part.overall[units].sum(axis=1).T
        rows = rows / weight * count
    return np.where(sides > 0, [informing, 1 / squares, rows], 0)
