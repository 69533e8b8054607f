"""A header and named arrays in one checksummed safetensors file. docs/model-format.md describes it.

The safetensors library copies every array, and writes only to a path or to memory. A k-NN model may exceed memory,
and `-f` may be a pipe, so the format's few lines are here, and the tests hold them to the library.
"""

import io
import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import mmh3
import numpy as np

from streamlearn.errors import ModelError, OutputError, writing
from streamlearn.files.outputs import Sink, open_output
from streamlearn.files.remote import is_url
from streamlearn.files.sources import open_stored
from streamlearn.models.gathered import Gathered, Stored
from streamlearn.models.memory import usable_bytes
from streamlearn.native.primitives import Array
from streamlearn.pipeline.migrations import FORMAT_VERSION
from streamlearn.pipeline.vw.sniffing import starts_as_vw_model

_KEY = "streamlearn"
_BLANK_CHECKSUM = b"0" * 32
# The checksum is the header's first member, and the header the file's only metadata, so its place is fixed.
_OPENING = re.compile(rb'.{8}\{"__metadata__":\{"streamlearn":"\{\\"checksum\\": \\"([0-9a-f]{32})', re.DOTALL)
_OPENING_BYTES = 128
_CHUNK_BYTES, _RELEASED_BYTES = 2**20, 2**23
_DTYPES = {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "uif" for size in (1, 2, 4, 8)[kind == "f" :]
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def write_model_file(
    path: str, header: Mapping[str, Any], arrays: Stored, check: Callable[[str], None] = lambda new: None
) -> str:
    """Returns the checksum. `check` is given that just before the file takes its name."""
    members = {"checksum": _BLANK_CHECKSUM.decode(), **header}
    index: dict[str, Any] = {"__metadata__": {_KEY: json.dumps(members, allow_nan=False)}}
    contents: list[Array | Gathered] = []
    size = 0
    # With the widest items first, every array is aligned.
    for name, array in sorted(arrays.items(), key=lambda item: (-item[1].itemsize, item[0])):
        place = [size, size := size + array.nbytes]
        index[name] = {"dtype": _DTYPE_NAMES[array.dtype], "shape": array.shape, "data_offsets": place}
        contents.append(array)
    text = json.dumps(index, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    start = len(text).to_bytes(8, "little") + text
    with open_output(path, lambda: check(checksum.decode())) as sink:
        if sink.is_draft:
            checksum = _checksum(start, _written(_chunks(contents), sink, start))
            sink.rewrite(start.replace(_BLANK_CHECKSUM, checksum, 1))
        else:
            checksum = _checksum(start, _chunks(contents))
            for _ in _written(_chunks(contents), sink, start.replace(_BLANK_CHECKSUM, checksum, 1)):
                pass
    return checksum.decode()


def _written(chunks: Iterable[memoryview], sink: Sink, start: bytes) -> Iterator[memoryview]:
    """The chunks, as they are written after `start`."""
    sink.write(start)
    unreleased = 0
    for chunk in chunks:
        sink.write(chunk)
        unreleased += len(chunk)
        if unreleased >= _RELEASED_BYTES:
            sink.release()
            unreleased = 0
        yield chunk


def stored_checksum(path: str) -> str | None:
    """The checksum that a model file gives for itself, or None if there is no model there."""
    try:
        with open_stored(path, _OPENING_BYTES) as file:
            opening = _OPENING.match(file.read(_OPENING_BYTES))
    except OSError as error:
        # A store that doesn't answer may still hold a model.
        if is_url(path) and not isinstance(error, FileNotFoundError | IsADirectoryError):
            raise OutputError(f"can't tell what {path} holds: {error}") from error
        return None
    return opening[1].decode() if opening else None


def read_model_file(path: str) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and read-only arrays."""
    try:
        with open_stored(path) as file:
            start = file.read(_OPENING_BYTES)
            if starts_as_vw_model(start):
                command = f"streamlearn model import {shlex.quote(path)} -f MODEL"
                raise ModelError(f"{path} is a model of Vowpal Wabbit; import it first, with: {command}")
            if not (opening := _OPENING.match(start)):
                raise ModelError(f"{path} is not a streamlearn model, or its start is damaged")
            content = _private_copy(file, start)
    except OSError as error:
        raise ModelError(f"can't read the model {path}: {error.strerror or error}") from error
    blanked = start[: opening.start(1)] + _BLANK_CHECKSUM + start[opening.end(1) :]
    if _checksum(blanked, _chunks([content[len(start) :]])) != opening[1]:
        raise ModelError(f"{path} is damaged or cut short: its checksum doesn't match")
    data_start = 8 + int.from_bytes(start[:8], "little")
    index = json.loads(content[8:data_start].tobytes())
    header = json.loads(index.pop("__metadata__")[_KEY])
    if header["format"] > FORMAT_VERSION:
        raise ModelError(f"{path} has format {header['format']}, from a newer streamlearn; upgrade to open it")
    data = content[data_start:]
    return header, {
        name: data[slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in index.items()
    }


def _private_copy(file: io.BufferedReader, start: bytes) -> Array:
    """The whole file, of which `start` has been read. A map of the file itself would change under `cp new live`."""
    if not file.seekable():
        return np.frombuffer(start + file.read(), np.uint8)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if size <= usable_bytes() // 4:
        content = np.empty(size, np.uint8)
        content = content[: file.readinto(content.data)]
        content.flags.writeable = False
        return content
    name = f"a copy of the model in {tempfile.gettempdir()} (TMPDIR names the folder)"
    with writing(name), tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy, _CHUNK_BYTES)
        copy.flush()
        return np.asarray(np.memmap(copy, np.uint8, "r"))


def _chunks(contents: Iterable[Array | Gathered]) -> Iterator[memoryview]:
    """Their bytes, in runs that are small enough for Ctrl-C to be answered between them."""
    for content in contents:
        for array in content.chunks() if isinstance(content, Gathered) else [content]:
            data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            for at in range(0, len(data), _RELEASED_BYTES):
                yield data[at : at + _RELEASED_BYTES].data


def _checksum(start: bytes, rest: Iterable[bytes | memoryview]) -> bytes:
    hasher = mmh3.mmh3_x64_128(start)
    for chunk in rest:
        hasher.update(chunk)
    return hasher.digest().hex().encode()
