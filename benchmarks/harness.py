"""Time our code beside its peers, after checking that they give the same answer."""

import math
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

SECONDS_PER_CONTENDER = 0.1


@dataclass
class Contender:
    """One way to do the work. A `scale` above 1 means that it does only that part of it."""

    run: Callable
    answer: Callable | None = None
    """Gives the numbers in a result. None for a floor, which only reads the data."""
    scale: float = 1


@dataclass
class Case:
    name: str
    ours: Contender
    peers: dict[str, Contender] = field(default_factory=dict)
    target: str = ""
    tolerance: float = 1e-6
    patience: float = 4
    """The seconds after which a contender is run no more, even if it has had under five turns."""


class Lead(NamedTuple):
    """How many times faster we are than the fastest peer."""

    peer: str
    ratio: float


def by_keys(*keys):
    """Read a frame's numbers in the order of its keys."""

    def answer(frame):
        frame = frame.sort(keys).drop(keys) if keys else frame
        return frame.select(pl.selectors.numeric().cast(pl.Float64)).to_numpy().ravel()

    return answer


def anonymous_bytes():
    status = Path("/proc/self/status")
    found = re.search(r"RssAnon:\s+(\d+)", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 if found else math.nan


def with_peak_memory(run):
    """Give a result, and how far anonymous memory rose while it was computed."""
    start = peak = anonymous_bytes()
    done = threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, anonymous_bytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = run()
    finally:
        done.set()
        watcher.join()
    return result, peak - start


def _check(case, name, ours, theirs):
    """Compare where our answer is defined: the peers give 0 or NaN where ours is null."""
    theirs = np.asarray(theirs, float).ravel()
    ours = np.asarray(ours, float).ravel()[: len(theirs)]
    defined = ~np.isnan(ours)
    if not defined.any():
        raise AssertionError(f"{case.name}: there is nothing to compare with {name}")
    message = f"{case.name}: {name} disagrees"
    np.testing.assert_allclose(
        ours[defined], theirs[defined], case.tolerance, case.tolerance, err_msg=message
    )


def best_times(contenders, patience):
    """Take turns, so that noise falls on all alike, and keep each one's best time."""
    times = {name: [] for name in contenders}
    for turn in range(200):
        for name, contender in contenders.items():
            spent = sum(times[name])
            if spent < SECONDS_PER_CONTENDER or (turn < 5 and spent < patience):
                start = time.perf_counter()
                contender.run()
                times[name].append(time.perf_counter() - start)
    return {name: min(times[name]) * contenders[name].scale for name in contenders}


def _duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def measure(case):
    """Print a case's row. Gives the ratio to its fastest peer, or None if it has only floors."""
    case.ours.run()  # Compiles or loads the kernels.
    result, memory = with_peak_memory(case.ours.run)
    for name, peer in case.peers.items():
        if peer.answer and case.ours.answer:
            _check(case, name, case.ours.answer(result), peer.answer(peer.run()))
    del result
    times = best_times({"ours": case.ours, **case.peers}, case.patience)
    ours = times.pop("ours")
    rivals = {name: seconds for name, seconds in times.items() if case.peers[name].answer}
    fastest = min(rivals, key=rivals.get, default=None)
    ratio = rivals[fastest] / ours if fastest else None
    beside = [f"**{ratio:,.{1 if ratio > 3 else 2}f}x** {fastest}"] if fastest else []
    beside += [
        f"{ours / s:.2f} of the time of {name}" for name, s in times.items() if name not in rivals
    ]
    cells = case.name, _duration(ours), f"{memory / 2**20:.0f}", "; ".join(beside), case.target
    print("| " + " | ".join(cells) + " |", flush=True)
    return Lead(fastest, ratio) if fastest else None


def table(title, cases, only=""):
    """Measure the cases whose name matches, and give their ratios to the fastest peer."""
    print(f"\n### {title}\n\n| Work | Time | Extra MiB | Beside | Target |\n|---|--:|--:|---|---|")
    ratios = [measure(case) for case in cases if re.search(only, case.name)]
    return [ratio for ratio in ratios if ratio is not None]
