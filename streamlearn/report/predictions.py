"""Writes a model's predictions, as lines or as a table."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.features.schema import Schema
from streamlearn.models.base import Output
from streamlearn.models.classes import Classes
from streamlearn.native.primitives import Array
from streamlearn.readers.sources import COMPRESSIONS
from streamlearn.report.prediction_lines import prediction_lines
from streamlearn.storage.atomic import open_output

_TWO_CLASSES = ["0", "1"]


class Described(Protocol):
    """What is known of some predictions. Every model will do."""

    @property
    def output(self) -> Output: ...

    @property
    def classes(self) -> Classes | None: ...

    @property
    def coordinate_names(self) -> Sequence[str]: ...


def is_table(path: str) -> bool:
    return Path(path).suffix.lower() in (".csv", ".parquet")


def label_header(schema: Schema) -> str | None:
    """What a table of coordinates calls its labels, if rows can have any."""
    return schema.label if schema.is_table else "label"


@contextlib.contextmanager
def open_predictions(
    path: str, tag: str | None, model: Described, *, label: str | None = None, probabilities: bool = False
) -> Iterator[Callable[[Batch, Array], None]]:
    """Gives a function that writes a batch's predictions. The file's ending picks the form.

    `tag` and `label` name the columns in which a table keeps those. Labels must have been read as `Labels.ANY`.
    """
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
        if output is Output.COORDINATES:
            return append(batch, list(predictions.T))
        first = predictions
        if has_classes:
            first = np.array(names, object)[predictions.argmax(axis=1)] if names else np.full(batch.rows, None)
        return append(batch, [first, *(by_class(predictions).T if probabilities else ())])

    with open_output(path) as sink:
        if is_table(path):
            from streamlearn.report.prediction_tables import table_writer

            columns: dict[str, type] = {"prediction": str if has_classes else float} | {
                f"p_{name}": float for name in names if probabilities
            }
            if output is Output.COORDINATES:
                columns = dict.fromkeys(model.coordinate_names, float)
            with table_writer(sink, tag, label, columns, parquet=ending == ".parquet") as append:
                yield write_table
        else:
            yield write_lines
