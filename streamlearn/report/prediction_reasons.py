"""The largest contributions to each prediction, as the ends of lines or as columns of a table."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlearn.native.primitives import Array

_UNSEEN_MARK = " (unseen)"
_DIGITS = 6


class Reasons(NamedTuple):
    """Row by row: the contributions from the largest down, and then any further unseen values."""

    offsets: Array  # a row's are at offsets[row]:offsets[row + 1]
    names: pa.Array
    amounts: Array
    is_unseen: Array


def reason_columns(count: int) -> dict[str, type]:
    """The columns that a table gets for so many contributions.

    >>> list(reason_columns(1))
    ['feature_1', 'contribution_1', 'unseen']
    """
    columns: dict[str, type] = {}
    for rank in range(1, count + 1):
        columns |= {f"feature_{rank}": str, f"contribution_{rank}": float}
    return columns | {"unseen": str}


def reason_arrays(reasons: Reasons, count: int) -> list[pa.Array]:
    """The values of `reason_columns`."""
    names = _marked_names(reasons)
    amounts = pa.array(reasons.amounts)
    arrays = []
    for rank in range(count):
        places = reasons.offsets[:-1] + rank
        chosen = pa.array(places, mask=places >= reasons.offsets[1:])
        arrays += [names.take(chosen), amounts.take(chosen)]
    unseen_offsets = np.append(0, reasons.is_unseen.cumsum())[reasons.offsets]
    unseen = _joined(reasons.names.filter(reasons.is_unseen), unseen_offsets, "; ")
    return [*arrays, pc.if_else(np.diff(unseen_offsets) > 0, unseen, None)]


def with_reasons(lines: memoryview, reasons: Reasons) -> memoryview:
    """Lines of predictions, each followed by a tab and `name:amount` for each of its reasons."""
    text = np.frombuffer(lines, np.uint8)
    # A table's tag may hold a tab, and need not be UTF-8.
    heads = pc.split_pattern(pa.array([text[:-1].tobytes().replace(b"\t", b" ")]), b"\n").flatten()
    names = pc.replace_substring_regex(_marked_names(reasons), r"[\t\r\n]", " ")
    fields = pc.binary_join_element_wise("\t", names, ":", _rounded(reasons.amounts).cast(pa.string()), "")
    tails = _joined(fields, reasons.offsets, "").cast(pa.binary())
    whole = pc.binary_join_element_wise(heads, tails, b"\n", b"")
    return memoryview(_joined(whole, np.array([0, len(whole)]), b"")[0].as_buffer())


def _marked_names(reasons: Reasons) -> pa.Array:
    return pc.binary_join_element_wise(reasons.names, pc.if_else(reasons.is_unseen, _UNSEEN_MARK, ""), "")


def _joined(texts: pa.Array, offsets: Array, separator: str | bytes) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(offsets.astype(np.int32), texts), separator)


def _rounded(amounts: Array) -> pa.Array:
    """Numbers that print with few digits.

    >>> _rounded(np.array([0, -1 / 3, 1234567.8])).cast(pa.string()).to_pylist()
    ['0', '-0.333333', '1234568']
    """
    decimals = _DIGITS - 1 - np.floor(np.log10(np.maximum(abs(amounts), 1e-12)))
    scale = 10.0 ** np.maximum(decimals, 0)
    # Adding 0 leaves no -0.
    return pa.array(np.round(amounts * scale) / scale + 0.0)
