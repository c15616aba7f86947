"""A report's numbers, from one pass over the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_eval.expressions.catalogue import METRICS, Direction
from polars_eval.inference.bootstrap import Bootstrapping
from polars_eval.inference.compare import Comparing, Missing
from polars_eval.inference.fairness import can_gain_from_nulls, labelled_plan
from polars_eval.inference.settings import Settings
from polars_eval.metrics.labels.per_class import confusion_matrix_of
from polars_eval.reporting import tallied, text
from polars_eval.reporting.density import Residuals
from polars_eval.reporting.plot.curves import paths_of
from polars_eval.reporting.report import formulas
from polars_eval.reporting.report.glossary import HEADLINES
from polars_eval.reporting.report.study import Study
from polars_eval.reporting.tallied import Confusions
from polars_eval.reporting.traces import BAND_RESAMPLES, basis_of, traced
from polars_eval.scoring.spec import TallySpec
from polars_eval.scoring.tallies import Tallier, Tallies
from polars_eval.support.caching import once
from polars_eval.support.errors import InputError

MOST_MODELS = 20
_FEW_CLASSES = 16


class Findings:
    """Tallies everything for each model and unit, and just the leading score for each day."""

    def __init__(
        self,
        study: Study,
        extra: Sequence[str],
        reference: object,
        missing: Missing,
        settings: Settings,
    ) -> None:
        self.study, self.settings, self.reference = study, settings, reference
        self.metrics = list(dict.fromkeys([*HEADLINES[study.kind], *extra]))
        self.lead = self.metrics[0]
        self._allows_missing = missing == "skip"
        schema = study.stacked(study.blank()).schema
        named = study.beyond_bundle(study.predictions[0], self.metrics)
        self._headline = Bootstrapping(
            schema, [study.bundle], named, unit=study.unit, by=study.arm, settings=settings
        )
        self._comparing = self._planned_comparison()
        wanted = {
            "lead": formulas.lead(study.kind),
            "counts": formulas.row_counts,
            **formulas.curves(study.kind, study.options.get("bins", 10)),
        }
        spec = self._headline.spec
        self._by_model = self._confusion_spec(schema)
        if self._by_model is None and study.kind != "regression":
            wanted["confusion_matrix"] = confusion_matrix_of
        self.plans = {name: spec.plans[0].beside(each) for name, each in wanted.items()}
        spec.plans += self.plans.values()
        spec.plans += [
            basis_of(self.plans[name], name) for name in wanted if name.endswith("_curve")
        ]
        if self._comparing and not study.is_wide:  # Arms are compared on the same tallies.
            self._comparing.labelled = (
                [] if self._allows_missing else [labelled_plan(spec.plans[0])]
            )
            self._comparing.spec.plans += self._comparing.labelled
            spec.plans += self._comparing.labelled
        self._daily = self._daily_spec(schema)
        self.residuals = self._residuals()
        self._read()

    def _planned_comparison(self) -> Comparing | None:
        study = self.study
        if self.reference is None:
            return None
        if not study.has_arms:
            raise InputError("`reference` needs models: pass `arm`, or several prediction columns.")
        if not (study.is_wide or study.has_units):
            raise InputError("arms are paired by `unit`, so pass that too.")
        prediction = pl.col(study.predictions) if study.is_wide else study.predictions[0]
        return Comparing(
            study.blank().schema,
            [study.bundle_of(prediction)],
            study.beyond_bundle(prediction, self.metrics),
            reference=self.reference,
            unit=study.unit,
            arm=None if study.is_wide else study.arm,
            missing="skip",
            among_all=True,
            settings=self.settings,
        )

    def _daily_spec(self, schema: pl.Schema) -> TallySpec | None:
        study = self.study
        if study.period is None:
            return None
        keys = [study.arm, *(study.units if study.has_units else []), study.period]
        return tallied.spec_beside(schema, study.bundle, keys, formulas.lead(study.kind))

    def _confusion_spec(self, schema: pl.Schema) -> TallySpec | None:
        """Tally confusions apart, unless the classes are few enough for a matrix per unit."""
        study, classes = self.study, self._headline.spec.plans[0].rows.vocabulary
        is_small = classes.closed and len(classes) <= _FEW_CLASSES
        if is_small or study.kind in ("probability", "regression"):
            return None
        return tallied.spec_beside(schema, study.bundle, study.arm, confusion_matrix_of)

    def _residuals(self) -> Residuals | None:
        study, weight = self.study, self.study.options.get("weight")
        if study.kind != "regression":
            return None
        columns = pl.col(study.predictions[0]), pl.col(study.truth)
        return Residuals(*columns, pl.col(weight) if weight else None)

    def _read(self) -> None:
        study, comparing = self.study, self._comparing
        stacked_specs = self._headline.spec, self._daily, self._by_model
        talliers = {spec: Tallier(spec) for spec in stacked_specs if spec}
        # Prediction columns are compared on the rows that they share, which is another tally.
        pairs = Tallier(comparing.spec) if comparing and study.is_wide else None
        for batch in study.batches(self.settings.seed):
            if pairs:
                pairs.add(batch)
            stacked = study.stacked(batch)
            for tallier in talliers.values():
                tallier.add(stacked)
            if self.residuals:
                self.residuals.add(stacked, study.arm)
        self._tallied = {spec: tallier.tallies().confirmed() for spec, tallier in talliers.items()}
        self.units = self._tallied[self._headline.spec]
        self.days = self._tallied[self._daily] if self._daily else None
        self._pairs = pairs.tallies() if pairs else None
        self.models = self.units.regroup([study.arm], list(self.plans.values()))
        self.arms = self.models.keys[study.arm]
        if not len(self.arms):
            raise InputError("the frame has no rows.")
        if self.arms.has_nulls():
            raise InputError(
                f"{study.arm!r} holds null. Give those rows an arm, or filter them out."
            )
        if len(self.arms) > MOST_MODELS:
            raise InputError(
                f"{study.arm!r} has {len(self.arms):,} models, and a report shows at most "
                f"{MOST_MODELS}. Filter the frame or, if these are units, pass them as `unit`."
            )

    @once
    def names(self) -> list[str]:
        """Each model's name, in the order of `arms`."""
        return text.keys(self.models.keys, [self.study.arm]).to_list()

    def name(self, arm: object) -> str:
        return self.names[self.arms.to_list().index(arm)]

    @once
    def focus(self) -> int:
        """The position of the model whose failures are shown: the first but the reference."""
        if self.comparison is None:
            return 0
        return self.arms.to_list().index(self.comparison["arm"][0])

    @once
    def scores(self) -> pl.DataFrame:
        return self._shown(self._headline.finish(self.units))

    def _shown(self, result: pl.DataFrame) -> pl.DataFrame:
        """Keep the report's own scores, in its order."""
        result = result.filter(pl.col("metric").is_in(self.metrics))
        return result.sort(pl.col("metric").cast(pl.Enum(self.metrics)), maintain_order=True)

    @once
    def counts(self) -> pl.DataFrame:
        counts = self.models.scores([self.plans["counts"]])[0].struct.unnest()
        rows = pl.Series("rows", self.models.rows)
        return counts.select(
            self.arms.alias("arm"),
            rows,
            (rows - counts["n"] - counts["n_missing"]).alias("unlabelled"),
            pl.col("n_missing").alias("missing"),
            pl.exclude("n", "n_missing"),
        )

    @once
    def withheld(self) -> list[str]:
        """The scores on which arms cannot fairly be compared, because a null can improve them."""
        if self.study.is_wide or self._allows_missing or not self.counts["missing"].sum():
            return []
        skipping = {score.name for score in self._headline.scores if can_gain_from_nulls(score)}
        return [metric for metric in self.metrics if metric in skipping]

    @once
    def comparison(self) -> pl.DataFrame | None:
        """What `compare` gives, with the `withheld` scores still in it."""
        comparing = self._comparing
        if comparing is None:
            return None
        keys, plans = comparing.spec.key_schema.names(), comparing.spec.plans
        return self._shown(comparing.finish(self._pairs or self.units.regroup(keys, plans)))

    @once
    def fair_comparison(self) -> pl.DataFrame | None:
        if self.comparison is None:
            return None
        return self.comparison.filter(~pl.col("metric").is_in(self.withheld))

    @property
    def confusions(self) -> Confusions:
        if self._by_model is None:
            return Confusions.tallied(self.models, self.plans["confusion_matrix"])
        return Confusions.tallied(self._tallied[self._by_model], self._by_model.plans[0])

    def curve(self, name: str, *, only_focus: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
        plan, keys = self.plans[name], self._headline.keys
        tallies = self.of_focus(self.units) if only_focus else self.units
        settings = Settings(BAND_RESAMPLES, self.settings.confidence, seed=self.settings.seed)
        return traced(tallies, name, plan, keys, paths_of(name, plan.dtype), settings)

    def of_focus(self, tallies: Tallies) -> Tallies:
        return tallies.take(np.flatnonzero(tallies.keys[self.study.arm] == self.arms[[self.focus]]))

    def leading(self, tallies: Tallies) -> pl.DataFrame:
        """Give each group's leading score as `value`, with `n`, and its position as `group`."""
        plan = self.plans["lead"]
        if self._daily and self.study.period in tallies.keys.columns:
            plan = self._daily.plans[0]
        return tallies.scores([plan])[0].struct.unnest().with_row_index("group")

    def pooled_days(self, tallies: Tallies, period: pl.Expr) -> Tallies:
        """Pool days into the longer periods that an expression gives."""
        assert self._daily is not None
        longer = replace(tallies, keys=tallies.keys.with_columns(period))
        return longer.regroup(tallies.keys.columns, self._daily.plans)

    @property
    def direction(self) -> Direction:
        return METRICS[self.lead].scale.direction
