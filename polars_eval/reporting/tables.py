"""Results as Great Tables tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from polars_eval.reporting import text
from polars_eval.support.errors import InputError, import_extra

if TYPE_CHECKING:
    from great_tables import GT

_HEADINGS = {
    "metric": "Metric",
    "arm": "Model",
    "estimate": "Estimate",
    "difference": "Difference",
    "ci_low": "Interval",
    "std_error": "Standard error",
    "excludes_zero": "Excludes zero",
    "effect_size": "Effect size",
    "mcse": "MCSE",
    "better": "Better",
    "worse": "Worse",
    "ties": "Ties",
    "n_units": "Units",
    "n_missing": "Missing",
    "n_undefined": "Undefined resamples",
    "n_unpaired": "Unpaired units",
}


def table(
    result: pl.DataFrame | pl.LazyFrame, *, title: str | None = None, subtitle: str | None = None
) -> GT:
    """Lay out a result as a Great Tables table.

    Scores get about three significant digits, null is a dash, and `ci_low` and `ci_high` share
    one column. Names and labels are shown as text, whatever markup they hold.

    Parameters
    ----------
    result
        What `score`, `bootstrap` or `compare` gave, or any other small frame. Struct columns,
        such as a bundle from `agg`, are spread into their fields.
    title, subtitle
        The table's heading.

    Examples
    --------
    >>> scores = pl.DataFrame({"model": ["a", "b"], "mae": [0.51234, None]})
    >>> ">0.512<" in pe.table(scores).as_raw_html()
    True
    """
    if not isinstance(result, pl.DataFrame | pl.LazyFrame):
        raise InputError(
            f"table: `result` must be a DataFrame, got a {type(result).__name__}. "
            "If it holds several frames, pass one of them, such as `result.summary`."
        )
    frame = _flatten(result.lazy().collect())
    has_interval = {"ci_low", "ci_high"} <= set(frame.columns)
    if has_interval:
        signed = "difference" in frame.columns
        ends = frame.select("ci_low", "ci_high").iter_rows()
        spans = [text.interval(*pair, signed=signed) for pair in ends]
        frame = frame.with_columns(ci_low=pl.Series(spans, dtype=pl.String)).drop("ci_high")
    headings = [_HEADINGS.get(name, name) if has_interval else name for name in frame.columns]
    built = layout(frame, headings)
    if title or subtitle:
        built = built.tab_header(title or "", subtitle)
    return built


def layout(frame: pl.DataFrame, headings: Sequence[str] | None = None) -> GT:
    """Write each cell as text, with numbers on the right."""
    great_tables = import_extra("great_tables", "report")
    # Users' names would be read as patterns by selectors, and as ids by the browser.
    names = [f"column_{position}" for position in range(frame.width)]
    cells = pl.DataFrame(
        [pl.Series(name, _cells(each), pl.String) for name, each in zip(names, frame, strict=True)]
    )
    numeric = [name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype.is_numeric()]
    built: GT = (
        great_tables.GT(cells)
        .cols_label(dict(zip(names, headings or frame.columns, strict=True)))
        .cols_align("left")
        .cols_align("right", numeric)
        .tab_options(
            table_font_size="14px",
            table_border_top_style="hidden",
            column_labels_font_weight="600",
            heading_align="left",
            data_row_padding="6px",
            data_row_padding_horizontal="8px",
            column_labels_padding_horizontal="8px",
        )
    )
    return built


def _flatten(frame: pl.DataFrame) -> pl.DataFrame:
    bundles = [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.Struct)]
    if not bundles:
        return frame
    fields = [field for name in bundles for field in frame[name].struct.fields]
    clash = len({*fields, *frame.columns}) < len(fields) + frame.width
    return frame.unnest(bundles, separator="_" if clash else None)


def _cells(column: pl.Series) -> list[str]:
    if column.dtype.is_integer() and (column.name == "n" or column.name.startswith("n_")):
        return [text.UNDEFINED if count is None else f"{count:,}" for count in column]
    if column.dtype.is_float():
        return [text.number(value, signed=column.name == "difference") for value in column]
    return [_cell(value) for value in column.to_list()]


def _cell(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_cell, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_cell(field)}" for name, field in value.items())
    return text.number(value) if value is None or isinstance(value, float) else text.key(value)
