"""A file, a pipe or a remote object to read, as a stream of bytes."""

import contextlib
import errno
import io
import os
import select
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamlearn.errors import DataError, StreamlearnError
from streamlearn.files import remote
from streamlearn.files.changes import Watch, stamp_of, watching
from streamlearn.files.compression import SIGNATURE_BYTES, SIGNATURES, decompressed
from streamlearn.files.fingerprints import (
    SAMPLE_BYTES,
    START_BYTES,
    TINY_BYTES,
    Fingerprint,
    PipeSamples,
    digest,
    fingerprint,
)
from streamlearn.files.partitions import Partitions, partitions_of

STDIN = "-"
COMPRESSIONS = tuple(SIGNATURES)
# A reader of Parquet goes back and forth between its columns.
_REQUEST_BYTES_IN_PARQUET = 2**16


class Source:
    """A file or a pipe. A file is stamped when it is listed, and compared with that when it is read."""

    # Those of its `partitions` that lie below the folder that was named.
    listed_keys: frozenset[str] = frozenset()
    # How much of a column Arrow should ask for at a time.
    buffer_bytes = 2**16
    # The lines to read, where those before have been learned.
    rest: "Span | None" = None
    # That of what was read, where the listing couldn't tell: of a pipe, or of a file that grew meanwhile.
    read_fingerprint: Fingerprint | None = None

    def __init__(self, path: str) -> None:
        self.path = path
        self.name = display_name(path)
        self.partitions: Partitions = partitions_of(path.split("/")[:-1])
        with reading(path):
            self._look()

    @property
    def size(self) -> int | None:
        """Its bytes as stored, or None for a pipe."""
        return self._stamp.status.st_size if self._stamp else None

    @property
    def written(self) -> int | None:
        """When it was last written, which a move to another folder leaves as it is."""
        return self._stamp.status.st_mtime_ns if self._stamp else None

    @property
    def version(self) -> list[int | None]:
        """Numbers that any write changes. A file's change time moves even if its time of writing is set back."""
        more = [self._stamp.status.st_ino, self._stamp.status.st_ctime_ns] if self._stamp else []
        return [self.size, self.written, *more]

    @property
    def listing(self) -> int:
        """As `Fingerprint.listing`."""
        return 0

    def fingerprint(self, size: int | None = None) -> Fingerprint | None:
        """That of the file as it was listed, or of its first bytes. A pipe has none until it has been read."""
        if self.size is None:
            return self.read_fingerprint
        with reading(self.path), open_stored(self.path, SAMPLE_BYTES) as file:

            def read(offset: int, count: int) -> bytes:
                file.seek(offset)
                return file.read(count)

            return fingerprint(read, size or self.size, self.path, self.partitions)._replace(listing=self.listing)

    def start_after(self, size: int) -> None:
        """Have readers pass over the lines that begin in so many first bytes of a plain text."""
        lines = 0
        with self.open() as (_, file):
            for left in range(size, 0, -START_BYTES):
                block = file.read(min(left, START_BYTES))
                lines += block.count(b"\n")
        if not lines and b"\r" in block:
            raise DataError(f"{self.name} has grown, and its lines end in CR alone; give only its new rows")
        self.rest = Span(size, lines_before=lines + (not block.endswith(b"\n")))

    @contextlib.contextmanager
    def open(self) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
        """The decompressed bytes, and the file underneath them."""
        with reading(self.path), self._open_raw() as raw:
            file: io.BufferedReader = io.BufferedReader(raw)
            try:
                yield decompressed(file, self.path), file
            except UnicodeError as error:
                raise DataError(f"{self.name} is not in the encoding that --encoding names: {error}") from error

    @contextlib.contextmanager
    def open_for_arrow(self) -> Iterator[tuple[Any, Callable[[], None]]]:
        """One of Arrow's files, and a check to make between reading from it and using what was read."""
        import pyarrow as pa

        # The file is opened twice because `OSFile.fileno` fails in older releases of pyarrow.
        with (
            reading(self.path),
            open(self.path, "rb") as file,
            pa.OSFile(self.path) as opened,
            watching(self.name, file.fileno(), self._stamp) as watch,
        ):
            yield opened, watch.check

    def _look(self) -> None:
        self._stamp = None if self.path == STDIN else stamp_of(self.path)

    @contextlib.contextmanager
    def _open_raw(self) -> Iterator[io.RawIOBase]:
        is_stdin = self.path == STDIN
        with (
            _WholeFile(0 if is_stdin else self.path, closefd=not is_stdin) as raw,
            watching(self.name, raw.fileno(), self._stamp) as raw.watch,
        ):
            raw.samples = samples = PipeSamples() if self.size is None else None
            yield raw
            # A few rows on a pipe are more likely an event than a file.
            if samples and samples.size >= TINY_BYTES:
                self.read_fingerprint = fingerprint(samples.read, samples.size, self.path, self.partitions)
            elif self.size is not None and raw.tell() > self.size:
                self.read_fingerprint = fingerprint(raw.read_at, raw.tell(), self.path, self.partitions)


