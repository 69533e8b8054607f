"""`streamlearn knn`"""

from typing import Any

import click

from streamlearn.cli.dense import NO_STANDARDIZE, column_options
from streamlearn.cli.groups import AS_JSON, QUIET, model_options
from streamlearn.cli.keeping import checkpoint_options
from streamlearn.cli.options import Command, Integer, given, option, section
from streamlearn.cli.stdout import claim_stdout, show_json


@click.command(cls=Command)
@model_options()
@section(
    "Neighbors",
    option("--neighbors", type=Integer(1), metavar="K", help="How many rows vote (default 5)."),
    option("--distance", type=click.Choice(["l1", "l2"]), help="Manhattan or Euclidean (default l2)."),
    NO_STANDARDIZE,
    option("--regression", is_flag=True, help="The label is a number: predict the neighbors' mean."),
    option("--approximate", is_flag=True, help="Search a graph, which is slow to build and quick to ask."),
    option("--validate", multiple=True, metavar="INPUT", help="Choose K, from 1 to 50, on these rows."),
)
@column_options(learns=True)
@checkpoint_options
@section("Run", AS_JSON, QUIET)
def knn(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_in: str | None,
    model_out: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Keep labelled rows, so that `predict` gives each new row the vote of its nearest ones. They may exceed memory.

    \b
      streamlearn knn digits.csv --label digit --validate more.csv -f digits.model
      streamlearn knn sales.parquet --label price --regression --neighbors 10 -f price.model
    """
    from streamlearn.jobs.neighbors import train_neighbors

    claim_stdout(as_json, f=model_out)
    summary = train_neighbors(data + inputs, given(options), model_in, model_out)
    if as_json:
        show_json(summary)
