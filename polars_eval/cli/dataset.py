"""From files and options to a frame whose columns are ready to score."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_eval.cli import files, labels, sheets, times
from polars_eval.cli.cells import NEVER_LABELS, Cells, fold
from polars_eval.cli.options import Data, Scores, Spelling, split, without_none
from polars_eval.cli.terminal import note
from polars_eval.inputs.beliefs import SUM_SLACK
from polars_eval.metrics.probabilities.belief import belief, classes_named
from polars_eval.scoring.kinds import whole_floats
from polars_eval.support.errors import InputError, listing

DAY = "day"
_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class Dataset:
    """The files, the columns in use, their scan, and the columns to derive from it, row by row."""

    data: Data
    paths: list[str]
    kind: str
    columns: list[str]
    scan: pl.LazyFrame
    derived: list[pl.Expr]

    @property
    def frame(self) -> pl.LazyFrame:
        return self.scan.with_columns(self.derived)

    def label(self, text: str | None, column: str) -> Any:
        """Read a label or an arm from the command line as a value of a column."""
        if text is None:
            return None
        dtype = self.frame.collect_schema()[column]
        if dtype == pl.Boolean:
            return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
        if dtype.is_numeric() and re.fullmatch(r"-?[0-9]+(\.0+)?", text):
            return int(text.partition(".")[0])
        typed = pl.Series([text])
        with suppress(pl.exceptions.PolarsError):  # The library then lists the column's values.
            if isinstance(dtype, pl.Datetime):
                return typed.str.to_datetime(time_zone=dtype.time_zone).item()
            if dtype == pl.Date:
                return typed.str.to_date("%Y-%m-%d").item()
            if dtype.is_numeric():
                return typed.cast(dtype).item()
        return text

    def prediction(self) -> pl.Expr:
        """Give the models' columns, or one belief made of a column per class."""
        names, schema = split(self.data.prediction), self.scan.collect_schema()
        classes = split(self.data.classes)
        if _is_column_per_class(self.data, schema):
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
    data: Data,
    scores: Scores,
    spelling: Spelling,
    keys: Sequence[str],
    reference: str | None = None,
    *,
    on_cluster: bool = False,
) -> Iterator[Dataset]:
    """Open the files. `keys` name groups, units and arms, one of which may be `reference`."""
    paths, kind = files.find(data.files)
    others = [key for key in keys if key != DAY]
    required = [*_values(data), *filter(None, [data.at]), *others]
    with files.naming_the_bad_file(paths, kind, required):
        if kind in files.TYPED_BY_HAND:
            text = sheets.read(paths, kind, spelling, required, {DAY} & set(keys))
            scan = _typed(text, data, Cells(spelling), reference).lazy()
        else:
            scan = files.scan(paths, kind, spelling, required, {DAY} & set(keys))
        if kind == "ndjson":
            scan = _with_numbers_read(scan, data, Cells(spelling))
        needs_day = DAY in keys and DAY not in scan.collect_schema()
        derived = _times(scan, data.at, spelling, needs_day=needs_day)
        values = _without_marks(scan.collect_schema(), data, spelling)
        frame = scan.with_columns(values.values())
        types = _integer_labels(frame, data, scores)
        if spelling.match_case or not on_cluster:  # This reads every row, on this machine.
            outcomes = _outcomes(data)
            types |= labels.checked_types(frame, data, outcomes, match_case=spelling.match_case)
        for name, value in values.items():
            if name != data.at and not (name in types or value.meta.is_column()):
                derived.append(value)
        derived += [values[name].cast(dtype) for name, dtype in types.items()]
        if data.classes is None:
            _note_belief(scan, split(data.prediction))
        yield Dataset(data, paths, kind, required, scan, derived)


def _outcomes(data: Data) -> list[str]:
    return list(dict.fromkeys(filter(None, [data.truth, *split(data.prediction), data.reported])))


def _values(data: Data) -> list[str]:
    """Name the columns that are scored, in which a mark can stand for a missing value."""
    return list(dict.fromkeys([*_outcomes(data), *filter(None, [data.weight])]))


def _named_labels(data: Data) -> list[str]:
    return [*split(data.classes), *filter(None, [data.abstain, data.positive])]


def _is_column_per_class(data: Data, schema: pl.Schema) -> bool:
    names = split(data.prediction)
    return bool(data.classes) and len(names) > 1 and all(schema[n].is_numeric() for n in names)


def _without_marks(schema: pl.Schema, data: Data, spelling: Spelling) -> dict[str, pl.Expr]:
    marks = set(NEVER_LABELS) - set(map(fold, _named_labels(data))) | spelling.marks()
    return {name: labels.without_marks(name, schema[name], marks) for name in _values(data)}


def _integer_labels(frame: pl.LazyFrame, data: Data, scores: Scores) -> dict[str, pl.DataType]:
    """Give an integer type to columns of whole floats, where the options say they are labels."""
    schema = frame.collect_schema()
    if scores.kind == "label" and scores.threshold is not None:
        raise InputError("--threshold cuts a probability, so it cannot go with --kind label.")
    are_labels = scores.kind == "label" or (scores.kind is None and len(split(data.classes)) > 2)
    if not are_labels or scores.threshold is not None or _is_column_per_class(data, schema):
        return {}
    return dict.fromkeys(whole_floats(frame, _outcomes(data), truth=data.truth), pl.Int64())


def _with_numbers_read(scan: pl.LazyFrame, data: Data, cells: Cells) -> pl.LazyFrame:
    """Read NDJSON's values as a CSV's if some are numbers as text, which one "NA" makes them."""
    schema, names = scan.collect_schema(), _values(data)
    texts = [pl.col(name) for name in names if schema[name] == pl.String]
    is_number = [text.cast(pl.Float64, strict=False).is_finite() for text in texts]
    numbers = scan.filter(pl.any_horizontal(False, *is_number)).head(1)
    if not texts or numbers.collect(engine="streaming").is_empty():
        return scan
    rows = scan.collect(engine="streaming")
    text = rows.select(names).cast({pl.Int64: pl.String, pl.Boolean: pl.String})
    return rows.with_columns(_typed(text, data, cells, reference=None)).lazy()


def _typed(text: pl.DataFrame, data: Data, cells: Cells, reference: str | None) -> pl.DataFrame:
    """Read each column as what its part in the command calls for."""
    arms = [] if reference is None else [reference]
    numbers = [*filter(None, [data.weight]), *_columns_of_a_belief(text, data)]
    outcomes = [text[name] for name in _outcomes(data) if name not in numbers]
    typed = {each.name: each for each in cells.outcomes(outcomes, _named_labels(data))}
    for column in text.drop(*typed):
        if column.name == data.at:
            typed[column.name] = cells.without_missing(column)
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
