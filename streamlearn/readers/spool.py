"""Hashed rows on disk, for further passes.

A spool is a run of chunks and then a JSON footer, each followed by a checksum. Chunks end at the same rows however the
input was cut into batches, so a shuffle repeats exactly.
"""

import contextlib
import json
import os
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, Self, TypeAlias

import mmh3
import numpy as np

from streamlearn.batch import FILE_SHIFT, SLACK, Batch, Origin, concatenate
from streamlearn.errors import DataError, writing
from streamlearn.native.primitives import Array
from streamlearn.readers.packing import Packed, pack, unpack
from streamlearn.readers.parallel import in_order

MAGIC = b"streamlearn rows"
_CHUNK_SIZE = 2**17  # in features, with each row counting as _ROW_SIZE more
_ROW_SIZE = 4
# A shuffle wants small chunks, and a learner large batches.
_BATCH_CHUNKS = 4
_FEW_ROWS = 16
_MOST_LABEL_NAMES = 2**14
_TRAILER = struct.Struct("<Q16s")
_ROWS, _FEATURES, _TAG_BYTES, _NUMBERS, _WORDS = range(5)
# A batch's arrays: the type of each, the count that gives its length, and how much longer it is.
_PLAIN_ARRAYS = {
    "offsets": ("i8", _ROWS, 1),
    "hashes": ("u4", _FEATURES, SLACK),
    "labels": ("f8", _ROWS, 0),
    "importances": ("f4", _ROWS, 0),
    "initials": ("f4", _ROWS, 0),
    "lines": ("i8", _ROWS, 0),
    "tag_offsets": ("i8", _ROWS, 1),
    "tags": ("u1", _TAG_BYTES, 0),
    "numbers": ("f8", _NUMBERS, 0),
}
_ARRAYS = _PLAIN_ARRAYS | {"values": ("f4", _FEATURES, SLACK), "namespaces": ("u4", _FEATURES, SLACK)}

_Chunk: TypeAlias = tuple[int, int, int, int, int, int, str]  # the position, the five counts, the checksum


