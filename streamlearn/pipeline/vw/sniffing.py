"""Tells VW's models from other files by their first bytes."""

import re

from streamlearn.files.outputs import is_replaceable
from streamlearn.files.sources import open_stored

START_BYTES = 32
# The length of the version, and the version. Text is what --readable_model and --invert_hash write.
BINARY = re.compile(rb"[\x04-\x14]\0\0\0(\d+(\.\d+)+)\0")
TEXT = re.compile(rb"Version \d+(\.\d+)+\r?\n")


def starts_as_vw_model(start: bytes) -> bool:
    """Whether a file with these first bytes is a model of VW, binary or readable.

    >>> starts_as_vw_model(b"Version 9.11.9\\nId"), starts_as_vw_model(b"1 |a x")
    (True, False)
    """
    return bool(BINARY.match(start) or TEXT.match(start))


def is_vw_model(path: str) -> bool:
    """Whether VW wrote this model, even if it can't be imported. A pipe is left unread, and is taken to be none."""
    try:
        if not is_replaceable(path):
            return False
        with open_stored(path, START_BYTES) as file:
            return starts_as_vw_model(file.read(START_BYTES))
    except OSError:
        return False
