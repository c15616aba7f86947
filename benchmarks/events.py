"""Transition timing, and labelling steps from intervals."""

from datetime import timedelta

import numpy as np
import polars as pl
from sensor_modeling.evaluation.metrics import transition_timing

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import Case, Contender, table

LOOPED_HOUSEHOLDS = 5


def _looped(steps):
    def moments(home, column):
        return home.filter(pl.col(column) != pl.col(column).shift())["at"].to_list()

    homes = steps.drop_nulls("truth").partition_by("household")
    return [
        transition_timing(moments(home, "truth"), moments(home, "reported")).matched
        for home in homes
    ]


def timing():
    steps = data.steps().select("household", "at", "truth", "reported")
    some = steps.head(LOOPED_HOUSEHOLDS * steps.height // 1000)
    peer = {
        f"sensor-modeling (scaled from {LOOPED_HOUSEHOLDS} households)": Contender(
            lambda: _looped(some), np.asarray, 1000 / LOOPED_HOUSEHOLDS
        )
    }
    expr = pe.transition_timing("reported", truth="truth", at="at").struct.field("matched")
    for name, run in [
        (
            "`group_by().agg()`",
            lambda: steps.lazy().group_by("household").agg(expr).sort("household").collect(),
        ),
        ("`score`", lambda: steps.eval.score(expr, by="household")),
    ]:
        yield Case(
            f"Timing, 10M rows, 1,000 households, {name}",
            Contender(run, lambda result: result["matched"]),
            peer,
            "200x",
        )


def worst_cases():
    """One sequence, a model that flickers at every step, and a tolerance that spans them all."""

    def flicker(rows, match):
        truth = np.random.default_rng(0).integers(0, 2, rows)
        frame = pl.DataFrame({"at": np.arange(rows), "truth": truth, "said": np.arange(rows) % 2})
        expr = pe.transition_timing("said", truth="truth", at="at", tolerance=rows, match=match)
        return Contender(lambda: frame.select(expr))

    for match in "nearest", "optimal":
        tenth = {"a tenth as many": flicker(100_000, match)}
        yield Case(
            f"1M flickering events in one sequence, {match}",
            flicker(1_000_000, match),
            tenth,
            "n log n",
        )


def labelling():
    steps = data.steps().select("household", "at", "reported")
    intervals = (
        steps.filter(
            pl.struct("household", "reported").ne_missing(
                pl.struct("household", "reported").shift()
            )
        )
        .rename({"at": "start", "reported": "state"})
        .with_columns(
            end=pl.col("start")
            .shift(-1)
            .over("household")
            .fill_null(pl.col("start") + timedelta(days=1))
        )
    )
    steps = steps.drop("reported")
    ours = Contender(
        lambda: pe.label_from_intervals(steps, intervals, at="at", label="state", by="household")
    )
    bare = Contender(
        lambda: steps.join_asof(
            intervals, left_on="at", right_on="start", by="household", check_sortedness=False
        )
    )
    yield Case("`label_from_intervals`, 10M rows", ours, {"a bare `join_asof`": bare}, "2")


def run(only):
    table("Events", (case for make in (timing, worst_cases, labelling) for case in make()), only)
