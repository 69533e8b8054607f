"""The tables of a compact model, and the loop that scores rows with them."""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.features.groups import LETTER_BITS, holds_number
from streamlearn.models.compact.packing import Codes
from streamlearn.models.gradient.cells import stored_factors
from streamlearn.models.gradient.factors import Factors, Tuning
from streamlearn.models.gradient.linear import LANES
from streamlearn.models.gradient.scale import scale_value
from streamlearn.models.gradient.terms import Stages
from streamlearn.models.gradient.weights import Weights
from streamlearn.models.memory import require_memory, zeroed_floats
from streamlearn.models.posterior.beliefs import REACH, SCALE_BITS, SENTINEL_RATIO
from streamlearn.models.scratch import Scratch
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import (
    Array,
    Scalar,
    Vector,
    absolute,
    bits_of,
    broadcast,
    floats_of,
    lane_numbers,
    load_vector,
    maximum,
    minimum,
    prefetch,
    store,
    total,
    where,
)
from streamlearn.optimizers.protocol import Clock
from streamlearn.optimizers.sgd import Sgd

_AHEAD = 64
# The float32 2^23 + 2^15. An int16 that is XORed into its low bits is added to it.
_CODE_ZERO_BITS, _CODE_ZERO = 0x4B008000, np.float32(2**23 + 2**15)
_WAY_OUT = "train it with a smaller -b"


class CodeTables(Weights):
    """A bucket is 32 bits: the upper half of its scale, and its weight's code. Factors are their codes, as floats."""

    def fill(self, codes: Codes) -> None:
        """Load tables that are empty."""
        words = codes.scales.astype(np.uint32) << 16 | codes.weights.view(np.uint16)
        arrays = {"indices": codes.indices, "buckets": words.view(np.float32)[:, None]}
        if self._settings.factors:
            arrays["factors"] = stored_factors(self._settings, codes.factors[..., None])
        self.restore(arrays)

    def _new_table(self) -> Table:
        buckets = 2**self._settings.bits
        return Table(zeroed_floats(buckets, _WAY_OUT, is_sparse=self._listed is not None), buckets - 1, 1, 1)

    def _plan_memory(self, lanes: int) -> None:
        require_memory(4 * (1 + lanes + -lanes % LANES) << self._settings.bits, _WAY_OUT)

    def _new_factors(self, in_use: Array) -> Factors:
        self._plan_memory(len(in_use))
        # Plain descent has no state, so its cell is the factor alone.
        never = Tuning._make(np.zeros(3, np.float32))
        return Factors.allocate(self._settings.bits, in_use, Sgd(), never, 0, 0, is_sparse=self._listed is not None)


class CodeSum(NamedTuple):
    """Scores a row as `Linear` or `Means` does, in steps."""

    table: Table
    is_bayes: bool
    # For each feature of the row: its bucket, and its value as pairs take it.
    words: Array
    scaled: Array

    @classmethod
    def of(cls, table: Table, scratch: Scratch, *, is_bayes: bool) -> Self:
        """The scorer for the caller whose scratch this is."""
        words, scaled = (scratch.array(name, (MAX_ROW_FEATURES + LANES,), np.float32) for name in ("words", "codes"))
        return cls(table, is_bayes, words, scaled)

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        """The sum of each feature's code times its scaled value."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        floats, mask = self.table.floats, self.table.mask
        for at in range(size):
            prefetch(floats, batch.hashes[first + at + _AHEAD] + salt & mask)
            self.words[at] = floats[batch.hashes[first + at] + salt & mask]
        sums = broadcast(np.float32(0), LANES)
        for at in range(0, size, LANES):
            words = bits_of(load_vector(self.words, at, LANES))
            codes = floats_of(words & 0xFFFF ^ _CODE_ZERO_BITS) - _CODE_ZERO
            values, scales = load_vector(batch.values, first + at, LANES), floats_of(words & SCALE_BITS)
            if self.is_bayes:
                scaled, held = _as_beliefs_scale(values, scales, load_vector(batch.namespaces, first + at, LANES))
            else:
                scaled = held = scale_value(values, scales)
            store(self.scaled, at, held)
            sums += where(lane_numbers(LANES) < size - at, codes * scaled, 0)
        return total(sums)


@inline
def _as_beliefs_scale(values: Vector, scales: Vector, namespaces: Vector) -> tuple[Vector, Vector]:
    """The values as weights take them, and as pairs do. An empty bucket's scale of 0 makes any value a sentinel."""
    scaled = where(holds_number(namespaces), np.float32(1), values) / scales
    scaled = where(absolute(scaled) < SENTINEL_RATIO, scaled, 0)
    held = minimum(maximum(scaled, -REACH), REACH)
    return where(namespaces & LETTER_BITS == 0, held, scaled), held


@kernel
def score_rows(batch: Batch, by_field: Batch, stages: Stages, salts: Array, baselines: Array, scores: Array) -> None:
    """Write rows x outputs of scores. `by_field` is the batch as the factors take it."""
    for row in range(len(batch.labels)):
        for output in range(len(baselines)):
            steps = stages.linear.forward(batch, row, salts[output], stages.clock)
            pairs = stages.pairs.add_pairs(by_field, row, salts[output], stages.clock, np.float32(0))
            start = baselines[output] + batch.initials[row]
            scores[row * len(baselines) + output] = start + stages.linear_unit * steps + stages.pair_unit * pairs
