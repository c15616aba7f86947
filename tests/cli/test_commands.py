import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_eval as pe
from polars_eval.cli import output, terminal
from polars_eval.datasets import STATES

BELIEF = f"--truth truth --prediction belief --classes {','.join(STATES)}"
STATE = f"{BELIEF} --reported reported --abstain unknown"
VISITOR = "--truth visitor --prediction visitor_probability"
LABEL = "--truth truth --prediction reported --abstain unknown --metric accuracy"
DAY = pl.col("at").dt.date().alias("day")
THREE_CLASSES = {"g": [0, 0, 0, 0, 1], "y": [1, 1, 0, 0, 2], "p": [1, 0, 0, 0, 2]}


def state():
    return pe.state_metrics(
        "belief", truth="truth", classes=STATES, reported="reported", abstain="unknown"
    )


def test_score_gives_the_librarys_numbers_by_local_day(command, steps):
    result = command.frame(f"score steps.parquet {STATE} --at at --by household,day")
    assert_frame_equal(result, pe.score(steps, state(), by=["household", DAY]))


def test_a_time_zone_moves_the_days(command, steps):
    result = command.frame(f"score steps.parquet {STATE} --at at --by day --time-zone Asia/Tokyo")
    tokyo = steps.with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo"))
    assert_frame_equal(result, pe.score(tokyo, state(), by=DAY))


def test_a_unit_adds_intervals(command, steps):
    result = command.frame(f"score steps.parquet {VISITOR} --unit household --by config --seed 3")
    bundle = pe.binary_metrics("visitor_probability", truth="visitor")
    assert_frame_equal(result, pe.bootstrap(steps, bundle, unit="household", by="config", seed=3))


def test_compare_arms(command, steps):
    line = f"compare steps.parquet {STATE} --arm config --reference reduced --unit household"
    expected = pe.compare(steps, state(), arm="config", reference="reduced", unit="household")
    assert_frame_equal(command.frame(line), expected)
    assert "balanced_accuracy" in command.run(line).stdout


def test_compare_columns(command):
    Path("a.csv").write_text("home,y,old,new\na,1,3,2\nb,2,5,2\nc,3,4,5\n")
    line = "compare a.csv --truth y --prediction old,new --reference old --unit home --metric mae"
    result = command.frame(line).select("arm", "difference", "better", "worse")
    assert result.row(0) == ("new", pytest.approx(-1), 2, 1)


def test_a_list_may_be_given_piece_by_piece(command):
    Path("a.csv").write_text("g,h,y,old,new\na,b,1,3,2\n")
    line = "score a.csv --truth y --prediction old --prediction new --by g --by h --metric mae"
    assert command.frame(line).rows() == [("a", "b", 2, 1)]


def test_columns_named_after_the_classes_bind_by_name(command):
    Path("a.csv").write_text("y,q_wake,q_rem\nwake,0.75,0.25\n")
    line = "score a.csv --truth y --prediction q_wake,q_rem --classes rem,wake --metric brier"
    assert command.frame(line).item() == 0.125


def test_each_metric_gets_the_options_that_it_takes(command, steps):
    options = "--metric fbeta --metric brier --threshold 0.3 --option beta=2"
    expected = pe.score(
        steps,
        pe.fbeta("visitor_probability", truth="visitor", threshold=0.3, beta=2),
        pe.brier("visitor_probability", truth="visitor"),
    )
    assert_frame_equal(command.frame(f"score steps.parquet {VISITOR} {options}"), expected)


def test_time_metrics(command, steps):
    line = "--truth changed --prediction alert --at at --within household --by config"
    result = command.frame(f"score steps.parquet {line} --metric detection_metrics --max-delay 2d")
    found = pe.detection_metrics(
        "alert", changed="changed", at="at", within="household", max_delay="2d"
    )
    assert_frame_equal(result, pe.score(steps, found, by="config"))


