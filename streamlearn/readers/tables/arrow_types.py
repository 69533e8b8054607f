"""Reduces Arrow's many types to the few that a grid stores."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamlearn.features.layout import Header, Kind
from streamlearn.native.primitives import Array
from streamlearn.readers.tables.cells import WHOLE_LIMIT
from streamlearn.readers.tables.grid_kernel import FLOATS, INTEGERS, SECONDS, SPANS
from streamlearn.readers.tables.nesting import Leaf
from streamlearn.settings.spelling import column_name


def arrow_header(source: str, leaves: Sequence[Leaf]) -> Header:
    """A table's header. The index that pandas stores has no name, and so is not used."""
    names = ["" if leaf.name.startswith("__index_level_") else column_name(leaf.name) for leaf in leaves]
    lists = {name: leaf for name, leaf in zip(names, leaves, strict=True) if leaf.is_list}
    vectors = [name for name, leaf in lists.items() if pa.types.is_floating(leaf.item_type)]
    return Header(source, names, list(lists), vectors)


def without_views(array: pa.Array) -> pa.Array:
    """The array with plain strings for views of them, which Polars hands over and few of Arrow's functions take."""
    if isinstance(array, pa.DictionaryArray):
        entries = without_views(array.dictionary)
        if entries.type == array.dictionary.type:
            return array
        return pa.DictionaryArray.from_arrays(array.indices, entries)
    return array.cast(pa.string()) if array.type == pa.string_view() else array


def buffer_bytes(array: pa.Array, index: int) -> Array:
    """One of an array's buffers as bytes, whole even if the array is a slice."""
    return np.frombuffer(array.buffers()[index] or b"", np.uint8)


def buffer_values(array: pa.Array, dtype: str, extra: int = 0) -> Array:
    """A fixed-width array's values or a string array's offsets, whatever stands in the null slots.

    >>> buffer_values(pa.array(["ab", "c"]), "int32", extra=1).tolist()
    [0, 2, 3]
    """
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array) + extra, start)


def _uuid_text(array: pa.Array) -> pa.Array:
    raw = buffer_bytes(array, 1)[16 * array.offset : 16 * (array.offset + len(array))]
    digits = np.frombuffer(raw.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).view("S36").ravel()
    return pa.array(text, pa.binary(), mask=array.is_null().to_numpy(zero_copy_only=False))


def _with_ends_kept(array: pa.Array) -> pa.Array:
    """Binary cells whose ends would be trimmed like spaces are written in hexadecimal, as PostgreSQL writes them."""
    offsets = buffer_values(array, "int32", 1)
    data = np.append(buffer_bytes(array, 2), np.uint8(0))
    is_raw = (offsets[1:] > offsets[:-1]) & (np.minimum(data[offsets[:-1]], data[offsets[1:] - 1]) <= ord(" "))
    if not is_raw.any():
        return array
    import pyarrow.compute as pc

    digits = pa.py_buffer(data[offsets[0] : offsets[-1]].tobytes().hex().encode())
    hexadecimal = pa.Array.from_buffers(
        pa.binary(), len(array), [None, pa.py_buffer(2 * (offsets - offsets[0])), digits]
    )
    marked = pc.binary_join_element_wise(b"\\x", hexadecimal, b"")
    return pc.if_else(pc.and_(is_raw, array.is_valid()), marked, array)


def simplify(array: pa.Array, kind: Kind, *, is_plain: bool) -> tuple[int, pa.Array]:
    """One of the grid's storages, and the array in a type that fits it."""
    if isinstance(array, pa.ExtensionArray):
        return simplify(array.storage, kind, is_plain=is_plain)
    if pa.types.is_dictionary(array.type):
        return simplify(array.dictionary_decode(), kind, is_plain=is_plain)
    # A category is known by its text, which for a whole number the kernel needn't see.
    is_exact = kind in (Kind.CATEGORICAL, Kind.SPLIT) and not is_plain
    if kind != Kind.TEXT and (not is_exact or pa.types.is_integer(array.type)):
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            return SECONDS, array if pa.types.is_timestamp(array.type) else array.cast(pa.timestamp("s"))
        if pa.types.is_integer(array.type):
            values = buffer_values(array, str(array.type))
            if int(values.min(initial=0)) > -WHOLE_LIMIT and int(values.max(initial=0)) < WHOLE_LIMIT:
                return INTEGERS, array
        # A short float is one category with the decimal that it prints as, not with the double that it widens to.
        if pa.types.is_floating(array.type) and (kind != Kind.CATEGORICAL or array.type == pa.float64()):
            return FLOATS, array
    if array.type == pa.string():
        return SPANS, array
    if pa.types.is_floating(array.type):
        # Ids become floats in pandas once one is missing, and Arrow would print them with an exponent.
        wide = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (abs(wide) < WHOLE_LIMIT) & (wide == np.floor(wide))
        integers = pa.array(np.where(whole, wide, 0).astype(np.int64), mask=~whole)
        return SPANS, integers.cast(pa.string()).fill_null(array.cast(pa.string()))
    if array.type == pa.binary(16):
        return SPANS, _uuid_text(array)
    if pa.types.is_fixed_size_binary(array.type) or array.type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        binary = array.cast(pa.binary())
        return SPANS, binary if is_plain or kind == Kind.TEXT or not len(array) else _with_ends_kept(binary)
    return SPANS, array.cast(pa.string())
