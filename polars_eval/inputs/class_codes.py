"""Find a classifier's classes, and read its labels as their codes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import polars as pl

from polars_eval.inputs import beliefs, labels
from polars_eval.inputs.rows import Inputs, Rows
from polars_eval.inputs.vocabulary import Vocabulary
from polars_eval.support import buffers, limits, options
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError, listing
from polars_eval.support.types import Array, Column, Columns, Label

_CUT_A_SCORE = 'To cut a raw score, make it a label first, as in `(pl.col("score") >= 2.5).eval`.'


class StatedThreshold(float):
    """A threshold that the caller gave. Even as 0.5, it says that floats are probabilities."""


@dataclass(frozen=True)
class ClassInputs(Inputs):
    """A classifier's columns, and the options that say what its classes are."""

    classes: Sequence[Label] | None = None
    positive: Label | None = None
    abstain: Label | None = None
    threshold: float = 0.5
    reported: Column | None = None
    min_confidence: float | None = None
    expects_probabilities: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", labels.checked_classes(self.classes))
        is_stated = isinstance(self.threshold, StatedThreshold) or self.min_confidence is not None
        object.__setattr__(self, "expects_probabilities", is_stated)
        try:
            options.share("threshold", self.threshold)
        except InputError as error:
            raise InputError(f"{error} {_CUT_A_SCORE}") from None
        for name, label in ("positive", self.positive), ("abstain", self.abstain):
            if not (label is None or isinstance(label, str) or labels.is_whole(label)):
                raise InputError(f"`{name}` must be one label, got {label!r}.")
        if self.positive is not None and self.positive == self.abstain:
            raise InputError(f"`positive` and `abstain` are both {self.positive!r}. Change one.")
        if self.min_confidence is not None:
            options.share("min_confidence", self.min_confidence)


