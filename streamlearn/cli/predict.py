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


@click.command(cls=Command)
@section(
    "Models",
    option(*MODEL_IN, metavar="MODEL", required=True, help="The model, which holds every setting."),
    option(*PREDICTIONS_OUT, metavar="FILE", default="-", help="Write here; .csv, .tsv or .parquet gives a table."),
    option("--probabilities", is_flag=True, help="Give every class's probability."),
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
    if "dask" in given and is_stdout(given["predictions_out"]):
        raise SettingsError("with --dask the workers write part files, so give -p FOLDER")
    stored = shared_model(given, "model_in")
    rows, reading, path = rows_of(given, stored), given.settings(Reading), given["predictions_out"]
    pipeline, positive = for_predicting(stored, recipe_of(given), rows)
    check_names(given, rows.paths)
    presentation = Presentation(
        policy_of(given), positive, "probabilities" in given, "uncertainty" in given, given.get("explain", 0)
    )
    if "dask" in given:
        from streamlearn.cluster.predict import predict_in_shares

        predict_in_shares(dask_of(given), pipeline, rows, reading, presentation, path)
    else:
        check_results("-p", path, pipeline.model.classes)
        predict(pipeline, rows, reading, presentation, path)
