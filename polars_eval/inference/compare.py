"""Compare models on the same units, with the same draws for each."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import SIGNS
from polars_eval.inference.arithmetic import PLAIN
from polars_eval.inference.bootstrap import result_frame
from polars_eval.inference.dependence import Unit
from polars_eval.inference.differences import describe
from polars_eval.inference.evidence import Evidence
from polars_eval.inference.fairness import can_gain_from_nulls, inner_gainers, labelled_plan
from polars_eval.inference.intervals import Estimand, intervals
from polars_eval.inference.pairing import (
    Contrast,
    Pairs,
    arm_pairs,
    column_contrasts,
    column_pairs,
)
from polars_eval.inference.resampling import ROUNDING, Statistic, subtract
from polars_eval.inference.scores import (
    CellScores,
    ScoreSpec,
    Summary,
    scores_of,
)
from polars_eval.inference.settings import DEFAULT_METHOD, Method, Settings
from polars_eval.inference.units import UnitKeys
from polars_eval.scoring.frames import Frame, checked_schema, run
from polars_eval.scoring.requests import Aggregate, Metrics, resolve, with_keywords
from polars_eval.scoring.tallies import Tallies
from polars_eval.support import options
from polars_eval.support.errors import InputError
from polars_eval.support.types import Array, Column, Columns
from polars_eval.tallies.lots import Lots
from polars_eval.tallies.tally import Draws, Resampler

Missing: TypeAlias = Literal["error", "skip"]

_FIGURES: dict[str, pl.DataType] = {
    **dict.fromkeys(["difference", "ci_low", "ci_high"], pl.Float64()),
    "excludes_zero": pl.Boolean(),
    **dict.fromkeys(["effect_size", "mcse"], pl.Float64()),
    **dict.fromkeys(["better", "worse", "ties", "n_units", "n_unpaired"], pl.Int64()),
}


def compare(
    frame: Frame,
    /,
    *metrics: Metrics,
    reference: object,
    unit: Unit,
    arm: Column | None = None,
    by: Columns | None = None,
    summary: Summary = "pooled",
    strata: Columns | None = None,
    missing: Missing = "error",
    resamples: int = 2000,
    confidence: float = 0.95,
    method: Method = DEFAULT_METHOD,
    seed: int = 0,
    **named: pl.Expr,
) -> Frame:
    """Give each model's difference from a reference, with an interval from paired resamples.

    Parameters
    ----------
    reference
        The model to subtract: a value of `arm`, or the name of a prediction column.
    arm
        The column that says which model a row belongs to. A unit that lacks the arm or the
        reference is left out. Without it, the models are the columns of a prediction such as
        `pl.col("ridge", "forest")`, and a score that a null prediction could improve sees only
        the rows that both the model and the reference predict.
    summary
        `"pooled"` subtracts scores of all drawn rows. `"mean"` and `"median"` summarise the
        units' own differences.
    missing
        Rows of different arms cannot be paired, so a model could gain by withholding its hard
        rows. Unless this is `"skip"`, it is an error if a unit's labelled rows differ between
        arms, or if a null prediction could improve a score.
    frame, *metrics, unit, by, strata, resamples, confidence, method, seed, **named
        As for `bootstrap`.

    Returns
    -------
    DataFrame or LazyFrame
        The `by` columns, `metric`, `arm`, `difference` (arm minus reference), `ci_low`,
        `ci_high` and `excludes_zero`. From the units' own differences: `effect_size` (mean / sd),
        `mcse` (sd / sqrt(n)), and the counts `better`, `worse` (null if the metric has no
        direction) and `ties`. Then `n_units` and `n_unpaired`. The reference has no row.

    Examples
    --------
    >>> df = pl.DataFrame({"home": list("abcd"), "y": 0, "old": [4, 5, 6, 3], "new": [2, 4, 3, 3]})
    >>> result = df.eval.compare(pl.col("old", "new").eval.mae("y"), reference="old", unit="home")
    >>> result.select("metric", "arm", "difference", "better", "worse", "ties").row(0)
    ('mae', 'new', -1.5, 3, 0, 1)
    """
    work = Comparing(
        checked_schema(frame),
        metrics,
        named,
        reference=reference,
        unit=unit,
        arm=arm,
        by=by,
        summary=summary,
        strata=strata,
        missing=missing,
        settings=Settings(resamples, confidence, method, seed),
    )
    return run(work, frame, "compare")


class Comparing:
    """What `compare` will tally, and how it pairs and resamples the tallies."""

    def __init__(
        self,
        schema: pl.Schema,
        metrics: Sequence[Metrics],
        named: Mapping[str, pl.Expr],
        *,
        reference: object,
        unit: Unit,
        arm: Column | None = None,
        by: Columns | None = None,
        summary: Summary = "pooled",
        strata: Columns | None = None,
        missing: Missing = "error",
        settings: Settings,
        among_all: bool = False,
    ) -> None:
        """With `among_all`, compare on the rows and units that every model has."""
        options.one_of("summary", summary, get_args(Summary))
        options.one_of("missing", missing, get_args(Missing))
        self.reference, self.summary, self.missing = reference, summary, missing
        self.settings, self.among_all = settings, among_all
        self.keys = keys = UnitKeys(schema, unit, by, strata, arm)
        given, by_keys = with_keywords(metrics, named), keys.by_columns
        if arm is None:
            self.scores, self.contrasts = column_contrasts(
                schema, given, by_keys, reference, among_all=among_all
            )
        else:
            _check_arm(keys)
            self.scores = scores_of(resolve(schema, metrics, named, by_keys))
            self.contrasts = [Contrast(each.name, at, at) for at, each in enumerate(self.scores)]
            if missing == "error":  # These are in no contrast, and only count withheld rows.
                for _, expr in given:
                    self.scores += inner_gainers(schema, expr, by_keys)
        self.sides = np.array([(each.score, each.reference) for each in self.contrasts]).T
        self.what = ScoreSpec(schema, keys, self.scores)
        self.spec = self.what.spec
        is_checked = arm is not None and missing == "error"
        metrics_given = (plan for plan in self.what.plans.values() if plan.name != PLAIN.name)
        self.labelled = list(map(labelled_plan, metrics_given)) if is_checked else []
        self.spec.plans += self.labelled
        self.untallied: Sequence[Aggregate] = self.what.untallied
        models = keys.schema[keys.arm[0]] if keys.arm else pl.String()
        self.schema = keys.result_schema({"metric": pl.String(), "arm": models, **_FIGURES})

    def finish(self, tallies: Tallies, frame: pl.LazyFrame | None = None) -> pl.DataFrame:
        """Compare on the tallies of `spec`. The frame is read only for what is `untallied`."""
        cells = CellScores(self.what, tallies, frame)
        if self.keys.arm:
            pairs = arm_pairs(self.keys, tallies.keys, self.reference, among_all=self.among_all)
            self._refuse_other_rows(tallies, pairs)
            self._refuse_withheld(cells, pairs)
        else:
            pairs = column_pairs(self.keys, tallies.keys)
        first, second = self._paired(cells.each(), pairs)
        differences = subtract(first, second)
        found = intervals(pairs.samples, self._estimand(cells, pairs, differences), self.settings)
        rounding = ROUNDING * np.maximum(abs(first), abs(second))
        figures = describe(pairs.samples, differences, rounding, found)
        figures |= self._counts(pairs, differences)
        return self._result(tallies.keys, pairs, figures)

    def _paired(self, values: Array, pairs: Pairs) -> Array:
        """Turn `values[cell, score]` into the arm's and the reference's `[unit, contrast]`."""
        return np.asarray(values[pairs.cells[:, :, None], self.sides[:, None, :]])

    def _refuse_other_rows(self, tallies: Tallies, pairs: Pairs) -> None:
        for plan in self.labelled:
            found: Any = tallies.result(plan)
            rows, digests = found["rows"][pairs.cells], found["digest"][pairs.cells]
            if len(differing := np.flatnonzero((rows[0] != rows[1]) | (digests[0] != digests[1]))):
                at, keys = differing[0], tallies.keys
                arm, reference = keys[self.keys.arm[0]].gather(pairs.cells[:, at])
                unit = keys.drop(self.keys.arm).row(pairs.cells[0, at], named=True)
                truths = ", but other truths" if rows[0, at] == rows[1, at] else ""
                raise InputError(
                    f"{plan.name}: the unit {unit} has {rows[0, at]:,.0f} labelled rows in arm "
                    f"{arm!r} and {rows[1, at]:,.0f} in {reference!r}{truths}, so a model could "
                    "gain by the rows that it leaves out. Keep the rows that all arms have, with "
                    'a semi join, or pass `missing="skip"`.'
                )

    def _refuse_withheld(self, cells: CellScores, pairs: Pairs) -> None:
        skips = [can_gain_from_nulls(score) and self.missing == "error" for score in self.scores]
        withheld = (
            (cells.missing > 0) & skips & np.isin(np.arange(cells.shape[0]), pairs.cells)[:, None]
        )
        if withheld.any():
            cell, score = np.argwhere(withheld)[0].tolist()
            arm = cells.tallies.keys[cell, self.keys.arm[0]]
            raise InputError(
                f"{self.scores[score].name}: arm {arm!r} has "
                "null predictions, which can improve this score, so a model could gain by "
                "withholding its hard rows. Fill them, drop those rows from every arm, or pass "
                '`missing="skip"`.'
            )

    def _estimand(self, cells: CellScores, pairs: Pairs, differences: Array) -> Estimand:
        declared = [self.scores[contrast.score].scale for contrast in self.contrasts]
        widths = np.array([scale.range[1] - scale.range[0] for scale in declared], float)
        ranges = np.column_stack([-widths, widths])
        evidence = self._evidence(cells.evidence(), pairs)
        if self.summary != "pooled":
            return Estimand.of_values(differences, self.summary, ranges, evidence)

        def statistic(units: Array, lots: Lots) -> Statistic:
            arm = cells.pooled(pairs.cells[0, units], lots)
            reference = cells.pooled(pairs.cells[1, units], lots) if self.keys.arm else None

            def difference(draws: Draws) -> Array:
                first = arm.draw(draws)
                second = first if reference is None else reference.draw(draws)
                return subtract(first[..., self.sides[0]], second[..., self.sides[1]])

            return Resampler.using(difference, filter(None, [arm, reference]))

        has_rows = np.logical_and(*self._paired(cells.has_rows(), pairs))
        return Estimand(statistic, ranges, has_rows, evidence, cells.sizes[pairs.cells].sum(axis=0))

    def _evidence(self, of_scores: Sequence[Evidence], pairs: Pairs) -> list[Evidence]:
        """Let each difference rest on what both of its sides do."""
        found = []
        for sides in self.sides.T:
            both = [of_scores[score] for score in sides]
            first, second = map(Evidence.take, both, pairs.cells) if self.keys.arm else both
            found.append(first._replace(parts=[*first.parts, *second.parts], is_difference=True))
        return found

    def _counts(self, pairs: Pairs, differences: Array) -> dict[str, Array]:
        signs = np.array([SIGNS[self.what.scales[score].direction] for score in self.sides[0]])
        total, each = pairs.samples.total, np.ones(len(signs), np.int64)
        return {
            "better": total(differences * signs > 0) * abs(signs),
            "worse": total(differences * signs < 0) * abs(signs),
            "ties": total(differences == 0),
            "n_units": np.outer(pairs.samples.sizes, each),
            "n_unpaired": np.outer(pairs.unpaired, each),
        }

    def _result(self, keys: pl.DataFrame, pairs: Pairs, figures: dict[str, Array]) -> pl.DataFrame:
        """Give a row for each sample and contrast, ordered by group, then metric, then arm."""
        sample, contrast = np.indices((len(pairs.groups), len(self.contrasts))).reshape(2, -1)
        metrics, _, _, models = map(pl.Series, zip(*self.contrasts, strict=True))
        labels = self.keys.labels(keys, pairs.groups[sample])
        labels["metric"] = metrics.gather(contrast)
        labels["arm"] = models.gather(contrast) if pairs.arms is None else pairs.arms.gather(sample)
        order = np.lexsort([contrast, pairs.groups[sample]])
        return result_frame(self.schema, labels, figures)[order]


def _check_arm(keys: UnitKeys) -> None:
    if len(keys.arm) != 1:
        raise InputError(f"`arm` must be one column, got {keys.arm}. Join them into one.")
    if keys.are_rows:
        raise InputError(
            "Rows of different arms cannot be paired without a `unit`. Pass the columns that "
            "identify the same case in every arm."
        )
    if keys.arm[0] in (*keys.by, *keys.strata, *keys.unit):
        raise InputError(
            f"{keys.arm[0]!r} is the arm, so no unit could have two arms if it were also in "
            "`unit`, `by` or `strata`. Remove it there."
        )
