"""Lay a job out as a Dask graph. Dask schedules it, retries it and shuffles its parcels."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import cloudpickle
import polars as pl
from dask import bag
from dask.delayed import delayed
from distributed import as_completed

from polars_eval.distributed.job import Job
from polars_eval.distributed.pieces import Piece
from polars_eval.support.progress import Progress, reporter

_FAN_IN = 8


def run(client: Any, job: Job, pieces: Sequence[Piece], progress: Progress) -> pl.DataFrame:
    # A task, unlike scattered data, is computed again if its worker is lost.
    shared = delayed(cloudpickle.loads)(cloudpickle.dumps(job))
    parcels = [delayed(Job.read)(shared, piece) for piece in pieces]
    if job.divides:
        merged = _merged(shared, parcels, 2 * _threads(client))
        results = _by_group(job, shared, merged)
        checks = [delayed(Job.confirm)(shared, [delayed(Job.classes)(shared, p) for p in merged])]
    else:
        results = [delayed(list)([delayed(Job.finish)(shared, *_merged(shared, parcels, 1))])]
        checks = []
    # Waiting on the parcels themselves would keep them all in memory.
    receipts = [delayed(bool)(parcel) for parcel in parcels]
    futures = client.compute([*results, *checks, *receipts], optimize_graph=False)
    try:
        with reporter(progress, "Scoring") as report:
            report(0, len(futures))
            ended = as_completed(futures, loop=client.loop)  # type: ignore[no-untyped-call]
            for done, future in enumerate(ended, 1):
                if future.status != "finished":
                    future.result()
                report(done, len(futures))
        frames = [frame for part in client.gather(futures[: len(results)]) for frame in part]
    finally:
        client.cancel(futures)
    result: pl.DataFrame = pl.concat(frames or [pl.DataFrame(schema=job.method.schema)])
    return result.sort(job.by, maintain_order=True) if job.divides else result


def _threads(client: Any) -> int:
    return max(sum(client.nthreads().values()), 1)


def _merged(shared: Any, parcels: list[Any], most: int) -> list[Any]:
    """Merge neighbours, in a tree, until at most `most` parcels are left."""
    while len(parcels) > most:
        size = min(_FAN_IN, -(-len(parcels) // most))
        starts = range(0, len(parcels), size)
        parcels = [delayed(Job.merge)(shared, parcels[at : at + size]) for at in starts]
    return parcels


def _by_group(job: Job, shared: Any, parcels: list[Any]) -> list[Any]:
    """Bring the parts of each `by` group to one worker, and finish it there."""
    buckets: Any = len(parcels)
    if job.arm:
        arms = [delayed(Job.arms)(shared, parcel) for parcel in parcels]
        buckets = delayed(Job.buckets)(shared, arms, buckets)
    parts = [delayed(Job.split)(shared, parcel, at, buckets) for at, parcel in enumerate(parcels)]
    items = bag.from_delayed(parts)  # type: ignore[no-untyped-call]
    partitions = items.groupby(itemgetter(0), shuffle="tasks").to_delayed(optimize_graph=False)
    return [delayed(Job.finish_buckets)(shared, partition) for partition in partitions]
