"""Turn typed text into keys, labels, numbers and beliefs, or say which cell stands in the way."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from polars_eval.core.errors import InputError, listing
from polars_eval.reporting.cli.options import Spelling
from polars_eval.reporting.cli.terminal import note

MISSING = ("na", "n/a", "#n/a", "null")

_BOOLEANS = {"true": True, "false": False}
_WHOLE = r"^[-+]?[0-9]+$"
_CODE = r"^0[0-9]+$"
_AMOUNT = r"^[-+\u2212(\p{Sc}]*[\d.,'\s]*\d[\d.,'\s]*([eE][-+]?\d+)?[-%)\p{Sc}]*$"
"""Anything that a person would read as a number, whether or not we can."""


def fold(text: str) -> str:
    """Give the form in which two spellings of one word are equal."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def are_plain_integers(text: pl.Series) -> bool:
    """Tell whether integers would keep every spelling apart, as they would not 007 and 7."""
    return bool(text.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(text).all())


def refuse(cells: pl.Series, bad: pl.Series, rule: str) -> NoReturn:
    row = bad.arg_true()[0]
    raise InputError(f"column {cells.name!r} holds {cells[row]!r} in data row {row + 1}, {rule}")


@dataclass(frozen=True)
class Cells:
    """Reads columns of text. A column that a workbook has typed already passes through."""

    spelling: Spelling

    def key(self, cells: pl.Series, named: Sequence[str] = ()) -> pl.Series:
        """Read what identifies a group. NA is a name here, and 007 is not 7."""
        if cells.dtype != pl.String:
            return cells
        if are_plain_integers(cells):
            return cells.cast(pl.Int64)
        return self._unify([cells], named)[0]

    def number(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        text = _without_missing(cells)
        numbers = self._floats(text)
        bad = numbers.is_null() & text.is_not_null()
        if bad.any():
            refuse(cells, bad, f"which is not a number. {self._number_fix(text.filter(bad)[0])}")
        whole = text.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == text.null_count() else numbers

    def outcomes(self, columns: list[pl.Series], named: Sequence[str]) -> list[pl.Series]:
        """Read the truth and the predictions together, so that their labels can be compared.

        `named` are the labels that the options mention.
        """
        texts = [_without_missing(each, but=named) for each in columns]
        values = [self._outcome(each, named) for each in texts]
        if not any(each.dtype == pl.String for each in values):
            return values
        # Beside a column of words, 1 and true are words too.
        is_label = [not (each.dtype.is_float() or each.dtype.is_nested()) for each in values]
        labels = [each.cast(pl.String) for each, flag in zip(texts, is_label, strict=True) if flag]
        unified = {each.name: each for each in self._unify(labels, named)}
        _note_strays(*unified.values(), named=named)
        return [unified.get(each.name, each) for each in values]

    def _outcome(self, cells: pl.Series, named: Sequence[str]) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        text = cells.drop_nulls()
        if text.is_empty():
            return cells.cast(pl.Null)
        if text.str.starts_with("[").any() and text.str.contains(r"^\[\s*[-\d.]").any():
            return _belief(cells)
        distinct = text.unique()
        if distinct.str.to_lowercase().is_in(list(_BOOLEANS)).all():
            return cells.str.to_lowercase() == "true"
        return self.number(cells) if self._are_numbers(text, distinct, named) else cells

    def _are_numbers(self, text: pl.Series, distinct: pl.Series, named: Sequence[str]) -> bool:
        """Tell numbers from labels, so that one bad cell cannot make classes of a measurement."""
        if distinct.str.contains(_CODE).any():
            return False
        if not self._floats(distinct).has_nulls():
            return True
        others = distinct.filter(~distinct.str.contains(_WHOLE)).str.to_lowercase()
        if others.is_in([label.lower() for label in named]).all():
            return False
        return 2 * text.str.contains(_AMOUNT).sum() >= len(text)

    def _floats(self, text: pl.Series) -> pl.Series:
        if self.spelling.decimal_comma:
            # A point now groups thousands or is a mistake, so it must not parse.
            text = text.str.replace_many([".", ","], ["?", "."])
        return text.cast(pl.Float64, strict=False)

    def _number_fix(self, value: str) -> str:
        if "," in value and not self.spelling.decimal_comma:
            return "If the comma is a decimal mark, pass --decimal-comma; if not, remove it."
        return (
            "Write plain numbers, with no units or thousands separators, and leave missing ones "
            "empty. If these are labels, list them with --classes."
        )

    def _unify(self, columns: list[pl.Series], named: Sequence[str]) -> list[pl.Series]:
        """Spell each label one way: as an option names it, else as it is most often typed."""
        if self.spelling.match_case:
            return columns
        counts = pl.concat([each.alias("label") for each in columns]).drop_nulls().value_counts()
        seen = counts.sort("count", "label", descending=True)["label"].to_list()
        usual = {fold(label): label for label in reversed([*named, *seen])}
        if len({fold(label) for label in named}) < len(set(named)):
            raise InputError("two labels in the options differ only in case. Pass --match-case.")
        changes = {label: usual[fold(label)] for label in seen if usual[fold(label)] != label}
        if merged := next((label for label in changes if changes[label] in seen), None):
            note(f"{merged!r} is read as {changes[merged]!r}. To keep both, pass --match-case.")
        return [each.replace(changes) if changes else each for each in columns]


def _note_strays(truth: pl.Series, *predictions: pl.Series, named: Sequence[str]) -> None:
    """Point out predicted labels that are never true, as a slip of the hand would be."""
    known = {*truth.unique(), *named, None}
    for predicted in predictions:
        if strays := sorted(set(predicted.unique()) - known):
            note(
                f"column {predicted.name!r} holds {listing(strays, most=5)}, which "
                f"{truth.name!r} never does. They count as wrong, unless you pass --abstain."
            )


def _without_missing(cells: pl.Series, but: Sequence[str] = ()) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    words = list(set(MISSING) - {fold(label) for label in but})
    return cells.set(cells.str.to_lowercase().is_in(words).fill_null(False), None)


def _belief(cells: pl.Series) -> pl.Series:
    """Read `[0.1, 0.9]`, or `[0.1 0.9]` as NumPy prints it."""
    entries = cells.str.strip_chars("[] ").str.replace_all(r"\s*[,;]\s*|\s+", ",").str.split(",")
    belief = entries.cast(pl.List(pl.Float64), strict=False)
    bad = (belief.list.drop_nulls().list.len() < entries.list.len()).fill_null(False)
    if bad.any():
        refuse(cells, bad, "which is not a belief. Write one as [0.1, 0.9].")
    return belief
