"""How the changes of a gradient model's copies are averaged."""

from collections.abc import Sequence

import numpy as np

from streamlearn.losses.protocol import Loss, loss_of
from streamlearn.models.arrays import Arrays, unnest
from streamlearn.models.gradient.descent import INITIALS, ROWS, WEIGHT
from streamlearn.models.gradient.merging import merge_arrays, merge_labels
from streamlearn.models.online import Changes

_SUMMED = [ROWS, WEIGHT, INITIALS]


class GradientChanges(Changes):
    """Each bucket is the mean over the changes that list it."""

    by_bucket = ("buckets", "factors")

    def can_merge(self, base: Arrays) -> bool:
        # The race for a learning rate can't be averaged.
        return not unnest("race", base)

    def has_same_buckets(self, base: Arrays, other: Arrays) -> bool:
        # A new field changes every bucket.
        return len(base.get("fields", ())) == len(other.get("fields", ()))

    def merged(self, base: Arrays, changes: Sequence[Arrays]) -> Arrays:
        """The base's rows count once, and have no say in the mean."""
        base_weight = base["totals"][WEIGHT]
        changes = [each for each in changes if each["totals"][WEIGHT] > base_weight] or changes[:1]
        if len(changes) == 1:
            return changes[0]
        loss = loss_of(self.settings)
        # Shrinking a change's sums to the weight of its own rows keeps their ratios, which its weights rest on.
        own_rows = [_scaled(each, 1 - base_weight / each["totals"][WEIGHT], loss) for each in changes]
        merged = merge_arrays(self.settings, own_rows)
        # Every change includes the base, so all but one of those are taken out again.
        parts = [*changes, _scaled(base, 1 - len(changes), loss)] if base_weight else changes
        merged["totals"][_SUMMED] = np.sum([each["totals"][_SUMMED] for each in parts], axis=0)
        return merged | merge_labels(loss, parts)


def _scaled(arrays: Arrays, factor: float, loss: Loss) -> Arrays:
    totals = arrays["totals"].copy()
    totals[_SUMMED] *= factor
    return {**arrays, "totals": totals, "labels": loss.scaled(arrays["labels"], factor)}
