"""`streamlearn knn`"""

from typing import Any

import click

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
    NeighborSettings,
)


@click.command(cls=Command)
@model_options()
@group_section(NeighborSettings, validate_option("Choose K, from 1 to 50, on these rows."))
@column_options(learns=True)
@checkpoint_options
@run_options
def knn(**options: Any) -> None:
    """Keep labelled rows, so that `predict` gives each new row the vote of its nearest ones. They may exceed memory.

    \b
      streamlearn knn digits.csv --label digit --validate more.csv -f digits.model
      streamlearn knn sales.parquet --label price --regression --neighbors 10 -f price.model
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.classifiers import train_neighbors

    given = Given(options)
    with Run(given, NeighborSettings) as run:
        outcome = train_neighbors(run.pipeline(), run.training, run.runner, chooses_k="neighbors" not in given)
        run.save(outcome)
    run.report(outcome)
