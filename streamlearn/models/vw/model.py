"""A linear model that scores and learns as VW does. `model import` makes it, and so may `streamlearn vw`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError, SettingsError
from streamlearn.models.arrays import Arrays, is_finite, require_counts
from streamlearn.models.base import Contributions
from streamlearn.models.gathered import Gathered
from streamlearn.models.gradient.fm import NoPairs
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.gradient.terms import Contrast, Stages, unseen_features
from streamlearn.models.gradient.weights import Weights
from streamlearn.models.posterior.merging import NO_CLOCK
from streamlearn.models.scratch import Scratch
from streamlearn.models.vw.links import LINKS, sigmoid
from streamlearn.models.vw.loop import Update, learn_rows
from streamlearn.models.vw.merging import VwChanges, merge_arrays
from streamlearn.models.vw.scoring import (
    ANCHOR,
    CONTRACTION,
    GRAVITY,
    HIGHEST,
    LOWEST,
    ROWS,
    SLOTS,
    SQUARES,
    TOTALS,
    WEIGHT,
    PlainSum,
    penalized,
    score_rows,
)
from streamlearn.native.kernel import bind
from streamlearn.native.primitives import Array
from streamlearn.settings.vw_model import VwSettings


def hash_factor_of(classes: Sequence[str] | None) -> int:
    """The number of classes, rounded up to a power of two."""
    return 1 << (len(classes or [None]) - 1).bit_length()


class _SpreadWeights(Weights):
    """Weights whose buckets are those of the hashes times a factor."""

    hash_factor = 1

    def expect(self, batch: Batch, salts: Array) -> None:
        if self._listed is not None:
            super().expect(_spread(batch, self.hash_factor), salts)


def _spread(batch: Batch, factor: int) -> Batch:
    first, end = batch.offsets[0], batch.offsets[-1]
    return batch._replace(offsets=batch.offsets - first, hashes=batch.hashes[first:end] * np.uint32(factor))


class VwModel(HashedModel):
    """A linear model with VW's weights and state. Its intercept is the weight of the constant feature."""

    changes = VwChanges
    settings: VwSettings
    # `streamlearn vw` limits and links the scores itself, and takes them in place of the predictions.
    gives_raw_scores = False

    @property
    def rows(self) -> int:
        return int(self._totals[ROWS])

    @property
    def score_range(self) -> tuple[float, float]:
        """What a raw score is limited to before the link."""
        return float(self._totals[LOWEST]), float(self._totals[HIGHEST])

    @property
    def class_offsets(self) -> Mapping[str, int]:
        return {name: place for place, name in enumerate(self.settings.classes or ())}

    def raw_scores(self, batch: Batch, scratch: Scratch) -> Array:
        return self._sums(batch, scratch)

    def link(self, scores: Array) -> Array:
        if self.gives_raw_scores:
            return self._linked(scores.copy())
        lowest, highest = self.score_range
        return self._linked(np.minimum(np.maximum(scores, lowest), highest))

    def contributions(self, batch: Batch, contrast: Array, scratch: Scratch) -> Contributions:
        found = super().contributions(batch, contrast, scratch)
        spread = _spread(batch, self.hash_factor)
        return found._replace(is_unseen=unseen_features(spread, self._weights.table, Contrast(contrast, self._salts)))

    def check_learners(self) -> None:
        raise SettingsError("VW's update rule learns on one thread, as it does in VW, and takes no --learners")

    def remarks(self) -> list[str]:
        return [f"learning rate {self.settings.learning_rate:.3g}, by VW's rule"]

    def stored(self) -> dict[str, Array | Gathered]:
        arrays = {"totals": self._totals.copy(), **self._weights.stored()}
        if not all(map(is_finite, arrays.values())):
            raise DivergedError("training diverged under VW's rule; give a lower -l with --change")
        return arrays | self._shape_arrays()

    def restore(self, arrays: Arrays) -> None:
        totals = self._totals
        totals[:] = arrays["totals"].reshape(TOTALS)
        self._weights.restore(arrays)
        require_counts(totals[:LOWEST], arrays["buckets"][:, SQUARES])
        if totals[LOWEST] > totals[HIGHEST] or not totals[CONTRACTION] or not arrays["buckets"][:, ANCHOR].all():
            raise ValueError("its range, its penalties or its buckets are impossible")

    def merge(self, others: Sequence[Self]) -> None:
        merged = merge_arrays([model.arrays() for model in (self, *others)])
        self._forget()
        self.restore(merged)

    def facts(self) -> dict[str, Any]:
        lowest, highest = self.score_range
        return {"lowest_score": lowest, "highest_score": highest, "buckets_used": len(self.plain_weights()[0])}

    def parameters(self) -> dict[str, Array]:
        indices, weights = self.plain_weights()
        baselines = np.zeros(len(self._salts))
        columns = {
            "index": np.append(-1 - self._salts, indices),
            "scale": np.ones(len(baselines) + len(indices), np.float32),
            "weight": np.append(baselines, weights),
        }
        return self._with_labels(columns)

    def plain_weights(self) -> tuple[Array, Array]:
        """The buckets in use, and their weights with the penalties applied."""
        table = self._weights.table
        indices = np.asarray(self._weights.stored()["indices"])
        weights = table.floats.reshape(-1, table.stride)[indices, WEIGHT]
        return indices, penalized(weights, *self._totals[[GRAVITY, CONTRACTION]])

    def _linked(self, scores: Array) -> Array:
        """The predictions for scores that are within the range."""
        if self.gives_raw_scores:
            return scores if self.classes else scores[:, 0]
        if self.classes:
            return _one_against_all(scores)
        # The other losses predict what their figures need, whatever VW printed.
        is_number = self.settings.loss in ("squared", "quantile")
        return LINKS[self.settings.link if is_number else "identity"](self.loss.predictions(scores))

    def _fitted(self, arrays: dict[str, Array]) -> dict[str, Array]:
        return arrays

    def _begin(self) -> None:
        weights = _SpreadWeights(self.settings, self.loss, SLOTS)
        self.hash_factor = weights.hash_factor = hash_factor_of(self.settings.classes)
        self._weights = weights
        self._totals = np.zeros(TOTALS)
        self._totals[CONTRACTION] = 1

    def _resize_for_classes(self, *, adds_one: bool = False) -> None:
        self._set_classes(np.arange(len(self.settings.classes or [None])))

    def _set_classes(self, salts: Array) -> None:
        self._salts = salts

    def _learn_run(self, batch: Batch, scratch: Scratch) -> list[Array]:
        scores = np.empty((batch.rows, len(self._salts)))
        update = Update.of(self.settings, gives_raw_scores=self.gives_raw_scores)
        learn_rows(batch, self._scorer(), update, len(self._salts), scores)
        return [self._linked(scores)]

    def _bound_loop(self, batch: Batch, scratch: Scratch, scores: Array) -> Callable[[int], int]:
        return bind(score_rows, batch, self._scorer(), len(self._salts), scores, varying=batch.labels)

    def _stages(self, scratch: Scratch) -> Stages:
        return Stages(self._scorer(), NoPairs(), NO_CLOCK, 1.0, 1.0)

    def _sums(self, batch: Batch, scratch: Scratch) -> Array:
        scores = np.empty((batch.rows, len(self._salts)))
        score_rows(batch, self._scorer(), len(self._salts), scores)
        return scores

    def _scorer(self) -> PlainSum:
        return PlainSum(self._weights.table, self._totals, self.hash_factor)


def _one_against_all(scores: Array) -> Array:
    """Each class's sigmoid as a share of their sum, which is what VW's --probabilities prints."""
    sigmoids = sigmoid(scores)
    probabilities: Array = sigmoids / sigmoids.sum(axis=1, keepdims=True)
    # The sigmoids of high scores all round to 1, and the highest score still has to win.
    winners = np.arange(len(scores)), scores.argmax(axis=1)
    probabilities[winners] = np.nextafter(probabilities[winners], 1)
    return probabilities
