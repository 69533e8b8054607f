"""Writes a model's predictions, as lines or as a table."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.models.base import Model, Output
from streamlearn.native.primitives import Array
from streamlearn.readers.sources import COMPRESSIONS
from streamlearn.report.prediction_lines import prediction_lines
from streamlearn.storage.atomic import open_output

_TWO_CLASSES = ["0", "1"]


@contextlib.contextmanager
def open_predictions(
    path: str, tag: str | None, model: Model, *, probabilities: bool = False
) -> Iterator[Callable[[Batch, Array], None]]:
    """Gives a function that writes a batch's predictions. The file's ending picks the form."""
    ending, output = Path(path).suffix.lower(), model.output
    is_number, has_classes = output in (Output.NUMBER, Output.COORDINATES), output is Output.CLASSES
    if ending in COMPRESSIONS:
        raise SettingsError(f"-p doesn't compress; write to stdout and pipe that, or name the file without {ending}")
    if probabilities and is_number:
        raise SettingsError("--probabilities is for classes, and the model predicts numbers")
    # The model's own list, which grows as it learns.
    names = model.classes.names if model.classes and has_classes else _TWO_CLASSES

    def by_class(predictions: Array) -> Array:
        return predictions if has_classes else np.column_stack([1 - predictions, predictions])

    def write_lines(batch: Batch, predictions: Array) -> None:
        numbers, choices = None, None
        if probabilities:
            numbers, choices = by_class(predictions), np.tile(np.arange(len(names)), (batch.rows, 1))
        elif has_classes:
            choices = predictions.argmax(axis=1, keepdims=True) if names else predictions
        else:
            numbers = predictions.reshape(batch.rows, -1)
        sink.write(prediction_lines(batch, numbers, choices, names, are_probabilities=not is_number))

    def write_table(batch: Batch, predictions: Array) -> None:
        first = predictions
        if has_classes:
            first = np.array(names, object)[predictions.argmax(axis=1)] if names else np.full(batch.rows, None)
        append(batch, [first, *(by_class(predictions).T if probabilities else ())])

    with open_output(path) as sink:
        if ending in (".csv", ".parquet"):
            from streamlearn.report.prediction_tables import table_writer

            columns = {"prediction": str if has_classes else float} | {
                f"p_{name}": float for name in names if probabilities
            }
            with table_writer(sink, tag, columns, parquet=ending == ".parquet") as append:
                yield write_table
        else:
            yield write_lines
