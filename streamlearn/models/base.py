"""What every kind of model offers to the jobs that train, store, apply and explain it."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from streamlearn.batch import Batch
from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.classes import Classes
from streamlearn.native.primitives import Array
from streamlearn.settings import Settings


class Output(enum.Enum):
    """What `Model.predict` gives for a row. A skipped row gives NaN in the same shape."""

    PROBABILITY = enum.auto()  # one value: that of the positive class, which is a label above 0
    NUMBER = enum.auto()  # one value
    CLASSES = enum.auto()  # a probability for each of `classes.names`
    COORDINATES = enum.auto()  # a value for each of `coordinate_names`


class Model(ABC):
    """Frozen settings plus named arrays. A model opens no file of the user's, and prints nothing."""

    # The command that trains it, except that `train` makes "gradient".
    kind: ClassVar[str]
    settings_class: ClassVar[type[Settings]]
    settings: Settings
    classes: Classes | None = None
    coordinate_names: Sequence[str] = ()

    @classmethod
    @abstractmethod
    def create(cls, settings: Any, schema: Schema, features: FeatureSpec) -> Self:
        """A model that has learned nothing. A table's schema already has its columns."""

    @property
    @abstractmethod
    def output(self) -> Output: ...

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows it has learned."""

    def parts(self, batch: Batch) -> Iterator[Batch]:
        """The batch in runs whose predictions take bounded memory. Give these to whatever returns predictions."""
        return batch.parts(len(self.classes.names if self.classes else self.coordinate_names))

    @abstractmethod
    def learn(self, batch: Batch) -> Array | None:
        """An online model returns each row's prediction from before its update."""

    @abstractmethod
    def predict(self, batch: Batch) -> Array:
        """Float64s in the shape that `output` names. It changes nothing that `arrays` holds."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """All that the model has learned. Later learning doesn't change them."""

    @abstractmethod
    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Load a model that has yet to learn. The arrays may be read-only maps of a file; misfits raise ValueError."""

    @property
    def class_offsets(self) -> Mapping[str, int]:
        """What each class adds to a feature's hash, if classes have buckets of their own."""
        return {}

    @abstractmethod
    def merge(self, others: Sequence[Self]) -> None:
        """Take in models of the same settings that learned other rows."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """JSON values about what it has learned, for `model info`. A model over buckets gives `buckets_used`."""

    @abstractmethod
    def parameters(self) -> dict[str, Array]:
        """The columns of `model export`, which suffice to score a row.

        A model over buckets has an `index` column, and one over named columns a `name` column. `model top` ranks by
        the magnitude of a `strength` column, if there is one.
        """
