"""The groups of options that several commands share."""

import itertools
import logging
from typing import Any

import click

from streamlearn.cli.options import Declared, Decorator, Function, Integer, Number, option, section
from streamlearn.features.terms import parse_letters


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


def table_options(*, hidden: bool = False, label: str = "The column to predict.") -> Decorator[Any]:
    """With `hidden`, only those that can differ from the model's are listed."""
    return section(
        "Tables",
        option("--label", metavar="COLUMN", help=label),
        option("--positive", metavar="VALUE", hidden=False, help="The positive label, unless that is 1, true or yes."),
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
        option("--skip-bad", type=Integer(0), metavar="N", help="Skip up to N bad rows instead of stopping."),
        option("--threads", type=Integer(1, 64), metavar="N", help="Parsing threads. Results don't change."),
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
            type=Integer(1, 32),
            metavar="B",
            help="Hash into 2^B buckets (default 18, or 20 with factors).",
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
        option("--hash-seed", type=Integer(0, 2**32 - 1), metavar="N", help="Seed of the hash (default 0)."),
        option("--noconstant", is_flag=True, help="No intercept."),
        hidden=hidden,
    )


def _batch_size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | str | None:
    return text if text in (None, "all") else Integer(1, 2**50)(text, parameter, context)


def seed_option(purpose: str) -> Declared:
    return option("--seed", aliases=("--random-seed",), type=Integer(0, 2**32 - 1), metavar="N", help=purpose)


def learning_options(*, hidden: bool = False) -> Decorator[Any]:
    def choice(*names: str) -> dict[str, Any]:
        return {
            "type": click.Choice(names),
            "metavar": "NAME",
            "help": f"{names[0]} (default), {', '.join(names[1:])}.",
        }

    return section(
        "Learning",
        option("--model", **choice("linear", "fm", "ffm")),
        option("--loss", aliases=("--loss-function",), **choice("logistic", "squared", "softmax")),
        option("--classes", **_names(), help="Softmax's classes. By default, those in the data."),
        option("--factors", type=Integer(1, 1024), metavar="K", help="For each feature (fm 8, ffm 4)."),
        option("--factor-l2", type=Number(most=10), help="Penalty on the factors of a row's features."),
        option("--optimizer", **choice("adagrad", "sgd", "momentum", "ftrl")),
        option("--link", "vw_link", type=click.Choice(["logistic"]), hidden=True),
        option("--sgd", is_flag=True, hidden=True),
        option("--ftrl", is_flag=True, hidden=True),
        option(
            "-l",
            "--learning-rate",
            aliases=("--ftrl-alpha",),
            type=Number(positive=True),
            help="A fixed rate. By default it tunes itself.",
        ),
        option("--l1", type=Number(), help="L1 penalty; try 1e-6, or 1 with ftrl."),
        option("--l2", type=Number(), help="L2 penalty; try 1e-6, or 1 with ftrl."),
        option("--power-t", type=Number(most=1), help="How fast sgd's and momentum's rate decays (default 0.5)."),
        option("--initial-t", type=Number(positive=True), help="Steps before that decay sets in (default 1000)."),
        option("--momentum", type=Number(most=1, below=True), help="The share of velocity kept (default 0.9)."),
        option("--batch-size", callback=_batch_size, metavar="N|all", help="Rows for each step (default 1)."),
        option("--negative-rate", type=Number(positive=True, most=1), help="Learn from this share of negative rows."),
        seed_option("For factors, shuffling and sampling."),
        hidden=hidden,
    )


pass_options = section(
    "Passes",
    option("--passes", type=Integer(1), metavar="N", help="Go over the rows N times (default 1)."),
    option("--shuffle", is_flag=True, help="In a new random order each time."),
    option("--cache", aliases=("--cache-file",), metavar="FILE", help="Keep the hashed rows for later runs."),
    option("--validate", multiple=True, metavar="INPUT", help="Score these rows after each pass, and keep the best."),
    option("--early-terminate", type=Integer(1), metavar="N", help="Stop after N passes with no gain (default 5)."),
)
AS_JSON = option("--json", "as_json", is_flag=True, help="Print the summary as JSON on stdout.")
MODEL_OUT = ("-f", "--final-regressor", "model_out")
QUIET = option("--quiet", is_flag=True, expose_value=False, callback=_be_quiet, help="Only warnings and errors.")
MODEL_IN = ("-i", "--initial-regressor", "model_in")
PREDICTIONS_OUT = ("-p", "--predictions", "predictions_out")


def model_options(*more: Declared) -> Decorator[Any]:
    """For a command that learns."""
    return section(
        "Models",
        option(*MODEL_OUT, metavar="MODEL", help="Save the model here."),
        option(*MODEL_IN, metavar="MODEL", help="Continue this model, with its settings."),
        *more,
    )
