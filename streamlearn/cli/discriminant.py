"""`streamlearn discriminant`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    checkpoint_options,
    column_options,
    model_options,
    run_options,
    validate_option,
)
from streamlearn.cli.options import Command, group_section
from streamlearn.settings.models import (
    DiscriminantSettings,
)


@click.command(cls=Command)
@model_options()
@group_section(DiscriminantSettings, validate_option("Choose alpha and gamma on these rows."))
@column_options(learns=True)
@checkpoint_options
@cluster_options()
@run_options
def discriminant(**options: Any) -> None:
    """Classify rows of numbers by each class's mean and covariance, learned in one pass.

    \b
      streamlearn discriminant sounds.parquet --label vowel -f vowels.model
      streamlearn discriminant sounds.parquet --label vowel --validate more.csv -f vowels.model
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.classifiers import train_discriminant

    given = Given(options)
    if "validate" in given and "model_in" not in given:
        given.setdefault("kind", "rda")
    with Run(given, DiscriminantSettings) as run:
        outcome = train_discriminant(run.pipeline(), run.training, run.runner)
        run.save(outcome)
    run.report(outcome)
