"""`streamlearn tsne`"""

import os
from typing import Any

import click

from streamlearn.cli.dense import NO_STANDARDIZE, column_options
from streamlearn.cli.groups import AS_JSON, PREDICTIONS_OUT, QUIET, seed_option
from streamlearn.cli.options import Command, Integer, Number, given, option, section
from streamlearn.cli.stdout import claim_stdout, show_json


@click.command(cls=Command)
@section(
    "Output",
    option(*PREDICTIONS_OUT, metavar="FILE", help="Write the coordinates here; .csv, .tsv or .parquet gives a table."),
    option("--plot", metavar="FILE", help="Draw the map, by label: .png, .svg or .pdf."),
)
@section(
    "Map",
    option("--sample", type=Integer(1, 2**40), metavar="N", help="Fit at most N rows (default 10000)."),
    option("--place-rest", is_flag=True, help="Place the other rows in the map too."),
    option("--perplexity", type=Number(), metavar="P", help="Neighbors that count (default 30)."),
    option("--iterations", type=Integer(1), metavar="N", help="Steps in all (default 750)."),
    option("-l", "--learning-rate", type=Number(positive=True), help="By default it follows the number of rows."),
    seed_option("For the sample and the start."),
    NO_STANDARDIZE,
)
@column_options(learns=False)
@section("Run", AS_JSON, QUIET)
def tsne(
    inputs: tuple[str, ...], data: tuple[str, ...], predictions_out: str | None, as_json: bool, **options: Any
) -> None:
    """Lay rows out so that similar ones are close. The sizes of clusters and the gaps between them mean little.

    \b
      streamlearn tsne digits.csv --label digit --plot map.png
      streamlearn tsne items.parquet --tag id --sample 20000 --place-rest -p map.parquet
    """
    from streamlearn.jobs.tsne import tsne

    # Threads that spin while they wait make a busy machine several times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    claim_stdout(as_json, p=predictions_out)
    if predictions_out is None and options["plot"] is None and not as_json:
        predictions_out = "-"
    figures = tsne(data + inputs, given(options), predictions_out)
    if as_json:
        show_json(figures)
