"""What a new process waits for."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from benchmarks.harness import Case, Contender, table

FIRST_CALL = """
import time, polars as pl, polars_eval as pe
steps = pe.datasets.households(2, 2)
start = time.perf_counter()
state = pe.state_metrics("belief", truth="truth", classes=pe.datasets.STATES)
steps.eval.score(state, by=["household", pl.col("at").dt.date()])
print(time.perf_counter() - start)
"""


def python(*arguments, **environment):
    return subprocess.check_output([sys.executable, *arguments], env=os.environ | environment)


def run(only):
    ours = Contender(lambda: python("-c", "import polars_eval"))
    floor = Contender(lambda: python("-c", "import polars, numpy"))
    table(
        "Starting", [Case("`import polars_eval`", ours, {"polars and numpy": floor}, "1.25")], only
    )
    with TemporaryDirectory() as cache:
        for name, target in ("cold cache", "5 s"), ("later process", "1 s"):
            seconds = float(python("-c", FIRST_CALL, NUMBA_CACHE_DIR=cache))
            print(f"| First `score(state_metrics)`, {name} | {seconds:.2f} s | | | {target} |")
