"""The network's loop: it corrects each row's scores, and then learns from the row and from earlier ones."""

import math
from typing import NamedTuple

import numpy as np

from streamlearn.features.murmur import murmur_pair
from streamlearn.losses.protocol import Rule
from streamlearn.models.deep.encoding import Encoder
from streamlearn.models.deep.network import LAYERS, MEAN, MINIBATCH, WEIGHTS, Network
from streamlearn.models.deep.records import IMPORTANCE, LABEL, SCORES, Records
from streamlearn.models.deep.steps import descend, move_gates
from streamlearn.native.kernel import inline, kernel
from streamlearn.native.primitives import Array, Scalar, maximum, minimum

# The places in `totals`. OWED is the minibatches of replay that are due, and the last two give the trust.
ROWS, WEIGHT, STEPS, OWED, EVIDENCE, PRECISION, NOISE = range(7)
TOTALS = 7
# The most minibatches for each new one, with no trust and with all. Learning rows by heart soon lowers the trust.
_DOUBTED_REPLAYS, _TRUSTED_REPLAYS = 4.0, 32.0
# The trust rests on about the latest quarter of the rows, and starts as if a few rows had found the network useless.
_TRUST_WINDOWS, _FIRST_TRUST_ROWS, _DISTRUST = 4.0, 4000.0, 3.0
_LEAST_NOISE_SHARE, _LEAST_NOISE = 0.001, 1e-12


class Lesson(NamedTuple):
    """All that the loop works with."""

    network: Network
    gates: Array
    encoder: Encoder
    loss: Rule
    has_noise: bool  # whether the loss's curvature leaves the size of the errors out
    totals: Array
    kept: Records  # a ring of the latest rows learned
    kept_rows: int
    replay_rows: int  # after this many rows, none is replayed
    seed: int
    drawn: Array  # the places in `kept` of the current minibatch
    # For each slot of the current row.
    scores: Array
    gradients: Array


@inline
def trust(totals: Array) -> Scalar:
    """The share of the network's correction that would have served the recent rows best, from 0 to 1."""
    return min(max(totals[EVIDENCE] / (totals[PRECISION] + _DISTRUST), 0.0), 1.0)


@inline
def _outputs_at(lesson: Lesson, row: Scalar) -> Scalar:
    return lesson.network.unit_starts[LAYERS] + row * lesson.network.sizes[LAYERS]


@inline
def _differentiate(lesson: Lesson, outcomes: Array, outcome: Scalar, row: Scalar, share: Scalar) -> None:
    """The gradients at an outcome's scores, plus a share of the outputs for a row of the minibatch."""
    weight_sum, outputs = lesson.totals[WEIGHT], _outputs_at(lesson, row)
    size = share * lesson.loss.unit(weight_sum)
    for slot in range(len(lesson.scores)):
        lesson.scores[slot] = outcomes[outcome + SCORES + slot] + size * lesson.network.units[outputs + slot]
    lesson.loss.differentiate(lesson.scores, outcomes[outcome + LABEL], weight_sum, lesson.gradients)


@inline
def _weigh_correction(lesson: Lesson, outcomes: Array, outcome: Scalar, row: Scalar) -> None:
    """Take a Newton step on the trust."""
    totals, share = lesson.totals, trust(lesson.totals)
    label, weight = outcomes[outcome + LABEL], outcomes[outcome + IMPORTANCE]
    _differentiate(lesson, outcomes, outcome, row, share)
    kept = 1 - _TRUST_WINDOWS / (totals[ROWS] + _FIRST_TRUST_ROWS)
    totals[EVIDENCE] *= kept
    totals[PRECISION] *= kept
    if lesson.has_noise:
        totals[NOISE] += (lesson.gradients[0] ** 2 - totals[NOISE]) * maximum(1 / totals[ROWS], _LEAST_NOISE_SHARE)
        weight /= maximum(totals[NOISE], _LEAST_NOISE)
    for slot in range(len(lesson.scores)):
        output, gradient = lesson.network.units[_outputs_at(lesson, row) + slot], lesson.gradients[slot]
        curvature = lesson.loss.curvature(lesson.scores[slot], gradient, label, slot, totals[WEIGHT])
        precision = weight * curvature * output * output
        totals[EVIDENCE] += precision * share - weight * gradient * output
        totals[PRECISION] += precision


