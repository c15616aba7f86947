"""The gain from a second core. Each job runs in new processes, pinned to one core and to two."""

import json
import os
import re
import subprocess
import sys
import time

import polars as pl

import polars_eval as pe
from benchmarks import data
from benchmarks.headline import KEYS

TURNS = 3
F1 = pe.f1("visitor_probability", truth="visitor")
AUC = pe.roc_auc("visitor_probability", truth="visitor")
MEAN = pl.col("visitor_probability").mean()
JOBS = {
    "`score(state_metrics)`, rows in runs": lambda f: f.eval.score(data.state_metrics(), by=KEYS),
    "`score(state_metrics)`, shuffled": lambda f: f.eval.score(data.state_metrics(), by=KEYS),
    "`score(f1)`, shuffled": lambda f: f.eval.score(F1, by=KEYS),
    "Whole-column AUC": lambda f: f.select(AUC),
    "For scale, Polars' own grouped mean, shuffled": lambda f: (
        f.lazy().group_by(KEYS).agg(MEAN).collect()
    ),
}


def _timed(name, path):
    """Give a job's best time, and the share of its CPU time that was on the calling thread."""
    frame, job, runs = pl.read_parquet(path).rechunk(), JOBS[name], []
    for _ in range(8):
        clocks = time.perf_counter, time.thread_time, time.process_time
        before = [clock() for clock in clocks]
        job(frame)
        wall, here, anywhere = (clock() - then for clock, then in zip(clocks, before, strict=True))
        runs.append((wall, here / anywhere))
    return min(runs)


def _on_cores(cores, name, path):
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", chosen, sys.executable, "-m", "benchmarks.cores", name, str(path)]
    environment = os.environ | {"POLARS_MAX_THREADS": str(cores)}
    return json.loads(subprocess.check_output(command, env=environment))


def run(only):
    steps = data.steps().select(*KEYS, "truth", "belief", "visitor", "visitor_probability")
    runs, shuffled = data.folder() / "runs.parquet", data.folder() / "shuffled.parquet"
    steps.write_parquet(runs)
    steps.sample(fraction=1, shuffle=True, seed=0).write_parquet(shuffled)
    print("\n### A second core, on 10M rows in 35,000 groups\n")
    print(
        "| Work | One core | Two | Gain | CPU time on the calling thread |\n|---|--:|--:|--:|--:|"
    )
    for name in filter(re.compile(only).search, JOBS):
        path = shuffled if "shuffled" in name else runs
        turns = [[_on_cores(cores, name, path) for cores in (1, 2)] for _ in range(TURNS)]
        (one, _), (two, serial) = map(min, zip(*turns, strict=True))
        cells = name, f"{one * 1e3:.0f} ms", f"{two * 1e3:.0f} ms", f"{one / two:.2f}x"
        print(f"| {' | '.join(cells)} | {serial:.0%} |", flush=True)


if __name__ == "__main__":
    print(json.dumps(_timed(*sys.argv[1:])))
