"""A metric's options as JSON. The few types that JSON lacks become one-key objects."""

import math
from collections.abc import Iterator, KeysView, Mapping, Sequence
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import polars as pl


def plain_option(value: object) -> Any:
    """Turn NumPy's and Polars' containers, and any other sequence, into lists."""
    if isinstance(value, pl.Enum):
        value = value.categories
    if isinstance(value, pl.Series):
        return value.to_list()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return {plain_option(key): plain_option(each) for key, each in value.items()}
    if isinstance(value, Sequence | KeysView | Iterator) and not isinstance(value, str | bytes):
        return [each if type(each) in (str, int) else plain_option(each) for each in value]
    return value


def encoded(value: object) -> Any:
    """Give what `json.dumps` can write of a plain option, or raise `TypeError`."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if isinstance(value, list | tuple):
        return list(map(encoded, value))
    if isinstance(value, Mapping):  # Its keys may be labels of any type.
        return {"mapping": [encoded(pair) for pair in value.items()]}
    if isinstance(value, timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    raise TypeError(f"{value!r:.60} is no number, text, duration, list or mapping")


def decoded(value: Any) -> Any:
    """Undo `encoded`."""
    match value:
        case {"float": text}:
            return float(text)
        case {"mapping": pairs}:
            return dict(map(decoded, pairs))
        case {"timedelta": parts}:
            return timedelta(*parts)
        case list():
            return list(map(decoded, value))
    return value
