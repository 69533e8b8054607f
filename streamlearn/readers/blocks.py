"""Cuts a stream of text into blocks of whole records, in buffers that are used again and again."""

import contextlib
import fcntl
import io
import os
import re
import select
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.batch import SLACK
from streamlearn.errors import quote
from streamlearn.features.tokens import name_bytes
from streamlearn.files.sources import Source, Span
from streamlearn.readers.formats import Cuts, Reader, Small
from streamlearn.readers.marks import count_lines
from streamlearn.readers.piece import Request, UnreadableError, Workspace

# Text can be cut this often.
GRAIN_BYTES = 2**19
_COMPRESSION_RATIO = 4
_PIPE_BYTES = 2**20
# Enough for most headers, and little beside the time that a small file takes.
_FIRST_BYTES = 2**15
MAX_LINE_BYTES = 2**24
# A writer that has sent this much, and is within a line, is not waiting for an answer. So a short wait is worth it.
_BUSY_BYTES = 2**14
_BUSY_WAIT_SECONDS = 0.005
# After a block's text: its slack, and the values in the longest path's partitions.
_SPARE_BYTES = 4 * SLACK + 2**12
_LINE_END = re.compile(rb"\n|\r.", re.DOTALL)

# Given a buffer and how much of it is filled, the size of the whole records at its start.
Cutter = Callable[[bytearray, int], int]


class Block(NamedTuple):
    """Whole records in workspace.text[:size], which ends in LF. SLACK bytes follow, none of them a delimiter."""

    workspace: Workspace
    size: int
    file_position: int  # how much of the file, as stored, has been read; 0 for a pipe


def cut_lines(buffer: bytearray, filled: int) -> int:
    r"""The size of the whole lines at the start of a buffer.

    >>> cut_lines(bytearray(b"ab\ncd"), 5)
    3
    """
    return buffer.rfind(b"\n", 0, filled) + 1


def with_most_lines(cut: Cutter, most: int) -> Cutter:
    r"""A cutter that takes about this many lines at most, since short lines may stand for rows of many cells.

    >>> with_most_lines(cut_lines, 2)(bytearray(b"a\nb\nc\n" + bytes(SLACK)), 6)
    4
    """

    def cut_sooner(buffer: bytearray, filled: int) -> int:
        text = np.frombuffer(buffer, np.uint8)
        if count_lines(text, filled) <= most:
            return cut(buffer, filled)
        ends = np.flatnonzero(text[:filled] == ord("\n"))
        return cut(buffer, int(ends[most - 1]) + 1) or cut(buffer, filled)

    return cut_sooner


def line_start(file: io.BufferedReader, offset: int) -> int:
    """Where the first line from this offset on begins. A line past the limit is cut, and its reader refuses it."""
    file.seek(max(offset - 1, 0))
    if offset == 0:
        return 0
    return offset - 1 + len(file.readline(MAX_LINE_BYTES + 2))


