"""Intervals from 2,000 resamples."""

import MLstatkit
import numpy as np
import polars as pl
import rapidstats
from scipy import stats

import polars_eval as pe
from benchmarks import data
from benchmarks.harness import Case, Contender, table

Y, P = "visitor", "visitor_probability"
BRIER = pe.brier(P, truth=Y)
PEER_RESAMPLES = 40


def beside_rapidstats():
    """rapidstats resamples rows, not units, so only the estimates can be compared."""
    frame = data.fleet(100)
    peer = rapidstats.Bootstrap(iterations=PEER_RESAMPLES, method="percentile", seed=0)
    for name, ours, theirs, target in [
        ("Brier", BRIER, peer.brier_loss, "1,000x"),
        ("AUC", pe.roc_auc(P, truth=Y), peer.roc_auc, "500x"),
    ]:
        yield Case(
            f"{name}, 1M rows, 100 households",
            Contender(
                lambda ours=ours: frame.eval.bootstrap(ours, unit="household"),
                lambda result: result["estimate"],
            ),
            {
                f"rapidstats (scaled from {PEER_RESAMPLES})": Contender(
                    lambda theirs=theirs: theirs(frame[Y], frame[P]),
                    lambda result: result[1],
                    2000 / PEER_RESAMPLES,
                )
            },
            target,
            tolerance=2e-3,
        )


def beside_the_estimate():
    scan, state = pl.scan_parquet(data.steps_file()), data.state_metrics()
    ours = Contender(lambda: scan.eval.bootstrap(state, unit="household").collect())
    floor = {"the estimate": Contender(lambda: scan.eval.score(state).collect())}
    yield Case("`state_metrics`, 10M rows from Parquet, 1,000 households", ours, floor, "1.5")


def of_any_metric():
    frame = data.steps().head(1_008_000).with_columns(pair=pl.row_index() // 2)
    p, error = pl.col(P).eval, pl.col("forecast").eval.median_absolute_error("amount")

    def interval(metric, unit="household"):
        return Contender(lambda: frame.eval.bootstrap(x=metric, unit=unit))

    ordered = {
        name: getattr(p, name)(Y) for name in ("average_precision", "max_ks", "lift", "aurc")
    }
    cases = [(f"`{name}`", each, "household") for name, each in ordered.items()]
    cases.append(("`median_absolute_error`", error, "household"))
    for unit in None, "pair":
        cases += [("Brier", BRIER, unit), ("AUC", p.roc_auc(Y), unit)]
    units = {"household": "100 households", None: "`unit=None`", "pair": "500,000 units"}
    for name, metric, unit in cases:
        floor = {"the estimate": Contender(lambda metric=metric: frame.eval.score(metric))}
        yield Case(f"{name}, 1M rows, {units[unit]}", interval(metric, unit), floor, "25")
    for name, metric in [
        ("`recall - fpr`", p.recall(Y) - p.fpr(Y)),
        ("`brier * 100`", BRIER * 100),
        ("A ratio of Polars sums", pl.col("forecast").sum() / pl.col("amount").sum()),
    ]:
        yield Case(
            f"{name}, 1M rows, 100 households",
            interval(metric),
            {"Brier's interval": interval(BRIER)},
            "3",
        )


def beside_delong():
    rows = data.steps().drop_nulls(Y).head(1_000_000)
    rows = rows.select(Y, old=P, new=pl.col(P) + pl.col("forecast") / 100)
    auc, columns = pe.roc_auc(pl.col("old", "new"), truth=Y), [each.to_numpy() for each in rows]
    ours = Contender(
        lambda: rows.eval.compare(auc, reference="old", unit=None),
        lambda found: found["difference"],
    )
    peer = Contender(lambda: MLstatkit.Delong_test(*columns), lambda found: found[5] - found[4])
    yield Case("Paired AUC, 1M independent rows", ours, {"MLstatkit": peer}, "5x")


def _scipy_interval(frame, keys, units, statistic):
    """Sum each unit in Polars, then resample all groups in one vectorised call to SciPy."""
    error = (pl.col(P) - pl.col(Y)) ** 2
    sums = frame.lazy().group_by(keys).agg(loss=error.sum(), rows=pl.len()).sort(keys).collect()
    samples = statistic.samples(
        *(sums[name].to_numpy().astype(float) for name in ("loss", "rows")), units
    )
    found = stats.bootstrap(
        samples,
        statistic.value,
        n_resamples=2000,
        paired=True,
        axis=-1,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    return found.confidence_interval.low


class _Pooled:
    @staticmethod
    def samples(loss, rows, units):
        return loss.reshape(-1, units), rows.reshape(-1, units)

    @staticmethod
    def value(loss, rows, axis):
        return loss.sum(axis) / rows.sum(axis)


class _Difference:
    @staticmethod
    def samples(loss, rows, units):
        return loss[:units], rows[:units], loss[units:], rows[units:]

    @staticmethod
    def value(loss, rows, other_loss, other_rows, axis):
        return _Pooled.value(loss, rows, axis) - _Pooled.value(other_loss, other_rows, axis)


def beside_scipy():
    arms = pe.datasets.households(100, 35, step="10m")
    many = (
        data.fleet(100)
        .head(1500 * 12 * 50)
        .with_columns(site=pl.row_index() // 600, unit=pl.row_index() // 50)
    )
    same = {"method": "percentile"}

    def low(frame):
        return frame["ci_low"]

    def scipy(*arguments):
        return {"SciPy": Contender(lambda: _scipy_interval(*arguments), np.asarray)}

    yield Case(
        "`compare`, 1M rows, 100 households",
        Contender(
            lambda: arms.eval.compare(
                BRIER, arm="config", reference="reduced", unit="household", **same
            ),
            low,
        ),
        scipy(arms, ["config", "household"], 100, _Difference),
        "faster",
    )
    by_site = scipy(many, ["site", "unit"], 12, _Pooled)
    ours = Contender(lambda: many.eval.bootstrap(BRIER, unit="unit", by="site", **same), low)
    yield Case("1,500 `by` groups of 12 units", ours, by_site, "faster")
    expr = BRIER.eval.bootstrap("unit", **same).alias("x")
    ours = Contender(lambda: many.group_by("site").agg(expr).sort("site").unnest("x"), low)
    yield Case("The same as an expression", ours, by_site, "faster")


def run(only):
    makers = beside_rapidstats, beside_the_estimate, of_any_metric, beside_delong, beside_scipy
    table("Intervals, 2,000 resamples", (case for make in makers for case in make()), only)
