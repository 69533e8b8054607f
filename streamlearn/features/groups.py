"""What a feature's entry in `Batch.namespaces` says of it. Features with the same entry are a group.

| Bits | On lines, and under the coarse rule for cells | Under the fine rule |
|---|---|---|
| 0-7 | The first byte of the namespace or column; 0 for the constant and for interactions | The same |
| 8 | `PAIRED`: it takes part in interactions and factors. Only the constant doesn't | Nor do a number's extra bins |
| 9-12 | A hash of the name | The part of the cell that it stands for |
| 13-31 | More of that hash | The column's number, from 1 |
"""

from collections.abc import Sequence

import mmh3
import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Lanes, Scalar

LETTER_BITS, PAIRED = 0xFF, 0x100
GROUP_SHIFT, COLUMN_SHIFT = 9, 13
PART_BITS = 0xF << GROUP_SHIFT

# The parts of a cell. Each is also hashed beside a number, to tell it from the others.
BIN, EXACT, HOUR, WEEKDAY, TRUTH, DECIMAL, INSTANT, VALUE, CATEGORY, WORD, BIN3, BIN6, BIN9, ABSENT = range(1, 15)
_INTERACTION = 15
# A part that is not listed has the number 0.
PART_NAMES = {
    0: "categories",
    BIN: "bins of 0 bits",
    BIN3: "bins of 3 bits",
    BIN6: "bins of 6 bits",
    BIN9: "bins of 9 bits",
    EXACT: "whole numbers",
    HOUR: "hours",
    WEEKDAY: "weekdays",
    VALUE: "values",
}
# A number gives at most this many features, of which the first is its `BIN`.
MOST_NUMBER_FEATURES = 5


def column_id(number: int, letter: int) -> int:
    """The id of a column under the fine rule. Columns count from 0.

    >>> hex(column_id(0, ord("a")))
    '0x2161'
    """
    return (number + 1) << COLUMN_SHIFT | PAIRED | letter


def interaction_id(members: Sequence[int]) -> int:
    """The id of the features of one term. Its letter is 0, so no later option selects them."""
    hashed = mmh3.hash(np.array(members, "<u4").tobytes(), signed=False)
    return hashed >> COLUMN_SHIFT << COLUMN_SHIFT | _INTERACTION << GROUP_SHIFT | PAIRED


@inline
def holds_number(namespace: Lanes) -> Lanes:
    """Whether a feature is a number's widest bin under the fine rule.

    Its value is 1, like that of any bin. `Batch.values` holds the number in its place, so that a model can follow
    each column's range without a further feature.
    """
    return namespace & (PART_BITS | PAIRED) == BIN << GROUP_SHIFT


@inline
def column_of(namespace: Scalar) -> Scalar:
    """The inverse of `column_id`."""
    return (np.int64(namespace) >> COLUMN_SHIFT) - 1
