"""Move between Polars Series and NumPy arrays, without a copy where Arrow's layout allows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.support.types import Array

_PLAIN = (
    pl.Float64, pl.Float32, pl.Boolean,
    pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8,
)  # fmt: skip
WIDE_NUMBER = pl.Decimal(38, 0)  # Arrow has no 128-bit integer.
_AS_STORED = pl.CompatLevel.newest()  # Strings stay views, rather than being copied.


def _bits(arrow: Any, buffer: int) -> Array:
    start, skipped = divmod(arrow.offset, 8)
    packed = np.frombuffer(arrow.buffers()[buffer], np.uint8, offset=start)
    return np.unpackbits(packed, count=skipped + len(arrow), bitorder="little")[skipped:].view(bool)


def present(series: pl.Series) -> Array | None:
    """Flag the rows that are not null, or give None if all of them are."""
    if not series.null_count():
        return None
    if is_plain(series.dtype) or series.dtype == pl.String:
        return _bits(series.to_arrow(compat_level=_AS_STORED), 0)
    return values(series.is_not_null())


def both(first: Array | None, second: Array | None) -> Array | None:
    """Intersect two masks, where None stands for every row."""
    if first is None or second is None:
        return second if first is None else first
    shared: Array = first & second
    return shared


def values(series: pl.Series) -> Array:
    """View numbers or Booleans as they are stored. Null rows hold anything."""
    boolean = isinstance(series.dtype, pl.Boolean)
    if not boolean and not series.null_count():
        return series.to_numpy()
    if not len(series):
        return np.empty(0, bool)
    arrow = series.to_arrow()
    if boolean:
        return _bits(arrow, 1)
    return stored(arrow)


def stored(arrow: Any) -> Array:
    """View an Arrow array of numbers or times. Its own `to_numpy` would import pandas."""
    name, size = str(arrow.type), arrow.type.bit_width // 8
    kind = "f" if name in ("float", "double") else "u" if name.startswith("uint") else "i"
    kind = "V" if size > 8 else kind
    numbers = np.frombuffer(arrow.buffers()[1] or b"", f"{kind}{size}", arrow.offset + len(arrow))
    return numbers[arrow.offset :]


def _nan_for_null(arrow: Any) -> Array:
    return np.where(_bits(arrow, 0), stored(arrow), np.nan) if arrow.null_count else stored(arrow)


def is_plain(dtype: pl.DataType) -> bool:
    """Say whether `values` can read this type."""
    return isinstance(dtype, _PLAIN)


def floats(series: pl.Series) -> Array:
    """Read any numeric type as Float64. Null rows hold anything."""
    plain = series if is_plain(series.dtype) else series.cast(pl.Float64)
    return values(plain).astype(np.float64, copy=False)


def string_views(series: pl.Series) -> tuple[Array, list[Any]]:
    """Give a String column's Arrow views, two words each, and the buffers that they point into."""
    arrow = series.to_arrow(compat_level=_AS_STORED)
    _, views, *data = arrow.buffers()
    words = np.frombuffer(views or b"", np.uint64, 2 * len(arrow), 16 * arrow.offset)
    return words.reshape(-1, 2), data


def lists(series: pl.Series) -> tuple[Array, Any]:
    """Give a List column's offsets, from 0, and the Arrow array that they index."""
    arrow = series.to_arrow()
    offsets = stored(arrow.offsets)
    return offsets - offsets[0], arrow.values.slice(offsets[0], offsets[-1] - offsets[0])


def list_items(series: pl.Series) -> tuple[Array, pl.Series]:
    """Give a List column's offsets, from 0, and the items that they index, in their own type."""
    sizes = series.list.len().fill_null(0).to_numpy()
    return offsets_of(sizes), series.explode(empty_as_null=False, keep_nulls=False)


def matrix(series: pl.Series, width: int) -> Array:
    """Lay out an Array, List or Struct of floats, with NaN for nulls and for ill-fitting lists."""
    if not len(series):
        return np.empty((0, width))
    if isinstance(series.dtype, pl.Struct):
        return series.struct.unnest().to_numpy(order="c")
    if isinstance(series.dtype, pl.Array):
        arrow = series.to_arrow()
        flat = arrow.values.slice(arrow.offset * width, len(arrow) * width)
        return _nan_for_null(flat).reshape(-1, width)
    offsets, items = lists(series)
    flat = _nan_for_null(items)
    if (np.diff(offsets) == width).all():
        return flat.reshape(len(series), width)
    return kernels.beliefs.pad(flat, offsets, width)


def nest(offsets: Array, items: pl.Series) -> pl.Series:
    """Cut a Series into a List column at the given offsets."""
    import pyarrow as pa

    arrow = items.to_arrow(compat_level=_AS_STORED)
    nested = pl.Series(pa.LargeListArray.from_arrays(_arrow(offsets.astype(np.int64)), arrow))
    return nested.cast(pl.List(items.dtype))


def as_bits(flags: Sequence[Array]) -> Array:
    """Put up to eight flags in one byte, the first in its lowest bit."""
    packed = flags[-1].astype(np.uint8)
    for flag in reversed(flags[:-1]):
        packed += packed
        packed += flag.view(np.uint8)
    return packed


def rows_of(flat: Array, width: int) -> pl.Series:
    """Cut numbers into an Array column, without a copy."""
    import pyarrow as pa

    return pl.Series(pa.FixedSizeListArray.from_arrays(_arrow(flat), width))


def wide_numbers(flat: Array) -> pl.Series:
    """View each 16 bytes, of which the last must be 0, as one `WIDE_NUMBER`."""
    import pyarrow as pa

    memory = [None, pa.py_buffer(flat)]
    return pl.Series(pa.Array.from_buffers(pa.decimal128(38, 0), len(flat) // 16, memory))


def with_nulls(numbers: Array, keep: Array | None) -> pl.Series:
    """Make a Series of numbers that is null where it is not kept."""
    return pl.Series(numbers if keep is None else _arrow(numbers, keep))


def _arrow(numbers: Array, keep: Array | None = None) -> Any:
    """Wrap numbers without a copy. `pyarrow.array` would import pandas."""
    import pyarrow as pa

    valid = None if keep is None else pa.py_buffer(np.packbits(keep, bitorder="little"))
    stored = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [valid, stored])


def offsets_of(sizes: Array) -> Array:
    """Give the position where each of some consecutive pieces starts, and the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets
