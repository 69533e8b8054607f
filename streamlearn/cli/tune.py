"""`streamlearn tune`"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    BY,
    MODEL_OUT,
    NAMES,
    feature_options,
    input_options,
    learning_options,
    pass_options,
    run_options,
    table_options,
)
from streamlearn.cli.options import Command, option, section
from streamlearn.cli.stdout import claim_stdout, show
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import Learning
from streamlearn.settings.values import Choice

# Any other changes how cells are read or what the loss means.
_TUNABLE = [
    *(name for name, each in (Learning.declared | Features.declared).items() if each.tunable),
    "quadratic",
    "cubic",
    "drop",
]
# Their own commas are written as + in --try.
_LISTS = ("cross", "drop")


@click.command(cls=Command)
@section(
    "Models",
    option(*MODEL_OUT, metavar="MODEL", help="Save the best model here."),
    option(
        "--try",
        "tries",
        multiple=True,
        metavar="OPTION=V1,V2",
        help="Values to try; 'none' leaves the option out. Each value of drop takes a read of its own.",
    ),
    option("--search", values=Choice(["crosses"]), help="Find up to 8 crosses worth having, in 3 reads of the data."),
    BY,
    NAMES,
)
@input_options
@table_options()
@feature_options()
@learning_options()
@pass_options
@run_options
def tune(**options: Any) -> None:
    """Train every combination of the values tried over one read of the data, and rank them by their loss.

    \b
      streamlearn tune clicks.vw -f best.model --try model=linear,fm --try l2=0,1e-6 --try q=none,ua
      streamlearn tune clicks.csv --label click -f best.model --search crosses
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.backtest import Backtest
    from streamlearn.jobs.judging.slices import Slicer
    from streamlearn.jobs.search.crosses import search_crosses
    from streamlearn.jobs.tune import Variant, tune
    from streamlearn.report.trials import search_text, slices_table, trials_table

    given = Given(options)
    if "tries" not in given and "search" not in given:
        raise click.UsageError("tune needs --try OPTION=V1,V2 or --search crosses.")
    if claim_stdout(Given({"model_out": given.get("model_out")})):
        raise click.UsageError("the table goes to stdout, so -f can't.")
    grid: dict[str, dict[str, Variant]] = {}
    for name, written, tried in _values_tried(given.get("tries", ())):
        grid.setdefault(name, {})[written] = Variant._make(map(tried.settings, (Schema, Features, Learning)))
    job = search_crosses if "search" in given else tune
    _warn_once()
    with Run(given, Learning) as run:
        training = run.training
        if "by" in given:
            training = training._replace(backtest=lambda layout: Backtest(Slicer(given["by"], layout, training.rows)))
        outcome = job(run.recipe, grid, training, run.runner, run.files, names="names" in given)
        run.save(outcome)
    run.report(outcome)
    if "as_json" not in given:
        show(trials_table(outcome.figures["trials"]) + "\n")
        if "by" in given:
            show("\n" + slices_table(outcome.figures["trials"], given["by"]) + "\n")
        if "search" in given:
            show("\n" + search_text(outcome.figures["candidates"], outcome.figures["crosses"]) + "\n")


def _warn_once() -> None:
    """Keep each read of the input from repeating the warnings of the one before."""
    warned: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        is_repeated = record.getMessage() in warned
        warned.add(record.getMessage())
        return not is_repeated

    for handler in logging.getLogger("streamlearn").handlers:
        handler.addFilter(is_new)


def _values_tried(tries: Sequence[str]) -> Iterator[tuple[str, str, Given]]:
    """For each value: its option's name, its text, and what that option makes of it."""
    context = click.get_current_context()
    tunable = [each for each in context.command.params if each.name in _TUNABLE]
    options = {spelling.lstrip("-"): each for each in tunable for spelling in each.opts}
    for text in tries:
        spelling, _, values = text.lstrip("-").partition("=")
        if spelling not in options or not values:
            raise click.UsageError(f"--try takes OPTION=V1,V2,... where OPTION is one of: {', '.join(_TUNABLE)}.")
        parameter = options[spelling]
        name = str(parameter.name)
        for written in values.split(","):
            argument = written.replace("+", ",") if name in _LISTS else written
            parsed = None
            if written != "none":
                parsed = parameter.process_value(context, [argument] if parameter.multiple else argument)
            yield name, written, Given({name: parsed})
