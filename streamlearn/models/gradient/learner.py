"""One gradient model, learning at a rate that its caller chooses."""

import math
from collections.abc import Callable

import numpy as np

from streamlearn.batch import Batch
from streamlearn.losses.protocol import Loss, Rule
from streamlearn.models.arrays import Arrays
from streamlearn.models.gathered import Gathered
from streamlearn.models.gradient.cells import clock_of
from streamlearn.models.gradient.descent import INITIALS, ROWS, STEPS, TOTALS, WEIGHT, Descent, learn_rows
from streamlearn.models.gradient.linear import Linear
from streamlearn.models.gradient.methods import method_of, weight_optimizer
from streamlearn.models.gradient.terms import Stages
from streamlearn.models.gradient.together import ROWS_LEARNED_ALONE, Ledger, Together
from streamlearn.models.gradient.weights import Weights
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import bind
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning

# Far beyond any score that a model needs. A self-tuned rate is never to blame for one, so then only NaN counts.
_DIVERGED_SCORE = 1e4
# A surprise among the first rows would otherwise move every weight by a whole step.
_WARM_ROWS = 64


class Learner:
    """Weights, with the sums of the labels and the totals of the steps that led to them."""

    def __init__(self, settings: Learning, loss: Loss, *, has_baseline: bool) -> None:
        self._settings = settings
        self._loss = loss
        self._has_baseline = has_baseline
        self._method = method_of(settings)
        self._optimizer = weight_optimizer(settings)
        self.weights = Weights(settings, loss, 1 + len(self._optimizer.slots()))
        self._salts: Array = np.zeros(0, np.int64)
        self.rule = self._new_rule()
        self.totals = np.zeros(TOTALS)
        self.step_rows = settings.batch_size if isinstance(settings.batch_size, int) else 1

    def set_classes(self, salts: Array) -> None:
        """Make room for more classes."""
        known = self.rule.sums
        self._salts = salts
        self.rule = self._new_rule()
        self.rule.sums[: len(known)] = known

    def learn(self, batch: Batch, rate: float, scratch: Scratch) -> Array:
        """Each row's prediction from before its update. It stops short at a row where the model has diverged."""
        if scratch.threads == 1 or self.totals[ROWS] < ROWS_LEARNED_ALONE:
            return self._loss.predictions(self.scores(batch, rate, scratch))
        together = Together(Ledger(self.rule, self.totals), self._loss, self._new_rule, (ROWS, WEIGHT, INITIALS, STEPS))
        cost = self.weights.cost * self.rule.outputs()
        scores = together.learn(batch, scratch, lambda rows, own, ledger: self.scores(rows, rate, own, ledger), cost)
        return self._loss.predictions(scores)

    def scores(self, batch: Batch, rate: float, scratch: Scratch, ledger: Ledger | None = None) -> Array:
        """As `learn`, but it gives rows x outputs of scores."""
        scores = np.empty((batch.rows, self.rule.outputs()))
        descent = self._descent(scratch)
        if ledger:
            descent = descent._replace(loss=ledger.rule, totals=ledger.totals)
        return scores[: learn_rows(batch, descent, float(rate), scores)]

    def bound(self, batch: Batch, scratch: Scratch, scores: Array) -> Callable[[int], int]:
        """The kernel that writes the scores of so many of these rows, which have no labels."""
        return bind(learn_rows, batch, self._descent(scratch), 0.0, scores, varying=batch.labels)

    def stages(self, scratch: Scratch) -> Stages:
        """The scorers whose terms make up a score."""
        linear = Linear.of(self.weights.table, self._optimizer, scratch)
        pairs = self.weights.pairs(linear, scratch)
        unit = float(self.rule.unit(self.totals[WEIGHT]))
        return Stages(linear, pairs, clock_of(self.totals), unit, unit)

    def copy_from(self, other: "Learner") -> None:
        """Become the twin of a linear learner."""
        self.totals[:] = other.totals
        self.rule.sums[:] = other.rule.sums
        self.weights.table.floats[:] = other.weights.table.floats

    def stored(self) -> dict[str, Array | Gathered]:
        """All that it has learned."""
        return {"totals": self.totals.copy(), "labels": self.rule.sums.copy(), **self.weights.stored()}

    def restore(self, arrays: Arrays) -> None:
        """Load what `stored` gave."""
        self.totals[:] = arrays["totals"]
        self.rule.sums[:] = arrays["labels"]
        self.weights.restore(arrays)

    def _new_rule(self) -> Rule:
        return self._loss.rule(self._salts, has_baseline=self._has_baseline)

    def _descent(self, scratch: Scratch) -> Descent:
        settings = self._settings
        method = self._method
        outputs = (max(self.rule.outputs(), 1),)
        linear = Linear.of(self.weights.table, self._optimizer, scratch)
        return Descent(
            linear=linear,
            pairs=self.weights.pairs(linear, scratch),
            loss=self.rule,
            totals=self.totals,
            has_baseline=self._has_baseline,
            power_t=float(settings.power_t or 0),
            initial_t=float(settings.initial_t or 1),
            step_rows=self.step_rows,
            # An adaptive optimizer takes the sum of a step's gradients, since its epsilon is sized for one row's.
            row_share=1.0 if method.is_adaptive else 1 / self.step_rows,
            splits_weights=method.splits_weights and settings.batch_size == 1,
            longest_run=method.longest_run,
            negative_rate=float(settings.negative_rate or 1),
            seed=settings.seed,
            is_plain=settings.plain_steps,
            # A rate that is given is followed as it is.
            warm_rows=0 if settings.plain_steps or settings.learning_rate else _WARM_ROWS,
            diverged_score=_DIVERGED_SCORE if settings.learning_rate else math.inf,
            scores=scratch.array("scores", outputs, np.float64),
            gradients=scratch.array("gradients", outputs, np.float64),
        )
