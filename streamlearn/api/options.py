"""From an estimator's parameters to a job's options. The command's own parser checks them, so both accept the same."""

from collections.abc import Iterable, Mapping
from typing import Any

import click

from streamlearn.cli.main import load_command
from streamlearn.cli.options import given
from streamlearn.errors import SettingsError
from streamlearn.settings import flag

_LETTERS = ("ignore", "keep", "ignore_linear", "interactions", "ngram", "skips")
# A name in a Python list may hold a comma, so these go round the parser.
_NAME_LISTS = ("drop", "categorical", "numeric", "text", "bin", "classes", "cross", "priors")


def options_of(command_name: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    command = load_command(command_name)
    flags = {option.name for option in command.params if getattr(option, "is_flag", False)}
    arguments, lists = [], {}
    for name, value in parameters.items():
        if name in flags and value is not None:
            if value not in (True, False):
                raise SettingsError(f"{name} is True or False, not {value!r}")
            arguments += [flag(name)] * bool(value)
        elif name in _NAME_LISTS and value is not None:
            lists[name] = _lists(name, value)
        elif value is not None:
            arguments += [f"{flag(name)}={item}" for item in (_items(value) if name in _LETTERS else [value])]
    try:
        parsed = command.make_context(command_name, arguments).params
    except click.ClickException as error:
        raise SettingsError(error.format_message()) from None
    return given({name: value for name, value in parsed.items() if name in parameters} | lists)


def parameters_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that give a model's settings."""

    def written(letters: str) -> str:
        return "".join(each if " " <= each <= "~" and each != "\\" else f"\\x{ord(each):02x}" for each in letters)

    letters = {name: value for name, value in options.items() if name in _LETTERS}
    letters = {name: written(v) if isinstance(v, str) else tuple(map(written, v)) for name, v in letters.items()}
    return {name: value for name, value in {**options, **letters}.items() if value not in (None, "", ())}


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _names(value: Any) -> tuple[str, ...]:
    """A string is split at its commas, as on the command line."""
    return (
        tuple(name.strip() for name in value.split(",")) if isinstance(value, str) else tuple(map(str, _items(value)))
    )


def _lists(name: str, value: Any) -> tuple[Any, ...]:
    if name == "cross":
        return tuple(map(_names, _items(value)))
    if name == "priors" and isinstance(value, Mapping):
        return tuple(f"{label}={share}" for label, share in value.items())
    return _names(value)
