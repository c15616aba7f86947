"""Give a LazyFrame for a LazyFrame, and a DataFrame for a DataFrame."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from polars_eval.support.errors import InputError
from polars_eval.support.threads import CANCELLED

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def checked_schema(frame: object, role: str = "frame") -> pl.Schema:
    return checked_frame(frame, role).collect_schema()


def checked_frame(frame: object, role: str = "frame") -> pl.DataFrame | pl.LazyFrame:
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"`{role}` must be a Polars DataFrame or LazyFrame, got {type(frame)}. Open a file "
            "with `pl.scan_parquet`, or convert a pandas frame with `pl.from_pandas`."
        )
    return frame


def eager_or_lazy(
    frame: Frame,
    compute: Callable[[], pl.DataFrame],
    schema: pl.Schema,
    name: str,
    scan: Callable[[pl.LazyFrame], pl.LazyFrame] | None = None,
) -> Frame:
    """Compute now for a DataFrame, and at each `collect` for a LazyFrame.

    `scan` gives the query that `compute` will run on the frame, for `explain` to show.
    """
    if isinstance(frame, pl.DataFrame):
        return compute()

    def source(*_pushed_down: object) -> Iterator[pl.DataFrame]:
        cancelled = Event()
        with ThreadPoolExecutor(1, initializer=CANCELLED.set, initargs=(cancelled,)) as thread:
            result = thread.submit(compute)
            try:
                # Polars can stop a source, as on Ctrl-C, only between its batches.
                while wait([result], timeout=0.1).not_done:
                    yield pl.DataFrame(schema=schema)
            finally:
                try:
                    cancelled.set()
                except KeyboardInterrupt:  # Polars raises its own, and Python's lands here.
                    cancelled.set()
        yield result.result()

    detail = scan(frame).explain() if scan else None
    lazy = register_io_source(source, schema=schema, explain_name=name, explain_detail=detail)
    # Nothing is pushed past this step, so Polars itself applies any later filter or slice.
    return lazy.map_batches(lambda batch: batch, streamable=True)
