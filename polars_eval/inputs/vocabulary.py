"""The classes that some rows have, and their codes."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.support import codebook, limits
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Label


class Vocabulary:
    """Classes with codes from 1. Code 0 stands for a skipped row or an abstention.

    A closed vocabulary holds all of its classes from the start, and never changes. An open one
    learns them in the order of the rows, so results are put in `order()`. It belongs to one
    thread: codes from another vocabulary mean nothing here until `merge` has translated them.
    """

    def __init__(self, labels: Iterable[Label] = (), *, closed: bool = False) -> None:
        self.codes = {label: code for code, label in enumerate(labels, 1)}
        self.closed = closed
        self.truths: set[Label] = set()
        """The classes that an open vocabulary has met as a truth."""
        self.declared = len(self.codes)
        self.width = len(self.codes) if closed else None
        """The length of a belief, once it is known."""
        self.dtype: type = np.uint8 if closed and len(self.codes) < 256 else np.uint16

    def __len__(self) -> int:
        return len(self.codes)

    def fresh(self) -> "Vocabulary":
        """Give a vocabulary that can learn classes without changing this one."""
        return self if self.closed else Vocabulary(self.codes)

    def order(self) -> Array:
        """Give the positions of the declared classes as declared, then of the rest, sorted."""
        labels = list(self.codes)
        learned = sorted(range(self.declared, len(labels)), key=labels.__getitem__)
        return np.array([*range(self.declared), *learned], np.int64)

    def learn(self, label: Label) -> int:
        """Give a class's code, adding the class if it is new."""
        return self.codes.setdefault(label, len(self.codes) + 1)

    def learn_width(self, width: int) -> int:
        """Keep the first length of a belief that is seen."""
        self.width = self.width or width
        if len(self) > self.width:  # Labels were met on rows that had no belief.
            raise InputError(
                f"a label is {len(self) - 1}, but beliefs have {self.width} probabilities, so the "
                f"classes are 0 to {self.width - 1}. Pass `classes=`, or make such rows null."
            )
        return self.width

    def merge(self, other: "Vocabulary") -> Array:
        """Learn the classes of another piece of the data, and give the code that each has here."""
        if self.width and other.width and self.width != other.width:
            raise InputError(
                f"beliefs have {self.width} probabilities in one piece of the data and "
                f"{other.width} in another. Give every row one probability per class."
            )
        codes = np.array([0, *map(self.learn, other.codes)])
        self.truths |= other.truths
        if not self.closed and len(self) > limits.CLASSES:
            raise InputError(
                f"the data holds more than {limits.CLASSES:,} distinct labels. Is a column an "
                "identifier or a measurement? Pass a column of classes."
            )
        if width := self.width or other.width:
            self.learn_width(width)
        return codes

    def encode(
        self, series: pl.Series, keep: Array | None, name: str, code: Callable[[Label], int]
    ) -> Array:
        """Give 0 for rows that are not kept, and ask `code` once for each label of the others."""
        if not len(series) or series.dtype == pl.Null:
            return np.zeros(len(series), self.dtype)
        local, firsts = codebook.distinct(series, keep)
        labels = [series.item(row) for row in firsts[: limits.CLASSES + 1].tolist()]
        table = [0, *map(code, labels)]
        if max(len(firsts), len(self)) > limits.CLASSES:
            raise InputError(
                f"column {name!r} has more than {limits.CLASSES:,} distinct labels, such as "
                f"{labels[-1]!r}. Is it an identifier or a measurement? Pass a column of classes."
            )
        return kernels.codes.translate(local, np.array(table, self.dtype))
