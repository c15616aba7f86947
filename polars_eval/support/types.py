"""Names for the types that cross modules."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import polars as pl
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Column: TypeAlias = str | pl.Expr
"""A column's name, or an expression."""

Columns: TypeAlias = Column | Sequence[Column]
"""One or more columns."""

Label: TypeAlias = str | int | bool
"""The value that stands for a class."""
