"""A tour of the library on simulated homes."""

from pathlib import Path

import polars as pl

import polars_eval as pe
from polars_eval.cli.output import save
from polars_eval.cli.terminal import note, progress, show
from polars_eval.datasets import STATES, households

_HEADLINES = ["accuracy", "abstention_rate", "macro_f1", "log_loss", "calibration_error"]


def run_demo(folder: Path) -> None:
    """Write Parquet into `folder`, score it lazily, and put a report beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "steps.parquet"
    save(households(12, days=28), path)
    note(f"{path}, with 12 simulated homes under two configurations of sensors", heading="Wrote")
    steps = pl.scan_parquet(path)
    _show_states(steps)
    _show_events(steps)
    with progress("Writing the report"):
        pe.report(
            steps,
            truth="truth",
            prediction="belief",
            classes=STATES,
            reported="reported",
            abstain="unknown",
            unit="household",
            at="at",
            arm="config",
            reference="reduced",
        ).save(folder / "report.html")
    note(f"{folder / 'report.html'}. Open it in a browser.", heading="\nWrote")


def _show_states(steps: pl.LazyFrame) -> None:
    state = pe.state_metrics(
        "belief", truth="truth", classes=STATES, reported="reported", abstain="unknown"
    )
    headlines = pl.col("metric").is_in(_HEADLINES)
    interval = ["ci_low", "ci_high"]

    homes = pe.score(steps.filter(config="full"), state, by="household")
    _show("Each home, with all sensors", homes, ["household"], ["n", *_HEADLINES])

    intervals = pe.bootstrap(steps, state, unit="household", by="config").filter(headlines)
    title = "95% intervals, from resampling whole homes"
    _show(title, intervals, ["config", "metric"], ["estimate", *interval])

    gains = pe.compare(steps, state, arm="config", reference="reduced", unit="household")
    title = "Full minus reduced, and in how many homes full is better or worse"
    _show(title, gains.filter(headlines), ["metric"], ["difference", *interval, "better", "worse"])


def _show_events(steps: pl.LazyFrame) -> None:
    timing = pe.transition_timing(
        "reported", truth="truth", at="at", within="household", abstain="unknown"
    )
    fields = ["matched_fraction", "precision", "mean_absolute_error_seconds"]
    title = "Changes of state that were reported within 30 minutes"
    _show(title, pe.score(steps, timing, by="config"), ["config"], fields)

    detection = pe.detection_metrics("alert", changed="changed", at="at", within="household")
    fields = ["true_changes", "detected", "false_positives", "median_delay_days"]
    title = "Changes of routine that raised an alert within 14 days"
    _show(title, pe.score(steps, detection, by="config"), ["config"], fields)


def _show(title: str, result: pl.LazyFrame, keys: list[str], fields: list[str]) -> None:
    with progress("Scoring"):
        table = result.select(*keys, *fields).collect(engine="streaming")
    show(table, keys, title)
