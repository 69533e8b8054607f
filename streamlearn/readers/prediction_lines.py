"""Reads lines of predictions: a value, or `class:probability` for every class, and then any tag."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlearn.errors import DataError, quote
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import TextSource, cut_lines
from streamlearn.readers.piece import UnreadableError
from streamlearn.readers.prediction_blocks import MISSING, NUMBER, make_block, text_blocks

_PAIR = re.compile(rf"(.+?):({NUMBER})(?: |$)")
_LF = ord("\n")


def read_lines(name: str, text: TextSource) -> Iterator[pa.Table]:
    """Read blocks of predictions from lines, of which blank ones don't count."""
    lines_before = 0
    classes = None
    try:
        for block in text_blocks(text, cut_lines):
            lines = _trimmed_lines(name, block.workspace.text[: block.size])
            filled = np.flatnonzero(pc.binary_length(lines))
            places = lines_before + 1 + filled
            lines_before += len(lines)
            if not filled.size:
                continue
            lines = lines.take(filled)
            if classes is None:
                classes = _classes_in(lines)
            tags, values = _split(name, lines, places, classes or [])
            yield make_block(name, "line", places, tags, values)
    except UnreadableError as error:
        raise error.placed(name, lines_before) from None


def _trimmed_lines(name: str, text: bytearray) -> pa.Array:
    """Cut text that ends in LF into lines, with spaces for tabs.

    A tag may be any bytes, so only functions that don't decode may be used on the result.
    """
    if b"\0" in text:
        raise DataError(f"{name} is not lines of predictions in UTF-8; a table needs its usual ending")
    text = text.replace(b"\t", b" ")
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == _LF) + 1
    offsets = np.append(0, ends).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(text))
    return pc.ascii_trim_whitespace(lines)


def _classes_in(lines: pa.Array) -> list[str] | None:
    """Find the classes in the first line that isn't `nan`: an empty list for a lone value, None for no such line."""
    is_nan = pc.match_substring_regex(lines.cast(pa.binary()), "^nan( |$)")
    lines = lines.filter(pc.invert(is_nan))
    if not len(lines):
        return None
    first = lines[0].as_buffer().to_pybytes().decode(errors="replace")
    classes = []
    total = 0.0
    for name, probability in _PAIR.findall(first):
        total += abs(float(probability))
        # What would take the sum past 1 is a tag.
        if total > 1.1:
            break
        classes.append(name)
    return classes if len(classes) > 1 else []


def _split(name: str, lines: pa.Array, places: Array, classes: Sequence[str]) -> tuple[pa.Array, dict[str, pa.Array]]:
    """Split lines into their tags, and their values by column."""
    if not classes:
        words = pc.split_pattern(lines, " ", max_splits=1)
        return _word(words, 1), {"prediction": _word(words, 0)}

    # A class may have spaces, and its probability is joined to its last word.
    ends = np.cumsum([each.count(" ") + 1 for each in classes]).tolist()
    words = pc.split_pattern(lines, " ", max_splits=ends[-1])
    skipped = pc.is_in(_word(words, 0), MISSING)
    values = {}
    for each, end in zip(classes, ends, strict=True):
        prefix = each.rpartition(" ")[2].encode() + b":"
        pairs = _word(words, end - 1).cast(pa.binary())
        fits = pc.or_(pc.starts_with(pairs, prefix).fill_null(False), skipped)
        if fits.false_count:
            line = places[fits.index(False).as_py()]
            raise DataError(f"{name}, line {line}: the class {quote(each)} is not where the first line has it")
        probabilities = pc.binary_replace_slice(pairs, 0, len(prefix), b"").view(pa.string())
        values[f"p_{each}"] = pc.if_else(skipped, None, probabilities)
    return _word(words, ends[-1]), values


def _word(words: pa.ListArray, number: int) -> pa.Array:
    """Take one word of each line, counted from 0. It is null where the line has too few."""
    offsets = words.offsets.to_numpy()
    at = offsets[:-1] + number
    return words.values.take(pa.array(at, mask=at >= offsets[1:]))
