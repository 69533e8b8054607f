"""Hive's partitions, which are folders named `key=value`, and the tests of --where that choose among them."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self, TypeAlias
from urllib.parse import unquote

from streamlearn.errors import SettingsError, quote, quote_some
from streamlearn.settings.spelling import column_name

# By key. None is a missing value.
Partitions: TypeAlias = Mapping[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_WIDEST_NUMBER = 40
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_TEST = re.compile(r"([^<>=!]+)(<=|>=|==|!=|<|>|=)([^<>=]+)")
_AND = re.compile(r"\s+and\s+", re.IGNORECASE)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def partitions_of(folders: Iterable[str]) -> dict[str, str | None]:
    """The keys and the values in the names of some folders.

    >>> partitions_of(["logs", "DT=2024-03-08", "site=a%2Fb"])
    {'dt': '2024-03-08', 'site': 'a/b'}
    """
    pairs = (folder.partition("=") for folder in folders)
    return {
        column_name(unquote(key)): None if value == _NULL else unquote(value)
        for key, equals, value in pairs
        if equals and key.strip()
    }


def natural_key(name: str) -> str:
    """A key that sorts runs of digits by their value.

    >>> sorted(["hr=10", "hr=2"], key=natural_key)
    ['hr=2', 'hr=10']
    """
    return re.sub("[0-9]+", lambda digits: digits[0].lstrip("0").zfill(_WIDEST_NUMBER), name)


class Condition(NamedTuple):
    """One test of --where. `=` and `!=` take several values, with commas between."""

    key: str
    relation: str
    values: list[str]

    @classmethod
    def parse_all(cls, texts: Iterable[str]) -> list[Self]:
        """The tests of some options, each of which may join several with `and`.

        >>> Condition.parse_all(["dt >= '2024-03-08' and hr=1,2"])[1]
        Condition(key='hr', relation='=', values=['1', '2'])
        """
        return [cls._parse(part) for text in texts for part in _AND.split(text)]

    @classmethod
    def _parse(cls, text: str) -> Self:
        match = _TEST.fullmatch(text)
        if not match or (match[2] in _ORDERS and "," in match[3]):
            raise SettingsError(f"--where takes a key, one of = != < <= > >=, and a value; not {quote(text)}")
        return cls(column_name(match[1]), match[2], [value.strip().strip("'\"") for value in match[3].split(",")])

    def holds(self, value: str | None) -> bool:
        """As in SQL, a missing value meets no test."""
        if value is None:
            return False
        if self.relation not in _ORDERS:
            return (_sort_key(value) in map(_sort_key, self.values)) != (self.relation == "!=")
        [bound] = self.values
        if bool(_NUMBER.fullmatch(value)) != bool(_NUMBER.fullmatch(bound)):
            raise SettingsError(
                f"--where can't compare {quote(bound)} with the {quote(self.key)} of a folder, {quote(value)}; "
                "write it as the folders do"
            )
        return _ORDERS[self.relation](_sort_key(value), _sort_key(bound))


def may_hold(conditions: Iterable[Condition], partitions: Partitions) -> bool:
    """Whether anything in a folder with these keys can be chosen."""
    return all(each.holds(partitions[each.key]) for each in conditions if each.key in partitions)


def require_keys(conditions: Iterable[Condition], partitions: Partitions, name: str) -> None:
    """Refuse a file that --where can't judge."""
    for condition in conditions:
        if condition.key not in partitions:
            found = f"its keys are {quote_some(list(partitions))}" if partitions else "it doesn't choose rows"
            raise SettingsError(f"--where chooses folders, and {name} is in none named {condition.key}=...; {found}")


def _sort_key(value: str) -> Any:
    if not _NUMBER.fullmatch(value):
        return natural_key(value)
    return float(value) if "." in value else int(value)
