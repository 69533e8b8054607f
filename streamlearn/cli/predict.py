"""`streamlearn predict`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    MODEL_IN,
    PREDICTIONS_OUT,
    QUIET,
    feature_options,
    input_options,
    learning_options,
    table_options,
)
from streamlearn.cli.options import Command, option, section
from streamlearn.errors import SettingsError
from streamlearn.settings.input import Reading
from streamlearn.settings.values import Integer, Number

COSTS = option("--costs", metavar="FILE", help="Choose the class of least expected cost, from this CSV matrix.")
REJECT = option("--reject", values=Number(most=1), metavar="P", help="Abstain when no class has a probability of P.")
THRESHOLD_HELP = "Choose the positive class when its probability is P or more."
_SHOWN_IN_PREDICTIONS = {"probabilities", "top", "uncertainty", "explain", "costs", "threshold", "reject"}


@click.command(cls=Command)
@section(
    "Models",
    option(*MODEL_IN, metavar="MODEL", required=True, help="The model, which holds every setting."),
    option(*PREDICTIONS_OUT, metavar="FILE", help="Write here, not to stdout; .csv or .parquet gives a table."),
    option("-r", "--raw-predictions", "raw_out", metavar="FILE", help="Write the scores before the link here."),
    option("--probabilities", is_flag=True, help="Give every class's probability."),
    option("--top", values=Integer(1, 10**9), metavar="K", help="Give the K likeliest classes and probabilities."),
    option("--uncertainty", is_flag=True, help="Add the standard deviation of each row's score."),
    option("--explain", values=Integer(1, 10**9), metavar="N", help="Add each row's N largest contributions, by name."),
)
@section("Decisions", COSTS, option("--threshold", values=Number(most=1), metavar="P", help=THRESHOLD_HELP), REJECT)
@input_options
@table_options(hidden=True)
@feature_options(hidden=True)
@learning_options(hidden=True)
@cluster_options()
@section("Run", option("-t", "--testonly", is_flag=True, expose_value=False, hidden=True), QUIET)
def predict(**options: Any) -> None:
    """Print a line for each row: the positive class's probability, the class or the number; then any tag.

    Lines that arrive on a pipe are answered at once. A skipped row gives 'nan'.

    \b
      streamlearn predict new.vw -i clicks.model -p scores.txt
      streamlearn predict new.vw -i clicks.model --threshold 0.2
    """
    from streamlearn.cli.inputs import dask_of, policy_of, recipe_of, rows_of, shared_model
    from streamlearn.cli.outputs import check_endings, check_names, check_results
    from streamlearn.files.outputs import is_stdout
    from streamlearn.jobs.predict import Presentation, for_predicting, predict

    given = Given(options)
    check_endings(given)
    raw_path = given.get("raw_out")
    is_only_raw = raw_path and not given.keys() & _SHOWN_IN_PREDICTIONS
    path = given.get("predictions_out", "" if is_only_raw else "-")
    if path and raw_path and is_stdout(path) and is_stdout(raw_path):
        raise SettingsError("the predictions and -r can't both go to stdout; give one a file")
    if "dask" in given and (raw_path or is_stdout(path)):
        raise SettingsError("with --dask the workers write part files, so give -p FOLDER, and no -r")
    stored = shared_model(given, "model_in")
    rows, reading = rows_of(given, stored), given.settings(Reading)
    pipeline, positive = for_predicting(stored, recipe_of(given), rows)
    check_names(given, rows.paths)
    presentation = Presentation(
        policy_of(given),
        positive,
        probabilities="probabilities" in given,
        uncertainty="uncertainty" in given,
        reasons=given.get("explain", 0),
        top=given.get("top", 0),
    )
    if "dask" in given:
        from streamlearn.cluster.predict import predict_in_shares

        predict_in_shares(dask_of(given), pipeline, rows, reading, presentation, path)
        return
    for flag, written in (("-p", path), ("-r", raw_path)):
        if written:
            check_results(flag, written, pipeline.model.classes)
    predict(pipeline, rows, reading, presentation, path, raw_path)
