"""Refuses a column of ids as the label of softmax, whose time grows with the square of the classes that it meets."""

import re
from collections.abc import Sequence

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote
from streamlearn.labels.classes import Classes

_MOST_LONE_CLASSES = 1000


def refuse_ids(names: Sequence[str], rows: int, input_name: str) -> None:
    """Refuse many classes of one row each. Whole numbers are let be, since they are how VW's classes are written."""
    if _MOST_LONE_CLASSES < len(names) == rows and not re.fullmatch(r"\d+", names[0]):
        raise _ids(names[0], rows, input_name)


def refuse_coming_ids(classes: Classes, learned: int, batch: Batch, input_name: str, *, is_last: bool) -> None:
    """Refuse rows before they are learned, if they would pass the limit, or be refused as ids in the end."""
    is_new = batch.learnable() & (classes.number(batch) < 0)
    firsts = np.sort(np.flatnonzero(is_new)[np.unique(batch.labels[is_new], return_index=True)[1]])
    room = classes.limit - len(classes.names)
    if len(firsts) > room:
        raise classes.too_many(batch, int(firsts[room]))
    rows = learned + int(batch.learnable().sum())
    if is_last and firsts.size and _MOST_LONE_CLASSES < len(classes.names) + len(firsts) == rows:
        name = classes.names[0] if classes.names else batch.label_name(int(firsts[0]))
        refuse_ids([name] * rows, rows, input_name)


def _ids(first: str, rows: int, input_name: str) -> DataError:
    return DataError(
        f"each of the {rows:,} rows of {input_name} has a label of its own, such as {quote(first)}, so they look like "
        "ids and not like classes; for numbers, use --loss squared"
    )
