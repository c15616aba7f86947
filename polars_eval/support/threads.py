"""Run pieces of work on as many threads as Polars has."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import chain, islice
from threading import Event
from typing import TypeVar

import polars as pl

T = TypeVar("T")
U = TypeVar("U")

CANCELLED: ContextVar[Event | None] = ContextVar("cancelled", default=None)
"""Set for work that runs off the main thread, where Ctrl-C does not reach."""

_ON_WORKER = ContextVar("on_worker", default=False)


def _until_cancelled(items: Iterable[T]) -> Iterator[T]:
    cancelled = CANCELLED.get()
    for item in items:
        if cancelled is not None and cancelled.is_set():
            raise CancelledError
        yield item


def parallel_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map in order, reading only a few items ahead so that memory stays bounded."""
    remaining = _until_cancelled(items)
    first = list(islice(remaining, 2))
    threads = pl.thread_pool_size()
    alone = len(first) < 2 or threads == 1 or _ON_WORKER.get()
    remaining = chain(iter(first), remaining)
    del first
    if alone:
        yield from map(function, remaining)
        return
    with ThreadPoolExecutor(threads, initializer=_ON_WORKER.set, initargs=(True,)) as pool:
        pending: deque[Future[U]] = deque()
        for item in remaining:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
