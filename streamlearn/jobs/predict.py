"""Prediction: rows in, a line for each out."""

import contextlib
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.features.derive import derive
from streamlearn.jobs.train import open_model
from streamlearn.readers.stream import Reading, Stream
from streamlearn.report.predictions import write_predictions
from streamlearn.report.progress import progress
from streamlearn.storage.atomic import STDOUT_NAMES, open_output, refuse_overwrite


def predict(inputs: Sequence[str], options: Mapping[str, Any], model_in: str, predictions_out: str) -> None:
    """Each batch's predictions are written at once, so a service can send a line and wait for its answer."""
    model = open_model(model_in, options)
    stream = Stream(inputs, Reading.from_options(options), model.features, binary_labels=False)
    refuse_overwrite("-p", predictions_out, [*stream.paths, model_in])
    on_screen = predictions_out in STDOUT_NAMES and sys.stdout.isatty()
    with open_output(predictions_out) as sink, contextlib.nullcontext(str) if on_screen else progress(stream) as update:
        for batch in derive(stream, model.features, warn=False):
            write_predictions(sink, batch, model.predict(batch))
            update()
