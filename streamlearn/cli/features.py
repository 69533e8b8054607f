"""`streamlearn features`"""

from typing import Any

import click

from streamlearn.cli.groups import (
    MODEL_IN,
    QUIET,
    feature_options,
    input_options,
    table_options,
)
from streamlearn.cli.options import Command, given, option, section


@click.command(cls=Command)
@section("Models", option(*MODEL_IN, metavar="MODEL", help="Use this model's settings."))
@input_options
@table_options()
@feature_options()
@section("Run", option("--json", "as_json", is_flag=True, help="Print a JSON object for each row."), QUIET)
def features(
    inputs: tuple[str, ...], data: tuple[str, ...], model_in: str | None, as_json: bool, **options: Any
) -> None:
    """Show each row's label and tag, and the index, value and name of each of its features.

    \b
      head -3 clicks.vw | streamlearn features -q ua
    """
    from streamlearn.jobs.features import show_features

    show_features(data + inputs, given(options), model_in, json=as_json)
