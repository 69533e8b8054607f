"""Options in sections that `--help` shows apart, and the settings that they stand for."""

import itertools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import click

from streamlearn.cli.misreadings import refuse_misreadings
from streamlearn.cli.vw_options import counterpart

Function = TypeVar("Function", bound=Callable[..., Any])
Decorator = Callable[[Function], Function]
Declared = tuple[tuple[str, ...], dict[str, Any]]


class _Option(click.Option):
    """Belongs to a section of the help. Its `aliases` and the spellings with `_` work, but aren't listed."""

    def __init__(self, names: list[str], section: str, aliases: tuple[str, ...] = (), **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.section, self._listed = section, self.opts
        spelled = [*self.opts, *aliases]
        self.opts = list(
            dict.fromkeys(spelled + ["--" + name[2:].replace("-", "_") for name in spelled if name[1] == "-"])
        )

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

    def get_help_extra(self, ctx: click.Context) -> Any:
        """Ranges are left to the error messages."""
        return {name: text for name, text in super().get_help_extra(ctx).items() if name != "range"}

    def get_error_hint(self, ctx: click.Context | None) -> str:
        return " / ".join(f"'{name}'" for name in self._listed)


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        refuse_misreadings(self.params, args, ctx)
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if instead := counterpart(error.option_name):
                raise click.UsageError(f"in place of VW's {error.option_name}, use {instead}.", ctx) from None
            listed = [name for each in self.params if isinstance(each, _Option) for name in each.suggested]
            raise click.NoSuchOption(error.option_name, possibilities=listed, ctx=ctx) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Run"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


class Integer(click.IntRange):
    """Click's own calls a bad value "not a valid integer range"."""

    name = "integer"


class Number(click.FloatRange):
    """Within a range that a float32 holds. Click's own range lets NaN through."""

    name = "number"

    def __init__(self, *, positive: bool = False, most: float = 1e30, below: bool = False) -> None:
        super().__init__(0, most, min_open=positive, max_open=below)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("it is not a number.", param, ctx)
        return number


def section(title: str, *options: Declared, hidden: bool = False) -> Decorator[Any]:
    """A decorator that adds options made by `option`."""

    def decorate(function: Function) -> Function:
        for names, attributes in reversed(options):
            function = click.option(*names, cls=_Option, section=title, **{"hidden": hidden, **attributes})(function)
        return function

    return decorate


def option(*names: str, **attributes: Any) -> Declared:
    return names, attributes


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, by the names of their settings. The rest come from the model or the defaults."""
    chosen = {
        name: value for name, value in options.items() if value is not None and value is not False and value != ()
    }
    for name in ("sgd", "ftrl"):
        if chosen.pop(name, False) and chosen.setdefault("optimizer", name) != name:
            raise click.UsageError(f"--{name} conflicts with --optimizer {chosen['optimizer']}.")
    if chosen.pop("vw_link", None) and chosen.setdefault("loss", "logistic") != "logistic":
        raise click.UsageError("--link logistic is only for --loss logistic.")
    terms = list(itertools.chain(*(chosen.pop(name, ()) for name in ("quadratic", "cubic", "interactions"))))
    joined = {name: "".join(chosen[name]) for name in ("ignore", "keep", "ignore_linear") if name in chosen}
    return chosen | joined | ({"interactions": terms} if terms else {})
