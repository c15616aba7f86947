"""Read CSV and xlsx files into columns of text, each with one call to a library."""

import glob
import logging
import re
from collections.abc import Collection
from typing import Any

import polars as pl

from polars_eval.cli.cells import MISSING, fold
from polars_eval.cli.options import Spelling, without_none
from polars_eval.cli.terminal import note
from polars_eval.support.errors import InputError, import_extra, listing, suggest

_LAYOUT_FIXES = {
    "csv": "If a title is above the header, pass --skip-rows N.",
    "xlsx": "If a title is above the header, pass --skip-rows N. For another sheet, pass --sheet.",
}
_FIRST_REJECT = r"""
    SELECT line, error_type, csv_line FROM reject_errors
    WHERE NOT regexp_matches(csv_line, '^[\s,;]*$') ORDER BY line LIMIT 1
"""


def read(
    paths: list[str],
    kind: str,
    spelling: Spelling,
    required: Collection[str],
    optional: Collection[str] = (),
) -> pl.DataFrame:
    """Read the named columns of each file, under the names as the user wrote them."""
    frames = []
    for path in paths:
        wanted = {fold(name) for name in (*required, *optional)}
        reader = _read_csv if kind == "csv" else _read_xlsx
        cells = _without_blanks(reader(path, spelling, wanted))
        _note_totals(cells, path)
        headers = {fold(header) for header in cells.columns}
        names = dict.fromkeys([*required, *(name for name in optional if fold(name) in headers)])
        frames.append(pl.DataFrame([_column(cells, name, path, kind) for name in names]))
    rows = pl.concat(frames, how="vertical_relaxed")
    if rows.is_empty():
        raise InputError(f"{paths[0]!r} has a header but no rows to score.")
    return rows


def _read_csv(path: str, spelling: Spelling, wanted: set[str]) -> pl.DataFrame:
    duckdb = import_extra("duckdb", "cli")
    settings = {
        "all_varchar": True,
        "hive_types_autocast": False,
        "header": True,
        "store_rejects": True,
        # Left to detection, a row that starts with # is dropped, rows between two apostrophes
        # are joined, and quotes that first appear far down the file are kept as text.
        "comment": "",
        "quote": '"',
        "delim": spelling.delimiter,
        "skip": spelling.skip_rows,
        "encoding": spelling.encoding,
    }
    given = without_none(settings)
    query = f"FROM read_csv($path, {', '.join(f'{name} = ${name}' for name in given)})"
    try:
        with duckdb.connect() as connection:
            table = connection.sql(query, params={"path": glob.escape(path), **given})
            cells = pl.DataFrame(table.to_arrow_table())
            rejects = connection.sql(_FIRST_REJECT).fetchall()
    except duckdb.Error as error:
        cause = re.split(r"\n+(?:Possible|The search space)", str(error))[0].strip()
        raise InputError(
            f"cannot read {path!r} as CSV. {cause}\nEvery quote must be closed, and every line "
            "must end the same way. For other encodings than UTF-8, pass --encoding."
        ) from error
    for line, fault, text in rejects:
        is_header = any(fold(field) in wanted for field in re.split(r'[,;\t|"]', text))
        fix = _line_fix(line, fault, is_header)
        raise InputError(f"line {line} of {path!r}, {text.strip()[:80]!r}, {fix}")
    return cells


def _line_fix(line: int, fault: str, is_header: bool) -> str:
    if "ENCODING" in fault:
        return "is not in the expected encoding. Pass --encoding latin-1 or --encoding utf-16."
    title = f"If it is the header, below a title, pass --skip-rows {line - 1}."
    return (
        f"does not fit the header ({fault.lower()}). {title if is_header else _LAYOUT_FIXES['csv']}"
        " If not, mend the line, quoting any field that holds the separator, or name the "
        "separator with --delimiter."
    )


def _read_xlsx(path: str, spelling: Spelling, wanted: set[str]) -> pl.DataFrame:
    fastexcel = import_extra("fastexcel", "cli")
    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of each empty column.
    try:
        batch, errors = (
            fastexcel.read_excel(path)
            .load_sheet(
                spelling.sheet or 0,
                header_row=spelling.skip_rows or 0,
                schema_sample_rows=None,
            )
            .to_arrow_with_errors()
        )
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\nContext")[0]
        raise InputError(f"cannot read {path!r} as xlsx: {cause}") from error
    cells = pl.DataFrame(batch)
    for cell in errors.errors if errors else ():
        _refuse_lost_cell(cell, cells.columns[cell.offset_position[1]], wanted, path)
    return pl.DataFrame([_as_typed(each, fold(each.name) in wanted) for each in cells])


def _refuse_lost_cell(cell: Any, header: str, wanted: set[str], path: str) -> None:
    """Refuse a cell that the reader made null, such as #DIV/0!, unless it says 'missing'."""
    content = cell.detail.partition(" got ")[2]
    is_missing = any(word in MISSING for word in re.findall(r'\("?(.*?)"?\)', content.lower()))
    if fold(header) in wanted and not is_missing:
        raise InputError(
            f"column {header!r} of {path!r} holds {content} in data row "
            f"{cell.offset_position[0] + 1}. Correct the cell, or empty it if it is missing."
        )


def _as_typed(cells: pl.Series, is_wanted: bool) -> pl.Series:
    """Give cells as they were typed. Dates and fractions have no one spelling, so they stay."""
    if cells.dtype == pl.String and is_wanted and cells.str.contains(r"^-?\d+\.\d{9}$").any():
        note(
            f"column {cells.name!r} mixes numbers with text, so numbers are read to 9 decimals. "
            "Store them all as numbers to keep every digit."
        )
    if cells.dtype.is_float():
        is_whole = ((cells == cells.round()) & (cells.abs() < 2**53)).all()
        return cells.cast(pl.Int64).cast(pl.String) if is_whole else cells
    return cells if cells.dtype in (pl.Date, pl.Datetime) else cells.cast(pl.String)


def _without_blanks(cells: pl.DataFrame) -> pl.DataFrame:
    if not cells.width:
        return cells
    trimmed = cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    return trimmed.filter(pl.any_horizontal(pl.all().is_not_null()))


def _note_totals(cells: pl.DataFrame, path: str) -> None:
    if cells.height and fold(str(cells.item(-1, 0))) in ("total", "totals", "grand total", "sum"):
        note(f"the last row of {path!r} is read as data. If it holds totals, delete it.")


def _column(cells: pl.DataFrame, name: str, path: str, kind: str) -> pl.Series:
    matches = [header for header in cells.columns if fold(header) == fold(name)]
    if not matches:
        raise InputError(
            f"{path!r} has no column {name!r}. {suggest(name, cells.columns)} {_LAYOUT_FIXES[kind]}"
        )
    if len(matches) > 1 and name not in matches:
        raise InputError(f"{name!r} could be any of {listing(matches)} in {path!r}. Rename one.")
    # Both readers number the repeats of a header, so this is all that shows of one.
    if any(fold(header) == f"{fold(name)}_1" for header in cells.columns):
        note(f"if {path!r} has two columns headed {name!r}, the first is used.")
    return cells[name if name in matches else matches[0]].alias(name)
