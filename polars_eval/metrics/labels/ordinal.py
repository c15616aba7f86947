"""The order of a belief's classes, for metrics in which a near miss costs less than a far one."""

import polars as pl

from polars_eval.inputs.classes import ClassRows
from polars_eval.support.errors import InputError, listing


def require_one_order(rows: ClassRows) -> None:
    """Refuse a Struct whose fields contradict the order of an Enum or integer truth."""
    inputs = rows.inputs
    if rows.kind != "belief" or inputs.classes or inputs.positive is not None:
        return
    stated, truth = list(rows.vocabulary.codes), rows.column(inputs.truth).dtype
    if isinstance(truth, pl.Enum):
        scale = [label for label in truth.categories if label in stated]
    else:
        scale = sorted(stated) if truth.is_integer() else stated
    shared = [label for label in stated if label in scale]
    if shared not in (scale, scale[::-1]):  # A reversed scale has the same distances.
        raise InputError(
            f"column {rows.name(inputs.prediction)!r} orders the classes {listing(shared)}, but "
            f"{rows.name(inputs.truth)!r} orders them {listing(scale)}. "
            "Pass `classes=`, from lowest to highest."
        )
