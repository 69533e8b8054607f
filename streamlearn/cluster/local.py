"""The cluster of `--dask local`, which admits only the run that started it."""

import contextlib
import logging
import signal
import tempfile
from collections.abc import Iterator
from typing import Any

from streamlearn.extras import import_extra

_LOOPBACK = "127.0.0.1"
_CONFIG = {
    # Dask's profiler calls `sys._current_frames`, which can deadlock Python 3.11 while a thread starts or ends.
    "distributed.worker.profile.enabled": False,
    # Even with no dashboard, the scheduler and each worker start an HTTP server that asks for no key. It gets no
    # pages, and `dask_setup` stops it.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextlib.contextmanager
def local_cluster(workers: int | None) -> Iterator[Any]:
    """Worker processes, by default one a core. A client needs the cluster's `security` to connect."""
    import_extra("cryptography", "dask", "--dask local")
    import dask.config
    from distributed import LocalCluster

    with (
        dask.config.set(_CONFIG),
        tempfile.TemporaryDirectory(prefix="streamlearn-", ignore_cleanup_errors=True) as folder,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            # TLS in which both ends must hold a key that is made for this cluster, and reaches workers through a pipe.
            security=True,
            # The default is a fixed port on every interface.
            dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False, "local_directory": folder, "preload": [__name__]},
            # Dask has nothing here that it could spill, and would pause a worker whose model is large.
            memory_limit=0,
            local_directory=folder,
            preload=[__name__],
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def dask_setup(server: Any) -> None:
    """Dask calls it as the scheduler or a worker starts, since this module is their `preload`.

    A preload given as text would be imported from the temporary folder that all users share.
    """
    from distributed import Worker

    server.http_server.stop()
    if isinstance(server, Worker):
        # Ctrl-C reaches the whole process group, and it is for the driver to stop the workers.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
