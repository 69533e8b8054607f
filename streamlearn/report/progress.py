"""Progress on stderr: a bar on a terminal, and plain lines in a log."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator

from streamlearn.readers.stream import Counts

_FIRST_LINE_ROWS = 10_000
_LONGEST_SILENCE_SECONDS = 60
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def progress(counts: Counts, status: Callable[[], str] = str, *, lines: bool = True) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each batch. `status` adds the job's own figures.

    Without `lines`, a log gets only the line a minute.
    """
    if not _log.isEnabledFor(logging.INFO):
        yield lambda: None
    elif sys.stderr.isatty():
        with _bar(counts, status) as update:
            yield update
    else:
        yield _Lines(counts, status, _FIRST_LINE_ROWS if lines else math.inf).update


@contextlib.contextmanager
def _bar(counts: Counts, status: Callable[[], str]) -> Iterator[Callable[[], None]]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    sized = counts.share_read is not None
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]" if sized else "{desc} [{elapsed}]"
    with (
        tqdm(total=1 if sized else None, bar_format=layout, leave=False, delay=0.3, miniters=0) as bar,
        logging_redirect_tqdm([logging.getLogger("streamlearn")]),
    ):

        def update() -> None:
            bar.set_description_str(_describe(counts, status), refresh=False)
            bar.update((counts.share_read or counts.rows) - bar.n)

        yield update


class _Lines:
    """A line each time the rows double, and at least one a minute while rows arrive."""

    def __init__(self, counts: Counts, status: Callable[[], str], first_rows: float) -> None:
        self._counts = counts
        self._status = status
        self._started = self._printed = time.monotonic()
        self._next_rows = first_rows

    def update(self) -> None:
        now = time.monotonic()
        counts = self._counts
        if counts.rows >= self._next_rows or now - self._printed >= _LONGEST_SILENCE_SECONDS:
            self._printed = now
            self._next_rows = 2 * counts.rows
            share = f", {counts.share_read:.0%}" if counts.share_read is not None else ""
            _log.info(f"{_describe(counts, self._status)} ({now - self._started:.1f} s{share})")


def _describe(counts: Counts, status: Callable[[], str]) -> str:
    return ", ".join(filter(None, (f"{counts.rows:,} rows", status())))
