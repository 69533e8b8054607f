"""The tables that a learner learns. With a caller's scratch, they make the scorers that kernels take."""

from typing import Any, TypeAlias

import numpy as np

from streamlearn.batch import Batch
from streamlearn.losses.protocol import Loss
from streamlearn.models.arrays import Arrays
from streamlearn.models.gathered import Gathered, copied_out
from streamlearn.models.gradient.factors import LANES, Factors, Tuning
from streamlearn.models.gradient.ffm import Ffm, lanes_in_use
from streamlearn.models.gradient.fm import Fm, NoPairs
from streamlearn.models.gradient.methods import factor_optimizer, method_of
from streamlearn.models.memory import claim, require_memory
from streamlearn.models.scratch import Scratch
from streamlearn.models.table import Table
from streamlearn.native.primitives import Array
from streamlearn.optimizers.protocol import FACTOR_EPSILON
from streamlearn.settings.learning import Learning

Pairs: TypeAlias = NoPairs | Fm | Ffm

# For each model: the factors' rate as a multiple of the weights', their top rate, and their largest starting value.
_TUNING = {"fm": (1.3, 0.33, 0.02), "ffm": (2.0, 0.52, 0.02)}


# A table this large starts sparse, and stays so while it uses few buckets. Each may take a page of its own.
_LEAST_SPARSE_BITS, _MOST_SPARSE_BUCKETS, _MOST_LISTED_FEATURES = 19, 2**12, 2**17


class Weights:
    """A bucket of `width` floats for each hash, and for a factorization machine its factors.

    An FFM starts with no fields.
    """

    _factors: Factors | None
    # None unless the model is field-aware.
    _fields: int | None

    def __init__(self, settings: Learning, loss: Loss, width: int) -> None:
        self._settings = settings
        self._loss = loss
        self._width = width
        self._plan_memory(settings.factors or 0)
        # While the tables are sparse: all the buckets that may be in use.
        self._listed: Array | None = np.zeros(0, np.uint32) if settings.bits >= _LEAST_SPARSE_BITS else None
        self._allocate(0)

    def expect(self, batch: Batch, salts: Array) -> None:
        """Prepare to learn these rows, with an output for each salt."""
        if self._listed is None:
            return
        hashes = batch.hashes[batch.offsets[0] : batch.offsets[-1]]
        if len(hashes) * len(salts) <= _MOST_LISTED_FEATURES:
            buckets = np.sort(np.append(self._listed, (hashes[:, None] + salts) & self.table.mask))
            # `np.unique` would import masked arrays, which takes longer than a small run's learning.
            listed = buckets[np.diff(buckets, prepend=-1) > 0].astype(np.uint32)
            if len(listed) <= _MOST_SPARSE_BUCKETS:
                self._listed = listed
                return
        self._make_dense()

    def pairs(self, linear: Any, scratch: Scratch) -> Pairs:
        """The scorer of the factors. It takes the values as `linear`, the scorer of the table, has scaled them."""
        if self._factors is None:
            return NoPairs()
        if self._fields is None:
            return Fm(linear, self._factors, scratch.array("sums", self._factors.in_use.shape, np.float32))
        size = self._fields * len(self._factors.in_use)
        sums, partners = scratch.aligned_floats("sums", size), scratch.aligned_floats("partners", size)
        field_lanes = len(lanes_in_use(self._settings.factors or 0, 1))
        return Ffm(linear, self._factors, self._fields, field_lanes, sums, partners)

    def set_fields(self, fields: int) -> None:
        """Widen the factors of a field-aware model to this many fields."""
        factor_count = self._settings.factors or 0
        wider = self._new_factors(lanes_in_use(factor_count, fields))
        if self._factors:
            wider.inherit(self._factors, self._used())
        self._factors = wider
        self._fields = fields

    @property
    def cost(self) -> int:
        """As `Model.cost`, for one output."""
        return 1 + (len(self._factors.in_use) // LANES if self._factors else 0)

    @property
    def nbytes(self) -> int:
        return self.table.floats.nbytes + (self._factors.floats.nbytes if self._factors else 0)

    def stored(self) -> dict[str, Array | Gathered]:
        """The buckets in use."""
        indices = self._used()
        stored: dict[str, Array | Gathered] = {"indices": indices, "buckets": self.table.gathered(indices)}
        if self._factors:
            stored["factors"] = Gathered(self._factors.rows(), indices, self._factors.stride)
        return stored

    def restore(self, arrays: Arrays) -> None:
        """Load what `stored` gave."""
        if self._listed is not None and len(arrays["indices"]) > _MOST_SPARSE_BUCKETS:
            self._make_dense()
        self.table.restore(arrays)
        if self._listed is not None:
            self._listed = arrays["indices"].copy()
        if self._factors:
            self._factors.rows()[arrays["indices"]] = arrays["factors"]

    def _allocate(self, fields: int) -> None:
        settings = self._settings
        self.table = self._new_table()
        self._factors = self._fields = None
        if settings.model == "ffm":
            self.set_fields(fields)
        elif settings.factors:
            self._factors = self._new_factors(np.ones(settings.factors))

    def _new_table(self) -> Table:
        return Table.allocate(self._settings.bits, self._width, is_sparse=self._listed is not None)

    def _make_dense(self) -> None:
        arrays = copied_out(self.stored())
        self._listed = None
        self._allocate(self._fields or 0)
        claim(self.table.floats)
        if self._factors:
            claim(self._factors.floats)
        self.restore(arrays)

    def _used(self) -> Array:
        return self.table.used() if self._listed is None else self.table.used_among(self._listed)

    def _plan_memory(self, lanes: int) -> None:
        settings = self._settings
        padded_lanes = lanes + -lanes % LANES
        floats = Table.stride_of(self._width)
        floats += padded_lanes * len(factor_optimizer(settings).slots())
        way_out = "use a smaller -b, or fewer --factors" if settings.factors else "use a smaller -b"
        require_memory(4 * floats << settings.bits, way_out)

    def _new_factors(self, in_use: Array) -> Factors:
        settings = self._settings
        self._plan_memory(len(in_use))
        rate, top_rate, spread = _TUNING["ffm" if settings.model == "ffm" else "fm"]
        l2 = self._loss.factor_l2 if settings.factor_l2 is None else settings.factor_l2
        # The first steps are then as long as AdaGrad's.
        share = 1 if method_of(settings).is_adaptive else FACTOR_EPSILON**-0.5
        top_rate = top_rate * share * (1 - (settings.momentum or 0))
        tuning = Tuning(np.float32(rate * share), np.float32(top_rate), np.float32(l2))
        return Factors.allocate(
            settings.bits,
            in_use,
            factor_optimizer(settings),
            tuning,
            spread,
            settings.seed,
            is_sparse=self._listed is not None,
        )