@inline
def _keep(lesson: Lesson, records: Records, row: Scalar) -> None:
    totals, width, outcome_width = lesson.totals, lesson.encoder.shape.width, SCORES + len(lesson.scores)
    place = np.int64(totals[ROWS]) % lesson.kept_rows
    for at in range(width):
        lesson.kept.figures[place * width + at] = records.figures[row * width + at]
    for at in range(outcome_width):
        lesson.kept.outcomes[place * outcome_width + at] = records.outcomes[row * outcome_width + at]
    label, weight = records.outcomes[row * outcome_width + LABEL], records.outcomes[row * outcome_width + IMPORTANCE]
    lesson.loss.observe(label, weight, totals[WEIGHT])
    totals[ROWS] += 1
    totals[WEIGHT] += weight


@inline
def _learn_drawn(lesson: Lesson, is_new: Scalar) -> None:
    network, kept, outcome_width = lesson.network, lesson.kept, SCORES + len(lesson.scores)
    for row in range(MINIBATCH):
        record = lesson.drawn[row] * lesson.encoder.shape.width
        lesson.encoder.encode(kept.figures, record, network.units, row * network.sizes[0])
    network.propagate(np.int64(WEIGHTS), np.int64(MINIBATCH))
    for row in range(MINIBATCH):
        outcome = lesson.drawn[row] * outcome_width
        _differentiate(lesson, kept.outcomes, outcome, row, 1.0)
        for slot in range(len(lesson.scores)):
            network.deltas[_outputs_at(lesson, row) + slot] = (
                lesson.gradients[slot] * kept.outcomes[outcome + IMPORTANCE]
            )
    network.backpropagate()
    lesson.totals[STEPS] += 1
    if is_new:
        move_gates(network, lesson.gates, lesson.totals[ROWS] / MINIBATCH)
    descend(network, lesson.gates, lesson.totals[STEPS])


@inline
def _learn_minibatches(lesson: Lesson) -> None:
    """One of the newest rows, and then any of earlier ones. The fewer rows there have been, the more are replayed."""
    totals, rows = lesson.totals, np.int64(lesson.totals[ROWS])
    most = _DOUBTED_REPLAYS * math.pow(_TRUSTED_REPLAYS / _DOUBTED_REPLAYS, trust(totals) ** 2)
    totals[OWED] += minimum(maximum(lesson.replay_rows / rows, 1.0), most)
    held = minimum(rows, lesson.kept_rows)
    for number in range(np.int64(totals[OWED])):
        for row in range(MINIBATCH):
            # Early rows have been replayed most, and their summaries come from the youngest model.
            share = murmur_pair(np.int64(totals[STEPS]), row, lesson.seed) / 2**32
            age = np.int64((1 - math.sqrt(share)) * (held - 1)) if number else row
            lesson.drawn[row] = (rows - 1 - age) % lesson.kept_rows
        _learn_drawn(lesson, number == 0)
        totals[OWED] -= 1


@kernel
def correct_rows(lesson: Lesson, records: Records, count: int, corrections: Array) -> None:
    """Write each row's corrections from before it is learned. Rows with no importance change nothing."""
    network, totals, slots = lesson.network, lesson.totals, len(lesson.scores)
    first = 0
    while first < count:
        # The weights stay as they are up to the row that fills a minibatch, so all those rows can go together.
        rows, waiting = 0, np.int64(totals[ROWS]) % MINIBATCH
        while first + rows < count and rows < MINIBATCH and waiting < MINIBATCH:
            record = (first + rows) * lesson.encoder.shape.width
            lesson.encoder.encode(records.figures, record, network.units, rows * network.sizes[0])
            waiting += records.outcomes[(first + rows) * (SCORES + slots) + IMPORTANCE] > 0
            rows += 1
        network.propagate(np.int64(MEAN), rows)
        for row in range(rows):
            size, outcome = trust(totals) * lesson.loss.unit(totals[WEIGHT]), (first + row) * (SCORES + slots)
            for slot in range(slots):
                corrections[(first + row) * slots + slot] = size * network.units[_outputs_at(lesson, row) + slot]
            if records.outcomes[outcome + IMPORTANCE] > 0:
                _keep(lesson, records, first + row)
                _weigh_correction(lesson, records.outcomes, outcome, row)
        if waiting == MINIBATCH:
            _learn_minibatches(lesson)
        first += rows
