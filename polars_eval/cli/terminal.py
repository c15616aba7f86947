"""What the command shows. Nothing from a user's files is taken for markup or a control code."""

import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import polars as pl

from polars_eval.support.errors import import_extra

Advance: TypeAlias = Callable[[int, int], None]
"""Takes the steps that are done, and the steps in all."""

_DRAWN_ROWS = 200  # Rich takes a millisecond a row, so longer tables are plain.
_GAP = 2


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, which could move the cursor or recolour the screen."""
    if text.isprintable():
        return text
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each) == "Cc" and each not in keep else each
        for each in text
    )


def note(message: str, heading: str = "Note") -> None:
    print(f"{heading}: " + printable(message, keep="\n"), file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Advance]:
    """Show a bar on standard error, if that is a terminal. It pulses until steps are reported."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    console = import_extra("rich.console", "cli").Console(stderr=True)
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    parts = (description, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*parts, console=console, transient=True, redirect_stdout=False) as shown:
        task = shown.add_task(description, total=None)
        yield lambda done, total: shown.update(task, completed=done, total=total)


def show(result: pl.DataFrame, keys: Sequence[str] = (), title: str | None = None) -> None:
    """Print a result. A list gets a table of its own, unless that would bury the scores."""
    lists = [name for name, dtype in result.schema.items() if dtype.is_nested()]
    has_scores = result.width > len(keys) + len(lists)
    if title:
        print(f"\n{title}\n")
    if has_scores:
        _print_table(result.drop(lists), keys)
    if has_scores and lists and result.height > 1:
        print(f"\nNot shown: {printable(', '.join(lists))}. Pass --output to save every column.")
        return
    for name in lists:
        print(f"\n{printable(name)}\n")
        _print_table(_spread(result, name, keys), keys)


def _spread(result: pl.DataFrame, name: str, keys: Sequence[str]) -> pl.DataFrame:
    rows = result.select(*keys, name).explode(name)
    if not isinstance(dtype := rows.schema[name], pl.Struct):
        return rows
    clashes = {field.name for field in dtype.fields} & set(keys)
    return rows.unnest(name, separator="_" if clashes else None)


def _texts(column: pl.Series, is_key: bool) -> list[str]:
    if column.dtype.is_float() and not is_key:
        all_small = bool((column.abs() < 0.01).all())
        return [_number(value, all_small) for value in column.to_list()]
    return [printable(value) for value in column.cast(pl.String).fill_null("null").to_list()]


def _number(value: float | None, all_small: bool) -> str:
    if value is None:
        return "null"
    least = 1e-3 if all_small else 1e-4
    return f"{value:.4f}" if value == 0 or least <= abs(value) < 1e12 else f"{value:.3e}"


def _print_table(table: pl.DataFrame, keys: Sequence[str]) -> None:
    columns = {
        each.name: [printable(each.name), *_texts(each, each.name in keys)] for each in table
    }
    numeric = {name for name, dtype in table.schema.items() if dtype.is_numeric()}
    if sys.stdout.isatty() and table.height <= _DRAWN_ROWS:
        _draw(columns, numeric, keys)
        return
    padded = []
    for name, texts in columns.items():
        pad, width = str.rjust if name in numeric else str.ljust, max(map(len, texts))
        padded.append([pad(text, width) for text in texts])
    print("\n".join((" " * _GAP).join(row).rstrip() for row in zip(*padded, strict=True)))


def _draw(columns: dict[str, list[str]], numeric: set[str], keys: Sequence[str]) -> None:
    console = import_extra("rich.console", "cli").Console()
    from rich import box
    from rich.cells import cell_len
    from rich.console import JustifyMethod
    from rich.table import Table
    from rich.text import Text

    widths = {name: max(map(cell_len, texts)) + _GAP for name, texts in columns.items()}
    for names in _pages(widths, keys, console.width):
        table = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
        for name in names:
            justify: JustifyMethod = "right" if name in numeric else "left"
            style = "cyan" if name in keys else ""
            table.add_column(Text(columns[name][0]), justify=justify, style=style, overflow="fold")
        for row in zip(*(columns[name][1:] for name in names), strict=True):
            table.add_row(*map(Text, row))
        console.print(table)
        console.line()


def _pages(widths: dict[str, int], keys: Sequence[str], room: int) -> list[list[str]]:
    """Split a wide table into several that repeat the keys, so that no number is cut short."""
    pages = [list(keys)]
    for name in (name for name in widths if name not in keys):
        used = sum(widths[each] for each in pages[-1])
        if len(pages[-1]) > len(keys) and used + widths[name] > room:
            pages.append(list(keys))
        pages[-1].append(name)
    return pages
