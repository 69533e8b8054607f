"""Frozen settings, and how options on a command line combine with those that a model already holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from streamlearn.errors import SettingsError


def flag(field: str) -> str:
    """The option that sets a field."""
    return "--" + field.replace("_", "-")


@dataclasses.dataclass(frozen=True)
class Settings:
    """Fields are named after their options, and hold JSON values with tuples for lists."""

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """Settings from whichever options are fields here, with defaults for the rest."""
        names = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: _frozen(value) for name, value in options.items() if name in names})

    def to_options(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def confirm(self, options: Mapping[str, Any], model_name: str) -> None:
        """Refuse any option that says something other than these settings do."""
        held = self.to_options()
        for name in sorted(held.keys() & options.keys()):
            try:
                agrees = self.from_options({**held, name: options[name]}) == self
            except SettingsError:
                agrees = False
            if not agrees:
                was = f"with {flag(name)} {_shown(held[name])}" if _is_set(held[name]) else f"without {flag(name)}"
                raise SettingsError(
                    f"{flag(name)} {_shown(options[name])} conflicts with {model_name}, which was trained {was}. "
                    "A model holds its settings: leave the option out, or train a new model"
                )

    def _settle(self, name: str, value: Any) -> None:
        """Replace a field by its canonical form, from `__post_init__`."""
        object.__setattr__(self, name, value)


def _frozen(value: Any) -> Any:
    return tuple(_frozen(item) for item in value) if isinstance(value, list | tuple) else value


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and value not in ("", ())


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(_shown(item) for item in value)
    return "on" if value is True else str(value)
