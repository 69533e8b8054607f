"""`streamlearn tsne`"""

import contextlib
import os
from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    PREDICTIONS_OUT,
    column_options,
    run_options,
)
from streamlearn.cli.options import Command, group_section, option, section
from streamlearn.cli.stdout import claim_stdout, show_json
from streamlearn.errors import SettingsError
from streamlearn.settings.input import Reading
from streamlearn.settings.models import (
    PcaSettings,
    TsneSettings,
)


@click.command(cls=Command)
@section(
    "Output",
    option(*PREDICTIONS_OUT, metavar="FILE", help="Write the coordinates here; .csv, .tsv or .parquet gives a table."),
    option("--plot", metavar="FILE", help="Draw the map, by label: .png, .svg or .pdf."),
)
@group_section(TsneSettings)
@column_options(learns=False)
@run_options
def tsne(**options: Any) -> None:
    """Lay rows out so that similar ones are close. The sizes of clusters and the gaps between them mean little.

    \b
      streamlearn tsne digits.csv --label digit --plot map.png
      streamlearn tsne items.parquet --tag id --sample 20000 --place-rest -p map.parquet
    """
    from streamlearn.cli.inputs import recipe_of, rows_of
    from streamlearn.cli.outputs import check_endings, check_names, check_results
    from streamlearn.jobs.tsne import blank_map, tsne
    from streamlearn.report.predictions import open_predictions
    from streamlearn.report.projection import plot_map

    # Threads that spin while they wait make a busy machine several times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    given = Given(options)
    _settle_outputs(given)
    check_endings(given)
    recipe, rows, reading = recipe_of(given, PcaSettings), rows_of(given, None), given.settings(Reading)
    layout = recipe.blank_layout(rows)
    fitted = blank_map(given.settings(TsneSettings), reading)
    check_names(given, rows.paths)
    with contextlib.ExitStack() as files:
        write = None
        if "predictions_out" in given:
            path, schema = given["predictions_out"], layout.schema
            check_results("-p", path)
            write = files.enter_context(open_predictions(path, schema.tag_header, fitted, label=schema.label_header))
        mapped = tsne(fitted, given.settings(PcaSettings), rows.completed(layout, reading), rows, reading, write)
    if "plot" in given:
        total = mapped.figures["rows"]
        plot_map(given["plot"], mapped.points, mapped.rows, total, layout.schema.label, fitted.settings.perplexity)
    if "as_json" in given:
        show_json(mapped.figures)


def _settle_outputs(given: Given) -> None:
    """Refuse what a map can't do, and print the points if nothing else is asked for."""
    claim_stdout(given)
    if not given.keys() & {"predictions_out", "plot", "as_json"}:
        given["predictions_out"] = "-"
    if "place_rest" in given and "predictions_out" not in given:
        raise SettingsError("--place-rest needs -p FILE; a plot shows only the sample")
    if "weight" in given:
        raise SettingsError("t-SNE counts every row alike; leave the column out with --drop instead of --weight")
