"""From the paths that a user names to open streams of bytes."""

import collections
import contextlib
import heapq
import io
import logging
import os
import select
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from streamlearn.errors import DataError, StreamlearnError
from streamlearn.readers.changes import Stamp, Watch, stamp_of, watching
from streamlearn.readers.compression import SIGNATURE_BYTES, SIGNATURES, decompressed

STDIN = "-"
COMPRESSIONS = tuple(SIGNATURES)
_FORMATS = {f".{name}": name for name in ("vw", "libsvm", "csv", "tsv", "parquet")}
_FORMATS |= {".svm": "libsvm", ".svmlight": "libsvm", ".pq": "parquet"}
_log = logging.getLogger(__name__)


class Source(NamedTuple):
    path: str
    format: str


class InMemory(str):
    """Rows that a caller holds. It stands where a path does, and its text is its name in messages."""

    def read(self, request: Any) -> Any:
        """As a format's reader does: from a `piece.Request` to `piece.Tasks`."""
        raise NotImplementedError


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


def expand(inputs: Sequence[str]) -> list[str]:
    """The files to read, in order. A folder stands for everything under it, in name order.

    A file is listed once however many paths lead to it, unless the very same input is given again.
    """
    if any(isinstance(name, InMemory) for name in inputs):
        return list(inputs)
    names = inputs or [STDIN]
    counts = collections.Counter(names)
    files = _files(list(counts))
    for name, count in counts.items():
        if count > 1:
            _log.warning(f"{display_name(name)} is named {count} times, and is read each time")
    return [path for name in names for path in files[name]]


class _Entry(NamedTuple):
    """Entries sort in the order of their claim to a file. Links come last, so a file keeps its own name and place."""

    is_linked: bool
    number: int  # of the input that leads to it
    parts: tuple[str, ...]  # the names on the way from there
    path: str


def _files(names: Sequence[str]) -> dict[str, list[str]]:
    """The files of each input. Folders too are visited once, which ends any loop of links."""
    # Path.is_symlink would raise for a path that can't be reached, outside `reading`.
    waiting = sorted(_Entry(os.path.islink(name), at, (), name) for at, name in enumerate(names))  # noqa: PTH114
    visited: dict[object, _Entry] = {}
    found: list[_Entry] = []
    overlaps: dict[int, int] = {}
    while waiting:
        entry = heapq.heappop(waiting)
        with reading(entry.path):
            status = os.stat(0 if entry.path == STDIN else entry.path)  # noqa: PTH116 (Path takes "" for ".")
            # Some file systems number every file 0.
            first = visited.setdefault((status.st_dev, status.st_ino or os.path.realpath(entry.path)), entry)
            if first.number != entry.number:
                overlaps[entry.number] = first.number
            elif first is entry and stat.S_ISDIR(status.st_mode):
                for child in _children(entry):
                    heapq.heappush(waiting, child)
            elif first is entry:
                found.append(entry)
    files: dict[str, list[str]] = {name: [] for name in names}
    for entry in sorted(found, key=lambda each: each.parts):
        files[names[entry.number]].append(entry.path)
    for number, name in enumerate(names):
        if number in overlaps:
            both = f"{display_name(name)} and {display_name(names[overlaps[number]])}"
            _log.warning(f"{both} lead to the same data, which is read once")
        elif not files[name]:
            raise DataError(f"{name} holds no data files (names that begin with '.' or '_' are passed over)")
    return files


def _children(folder: _Entry) -> Iterator[_Entry]:
    for path in Path(folder.path).iterdir():
        # Hadoop and Spark leave _SUCCESS and .crc files beside the parts.
        if not path.name.startswith((".", "_")):
            yield _Entry(folder.is_linked or path.is_symlink(), folder.number, (*folder.parts, path.name), str(path))


def stamps_of(paths: Sequence[str]) -> list[Stamp | None]:
    """What the files are now, for `open_source` to compare when each one's turn comes."""
    stamps = []
    for path in paths:
        with reading(path):
            stamps.append(None if path == STDIN or isinstance(path, InMemory) else stamp_of(path))
    return stamps


def format_of(path: str, default: str) -> str:
    """By the file's ending, which may stand before that of a compression."""
    endings = [ending for ending in Path(path.lower()).suffixes if ending not in COMPRESSIONS]
    return _FORMATS.get(endings[-1], default) if endings else default


def display_name(path: str) -> str:
    return "stdin" if path == STDIN else path


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Report a failed read with the file's name."""
    try:
        yield
    except (StreamlearnError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own, with no common base.
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({' '.join(str(error).split())})"
        raise DataError(f"can't read {getattr(error, 'filename', None) or display_name(path)}: {cause}") from error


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


@contextlib.contextmanager
def open_source(path: str, listed: Stamp | None = None) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
    """The decompressed bytes, and the file underneath them."""
    with (
        reading(path),
        _WholeFile(0 if path == STDIN else path, closefd=path != STDIN) as raw,
        watching(display_name(path), raw.fileno(), listed) as raw.watch,
    ):
        file: io.BufferedReader = io.BufferedReader(raw)
        try:
            yield decompressed(file, path), file
        except UnicodeError as error:
            raise DataError(f"{display_name(path)} is not in the encoding that --encoding names: {error}") from error