class RemoteSource(Source):
    """An object at a URL. Once it has been read, it must still be as it was listed."""

    buffer_bytes = 2**20
    _stamp = None

    def __init__(self, path: str, entry: remote.Entry | None = None) -> None:
        self._listed = entry
        super().__init__(path)

    @property
    def size(self) -> int:
        return self._entry.size

    @property
    def written(self) -> int:
        return self._entry.written

    @property
    def listing(self) -> int:
        # Without a time, an object could be replaced by another of its size unnoticed.
        return digest(repr(self._entry).encode()) if self._entry.written else 0

    @contextlib.contextmanager
    def open_for_arrow(self) -> Iterator[tuple[Any, Callable[[], None]]]:
        import pyarrow as pa

        with reading(self.path), self._open_raw(_REQUEST_BYTES_IN_PARQUET) as raw:
            yield pa.PythonFile(raw, "r"), lambda: None

    def _look(self) -> None:
        self._entry = self._listed or _entry_of(self.path)

    @contextlib.contextmanager
    def _open_raw(self, request_bytes: int = 0) -> Iterator[io.RawIOBase]:
        with remote.Download(self._entry, request_bytes) as raw:
            try:
                yield raw
            except Exception:
                # A change makes an object look damaged, and is the better explanation.
                with contextlib.suppress(OSError):
                    self._require_unchanged()
                raise
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if remote.entry_at(self.path) != self._entry:
            raise DataError(f"{self.name} was replaced or removed during the run; run again once it is complete")


def source_at(path: str) -> Source:
    """The source that a path or a URL names."""
    return RemoteSource(path) if remote.is_url(path) else Source(path)


def open_stored(path: str, request_bytes: int = 0) -> io.BufferedReader:
    """The bytes at a path or a URL, as they are. For `request_bytes`, see `Download`."""
    if remote.is_url(path):
        return io.BufferedReader(remote.Download(_entry_of(path), request_bytes))
    return Path(path).open("rb")


def stored_size(path: str) -> int:
    """The size of the file or the object of this name, or 0 if there is none."""
    if remote.is_url(path):
        entry = remote.entry_at(path)
        return entry.size if entry else 0
    return Path(path).stat().st_size if Path(path).exists() else 0


def _entry_of(url: str) -> remote.Entry:
    entry = remote.entry_at(url)
    if entry is None or entry.is_folder:
        code = errno.EISDIR if entry else errno.ENOENT
        raise OSError(code, os.strerror(code))
    return entry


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
        detail = " ".join(str(error).split())
        may_be_network = remote.is_url(path) and isinstance(error, OSError)
        cause = getattr(error, "strerror", None) or (
            detail if may_be_network else f"it is damaged or cut short ({detail})"
        )
        raise DataError(f"can't read {name}: {cause}") from error


class _WholeFile(io.FileIO):
    """A file or a pipe whose `readinto` gives nothing only at the true end."""

    watch: Watch
    samples: PipeSamples | None = None
    _is_started = False

    def readinto(self, buffer: Any) -> int:
        count = added = self._read_some(buffer)
        # A compression is recognized from the first read, and a pipe may deliver its signature in pieces.
        while not self._is_started and added and count < SIGNATURE_BYTES and b"\n" not in bytes(buffer[:count]):
            added = self._read_some(memoryview(buffer)[count:])
            count += added
        self._is_started = True
        self.watch.check()
        if self.samples:
            self.samples.add(memoryview(buffer)[:count])
        return count

    def read_at(self, offset: int, count: int) -> bytes:
        return os.pread(self.fileno(), count, offset)

    def _read_some(self, buffer: Any) -> int:
        # None is a pause in a non-blocking pipe. The mode is shared with other processes, so it is left alone.
        while (count := super().readinto(buffer)) is None:
            pipe = select.poll()
            pipe.register(self, select.POLLIN)
            pipe.poll()
        return count
