"""`streamlearn nb`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    NAMES,
    checkpoint_options,
    feature_options,
    input_options,
    model_options,
    run_options,
    table_options,
)
from streamlearn.cli.options import Command, group_section
from streamlearn.settings.models import (
    BayesSettings,
)


@click.command(cls=Command)
@model_options(NAMES)
@group_section(BayesSettings)
@input_options
@table_options()
@feature_options()
@checkpoint_options
@cluster_options()
@run_options
def nb(**options: Any) -> None:
    """Train naive Bayes in one pass, for any number of classes.

    \b
      streamlearn nb mail.csv --label folder --text subject,body -f mail.model
      streamlearn nb flowers.csv --label species --kind gaussian -f flowers.model
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.classifiers import train_bayes

    with Run(Given(options), BayesSettings) as run:
        outcome = train_bayes(run.pipeline(), run.training, run.runner)
        run.save(outcome)
    run.report(outcome)
