"""A server's scorer that answers as VW's daemon does."""

from collections.abc import Sequence

import numpy as np

from streamlearn.batch import Batch
from streamlearn.jobs.scoring.responder import Responder
from streamlearn.jobs.vw.command_line import CommandLine
from streamlearn.jobs.vw.forms import form_of
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline


class VwResponder(Responder):
    """It never learns. Without -t, a line that VW would learn from gets `nan`, so that nobody counts on it."""

    def __init__(self, pipeline: Pipeline, words: Sequence[str]) -> None:
        """`words` are the daemon's command line."""
        line = CommandLine(words)
        line.recall(pipeline.vw.options if pipeline.vw else (), pipeline.source)
        self._refuses_labels = line.learns
        self._form = form_of(line, pipeline)
        super().__init__(pipeline)

    def _written(self, rows: Batch, predictions: Array) -> bytes:
        if self._refuses_labels:
            rows = rows._replace(initials=np.where(rows.learnable(), np.float32("nan"), rows.initials))
        return bytes(self._form.lines(self._form.scored(rows, self._form.outputs(predictions))))
