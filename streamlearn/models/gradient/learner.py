"""One gradient model, learning at a rate that its caller chooses."""

import math
from collections.abc import Mapping

import numpy as np

from streamlearn.batch import Batch
from streamlearn.losses.kinds import new_loss
from streamlearn.losses.softmax import Softmax
from streamlearn.models.gradient.descent import TOTALS, Rule, learn_rows
from streamlearn.models.gradient.scorers import build_scorer, linear_part, restore_scorer, scorer_arrays, with_fields
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.native.primitives import Array

# Far beyond any score that a model needs. A self-tuned rate is never to blame for one, so then only NaN counts.
_DIVERGED_SCORE = 1e4
# Thousands of copies in a run would drag the model to one label, where aggregated rows stand for a mix.
_LONGEST_RUN = 4.0


class Learner:
    def __init__(self, settings: GradientSettings, *, has_baseline: bool) -> None:
        self._settings = settings
        self.rule = Rule(
            scorer=build_scorer(settings),
            loss=new_loss(settings.loss, has_baseline=has_baseline),
            totals=np.zeros(TOTALS),
            has_baseline=has_baseline,
            power_t=float(settings.power_t or 0),
            initial_t=float(settings.initial_t or 1),
            step_rows=1,
            row_share=1.0,
            # The others' steps don't show in the next score, or depend on a steady rate.
            splits_weights=settings.optimizer in ("adagrad", "sgd") and settings.batch_size == 1,
            longest_run=_LONGEST_RUN if settings.optimizer == "adagrad" else math.inf,
            negative_rate=float(settings.negative_rate or 1),
            seed=settings.seed,
            diverged_score=_DIVERGED_SCORE if settings.learning_rate else math.inf,
            scores=np.zeros(1),
            gradients=np.zeros(1),
        )
        if isinstance(settings.batch_size, int):
            self.set_step_rows(settings.batch_size)

    def set_step_rows(self, rows: int) -> None:
        """An adaptive optimizer takes the sum of a step's gradients, since its epsilon is sized for one row's."""
        self.rule = self.rule._replace(step_rows=rows, row_share=1.0 if self._settings.is_adaptive else 1 / rows)

    def set_classes(self, salts: Array) -> None:
        count = len(salts)
        loss = Softmax(np.pad(self.rule.loss.sums, (0, count - len(self.rule.loss.sums))), salts)
        self.rule = self.rule._replace(loss=loss, scores=np.zeros(count), gradients=np.zeros(count))

    def set_fields(self, count: int) -> None:
        self.rule = self.rule._replace(scorer=with_fields(self.rule.scorer, self._settings, count))

    def learn(self, batch: Batch, rate: float) -> Array:
        """Each row's prediction from before its update. It stops short at a row where the model has diverged."""
        scores = np.empty((batch.rows, self.rule.loss.outputs()))
        return self.rule.loss.predictions(scores[: learn_rows(batch, self.rule, float(rate), scores)])

    def predict(self, batch: Batch) -> Array:
        """Rows without labels change nothing, so one kernel serves both, and only one has to be compiled."""
        return self.learn(batch._replace(labels=np.full(batch.rows, np.nan)), 0.0)

    def copy_from(self, other: "Learner") -> None:
        """Become the twin of a linear learner."""
        ours, theirs = self.rule, other.rule
        ours.totals[:], ours.loss.sums[:] = theirs.totals, theirs.loss.sums
        linear_part(ours.scorer).table.floats[:] = linear_part(theirs.scorer).table.floats

    def arrays(self) -> dict[str, Array]:
        return {
            "totals": self.rule.totals.copy(),
            "labels": self.rule.loss.sums.copy(),
            **scorer_arrays(self.rule.scorer),
        }

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.rule.totals[:], self.rule.loss.sums[:] = arrays["totals"], arrays["labels"]
        restore_scorer(self.rule.scorer, arrays)
