"""Find the files that the user means, and scan those whose columns have types."""

import glob
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import polars as pl

from polars_eval.cli import json_lines
from polars_eval.cli.folders import folder_values, hive_schema
from polars_eval.cli.options import Spelling
from polars_eval.support.errors import InputError, listing, suggest

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".ipc", ".feather"], "ipc"),
    **dict.fromkeys([".ndjson", ".jsonl"], "ndjson"),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"], "csv"),
    ".xlsx": "xlsx",
}
TYPED_BY_HAND = ("csv", "xlsx")

_READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def find(patterns: list[str]) -> tuple[list[str], str]:
    """Give each file once, and the format that they share."""
    paths = list(dict.fromkeys(path for pattern in patterns for path in _expand(pattern)))
    examples = {_format(path): path for path in paths}
    if None in examples:
        raise InputError(
            f"cannot tell the format of {examples[None]!r}. "
            f"Its name must end in one of {', '.join(FORMATS)}."
        )
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(
            f"{first!r} and {second!r} differ in format. Pass files of one format, "
            "with a pattern such as 'folder/*.parquet'."
        )
    return paths, str(next(iter(examples)))


def _is_remote(path: str) -> bool:
    return "://" in path


def _format(path: str) -> str | None:
    named = next((kind for end, kind in FORMATS.items() if path.lower().endswith(end)), None)
    return named or ("parquet" if _is_remote(path) else None)


def _expand(pattern: str) -> list[str]:
    if _is_remote(pattern):
        return [pattern]
    matches = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))
    found = [str(path.absolute()) for match in matches for path in _files_in(Path(match))]
    if not found:
        raise InputError(f"there is no data file at {pattern!r}. Check the path.")
    return found


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir()):
        # Markers such as _SUCCESS, hidden files and Excel's lock files hold no rows.
        is_marker = child.name.startswith(("_", ".", "~$")) and "=" not in child.name
        if not is_marker and (child.is_dir() or _format(child.name)):
            yield from _files_in(child)


def scan(
    paths: list[str],
    kind: str,
    spelling: Spelling,
    required: Collection[str],
    optional: Collection[str] = (),
) -> pl.LazyFrame:
    """Scan Parquet, IPC or NDJSON. Hive folders supply wanted columns that the files lack."""
    wanted = list(dict.fromkeys([*required, *optional]))
    folders = hive_schema(path for path in paths if not _is_remote(path))
    if kind == "ndjson":
        parts = {path: json_lines.scan(path, spelling, wanted) for path in paths}
        if all(part.head(1).collect().is_empty() for part in parts.values()):
            raise InputError(f"{paths[0]!r} has no rows to score.")
    else:
        whole = _scan_binary(paths, kind)
        if not (folders.keys() - whole.collect_schema().keys()) & set(wanted):
            _require_columns(whole, required, paths[0])
            return whole
        # Polars' own Hive scan would let a folder's name replace a file's column.
        siblings = [list(group) for _, group in groupby(paths, key=lambda path: Path(path).parent)]
        parts = {group[0]: _scan_binary(group, kind) for group in siblings}
    frames = []
    for path, part in parts.items():
        own = part.collect_schema()
        frame = part.with_columns(
            pl.lit(value, pl.String).cast(folders.get(key, pl.String)).alias(key)
            for key, value in folder_values(path).items()
            if key not in own
        )
        _require_columns(frame, required, path)
        frames.append(frame.select(pl.selectors.by_name(wanted, require_all=False)))
    # JSON has one kind of number, so 1 in one file and 0.9 in the next are one column.
    return pl.concat(frames, how="diagonal_relaxed" if kind == "ndjson" else "vertical")


def _scan_binary(paths: list[str], kind: str) -> pl.LazyFrame:
    scanner = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    if any(map(_is_remote, paths)):
        return scanner(paths)
    return scanner(paths, glob=False, hive_partitioning=False)


def _require_columns(frame: pl.LazyFrame, names: Collection[str], path: str) -> None:
    schema = frame.collect_schema()
    for name in names:
        if name not in schema:
            raise InputError(f"{path!r} has no column {name!r}. {suggest(name, schema)}")


@contextmanager
def naming_the_bad_file(paths: list[str], kind: str, wanted: Collection[str]) -> Iterator[None]:
    """Look for a corrupt or mismatched file once a scan has failed. Polars does not name it."""
    try:
        yield
    except _READ_ERRORS:
        if kind in ("parquet", "ipc"):
            _require_sound_files(paths, kind, wanted)
        raise


def _require_sound_files(paths: list[str], kind: str, wanted: Collection[str]) -> None:
    first = None
    for path in paths:
        try:
            frame = _scan_binary([path], kind)
            columns = set(frame.collect_schema().items())
            if not _is_remote(path):  # A damaged page shows only when it is read.
                used = frame.select(pl.selectors.by_name(set(wanted), require_all=False))
                used.sink_batches(lambda _: None)
        except _READ_ERRORS as error:
            raise InputError(f"cannot read {path!r}. Write or copy it again: {error}") from error
        first = first or columns
        if differing := sorted({name for name, _ in columns ^ first}):
            raise InputError(
                f"{path!r} and {paths[0]!r} differ in the columns {listing(differing)}. "
                "All files need the same columns and types."
            )
