"""Tells whether a fixed learning rate does clearly worse than the self-tuned one would have."""

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError
from streamlearn.metrics.mean_loss import Labelled, MeanLoss
from streamlearn.models.base import new_model
from streamlearn.models.online import OnlineModel
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.learning import WHOLE_PASS
from streamlearn.settings.vw_model import VwSettings

# The twin learns only the first rows, in a small table. Both keep it cheap, and count against it.
_MOST_FEATURES, _MOST_BITS, _MOST_FACTOR_BITS = 2**21, 20, 16
_UNJUDGED_ROWS, _LEAST_ROWS = 16, 1000
_CLEARLY_WORSE = 1.03


class RateCheck:
    """A twin with a self-tuned rate, which learns the first rows beside the model."""

    def __init__(self, pipeline: Pipeline, model: OnlineModel) -> None:
        settings = model.settings
        bits = min(settings.bits, _MOST_FACTOR_BITS if settings.factors else _MOST_BITS)
        twin = new_model(settings.replace(learning_rate=None, bits=bits), pipeline.layout)
        assert isinstance(twin, OnlineModel)
        self._twin: OnlineModel | None = twin
        self._rate = settings.learning_rate
        self._scratch = Scratch()
        self._own, self._tuned = MeanLoss(model.loss), MeanLoss(model.loss)
        self._rows = self._features = 0

    @classmethod
    def of(cls, pipeline: Pipeline, model: OnlineModel) -> "RateCheck | None":
        """The check for a new model with a fixed rate. None for any other."""
        is_fixed = model.settings.learning_rate is not None and model.settings.batch_size != WHOLE_PASS
        is_new = not model.rows and not isinstance(model.settings, VwSettings)
        return cls(pipeline, model) if is_fixed and is_new else None

    def add(self, batch: Batch, predictions: Array) -> None:
        """See rows that the model has just learned, with its predictions from before."""
        twin = self._twin
        if twin is None:
            return
        ends = self._features + batch.offsets[1:] - batch.offsets[0]
        rows = batch.slice(0, int(ends.searchsorted(_MOST_FEATURES, "right")))
        self._features = int(ends[-1])
        self._twin = twin if self._features < _MOST_FEATURES else None
        if not rows.rows:
            return
        try:
            tuned = twin.learn(rows, self._scratch)
        except DivergedError:
            self._twin, self._tuned = None, MeanLoss(twin.loss)
            return
        # Neither can foretell the first labels.
        start = min(max(_UNJUDGED_ROWS - self._rows, 0), rows.rows)
        self._rows += rows.rows
        judged = rows.slice(start, rows.rows)
        targets = twin.targets(rows)[start:]
        self._tuned.add(Labelled.of(judged, targets, tuned[start:]))
        self._own.add(Labelled.of(judged, targets, predictions[start : rows.rows]))

    def warning(self, whole: MeanLoss) -> str | None:
        """`whole` is the model's loss over the run. A rate that has caught up by its end is let be."""
        own, tuned = self._own, self._tuned
        if tuned.rows < _LEAST_ROWS or min(own.value, whole.value) <= _CLEARLY_WORSE * tuned.value:
            return None
        return (
            f"over the first {tuned.rows:,} rows, -l {self._rate:g} gives a {own.loss.title} of {own.value:.4g}, and "
            f"the self-tuned rate {tuned.value:.4g}; leave -l out. It is not on VW's scale, as in 'streamlearn vw'"
        )
