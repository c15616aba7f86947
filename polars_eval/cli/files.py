"""Find the files that the user means, and scan those whose columns have types."""

import glob
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from urllib.parse import unquote

import polars as pl

from polars_eval.cli.cells import are_plain_integers
from polars_eval.support.errors import InputError, listing

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".ipc", ".feather"], "ipc"),
    **dict.fromkeys([".ndjson", ".jsonl"], "ndjson"),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"], "csv"),
    ".xlsx": "xlsx",
}
TYPED_BY_HAND = ("csv", "xlsx")

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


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


def scan(paths: list[str], kind: str, wanted: Collection[str]) -> pl.LazyFrame:
    """Scan Parquet, IPC or NDJSON. Hive folders supply wanted columns that the files lack."""
    if kind == "ndjson":
        literal = [path if _is_remote(path) else glob.escape(path) for path in paths]
        return pl.scan_ndjson(literal, infer_schema_length=None)
    scanner = pl.scan_parquet if kind == "parquet" else pl.scan_ipc
    if any(map(_is_remote, paths)):
        return scanner(paths)
    frame = scanner(paths, glob=False, hive_partitioning=False)
    own, folders = frame.collect_schema(), hive_schema(paths)
    if not (folders.keys() - own.keys()) & set(wanted):
        return frame
    schema = {name: own.get(name, dtype) for name, dtype in folders.items()}
    return scanner(paths, glob=False, hive_partitioning=True, hive_schema=schema)


@contextmanager
def naming_the_bad_file(paths: list[str], kind: str) -> Iterator[None]:
    """Look for a corrupt or mismatched file once a scan has failed. Polars does not name it."""
    try:
        yield
    except pl.exceptions.PolarsError:
        if kind not in TYPED_BY_HAND:
            _require_one_schema(paths, kind)
        raise


def _require_one_schema(paths: list[str], kind: str) -> None:
    first = None
    for path in paths:
        try:
            columns = set(scan([path], kind, wanted=()).collect_schema().items())
        except pl.exceptions.PolarsError as error:
            raise InputError(f"cannot read {path!r}: {error}") from error
        first = first or columns
        if differing := sorted({name for name, _ in columns ^ first}):
            raise InputError(
                f"{path!r} and {paths[0]!r} differ in the columns {listing(differing)}. "
                "All files need the same columns and types."
            )


def hive_schema(paths: list[str]) -> dict[str, pl.DataType]:
    """Type the keys in folders' names. Left to itself, Polars reads `home=007` as `home=7`."""
    values: dict[str, set[str]] = {}
    for folder in {PurePath(path).parent for path in paths}:
        for key, equals, value in (part.partition("=") for part in folder.parts):
            if equals:
                values.setdefault(key, set()).update({unquote(value)} - {_HIVE_NULL})
    texts = [pl.Series(key, list(seen), pl.String) for key, seen in values.items()]
    return {each.name: pl.Int64() if are_plain_integers(each) else pl.String() for each in texts}
