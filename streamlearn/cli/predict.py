"""`streamlearn predict`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.groups import (
    MODEL_IN,
    PREDICTIONS_OUT,
    QUIET,
    feature_options,
    input_options,
    learning_options,
    table_options,
)
from streamlearn.cli.options import Command, Number, given, option, section

COSTS = option("--costs", metavar="FILE", help="Choose the class of least expected cost, from this CSV matrix.")
REJECT = option("--reject", type=Number(most=1), metavar="P", help="Abstain when no class has a probability of P.")
THRESHOLD_HELP = "Choose the positive class when its probability is P or more."


@click.command(cls=Command)
@section(
    "Models",
    option(*MODEL_IN, metavar="MODEL", required=True, help="The model, which holds every setting."),
    option(*PREDICTIONS_OUT, metavar="FILE", default="-", help="Write here; .csv, .tsv or .parquet gives a table."),
    option("--probabilities", is_flag=True, help="Give every class's probability."),
)
@section("Decisions", COSTS, option("--threshold", type=Number(most=1), metavar="P", help=THRESHOLD_HELP), REJECT)
@input_options
@table_options(hidden=True)
@feature_options(hidden=True)
@learning_options(hidden=True)
@cluster_options()
@section("Run", option("-t", "--testonly", is_flag=True, expose_value=False, hidden=True), QUIET)
def predict(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_in: str,
    predictions_out: str,
    probabilities: bool,
    **options: Any,
) -> None:
    """Print a line for each row: the positive class's probability, the class or the number; then any tag.

    Lines that arrive on a pipe are answered at once. A skipped row gives 'nan'.

    \b
      streamlearn predict new.vw -i clicks.model -p scores.txt
      streamlearn predict new.vw -i clicks.model --threshold 0.2
    """
    from streamlearn.jobs.predict import predict

    if options["dask"] is not None:
        from streamlearn.cluster.predict import predict_in_shares

        predict_in_shares(data + inputs, given(options), model_in, predictions_out, probabilities=probabilities)
    else:
        predict(data + inputs, given(options), model_in, predictions_out, probabilities=probabilities)
