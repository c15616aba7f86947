"""Simulated studies, for measuring how often an interval holds the truth.

Each generator gives the rows of many studies, with the columns `study`, `unit` and `y`, and two
interchangeable models `a` and `b`.
"""

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit


def _rows(sizes):
    """Give the unit of each row, and the keys, from `sizes[study, unit]`."""
    unit = np.repeat(np.arange(sizes.size), sizes.ravel())
    return unit, {"study": unit // sizes.shape[1], "unit": unit}


def sizes_of(random, studies, units, shape):
    """Give the units' numbers of rows: log-normal, alike, or with half of all in the first."""
    spread = 0.6 if shape == "ordinary" else 0.1
    sizes = np.ceil(random.lognormal(np.log(60), spread, (studies, units))).astype(np.int64)
    if shape == "one large":
        sizes[:, 0] = sizes[:, 1:].sum(axis=1)
    return sizes


def classifiers(random, studies, units, shape="ordinary"):
    """Homes differ in how common a class is and, with a tail of bad ones, in each model's skill."""
    unit, keys = _rows(sizes_of(random, studies, units, shape))
    homes = studies * units
    y = random.random(len(unit)) < random.beta(4, 16, homes)[unit]
    ease, shared = 2.6 - random.gamma(4, 0.2, homes), random.normal(size=len(unit))

    def model():
        skill = ease + random.normal(0, 0.25, homes)
        noise = 0.8 * shared + 0.6 * random.normal(size=len(unit))
        return expit(2 * (skill[unit] * (y - 0.5) + noise) - 1.4)

    return pl.DataFrame({**keys, "y": y, "a": model(), "b": model()})


def regressors(random, studies, units, shape="ordinary"):
    """Homes differ in their level, and in each model's bias and scatter."""
    unit, keys = _rows(sizes_of(random, studies, units, shape))
    homes = studies * units
    y = random.normal(0, 0.5, homes)[unit] + random.normal(0, 2, len(unit))

    def model():
        scatter, bias = random.lognormal(0, 0.2, homes), random.normal(0, 0.2, homes)
        return y + bias[unit] + scatter[unit] * random.normal(size=len(unit))

    return pl.DataFrame({**keys, "y": y, "a": model(), "b": model()})


def rare_errors(random, studies, errors):
    """Of 200 independent cases, half are positive, and each model expects to miss a few."""
    unit, keys = _rows(np.ones((studies, 200), np.int64))
    y = unit % 2 == 0
    a, b = y ^ (random.random((2, len(y))) < errors / 200)
    return pl.DataFrame({**keys, "y": y, "a": a, "b": b})


def few_positives(random, studies, positives):
    """Of 200 independent cases, a few are positive. The true AUC is 0.86."""
    unit, keys = _rows(np.ones((studies, 200), np.int64))
    y = unit % 200 < positives
    a, b = random.normal(size=(2, len(y))) + 1.5 * y
    return pl.DataFrame({**keys, "y": y, "a": a, "b": b})


def alerts(random, studies, events):
    """Ten homes for 30 days expect some changes in all, and as many false alarms."""
    unit, keys = _rows(np.full((studies, 10), 30))
    day = np.arange(len(unit)) % 30
    y = (day % 10 == 0) & (random.random(len(unit)) < events / 30)
    chance = np.where(y, 0.8, (day % 10 > 2) * events / 210)
    a, b = random.random((2, len(y))) < chance
    at = pl.Series(day, dtype=pl.Int32).cast(pl.Date)
    return pl.DataFrame({**keys, "at": at, "y": y, "a": a, "b": b})


def bad_units(random, studies):
    """Each model fails on a tenth of twenty homes, where 30% of rows are wrong rather than 1%."""
    unit, keys = _rows(np.full((studies, 20), 100))
    y = random.random(len(unit)) < 0.5
    rates = np.where(random.random((2, studies * 20)) < 0.1, 0.3, 0.01)
    a, b = y ^ (random.random((2, len(y))) < rates[:, unit])
    return pl.DataFrame({**keys, "y": y, "a": a, "b": b})


def log_normal(random, studies, units, sigma=1.0):
    """Each unit is one log-normal error."""
    unit, keys = _rows(np.ones((studies, units), np.int64))
    a, b = random.lognormal(0, sigma, (2, len(unit)))
    return pl.DataFrame({**keys, "y": 0.0, "a": a, "b": b})


def calibration(random, studies, shift):
    """Twenty homes of 50 rows. Each model states the true chance, with its logit shifted."""
    unit, keys = _rows(np.full((studies, 20), 50))
    y = random.random(len(unit)) < 0.5
    a, b = expit(1.5 * (random.normal(size=(2, len(y))) + 1.5 * (y - 0.5)) + shift)
    return pl.DataFrame({**keys, "y": y, "a": a, "b": b})


def series(random, studies, correlation, days=365):
    """One series, in which each model's daily error follows an autoregression."""
    unit, keys = _rows(np.ones((studies, days), np.int64))
    shocks = random.normal(0, np.sqrt(1 - correlation**2), (2, studies, days + 100))
    a, b = 5 + lfilter([1], [1, -correlation], shocks)[..., 100:].reshape(2, -1)
    keys["unit"] = pl.Series(unit % days, dtype=pl.Int32).cast(pl.Date)
    return pl.DataFrame({**keys, "y": 0.0, "a": a, "b": b})
