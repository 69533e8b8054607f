"""What a job needs of the labels, and what a model predicts."""

import enum

from streamlearn.errors import quote
from streamlearn.native.primitives import Array


class Target(enum.Enum):
    """How labels are read. The values complete the message for a label that won't do."""

    BINARY = (
        "0, 1, -1, true, false, yes or no, nor a rate between 0 and 1; "
        "for other labels, give --positive VALUE, or --loss softmax or squared"
    )
    AMOUNT = "a finite number of 0 or more"
    NUMBER = "a finite number"
    CLASS = "a class"
    ANY = "a name"
    UNUSED = "a number; a tag begins with a quote or touches the '|'"

    @property
    def is_learned(self) -> bool:
        """Whether the job learns or judges the labels, and so can't do without them."""
        return self not in (Target.ANY, Target.UNUSED)


class Output(enum.Enum):
    """What a model predicts for a row. A skipped row gives NaN in the same shape."""

    PROBABILITY = enum.auto()  # one value: that of the positive class, which is a label above 0
    SCORE = enum.auto()  # one value, which is above 0 for the positive class, and is no probability
    NUMBER = enum.auto()  # one value
    CLASSES = enum.auto()  # a probability for each of the model's classes
    COORDINATES = enum.auto()  # a value for each of the model's coordinates

    @property
    def is_binary(self) -> bool:
        """Whether it is one value that tells two classes apart."""
        return self in (Output.PROBABILITY, Output.SCORE)


def has_rates(labels: Array) -> bool:
    """Whether some labels of two classes lie between them, as those of aggregated rows do."""
    return bool(((labels > 0) & (labels < 1)).any())


def explain_label(text: bytes | str, target: Target) -> str:
    """The message for a label that the target doesn't allow.

    >>> explain_label("n/a", Target.NUMBER)
    "the label 'n/a' is not a finite number"
    """
    return f"the label {quote(text)} is not {target.value}"
