"""A frame and an expression for every metric, worked out from its declaration alone."""

import inspect
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from polars_eval.expressions.catalogue import METRICS
from polars_eval.expressions.declare import FUNCTIONS

CLASSES = ["sleeping", "away", "a class with a long name"]

# The prediction and the truth for each kind of prediction.
COLUMNS = {
    "label": ("label", "state"),
    "probability": ("probability", "flag"),
    "score": ("probability", "flag"),
    "belief": ("belief", "state"),
    "number": ("forecast", "amount"),
    "flag": ("alert", "flag"),
}

# Values for the parameters that have no default, or that a metric cannot do without.
ARGUMENTS = {
    "at": "at",
    "n_params": 2,
    "leverage": "leverage",
    "features": ["one", "forecast"],
    "upper": "upper",
}


def sample(rows=240, seed=0, nulls=True, homes=6):
    """Make a frame with a column for every role, with ties and, if asked, nulls."""
    random = np.random.default_rng(seed)
    state = random.integers(0, 3, rows)
    belief = random.integers(1, 6, (rows, 3)) + 3.0 * np.eye(3)[state]
    probability = random.integers(1, 20, rows) / 20
    amount = random.gamma(4, size=rows) + 0.5
    forecast = amount * random.uniform(0.6, 1.5, rows)
    label = np.where(random.random(rows) < 0.7, state, random.integers(0, 3, rows))
    frame = pl.DataFrame(
        {
            "home": [f"home {number}" for number in random.integers(0, homes, rows)],
            "at": pl.Series(np.arange(rows) + date(2024, 1, 1).toordinal() - 719163).cast(pl.Date),
            "state": pl.Series(CLASSES).gather(state),
            "label": pl.Series(CLASSES).gather(label),
            "belief": belief / belief.sum(axis=1, keepdims=True),
            "other_belief": random.dirichlet([2, 2, 2], rows),
            "flag": random.random(rows) < probability,
            "alert": random.random(rows) < 0.3,
            "probability": probability,
            "other_probability": random.random(rows),
            "amount": amount,
            "forecast": forecast,
            "upper": forecast + 1,
            "one": np.ones(rows),
            "leverage": random.uniform(0, 0.5, rows),
            "repeats": random.integers(0, 4, rows),
        }
    )
    if not nulls:
        return frame
    gappy = ["state", "label", "belief", "flag", "probability", "amount", "forecast"]
    return frame.with_columns(
        pl.when(pl.Series(random.random(rows) > 0.08)).then(name).alias(name) for name in gappy
    )


class Case(NamedTuple):
    """One metric on one kind of prediction."""

    name: str
    kind: str

    def __str__(self):
        return f"{self.name}-{self.kind}"

    @property
    def metric(self):
        return METRICS[self.name]

    @property
    def parameters(self):
        return inspect.signature(self.metric.define).parameters

    @property
    def arguments(self):
        """The arguments by name, the prediction first."""
        parameters = self.parameters
        given = dict(zip(parameters, COLUMNS[self.kind], strict=False))
        for name, parameter in parameters.items():
            if name not in given and parameter.default is parameter.empty:
                given[name] = ARGUMENTS.get(name)
        if self.kind == "belief" and "classes" in parameters:
            given["classes"] = CLASSES
        if self.kind in ("label", "belief"):
            if "average" in parameters and parameters["average"].default == "binary":
                given["average"] = "macro"
            elif "positive" in parameters and _is_binary_only(self):
                given["positive"] = "away"
        return given | SPECIAL.get(self.name, {}) | SPECIAL.get(str(self), {})

    def builder(self, **changes):
        return partial(FUNCTIONS[self.name], **self.arguments | changes)

    def expression(self, **changes):
        return self.builder(**changes)()


def _is_binary_only(case):
    try:
        options = {"classes": CLASSES} if "classes" in case.parameters else {}
        expr = FUNCTIONS[case.name](COLUMNS[case.kind][0], truth="state", **options)
        sample(8).lazy().select(expr).collect_schema()
    except ValueError as error:
        return "positive=" in str(error)
    except TypeError:
        return False
    return False


# Arguments that only one metric, or one case, needs.
_LABELS = [*CLASSES, True, False]
SPECIAL = {
    "adverse_impact_ratio-label": {"prediction": "alert", "protected": "flag"},
    "expected_cost": {
        "costs": {truth: {said: 2 for said in _LABELS if said != truth} for truth in _LABELS},
        "abstention_cost": 1,
    },
    "jensen_shannon-belief": {"other": "other_belief"},
    "jensen_shannon-probability": {"other": "other_probability"},
    "population_stability_index": {"baseline": "flag"},
    "mase": {"naive": "upper"},
    "press": {"leverage": "leverage"},
    "loo_mse": {"leverage": "leverage"},
    "transition_timing": {"tolerance": "40d"},
}

CASES = [Case(name, kind) for name, metric in METRICS.items() for kind in metric.takes]


def flat(frame):
    """Open every List and Struct, so that the numbers in them are compared with a tolerance."""
    parts = []
    for series in frame:
        if series.dtype == pl.Struct:
            parts += flat(series.struct.unnest())
        elif series.dtype == pl.List:
            parts += [series.list.len().to_frame()]
            parts += flat(series.explode(empty_as_null=False).to_frame())
        else:
            parts.append(series.to_frame())
    return parts


def assert_same(left, right, **options):
    assert left.schema == right.schema
    for ours, theirs in zip(flat(left), flat(right), strict=True):
        assert_frame_equal(ours, theirs, rel_tol=1e-9, abs_tol=1e-10, **options)
