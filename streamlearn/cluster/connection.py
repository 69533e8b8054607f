"""Joins a Dask cluster, runs functions on it, and says what its failures mean."""

import contextlib
import functools
import itertools
import logging
import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from streamlearn.build import build_id
from streamlearn.cluster.local import local_cluster
from streamlearn.errors import StreamlearnError, quote
from streamlearn.extras import import_extra

LOCAL = "local"
_SECONDS_BETWEEN_CHECKS = 10
# How long a job waits while there is no worker, in seconds and in words. Workers may be in a batch queue, but a local
# one is restarted at once or never.
_PATIENCE = (24 * 3600, "24 hours")
_LOCAL_PATIENCE = (5 * 60, "5 minutes")
_CONFIG = {
    # Weights travel inside tasks, because the scheduler can hand a task to another worker if one dies, and data that
    # was scattered to a worker would be lost with it.
    "distributed.admin.large-graph-warning-threshold": "1PB",
}
_log = logging.getLogger(__name__)


class ClusterError(StreamlearnError):
    """A cluster that can't be reached, or can't run the job."""


class Cluster:
    """Every function that it runs must be safe to run twice, since a dead worker's tasks go to another."""

    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._has_warned = False

    def slots(self) -> list[str]:
        """A worker's address for each task that can run at once. Neighbours are on different workers."""
        with self._explaining():
            workers = sorted(self._client.nthreads().items())
        turns = itertools.zip_longest(*([name] * count for name, count in workers))
        return [slot for turn in turns for slot in turn if slot]

    def submit(self, function: Callable[..., Any], *futures: Any, prefer: str | None = None) -> Any:
        """A future of the function, called with the futures' values. Dask would search a plain argument for futures."""
        placement = {"workers": [prefer], "allow_other_workers": True} if prefer else {}
        with self._explaining():
            task = functools.partial(_run, build_id(), function)
            return self._client.submit(task, *futures, key=f"streamlearn-{os.urandom(16).hex()}", **placement)

    def publish(self, value: object) -> Any:
        """A future of the value, which is sent to the cluster once. Workers then fetch it from each other."""
        return self.submit(functools.partial(_same, value))

    def result(self, future: Any) -> Any:
        """Wait for a future's value."""
        self.finished({0: future})
        with self._explaining():
            return future.result()

    def finished(self, futures: Mapping[int, Any]) -> list[int]:
        """Wait for at least one, and return the keys of those that are done."""
        from distributed import wait

        last_had_workers = time.monotonic()
        with self._explaining():
            while not any(future.done() for future in futures.values()):
                try:
                    with self._client.as_current():
                        wait(list(futures.values()), _SECONDS_BETWEEN_CHECKS, "FIRST_COMPLETED")
                except TimeoutError:
                    if self.slots():
                        last_had_workers = time.monotonic()
                    else:
                        self._report_no_workers(time.monotonic() - last_had_workers)
        return [key for key, future in futures.items() if future.done()]

    def run_everywhere(self, function: Callable[[], None]) -> None:
        """For tidying up, so a worker that is gone doesn't matter."""
        with self._explaining():
            self._client.run(function, on_error="ignore")

    def _report_no_workers(self, seconds: float) -> None:
        limit, in_words = _LOCAL_PATIENCE if self._address == LOCAL else _PATIENCE
        if not self._has_warned:
            self._has_warned = True
            _log.warning(f"the cluster at {self._address} has no workers; waiting up to {in_words} for one to join")
        if seconds > limit:
            raise ClusterError(f"the cluster at {self._address} has had no workers for {in_words}; start some")

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        try:
            yield
        except (StreamlearnError, MemoryError):
            raise
        except KilledWorker:
            raise ClusterError(
                "several workers in turn died on the same rows; see their logs, and whether they have enough memory"
            ) from None
        except (CancelledError, OSError) as error:
            raise ClusterError(f"the connection to the cluster at {self._address} was lost") from error
        except Exception as error:  # Whatever the scheduler or a worker raised.
            raise ClusterError(
                f"the cluster at {self._address} can't run the job: {_cause(error)}\nThe scheduler and every worker "
                f"need streamlearn {build_id()}, and the same versions of Python and Dask as this machine."
            ) from error


@contextlib.contextmanager
def connect(address: str, workers: int | None) -> Iterator[Cluster]:
    """The cluster of --dask. A local one ends with the block; another only drops this job's tasks."""
    distributed = import_extra("distributed", "dask", "--dask")
    import dask.config

    with contextlib.ExitStack() as opened:
        opened.enter_context(dask.config.set(_CONFIG))
        # Dask logs a traceback for events that it recovers from, and we report those that it doesn't.
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            opened.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            target = opened.enter_context(local_cluster(workers)) if address == LOCAL else address
            client = opened.enter_context(distributed.Client(target, set_as_default=False))
        except (OSError, ValueError, RuntimeError, TypeError) as error:
            action = "start a local cluster" if address == LOCAL else f"reach a Dask scheduler at {quote(address, 200)}"
            raise ClusterError(f"can't {action}: {_cause(error)}") from error
        yield Cluster(client, address)


def _run(build: str, function: Callable[..., Any], *values: Any) -> Any:
    """A task, as a worker runs it."""
    worker = f"a worker on {socket.gethostname()}"
    if build != build_id():
        raise ClusterError(
            f"{worker} has streamlearn {build_id()}, and the job needs {build}; "
            "install the same source everywhere, and restart the workers"
        )
    try:
        return function(*values)
    except OSError as error:
        # The driver couldn't tell it from a failure of its own connection.
        raise ClusterError(f"{worker} failed: {_cause(error)}") from error


def _same(value: object) -> object:
    return value


def _cause(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
