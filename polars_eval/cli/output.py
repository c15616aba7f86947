"""Write results to files, whole or not at all."""

from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from polars_eval.reporting.files import replacing
from polars_eval.support.errors import InputError

_FORMULA = r"^(\s*[-=+@]|[\t\r])"


def _write_csv(result: pl.DataFrame, path: Path) -> None:
    """Write lists as JSON, and put an apostrophe before text that a spreadsheet would run."""
    as_json = [
        pl.struct(value=name)
        .struct.json_encode()
        .str.slice(len('{"value":'))
        .str.head(-1)
        .alias(name)
        for name, dtype in result.schema.items()
        if dtype.is_nested()
    ]
    texts = pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()
    flat = result.with_columns(*as_json, texts.cast(pl.String).str.replace(_FORMULA, "'$1"))
    flat.columns = pl.Series(flat.columns).str.replace(_FORMULA, "'$1").to_list()
    flat.write_csv(path)


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".csv": _write_csv,
    ".json": pl.DataFrame.write_json,
}


def check(path: Path | None, inputs: list[str], suffixes: Collection[str] = WRITERS) -> None:
    """Refuse a path that cannot take the result, before the work is done."""
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--output must end in {' or '.join(suffixes)}, got {str(path)!r}.")
    if not path.parent.is_dir():
        raise InputError(f"--output is in {str(path.parent)!r}, which is not a folder. Create it.")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise InputError(f"--output {str(path)!r} is one of the input files. Choose another path.")


def save(result: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()](result, draft)
