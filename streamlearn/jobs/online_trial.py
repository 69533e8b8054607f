"""The trial of an online model: its losses pass by pass, its best pass, and what may be wrong with it."""

import logging
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote
from streamlearn.jobs.bad_files import BadFiles
from streamlearn.jobs.observers import Observer
from streamlearn.jobs.one_offs import OneOffs
from streamlearn.jobs.rate_check import RateCheck
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.jobs.steps import Snapshot, Steps
from streamlearn.jobs.trial import Trial
from streamlearn.labels.ids import refuse_coming_ids, refuse_ids
from streamlearn.labels.order import LabelOrder
from streamlearn.labels.target import Output, has_rates
from streamlearn.metrics.mean_loss import Labelled, MeanLoss
from streamlearn.models.arrays import Arrays, nest, unnest
from streamlearn.models.online import OnlineModel
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.readers.stream import Counts
from streamlearn.settings.learning import WHOLE_PASS

if TYPE_CHECKING:
    from streamlearn.jobs.backtest import Review

# On fewer rows than this, a sound model can lose to a constant that was chosen with hindsight.
_ROWS_TO_JUDGE = 1000
# As multiples of a constant's loss: a poor progressive loss, and a poor and a very poor final one.
_POOR_PROGRESS, _WORSE, _FAR_WORSE = 1.25, 1.1, 1.5
_log = logging.getLogger(__name__)


