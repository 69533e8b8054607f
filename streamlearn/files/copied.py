"""A pipe's bytes in a temporary file, for a job that reads its input more than once."""

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from streamlearn.errors import writing
from streamlearn.files.sources import Source, reading

_BLOCK_BYTES = 2**20


class CopiedPipe(Source):
    """A pipe that can be opened again and again. It still has no size, since a later run may get other bytes."""

    def __init__(self, pipe: Source, files: contextlib.ExitStack) -> None:
        """This reads the pipe to its end. `files` keeps the copy open."""
        super().__init__(pipe.path)
        name = f"a copy of {pipe.name} in {tempfile.gettempdir()} (set TMPDIR, or give a file)"
        with reading(pipe.path), pipe._open_raw() as raw, writing(name):
            self._copy = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            for block in _blocks(raw, pipe.path):
                self._copy.write(block)
            self._copy.flush()

    @contextlib.contextmanager
    def _open_raw(self) -> Iterator[io.RawIOBase]:
        with _Cursor(self._copy.fileno()) as raw:
            yield raw


def _blocks(raw: io.RawIOBase, path: str) -> Iterator[memoryview]:
    buffer = memoryview(bytearray(_BLOCK_BYTES))
    with reading(path):
        while count := raw.readinto(buffer):
            yield buffer[:count]


class _Cursor(io.RawIOBase):
    """Reads an open file from its start, whatever other readers of it do."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        starts = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: os.fstat(self._descriptor).st_size}
        self._position = starts[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count
