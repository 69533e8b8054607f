"""Reads a matrix as the LIBSVM file whose indices are its column numbers, counted from 0."""

import functools
from typing import Any

import mmh3
import numpy as np
import scipy.sparse

from streamlearn.batch import MAX_ROW_FEATURES
from streamlearn.features.tokens import CONSTANT_HASH, CONSTANT_NAMESPACE, namespace_id
from streamlearn.native.primitives import Array
from streamlearn.readers.held import HeldRows, Targets
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.readers.piece import Piece, Request, Tasks, Workspace
from streamlearn.settings.input import Features

_NOT_FINITE, _TOO_MANY = 1, 2
_FEATURE_BYTES = 12


class Matrix(HeldRows):
    """A CSR matrix or an array."""

    format = "libsvm"

    def __init__(self, matrix: Any, targets: Targets) -> None:
        super().__init__(targets, matrix.size)
        self._matrix = matrix

    def tasks(self, request: Request) -> Tasks:
        matrix = self._matrix
        rows, width = matrix.shape
        targets, label_names = self.targets.encoded(request.target, request.layout.schema.positive)

        def parse(start: int, stop: int, space: Workspace) -> Piece:
            piece = _Block(self.name, scipy.sparse.csr_array(matrix[start:stop]), request, space, label_names)
            targets.fill(piece.batch, start)
            return piece

        # Each row counts as one more feature, so that a block of empty ones has an end too.
        sizes = np.diff(matrix.indptr) if scipy.sparse.issparse(matrix) else np.full(rows, width)
        blocks = (sizes + 1).cumsum(dtype=np.int64) * _FEATURE_BYTES // request.reading.block_bytes
        starts = np.flatnonzero(np.diff(blocks, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], rows], strict=True):
            yield functools.partial(parse, start, stop, request.workspace())


class _Block(Piece):
    unit = "row"

    def __init__(self, name: str, block: Any, request: Request, space: Workspace, names: dict[float, str]) -> None:
        super().__init__(name)
        spec = request.layout.features
        self.line_count = rows = block.shape[0]
        self.file_position = 0
        self._label_names = names
        # The copy spares the caller's matrix. One whose entries are in another order is the same matrix.
        self._block = block = block.astype(np.float64, copy=True)
        block.sum_duplicates()
        block.eliminate_zeros()
        sizes = np.diff(block.indptr)
        entry_rows = np.repeat(np.arange(rows), sizes)
        self.faults = np.where(sizes >= MAX_ROW_FEATURES, _TOO_MANY, 0)
        self.faults[entry_rows[~(abs(block.data) <= FLOAT32_MAX)]] = _NOT_FINITE
        is_good = self.faults == 0
        with np.errstate(over="ignore"):
            values = block.data.astype(np.float32)
        kept = is_good[entry_rows] & ((values != 0) | bool(spec.bin))
        entry_rows = entry_rows[kept]
        self._columns = block.indices[kept]

        has_constant = is_good & (not spec.noconstant)
        offsets = np.append(0, (np.bincount(entry_rows, minlength=rows) + has_constant).cumsum())
        count = int(offsets[-1])
        self.batch = batch = space.batch(rows, count, 0, self).slice(0, rows)
        batch.offsets[:] = offsets
        batch.tag_offsets[:] = 0
        batch.lines[:] = np.arange(1, rows + 1)
        batch.labels[:] = np.nan
        batch.importances[:] = is_good
        batch.initials[:] = np.where(is_good, 0, np.nan)

        # Every feature starts as the constant, and the entries overwrite all but each row's own.
        batch.hashes[:count] = CONSTANT_HASH
        batch.values[:count] = 1
        batch.namespaces[:count] = CONSTANT_NAMESPACE
        constants_before = has_constant.cumsum() - has_constant
        self._places = np.arange(len(entry_rows)) + constants_before[entry_rows]
        batch.hashes[self._places] = _hashes(self._columns, spec)
        batch.values[self._places] = values[kept]
        batch.namespaces[self._places] = namespace_id(b"")

    def explain(self, row: int) -> str:
        if self.faults[row] == _TOO_MANY:
            return f"the row exceeds the limit of {MAX_ROW_FEATURES:,} features"
        span = slice(*self._block.indptr[row : row + 2])
        columns, values = self._block.indices[span], self._block.data[span]
        at = (abs(values) <= FLOAT32_MAX).argmin()
        return f"the value {values[at]:g} in the column {columns[at]} is NaN, infinite or too large for 32 bits"

    def label_name(self, line: int, label: float) -> str:
        return self._label_names[label]

    def feature_name(self, at: int) -> str:
        if self.batch.namespaces[at] == CONSTANT_NAMESPACE:
            return "Constant"
        return str(self._columns[self._places.searchsorted(at)])


def _hashes(columns: Array, spec: Features) -> Array:
    """The hashes that column numbers have as a LIBSVM file's indices."""
    seed = mmh3.hash(b"", spec.hash_seed, signed=False)
    if spec.hash != "all":
        return columns.astype(np.uint32) + np.uint32(seed)
    distinct, places = np.unique(columns, return_inverse=True)
    hashes = [mmh3.hash(str(column), seed, signed=False) for column in distinct.tolist()]
    return np.array(hashes, np.uint32)[places]
