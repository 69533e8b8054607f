"""The conditions of --require, such as `auc>=0.75` or `log_loss<baseline.log_loss`."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from streamlearn.errors import SettingsError, quote

_TESTS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(rf"\s*(.+?)\s*({'|'.join(_TESTS)})\s*([^<>=]+?)\s*")
# The names under these come from the data, so they can't be checked before it is read.
_FROM_DATA = ("slices", "per_class")


class Requirement(NamedTuple):
    """A comparison of two sides. Each is a number, or the dotted path of a figure in the summary.

    >>> Requirement.parse("auc >= 0.75").outcome({"auc": 0.5})
    {'require': 'auc>=0.75', 'met': False, 'found': 'auc is 0.5'}
    """

    left: str
    test: str
    right: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """The requirement that the text of a --require states."""
        match = _FORM.fullmatch(text)
        if not match:
            raise SettingsError(f"--require takes a condition in quotes, such as 'auc>=0.75', not {quote(text)}")
        return cls(*match.groups())

    def check_names(self, summary: Mapping[str, Any]) -> None:
        """Refuse a side that names no figure of the summary, which may be that of no rows."""
        figures = dict(_flatten(summary))
        for side in (self.left, self.right):
            is_from_data = side.partition(".")[0] in summary.keys() & _FROM_DATA
            if math.isnan(_number(side)) and side not in figures and not is_from_data:
                close = difflib.get_close_matches(side.lower(), figures, 1)
                hint = f"did you mean {close[0]!r}?" if close else "--json shows their names"
                raise SettingsError(f"--require: {quote(side)} is neither a number nor a figure of this run; {hint}")

    def outcome(self, summary: Mapping[str, Any]) -> dict[str, Any]:
        """Whether the condition is met, and what was found. One on an undefined figure is not met."""
        figures = dict(_flatten(summary))
        sides = {side: figures.get(side, _number(side)) for side in (self.left, self.right)}
        found = [
            f"{side} is undefined, because {value}" if isinstance(value, str) else f"{side} is {value:.9g}"
            for side, value in sides.items()
            if side in figures
        ]
        unknown = [side for side in sides if side not in figures and math.isnan(sides[side])]
        found += [f"there is no {quote(side, 100)}" for side in unknown]
        left, right = (math.nan if isinstance(sides[side], str) else sides[side] for side in (self.left, self.right))
        return {"require": "".join(self), "met": bool(_TESTS[self.test](left, right)), "found": " and ".join(found)}


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _flatten(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each figure's value, or the reason that it has none."""
    for name, value in figures.items():
        if value is None:
            ends = (".difference", ".low", ".high") if prefix == "comparison." else ("",)
            yield from ((prefix + name + end, figures["undefined"][name]) for end in ends)
        elif isinstance(value, int | float):
            yield prefix + name, value
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
