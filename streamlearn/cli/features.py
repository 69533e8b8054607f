"""`streamlearn features`"""

from typing import Any

import click

from streamlearn.cli.given import Given
from streamlearn.cli.groups import (
    MODEL_IN,
    QUIET,
    feature_options,
    input_options,
    table_options,
)
from streamlearn.cli.options import Command, option, section
from streamlearn.settings.input import Reading
from streamlearn.settings.learning import USUAL_BITS, Buckets, Learning


@click.command(cls=Command)
@section("Models", option(*MODEL_IN, metavar="MODEL", help="Use this model's settings."))
@input_options
@table_options()
@feature_options()
@section("Run", option("--json", "as_json", is_flag=True, help="Print a JSON object for each row."), QUIET)
def features(**options: Any) -> None:
    """Show each row's label and tag, and the index, value and name of each of its features.

    \b
      head -3 clicks.vw | streamlearn features -q ua
    """
    from streamlearn.cli.inputs import recipe_of, rows_of, shared_model
    from streamlearn.jobs.features import show_features

    given = Given(options)
    stored = shared_model(given, "model_in") if "model_in" in given else None
    recipe, rows, reading = recipe_of(given), rows_of(given, stored), given.settings(Reading)
    if stored:
        layout, settings = recipe.adapt(stored, rows).layout, stored.model.settings
    else:
        layout, settings = (
            rows.completed(recipe.blank_layout(rows), reading),
            Learning(bits=given.get("bits", USUAL_BITS)),
        )
    # A model with named columns tells features apart by the whole hash.
    bits = settings.bits if isinstance(settings, Buckets) and settings.bits else 32
    show_features(layout, bits, rows, reading, json="as_json" in given)
