"""Writes predictions, by default as lines of text."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, minimum
from streamlearn.readers.sources import COMPRESSIONS
from streamlearn.storage.atomic import Sink, open_output

_MOST_BYTES = 32
_MOST_DECIMALS = 18
_LF, _CR, _SPACE, _POINT, _ZERO, _LOWER_A, _LOWER_N = b"\n\r .0an"


@inline
def _write_probability(text: Array, at: Scalar, probability: Scalar) -> Scalar:
    """Six decimals as in VW, and one more for each leading zero of the probability or of its complement."""
    if math.isnan(probability):
        text[at], text[at + 1], text[at + 2] = _LOWER_N, _LOWER_A, _LOWER_N
        return at + 3
    decimals, scale, nearest = 6, 1e6, minimum(probability, 1 - probability)
    while nearest * scale < 1e5 and decimals < _MOST_DECIMALS:
        decimals += 1
        scale *= 10
    digits = np.uint64(probability * scale + 0.5)
    for place in range(decimals):
        text[at + 1 + decimals - place] = _ZERO + digits % np.uint64(10)
        digits //= np.uint64(10)
    text[at], text[at + 1] = _ZERO + digits, _POINT
    return at + 2 + decimals


@kernel
def _write_lines(batch: Batch, predictions: Array, text: Array) -> int:
    at = 0
    for row in range(len(predictions)):
        at = _write_probability(text, at, predictions[row])
        text[at] = _SPACE
        at += batch.tag_offsets[row + 1] > batch.tag_offsets[row]
        for source in range(batch.tag_offsets[row], batch.tag_offsets[row + 1]):
            text[at] = _SPACE if batch.tags[source] == _LF or batch.tags[source] == _CR else batch.tags[source]
            at += 1
        text[at] = _LF
        at += 1
    return at


@contextlib.contextmanager
def open_predictions(path: str, tag: str | None) -> Iterator[Callable[[Batch, Array], None]]:
    """Gives a function that writes a batch's predictions, as a table or as lines according to the file's ending."""
    ending = Path(path).suffix.lower()
    if ending in COMPRESSIONS:
        raise SettingsError(f"-p doesn't compress; write to stdout and pipe that, or name the file without {ending}")
    with open_output(path) as sink:
        if ending in (".csv", ".parquet"):
            from streamlearn.report.prediction_tables import table_writer

            with table_writer(sink, tag, parquet=ending == ".parquet") as write:
                yield write
        else:
            yield functools.partial(_write_text, sink)


def _write_text(sink: Sink, batch: Batch, predictions: Array) -> None:
    """A line for each row: the value, then a space and the tag if there is one."""
    text = np.empty(_MOST_BYTES * batch.rows + batch.tag_offsets[-1] - batch.tag_offsets[0], np.uint8)
    sink.write(text[: _write_lines(batch, predictions, text)].data)
