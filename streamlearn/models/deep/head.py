"""The third stage: the network, with its size, its ramps and the rows that it keeps for replay."""

from collections.abc import Sequence

import numpy as np

from streamlearn.labels.target import Output
from streamlearn.losses.protocol import Loss
from streamlearn.models.arrays import Arrays, require_counts
from streamlearn.models.deep.encoding import LANES, MOST_LANES, RAMP, Encoder, fit_ramps, signature_pool
from streamlearn.models.deep.lessons import (
    NOISE,
    OWED,
    PRECISION,
    ROWS,
    STEPS,
    TOTALS,
    WEIGHT,
    Lesson,
    correct_rows,
    trust,
)
from streamlearn.models.deep.matrices import COLUMN_MULTIPLE, ROW_MULTIPLE
from streamlearn.models.deep.network import MINIBATCH, SQUARES, Network, initial_state
from streamlearn.models.deep.records import CLASS_SLOTS, IMPORTANCE, Records, Shape
from streamlearn.models.deep.steps import initial_gates
from streamlearn.models.deep.summaries import SIGNATURES
from streamlearn.models.scratch import Scratch
from streamlearn.native.primitives import Array

# The ring of rows for replay. Replay ends after so many rows, or once the ring has been filled so many times.
_KEPT_BYTES, _REPLAY_ROWS, _REPLAYED_RINGS = 2**26, 512_000, 4
# The ramps are fitted again each time the rows double, up to this many.
_LAST_FIT_ROWS = 2**14
# Few columns leave time for finer ramps and for more units.
_ALL_LANES, _FEW_COLUMNS = 384, 32
_HIDDEN_FOR_FEW, _HIDDEN_FOR_MANY = (128, 64), (64, 32)


