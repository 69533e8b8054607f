"""Trains one or more models over the same passes."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, DivergedError, SettingsError
from streamlearn.features.derive import Deriver
from streamlearn.features.selection import require_columns
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.jobs.checkpoint import Checkpoint, Snapshot
from streamlearn.jobs.passes import Passes
from streamlearn.jobs.setup import Setup
from streamlearn.jobs.spot_check import SpotCheck
from streamlearn.metrics.curve import LossCurve
from streamlearn.metrics.label_order import LabelOrder
from streamlearn.metrics.mean_loss import MeanLoss
from streamlearn.models.base import Output
from streamlearn.models.gradient.descent import WEIGHT
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.gradient.settings import WHOLE_PASS
from streamlearn.native.primitives import Array
from streamlearn.readers.labels import Labels
from streamlearn.report.progress import progress
from streamlearn.settings import Settings
from streamlearn.storage.models import SavedModel

_LABELS = {"logistic": Labels.BINARY, "squared": Labels.NUMBER, "softmax": Labels.CLASS}
_FIGURES = ("passes", "best_pass", "validation", "training_losses", "validation_losses", "is_new")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan(Settings):
    """How one run goes over its input. None of it is kept in a model."""

    passes: int = 1
    shuffle: bool = False
    cache: str | None = None
    validate: tuple[str, ...] = ()
    early_terminate: int = 5


class Contender:
    """A model in training, with its figures."""

    def __init__(self, features: FeatureSpec, model: GradientModel) -> None:
        self.features, self.model = features, model
        self.progressive = self.latest = LossCurve(model, traced=True)
        # For each finished pass.
        self.training_losses: list[float] = []
        self.validation_losses: list[float] = []
        self.validation: float | None = None
        self.passes = self.best_pass = 0
        self.best_arrays: dict[str, Array] | None = None
        self.failure: DivergedError | None = None
        self.is_new = not model.rows
        self.order = LabelOrder(_rows_by_class(model))

    def state(self) -> dict[str, Any]:
        """With the model and `best_arrays`, all that a checkpoint needs."""
        losses = {"progressive": self.progressive.state(), "latest": self.latest.state()}
        return {name: getattr(self, name) for name in _FIGURES} | losses | {"order": self.order.state()}

    def resume(self, snapshot: Snapshot) -> None:
        for name in _FIGURES:
            setattr(self, name, snapshot.state[name])
        self.latest = self.progressive if self.passes == 1 else LossCurve(self.model, traced=False)
        self.progressive.restore(snapshot.state["progressive"])
        self.latest.restore(snapshot.state["latest"])
        self.order.restore(snapshot.state["order"])
        self.best_arrays = dict(snapshot.arrays) or None

    @property
    def learned_sorted_rows(self) -> bool:
        """A step over a whole pass doesn't depend on the order."""
        return self.order.is_sorted and self.model.settings.batch_size != WHOLE_PASS

    def require_mixed(self, input_name: str, *, shuffled: bool) -> None:
        """Refuse a model that has just learned sorted rows, since it follows their last label."""
        if not self.learned_sorted_rows:
            return
        if shuffled:
            raise DataError(f"nearly every label in {input_name} is the same; --shuffle it together with other rows")
        raise DataError(
            f"the last rows of {input_name} are sorted by label, or all have one label, and the model would follow "
            "that label. Give --shuffle, with other rows too if these are all alike"
        )

    def keep_best(self) -> None:
        if self.best_arrays is not None and self.best_pass < self.passes:
            self.model = GradientModel(self.model.settings, has_baseline=not self.features.noconstant)
            self.model.restore(self.best_arrays)
        self.best_arrays = None


def _rows_by_class(model: GradientModel) -> Array | None:
    """Estimated from each class's weight. None for numbers."""
    if model.output is Output.NUMBER:
        return None
    rule = model._learner.rule
    weights = rule.loss.sums if model.classes else np.append(rule.totals[WEIGHT] - rule.loss.sums, rule.loss.sums)
    rows: Array = weights * model.rows / (rule.totals[WEIGHT] or 1)
    return rows


def labels_for(setup: Setup, model: GradientModel) -> Labels:
    if model.settings.loss != "logistic" and setup.schema.positive is not None:
        raise SettingsError("--positive is only for --loss logistic")
    return _LABELS[model.settings.loss]


def learned_targets(model: GradientModel, batch: Batch) -> Array:
    """The numbers, or the classes counted from 0, of the rows that were learned."""
    targets: Array = model.targets(batch)[batch.learnable()]
    return targets if model.output is Output.NUMBER else np.maximum(targets, 0)


def column_fields(setup: Setup) -> list[int]:
    return [namespace_id(name_bytes(name)) for name in setup.schema.kinds(setup.features.bin)]


