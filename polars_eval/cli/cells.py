"""Turn typed text into keys, labels, numbers and beliefs, or say which cell stands in the way."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from polars_eval.cli.options import Spelling
from polars_eval.cli.terminal import note
from polars_eval.support.errors import InputError, listing

NEVER_LABELS = ("<na>", "<undefined>", "#null!")
"""What pandas, MATLAB and SPSS write for a missing value. These are missing in every format."""
MISSING = ("na", "n/a", "#n/a", "null", *NEVER_LABELS)

_WHOLE = r"^[-+]?[0-9]+$"
_SIMPLE = r"(?i)^(-?[0-9]+|true|false)$"
_CODE = r"^(0[0-9]+|[0-9]{19,})$"
_LIST = r"(?s)^\[\s*([-\d.]|np\.\w+\().*\]$"
_NUMPY_SCALAR = r"np\.\w+\(([^()]*)\)"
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

    def without_missing(self, cells: pl.Series, but: Sequence[str] = ()) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        words = list(set(MISSING) - {fold(label) for label in but} | self.spelling.marks())
        return cells.set(cells.str.to_lowercase().is_in(words).fill_null(False), None)

    def number(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        text = self.without_missing(cells)
        numbers = self._floats(text)
        bad = numbers.is_null() & text.is_not_null()
        if bad.any():
            refuse(cells, bad, f"which is not a number. {self._number_fix(text.filter(bad)[0])}")
        whole = text.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == text.null_count() else numbers

    def outcomes(self, columns: list[pl.Series], named: Sequence[str]) -> list[pl.Series]:
        """Read the truth and then the predictions, so that their labels can be compared.

        `named` are the labels that the options mention.
        """
        texts = {each.name: self.without_missing(each, but=named) for each in columns}
        values = {name: self._outcome(text, named) for name, text in texts.items()}
        words = [*named, *_labels(values.values())]
        are_simple = pl.Series(words, dtype=pl.String).str.contains(_SIMPLE)
        if are_simple.all() and not any(each.dtype == pl.String for each in values.values()):
            return list(values.values())
        # Beside words, 1 and true are words too, unless they predict a truth of words alone.
        has_simple = are_simple.any() or columns[0].name not in _of_type(values, pl.String)
        kinds = (pl.String, pl.Int64, pl.Boolean) if has_simple else (pl.String,)
        labels = self._unify([texts[name] for name in _of_type(values, *kinds)], named)
        _note_strays(labels, named)
        return list((values | {each.name: each for each in labels}).values())

    def _outcome(self, cells: pl.Series, named: Sequence[str]) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        text = cells.drop_nulls()
        if text.is_empty():
            raise InputError(f"column {cells.name!r} is empty. Pass a column that has values.")
        if text.str.contains(_LIST).any():
            return _belief(cells)
        distinct = text.unique()
        if distinct.str.to_lowercase().is_in(["true", "false"]).all():
            return cells.str.to_lowercase() == "true"
        return self.number(cells) if self._are_numbers(text, distinct, named) else cells

    def _are_numbers(self, text: pl.Series, distinct: pl.Series, named: Sequence[str]) -> bool:
        """Tell numbers from labels, so that one bad cell cannot make classes of a measurement."""
        are_named = distinct.is_in(list(named)) & ~distinct.str.contains(_WHOLE)
        if distinct.str.contains(_CODE).any() or are_named.all():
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
            "empty or name their mark with --missing. If these are labels, list them with "
            "--classes."
        )

    def _unify(self, columns: list[pl.Series], named: Sequence[str]) -> list[pl.Series]:
        """Spell each label one way: as an option names it, else as it is most often typed."""
        if self.spelling.match_case or not columns:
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


def _of_type(columns: dict[str, pl.Series], *dtypes: type[pl.DataType]) -> list[str]:
    return [name for name, each in columns.items() if each.dtype in dtypes]


def _labels(columns: Iterable[pl.Series]) -> list[str]:
    texts = [each for each in columns if each.dtype == pl.String]
    return [label for each in texts for label in each.drop_nulls().unique()]


def _note_strays(labels: list[pl.Series], named: Sequence[str]) -> None:
    """Point out predicted labels that are never true, as a slip of the hand would be."""
    for predicted in labels[1:]:
        truth = labels[0]
        if strays := sorted({*_labels([predicted])} - {*_labels([truth]), *named}):
            note(
                f"column {predicted.name!r} holds {listing(strays, most=5)}, which "
                f"{truth.name!r} never does. They count as wrong, unless you pass --abstain."
            )


def _belief(cells: pl.Series) -> pl.Series:
    """Read `[0.1, 0.9]`, or `[0.1 0.9]` and `[np.float64(0.1), ...]` as NumPy prints it."""
    plain = cells.str.replace_all(_NUMPY_SCALAR, "$1")
    entries = plain.str.strip_chars("[] ").str.replace_all(r"\s*[,;]\s*|\s+", ",").str.split(",")
    belief = entries.cast(pl.List(pl.Float64), strict=False)
    bad = (belief.list.drop_nulls().list.len() < entries.list.len()).fill_null(False)
    if bad.any():
        refuse(cells, bad, "which is not a belief. Write one as [0.1, 0.9].")
    return belief
