"""`streamlearn nb`"""

from typing import Any

import click

from streamlearn.cli.cluster import cluster_options
from streamlearn.cli.groups import (
    AS_JSON,
    QUIET,
    feature_options,
    input_options,
    model_options,
    table_options,
)
from streamlearn.cli.keeping import NAMES, checkpoint_options
from streamlearn.cli.options import Command, Number, given, option, section
from streamlearn.cli.stdout import claim_stdout, show_json


@click.command(cls=Command)
@model_options(NAMES)
@section(
    "Naive Bayes",
    option(
        "--kind",
        type=click.Choice(["multinomial", "bernoulli", "gaussian", "mixed"]),
        metavar="NAME",
        help="multinomial (default) for counts, bernoulli for presence, gaussian for numbers, or mixed for a table "
        "of numbers and categories.",
    ),
    option("--alpha", type=Number(positive=True), metavar="A", help="Added to each count (default 1)."),
    option("--var-smoothing", type=Number(), help="Share of a column's variance added to it (default 1e-9)."),
    option(
        "--priors",
        callback=lambda context, parameter, text: None if text is None else tuple(text.split(",")),
        metavar="SHARES",
        help="'uniform', or such as spam=0.1,ham=0.9. By default the classes' shares of the rows.",
    ),
)
@input_options
@table_options()
@feature_options()
@checkpoint_options
@cluster_options()
@section("Run", AS_JSON, QUIET)
def nb(
    inputs: tuple[str, ...],
    data: tuple[str, ...],
    model_in: str | None,
    model_out: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train naive Bayes in one pass, for any number of classes.

    \b
      streamlearn nb mail.csv --label folder --text subject,body -f mail.model
      streamlearn nb flowers.csv --label species --kind gaussian -f flowers.model
    """
    from streamlearn.jobs.bayes import train_bayes

    claim_stdout(as_json, f=model_out)
    summary = train_bayes(data + inputs, given(options), model_in, model_out)
    if as_json:
        show_json(summary)
