"""`streamlearn discriminant`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.dense import column_options
from streamlearn.cli.groups import AS_JSON, QUIET, model_options
from streamlearn.cli.keeping import checkpoint_options
from streamlearn.cli.options import Command, Number, given, option, section
from streamlearn.cli.stdout import claim_stdout, show_json


@click.command(cls=Command)
@model_options()
@section(
    "Discriminant",
    option(
        "--kind",
        type=click.Choice(["lda", "qda", "rda", "indicator"]),
        metavar="NAME",
        help="lda (default), qda, rda (between them; the default with --alpha or --validate), or indicator regression.",
    ),
    option("--alpha", type=Number(most=1), metavar="A", help="rda's share of a class's own covariance (default 0.5)."),
    option("--gamma", type=Number(most=1), metavar="G", help="Below 1, shrinks the pooled covariance to a sphere."),
    option("--validate", multiple=True, metavar="INPUT", help="Choose alpha and gamma on these rows."),
)
@column_options(learns=True)
@checkpoint_options
@cluster_options()
@section("Run", AS_JSON, QUIET)
def discriminant(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_in: str | None,
    model_out: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Classify rows of numbers by each class's mean and covariance, learned in one pass.

    \b
      streamlearn discriminant sounds.parquet --label vowel -f vowels.model
      streamlearn discriminant sounds.parquet --label vowel --validate more.csv -f vowels.model
    """
    from streamlearn.jobs.discriminant import discriminant

    claim_stdout(as_json, f=model_out)
    figures = discriminant(data + inputs, given(options), model_in, model_out)
    if as_json:
        show_json(figures)
