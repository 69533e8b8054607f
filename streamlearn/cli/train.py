"""`streamlearn train`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.groups import (
    AS_JSON,
    PREDICTIONS_OUT,
    QUIET,
    feature_options,
    input_options,
    learning_options,
    model_options,
    pass_options,
    table_options,
)
from streamlearn.cli.keeping import NAMES, checkpoint_options
from streamlearn.cli.options import Command, given, option, section
from streamlearn.cli.stdout import claim_stdout, show_json

_NOT_ON_A_CLUSTER = {
    "-p": "no one model sees every row in order; use predict afterwards",
    "--plot": "no one model sees every row in order; --json lists the rounds",
    "--shuffle": "each worker reads its own rows; shuffle the files beforehand",
    "--cache": "the workers read the input itself",
    "--validate": "run one pass at a time with -i, and evaluate each",
    "--early-terminate": "it needs --validate",
}


@click.command(cls=Command)
@model_options(
    option(*PREDICTIONS_OUT, metavar="FILE", help="Write each row's prediction from before it is learned."),
    option("--plot", metavar="FILE", help="Draw the learning curve: .png, .svg or .pdf."),
    NAMES,
)
@input_options
@table_options()
@feature_options()
@learning_options()
@pass_options
@checkpoint_options
@cluster_options(
    _NOT_ON_A_CLUSTER, workers="Copies of the model that learn at once (default 4), and processes for 'local'."
)
@section("Run", AS_JSON, QUIET)
def train(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_in: str | None,
    model_out: str | None,
    predictions_out: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a linear model or a factorization machine online, on files, folders or stdin, plain or compressed.

    \b
      zcat clicks.vw.gz | streamlearn train -f clicks.model
      streamlearn train logs/ --label click --tag id -f clicks.model
      streamlearn train today/ -i clicks.model -f clicks.model
    """
    from streamlearn.jobs.train import train

    claim_stdout(as_json, f=model_out, p=predictions_out)
    summary = train(data + inputs, given(options), model_in, model_out, predictions_out)
    if as_json:
        show_json(summary)
