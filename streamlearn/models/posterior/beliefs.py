"""A Gaussian belief about each weight, updated by assumed-density filtering with a diagonal covariance.

    weight = evidence / (precision + prior)

A bucket is four floats: its key, the precision, the evidence, and a trace of how the weight depends on the memory.
The key's upper 16 bits are the scale by which values are divided, the next says whether that has ever risen, and the
rest are the bucket's group.
"""

from typing import NamedTuple, Self

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, Batch
from streamlearn.features.groups import LETTER_BITS, holds_number
from streamlearn.models.gradient.linear import AHEAD, BATCH_AHEAD, LANES, distinct, eight, fetch_four, lead_of, locate
from streamlearn.models.posterior.priors import RECORD, Priors
from streamlearn.models.scratch import Scratch
from streamlearn.models.table import Table
from streamlearn.native.kernel import inline
from streamlearn.native.primitives import (
    Array,
    Scalar,
    Vector,
    absolute,
    bitmask,
    bits_of,
    broadcast,
    floats_of,
    has_repeats,
    lane_numbers,
    load_lanes,
    load_vector,
    maximum,
    minimum,
    prefetch,
    store,
    store_lanes,
    total,
    where,
    widen,
)
from streamlearn.optimizers.protocol import Clock
from streamlearn.optimizers.rounding import add

KEY, PRECISION, EVIDENCE, TRACE = range(4)
WIDTH = 4
SCALE_BITS, _HAS_RISEN, GROUP_BITS = 0xFFFF0000, 0x8000, 0x7FFF
_SMALLEST_SCALE, _LARGEST_SCALE = np.float32(1e-37), np.float32(1e38)
# A row is learned as if no value were more than this many times its scale.
REACH = np.float32(4)
# The scale of a weight with this much precision grows by at most `REACH` a row, so a stray value can't erase it.
_ESTABLISHED = np.float32(1)
# A value this many times its scale is taken for a sentinel. It adds nothing to a score.
SENTINEL_RATIO = np.float32(2**20)
# A scale falls while values are far below it, so it recovers from a stray one. That costs precision, so it takes more
# for an established weight. The fall is fast only from a scale that rests on a first value alone.
_FAR_BELOW, _FAR_BELOW_ESTABLISHED = np.float32(2**-5), np.float32(2**-12)
_FALL, _FIRST_FALL = np.float32(1 - 2**-7), np.float32(0.5)
# The share of old evidence that a row displaces, so that later rows, whose errors mean more, count for more.
_DISPLACED, _DISPLACED_FROM = np.float32(0.5), np.float32(5)
_TINY = np.float32(1e-30)


class Update(NamedTuple):
    """What a row says of one output's score."""

    residual: Scalar  # the negative gradient, times the row's weight and its damping
    precision: Scalar  # the curvature, likewise
    dither: Scalar
    is_repeat: Scalar  # whether an earlier pass has had the row
    slope: Scalar  # the residual for the priors, or 0 if this row doesn't tune them


