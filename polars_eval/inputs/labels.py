"""What the types of columns, and the options about classes, say before any row is read."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_eval.support import limits
from polars_eval.support.errors import InputError, listing
from polars_eval.support.types import Label

Kind = Literal["label", "probability", "belief"]


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Enum | pl.Categorical)


def kind_of(dtype: pl.DataType) -> Kind:
    """Tell what a column of predictions holds."""
    if dtype.is_nested():
        return "belief"
    return "probability" if dtype.is_float() or dtype.is_decimal() else "label"


def stored_floats(dtype: pl.DataType) -> type:
    """Give the NumPy type that a probability, or each entry of a belief, was rounded to."""
    if isinstance(dtype, pl.Struct) and dtype.fields:
        dtype = dtype.fields[0].dtype  # type: ignore[assignment]
    elif isinstance(dtype, pl.Array | pl.List):
        dtype = dtype.inner  # type: ignore[assignment]
    return np.float32 if dtype == pl.Float32 else np.float16 if dtype == pl.Float16 else np.float64


def require_labels(name: str, dtype: pl.DataType) -> None:
    if not (is_text(dtype) or dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"column {name!r} is {dtype}, where labels belong. "
            "Labels are String, Enum, Categorical, integer or Boolean."
        )


def require_comparable(option: str, label: Label | None, name: str, dtype: pl.DataType) -> None:
    """Refuse a label that can equal nothing in a column, as text never equals a number."""
    if label is not None and dtype != pl.Null and isinstance(label, str) != is_text(dtype):
        raise InputError(
            f"`{option}` has {label!r}, which cannot equal a label of column {name!r} ({dtype}). "
            "Write it as that column does, or cast the column."
        )


def checked_classes(classes: Sequence[Label] | None) -> tuple[Label, ...] | None:
    if classes is None:
        return None
    if isinstance(classes, str) or not isinstance(classes, Sequence) or not classes:
        raise InputError(f"`classes` must be a list of labels in their order, got {classes!r:.80}.")
    if len(classes) > limits.CLASSES:
        raise InputError(f"`classes` has {len(classes):,} labels; the limit is {limits.CLASSES:,}.")
    if not all(isinstance(label, str) for label in classes) and not all(map(is_whole, classes)):
        raise InputError(f"`classes` must be all text or all integers, got {listing(classes)}.")
    if repeated := [label for label, count in Counter(classes).items() if count > 1]:
        raise InputError(f"`classes` lists {repeated[0]!r} twice. List each class once.")
    return tuple(classes)


def find_slip(
    truths: Collection[Label], every_label: Collection[Label], positive: Label | None
) -> str | None:
    """Describe a text label that looks like a slip of the hand, given those of all rows."""
    texts = sorted(label for label in every_label if isinstance(label, str))
    if truths and isinstance(positive, str) and positive not in every_label:
        return f"`positive` is {positive!r}, but the rows have only {listing(texts)}."
    usual = {_loosely(label): label for label in texts if label in truths}
    for label in texts:
        if label not in truths and _loosely(label) in usual:
            return (
                f"a prediction is {label!r}, but the truth has only {usual[_loosely(label)]!r}. "
                "Spell them alike."
            )
    return None


def _loosely(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).split()).casefold()


def is_whole(value: object) -> bool:
    try:
        return value == int(value)  # type: ignore[call-overload, no-any-return]
    except (TypeError, ValueError, OverflowError):
        return False


def field_of(label: Label, fields: Sequence[str]) -> str | None:
    """Find the field of a Struct that holds a class."""
    spellings = [str(label)]
    if not isinstance(label, str):
        spellings += [str(int(label)), *([str(bool(label)).lower()] if label in (0, 1) else [])]
    return next((spelling for spelling in spellings if spelling in fields), None)


def belief_classes(
    name: str, belief: pl.DataType, truth: pl.DataType, classes: tuple[Label, ...] | None
) -> Sequence[Label] | None:
    """Give the class of each entry of a belief, or None if only rows can tell their number."""
    if isinstance(belief, pl.Struct):
        _require_numbers(name, [field.dtype for field in belief.fields])
        return _struct_classes(name, [field.name for field in belief.fields], truth, classes)
    _require_numbers(name, [belief.inner])  # type: ignore[attr-defined]
    size = belief.size if isinstance(belief, pl.Array) else None
    if classes is not None and size not in (None, len(classes)):
        raise InputError(
            f"column {name!r} has {size} probabilities per row, but `classes` lists "
            f"{len(classes)}. List one class for each, and do not list the `abstain` label."
        )
    if classes is not None:
        return classes
    if truth.is_integer() or truth == pl.Null:
        return None if size is None else range(size)
    hint = ""
    if isinstance(truth, pl.Enum):
        hint = (
            f" If they follow the truth's categories, that is classes={truth.categories.to_list()}."
        )
    raise InputError(
        f"column {name!r} does not say which probability belongs to which class. "
        f"Pass `classes=`, in the order of the probabilities.{hint}"
    )


def _require_numbers(name: str, dtypes: Sequence[Any]) -> None:
    for dtype in dtypes:
        if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(
                f"column {name!r} holds {dtype}, where probabilities belong. "
                "A belief is an Array, List or Struct with one number per class."
            )


def _struct_classes(
    name: str, fields: list[str], truth: pl.DataType, classes: tuple[Label, ...] | None
) -> Sequence[Label]:
    if classes is None and is_text(truth):
        return fields
    if classes is None:
        flags = {"false": False, "true": True}
        named = [
            int(f) if f.removeprefix("-").isdecimal() else flags.get(f.lower()) for f in fields
        ]
        if truth == pl.Null and None in named:
            return fields
        classes = tuple(label for label in named if label is not None)
    if len(classes) != len(fields) or any(field_of(label, fields) is None for label in classes):
        raise InputError(
            f"column {name!r} is a Struct, whose fields must be named after the classes. It has "
            f"{listing(fields)}, but the classes are {listing(classes) if classes else truth}. "
            "Name them with `pe.belief(..., classes=...)`."
        )
    return classes
