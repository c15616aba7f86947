"""Parquet files on a cluster, with the frame methods."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from polars_eval.distributed.job import Job
from polars_eval.distributed.pieces import Piece, Storage, agreeing, is_url, pieces_of
from polars_eval.inference.bootstrap import Bootstrapping
from polars_eval.inference.compare import Comparing, Missing
from polars_eval.inference.dependence import Unit
from polars_eval.inference.scores import Summary
from polars_eval.inference.settings import DEFAULT_METHOD, Method, Settings
from polars_eval.scoring.requests import Metrics
from polars_eval.scoring.score import Scoring
from polars_eval.support import options
from polars_eval.support.errors import InputError, import_extra
from polars_eval.support.progress import Progress
from polars_eval.support.types import Column, Columns

if TYPE_CHECKING:
    from distributed import Client

Source: TypeAlias = str | os.PathLike[str]
Prepare: TypeAlias = Callable[[pl.LazyFrame], pl.LazyFrame]


def scan_parquet(
    source: Source | Sequence[Source],
    *,
    client: "Client",
    prepare: Prepare | None = None,
    storage_options: Mapping[str, Any] | None = None,
    hive_schema: Mapping[str, Any] | None = None,
    piece_rows: int = 2_000_000,
    progress: Progress = False,
) -> "ParquetScan":
    """Open Parquet files for scoring on a Dask cluster.

    Workers list the files and read their footers now, so a corrupt footer or a different schema is
    an error here. Rows are read by each call to `score`, `bootstrap` or `compare`.

    Parameters
    ----------
    source
        Files, globs or Hive folders, as paths or URLs that every worker can read.
    client
        A `distributed.Client`.
    prepare
        A step that runs on each piece: filters and derived columns. It must be row-wise, since a
        window, a sort or a `head` would see only one piece.
    storage_options
        Passed to `polars.scan_parquet`.
    hive_schema
        Types for the keys in folders' names. Polars infers the others, and reads `007` as 7.
    piece_rows
        Larger files are cut, between row groups, into pieces of about this many rows.
    progress
        `True` draws a bar if standard error is a terminal. A function is called instead, with the
        steps done and the steps in all.
    """
    if not isinstance(client, import_extra("distributed", "distributed").Client):
        raise InputError(f"`client` must be a `distributed.Client`, got {client!r:.60}.")
    options.whole_number("piece_rows", piece_rows, 1)
    storage, cluster = Storage(dict(storage_options) if storage_options else None), _Calls(client)
    paths = cluster.one(storage.find, _patterns(source))
    footers = agreeing(cluster.each(partial(storage.footer, piece_rows=piece_rows), paths))
    storage, schema = cluster.one(partial(storage.with_folders, types=hive_schema or {}), footers)
    blank = _prepared(pl.LazyFrame(schema=schema), prepare)
    pieces = [piece for footer in footers for piece in pieces_of(footer)]
    scan = partial(_scan, storage, schema.names(), prepare)
    return ParquetScan(client, scan, blank.collect_schema(), pieces, progress)


class _Calls:
    """Runs functions on workers. Files may change, so no earlier result is reused."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def each(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        return self.client.gather(self.client.map(function, items, pure=False))

    def one(self, function: Callable[[Any], Any], item: Any) -> Any:
        return self.each(function, [item])[0]


def _patterns(source: Any) -> list[str]:
    given = source if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise InputError(f"`source` must be a path or a list of paths, got {source!r:.60}.")
    # A worker's working folder need not be this one.
    return [
        p if is_url(p) else os.path.abspath(os.path.expanduser(p)) for p in map(os.fspath, given)
    ]


def _prepared(frame: pl.LazyFrame, prepare: Prepare | None) -> pl.LazyFrame:
    result = frame if prepare is None else prepare(frame)
    if not isinstance(result, pl.LazyFrame):
        raise InputError(f"`prepare` must return a LazyFrame, got {type(result).__name__}.")
    return result


def _scan(
    storage: Storage, names: list[str], prepare: Prepare | None, piece: Piece
) -> pl.LazyFrame:
    return _prepared(storage.scan_piece(piece).select(names), prepare)


class ParquetScan:
    """Files on a cluster. The methods have the arguments and the numbers of the frame methods."""

    def __init__(
        self,
        client: "Client",
        scan: Callable[[Piece], pl.LazyFrame],
        schema: pl.Schema,
        pieces: list[Piece],
        progress: Progress,
    ) -> None:
        self._client, self._scan, self._schema = client, scan, schema
        self._pieces, self._progress = pieces, progress

    def __repr__(self) -> str:
        files = len({piece.path for piece in self._pieces})
        return f"ParquetScan(files={files}, pieces={len(self._pieces)})"

    def collect_schema(self) -> pl.Schema:
        """Give the columns, as `prepare` leaves them."""
        return pl.Schema(self._schema)

    def score(
        self, /, *metrics: Metrics, by: Columns | None = None, **named: pl.Expr
    ) -> pl.DataFrame:
        """Score groups, as `polars_eval.score` does."""
        work = Scoring(self._schema, metrics, by, named)
        return self._run(Job(work, self._scan, self._schema, work.spec.key_schema.names()))

    def bootstrap(
        self,
        /,
        *metrics: Metrics,
        unit: Unit,
        by: Columns | None = None,
        summary: Summary = "pooled",
        strata: Columns | None = None,
        resamples: int = 2000,
        confidence: float = 0.95,
        method: Method = DEFAULT_METHOD,
        seed: int = 0,
        **named: pl.Expr,
    ) -> pl.DataFrame:
        """Give intervals by resampling whole units, as `polars_eval.bootstrap` does."""
        work = Bootstrapping(
            self._schema,
            metrics,
            named,
            unit=unit,
            by=by,
            summary=summary,
            strata=strata,
            settings=Settings(resamples, confidence, method, seed),
        )
        return self._resample(work)

    def compare(
        self,
        /,
        *metrics: Metrics,
        reference: object,
        unit: Unit,
        arm: Column | None = None,
        by: Columns | None = None,
        summary: Summary = "pooled",
        strata: Columns | None = None,
        missing: Missing = "error",
        resamples: int = 2000,
        confidence: float = 0.95,
        method: Method = DEFAULT_METHOD,
        seed: int = 0,
        **named: pl.Expr,
    ) -> pl.DataFrame:
        """Compare models on the same units, as `polars_eval.compare` does."""
        work = Comparing(
            self._schema,
            metrics,
            named,
            reference=reference,
            unit=unit,
            arm=arm,
            by=by,
            summary=summary,
            strata=strata,
            missing=missing,
            settings=Settings(resamples, confidence, method, seed),
        )
        return self._resample(work)

    def _resample(self, work: Bootstrapping | Comparing) -> pl.DataFrame:
        return self._run(Job(work, self._scan, self._schema, work.keys.by, work.keys.arm))

    def _run(self, job: Job) -> pl.DataFrame:
        from polars_eval.distributed.graph import run  # Dask is an extra.

        return run(self._client, job, self._pieces, self._progress)
