"""A model that learns by gradient descent, at a given rate or at the rate that wins a race."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError, SettingsError
from streamlearn.models.arrays import Arrays, is_finite, nest, require_counts, unnest
from streamlearn.models.gathered import Gathered
from streamlearn.models.gradient.changes import GradientChanges
from streamlearn.models.gradient.descent import ROWS, WEIGHT
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.gradient.learner import Learner
from streamlearn.models.gradient.merging import merge_arrays
from streamlearn.models.gradient.parameters import gradient_parameters
from streamlearn.models.gradient.race import Race
from streamlearn.models.gradient.terms import Stages
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array


class GradientModel(HashedModel):
    """The model of every optimizer but `bayes`."""

    changes = GradientChanges
    # The loss of a side model that has diverged is infinite.
    nonfinite_arrays = ("race.",)
    _race: Race | None

    @property
    def rows(self) -> int:
        return int(self._learner.totals[ROWS])

    def class_weights(self) -> Array:
        return self.loss.class_weights(self._learner.rule.sums, float(self._learner.totals[WEIGHT]))

    def check_learners(self) -> None:
        settings = self.settings
        has_lazy_penalty = (settings.l1 or settings.l2) and settings.optimizer != "ftrl"
        if has_lazy_penalty or settings.momentum is not None or settings.batch_size != 1:
            raise SettingsError(
                "under momentum, --batch-size, --l1 or --l2 a weight's step depends on the order of all the rows, "
                "so --learners can't share them out"
            )

    def set_step_rows(self, rows: int) -> None:
        for learner in self._learners():
            learner.step_rows = rows

    def remarks(self) -> list[str]:
        chosen = "" if self.settings.learning_rate else " (self-tuned)"
        return [f"learning rate {self.rate:.3g}{chosen}"]

    def raw_scores(self, batch: Batch, scratch: Scratch) -> Array:
        # A row without a label writes only to the scratch, so no second kernel is compiled.
        return self._sums(batch._replace(labels=np.full(batch.rows, np.nan)), scratch)

    def stored(self) -> dict[str, Array | Gathered]:
        arrays = {**self._learner.stored(), "rate": np.array([self.rate], np.float64)}
        if not all(map(is_finite, arrays.values())):
            raise DivergedError(self._diverged())
        return arrays | self._shape_arrays() | (nest("race", self._race.stored()) if self._race else {})

    def restore(self, arrays: Arrays) -> None:
        require_counts(arrays["rate"])
        self.rate = float(arrays["rate"].item())
        race = unnest("race", arrays)
        self._race = self._race if race else None
        self._restore_shape(arrays)
        self._learner.restore(arrays)
        if self._race:
            self._race.restore(race)

    def merge(self, others: Sequence[Self]) -> None:
        merged = merge_arrays(self.settings, [model.arrays() for model in (self, *others)])
        self._forget()
        self.restore(merged)

    def facts(self) -> dict[str, Any]:
        arrays = self.arrays()
        facts = self._label_facts(arrays["labels"], float(arrays["totals"][WEIGHT]))
        tuning = {"learning_rate": self.rate, "rate_still_tuning": self._race is not None}
        return facts | tuning | {"buckets_used": len(arrays["indices"])}

    def parameters(self) -> dict[str, Array]:
        return self._with_labels(gradient_parameters(self.settings, self.arrays(), has_baseline=self._has_baseline))

    def _fitted(self, arrays: dict[str, Array]) -> dict[str, Array]:
        return arrays | {"rate": np.array([self.settings.learning_rate or arrays["rate"].item()])}

    def _begin(self) -> None:
        settings = self.settings
        has_baseline = self._has_baseline
        self.rate = settings.learning_rate or 0.0
        self._learner = Learner(settings, self.loss, has_baseline=has_baseline)
        self._weights = self._learner.weights
        self._race = None if settings.learning_rate else Race(settings, self.loss, has_baseline=has_baseline)

    def _set_classes(self, salts: Array) -> None:
        for learner in self._learners():
            learner.set_classes(salts)

    def _learn_run(self, batch: Batch, scratch: Scratch) -> list[Array]:
        batch, legs = self._by_field(batch), []
        while batch.rows:
            with self._race.leg(batch) if self._race else contextlib.nullcontext((batch, self.rate)) as (leg, rate):
                predictions = self._learner.learn(leg, rate, scratch)
            if len(predictions) < leg.rows:
                raise DivergedError(f"{batch.place(len(predictions))}: {self._diverged()}")
            batch = batch.slice(leg.rows, batch.rows)
            if self._race:
                self.rate = self._race.rate
                self._race = None if self._race.over else self._race
            legs.append(predictions)
        return legs

    def _bound_loop(self, batch: Batch, scratch: Scratch, scores: Array) -> Callable[[int], int]:
        return self._learner.bound(batch, scratch, scores)

    def _stages(self, scratch: Scratch) -> Stages:
        return self._learner.stages(scratch)

    def _sums(self, batch: Batch, scratch: Scratch) -> Array:
        return self._learner.scores(self._by_field(batch), 0.0, scratch)

    def _learners(self) -> list[Learner]:
        return [self._learner, *(self._race.sides if self._race else ())]

    def _diverged(self) -> str:
        way_out = "lower -l, or leave it out to have it tuned" if self.settings.learning_rate else "set a lower -l"
        return f"training diverged, because the learning rate {self.rate:g} is too high for this data; {way_out}"
