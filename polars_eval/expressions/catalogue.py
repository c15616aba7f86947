"""What is declared about each metric."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from polars_eval.inputs.rows import Definition
from polars_eval.support.other_names import OTHER_NAMES
from polars_eval.support.types import Array

Direction: TypeAlias = Literal["higher", "lower"] | None
Kind: TypeAlias = Literal["label", "probability", "belief", "score", "number", "flag"]

SIGNS: Mapping[Direction, float] = {"higher": 1, "lower": -1, None: math.nan}
"""The sign of a change for the better."""

UNIT = (0.0, 1.0)
SIGNED_UNIT = (-1.0, 1.0)
NON_NEGATIVE = (0.0, math.inf)
AT_MOST_ONE = (-math.inf, 1.0)
UNBOUNDED = (-math.inf, math.inf)

LABELS: tuple[Kind, ...] = ("label", "probability", "belief")
PROBABILITIES: tuple[Kind, ...] = ("probability", "belief")
NUMBERS: tuple[Kind, ...] = ("number",)


Nature: TypeAlias = Literal["mean", "share", "count", "distance", "extreme"]
"""How a score behaves from sample to sample, which its default interval must allow for.

A `"share"` is the part of its rows that have some outcome, or a rate of events. A `"count"` is any
other score made of counts of rows. Noise alone raises a `"distance"` above 0. An `"extreme"` is a
maximum or a minimum. Anything else is a `"mean"`.
"""

COUNTED: tuple[Nature, ...] = ("share", "count")


class Basis(NamedTuple):
    """A score's nature, and the rows that inform it."""

    nature: Nature = "mean"
    rows: Callable[[Any, Mapping[str, Any]], Array] | tuple[str, ...] | None = None
    """A function of groups and options, or fields of the bundle to add up. None is all its rows.

    The function gives `weights[group, side]`: a side for each class that the score needs.
    """
    pools_classes: bool = False
    """Whether classes count by their sizes, so that a rare one does not limit the score."""


class Scale(NamedTuple):
    """Which way a score is better, its range, how it treats null predictions, and its basis."""

    direction: Direction = None
    range: tuple[float, float] = UNBOUNDED
    skips_nulls: bool = False
    basis: Basis = Basis()
    gains_from_nulls: bool = False
    """Whether it counts a null as an abstention, and can be the better for one."""


@dataclass(frozen=True, eq=False)
class Metric:
    """A metric's declaration. `define` takes its arguments, with names for its columns."""

    name: str
    define: Callable[..., Definition]
    family: str
    takes: tuple[Kind, ...]
    scale: Scale
    streams: bool = False
    needs_order: bool = False
    returns: Literal["number", "struct", "list"] = "number"
    fields: Mapping[str, Scale | None] = field(default_factory=dict)
    """A bundle's fields, with None for those that are not scores, such as counts and lists."""


METRICS: dict[str, Metric] = {}
UNLISTED: dict[str, Metric] = {}
"""Metrics that only the engine calls."""


def scales(*names: str) -> dict[str, Scale | None]:
    """Declare fields of a bundle that are metrics in their own right."""
    return {name: METRICS[name].scale for name in names}


COUNTS: dict[str, Scale | None] = {"n": None, "n_missing": None}


def catalogue() -> pl.DataFrame:
    """List every metric.

    Returns
    -------
    DataFrame
        A row per metric: its `name` and `family`; the `direction` that is better (`"higher"`,
        `"lower"` or null); its range, from `minimum` to `maximum`; the `predictions` that it takes;
        what it `returns`; whether it `streams` in a plain `group_by().agg()`; whether it
        `needs_order`, so that even `score` holds its rows; a one-line `summary`; and its
        `other_names` in the literature. The two flags describe the default options.

    Examples
    --------
    >>> pe.catalogue().filter(name="brier").select("direction", "minimum", "maximum").row(0)
    ('lower', 0.0, 2.0)
    """
    rows = [
        {
            "name": metric.name,
            "family": metric.family,
            "direction": metric.scale.direction,
            "minimum": float(metric.scale.range[0]) if metric.returns == "number" else None,
            "maximum": float(metric.scale.range[1]) if metric.returns == "number" else None,
            "predictions": list(metric.takes),
            "returns": metric.returns,
            "streams": metric.streams,
            "needs_order": metric.needs_order,
            "summary": (metric.define.__doc__ or "").partition("\n")[0],
            "other_names": list(OTHER_NAMES.get(metric.name, ())),
        }
        for metric in METRICS.values()
    ]
    return pl.DataFrame(rows, infer_schema_length=None).sort("family", "name")
