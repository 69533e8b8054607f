"""The options that a user gave, and the settings that they stand for."""

from collections.abc import Mapping
from typing import Any, TypeVar

import click

from streamlearn.settings.base import Settings, flag

Group = TypeVar("Group", bound=Settings)

# Vowpal Wabbit's options that stand for one value of a setting.
_SHORTHANDS = {"sgd": ("optimizer", "sgd"), "ftrl": ("optimizer", "ftrl"), "vw_link": ("loss", "logistic")}
_INTERACTIONS = ("quadratic", "cubic", "interactions")


class Given(dict[str, Any]):
    """The parsed value of each option that was given, by its name.

    >>> Given({"quadratic": ("ua",), "sgd": True, "bits": None})
    {'optimizer': 'sgd', 'interactions': ('ua',)}
    """

    def __init__(self, parsed: Mapping[str, Any]) -> None:
        super().__init__(
            (name, value) for name, value in parsed.items() if value is not False and value not in (None, ())
        )
        for shorthand, (name, value) in _SHORTHANDS.items():
            if self.pop(shorthand, None) and self.setdefault(name, value) != value:
                raise click.UsageError(
                    f"{flag(shorthand.removeprefix('vw_'))} conflicts with {flag(name)} {self[name]}."
                )
        terms = tuple(term for name in _INTERACTIONS for term in self.pop(name, ()))
        if terms:
            self["interactions"] = terms

    @property
    def inputs(self) -> tuple[str, ...]:
        """The paths of -d and of the arguments."""
        return (*self.get("data", ()), *self.get("inputs", ()))

    def settings(self, group: type[Group]) -> Group:
        """Those of the options that belong to a group."""
        return group(**{name: self[name] for name in group.with_options() if name in self})
