"""What to read from a frame, and what to tally of it."""

from collections.abc import Iterator, Sequence
from copy import copy

import polars as pl

from polars_eval.expressions.inspection import Found
from polars_eval.expressions.lowering import prepare
from polars_eval.expressions.polars_behaviour import is_rowwise
from polars_eval.scoring.columns import Keys, dtypes_of, is_scalar, planned, schema_of
from polars_eval.scoring.group_inputs import computed_in_groups
from polars_eval.support.errors import Blame
from polars_eval.tallies.plan import Plan


class TallySpec:
    """The keys of the groups, a plan for each metric, and the columns that those read, each once.

    Keys named in `units` cut groups into the parts to resample. An input that looks at other rows,
    such as a `shift`, sees past them: it is computed within the groups of the other keys.
    """

    def __init__(
        self, schema: pl.Schema, keys: Keys, metrics: Sequence[Found], units: Sequence[str] = ()
    ) -> None:
        self.key_schema = schema_of(schema, keys)
        self.columns: dict[str, pl.Expr] = {}
        """The expression of each column, under the name that batches give it."""
        self.keys = [self._add(schema, key) for key in keys]
        self.units = [
            k for k, name in zip(self.keys, self.key_schema, strict=True) if name in units
        ]
        self.plans = [self._plan(schema, metric) for metric in metrics]

    def _add(self, schema: pl.Schema, expr: pl.Expr) -> str:
        if not is_rowwise(expr):  # Perhaps it only waits for types.
            (expr,) = planned(schema, expr)
        name = next((name for name, known in self.columns.items() if known.meta.eq(expr)), None)
        name = name or f"<column {len(self.columns)}>"
        self.columns[name] = expr
        return name

    def _plan(self, schema: pl.Schema, metric: Found) -> Plan:
        call, inputs, _ = metric
        typed = list(zip(inputs, dtypes_of(schema, inputs), strict=True))
        units = [self.columns[key] for key in self.units]
        prepared = prepare(call.inputs, dict(zip(call.roles, typed, strict=True)), units)
        return call.plan([self._add(schema, expr) for expr in prepared.values()], typed)

    @property
    def has_rowwise_keys(self) -> bool:
        return all(is_rowwise(self.columns[key]) for key in self.keys)

    def is_rowwise(self, plan: Plan) -> bool:
        """Say whether a plan's inputs are the same batch by batch as group by group."""
        return all(is_rowwise(self.columns[name]) for name in plan.columns)

    def of_plans(self, plans: Sequence[Plan]) -> "TallySpec":
        """Give the same keys with other plans, of columns that this one has."""
        part = copy(self)
        part.plans = list(plans)
        used = {*self.keys, *(name for plan in plans for name in plan.columns)}
        part.columns = {name: expr for name, expr in self.columns.items() if name in used}
        return part

    def rowwise(self) -> "TallySpec":
        """Keep the plans that can read a frame batch by batch."""
        return self.of_plans(list(filter(self.is_rowwise, self.plans)))

    def select(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """Give the keys, and the columns of a spec that is `rowwise`."""
        schema = frame.collect_schema()
        if not all(is_scalar(schema, column) for column in self.columns.values()):
            return frame.select(**self.columns)
        return frame.select(**self.columns, row=pl.int_range(pl.len()))  # To keep the height.

    def by_group(self, frame: pl.LazyFrame) -> Iterator[tuple[list[Plan], pl.DataFrame]]:
        """Give the plans that are not row-wise, with their keys and columns. These hold rows."""
        others = [plan for plan in self.plans if not self.is_rowwise(plan)]
        keyed = frame.with_columns(**{key: self.columns[key] for key in self.keys})
        groups = [key for key in dict.fromkeys(self.keys) if key not in self.units]
        for plans in sharing_inputs(others):
            columns = {name: self.columns[name] for name in plans[0].columns}
            with Blame(plans[0].name):
                try:
                    rows = computed_in_groups(keyed, groups, self.units, columns)
                except pl.exceptions.ShapeError:
                    plans[0].rows.refuse_length()
            yield plans, rows


def sharing_inputs(plans: Sequence[Plan]) -> list[list[Plan]]:
    """Bring together the plans that read the same columns in the same way."""
    shared: dict[object, list[Plan]] = {}
    for plan in plans:
        shared.setdefault(plan.inputs, []).append(plan)
    return list(shared.values())
