"""`streamlearn pca`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    checkpoint_options,
    column_options,
    model_options,
    run_options,
)
from streamlearn.cli.options import Command, group_section, option, options_of
from streamlearn.settings.models import (
    PcaSeed,
    PcaSettings,
)

_PLOTTED_ROWS = 10_000


@click.command(cls=Command)
@model_options()
@group_section(
    PcaSettings,
    option("--plot", metavar="FILE", help="Draw the scree and two components, by label: .png, .svg or .pdf."),
    *options_of(PcaSeed),
)
@column_options(learns=False)
@checkpoint_options
@cluster_options({"--plot": "its sample is drawn by one process; plot a part of the rows"})
@run_options
def pca(**options: Any) -> None:
    """Find the directions in which rows vary most, and print their variances and main loadings.

    It needs no label. `predict` then projects rows, keeping their tags and labels in a table.

    \b
      streamlearn pca sensors.parquet --tag id --components 0.95 --plot pca.png -f pca.model
      streamlearn predict sensors.parquet -i pca.model -p reduced.parquet
    """
    from streamlearn.cli.run import Run
    from streamlearn.jobs.observers import OnRows
    from streamlearn.jobs.pca import train_pca
    from streamlearn.models.pca.model import Pca
    from streamlearn.readers.sample import Sample
    from streamlearn.report.projection import components_table, plot_components

    given = Given(options)
    seed = given.settings(PcaSeed).seed
    sample = Sample(_PLOTTED_ROWS, seed)
    with Run(given, PcaSettings) as run:
        observers = [OnRows(sample.add)] if "plot" in given else []
        outcome = train_pca(run.pipeline(), run.training, run.runner, observers, seed)
        run.save(outcome)

    model, label = outcome.pipeline.model, outcome.pipeline.layout.schema.label
    assert isinstance(model, Pca)
    components = model.solved()[1]
    if "plot" in given:
        rows = sample.rows()[0]
        plot_components(given["plot"], components, model.project(rows, 2), rows, outcome.figures["rows"], label)
    run.report(outcome)
    if "as_json" not in given:
        run.show(components_table(components, model.column_names()))
