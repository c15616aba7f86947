"""Move between Polars Series and NumPy arrays, without a copy where Arrow's layout allows."""

from typing import Any

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.core.types import Array

_NUMPY_TYPES: dict[object, type] = {
    pl.Float64: np.float64, pl.Float32: np.float32,
    pl.Int64: np.int64, pl.Int32: np.int32, pl.Int16: np.int16, pl.Int8: np.int8,
    pl.UInt64: np.uint64, pl.UInt32: np.uint32, pl.UInt16: np.uint16, pl.UInt8: np.uint8,
}  # fmt: skip


def _bits(arrow: Any, buffer: int) -> Array:
    start, skipped = divmod(arrow.offset, 8)
    packed = np.frombuffer(arrow.buffers()[buffer], np.uint8, offset=start)
    return np.unpackbits(packed, count=skipped + len(arrow), bitorder="little")[skipped:].view(bool)


def present(series: pl.Series) -> Array | None:
    """Flag the rows that are not null, or give None if all of them are."""
    return values(series.is_not_null()) if series.null_count() else None


def both(first: Array | None, second: Array | None) -> Array | None:
    """Intersect two masks, where None stands for every row."""
    if first is None or second is None:
        return second if first is None else first
    return np.asarray(first & second)


def values(series: pl.Series) -> Array:
    """View numbers or Booleans as they are stored. Null rows hold anything."""
    boolean = series.dtype == pl.Boolean
    if not boolean and not series.null_count():
        return series.to_numpy()
    if not len(series):
        return np.empty(0, bool)
    arrow = series.to_arrow()
    if boolean:
        return _bits(arrow, 1)
    stored: Array = np.frombuffer(
        arrow.buffers()[1], _NUMPY_TYPES[type(series.dtype)], arrow.offset + len(arrow)
    )
    return stored[arrow.offset :]


def is_plain(dtype: pl.DataType) -> bool:
    """Say whether `values` can read this type."""
    return type(dtype) in _NUMPY_TYPES or dtype == pl.Boolean


def floats(series: pl.Series) -> Array:
    """Read any numeric type as Float64. Null rows hold anything."""
    plain = series if is_plain(series.dtype) else series.cast(pl.Float64)
    return values(plain).astype(np.float64, copy=False)


def string_views(series: pl.Series) -> tuple[Array, list[Any]]:
    """Give a String column's Arrow views, two words each, and the buffers that they point into."""
    arrow = series.to_arrow(compat_level=pl.CompatLevel.newest())
    _, views, *data = arrow.buffers()
    words = np.frombuffer(views or b"", np.uint64, 2 * len(arrow), 16 * arrow.offset)
    return words.reshape(-1, 2), data


def lists(series: pl.Series) -> tuple[Array, Any]:
    """Give a List column's offsets, and the Arrow array that they index."""
    arrow = series.to_arrow()
    return arrow.offsets.to_numpy(), arrow.values


def matrix(series: pl.Series, width: int) -> Array:
    """Lay out an Array, List or Struct of floats, with NaN for nulls and for ill-fitting lists."""
    if not len(series):
        return np.empty((0, width))
    if isinstance(series.dtype, pl.Struct):
        return series.struct.unnest().to_numpy(order="fortran")
    if isinstance(series.dtype, pl.Array):
        arrow = series.to_arrow()
        flat = arrow.values.slice(arrow.offset * width, len(arrow) * width)
        return np.asarray(flat.to_numpy(zero_copy_only=False)).reshape(-1, width)
    offsets, items = lists(series)
    flat = items.slice(offsets[0], offsets[-1] - offsets[0]).to_numpy(zero_copy_only=False)
    if (np.diff(offsets) == width).all():
        return np.asarray(flat).reshape(len(series), width)
    return kernels.beliefs.pad(flat, offsets - offsets[0], width)


def nest(offsets: Array, items: pl.Series) -> pl.Series:
    """Cut a Series into a List column at the given offsets."""
    import pyarrow as pa

    arrow = items.to_arrow(compat_level=pl.CompatLevel.newest())
    nested = pl.Series(pa.LargeListArray.from_arrays(offsets.astype(np.int64, copy=False), arrow))
    return nested.cast(pl.List(items.dtype))


def offsets_of(sizes: Array) -> Array:
    """Give the position where each of some consecutive pieces starts, and the last one ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets
