"""Joins posteriors: what each part has added to their common base, in precision and in evidence, is added up."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from streamlearn.losses.protocol import Loss, loss_of
from streamlearn.models.arrays import Arrays, nest, unnest
from streamlearn.models.gradient.cells import factor_cells, stored_factors
from streamlearn.models.gradient.descent import INITIALS, LIGHTEST, ROWS, WEIGHT
from streamlearn.models.gradient.merging import merge_fields, merge_labels
from streamlearn.models.online import Changes
from streamlearn.models.posterior import priors
from streamlearn.models.posterior.beliefs import EVIDENCE, GROUP_BITS, KEY, PRECISION, SCALE_BITS, TRACE, WIDTH
from streamlearn.models.posterior.centres import merged_states
from streamlearn.models.posterior.loop import (
    FEATURES,
    HEAVIEST,
    NOISE,
    ORIGIN,
    REFERENCE,
    SQUARED_WEIGHT,
    TUNED_ROWS,
    UNIT,
)
from streamlearn.models.posterior.ranges import merged_ranges
from streamlearn.native.primitives import Array
from streamlearn.optimizers.protocol import Clock
from streamlearn.settings.learning import Learning

_SUMMED = [ROWS, WEIGHT, INITIALS, FEATURES, TUNED_ROWS, SQUARED_WEIGHT]
_WEIGHED = [WEIGHT, INITIALS, LIGHTEST, HEAVIEST]
# Copies of one model each correct the same shared errors, so together they may count as no more than this many.
_MOST_COPIES = 1.5
NO_CLOCK = Clock(*np.zeros(4, np.float32))


class PosteriorChanges(Changes):
    """A change also has its buckets as they were in the base, as the part `before`."""

    by_bucket: ClassVar[tuple[str, ...]] = ("buckets", "factors", "before.buckets")

    def can_merge(self, base: Arrays) -> bool:
        return bool(base["totals"][ROWS])

    def has_same_buckets(self, base: Arrays, other: Arrays) -> bool:
        # A new field changes every bucket.
        return len(base.get("fields", ())) == len(other.get("fields", ()))

    def since(self, base: Arrays, learned: Arrays) -> Arrays:
        change = super().since(base, learned)
        _, ours, theirs = np.intersect1d(change["indices"], base["indices"], assume_unique=True, return_indices=True)
        before = {name: np.zeros_like(change[name]) for name in self.by_bucket if f"before.{name}" in self.by_bucket}
        for name, array in before.items():
            array[ours] = base[name][theirs]
        return {**change, **nest("before", before)}

    def applied(self, base: Arrays, change: Arrays) -> Arrays:
        return super().applied(base, _without_before(change))

    def merged(self, base: Arrays, changes: Sequence[Arrays]) -> Arrays:
        changes = [each for each in changes if each["totals"][ROWS] > base["totals"][ROWS]] or changes[:1]
        return merge_arrays(self.settings, changes, base)


def merge_arrays(settings: Learning, parts: Sequence[Arrays], base: Arrays | None = None) -> dict[str, Array]:
    """The arrays of one model. Parts with a `base` are changes to it, and any others learned apart."""
    parts = [part for part in parts if part["totals"][ROWS]] or parts[:1]
    if len(parts) == 1:
        return _without_before(parts[0])
    loss = loss_of(settings)
    merged = _totals_and_labels(loss, parts, base)
    merged["indices"] = np.unique(np.concatenate([part["indices"] for part in parts]))
    places = [merged["indices"].searchsorted(part["indices"]) for part in parts]
    merged["buckets"] = _buckets(parts, places, len(merged["indices"]), merged["totals"][UNIT] or 1)
    if settings.model == "ffm":
        merged["fields"] = merge_fields(parts)
    if settings.factors:
        merged["factors"] = _factors(settings, parts, places, merged)
    merged["centres"] = merged_states([part["centres"] for part in parts])
    return merged | _groups(parts) | nest("ranges", merged_ranges([unnest("ranges", part) for part in parts]))


def scales_of(buckets: Array) -> Array:
    """Each bucket's scale."""
    scales: Array = (buckets[:, KEY].view(np.uint32) & SCALE_BITS).view(np.float32)
    return scales


def groups_of(buckets: Array) -> Array:
    """Each bucket's group."""
    groups: Array = buckets[:, KEY].view(np.uint32) & GROUP_BITS
    return groups


def _without_before(change: Arrays) -> dict[str, Array]:
    return {name: array for name, array in change.items() if not name.startswith("before.")}


