"""One stream of batches from any number of files, with the same rows whatever the threads and the block size."""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, counted
from streamlearn.files.sources import Span
from streamlearn.readers.parallel import in_order
from streamlearn.readers.piece import Piece, Request, Tasks, UnreadableError

MOST_WARNINGS = 5
_log = logging.getLogger(__name__)


class Part(NamedTuple):
    """A file of the input. Its size is None if it is unknown."""

    name: str
    size: int | None
    tasks: Tasks


@dataclass
class Counts:
    """How much of an input has been read."""

    name: str
    rows: int = 0  # without the skipped ones
    skipped: int = 0
    empty_rows: int = 0
    held_out: int = 0  # of the labelled ones, to judge the passes
    share_read: float | None = None  # None where the input's size is unknown

    def warn_of_totals(self) -> None:
        """Say what was passed over, once the input has ended."""
        if self.skipped:
            _log.warning(f"skipped {counted(self.skipped, 'bad row')}")
        if self.empty_rows:
            _log.warning(f"{self.empty_rows:,} of the lines held only delimiters, and did not count as rows")


class BadRow(NamedTuple):
    """The message of a warning, in parts, so that a share's line numbers can be put right."""

    file: int
    name: str
    unit: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"skipped {self.name}, {self.unit} {self.line}: {self.cause}"


class Stream:
    """An input's batches, to be iterated once. It raises a DataError at the first bad row that may not be skipped."""

    def __init__(
        self, name: str, parts: Sequence[Part], request: Request, span: Span | None = None, *, is_small: bool = False
    ) -> None:
        """With a `span`, someone else reports the totals. A small input is parsed without threads."""
        self._parts = parts
        self._request = request
        self._reading = request.reading
        self._is_small = is_small
        self._is_share = span is not None
        self._span = span or Span()
        sizes = [part.size for part in parts]
        self._total_bytes = 0 if None in sizes else sum(filter(None, sizes))
        self.counts = Counts(name, share_read=0.0 if self._total_bytes else None)
        self.file = 0  # the number of the file that the latest batch is from
        self.last_lines = 0  # of the last file that has ended
        self._bytes_before = 0
        self._lines_before = self._span.lines_before

    def __iter__(self) -> Iterator[Batch]:
        tasks = self._all_tasks(contextvars.copy_context())
        results = (task() for task in tasks) if self._is_small else in_order(tasks, self._reading.parsers)
        latest: Piece | None = None
        try:
            for result in results:
                if isinstance(result, Piece):
                    if latest:
                        # A piece and its batch refer to each other, and would wait for the garbage collector.
                        del latest.batch
                    latest = result
                    yield from self._screen(result)
                self._advance(result)
        except UnreadableError as error:
            raise error.placed(self._parts[self.file].name, self._lines_before) from None
        self._request.release()
        if not self._is_share:
            self.counts.warn_of_totals()

    def _all_tasks(self, context: contextvars.Context) -> Generator[Callable[[], Piece | int | None], None, None]:
        """None follows each file's last result. The context shows which of a worker's tasks a warning is from."""
        for part in self._parts:
            with contextlib.closing(part.tasks):
                while task := context.run(next, part.tasks, None):
                    yield task
            yield lambda: None

    def _advance(self, result: Piece | int | None) -> None:
        if result is not None:
            self._lines_before += result if isinstance(result, int) else result.line_count
            return
        self._bytes_before += self._parts[self.file].size or 0
        self.last_lines = self._lines_before
        self._lines_before = 0
        self.file += 1

    def _screen(self, piece: Piece) -> Iterator[Batch]:
        """The piece's rows up to the first bad one that is one too many."""
        batch = piece.batch
        counts = self.counts
        limit = self._reading.skip_bad
        np.add(batch.lines, self._lines_before, out=batch.lines)
        if self._total_bytes:
            counts.share_read = min((self._bytes_before + piece.file_position) / self._total_bytes, 1)
        bad = np.flatnonzero(piece.faults)
        allowed = limit - self._span.skipped_before - counts.skipped
        reported = min(allowed, max(MOST_WARNINGS - counts.skipped, 0))
        for row in bad[:reported]:
            _log.warning(BadRow(self.file, piece.name, piece.unit, batch.lines[row], piece.explain(row)))
        stop = int(bad[allowed]) if len(bad) > allowed else batch.rows
        skipped = min(len(bad), allowed)
        counts.rows += stop - skipped
        counts.skipped += skipped
        counts.empty_rows += piece.empty_rows
        if stop:
            yield batch.slice(0, stop)
        if stop < batch.rows:
            way_out = f"That is more than --skip-bad {limit} allows" if limit else "--skip-bad N skips up to N bad rows"
            raise DataError(f"{batch.place(stop)}: {piece.explain(stop)}\n{way_out}.")
        if piece.fatal:
            raise piece.fatal
