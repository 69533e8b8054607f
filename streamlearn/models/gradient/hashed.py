"""What the online models over a table of buckets share: classes and fields that appear as they learn."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.layout import Layout
from streamlearn.labels.classes import Classes, class_offset
from streamlearn.labels.target import Output
from streamlearn.models.arrays import Arrays, stored_ids
from streamlearn.models.base import INTERCEPT, Contributions
from streamlearn.models.gathered import copied_out
from streamlearn.models.gradient.fields import Fields
from streamlearn.models.gradient.terms import Contrast, Stages, feature_terms, unseen_features
from streamlearn.models.gradient.weights import Weights
from streamlearn.models.online import OnlineModel
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning


class HashedModel(OnlineModel):
    """A linear model or a factorization machine. A subclass has the rule by which it learns."""

    _weights: Weights

    def __init__(self, settings: Learning, layout: Layout) -> None:
        super().__init__(settings, layout)
        self._layout = layout
        self._has_baseline = not layout.features.noconstant
        self._forget()

    @property
    def memory_bytes(self) -> int:
        return self._weights.nbytes

    @property
    def cost(self) -> int:  # type: ignore[override]
        return self._weights.cost * max(len(self._salts), 1)

    def arrays(self) -> dict[str, Array]:
        return copied_out(self.stored())

    @property
    def class_offsets(self) -> Mapping[str, int]:
        return {name: class_offset(name) for name in self.classes.names} if self.classes else {}

    @property
    def can_bind(self) -> bool:
        """As `Bindable.can_bind`. Fields are numbered by a step of their own."""
        return self._fields is None

    @property
    def is_additive(self) -> bool:
        """As `Bindable.is_additive`."""
        return not self.settings.factors

    def bound(self, batch: Batch, scratch: Scratch) -> Callable[[int], Array]:
        """As `Bindable.bound`."""
        labels = np.full(batch.rows, np.nan)
        scores = np.empty((batch.rows, len(self._salts)))
        fill = self._bound_loop(batch._replace(labels=labels), scratch, scores)

        def scores_of(rows: int) -> Array:
            fill(rows)
            return scores[:rows]

        return scores_of

    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        return self.link(self.raw_scores(batch, scratch))

    @abstractmethod
    def raw_scores(self, batch: Batch, scratch: Scratch) -> Array:
        """As `Linked.raw_scores`."""

    def link(self, scores: Array) -> Array:
        """As `Bindable.link`."""
        return self.loss.predictions(scores)

    def learn(self, batch: Batch, scratch: Scratch) -> Array:
        runs = []
        for numbered in self._runs_of_known_classes(batch):
            for run in self._runs_of_known_fields(numbered):
                self._weights.expect(run, self._salts)
                runs += self._learn_run(run, scratch)
        if self.classes:
            # A class that is yet to be seen has no probability, and a skipped row's stay NaN.
            width = len(self.classes.names)
            runs = [np.pad(run, ((0, 0), (0, width - run.shape[1]))) for run in runs] or [np.empty((0, width))]
        return runs[0] if len(runs) == 1 else np.concatenate(runs or [np.empty(0)])

    def contributions(self, batch: Batch, contrast: Array, scratch: Scratch) -> Contributions:
        """As `Additive.contributions`."""
        explained = Contrast(contrast, self._salts)
        terms = feature_terms(batch, self._by_field(batch), self._stages(scratch), explained)
        featureless = batch.slice(0, 1)._replace(
            offsets=np.zeros(2, np.int64), labels=np.full(1, np.nan), initials=np.zeros(1, np.float32)
        )
        wholes = {INTERCEPT: (contrast * self._sums(featureless, scratch)).sum(axis=1)}
        if not self.classes:
            # An initial score moves every class alike.
            wholes["(initial)"] = batch.initials.astype(np.float64)
        return Contributions(terms, unseen_features(batch, self._weights.table, explained), wholes)

    def changed(self, settings: Learning, layout: Layout) -> Self:
        model = type(self)(settings, layout)
        model.restore(model._fitted(self.arrays()))
        model._add_fields(np.array(list(layout.namespaces.values()), np.uint32))
        return model

    @abstractmethod
    def _fitted(self, arrays: dict[str, Array]) -> dict[str, Array]:
        """The arrays of the model before a change, as this blank one can restore them."""

    @abstractmethod
    def _begin(self) -> None:
        """Create `_weights` and all else that it learns."""

    @abstractmethod
    def _set_classes(self, salts: Array) -> None:
        """Make room for more classes, each of which adds its salt to the hashes."""

    @abstractmethod
    def _learn_run(self, batch: Batch, scratch: Scratch) -> list[Array]:
        """Learn rows with no new class or field, whose labels are as the loss takes them. Returns their predictions."""

    @abstractmethod
    def _bound_loop(self, batch: Batch, scratch: Scratch, scores: Array) -> Callable[[int], int]:
        """The kernel that writes the scores of so many of these rows of lines, which have no labels."""

    @abstractmethod
    def _stages(self, scratch: Scratch) -> Stages:
        """The scorers whose terms make up a score."""

    @abstractmethod
    def _sums(self, batch: Batch, scratch: Scratch) -> Array:
        """For rows without labels, rows x outputs of their baselines plus those terms."""

    def _forget(self) -> None:
        self.classes = Classes(self.settings.classes) if self.output is Output.CLASSES else None
        self._fields = Fields(self._layout.name_bits) if self.settings.model == "ffm" else None
        self._salts = np.zeros(1, np.int64)
        self._begin()
        self._resize_for_classes()
        self._add_fields(np.array(list(self._layout.namespaces.values()), np.uint32))

    def _by_field(self, batch: Batch) -> Batch:
        """The batch as factors take it."""
        return batch._replace(namespaces=self._fields.number(batch)[0]) if self._fields else batch

    def _shape_arrays(self) -> dict[str, Array]:
        """The classes and the fields."""
        arrays = {"classes": self.classes.to_array()} if self.classes else {}
        return arrays | ({"fields": self._fields.ids} if self._fields else {})

    def _restore_shape(self, arrays: Arrays) -> None:
        if self.classes:
            self.classes.restore(arrays["classes"])
            self._resize_for_classes()
        if self._fields:
            self._fields.ids = stored_ids(arrays["fields"]).copy()
            if len(np.unique(self._fields.ids)) < len(self._fields.ids):
                raise ValueError("its fields repeat")
            self._weights.set_fields(len(self._fields.ids))

    def _label_facts(self, sums: Array, weight: float) -> dict[str, Any]:
        facts: dict[str, Any] = {"weight": weight}
        if weight:
            facts |= self.loss.facts(sums, weight, has_baseline=self._has_baseline)
        return facts | ({"fields": len(self._fields.ids)} if self._fields else {})

    def _with_labels(self, columns: dict[str, Array]) -> dict[str, Array]:
        """The columns of an export, with the baselines named."""
        labels = {"name": np.where(columns["index"] < 0, np.array("baseline", object), np.array(None))}
        if self.classes:
            labels["class"] = np.full(len(columns["index"]), None)
            labels["class"][: len(self.classes.names)] = self.classes.names
        return labels | columns

    def _runs_of_known_classes(self, batch: Batch) -> Iterator[Batch]:
        """A new class is added once the rows before it have been given."""
        start = 0
        if self.classes:
            for row in self.classes.new_rows(batch):
                yield self._numbered(batch.slice(start, row))
                self.classes.add(batch, row)
                self._resize_for_classes(adds_one=True)
                start = row
        yield self._numbered(batch.slice(start, batch.rows))

    def _numbered(self, batch: Batch) -> Batch:
        return batch._replace(labels=self.targets(batch))

    def _runs_of_known_fields(self, batch: Batch) -> Iterator[Batch]:
        """A new field is added once the rows before it have been given. A table has them all from the start."""
        while batch.rows:
            rows = batch.rows
            if self._fields and not self._layout.schema.is_table:
                new = self._fields.number(batch)[1]
                in_first_row = new[new < batch.offsets[1]]
                if in_first_row.size:
                    self._add_fields(batch.namespaces[in_first_row])
                    continue
                rows = int(batch.offsets.searchsorted(new[0], "right")) - 1 if new.size else rows
            yield batch.slice(0, rows)
            batch = batch.slice(rows, batch.rows)

    def _add_fields(self, namespaces: Array) -> None:
        if self._fields and len(namespaces):
            self._fields.add(namespaces)
            self._weights.set_fields(len(self._fields.ids))

    def _resize_for_classes(self, *, adds_one: bool = False) -> None:
        if self.classes and self.classes.names:
            known = self._salts if adds_one and len(self.classes.names) > 1 else self._salts[:0]
            self._salts = np.append(known, list(map(class_offset, self.classes.names[len(known) :])))
            self._set_classes(self._salts)
