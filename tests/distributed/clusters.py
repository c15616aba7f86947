"""A cluster of worker processes on this machine."""

from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def local_client(**options):
    with (
        LocalCluster(
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
