"""A file of predictions from any tool, matched row by row with the input."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.jobs.judging.predictors import Form, Predictor, unusual
from streamlearn.jobs.judging.subjects import PredictionsFile
from streamlearn.labels.classes import TRUTH
from streamlearn.labels.decisions import ABSTAIN, ABSTAIN_NAME
from streamlearn.labels.target import Output
from streamlearn.metrics.scored import FIRST_ROWS
from streamlearn.native.primitives import Array
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.readers.predictions import NUMBER, place_of, read_predictions
from streamlearn.report.prediction_tables import tag_bytes
from streamlearn.settings.input import Schema
from streamlearn.settings.lists import MAX_SOFTMAX_CLASSES
from streamlearn.settings.spelling import class_name

_SUM_TOLERANCE = 0.02


class FilePredictor(Predictor):
    """Reads predictions from a file. Any tags must be those of the input's rows.

    Unless --loss says what the predictions are, the first ones do.
    """

    def __init__(self, file: PredictionsFile, schema: Schema) -> None:
        self.name = file.name
        self.names = []
        self._blocks = read_predictions(file.sources, file.column, schema)
        self._are_log_odds = file.are_log_odds
        self._taken = 0
        self._held: list[pa.Table] = []
        self._fill(1)
        # Rows without a prediction don't show the form, and lines of them have no columns for classes.
        while self._held and len(self._held) < 100 and not _has_prediction(self._held[-1]):
            if not self._fill(self._held_rows + 1):
                break
        if not self._held:
            raise DataError(f"{self.name} has no predictions")
        self._columns = self._held[-1].column_names[3:]
        self.form = self._find_form(file.loss.output if file.loss else None, schema.positive)
        self.loss = unusual(file.loss)
        if self._are_log_odds and (self.form is not Form.PROBABILITY or self.names):
            raise SettingsError("--link logistic is for one score a row, with two classes")
        if self.form is Form.NUMBER and schema.positive is not None:
            raise SettingsError("--positive is for classes, and --loss says that the predictions are numbers")

    def take(self, batch: Batch) -> Array:
        # A prediction's text may be far longer than its row, so only so many are held.
        starts = range(0, batch.rows, FIRST_ROWS)
        return np.concatenate([self._take(batch.slice(start, start + FIRST_ROWS)) for start in starts])

    def _take(self, batch: Batch) -> Array:
        if not self._fill(batch.rows):
            count = self._held_rows
            raise DataError(
                f"{self.name} has {self._taken + count:,} predictions, and the input has more rows: "
                f"there is none for {batch.place(count)}"
            )
        block = self._first(batch.rows)
        self._held = [self._held[0].slice(batch.rows)]
        self._taken += batch.rows
        self._compare_tags(block, batch)
        if self.form in (Form.CLASS, Form.BINARY_CLASS):
            return self._classes(block)
        numbers = np.column_stack([self._numbers(block, column) for column in self._columns])
        if len(self._columns) == 1:
            return 1 / (1 + np.exp(-numbers[:, 0].clip(-700))) if self._are_log_odds else numbers[:, 0]
        wrong = (abs(numbers.sum(axis=1) - 1) > _SUM_TOLERANCE) | ((numbers < 0) | (numbers > 1)).any(axis=1)
        if wrong.any():
            raise DataError(f"{place_of(block, wrong.argmax())}: these are not probabilities that add up to 1")
        numbers[np.isnan(numbers).any(axis=1)] = np.nan
        return numbers if self.form is Form.PROBABILITIES else numbers[:, self.names.index("1")]

    def finish(self) -> None:
        surplus = self._held_rows + sum(map(len, self._blocks))
        if surplus:
            rows = self._taken
            raise DataError(f"{self.name} has {rows + surplus:,} predictions, and the input has {rows:,} rows")

    @property
    def _held_rows(self) -> int:
        return sum(map(len, self._held))

    def _find_form(self, output: Output | None, positive: str | None) -> Form:
        if len(self._columns) > 1:
            return self._form_of_columns(output)
        if output is Output.NUMBER:
            return Form.NUMBER
        if output is Output.SCORE:
            return Form.SCORE
        if self._are_log_odds and output is not Output.CLASSES:
            return Form.PROBABILITY
        self._fill(FIRST_ROWS)
        first = self._first(FIRST_ROWS)["prediction"].drop_null()
        names = {class_name(_text(value)).lower() for value in first.unique()} - {ABSTAIN_NAME}
        numbers = [float(name) for name in names if re.fullmatch(NUMBER, name)]
        if output is not Output.CLASSES and names <= TRUTH.keys() and not names >= {"-1", "0"}:
            return Form.BINARY_CLASS
        # A stray word among fractions is a fault, to be reported with its line.
        is_class = all(map(float.is_integer, numbers)) and (output is None or not numbers)
        if output is Output.CLASSES or is_class:
            return Form.CLASS
        if all(0 <= number <= 1 for number in numbers):
            return Form.PROBABILITY
        return Form.SCORE if output or positive is not None else Form.SCORE_OR_NUMBER

    def _form_of_columns(self, output: Output | None) -> Form:
        self.names = [class_name(column.removeprefix("p_")) for column in self._columns]
        finding = f"{self.name} has the probabilities of classes"
        if output in (Output.NUMBER, Output.SCORE):
            raise DataError(f"{finding}, and --loss says that they are numbers")
        if len(set(self.names)) < len(self.names) or len(self.names) > MAX_SOFTMAX_CLASSES:
            raise DataError(f"{finding}, and they must be at most {MAX_SOFTMAX_CLASSES:,}, all different")
        # A model of two classes calls them 0 and 1, whatever the labels were.
        is_binary = sorted(self.names) == ["0", "1"] and output is not Output.CLASSES
        return Form.PROBABILITY if is_binary else Form.PROBABILITIES

    def _fill(self, rows: int) -> bool:
        """Read until so many rows are held. Returns whether the file had them."""
        while self._held_rows < rows:
            block = next(self._blocks, None)
            if block is None:
                return False
            if len(block):
                self._held.append(block)
        return True

    def _first(self, rows: int) -> pa.Table:
        """Join the blocks that are held into one, and return its first rows."""
        for block in self._held:
            if block.column_names[3:] != self._columns and _has_prediction(block):
                raise DataError(f"{place_of(block, 0)}: the classes differ from those of the first predictions")
        try:
            self._held = [pa.concat_tables(self._held, promote_options="default")]
        except pa.ArrowException:
            raise DataError(f"the files in {self.name} don't all hold one type of prediction") from None
        return self._held[0].slice(0, rows)

    def _numbers(self, block: pa.Table, column: str) -> Array:
        cells = block[column]
        try:
            numbers: Array = cells.cast(pa.float64()).to_numpy()
            wrong = np.flatnonzero(abs(numbers) > FLOAT32_MAX)
        except (pa.ArrowInvalid, UnicodeError):
            fits = pc.match_substring_regex(cells.cast(pa.binary()), f"^{NUMBER}$").fill_null(True)
            wrong = np.flatnonzero(pc.invert(fits))
        if wrong.size:
            raise DataError(f"{place_of(block, wrong[0])}: {quote(_text(cells[wrong[0]]))} is not a finite number")
        return numbers

    def _classes(self, block: pa.Table) -> Array:
        cells = block["prediction"].combine_chunks().dictionary_encode()
        known = {name: number for number, name in enumerate(self.names)} | {ABSTAIN_NAME: ABSTAIN}
        numbers = []
        for at, name in enumerate(class_name(_text(value)) for value in cells.dictionary):
            problem = None
            if self.form is Form.BINARY_CLASS and name != ABSTAIN_NAME:
                known[name] = TRUTH.get(name.lower(), 0)
                if name.lower() not in TRUTH:
                    problem = "is unlike the first predictions, which were of two classes; --loss names their kind"
            elif name not in known:
                known[name] = len(self.names)
                self.names.append(name)
                if len(self.names) > MAX_SOFTMAX_CLASSES:
                    problem = (
                        f"exceeds the limit of {MAX_SOFTMAX_CLASSES:,} classes; for numbers or scores, give --loss"
                    )
            if problem:
                raise DataError(f"{place_of(block, cells.indices.index(at).as_py())}: {quote(name)} {problem}")
            numbers.append(known[name])
        found: Array = np.array([*numbers, np.nan])[cells.indices.fill_null(len(numbers)).to_numpy()]
        return found

    def _compare_tags(self, block: pa.Table, batch: Batch) -> None:
        if block["tag"].null_count == len(block):
            return
        ours = tag_bytes(batch)
        theirs = block["tag"].cast(pa.binary())
        differ = pc.and_(pc.not_equal(ours, theirs), pc.not_equal(theirs, b""))
        for row in np.flatnonzero(differ.fill_null(False)).tolist():
            expected, found = _tag(ours[row]), _tag(theirs[row])
            if found and found != expected:
                hint = ", and in a table if classes have spaces" if found.endswith(" " + expected) else ""
                raise DataError(
                    f"{place_of(block, row)} has the tag {quote(found)}, and {batch.place(row)} has {quote(expected)}; "
                    f"predictions must be in the order of the rows{hint}"
                )


def _has_prediction(block: pa.Table) -> bool:
    return len(block.drop(["tag"]).drop_null()) > 0


def _tag(value: pa.Scalar) -> str:
    """A tag as it is compared: with single spaces, no opening quote, and numbers in one spelling."""
    return class_name(" ".join(_text(value).split()).lstrip("'"))


def _text(value: pa.Scalar) -> str:
    if pa.types.is_floating(value.type):
        return str(value.as_py())
    return str(value.as_buffer().to_pybytes().decode(errors="backslashreplace"))