@pytest.mark.parametrize("columns", ["p_cat,p_dog", "p_dog,p_cat", "first,second"])
def test_a_column_per_class_is_a_belief(command, columns):
    Path("a.csv").write_text("y,p_cat,p_dog,first,second\ncat,0.75,0.25,0.75,0.25\ndog,,,,\n")
    line = f"score a.csv --truth y --prediction {columns} --classes cat,dog --metric brier"
    assert command.frame(line).item() == 0.125


def test_labels_in_options_take_the_type_of_their_column(command):
    pl.DataFrame({"y": [1, 2, 2], "p": [1, 2, -1]}).write_parquet("a.parquet")
    line = "score a.parquet --truth y --prediction p --abstain -1 --positive 2 --metric recall"
    assert command.frame(line).item() == 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--truth trth --prediction reported", "Did you mean 'truth'?"),
        (f"{VISITOR} --metric logloss", "Did you mean 'log_loss'"),
        (f"{VISITOR} --by houshold", "Did you mean 'household'?"),
        (f"{VISITOR} --by day", "Pass --at"),
        (f"{VISITOR} --by day --at visitor_probability", "holds no dates"),
        (f"{VISITOR} --metric brier --bins 4", "--bins does not apply to brier"),
        (f"{VISITOR} --metric aic", "aic needs --n-params"),
        (f"{VISITOR} --seed 1", "Pass --unit"),
        (f"{VISITOR} --unit household --confidence 95", "--confidence must be"),
        (f"{VISITOR} --output result.txt", "must end in .parquet or .csv or .json"),
        (f"{VISITOR} --output steps.parquet", "is one of the input files"),
        (f"{VISITOR} --output nowhere/a.csv", "not a folder"),
        ("--truth truth --prediction belief", "--classes"),
        (f"{VISITOR} --kind regresion", "Did you mean 'regression'?"),
        (f"{VISITOR} --scheduler tcp://127.0.0.1:port", "--scheduler must be like"),
        (f"{VISITOR} missing.parquet", "no data file at 'missing.parquet'"),
    ],
)
@pytest.mark.usefixtures("steps")
def test_bad_input_names_the_fix(command, options, message):
    assert message in command.error(f"score steps.parquet {options}")


