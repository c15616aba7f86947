"""The main jobs, on 10M rows in 35,000 household-days."""

import duckdb
import polarbearings as pb
import polars as pl
import polars_ds as pds
import rapidstats

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import Case, Contender, by_keys, table

KEYS = ["household", "day"]
FIGURES = [
    "n",
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "log_loss",
    "brier",
    "calibration_error",
]


def state_sql(path):
    """Write the tallies of `state_metrics` in SQL, without its checks.

    Unpacking the belief into scalars, and grouping first by confusion cell and bin, were both
    faster in DuckDB than list functions and filtered aggregates.
    """
    positions = range(1, len(data.STATES) + 1)
    entries = ", ".join(f"belief[{k}] AS p{k}" for k in positions)
    code = " ".join(f"WHEN '{state}' THEN {k}" for k, state in enumerate(data.STATES, 1))
    own = " ".join(f"WHEN {k} THEN p{k}" for k in positions)
    likeliest = " ".join(f"WHEN p{k} THEN {k}" for k in positions)
    return f"""
    WITH unpacked AS (
        SELECT household, "at"::DATE AS day, (CASE truth {code} END)::TINYINT AS y, {entries}
        FROM read_parquet('{path}') WHERE truth IS NOT NULL),
    terms AS (
        SELECT *, greatest({", ".join(f"p{k}" for k in positions)}) AS top, CASE y {own} END AS own
        FROM unpacked),
    cells AS MATERIALIZED (
        SELECT household, day, y, (CASE top {likeliest} END)::TINYINT AS said,
            ceil(top * 10)::TINYINT AS bin, count(*) AS n, sum(top) AS top,
            sum(-ln(greatest(own, 1e-12))) AS loss,
            sum({" + ".join(f"p{k} * p{k}" for k in positions)} - 2 * own + 1) AS brier
        FROM terms GROUP BY ALL),
    bins AS (
        SELECT household, day, sum(n) AS n, sum(n * (y = said)::INT) AS hits, sum(top) AS top,
            sum(loss) AS loss, sum(brier) AS brier FROM cells GROUP BY household, day, bin),
    truths AS (
        SELECT household, day, y, sum(n) AS support, sum(n * (y = said)::INT) AS hits
        FROM cells GROUP BY ALL),
    guesses AS (SELECT household, day, said AS y, sum(n) AS predicted FROM cells GROUP BY ALL),
    classes AS (
        SELECT household, day, avg(hits / support) AS balanced_accuracy,
            avg(2 * hits / (support + coalesce(predicted, 0))) AS macro_f1
        FROM truths LEFT JOIN guesses USING (household, day, y) GROUP BY ALL),
    totals AS (
        SELECT household, day, sum(n)::BIGINT AS n, sum(hits) / sum(n) AS accuracy,
            sum(loss) / sum(n) AS log_loss, sum(brier) / sum(n) AS brier,
            sum(abs(hits - top)) / sum(n) AS calibration_error FROM bins GROUP BY ALL)
    SELECT household, day, {", ".join(FIGURES)} FROM totals JOIN classes USING (household, day)
    """


def _figures(frame):
    frame = frame.unnest(pl.selectors.struct())
    return by_keys(*KEYS)(frame.filter(pl.col("n") > 0).select(*KEYS, *FIGURES))


def from_parquet():
    path = data.steps_file()
    scan, keys = pl.scan_parquet(path), ["household", data.DAY]
    columns = ["household", "at", "truth", "belief"]
    sql = Contender(lambda: duckdb.sql(state_sql(path)).pl(), _figures)

    def floor(*more):
        return Contender(lambda: scan.select(*columns, *more).collect())

    def score(**options):
        return Contender(
            lambda: scan.eval.score(data.state_metrics(**options), by=keys).collect(), _figures
        )

    yield Case(
        "`score(state_metrics)` from Parquet",
        score(),
        {"DuckDB": sql, "a bare scan": floor()},
        "2.3x; 1.5 of a scan",
    )
    yield Case(
        "The same with `reported=`",
        score(reported="reported", abstain="unknown"),
        {"a bare scan": floor("reported")},
        "1.5 of a scan",
    )
    plain = Contender(lambda: scan.group_by(keys).agg(data.state_metrics()).collect(), _figures)
    yield Case("The same through `group_by().agg()`", plain, {"DuckDB": sql}, "1.5x")


