"""`streamlearn tune`"""

from typing import Any

import click

from streamlearn.cli.groups import (
    AS_JSON,
    MODEL_OUT,
    QUIET,
    feature_options,
    input_options,
    learning_options,
    pass_options,
    table_options,
)
from streamlearn.cli.keeping import NAMES
from streamlearn.cli.options import Command, given, option, section
from streamlearn.cli.stdout import claim_stdout, show, show_json

# The others change how rows are read or what the loss means, so one read can't serve them, or one ranking.
_TUNABLE = (
    *("model", "factors", "factor_l2", "optimizer", "learning_rate", "l1", "l2", "power_t", "initial_t", "momentum"),
    *("batch_size", "negative_rate", "bits", "quadratic", "cubic", "interactions", "cross", "ngram", "skips"),
    *("ignore", "keep", "ignore_linear"),
)


def _grid(context: click.Context, tries: tuple[str, ...]) -> dict[str, dict[str, dict[str, Any]]]:
    """Each value is parsed by the option that it is for."""
    options = {name.lstrip("-"): each for each in context.command.params if each.name in _TUNABLE for name in each.opts}
    grid: dict[str, dict[str, dict[str, Any]]] = {}
    for text in tries:
        name, _, values = text.lstrip("-").partition("=")
        if name not in options or not values:
            raise click.UsageError(f"--try takes OPTION=V1,V2,... where OPTION is one of: {', '.join(_TUNABLE)}.")
        parameter = options[name]
        for value in values.split(","):
            argument = value.replace("+", ",") if parameter.name == "cross" else value
            parsed = (
                None
                if value == "none"
                else parameter.process_value(context, [argument] if parameter.multiple else argument)
            )
            grid.setdefault(str(parameter.name), {})[value] = given({str(parameter.name): parsed})
    return grid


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
@section("Run", AS_JSON, QUIET)
def tune(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_out: str | None,
    tries: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Train every combination of the values tried over one read of the data, and rank them by their loss.

    \b
      streamlearn tune clicks.vw -f best.model --try model=linear,fm --try l2=0,1e-6 --try q=none,ua
    """
    from streamlearn.jobs.tune import tune
    from streamlearn.report.trials import trials_table

    if claim_stdout(False, f=model_out):
        raise click.UsageError("the table goes to stdout, so -f can't.")
    result = tune(data + inputs, given(options), _grid(click.get_current_context(), tries), model_out)
    if as_json:
        show_json(result)
    else:
        show(trials_table(result["trials"]) + "\n")
