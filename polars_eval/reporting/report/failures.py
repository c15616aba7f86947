"""Where a model went wrong: its worst units, its worst days, and one of them in detail."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import polars as pl

from polars_eval.reporting import text
from polars_eval.reporting.plot import heat_maps, periods, timelines
from polars_eval.reporting.report import page
from polars_eval.reporting.report.answer import noun
from polars_eval.reporting.report.findings import Findings
from polars_eval.reporting.report.glossary import entry, in_prose
from polars_eval.reporting.report.page import Html
from polars_eval.reporting.report.study import matching
from polars_eval.scoring.tallies import Tallies

_LISTED = 10
_MAPPED_UNITS = 30
_MAPPED_PERIODS = 190


def failures(findings: Findings) -> Iterator[Html]:
    if figures := list(_Failures(findings).figures()):
        whose = f"For {findings.names[findings.focus]}, " if findings.study.has_arms else "Ranked "
        meaning = f"{whose}by {in_prose(findings.lead)}."
        yield page.section("Where it went wrong", meaning, page.figures(figures))


class _Failures:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.study = findings, findings.study
        self.units = self.study.units if self.study.has_units else []
        self.noun, self.score = noun(findings), entry(findings.lead).title
        self.period_noun = "day" if self.study.every is None else "period"

    def figures(self) -> Iterator[Html]:
        findings, study = self.findings, self.study
        units = findings.of_focus(findings.units)
        worst_units = self._ranked(units)
        if worst_units.is_empty():
            return
        unit_keys = units.keys.select(self.units)[worst_units["group"]] if self.units else None
        if unit_keys is not None:
            meaning = f"{min(worst_units.height, _LISTED)} of {worst_units.height:,}, worst first."
            yield self._table(f"Worst {self.noun}s", meaning, units, worst_units)
        if findings.days and study.period:
            days = findings.of_focus(findings.days)
            days = days.take(np.flatnonzero(days.keys[study.period].is_not_null()))
            yield from self._days(days, study.period, unit_keys)
        elif study.at and unit_keys is not None:
            yield self._timeline(unit_keys.head(1), pl.lit(True), f"The worst {self.noun}.")

    def _ranked(self, tallies: Tallies) -> pl.DataFrame:
        return heat_maps.worst_first(self.findings.leading(tallies), self.findings.direction)

    def _days(self, days: Tallies, period: str, units: pl.DataFrame | None) -> Iterator[Html]:
        # A day that a recording only grazes would be the worst by chance.
        unit = days.keys.drop(period).to_struct()
        sizes, n = self.findings.leading(days).with_columns(unit=unit), pl.col("n")
        full = sizes.filter(4 * n >= n.filter(n > 0).median().over("unit"))
        days = days.take(full["group"].to_numpy())
        worst = self._ranked(days)
        if worst.is_empty():
            return
        meaning = "Those with under 25% of the usual rows are left out."
        yield self._table(f"Worst {self.period_noun}s", meaning, days, worst)
        yield self._heat_map(days, period, units)
        keys = days.keys[worst["group"].head(1)]
        known = days.keys[period].unique().sort()
        at = int(known.search_sorted(keys[period]).item())
        around = pl.col(period).is_between(
            known[max(at - 1, 0)], known[min(at + 1, len(known) - 1)]
        )
        meaning = f"Around the worst {self.period_noun}, {text.key(keys[period][0])}."
        yield self._timeline(keys.select(self.units), around, meaning)

    def _table(self, title: str, meaning: str, tallies: Tallies, ranked: pl.DataFrame) -> Html:
        listed = ranked.head(_LISTED)
        keys, columns = tallies.keys[listed["group"]], {}
        if self.units:
            columns[self.noun.capitalize()] = text.keys(keys, self.units)
        if self.study.period in keys.columns:
            columns[self.period_noun.capitalize()] = text.keys(keys, [str(self.study.period)])
        rows = pl.Series([f"{n:,}" for n in listed["n"]])
        frame = pl.DataFrame({**columns, self.score: listed["value"], "Labelled rows": rows})
        return page.table(title, meaning, frame, len(columns))

    def _heat_map(self, days: Tallies, period: str, units: pl.DataFrame | None) -> Html:
        order, meaning = pl.Series(["All"]), "Darker is worse."
        if units is not None:
            shown = units.head(_MAPPED_UNITS)
            order = text.keys(shown, self.units)
            is_shown = days.keys.select(self.units).to_struct().is_in(shown.to_struct().implode())
            days = days.take(np.flatnonzero(is_shown))
            meaning += f" The worst {self.noun}s come first"
            meaning += (
                f": {shown.height} of {units.height:,}." if shown.height < units.height else "."
            )
        days, every = self._few_periods(days, period)
        if every != self.study.every:
            meaning += f" To fit, each cell pools a period of {every}."
        cells = self.findings.leading(days).with_columns(
            period=days.keys[period],
            unit=text.keys(days.keys, self.units) if self.units else pl.lit("All"),
        )
        chart = heat_maps.draw(
            cells.drop_nulls(), order, every, self.findings.direction, self.score, self.noun.title()
        )
        return page.chart(f"{self.score} by {self.period_noun}", meaning, chart, wide=True)

    def _few_periods(self, days: Tallies, period: str) -> tuple[Tallies, periods.Every | None]:
        """Pool days into weeks, months or years, so that the picture does not grow with time."""
        starts, every = days.keys[period], self.study.every
        if starts.n_unique() <= _MAPPED_PERIODS:
            return days, every
        longer: Iterator[periods.Every] = iter(["1d", "1w", "1mo", "1y", "100y"])
        if isinstance(every, int | float):
            longer = (every * 10**power for power in count(1))
        for length in longer:
            pooled = periods.period_of(pl.col(period), starts.dtype, length)
            if days.keys.select(pooled.n_unique()).item() <= _MAPPED_PERIODS:
                break
        return self.findings.pooled_days(days, pooled), length

    def _timeline(self, unit: pl.DataFrame, during: pl.Expr, meaning: str) -> Html:
        """Draw one unit's rows, which is the report's second and last read."""
        study, findings = self.study, self.findings
        rows = study.rows_of(findings.arms[[findings.focus]]).filter(*matching(unit), during)
        steps = timelines.Steps(rows.collect(engine="streaming").lazy(), pl.col(study.at))
        title = "Timeline"
        if self.units:
            title += f" of {self.noun} {text.keys(unit, self.units)[0]}"
        if study.kind == "regression":
            columns = study.predictions[0], study.truth, study.options.get("weight")
            chart = timelines.draw_lines(steps, study.bundle, *columns, title)
            pooled = " Each point is the mean of a short span."
        else:
            chart = timelines.draw_lanes(steps, study.bundle, title, is_part=True)
            meaning += " Wide bars are the truth, and narrow ones the prediction."
            pooled = " Each short span shows its most common pair."
        return page.chart(title, meaning + pooled * steps.is_pooled, chart, wide=True)
