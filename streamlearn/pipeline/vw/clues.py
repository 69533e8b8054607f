"""Works out settings that VW doesn't save from their traces in what it does save."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.models.vw.scoring import MEMORY, SQUARES, WEIGHT
from streamlearn.native.primitives import Array
from streamlearn.pipeline.vw.binary import Counters, Header
from streamlearn.pipeline.vw.options import Options

# VW's range under logistic and Poisson loss. Under the others, it is that of the labels.
LOG_RANGE = (-50.0, 50.0)
_SQUARES_TOLERANCE = 0.01
_MOST_FITTED, _FIT_TOLERANCE = 2**16, 1e-4


def evident_loss(header: Header, options: Options, counters: Counters | None, constant: Array | None) -> str | None:
    """The loss function, if the file leaves no doubt. `constant` is the bucket of the constant feature."""
    if counters and constant is not None and "oaa" not in options:
        # The square of the slope of squared loss is four times that loss, and the constant's bucket adds it up.
        squares = float(constant[SQUARES]) - counters.initial_t
        if squares > 0 and math.isclose(squares, 4 * counters.loss_sum, rel_tol=_SQUARES_TOLERANCE):
            return "squared"
    if (header.lowest, header.highest) != LOG_RANGE:
        return None
    link = options.last("link")
    if link == "poisson":
        return "poisson"
    has_negative_labels = counters is not None and counters.label_sum < 0
    if link in ("logistic", "glf1") or "oaa" in options or "binary" in options or has_negative_labels:
        return "logistic"
    return "poisson" if counters and counters.label_sum > counters.labelled_weight else None


class Ftrl(NamedTuple):
    """FTRL's settings, with VW 9.11's defaults."""

    alpha: float = 0.5
    beta: float = 1.0
    l1: float = 0.0
    l2: float = 0.0

    def pulls(self, buckets: Array) -> Array:
        """The z from which FTRL would work out each weight as it is."""
        weights = buckets[:, WEIGHT]
        roots = np.sqrt(buckets[:, SQUARES], dtype=np.float64)
        wanted = -weights * (self.l2 + (self.beta + roots) / self.alpha) - np.sign(weights) * self.l1
        return np.where(weights != 0, wanted, buckets[:, MEMORY].clip(-self.l1, self.l1))


def evident_ftrl(buckets: Array) -> Ftrl | None:
    """The settings that gave these weights from their z and n, if they tell. --l2 has the effect of a larger beta.

    For a weight that isn't 0, -z = w sqrt(n) / alpha + w (l2 + beta / alpha) + sign(w) l1, which is a linear fit.
    """
    used = np.flatnonzero((buckets[:, WEIGHT] != 0) & (buckets[:, MEMORY] != 0))
    sample = buckets[used[:: len(used) // _MOST_FITTED + 1]].astype(np.float64)
    weights = sample[:, WEIGHT]
    terms = np.column_stack([weights * np.sqrt(sample[:, SQUARES]), weights, np.sign(weights)]) / -sample[:, [MEMORY]]
    fit, _, rank, _ = np.linalg.lstsq(terms, np.ones(len(terms)), rcond=None)
    if rank < len(fit) or len(terms) <= len(fit) or abs(terms @ fit - 1).max() > _FIT_TOLERANCE:
        return None
    # A term that never counts is only the rounding of float32s.
    inverse_alpha, stiffness, l1 = np.where(abs(terms * fit).max(axis=0) > _FIT_TOLERANCE, fit, 0).tolist()
    if not inverse_alpha > 0 or min(stiffness, l1) < 0:
        return None
    return Ftrl(*(float(f"{each:.6g}") for each in (1 / inverse_alpha, stiffness / inverse_alpha, l1)))
