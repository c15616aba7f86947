"""Check a frame, and run a frame method on it."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol, TypeVar

import polars as pl

from polars_eval.expressions.polars_behaviour import build_on_collect
from polars_eval.scoring.requests import Aggregate
from polars_eval.scoring.spec import TallySpec
from polars_eval.scoring.tallies import Tallies
from polars_eval.support.errors import InputError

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


class FrameMethod(Protocol):
    """A call to `score`, `bootstrap` or `compare`: what to tally, and how to get the result."""

    spec: TallySpec
    schema: pl.Schema
    untallied: Sequence[Aggregate]
    """The aggregations that are no metrics. Only for these does `finish` read the frame."""

    def finish(self, tallies: Tallies, frame: pl.LazyFrame) -> pl.DataFrame: ...


def computed(method: FrameMethod, frame: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame:
    return method.finish(Tallies.of(frame, method.spec).confirmed(), frame.lazy())


def run(method: FrameMethod, frame: Frame, name: str) -> Frame:
    """Compute now for a DataFrame, and at each `collect` for a LazyFrame."""
    if isinstance(frame, pl.DataFrame):
        return computed(method, frame)
    scan = method.spec.rowwise().select(frame).explain()
    return build_on_collect(partial(computed, method, frame), method.schema, name, scan)
