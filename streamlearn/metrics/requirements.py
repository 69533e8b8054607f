"""The conditions of --require, such as `auc>=0.75`, `log_loss<1.01*baseline.log_loss` or `slices.*.auc>0.7`."""

import difflib
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from streamlearn.errors import SettingsError, StreamlearnError, quote

Summary: TypeAlias = Mapping[str, Any]
# By its dotted path: each figure's value, or the reason that it has none.
_Flat: TypeAlias = Mapping[str, Any]

_TESTS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(rf"\s*(.+?)\s*({'|'.join(_TESTS)})\s*([^<>=]+?)\s*")
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SIDE = re.compile(
    rf"(?:(?P<before>-?{_NUMBER})\s*\*\s*)?(?P<path>.+?)"
    rf"(?:\s*\*\s*(?P<after>{_NUMBER}))?(?:\s*(?P<sign>[-+])\s*(?P<offset>{_NUMBER}))?"
)
_WILDCARD = re.compile(r"(?P<section>\w+)\.(?P<names>.*\*[^.]*)(?P<figure>\..+)?")
# The names under these come from the data, so they can't be checked before it is read.
_FROM_DATA = ("slices", "per_class", "columns", "importance")
_OPTIONS = {"slices": "--by", "baseline": "--baseline", "comparison": "--baseline", "importance": "--importance"}
_MOST_SHOWN = 3


class _Side(NamedTuple):
    """A figure times a factor, plus an offset. A number has no path."""

    path: str | None
    factor: float = 1.0
    offset: float = 0.0

    @classmethod
    def parse(cls, text: str, figures: _Flat) -> Self:
        """A figure's own name comes first, since a column may be called 'day-1'."""
        if text in figures:
            return cls(text)
        if not math.isnan(_number(text)):
            return cls(None, offset=_number(text))
        match = _SIDE.fullmatch(text)
        if not match:
            return cls(text)
        factor = float(match["before"] or 1) * float(match["after"] or 1)
        return cls(match["path"], factor, float(match["sign"] + match["offset"]) if match["offset"] else 0.0)

    def expanded(self, summary: Summary) -> dict[str, Self] | None:
        """The side for each name that its wildcard stands for, or None if it has none."""
        match = _WILDCARD.fullmatch(self.path or "")
        if not match:
            return None
        pattern = re.compile(".*".join(map(re.escape, match["names"].split("*"))), re.DOTALL)
        names = filter(pattern.fullmatch, summary.get(match["section"], ()))
        return {name: self._replace(path=f"{match['section']}.{name}{match['figure'] or ''}") for name in names}

    def value(self, figures: _Flat) -> float:
        """NaN where it is undefined, which meets no test."""
        if self.path is None:
            return self.offset
        found = figures.get(self.path, math.nan)
        return math.nan if isinstance(found, str) else float(found * self.factor + self.offset)

    def finding(self, figures: _Flat) -> str:
        if self.path is None:
            return ""
        if self.path not in figures:
            return f"there is no {quote(self.path, 100)}"
        found = figures[self.path]
        return f"{self.path} is undefined, because {found}" if isinstance(found, str) else f"{self.path} is {found:.9g}"


class Requirement(NamedTuple):
    """A comparison of two sides. Each is a number, or a figure's dotted path with any factor and offset.

    >>> Requirement.parse("auc >= 0.75").outcome({"auc": 0.5})
    {'require': 'auc>=0.75', 'met': False, 'found': 'auc is 0.5'}
    >>> Requirement.parse("slices.*.auc > 0.5*auc").outcome({"auc": 0.8, "slices": {"a": {"auc": 0.5}}})["met"]
    True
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

    @property
    def paths(self) -> list[str]:
        """Those of the figures that it tests."""
        return [side.path for side in self._sides({}) if side.path]

    @property
    def uses_baseline(self) -> bool:
        """Whether it tests a figure of the baseline, or a comparison with it."""
        return any({"baseline", "comparison"} & set(path.split(".")) for path in self.paths)

    def check_names(self, summary: Summary) -> None:
        """Refuse a side that names no figure of the summary, which may be that of no rows."""
        figures = dict(_flatten(summary))
        for path in self.paths:
            section = path.partition(".")[0]
            wildcard = _WILDCARD.fullmatch(path)
            if section == "slices" and section in summary and wildcard:
                # Every slice has the figures of the whole.
                path = (wildcard["figure"] or ".").removeprefix(".")
            elif section in summary.keys() & _FROM_DATA:
                continue
            if path not in figures:
                close = difflib.get_close_matches(path.lower(), figures, 1)
                hint = f"did you mean {close[0]!r}?" if close else "--json shows their names"
                if section in _OPTIONS and section not in summary:
                    hint = f"it needs {_OPTIONS[section]}"
                raise SettingsError(f"--require: {quote(path)} is neither a number nor a figure of this run; {hint}")

    def outcome(self, summary: Summary, unless: str | None = None) -> dict[str, Any]:
        """Whether the condition is met, and what was found. `unless` is a reason that it can't be."""
        figures = dict(_flatten(summary))
        pairs = self._pairs(summary, figures)
        failed = [pair for pair in pairs if not _TESTS[self.test](*(side.value(figures) for side in pair))]
        if not failed and len(pairs) > 1:
            found = f"it holds for all {len(pairs):,}"
        else:
            shown = (failed or pairs)[:_MOST_SHOWN]
            found = "; ".join(" and ".join(filter(None, (side.finding(figures) for side in pair))) for pair in shown)
        if len(failed) > _MOST_SHOWN:
            found += f"; and {len(failed) - _MOST_SHOWN:,} more"
        if unless and not failed:
            found = f"{found}, but {unless}"
        return {"require": "".join(self), "met": not failed and not unless, "found": found}

    def _sides(self, figures: _Flat) -> tuple[_Side, _Side]:
        return _Side.parse(self.left, figures), _Side.parse(self.right, figures)

    def _pairs(self, summary: Summary, figures: _Flat) -> list[tuple[_Side, _Side]]:
        """The comparisons to make. Wildcards on both sides stand for the same name, and one must match something."""
        left, right = self._sides(figures)
        lefts, rights = left.expanded(summary) or {}, right.expanded(summary) or {}
        return [(lefts.get(name, left), rights.get(name, right)) for name in lefts or rights] or [(left, right)]


def unmet_error(outcomes: Sequence[Mapping[str, Any]]) -> StreamlearnError | None:
    """The error that lists the requirements that are not met, if there are any."""
    lines = [f"{each['require']} is not met: {each['found']}" for each in outcomes if not each["met"]]
    return StreamlearnError("\n".join(lines)) if lines else None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _flatten(figures: Summary, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in figures.items():
        if value is None:
            ends = (".difference", ".low", ".high") if prefix == "comparison." else ("",)
            reason = figures.get("undefined", {}).get(name, "nothing shows it")
            yield from ((prefix + name + end, reason) for end in ends)
        elif isinstance(value, int | float):
            yield prefix + name, value
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
