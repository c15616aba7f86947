"""The frames that the benchmarks score."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import polars_eval as pe

STATES = list(pe.datasets.STATES)
DAY = pl.col("at").dt.date().alias("day")
_FOLDER = TemporaryDirectory(prefix="polars-eval-bench-")


def folder():
    return Path(_FOLDER.name)


def fleet(households=1000, first=1):
    """Simulate 35 days in steps of five minutes: 10,080 rows a household."""
    return pe.datasets.households(households, 35, step="5m", configs="full", first_household=first)


@cache
def steps():
    """Give 10M rows and 35,000 household-days, with a numeric target and forecast added."""
    frame = fleet()
    random = np.random.default_rng(0)
    amount = random.gamma(4, size=frame.height)
    forecast = amount + random.normal(size=frame.height)
    return frame.with_columns(DAY, amount=amount, forecast=forecast).rechunk()


@cache
def steps_file():
    path = folder() / "steps.parquet"
    steps().drop("day").write_parquet(path)
    return path


def state_metrics(prediction="belief", **options):
    return pe.state_metrics(prediction, truth="truth", classes=STATES, **options)