class OnlineTrial(Trial):
    """`progressive` is the loss of the first pass, and `latest` that of the current one."""

    def __init__(self, pipeline: Pipeline, copies: int = 1) -> None:
        """With `copies`, it is one of that many whose findings will be merged."""
        super().__init__(pipeline)
        model = self.model
        self.progressive = self.latest = MeanLoss(model.loss, traced=True)
        # For each finished pass.
        self.training_losses: list[float] = []
        self.validation_losses: list[float] = []
        self.validation_aucs: list[float] = []
        self.best_pass = 0
        # For a run that asks for them.
        self.review: Review | None = None
        self.bad_files: BadFiles | None = None
        self.rate_check: RateCheck | None = None
        self._best_arrays: Arrays = {}
        weights = model.class_weights()
        rows_by_class = weights * model.rows / (weights.sum() or 1)
        self.order = LabelOrder(None if model.output is Output.NUMBER else rows_by_class)
        self.spot_check = SpotCheck(has_classes=model.classes is not None, parts=copies)
        # A night's rows say little of a column that the model has known for longer.
        self._one_offs = OneOffs() if pipeline.layout.is_fine and not model.rows and copies == 1 else None

    @property
    def model(self) -> OnlineModel:
        assert isinstance(self.pipeline.model, OnlineModel)
        return self.pipeline.model

    @property
    def learned(self) -> int:
        return self.progressive.rows

    @property
    def is_sound(self) -> bool:
        # A step over a whole pass doesn't depend on the order.
        return not self.order.is_sorted or self.model.settings.batch_size == WHOLE_PASS

    @property
    def validation(self) -> float | None:
        """The best pass's figure on the held-out rows."""
        return self.validation_losses[self.best_pass - 1] if self.best_pass else None

    def share_out(self, learners: int) -> None:
        """Have so many threads learn."""
        if learners > 1:
            self.model.check_learners()
            self._scratch = Scratch(learners)

    def rank_by_auc(self) -> None:
        """Keep the progressive AUC, by which it is then ranked among other trials. Call it before any row."""
        self.progressive = self.latest = MeanLoss(self.model.loss, traced=True, ranks=True)

    def start_pass(self, number: int) -> None:
        super().start_pass(number)
        self.model.start_pass(number)
        if number > 1:
            self.latest = MeanLoss(self.model.loss)

    def learn(self, rows: Batch, steps: Steps, observers: Sequence[Observer]) -> None:
        if self.review and self.passes == 1:
            self.review.begin(rows)
            observers = [*observers, self.review]
        super().learn(rows, steps, observers)
        if self.passes == 1:
            self.spot_check.add(rows)
            if self._one_offs:
                self._one_offs.add(rows)

    def foresee(self, rows: Batch, input_name: str, *, is_last: bool) -> None:
        classes = self.model.classes
        if classes and not self.rows_before and self.passes == 1 and self.model.settings.classes is None:
            refuse_coming_ids(classes, self.learned, rows, input_name, is_last=is_last)

    def note_validation(self, loss: MeanLoss, *, is_last: bool) -> None:
        """Note the current pass's figures, and keep a copy of the model if it is the best and may yet change."""
        is_best = self.validation is None or loss.value < self.validation
        if loss.auc is not None:
            is_best = not self.best_pass or loss.auc > self.validation_aucs[self.best_pass - 1]
            self.validation_aucs[self.passes - 1 :] = [loss.auc]
        self.validation_losses[self.passes - 1 :] = [loss.value]
        if is_best:
            self.best_pass = self.passes
            self._best_arrays = {} if is_last else self.model.arrays()

    def best_pipeline(self) -> Pipeline:
        """The pipeline as it was after its best pass."""
        if self.best_pass in (0, self.passes):
            return self.pipeline
        return self.pipeline.with_arrays(self._best_arrays)

    def status(self) -> str:
        return f"{self.model.loss.title} {self.latest.value:.6f}" if self.latest.rows else ""

    def rank(self) -> tuple[bool, float]:
        auc = self.validation_aucs[self.best_pass - 1] if self.validation_aucs else self.progressive.auc
        if auc is not None:
            return bool(self.failure), -auc
        return bool(self.failure), self.progressive.value if self.validation is None else self.validation

    def snapshot(self) -> Snapshot:
        state = {
            "progressive": self.progressive.state(),
            "latest": self.latest.state(),
            "order": self.order.state(),
            "losses": [self.training_losses, self.validation_losses, self.validation_aucs],
            "best_pass": self.best_pass,
        }
        if self.bad_files:
            state["files"] = self.bad_files.state()
        common = super().snapshot()
        return Snapshot(self.pipeline, {**common.state, **state}, {**common.arrays, **nest("best", self._best_arrays)})

    def resume(self, snapshot: Snapshot) -> None:
        super().resume(snapshot)
        self.start_pass(self.passes)
        state = snapshot.state
        self.progressive.restore(state["progressive"])
        self.latest.restore(state["latest"])
        self.order.restore(state["order"])
        self.training_losses, self.validation_losses, self.validation_aucs = state["losses"]
        self.best_pass = state["best_pass"]
        self._best_arrays = unnest("best", snapshot.arrays)
        if self.bad_files:
            self.bad_files.restore(state.get("files", {}))

    def check(self, counts: Counts) -> None:
        loss = self.progressive
        layout = self.pipeline.layout
        batch_size = self.model.settings.batch_size
        if not self.rows_before and layout.schema.positive is not None and not loss.class_weights[1]:
            raise DataError(f"no label in {counts.name} is {quote(layout.schema.positive)}, which --positive names")
        self._check_classes(counts)
        slower = self.rate_check.warning(loss) if self.rate_check else None
        if slower:
            _log.warning(slower)
        if isinstance(batch_size, int) and batch_size > loss.rows * self.passes:
            _log.warning(f"--batch-size {batch_size} is more than the rows read; 'all' makes a pass one step")
        for warning in self.spot_check.narrow_features(layout):
            _log.warning(warning)
        for warning in self._one_offs.warnings(layout) if self._one_offs else ():
            _log.warning(warning)
        if not loss.constant:
            _log.warning(f"every label in {counts.name} is the same")
        elif self.best_pass in (0, self.passes):
            self._check_loss()

    def figures(self) -> dict[str, Any]:
        key = self.model.loss.key
        figures = {key: None if self.failure else self.progressive.value, "passes": self.passes}
        if self.progressive.auc is not None:
            figures["auc"] = None if self.failure else self.progressive.auc
        if self.best_pass:
            figures |= {"best_pass": self.best_pass, f"validation_{key}": self.validation}
        if self.validation_aucs:
            figures["validation_auc"] = self.validation_aucs[self.best_pass - 1]
        if self.review and self.review.has_slices:
            figures["slices"] = self.review.summary()["slices"]
        return figures

    def label_summary(self) -> str:
        weights = self.progressive.class_weights
        if self.model.output.is_binary:
            return f"{weights[1] / weights.sum():.2%} positive"
        return super().label_summary()

    def _parts(self, batch: Batch) -> Iterable[Batch]:
        return self.model.parts(batch)

    def _learn_part(self, batch: Batch) -> Array:
        is_blank = not self.model.rows
        batch = self.model.weighted(batch)
        if self.model.settings.negative_rate and has_rates(batch.labels):
            raise DataError("some labels are rates, and --negative-rate samples whole negative rows; leave it out")
        predictions = self.model.learn(batch, self._scratch)
        if self.rate_check and self.passes == 1:
            self.rate_check.add(batch, predictions)
        labelled = Labelled.of(batch, self.model.targets(batch), predictions)
        if self.model.output is Output.NUMBER:
            labelled = self._without_first_error(labelled, is_blank=is_blank)
        of_file = self.bad_files.add(batch, labelled) if self.bad_files and self.passes == 1 else None
        self.latest.add(labelled, of_file)
        self.order.add(labelled.targets)
        return predictions

    def _without_first_error(self, labelled: Labelled, *, is_blank: bool) -> Labelled:
        """Nothing can foretell the size of the first number, and its error would outweigh millions of others.

        Of amounts, that is the first above 0.
        """
        needs_positive = self.model.loss.needs_positive
        is_due = is_blank
        if needs_positive:
            is_due = not self.rows_before and self.passes == 1 and not self.progressive.mean_label
        if not is_due:
            return labelled
        firsts = np.flatnonzero(labelled.targets)[:1] if needs_positive else slice(1)
        predictions = labelled.predictions.copy()
        predictions[firsts] = labelled.targets[firsts]
        return labelled._replace(predictions=predictions)

    def _check_classes(self, counts: Counts) -> None:
        classes, settings = self.model.classes, self.model.settings
        if classes and not self.rows_before and settings.classes is None:
            refuse_ids(classes.names, self.learned, counts.name)
        absent = [name for name, _ in settings.class_weight or () if classes and classes.find(name) is None]
        if absent:
            _log.warning(f"no label in {counts.name} is {quote(absent[0])}, which --class-weight names")

    def _check_loss(self) -> None:
        """Compare the model with a constant, as it learned and in the end."""
        loss = self.model.loss
        constant = self.progressive.constant
        learned_badly = self.learned >= _ROWS_TO_JUDGE and self.latest.value > _POOR_PROGRESS * constant
        final = self.spot_check.loss(self.pipeline) if learned_badly or not self.model.follows_drift else None
        if not final or final.value <= _WORSE * final.constant + loss.sampling_noise:
            if learned_badly:
                _log.warning(f"the {loss.title} {self.latest.value:.4g} is well above a constant's {constant:.4g}")
            return
        finding = (
            f"on a sample of its own rows, the final model's {loss.title} is {final.value:.4g} "
            f"and a constant's {final.constant:.4g}"
        )
        has_fixed_rate = self.model.settings.learning_rate is not None
        advice = "-l may be too high" if has_fixed_rate else "aggregated rows need --shuffle and several --passes"
        # Either sign alone can come from drift, and so can both in a model that learned other rows first.
        if learned_badly and not self.rows_before and final.value > _FAR_WORSE * final.constant + loss.sampling_noise:
            raise DataError(f"{finding}, so it is not saved; {advice}")
        _log.warning(f"{finding}; unless the rows have drifted, {advice}")


def trial_of(pipeline: Pipeline) -> Trial:
    """The kind of trial that the pipeline's model takes."""
    return OnlineTrial(pipeline) if isinstance(pipeline.model, OnlineModel) else Trial(pipeline)
