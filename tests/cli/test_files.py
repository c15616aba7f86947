import gzip
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from polars_eval.cli import times
from polars_eval.datasets import STATES

CLEAN = """\
home,at,truth,said,p,w
007,2024-01-02 10:00:00,cat,cat,0.5,1
007,2024-01-02 11:00:00,dog,cat,0.25,3
7,2024-02-01 10:00:00,dog,dog,0.125,1
7,2024-02-01 11:00:00,,dog,0.5,1
"""
LABELS = "--truth truth --prediction said --metric accuracy --weight w --at at --by home,day"
EXPECTED = [("007", date(2024, 1, 2), 0.25), ("7", date(2024, 2, 1), 1.0)]
BRIER = "--truth truth --prediction p --positive cat"
DAY_FIRST = CLEAN.replace("2024-01-02", "02/01/2024").replace("2024-02-01", "01/02/2024")
COMMAS = CLEAN.replace(",", ";").replace(".", ",")


def write(text, name="a.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))


def workbook(rows, name="a.xlsx", before=()):
    with xlsxwriter.Workbook(name, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for title in before:
            book.add_worksheet(title).write(0, 0, title)
        sheet = book.add_worksheet("data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
            if "#DIV/0!" in row:
                sheet.write_formula(number, row.index("#DIV/0!"), "=1/0", None, "#DIV/0!")


SAME = {
    "clean": (CLEAN, ""),
    "semicolons": (CLEAN.replace(",", ";"), ""),
    "tabs": (CLEAN.replace(",", "\t"), ""),
    "byte-order mark and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
    "empty rows": (CLEAN.replace("3\n", "3\n\n,,,,,\n"), ""),
    "NA": (CLEAN.replace(",,", ",NA,"), ""),
    "spaces": (CLEAN.replace(",", " , "), ""),
    "case": (CLEAN.replace("truth", "Truth").replace("cat,cat", "CAT,Cat"), ""),
    "a line of spaces": (CLEAN.replace("3\n", "3\n  \n"), ""),
    "title": ("Trial, spring\n\n" + CLEAN, "--skip-rows 2"),
    "padded title": ("Trial,,,,,\n" + CLEAN, "--skip-rows 1"),
    "year first": (CLEAN.replace("-", "/"), ""),
    "day first": (DAY_FIRST, "--date-format '%d/%m/%Y %H:%M:%S'"),
    "offsets": (CLEAN.replace(":00:00", ":00:00+13:00").replace(" ", "T"), ""),
    "decimal commas": (COMMAS.replace(";1\n", ";1,0\n"), "--decimal-comma"),
}


@pytest.mark.parametrize(("text", "options"), SAME.values(), ids=SAME)
def test_a_csv_gives_the_clean_files_result(command, text, options):
    write(text)
    assert command.frame(f"score a.csv {LABELS} {options}").rows() == EXPECTED


REFUSED = {
    "title": ("Trial, spring\n\n" + CLEAN, LABELS, "--skip-rows 2"),
    "no rows": (CLEAN.splitlines()[0], LABELS, "no rows"),
    "padded title": ("Trial,,,,,\n" + CLEAN, LABELS, "--skip-rows"),
    "day first": (DAY_FIRST, LABELS, "--date-format"),
    "short year": (CLEAN.replace("2024-", "24-"), LABELS, "--date-format"),
    "no such date": (CLEAN.replace("02-01", "02-30"), LABELS, "2024-02-30"),
    "serial dates": ("home,at,truth,said,w\na,45293.5,x,x,1\n", LABELS, "serial"),
    "decimal commas": (COMMAS, BRIER, "--decimal-comma"),
    "points among commas": (COMMAS.replace("0,25", "0.25"), f"{BRIER} --decimal-comma", "'0.25'"),
    "a word among numbers": (CLEAN.replace("0.25", "high"), BRIER, "'high' in data row 2"),
    "percentages": (CLEAN.replace("0.", "").replace("5,", "5%,"), BRIER, "'5%'"),
    "a short row": (CLEAN.replace("0.25,3", "0.25"), LABELS, "line 3"),
    "a long row": (CLEAN.replace("0.25,3", "0,25,3"), LABELS, "line 3"),
    "an empty file": ("", LABELS, "no column 'truth'"),
    "a broken belief": ('truth,p\ncat,"[0.5, x]"\n', BRIER, "not a belief"),
}


@pytest.mark.parametrize(("text", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_for_certain_is_refused(command, text, options, message):
    write(text)
    assert message in command.error(f"score a.csv {options}")


@pytest.mark.parametrize("case", ["clean", "offsets"])
def test_times_that_are_too_many_to_look_up(command, monkeypatch, case):
    monkeypatch.setattr(times, "_FEW", 2)
    write(SAME[case][0])
    assert command.frame(f"score a.csv {LABELS}").rows() == EXPECTED


def test_an_encoding_is_named_not_guessed(command):
    write(CLEAN.replace("cat", "né"), encoding="latin-1")
    assert "--encoding" in command.error(f"score a.csv {LABELS}")
    assert command.frame(f"score a.csv {LABELS} --encoding latin-1").rows() == EXPECTED


def test_labels_that_differ_in_case_merge_aloud_or_stay_apart(command):
    write("y,p\nab,ab\nab,AB\n")
    line = "score a.csv --truth y --prediction p --metric accuracy"
    assert "'AB' is read as 'ab'" in command.run(line).stderr
    assert command.frame(line).item() == 1
    assert command.frame(f"{line} --match-case").item() == 0.5


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("1,1\n2,skip\n", "--abstain Skip"),
        ("TRUE,true\nFalse,skip\n", "--abstain skip"),
        ("NA,NA\nNA,EU\n", "--classes NA,EU"),
        ("007,007\n007,7\n", ""),
        ("1.0,1\n2.0,1\n", ""),
        ("1,1\n2,W\n", "--classes W,1,2"),
        ("1,1\n2,1\n", "--classes W,1,2"),
        ("1,1\n2,1\n", "--abstain skip"),
        ("1.1,1.10\n1.10,1.10\n", "--classes 1.1,1.10"),
        ("[1] a,[1] a\n[2] b,[1] a\n", ""),
        (f"{10**22},{10**22}\n{10**22},{10**22 + 1}\n", ""),
    ],
)
def test_labels_of_every_spelling(command, rows, options):
    write(f"y,p\n{rows}")
    line = f"score a.csv --truth y --prediction p --metric accuracy {options}"
    assert command.frame(line).item() == 0.5


@pytest.mark.parametrize(
    ("text", "options", "brier"),
    [
        ("y,p\nyes,1\nno,1\n", "--prediction p --positive yes", 0.5),
        ("y,a,b\ncat,1,0\ndog,1,0\n", "--prediction a,b --classes cat,dog", 1),
        ("y,a,b,c\nW,0,0.5,0.5\n", "--prediction a,b,c --classes W,1,2", 1.5),
    ],
)
def test_whole_probabilities_are_not_taken_for_labels(command, text, options, brier):
    write(text)
    assert command.frame(f"score a.csv --truth y {options} --metric brier").item() == brier


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("#'\",;|\\07a", min_size=1, max_size=4), min_size=1, max_size=6))
def test_no_row_is_dropped_and_no_keys_merge(command, homes):
    pl.DataFrame({"home": homes, "y": 1.5, "p": 2.5}).write_csv("a.csv")
    result = command.frame("score a.csv --truth y --prediction p --by home")
    counts = dict(result.select(pl.col("home").cast(pl.String), "n").rows())
    assert counts == {home: homes.count(home) for home in homes}


def test_every_format_gives_one_result(command, steps):
    as_text = pl.format("[{}]", pl.col("belief").cast(pl.List(pl.String)).list.join(", "))
    typed = steps.with_columns(belief=as_text)
    typed.write_csv("steps.csv")
    Path("steps.csv.gz").write_bytes(gzip.compress(Path("steps.csv").read_bytes()))
    typed.with_columns(pl.col("at").dt.replace_time_zone(None)).write_excel("steps.xlsx")
    steps.write_ipc("steps.arrow")
    steps.write_ndjson("steps.ndjson")
    steps.write_parquet("hive", partition_by="config")
    options = f"--truth truth --prediction belief --classes {','.join(STATES)} --at at"
    expected = command.frame(f"score steps.parquet {options} --by config,day")
    names = [f"steps.{end}" for end in ("csv", "csv.gz", "xlsx", "arrow", "ndjson")]
    for source in [*names, "hive", "'hive/*/*.parquet'", "hive hive/config=full"]:
        assert_frame_equal(command.frame(f"score {source} {options} --by config,day"), expected)


@pytest.mark.parametrize("end", ["parquet", "csv"])
def test_hive_keys_keep_their_spelling(command, end):
    for home, error in (("007", 1.5), ("7", 2.5)):
        Path(f"fleet/home={home}").mkdir(parents=True)
        rows = pl.DataFrame({"y": [0.0], "p": error})
        getattr(rows, f"write_{end}")(f"fleet/home={home}/part.{end}")
    Path("fleet/_SUCCESS").touch()
    result = command.frame("score fleet --truth y --prediction p --metric mae --by home")
    assert result.rows() == [("007", 1.5), ("7", 2.5)]


@pytest.mark.parametrize("end", ["parquet", "csv", "ndjson"])
def test_a_files_own_name_is_not_a_pattern(command, end):
    for name, error in (("a[1]", 1.5), ("a1", 9.5)):
        getattr(pl.DataFrame({"y": [0.0], "p": error}), f"write_{end}")(f"{name}.{end}")
    assert command.frame(f"score a[1].{end} --truth y --prediction p --metric mae").item() == 1.5


def test_several_csv_files_are_typed_together(command):
    write("home,y,p\n7,1,2\n", "a.csv")
    write("P;Home;Y\n2.5;007;1\n", "b.csv")
    result = command.frame("score a.csv b.csv --truth y --prediction p --metric mae --by home")
    assert result.rows() == [("007", 1.5), ("7", 1.0)]


def test_a_corrupt_or_foreign_file_is_a_message(command):
    for name in ("a.parquet", "a.xlsx", "a.doc"):
        write("not a table at all", name)
        assert name in command.error(f"score {name} --truth y --prediction p")


def test_a_file_with_other_types_is_named(command):
    pl.DataFrame({"y": [1.5], "p": 1.5}).write_parquet("a.parquet")
    pl.DataFrame({"y": ["x"], "p": 1.5}).write_parquet("b.parquet")
    assert "b.parquet" in command.error("score *.parquet --truth y --prediction p --metric mae")


def test_a_workbook_keeps_small_numbers_and_text_keys(command):
    rows = [["Trial"], [" Home", "AT", "y", "p"], ["007", datetime(2024, 1, 2, 3), 0, 1e-12], []]
    workbook([*rows, [7, datetime(2024, 2, 1), 0, 0.5], [7, None, 0, "NA"]], before=["notes"])
    line = "score a.xlsx --truth y --prediction p --metric mae --by home"
    assert "--sheet" in command.error(line)
    result = command.frame(f"{line} --sheet data --skip-rows 1")
    assert result.rows() == [("007", 1e-12), ("7", 0.5)]


def test_a_workbooks_error_cell_is_not_taken_for_missing(command):
    workbook([["y", "p", "unused"], [1, 1.5, "#DIV/0!"], [1, "#DIV/0!", 1]])
    assert "'p'" in command.error("score a.xlsx --truth y --prediction p")
    assert command.frame("score a.xlsx --truth y --prediction y --metric mae").item() == 0


def test_a_label_that_is_never_true_is_pointed_out(command):
    write("y,p\ncat,cat.\n")
    assert (
        "['cat.']" in command.run("score a.csv --truth y --prediction p --metric accuracy").stderr
    )


def test_a_row_of_totals_is_pointed_out(command):
    write("home,y,p\na,1.5,2\nTotal,1.5,2\n")
    assert "totals" in command.run("score a.csv --truth y --prediction p").stderr


def test_a_published_csv(command, shared_data):
    path = shared_data / "fivethirtyeight_forecasts/raw/world_cup_matches_men.csv"
    line = f"score {path} --truth prob1_outcome --prediction prob1 --metric brier --by season"
    squared = (pl.col("prob1") - pl.col("prob1_outcome")).pow(2).mean().alias("prob1_brier")
    expected = (
        pl.read_csv(path, infer_schema_length=None).group_by("season").agg(squared).sort("season")
    )
    assert_frame_equal(command.frame(line), expected)


def test_a_row_of_data_is_not_offered_as_the_header(command):
    write("Trial\r\ny;p\r\n1;0,5\r\n0;0,25\r\n")
    line = "score a.csv --truth y --prediction p --metric mae --decimal-comma"
    message = command.error(line)
    assert "--skip-rows N" in message
    assert "'1;0,5'" in message
    assert command.frame(f"{line} --skip-rows 1").item() == 0.375


def test_a_key_named_like_a_result_is_refused_without_python(command):
    write("metric,home,y,p\na,1,1,0.5\na,2,0,0.25\n")
    message = command.error("score a.csv --truth y --prediction p --by metric --unit home")
    assert message.endswith("'metric'. Rename that column in the file.\n")


MAE = "--truth y --prediction p --metric mae"


@pytest.mark.parametrize("end", ["parquet", "csv", "ndjson"])
def test_a_files_own_column_wins_over_a_folders_name(command, end):
    Path("runs/p=0.5/seed=1").mkdir(parents=True)
    getattr(pl.DataFrame({"y": [2.0], "p": 2.25}), f"write_{end}")(f"runs/p=0.5/seed=1/a.{end}")
    assert command.frame(f"score runs {MAE}").item() == 0.25
    assert command.frame(f"score runs {MAE} --by seed").rows() == [(1, 0.25)]


@pytest.mark.parametrize("end", ["parquet", "ipc", "csv", "ndjson"])
@pytest.mark.parametrize("order", ["good.{0} bad.{0}", "bad.{0} good.{0}"])
def test_a_file_that_lacks_a_column_is_named(command, end, order):
    for name, column in (("good", "p"), ("bad", "prob")):
        getattr(pl.DataFrame({"y": [1.5], column: 2.5}), f"write_{end}")(f"{name}.{end}")
    assert f"bad.{end}" in command.error(f"score {order.format(end)} {MAE}")


@pytest.mark.parametrize("separator", ["\t", ","])
def test_stray_quotes_swallow_no_rows(command, separator):
    write('y;p;text\n1;2;"Hello.\n1;5;Late.\n1;2;Bye."\n1;3;Gone.\n'.replace(";", separator))
    assert "--quote none" in command.error(f"score a.csv {MAE}")
    assert command.frame(f"score a.csv {MAE} --quote none").item() == 2
    assert command.frame(f"score a.csv {MAE} --quote '\"'").item() == 1.5


def test_a_cell_may_hold_several_lines(command):
    write('y,p,text\n1,2,"Dear Ann,\nhello, again"\n')
    assert command.frame(f"score a.csv {MAE}").item() == 1


@pytest.mark.parametrize("rows", [2, 30_000])
def test_row_names_from_r_are_named_as_the_cause(command, rows):
    body = "".join(f'"{row}"\t1\t0.5\n' for row in range(rows))
    write(f'"y"\t"p"\n{body}')
    assert "row name" in command.error(f"score a.csv {MAE}")
    write(f'\t"y"\t"p"\n{body}')
    assert command.frame(f"score a.csv {MAE}").item() == 0.5


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_any_encoding_that_python_knows(command, encoding):
    write("g,y,p\r\n5 €,1,2\r\n", encoding=encoding)
    write('{"g": "5 €", "y": 1, "p": 2}\n', "a.jsonl", encoding)
    Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    for name in ("a.csv", "a.csv.gz", "a.jsonl"):
        line = f"score {name} {MAE} --by g"
        assert "--encoding" in command.error(line)
        assert "unknown encoding" in command.error(f"{line} --encoding nonesuch")
        assert command.frame(f"{line} --encoding {encoding}").rows() == [("5 €", 1)]


def test_ndjson_files_are_typed_together(command):
    write('{"g": "é b", "y": 1, "p": 1}\n', "a.jsonl")
    write('{"p": 0.5, "y": 1, "g": "e\u0301\u00a0b", "other": 1}\n', "b.jsonl")
    write("", "c.jsonl")
    assert command.frame(f"score *.jsonl {MAE} --by g").rows() == [("é b", 0.25)]
    assert "no rows" in command.error(f"score c.jsonl {MAE}")


@pytest.mark.parametrize(
    ("value", "option"), [("NaN", "--nan-is-null"), ('"."', "--missing ."), ('"<NA>"', "")]
)
def test_a_mark_among_the_numbers_of_ndjson(command, value, option):
    write(f'{{"y": 1, "p": 0.5}}\n{{"y": 0, "p": {value}}}\n', "a.jsonl")
    assert command.frame(f"score a.jsonl {MAE} {option}").item() == 0.5
    if option:
        assert option.split()[0] in command.error(f"score a.jsonl {MAE}")


def test_bad_json_is_named_by_file_and_line(command):
    write('{"y": 1, "p": 1}\n{"y": 1, "p": }\n', "a.jsonl")
    message = command.error(f"score a.jsonl {MAE}")
    assert "line 2 of" in message
    assert "a.jsonl' is not JSON: Expecting value" in message


def test_a_corrupt_page_is_named_by_file(command):
    for name in ("a.parquet", "b.parquet"):
        pl.DataFrame({"y": range(5000), "p": 0.5}).write_parquet(name)
    content = Path("b.parquet").read_bytes()
    Path("b.parquet").write_bytes(content[:20] + b"\xff" * 200 + content[220:])
    assert "b.parquet" in command.error(f"score *.parquet {MAE}")


def test_a_workbook_keeps_na_among_numbers(command):
    workbook([["g", "y", "p"], [1, 1, 1], ["NA", "NA", "NA"], ["NA", 2, "NA"]])
    line = "score a.xlsx --truth y --prediction p --metric accuracy --classes 1,2,NA --by g"
    assert command.frame(line).rows() == [("1", 1), ("NA", 0.5)]


def test_a_workbook_may_have_durations_that_are_not_used(command):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm:ss"})
        for number, row in enumerate([["took", "y", "p", "mixed"], [0, 1, 2, 1], [0, 1, 3]]):
            sheet.write_row(number, 0, row)
        for cell in ("A2", "A3", "D3"):
            sheet.write(cell, 0.5, hours)
    assert command.frame(f"score a.xlsx {MAE}").item() == 1.5
    assert "durations" in command.error(f"score a.xlsx {MAE} --weight took")


def test_ctrl_c_during_a_csv_read(command, monkeypatch):
    def interrupted(**_):
        raise RuntimeError("Query interrupted")

    monkeypatch.setattr("duckdb.connect", interrupted)
    write(CLEAN)
    command.run(f"score a.csv {BRIER}", status=130)


def test_a_header_is_not_taken_for_one_that_differs_only_in_case(command):
    Path("a.csv").write_text("y,Y\n1,0\n0,0\n")
    line = "score a.csv --truth y --metric accuracy --prediction"
    assert "'Y_1'" in command.error(f"{line} Y")
    assert command.frame(f"{line} Y_1").item() == 0.5
