"""--learners: threads that learn rows side by side, in one table and with no lock (Niu and others, 2011).

Every row changes the totals and the sums of the labels, so threads that shared those would lose counts and keep waiting
for each other. All but the first have copies of their own, whose gains are added up after each batch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.losses.protocol import Loss, Rule
from streamlearn.models.gradient.descent import LIGHTEST, WEIGHT
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array

# The first rows set the scales, the unit and the priors, and each of them moves the weights far.
ROWS_LEARNED_ALONE = 2**13


class Ledger(NamedTuple):
    """What one thread knows of the rows learned."""

    rule: Rule
    totals: Array


class Together(NamedTuple):
    """A model's own ledger, and how to copy it."""

    own: Ledger
    loss: Loss
    new_rule: Callable[[], Rule]
    # Places in the totals. Any others are the first thread's to keep.
    summed: Sequence[int]
    greatest: Sequence[int] = ()

    def learn(
        self, batch: Batch, scratch: Scratch, learn: Callable[[Batch, Scratch, Ledger], Array], cost: int
    ) -> Array:
        """The scores that `learn` gives runs of the rows. They stop short where it does. See `Scratch.share_out`."""
        base = self._copy()
        ledgers = [self.own, *(self._copy() for _ in range(scratch.threads - 1))]
        runs = scratch.share_out(batch, lambda rows, own: (rows.rows, learn(rows, own, ledgers[own.number])), cost)
        self._add_gains(base, ledgers)
        short = next((number for number, (rows, scores) in enumerate(runs) if len(scores) < rows), len(runs))
        return np.concatenate([scores for _, scores in runs[: short + 1]])

    def _copy(self) -> Ledger:
        rule = self.new_rule()
        rule.sums[:] = self.own.rule.sums
        return Ledger(rule, self.own.totals.copy())

    def _add_gains(self, base: Ledger, ledgers: Sequence[Ledger]) -> None:
        # Every ledger includes the base, so all but one of those are taken out again.
        times = 1 - len(ledgers)
        totals = np.array([each.totals for each in ledgers])
        sums = np.array([*(each.rule.sums for each in ledgers), self.loss.scaled(base.rule.sums, times)])
        self.own.rule.sums[:] = self.loss.merged(sums, np.append(totals[:, WEIGHT], times * base.totals[WEIGHT]))
        summed, greatest = list(self.summed), list(self.greatest)
        self.own.totals[summed] = totals[:, summed].sum(axis=0) + times * base.totals[summed]
        self.own.totals[greatest] = totals[:, greatest].max(axis=0)
        self.own.totals[LIGHTEST] = totals[:, LIGHTEST].min()
