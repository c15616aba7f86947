"""The commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option, Typer

import polars_eval as pe
from polars_eval.cli import output as outputs
from polars_eval.cli.dataset import Dataset, opened
from polars_eval.cli.demo import run_demo
from polars_eval.cli.expressions import expressions
from polars_eval.cli.failures import explained
from polars_eval.cli.folders import hive_schema, require_own_columns
from polars_eval.cli.options import (
    Data,
    Metrics,
    Resampling,
    Scores,
    Spelling,
    column,
    columns,
    from_json,
    grouped_options,
    split,
    text,
    without_none,
)
from polars_eval.cli.terminal import Advance, note, progress, show
from polars_eval.support.errors import InputError, import_extra

# Plain help, because loading Rich would be much of the time that `--help` takes.
app = Typer(
    help="Score predictions in files, with honest intervals.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

_UNIT = columns("What is independent, and so is resampled: a household, say.")
_ARM = column("The column that tells models apart.")
_REFERENCE = text("VALUE", "The arm, or the prediction column, to compare against.")
Output = Annotated[Path | None, text("PATH", "Save as .parquet, .csv or .json.")]
Summary = Annotated[str | None, text("NAME", "pooled, or the mean or median over units.")]
Strata = Annotated[str | None, columns("Resample units within these.")]
Scheduler = Annotated[str | None, text("ADDRESS", "Run on the Dask cluster at this address.")]


@app.command()
@explained()
@grouped_options
def score(
    *,
    data: Data,
    metrics: Metrics,
    unit: Annotated[str | None, _UNIT] = None,
    summary: Summary = None,
    strata: Strata = None,
    resampling: Resampling,
    output: Output = None,
    scheduler: Scheduler = None,
    spelling: Spelling,
) -> None:
    """Score predictions. With --unit, give intervals too.

    Without --metric, the bundle that fits the prediction is used.
    """
    by, units, layers = split(metrics.by), split(unit), split(strata)
    options = resampling.given() | without_none({"summary": summary, "strata": layers or None})
    if options and not units:
        raise InputError(f"--{next(iter(options))} is for intervals. Pass --unit COL too.")
    keys = [*by, *units, *layers, *split(metrics.within)]
    source = opened(data, metrics, spelling, keys, on_cluster=scheduler is not None)
    with progress("Scoring") as advance, source as dataset:
        outputs.check(output, dataset.paths)
        method, options = ("bootstrap", {"unit": units, **options}) if units else ("score", {})
        result = _run(method, dataset, metrics, options, scheduler, advance)
    _deliver(result, [*by, "metric"] if units else by, output)


@app.command()
@explained()
@grouped_options
def compare(
    *,
    data: Data,
    arm: Annotated[str | None, _ARM] = None,
    reference: Annotated[str, _REFERENCE],
    unit: Annotated[str, _UNIT],
    metrics: Metrics,
    summary: Summary = None,
    strata: Strata = None,
    resampling: Resampling,
    output: Output = None,
    scheduler: Scheduler = None,
    spelling: Spelling,
) -> None:
    """Compare models on the same units.

    Models are the values of --arm or, without it, the columns of --prediction.
    """
    by, units, layers = split(metrics.by), split(unit), split(strata)
    keys = [*by, *units, *layers, *split(metrics.within), *filter(None, [arm])]
    spelling, missing = spelling.without_rule()
    source = opened(data, metrics, spelling, keys, reference, on_cluster=scheduler is not None)
    with progress("Comparing") as advance, source as dataset:
        outputs.check(output, dataset.paths)
        options = {"unit": units, "summary": summary, "strata": layers or None, "missing": missing}
        options = without_none(options) | _arms(dataset, arm, reference) | resampling.given()
        result = _run("compare", dataset, metrics, options, scheduler, advance)
    _deliver(result, [*by, "metric", "arm"], output)


@app.command()
@explained()
@grouped_options
def report(
    *,
    data: Data,
    unit: Annotated[str, _UNIT],
    arm: Annotated[str | None, _ARM] = None,
    reference: Annotated[str | None, _REFERENCE] = None,
    output: Annotated[Path, text("PATH", "The HTML file to write.")] = Path("report.html"),
    title: Annotated[str | None, text("TEXT", "The heading of the page.")] = None,
    every: Annotated[str | None, text("TIME", "A period to use for the day, as in 1w.")] = None,
    scores: Scores,
    resampling: Resampling,
    spelling: Spelling,
) -> None:
    """Write one HTML file that opens with no network."""
    keys = [*split(unit), *filter(None, [arm])]
    spelling, missing = spelling.without_rule()
    source = opened(data, scores, spelling, keys, reference)
    with progress("Writing the report"), source as dataset:
        outputs.check(output, dataset.paths, suffixes=(".html", ".htm"))
        page = without_none({"title": title, "every": from_json(every), "missing": missing})
        options = dataset.options() | _arms(dataset, arm, reference) | scores.given() | page
        pe.report(
            dataset.frame,
            truth=data.truth,
            prediction=dataset.prediction(),
            unit=split(unit),
            metrics=scores.names(),
            **options | resampling.given(),
        ).save(output)
    note(str(output), heading="Wrote")


@app.command("metrics")
@explained()
def list_metrics(output: Output = None) -> None:
    """List the metrics."""
    outputs.check(output, inputs=[])
    catalogue = pe.catalogue()
    brief = catalogue.select(
        "name", "family", pl.col("direction").fill_null(""), pl.col("predictions").list.join(", ")
    )
    _deliver(catalogue if output else brief, ["name"], output)


@app.command()
@explained()
def demo(
    folder: Annotated[Path, Option(help="Where the data and report go.")] = Path(
        "polars-eval-demo"
    ),
) -> None:
    """Simulate homes, score them, compare two models and write a report."""
    run_demo(folder)


def _arms(dataset: Dataset, arm: str | None, reference: str | None) -> dict[str, Any]:
    value = reference if arm is None else dataset.label(reference, arm)
    return without_none({"arm": arm, "reference": value})


def _run(
    method: str,
    dataset: Dataset,
    metrics: Metrics,
    options: dict[str, Any],
    scheduler: str | None,
    advance: Advance,
) -> pl.DataFrame:
    """Call `score`, `bootstrap` or `compare`, here or on a cluster."""
    chosen, options = expressions(dataset, metrics), {"by": split(metrics.by) or None, **options}
    if scheduler is None:
        query: pl.LazyFrame = getattr(pe, method)(dataset.frame, *chosen, **options)
        return query.collect(engine="streaming")
    with _cluster_scan(dataset, scheduler, advance) as scan:
        result: pl.DataFrame = getattr(scan, method)(*chosen, **options)
    return result


@contextmanager
def _cluster_scan(dataset: Dataset, address: str, advance: Advance) -> Iterator[object]:
    if dataset.kind != "parquet":
        raise InputError("--scheduler reads Parquet only. Leave it out, or convert the files.")
    require_own_columns(dataset.paths, dataset.columns)
    derived = dataset.derived
    try:
        client = import_extra("distributed", "distributed").Client(address)
    except ValueError as error:
        raise InputError(f"--scheduler must be like tcp://host:8786: {error}") from error
    with client:
        yield pe.distributed.scan_parquet(
            dataset.paths,
            client=client,
            prepare=lambda piece: piece.with_columns(derived),
            hive_schema=hive_schema(dataset.paths),
            progress=advance,
        )


def _deliver(result: pl.DataFrame, keys: list[str], output: Path | None) -> None:
    if output is None:
        show(result, keys)
    else:
        outputs.save(result, output)
