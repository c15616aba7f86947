"""How far two models' probabilities are from each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import PROBABILITIES, UNIT
from polars_eval.expressions.declare import metric
from polars_eval.inputs import beliefs, labels
from polars_eval.inputs.rows import Definition, Inputs, Rows
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support.errors import InputError, listing
from polars_eval.support.types import Array, Column, Label


@dataclass(frozen=True)
class _Pair(Inputs):
    """Two predictions, the second in place of a truth."""

    classes: tuple[Label, ...] | None = None

    @property
    def rows(self) -> type[_PairRows]:
        return _PairRows

    def prepare(self, column: str, expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:  # noqa: ARG002
        return beliefs.as_floats(expr, dtype)


class _PairRows(Rows[_Pair]):
    def declared_classes(self) -> Vocabulary:
        columns, classes = (self.inputs.prediction, self.inputs.truth), self.inputs.classes
        dtypes = [self.column(column).dtype for column in columns]
        both = " and ".join(repr(self.name(column)) for column in columns)
        if dtypes[0].is_nested() != dtypes[1].is_nested():
            raise InputError(f"only one of columns {both} is a belief. Pass two of one kind.")
        fields = [
            [f.name for f in dtype.fields] for dtype in dtypes if isinstance(dtype, pl.Struct)
        ]
        if classes is None and len(fields) == 1:
            raise InputError(
                f"only one of columns {both} names its classes. Pass `classes=`, with "
                f"{listing(fields[0])} in the order of the other's entries."
            )
        sizes = [dtype.size for dtype in dtypes if isinstance(dtype, pl.Array)]
        known = classes or (fields[0] if fields else range(sizes[0]) if sizes else None)
        if known is None or not dtypes[0].is_nested():
            return Vocabulary()
        for column, dtype in zip(columns, dtypes, strict=True):
            truth = pl.String() if isinstance(known[0], str) else pl.Int64()
            labels.belief_classes(self.name(column), dtype, truth, tuple(known))
        return Vocabulary(known, closed=True)

    def distribution(self, column: Column, other: Column) -> Array:
        """Read one side as `[row, class]`. Rows that are skipped hold ones."""
        keep = self.keep()
        if not self.column(column).dtype.is_nested():
            chance = self.probabilities(column, keep)
            return np.column_stack([1 - chance, chance])
        if not self.height or not (keep is None or keep.any()):
            return np.ones((self.height, 1))
        first = self.column(column)[0 if keep is None else int(keep.argmax())]
        classes = list(self.vocabulary.codes or range(self.vocabulary.learn_width(len(first) or 1)))
        inputs = replace(self.inputs, prediction=column, truth=other)
        side = Rows(inputs, self.columns, self.names, self.vocabulary)
        read = beliefs.read(side, np.ones(self.height, np.uint8), classes)
        shares = (read.stored / read.divisor[:, None]).clip(0, 1)
        return np.asarray(shares if keep is None else np.where(keep[:, None], shares, 1))


def _divergence(rows: _PairRows) -> Array:
    first, second = rows.inputs.prediction, rows.inputs.truth
    sides = rows.distribution(first, second), rows.distribution(second, first)
    both, bits = sides[0] + sides[1], np.zeros(rows.height)
    for side in sides:
        relative = np.divide(2 * side, both, out=np.ones(side.shape), where=side > 0)
        bits += np.einsum("rc,rc->r", side, np.log2(relative, out=relative))
    return (bits / 2).clip(0, 1)


@metric("monitoring", PROBABILITIES, "lower", UNIT, streams=True)
def jensen_shannon(
    prediction: Column,
    *,
    other: Column,
    classes: Sequence[Label] | None = None,
    weight: Column | None = None,
) -> Definition:
    """The mean Jensen-Shannon divergence between two beliefs, or two probabilities, in bits.

    It is 0 where they agree and 1 where they share no class. SciPy's `jensenshannon(base=2)` is the
    square root of a row's value. Rows where either is null are skipped. Null where none is left.

    Parameters
    ----------
    other
        The second model's predictions. Structs are matched by field, Arrays and Lists by position.
    classes
        The order of an Array's or List's entries, needed only to match it with a Struct.

    Examples
    --------
    >>> df = pl.DataFrame({"old": [[1.0, 0.0], [0.5, 0.5]], "new": [[0.0, 1.0], [0.5, 0.5]]})
    >>> df.select(pl.col("new").eval.jensen_shannon("old")).item()
    0.5
    """
    return _Pair(prediction, other, weight, labels.checked_classes(classes)).mean(_divergence)
