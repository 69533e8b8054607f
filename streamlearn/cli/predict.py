"""`streamlearn predict`"""

from typing import Any

import click

from streamlearn.cli.options import (
    MODEL_IN,
    PREDICTIONS_OUT,
    QUIET,
    Command,
    feature_options,
    given,
    input_options,
    learning_options,
    option,
    section,
    table_options,
)


@click.command(cls=Command, short_help="Print a model's prediction for each row.")
@section(
    "Models",
    option(*MODEL_IN, metavar="MODEL", required=True, help="The model, which holds every setting."),
    option(*PREDICTIONS_OUT, metavar="FILE", default="-", help="Write here; .csv or .parquet gives a table."),
)
@input_options
@table_options(hidden=True)
@feature_options(hidden=True)
@learning_options(hidden=True)
@section("Run", option("-t", "--testonly", is_flag=True, expose_value=False, hidden=True), QUIET)
def predict(
    inputs: tuple[str, ...], data: tuple[str, ...], model_in: str, predictions_out: str, **options: Any
) -> None:
    """Print a line for each row: the probability of the positive class, then the row's tag if it has one.

    Lines that arrive on a pipe are answered at once. A skipped row gives 'nan'.

    \b
      streamlearn predict new.vw -i clicks.model -p scores.txt
    """
    from streamlearn.jobs.predict import predict

    predict(data + inputs, given(options), model_in, predictions_out)