class TextSource:
    """A file or a pipe as UTF-8. A pipe's records are passed on as soon as its writer pauses."""

    def __init__(self, stream: io.BufferedReader, file: io.BufferedReader, encoding: str, block_bytes: int) -> None:
        self._stream = stream
        self._file = file
        self._block_bytes = block_bytes
        self._decoded = None if encoding == "utf-8" else io.TextIOWrapper(stream, encoding, newline="")
        is_pipe = isinstance(file.raw, io.FileIO) and not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        self._pipe = select.poll() if is_pipe else None
        self.has_lone_returns = False
        # Sniffing the compression left a pipe's first bytes in the file object's buffer.
        self._rest = stream.read1(_PIPE_BYTES) if self._pipe and not self._decoded else b""
        self._ended = False
        self._bytes_left = sys.maxsize
        self.header_bytes = 0  # taken by `read_line`
        if self._pipe:
            self._pipe.register(file, select.POLLIN)
            with contextlib.suppress(OSError, AttributeError):
                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def allow_lone_returns(self) -> None:
        """If the first line ends in CR alone, as a spreadsheet's "CSV (Macintosh)" does, take each CR for an LF."""
        self._read_ahead(lambda buffer, filled: bool(_LINE_END.search(buffer, 0, filled)))
        self.has_lone_returns = _has_lone_returns(self._rest)
        if self.has_lone_returns:
            self._rest = self._rest.replace(b"\r", b"\n")

    def peek(self, size: int) -> bytes:
        """The whole lines in the next `size` bytes, and at least one. They are still to be read."""
        while len(self._rest) < size and not self._ended:
            self._read_ahead(lambda buffer, filled: filled >= size, size)
        if b"\n" not in self._rest:
            self._read_ahead(cut_lines)
        return self._rest[: 1 + max(self._rest.rfind(b"\n", 0, size), self._rest.find(b"\n"))]

    def holds_more(self, size: int) -> bool:
        """Whether anything follows so many bytes that `peek` has given."""
        return not self._ended or len(self._rest) > size

    def read_line(self) -> bytes:
        """The next line with its LF, or nothing at the end."""
        if b"\n" not in self._rest:
            self._read_ahead(cut_lines)
        line, newline, self._rest = self._rest.partition(b"\n")
        self.header_bytes += len(line + newline)
        return line + newline

    def unread(self, line: bytes) -> None:
        """Put back what `read_line` gave."""
        self._rest = line + self._rest
        self.header_bytes -= len(line)

    def narrow(self, span: Span) -> None:
        """Go on with only these lines of a plain UTF-8 file."""
        start = max(line_start(self._file, span.start), self.header_bytes)
        if span.stop is not None:
            self._bytes_left = max(line_start(self._file, span.stop) - start, 0)
        self._file.seek(start)
        self._rest = b""
        self._ended = False

    def blocks(self, workspaces: Callable[[], Workspace], cut: Cutter) -> Iterator[Block]:
        """The rest of the text, with each block in the next of the workspaces."""
        while self._rest or not self._ended:
            workspace = workspaces()
            workspace.text, size, filled = self._fill(workspace.text, cut, self._block_bytes)
            if not size:
                return
            self._rest = bytes(workspace.text[size:filled])
            workspace.text[size : size + SLACK] = b"x" * SLACK
            yield Block(workspace, size, 0 if self._pipe else self._file.tell())

    def _read_ahead(self, is_enough: Cutter, size: int = _FIRST_BYTES) -> None:
        if not self._ended:
            buffer, _, filled = self._fill(bytearray(), is_enough, size)
            self._rest = bytes(buffer[:filled])

    def _fill(self, buffer: bytearray, cut: Cutter, wanted: int) -> tuple[bytearray, int, int]:
        """Read so many bytes, and at least one whole record. Returns the buffer, its cut, and how much is filled."""
        filled = len(self._rest)
        needed = filled if b"\n" in self._rest else 2 * filled
        room = min(max(wanted, needed), MAX_LINE_BYTES + 1)
        if len(buffer) < max(room, filled) + _SPARE_BYTES:
            buffer = bytearray(max(room, filled) + _SPARE_BYTES)
        buffer[:filled] = self._rest
        while not self._ended:
            if filled >= room or self._writer_paused(buffer, filled):
                size = cut(buffer, filled)
                if size:
                    return buffer, size, filled
            if filled >= room:
                if filled > MAX_LINE_BYTES:
                    raise _too_long(buffer[:filled])
                room = min(2 * filled, MAX_LINE_BYTES + 1)
                buffer = buffer[:filled] + bytes(room - filled + _SPARE_BYTES)
            count = self._read_into(memoryview(buffer)[filled:], min(room - filled, self._bytes_left))
            if self.has_lone_returns:
                buffer[filled : filled + count] = buffer[filled : filled + count].replace(b"\r", b"\n")
            self._bytes_left -= count
            self._ended = not count
            filled += count
        if filled and buffer[filled - 1] != ord("\n"):
            buffer[filled] = ord("\n")
            filled += 1
        return buffer, cut(buffer, filled) or filled, filled

    def _read_into(self, space: memoryview, wanted: int) -> int:
        """Read up to `wanted` bytes, and return how many came. Decoding may overshoot by one character."""
        if self._decoded:
            text = self._decoded.read(max(wanted // 4, 1)).encode()
            space[: len(text)] = text
            return len(text)
        if self._pipe and self._stream is self._file:
            # Bytes left in the file object's own buffer would be invisible to `poll`.
            return self._file.raw.readinto(space[:wanted]) or 0
        return self._stream.readinto1(space[:wanted]) if self._pipe else self._stream.readinto(space[:wanted])

    def _writer_paused(self, buffer: bytearray, filled: int) -> bool:
        is_busy = filled >= _BUSY_BYTES and buffer[filled - 1] != ord("\n")
        milliseconds = 1000 * _BUSY_WAIT_SECONDS if is_busy else 0
        return bool(self._pipe and not self._pipe.poll(milliseconds))


def _has_lone_returns(start: bytes) -> bool:
    end = _LINE_END.search(start)
    return bool(end and not end[0].endswith(b"\n"))


def _too_long(record: bytearray) -> UnreadableError:
    cause = f"exceeds the limit of {MAX_LINE_BYTES >> 20} MiB"
    if b"\n" in record:
        cause = f"has a quote that is never closed, or {cause}"
    return UnreadableError(f"the line {cause}; it begins {quote(bytes(record[:200]))}")


def joined_block(files: Sequence[Small], request: Request) -> Block:
    """The texts as one block, with room after it for the values in their paths."""
    workspace = request.workspace()
    text = b"".join(each.content for each in files)
    spare = _SPARE_BYTES + sum(len(name_bytes(each.source.path)) for each in files)
    workspace.text = bytearray(text) + b"x" * spare
    return Block(workspace, len(text), sum(each.source.size or 0 for each in files))


class TextReader(Reader):
    """The reader of a format in which a line break ends a row."""

    allows_lone_returns = False

    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        stream, file = resources.enter_context(source.open())
        self.source, self.name = source, source.name
        self.text = TextSource(stream, file, request.layout.schema.encoding, request.reading.block_bytes)
        if self.allows_lone_returns:
            self.text.allow_lone_returns()

    @classmethod
    def read_small(cls, source: Source, request: Request) -> Small | None:
        most = request.reading.block_bytes // _COMPRESSION_RATIO
        if request.layout.schema.encoding != "utf-8":
            return None
        with source.open() as (stream, file):
            # A read allocates all that it asks for.
            text = stream.read(most if stream is not file else min((source.size or 0) + 1, most))
            if stream.read(1):
                return None
        if _has_lone_returns(text):
            return None
        if text and not text.endswith(b"\n"):
            text += b"\n"
        return Small(source, tuple(source.partitions), text, len(text), text.count(b"\n"))

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        size = source.size or 0
        with source.open() as (stream, file):
            is_compressed = stream is not file
            has_lone_returns = cls.allows_lone_returns and _has_lone_returns(stream.read(_FIRST_BYTES))
        if is_compressed or has_lone_returns or request.layout.schema.encoding != "utf-8":
            return Cuts(np.array([0, size]), _COMPRESSION_RATIO if is_compressed else 1)
        return Cuts(np.append(np.arange(0, size, GRAIN_BYTES), size))
