"""A model that only scores, from rounded weights. `model compact` makes it."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.models.arrays import Arrays, nest, require_counts, unnest
from streamlearn.models.base import Contributions
from streamlearn.models.compact.packing import Codes, scale_values
from streamlearn.models.compact.scoring import CodeSum, CodeTables, score_rows
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.gradient.parameters import factor_columns
from streamlearn.models.gradient.terms import Stages
from streamlearn.models.posterior import centres
from streamlearn.models.posterior.explanation import number_facts
from streamlearn.models.posterior.merging import NO_CLOCK
from streamlearn.models.posterior.ranges import Ranges, unclamped
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import bind
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import CompactSettings
from streamlearn.settings.lists import BAYES

# The places in `totals`. USED counts the full model's buckets, and EXTRA_LOSS is what compacting was expected to cost.
ROWS, USED, KEPT, WEIGHT_STEP, FACTOR_STEP, EXTRA_LOSS = range(6)
TOTALS = 6
# With steps up to this, no score leaves the range of a float64.
_LARGEST_STEP = 1e100


class CompactModel(HashedModel):
    """A linear model or a factorization machine that only scores. `compacted` makes one."""

    # A column that has had no number has infinite ends.
    nonfinite_arrays = ("ranges.ends",)
    _weights: CodeTables
    _packed: dict[str, Array]

    @property
    def rows(self) -> int:
        return int(self._totals[ROWS])

    @property
    def extra_loss(self) -> float:
        """By how much the figure of its loss is expected to exceed the full model's."""
        return float(self._totals[EXTRA_LOSS])

    def raw_scores(self, batch: Batch, scratch: Scratch) -> Array:
        return self._sums(self._centred(self._ranges.clamped(batch)), scratch)

    def contributions(self, batch: Batch, contrast: Array, scratch: Scratch) -> Contributions:
        """As `PosteriorModel.contributions`. A feature whose weight was dropped is unseen."""
        clamped = self._ranges.clamped(batch)
        found = super().contributions(self._centred(clamped), contrast, scratch)
        return unclamped(found, batch, clamped)

    def arrays(self) -> dict[str, Array]:
        arrays = {"totals": self._totals, "baselines": self._baselines, "centres": self._centres}
        return arrays | self._packed | self._shape_arrays() | nest("ranges", self._ranges.arrays())

    def restore(self, arrays: Arrays) -> None:
        self._restore_shape(arrays)
        for name, own in (("totals", self._totals), ("baselines", self._baselines), ("centres", self._centres)):
            own[:] = arrays[name].reshape(own.shape)
        self._ranges.restore(unnest("ranges", arrays))
        totals = self._totals
        require_counts(totals, self._centres[:, centres.COUNT])
        if not totals[KEPT] <= totals[USED] <= 2**self.settings.bits:
            raise ValueError("its buckets don't fit its settings")
        if totals[[WEIGHT_STEP, FACTOR_STEP]].max() > _LARGEST_STEP or not len(self._baselines):
            raise ValueError("it has an impossible step, or no class")
        self._packed = {name: arrays[name].copy() for name in self._packed}
        self._weights.fill(self._codes())

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"fields": len(self._fields.ids)} if self._fields else {}
        facts[f"expected_extra_{self.loss.key}"] = self.extra_loss
        facts |= {"buckets_kept": int(self._totals[KEPT]), "buckets_used": int(self._totals[USED])}
        return facts | number_facts(self._layout, self.arrays())

    def parameters(self) -> dict[str, Array]:
        codes = self._codes()
        outputs = len(self._baselines)
        columns = {
            "index": np.append(-1 - np.arange(outputs), codes.indices),
            "scale": np.append(np.ones(outputs, np.float32), scale_values(codes.scales)),
            "weight": np.append(self._baselines, codes.weights * self._totals[WEIGHT_STEP]),
        }
        if self.settings.factors:
            factors = (codes.factors * self._totals[FACTOR_STEP]).astype(np.float32)
            columns |= factor_columns(self.settings, self._shape_arrays(), factors, outputs)
        return self._with_labels(columns)

    def learn(self, batch: Batch, scratch: Scratch) -> Array:
        self._refuse()

    def merge(self, others: Sequence[Self]) -> None:
        self._refuse()

    def _learn_run(self, batch: Batch, scratch: Scratch) -> list[Array]:
        self._refuse()

    def _fitted(self, arrays: dict[str, Array]) -> dict[str, Array]:
        self._refuse()

    def _begin(self) -> None:
        self._weights = CodeTables(self.settings, self.loss, 1)
        self._ranges = Ranges.allocate(self._layout)
        self._centres = centres.blank_states(self._layout)
        self._totals = np.zeros(TOTALS)
        self._baselines = np.zeros(0 if self.classes else 1)
        self._packed = Codes._make(np.zeros(0, kind) for kind in (np.uint32, np.uint16, np.int16, np.int16)).packed()

    def _set_classes(self, salts: Array) -> None:
        self._baselines = np.zeros(len(salts))

    def _stages(self, scratch: Scratch) -> Stages:
        linear = CodeSum.of(self._weights.table, scratch, is_bayes=self.settings.optimizer == BAYES)
        pairs = self._weights.pairs(linear, scratch)
        return Stages(linear, pairs, NO_CLOCK, float(self._totals[WEIGHT_STEP]), float(self._totals[FACTOR_STEP] ** 2))

    def _sums(self, batch: Batch, scratch: Scratch) -> Array:
        scores = np.empty((batch.rows, len(self._baselines)))
        score_rows(batch, self._by_field(batch), self._stages(scratch), self._salts, self._baselines, scores)
        return scores

    def _bound_loop(self, batch: Batch, scratch: Scratch, scores: Array) -> Callable[[int], int]:
        stages = self._stages(scratch)
        return bind(score_rows, batch, batch, stages, self._salts, self._baselines, scores, varying=batch.labels)

    def _centred(self, batch: Batch) -> Batch:
        """The rows with their numbers centred. Their labels are hidden, since they would move the centres."""
        if not len(self._centres):
            return batch
        return centres.centred(batch._replace(labels=np.full(batch.rows, np.nan)), self._centres)

    def _codes(self) -> Codes:
        fields = len(self._fields.ids) if self._fields else 1
        return Codes.unpacked(self._packed, int(self._totals[KEPT]), fields, self.settings.factors or 0)

    def _refuse(self) -> NoReturn:
        raise SettingsError(f"the model {CompactSettings.refusal}")
