"""Read CSV and xlsx files into columns of text, each with one call to a library."""

import glob
import logging
import re
from collections.abc import Collection
from functools import partial
from typing import Any

import polars as pl

from polars_eval.cli.cells import MISSING, fold
from polars_eval.cli.decoding import ENCODING_FIX, as_utf8
from polars_eval.cli.folders import folder_values
from polars_eval.cli.options import Spelling, without_none
from polars_eval.cli.terminal import note
from polars_eval.support.errors import InputError, import_extra, listing, suggest

_LAYOUT_FIXES = {
    "csv": "If a title is above the header, pass --skip-rows N.",
    "xlsx": "If a title is above the header, pass --skip-rows N. For another sheet, pass --sheet.",
}
_QUOTE_FIX = "If quotes are part of the text, pass --quote none."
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
        cells = reader(path, spelling, wanted)
        _note_totals(cells, path)
        cells = _with_folders(cells, path)
        headers = {fold(header) for header in cells.columns}
        names = dict.fromkeys([*required, *(name for name in optional if fold(name) in headers)])
        frames.append(pl.DataFrame([_column(cells, name, path, kind) for name in names]))
    rows = pl.concat(frames, how="diagonal_relaxed")
    if rows.is_empty():
        raise InputError(f"{paths[0]!r} has a header but no rows to score.")
    return rows


def _with_folders(cells: pl.DataFrame, path: str) -> pl.DataFrame:
    own = {fold(header) for header in cells.columns}
    return cells.with_columns(
        pl.lit(value, pl.String).alias(key)
        for key, value in folder_values(path).items()
        if own and fold(key) not in own
    )


def _read_csv(path: str, spelling: Spelling, wanted: set[str]) -> pl.DataFrame:
    duckdb = import_extra("duckdb", "cli")
    settings = {
        "all_varchar": True,
        "hive_partitioning": False,
        "header": True,
        "store_rejects": True,
        # Left to detection, a row that starts with # is dropped, rows between two apostrophes
        # are joined, and quotes that first appear far down the file are kept as text.
        "comment": "",
        "quote": {None: '"', "none": ""}.get(spelling.quote, spelling.quote),
        "delim": spelling.delimiter,
        "skip": spelling.skip_rows,
    }
    given = without_none(settings)
    query = f"FROM read_csv($path, {', '.join(f'{name} = ${name}' for name in given)})"
    config = {"autoinstall_known_extensions": "://" in path}
    try:
        with (
            as_utf8(path, spelling.encoding) as source,
            duckdb.connect(config=config) as connection,
        ):
            table = connection.sql(query, params={"path": glob.escape(source), **given})
            cells = pl.DataFrame(table.to_arrow_table())
            rejects = connection.sql(_FIRST_REJECT).fetchall()
    except (duckdb.Error, RuntimeError) as error:
        if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from error  # DuckDB takes Ctrl-C for itself.
        cause = re.split(r"\n+(?:Possible|The search space)", str(error))[0].strip()
        raise InputError(
            f"cannot read {path!r} as CSV. {cause}\nEvery quote must be closed, and every line "
            f"must end the same way. {_QUOTE_FIX} For other encodings than UTF-8, pass --encoding."
        ) from error
    for line, fault, text in rejects:
        is_header = any(fold(field) in wanted for field in re.split(r'[,;\t|"]', text))
        fix = _line_fix(line, fault, is_header, is_every_line=cells.is_empty())
        raise InputError(f"line {line} of {path!r}, {text.strip()[:80]!r}, {fix}")
    if spelling.quote is None:
        _refuse_swallowed_rows(cells, path, spelling.delimiter)
    return _without_blanks(cells)


def _line_fix(line: int, fault: str, is_header: bool, is_every_line: bool) -> str:
    if "ENCODING" in fault:
        return f"is not UTF-8. {ENCODING_FIX}"
    if "QUOTE" in fault:
        return f"has a quote that does not enclose a field. {_QUOTE_FIX}"
    title = f"If it is the header, below a title, pass --skip-rows {line - 1}."
    row_names = (
        " If each line starts with a row name, as from R's write.table, write the file with "
        "row.names = FALSE, or start the header with one more separator."
    )
    return (
        f"does not fit the header ({fault.lower()}). {title if is_header else _LAYOUT_FIXES['csv']}"
        f"{row_names if is_every_line and not is_header and 'MANY' in fault else ''}"
        " If not, mend the line, quoting any field that holds the separator, or name the "
        f"separator with --delimiter. {_QUOTE_FIX}"
    )


