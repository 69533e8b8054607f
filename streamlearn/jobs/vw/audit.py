"""VW's --audit: each row's features, with the weights that gave its prediction. It goes a row at a time."""

from collections.abc import Callable

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.tokens import CONSTANT_NAMESPACE
from streamlearn.jobs.vw.form import Form, Scored
from streamlearn.models.base import INTERCEPT, Additive
from streamlearn.models.scratch import Scratch
from streamlearn.models.vw.model import hash_factor_of
from streamlearn.report.vw_lines import score_lines


class Audit:
    """Call `look` before a row is learned, and `show` once it is scored."""

    def __init__(self, form: Form, write: Callable[[bytes], None]) -> None:
        self._form, self._write = form, write
        self._scratch = Scratch()
        # Rows from a cache have none.
        self.has_names = True
        self._lines: list[str] = []

    def look(self, row: Batch) -> None:
        """Note the weights of one row's final features, for each class in turn."""
        model, span = self._form.model, slice(row.offsets[0], row.offsets[1])
        assert isinstance(model, Additive)
        names = [row.origin.feature_name(at) + ":" if self.has_names else "" for at in range(span.start, span.stop)]
        values, hashes = row.values[span], row.hashes[span].astype(np.int64)
        hashes *= hash_factor_of(model.classes.names if model.classes else None)
        self._lines = []
        for number, output in enumerate(self._form.order):
            parts = model.contributions(row, np.eye(1, len(self._form.order), output), self._scratch)
            # VW has no baseline, so that joins the constant's weight.
            terms = parts.terms + parts.wholes[INTERCEPT] * (row.namespaces[span] == CONSTANT_NAMESPACE)
            indices = (hashes + number) % 2**model.settings.bits
            cells = (
                f"\t{names[at]}{indices[at]}:{values[at]:g}:{terms[at] / values[at] + 0:g}@0"
                for at in np.argsort(-abs(terms), kind="stable")
            )
            self._lines.append("".join(cells) + "\n")

    def show(self, scored: Scored) -> None:
        for score, line in zip(self._form.limited_scores(scored).T, self._lines, strict=True):
            self._write(bytes(score_lines(scored.rows, score)) + line.encode(errors="surrogateescape"))
