"""A progress bar that needs no other package."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object]
"""Whether to draw a bar on a terminal; or a function of the steps done and the steps in all."""

_WIDTH = 24


@contextmanager
def reporter(progress: Progress, description: str) -> Iterator[Callable[[int, int], object]]:
    """Give the function to call as work advances. A bar is wiped when the work ends or fails."""
    if callable(progress):
        yield progress
        return
    stream = sys.stderr
    if not (progress and stream and stream.isatty()):
        yield lambda _done, _total: None
        return
    line = ""

    def draw(done: int, total: int) -> None:
        nonlocal line
        bar = "#" * (_WIDTH * done // max(total, 1))
        line = f"{description} [{bar:<{_WIDTH}}] {done}/{total}".ljust(len(line))
        print(f"\r{line}", end="", file=stream, flush=True)

    try:
        yield draw
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=stream, flush=True)