class CodedRows(Rows[ClassInputs]):
    """The part of `ClassRows` that checks labels and gives each the code of its class."""

    has_small_terms = True

    def declared_classes(self) -> Vocabulary:
        inputs, truth = self.inputs, self._dtype(self.inputs.truth)
        name = self.name(inputs.truth)
        labels.require_labels(name, truth)
        labels.require_comparable("positive", inputs.positive, name, truth)
        classes = tuple(inputs.classes or ())
        labels.require_comparable("classes", classes[0] if classes else None, name, truth)
        known: Sequence[Label] | None = classes or None
        if self.kind == "belief":
            column = inputs.prediction
            coding = pl.String() if truth == pl.Null and isinstance(inputs.positive, str) else truth
            known = labels.belief_classes(
                self.name(column), self._dtype(column), coding, classes or None
            )
        categories = truth.categories.to_list() if isinstance(truth, pl.Enum) else []
        possible = known or categories
        if inputs.positive is not None and possible and inputs.positive not in possible:
            raise InputError(f"`positive` is {inputs.positive!r}, not one of {listing(possible)}.")
        if known is None:
            # Of an Enum with too many categories, only those in use are classes.
            declared = categories if len(categories) <= limits.CLASSES else []
            return Vocabulary(label for label in declared if label != inputs.abstain)
        if self.kind != "belief":
            known = [label for label in known if label != inputs.abstain]
        return Vocabulary(known, closed=True)

    def present(self, column: Columns) -> Array | None:
        return beliefs.present(self.column(column))

    def _dtype(self, column: Column) -> pl.DataType:
        return self.column(column).dtype

    @once
    def kind(self) -> labels.Kind:
        kind, classes = labels.kind_of(self._dtype(self.inputs.prediction)), self.inputs.classes
        lists_numbers = classes is not None and len(classes) > 2 and not isinstance(classes[0], str)
        are_labels = lists_numbers and not self.inputs.expects_probabilities
        return "label" if kind == "probability" and are_labels else kind

    def in_own_type(self, probabilities: Array | float) -> Array:
        """Round thresholds as the predictions were, so that a Float32 0.7 reaches 0.7."""
        stored = labels.stored_floats(self._dtype(self.inputs.prediction))
        return np.asarray(probabilities, stored).astype(np.float64)

    @once
    def label_column(self) -> Column | None:
        """The column that holds the model's labels, unless its probabilities imply them."""
        if self.inputs.reported is None and self.kind == "label":
            return self.inputs.prediction
        return self.inputs.reported

    @once
    def width(self) -> int:
        """The length of a belief, which for a List without `classes=` the first one decides."""
        vocabulary, keep = self.vocabulary, self.keep()
        if vocabulary.width is None and self.height and (keep is None or keep.any()):
            first = self.column(self.inputs.prediction)[0 if keep is None else int(keep.argmax())]
            if not len(first):
                rule = "a belief has one probability per class. Make a missing belief null."
                self.refuse_value(self.inputs.prediction, [], rule)
            positive = self.inputs.positive
            if positive is not None and positive not in range(len(first)):
                raise InputError(
                    f"`positive` is {positive!r}, not one of {listing(range(len(first)))}."
                )
            self._position(vocabulary.learn_width(len(first)) - 1)
        return vocabulary.width or 0

    def _position(self, label: Label) -> int:
        """Give the code of an integer that is a position in a belief, or 0 if it is none."""
        if not (isinstance(label, int) and 0 <= label < (self.vocabulary.width or limits.CLASSES)):
            return 0
        for earlier in range(len(self.vocabulary), label + 1):
            self.vocabulary.learn(earlier)
        return label + 1

    def code(self, label: Label) -> int:
        """Give a label's code, or 0 if it is not a class."""
        if self.vocabulary.closed:
            return self.vocabulary.codes.get(label, 0)
        if self.kind == "belief":
            return self._position(label) if self.width or self.height else 0
        return self.vocabulary.learn(label)

    def _encode(self, column: Column, keep: Array | None, *, is_truth: bool) -> Array:
        def code(label: Label) -> int:
            if label == self.inputs.abstain:
                if is_truth:
                    rule = "that is the `abstain` label. Make an unknown truth null."
                    self.refuse_value(column, label, rule)
                return 0
            if not (isinstance(label, str | int) or labels.is_whole(label)):
                fix = "" if is_truth else " If it is a probability, pass `threshold=`."
                self.refuse_value(column, label, f"a class is text or a whole number.{fix}")
            if is_flag and label not in (0, 1):
                rule = "the truth is Boolean. If this means no answer, pass it as `abstain=`."
                self.refuse_value(column, label, rule)
            if is_truth and not self.vocabulary.closed:
                self.vocabulary.truths.add(label)
            return self.code(label) or self._refuse_unknown(column, label, is_truth=is_truth)

        is_flag = not self.vocabulary.closed and self._dtype(self.inputs.truth) == pl.Boolean
        return self.vocabulary.encode(self.column(column), keep, self.name(column), code)

    def _refuse_unknown(self, column: Column, label: Label, *, is_truth: bool) -> NoReturn:
        known, fix = listing(self.vocabulary.codes), "Correct `classes=`"
        if self.kind == "belief" and self.inputs.classes is None:
            known += f", going by the entries of {self.name(self.inputs.prediction)!r}"
            fix = "Give the belief an entry for each class, name them with `classes=`"
        other = "make such rows null" if is_truth else "pass it as `abstain=`"
        self.refuse_value(column, label, f"the classes are {known}. {fix}, or {other}.")

    @once
    def truth(self) -> Array:
        """The true class's code; 0 on rows that are not labelled."""
        return self._encode(self.inputs.truth, self.keep("labelled"), is_truth=True)

    @once
    def _has_label(self) -> Array | None:
        column, truth = self.label_column or "", self.inputs.truth
        name, dtype = self.name(column), self._dtype(column)
        labels.require_labels(name, dtype)
        labels.require_comparable("abstain", self.inputs.abstain, name, dtype)
        dtypes = (dtype, self._dtype(truth))
        if pl.Null not in dtypes and labels.is_text(dtypes[0]) != labels.is_text(dtypes[1]):
            raise InputError(
                f"column {name!r} is {dtype} but {self.name(truth)!r} is {dtypes[1]}, so their "
                "labels can never be equal. Cast one to the other's type."
            )
        return buffers.both(self.keep("labelled"), self.present(column))

    @once
    def scored_truth(self) -> Array:
        """The true class's code on scored rows. Others may hold 0 or their own."""
        if "truth" in vars(self) or self.keep() is None:
            return self.truth
        return self._encode(self.inputs.truth, self.keep(), is_truth=True)
