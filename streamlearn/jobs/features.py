"""Shows what each row hashes to."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.jobs.setup import Setup
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.readers.labels import Labels
from streamlearn.report.features import as_json, as_text, describe_rows
from streamlearn.storage.atomic import open_output


def show_features(inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, *, json: bool) -> None:
    setup = Setup(inputs, options, model_in)
    settings = setup.saved.model.settings if setup.saved else GradientSettings.from_options(options)
    # A model with named columns tells features apart by the whole hash.
    bits = getattr(settings, "bits", 32)
    render = as_json if json else as_text
    with open_output("-") as sink:
        for batch in setup.open(Labels.ANY, named=True)[1]:
            for place, row in describe_rows(batch, bits):
                sink.write(render(place, row).encode(errors="backslashreplace"))
