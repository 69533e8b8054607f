"""The features that a cell gives, under the coarse rule or the fine one. docs/tables.md describes both."""

from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.bins import bin_of
from streamlearn.features.groups import ABSENT, BIN, BIN3, BIN6, BIN9, CATEGORY, EXACT, GROUP_SHIFT, PAIRED, VALUE
from streamlearn.features.murmur import HashQueue, enqueue, enqueue_pair
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, broadcast, maximum, minimum, store, wrap32
from streamlearn.readers.numbers import FLOAT32_MAX

_LANES = 8


class Cell(NamedTuple):
    """Where one cell's features go. Each method takes the batch's count of features, and returns the new one."""

    batch: Batch
    queue: HashQueue
    drained: Scalar  # the count at the queue's start
    # For each feature when names are wanted, and otherwise empty: its part, and the number or the span of text.
    markers: Array
    payloads: Array
    seed: Scalar
    namespace: Scalar
    is_fine: Scalar

    @inline
    def begin(self, count: Scalar) -> None:
        """Store what all of the cell's features share. Call it before any other method."""
        store(self.batch.hashes, count, broadcast(wrap32(self.seed), _LANES))
        store(self.batch.values, count, broadcast(np.float32(1), _LANES))
        store(self.batch.namespaces, count, broadcast(wrap32(self.namespace), _LANES))

    @inline
    def add_text(self, count: Scalar, text: Array, start: Scalar, end: Scalar) -> Scalar:
        """A category."""
        self.batch.hashes[count] = enqueue(self.queue, count - self.drained, text, start, end, self.seed)
        self.note(count, np.int64(CATEGORY), start | end << 32)
        return count + 1

    @inline
    def add_category(self, count: Scalar, marker: Scalar, number: Scalar) -> Scalar:
        """A category that is known by a number."""
        enqueue_pair(self.queue, count - self.drained, number, marker)
        self.note(count, marker, number)
        return count + 1

    @inline
    def add_part(self, count: Scalar, part: Scalar, number: Scalar) -> Scalar:
        """A feature that has a group of its own under the fine rule."""
        self.batch.namespaces[count] = self.namespace | (part << GROUP_SHIFT) * self.is_fine
        return self.add_category(count, part, number)

    @inline
    def add_missing(self, count: Scalar) -> Scalar:
        """A missing cell, which only the fine rule takes for a category."""
        self.add_category(count, np.int64(ABSENT), 0)
        return count + self.is_fine

    @inline
    def add_value(self, count: Scalar, number: Scalar, place: Scalar, is_alone: Scalar) -> Scalar:
        """A number of --numeric. The fine rule keeps a zero that `is_alone` in its cell, to be centred."""
        self.batch.values[count] = number
        if self.is_fine and is_alone:
            return self.add_part(count, np.int64(VALUE), place)
        return self.add_category(count, np.int64(VALUE), place) - (self.batch.values[count] == 0)

    @inline
    def add_number(self, count: Scalar, number: Scalar, whole: Scalar, is_exact: Scalar) -> Scalar:
        """A number's bins, and if `is_exact`, the whole number itself."""
        if not self.is_fine:
            count = self.add_category(count, np.int64(BIN), bin_of(number, 0))
            return self.add_category(count, np.int64(EXACT), whole) - (not is_exact)
        self.batch.values[count] = minimum(maximum(number, -FLOAT32_MAX), FLOAT32_MAX)
        count = self._add_extra_bin(count, np.int64(BIN), bin_of(number, 0))
        if is_exact:
            count = self.add_part(count, np.int64(EXACT), whole)
        self.add_part(count, np.int64(BIN3), bin_of(number, 3))
        self._add_extra_bin(count + 1, np.int64(BIN6), bin_of(number, 6))
        self._add_extra_bin(count + 2, np.int64(BIN9), bin_of(number, 9))
        # A bin that holds only one whole number would repeat it. Nothing predicts sizes, so this has no branch.
        size = abs(number) if is_exact else np.inf
        return count + (size >= 2**4) + (size >= 2**7) + (size >= 2**10)

    @inline
    def note(self, count: Scalar, marker: Scalar, payload: Scalar) -> None:
        """Keep what naming the feature takes."""
        if len(self.markers):
            self.markers[count], self.payloads[count] = marker, payload

    @inline
    def _add_extra_bin(self, count: Scalar, part: Scalar, code: Scalar) -> Scalar:
        self.batch.namespaces[count] = (self.namespace ^ PAIRED) | part << GROUP_SHIFT
        return self.add_category(count, part, code)
