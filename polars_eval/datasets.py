"""Simulated data for examples, tests and benchmarks."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array

__all__ = ["STATES", "households"]

STATES = [
    "away",
    "home_active",
    "home_inactive",
    "sleeping",
    "bed_awake",
    "bathroom_activity",
    "kitchen_activity",
]
"""The states of a home, in the order of the `belief` column."""

_Arrays: TypeAlias = dict[str, Array]

_DAY_SHARES = np.array([0.12, 0.25, 0.45, 0.03, 0.01, 0.02, 0.12])
_NIGHT_SHARES = np.array([0.01, 0.01, 0.03, 0.88, 0.04, 0.02, 0.01])
_SIGNAL = {"full": 2.3, "reduced": 1.9}
"""How far each configuration's evidence for the true state stands out from the noise."""
_ABSTAIN_BELOW = 0.45
_VISITOR_SHARE = 0.12


def households(
    households: int = 12,
    days: int = 14,
    *,
    step: str | timedelta = "15m",
    seed: int = 0,
    configs: str | Sequence[str] = ("full", "reduced"),
    first_household: int = 1,
    start: date = date(2024, 3, 22),
    time_zone: str | None = None,
) -> pl.DataFrame:
    """Simulate homes, and a model that infers their states from sensors.

    States are imbalanced and last a while. Homes differ in their routines and in how well their
    sensors work, so the rows of one home are not independent. Every configuration watches the
    same homes. A home's rows depend on its number and the seed, not on the other homes.

    Parameters
    ----------
    households, days
        How many homes, and for how many days of 24 hours.
    step
        The time between rows.
    seed
        One seed gives one frame.
    configs
        The sensor configurations: `"full"`, the weaker `"reduced"`, or both.
    first_household
        The number of the first home, for writing a fleet as many files.
    start, time_zone
        The first day, and the time zone of `at`.

    Returns
    -------
    DataFrame
        A row per `household`, `config` and time `at`, in that order, with the true state (`truth`,
        null in gaps); a `belief` over `STATES`; the `reported` state (`"unknown"` abstains);
        whether there is a `visitor`, and the `visitor_probability`; the step at which the routine
        `changed`, in some homes; and the steps at which the model raised an `alert`.

    Examples
    --------
    >>> pe.datasets.households(3, days=2, step="1h").shape
    (288, 10)
    """
    options.whole_number("households", households, 1)
    options.whole_number("days", days, 1)
    options.whole_number("seed", seed, 0)
    options.whole_number("first_household", first_household, 0)
    names = list(dict.fromkeys([configs] if isinstance(configs, str) else configs))
    for name in names or [""]:
        options.one_of("configs", name, list(_SIGNAL))

    at = _clock(start, days, step, time_zone)
    hours = (at - at[0]).dt.total_seconds().to_numpy() / 3600
    numbers = range(first_household, first_household + households)
    runs = []
    for number in numbers:
        home = _live(np.random.default_rng([seed, number, 0]), hours, days)
        for name in names:
            random = np.random.default_rng([seed, number, 1 + list(_SIGNAL).index(name)])
            runs.append(_observe(random, home, hours, _SIGNAL[name]))
    columns = {name: np.concatenate([run.pop(name) for run in runs]) for name in list(runs[0])}
    return _keys(numbers, names, at).hstack(_labelled(columns))


def _clock(start: date, days: int, step: str | timedelta, time_zone: str | None) -> pl.Series:
    first = pl.lit(datetime.combine(start, time())).dt.replace_time_zone(time_zone)
    try:
        times = pl.datetime_range(first, first + timedelta(days=days), step, closed="left")
        return pl.select(at=times).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"`step` must be like '15m' and `time_zone` known: {error}") from error


def _keys(numbers: range, configs: list[str], at: pl.Series) -> pl.DataFrame:
    homes = pl.DataFrame({"household": [f"h{number:02}" for number in numbers]})
    runs = homes.join(pl.DataFrame({"config": configs}), how="cross", maintain_order="left_right")
    return runs.join(at.to_frame(), how="cross", maintain_order="left_right")


