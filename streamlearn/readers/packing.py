"""Packs the values and the namespaces of features, most of which are 1 and one of a few, into about a byte each.

A feature's code is its namespace's place in a list, with the top bit set if its value isn't 1. The list comes first in
a run of 32-bit words. The words after it are, in the features' order, the namespaces for which it had no room and the
values that aren't 1.
"""

from typing import NamedTuple

import numpy as np

from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, bits_of, floats_of, where, wrap32

_UNLISTED, _HAS_VALUE = 0x7F, 0x80
_SLOT_BITS = 11
_SCATTER = 0x9E3779B1


class Packed(NamedTuple):
    codes: Array
    words: Array  # with one to spare at the end


def pack(values: Array, namespaces: Array) -> Packed:
    """The features with these values and namespaces.

    >>> pack(np.array([1, 2, 1], np.float32), np.array([7, 7, 9], np.uint32)).codes.tolist()
    [0, 128, 1]
    """
    packed = Packed(np.empty(len(values), np.uint8), np.zeros(_UNLISTED + 2 * len(values) + 1, np.uint32))
    places = np.full(2**_SLOT_BITS, _UNLISTED, np.uint8)
    return packed._replace(words=packed.words[: _pack(values, namespaces, places, packed) + 1])


@inline
def _slot_of(namespace: Scalar, places: Array, listed: Array) -> Scalar:
    """The slot that holds a namespace's place in the list, or else the free one that would."""
    slot = np.int64(wrap32(namespace * _SCATTER)) >> 32 - _SLOT_BITS
    while (places[slot] != _UNLISTED) & (listed[places[slot]] != namespace):
        slot = (slot + 1) % len(places)
    return slot


@kernel
def _pack(values: Array, namespaces: Array, places: Array, packed: Packed) -> int:
    words, listed, count = packed.words, 0, _UNLISTED
    for at in range(len(values)):
        namespace, has_value = namespaces[at], values[at] != 1
        slot = _slot_of(namespace, places, words)
        if places[slot] == _UNLISTED and listed < _UNLISTED:
            places[slot], words[listed] = listed, namespace
            listed += 1
        packed.codes[at] = places[slot] | _HAS_VALUE * has_value
        # Writing each word and keeping some beats a branch that nothing can predict.
        words[count] = namespace
        count += places[slot] == _UNLISTED
        words[count] = bits_of(values[at])
        count += has_value
    return count


@kernel
def unpack(packed: Packed, values: Array, namespaces: Array) -> None:
    """The inverse of `pack`."""
    words, count = packed.words, _UNLISTED
    for at in range(len(packed.codes)):
        place, has_value = np.int64(packed.codes[at] & _UNLISTED), packed.codes[at] >= _HAS_VALUE
        namespaces[at] = words[where(place == _UNLISTED, count, place)]
        count += place == _UNLISTED
        values[at] = where(has_value, floats_of(words[count]), np.float32(1))
        count += has_value
