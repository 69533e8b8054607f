"""Crosses whose names are globs, such as `user_*,ad_*`."""

import fnmatch
from collections.abc import Callable, Collection, Iterable, Sequence

from streamlearn.errors import SettingsError, quote, quote_some

MAX_CROSSES = 10_000


def expand_crosses(
    crosses: Iterable[Sequence[str]], columns: Collection[str], glob_of: Callable[[str], str | None]
) -> list[tuple[str, ...]]:
    """Each choice of a column for each glob. `glob_of` gives the glob that a name is, or None for an exact name.

    >>> expand_crosses([("a*", "*")], ["a1", "a2", "b"], lambda name: name)
    [('a1', 'a2'), ('a1', 'b'), ('a2', 'b')]
    """
    expanded: set[tuple[str, ...]] = set()
    for names in crosses:
        globs = [glob for glob in map(glob_of, names) if glob is not None]
        choices = {tuple(sorted(name for name in names if glob_of(name) is None))}
        for glob in globs:
            choices = _extended(choices, _matches(glob, columns))
        if not choices:
            raise SettingsError(f"--cross {quote(','.join(names))} could only cross a column with itself")
        expanded |= choices
        if globs:
            _check_count(expanded)
    return sorted(expanded)


def refuse_globs(crosses: Iterable[Sequence[str]]) -> None:
    """Lines have no header to match a glob with, and a model has to name its crosses before its first row."""
    for names in crosses:
        if set("".join(names)) & set("*?"):
            raise SettingsError(
                f"--cross {quote(','.join(names))}: globs are for the columns of a table. "
                "Name each namespace, or cross them by their first letters with -q, as in -q ua"
            )


def _matches(glob: str, columns: Collection[str]) -> list[str]:
    matches = [column for column in columns if fnmatch.fnmatchcase(column, glob)]
    if not matches:
        raise SettingsError(f"--cross: {quote(glob)} matches none of the features; found {quote_some(list(columns))}")
    return matches


def _extended(choices: Iterable[tuple[str, ...]], matches: Sequence[str]) -> set[tuple[str, ...]]:
    longer: set[tuple[str, ...]] = set()
    for chosen in choices:
        longer.update(tuple(sorted((*chosen, column))) for column in matches if column not in chosen)
        _check_count(longer)
    return longer


def _check_count(crosses: Collection[tuple[str, ...]]) -> None:
    if len(crosses) > MAX_CROSSES:
        raise SettingsError(f"the globs of --cross exceed the limit of {MAX_CROSSES:,} crosses; try --model fm instead")
