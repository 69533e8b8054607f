"""The model of `--optimizer bayes`."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DivergedError
from streamlearn.losses.protocol import Rule
from streamlearn.models.arrays import Arrays, is_finite, nest, require_counts, unnest
from streamlearn.models.base import Contributions
from streamlearn.models.gathered import Gathered
from streamlearn.models.gradient.descent import INITIALS, ROWS, WEIGHT
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.models.gradient.terms import Stages
from streamlearn.models.gradient.together import ROWS_LEARNED_ALONE, Ledger, Together
from streamlearn.models.gradient.weights import Weights
from streamlearn.models.posterior import centres
from streamlearn.models.posterior.beliefs import PRECISION, WIDTH, Beliefs, Means
from streamlearn.models.posterior.explanation import group_facts, number_facts, posterior_parameters
from streamlearn.models.posterior.loop import (
    FEATURES,
    HEAVIEST,
    NOISE,
    REFERENCE,
    SQUARED_WEIGHT,
    TOTALS,
    UNIT,
    Loop,
    Witness,
    learn_rows,
    trust,
    usual_prior,
)
from streamlearn.models.posterior.merging import NO_CLOCK, PosteriorChanges, groups_of, merge_arrays, scales_of
from streamlearn.models.posterior.priors import Priors
from streamlearn.models.posterior.ranges import Ranges, unclamped
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import bind
from streamlearn.native.primitives import Array


class PosteriorModel(HashedModel):
    """A linear model that needs no learning rate. Any factors learn what it leaves, and count as far as they help."""

    changes: ClassVar[type[PosteriorChanges]] = PosteriorChanges
    follows_drift = True
    # A column that has had no number has infinite ends.
    nonfinite_arrays: ClassVar[tuple[str, ...]] = ("ranges.ends",)
    _pass_number = 1

    @property
    def rows(self) -> int:
        return int(self._totals[ROWS])

    def start_pass(self, number: int) -> None:
        self._pass_number = number

    def check_learners(self) -> None:
        pass

    def class_weights(self) -> Array:
        return self.loss.class_weights(self._rule.sums, float(self._totals[WEIGHT]))

    def remarks(self) -> list[str]:
        return [f"the pairs count for {trust(self._totals):.0%} of their score"] if self.settings.factors else []

    def raw_scores(self, batch: Batch, scratch: Scratch) -> Array:
        return self._scores(self._unlabelled(batch), scratch)

    def deviations(self, batch: Batch, scratch: Scratch) -> Array:
        """As `Uncertain.deviations`."""
        variances = np.empty((batch.rows, self._rule.outputs()))
        scores = self._scores(self._unlabelled(batch), scratch, variances)
        of_likeliest = np.take_along_axis(variances, scores.argmax(axis=1)[:, None], axis=1)[:, 0]
        deviations: Array = np.sqrt(of_likeliest * self._totals[NOISE]) * self._totals[UNIT]
        return np.where(np.isnan(batch.initials), np.nan, deviations)

    def contributions(self, batch: Batch, contrast: Array, scratch: Scratch) -> Contributions:
        """A number beyond its column's range is unseen, and adds what the nearer end does."""
        clamped = self._unlabelled(batch)
        found = super().contributions(self._centred(clamped), contrast, scratch)
        return unclamped(found, batch, clamped)

    def stored(self) -> dict[str, Array | Gathered]:
        arrays = self._weights.stored() | self._priors.arrays()
        arrays |= {"totals": self._totals.copy(), "labels": self._rule.sums.copy(), "centres": self._centres.copy()}
        if not all(map(is_finite, arrays.values())):
            raise DivergedError("the model's numbers have left the range of a float; the rows' are too far apart")
        return arrays | self._shape_arrays() | nest("ranges", self._ranges.arrays())

    def restore(self, arrays: Arrays) -> None:
        self._restore_shape(arrays)
        self._totals[:], self._rule.sums[:] = arrays["totals"], arrays["labels"]
        self._centres[:] = arrays["centres"].reshape(self._centres.shape)
        self._weights.restore(arrays)
        self._priors.restore(arrays)
        self._ranges.restore(unnest("ranges", arrays))
        buckets = arrays["buckets"]
        counts = self._centres[:, centres.COUNT]
        require_counts(buckets[:, PRECISION], self._totals[[ROWS, WEIGHT, REFERENCE, UNIT, NOISE]], counts)
        if groups_of(buckets).max(initial=0) >= len(self._priors.ids) or scales_of(buckets).min(initial=1) <= 0:
            raise ValueError("a bucket has no scale, or no group")

    def merge(self, others: Sequence[Self]) -> None:
        merged = merge_arrays(self.settings, [model.arrays() for model in (self, *others)])
        self._forget()
        self.restore(merged)

    def facts(self) -> dict[str, Any]:
        arrays = self.arrays()
        reference = self._totals[REFERENCE]
        facts = self._label_facts(self.loss.scaled(self._rule.sums, reference), float(self._totals[WEIGHT] * reference))
        if self.settings.factors:
            facts["trust"] = float(trust(self._totals))
        facts["buckets_used"] = len(arrays["indices"])
        return facts | {"groups": group_facts(self._layout, arrays)} | number_facts(self._layout, arrays)

    def parameters(self) -> dict[str, Array]:
        columns = posterior_parameters(self.settings, self.arrays(), self._priors, has_baseline=self._has_baseline)
        return self._with_labels(columns)

    def _fitted(self, arrays: dict[str, Array]) -> dict[str, Array]:
        by_column = {"centres": self._centres} | nest("ranges", self._ranges.arrays())
        return arrays | {
            name: np.concatenate([arrays[name], blank[len(arrays[name]) :]]) for name, blank in by_column.items()
        }

    def _begin(self) -> None:
        layout = self._layout
        self._weights = Weights(self.settings, self.loss, WIDTH)
        self._priors = Priors.allocate(max(layout.namespaces.values(), default=0) if layout.is_fine else 0)
        self._ranges = Ranges.allocate(layout)
        self._centres = centres.blank_states(layout)
        self._rule = self.loss.rule(np.zeros(0, np.int64), has_baseline=self._has_baseline)
        self._totals = np.zeros(TOTALS)
        self._totals[NOISE] = 1

    def _set_classes(self, salts: Array) -> None:
        known = self._rule.sums
        self._rule = self.loss.rule(salts, has_baseline=self._has_baseline)
        self._rule.sums[: len(known)] = known

    def _learn_run(self, batch: Batch, scratch: Scratch) -> list[Array]:
        self._ranges.learn(batch)
        is_alone = scratch.threads == 1 or self.rows < ROWS_LEARNED_ALONE
        return [
            self.loss.predictions(self._scores(batch, scratch) if is_alone else self._learn_together(batch, scratch))
        ]

    def _learn_together(self, batch: Batch, scratch: Scratch) -> Array:
        def learn(rows: Batch, own: Scratch, ledger: Ledger) -> Array:
            loop = self._loop(own, Witness())._replace(loss=ledger.rule, totals=ledger.totals, may_tune=own is scratch)
            return self._run_loop(rows, loop)

        summed = ROWS, WEIGHT, INITIALS, FEATURES, SQUARED_WEIGHT
        together = Together(Ledger(self._rule, self._totals), self.loss, self._new_rule, summed, [HEAVIEST])
        return together.learn(self._centred(batch), scratch, learn, self.cost)

    def _new_rule(self) -> Rule:
        return self.loss.rule(self._salts, has_baseline=self._has_baseline)

    def _stages(self, scratch: Scratch) -> Stages:
        totals = self._totals
        beliefs = Beliefs.of(self._weights.table, self._priors, scratch)
        pairs = self._weights.pairs(beliefs, scratch)
        pair_unit = trust(totals) * self._rule.unit(totals[WEIGHT])
        return Stages(Means(beliefs, usual_prior(totals)), pairs, NO_CLOCK, float(totals[UNIT]), float(pair_unit))

    def _sums(self, batch: Batch, scratch: Scratch) -> Array:
        return self._run_loop(batch, self._loop(scratch, Witness()))

    def _unlabelled(self, batch: Batch) -> Batch:
        """The rows as they are scored. Without a label a row writes only to the scratch, so one kernel serves both."""
        return self._ranges.clamped(batch._replace(labels=np.full(batch.rows, np.nan)))

    def _centred(self, batch: Batch) -> Batch:
        centred = centres.centred(batch, self._centres)
        if centred is not batch and batch.learnable().any():
            # A sentinel has a bucket of its own.
            self._weights.expect(centred, self._salts)
        return centred

    def _scores(self, batch: Batch, scratch: Scratch, variances: Array | None = None) -> Array:
        """Learn the rows that have labels, and return rows x outputs of scores from before."""
        return self._run_loop(self._centred(batch), self._loop(scratch, Witness()), variances)

    def _run_loop(self, batch: Batch, loop: Loop, variances: Array | None = None) -> Array:
        scores = np.empty((batch.rows, self._rule.outputs()))
        learn_rows(batch, self._by_field(batch), loop, scores, np.empty(0) if variances is None else variances)
        return scores

    def _bound_loop(self, batch: Batch, scratch: Scratch, scores: Array) -> Callable[[int], int]:
        return bind(learn_rows, batch, batch, self._loop(scratch, Witness()), scores, np.empty(0), varying=batch.labels)

    def _loop(self, scratch: Scratch, witness: Any) -> Loop:
        beliefs = Beliefs.of(self._weights.table, self._priors, scratch)
        work = scratch.array("outputs", (6, max(self._rule.outputs(), 1)), np.float64)
        return Loop(
            beliefs,
            self._weights.pairs(beliefs, scratch),
            bool(self.settings.factors),
            witness,
            self._rule,
            self._totals,
            self._has_baseline,
            self.loss.has_noise,
            float(self.settings.negative_rate or 1),
            self.settings.seed,
            self._pass_number,
            True,
            *work,
        )
