"""Finds the learning rate: small linear models learn the first rows at different rates, and the best so far leads."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from streamlearn.batch import Batch
from streamlearn.losses.protocol import Loss
from streamlearn.models.arrays import nest, unnest
from streamlearn.models.gathered import Gathered
from streamlearn.models.gradient.learner import Learner
from streamlearn.models.gradient.methods import method_of
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array
from streamlearn.settings.learning import Learning

# In units of `Race._rate_unit`. The first leads until another does better.
_MULTIPLES = (1.0, 0.5, 2.0, 0.25, 4.0)
_SIDE_BITS = 16
_LAST_ROW, _LAST_FEATURE = 2**17, 2**23
# Before this row, a lead is mostly luck.
_FIRST_SHIFT_ROW = 4000
# Until then a stray label can't be told from the rest, and the errors that it causes would decide the race.
_UNJUDGED_ROWS = 3
_LEG_GROWTH = 1.25
_FEATURES_WORTH_A_THREAD = 2**15


class Race:
    """The rate changes only between legs, which end at fixed row counts, so batching has no effect on it."""

    def __init__(self, settings: Learning, loss: Loss, *, has_baseline: bool) -> None:
        side = settings.replace(bits=min(settings.bits, _SIDE_BITS), model="linear", factors=None, factor_l2=None)
        self._settings = settings
        self._loss = loss
        self.sides = [Learner(side, loss, has_baseline=has_baseline) for _ in _MULTIPLES]
        # The sides learn beside the real model, so they can't use its scratch.
        self._scratch = Scratch()
        self._losses = np.zeros(len(_MULTIPLES))
        self._multiples = np.array(_MULTIPLES)
        self._rows = self._features = self._leg_end = 0
        self._unit = 0.0
        self.rate = 0.0
        self.over = False

    @contextlib.contextmanager
    def leg(self, batch: Batch) -> Iterator[tuple[Batch, float]]:
        """Gives the batch's first rows, up to the end of a leg, and their rate. The sides race over them meanwhile."""
        learnable = np.flatnonzero(batch.learnable())[: max(self._leg_end - self._rows, 1)]
        if not learnable.size:
            yield batch, self.rate
            return
        leg = batch.slice(0, int(learnable[-1]) + 1)
        self._rows += learnable.size
        self._features += int(np.diff(leg.offsets)[learnable].sum())
        if not self._unit:
            self._start_leg(1)
        if leg.offsets[-1] - leg.offsets[0] < _FEATURES_WORTH_A_THREAD:
            self._run_sides(leg, learnable)
            yield leg, self.rate
        else:
            with ThreadPoolExecutor(1, "streamlearn-race") as pool:
                raced = pool.submit(self._run_sides, leg, learnable)
                yield leg, self.rate
            raced.result()
        if self._rows == self._leg_end:
            self._start_leg(math.ceil(self._rows * _LEG_GROWTH))
            self.over = self._rows >= _LAST_ROW or self._features >= _LAST_FEATURE

    def _run_sides(self, leg: Batch, learnable: Array) -> None:
        for lane, (side, multiple) in enumerate(zip(self.sides, self._multiples, strict=True)):
            predictions = side.learn(leg, multiple * self._unit, self._scratch)
            if len(predictions) < leg.rows:
                self._losses[lane] = math.inf
                continue
            losses = leg.importances[learnable] * self._loss.losses(predictions[learnable], leg.labels[learnable])
            # Unlike `sum`, this adds in the same order wherever the batches end.
            self._losses[lane] = np.cumsum(np.append(self._losses[lane], losses))[-1]

    def _start_leg(self, end: int) -> None:
        self._leg_end = end
        if self._rows <= _UNJUDGED_ROWS and not self._settings.plain_steps:
            self._losses[np.isfinite(self._losses)] = 0
        self._unit = self._rate_unit(max(self._features / self._rows, 1))
        leader = int(self._losses.argmin())
        self.rate = float(self._multiples[leader] * self._unit)
        lowest, highest = int(self._multiples.argmin()), int(self._multiples.argmax())
        if self._rows >= _FIRST_SHIFT_ROW and leader in (lowest, highest):
            # A better rate may lie beyond the leader's, so the farthest lane restarts there as the leader's twin.
            moved, factor = (highest, 0.5) if leader == lowest else (lowest, 2.0)
            self.sides[moved].copy_from(self.sides[leader])
            self._multiples[moved], self._losses[moved] = factor * self._multiples[leader], self._losses[leader]

    def _rate_unit(self, features_per_row: float) -> float:
        """About the highest rate at which one step doesn't overshoot."""
        overshoots_far = self._loss.has_constant_curvature and not method_of(self._settings).is_adaptive
        power = 1 if overshoots_far else 0.5
        return float((1 - (self._settings.momentum or 0)) / features_per_row**power)

    def stored(self) -> dict[str, Array | Gathered]:
        state = np.array([self._rows, self._features, self._leg_end, self._unit, self.rate], np.float64)
        arrays: dict[str, Array | Gathered] = {
            "state": state,
            "losses": self._losses.copy(),
            "multiples": self._multiples.copy(),
        }
        for lane, side in enumerate(self.sides):
            arrays |= nest(str(lane), side.stored())
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        *counts, self._unit, self.rate = arrays["state"].tolist()
        self._rows, self._features, self._leg_end = map(int, counts)
        self._losses[:], self._multiples[:] = arrays["losses"], arrays["multiples"]
        for lane, side in enumerate(self.sides):
            side.restore(unnest(str(lane), arrays))
