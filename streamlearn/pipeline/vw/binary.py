"""The bytes of a VW 9 model: a checksummed header, any counters to resume from, and a record for each bucket."""

import io
import math
import struct
from typing import Any, NamedTuple

import mmh3
import numpy as np

from streamlearn.errors import ModelError
from streamlearn.native.primitives import Array
from streamlearn.pipeline.vw.sniffing import BINARY, START_BYTES, TEXT

_MOST_TEXT_BYTES, _MOST_NGRAMS = 2**22, 2**10
_NGRAM_BYTES = 3
_CHUNK_RECORDS = 2**20
# From this many bits, an index takes eight bytes.
_WIDE_BITS = 31


class Header(NamedTuple):
    """The start of a model. `options` is a command line, with one character for each byte."""

    version: str
    lowest: float
    highest: float
    bits: int
    options: str

    @property
    def is_before_9_2(self) -> bool:
        return self.version.startswith(("9.0.", "9.1."))


class Counters(NamedTuple):
    """What a model has for resuming, in the file's order. Those of examples and losses are of its latest run."""

    initial_t: float
    norm_sum: float
    time: float
    loss_sum: float
    recent_loss_sum: float
    dump_interval: float
    lowest: float
    highest: float
    labelled_weight: float
    label_sum: float
    unlabelled_weight: float
    examples: int
    features: int
    norm_weight: float
    earlier_labelled_weight: float
    passes: int
    gravity: float
    contraction: float


_COUNTERS = "<fddddfffdddQQddQdd"


class VwFile:
    """Reads the parts in their order. Its memory follows what the file holds, never what the file claims."""

    def __init__(self, path: str, file: io.BufferedReader) -> None:
        self.path = path
        self._file = file
        # VW hashes each field of the header under the hash of those before it.
        self._checksum = 0

    def damage(self, symptom: str) -> ModelError:
        """The error for a file that VW can't have written so."""
        return ModelError(f"{self.path} is damaged or cut short: {symptom}")

    def header(self) -> Header:
        version = self._version()
        self._text()  # --id
        marker = self._field(1)
        [lowest], [highest], [bits], [topics] = map(self._numbers, ("<f", "<f", "<I", "<I"))
        options = self._ngrams("--ngram") + self._ngrams("--skips") + self._text()
        expected = self._checksum
        if marker != b"m" or self._numbers("<II") != (4, expected):
            raise self.damage("its header's checksum doesn't match")
        if not -math.inf < lowest <= highest < math.inf:
            raise self.damage("its range of predictions is impossible")
        return Header(version, lowest, highest, bits, options + (f" --lda {topics}" if topics else ""))

    def counters(self, header: Header) -> Counters | None:
        """Read the counters. A model that was saved with --predict_only_model has none."""
        [can_resume] = self._field(1)
        if can_resume > 1:
            raise self.damage("it doesn't say whether it can resume")
        if not can_resume:
            return None
        counters = Counters._make(self._numbers(_COUNTERS))
        # A score doesn't rest on the others, and a run that went wrong may have left anything in them.
        sizes = counters.initial_t, counters.norm_sum, counters.time, counters.norm_weight, counters.gravity
        are_sound = all(0 <= size < 1e30 for size in sizes) and 0 < counters.contraction <= 1
        if not are_sound or (counters.lowest, counters.highest) != (header.lowest, header.highest):
            raise self.damage("its counters are impossible")
        return counters

    def records(self, bits: int, width: int) -> tuple[Array, Array]:
        """The rest of the file: the indices, and `width` floats for each, in the file's order."""
        record = np.dtype([("index", "<u8" if bits >= _WIDE_BITS else "<u4"), ("floats", "<f4", (width,))])
        indices = [np.zeros(0, np.uint32)]
        floats = [np.zeros((0, width), np.float32)]
        count = 0
        while content := self._file.read(_CHUNK_RECORDS * record.itemsize):
            if len(content) % record.itemsize:
                raise self.damage("it ends within a weight")
            chunk = np.frombuffer(content, record)
            count += len(chunk)
            if chunk["index"].max() >= 2**bits or count > 2**bits:
                raise self.damage(f"its weights don't fit its {bits} bits")
            if not np.isfinite(chunk["floats"]).all():
                raise self.damage("it has a weight that is not a finite number, unless VW's training diverged")
            indices.append(chunk["index"].astype(np.uint32))
            floats.append(chunk["floats"].copy())
        return np.concatenate(indices), np.concatenate(floats)

    def _version(self) -> str:
        start = self._file.read(4)
        size = int.from_bytes(start, "little")
        start += self._file.read(min(size, START_BYTES))
        if TEXT.match(start):
            raise ModelError(
                f"{self.path} is a readable model, whose weights are rounded; import the one that VW's -f wrote"
            )
        found = BINARY.fullmatch(start)
        if not found:
            raise ModelError(f"{self.path} is not a binary model of VW, or its start is damaged")
        version = found[1].decode()
        if not version.startswith("9."):
            raise ModelError(
                f"{self.path} is from VW {version}, and only VW 9's models are read; "
                "VW 9 saves an older one anew with 'vw -i OLD -f NEW -d /dev/null'"
            )
        return version

    def _ngrams(self, option: str) -> str:
        [count] = self._numbers("<I")
        if count > _MOST_NGRAMS:
            raise self.damage("its header is impossible")
        return "".join(f" {option} {_decoded(self._field(_NGRAM_BYTES))}" for _ in range(count))

    def _text(self) -> str:
        [size] = self._numbers("<I")
        if size > _MOST_TEXT_BYTES:
            raise self.damage("its header is impossible")
        return _decoded(self._field(size))

    def _numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self._field(struct.calcsize(layout)))

    def _field(self, size: int) -> bytes:
        content = self._file.read(size)
        if len(content) < size:
            raise self.damage("it ends before its weights")
        self._checksum = mmh3.hash(content, self._checksum, signed=False)
        return content


def _decoded(content: bytes) -> str:
    return content.partition(b"\0")[0].decode("latin-1")
