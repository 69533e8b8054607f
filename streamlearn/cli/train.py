"""`streamlearn train`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    ALLOW_LEARNED,
    BY,
    NAMES,
    PREDICTIONS_OUT,
    REPORT,
    checkpoint_options,
    feature_options,
    input_options,
    learning_options,
    model_options,
    pass_options,
    run_options,
    table_options,
)
from streamlearn.cli.options import Command, option, options_of, section
from streamlearn.settings.learning import Continuing

_NOT_ON_A_CLUSTER = {
    "-p": "no one model sees every row in order; use predict afterwards",
    "--plot": "no one model sees every row in order; --json lists the rounds",
    "--shuffle": "each worker reads its own rows; shuffle the files beforehand",
    "--cache": "the workers read the input itself",
    "--validate": "run one pass at a time with -i and --relearn, and evaluate each",
    "--early-terminate": "it needs --validate",
}


@click.command(cls=Command)
@model_options(
    option(*PREDICTIONS_OUT, metavar="FILE", help="Write each row's prediction from before it is learned."),
    option("--plot", metavar="FILE", help="Draw the learning curve: .png, .svg or .pdf."),
    NAMES,
    *options_of(Continuing),
)
@section(
    "Judging each row before it is learned",
    option("--require", multiple=True, metavar="TEST", help="Save only if this holds: 'normalized_entropy<0.95'."),
    BY,
    option(
        "--baseline", metavar="MODEL", help="Compare with this model. For --require, the default is -i before the run."
    ),
    REPORT,
    ALLOW_LEARNED,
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
@run_options
def train(**options: Any) -> None:
    """Train a linear model, a factorization machine or a deep model online, on files, folders, URLs or stdin.

    \b
      zcat clicks.vw.gz | streamlearn train -f clicks.model
      streamlearn train logs/ --label click --tag id -f clicks.model
      streamlearn train logs/ -i live -f live --skip-learned --require 'normalized_entropy<0.95'
    """
    from streamlearn.cli.training import train_as_given

    train_as_given(Given(options))
