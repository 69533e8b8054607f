"""`streamlearn train`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    NAMES,
    PREDICTIONS_OUT,
    checkpoint_options,
    feature_options,
    input_options,
    learning_options,
    model_options,
    pass_options,
    run_options,
    table_options,
)
from streamlearn.cli.options import Command, option, options_of
from streamlearn.errors import SettingsError
from streamlearn.settings.learning import Continuing, Learning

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
    *options_of(Continuing),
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
      streamlearn train today/ -i clicks.model -f clicks.model
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.learn import learn

    given = Given(options)
    if "predictions_out" in given and "shuffle" in given:
        raise SettingsError("-p writes in the input's order, which --shuffle doesn't keep; use predict afterwards")
    if "predictions_out" in given and "resume" in given:
        raise SettingsError("-p can't give the rows before a checkpoint, so it can't be used with --resume")
    with Run(given, Learning) as run:
        pipeline, observers = run.pipeline(), []
        if "predictions_out" in given:
            from streamlearn.cli.outputs import check_results
            from streamlearn.jobs.observers import OnPredictions
            from streamlearn.report.predictions import open_predictions

            check_results("-p", given["predictions_out"], pipeline.model.classes)
            output = open_predictions(given["predictions_out"], pipeline.layout.schema.tag_header, pipeline.model)
            observers.append(OnPredictions(run.files.enter_context(output)))
        outcome = learn([pipeline], run.training, run.runner, observers)
        run.save(outcome)
    if "plot" in given:
        from streamlearn.jobs.online_trial import OnlineTrial
        from streamlearn.report.learning_curve import draw_learning_curve

        [trial] = outcome.trials
        assert isinstance(trial, OnlineTrial)
        draw_learning_curve(given["plot"], trial.progressive, trial.training_losses, trial.validation_losses)
    run.report(outcome)
