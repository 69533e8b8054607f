"""Averages imported models that have learned apart."""

from collections.abc import Sequence

import numpy as np

from streamlearn.models.arrays import Arrays
from streamlearn.models.online import Changes
from streamlearn.models.vw.scoring import (
    ANCHOR,
    CONTRACTION,
    GRAVITY,
    HIGHEST,
    LOWEST,
    NO_ANCHOR,
    ROWS,
    WEIGHT,
    penalized,
)
from streamlearn.native.primitives import Array


def merge_arrays(parts: Sequence[Arrays]) -> dict[str, Array]:
    """Each bucket is the mean over the parts that have it, which count by their rows. Only the rows are added up."""
    totals = np.array([part["totals"] for part in parts])
    # A model that VW saved without its state doesn't tell its rows.
    shares = totals[:, ROWS] if totals[:, ROWS].all() else np.ones(len(parts))
    indices = np.unique(np.concatenate([part["indices"] for part in parts]))
    sums = np.zeros((len(indices), parts[0]["buckets"].shape[1]))
    held = np.zeros((len(indices), 1))
    for part, share in zip(parts, shares, strict=True):
        buckets = part["buckets"].astype(np.float64)
        places = indices.searchsorted(part["indices"])
        buckets[:, [ANCHOR, WEIGHT]] = penalized(buckets[:, [ANCHOR, WEIGHT]], *part["totals"][[GRAVITY, CONTRACTION]])
        sums[places] += share * buckets
        held[places] += share
    merged = np.average(totals, axis=0, weights=shares)
    merged[[ROWS, GRAVITY, CONTRACTION]] = totals[:, ROWS].sum(), 0, 1
    merged[[LOWEST, HIGHEST]] = totals[:, LOWEST].min(), totals[:, HIGHEST].max()
    means = (sums / held).astype(np.float32)
    means[abs(means[:, ANCHOR]) < NO_ANCHOR, ANCHOR] = NO_ANCHOR
    return {**parts[0], "totals": merged, "indices": indices, "buckets": means}


class VwChanges(Changes):
    """A change is the whole model, since the penalties move every weight."""

    def merged(self, base: Arrays, changes: Sequence[Arrays]) -> Arrays:
        if len(changes) == 1:
            return changes[0]
        merged = merge_arrays(changes)
        # Every change includes the base's rows.
        merged["totals"][ROWS] -= (len(changes) - 1) * base["totals"][ROWS]
        return merged
