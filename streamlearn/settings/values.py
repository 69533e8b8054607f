"""The kinds of value that a setting can take. Each raises a ValueError that says what it takes."""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from streamlearn.settings.spelling import class_name, parse_letters


class Values:
    """Any text. It is also the base of the other kinds."""

    # Whether the option may be given several times.
    repeats = False
    metavar = "TEXT"

    def parse(self, written: Any) -> Any:
        """The value that a user's text or Python value stands for."""
        return self.check(str(written))

    def check(self, value: Any) -> Any:
        """The value as a setting holds it, with tuples for lists."""
        if not isinstance(value, str):
            raise ValueError(f"{value!r:.40} is not text")
        return value


class Switch(Values):
    """On or off."""

    def parse(self, written: Any) -> Any:
        return self.check(bool(written) if written in (True, False) else written)

    def check(self, value: Any) -> Any:
        if not isinstance(value, bool):
            raise ValueError(f"it is True or False, not {value!r:.40}")
        return value


class Choice(Values):
    """One of some names."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names
        self.metavar = f"[{'|'.join(names)}]"

    def check(self, value: Any) -> Any:
        if super().check(value) not in self.names:
            raise ValueError(f"{value!r:.40} is not one of {', '.join(map(repr, self.names))}")
        return value


class Integer(Values):
    """A whole number within a range.

    >>> Integer(1, 32).parse("18")
    18
    """

    def __init__(self, least: int, most: float = math.inf) -> None:
        self.least, self.most = least, most

    def parse(self, written: Any) -> Any:
        return self.check(_converted(int, written))

    def check(self, value: Any) -> Any:
        if type(value) is not int or not self.least <= value <= self.most:
            end = "up" if self.most == math.inf else f"to {self.most:,}"
            raise ValueError(f"{value!r:.40} is not a whole number from {self.least} {end}")
        return value


class Number(Values):
    """A number from 0 up, within what a float32 holds. `positive` and `below` leave the ends out."""

    metavar = "NUMBER"

    def __init__(self, *, positive: bool = False, most: float = 1e30, below: bool = False) -> None:
        self.positive, self.most, self.below = positive, most, below

    def parse(self, written: Any) -> Any:
        return self.check(_converted(float, written))

    def check(self, value: Any) -> Any:
        in_range = isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 <= float(value) <= self.most
        if not in_range or (self.positive and value == 0) or (self.below and value == self.most):
            start = "above 0" if self.positive else "from 0"
            end = f"below {self.most:g}" if self.below else f"at most {self.most:g}"
            raise ValueError(f"{value!r:.40} is not a number {start} and {end}")
        return value


class Special(Values):
    """A value with a grammar of its own. `read` gives it from text, and gives a value back as it is."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def parse(self, written: Any) -> Any:
        return self._read(written)

    def check(self, value: Any) -> Any:
        checked = self._read(value)
        if isinstance(value, str) and checked != value:
            raise ValueError(f"{value!r:.40} is not in its stored form")
        return checked


class Names(Values):
    """A list of names. A string is split at its commas, and a name in a Python list may hold one.

    >>> Names().parse("site, device"), Names().parse(["a,b"])
    (('site', 'device'), ('a,b',))
    """

    repeats = True
    metavar = "NAMES"

    def parse(self, written: Any) -> Any:
        if isinstance(written, str):
            return tuple(name.strip() for name in written.split(","))
        return tuple(map(str, _items(written)))

    def check(self, value: Any) -> Any:
        return tuple(map(Values().check, _stored_list(value)))


class ClassWeights(Values):
    """Labels with their weights, from text or from a dict.

    >>> ClassWeights().parse("1:5, 0:0.5"), ClassWeights().parse({1.0: 5})
    ((('1', 5.0), ('0', 0.5)), (('1', 5.0),))
    """

    repeats = True
    metavar = "LABEL:W,..."

    def parse(self, written: Any) -> Any:
        if isinstance(written, str):
            written = [each.rpartition(":")[::2] for each in written.split(",")]
        pairs = written.items() if isinstance(written, Mapping) else written
        try:
            return self.check([(class_name(str(label).strip()), _converted(float, weight)) for label, weight in pairs])
        except TypeError:
            raise ValueError(f"{written!r:.40} is not a dict from labels to weights") from None

    def check(self, value: Any) -> Any:
        pairs = [tuple(_stored_list(pair)) for pair in _stored_list(value)]
        if not all(len(pair) == 2 and Values().check(pair[0]) for pair in pairs):
            raise ValueError("it takes labels with their weights, such as 1:5,0:1")
        return tuple((label, Number().check(weight)) for label, weight in pairs)


class Each(Values):
    """A list of values of another kind, one for each time that the option is given."""

    repeats = True

    def __init__(self, item: Values) -> None:
        self.item, self.metavar = item, item.metavar

    def parse(self, written: Any) -> Any:
        return tuple(map(self.item.parse, _items(written)))

    def check(self, value: Any) -> Any:
        return tuple(map(self.item.check, _stored_list(value)))


class Letters(Values):
    """The first bytes of namespaces, one character each. Repeating the option adds more."""

    repeats = True
    metavar = "LETTERS"

    def parse(self, written: Any) -> Any:
        return "".join(parse_letters(str(item)) for item in _items(written))

    def check(self, value: Any) -> Any:
        if not all("\0" < letter <= "\xff" for letter in super().check(value)):
            raise ValueError(r"a namespace's letter is a byte from \x01 to \xff")
        return value


def _converted(number_type: type, written: Any) -> Any:
    """Through text, so that 1.5 is not taken for the whole number 1. What can't be converted is left to `check`."""
    try:
        return number_type(str(written))
    except ValueError:
        return written


def _items(written: Any) -> Iterable[Any]:
    return written if isinstance(written, Iterable) and not isinstance(written, str) else [written]


def _stored_list(value: Any) -> Iterable[Any]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"{value!r:.40} is not a list")
    return value
