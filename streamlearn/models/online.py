"""What a model that learns a row at a time offers besides: a loss, and changes that its copies can exchange."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.labels.class_weights import binary_factors, class_factors
from streamlearn.labels.target import Output, Target
from streamlearn.losses.protocol import loss_of
from streamlearn.models.arrays import Arrays, size_of
from streamlearn.models.base import Model
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning

FLOAT32_MAX = float(np.finfo(np.float32).max)


class Changes(ABC):
    """The arithmetic of rounds, in which copies of a base model each learn other rows.

    A change is a copy's arrays, with only the buckets that differ from the base's. This object holds no weights, so
    it is cheap to send to a worker. No method writes to its arguments, since a worker's threads share them.
    """

    # The arrays that have a row for each bucket in `indices`. Without any, a change is the whole model.
    by_bucket: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Learning) -> None:
        self.settings = settings

    @abstractmethod
    def merged(self, base: Arrays, changes: Sequence[Arrays]) -> Arrays:
        """One change that stands for all of these. The base comes without its buckets."""

    def can_merge(self, base: Arrays) -> bool:
        """Whether copies of this model can be merged yet. Until then, one copy learns alone."""
        return True

    def has_same_buckets(self, base: Arrays, other: Arrays) -> bool:
        """Whether a bucket means the same in both, so that a change needs to list only some."""
        return bool(self.by_bucket)

    def since(self, base: Arrays, learned: Arrays) -> Arrays:
        """The change from the base to a copy that has learned more."""
        if not self.has_same_buckets(base, learned):
            return learned
        names = learned.keys() & self.by_bucket
        old = learned["indices"].searchsorted(base["indices"])
        differs = np.ones(len(learned["indices"]), bool)
        differs[old] = np.any([(learned[name][old] != base[name]).any(axis=1) for name in names], axis=0)
        return {**learned, **{name: learned[name][differs] for name in ("indices", *names)}}

    def applied(self, base: Arrays, change: Arrays) -> Arrays:
        """The whole model after a change."""
        if not self.has_same_buckets(base, change):
            return change
        # Two sorted runs merge in linear time, which `np.union1d` doesn't use.
        indices = np.sort(np.concatenate([base["indices"], change["indices"]]), kind="stable")
        indices = np.delete(indices, np.flatnonzero(indices[1:] == indices[:-1]))
        old, new = indices.searchsorted(base["indices"]), indices.searchsorted(change["indices"])
        arrays = {**change, "indices": indices}
        for name in base.keys() & self.by_bucket:
            arrays[name] = np.empty((len(indices), base[name].shape[1]), base[name].dtype)
            arrays[name][old] = base[name]
            arrays[name][new] = change[name]
        return arrays

    def band(self, arrays: Arrays, low: int, high: int) -> Arrays:
        """With only the buckets from `low` up to `high`. Buckets merge apart from each other, so bands can too."""
        if not self.by_bucket:
            return arrays
        span = slice(*arrays["indices"].searchsorted([low, high]))
        return {**arrays, **{name: arrays[name][span] for name in arrays.keys() & {"indices", *self.by_bucket}}}

    def joined(self, bands: Sequence[Arrays]) -> Arrays:
        """The change of which these are the bands, in order."""
        names = bands[0].keys() & {"indices", *self.by_bucket} if self.by_bucket else ()
        return {**bands[0], **{name: np.concatenate([each[name] for each in bands]) for name in names}}


class OnlineModel(Model):
    """A model of `train`. One whose loss has classes sets `classes`, and stores them as the array of that name."""

    changes: ClassVar[type[Changes]]
    # Whether it forgets old rows when they no longer hold, and so may rightly do badly on them.
    follows_drift: ClassVar[bool] = False
    settings: Learning

    def __init__(self, settings: Learning, layout: Layout) -> None:
        self.settings = settings
        self.loss = loss_of(settings)
        self._positive = layout.schema.positive
        if settings.class_weight and self.loss.output.is_binary:
            binary_factors(dict(settings.class_weight), self._positive)
        if layout.schema.positive is not None and self.loss.target is not Target.BINARY:
            raise SettingsError(f"--positive is only for a loss of two classes, and not for --loss {settings.loss}")

    @property
    def target(self) -> Target:
        return self.loss.target

    @property
    def output(self) -> Output:
        return self.loss.output

    @abstractmethod
    def learn(self, batch: Batch, scratch: Scratch) -> Array:
        """Update on each labelled row in turn, and return each row's prediction from before its update."""

    def targets(self, batch: Batch) -> Array:
        """The labels as the loss takes them."""
        return self.classes.number(batch) if self.classes else batch.labels

    def weighted(self, batch: Batch) -> Batch:
        """The rows with the weights that they have under --class-weight."""
        if not self.settings.class_weight:
            return batch
        factors = class_factors(batch, dict(self.settings.class_weight), self._positive, has_names=bool(self.classes))
        return batch._replace(importances=np.minimum(batch.importances * factors, FLOAT32_MAX).astype(np.float32))

    def parts(self, batch: Batch) -> Iterator[Batch]:
        # Each of the batch's labels may become a class while it is learned.
        return batch.parts(len(self.classes.names) + len(np.unique(batch.labels)) if self.classes else 1)

    def start_pass(self, number: int) -> None:
        """Be told that the coming rows are those of this pass of a run. After the first, it has seen them before."""

    def class_weights(self) -> Array:
        """The weight of each class that it has learned, or nothing if it doesn't know."""
        return np.zeros(0)

    def check_learners(self) -> None:
        """Refuse to learn with a scratch of several threads, unless it can."""
        raise SettingsError(f"--model {self.settings.model} learns on one thread, and takes no --learners")

    def set_step_rows(self, rows: int) -> None:
        """Be told how many rows a pass has, under --batch-size all."""
        raise SettingsError(f"--model {self.settings.model} has no --batch-size all")

    @property
    def memory_bytes(self) -> int:
        """How much memory it may come to take."""
        return size_of(self.arrays())

    def remarks(self) -> list[str]:
        """Its lines in the summary of a run."""
        return []