def _labelled(columns: _Arrays) -> pl.DataFrame:
    labels = pl.Series([*STATES, "unknown", None])
    return pl.DataFrame(
        {
            name: labels.gather(values) if name in ("truth", "reported") else values
            for name, values in columns.items()
        }
    )


def _spells(random: np.random.Generator, hours: Array, length: float) -> NDArray[np.intp]:
    """Cut time into spells of about `length` hours, and give each step its spell's first step."""
    begins = random.random(len(hours)) * length < np.diff(hours, prepend=-np.inf)
    return np.maximum.accumulate(np.arange(len(hours)) * begins)


def _live(random: np.random.Generator, hours: Array, days: int) -> _Arrays:
    """Simulate what happens in one home."""
    steps = len(hours)
    clarity = random.uniform(0.6, 1.4)
    change = random.uniform(0.3, 0.7) * days * 24 if random.random() < 0.5 else np.inf
    after_change = hours >= change
    night = ((hours - random.normal(23, 0.7)) % 24 < 8 + 1.5 * after_change).astype(np.intp)
    shares = np.stack([random.dirichlet(60 * _DAY_SHARES + 0.5), _NIGHT_SHARES])
    edges = shares.cumsum(axis=1)[:, :-1]
    drawn = (random.random((steps, 1)) > edges[night]).sum(axis=1, dtype=np.uint8)
    unlabelled = (random.random(steps) < 0.03)[_spells(random, hours, 2)]
    visitor = (random.random(steps) < random.uniform(0.3, 1.7) * _VISITOR_SHARE) & (night == 0)
    spell = _spells(random, hours, 1.5)
    return {
        "clarity": np.array(clarity),
        "spell": spell,
        "state": drawn[spell],
        "log_prior": np.log(shares)[night[spell]],
        "unlabelled": unlabelled,
        "visitor": visitor[_spells(random, hours, 2)],
        "changed": np.diff(after_change, prepend=False),
    }


def _observe(random: np.random.Generator, home: _Arrays, hours: Array, signal: float) -> _Arrays:
    """Simulate what one configuration of sensors makes of a home."""
    steps = len(hours)
    strength = signal * float(home["clarity"]) * random.uniform(0.9, 1.1)
    belief = _belief(random, home, strength)
    evidence = strength * (home["visitor"] - 0.5) + random.standard_normal(steps)
    odds = np.exp(strength * evidence) * _VISITOR_SHARE / (1 - _VISITOR_SHARE)
    unsure = belief.max(axis=1) < _ABSTAIN_BELOW
    return {
        "truth": np.where(home["unlabelled"], len(STATES) + 1, home["state"]),
        "belief": belief,
        "reported": np.where(unsure, len(STATES), belief.argmax(axis=1)).astype(np.uint8),
        "visitor": home["visitor"],
        "visitor_probability": odds / (1 + odds),
        "changed": home["changed"],
        "alert": _alerts(random, home["changed"], hours, strength),
    }


def _belief(random: np.random.Generator, home: _Arrays, strength: float) -> NDArray[np.float64]:
    """Apply Bayes' rule to noisy evidence, with a little too much confidence."""
    noise = random.standard_normal(home["log_prior"].shape)
    # Most of the noise lasts as long as the state does, so that mistakes come in runs.
    evidence = 0.92 * noise[home["spell"]] + 0.3 * noise[::-1]
    evidence[np.arange(len(evidence)), home["state"]] += 0.7 * strength
    belief: NDArray[np.float64] = np.exp(0.85 * strength * evidence + home["log_prior"])
    belief /= belief.sum(axis=1, keepdims=True)
    return belief


def _alerts(
    random: np.random.Generator, changed: NDArray[np.bool_], hours: Array, strength: float
) -> NDArray[np.bool_]:
    """Raise an alert some days after a change, if it is noticed, and a few for no reason."""
    alert = random.random(len(hours)) < np.diff(hours, prepend=0) / (24 * 25 * strength)
    if changed.any() and random.random() < 0.4 * strength:
        noticed = hours[changed.argmax()] + random.gamma(3, 36 / strength)
        alert |= np.diff(hours >= noticed, prepend=False)
    return alert
