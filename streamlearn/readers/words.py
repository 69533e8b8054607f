"""Short words that mean something in any letter case, compared as single integers."""

import numpy as np

from streamlearn.native.kernel import inline
from streamlearn.native.primitives import Array, Scalar, load_word

TRUE, FALSE, YES, NO, _NA, _NAN, _NULL, _N_A, _HASH_N_A, _ESCAPED_N = (
    int.from_bytes(word, "little")
    for word in (b"true", b"false", b"yes", b"no", b"na", b"nan", b"null", b"n/a", b"#n/a", b"\\n")
)
LONGEST_WORD = 5


@inline
def lower_word(text: Array, start: Scalar, end: Scalar) -> Scalar:
    """The bytes of text[start:end] with ASCII letters in lower case, or -1 if it is longer than any of the words."""
    if end - start > LONGEST_WORD:
        return -1
    word = np.int64(load_word(text, start) & ((1 << 8 * (end - start)) - 1))
    # A byte's top bit is set by the first sum from "A" on, and by the second past "Z".
    capitals = (word + 0x3F3F3F3F3F) & ~(word + 0x2525252525) & ~word & 0x8080808080
    return word | capitals >> 2


@inline
def means_missing(word: Scalar) -> Scalar:
    """Whether a `lower_word` is empty, or is how R, pandas, SQL, Hive or a spreadsheet writes a missing value."""
    return (
        (word == 0)
        | (word == _NA)
        | (word == _NAN)
        | (word == _NULL)
        | (word == _N_A)
        | (word == _HASH_N_A)
        | (word == _ESCAPED_N)
    )


@inline
def put_character(text: Array, at: Scalar, code: Scalar, size: Scalar) -> None:
    """Write a character as so many bytes of UTF-8."""
    for place in range(size - 1, 0, -1):
        text[at + place], code = 0x80 | code & 0x3F, code >> 6
    text[at] = code if size == 1 else 0xFF00 >> size | code
