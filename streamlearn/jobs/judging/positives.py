"""Matches labels with --positive, and refuses one that can't be meant."""

from collections.abc import Collection

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote
from streamlearn.features.tokens import name_bytes
from streamlearn.labels.classes import TRUTH
from streamlearn.labels.target import Target
from streamlearn.readers.label_kernel import LabelRule
from streamlearn.settings.spelling import class_name

# Enough to show that the labels aren't all such as 0, 1, yes and no.
_MOST_NOTED = len(TRUTH) + 1


class PositiveMatcher:
    """Gives the labels that `Target.BINARY` would, from those of `Target.CLASS`, which still show what they were."""

    def __init__(self, positive: str, decimal: str) -> None:
        self._positive = positive
        self._key = LabelRule.of(Target.BINARY, positive, decimal).positive
        self._text = name_bytes(positive.strip()).decode(errors="backslashreplace").encode().lower()
        # The positive label if a row had it, and the first few others.
        self.seen: set[str] = set()

    def __call__(self, batch: Batch) -> Batch:
        keys, firsts, places = np.unique(batch.labels, return_index=True, return_inverse=True)
        labels = np.where(np.isnan(keys), np.nan, 0)
        for at in np.flatnonzero(labels == 0).tolist():
            name = batch.label_name(firsts[at])
            if keys[at] == self._key or name.encode().lower() == self._text:
                labels[at] = 1
                self.seen.add(self._positive)
            elif len(self.seen) < _MOST_NOTED:
                self.seen.add(class_name(name).lower())
        return batch._replace(labels=labels[places])


def check_positive(positive: str, seen: Collection[str], input_name: str, *, is_given: bool) -> None:
    """Refuse a positive label that no row had, if it looks like a mistake.

    Rows of one label may be a day with no clicks. A model's own positive label is no typo, unlike a given one.
    """
    if positive in seen or len(seen) < 2:
        return
    if is_given or all(name in TRUTH for name in seen):
        found = ", ".join(map(quote, sorted(seen)[:_MOST_NOTED]))
        naming = "which --positive names" if is_given else "the model's --positive"
        raise DataError(f"no label in {input_name} is {quote(positive)}, {naming}; the labels include {found}")
