"""`streamlearn tune`"""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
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
from streamlearn.settings.input import Features
from streamlearn.settings.learning import Learning

# Any other changes how rows are read or what the loss means, so one read couldn't serve it, or one ranking.
_TUNABLE = [
    *(name for name, each in (Learning.declared | Features.declared).items() if each.tunable),
    "quadratic",
    "cubic",
]


@click.command(cls=Command)
@section(
    "Models",
    option(*MODEL_OUT, metavar="MODEL", help="Save the best model here."),
    option(
        "--try",
        "tries",
        multiple=True,
        required=True,
        metavar="OPTION=V1,V2",
        help="Values to try; 'none' leaves the option out.",
    ),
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
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.tune import Variant, tune
    from streamlearn.report.trials import trials_table

    given = Given(options)
    if claim_stdout(Given({"model_out": given.get("model_out")})):
        raise click.UsageError("the table goes to stdout, so -f can't.")
    grid: dict[str, dict[str, Variant]] = {}
    for name, written, tried in _values_tried(given["tries"]):
        grid.setdefault(name, {})[written] = Variant(tried.settings(Features), tried.settings(Learning))
    with Run(given, Learning) as run:
        outcome = tune(run.recipe, grid, run.training, run.runner, names="names" in given)
        run.save(outcome)
    run.report(outcome)
    if "as_json" not in given:
        show(trials_table(outcome.figures["trials"]) + "\n")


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
            argument = written.replace("+", ",") if name == "cross" else written
            parsed = None
            if written != "none":
                parsed = parameter.process_value(context, [argument] if parameter.multiple else argument)
            yield name, written, Given({name: parsed})
