"""What every job on a cluster does: check its options, cut its input, and gather the shares' results in order."""

import collections
import contextlib
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from streamlearn.cluster.connection import Cluster, connect
from streamlearn.cluster.ledger import Ledger
from streamlearn.cluster.shares import Cutter, Layout, lay_out
from streamlearn.cluster.worker import Report, Share, Work, attempt
from streamlearn.errors import DataError, SettingsError
from streamlearn.jobs.bookmark import stamps
from streamlearn.jobs.setup import Setup
from streamlearn.readers.sources import STDIN, display_name, expand
from streamlearn.readers.stream import Stream
from streamlearn.report.progress import progress

# A share's size doesn't depend on the cluster, so neither does the rounding of the sums.
LEAST_SHARE_BYTES, _MOST_SHARE_BYTES, _USUAL_SHARES = 2**24, 2**30, 256
_TASKS_PER_SLOT = 2
_FILE_OPTIONS = ("model_in", "baseline", "costs")
_log = logging.getLogger(__name__)


class Job:
    def __init__(self, cluster: Cluster, setup: Setup) -> None:
        self.cluster = cluster
        self._options: Mapping[str, Any] = setup.options
        self.layouts: Sequence[Layout] = lay_out(setup, cluster)
        self.work = sum(layout.work for layout in self.layouts)
        whole = max(self.layouts, key=lambda layout: layout.work * (len(layout.cuts) <= 2))
        if len(whole.cuts) <= 2 and whole.work > max(self.work / 2, 4 * LEAST_SHARE_BYTES):
            _log.warning(
                f"{whole.source.path} can't be cut, so one worker reads all of it; "
                "give plain UTF-8 text, Parquet, or many smaller files"
            )

    def ledger(self, stream: Stream, *, warns: bool = True) -> Ledger:
        return Ledger(stream, self._options.get("skip_bad", 0), self.work, warns=warns)

    def submit(self, work: Work, share: Share, *futures: Any, prefer: str | None = None) -> Any:
        """A future of the share's `Report`."""
        return self.cluster.submit(functools.partial(attempt, work, share), *futures, prefer=prefer)

    def run(self, work: Work, share: Share, *futures: Any) -> Report:
        report: Report = self.cluster.result(self.submit(work, share, *futures))
        return report

    def shares(self, *, one_file: bool = False) -> list[Share]:
        size = min(max(self.work / _USUAL_SHARES, LEAST_SHARE_BYTES), _MOST_SHARE_BYTES)
        return list(iter(functools.partial(Cutter(self.layouts).take, size, one_file=one_file), None))

    def values(self, work: Work, shares: Sequence[Share], stream: Stream) -> Iterator[Any]:
        """Each share's value in order, with only a few waiting at a time. The counts go to `stream`."""
        ledger, submitted = self.ledger(stream), 0
        waiting: collections.deque[Any] = collections.deque()
        with progress(ledger) as update:
            for share in shares:
                room = _TASKS_PER_SLOT * (self._options.get("workers") or len(self.cluster.slots()) or 1)
                while submitted < len(shares) and len(waiting) < room:
                    waiting.append(self.submit(work, shares[submitted]))
                    submitted += 1
                report = self.cluster.result(waiting.popleft())
                ledger.enter(share, report, functools.partial(self.run, work))
                yield report.value
                update()
        ledger.close()


@contextlib.contextmanager
def open_job(setup: Setup, other_files: Sequence[str] = ()) -> Iterator[Job]:
    """`other_files` are those that workers read beside the input."""
    paths = [*setup.paths, *other_files]
    before = stamps(paths)
    with connect(setup.options) as cluster:
        yield Job(cluster, setup)
    for path, then, now in zip(paths, before, stamps(paths), strict=True):
        if then != now:
            raise DataError(f"{path} changed while the job ran, so its workers may not have read the same thing")


def require_files(paths: Sequence[str]) -> None:
    """Call it before anything is read from them."""
    for path in expand(paths):
        # These name a different file in each process.
        if path == STDIN or path.startswith(("/dev/fd/", "/dev/std", "/proc/")) or not Path(path).is_file():
            raise SettingsError(f"--dask needs files that its workers can open, and {display_name(path)} is not one")


def files_of(options: Mapping[str, Any]) -> dict[str, str]:
    """The options that name a file for the workers to read, as they need them."""
    if named := {name: options[name] for name in _FILE_OPTIONS if name in options}:
        require_files(list(named.values()))
    return {name: str(Path(path).absolute()) for name, path in named.items()}
