"""Writes a model's predictions, as lines or as a table."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.files.endings import TABLE_ENDINGS, check_ending
from streamlearn.files.outputs import open_output
from streamlearn.files.terminal import write_text
from streamlearn.labels.classes import Classes
from streamlearn.labels.decisions import ABSTAIN_NAME, TWO_CLASSES, Decision, by_class, likeliest
from streamlearn.labels.target import Output
from streamlearn.native.primitives import Array
from streamlearn.readers.formats import format_of
from streamlearn.report.prediction_lines import prediction_lines

if TYPE_CHECKING:
    from streamlearn.report.prediction_reasons import Reasons

# Each takes two columns.
MAX_TABLE_REASONS = 1000
_RANKED: dict[str, type] = {"class": str, "probability": float}


class Described(Protocol):
    """What is known of some predictions. Every model will do."""

    @property
    def output(self) -> Output: ...

    @property
    def classes(self) -> Classes | None: ...

    @property
    def coordinate_names(self) -> Sequence[str]: ...


class Write(Protocol):
    """Writes a batch's predictions, and their reasons if the output was opened for any."""

    def __call__(self, batch: Batch, predictions: Array, /, reasons: "Reasons | None" = None) -> None: ...


def is_table(path: str) -> bool:
    """Whether predictions under this name are written as a table, rather than as lines.

    >>> is_table("scores.CSV"), is_table("scores.txt")
    (True, False)
    """
    return Path(path).suffix.lower() in TABLE_ENDINGS


@contextlib.contextmanager
def open_predictions(
    path: str,
    tag: str | None,
    model: Described,
    *,
    label: str | None = None,
    probabilities: bool = False,
    top: int = 0,
    decision: Decision | None = None,
    positive: int | None = None,
    uncertainty: Callable[[Batch], Array] | None = None,
    reason_count: int = 0,
) -> Iterator[Write]:
    """Gives a function that writes a batch's predictions. The file's ending picks the form.

    `tag` and `label` name the columns in which a table keeps those. Labels must have been read as `Target.ANY`.
    `positive` is the place of a class whose probability is the prediction, rather than the likeliest class.
    `uncertainty` gives a further number for each row, `top` is that of --top, and `reason_count` of --explain.
    """
    check_ending("-p", path, TABLE_ENDINGS)
    output = model.output
    is_number = output in (Output.NUMBER, Output.SCORE, Output.COORDINATES)
    has_classes = output is Output.CLASSES
    if probabilities and is_number:
        raise SettingsError("--probabilities is for classes with probabilities, and the model predicts numbers")
    if top and (is_number or probabilities or decision):
        raise SettingsError("--top is for classes with probabilities, and takes no --probabilities or decision")
    if probabilities and decision and not is_table(path):
        raise SettingsError("a line holds a decision or --probabilities; for both, give -p a .csv or .parquet file")
    if reason_count > MAX_TABLE_REASONS and is_table(path):
        raise SettingsError(f"a table has room for --explain {MAX_TABLE_REASONS} at most; lines take any number")
    if reason_count:
        # It needs pyarrow, which is slow to load.
        from streamlearn.report.prediction_reasons import reason_arrays, reason_columns, with_reasons
    # The model's own list, which grows as it learns.
    names: Sequence[str] = model.classes.names if model.classes and has_classes else TWO_CLASSES
    top = min(top, len(names))
    if not decision and has_classes and positive is None:
        decision = Decision()

    def choose(predictions: Array) -> Array:
        """Places in `names`, and one past them for no class."""
        assert decision
        return decision.choose(predictions) % (len(names) + 1)

    def values(predictions: Array) -> Array:
        return predictions if positive is None else predictions[:, positive]

    def write_lines(batch: Batch, predictions: Array, reasons: "Reasons | None" = None) -> None:
        numbers = choices = None
        if top:
            choices, numbers = likeliest(by_class(predictions), top)
        elif probabilities:
            numbers = by_class(predictions)
            choices = np.tile(np.arange(len(names)), (batch.rows, 1))
        elif decision:
            choices = choose(predictions)[:, None] if names else predictions
        else:
            numbers = values(predictions).reshape(batch.rows, -1)
        if uncertainty:
            batch = _before_tags(batch, uncertainty(batch))
        lines = prediction_lines(batch, numbers, choices, [*names, ABSTAIN_NAME], are_probabilities=not is_number)
        write_text(sink, with_reasons(lines, reasons) if reasons else lines)

    def write_table(batch: Batch, predictions: Array, reasons: "Reasons | None" = None) -> None:
        if top:
            choices, numbers = likeliest(by_class(predictions), top)
            pairs = zip(np.array(names, object)[choices.T], numbers.T, strict=True)
            arrays = [column for pair in pairs for column in pair]
        elif decision:
            written = np.array([*names, ABSTAIN_NAME], object)
            arrays = [written[choose(predictions)] if names else np.full(batch.rows, None)]
        elif output is Output.COORDINATES:
            arrays = list(predictions.T)
        else:
            arrays = [values(predictions)]
        if probabilities:
            arrays.extend(by_class(predictions).T)
        if uncertainty:
            arrays.append(uncertainty(batch))
        if reasons:
            arrays.extend(reason_arrays(reasons, reason_count))
        append(batch, arrays)

    with open_output(path) as sink:
        if is_table(path):
            from streamlearn.report.prediction_tables import table_writer

            first = model.coordinate_names if output is Output.COORDINATES else ["prediction"]
            columns: dict[str, type] = dict.fromkeys(first, str if decision else float)
            if top:
                columns = {f"{name}_{rank}": kind for rank in range(1, top + 1) for name, kind in _RANKED.items()}
            if probabilities:
                columns |= {f"p_{name}": float for name in names}
            if uncertainty:
                columns["uncertainty"] = float
            if reason_count:
                columns |= reason_columns(reason_count)
            with table_writer(sink, tag, label, columns, format_of(path, "csv")) as append:
                yield write_table
        else:
            yield write_lines


@contextlib.contextmanager
def open_scores(path: str, tag: str | None, classes: Classes | None) -> Iterator[Callable[[Batch, Array], None]]:
    """Gives a function that writes a batch's rows x outputs of raw scores. With `classes`, each has its name."""
    names = classes.names if classes else []

    def write_lines(batch: Batch, scores: Array) -> None:
        choices = np.tile(np.arange(len(names)), (batch.rows, 1)) if names else None
        write_text(sink, prediction_lines(batch, scores, choices, names, are_probabilities=False))

    with open_output(path) as sink:
        if is_table(path):
            from streamlearn.report.prediction_tables import table_writer

            columns = dict.fromkeys([f"score_{name}" for name in names] or ["score"], float)
            with table_writer(sink, tag, None, columns, format_of(path, "csv")) as append:
                yield lambda batch, scores: append(batch, list(scores.T))
        else:
            yield write_lines


def _before_tags(batch: Batch, numbers: Array) -> Batch:
    """The rows, each with a number at the start of its tag."""
    text = np.frombuffer(prediction_lines(batch, numbers[:, None], None, [], are_probabilities=False), np.uint8)
    is_end = text == ord("\n")
    offsets = np.append(0, np.flatnonzero(is_end) - np.arange(batch.rows))
    return batch._replace(tags=text[~is_end], tag_offsets=offsets)
