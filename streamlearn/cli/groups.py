"""The sections of options that several commands share."""

import logging
from typing import Any

import click

from streamlearn.cli.options import Declared, Decorator, group_section, option, option_of, options_of, section, stacked
from streamlearn.settings.input import Features, Reading, Schema
from streamlearn.settings.learning import Checkpointing, Learning, Naming, Plan, Repeating
from streamlearn.settings.values import Choice, Each, Letters


class _Term(Letters):
    def __init__(self, length: int) -> None:
        self.length, self.metavar = length, "ABC"[:length]

    def parse(self, written: Any) -> Any:
        letters = super().parse(written)
        if len(letters) != self.length:
            raise ValueError(f"it takes exactly {self.length} one-byte namespace letters, not {written!r}")
        return letters


def _be_quiet(context: click.Context, parameter: click.Parameter, quiet: bool) -> None:
    if quiet:
        logging.getLogger("streamlearn").setLevel(logging.WARNING)


def _as_one_list(context: click.Context, parameter: click.Parameter, lists: tuple[str, ...]) -> str | None:
    return ",".join(lists) if lists else None


BY = option(
    "--by",
    multiple=True,
    callback=_as_one_list,
    metavar="NAMES",
    help="Give the figures for each value of these columns or namespaces. A time is cut by day, or by NAME:hour.",
)
ALLOW_LEARNED = option("--allow-learned", is_flag=True, help="Let --require pass on rows that were learned before.")
REPORT = option("--report", metavar="FILE.html", help="Write a page with the verdict, the figures and their charts.")
AS_JSON = option("--json", "as_json", is_flag=True, help="Print the summary as JSON on stdout.")
QUIET = option("--quiet", is_flag=True, expose_value=False, callback=_be_quiet, help="Only warnings and errors.")
[NAMES] = options_of(Naming)
MODEL_OUT = ("-f", "--final-regressor", "model_out")
MODEL_IN = ("-i", "--initial-regressor", "model_in")
PREDICTIONS_OUT = ("-p", "--predictions", "predictions_out")

input_options = stacked(
    click.argument("inputs", nargs=-1, metavar="[INPUT]..."),
    section(
        "Input",
        option("-d", "--data", multiple=True, metavar="INPUT", help="The same as an INPUT argument."),
        *options_of(Schema, "Input"),
        *options_of(Reading),
    ),
)
pass_options = group_section(Plan)
checkpoint_options = group_section(Checkpointing)
run_options = section("Run", AS_JSON, QUIET)


def model_options(*more: Declared) -> Decorator:
    """For a command that learns."""
    return section(
        "Models",
        option(*MODEL_OUT, metavar="MODEL", help="Save the model here."),
        option(*MODEL_IN, metavar="MODEL", help="Continue this model, with its settings."),
        *options_of(Repeating),
        *more,
    )


def table_options(*, hidden: bool = False, label: str | None = None) -> Decorator:
    """With `hidden`, only those that can differ from the model's are listed. `label` is another help for --label."""
    options = []
    for name, setting in Schema.with_options().items():
        if setting.section == Schema.section:
            is_hidden = hidden and not setting.per_run and name != "positive"
            text = label if label and name == "label" else setting.help
            options.append(option_of(name, setting, hidden=is_hidden, help=text))
    return section(Schema.section, *options)


def feature_options(*, hidden: bool = False) -> Decorator:
    """-b, and the options that choose and cross features."""
    return section(
        Features.section,
        *options_of(Learning, Features.section),
        option(
            "-q", "--quadratic", values=Each(_Term(2)), help="Cross the namespaces that begin with A and B; ':' is any."
        ),
        option("--cubic", values=Each(_Term(3)), help="Like -q, for three namespaces."),
        *options_of(Features),
        hidden=hidden,
    )


def learning_options(*, hidden: bool = False) -> Decorator:
    """The settings of an online model, with Vowpal Wabbit's shorthands for some."""
    return group_section(
        Learning,
        option("--link", "vw_link", values=Choice(["logistic"]), hidden=True),
        option("--sgd", is_flag=True, hidden=True),
        option("--ftrl", is_flag=True, hidden=True),
        hidden=hidden,
    )


def column_options(*, learns: bool) -> Decorator:
    """For a model over named columns. The options for features work, but few runs need them."""
    label = None if learns else "A column to keep out of the features, and to show."
    return stacked(input_options, table_options(label=label), feature_options(hidden=True))


def validate_option(purpose: str) -> Declared:
    """--validate, for a model that has no passes."""
    return option_of("validate", Plan.declared["validate"], help=purpose)
