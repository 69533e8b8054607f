"""One stream of batches from any number of files, with the same rows whatever the threads and the block size."""

import functools
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError
from streamlearn.features.spec import FeatureSpec
from streamlearn.readers.blocks import BLOCK_BYTES, BlockReader
from streamlearn.readers.parallel import default_threads, in_flight, in_order
from streamlearn.readers.piece import Piece, UnreadableError
from streamlearn.readers.sources import STDIN, display_name, expand
from streamlearn.readers.vw import VwFormat
from streamlearn.settings import Settings

_MOST_WARNINGS = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading(Settings):
    """How one run reads its input. None of it is kept in a model."""

    skip_bad: int = 0
    threads: int = field(default_factory=default_threads)
    block_bytes: int = BLOCK_BYTES


class Stream:
    """Iterating gives batches, up to the first bad row that may not be skipped; then it raises a DataError."""

    def __init__(self, inputs: Sequence[str], reading: Reading, spec: FeatureSpec, *, binary_labels: bool) -> None:
        self.paths = expand(inputs)
        self.rows = self.skipped = 0
        self._reading = reading
        slots = in_flight(reading.threads)
        self._format = VwFormat(spec, BlockReader(slots, reading.block_bytes), slots, binary_labels=binary_labels)
        self._sizes = [Path(path).stat().st_size if path != STDIN else 0 for path in self.paths]
        self._total_bytes = sum(self._sizes) if STDIN not in self.paths else 0
        self._bytes_read = 0

    @property
    def name(self) -> str:
        return display_name(self.paths[0]) + f" and {len(self.paths) - 1:,} more" * (len(self.paths) > 1)

    @property
    def share_read(self) -> float | None:
        """None where the input's size is unknown."""
        return min(self._bytes_read / self._total_bytes, 1) if self._total_bytes else None

    def __iter__(self) -> Iterator[Batch]:
        file = lines_before = bytes_before = 0
        try:
            for piece in in_order(self._tasks(), self._reading.threads):
                if piece is None:
                    file, lines_before, bytes_before = file + 1, 0, bytes_before + self._sizes[file]
                    continue
                np.add(piece.batch.lines, lines_before, out=piece.batch.lines)
                lines_before += piece.line_count
                self._bytes_read = bytes_before + piece.file_position
                yield from self._screen(piece)
        except UnreadableError as error:
            raise DataError(f"{display_name(self.paths[file])}, line {lines_before + error.line}: {error}") from None
        if self.skipped:
            _log.warning(f"skipped {self.skipped:,} bad row{'s' * (self.skipped > 1)}")

    def _tasks(self) -> Generator[Callable[[], Piece | None]]:
        """None follows each file's last piece."""
        for path in self.paths:
            yield from self._format.tasks(path)
            yield lambda: None

    def _screen(self, piece: Piece) -> Iterator[Batch]:
        batch, bad = piece.batch, np.flatnonzero(piece.faults)
        allowed = self._reading.skip_bad - self.skipped
        describe = functools.partial(_describe, piece)
        for row in bad[: min(allowed, max(_MOST_WARNINGS - self.skipped, 0))]:
            _log.warning(f"skipped {describe(row)}")
        stop = int(bad[allowed]) if len(bad) > allowed else batch.rows
        skipped = min(len(bad), allowed)
        self.rows, self.skipped = self.rows + stop - skipped, self.skipped + skipped
        if stop:
            yield batch.slice(0, stop)
        if stop < batch.rows:
            limit = self._reading.skip_bad
            way_out = f"That is more than --skip-bad {limit} allows" if limit else "--skip-bad N skips up to N bad rows"
            raise DataError(f"{describe(stop)}\n{way_out}.")


def _describe(piece: Piece, row: int) -> str:
    return f"{piece.batch.place(row)}: {piece.explain(row)}"
