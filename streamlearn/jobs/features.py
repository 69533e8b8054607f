"""Shows what each row hashes to."""

from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.features.derive import derive
from streamlearn.features.spec import FeatureSpec
from streamlearn.jobs.train import open_model
from streamlearn.models.settings import GradientSettings
from streamlearn.readers.stream import Reading, Stream
from streamlearn.report.features import as_json, as_text, describe_rows
from streamlearn.storage.atomic import open_output


def show_features(inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None, *, json: bool) -> None:
    if model_in is not None:
        model = open_model(model_in, options)
        spec, bits = model.features, model.settings.bits
    else:
        spec, bits = FeatureSpec.from_options(options), GradientSettings.from_options(options).bits
    stream = Stream(inputs, Reading.from_options(options), spec, binary_labels=False)
    render = as_json if json else as_text
    with open_output("-") as sink:
        for batch in derive(stream, spec, named=True):
            for place, row in describe_rows(batch, bits):
                sink.write(render(place, row).encode(errors="backslashreplace"))
