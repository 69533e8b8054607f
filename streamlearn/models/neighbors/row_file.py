"""A matrix that grows in a temporary file, so that it may exceed memory."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

from streamlearn.errors import writing
from streamlearn.native.primitives import Array

_CHUNK_CELLS = 2**20


def chunks(matrix: Array, width: int) -> Iterator[Array]:
    """Runs of rows that are small enough to copy at this width."""
    step = max(_CHUNK_CELLS // max(width, 1), 1)
    return (matrix[start : start + step] for start in range(0, len(matrix), step))


class RowFile:
    """Rows of float64, which may widen as they come. The file is only appended to, so earlier maps of it stay true."""

    def __init__(self, first_rows: Array) -> None:
        """The first rows are copied only once others follow."""
        self._first_rows = first_rows
        self._file: IO[bytes] | None = None
        self._runs: list[list[int]] = []  # the rows and the width of each part of the file

    def append(self, rows: Array) -> None:
        """Write rows at the end of the file, which is made at the first call."""
        with writing(f"a temporary file in {tempfile.gettempdir()} (TMPDIR names the folder)"):
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                self._closer = weakref.finalize(self, self._file.close)
                for chunk in chunks(self._first_rows, rows.shape[1]):
                    self.append(chunk)
            self._file.write(np.ascontiguousarray(rows, np.float64).reshape(-1).data)
            self._file.flush()
        if not self._runs or self._runs[-1][1] != rows.shape[1]:
            self._runs.append([0, rows.shape[1]])
        self._runs[-1][0] += len(rows)

    def matrix(self, width: int) -> Array:
        """A read-only map of all the rows, with zeros in the columns that came after a row."""
        parts = self._parts()
        if [part.shape[1] for part in parts] != [width]:
            # The maps keep the old file alive.
            if self._file is not None:
                self._closer()
            self._first_rows = np.empty((0, width))
            self._file = None
            self._runs = []
            for part in parts:
                for chunk in chunks(part, width):
                    self.append(np.pad(chunk, ((0, 0), (0, width - chunk.shape[1]))))
            parts = self._parts()
        return parts[0]

    def _parts(self) -> list[Array]:
        if self._file is None:
            return [self._first_rows]
        ends = np.cumsum([rows * width for rows, width in self._runs])
        cells = np.asarray(np.memmap(self._file, np.float64, "r", shape=int(ends[-1]))) if ends[-1] else np.empty(0)
        # Mapping moves the file's position.
        self._file.seek(0, 2)
        return [part.reshape(shape) for part, shape in zip(np.split(cells, ends[:-1]), self._runs, strict=True)]
