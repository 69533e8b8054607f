"""MurmurHash3_x86_32 (Appleby), for one token or for many at once.

Hashing tokens one by one costs a mispredicted branch for each change of length. A parser instead copies each token's
last bytes to a queue, and `drain` finishes sixteen hashes per instruction with no branch at all.
"""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Lanes,
    Scalar,
    every_fourth,
    load_vector,
    load_word,
    store,
    where,
    wrap32,
)

QUEUE_LENGTH = 512
QUEUED_BYTES = 15
FINISHED = 0xFFFFFFFF
_LANES = 16
_LANE_WORDS = 4 * _LANES


class HashQueue(NamedTuple):
    """Unfinished hashes. Slot n belongs to the nth feature since the last drain, whose `hashes` entry is the seed."""

    tails: Array  # four words a slot
    lengths: Array  # the whole token's, or FINISHED where the seed is already the hash

    @classmethod
    def allocate(cls) -> Self:
        """An empty queue, with spare slots for the vector that `drain` reads past its end."""
        slots = QUEUE_LENGTH + 2 * _LANES
        return cls(np.zeros(4 * slots, np.uint32), np.zeros(slots, np.uint32))


@inline
def _scramble(word: Lanes) -> Lanes:
    word = wrap32(word * 0xCC9E2D51)
    return wrap32(((word << 15) | (word >> 17)) * 0x1B873593)


@inline
def _absorb(state: Lanes, word: Lanes) -> Lanes:
    state = wrap32(state ^ _scramble(word))
    return wrap32(((state << 13) | (state >> 19)) * 5 + 0xE6546B64)


@inline
def _finish(state: Lanes, tail: Lanes, length: Lanes) -> Lanes:
    """Mix in the bytes of `tail` that are left over after the whole words, then the length."""
    leftover = wrap32(tail & ((1 << ((length & 3) << 3)) - 1))
    state = wrap32(state ^ _scramble(leftover) ^ length)
    state = wrap32((state ^ (state >> 16)) * 0x85EBCA6B)
    state = wrap32((state ^ (state >> 13)) * 0xC2B2AE35)
    return wrap32(state ^ (state >> 16))


@inline
def murmur(text: Array, start: Scalar, end: Scalar, seed: Scalar) -> Scalar:
    """The hash of text[start:end]. It reads up to 8 bytes past the end."""
    state, at = wrap32(seed), start
    while end - at > 3:
        state = _absorb(state, wrap32(load_word(text, at)))
        at += 4
    return _finish(state, wrap32(load_word(text, at)), wrap32(end - start))


@inline
def murmur_pair(number: Scalar, marker: Scalar, seed: Scalar) -> Scalar:
    """The hash of 12 bytes: an int64 and an int32, little-endian."""
    state = _absorb(_absorb(_absorb(wrap32(seed), wrap32(number)), wrap32(number >> 32)), wrap32(marker))
    return _finish(state, wrap32(0), wrap32(12))


@inline
def enqueue_pair(queue: HashQueue, slot: Scalar, number: Scalar, marker: Scalar) -> None:
    """Queue what `murmur_pair` hashes."""
    store(queue.tails, 4 * slot, np.int64(number))
    queue.tails[4 * slot + 2], queue.lengths[slot] = marker, 12


@inline
def enqueue(queue: HashQueue, slot: Scalar, text: Array, start: Scalar, end: Scalar, seed: Scalar) -> Scalar:
    """Queue text[start:end], and return the seed to store for it. It reads up to 16 bytes past the end."""
    state, at = wrap32(seed), start
    while end - at > QUEUED_BYTES:
        state = _absorb(state, wrap32(load_word(text, at)))
        at += 4
    store(queue.tails, 4 * slot, load_vector(text, at, 16))
    queue.lengths[slot] = end - start
    return state


@inline
def drain(queue: HashQueue, hashes: Array, start: Scalar, end: Scalar) -> None:
    """Turn the seeds in hashes[start:end] into hashes. It overwrites up to 15 items past the end."""
    slot = 0
    while start + slot < end:
        seeds = load_vector(hashes, start + slot, _LANES)
        lengths = load_vector(queue.lengths, slot, _LANES)
        tails = load_vector(queue.tails, 4 * slot, _LANE_WORDS)
        first, second = every_fourth(tails, 0), every_fourth(tails, 1)
        third, fourth = every_fourth(tails, 2), every_fourth(tails, 3)
        state = where(lengths > 3, _absorb(seeds, first), seeds)
        state = where(lengths > 7, _absorb(state, second), state)
        state = where(lengths > 11, _absorb(state, third), state)
        tail = where(lengths > 7, where(lengths > 11, fourth, third), where(lengths > 3, second, first))
        store(hashes, start + slot, where(lengths == FINISHED, seeds, _finish(state, tail, lengths)))
        slot += _LANES
