"""Shows what each row hashes to."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.jobs.setup import Setup
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.readers.labels import Labels
from streamlearn.report.features import as_json, as_text, describe_rows
from streamlearn.report.terminal import write_text
from streamlearn.storage.atomic import open_output

_ROWS_AT_ONCE = 100


def show_features(inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, *, json: bool) -> None:
    setup = Setup(inputs, options, model_in)
    settings = setup.saved.model.settings if setup.saved else GradientSettings.from_options(options)
    # A model with named columns tells features apart by the whole hash.
    bits = getattr(settings, "bits", None) or 32
    render = as_json if json else as_text
    with open_output("-") as sink:
        for batch in setup.open(Labels.ANY, named=True)[1]:
            for start in range(0, batch.rows, _ROWS_AT_ONCE):
                rows = describe_rows(batch.slice(start, start + _ROWS_AT_ONCE), bits)
                write_text(sink, "".join(render(*row) for row in rows).encode(errors="backslashreplace"))