class Spool(Origin):
    """Write it once through `add`, or `load` an earlier one; then read it any number of times."""

    def __init__(self, file: BinaryIO, name: str, *, name_labels: bool = False) -> None:
        self._file = file
        self._name = name
        self._name_labels = name_labels
        self._pending: list[Batch] = []
        self._pending_size = 0
        self.notes: dict[str, Any] = {}
        self.learnable = 0
        self.has_blocks = False  # whether any chunk has only one label, or sorted ones
        self._chunks: list[_Chunk] = []
        self._places: dict[str, int] = {}
        self._label_names: dict[float, str] = {}

    def __len__(self) -> int:
        return len(self._chunks)

    @classmethod
    def temporary(cls, files: contextlib.ExitStack, way_out: str, *, name_labels: bool = False) -> Self:
        """A spool in a file that `files` keeps open. `way_out` is for when its folder is full."""
        name = f"the rows for later passes in {tempfile.gettempdir()} ({way_out})"
        with writing(name):
            return cls(files.enter_context(tempfile.TemporaryFile()), name, name_labels=name_labels)

    def add(self, batch: Batch) -> None:
        """Keep a copy of the rows."""
        self.learnable += int(batch.learnable().sum())
        if self._name_labels and len(self._label_names) < _MOST_LABEL_NAMES:
            self._note_labels(batch)
        rest = batch if isinstance(batch.origin, Spool) else self._with_file_numbers(batch)
        row_size = _ROW_SIZE + rest.numbers.shape[1]
        while rest.rows:
            sizes = self._pending_size + rest.offsets[1:] - rest.offsets[0] + row_size * np.arange(1, rest.rows + 1)
            taken = min(int(sizes.searchsorted(_CHUNK_SIZE)) + 1, rest.rows)
            self._pending = [concatenate([*self._pending, rest.slice(0, taken)], self)]
            self._pending_size = int(sizes[taken - 1])
            if self._pending_size >= _CHUNK_SIZE:
                self.flush()
            rest = rest.slice(taken, rest.rows)

    def flush(self) -> None:
        """Write the rows that wait for a chunk to fill. Call it after the last `add`."""
        if self._pending:
            self._write_chunk(self._pending.pop())
        self._pending_size = 0

    def batches(self) -> Iterator[Batch]:
        """All the rows, in their order."""
        self.flush()
        return self.read(range(len(self)))

    def inherit_names(self, source: "Spool") -> None:
        """Prepare to record another spool's rows."""
        self._places, self._label_names = source._places, source._label_names

    def seal(self) -> None:
        """End the file, with `notes`, so that a later run can load it."""
        self.flush()
        footer = [
            self.notes,
            self.learnable,
            self.has_blocks,
            self._chunks,
            self._places,
            list(self._label_names.items()),
        ]
        text = json.dumps(footer).encode()
        self._write(text + _TRAILER.pack(len(text), mmh3.mmh3_x64_128_digest(text)))

    def load(self, key: str) -> bool:
        """Whether the file is a whole spool whose notes have this key."""
        end = self._file.seek(0, os.SEEK_END) - _TRAILER.size
        size, checksum = _TRAILER.unpack(os.pread(self._file.fileno(), _TRAILER.size, end)) if end > 0 else (0, b"")
        text = os.pread(self._file.fileno(), size, end - size) if size <= min(end, 2**30) else b""
        if mmh3.mmh3_x64_128_digest(text) != checksum:
            return False
        self.notes, *rest = json.loads(text)
        if self.notes["key"] != key:
            return False
        self.learnable, self.has_blocks, self._chunks, self._places, names = rest
        self._label_names = dict(names)
        return True

    def read(self, order: Sequence[int]) -> Iterator[Batch]:
        """These chunks, fetched ahead in another thread. Unlike a reader's batches, they stay valid."""

        def task(chunks: Sequence[int]) -> Callable[[], Batch]:
            return lambda: self._read_chunks([self._chunks[chunk] for chunk in chunks])

        return in_order((task(order[at : at + _BATCH_CHUNKS]) for at in range(0, len(order), _BATCH_CHUNKS)), threads=1)

    def place(self, line: int) -> str:
        return f"{list(self._places)[line >> FILE_SHIFT]}{line % 2**FILE_SHIFT}"

    def label_name(self, line: int, label: float) -> str:
        return self._label_names.get(label, "?")

    def feature_name(self, at: int) -> str:
        raise NotImplementedError("a spool keeps no names")

    def _note_labels(self, batch: Batch) -> None:
        keys, rows = np.unique(batch.labels, return_index=True)
        for key, row in zip(keys.tolist(), rows.tolist(), strict=True):
            if key not in self._label_names and not np.isnan(key):
                self._label_names[key] = batch.label_name(row)

    def _with_file_numbers(self, batch: Batch) -> Batch:
        files, of_row = np.unique(batch.lines >> FILE_SHIFT, return_inverse=True)
        names = [batch.origin.place(file << FILE_SHIFT).removesuffix("0") for file in files.tolist()]
        numbers = np.array([self._places.setdefault(name, len(self._places)) for name in names], np.int64)
        return batch._replace(lines=batch.lines % 2**FILE_SHIFT | numbers[of_row] << FILE_SHIFT)

    def _write_chunk(self, batch: Batch) -> None:
        steps = np.diff(batch.labels)
        self.has_blocks |= len(steps) > _FEW_ROWS and not ((steps > 0).any() and (steps < 0).any())
        if not self._chunks:
            self._write(MAGIC)
        position = self._file.tell()
        packed = pack(batch.values, batch.namespaces)
        arrays = [*(getattr(batch, name).reshape(-1) for name in _PLAIN_ARRAYS), *packed]
        for array in arrays:
            self._write(array.data)
        counts = batch.rows, len(batch.values) - SLACK, len(batch.tags), batch.numbers.size, len(packed.words)
        self._chunks.append((position, *counts, _checksum(arrays)))

    def _write(self, data: bytes | memoryview) -> None:
        with writing(self._name):
            self._file.write(data)
            self._file.flush()

    def _read_chunks(self, chunks: Sequence[_Chunk]) -> Batch:
        """Each chunk's arrays are read straight into their place, over the extra items of the chunk before."""
        totals = np.sum([counts for _, *counts, _ in chunks], axis=0)
        done = np.zeros(5, np.int64)
        arrays = {name: np.empty(totals[count] + extra, kind) for name, (kind, count, extra) in _ARRAYS.items()}
        for position, *counts, checksum in chunks:
            parts = {
                name: arrays[name][done[count] : done[count] + counts[count] + extra]
                for name, (_, count, extra) in _ARRAYS.items()
            }
            packed = Packed(np.empty(counts[_FEATURES] + SLACK, np.uint8), np.empty(counts[_WORDS], np.uint32))
            stored = [*(parts[name] for name in _PLAIN_ARRAYS), *packed]
            os.preadv(self._file.fileno(), [part.data for part in stored], position)
            if _checksum(stored) != checksum:
                raise DataError(f"{self._name} is damaged; delete it and run again")
            unpack(packed, parts["values"], parts["namespaces"])
            parts["offsets"] += done[_FEATURES]
            parts["tag_offsets"] += done[_TAG_BYTES]
            done += counts
        arrays["numbers"] = arrays["numbers"].reshape(totals[_ROWS], -1)
        return Batch(**arrays, origin=self)


def _checksum(arrays: Iterable[Array]) -> str:
    hasher = mmh3.mmh3_x64_128()
    for array in arrays:
        hasher.update(array.data)
    return hasher.digest().hex()
