"""A loaded model in an anonymous file in memory, whose pages all the workers share.

A model's file holds only the buckets in use, so it can't be mapped as it is. A snapshot holds the arrays as kernels
read them, and a pickle of the objects around them. Only the supervisor writes one, and only its workers can open it.
"""

import io
import mmap
import os
import pickle
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from streamlearn.models.memory import zeroed_floats
from streamlearn.native.primitives import Array
from streamlearn.optimizers.protocol import Method
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.lists import OPTIMIZERS

_PAGE = mmap.PAGESIZE
# Each worker gets its own copy of a smaller array.
_LEAST_SHARED_BYTES = 2**16
# The file ends with the pickle's offset.
_OFFSET_BYTES = 8


class _Placed(NamedTuple):
    """An array in the file. It starts on a page, and so on a cache line."""

    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    # Of a sparse array, the numbers of the only pages that were written.
    pages: list[int] | None


def write_snapshot(pipeline: Pipeline, workers: int) -> BinaryIO:
    """A snapshot for so many workers. Its memory is freed once every process has closed it and dropped its arrays."""
    file = open(os.memfd_create("streamlearn-model"), "w+b")  # noqa: SIM115
    objects = io.BytesIO()
    _Packer(objects, file, workers).dump(pipeline)
    offset = file.tell()
    file.write(objects.getvalue() + offset.to_bytes(_OFFSET_BYTES, "little"))
    file.flush()
    return file


def open_snapshot(file: BinaryIO) -> Pipeline:
    """The pipeline, whose large arrays are views of the file. They outlive its closing."""
    # A page is copied only if it is written, so no worker can change another's model.
    content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    # Reading a byte of each page maps it now, and not in the middle of a request.
    content[::_PAGE].max()
    offset = int.from_bytes(content[-_OFFSET_BYTES:].tobytes(), "little")
    pipeline: Pipeline = _Unpacker(content, offset).load()
    return pipeline


class _Packer(pickle.Pickler):
    def __init__(self, objects: BinaryIO, file: BinaryIO, workers: int) -> None:
        super().__init__(objects)
        self._file = file
        self._workers = workers
        # An array that several objects hold is written once. Keeping it keeps its id from being used again.
        self._written: dict[int, tuple[Array, _Placed]] = {}

    def persistent_id(self, obj: Any) -> _Placed | str | None:
        if isinstance(obj, Method):
            # It holds lambdas, so it travels by its name.
            return next(name for name, entry in OPTIMIZERS.items() if entry.load() is obj)
        if not isinstance(obj, np.ndarray) or obj.nbytes < _LEAST_SHARED_BYTES:
            return None
        if obj.dtype.hasobject or not obj.flags.c_contiguous:
            return None
        if id(obj) not in self._written:
            self._written[id(obj)] = obj, self._write(obj)
        return self._written[id(obj)][1]

    def _write(self, array: Array) -> _Placed:
        offset = self._file.seek(-self._file.tell() % _PAGE, os.SEEK_CUR)
        content = array.reshape(-1).view(np.uint8)
        pages = self._few_pages(content)
        if pages is not None:
            content = content.reshape(-1, _PAGE)[pages].reshape(-1)
        self._file.write(content.data)
        return _Placed(offset, array.dtype, array.shape, pages)

    def _few_pages(self, content: Array) -> list[int] | None:
        """The pages in use, if a copy of them for each worker takes less memory than one copy of all.

        A page of zeros costs a process nothing, but a shared one takes memory as soon as it is read.
        """
        if len(content) % _PAGE:
            return None
        is_used = content.view(np.uint64).reshape(-1, _PAGE // 8).max(axis=1) > 0
        used: list[int] = np.flatnonzero(is_used).tolist()
        return used if len(used) * (self._workers + 1) < len(is_used) // 2 else None


class _Unpacker(pickle.Unpickler):
    def __init__(self, content: Array, offset: int) -> None:
        super().__init__(io.BytesIO(content[offset:].data))
        self._content = content
        # By the id of its place, which the pickle keeps alive.
        self._arrays: dict[int, Array] = {}

    def persistent_load(self, pid: _Placed | str) -> Any:
        if isinstance(pid, str):
            return OPTIMIZERS[pid].load()
        if id(pid) not in self._arrays:
            self._arrays[id(pid)] = self._array(pid)
        return self._arrays[id(pid)]

    def _array(self, placed: _Placed) -> Array:
        size = placed.dtype.itemsize * int(np.prod(placed.shape))
        stored = self._content[placed.offset :]
        if placed.pages is None:
            content = stored[:size]
        else:
            content = zeroed_floats(size // 4, "use a smaller model", is_sparse=True).view(np.uint8)
            content.reshape(-1, _PAGE)[placed.pages] = stored[: len(placed.pages) * _PAGE].reshape(-1, _PAGE)
        return content.view(placed.dtype).reshape(placed.shape)
