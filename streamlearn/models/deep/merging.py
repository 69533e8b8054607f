"""Joins deep models. The earlier stages merge as the default learner's do, and tallies are added up."""

from collections.abc import Sequence

import numpy as np

from streamlearn.models.arrays import Arrays, nest, unnest
from streamlearn.models.deep.head import averaged_heads, is_replaying
from streamlearn.models.deep.summaries import TALLY
from streamlearn.models.gradient.descent import ROWS
from streamlearn.models.posterior.merging import PosteriorChanges, merge_arrays
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning


class DeepChanges(PosteriorChanges):
    """Copies of one network stay close enough within a round to be averaged."""

    by_bucket = (*PosteriorChanges.by_bucket, "tallies", "before.tallies")

    def can_merge(self, base: Arrays) -> bool:
        head = unnest("head", base)
        return bool(head) and not is_replaying(head)

    def merged(self, base: Arrays, changes: Sequence[Arrays]) -> Arrays:
        changes = [each for each in changes if each["totals"][ROWS] > base["totals"][ROWS]] or changes[:1]
        return merge_deep(self.settings, changes, base)


def merge_deep(settings: Learning, parts: Sequence[Arrays], base: Arrays | None = None) -> dict[str, Array]:
    """As `merge_arrays`. Networks that learned apart have nothing in common, so the first part's is kept."""
    parts = [part for part in parts if part["totals"][ROWS]] or parts[:1]
    merged = merge_arrays(settings, parts, base)
    first = parts[0]
    if len(parts) == 1:
        return merged
    # Tallies and networks know a class by its place in the list.
    alike = [part for part in parts if np.array_equal(part.get("classes", ()), first.get("classes", ()))]
    merged["tallies"] = _tallies(parts, alike, merged["indices"])
    merged["tally_totals"] = np.sum([part["tally_totals"] for part in alike], axis=0)
    if base is None:
        return merged | {name: array for name, array in first.items() if name.startswith(("head.", "survey."))}
    merged["tally_totals"] -= (len(alike) - 1) * base["tally_totals"]
    return merged | nest("head", averaged_heads(unnest("head", base), [unnest("head", part) for part in alike]))


def _tallies(parts: Sequence[Arrays], counted: Sequence[Arrays], indices: Array) -> Array:
    tallies = np.zeros((len(indices), TALLY), np.float32)
    for part in parts:
        tallies[indices.searchsorted(part["indices"])] = part.get("before.tallies", 0)
    for part in counted:
        tallies[indices.searchsorted(part["indices"])] += part["tallies"] - part.get("before.tallies", 0)
    return tallies
