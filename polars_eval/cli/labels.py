"""Marks for a missing value, and slips in text labels, in files of any format."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from polars_eval.cli.cells import fold
from polars_eval.cli.options import Data, split
from polars_eval.cli.terminal import note
from polars_eval.inputs.labels import find_slip
from polars_eval.support.errors import InputError

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_NANS = {"NaN", "nan", "NAN"}
_LIKELY_MARKS = {".", "?"}


def without_marks(name: str, dtype: pl.DataType, marks: Collection[str]) -> pl.Expr:
    """Give a column with null in place of the marks, which are in lower case."""
    column = pl.col(name)
    if isinstance(dtype, pl.Enum):
        kept = [label for label in dtype.categories if fold(label) not in marks]
        if len(kept) == len(dtype.categories):
            return column
        return column.cast(pl.String).cast(pl.Enum(kept), strict=False)
    if dtype in (pl.String, pl.Categorical):
        is_mark = column.cast(pl.String).str.strip_chars().str.to_lowercase().is_in(list(marks))
    elif dtype.is_numeric():
        numbers = pl.Series(list(marks), dtype=pl.String).cast(pl.Float64, strict=False)
        if numbers.drop_nulls().is_empty():
            return column
        # In the column's own type, where a Float32 -9.9 equals its mark.
        common = dtype if dtype.is_float() else pl.Float64()
        is_mark = column.cast(common).is_in(numbers.drop_nulls().cast(common).implode())
    else:
        return column
    return pl.when(~is_mark).then(column)


def checked_types(
    frame: pl.LazyFrame, data: Data, outcomes: Sequence[str], *, match_case: bool
) -> dict[str, pl.DataType]:
    """Refuse text labels that look like slips, or give the types that let them through.

    The library takes the labels of an Enum as meant, which is how `match_case` reaches it.
    """
    schema = frame.collect_schema()
    names = [name for name in outcomes if schema[name] in (pl.String, pl.Categorical)]
    if data.classes or not names:
        return {}
    distinct = frame.select(pl.col(name).drop_nulls().unique().implode() for name in names)
    rows = distinct.collect(engine="streaming").row(0)
    seen = {name: set(labels) for name, labels in zip(names, rows, strict=True)}
    for name, labels in seen.items():
        _check_marks(name, labels - {data.abstain, data.positive})
    are_numbers = all(_NUMBER.fullmatch(label) for labels in seen.values() for label in labels)
    if (
        are_numbers
        and data.positive is None
        and any(schema[name].is_numeric() for name in outcomes)
    ):
        # Only a mark for a missing value made these columns text.
        is_whole = {name: not any("." in label for label in seen[name]) for name in names}
        return {name: pl.Int64() if is_whole[name] else pl.Float64() for name in names}
    every_label = set[str]().union(*seen.values()) - {data.abstain}
    slip = find_slip(seen.get(data.truth, ()), every_label, data.positive)
    if slip is None:
        return {}
    if not match_case:
        raise InputError(f"{slip} If that is meant, pass --match-case or --classes.")
    if any(schema[name] in (pl.List, pl.Array) for name in split(data.prediction)):
        return {}  # The Enum's order would be taken for the belief's.
    everything = set(filter(None, [data.positive])).union(*seen.values())
    return dict.fromkeys(names, pl.Enum(sorted(everything)))


def _check_marks(name: str, labels: set[str]) -> None:
    if nans := labels & _NANS:
        raise InputError(
            f"column {name!r} holds {min(nans)!r} among its labels. If that means missing, pass "
            "--nan-is-null. If it is a class, list the classes with --classes."
        )
    for mark in sorted(labels & _LIKELY_MARKS):
        note(f"{mark!r} in {name!r} is a label. If it means missing, pass --missing {mark!r}.")
