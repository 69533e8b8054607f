"""The compact form of an imported model. Its values have no known scale to round by, so its weights stay exact."""

from typing import Any, NoReturn

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.models.arrays import Arrays, is_finite
from streamlearn.models.compact.packing import deflated, inflated
from streamlearn.models.gathered import Gathered
from streamlearn.models.scratch import Scratch
from streamlearn.models.vw.model import VwModel
from streamlearn.models.vw.scoring import ANCHOR, CONTRACTION, GRAVITY, NO_ANCHOR, SLOTS, WEIGHT
from streamlearn.native.primitives import Array
from streamlearn.settings.vw_model import CompactVwSettings


class CompactVwModel(VwModel):
    """Scores as the full model does, and keeps only the weights that are not 0."""

    @classmethod
    def of(cls, model: VwModel, layout: Layout) -> "CompactVwModel":
        """The compact form of a full model."""
        indices, weights = model.plain_weights()
        totals = model._totals.copy()
        totals[[GRAVITY, CONTRACTION]] = 0, 1
        is_kept = weights != 0
        counts = np.array([len(indices), is_kept.sum()], np.int64)
        gaps = np.diff(indices[is_kept], prepend=np.uint32(0))
        result = cls(CompactVwSettings.restore(model.settings.to_json()), layout)
        streams = {"gaps": deflated(gaps), "weights": deflated(weights[is_kept])}
        result.restore({"totals": totals, "counts": counts, **streams})
        return result

    def stored(self) -> dict[str, Array | Gathered]:
        return {**self._packed}

    def restore(self, arrays: Arrays) -> None:
        used, kept = map(int, arrays["counts"])
        if not 0 <= kept <= used <= 2**self.settings.bits:
            raise ValueError("its buckets don't fit its settings")
        indices = inflated(arrays["gaps"], (kept,), np.uint32).cumsum(dtype=np.uint32)
        buckets = np.zeros((kept, SLOTS), np.float32)
        buckets[:, ANCHOR], buckets[:, WEIGHT] = NO_ANCHOR, inflated(arrays["weights"], (kept,), np.float32)
        if not is_finite(buckets):
            raise ValueError("it has a weight that is not finite")
        super().restore({"totals": arrays["totals"], "indices": indices, "buckets": buckets})
        self._packed = {name: arrays[name].copy() for name in ("totals", "counts", "gaps", "weights")}

    def facts(self) -> dict[str, Any]:
        used, kept = map(int, self._packed["counts"])
        return super().facts() | {f"expected_extra_{self.loss.key}": 0.0, "buckets_kept": kept, "buckets_used": used}

    def learn(self, batch: Batch, scratch: Scratch) -> NoReturn:
        raise SettingsError(f"the model {CompactVwSettings.refusal}")
