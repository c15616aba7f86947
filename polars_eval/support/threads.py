"""Run pieces of work on as many threads as Polars has."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, TypeVar

import polars as pl

T = TypeVar("T")
U = TypeVar("U")

_CANCELLED: ContextVar[Event | None] = ContextVar("cancelled", default=None)
_IS_SHARING_CORES = ContextVar("is_sharing_cores", default=False)


class Worker:
    """A thread that runs tasks in the order given.

    `ThreadPoolExecutor` would do, but it refuses work once the main thread has ended.
    """

    def __init__(self) -> None:
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[..., Any], Any] | None] = SimpleQueue()
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, function: Callable[[T], U], item: T) -> Future[U]:
        future: Future[U] = Future()
        self._tasks.put((future, function, item))
        return future

    def close(self) -> None:
        """Wait for the tasks that were not cancelled, and end the thread."""
        self._tasks.put(None)
        self._thread.join()

    def _work(self) -> None:
        while task := self._tasks.get():
            self._run(*task)
            del task  # Frees the item while the thread waits for the next.

    @staticmethod
    def _run(future: Future[U], function: Callable[[T], U], item: T) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(item))
            except BaseException as error:
                future.set_exception(error)


def cancel_on(event: Event) -> None:
    """Make this thread's `parallel_map` stop at an event. Ctrl-C reaches only the main thread."""
    _CANCELLED.set(event)


def thread_count() -> int:
    """Count the threads that `parallel_map` would use here. A nested one starts none."""
    return 1 if _IS_SHARING_CORES.get() else pl.thread_pool_size()


def parallel_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map in order, reading only a few items ahead so that memory stays bounded.

    Item `i` runs on thread `i % thread_count()`, after that thread's earlier items. So a function
    can keep a state for each thread, and will add to it in the same order in every run.
    """
    remaining, threads = _until_cancelled(items), thread_count()
    first = list(islice(remaining, 2))
    is_alone = len(first) < 2 or threads == 1
    remaining = chain(iter(first), remaining)
    del first
    if is_alone:
        yield from map(function, remaining)
        return
    workers: list[Worker] = []
    pending: deque[Future[U]] = deque()
    with _BLAS.on_one_thread():
        try:
            for position, item in enumerate(remaining):
                if position < threads:
                    workers.append(Worker())
                    workers[-1].submit(_IS_SHARING_CORES.set, True)
                pending.append(workers[position % threads].submit(function, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
            for worker in workers:
                worker.close()


def run_all(function: Callable[[T], object], items: Iterable[T]) -> None:
    """Run `parallel_map` for what the function does, rather than for its results."""
    deque(parallel_map(function, items), maxlen=0)


def _until_cancelled(items: Iterable[T]) -> Iterator[T]:
    cancelled = _CANCELLED.get()
    for item in items:
        if cancelled is not None and cancelled.is_set():
            raise CancelledError
        yield item


class _Blas:
    """NumPy's matrix library, whose own threads would fight with ours for the cores."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @staticmethod
    @cache
    def _controller() -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """Limit it until the last user is done, since the limit holds for the whole process."""
        with self._lock:
            if not self._users:
                self._limit = self._controller().limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


_BLAS = _Blas()
