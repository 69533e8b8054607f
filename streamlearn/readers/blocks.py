"""Cuts a stream of text into blocks of whole records, in buffers that are used again and again."""

import contextlib
import fcntl
import io
import os
import select
import stat
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from streamlearn.batch import SLACK
from streamlearn.errors import quote
from streamlearn.files.sources import Source, Span
from streamlearn.readers.formats import Cuts, Reader
from streamlearn.readers.piece import Request, UnreadableError, Workspace

# Text can be cut this often.
GRAIN_BYTES = 2**19
_COMPRESSION_RATIO = 4
_PIPE_BYTES = 2**20
MAX_LINE_BYTES = 2**24
# A writer that has sent this much is busy, not waiting for an answer, so a short wait for more is worth it.
_BUSY_BYTES, _BUSY_WAIT_SECONDS = 2**14, 0.005

# Given a buffer and how much of it is filled, the size of the whole records at its start.
Cutter = Callable[[bytearray, int], int]


class Block(NamedTuple):
    """workspace.text[:size] is whole records, and ends in LF. SLACK bytes follow, none of them a delimiter."""

    workspace: Workspace
    size: int
    file_position: int  # how much of the file, as stored, has been read; 0 for a pipe


def cut_lines(buffer: bytearray, filled: int) -> int:
    return buffer.rfind(b"\n", 0, filled) + 1


def line_start(file: io.BufferedReader, offset: int) -> int:
    """Where the first line from this offset on begins. A line past the limit is cut, and its reader refuses it."""
    file.seek(max(offset - 1, 0))
    return offset and offset - 1 + len(file.readline(MAX_LINE_BYTES + 2))


class TextSource:
    """A file or a pipe as UTF-8. A pipe's records are passed on as soon as its writer pauses."""

    def __init__(self, stream: io.BufferedReader, file: io.BufferedReader, encoding: str, block_bytes: int) -> None:
        self._stream, self._file, self._block_bytes = stream, file, block_bytes
        self._decoded = None if encoding == "utf-8" else io.TextIOWrapper(stream, encoding, newline="")
        self._pipe = None if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else select.poll()
        # Sniffing the compression left a pipe's first bytes in the file object's buffer.
        self._rest = stream.read1(_PIPE_BYTES) if self._pipe and not self._decoded else b""
        self._ended, self._bytes_left = False, sys.maxsize
        self.header_bytes = 0  # taken by `read_line`
        if self._pipe:
            self._pipe.register(file, select.POLLIN)
            with contextlib.suppress(OSError, AttributeError):
                fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def read_line(self) -> bytes:
        """The next line with its LF, or nothing at the end."""
        if b"\n" not in self._rest and not self._ended:
            buffer, _, filled = self._fill(bytearray(), cut_lines)
            self._rest = bytes(buffer[:filled])
        line, newline, self._rest = self._rest.partition(b"\n")
        self.header_bytes += len(line + newline)
        return line + newline

    def unread(self, line: bytes) -> None:
        self._rest, self.header_bytes = line + self._rest, self.header_bytes - len(line)

    def narrow(self, span: Span) -> None:
        """Go on with only these lines of a plain UTF-8 file."""
        start = max(line_start(self._file, span.start), self.header_bytes)
        if span.stop is not None:
            self._bytes_left = max(line_start(self._file, span.stop) - start, 0)
        self._file.seek(start)
        self._rest, self._ended = b"", False

    def blocks(self, workspaces: Callable[[], Workspace], cut: Cutter) -> Iterator[Block]:
        while True:
            workspace = workspaces()
            workspace.text, size, filled = self._fill(workspace.text, cut)
            if not size:
                return
            self._rest = bytes(workspace.text[size:filled])
            workspace.text[size : size + SLACK] = b"x" * SLACK
            yield Block(workspace, size, 0 if self._pipe else self._file.tell())

    def _fill(self, buffer: bytearray, cut: Cutter) -> tuple[bytearray, int, int]:
        """Read a block's worth, and at least one whole record. Returns the buffer, its cut, and how much is filled."""
        filled = len(self._rest)
        room = min(max(self._block_bytes, 2 * filled * (b"\n" not in self._rest), filled), MAX_LINE_BYTES + 1)
        if len(buffer) < max(room, filled) + 2 * SLACK:
            buffer = bytearray(max(room, filled) + 2 * SLACK)
        buffer[:filled] = self._rest
        while not self._ended:
            if (filled >= room or self._writer_paused(filled)) and (size := cut(buffer, filled)):
                return buffer, size, filled
            if filled >= room:
                if filled > MAX_LINE_BYTES:
                    cause = "has a quote that is never closed, or " * (b"\n" in buffer[:filled]) + "exceeds the limit"
                    begins = quote(bytes(buffer[:200]))
                    raise UnreadableError(f"the line {cause} of {MAX_LINE_BYTES >> 20} MiB; it begins {begins}")
                room = min(2 * filled, MAX_LINE_BYTES + 1)
                buffer = buffer[:filled] + bytes(room - filled + 2 * SLACK)
            count = self._read_into(memoryview(buffer)[filled:], min(room - filled, self._bytes_left))
            self._bytes_left -= count
            filled, self._ended = filled + count, not count
        if filled and buffer[filled - 1] != ord("\n"):
            buffer[filled] = ord("\n")
            filled += 1
        return buffer, filled, filled

    def _read_into(self, space: memoryview, wanted: int) -> int:
        """Decoding may overshoot by one character."""
        if self._decoded:
            text = self._decoded.read(max(wanted // 4, 1)).encode()
            space[: len(text)] = text
            return len(text)
        if self._pipe and self._stream is self._file:
            # Bytes left in the file object's own buffer would be invisible to `poll`.
            return self._file.raw.readinto(space[:wanted]) or 0
        return self._stream.readinto1(space[:wanted]) if self._pipe else self._stream.readinto(space[:wanted])

    def _writer_paused(self, filled: int) -> bool:
        return bool(self._pipe and not self._pipe.poll(1000 * _BUSY_WAIT_SECONDS if filled >= _BUSY_BYTES else 0))


class TextReader(Reader):
    """The reader of a format in which a line break ends a row."""

    def __init__(self, source: Source, request: Request, resources: contextlib.ExitStack) -> None:
        stream, file = resources.enter_context(source.open())
        self.name = source.name
        self.text = TextSource(stream, file, request.layout.schema.encoding, request.reading.block_bytes)

    @classmethod
    def cuts(cls, source: Source, request: Request) -> Cuts:
        size = source.size or 0
        with source.open() as (stream, file):
            is_compressed = stream is not file
        if is_compressed or request.layout.schema.encoding != "utf-8":
            return Cuts(np.array([0, size]), _COMPRESSION_RATIO if is_compressed else 1)
        return Cuts(np.append(np.arange(0, size, GRAIN_BYTES), size))
