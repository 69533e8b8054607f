"""Which group of --group each row is in, as a hash of 64 bits. There may be too many groups to keep their names."""

import numpy as np

from streamlearn.batch import SLACK, Batch
from streamlearn.features.murmur import murmur, murmur_pair
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.metrics.grouped import NO_GROUP
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, float_bits
from streamlearn.settings.input import Schema
from streamlearn.settings.spelling import column_name

# On lines, this name stands for a row's tag, unless the row has a namespace of that name.
TAG = "tag"
_SEEDS = (0x243F6A88, 0x13198A2E)


def group_keys(batch: Batch, name: str, schema: Schema) -> Array:
    """Each row's key, which is `NO_GROUP` if it has no value. A table's column must be among its layout's keys."""
    if schema.is_table:
        from streamlearn.readers.tables.grid import GridPiece

        assert isinstance(batch.origin, GridPiece)
        return _tag_keys(batch.origin.tagged_by(column_name(name), batch))
    keys = np.empty(batch.rows, np.int64)
    _hash_namespace(batch, namespace_id(name_bytes(name)), keys)
    return np.where(keys == NO_GROUP, _tag_keys(batch), keys) if name == TAG else keys


def _tag_keys(batch: Batch) -> Array:
    offsets = batch.tag_offsets
    # Hashing reads past the end.
    text = np.pad(batch.tags[offsets[0] : offsets[-1]], (0, SLACK))
    keys = np.empty(batch.rows, np.int64)
    _hash_texts(text, offsets - offsets[0], keys)
    return keys


@inline
def _joined(high: Scalar, low: Scalar) -> Scalar:
    return np.int64(high) << 32 | np.int64(low)


@kernel
def _hash_texts(text: Array, offsets: Array, keys: Array) -> None:
    for row in range(len(keys)):
        start, end = offsets[row], offsets[row + 1]
        key = _joined(murmur(text, start, end, _SEEDS[0]), murmur(text, start, end, _SEEDS[1]))
        keys[row] = key if start < end else NO_GROUP


@kernel
def _hash_namespace(batch: Batch, namespace: int, keys: Array) -> None:
    """All of a row's features in the namespace make its key together, with their values and in any order."""
    for row in range(len(keys)):
        keys[row] = NO_GROUP
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            if batch.namespaces[at] == namespace:
                feature = _joined(float_bits(batch.values[at]), batch.hashes[at])
                keys[row] += _joined(murmur_pair(feature, 0, _SEEDS[0]), murmur_pair(feature, 0, _SEEDS[1]))
