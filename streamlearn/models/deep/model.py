"""The model of `--model deep`."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import SettingsError
from streamlearn.models.arrays import Arrays, nest, require_counts, unnest
from streamlearn.models.base import Contributions
from streamlearn.models.deep.columns import MAX_COLUMNS, SURVEY_ROWS, Columns, Survey, stored_keys
from streamlearn.models.deep.head import Head
from streamlearn.models.deep.merging import DeepChanges, merge_deep
from streamlearn.models.deep.records import Records, Shape
from streamlearn.models.deep.summaries import SEEN, TALLY, Summarizer, class_codes
from streamlearn.models.gathered import Gathered
from streamlearn.models.memory import zeroed_floats
from streamlearn.models.online import OnlineModel
from streamlearn.models.posterior.model import PosteriorModel
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.native.threads import Helper

# The first stages hand over their records in runs of about this many floats, which stay in the processor's cache.
_RUN_FLOATS = 2**17


class DeepModel(PosteriorModel):
    """The default learner with factors, and a network that learns what they leave."""

    changes = DeepChanges
    # A record has NaN for a column without a number.
    nonfinite_arrays = (*PosteriorModel.nonfinite_arrays, "head.figures")
    is_exportable = False
    # On lines there is none until the survey has chosen the columns.
    _head: Head | None

    @property
    def can_bind(self) -> bool:
        return False

    check_learners = OnlineModel.check_learners

    def remarks(self) -> list[str]:
        return [f"the network counts for {self._network_trust():.0%} of its score"]

    def contributions(self, batch: Batch, contrast: Array, scratch: Scratch) -> Contributions:
        """What the network adds to the earlier stages can't be split by feature, and is one part."""
        found = super().contributions(batch, contrast, scratch)
        rows = self._unlabelled(batch)
        corrections = self._scores(rows, scratch) - self._sums(self._centred(rows), scratch)
        return found._replace(wholes=found.wholes | {"(network)": (contrast * corrections).sum(axis=1)})

    def stored(self) -> dict[str, Array | Gathered]:
        arrays = super().stored()
        arrays |= {
            "tallies": Gathered(self._tallies, np.asarray(arrays["indices"]), TALLY),
            "tally_totals": self._tally_totals.copy(),
        }
        if self._head is None:
            return arrays | nest("survey", self._survey.arrays())
        return arrays | nest("head", {"keys": self._keys, **self._head.arrays()})

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self._tallies[arrays["indices"]], self._tally_totals[:] = arrays["tallies"], arrays["tally_totals"]
        require_counts(arrays["tallies"][:, SEEN], self._tally_totals)
        if self._head is None and "head.keys" not in arrays:
            self._survey.restore(unnest("survey", arrays))
            return
        head = self._head or self._add_head(stored_keys(arrays["head.keys"]))
        head.restore(unnest("head", arrays))

    def merge(self, others: Sequence[Self]) -> None:
        largest_first = sorted((self, *others), key=lambda model: -model.rows)
        merged = merge_deep(self.settings, [model.arrays() for model in largest_first])
        self._forget()
        self.restore(merged)

    def facts(self) -> dict[str, Any]:
        facts = super().facts() | {"network_trust": self._network_trust()}
        if self._head:
            facts |= {"network_columns": self._head.shape.columns, "network_units": self._head.sizes.tolist()}
        return facts

    def _network_trust(self) -> float:
        return self._head.trust if self._head else 0.0

    def _begin(self) -> None:
        columns = len(self._layout.kinds.keys() - set(self._layout.schema.adopted))
        if columns > MAX_COLUMNS:
            raise SettingsError(
                f"--model deep takes at most {MAX_COLUMNS:,} columns, and there are {columns:,}; "
                "--drop some, or use --model fm"
            )
        super()._begin()
        self._tallies = zeroed_floats(TALLY << self.settings.bits, "use a smaller -b").reshape(-1, TALLY)
        self._tally_totals = np.zeros(TALLY)
        self._survey = Survey(values_only=self._layout.schema.format != "libsvm")
        self._keys = np.zeros(0, np.int64)
        self._head = Head(columns, self.loss, self.settings.seed) if self._layout.schema.is_table else None

    def _add_head(self, keys: Array) -> Head:
        self._keys, self._head = keys, Head(len(keys), self.loss, self.settings.seed)
        return self._head

    def _learn_run(self, batch: Batch, scratch: Scratch) -> list[Array]:
        if self._head:
            return super()._learn_run(batch, scratch)
        end = int(np.cumsum(batch.learnable()).searchsorted(SURVEY_ROWS - self.rows)) + 1
        surveyed = batch.slice(0, end)
        self._survey.add(surveyed)
        runs = super()._learn_run(surveyed, scratch)
        if self.rows >= SURVEY_ROWS:
            self._add_head(self._survey.keys())
        if end < batch.rows:
            runs += self._learn_run(batch.slice(end, batch.rows), scratch)
        return runs

    def _scores(self, batch: Batch, scratch: Scratch, variances: Array | None = None) -> Array:
        head = self._head
        if head is None or variances is not None:
            return super()._scores(batch, scratch, variances)
        slots = np.minimum(np.arange(self._rule.outputs()), head.shape.slots - 1)

        def corrected(scores: Array, records: Records) -> Array:
            scores += head.corrections(records, scratch)[:, slots]
            return scores

        runs = self._summarized_runs(batch, head.shape, scratch)
        if batch.rows <= _run_rows(head.shape):
            return corrected(*next(runs))
        # The earlier stages never hear from the network, so they can go ahead of it.
        with Helper("network") as pool:
            tasks = [pool.submit(corrected, scores, records) for scores, records in runs]
            return np.concatenate([task.result() for task in tasks])

    def _summarized_runs(self, batch: Batch, shape: Shape, scratch: Scratch) -> Iterator[tuple[Array, Records]]:
        """The earlier stages' scores and records, for at least one run of rows."""
        is_table = self._layout.schema.is_table
        columns = Columns.of_table(batch, shape.columns) if is_table else Columns.of_lines(batch, self._keys)
        codes = class_codes(self._rule.outputs())
        counts = scratch.array("counts", (shape.columns,), np.float32)
        centred = self._centred(batch)
        for start in range(0, max(batch.rows, 1), _run_rows(shape)):
            run = centred.slice(start, start + _run_rows(shape))
            records = Records.allocate(shape, run.rows)
            summarizer = Summarizer(columns, shape, records, self._tallies, self._tally_totals, codes, counts)
            yield self._run_loop(run, self._loop(scratch, summarizer)), records


def _run_rows(shape: Shape) -> int:
    return max(_RUN_FLOATS // shape.width, 1)
