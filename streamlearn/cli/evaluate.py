"""`streamlearn evaluate`"""

import math
from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    ALLOW_LEARNED,
    BY,
    MODEL_IN,
    REPORT,
    feature_options,
    input_options,
    run_options,
    table_options,
)
from streamlearn.cli.options import Command, option, option_of, section
from streamlearn.cli.predict import COSTS, REJECT, THRESHOLD_HELP
from streamlearn.cli.stdout import show, show_json
from streamlearn.settings.learning import Learning
from streamlearn.settings.lists import LOSS_SHAPES, LOSSES, listed
from streamlearn.settings.values import Choice

_FILE_ONLY = ("prediction_column", "link")
_NOT_ON_A_CLUSTER = {
    "--predictions": "a worker can't tell which predictions belong to its rows; give -i MODEL",
    "--group": "a group's rows would be spread over the workers; one process takes any number of groups",
    "--importance": "it rests on one sample of all the rows, which one process has to draw",
}


def _finite(context: click.Context, parameter: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter("it takes a finite number.")
    return number


@click.command(cls=Command)
@section(
    "What to judge",
    option(*MODEL_IN, metavar="MODEL", help="A model, which holds every setting."),
    option(
        "--predictions",
        "predictions_in",
        metavar="FILE",
        help="In place of a model, a prediction for each row, as lines or a table.",
    ),
    option("--prediction-column", metavar="COLUMN", help="The table's column (default 'prediction')."),
    option(
        "--loss",
        aliases=("--loss-function",),
        values=Choice(LOSSES),
        metavar="NAME",
        help=f"{listed(LOSSES)}. By default the predictions show which.",
    ),
    *(option_of(name, Learning.declared[name]) for name in LOSS_SHAPES),
    option("--link", values=Choice(["logistic"]), metavar="logistic", help="The predictions are log-odds."),
    option("--baseline", metavar="MODEL", help="Compare with this model, on the same rows."),
)
@section(
    "Results",
    BY,
    option(
        "--group", metavar="NAME", help="Give the AUC and NDCG within each value of a column, a namespace or 'tag'."
    ),
    option("--importance", is_flag=True, help="Give the loss that each column or namespace saves."),
    REPORT,
    option("--require", multiple=True, metavar="TEST", help="Exit with 1 unless this holds, such as 'auc>=0.75'."),
    ALLOW_LEARNED,
)
@section(
    "Decisions", COSTS, option("--threshold", type=float, callback=_finite, metavar="P", help=THRESHOLD_HELP), REJECT
)
@input_options
@table_options()
@feature_options(hidden=True)
@cluster_options(_NOT_ON_A_CLUSTER)
@run_options
def evaluate(**options: Any) -> None:
    """Print how good the predictions for labelled rows are, in one pass and bounded memory.

    \b
      streamlearn evaluate test.vw -i clicks.model --report report.html
      streamlearn evaluate test.csv --label click --predictions scores.txt --by site
      streamlearn evaluate test.vw -i new.model --baseline old.model --require 'auc>=baseline.auc'
    """
    given = Given(options)
    if ("model_in" in given) == ("predictions_in" in given):
        raise click.UsageError("give either -i MODEL or --predictions FILE.")
    if "model_in" in given and given.keys() & _FILE_ONLY:
        raise click.UsageError("--prediction-column and --link describe --predictions, not a model.")
    if "predictions_in" in given and "importance" in given:
        raise click.UsageError("--importance scores changed rows, so it needs -i MODEL, not --predictions.")

    from streamlearn.cli.evaluation import evaluate_as_given
    from streamlearn.metrics.requirements import unmet_error
    from streamlearn.report.evaluation_text import evaluation_text

    summary = evaluate_as_given(given)
    if "as_json" in given:
        show_json(summary)
    else:
        show(evaluation_text(summary, given.get("by")) + "\n")
    unmet = unmet_error(summary.get("requirements", ()))
    if unmet:
        raise unmet