class Head:
    """Corrects the scores of the earlier stages, from their records."""

    def __init__(self, columns: int, loss: Loss, seed: int) -> None:
        self.shape = shape = Shape.of(columns, CLASS_SLOTS if loss.output is Output.CLASSES else 1)
        self._has_noise = loss.has_noise
        self._seed = seed
        lanes = min(max(_ALL_LANES // max(columns, 1) // LANES * LANES, LANES), MOST_LANES)
        inputs = columns * lanes + shape.numbers + 1
        hidden = _HIDDEN_FOR_FEW if columns <= _FEW_COLUMNS else _HIDDEN_FOR_MANY
        outputs = shape.slots + -shape.slots % COLUMN_MULTIPLE
        self.sizes = np.array([inputs + -inputs % ROW_MULTIPLE, *hidden, outputs])
        self._state = initial_state(self.sizes, seed)
        self._gates = initial_gates(self.sizes[0])
        self._encoder = Encoder(shape, lanes, np.zeros((columns, RAMP, lanes), np.float32), signature_pool())
        self._rule = loss.rule(np.zeros(shape.slots, np.int64), has_baseline=True)
        self._totals = np.zeros(TOTALS)
        row_bytes = sum(array.nbytes for array in Records.allocate(shape, 1))
        self._kept = Records.allocate(shape, min(_KEPT_BYTES // row_bytes // MINIBATCH * MINIBATCH, _REPLAY_ROWS))
        self._replay_rows = min(_REPLAYED_RINGS * len(self._kept.figures), _REPLAY_ROWS)

    @property
    def trust(self) -> float:
        return float(trust(self._totals))

    def corrections(self, records: Records, scratch: Scratch) -> Array:
        """Rows x slots, each from before the row was learned."""
        work = scratch.array("slots", (2, self.shape.slots), np.float64)
        lesson = Lesson(
            Network.of(self._state, self.sizes, scratch),
            self._gates,
            self._encoder,
            self._rule,
            self._has_noise,
            self._totals,
            self._kept,
            len(self._kept.figures),
            self._replay_rows,
            self._seed,
            scratch.array("drawn", (MINIBATCH,), np.int64),
            *work,
        )
        corrections = np.empty((len(records.figures), self.shape.slots))
        start = 0
        for end in self._fitting_ends(records):
            correct_rows(lesson, records.rows(slice(start, end)), end - start, corrections[start:end])
            numbers = self._latest(int(self._totals[ROWS])).figures[:, self.shape.numbers : self.shape.signatures]
            self._encoder.ramps[:] = fit_ramps(numbers, self._encoder.lanes)
            start = end
        correct_rows(lesson, records.rows(slice(start, None)), len(corrections) - start, corrections[start:])
        if len(self._kept.figures) > MINIBATCH and not self._needs_ring() and records.outcomes[:, IMPORTANCE].any():
            self._shrink_ring()
        return corrections

    def arrays(self) -> dict[str, Array]:
        """A copy. Once replay is over, it has only the rows of the unfinished minibatch."""
        rows = int(self._totals[ROWS])
        kept = self._latest(rows if self._needs_ring() else rows % MINIBATCH)
        return {name: array.copy() for name, array in self._own_arrays().items()} | kept._asdict()

    def restore(self, arrays: Arrays) -> None:
        """Load what `arrays` gave."""
        for name, array in self._own_arrays().items():
            array[:] = arrays[name].reshape(array.shape)
        require_counts(self._totals[[ROWS, WEIGHT, STEPS, OWED, PRECISION, NOISE]], self._state[SQUARES], self._gates)
        self._put_latest(Records(arrays["figures"], arrays["outcomes"]))
        # Kernels take these as counts and as places, and check neither.
        signatures = arrays["figures"][:, self.shape.signatures :]
        if (
            self._totals[OWED] >= 1
            or self._totals[ROWS] > 2**53
            or not np.isin(signatures, range(SIGNATURES + 1)).all()
        ):
            raise ValueError("its network's rows are damaged")

    def _own_arrays(self) -> dict[str, Array]:
        return {
            "state": self._state,
            "gates": self._gates,
            "ramps": self._encoder.ramps,
            "labels": self._rule.sums,
            "totals": self._totals,
        }

    def _needs_ring(self) -> bool:
        return bool(self._totals[ROWS] < max(self._replay_rows, _LAST_FIT_ROWS))

    def _shrink_ring(self) -> None:
        latest = self._latest(MINIBATCH)
        self._kept = Records.allocate(self.shape, MINIBATCH)
        self._put_latest(latest)

    def _put_latest(self, records: Records) -> None:
        places = self._places(len(records.figures))
        self._kept.figures[places], self._kept.outcomes[places] = records

    def _fitting_ends(self, records: Records) -> list[int]:
        """The ends of the runs of rows after which the ramps are fitted."""
        if self._totals[ROWS] >= _LAST_FIT_ROWS:
            return []
        learned = np.flatnonzero(records.outcomes[:, IMPORTANCE])
        counts = int(self._totals[ROWS]) + 1 + np.arange(len(learned))
        is_due = (counts & counts - 1 == 0) & (counts >= MINIBATCH // 2) & (counts <= _LAST_FIT_ROWS)
        ends: list[int] = (learned[is_due] + 1).tolist()
        return ends

    def _places(self, count: int) -> Array:
        """Those of the latest rows in the ring, oldest first."""
        room = len(self._kept.figures)
        return (int(self._totals[ROWS]) + np.arange(-min(count, room), 0)) % room

    def _latest(self, count: int) -> Records:
        return self._kept.rows(self._places(count))


def is_replaying(head: Arrays) -> bool:
    """Whether the head of these arrays still keeps rows to replay, or has yet to fit its last ramps."""
    return bool(len(head["figures"]) >= MINIBATCH or head["totals"][ROWS] < _LAST_FIT_ROWS)


def averaged_heads(base: Arrays, copies: Sequence[Arrays]) -> dict[str, Array]:
    """The arrays of one head, from those of a base's copies. Unfinished minibatches are dropped."""
    rows = np.array([copy["totals"][ROWS] - base["totals"][ROWS] for copy in copies])
    if not rows.any():
        return dict(base)
    merged = dict(base)
    for name in ("state", "gates", "labels", "totals"):
        merged[name] = np.average([copy[name] for copy in copies], axis=0, weights=rows).astype(base[name].dtype)
    # The labels' sums only give a unit, so they stay in step with the mean weight.
    merged["totals"][ROWS] -= merged["totals"][ROWS] % MINIBATCH
    merged["totals"][[STEPS, OWED]] = merged["totals"][STEPS].round(), 0
    return merged | {name: base[name][:0] for name in Records._fields}
