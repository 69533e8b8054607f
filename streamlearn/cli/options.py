"""Options that several commands share, in groups that `--help` shows apart."""

import itertools
import logging
import math
from collections.abc import Callable
from typing import Any, TypeVar

import click

from streamlearn.features.terms import parse_letters

Function = TypeVar("Function", bound=Callable[..., Any])
Decorator = Callable[[Function], Function]


class _Option(click.Option):
    """Belongs to a section of the help. Its `aliases` and the spellings with `_` work, but aren't listed."""

    def __init__(self, names: list[str], section: str, aliases: tuple[str, ...] = (), **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.section, self._listed = section, self.opts
        spelled = [*self.opts, *aliases]
        self.opts = list(
            dict.fromkeys(spelled + ["--" + name[2:].replace("-", "_") for name in spelled if name[1] == "-"])
        )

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
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "section", "Run"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


class Number(click.FloatRange):
    """Within a range that a float32 holds. Click's own range lets NaN through."""

    name = "number"

    def __init__(self, *, positive: bool = False, most: float = 1e30) -> None:
        super().__init__(0, most, min_open=positive)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("it is not a number.", param, ctx)
        return number


def section(title: str, *options: tuple[tuple[str, ...], dict[str, Any]], hidden: bool = False) -> Decorator[Any]:
    """A decorator that adds options made by `option`."""

    def decorate(function: Function) -> Function:
        for names, attributes in reversed(options):
            function = click.option(*names, cls=_Option, section=title, **{"hidden": hidden, **attributes})(function)
        return function

    return decorate


def option(*names: str, **attributes: Any) -> tuple[tuple[str, ...], dict[str, Any]]:
    return names, attributes


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, by the names of their settings. The rest come from the model or the defaults."""
    chosen = {
        name: value for name, value in options.items() if value is not None and value is not False and value != ()
    }
    if chosen.pop("sgd", False) and chosen.setdefault("optimizer", "sgd") != "sgd":
        raise click.UsageError(f"--sgd conflicts with --optimizer {chosen['optimizer']}.")
    terms = list(itertools.chain(*(chosen.pop(name, ()) for name in ("quadratic", "cubic", "interactions"))))
    joined = {name: "".join(chosen[name]) for name in ("ignore", "keep", "ignore_linear") if name in chosen}
    return chosen | joined | ({"interactions": terms} if terms else {})


def _letters(exactly: int | None = None) -> dict[str, Any]:
    def convert(context: click.Context, parameter: click.Parameter, arguments: tuple[str, ...]) -> tuple[str, ...]:
        parsed = tuple(map(parse_letters, arguments))
        for argument, letters in zip(arguments, parsed, strict=True):
            if exactly and len(letters) != exactly:
                raise click.BadParameter(f"it takes exactly {exactly} one-byte namespace letters, not {argument!r}.")
        return parsed

    return {"multiple": True, "callback": convert, "metavar": "ABC"[:exactly] if exactly else "LETTERS"}


def _be_quiet(context: click.Context, parameter: click.Parameter, quiet: bool) -> None:
    if quiet:
        logging.getLogger("streamlearn").setLevel(logging.WARNING)


def _names(*, nested: bool = False) -> dict[str, Any]:
    """A comma-separated list. Repeating the option adds to it, or if `nested`, gives another list."""

    def convert(context: click.Context, parameter: click.Parameter, arguments: tuple[str, ...]) -> tuple[Any, ...]:
        lists = tuple(tuple(name.strip() for name in argument.split(",")) for argument in arguments)
        return lists if nested else tuple(itertools.chain(*lists))

    return {"multiple": True, "callback": convert, "metavar": "A,B" if nested else "NAMES"}


def _delimiter(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    text = "\t" if text in ("\\t", "tab") else text
    if text is not None and (len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n\0.+-'):
        raise click.BadParameter("it takes 'tab', or one ASCII character that can't be part of a number or a word.")
    return text


def table_options(*, hidden: bool = False) -> Decorator[Any]:
    """With `hidden`, only those that can differ from the model's are listed."""
    return section(
        "Tables",
        option("--label", metavar="COLUMN", help="The column to learn."),
        option("--positive", metavar="VALUE", help="The positive label, unless that is 1, true or yes."),
        option("--weight", metavar="COLUMN", help="The column of row weights."),
        option("--tag", metavar="COLUMN", hidden=False, help="An id to print with each prediction."),
        option("--drop", **_names(), help="Columns to leave out. Lists may hold globs, such as 'c*'."),
        option("--categorical", **_names(), help="Columns whose numbers are ids."),
        option("--numeric", **_names(), help="Columns whose numbers are used as they are."),
        option("--text", **_names(), help="Columns to split into words."),
        option("--no-header", is_flag=True, hidden=False, help="The columns are named 1, 2, ..."),
        option("--delimiter", callback=_delimiter, metavar="C", hidden=False, help="By default found among , ; tab |"),
        option("--decimal", type=click.Choice(".,"), hidden=False, help="The decimal mark (default '.')."),
        hidden=hidden,
    )


def input_options(function: Function) -> Function:
    add = section(
        "Input",
        option("-d", "--data", multiple=True, metavar="INPUT", help="The same as an INPUT argument."),
        option(
            "--format",
            type=click.Choice(["vw", "libsvm", "csv", "tsv", "parquet"]),
            metavar="NAME",
            help="vw, libsvm, csv, tsv or parquet. By default the file's ending, else vw.",
        ),
        option("--encoding", metavar="NAME", help="Of text input (default utf-8)."),
        option("--skip-bad", type=click.IntRange(0), metavar="N", help="Skip up to N bad rows instead of stopping."),
        option("--threads", type=click.IntRange(1, 64), metavar="N", help="Parsing threads. Results don't change."),
    )
    add(function)
    return click.argument("inputs", nargs=-1, metavar="[INPUT]...")(function)


def feature_options(*, hidden: bool = False) -> Decorator[Any]:
    return section(
        "Features",
        option(
            "-b",
            "--bits",
            aliases=("--bit-precision",),
            type=click.IntRange(1, 32),
            metavar="B",
            help="Hash into 2^B buckets (default 18).",
        ),
        option("-q", "--quadratic", **_letters(2), help="Cross the namespaces that begin with A and B; ':' is any."),
        option("--cubic", **_letters(3), help="Cross three."),
        option("--interactions", **_letters(), help="Cross two or more."),
        option("--cross", **_names(nested=True), help="Cross whole namespaces or columns."),
        option("--bin", **_names(), help="Put these namespaces' or columns' numbers in logarithmic bins."),
        option("--ngram", **_letters() | {"metavar": "N"}, help="Add runs of up to N words; 't2' is for one letter."),
        option("--skips", **_letters() | {"metavar": "K"}, help="Let those runs skip up to K words."),
        option("--ignore", **_letters(), help="Drop the namespaces that begin with any of these."),
        option("--keep", **_letters(), help="Drop all the others."),
        option("--ignore-linear", **_letters(), help="Use these only in interactions."),
        option("--hash", type=click.Choice(["strings", "all"]), help="'all' hashes names that are digits too."),
        option("--hash-seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="Seed of the hash (default 0)."),
        option("--noconstant", is_flag=True, help="No intercept."),
        hidden=hidden,
    )


def learning_options(*, hidden: bool = False) -> Decorator[Any]:
    return section(
        "Learning",
        option("--model", type=click.Choice(["linear"]), help="The kind of model."),
        option("--loss", aliases=("--loss-function",), type=click.Choice(["logistic"]), help="The loss."),
        option("--optimizer", type=click.Choice(["adagrad", "sgd"]), help="The update rule (default adagrad)."),
        option("--link", type=click.Choice(["logistic"]), expose_value=False, hidden=True),
        option("--sgd", is_flag=True, hidden=True),
        option("-l", "--learning-rate", type=Number(positive=True), help="A fixed rate. By default it tunes itself."),
        option("--l1", type=Number(), help="L1 penalty on the mean loss; try 1e-6."),
        option("--l2", type=Number(), help="L2 penalty on the mean loss; try 1e-6."),
        option("--power-t", type=Number(most=1), help="How fast sgd's rate decays (default 0.5)."),
        option("--initial-t", type=Number(positive=True), help="Rows before that decay sets in (default 1000)."),
        hidden=hidden,
    )


QUIET = option("--quiet", is_flag=True, expose_value=False, callback=_be_quiet, help="Only warnings and errors.")
MODEL_IN = ("-i", "--initial-regressor", "model_in")
PREDICTIONS_OUT = ("-p", "--predictions", "predictions_out")
