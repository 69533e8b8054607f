"""What every job on a cluster does: cut its input, and gather the shares' results in order."""

import collections
import contextlib
import functools
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from streamlearn.cluster.connection import Cluster, connect
from streamlearn.cluster.ledger import Ledger
from streamlearn.cluster.shares import Cutter, cut_files
from streamlearn.cluster.worker import Report, Share, Work, attempt
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.layout import Layout
from streamlearn.files.sources import Source, source_at
from streamlearn.jobs.bookmark import stamps
from streamlearn.readers.rows import Files
from streamlearn.report.progress import progress
from streamlearn.settings.input import Reading

# A share's size doesn't depend on the cluster, so neither does the rounding of the sums.
LEAST_SHARE_BYTES, _MOST_SHARE_BYTES, _USUAL_SHARES = 2**24, 2**30, 256
_TASKS_PER_SLOT = 2
_log = logging.getLogger(__name__)


class Dask(NamedTuple):
    """What --dask and --workers say."""

    address: str
    workers: int | None = None


class Job:
    """An input that is cut up, and the cluster that reads it."""

    def __init__(self, cluster: Cluster, workers: int | None, rows: Files, layout: Layout, reading: Reading) -> None:
        self.cluster = cluster
        self.workers = workers
        self._rows = rows
        self._reading = reading
        self.files = cut_files(rows, layout, cluster)
        self._work = sum(file.work for file in self.files)
        for file in self.files:
            if file.is_whole and file.work > max(self._work / 2, 4 * LEAST_SHARE_BYTES):
                _log.warning(
                    f"{file.source.name} can't be cut, so one worker reads all of it; "
                    "give plain UTF-8 text, Parquet, or many smaller files"
                )

    def ledger(self, *, warns: bool = True) -> Ledger:
        """A ledger for one pass."""
        return Ledger(self._rows, self._reading.skip_bad, self._work, warns=warns)

    def submit(self, work: Work, share: Share, *futures: Any, prefer: str | None = None) -> Any:
        """A future of the share's `Report`."""
        return self.cluster.submit(functools.partial(attempt, work, share), *futures, prefer=prefer)

    def run(self, work: Work, share: Share, *futures: Any) -> Report:
        """Wait for the share's report."""
        report: Report = self.cluster.result(self.submit(work, share, *futures))
        return report

    def values(self, work: Work, ledger: Ledger, *, one_file: bool = False) -> Iterator[Any]:
        """Each share's value in order, with only a few waiting at a time. With `one_file`, no share spans two."""
        size = min(max(self._work / _USUAL_SHARES, LEAST_SHARE_BYTES), _MOST_SHARE_BYTES)
        cutter = Cutter(self.files)
        shares = list(iter(lambda: cutter.take(size, one_file=one_file), None))
        unsent = collections.deque(shares)
        waiting: collections.deque[Any] = collections.deque()
        with progress(ledger.counts) as update:
            for share in shares:
                room = _TASKS_PER_SLOT * (self.workers or len(self.cluster.slots()) or 1)
                while unsent and len(waiting) < room:
                    waiting.append(self.submit(work, unsent.popleft()))
                report = self.cluster.result(waiting.popleft())
                ledger.enter(share, report, functools.partial(self.run, work))
                yield report.value
                update()
        ledger.close()


@contextlib.contextmanager
def open_job(dask: Dask, rows: Files, layout: Layout, reading: Reading) -> Iterator[Job]:
    """Connect, and afterwards check that the input is as it was."""
    with connect(*dask) as cluster:
        yield Job(cluster, dask.workers, rows, layout, reading)
    for source in rows.sources:
        if stamps([source]) != stamps([source_at(source.path)]):
            raise DataError(f"{source.name} changed while the job ran, so its workers may not have read the same thing")


def require_files(sources: Sequence[Source]) -> None:
    """Refuse what only this process can read. Call it before anything is read from them."""
    for source in sources:
        # These name a different file in each process.
        if source.size is None or source.path.startswith(("/dev/fd/", "/dev/std", "/proc/")):
            raise SettingsError(f"--dask needs files that its workers can open, and {source.name} is not one")
