"""Vowpal Wabbit's hash of a name: MurmurHash3, except that a run of digits stands for its own value."""

import mmh3

from streamlearn.features.murmur import murmur
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, wrap32

CONSTANT_HASH = 11650396
# No name has this id, because none starts with a NUL.
CONSTANT_NAMESPACE = 0
DEFAULT_LETTER = 0x20
# What reports call the namespace without a name.
DEFAULT_TITLE = "(default)"


@inline
def hash_name(text: Array, start: Scalar, end: Scalar, seed: Scalar, hash_all: Scalar) -> Scalar:
    """The hash of text[start:end] under `--hash all`, or else `--hash strings`."""
    if not hash_all:
        while start < end and text[start] <= 0x20:
            start += 1
        while start < end and text[end - 1] <= 0x20:
            end -= 1
        number, at = 0, start
        while at < end and 0x30 <= text[at] <= 0x39:
            number = (number * 10 + text[at] - 0x30) & 0xFFFFFFFF
            at += 1
        if at == end:
            return wrap32(number + seed)
    return murmur(text, start, end, seed)


@inline
def pack_namespace(name_hash: Scalar, letter: Scalar) -> Scalar:
    """A namespace's id: its letter in the low byte, for VW's flags, under a hash that tells whole names apart."""
    return (name_hash & 0xFFFFFF00) | 0x100 | letter


def name_bytes(name: str) -> bytes:
    """A name from the command line, as a file would hold it."""
    return name.encode(errors="surrogateescape")


def namespace_id(name: bytes) -> int:
    """The id that readers give to the features of a namespace or a column.

    >>> chr(namespace_id(b"user") & 0xFF)
    'u'
    """
    return int(pack_namespace(mmh3.hash(name, signed=False), name[0] if name else DEFAULT_LETTER))


def namespace_name(feature_name: str, namespace: int) -> str | None:
    """The name of a namespace, from its id and the name of one of its features. None if that doesn't show it.

    A caret joins the two names, and either may hold carets of its own.

    >>> [namespace_name(name, namespace_id(b"a^b")) for name in ("a^b^c", "a^c")]
    ['a^b', None]
    """
    parts = feature_name.split("^")
    starts = ("^".join(parts[:count]) for count in range(len(parts)))
    return next((start for start in starts if namespace_id(name_bytes(start)) == namespace), None)
