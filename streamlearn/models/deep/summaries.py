"""Sums up each column of a row as the default learner scores it, and keeps a tally of each value's labels."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import PAIRED
from streamlearn.models.deep.columns import Columns
from streamlearn.models.deep.records import (
    COMMONNESS,
    IMPORTANCE,
    LABEL,
    RATE,
    SCORES,
    SHARE,
    SUMMARIES,
    WEIGHT,
    Records,
    Shape,
)
from streamlearn.models.gradient import descent
from streamlearn.models.gradient.factors import LANES
from streamlearn.models.posterior.loop import UNIT, clock_of, trust
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    absolute,
    float_bits,
    load_vector,
    maximum,
    prefetch,
    sqrt,
    total,
)
from streamlearn.optimizers.rounding import add, dither_of

# A tally: the rows that had the value, and the sum of their labels' marks.
SEEN, MARKS = range(2)
TALLY = 2
# The tallies' totals are the rows SEEN, and the sum of their marks' squares.
MARK_SQUARES = 1
SIGNATURES = 4096
_PREFETCH_AHEAD = 48
# They bring each figure to about the size of the network's other inputs.
_WEIGHT_GAIN, _SHARE_GAIN, _SCORE_GAIN, _RATE_GAIN = np.float32(3), np.float32(3), 0.5, np.float32(1)
# A label rate starts from the baseline, with this much precision.
_RATE_PRIOR = np.float32(3)
# Values that are rarer than this, or have been seen less often, would only be learned by heart.
_LEAST_SIGNED_SHARE, _LEAST_SIGNED_ROWS = 0.002, 10.0
_RAREST = np.float32(0.05)
# The classes lie around a circle, at which the weights look from one side and the tallies from another.
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_NO_SCORE = -1000.0


def class_codes(outputs: int) -> Array:
    """For each output, how far it counts in a column's weight and in a label's mark."""
    angles = _GOLDEN_ANGLE * np.arange(outputs)
    codes = np.column_stack([np.cos(angles), np.sin(angles)]) if outputs > 1 else np.ones((outputs, 2))
    return codes.astype(np.float32)


class Summarizer(NamedTuple):
    """The `Witness` that fills a batch's records, which start as zeros."""

    columns: Columns
    shape: Shape
    records: Records
    tallies: Array
    tally_totals: Array
    codes: Array
    counts: Array  # of each column's tallied features in the current row

    @inline
    def output_scored(self, batch: Batch, row: Scalar, output: Scalar, loop: Any) -> None:
        beliefs, pairs, first = loop.beliefs, loop.pairs, batch.offsets[row]
        figures, code, clock = self.records.figures, self.codes[2 * output], clock_of(loop.totals)
        for at in range(first, batch.offsets[row + 1]):
            prefetch(self.tallies, _tally_of(batch.hashes[at + _PREFETCH_AHEAD], loop))
            column = self.columns.numbers[at]
            if column < 0:
                continue
            place, value = row * self.shape.width + SUMMARIES * column, beliefs.scaled[at - first]
            figures[place + WEIGHT] += _WEIGHT_GAIN * code * beliefs.weights[at - first] * value
            for lane in range(0, len(pairs.sums) if batch.namespaces[at] & PAIRED else 0, LANES):
                own = pairs.factors.read(batch.hashes[at] + loop.loss.salt(output), lane, clock) * value
                figures[place + SHARE] += _SHARE_GAIN * code * total(own * (load_vector(pairs.sums, lane, LANES) - own))

    @inline
    def row_scored(self, batch: Batch, row: Scalar, scores: Array, loop: Any) -> None:
        if loop.loss.outputs():
            _add_tallies(self, batch, row, loop)
            _add_scores(self, row, scores, loop)

    @inline
    def row_learned(self, batch: Batch, row: Scalar, label: Scalar, weight: Scalar, loop: Any) -> None:
        # In a later pass the row's own label is in its summaries, and a network would learn to read it there.
        if loop.pass_number > 1:
            return
        totals, loss, outcome = loop.totals, loop.loss, row * (SCORES + self.shape.slots)
        weight *= totals[descent.ROWS] / totals[descent.WEIGHT]
        self.records.outcomes[outcome + LABEL] = min(label, self.shape.slots - 1) if self.shape.slots > 1 else label
        self.records.outcomes[outcome + IMPORTANCE] = weight

        # A label's mark is the residual that the baseline alone would leave.
        for output in range(loss.outputs()):
            loop.scores[output] = _baseline(loop, output) - math.log(loop.negative_rate)
        loss.differentiate(loop.scores, label, totals[descent.WEIGHT], loop.gradients)
        mark = 0.0
        for output in range(loss.outputs()):
            mark -= loop.gradients[output] * self.codes[2 * output + 1]
        self.tally_totals[SEEN] += 1
        self.tally_totals[MARK_SQUARES] += weight * mark * mark
        dither = dither_of(totals[descent.ROWS])
        for at in range(batch.offsets[row], batch.offsets[row + 1]):
            if self.columns.numbers[at] >= 0 and batch.namespaces[at] & PAIRED:
                tally = _tally_of(batch.hashes[at], loop)
                self.tallies[tally + SEEN] = add(self.tallies[tally + SEEN], np.float32(1), dither)
                self.tallies[tally + MARKS] = add(self.tallies[tally + MARKS], np.float32(weight * mark), dither)