class Beliefs(NamedTuple):
    """The scorer of a table of beliefs. It takes features eight at a time, and prefetches as `Linear` does.

    In the processor's cache, scoring takes half of a row's time, and the arithmetic of learning and the tuning of the
    priors an eighth each. Sixteen lanes gained nothing on Ice Lake or Zen 5: the loads and stores are per feature.
    """

    table: Table
    priors: Priors
    # From `score_row` to `learn_row`, for each feature of the row.
    scaled: Array
    weights: Array
    strengths: Array  # the prior's precision
    memories: Array
    starts: Array
    lead: Array
    # For the current eight.
    records: Array
    slopes: Array

    @classmethod
    def of(cls, table: Table, priors: Priors, scratch: Scratch) -> Self:
        """The scorer for the caller whose scratch this is."""
        room = (MAX_ROW_FEATURES + 1024,)
        by_feature = [scratch.array(name, room, np.float32) for name in ("scaled", "weights", "strengths", "memories")]
        starts = scratch.array("starts", room, np.int64)
        lead = scratch.array("lead", (1,), np.int64)
        records = scratch.array("records", (LANES,), np.int64)
        slopes = scratch.array("slopes", (3 * LANES,), np.float32)
        return cls._make([table, priors, *by_feature, starts, lead, records, slopes])

    @inline
    def score_row(self, batch: Batch, row: Scalar, salt: Scalar, usual_prior: Scalar) -> tuple[Scalar, Scalar, Scalar]:
        """The row's score; the same with its values held within `REACH`; and the variance of that."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        locate(self, batch, first, size, salt)
        scores = held_scores = variances = zero = broadcast(np.float32(0), LANES)
        fetched, self.lead[0] = AHEAD + self.lead[0], 0
        for at in range(0, size, LANES):
            prefetch(batch.hashes, first + at + BATCH_AHEAD)
            prefetch(batch.values, first + at + BATCH_AHEAD)
            prefetch(batch.namespaces, first + at + BATCH_AHEAD)
            key, precision, evidence = load_lanes(self.table.floats, eight(self.starts, at), (zero, zero, zero))
            is_taken = lane_numbers(LANES) < size - at
            namespaces = load_vector(batch.namespaces, first + at, LANES)
            values = where(is_taken, _values(batch, first + at, namespaces), 0)
            key = _key_or_first(self, key, values, namespaces)
            prior, memory = _records(self, key, zero)
            fetched = fetch_four(self, fetched)
            if fetched < at + AHEAD + LANES:
                fetched = fetch_four(self, fetched)

            scaled = values / _scale(key)
            scaled = where(absolute(scaled) < SENTINEL_RATIO, scaled, 0)
            held = minimum(maximum(scaled, -REACH), REACH)
            strength = prior * usual_prior
            variance = np.float32(1) / (precision + strength)
            weight = evidence * variance
            store(self.scaled, at, held)
            store(self.weights, at, weight)
            store(self.strengths, at, strength)
            store(self.memories, at, memory)
            # Products of counts span many magnitudes, and most are too rare to be extrapolated from.
            scores += weight * where(namespaces & LETTER_BITS == 0, held, scaled)
            held_scores += weight * held
            variances += variance * held * held
        return total(scores), total(held_scores), total(variances)

    @inline
    def expect_row(self, batch: Batch, row: Scalar, salt: Scalar) -> None:
        """Prefetch the buckets that `score_row` will load before its own prefetching reaches them."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        for at in range(first, first + minimum(size + -size % LANES, AHEAD)):
            prefetch(self.table.floats, self.table.bucket(batch.hashes[at] + salt))

    @inline
    def learn_row(self, batch: Batch, row: Scalar, update: Update) -> None:
        """Learn the row that `score_row` has just scored, as if one feature after another."""
        first, size = batch.offsets[row], batch.offsets[row + 1] - batch.offsets[row]
        at, lanes, zero = 0, lane_numbers(LANES), broadcast(np.float32(0), LANES)
        while at < size:
            is_taken, count = lanes < size - at, minimum(size - at, LANES)
            if has_repeats(where(is_taken, load_vector(batch.hashes, first + at, LANES) & self.table.mask, -1 - lanes)):
                # A feature that shares a bucket with an earlier one must wait for that one's step.
                count = distinct(self.starts, at, count)
                is_taken = lanes < count
            starts = eight(self.starts, at)
            before = load_lanes(self.table.floats, starts, (zero, zero, zero, zero))
            fetch_four(self, size + AHEAD + lead_of(at))
            namespaces = load_vector(batch.namespaces, first + at, LANES)
            values = _values(batch, first + at, namespaces)
            key = _key_or_first(self, before[KEY], values, namespaces)
            if update.slope:
                _note_slopes(self, batch, first, at, count, key, before, update.slope)
            after = _rescaled((key,) + _learned(self, at, before, update), values, is_taken)  # noqa: RUF005
            store_lanes(self.table.floats, starts, where(is_taken & (absolute(values) > 0), after, before))
            at += count
        self.lead[0] = lead_of(at)


class Means(NamedTuple):
    """Scores a row as `Linear` does, by the means of the beliefs."""

    beliefs: Beliefs
    usual_prior: Scalar

    @inline
    def forward(self, batch: Batch, row: Scalar, salt: Scalar, clock: Clock) -> Scalar:
        return self.beliefs.score_row(batch, row, salt, self.usual_prior)[0]


@inline
def _values(batch: Batch, at: Scalar, namespaces: Vector) -> Vector:
    return where(holds_number(namespaces), np.float32(1), load_vector(batch.values, at, LANES))


@inline
def _scale(key: Vector) -> Vector:
    return floats_of(bits_of(key) & SCALE_BITS)


@inline
def _key(scale: Vector, low_bits: Vector) -> Vector:
    """The scale is rounded up."""
    bounded = minimum(maximum(scale, _SMALLEST_SCALE), _LARGEST_SCALE)
    return floats_of((bits_of(bounded) + 0xFFFF) & SCALE_BITS | low_bits)