def _refuse_swallowed_rows(cells: pl.DataFrame, path: str, delimiter: str | None) -> None:
    """Refuse a quoted cell whose lines would be whole rows, as between two stray quotes."""
    for place, column in enumerate(cells.iter_columns() if cells.width > 1 else ()):
        tall = column.filter(column.str.contains("\n", literal=True))
        for separator in [delimiter.replace(r"\t", "\t")] if delimiter else ",;\t|":
            # Stray quotes fit the header only if each line break stands for one row's separators.
            breaks = tall.str.count_matches("\n", literal=True)
            fits = tall.str.count_matches(separator, literal=True) == breaks * (cells.width - 1)
            last_line = tall.str.split("\n").list.last()
            fits &= last_line.str.count_matches(separator, literal=True) == place
            if fits.any():
                raise InputError(
                    f"in {path!r}, quotes join what look like rows into one cell of "
                    f"{column.name!r}: {tall.filter(fits)[0][:80]!r}. {_QUOTE_FIX} "
                    "If it is one cell, pass --quote '\"'."
                )


def _read_xlsx(path: str, spelling: Spelling, wanted: set[str]) -> pl.DataFrame:
    fastexcel = import_extra("fastexcel", "cli")
    logging.getLogger("fastexcel").setLevel(logging.ERROR)  # It warns of each empty column.
    layout = {"header_row": spelling.skip_rows or 0, "schema_sample_rows": None}
    try:
        load = partial(fastexcel.read_excel(path).load_sheet, spelling.sheet or 0, **layout)
        # As text, any column can be read and NA is kept, but numbers lose their last digits.
        text = pl.DataFrame(load(dtypes="string").to_arrow())
        typed = load(use_columns=lambda column: fold(column.name) in wanted)
        batch, errors = typed.to_arrow_with_errors()
    except fastexcel.FastExcelError as error:
        cause = str(error).replace("\nContext:\n    0:", ";").partition("\n")[0]
        raise InputError(f"cannot read {path!r} as xlsx: {cause}") from error
    for cell in errors.errors if errors else ():
        row, place = cell.offset_position
        if text.item(row, place) is None:
            _refuse_lost_cell(cell, text.columns[place], path)
    columns = [_as_typed(each, text[each.name], spelling) for each in pl.DataFrame(batch)]
    return _without_blanks(text.with_columns(columns))


def _refuse_lost_cell(cell: Any, header: str, path: str) -> None:
    """Refuse a cell that the reader made null, such as #DIV/0!, unless it says 'missing'."""
    content = cell.detail.partition(" got ")[2]
    is_missing = any(word in MISSING for word in re.findall(r'\("?(.*?)"?\)', content.lower()))
    if not is_missing:
        raise InputError(
            f"column {header!r} of {path!r} holds {content} in data row "
            f"{cell.offset_position[0] + 1}. Correct the cell, or empty it if it is missing."
        )


def _as_typed(cells: pl.Series, text: pl.Series, spelling: Spelling) -> pl.Series:
    """Give cells as they were typed. Dates and fractions have no one spelling, so they stay."""
    if cells.dtype == pl.Duration:
        raise InputError(f"column {cells.name!r} holds durations. Format its cells as numbers.")
    if cells.dtype == pl.String and cells.str.contains(r"^-?\d+\.\d{9}$").any():
        note(
            f"column {cells.name!r} mixes numbers with text, so numbers are read to 9 decimals. "
            "Store them all as numbers to keep every digit."
        )
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells
    if not cells.dtype.is_float():
        return cells.cast(pl.String).fill_null(text)
    is_whole = ((cells == cells.round()) & (cells.abs() < 2**53)).all()
    if not is_whole and cells.null_count() == text.null_count():
        return cells
    digits = (cells.cast(pl.Int64) if is_whole else cells).cast(pl.String)
    if spelling.decimal_comma:
        digits = digits.str.replace(".", ",", literal=True)
    return digits.fill_null(text)  # Such as NA, which the reader drops from among numbers.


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
    if kind == "csv" and name not in matches and f"{name}_1" in cells.columns:
        # DuckDB numbers a header that differs from an earlier one only in case.
        raise InputError(
            f"{path!r} seems to have both {matches[0]!r} and {name!r}, which differ only in case. "
            f"Name the later one as {name + '_1'!r}, or rename it."
        )
    # Both readers number the repeats of a header, so this is all that shows of one.
    if any(fold(header) == f"{fold(name)}_1" for header in cells.columns):
        note(f"if {path!r} has two columns headed {name!r}, the first is used.")
    return cells[name if name in matches else matches[0]].alias(name)
