"""One stream of batches from any number of files, with the same rows whatever the threads and the block size."""

import contextlib
import contextvars
import functools
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.readers.blocks import BLOCK_BYTES
from streamlearn.readers.formats import reader_of
from streamlearn.readers.labels import Labels
from streamlearn.readers.parallel import default_threads, in_flight, in_order
from streamlearn.readers.piece import Piece, Request, UnreadableError
from streamlearn.readers.sources import STDIN, InMemory, Source, Span, display_name, stamps_of
from streamlearn.settings import Settings

MOST_WARNINGS = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading(Settings):
    """How one run reads its input. None of it is kept in a model."""

    skip_bad: int = 0
    threads: int = field(default_factory=default_threads)
    block_bytes: int = BLOCK_BYTES
    span: Span | None = None  # for a share of a larger input, whose totals someone else reports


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
    """Iterate once: it gives batches up to the first bad row that may not be skipped, and then raises a DataError."""

    def __init__(
        self,
        sources: Sequence[Source],
        reading: Reading,
        schema: Schema,
        spec: FeatureSpec,
        labels: Labels,
        *,
        named: bool = False,
    ) -> None:
        self.paths = [source.path for source in sources]
        self.rows = self.skipped = self.empty_rows = 0
        self.last_lines = 0  # of the last file that has ended
        self._sources, self._reading = sources, reading
        self._request = Request(schema, spec, labels, named, reading.block_bytes, in_flight(reading.threads))
        self._stamps = stamps_of(self.paths)
        self._sizes = [stamp.status.st_size if stamp else 0 for stamp in self._stamps]
        self._total_bytes = sum(self._sizes) if STDIN not in self.paths else 0
        self._span = reading.span or Span()
        self._file = self._bytes_before = self._bytes_read = 0
        self._lines_before = self._span.lines_before
        self._tasks = self._all_tasks(contextvars.copy_context())

    @property
    def name(self) -> str:
        return display_name(self.paths[0]) + f" and {len(self.paths) - 1:,} more" * (len(self.paths) > 1)

    @property
    def share_read(self) -> float | None:
        """None where the input's size is unknown."""
        return min(self._bytes_read / self._total_bytes, 1) if self._total_bytes else None

    def read_schema(self) -> Schema:
        """The schema with its columns, for which it reads up to the first table's header if need be."""
        with self._placing_errors():
            while (
                self._request.schema.is_table and not self._request.schema.columns and (task := next(self._tasks, None))
            ):
                self._advance(task())
        return self._request.schema

    def __iter__(self) -> Iterator[Batch]:
        with self._placing_errors():
            for result in in_order(self._tasks, self._reading.threads):
                if isinstance(result, Piece):
                    yield from self._screen(result)
                self._advance(result)
        if not self._reading.span:
            self.warn_of_totals()

    def warn_of_totals(self) -> None:
        if self.skipped:
            _log.warning(f"skipped {self.skipped:,} bad row{'s' * (self.skipped > 1)}")
        if self.empty_rows:
            _log.warning(f"{self.empty_rows:,} of the lines held only delimiters, and did not count as rows")

    def _all_tasks(self, context: contextvars.Context) -> Generator[Callable[[], Piece | int | None], None, None]:
        """None follows each file's last result. The context shows which of a worker's tasks a warning is from."""
        for number, source in enumerate(self._sources):
            span = Span(0 if number else self._span.start, None if number < len(self._sources) - 1 else self._span.stop)
            self._request.span = None if span == Span() else span
            self._request.stamp = self._stamps[number]
            path = source.path
            read = path.read if isinstance(path, InMemory) else functools.partial(reader_of(source.format), path)
            with contextlib.closing(read(self._request)) as tasks:
                while task := context.run(next, tasks, None):
                    yield task
            yield lambda: None

    def _advance(self, result: Piece | int | None) -> None:
        if result is None:
            self._bytes_before += self._sizes[self._file]
            self._file, self._lines_before, self.last_lines = self._file + 1, 0, self._lines_before
        else:
            self._lines_before += result if isinstance(result, int) else result.line_count

    @contextlib.contextmanager
    def _placing_errors(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            line = f", line {self._lines_before + error.line}" if error.line else ""
            raise DataError(f"{display_name(self.paths[self._file])}{line}: {error}") from None

    def _screen(self, piece: Piece) -> Iterator[Batch]:
        batch, bad = piece.batch, np.flatnonzero(piece.faults)
        np.add(batch.lines, self._lines_before, out=batch.lines)
        self._bytes_read = self._bytes_before + piece.file_position
        self.empty_rows += piece.empty_rows
        allowed = self._reading.skip_bad - self._span.skipped_before - self.skipped
        for row in bad[: min(allowed, max(MOST_WARNINGS - self.skipped, 0))]:
            _log.warning(BadRow(self._file, display_name(piece.path), piece.unit, batch.lines[row], piece.explain(row)))
        stop = int(bad[allowed]) if len(bad) > allowed else batch.rows
        skipped = min(len(bad), allowed)
        self.rows, self.skipped = self.rows + stop - skipped, self.skipped + skipped
        if stop:
            yield batch.slice(0, stop)
        if stop < batch.rows:
            limit = self._reading.skip_bad
            way_out = f"That is more than --skip-bad {limit} allows" if limit else "--skip-bad N skips up to N bad rows"
            raise DataError(f"{batch.place(stop)}: {piece.explain(stop)}\n{way_out}.")
        if piece.fatal:
            raise piece.fatal
