"""Read a classifier's predictions, be they labels, probabilities or beliefs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_eval.inputs import beliefs, labels
from polars_eval.inputs.class_codes import ClassInputs, CodedRows
from polars_eval.inputs.rows import Scope
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support import buffers
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError, listing
from polars_eval.support.types import Array, Column

_NOT_BINARY = (
    'To score every class, pass `average="macro"` where the metric has it, and `classes=` to '
    "list them. To score one class against the rest, pass `positive=`."
)
_WIDE = " If the model has a column for each class, gather those with `pe.belief`."
_SWAPPED = "Are the truth and the prediction swapped? "


@dataclass(frozen=True)
class Classes(ClassInputs):
    """The inputs of a classifier's metric."""

    @property
    def rows(self) -> "type[ClassRows]":
        return ClassRows

    def prepare(self, column: str, expr: pl.Expr, dtype: pl.DataType) -> pl.Expr:
        return beliefs.as_floats(expr, dtype) if column == self.prediction else expr


class ClassRows(CodedRows):
    """Truth and prediction as class codes, as flags for the positive class, or as probabilities.

    `said` is the label that the model gave: `reported`, or else the one its prediction implies.
    Labels are read on labelled rows, and probabilities on scored ones.
    """

    @once
    def is_binary(self) -> bool:
        """Whether options and types alone show that there are just two classes."""
        if self.kind == "probability" or self.inputs.positive is not None:
            return True
        flags = self._dtype(self.inputs.truth) == self._dtype(self.inputs.prediction) == pl.Boolean
        return flags and self.inputs.classes is None

    @property
    def scores_every_class(self) -> bool:
        """Whether metrics of a number read a whole belief, rather than one probability."""
        return self.kind == "belief" and self.inputs.positive is None

    @once
    def said(self) -> Array:
        """The predicted class's code; 0 for an abstention, and on rows that are not labelled."""
        if self.label_column is not None:
            return self._encode(self.label_column, self._has_label, is_truth=False)
        if self.inputs.threshold != Classes.threshold:
            raise InputError(
                f"`threshold` does not apply to column {self.name(self.inputs.prediction)!r}: a "
                "belief predicts its likeliest class. Score one class's probability instead, "
                "picked with `.arr.get`, `.list.get` or `.struct.field`."
            )
        if self.inputs.min_confidence is None:
            return self.beliefs.likeliest
        return np.asarray(self.beliefs.likeliest * (self._is_confident))

    # Labels as flags

    def _flags(self, column: Column, keep: Array | None) -> Array:
        dtype = self._dtype(column)
        if labels.is_text(dtype):
            wide = _WIDE if self.kind == "probability" else ""
            raise InputError(
                f"column {self.name(column)!r} is not binary: it holds text. {_NOT_BINARY}{wide}"
            )
        swapped = _SWAPPED if dtype.is_float() and self.kind == "label" else ""
        rule = f"binary labels are Boolean, or 0 and 1. {swapped}{_NOT_BINARY}"
        return self.flags(column, keep, rule)

    def _is_class(self, codes: Array) -> Array:
        """Flag the codes of the positive class."""
        positive = self.inputs.positive
        if positive is None and not set(self.vocabulary.codes) <= {0, 1}:
            raise InputError(f"the classes are {listing(self.vocabulary.codes)}. {_NOT_BINARY}")
        # Not `self.code`, which would add the class: `confirm` must see whether any row has it.
        code = self.vocabulary.codes.get(1 if positive is None else positive, -1)
        return np.asarray(codes == code)

    def confirm(self, vocabulary: Vocabulary) -> None:
        has_enum = any(isinstance(column.dtype, pl.Enum) for column in self.columns.values())
        is_declared = vocabulary.closed or has_enum
        slip = labels.find_slip(vocabulary.truths, vocabulary.codes, self.inputs.positive)
        if slip and not is_declared:
            raise InputError(f"{slip} If that is meant, list the classes in `classes=`.")

    @property
    def _has_codes(self) -> bool:
        """Whether binary labels must be looked up as classes, rather than just be 0 and 1."""
        inputs = self.inputs
        named = inputs.positive is not None or inputs.classes is not None
        return named or self.kind == "belief" or inputs.abstain in (0, 1)

    def is_positive(self, scope: Scope = "scored") -> Array:
        """Flag the rows whose truth is positive. Those out of scope hold anything."""
        return self._labelled_positive if scope == "labelled" else self._scored_positive

    @once
    def _labelled_positive(self) -> Array:
        if self._has_codes:
            return self._is_class(self.truth)
        return self._flags(self.inputs.truth, self.keep("labelled"))

    @once
    def _scored_positive(self) -> Array:
        if self._dtype(self.inputs.prediction) == pl.Null:  # No row is scored, whatever its class.
            return np.zeros(self.height, bool)
        if self._has_codes:
            return self._is_class(self.scored_truth)
        return self._flags(self.inputs.truth, self.keep())

    @once
    def decided(self) -> Array | None:
        """Flag the labelled rows on which the model did not abstain; None if that is every row."""
        column, inputs = self.label_column, self.inputs
        if column is None and self.kind == "probability":
            if inputs.min_confidence is None:
                return self.keep()
            return buffers.both(self.keep(), self._is_confident)
        if column is None or self._has_codes or not self._said_is_number:
            return np.asarray(self.said != 0)
        if inputs.abstain is None:
            return self._has_label
        return buffers.both(self._has_label, self.floats(column) != inputs.abstain)

    @property
    def _said_is_number(self) -> bool:
        return not labels.is_text(self._dtype(self.label_column or ""))

    @once
    def said_positive(self) -> Array:
        """Flag the rows on which the model said the positive class."""
        if self.label_column is None and self.kind == "probability":
            self._refuse_either_kind()
            flags = self.reaches_threshold
        elif self.label_column is None or self._has_codes:
            return self._is_class(self.said)
        else:
            flags = self._flags(self.label_column, self.decided)
        return flags if self.decided is None else flags & self.decided

    def _refuse_either_kind(self) -> None:
        """Refuse floats whose 1.0 is positive as a probability, but negative as a label."""
        if self.inputs.positive == 0 and not self.inputs.expects_probabilities:
            column = self.inputs.prediction
            raise InputError(
                f"column {self.name(column)!r} is {self._dtype(column)}, and with "
                f"`positive={self.inputs.positive!r}` it could hold labels or that class's "
                "probability. Cast it to an integer if it holds labels, or pass `threshold=0.5` "
                "if it is the probability."
            )

    # Probabilities

    @once
    def reaches_threshold(self) -> Array:
        return np.asarray(self.probability >= self.in_own_type(self.inputs.threshold))

    @property
    def _is_confident(self) -> Array:
        return np.asarray(self.confidence >= self.in_own_type(self.inputs.min_confidence or 0))

    @once
    def beliefs(self) -> beliefs.Beliefs:
        width = self.width
        return beliefs.read(self, self.scored_truth, list(self.vocabulary.codes)[:width])

    def class_probabilities(self, classes: int | slice = slice(None)) -> Array:
        """Give the probability of the class at a position or, as a matrix, of several."""
        stored, divisor = self.beliefs.stored[:, classes], self.beliefs.divisor
        shares = stored / (divisor if stored.ndim == 1 else divisor[:, None])
        if (keep := self.keep()) is not None:
            shares[~keep] = 1
        return np.asarray(shares.clip(0, 1, out=shares))

    @once
    def probability(self) -> Array:
        """The probability of the positive class."""
        if self.kind != "belief":
            return self.probabilities(self.inputs.prediction, self.keep())
        positive = 1 if self.inputs.positive is None else self.inputs.positive
        if not self.width:
            return np.ones(self.height)
        if not self.code(positive):
            raise InputError(f"the classes are {listing(self.vocabulary.codes)}. {_NOT_BINARY}")
        return self.class_probabilities(self.code(positive) - 1)

    @once
    def score(self) -> Array:
        """What ranks the rows for the positive class: any number but NaN."""
        if self.kind == "belief":
            return self.probability
        return self.numbers(self.inputs.prediction, self.keep(), -np.inf, np.inf)

    @once
    def confidence(self) -> Array:
        """The probability of the likeliest class, or of the predicted side."""
        if self.scores_every_class:
            return self.beliefs.confidence
        return np.asarray(np.abs(~self.reaches_threshold - self.probability))
