"""Curves, the report and the command."""

import subprocess
import sys
from pathlib import Path

import polars as pl
from sklearn.metrics import roc_curve

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import Case, Contender, table
from benchmarks.startup import python

LOOPED_DAYS = 1000
SAME_CALL = """
import polars as pl, polars_eval as pe
state = pe.state_metrics("belief", truth="truth", classes=pe.datasets.STATES)
print(pl.scan_parquet({path!r}).eval.score(state, by="household").collect())
"""


def curves():
    y, p, keys = "visitor", "visitor_probability", ["household", "day"]
    steps = (
        data.steps()
        .select(*keys, y, p)
        .filter(pl.col(y).any().over(keys), ~pl.col(y).all().over(keys))
    )
    days = steps.sort(keys).partition_by(keys)

    def looped():
        return [roc_curve(day[y], day[p], drop_intermediate=False)[1] for day in days[:LOOPED_DAYS]]

    ours = Contender(
        lambda: steps.lazy().group_by(keys).agg(x=pe.roc_curve(p, truth=y)).collect(),
        lambda result: result.sort(keys).head(LOOPED_DAYS)["x"].explode().struct.field("tpr"),
    )
    peer = Contender(
        looped, lambda rates: [rate for day in rates for rate in day], len(days) / LOOPED_DAYS
    )
    yield Case(
        f"ROC curves of {len(days):,} household-days",
        ours,
        {f"scikit-learn (scaled from {LOOPED_DAYS:,})": peer},
        "5x",
    )


def report():
    scan, path = pl.scan_parquet(data.steps_file()), data.folder() / "report.html"

    def write():
        pe.report(
            scan, truth="truth", prediction="belief", classes=data.STATES, unit="household", at="at"
        ).save(path)

    write()
    score = Contender(
        lambda: scan.eval.score(data.state_metrics(), by=["household", data.DAY]).collect()
    )
    name = f"A report on 10M rows and 1,000 households ({path.stat().st_size / 1e6:.1f} MB)"
    yield Case(name, Contender(write), {"`score`": score}, "4; 5 MB")


def command():
    path = str(data.steps_file())

    def run_command(*arguments):
        program = Path(sys.executable).with_name("polars-eval")
        return Contender(lambda: subprocess.check_output([program, *arguments]))

    options = ["--truth", "truth", "--prediction", "belief", "--classes", ",".join(data.STATES)]
    script = {
        "the same call from Python": Contender(lambda: python("-c", SAME_CALL.format(path=path)))
    }
    yield Case(
        "`polars-eval score`, 10M rows",
        run_command("score", path, *options, "--by", "household"),
        script,
        "adds 0.5 s",
    )
    yield Case("`polars-eval --help`", run_command("--help"), target="0.5 s")


def run(only):
    table(
        "Curves, reports and the command",
        (case for make in (curves, report, command) for case in make()),
        only,
    )
