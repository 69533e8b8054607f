"""Checks that the options which select a table's columns each select one."""

import itertools

from streamlearn.errors import SettingsError
from streamlearn.features.schema import Kind, Schema, no_such_column
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.terms import WILDCARD
from streamlearn.features.tokens import name_bytes


def require_columns(spec: FeatureSpec, schema: Schema) -> None:
    """Refuse a name or a letter that matches no feature column. Lines have no header, so only their rows can tell."""
    initials = {column: chr(name_bytes(column)[0]) for column in schema.kinds(spec.bin)}
    if not initials:
        return
    kept = {column: letter for column, letter in initials.items() if not spec.drops(letter)}
    texts = [column for column, kind in schema.kinds(spec.bin).items() if kind == Kind.TEXT and column in kept]
    crossed = "".join(spec.interactions).replace(WILDCARD, "")
    _require_letters("--ignore", spec.ignore, set(initials.values()))
    _require_letters("--keep", spec.keep, set(initials.values()))
    _require_letters("--ignore-linear", spec.ignore_linear, set(initials.values()))
    _require_letters("an interaction", crossed, set(kept.values()))
    _require_letters("--ngram", spec.ngram_letters, {kept[column] for column in texts})
    if spec.longest_ngram > 1 and not texts:
        raise SettingsError("--ngram matches no column named by --text")
    for name in itertools.chain(*spec.cross):
        if name not in kept:
            raise SettingsError(f"--cross: among the features, {no_such_column(name, kept)}")


def _require_letters(option: str, letters: str, present: set[str]) -> None:
    for letter in letters:
        if letter not in present:
            raise SettingsError(
                f"{option} names the letter {letter!r}, and no column that it applies to begins with it"
            )
