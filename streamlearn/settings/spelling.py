"""The one spelling by which each column, class and interaction is known."""

import os
import re
import unicodedata
from collections.abc import Iterable

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def column_name(written: str) -> str:
    """A column's name without the letter case and the surrounding spaces, which don't tell columns apart.

    >>> column_name(" Site ")
    'site'
    """
    return unicodedata.normalize("NFC", written).strip().lower()


def class_name(written: str) -> str:
    """A class's name, which is the same for every way of writing a number.

    >>> class_name("+1.0"), class_name("Spam")
    ('1', 'Spam')
    """
    # A float can't tell longer numbers apart.
    if _NUMBER.fullmatch(written) and abs(float(written)) < 1e15:
        return f"{float(written) + 0:.15g}"
    return written


def parse_letters(written: str) -> str:
    r"""The bytes of an argument, one character each, with `\xHH` standing for one.

    >>> parse_letters(r"a\x62")
    'ab'
    """
    raw = re.sub(rb"\\x([0-9a-fA-F]{2})", lambda match: bytes.fromhex(match[1].decode()), os.fsencode(written))
    return raw.decode("latin-1")


def write_letters(letters: str) -> str:
    """The text that `parse_letters` would read as these."""
    return re.sub(r"[^ -\[\]-~]", lambda match: f"\\x{ord(match[0]):02x}", letters)


def canonical_terms(terms: Iterable[str]) -> tuple[str, ...]:
    """Interactions as Vowpal Wabbit orders them. Of terms with the same letters, the first in order survives.

    >>> canonical_terms(["ua", "au", "uau"])
    ('au', 'auu')
    """
    kept: dict[str, str] = {}
    for term in sorted(terms, key=_term_order):
        letters = "".join(sorted(term))
        repeats_a_letter = len(set(term)) < len(term)
        kept.setdefault(letters, letters if repeats_a_letter else term)
    return tuple(sorted(kept.values(), key=_term_order))


def _term_order(term: str) -> tuple[int, str]:
    return len(term), term


def is_period(name: str) -> bool:
    """Whether a slice's name is that of a day or an hour.

    >>> is_period("2024-03-08"), is_period("2024-03-08T09"), is_period("mobile")
    (True, True, False)
    """
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d(T\d\d)?", name))
