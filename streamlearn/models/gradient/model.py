"""The model that `train` builds: a learner, at a given rate or at the rate that wins a race."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError
from streamlearn.features.layout import Layout
from streamlearn.labels.classes import Classes, class_offset
from streamlearn.labels.target import Output
from streamlearn.models.arrays import Arrays, is_finite, nest, require_counts, stored_ids, unnest
from streamlearn.models.base import Scratch
from streamlearn.models.gradient.changes import GradientChanges
from streamlearn.models.gradient.descent import ROWS, WEIGHT
from streamlearn.models.gradient.fields import Fields
from streamlearn.models.gradient.learner import Learner
from streamlearn.models.gradient.merging import merge_arrays
from streamlearn.models.gradient.parameters import gradient_parameters
from streamlearn.models.gradient.race import Race
from streamlearn.models.online import OnlineModel
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning


class GradientModel(OnlineModel):
    """A linear model or a factorization machine, learned by gradient descent."""

    changes = GradientChanges
    # The loss of a side model that has diverged is infinite.
    nonfinite_arrays = ("race.",)

    def __init__(self, settings: Learning, layout: Layout) -> None:
        super().__init__(settings, layout)
        self._has_baseline = not layout.features.noconstant
        self._forget()
        self._add_fields(np.array(list(layout.namespaces.values()), np.uint32))

    def _forget(self) -> None:
        settings, has_baseline = self.settings, self._has_baseline
        self.rate = settings.learning_rate or 0.0
        self.classes = Classes(settings.classes) if self.output is Output.CLASSES else None
        self._fields = Fields() if settings.model == "ffm" else None
        self._learner = Learner(settings, self.loss, has_baseline=has_baseline)
        self._race = None if settings.learning_rate else Race(settings, self.loss, has_baseline=has_baseline)
        self._resize_for_classes()

    @property
    def rows(self) -> int:
        return int(self._learner.totals[ROWS])

    @property
    def memory_bytes(self) -> int:
        return self._learner.weights.nbytes

    @property
    def class_offsets(self) -> Mapping[str, int]:
        return {name: class_offset(name) for name in self.classes.names} if self.classes else {}

    def class_weights(self) -> Array:
        return self.loss.class_weights(self._learner.rule.sums, float(self._learner.totals[WEIGHT]))

    def set_step_rows(self, rows: int) -> None:
        for learner in self._learners():
            learner.step_rows = rows

    def remarks(self) -> list[str]:
        chosen = "" if self.settings.learning_rate else " (self-tuned)"
        return [f"learning rate {self.rate:.3g}{chosen}"]

    def learn(self, batch: Batch, scratch: Scratch) -> Array:
        legs = [leg for run in self._numbered_runs(batch) for leg in self._learn_legs(run, scratch)]
        if self.classes:
            # A class that is yet to be seen has no probability, and a skipped row's stay NaN.
            width = len(self.classes.names)
            legs = [np.pad(leg, ((0, 0), (0, width - leg.shape[1]))) for leg in legs] or [np.empty((0, width))]
        return legs[0] if len(legs) == 1 else np.concatenate(legs or [np.empty(0)])

    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        if self._fields:
            batch = batch._replace(namespaces=self._fields.number(batch)[0])
        return self._learner.predict(batch, scratch)

    def arrays(self) -> dict[str, Array]:
        arrays = {**self._learner.arrays(), "rate": np.array([self.rate], np.float64)}
        if not all(map(is_finite, arrays.values())):
            raise DivergedError(self._diverged())
        if self.classes:
            arrays["classes"] = self.classes.to_array()
        if self._fields:
            arrays["fields"] = self._fields.ids
        if self._race:
            arrays |= nest("race", self._race.arrays())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        require_counts(arrays["rate"])
        self.rate = float(arrays["rate"].item())
        race = unnest("race", arrays)
        self._race = self._race if race else None
        if self.classes:
            self.classes.restore(arrays["classes"])
            self._resize_for_classes()
        if self._fields:
            self._fields.ids = stored_ids(arrays["fields"]).copy()
            if len(np.unique(self._fields.ids)) < len(self._fields.ids):
                raise ValueError("its fields repeat")
            self._learner.weights.set_fields(len(self._fields.ids))
        self._learner.restore(arrays)
        if self._race:
            self._race.restore(race)

    def merge(self, others: Sequence[Self]) -> None:
        merged = merge_arrays(self.settings, [model.arrays() for model in (self, *others)])
        self._forget()
        self.restore(merged)

    def facts(self) -> dict[str, Any]:
        arrays = self.arrays()
        weight = float(arrays["totals"][WEIGHT])
        facts: dict[str, Any] = {"weight": weight}
        if weight:
            facts |= self.loss.facts(arrays["labels"], weight, has_baseline=self._has_baseline)
        if self._fields:
            facts["fields"] = len(self._fields.ids)
        tuning = {"learning_rate": self.rate, "rate_still_tuning": self._race is not None}
        return facts | tuning | {"buckets_used": len(arrays["indices"])}

    def parameters(self) -> dict[str, Array]:
        columns = gradient_parameters(self.settings, self.arrays(), has_baseline=self._has_baseline)
        labels = {"name": np.where(columns["index"] < 0, np.array("baseline", object), np.array(None))}
        if self.classes:
            labels["class"] = np.full(len(columns["index"]), None)
            labels["class"][: len(self.classes.names)] = self.classes.names
        return labels | columns

    def _numbered_runs(self, batch: Batch) -> Iterator[Batch]:
        """The rows with their labels as the loss takes them. A new class is added once the rows before it are given."""
        start = 0
        if self.classes:
            for row in self.classes.new_rows(batch):
                yield self._numbered(batch.slice(start, row))
                self.classes.add(batch, row)
                self._resize_for_classes()
                start = row
        yield self._numbered(batch.slice(start, batch.rows))

    def _numbered(self, batch: Batch) -> Batch:
        return batch._replace(labels=self.targets(batch))

    def _learn_legs(self, batch: Batch, scratch: Scratch) -> Iterator[Array]:
        """The predictions of each run of rows that has one rate and one set of fields."""
        while batch.rows:
            known = self._grow_for(batch)
            with self._race.leg(known) if self._race else contextlib.nullcontext((known, self.rate)) as (leg, rate):
                predictions = self._learner.learn(leg, rate, scratch)
            if len(predictions) < leg.rows:
                raise DivergedError(f"{batch.place(len(predictions))}: {self._diverged()}")
            batch = batch.slice(leg.rows, batch.rows)
            if self._race:
                self.rate = self._race.rate
                self._race = None if self._race.over else self._race
            yield predictions

    def _grow_for(self, batch: Batch) -> Batch:
        """The first rows as the learner takes them, up to one with a new field; the first row's are added."""
        if not self._fields:
            return batch
        numbers, new = self._fields.number(batch)
        if new.size and new[0] < batch.offsets[1]:
            self._add_fields(batch.namespaces[new[new < batch.offsets[1]]])
            numbers, new = self._fields.number(batch)
        rows = int(batch.offsets.searchsorted(new[0], "right")) - 1 if new.size else batch.rows
        return batch._replace(namespaces=numbers).slice(0, rows)

    def _add_fields(self, namespaces: Array) -> None:
        """Make room for these namespaces or columns, if the model is field-aware."""
        if self._fields and len(namespaces):
            self._fields.add(namespaces)
            self._learner.weights.set_fields(len(self._fields.ids))

    def _learners(self) -> list[Learner]:
        return [self._learner, *(self._race.sides if self._race else ())]

    def _resize_for_classes(self) -> None:
        if self.classes and self.classes.names:
            offsets = self.class_offsets
            salts = np.array([offsets[name] for name in self.classes.names], np.int64)
            for learner in self._learners():
                learner.set_classes(salts)

    def _diverged(self) -> str:
        way_out = "lower -l, or leave it out to have it tuned" if self.settings.learning_rate else "set a lower -l"
        return f"training diverged, because the learning rate {self.rate:g} is too high for this data; {way_out}"
