import re
from html import unescape

import polars as pl
import pytest

import polars_eval as pe
from polars_eval.reporting import text


def cells(table):
    body = table.as_raw_html().partition("</style>")[2]
    return [unescape(cell) for cell in re.findall(r"<t[dh]\b[^>]*>([^<]*)</t[dh]>", body)]


def test_the_ends_of_an_interval_share_a_column():
    result = pl.LazyFrame(
        {"difference": [0.25, None], "ci_low": [0.125, None], "ci_high": 0.5, "n_units": 1200}
    )
    assert cells(pe.table(result)) == [
        *("Difference", "Interval", "Units"),
        *("+0.250", "+0.125 to +0.500", "1,200"),
        *(text.UNDEFINED, text.UNDEFINED, "1,200"),
    ]


def test_names_and_labels_stay_text():
    frame = pl.DataFrame({"</script><b>": ["<i>x</i>"], "^.*$": ["=1+1"], "year": [2024]})
    shown = cells(pe.table(frame, title="<u>"))
    assert shown == ["<u>", "</script><b>", "^.*$", "year", "<i>x</i>", "=1+1", "2024"]


def test_bundles_are_spread_and_lists_are_written_out():
    frame = pl.DataFrame(
        {"a": [{"n": 2, "each": [{"class": "x", "recall": 0.5}]}], "b": [{"n": 3}]}
    )
    assert cells(pe.table(frame)) == ["a_n", "a_each", "b_n", "2", "class x, recall 0.500", "3"]


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (0.0, "0.000"),
        (-0.0, "0.000"),
        (0.12345, "0.123"),
        (0.004321, "0.0043"),
        (2e-7, "2e-07"),
        (-1234.6, "\N{MINUS SIGN}1,235"),
        (float("-inf"), "\N{MINUS SIGN}inf"),
    ],
)
def test_numbers_keep_their_significant_digits(value, written):
    assert text.number(value) == written


def test_groups_that_read_alike_stay_apart():
    keys = pl.DataFrame({"a": ["x / y", "x", "x / y", None], "b": ["z", "y / z", "z", "z"]})
    names = ["x / y / z", "x / y / z (2)", "x / y / z", "(null) / z"]
    assert text.keys(keys, ["a", "b"]).to_list() == names


def test_only_frames_make_tables():
    with pytest.raises(pe.InputError, match="must be a DataFrame, got a dict"):
        pe.table({"a": 1})
