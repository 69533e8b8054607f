"""Refuses the command lines that click would accept with a meaning that nobody intends."""

import re
from collections.abc import Sequence

import click

_LOOKS_LIKE_OPTION = re.compile(r"-[A-Za-z]|--")
# Its values name options, and it checks them itself.
_TAKES_OPTIONS = "tries"


def refuse_misreadings(parameters: Sequence[click.Parameter], arguments: Sequence[str], context: click.Context) -> None:
    """Refuse a flag that would be taken for a value, a value that a later one would replace, and a spilled glob."""
    options = {name: each for each in parameters if isinstance(each, click.Option) for name in each.opts}
    values: dict[click.Option, str] = {}
    rest = list(arguments)
    while rest and rest[0] != "--":
        name, value = _split(rest.pop(0))
        option = options.get(name)
        if option is None or option.is_flag or (value is None and not rest):
            continue
        if value is None:
            value = rest.pop(0)
            if _LOOKS_LIKE_OPTION.match(value) and option.name != _TAKES_OPTIONS:
                joined = f"{name}={value}" if name.startswith("--") else name + value
                context.fail(
                    f"{name} needs a value, and {value} looks like an option; if it is the value, write {joined}."
                )
            if option.name == "validate" and rest and not rest[0].startswith("-"):
                context.fail(
                    f"{rest[0]} follows --validate {value}, and would be learned. Give --validate before each file "
                    "to hold out, or a folder of them, and put the rows to learn before it."
                )
        if not option.multiple and values.setdefault(option, value) != value:
            context.fail(f"{name} is given twice, as {values[option]!r} and {value!r}; it takes one value.")


def _split(argument: str) -> tuple[str, str | None]:
    """An option's name, and any value that is joined to it."""
    if argument.startswith("--"):
        name, equals, value = argument.partition("=")
        return name, value if equals else None
    return argument[:2], argument[2:] or None
