"""Reduces Arrow's many types to the few that a grid stores."""

import numpy as np
import pyarrow as pa

from streamlearn.features.layout import Header, Kind
from streamlearn.native.primitives import Array
from streamlearn.readers.tables.cells import WHOLE_LIMIT
from streamlearn.readers.tables.grid_kernel import FLOATS, INTEGERS, SECONDS, SPANS
from streamlearn.settings.spelling import column_name


def is_list(kind: pa.DataType) -> bool:
    """Whether a type is any of Arrow's lists.

    >>> is_list(pa.list_(pa.int8(), 3)), is_list(pa.string())
    (True, False)
    """
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def arrow_header(source: str, schema: pa.Schema) -> Header:
    """A table's header. The index that pandas stores has no name, and so is not used."""
    names = ["" if name.startswith("__index_level_") else column_name(name) for name in schema.names]
    return Header(source, names, [name for name, kind in zip(names, schema.types, strict=True) if is_list(kind)])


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


def simplify(array: pa.Array, kind: Kind) -> tuple[int, pa.Array]:
    """One of the grid's storages, and the array in a type that fits it."""
    if isinstance(array, pa.ExtensionArray):
        return simplify(array.storage, kind)
    if pa.types.is_dictionary(array.type):
        return simplify(array.dictionary_decode(), kind)
    if kind != Kind.TEXT:
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            return SECONDS, array if pa.types.is_timestamp(array.type) else array.cast(pa.timestamp("s"))
        if pa.types.is_integer(array.type):
            values = buffer_values(array, str(array.type))
            if int(values.min(initial=0)) > -WHOLE_LIMIT and int(values.max(initial=0)) < WHOLE_LIMIT:
                return INTEGERS, array
        # A short float is one category with the decimal that it prints as, not with the double that it widens to.
        if pa.types.is_floating(array.type) and (kind != Kind.CATEGORICAL or array.type == pa.float64()):
            return FLOATS, array
    if array.type in (pa.string(), pa.binary()):
        return SPANS, array
    if pa.types.is_floating(array.type):
        # Ids become floats in pandas once one is missing, and Arrow would print them with an exponent.
        wide = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
        whole = (abs(wide) < WHOLE_LIMIT) & (wide == np.floor(wide))
        integers = pa.array(np.where(whole, wide, 0).astype(np.int64), mask=~whole)
        return SPANS, integers.cast(pa.string()).fill_null(array.cast(pa.string()))
    if array.type == pa.binary(16):
        return SPANS, _uuid_text(array)
    is_binary = pa.types.is_fixed_size_binary(array.type) or array.type in (pa.large_binary(), pa.binary_view())
    return SPANS, array.cast(pa.binary() if is_binary else pa.string())
