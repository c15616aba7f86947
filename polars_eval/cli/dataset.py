"""From files and options to a frame whose columns are ready to score."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_eval.cli import files, sheets, times
from polars_eval.cli.cells import Cells, without_missing
from polars_eval.cli.options import Data, Spelling, split, without_none
from polars_eval.cli.terminal import note
from polars_eval.inputs.beliefs import SUM_SLACK
from polars_eval.metrics.probabilities.belief import belief, classes_named
from polars_eval.support.errors import InputError, listing, suggest
from polars_eval.support.types import Label

DAY = "day"
_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class Dataset:
    """The files, their scan, and the columns to derive from it, row by row."""

    data: Data
    paths: list[str]
    kind: str
    scan: pl.LazyFrame
    derived: list[pl.Expr]

    @property
    def frame(self) -> pl.LazyFrame:
        return self.scan.with_columns(self.derived)

    def label(self, text: str | None, column: str) -> Label | None:
        """Read a label from the command line as a value of a column."""
        if text is None:
            return None
        dtype = self.scan.collect_schema()[column]
        if dtype == pl.Boolean:
            return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
        is_integer = dtype.is_numeric() and text.removeprefix("-").isdecimal()
        return int(text) if is_integer else text

    def prediction(self) -> pl.Expr:
        """Give the models' columns, or one belief made of a column per class."""
        names, schema = split(self.data.prediction), self.scan.collect_schema()
        classes = split(self.data.classes)
        if classes and len(names) > 1 and all(schema[name].is_numeric() for name in names):
            if len(classes) != len(names):
                raise InputError(
                    f"--prediction has {len(names)} columns and --classes has {len(classes)} "
                    "classes. Give one column for each class, in the same order."
                )
            # Columns that are named after the classes need not come in their order.
            return belief(*names, classes=classes_named(names, classes) or classes)
        return pl.col(*names)

    def options(self) -> dict[str, Any]:
        """Give the options that say how to read the prediction, under their Python names."""
        data = self.data
        reporter = data.reported or split(data.prediction)[0]
        return without_none(
            {
                "classes": [self.label(each, data.truth) for each in split(data.classes)] or None,
                "reported": data.reported,
                "abstain": self.label(data.abstain, reporter),
                "positive": self.label(data.positive, data.truth),
                "weight": data.weight,
                "at": data.at,
            }
        )


@contextmanager
def opened(
    data: Data, spelling: Spelling, keys: Sequence[str], reference: str | None = None
) -> Iterator[Dataset]:
    """Open the files. `keys` name groups, units and arms, one of which may be `reference`."""
    paths, kind = files.find(data.files)
    with files.naming_the_bad_file(paths, kind):
        scan = _scan(paths, kind, data, spelling, keys, reference)
        schema = scan.collect_schema()
        derived = _times(scan, data.at, spelling, needs_day=DAY in keys and DAY not in schema)
        if spelling.nan_is_null:
            numbers = {*_outcomes(data), *filter(None, [data.weight])}
            derived += [pl.col(name).fill_nan(None) for name in numbers if schema[name].is_float()]
        if data.positive is not None:
            _note_absent(scan, data.truth, data.positive)
        if data.classes is None:
            _note_belief(scan, split(data.prediction))
        yield Dataset(data, paths, kind, scan, derived)


def _outcomes(data: Data) -> list[str]:
    return list(dict.fromkeys(filter(None, [data.truth, *split(data.prediction), data.reported])))


def _scan(
    paths: list[str],
    kind: str,
    data: Data,
    spelling: Spelling,
    keys: Sequence[str],
    reference: str | None,
) -> pl.LazyFrame:
    others = [key for key in keys if key != DAY]
    required = [*_outcomes(data), *filter(None, [data.weight, data.at]), *others]
    if kind in files.TYPED_BY_HAND:
        text = sheets.read(paths, kind, spelling, required, optional={DAY} & set(keys))
        return _typed(text, data, Cells(spelling), reference).lazy()
    scan = files.scan(paths, kind, [*required, *keys])
    schema = scan.collect_schema()
    for name in required:
        if name not in schema:
            raise InputError(f"there is no column {name!r}. {suggest(name, schema)}")
    return scan


def _typed(text: pl.DataFrame, data: Data, cells: Cells, reference: str | None) -> pl.DataFrame:
    """Read each column as what its part in the command calls for."""
    labels = [*split(data.classes), *filter(None, [data.abstain, data.positive])]
    arms = [] if reference is None else [reference]
    numbers = [*filter(None, [data.weight]), *_columns_of_a_belief(text, data)]
    outcomes = [text[name] for name in _outcomes(data) if name not in numbers]
    typed = {each.name: each for each in cells.outcomes(outcomes, labels)}
    for column in text.drop(*typed):
        if column.name == data.at:
            typed[column.name] = without_missing(column)
        else:
            is_number = column.name in numbers
            typed[column.name] = cells.number(column) if is_number else cells.key(column, arms)
    return pl.DataFrame(typed)


def _columns_of_a_belief(text: pl.DataFrame, data: Data) -> list[str]:
    """Name the prediction's columns if they hold fractions, one column for each class."""
    names = split(data.prediction)
    if not 1 < len(names) == len(split(data.classes)):
        return []
    has_fractions = pl.col(names).cast(pl.String).str.contains(r"^0?[.,]\d").any()
    return names if any(text.select(has_fractions).row(0)) else []


def _note_absent(scan: pl.LazyFrame, truth: str, positive: str) -> None:
    """Point out a positive class that no row has, since a mistyped one would score as zeros."""
    if scan.collect_schema()[truth] in (pl.String, pl.Categorical):
        rows = scan.select(truth).filter(pl.col(truth) == positive).head(1)
        if rows.collect(engine="streaming").is_empty():
            note(f"no row of {truth!r} is {positive!r}. Check the spelling of --positive.")


def _note_belief(scan: pl.LazyFrame, names: list[str]) -> None:
    """Point out columns that sum to 1, which are more likely one model's classes than models."""
    schema = scan.collect_schema()
    if len(names) < 2 or not all(schema[name].is_float() for name in names):
        return
    sums = scan.head(_SAMPLE_ROWS).select(pl.sum_horizontal(names, ignore_nulls=False))
    gaps = (sums.collect(engine="streaming").to_series().drop_nulls().drop_nans() - 1).abs()
    if len(gaps) and (gaps <= SUM_SLACK).all():
        note(
            f"the columns {listing(names)} sum to 1, but each is scored as a model. If they are "
            "one model's probabilities, pass --classes with the class of each, as in a,b,c."
        )


def _times(
    scan: pl.LazyFrame, name: str | None, spelling: Spelling, *, needs_day: bool
) -> list[pl.Expr]:
    if name is None:
        if needs_day:
            raise InputError(f"there is no column {DAY!r}. Pass --at COL to use its local date.")
        return []
    at, day = times.parse(scan, name, spelling)
    if not needs_day:
        return [at]
    if day is None:
        raise InputError(
            f"column {name!r} holds no dates, so it has no {DAY!r}. If these are a spreadsheet's "
            "serial numbers, format them as dates. If they are like 20240131, pass --date-format "
            "%Y%m%d; for Unix seconds, pass --date-format %s."
        )
    return [at, day.alias(DAY)]
