"""Flattens Arrow's nested types to columns with dotted names. Whatever lies within a list is a list."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamlearn.native.primitives import Array


class Leaf(NamedTuple):
    """A column of values, or of lists of them."""

    name: str
    column: int  # the table's own column that holds it
    path: tuple[int, ...]  # the field to take from each struct on the way
    item_type: pa.DataType
    is_list: bool


def is_list(kind: pa.DataType) -> bool:
    """Whether a type is any of Arrow's lists. A map is one of keys with their values.

    >>> is_list(pa.list_(pa.int8(), 3)), is_list(pa.string())
    (True, False)
    """
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.MapType)


def leaves_of(schema: pa.Schema) -> list[Leaf]:
    """A table's flat columns.

    >>> [leaf.name for leaf in leaves_of(pa.table({"y": [1], "site": [{"id": 7}]}).schema)]
    ['y', 'site.id']
    """
    return [
        leaf
        for at, (name, kind) in enumerate(zip(schema.names, schema.types, strict=True))
        for leaf in _leaves(Leaf(name, at, (), kind, False))
    ]


def _leaves(node: Leaf) -> Iterator[Leaf]:
    kind = node.item_type
    if pa.types.is_map(kind):
        yield node._replace(item_type=pa.string(), is_list=True)
    elif is_list(kind):
        yield from _leaves(node._replace(item_type=kind.value_type, is_list=True))
    elif pa.types.is_struct(kind):
        for at, field in enumerate(kind):
            yield from _leaves(
                node._replace(name=f"{node.name}.{field.name}", path=(*node.path, at), item_type=field.type)
            )
    else:
        yield node


def leaf_array(array: pa.Array, path: tuple[int, ...]) -> pa.Array:
    """A leaf's cells, from those of its table's column. Lists of lists are joined."""
    if pa.types.is_struct(array.type):
        return leaf_array(array.flatten()[path[0]], path[1:])
    if not is_list(array.type) or not (pa.types.is_map(array.type) or pa.types.is_nested(array.type.value_type)):
        return array
    items, offsets = _items(array)
    items = _pairs(items) if pa.types.is_map(array.type) else leaf_array(items, path)
    if is_list(items.type):
        items, inner_offsets = _items(items)
        offsets = inner_offsets[offsets]
    return pa.LargeListArray.from_arrays(offsets, items)


def _items(lists: pa.Array) -> tuple[pa.Array, Array]:
    if pa.types.is_map(lists.type):
        offsets = lists.offsets.to_numpy().astype(np.int64)
        return lists.values[offsets[0] : offsets[-1]], offsets - offsets[0]
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    return lists.flatten(), np.append(0, lengths.cumsum(dtype=np.int64))


def _pairs(entries: pa.Array) -> pa.Array:
    """A map's keys are not in the schema, so each entry is a category: `key=value`."""
    import pyarrow.compute as pc

    keys, values = (each.cast(pa.string()) for each in entries.flatten())
    return pc.binary_join_element_wise(keys, values, "=")