@inline
def _key_or_first(beliefs: Beliefs, key: Vector, values: Vector, namespaces: Vector) -> Vector:
    """An unused bucket takes the size and the group of the feature at hand."""
    return where(key == 0, _key(absolute(values), beliefs.priors.group_of(namespaces)), key)


@inline
def _records(beliefs: Beliefs, key: Vector, zero: Vector) -> tuple[Vector, ...]:
    """The prior and the memory of each bucket's group."""
    store(beliefs.records, 0, widen((bits_of(key) & GROUP_BITS) * RECORD))
    return load_lanes(beliefs.priors.records, eight(beliefs.records, 0), (zero, zero))


@inline
def _learned(beliefs: Beliefs, at: Scalar, bucket: tuple[Vector, ...], update: Update) -> tuple[Vector, ...]:
    """The precision, the evidence and the trace after a row."""
    _, precision, evidence, trace = bucket
    scaled, weight = load_vector(beliefs.scaled, at, LANES), load_vector(beliefs.weights, at, LANES)
    strength = load_vector(beliefs.strengths, at, LANES)
    step, gain = scaled * update.residual, scaled * scaled * update.precision
    if update.is_repeat:
        # The precision already holds this row. The weight moves towards the posterior's mode, against the row's
        # share of the prior's pull, so that more passes only refine it.
        pull = strength * weight * minimum(gain / (precision + _TINY), 1)
        return precision, add(evidence, step - pull, update.dither), trace

    variance = np.float32(1) / (precision + strength)
    trace = trace - trace * minimum(gain * variance, 1) + step * precision * variance * variance
    more_evidence = step + gain * weight
    displaced = _DISPLACED * gain / (precision + gain + _DISPLACED_FROM)
    more_evidence = more_evidence - displaced * (evidence + more_evidence)
    more_precision = gain - displaced * (precision + gain)
    # Past its memory a weight loses precision, and stays where it is.
    excess = maximum(precision - load_vector(beliefs.memories, at, LANES) + more_precision, 0)
    precision = maximum(add(precision, more_precision - excess, update.dither), 0)
    return precision, add(evidence, more_evidence - excess * weight, update.dither), trace


@inline
def _rescaled(bucket: tuple[Vector, ...], values: Vector, is_taken: Vector) -> tuple[Vector, ...]:
    """The bucket with a scale that has followed these values. Indicators never move theirs."""
    key, precision, evidence, trace = bucket
    scale, size = _scale(key), absolute(values)
    is_established = precision > _ESTABLISHED
    rises, falls = size > scale, size < where(is_established, scale * _FAR_BELOW_ESTABLISHED, scale * _FAR_BELOW)
    if not bitmask(is_taken & (rises | falls)):
        return bucket
    bits = bits_of(key)
    risen = where(is_established, where(size < scale * SENTINEL_RATIO, minimum(size, scale * REACH), scale), size)
    fallen = where(is_established | (bits & _HAS_RISEN > 0), scale * _FALL, scale * _FIRST_FALL)
    fallen = floats_of(bits_of(fallen) & SCALE_BITS)
    key = _key(where(rises, risen, where(falls, fallen, scale)), where(rises, bits | _HAS_RISEN, bits) & 0xFFFF)
    # A larger scale restates the belief exactly. A smaller one keeps the slope, and not the confidence in it.
    ratio = minimum(scale, _scale(key)) / maximum(scale, _scale(key))
    return key, where(rises, precision * ratio * ratio, precision), evidence * ratio, trace


@inline
def _note_slopes(
    beliefs: Beliefs,
    batch: Batch,
    first: Scalar,
    at: Scalar,
    count: Scalar,
    key: Vector,
    bucket: tuple[Vector, ...],
    residual: Scalar,
) -> None:
    """Tell each feature's group how the row's loss depends on the logarithms of its prior and its memory."""
    scaled = load_vector(beliefs.scaled, at, LANES)
    pull = scaled * residual
    strength = load_vector(beliefs.strengths, at, LANES)
    by_priors = pull * load_vector(beliefs.weights, at, LANES) * strength / (bucket[PRECISION] + strength)
    store(beliefs.slopes, 0, (by_priors, pull * bucket[TRACE], scaled * scaled + _TINY))
    store(beliefs.records, 0, widen(bits_of(key) & GROUP_BITS))
    slopes = beliefs.slopes
    for lane in range(count):
        namespace = batch.namespaces[first + at + lane]
        by_prior, by_memory, load = slopes[lane], slopes[LANES + lane], slopes[2 * LANES + lane]
        beliefs.priors.add_slopes(beliefs.records[lane], namespace, by_prior, by_memory, load)
