"""100M rows in Hive folders, each job in a new process whose memory is capped."""

import json
import re
import resource
import subprocess
import sys
import time
from pathlib import Path

import polars as pl

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import anonymous_bytes, with_peak_memory

FILES = 100
MOST_ANONYMOUS_BYTES = 3 << 29
# Linux also counts address space that is reserved but never touched, so its cap must be higher.
MOST_DATA_SEGMENT_BYTES = 4 << 30
COMMAND = "`polars-eval score`"
KEYS = ["household", data.DAY]
BRIER = pe.brier("visitor_probability", truth="visitor")
AUC = pe.roc_auc("visitor_probability", truth="visitor")


def _on_cluster(source):
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(**options, env={"POLARS_MAX_THREADS": "1"}) as cluster,
        Client(cluster) as client,
    ):
        scan = pe.distributed.scan_parquet(source, client=client)
        scan.score(data.state_metrics(), by=KEYS)  # Workers load their kernels.
        start = time.perf_counter()
        scan.score(data.state_metrics(), by=KEYS)
        return time.perf_counter() - start


def _command(source):
    from polars_eval.cli.commands import app

    options = ["--truth", "truth", "--prediction", "belief", "--classes", ",".join(data.STATES)]
    options += ["--at", "at", "--by", "household,day"]
    output = str(data.folder() / "scores.parquet")
    app(["score", source, *options, "--output", output], standalone_mode=False)


JOBS = {
    "`score(state_metrics)`": lambda scan: scan.eval.score(data.state_metrics(), by=KEYS).collect(),
    "`bootstrap(state_metrics)`": lambda scan: scan.eval.bootstrap(
        data.state_metrics(), unit="household"
    ).collect(),
    "`compare` of two columns": lambda scan: (
        scan.with_columns(half=pl.col("visitor_probability") / 2)
        .eval.compare(
            pl.col("visitor_probability", "half").eval.brier("visitor"),
            reference="half",
            unit="household",
        )
        .collect()
    ),
    "`report`": lambda scan: pe.report(
        scan, truth="truth", prediction="belief", classes=data.STATES, unit="household", at="at"
    ),
    COMMAND: _command,
    "`group_by().agg(brier)`": lambda scan: scan.group_by(KEYS).agg(BRIER).collect(),
}
HOLDING_JOBS = {
    "`score(roc_auc)`": lambda scan: scan.eval.score(AUC, by=KEYS).collect(),
    "`group_by().agg(roc_auc)`": lambda scan: scan.group_by(KEYS).agg(AUC).collect(),
    "`group_by().agg(state_metrics)`": lambda scan: (
        scan.group_by(KEYS).agg(data.state_metrics()).collect()
    ),
}


def _write():
    """Write the fleet twice: a file per 100 homes, and with each home-day spread over files."""
    tenth = data.fleet(1000)
    for file in range(FILES):
        parts = {
            "runs": tenth.slice(file % 10 * tenth.height // 10, tenth.height // 10),
            "scattered": tenth.gather_every(10, file % 10).sample(fraction=1, shuffle=True, seed=0),
        }
        for layout, part in parts.items():
            path = data.folder() / layout / f"tenth={file // 10}" / f"{file}.parquet"
            part.with_columns(household=pl.col("household") + f"-{file // 10}").write_parquet(
                path, mkdir=True
            )


def _in_new_process(job, source):
    for path in source.rglob("*.parquet"):
        path.read_bytes()  # Both sizes are timed from the page cache, not from the disk.
    command = [sys.executable, "-m", "benchmarks.scale", job, str(source)]
    return json.loads(subprocess.check_output(command))


def run(only):
    _write()
    print("\n### 100M rows\n")
    print("| Work | Time | Over 10M rows | Peak anonymous MiB |\n|---|--:|--:|--:|")
    cases = [(job, "runs") for job in JOBS | HOLDING_JOBS] + [
        ("`score(state_metrics)`", "scattered")
    ]
    for job, layout in cases:
        name = job if layout == "runs" else f"{job}, rows shuffled and scattered"
        if re.search(only, name):
            tenth, _ = _in_new_process(job, data.folder() / layout / "tenth=0")
            seconds, peak = _in_new_process(job, data.folder() / layout)
            print(
                f"| {name} | {seconds:.2f} s | {seconds / tenth:.1f}x | {peak / 2**20:.0f} |",
                flush=True,
            )
    if re.search(only, "cluster"):
        seconds = _on_cluster(str(data.folder() / "runs"))
        print(f"| `score(state_metrics)`, two one-thread Dask workers | {seconds:.2f} s | | |")


def _job(name, source):
    if name in JOBS:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_DATA_SEGMENT_BYTES,) * 2)
    job, opened = (JOBS | HOLDING_JOBS)[name], str if name == COMMAND else pl.scan_parquet
    job(opened(next(Path(source).rglob("*.parquet"))))  # Loads the kernels.
    before, start = anonymous_bytes(), time.perf_counter()
    _, rise = with_peak_memory(lambda: job(opened(source)))
    if name in JOBS and before + rise > MOST_ANONYMOUS_BYTES:
        raise MemoryError(f"{name} held {(before + rise) / 2**20:.0f} MiB")
    print(json.dumps([time.perf_counter() - start, before + rise]))


if __name__ == "__main__":
    _job(*sys.argv[1:])
