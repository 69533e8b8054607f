"""Options in sections that `--help` shows apart, most of them made from settings."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import click

from streamlearn.cli.misreadings import refuse_misreadings
from streamlearn.cli.vw_options import advice
from streamlearn.settings.base import Setting, Settings, flag
from streamlearn.settings.values import Switch, Values

Decorator: TypeAlias = Callable[[Any], Any]
# An option's names, and its attributes for click.
Declared: TypeAlias = tuple[tuple[str, ...], dict[str, Any]]


class _Option(click.Option):
    """Belongs to a section of the help. Its `aliases` and the spellings with `_` work, but aren't listed."""

    def __init__(self, names: list[str], section: str, aliases: tuple[str, ...] = (), **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.section, self._listed = section, self.opts
        spelled = [*self.opts, *aliases]
        underscored = ["--" + name[2:].replace("-", "_") for name in spelled if name.startswith("--")]
        self.opts = list(dict.fromkeys(spelled + underscored))

    @property
    def suggested(self) -> list[str]:
        """The names to offer for a misspelt option."""
        return [] if self.hidden else [name for name in self._listed if name.startswith("--")]

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        accepted, self.opts = self.opts, self._listed
        try:
            return super().get_help_record(ctx)
        finally:
            self.opts = accepted

    def get_error_hint(self, ctx: click.Context | None) -> str:
        return " / ".join(f"'{name}'" for name in self._listed)


class Command(click.Command):
    """A command whose help has sections, and which refuses a line that click would misread."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        refuse_misreadings(self.params, args, ctx)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            of_vw = advice(error.option_name)
            if of_vw:
                raise click.UsageError(of_vw, ctx) from None
            listed = [name for each in self.params if isinstance(each, _Option) for name in each.suggested]
            raise click.NoSuchOption(error.option_name, possibilities=listed, ctx=ctx) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            record = isinstance(parameter, click.Option) and parameter.get_help_record(ctx)
            if record:
                sections.setdefault(getattr(parameter, "section", "Run"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def section(title: str, *options: Declared, hidden: bool = False) -> Decorator:
    """A decorator that adds options under a title of the help."""

    def decorate(function: Any) -> Any:
        for names, attributes in reversed(options):
            function = click.option(*names, cls=_Option, section=title, **{"hidden": hidden, **attributes})(function)
        return function

    return decorate


def stacked(*decorators: Decorator) -> Decorator:
    """One decorator for several, in the order of the help."""
    return lambda function: functools.reduce(lambda inner, each: each(inner), reversed(decorators), function)


def option(*names: str, values: Values | None = None, **attributes: Any) -> Declared:
    """An option. With `values`, the command gets what they parse its text to, or None if it isn't given."""
    if values is None:
        return names, attributes
    if isinstance(values, Switch):
        return names, attributes | {"is_flag": True}

    def parse(context: click.Context, parameter: click.Parameter, written: Any) -> Any:
        if written in (None, ()):
            return None
        try:
            return functools.reduce(operator.add, map(values.parse, written if values.repeats else [written]))
        except ValueError as error:
            raise click.BadParameter(f"{error}.") from None

    return names, {"metavar": values.metavar, "multiple": values.repeats, "callback": parse} | attributes


def option_of(name: str, setting: Setting, **changes: Any) -> Declared:
    """The option that gives a setting."""
    names = [setting.letter, flag(name)] if setting.letter else [flag(name)]
    attributes = {"help": setting.help, "aliases": setting.aliases}
    if setting.metavar:
        attributes["metavar"] = setting.metavar
    return option(*names, values=setting.values, **attributes | changes)


def options_of(group: type[Settings], title: str | None = None) -> list[Declared]:
    """The options of a group's settings that belong under a title, which by default is the group's own."""
    settings = group.with_options()
    return [option_of(name, each) for name, each in settings.items() if each.section == (title or group.section)]


def group_section(group: type[Settings], *more: Declared, hidden: bool = False) -> Decorator:
    """A group's own section, with some more options after its settings."""
    return section(group.section, *options_of(group), *more, hidden=hidden)
