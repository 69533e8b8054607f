"""Each group's prior and memory, which follow the slope of the progressive loss with respect to their logarithms.

The prior is a precision: the higher it is, the closer the group's weights stay to zero. The memory is the most
precision that a weight may gather, beyond which new rows push old ones out.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from streamlearn.features.groups import GROUP_SHIFT
from streamlearn.models.arrays import Arrays, stored_ids
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Lanes, Scalar, maximum, minimum

# The places in a group's record. The two slopes and LOAD, its squared values, are summed over the current period.
PRIOR, MEMORY, PRIOR_SLOPE, MEMORY_SLOPE, PRIOR_SQUARES, MEMORY_SQUARES, PERIODS, LOAD = range(8)
RECORD = 8
LONGEST_MEMORY, _SHORTEST_MEMORY = 160_000.0, 20.0
# As multiples of the usual prior, which is half the features of a row.
_WEAKEST_PRIOR, _STRONGEST_PRIOR = 1e-3, 1e3
_PRIOR_RATE, _PRIOR_EPSILON = 1.0, 0.02
# The memory lengthens by itself unless the rows say otherwise, and its steps are normalized over about 100 periods.
_MEMORY_RATE, _MEMORY_RISE, _LEAST_NEW_SHARE = 0.1, 0.01, 0.01
_LEAST_GROUPS, _MOST_GROUPS = 2**12, 2**15


class Priors(NamedTuple):
    """A record for each group. Namespaces whose ids agree in the bits that number a group share one."""

    records: Array
    ids: Array  # a namespace of each group, by which it is named
    touched: Array  # the count of the groups in the current period, and then their numbers

    @classmethod
    def allocate(cls, highest_id: int) -> Self:
        """With a group for each part of each column up to this id, as far as a bucket has room to name them."""
        count = min(max(1 << (highest_id >> GROUP_SHIFT | 0xF).bit_length(), _LEAST_GROUPS), _MOST_GROUPS)
        records = np.zeros((count, RECORD), np.float32)
        records[:, [PRIOR, MEMORY]] = 1, LONGEST_MEMORY
        return cls(records, np.zeros(count, np.uint32), np.zeros(count + 2, np.int64))

    @inline
    def group_of(self, namespace: Lanes) -> Lanes:
        """The number of a namespace's group."""
        return namespace >> GROUP_SHIFT & len(self.ids) - 1

    @inline
    def add_slopes(
        self, group: Scalar, namespace: Scalar, prior_slope: Scalar, memory_slope: Scalar, load: Scalar
    ) -> None:
        """Add one feature's figures to those of its bucket's group. Its load is above 0."""
        at = group * RECORD
        is_first = not self.records[at + LOAD]
        self.records[at + PRIOR_SLOPE] += prior_slope
        self.records[at + MEMORY_SLOPE] += memory_slope
        self.records[at + LOAD] += load
        if is_first:
            self.touched[0] += 1
            self.touched[self.touched[0]] = group
            self.ids[self.group_of(namespace)] = namespace

    @inline
    def end_period(self, least_prior_per_load: Scalar) -> None:
        """Step the groups that occurred: the prior by AdaGrad, and the memory by RMSProp."""
        records = self.records
        for place in range(self.touched[0]):
            at = self.touched[1 + place] * RECORD
            records[at + PERIODS] += 1

            slope = np.float64(records[at + PRIOR_SLOPE])
            records[at + PRIOR_SQUARES] += slope * slope
            step = _PRIOR_RATE * slope / math.sqrt(records[at + PRIOR_SQUARES] + _PRIOR_EPSILON)
            prior = records[at + PRIOR] * math.exp(-step)
            weakest = maximum(records[at + LOAD] * least_prior_per_load, _WEAKEST_PRIOR)
            records[at + PRIOR] = minimum(maximum(prior, weakest), _STRONGEST_PRIOR)

            slope = np.float64(records[at + MEMORY_SLOPE])
            new_share = maximum(1.0 / records[at + PERIODS], _LEAST_NEW_SHARE)
            records[at + MEMORY_SQUARES] += (slope * slope - records[at + MEMORY_SQUARES]) * new_share
            step = _MEMORY_RATE * slope / math.sqrt(records[at + MEMORY_SQUARES] + 1e-20)
            memory = records[at + MEMORY] * math.exp(_MEMORY_RISE - step)
            records[at + MEMORY] = minimum(maximum(memory, _SHORTEST_MEMORY), LONGEST_MEMORY)

            records[at + PRIOR_SLOPE] = records[at + MEMORY_SLOPE] = records[at + LOAD] = 0
        self.touched[0] = 0

    def arrays(self) -> dict[str, Array]:
        """The groups that have occurred."""
        used = np.flatnonzero(self.records[:, [PERIODS, LOAD]].any(axis=1) | (self.ids != 0))
        return {"groups": used.astype(np.uint32), "group_ids": self.ids[used], "group_records": self.records[used]}

    def restore(self, arrays: Arrays) -> None:
        """Load what `arrays` gave."""
        used = stored_ids(arrays["groups"], rising=True)
        records = arrays["group_records"]
        if records[:, [PRIOR, MEMORY]].min(initial=1) <= 0 or records[:, PRIOR_SQUARES:].min(initial=0) < 0:
            raise ValueError("a group's prior or memory is not positive")
        self.records[used], self.ids[used] = records, stored_ids(arrays["group_ids"])
        touched = np.flatnonzero(self.records[:, LOAD])
        self.touched[: 1 + len(touched)] = len(touched), *touched
