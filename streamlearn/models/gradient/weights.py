"""The tables that a learner learns. With a caller's scratch, they make the scorer that kernels take."""

from typing import TypeAlias

import numpy as np

from streamlearn.losses.protocol import Loss
from streamlearn.models.arrays import Arrays
from streamlearn.models.base import Scratch
from streamlearn.models.gradient.factors import LANES, Factors, Tuning
from streamlearn.models.gradient.ffm import Ffm, lanes_in_use, own_lanes
from streamlearn.models.gradient.fm import Fm
from streamlearn.models.gradient.linear import Linear
from streamlearn.models.gradient.methods import factor_optimizer, method_of, weight_optimizer
from streamlearn.models.memory import require_memory
from streamlearn.models.table import Table
from streamlearn.native.primitives import Array
from streamlearn.optimizers.protocol import FACTOR_EPSILON
from streamlearn.settings.learning import Learning

Scorer: TypeAlias = Linear | Fm | Ffm

# For each model: the factors' rate as a multiple of the weights', their top rate, and their largest starting value.
_TUNING = {"fm": (1.3, 0.33, 0.02), "ffm": (2.0, 0.52, 0.02)}


class Weights:
    """A weight for each bucket, and for a factorization machine its factors. An FFM starts with no fields."""

    def __init__(self, settings: Learning, loss: Loss) -> None:
        self._settings, self._loss = settings, loss
        self._optimizer = weight_optimizer(settings)
        self._plan_memory(settings.factors or 0)
        self.table = Table.allocate(settings.bits, 1 + len(self._optimizer.slots()))
        self._factors: Factors | None = None
        # Only in a field-aware model: see `Ffm.own`.
        self._own: Array | None = None
        if settings.model == "ffm":
            self.set_fields(0)
        elif settings.factors:
            self._factors = self._new_factors(np.ones(settings.factors))

    def scorer(self, scratch: Scratch) -> Scorer:
        """What turns a row into a score, and a gradient into a step."""
        linear = Linear.of(self.table, self._optimizer, scratch)
        if self._factors is None:
            return linear
        if self._own is None:
            return Fm(linear, self._factors, scratch.array("sums", self._factors.in_use.shape, np.float32))
        sums = scratch.array("sums", self._own.shape, np.float32)
        partners = scratch.array("partners", self._own.shape, np.float32)
        field_lanes = len(lanes_in_use(self._settings.factors or 0, 1))
        return Ffm(linear, self._factors, len(self._own), field_lanes, sums, partners, self._own)

    def set_fields(self, fields: int) -> None:
        """Widen the factors of a field-aware model to this many fields."""
        factor_count = self._settings.factors or 0
        wider = self._new_factors(lanes_in_use(factor_count, fields))
        if self._factors:
            wider.inherit(self._factors, self.table.arrays()["indices"])
        self._factors = wider
        self._own = own_lanes(factor_count, fields, len(wider.in_use))

    @property
    def nbytes(self) -> int:
        return self.table.floats.nbytes + (self._factors.floats.nbytes if self._factors else 0)

    def arrays(self) -> dict[str, Array]:
        """A copy of the buckets in use."""
        arrays = self.table.arrays()
        if self._factors:
            arrays["factors"] = self._factors.rows()[arrays["indices"]]
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """Load what `arrays` gave."""
        self.table.restore(arrays)
        if self._factors:
            self._factors.rows()[arrays["indices"]] = arrays["factors"]

    def _plan_memory(self, lanes: int) -> None:
        settings = self._settings
        padded_lanes = lanes + -lanes % LANES
        floats = Table.stride_of(1 + len(self._optimizer.slots()))
        floats += padded_lanes * len(factor_optimizer(settings).slots())
        way_out = "use a smaller -b, or fewer --factors" if settings.factors else "use a smaller -b"
        require_memory(4 * floats << settings.bits, way_out)

    def _new_factors(self, in_use: Array) -> Factors:
        settings = self._settings
        self._plan_memory(len(in_use))
        rate, top_rate, spread = _TUNING[settings.model]
        l2 = self._loss.factor_l2 if settings.factor_l2 is None else settings.factor_l2
        # The first steps are then as long as AdaGrad's.
        share = 1 if method_of(settings).is_adaptive else FACTOR_EPSILON**-0.5
        top_rate = top_rate * share * (1 - (settings.momentum or 0))
        tuning = Tuning(np.float32(rate * share), np.float32(top_rate), np.float32(l2))
        return Factors.allocate(settings.bits, in_use, factor_optimizer(settings), tuning, spread, settings.seed)