def _totals_and_labels(loss: Loss, parts: Sequence[Arrays], base: Arrays | None) -> dict[str, Array]:
    reference = min(part["totals"][REFERENCE] for part in parts)

    def restated(part: Arrays, times: float = 1) -> Arrays:
        """In the common unit of weight, and counted so many times."""
        factor = part["totals"][REFERENCE] / reference
        totals = part["totals"].copy()
        totals[_WEIGHED] *= factor
        totals[SQUARED_WEIGHT] *= factor**2
        totals[_SUMMED] *= times
        return {**part, "totals": totals, "labels": loss.scaled(part["labels"], factor * times)}

    own = list(map(restated, parts))
    # Every change includes the base, so all but one of those are taken out again.
    counted = [*own, restated(base, 1 - len(parts))] if base and base["totals"][ROWS] else own
    each = np.array([part["totals"] for part in own])
    unit = each[:, UNIT].max()
    each[:, NOISE] *= (each[:, UNIT] / unit) ** 2 if unit else 1
    totals = np.average(each, axis=0, weights=each[:, ROWS])
    totals[_SUMMED] = np.sum([part["totals"][_SUMMED] for part in counted], axis=0)
    totals[[REFERENCE, UNIT, LIGHTEST, HEAVIEST]] = reference, unit, each[:, LIGHTEST].min(), each[:, HEAVIEST].max()
    totals[ORIGIN] = np.unique(each[:, ORIGIN]).sum() % 2**32
    return {"totals": totals, **merge_labels(loss, counted)}


def _buckets(parts: Sequence[Arrays], places: Sequence[Array], count: int, unit: float) -> Array:
    keys = np.zeros(count, np.float32)
    for part, place in zip(parts, places, strict=True):
        keys[place] = np.maximum(keys[place], part["buckets"][:, KEY])
    scales = scales_of(keys[:, None])

    def restated(buckets: Array, part: Arrays, place: Array) -> Array:
        """The precision and the evidence under the merged scales and unit."""
        ratio = np.minimum(scales_of(buckets) / scales[place], 1)
        evidence = buckets[:, EVIDENCE] * ratio * (part["totals"][UNIT] / unit)
        return np.column_stack([buckets[:, PRECISION] * ratio**2, evidence])

    start, added = np.zeros((2, count, 2))
    traces, copies = np.zeros((2, count))
    forgets = np.zeros(count, bool)
    for part, place in zip(parts, places, strict=True):
        change = restated(part["buckets"], part, place)
        if "before.buckets" in part:
            start[place] = restated(part["before.buckets"], part, place)
            change -= start[place]
            forgets[place] |= change[:, 0] <= 0
        added[place] += change
        traces[place] += part["buckets"][:, TRACE]
        copies[place] += 1
    if "before.buckets" in parts[0]:
        # Where a copy has only traded old evidence for new, the copies' weights are averaged.
        added *= (np.where(forgets, 1, np.minimum(copies, _MOST_COPIES)) / copies)[:, None]
    elif len({part["totals"][ORIGIN] for part in parts}) < len(parts):
        # They have grown from one model, whose evidence is in each of them and must count once.
        added /= copies[:, None]
    buckets = np.empty((count, WIDTH), np.float32)
    buckets[:, KEY], buckets[:, [PRECISION, EVIDENCE]], buckets[:, TRACE] = keys, start + added, traces / copies
    buckets[:, PRECISION] = np.maximum(buckets[:, PRECISION], 0)
    return buckets


def _factors(settings: Learning, parts: Sequence[Arrays], places: Sequence[Array], merged: Arrays) -> Array:
    """The mean over the parts that list a bucket, each counting by its rows."""
    fields = merged.get("fields", np.zeros(1))
    sums = np.zeros((len(merged["indices"]), len(fields), settings.factors or 0, 2), np.float32)
    shares = np.zeros((*sums.shape[:2], 1, 1), np.float32)
    for part, place in zip(parts, places, strict=True):
        cells = np.ix_(place, (part.get("fields", fields)[:, None] == fields).nonzero()[1])
        share = np.float32(part["totals"][ROWS] / merged["totals"][ROWS])
        sums[cells] += share * factor_cells(settings, part, NO_CLOCK)
        shares[cells] += share
    return stored_factors(settings, np.divide(sums, shares, out=sums, where=shares > 0))


def _groups(parts: Sequence[Arrays]) -> dict[str, Array]:
    """The geometric mean of each group's priors and memories, over the parts that have met it. Periods end here."""
    used, firsts, places = np.unique(
        np.concatenate([part["groups"] for part in parts]), return_index=True, return_inverse=True
    )
    records = np.concatenate([part["group_records"] for part in parts]).astype(np.float64)
    geometric = [priors.PRIOR, priors.MEMORY]
    records[:, geometric] = np.log(records[:, geometric])
    weights = records[:, priors.PERIODS] + 1
    sums = np.column_stack([np.bincount(places, weights * column, len(used)) for column in records.T])
    means: Array = sums / np.bincount(places, weights, len(used))[:, None]
    means[:, geometric] = np.exp(means[:, geometric])
    means[:, [priors.PRIOR_SLOPE, priors.MEMORY_SLOPE, priors.LOAD]] = 0
    ids = np.concatenate([part["group_ids"] for part in parts])[firsts]
    return {"groups": used, "group_ids": ids, "group_records": means.astype(np.float32)}