def test_nan_is_an_error_unless_it_is_said_to_be_missing(command):
    Path("a.csv").write_text("y,p\n1.5,NaN\n2.5,3\n")
    line = "score a.csv --truth y --prediction p --metric mae"
    assert "--nan-is-null" in command.error(line)
    assert command.frame(f"{line} --nan-is-null").item() == 0.5


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail_halfway(_, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setitem(output.WRITERS, ".csv", fail_halfway)
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(OSError, match="No space"):
        output.save(pl.DataFrame({"a": [1]}), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


HOMES = ["=1+1", "@a", "[/bold]:smile:", "\x1b[2Jx"]
ODD = "score odd.parquet --truth y --prediction =p --by home"


@pytest.fixture
def odd(command):  # noqa: ARG001
    pl.DataFrame({"home": HOMES, "y": "a", "=p": "a"}).write_parquet("odd.parquet")


@pytest.mark.usefixtures("odd")
def test_saved_text_stays_text(command):
    for name in ("a.csv", "a.json"):
        command.run(f"{ODD} --metric per_class_recall --output {name}")
    saved = pl.read_csv("a.csv")
    assert saved.columns == ["home", "'=p_per_class_recall"]
    assert set(saved["home"]) == {"'=1+1", "'@a", *HOMES[2:]}
    assert json.loads(saved.item(0, 1)) == [{"class": "a", "recall": 1, "support": 1}]
    assert set(pl.read_json("a.json")["home"]) == set(HOMES)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_shown_text_stays_text_and_numbers_stay_whole(is_terminal, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    scores = {f"[red]score_{each}": each + 0.12344 for each in range(9)}
    terminal.show(pl.DataFrame({"home": HOMES, **scores, "small": 2e-9}), ["home"])
    words = capsys.readouterr().out.split()
    expected = {*HOMES[:3], r"\x1b[2Jx", *scores, *(f"{each}.1234" for each in range(9))}
    assert {*expected, "2.000e-09"} <= set(words)
    assert (words.count("home") > 1) == is_terminal


def test_metrics_lists_the_catalogue(command):
    lines = command.run("metrics").stdout.splitlines()[1:]
    assert [line.split()[0] for line in lines] == pe.catalogue()["name"].to_list()


@pytest.mark.usefixtures("steps")
def test_report_and_a_failed_report(command):
    line = f"report steps.parquet {STATE} --unit household --at at --arm config --resamples 100"
    command.run(
        f"{line} --reference reduced --title 'Spring trial' --metric mcc --every 1w --output a.html"
    )
    assert "no_such_arm" in command.error(f"{line} --reference no_such_arm --output a.html")
    assert "Spring trial" in Path("a.html").read_text(encoding="utf-8")


def test_demo(command):
    shown = command.run("demo --folder tour").stdout
    steps = pl.read_parquet("tour/steps.parquet").filter(household="h12", config="full")
    accuracy = (steps["reported"] == steps["truth"]).mean()
    assert f"{accuracy:.4f}" in next(line for line in shown.splitlines() if "h12" in line)
    assert "h12" in Path("tour/report.html").read_text(encoding="utf-8")


def test_a_cluster_gives_the_same_result(command, steps):
    distributed = pytest.importorskip("distributed")
    homes = pl.col("household").replace_strict({"h01": "007", "h02": "7", "h03": "8", "h04": "9"})
    for (home,), rows in steps.group_by(homes):
        rows.drop("household").write_parquet(f"fleet/household={home}/a.parquet", mkdir=True)
    line = f"score fleet {LABEL} --at at --by day --unit household"
    pl.DataFrame(THREE_CLASSES).write_parquet("labels.parquet")
    pl.DataFrame({"y": [1.5], "p": 1.5}).write_parquet("runs/p=0.5/g=1/a.parquet", mkdir=True)
    runs = "score runs --truth y --prediction p --metric mae"
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        result = command.frame(f"{line} --scheduler {cluster.scheduler_address}")
        labels = command.frame(
            f"score labels.parquet --truth y --prediction p --scheduler {cluster.scheduler_address}"
        )
        assert "'p'" in command.error(f"{runs} --scheduler {cluster.scheduler_address}")
    assert labels["recall"].item() == pytest.approx(5 / 6)
    assert_frame_equal(result, command.frame(line))
    assert result["n_units"].max() == 4


def test_help_loads_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "polars_eval.cli", "--help"]
    home = {**os.environ, "PYTHONPATH": str(Path(pe.__file__).parent.parent)}
    result = subprocess.run(arguments, capture_output=True, text=True, check=True, env=home)
    loaded = {line.rpartition("| ")[2].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "compare" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"rich", "duckdb", "numba", "scipy", "altair", "pyarrow", "dask"}


def test_the_examples_in_the_guide_run(command, steps):
    guide = (Path(__file__).parents[2] / "docs/command-line.md").read_text(encoding="utf-8")
    lines = guide.replace("\\\n", " ").splitlines()
    examples = [line for line in lines if line.startswith("polars-eval ") and ".parquet" in line]
    for example in examples:
        command.run(example.removeprefix("polars-eval "))
    assert pl.read_csv("days.csv").height == steps.n_unique(["household", "config", DAY])
    assert Path("visitors.html").exists()


def test_columns_that_sum_to_one_bring_a_hint_about_classes(command):
    wide = pl.DataFrame({"y": ["a", "b"], "p_a": [0.7, 0.2], "p_b": [0.3, 0.8], "other": 0.1})
    wide.write_csv("wide.csv")
    wide.with_columns(pl.col("y") == "a").write_parquet("flags.parquet")
    hint = "pass --classes"
    assert hint in command.error("score wide.csv --truth y --prediction p_a,p_b")
    assert hint in command.run("score flags.parquet --truth y --prediction p_a,p_b").stderr
    assert not command.run("score flags.parquet --truth y --prediction p_a,other").stderr
    assert not command.run("score wide.csv --truth y --prediction p_a,p_b --classes a,b").stderr


@pytest.mark.parametrize("options", ["", "--kind label", "--metric classification_metrics"])
def test_a_third_integer_label_brings_the_macro_average_to_every_group(command, options):
    pl.DataFrame(THREE_CLASSES).write_csv("a.csv")
    line = f"score a.csv --truth y --prediction p --by g {options}"
    assert command.frame(line)["recall"].to_list() == [0.75, 1]
    assert "as with --average macro. To overrule that, pass --average" in command.run(line).stderr
    assert "macro" not in command.run(f"{line} --positive 1").stderr
    pl.DataFrame(THREE_CLASSES).filter(g=0).write_csv("a.csv")
    assert command.frame(line)["recall"].to_list() == [0.5]
    assert "macro" not in command.run(line).stderr


def test_a_guess_of_the_kind_is_noted_and_can_be_overruled(command):
    pl.DataFrame({"y": [1, 2, 3, 4], "p": [2, 3, 4, 5]}).write_csv("a.csv")
    line = "score a.csv --truth y --prediction p"
    assert command.frame(line)["mae"].item() == 1
    assert "as with --kind regression. To overrule that, pass --kind" in command.run(line).stderr
    assert command.frame(f"{line} --kind label")["accuracy"].item() == 0
    assert not command.run(f"{line} --kind regression").stderr


@pytest.mark.parametrize(
    ("rows", "mae"),
    [
        ({"y": range(60, 180), "p": range(61, 181)}, 1),
        ({"y": [1, 0, 0.5], "p": [0.75, 0.25, 0.25]}, 0.25),
    ],
)
def test_a_close_guess_of_the_kind_is_refused(command, rows, mae):
    pl.DataFrame(rows, strict=False).with_row_index("u").write_csv("a.csv")
    line = "a.csv --truth y --prediction p"
    assert "--kind regression" in command.error(f"score {line}")
    assert "--kind regression" in command.error(f"report {line} --unit u")
    assert command.frame(f"score {line} --kind regression")["mae"].item() == mae


@pytest.mark.parametrize(
    ("arms", "reference"),
    [
        (pl.Series([0.1, 0.25]), "0.1"),
        (pl.Series([0.1, 0.25], dtype=pl.Float32), "0.1"),
        (pl.Series([1.0, 0.25]), "1.0"),
        (pl.Series(["0.10", "0.25"]).cast(pl.Decimal(4, 2)), "0.1"),
        (pl.Series(["2024-01-31", "2024-02-01"]).str.to_date(), "2024-01-31"),
        (pl.Series(["2024-01-31", "2024-02-01"]).str.to_datetime(time_zone="CET"), "2024-01-31"),
    ],
)
def test_the_reference_takes_the_type_of_the_arm(command, arms, reference):
    rows = pl.DataFrame({"arm": arms, "y": 0.0, "p": [1.0, 3.0]})
    rows.join(pl.DataFrame({"u": range(4)}), how="cross").write_parquet("a.parquet")
    line = "compare a.parquet --truth y --prediction p --arm arm --unit u --metric mae"
    assert command.frame(f"{line} --reference {reference}")["difference"].item() == 2
    assert "other" in command.error(f"{line} --reference other")


def test_missing_takes_marks_and_the_rule_of_a_comparison(command):
    Path("a.csv").write_text("u,m,y,p\na,old,1,3\na,new,1,2\na,old,2,4\na,new,2,-1\n")
    line = "compare a.csv --truth y --prediction p --arm m --reference old --unit u --metric mae"
    assert "--missing skip" in command.error(f"{line} --missing -1")
    assert command.frame(f"{line} --missing -1 --missing skip")["difference"].item() == -1


def test_the_hour_that_repeats_in_autumn_has_a_day(command):
    Path("a.csv").write_text("t,y,p\n2024-10-27 02:30:00,1,0\n2024-10-27 02:30:00,1,1\n")
    line = "a.csv --truth y --prediction p --at t --time-zone Europe/Berlin"
    result = command.frame(f"score {line} --metric accuracy --by day")
    assert result.cast({"day": pl.String}).rows() == [("2024-10-27", 0.5)]
    assert "with their offsets" in command.error(f"report {line} --unit y")
    assert "Berlim" in command.error(f"score {line} --by day --time-zone Europe/Berlim")