class Fit:
    """Opens the input on creation, which completes `setup.schema`. --checkpoint is for a single contender."""

    def __init__(self, setup: Setup, contenders: Sequence[Contender], files: contextlib.ExitStack) -> None:
        self.plan, self._setup, self._contenders = Plan.from_options(setup.options), setup, contenders
        labels = labels_for(setup, contenders[0].model)
        if "early_terminate" in setup.options and not self.plan.validate:
            raise SettingsError("--early-terminate needs --validate, since no rows are held out otherwise")
        self.spot_check = SpotCheck(has_classes=labels is Labels.CLASS)
        self._whole_pass = [each.model for each in contenders if each.model.settings.batch_size == WHOLE_PASS]
        plan = self.plan
        self._checkpoint = Checkpoint(
            setup,
            passes=plan.passes,
            shuffle=plan.shuffle,
            early_terminate=plan.early_terminate,
            validate=len(plan.validate),
        )
        if self._checkpoint.resumed:
            contenders[0].resume(self._checkpoint.resumed)
        repeats = plan.passes > 1 or plan.shuffle or bool(self._whole_pass)
        specs = dict.fromkeys(each.features for each in contenders)
        self._names = {spec: names for spec in specs if (names := setup.names())}
        self.rows = Passes(
            setup,
            labels,
            files,
            repeats=repeats,
            cache=plan.cache,
            names=self._names,
            checkpoint=self._checkpoint,
        )
        self._held_out = None
        if self.plan.validate:
            self._held_out = Passes(setup.for_inputs(self.plan.validate), labels, files, repeats=True)
        for contender in contenders:
            contender.model.expect_fields(column_fields(setup))
            if setup.saved is None:
                require_columns(contender.features, setup.schema)
        self._derivers = {each: Deriver(each.features, setup.schema) for each in contenders}

    def run(self, check: Callable[[], None], on_predictions: Callable[[Batch, Array], None] | None = None) -> None:
        """`check` may refuse the result before the last checkpoint. `on_predictions` sees the first pass.

        A model that diverges drops out, unless it is the only one.
        """
        if self._held_out and not self._held_out.learnable_rows():
            raise DataError(f"--validate {self._held_out.stream.name} has no labelled rows")
        for model in self._whole_pass:
            model.set_step_rows(max(self.rows.learnable_rows(), 1))
        with self._checkpoint.saving(self._snapshot, lambda: not self._contenders[0].learned_sorted_rows):
            self._run_passes(on_predictions)
            for contender in {each.features: each for each in self._contenders}.values():
                self._derivers[contender].finish(is_new_model=contender.is_new and bool(contender.progressive.rows))
            check()

    def result(self, contender: Contender) -> SavedModel:
        """The contender as it was after its best pass."""
        contender.keep_best()
        return self._saved(contender)

    def _saved(self, contender: Contender) -> SavedModel:
        return SavedModel(self._setup.schema, contender.features, contender.model, self._names.get(contender.features))

    def _snapshot(self) -> Snapshot:
        [contender] = self._contenders
        return Snapshot(self._saved(contender), contender.state(), contender.best_arrays or {})

    def _run_passes(self, on_predictions: Callable[[Batch, Array], None] | None) -> None:
        running = list(self._contenders)
        for number in range(max(running[0].passes, 1), self.plan.passes + 1):
            self._run_pass(number, running, on_predictions if number == 1 else None)
            running = [each for each in running if not each.failure]
            if not any(each.latest.rows for each in running):
                break
            if not self._setup.options.get("partial"):
                for contender in running:
                    contender.require_mixed(self.rows.stream.name, shuffled=self.plan.shuffle)
            if self._held_out:
                self._validate(number, running, self._held_out.batches())
                running = [each for each in running if number - each.best_pass < self.plan.early_terminate]
            elif self.plan.passes > 1 and len(self._contenders) == 1:
                _log.info(f"pass {number}: training {running[0].latest.name} {running[0].latest.value:.6f}")
            if not running:
                break

    def _run_pass(
        self, number: int, running: list[Contender], on_predictions: Callable[[Batch, Array], None] | None
    ) -> None:
        if running[0].passes < number:
            with self._checkpoint.step():
                self._checkpoint.start_pass()
                for contender in running:
                    contender.passes = number
                    if number > 1:
                        contender.latest = LossCurve(contender.model, traced=False)

        def status() -> str:
            best = min((each.latest.value for each in running if each.latest.rows), default=math.nan)
            return "" if math.isnan(best) else f"{running[0].latest.name} {best:.6f}"

        shuffle = (running[0].model.settings.seed, number) if self.plan.shuffle else None
        with progress(self.rows, status, lines=number == 1) as update:
            for rows in self.rows.batches(shuffle):
                for contender in running:
                    try:
                        for batch in () if contender.failure else self._derivers[contender](rows):
                            self._learn(contender, batch, on_predictions)
                    except DivergedError as error:
                        if len(self._contenders) == 1:
                            raise
                        contender.failure = error
                if number == 1:
                    self.spot_check.add(rows)
                update()
        for contender in running:
            contender.training_losses[number - 1 :] = [contender.latest.value]

    def _learn(self, contender: Contender, rows: Batch, on_predictions: Callable[[Batch, Array], None] | None) -> None:
        for part in contender.model.parts(rows):
            for batch in self._checkpoint.unlearned(part):
                with self._checkpoint.step(batch.rows):
                    predictions = contender.model.learn(batch)
                    contender.latest.add(batch, predictions)
                    contender.order.add(learned_targets(contender.model, batch))
                if on_predictions:
                    on_predictions(batch, predictions)

    def _validate(self, number: int, running: list[Contender], batches: Iterable[Batch]) -> None:
        losses = {each: MeanLoss(each.model) for each in running}
        for rows in batches:
            for contender, loss in losses.items():
                for batch in self._derivers[contender](rows):
                    for part in contender.model.parts(batch):
                        loss.add(part, contender.model.predict(part))
        for contender, loss in losses.items():
            contender.validation_losses[number - 1 :] = [loss.value]
            if contender.validation is None or loss.value < contender.validation:
                with self._checkpoint.step():
                    contender.validation, contender.best_pass = loss.value, number
                    contender.best_arrays = contender.model.arrays() if number < self.plan.passes else None
        figure, name = min((loss.value, loss.name) for loss in losses.values())
        trained = f"training {name} {running[0].latest.value:.6f}, " * (len(self._contenders) == 1)
        _log.info(f"pass {number}: {trained}validation {name} {figure:.6f}")
