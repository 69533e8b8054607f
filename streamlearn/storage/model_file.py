"""A header and named arrays in one checksummed safetensors file. docs/model-format.md describes it."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mmh3
import numpy as np
import safetensors.numpy

from streamlearn.errors import ModelError
from streamlearn.native.primitives import Array
from streamlearn.storage.atomic import open_output

FORMAT_VERSION = 1
_KEY = "streamlearn"
_BLANK_CHECKSUM = "0" * 32
# The checksum is the header's first member, and the header the file's only metadata, so its place is fixed.
_OPENING = re.compile(rb'.{8}\{"__metadata__":\{"streamlearn":"\{\\"checksum\\": \\"([0-9a-f]{32})', re.DOTALL)
_OPENING_BYTES = 128


def write_model_file(path: str, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    metadata = {_KEY: json.dumps({"checksum": _BLANK_CHECKSUM, "format": FORMAT_VERSION, **header}, allow_nan=False)}
    content = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, metadata)
    opening = _OPENING.match(content)
    assert opening, "safetensors writes the metadata first"
    with open_output(path) as sink:
        sink.write(content[: opening.start(1)] + _checksum(content, opening))
        sink.write(memoryview(content)[opening.end(1) :])


def read_model_file(path: str) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_OPENING_BYTES)
            if not (opening := _OPENING.match(content)):
                raise ModelError(f"{path} is not a streamlearn model, or its start is damaged")
            content += file.read()
    except OSError as error:
        raise ModelError(f"can't read the model {path}: {error.strerror}") from error
    if _checksum(content, opening) != opening[1]:
        raise ModelError(f"{path} is damaged or cut short: its checksum doesn't match")
    header = json.loads(json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"][_KEY])
    if header["format"] > FORMAT_VERSION:
        raise ModelError(f"{path} has format {header['format']}, from a newer streamlearn; upgrade to open it")
    return header, safetensors.numpy.load(content)


def _checksum(content: bytes, opening: re.Match[bytes]) -> bytes:
    """Of every byte of the file, with zeros in place of the checksum itself."""
    hasher = mmh3.mmh3_x64_128(content[: opening.start(1)] + _BLANK_CHECKSUM.encode())
    hasher.update(memoryview(content)[opening.end(1) :])
    return hasher.digest().hex().encode()