def grouped(expr):
    return Contender(
        lambda: data.steps().lazy().group_by(KEYS).agg(x=expr).collect(), by_keys(*KEYS)
    )


def in_memory():
    y, p = "visitor", "visitor_probability"
    visitor, forecast = pl.col(p).eval, pl.col("forecast").eval
    said = (pl.col(p) >= 0.5).cast(pl.UInt32)
    rows = [
        ("F1", visitor.f1(y), pb.f1_score(y, p), None, "4x"),
        (
            "calibration error",
            visitor.classwise_calibration_error(y),
            pb.expected_calibration_error(y, p),
            None,
            "3x",
        ),
        ("AUC", visitor.roc_auc(y), pb.roc_auc(y, p), None, "2x"),
        ("log loss", visitor.log_loss(y), pb.log_loss(y, p), pds.query_log_loss(y, p), "0.75x"),
        (
            "R²",
            forecast.r2("amount"),
            pb.r2_score("amount", "forecast"),
            pds.query_r2("amount", "forecast"),
            "1.5x",
        ),
        (
            "MCC",
            visitor.mcc(y),
            pb.matthews_corrcoef(y, p),
            pds.query_mcc(pl.col(y).cast(pl.UInt32), said),
            "4x",
        ),
        ("average precision", visitor.average_precision(y), pb.average_precision(y, p), None, "3x"),
        (
            "MSE",
            forecast.mse("amount"),
            pb.mse("amount", "forecast"),
            pds.query_l2("amount", "forecast"),
            "0.75x",
        ),
    ]
    for name, ours, bearings, ds, target in rows:
        peers = {"polarbearings": bearings, "polars-ds": ds}
        peers = {peer: grouped(expr) for peer, expr in peers.items() if expr is not None}
        yield Case(f"Grouped {name}", grouped(ours), peers, target)
    alone = Contender(grouped(forecast.r2("amount")).run)
    bundle = grouped(forecast.regression_metrics("amount", n_params=2))
    yield Case("Grouped `regression_metrics`", bundle, {"`r2` alone": alone}, "2 of `r2`")
    steps = data.steps()
    ours = Contender(lambda: steps.select(pe.roc_auc(p, truth=y)), by_keys())
    peer = Contender(lambda: rapidstats.metrics.roc_auc(steps[y], steps[p]), float)
    yield Case("Whole-column AUC", ours, {"rapidstats": peer}, "2.5x")


def shuffled_f1():
    y, p = "visitor", "visitor_probability"
    rows = data.steps().select(*KEYS, y, p).sample(fraction=1, shuffle=True, seed=0)
    connection = duckdb.connect()
    connection.from_arrow(rows.to_arrow()).create("steps")
    query = f"""
    SELECT household, day, 2 * count_if({y} AND {p} >= 0.5) / (count_if({y}) + count_if({p} >= 0.5))
    FROM steps WHERE {y} IS NOT NULL GROUP BY ALL
    """
    ours = Contender(lambda: rows.eval.score(pe.f1(p, truth=y), by=KEYS), by_keys(*KEYS))
    peer = Contender(lambda: connection.sql(query).pl(), by_keys(*KEYS))
    yield Case("`score(f1)`, shuffled rows", ours, {"DuckDB": peer}, "1.2x")


def layouts():
    steps = data.steps().select(*KEYS, "truth", "belief")
    best = steps.with_columns(pl.col("truth").cast(pl.Enum(data.STATES)))

    def score(frame):
        return Contender(lambda: frame.eval.score(data.state_metrics(), by=KEYS))

    for name, change, target in [
        ("shuffled rows", lambda: best.sample(fraction=1, shuffle=True, seed=0), 3),
        ("List belief", lambda: best.with_columns(pl.col("belief").arr.to_list()), 2),
        (
            "Struct belief, String truth",
            lambda: steps.with_columns(pl.col("belief").arr.to_struct(data.STATES)),
            3,
        ),
    ]:
        floor = {"the best layout": score(best)}
        yield Case(
            f"`score(state_metrics)`: {name}", score(change()), floor, f"{target} of the best"
        )


def run(only):
    cases = (case for make in (from_parquet, in_memory, shuffled_f1, layouts) for case in make())
    table("10M rows, 35,000 household-days", cases, only)
