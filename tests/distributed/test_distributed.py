import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

import polars_eval as pe
from polars_eval.distributed.job import Job
from polars_eval.distributed.pieces import Piece, Storage
from tests.catalogue_cases import CASES, CLASSES, assert_same, sample
from tests.distributed.clusters import local_client

DATA = sample(360, homes=8).with_columns(
    site=pl.int_range(pl.len()) // 2 % 3,
    arm=pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("old")).otherwise(pl.lit("new")),
)
MAE, AUC = pe.mae("forecast", truth="amount"), pe.roc_auc("probability", truth="flag")
FEW = {"resamples": 100, "seed": 3}


@pytest.fixture(scope="module")
def client():
    with local_client(n_workers=2, env={"POLARS_MAX_THREADS": "1"}) as connected:
        yield connected


def write(folder, *frames, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames):
        frame.write_parquet(folder / f"{number}.parquet", **options)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every group spans the files, one of which has no rows and one just a single row."""
    parts = DATA[:1], DATA.clear(), DATA[1:120], DATA[120:]
    return write(tmp_path_factory.mktemp("data"), *parts, row_group_size=60)


@pytest.fixture(scope="module")
def scan(client, folder):
    return pe.distributed.scan_parquet(folder, client=client, piece_rows=120)


def agree(scan, method, /, *metrics, frame=DATA, **options):
    expected = getattr(pe, method)(frame, *metrics, **options)
    assert_same(getattr(scan, method)(*metrics, **options), expected)
    return expected


def catalogue(*returns):
    return {str(case): case.expression() for case in CASES if case.metric.returns in returns}


@pytest.mark.parametrize("by", [None, "home"])
def test_every_metric_scores_as_on_one_machine(scan, by):
    agree(scan, "score", by=by, **catalogue("number", "struct", "list"))


def test_every_metric_has_the_intervals_of_one_machine(scan):
    metrics = catalogue("number", "struct")
    result = agree(scan, "bootstrap", unit="home", **FEW, **metrics)
    assert result["ci_low"].count() >= len(metrics)


@pytest.mark.parametrize(
    "options",
    [
        {"unit": "home", "by": "site"},
        {"unit": "home", "by": ["arm", pl.col("site") > 0], "summary": "mean"},
        {"unit": "home", "summary": "median", "method": "bca"},
        {"unit": ["site", "home"], "strata": "site"},
        {"unit": None, "by": "site"},
    ],
)
def test_bootstrap_options(scan, options):
    agree(scan, "bootstrap", MAE, AUC, pl.col("upper").median(), **options, **FEW)


@pytest.mark.parametrize("by", [None, "site"])
def test_comparisons_are_those_of_one_machine(scan, by):
    options = {"unit": "home", "by": by, **FEW}
    agree(scan, "compare", MAE, AUC, arm="arm", reference="old", missing="skip", **options)
    models = pl.col("probability", "other_probability").eval
    agree(scan, "compare", models.roc_auc("flag"), reference="probability", **options)


def test_groups_that_lack_an_arm_keep_their_rows(client, folder):
    def prepare(frame):
        return frame.filter((pl.col("arm") == "old") | (pl.col("home") == "home 0"))

    scan = pe.distributed.scan_parquet(folder, client=client, prepare=prepare)
    options = {"arm": "arm", "reference": "old", "unit": "site", "by": "home", "missing": "skip"}
    assert agree(scan, "compare", MAE, frame=prepare(DATA), **options, **FEW).height == 8


@pytest.mark.parametrize("by", [None, "home", pl.col("upper") > pl.col("upper").mean()])
def test_aggregations_that_no_piece_can_tally(scan, by):
    days = pl.col("leverage").sum()
    centred = pl.col("forecast") - pl.col("forecast").mean()
    others = {
        "first": pl.col("upper").first(),
        "steps": pl.col("upper").diff().abs().max(),
        "centred": centred.eval.mae("amount"),
        "alerts": pe.detection_metrics("alert", changed="flag", at="at", person_days=days),
    }
    agree(scan, "score", MAE, pl.len(), pl.selectors.ends_with("ability").mean(), by=by, **others)
    agree(scan, "score", pl.len() * 2, by=by)


def test_person_days_are_aggregated_over_whole_units(scan):
    alerts = pe.detection_metrics("alert", changed="flag", at="at", person_days=pl.len())
    agree(scan, "bootstrap", alerts, unit="home", by="site", **FEW)


@contextmanager
def parcels_of_first_piece(scan):
    """Run each job on one piece, here, to see what a worker would send."""
    parcels = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "_run", lambda job: parcels.append(Job.read(job, scan._pieces[-1])))
        yield parcels


def test_only_the_columns_that_cannot_be_tallied_travel(scan):
    days = pe.detection_metrics("alert", changed="flag", at="at", person_days=pl.col("one").sum())
    with parcels_of_first_piece(scan) as parcels:
        scan.score(pl.len(), by="home", **catalogue("number", "struct", "list"))
        scan.score(MAE, AUC, pl.col("upper").median(), by="home")
        scan.score(MAE, days, by="home")
    assert [set(parcel.frame.columns) for parcel in parcels] == [
        set(),
        {"home", "upper"},
        {"home", "alert", "flag", "at", "one"},
    ]


def test_what_is_sent_follows_groups_not_rows(client, tmp_path):
    sizes = []
    for copies in 1, 20:
        path = write(tmp_path / str(copies), pl.concat([DATA] * copies))
        scan = pe.distributed.scan_parquet(path, client=client)
        with parcels_of_first_piece(scan) as parcels:
            scan.score(pe.state_metrics("belief", truth="state", classes=CLASSES), by="home")
        sizes.append(sys.getsizeof(parcels[0]))
    assert sizes[0] == sizes[1]


def test_keys_and_labels_are_matched_by_value_between_processes(client, tmp_path):
    frame = DATA.sort("home", "label", descending=True).with_columns(
        pl.col("home", "label", "state").cast(pl.Categorical),
        odd=pl.Series([0.0, -0.0, np.nan, None]).gather(np.arange(360) % 4),
    )
    path = write(tmp_path, *frame.sort("label").iter_slices(60), *frame.iter_slices(60))
    scan, frame = pe.distributed.scan_parquet(path, client=client), pl.read_parquet(path)
    matrix = pe.confusion_matrix("label", truth="state")
    agree(scan, "score", matrix, AUC, pl.col("one").sum(), by=["home", "odd"], frame=frame)


def test_a_users_own_metric_reaches_the_workers(scan):
    cubed = pe.define_metric(lambda truth, prediction: (prediction - truth) ** 3, name="cubed")
    agree(scan, "score", cubed("forecast", truth="amount"), by="home")


def test_large_files_are_cut_between_row_groups(scan):
    assert [piece.rows for piece in scan._pieces] == [None, None, (0, 120), (120, 120)]


def test_many_pieces_merge_in_the_order_of_their_rows(client, tmp_path):
    path = write(tmp_path, DATA, row_group_size=10)
    scan = pe.distributed.scan_parquet(path, client=client, piece_rows=10)
    for by in None, "site":
        agree(scan, "score", MAE, AUC, pl.col("upper").implode(), by=by)


def test_a_filter_reaches_the_scan_of_each_piece(client, folder):
    def prepare(frame):
        return frame.filter(pl.col("upper") > 5).with_columns(twice=2 * pl.col("forecast"))

    scan = pe.distributed.scan_parquet(folder, client=client, prepare=prepare, piece_rows=60)
    agree(scan, "score", pe.mae("twice", truth="amount"), pl.len(), frame=prepare(DATA))
    plan = scan._scan(scan._pieces[-1]).select("twice").explain()
    assert f"PROJECT 2/{DATA.width} COLUMNS" in plan
    assert "SELECTION" in plan


def test_files_globs_and_urls(client, folder, monkeypatch):
    monkeypatch.chdir(folder)
    listed = [folder / "0.parquet", "2.parquet", "[23].parquet"]
    for source in "*.parquet", listed, f"{folder.as_uri()}/*.parquet":
        scan = pe.distributed.scan_parquet(source, client=client, piece_rows=100)
        agree(scan, "score", MAE, pl.len(), pl.col("upper").last())


def test_hive_folders_give_columns_typed_over_all_files(client, tmp_path):
    for name, part in zip(["007", "7", "x"], DATA.iter_slices(120), strict=True):
        write(tmp_path / f"zone={name}" / "year=2024", part, row_group_size=50)
    (tmp_path / "_SUCCESS").write_text("done")
    (tmp_path / "zone=x" / "year=2024" / "1.parquet").touch()

    def prepare(frame):
        return frame.filter(pl.col("year") == 2024, pl.col("zone") != "x")

    scan = pe.distributed.scan_parquet(tmp_path, client=client, prepare=prepare, piece_rows=50)
    assert scan.score(pl.len(), by="zone").rows() == [("007", 120), ("7", 120)]
    typed = {"zone": pl.String}
    scan = pe.distributed.scan_parquet(tmp_path / "zone=007", client=client, hive_schema=typed)
    assert scan.score(pl.len(), by=["zone", "year"]).rows() == [("007", 2024, 120)]


@pytest.mark.parametrize("by", [None, "site"])
def test_no_rows_at_all(client, folder, by):
    scan = pe.distributed.scan_parquet(folder / "1.parquet", client=client)
    agree(scan, "score", MAE, AUC, pl.col("one").max(), by=by, frame=DATA.clear())
    agree(scan, "bootstrap", MAE, unit="home", by=by, frame=DATA.clear())


def test_storage_options_reach_every_scan(folder, monkeypatch):
    seen, real = [], pl.scan_parquet

    def recording(*paths, storage_options, **options):
        seen.append(storage_options)
        return real(*paths, **options)

    monkeypatch.setattr(pl, "scan_parquet", recording)
    storage = Storage({"token": "secret"})
    path = storage.find([f"{folder.as_uri()}/*"])[0]
    storage.footer(path, 10)
    storage.scan_piece(Piece(path))
    assert seen == [{"token": "secret"}] * 3
    assert "secret" not in repr(storage)


def test_progress_counts_up_to_the_end(client, folder):
    steps = []
    scan = pe.distributed.scan_parquet(folder, client=client, progress=lambda *at: steps.append(at))
    scan.score(MAE)
    assert steps == [(done, 4) for done in range(5)]


def test_a_bad_value_arrives_as_an_input_error(client, tmp_path):
    path = write(tmp_path, DATA, DATA.with_columns(forecast=np.nan))
    with pytest.raises(pe.InputError, match=r"^mae: column 'forecast' holds NaN") as caught:
        pe.distributed.scan_parquet(path, client=client).score(MAE, by="home")
    assert "1.parquet" in caught.value.__notes__[0]


def test_beliefs_of_different_lengths_in_different_files(client, tmp_path):
    path = write(tmp_path, *(pl.DataFrame({"y": [0], "p": [[1 / n] * n]}) for n in (2, 4)))
    with pytest.raises(pe.InputError, match=r"2 probabilities in one piece .* 4 in another"):
        pe.distributed.scan_parquet(path, client=client).score(pe.log_loss("p", truth="y"))


@pytest.mark.parametrize("damaged", [slice(-40, None), slice(4, 2000)])
def test_a_corrupt_file_is_named(client, tmp_path, damaged):
    path = write(tmp_path, *[DATA.select("forecast", "amount")] * 2) / "1.parquet"
    data = bytearray(path.read_bytes())
    data[damaged] = b"\xff" * len(data[damaged])
    path.write_bytes(data)
    with pytest.raises(pe.InputError, match=r"Cannot read '.*1\.parquet'"):
        pe.distributed.scan_parquet(tmp_path, client=client).score(MAE)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (DATA.cast({"amount": pl.String}), r"'amount' is String in '.*1\.parquet', but Float64"),
        (DATA.drop("amount"), r"'amount' is missing in '.*1\.parquet'"),
        (DATA.with_columns(extra=1), r"'extra' is Int32 in '.*1\.parquet', but missing"),
    ],
)
def test_a_different_schema_is_named(client, tmp_path, other, message):
    with pytest.raises(pe.InputError, match=message):
        pe.distributed.scan_parquet(write(tmp_path, DATA, other), client=client)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "nowhere/*.parquet"}, "no Parquet file at"),
        ({"source": []}, "list of paths"),
        ({"client": None}, "distributed.Client"),
        ({"prepare": pl.LazyFrame.collect}, "must return a LazyFrame"),
        ({"piece_rows": 0}, "whole number"),
    ],
)
def test_bad_arguments_are_refused(client, folder, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.distributed.scan_parquet(**{"source": folder, "client": client} | options)


def test_without_dask_the_error_names_the_extra():
    script = (
        "import sys; sys.modules['dask'] = sys.modules['distributed'] = None\n"
        "import polars_eval as pe; pe.distributed.scan_parquet('x', client=None)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert "polars-eval[distributed]" in done.stderr


def test_a_worker_that_dies_mid_run_changes_nothing(client, tmp_path):
    path, log, here = write(tmp_path / "data", *DATA.iter_slices(40)), tmp_path / "log", os.getpid()
    death = tmp_path / "death"

    def prepare(frame):
        """End the worker that reads a second piece, so that it takes a tally down with it."""
        if (pid := os.getpid()) != here and not death.exists():
            with log.open("a") as pids:
                print(pid, file=pids)
            if log.read_text().split().count(str(pid)) == 2:
                death.touch()
                os._exit(1)
        return frame

    scan = pe.distributed.scan_parquet(path, client=client, prepare=prepare)
    agree(scan, "bootstrap", MAE, AUC, unit="home", by="site", **FEW)
    assert death.exists()
    client.wait_for_workers(2)


def test_a_slip_is_judged_on_all_files_and_not_on_a_quiet_group(client, tmp_path):
    quiet = [pl.DataFrame({"home": home, "y": "no", "p": [0.1, 0.2]}) for home in range(6)]
    loud = pl.DataFrame({"home": 6, "y": "yes", "p": [0.9]})
    scan = pe.distributed.scan_parquet(write(tmp_path, *quiet, loud), client=client)
    assert scan.score(pe.brier("p", truth="y", positive="yes"), by="home").height == 7
    with pytest.raises(pe.InputError, match="the rows have only"):
        scan.score(pe.brier("p", truth="y", positive="true"), by="home")


@pytest.mark.parametrize("unit", [pe.blocks("home", 2), pe.crossed("home", "flag")])
def test_dependent_units_and_plain_sums_resample_as_on_one_machine(client, folder, unit):
    def prepare(rows):
        return rows.drop_nulls("flag")

    scan = pe.distributed.scan_parquet(folder, client=client, prepare=prepare)
    ratio = pl.col("forecast").sum() / pl.col("amount").sum()
    agree(scan, "bootstrap", MAE, ratio, unit=unit, frame=prepare(DATA), **FEW)