@inline
def _tally_of(hashed: Scalar, loop: Any) -> Scalar:
    """A feature's tally goes with its bucket of the first output, and so is stored with that."""
    return TALLY * (hashed + loop.loss.salt(0) & loop.beliefs.table.mask)


@inline
def _baseline(loop: Any, output: Scalar) -> Scalar:
    totals = loop.totals
    return loop.loss.baseline(output, totals[descent.WEIGHT], totals[descent.LIGHTEST]) if totals[descent.ROWS] else 0.0


@inline
def _add_tallies(summarizer: Summarizer, batch: Batch, row: Scalar, loop: Any) -> None:
    """A column of several features gets their means, and the signature of the last common one."""
    shape, figures, counts = summarizer.shape, summarizer.records.figures, summarizer.counts
    record, rows = row * shape.width, summarizer.tally_totals[SEEN]
    curvature = np.float32(summarizer.tally_totals[MARK_SQUARES] / maximum(rows, 1.0))
    least_signed = maximum(_LEAST_SIGNED_SHARE * rows, _LEAST_SIGNED_ROWS)
    for column in range(shape.columns):
        counts[column] = 0
        figures[record + shape.numbers + column] = summarizer.columns.absent[column]
    for at in range(batch.offsets[row], batch.offsets[row + 1]):
        column = summarizer.columns.numbers[at]
        if column < 0:
            continue
        if not math.isnan(summarizer.columns.values[at]):
            figures[record + shape.numbers + column] = summarizer.columns.values[at]
        if batch.namespaces[at] & PAIRED:
            tally = _tally_of(batch.hashes[at], loop)
            seen, place = summarizer.tallies[tally + SEEN], record + SUMMARIES * column
            counts[column] += 1
            figures[place + COMMONNESS] += _logarithm(
                (seen + np.float32(0.5)) * np.float32(1000 / (rows + 20)) + _RAREST
            )
            figures[place + RATE] += summarizer.tallies[tally + MARKS] / (seen * curvature + _RATE_PRIOR)
            if seen >= least_signed:
                figures[record + shape.signatures + column] = 1 + batch.hashes[at] % SIGNATURES
    for column in range(shape.columns):
        place, share = record + SUMMARIES * column, np.float32(1) / maximum(counts[column], 1)
        rate = figures[place + RATE] * share
        # One Newton step from the baseline overstates a high rate of a rare class.
        figures[place + RATE] = _RATE_GAIN * rate / sqrt(np.float32(1) + absolute(rate))
        figures[place + COMMONNESS] *= share / np.float32(3)


@inline
def _logarithm(value: Scalar) -> Scalar:
    """To within 0.06: a float's bits are nearly a straight line in it."""
    return np.float32(float_bits(value) - (127 << 23)) * np.float32(math.log(2) / 2**23)


@inline
def _add_scores(summarizer: Summarizer, row: Scalar, scores: Array, loop: Any) -> None:
    shape, outcomes, outputs = summarizer.shape, summarizer.records.outcomes, loop.loss.outputs()
    first = row * (SCORES + shape.slots) + SCORES
    for slot in range(outputs, shape.slots):
        outcomes[first + slot] = _NO_SCORE
    for output in range(outputs):
        # The network corrects the linear score, and is only told of the pairs. It is a better judge of them.
        with_pairs = scores[row * outputs + output]
        score = scores[row * outputs + output] = with_pairs - trust(loop.totals) * loop.paired[output]
        if output >= shape.slots:
            others = outcomes[first + shape.slots - 1]
            outcomes[first + shape.slots - 1] = max(score, others) + math.log1p(math.exp(-abs(score - others)))
            continue
        # Among the rows kept, the odds are higher by this much.
        outcomes[first + output] = score - math.log(loop.negative_rate)
        if loop.totals[UNIT]:
            figure = _SCORE_GAIN * (with_pairs - _baseline(loop, output)) / loop.totals[UNIT]
            summarizer.records.figures[row * shape.width + shape.scores + output] = min(max(figure, -1e3), 1e3)
