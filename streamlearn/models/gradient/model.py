"""The model that `train` builds: a learner, at a given rate or at the rate that wins a race."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import mmh3
import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.tokens import name_bytes
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.base import Model, Output
from streamlearn.models.classes import Classes
from streamlearn.models.gradient.descent import ROWS, WEIGHT
from streamlearn.models.gradient.fields import Fields
from streamlearn.models.gradient.learner import Learner
from streamlearn.models.gradient.merging import merge_arrays
from streamlearn.models.gradient.parameters import gradient_parameters
from streamlearn.models.gradient.race import Race
from streamlearn.models.gradient.scorers import scorer_bytes
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.native.primitives import Array

_OUTPUTS = {"logistic": Output.PROBABILITY, "squared": Output.NUMBER, "softmax": Output.CLASSES}


class GradientModel(Model):
    """A prediction is a probability or a number, or under softmax a probability for each of `classes.names`."""

    kind = "gradient"
    settings_class = GradientSettings
    settings: GradientSettings

    def __init__(self, settings: GradientSettings, *, has_baseline: bool) -> None:
        self.settings, self._has_baseline = settings, has_baseline
        self._forget()

    def _forget(self) -> None:
        settings, has_baseline = self.settings, self._has_baseline
        self.rate = settings.learning_rate or 0.0
        self.classes = Classes(settings.classes) if settings.loss == "softmax" else None
        self._fields = Fields() if settings.model == "ffm" else None
        self._learner = Learner(settings, has_baseline=has_baseline)
        self._race = None if settings.learning_rate else Race(settings, has_baseline=has_baseline)
        self._resize_for_classes()

    @classmethod
    def create(cls, settings: GradientSettings, schema: Schema, features: FeatureSpec) -> Self:
        return cls(settings, has_baseline=not features.noconstant)

    @property
    def output(self) -> Output:
        return _OUTPUTS[self.settings.loss]

    @property
    def rows(self) -> int:
        return int(self._learner.rule.totals[ROWS])

    @property
    def memory_bytes(self) -> int:
        return scorer_bytes(self._learner.rule.scorer)

    @property
    def class_offsets(self) -> Mapping[str, int]:
        """They depend on the name alone, so models that met their classes in different orders can merge."""
        return {
            name: mmh3.hash(name_bytes(name), signed=False) for name in (self.classes.names if self.classes else ())
        }

    def expect_fields(self, namespaces: Sequence[int] | Array) -> None:
        """Make room for these namespaces or columns, if the model is field-aware."""
        if self._fields and len(namespaces):
            before = len(self._fields.ids)
            self._fields.add(np.asarray(namespaces, np.uint32))
            if len(self._fields.ids) > before:
                self._learner.set_fields(len(self._fields.ids))

    def set_step_rows(self, rows: int) -> None:
        for learner in self._learners():
            learner.set_step_rows(rows)

    def parts(self, batch: Batch) -> Iterator[Batch]:
        """Under softmax, each of the batch's labels may become a class while it is learned."""
        return batch.parts(len(self.classes.names) + len(np.unique(batch.labels)) if self.classes else 1)

    def learn(self, batch: Batch) -> Array:
        """Update on each labelled row in turn, and return each row's prediction from before its update."""
        legs = [leg for run in self._numbered_runs(batch) for leg in self._learn_legs(run)]
        if self.classes:
            # A class that is yet to be seen has no probability, and a skipped row's stay NaN.
            width = len(self.classes.names)
            legs = [np.pad(leg, ((0, 0), (0, width - leg.shape[1]))) for leg in legs] or [np.empty((0, width))]
        return np.concatenate(legs or [np.empty(0)])

    def predict(self, batch: Batch) -> Array:
        return self._learner.predict(
            batch._replace(namespaces=self._fields.number(batch)[0]) if self._fields else batch
        )

    def targets(self, batch: Batch) -> Array:
        """The labels as the loss takes them."""
        return self.classes.number(batch) if self.classes else batch.labels

    def losses(self, predictions: Array, targets: Array) -> Array:
        return self._learner.rule.loss.losses(predictions, targets)

    def arrays(self) -> dict[str, Array]:
        """A copy of all that the model has learned."""
        arrays = {**self._learner.arrays(), "rate": np.array([self.rate], np.float64)}
        # NaN spreads to both extremes, and neither needs a temporary array.
        if not np.isfinite([(array.min(initial=0), array.max(initial=0)) for array in arrays.values()]).all():
            raise DivergedError(self._diverged())
        arrays |= {"classes": self.classes.to_array()} if self.classes else {}
        arrays |= {"fields": self._fields.ids} if self._fields else {}
        return arrays | (nest("race", self._race.arrays()) if self._race else {})

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Load a model that has yet to learn."""
        race = unnest("race", arrays)
        self._race = self._race if race else None
        if self.classes:
            self.classes.restore(arrays["classes"])
            self._resize_for_classes()
        if self._fields:
            self._fields.ids = arrays["fields"].astype(np.uint32)
            if self._fields.ids.size:
                self._learner.set_fields(len(self._fields.ids))
        self._learner.restore(arrays)
        self.rate = float(arrays["rate"].item())
        if self._race:
            self._race.restore(race)

    def merge(self, others: Sequence[Self]) -> None:
        merged = merge_arrays(self.settings, [model.arrays() for model in (self, *others)])
        self._forget()
        self.restore(merged)

    def facts(self) -> dict[str, Any]:
        arrays = self.arrays()
        weight, labels = float(arrays["totals"][WEIGHT]), arrays["labels"].tolist()
        facts: dict[str, Any] = {"weight": weight}
        if weight and self.settings.loss == "logistic":
            facts["positive_share"] = labels[0] / weight
        elif weight and self.settings.loss == "squared" and self._has_baseline:
            facts |= {"label_mean": labels[0], "label_deviation": (labels[1] / weight) ** 0.5}
        facts |= {"fields": len(self._fields.ids)} if self._fields else {}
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

    def _learn_legs(self, batch: Batch) -> Iterator[Array]:
        """The predictions of each run of rows that has one rate and one set of fields."""
        while batch.rows:
            known = self._grow_for(batch)
            with self._race.leg(known) if self._race else contextlib.nullcontext((known, self.rate)) as (leg, rate):
                predictions = self._learner.learn(leg, rate)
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
            self.expect_fields(batch.namespaces[new[new < batch.offsets[1]]])
            numbers, new = self._fields.number(batch)
        rows = int(batch.offsets.searchsorted(new[0], "right")) - 1 if new.size else batch.rows
        return batch._replace(namespaces=numbers).slice(0, rows)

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
