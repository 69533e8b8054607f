"""A file or a pipe to read, as a stream of bytes."""

import contextlib
import io
import select
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from streamlearn.errors import DataError, StreamlearnError
from streamlearn.files.changes import Watch, stamp_of, watching
from streamlearn.files.compression import SIGNATURE_BYTES, SIGNATURES, decompressed

STDIN = "-"
COMPRESSIONS = tuple(SIGNATURES)


class Source:
    """A file or a pipe. A file is stamped when it is listed, and compared with that when it is read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = display_name(path)
        with reading(path):
            self.stamp = None if path == STDIN else stamp_of(path)

    @property
    def size(self) -> int | None:
        """Its bytes as stored, or None for a pipe."""
        return self.stamp.status.st_size if self.stamp else None

    @contextlib.contextmanager
    def open(self) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
        """The decompressed bytes, and the file underneath them."""
        is_stdin = self.path == STDIN
        with (
            reading(self.path),
            _WholeFile(0 if is_stdin else self.path, closefd=not is_stdin) as raw,
            watching(self.name, raw.fileno(), self.stamp) as raw.watch,
        ):
            file: io.BufferedReader = io.BufferedReader(raw)
            try:
                yield decompressed(file, self.path), file
            except UnicodeError as error:
                raise DataError(f"{self.name} is not in the encoding that --encoding names: {error}") from error


@dataclass(frozen=True)
class Span:
    """The rows of some files from `start` in the first to `stop` in the last, which None leaves open.

    In Parquet these count rows. In text they count bytes, and a line belongs to the span that holds its first byte.
    """

    start: int = 0
    stop: int | None = None
    # For messages and --skip-bad: what came before `start`, in that file and in the whole input.
    lines_before: int = 0
    skipped_before: int = 0


def display_name(path: str) -> str:
    """What messages call a path.

    >>> display_name("-"), display_name("day.vw")
    ('stdin', 'day.vw')
    """
    return "stdin" if path == STDIN else path


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Report a failed read with the file's name."""
    try:
        yield
    except (StreamlearnError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own, with no common base.
        name = getattr(error, "filename", None) or display_name(path)
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({' '.join(str(error).split())})"
        raise DataError(f"can't read {name}: {cause}") from error


class _WholeFile(io.FileIO):
    """A file or a pipe whose `readinto` gives nothing only at the true end."""

    watch: Watch
    _is_started = False

    def readinto(self, buffer: Any) -> int:
        count = added = self._read_some(buffer)
        # A compression is recognized from the first read, and a pipe may deliver its signature in pieces.
        while not self._is_started and added and count < SIGNATURE_BYTES and b"\n" not in bytes(buffer[:count]):
            added = self._read_some(memoryview(buffer)[count:])
            count += added
        self._is_started = True
        self.watch.check()
        return count

    def _read_some(self, buffer: Any) -> int:
        # None is a pause in a non-blocking pipe. The mode is shared with other processes, so it is left alone.
        while (count := super().readinto(buffer)) is None:
            pipe = select.poll()
            pipe.register(self, select.POLLIN)
            pipe.poll()
        return count
