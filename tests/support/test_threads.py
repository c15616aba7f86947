"""Once the main thread has ended, Python refuses to start or even import a thread pool."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import sys, threading
import polars as pl
import polars_eval as pe

row = pl.int_range(600_000)
frame = pl.select(group=row % 3, y=row % 2, p=row % 2 + row % 3)

def scores():
    metric = pe.mae("p", truth="y")
    eager = frame.eval.score(metric, by="group")
    lazy = frame.lazy().eval.score(metric, by="group").collect()
    return eager["p_mae"].to_list(), lazy["p_mae"].to_list()

def afterwards():
    threading.main_thread().join()
    print(*scores())

if sys.argv[1] == "used before":
    scores()
threading.Thread(target=afterwards).start()
"""


@pytest.mark.parametrize("library", ["used before", "first used there"])
def test_score_works_in_a_thread_that_outlives_the_main_one(library):
    child = subprocess.run(
        [sys.executable, "-c", SCRIPT, library],
        env={"POLARS_MAX_THREADS": "2"} | dict(os.environ),
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert child.stdout.strip() == "[0.0, 1.0, 2.0] [0.0, 1.0, 2.0]", child.stderr
    assert child.returncode == 0, child.stderr
