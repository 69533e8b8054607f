"""One stream of batches from any number of files, with the same rows whatever the threads and the block size."""

import contextlib
import contextvars
import functools
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamlearn.batch import FILE_SHIFT, Batch
from streamlearn.errors import DataError, counted, quote_some
from streamlearn.files.sources import Span
from streamlearn.native.primitives import Array
from streamlearn.readers.parallel import in_order
from streamlearn.readers.piece import Piece, Request, Tasks, UnreadableError

MOST_WARNINGS = 5
# A few rows of JSON may well leave a key out.
_ROWS_TO_MISS_A_KEY = 100
_log = logging.getLogger(__name__)


class Part(NamedTuple):
    """A file of the input, or a run of small ones that are joined in one block."""

    names: Sequence[str]
    size: int
    tasks: Tasks
    # The lines in the block up to the end of each file but the last.
    ends: Array = np.zeros(0, np.int64)

    def located(self, lines: Array) -> Array:
        """From the block's lines to entries of `Batch.lines`."""
        files = self.ends.searchsorted(lines)
        located: Array = lines - np.append(0, self.ends)[files] | files << FILE_SHIFT
        return located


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
        self,
        name: str,
        parts: Iterable[Part],
        request: Request,
        size: int = 0,
        span: Span | None = None,
        *,
        is_small: bool = False,
    ) -> None:
        """`size` is in bytes, or 0 if unknown. With a `span`, someone else reports the totals.

        A small input is parsed without threads.
        """
        self._parts = parts
        self._request = request
        self._reading = request.reading
        self._is_small = is_small
        self._is_share = span is not None
        self._span = span or Span()
        self._total_bytes = size
        self._part: Part | None = None
        self.counts = Counts(name, share_read=0.0 if self._total_bytes else None)
        self.file = 0  # the number of the first file in the latest batch
        self.last_lines = 0  # of the last file, once it has ended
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
            raise self._placed(error) from None
        self.last_lines = self._lines_before
        self._request.release()
        if not self._is_share:
            self.counts.warn_of_totals()
            absent = self._request.absent_keys
            if absent and self.counts.rows >= _ROWS_TO_MISS_A_KEY:
                _log.warning(f"no row of {self.counts.name} has the key {quote_some(sorted(absent))}, taken as missing")

    def _all_tasks(self, context: contextvars.Context) -> Generator[Callable[[], Piece | Part | int], None, None]:
        """Each part comes before its results. The context shows which of a worker's tasks a warning is from."""
        parts = iter(self._parts)
        while part := context.run(next, parts, None):
            yield functools.partial(Part._make, part)
            with contextlib.closing(part.tasks):
                while task := context.run(next, part.tasks, None):
                    yield task

    def _advance(self, result: Piece | Part | int) -> None:
        if not isinstance(result, Part):
            self._lines_before += result if isinstance(result, int) else result.line_count
            return
        if self._part:
            self._bytes_before += self._part.size
            self._lines_before = 0
            self.file += len(self._part.names)
        self._part = result

    def _placed(self, error: UnreadableError) -> DataError:
        assert self._part
        file = int(self._part.ends.searchsorted(error.line))
        return error.placed(self._part.names[file], self._lines_before - int(np.append(0, self._part.ends)[file]))

    def _screen(self, piece: Piece) -> Iterator[Batch]:
        """The piece's rows up to the first bad one that is one too many."""
        batch = piece.batch
        counts = self.counts
        limit = self._reading.skip_bad
        piece.comment()
        assert self._part
        piece.names = self._part.names
        if self._part.ends.size:
            batch.lines[:] = self._part.located(batch.lines)
        else:
            np.add(batch.lines, self._lines_before, out=batch.lines)
        if self._total_bytes:
            counts.share_read = min((self._bytes_before + piece.file_position) / self._total_bytes, 1)
        bad = np.flatnonzero(piece.faults != 0)
        allowed = limit - self._span.skipped_before - counts.skipped
        reported = min(allowed, max(MOST_WARNINGS - counts.skipped, 0))
        for row in bad[:reported]:
            file, line = divmod(int(batch.lines[row]), 2**FILE_SHIFT)
            _log.warning(BadRow(self.file + file, piece.names[file], piece.unit, line, piece.explain(row)))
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
