"""Scan one NDJSON file, also as Python writes it."""

import glob
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import polars as pl

from polars_eval.cli.decoding import decoded, is_utf8
from polars_eval.cli.options import Spelling
from polars_eval.support.errors import InputError

_HARD_SPACE = "[\u00a0\u2007\u202f]"


def scan(path: str, spelling: Spelling, wanted: Collection[str]) -> pl.LazyFrame:
    """Scan a file, with text that looks alike made equal."""
    frame = _scan(path, spelling, wanted)
    if spelling.match_case:
        return frame
    text = pl.col(pl.String).str.normalize("NFC").str.replace_all(_HARD_SPACE, " ")
    return frame.with_columns(text.str.strip_chars())


def _scan(path: str, spelling: Spelling, wanted: Collection[str]) -> pl.LazyFrame:
    if not Path(path).exists():  # A URL.
        return pl.scan_ndjson(path, infer_schema_length=None)
    if is_utf8(spelling.encoding):
        with suppress(pl.exceptions.PolarsError):
            schema = pl.scan_ndjson(glob.escape(path), infer_schema_length=None).collect_schema()
            return pl.scan_ndjson(glob.escape(path), schema=schema)
    # Python's parser reads NaN, and says which line is at fault. Polars' parser does neither.
    with decoded(path, spelling.encoding) as lines:
        rows = [
            _standard_json(line, f"line {number} of {path!r}", wanted, spelling.nan_is_null)
            for number, line in enumerate(lines, start=1)
            if line.strip()
        ]
    if not rows:
        return pl.LazyFrame(schema=dict.fromkeys(wanted, pl.Null))
    try:
        return pl.read_ndjson("\n".join(rows).encode(), infer_schema_length=None).lazy()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot read {path!r}: {error}. Give each key one type.") from error


def _standard_json(line: str, place: str, wanted: Collection[str], nan_is_null: bool) -> str:
    """Write a line again, without NaN and without the values that are not wanted."""

    def constant(word: str) -> float | None:
        return None if nan_is_null and word == "NaN" else float(word)

    fix = "Write one JSON object on each line."
    try:
        row = json.loads(line, parse_constant=constant)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{place} is not JSON: {error.msg} at character {error.pos + 1}. {fix}"
        ) from error
    if not isinstance(row, dict):
        raise InputError(f"{place} is not an object. {fix}")
    try:
        return json.dumps(
            {key: row[key] if key in wanted else None for key in row}, allow_nan=False
        )
    except ValueError as error:
        raise InputError(
            f"{place} holds NaN or Infinity. If NaN means missing, pass --nan-is-null. "
            "In place of Infinity, write a number or null."
        ) from error
