"""What every kind of model offers to the jobs that train, store, apply and explain it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.layout import Layout
from streamlearn.labels.classes import Classes
from streamlearn.labels.target import Output, Target
from streamlearn.models.arrays import Arrays
from streamlearn.models.gathered import Stored
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import ModelSettings

# The name of what a score is before any feature.
INTERCEPT = "(intercept)"


class Model(ABC):
    """Frozen settings plus named arrays. A model opens no file of the user's, and prints nothing."""

    # The starts of the names of the arrays that may hold NaN or infinity.
    nonfinite_arrays: ClassVar[tuple[str, ...]] = ()

    # Whether `parameters` are all that its predictions rest on.
    is_exportable: ClassVar[bool] = True

    # How many times as long it takes to score a feature as a linear model does. With 0, it uses the cores by itself.
    cost = 0

    # What each hash is multiplied by, before any class's offset is added.
    hash_factor = 1

    settings: ModelSettings
    classes: Classes | None = None
    coordinate_names: Sequence[str] = ()

    @abstractmethod
    def __init__(self, settings: Any, layout: Layout) -> None:
        """A model that has learned nothing. The settings are complete, and a table's layout has its columns."""

    @property
    @abstractmethod
    def target(self) -> Target:
        """How the labels that it learns have to be read."""

    @property
    @abstractmethod
    def output(self) -> Output:
        """What it predicts."""

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows it has learned."""

    @abstractmethod
    def learn(self, batch: Batch, scratch: Scratch) -> Array | None:
        """Learn the rows, with the same result wherever a batch ends."""

    @abstractmethod
    def predict(self, batch: Batch, scratch: Scratch) -> Array:
        """Float64s in the shape that `output` names. It changes nothing that `arrays` holds."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """All that the model has learned. Later learning doesn't change them."""

    def stored(self) -> Stored:
        """`arrays` for saving at once. The large ones may still be in the model's tables."""
        return self.arrays()

    @abstractmethod
    def restore(self, arrays: Arrays) -> None:
        """Load a model that has yet to learn. The arrays may be read-only, and impossible ones raise a ValueError."""

    @abstractmethod
    def merge(self, others: Sequence[Self]) -> None:
        """Take in models of the same settings that learned other rows."""

    @abstractmethod
    def parameters(self) -> dict[str, Array]:
        """The columns of `model export`, which suffice to score a row.

        A model over buckets has an `index` column, and one over named columns a `name` column. `model top` ranks by
        the magnitude of a `strength` column, or for an online model of its `weight`.
        """

    def changed(self, settings: Any, layout: Layout) -> "Model":
        """A model with all that this one has learned, and with more columns or crosses or other changeable settings."""
        raise SettingsError(
            f"a model of 'streamlearn {self.settings.command}' can't take new columns or settings; train a new one"
        )

    def facts(self) -> dict[str, Any]:
        """JSON values about what it has learned, for `model info`. A model over buckets gives `buckets_used`."""
        return {}

    @property
    def class_offsets(self) -> Mapping[str, int]:
        """What each class adds to a feature's hash, if classes have buckets of their own."""
        return {}

    def parts(self, batch: Batch) -> Iterator[Batch]:
        """The batch in runs whose predictions take bounded memory."""
        return batch.parts(len(self.classes.names if self.classes else self.coordinate_names))


@runtime_checkable
class Uncertain(Protocol):
    """A model that knows how sure it is."""

    def deviations(self, batch: Batch, scratch: Scratch) -> Array:
        """The standard deviation of each row's score, or of its likeliest class's."""


class Contributions(NamedTuple):
    """The parts of some rows' scores."""

    terms: Array  # for each feature, from the batch's first
    is_unseen: Array  # likewise: whether the model has learned nothing of it
    wholes: dict[str, Array]  # for each row, by name: the parts that belong to no feature, such as `INTERCEPT`


@runtime_checkable
class Additive(Protocol):
    """A model whose scores can be taken apart."""

    def contributions(self, batch: Batch, contrast: Array, scratch: Scratch) -> Contributions:
        """Parts that add up to each row's scores, weighted by its row of `contrast`, which is rows x outputs."""


@runtime_checkable
class Linked(Protocol):
    """A model whose predictions are a function of raw scores."""

    def raw_scores(self, batch: Batch, scratch: Scratch) -> Array:
        """Rows x outputs, before the link and its limits."""


@runtime_checkable
class Limited(Protocol):
    """A model that keeps its scores within a range, as Vowpal Wabbit does."""

    @property
    def score_range(self) -> tuple[float, float]:
        """The lowest and the highest."""


@runtime_checkable
class Bindable(Protocol):
    """A model that can score a fixed buffer of lines again and again, with none of the cost of preparing a call."""

    @property
    def can_bind(self) -> bool:
        """Whether its settings allow that."""

    @property
    def is_additive(self) -> bool:
        """Whether each feature adds a term of its own to a score."""

    def bound(self, batch: Batch, scratch: Scratch) -> Callable[[int], Array]:
        """What gives rows x outputs of scores for so many of the batch's first rows. Each call overwrites the last."""

    def link(self, scores: Array) -> Array:
        """The predictions for those scores, in an array of their own."""


def new_model(settings: ModelSettings, layout: Layout) -> Model:
    """An untrained model of the class that the settings choose."""
    model: Model = settings.entry.load()(settings, layout)
    return model
