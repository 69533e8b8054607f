"""A scorer for a server, which also answers text with text."""

from streamlearn.batch import Batch
from streamlearn.jobs.scoring.desk import Desk
from streamlearn.jobs.scoring.scorer import Scorer, Shared
from streamlearn.labels.decisions import Decision
from streamlearn.labels.target import Output
from streamlearn.native.primitives import Array
from streamlearn.native.threads import working_alone
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.report.prediction_lines import prediction_lines


class Responder(Scorer):
    """Answers text with the lines of `predict`. It is as safe to share between threads as a `Scorer`."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._open(pipeline)
        self.lines(b"{}" if pipeline.layout.schema.is_table else b"|", skip_bad=True)

    def lines(self, text: bytes, *, shared: Shared = None, skip_bad: bool = False) -> bytes:
        """The line that `predict` writes for each row of a text."""
        desk = self._take_desk()
        try:
            return self._answer(desk, text if text.endswith(b"\n") else text + b"\n", shared, skip_bad)
        finally:
            self._desks.append(desk)

    def _answer(self, desk: Desk, text: bytes, shared: Shared, skip_bad: bool) -> bytes:
        predictions = self._quickly(desk, text, shared, skip_bad)
        if desk.quick and predictions is not None:
            return self._written(desk.quick.rows(len(predictions), has_context=shared is not None), predictions)
        with working_alone():
            return b"".join(self._written(*run) for run in self._runs(desk, text, shared, skip_bad))

    def _written(self, rows: Batch, predictions: Array) -> bytes:
        if self._output is Output.CLASSES and self._positive is None:
            assert self.classes
            choices = Decision().choose(predictions)[:, None] % len(self.classes)
            return bytes(prediction_lines(rows, None, choices, self.classes, are_probabilities=True))
        numbers = self._values(predictions).reshape(rows.rows, -1)
        return bytes(prediction_lines(rows, numbers, None, [], are_probabilities=self.classes is not None))
