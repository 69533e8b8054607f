"""Cuts a stream of text into blocks of whole lines, in buffers that are used again and again."""

import contextlib
import fcntl
import io
import itertools
import os
import select
import stat
from collections.abc import Iterator
from typing import NamedTuple, cast

from streamlearn.batch import SLACK
from streamlearn.errors import DataError
from streamlearn.readers.sources import open_source

BLOCK_BYTES = 2**20
MAX_LINE_BYTES = 2**24
# A writer that has sent this much is busy, not waiting for an answer, so a short wait for more is worth it.
_BUSY_BYTES, _BUSY_WAIT_SECONDS = 2**14, 0.005


class Block(NamedTuple):
    """buffer[:size] is whole lines, each ending in LF. SLACK bytes follow, none of them a delimiter."""

    buffer: bytearray
    size: int
    file_position: int  # how much of the file, as stored, has been read; 0 for a pipe


class LineTooLongError(DataError):
    """The line after the last block has no end within MAX_LINE_BYTES."""

    def __init__(self, start: bytes) -> None:
        self.start = start


class BlockReader:
    """A block's buffer is overwritten when `buffers` more blocks have been read."""

    def __init__(self, buffers: int, block_bytes: int = BLOCK_BYTES) -> None:
        self._block_bytes = block_bytes
        self._buffers = [bytearray() for _ in range(buffers)]
        self._turns = itertools.cycle(range(buffers))

    def read(self, path: str) -> Iterator[Block]:
        """A pipe's lines are passed on as soon as its writer pauses."""
        with open_source(path) as (opened, file):
            stream = cast(io.BufferedIOBase, opened)
            live = None if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else select.poll()
            if live:
                live.register(file, select.POLLIN)
                with contextlib.suppress(OSError, AttributeError):
                    fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, BLOCK_BYTES)
            # Sniffing the compression left bytes in the stream's buffer, and `readinto1` would wait for more.
            rest = stream.read1(BLOCK_BYTES if live else self._block_bytes)
            ended = not rest
            while not ended:
                turn = next(self._turns)
                buffer, filled, ended = self._fill(self._buffers[turn], rest, stream, live)
                self._buffers[turn] = buffer
                size = buffer.rfind(b"\n", 0, filled) + 1
                rest = bytes(buffer[size:filled])
                buffer[size : size + SLACK] = b"x" * SLACK
                yield Block(buffer, size, 0 if live else file.tell())

    def _fill(
        self, buffer: bytearray, start: bytes, stream: io.BufferedIOBase, live: "select.poll | None"
    ) -> tuple[bytearray, int, bool]:
        """Read until there is a block's worth, and at least one whole line. Also says whether the stream ended."""
        filled, room = len(start), len(start) + self._block_bytes
        if len(buffer) <= room + SLACK:
            buffer = bytearray(room + room // 8 + SLACK + 1)
        buffer[:filled] = start
        has_line = b"\n" in start
        while not (has_line and (filled == room or (live and not _more_is_coming(live, filled)))):
            if filled == room:
                if filled > MAX_LINE_BYTES:
                    raise LineTooLongError(bytes(buffer[:1024]))
                room = min(2 * room, MAX_LINE_BYTES + 1)
                buffer = buffer[:filled] + bytes(room - filled + SLACK + 1)
            space = memoryview(buffer)[filled:room]
            count = stream.readinto1(space) if live else stream.readinto(space)
            if not count:
                if filled and buffer[filled - 1] != ord("\n"):
                    buffer[filled] = ord("\n")
                    filled += 1
                return buffer, filled, True
            has_line = has_line or buffer.find(b"\n", filled, filled + count) >= 0
            filled += count
        return buffer, filled, False


def _more_is_coming(pipe: "select.poll", filled: int) -> bool:
    return bool(pipe.poll(1000 * _BUSY_WAIT_SECONDS if filled >= _BUSY_BYTES else 0))
