"""What a job needs of the labels, and what a model predicts."""

import enum

from streamlearn.errors import quote


class Target(enum.Enum):
    """How labels are read. The values complete the message for a label that won't do."""

    BINARY = "0, 1, -1, true, false, yes or no; for other labels, give --positive VALUE, or --loss softmax or squared"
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
    NUMBER = enum.auto()  # one value
    CLASSES = enum.auto()  # a probability for each of the model's classes
    COORDINATES = enum.auto()  # a value for each of the model's coordinates


def explain_label(text: bytes | str, target: Target) -> str:
    """The message for a label that the target doesn't allow.

    >>> explain_label("n/a", Target.NUMBER)
    "the label 'n/a' is not a finite number"
    """
    return f"the label {quote(text)} is not {target.value}"
