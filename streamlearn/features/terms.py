"""Interaction terms, such as `ab` or `a::`, prepared as Vowpal Wabbit prepares them.

A term is a string with one character for each namespace letter, that is, for each byte.
"""

import itertools
import math
from collections.abc import Iterable

from streamlearn.errors import SettingsError
from streamlearn.settings.spelling import canonical_terms

WILDCARD = ":"
MAX_TERMS = 200_000


def fill_wildcards(terms: tuple[str, ...], present: Iterable[int]) -> tuple[str, ...]:
    """The terms with each wildcard replaced by the printable letters that are present.

    Letters that a row lacks only add terms that are empty for it, and don't reorder the rest, so a row's features
    don't depend on the rows around it.

    >>> fill_wildcards(("a:",), present=b"ab")
    ('aa', 'ab')
    """
    letters = [chr(letter) for letter in sorted(present) if 0x20 <= letter <= 0x7E]
    filled: list[str] = []
    for term in terms:
        wildcards = term.count(WILDCARD)
        if wildcards and len(filled) + math.comb(len(letters) + wildcards - 1, wildcards) > MAX_TERMS:
            raise SettingsError(
                f"the interaction {term!r} over {len(letters)} namespace letters exceeds the limit of "
                f"{MAX_TERMS:,} terms; name the letters instead of using ':'"
            )
        for choice in itertools.combinations_with_replacement(letters, wildcards):
            fills = iter(choice if wildcards <= 2 else choice[::-1])
            filled.append("".join(next(fills) if letter == WILDCARD else letter for letter in term))
    return canonical_terms(filled)
