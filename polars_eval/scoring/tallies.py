"""The tallies of a frame's groups, from which every frame method works."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import polars as pl

from polars_eval import kernels
from polars_eval.inputs.rows import Inputs
from polars_eval.scoring.keys import KeyIndex
from polars_eval.scoring.spec import TallySpec, sharing_inputs
from polars_eval.support import limits
from polars_eval.support.batches import frame_batches, is_one_batch
from polars_eval.support.threads import run_all, thread_count
from polars_eval.support.types import Array
from polars_eval.tallies.groups import Result
from polars_eval.tallies.plan import Plan
from polars_eval.tallies.store import TallyStore
from polars_eval.tallies.tally import Runs, Values


@dataclass(frozen=True)
class Tallies:
    """Each group's keys, in sorted order, and its tallies. It pickles, and it merges."""

    keys: pl.DataFrame
    rows: Array
    """The number of rows in each group, scored or not."""
    stores: dict[Inputs, TallyStore]

    @staticmethod
    def of(frame: pl.DataFrame | pl.LazyFrame, spec: TallySpec) -> "Tallies":
        """Read a frame. Memory follows the groups, unless a metric or an input holds rows."""
        tallier = Tallier(spec)
        tallier.add(frame)
        return tallier.tallies()

    @staticmethod
    def merged(parts: Iterable["Tallies"], keys: pl.Schema, plans: Sequence[Plan]) -> "Tallies":
        """Pool the tallies of some plans, by all of their keys or by some of them."""
        pooled = _Running(keys, plans)
        for part in parts:
            pooled.merge(part)
        return pooled.settled()

    def regroup(self, keys: Sequence[str], plans: Sequence[Plan]) -> "Tallies":
        """Pool the groups by some of their keys."""
        return self.merged([self], self.keys.select(keys).schema, plans)

    def take(self, groups: Array) -> "Tallies":
        """Pick some groups by position."""
        stores = {inputs: store.take(groups) for inputs, store in self.stores.items()}
        keys = self.keys[groups] if self.keys.width else self.keys
        return Tallies(keys, self.rows[groups], stores)

    def confirmed(self) -> "Tallies":
        """Refuse options that fit none of the classes. Only a whole frame's tallies can tell."""
        for store in self.stores.values():
            store.confirm()
        return self

    def sizes(self) -> Array:
        """Count the numbers kept for each group."""
        return sum((store.sizes() for store in self.stores.values()), np.zeros_like(self.rows))

    def result(self, plan: Plan) -> Result:
        """Run a plan's formula on all groups at once, and give its arrays as they are."""
        store = self.stores[plan.inputs]
        values = Values(store.states.__getitem__)
        return plan.evaluate(store.vocabulary, store.groups, values.__getitem__)

    def scores(self, plans: Sequence[Plan]) -> list[pl.Series]:
        """Finish each plan, giving a value per group."""
        finished: dict[Plan, pl.Series] = {}
        for alike in sharing_inputs(plans):
            finished.update(zip(alike, self.stores[alike[0].inputs].finish(alike), strict=True))
        return [finished[plan] for plan in plans]


class Tallier:
    """Tallies frames one after another. Each thread keeps its own tallies, merged at the end."""

    def __init__(self, spec: TallySpec) -> None:
        self._spec = spec
        self._shared, self._lock = self._start(), Lock()
        self._of_thread: dict[int, _Running] = {}

    def _start(self) -> "_Running":
        return _Running(self._spec.key_schema, self._spec.plans)

    def add(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        rowwise = self._spec.rowwise()
        self._add(_pieces(frame, rowwise), rowwise.plans, are_rows=True)
        if len(rowwise.plans) < len(self._spec.plans):
            for plans, values in self._spec.by_group(frame.lazy()):
                self._add([values], plans, are_rows=False)

    def _add(self, pieces: Iterable[pl.DataFrame], plans: Sequence[Plan], are_rows: bool) -> None:
        threads, inputs = thread_count(), {plan.inputs: None for plan in plans}

        def add_batch(task: tuple[int, pl.DataFrame]) -> None:
            thread, columns = task[0] % threads, task[1].to_dict()
            running = self._of_thread[thread] = self._of_thread.get(thread) or self._start()
            runs = running.runs([columns[key] for key in self._spec.keys], task[1].height)
            if are_rows:
                kernels.tallies.count_rows(running.rows, runs.offsets, runs.slots)
            for store in map(running.stores.__getitem__, inputs):
                store.add(store.read(columns), runs, running.groups)
            # In shuffled rows each thread meets every group, which would multiply the memory.
            if threads > 1 and running.cells() > limits.THREAD_CELLS // threads:
                with self._lock:
                    self._shared.merge(self._of_thread.pop(thread))

        run_all(add_batch, enumerate(frame_batches(pieces)))

    def tallies(self) -> Tallies:
        """End the adding."""
        threads = sorted(self._of_thread)
        if threads and not self._shared.rows.any():
            self._shared = self._of_thread.pop(threads.pop(0))
        for thread in threads:
            self._shared.merge(self._of_thread.pop(thread))
        return self._shared.settled()


def _pieces(frame: pl.DataFrame | pl.LazyFrame, spec: TallySpec) -> Iterable[pl.DataFrame]:
    """Give a spec's columns: at once if that copies little, and else as Polars streams them."""
    query = spec.select(frame.lazy())
    are_plain = all(column.meta.is_column() for column in spec.columns.values())
    if isinstance(frame, pl.DataFrame) and (are_plain or is_one_batch(frame.height)):
        return [query.collect(engine="in-memory")]
    return query.collect_batches(engine="streaming")


class _Running:
    """Tallies that are still being added to. Groups are in the order in which they came."""

    def __init__(self, keys: pl.Schema, plans: Sequence[Plan]) -> None:
        self._index = KeyIndex(keys)
        self.stores = {alike[0].inputs: TallyStore(alike) for alike in sharing_inputs(plans)}
        self.rows = np.zeros(1, np.int64)

    @property
    def groups(self) -> int:
        return self._index.groups

    @property
    def keys(self) -> pl.DataFrame:
        return self._index.keys()

    def cells(self) -> int:
        """Count the numbers in the tallies that do not keep rows."""
        states = (state for store in self.stores.values() for state in store.states.values())
        return sum(state.size for state in states if isinstance(state, np.ndarray))

    def runs(self, keys: list[pl.Series], height: int) -> Runs:
        """Find the group of each row, and make room for those that are new."""
        runs = self._index.runs(keys, height)
        if self.groups > len(self.rows):
            self.rows = np.append(self.rows, np.zeros(self.groups, np.int64))
        return runs

    def merge(self, other: "Tallies | _Running") -> None:
        """Add the tallies of other rows: another thread's, another worker's or finer groups'."""
        keys = other.keys
        groups = keys.height if keys.width else len(other.rows)
        if not groups:
            return
        slots = self.runs([keys[name] for name in self._index.names], groups).of_rows
        kernels.tallies.add_sizes(self.rows, slots, other.rows[:groups])
        for inputs in self.stores.keys() & other.stores.keys():
            self.stores[inputs].merge(other.stores[inputs], slots, self.groups)

    def settled(self) -> Tallies:
        keys, order = self._index.sorted()
        for store in self.stores.values():
            store.settle(order)
        return Tallies(keys, self.rows[order], self.stores)
