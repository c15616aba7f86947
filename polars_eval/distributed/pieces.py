"""Find Parquet files, check that they agree, and cut them into pieces."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import polars as pl
from pyarrow import parquet

from polars_eval.support.errors import InputError

_PATH = "<path>"


def is_url(path: str) -> bool:
    return "://" in path


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Say which file a failure came from."""
    try:
        yield
    except InputError as error:
        error.add_note(f"This is in {path!r}.")
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"Cannot read {path!r}: {error}") from None


class Footer(NamedTuple):
    """What a file says about itself. `bounds` are the rows at which it can be cut."""

    path: str
    schema: pl.Schema
    bounds: list[int]


class Piece(NamedTuple):
    """Some rows of one file, or all of them."""

    path: str
    rows: tuple[int, int] | None = None


@dataclass(frozen=True)
class Storage:
    """How files are opened. Its methods run on workers, so the client needs no access to them."""

    options: dict[str, Any] | None = field(repr=False)
    hive_schema: Mapping[str, Any] | None = None

    def scan(self, paths: str | list[str]) -> pl.LazyFrame:
        return pl.scan_parquet(
            paths,
            glob=False,
            hive_partitioning=self.hive_schema is not None,
            hive_schema=self.hive_schema or None,
            storage_options=self.options,
        )

    def scan_piece(self, piece: Piece) -> pl.LazyFrame:
        scan = self.scan(piece.path)
        return scan if piece.rows is None else scan.slice(*piece.rows)

    def find(self, patterns: Sequence[str]) -> list[str]:
        """List the files that some paths, globs and folders stand for, each once."""
        found: list[str] = []
        for pattern in patterns:
            paths = self._find_remote(pattern) if is_url(pattern) else _find_local(pattern)
            if not paths:
                raise InputError(
                    f"There is no Parquet file at {pattern!r}. Check the path, and that the "
                    "workers can see it."
                )
            found += paths
        return list(dict.fromkeys(found))

    def _find_remote(self, url: str) -> list[str]:
        if url.endswith(".parquet") and not glob.has_magic(url):
            return [url]
        # Only Polars understands its storage options, and this is its one way to list files.
        with naming(url):
            scan = pl.scan_parquet(url, storage_options=self.options, include_file_paths=_PATH)
            paths = scan.select(pl.col(_PATH).unique().sort()).collect(engine="streaming")
        return paths.to_series().to_list()

    def footer(self, path: str, piece_rows: int) -> Footer:
        with naming(path):
            scan = self.scan(path)
            schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
            if is_url(path) or rows <= piece_rows:
                return Footer(path, schema, [*range(0, rows, piece_rows), rows])
            metadata = parquet.read_metadata(path)
        sizes = (metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))
        bounds = [0]
        for end in accumulate(sizes):
            if end - bounds[-1] >= piece_rows or end == rows > bounds[-1]:
                bounds.append(end)
        return Footer(path, schema, bounds)

    def with_folders(
        self, footers: Sequence[Footer], types: Mapping[str, Any]
    ) -> tuple["Storage", pl.Schema]:
        """Add the columns that Hive folders hold, typed over all files, and give the schema."""
        paths, own = [footer.path for footer in footers], footers[0].schema
        keys, *unlike = {_hive_keys(path) for path in paths}
        if unlike or all(key in own for key in keys):
            return self, own
        with naming(paths[0]):
            inferred = Storage(self.options, {}).scan(paths).collect_schema()
            known = {**inferred, **types, **own}
            storage = Storage(self.options, {key: known[key] for key in keys})
            return storage, storage.scan(paths[0]).collect_schema()


def _hive_keys(path: str) -> tuple[str, ...]:
    return tuple(part.partition("=")[0] for part in PurePath(path).parent.parts if "=" in part)


def _find_local(pattern: str) -> list[str]:
    if os.path.isfile(pattern):
        return [pattern]
    matches = [pattern] if os.path.isdir(pattern) else glob.glob(pattern, recursive=True)
    return sorted({str(path) for match in matches for path in _files_in(Path(match))})


def _files_in(path: Path) -> Iterator[Path]:
    """Leave out files of no bytes, as Polars does, and markers such as `_SUCCESS`."""
    if path.is_dir():
        for child in path.iterdir():
            if "=" in child.name or not child.name.startswith(("_", ".")):
                yield from _files_in(child)
    elif path.stat().st_size:
        yield path


def agreeing(footers: Sequence[Footer]) -> list[Footer]:
    """Require one schema of the files that have rows, and give those files, or else the first."""
    first, *others = [footer for footer in footers if footer.bounds[-1]] or footers[:1]
    for other in others:
        for name in [*first.schema, *other.schema]:
            ours, theirs = (each.schema.get(name, "missing") for each in (first, other))
            if type(ours) is not type(theirs) or ours != theirs:
                raise InputError(
                    f"Column {name!r} is {theirs} in {other.path!r}, but {ours} in "
                    f"{first.path!r}. Give every file the same schema, or scan them separately."
                )
    return [first, *others]


def pieces_of(footer: Footer) -> list[Piece]:
    if len(footer.bounds) <= 2:
        return [Piece(footer.path)]
    return [Piece(footer.path, (start, end - start)) for start, end in pairwise(footer.bounds)]
