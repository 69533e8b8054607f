"""Tells files apart by their content, from a few reads. docs/nightly.md states the rule.

The samples lie at places that don't depend on a file's size. So a pipe can be sampled as it passes, and a file that has
grown still gives its earlier fingerprint at its earlier size.
"""

import contextlib
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import mmh3

from streamlearn.files.compression import decompressed
from streamlearn.files.partitions import Partitions

START_BYTES = 2**20
SAMPLE_BYTES = 2**14
# Content this short can recur by chance.
TINY_BYTES = 2**11
_OPENING_BYTES = 2**12
_SAMPLE_SPACING = 1.25
_PARQUET_SIGNATURE = b"PAR1"

# Gives so many bytes from an offset.
ReadAt: TypeAlias = Callable[[int, int], bytes]


class Fingerprint(NamedTuple):
    """Hashes of a file's content, after any decompression. One that doesn't apply is 0."""

    whole: int
    start: int  # of the first `START_BYTES` of a longer text
    opening: int  # of the first few rows of a text
    size: int  # 0 too for a long compressed file, which isn't read to its end
    listing: int = 0  # of a remote object's URL, size and time, which spare a later run the requests


def fingerprint(read: ReadAt, size: int, path: str, partitions: Partitions) -> Fingerprint:
    """That of the first `size` bytes of a file as it is stored."""
    stored = read(0, min(size, START_BYTES))
    text = _decompressed_start(stored, path)
    end = read(size - SAMPLE_BYTES, SAMPLE_BYTES) if size > START_BYTES else b""
    if text is None:
        text = stored
        rest = [*(read(at, SAMPLE_BYTES) for at in _sample_places(size)), end]
    elif len(text) <= START_BYTES and not end:
        size, rest = len(text), []
    else:
        # The stored start is left out, since gzip writes a name and a time there. The end has a checksum.
        size, rest = 0, [end or stored[len(stored) // 2 :]]
    text = text[:START_BYTES]
    if 0 < size < TINY_BYTES:
        rest.append(repr(sorted(partitions.items())).encode())
    opening = _opening(text)
    start = digest(text) if opening and len(text) == START_BYTES else 0
    return Fingerprint(digest(b"%d " % size, text, *rest), start, opening, size)


def digest(*parts: bytes) -> int:
    """A 64-bit hash of some bytes."""
    hasher = mmh3.mmh3_x64_128()
    for part in parts:
        hasher.update(part)
    return hasher.utupledigest()[0]


class PipeSamples:
    """Keeps the bytes of a pipe that `fingerprint` will ask for."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = {0: b""}
        self._end = b""
        self._places = _sample_places(2**63)
        self._place, self._wanted = 0, START_BYTES

    def add(self, data: memoryview) -> None:
        """See the pipe's next bytes."""
        while self._place < self.size + len(data):
            self._kept[self._place] += data[max(self._place - self.size, 0) : self._place + self._wanted - self.size]
            if len(self._kept[self._place]) < self._wanted:
                break
            self._place = next(self._places)
            self._wanted = SAMPLE_BYTES
            self._kept[self._place] = b""
        self._end = (self._end + data[-SAMPLE_BYTES:])[-SAMPLE_BYTES:]
        self.size += len(data)

    def read(self, offset: int, count: int) -> bytes:
        """As `ReadAt`."""
        return self._kept.get(offset, self._end)


def _sample_places(size: int) -> Iterator[int]:
    place = START_BYTES
    while place + SAMPLE_BYTES <= size:
        yield place
        place = int(place * _SAMPLE_SPACING)


def _decompressed_start(stored: bytes, path: str) -> bytes | None:
    """None if the file isn't compressed. Likewise if it is damaged, which its reader will report."""
    with contextlib.suppress(Exception):
        file: Any = io.BufferedReader(io.BytesIO(stored))
        stream = decompressed(file, path)
        return None if stream is file else stream.read(START_BYTES + 1)
    return None


def _opening(text: bytes) -> int:
    """Other days may begin alike if rows repeat, as sorted ones do, or in Parquet, which begins with one column."""
    after_header = text.find(b"\n") + 1
    rows = text[after_header : after_header + _OPENING_BYTES]
    lines = rows.split(b"\n")
    is_telling = len(rows) == _OPENING_BYTES and 2 * len(set(lines)) > len(lines)
    return digest(rows) if is_telling and not text.startswith(_PARQUET_SIGNATURE) else 0
