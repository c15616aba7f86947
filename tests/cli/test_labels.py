from pathlib import Path

import polars as pl
import pytest

FORMATS = ["csv", "xlsx", "ndjson", "parquet", "arrow"]
WRITERS = {"xlsx": "excel", "arrow": "ipc"}


def saved(rows, end):
    getattr(pl.DataFrame(rows), f"write_{WRITERS.get(end, end)}")(f"a.{end}")
    return f"score a.{end} --truth y --prediction p"


@pytest.mark.parametrize("end", FORMATS)
@pytest.mark.parametrize(
    ("mark", "option"),
    [
        ("<NA>", ""),
        ("<undefined>", ""),
        ("#NULL!", ""),
        ("NaN", "--nan-is-null"),
        (".", "--missing ."),
    ],
)
def test_a_mark_for_missing_is_no_class(command, end, mark, option):
    line = saved({"y": ["yes", "no", mark], "p": [0.9, 0.2, 0.95]}, end)
    line += " --metric roc_auc --positive yes"
    assert command.frame(f"{line} {option}").item() == 1
    if option:
        assert option.split()[0] in command.run(line, status=2 if mark == "NaN" else 0).stderr


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["a", "<NA>", "b"])])
def test_a_mark_among_categories(command, dtype):
    line = saved({"y": pl.Series(["a", "b", "<NA>"], dtype=dtype), "p": "a"}, "parquet")
    assert command.frame(f"{line} --metric accuracy").item() == 0.5


@pytest.mark.parametrize("end", FORMATS)
def test_a_number_can_mark_a_missing_value(command, end):
    line = saved({"y": [1, -1, 2], "p": pl.Series([1.5, 7, -9.5], dtype=pl.Float32)}, end)
    assert command.frame(f"{line} --metric mae --missing -1,-9.5").item() == 0.5


@pytest.mark.parametrize("end", FORMATS)
@pytest.mark.parametrize("option", ["--kind label", "--classes 1,2,3"])
def test_whole_floats_are_labels_where_the_options_say_so(command, end, option):
    line = saved({"y": [1.0, 2, 3, 2, None], "p": [1.0, 2, 3, 1, 1]}, end)
    assert command.frame(f"{line} {option}")["accuracy"].item() == 0.75
    assert command.frame(f"{line} {option} --metric accuracy").item() == 0.75


def test_float_labels_are_not_inverted(command):
    line = saved({"y": [0, 0, 1], "p": [0.0, 0, 1]}, "csv")
    assert command.frame(f"{line} --kind label --positive 0 --metric f1").item() == 1


@pytest.mark.parametrize("end", ["csv", "parquet"])
def test_a_positive_class_that_no_row_has_is_refused_unless_meant(command, end):
    line = saved({"y": ["yes"], "p": 0.25}, end) + " --positive yse --metric brier"
    assert "'yse'" in command.error(line)
    assert command.frame(f"{line} --match-case").item() == 0.0625


@pytest.mark.parametrize("end", ["ndjson", "parquet"])
def test_a_label_in_another_case_is_refused_unless_meant(command, end):
    line = saved({"y": ["yes", "no", "no", "no"], "p": ["Yes", "no", "no", "pass"]}, end)
    assert "--match-case" in command.error(line)
    line += " --match-case --abstain pass --metric accuracy,balanced_accuracy,macro_f1"
    assert command.frame(line).row(0) == pytest.approx((0.5, 1 / 3, 0.4))


def test_a_belief_printed_by_numpy(command):
    Path("a.csv").write_text('y,p\n0,"[np.float64(0.75), np.float64(0.25)]"\n')
    assert command.frame("score a.csv --truth y --prediction p --metric brier").item() == 0.125


def test_the_fix_for_float_labels_is_an_option_of_the_command(command):
    line = saved({"y": [0.0, 1.0], "p": [0.0, 1.0]}, "parquet") + " --positive 0"
    assert "Pass --kind label if it holds labels" in command.error(line)
    assert command.frame(f"{line} --kind label")["f1"].item() == 1


def test_a_threshold_contradicts_labels(command):
    line = saved({"y": [0.0, 1.0], "p": [0.0, 1.0]}, "parquet")
    assert "cannot go with" in command.error(f"{line} --positive 0 --kind label --threshold 0.5")


def test_numbers_that_a_mark_made_text_are_numbers_again(command):
    line = saved({"y": ["0", "1", "."], "p": [0, 0, 1]}, "parquet")
    assert command.frame(f"{line} --missing . --metric accuracy").item() == 0.5
