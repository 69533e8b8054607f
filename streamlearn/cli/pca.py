"""`streamlearn pca`"""

import contextlib
from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.dense import NO_STANDARDIZE, column_options
from streamlearn.cli.groups import AS_JSON, QUIET, model_options, seed_option
from streamlearn.cli.keeping import checkpoint_options
from streamlearn.cli.options import Command, given, option, section
from streamlearn.cli.stdout import claim_stdout, show, show_json


def _components(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    """1.0 could mean one component or all of them, so it is refused."""
    if text is None:
        return None
    with contextlib.suppress(ValueError):
        if text.isdecimal() and 1 <= int(text) < 2**31:
            return int(text)
        if 0 < (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) < 1:
            return share
    raise click.BadParameter("it takes a count such as 10, or a share of the variance below 1, such as 0.95 or 95%.")


@click.command(cls=Command)
@model_options()
@section(
    "Components",
    option("--components", callback=_components, metavar="K", help="A count (default 2), or a share such as 0.95."),
    NO_STANDARDIZE,
    option("--plot", metavar="FILE", help="Draw the scree and two components, by label: .png, .svg or .pdf."),
    seed_option("For wide rows and the plot's sample."),
)
@column_options(learns=False)
@checkpoint_options
@cluster_options({"--plot": "its sample is drawn by one process; plot a part of the rows"})
@section("Run", AS_JSON, QUIET)
def pca(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_in: str | None,
    model_out: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the directions in which rows vary most, and print their variances and main loadings.

    It needs no label. `predict` then projects rows, keeping their tags and labels in a table.

    \b
      streamlearn pca sensors.parquet --tag id --components 0.95 --plot pca.png -f pca.model
      streamlearn predict sensors.parquet -i pca.model -p reduced.parquet
    """
    from streamlearn.jobs.pca import pca

    is_piped = claim_stdout(as_json, f=model_out)
    figures, table = pca(data + inputs, given(options), model_in, model_out)
    if as_json:
        show_json(figures)
    elif is_piped:
        click.echo(table, err=True)
    else:
        show(table + "\n")
