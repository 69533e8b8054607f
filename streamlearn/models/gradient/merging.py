"""Averages gradient models that learned apart, in the sparse form that `GradientModel.arrays` gives."""

from collections.abc import Sequence

import numpy as np

from streamlearn.labels.classes import Classes
from streamlearn.losses.protocol import Loss, loss_of
from streamlearn.models.arrays import Arrays, nest, unnest
from streamlearn.models.gradient.cells import (
    clock_of,
    factor_cells,
    stored_factors,
    weight_cells,
)
from streamlearn.models.gradient.descent import ELAPSED, LIGHTEST, OPEN_ELAPSED, OPEN_ROWS, ROWS, STEPS, WEIGHT
from streamlearn.models.gradient.fields import Fields
from streamlearn.models.gradient.methods import factor_optimizer, method_of, weight_optimizer
from streamlearn.models.gradient.parameters import unit_of
from streamlearn.native.primitives import Array
from streamlearn.optimizers.protocol import Clock
from streamlearn.settings.learning import Learning


def merge_arrays(settings: Learning, parts: Sequence[Arrays]) -> dict[str, Array]:
    """The arrays of one model, with every bucket that any part lists.

    A bucket is the mean over the parts that list it, each counting by the weight of its rows, so a part may list only
    the buckets that it changed. Optimizer state and step counts are averaged too, because summing them slows later
    learning. Row counts and label sums are added, so rows that the parts share count once for each.
    """
    parts = [part for part in parts if part["totals"][WEIGHT]] or parts[:1]
    if len(parts) == 1:
        return dict(parts[0])
    totals = np.array([_with_batch_finished(part["totals"]) for part in parts])
    shares = totals[:, WEIGHT] / totals[:, WEIGHT].sum()
    merged = {"totals": _totals(totals, shares), **merge_labels(loss_of(settings), parts)}
    merged |= _rate(parts, shares, merged.get("classes"))
    merged["indices"] = np.unique(np.concatenate([part["indices"] for part in parts]))
    places = [merged["indices"].searchsorted(part["indices"]) for part in parts]
    scales = _scales(parts, places, len(merged["indices"]))
    clock = clock_of(merged["totals"])

    slots = weight_optimizer(settings).slots()
    weights = _Mean((len(scales),), slots)
    if settings.model == "ffm":
        merged["fields"] = merge_fields(parts)
    fields = merged.get("fields", np.zeros(1))
    factors = None
    if settings.factors:
        factors = _Mean((len(scales), len(fields), settings.factors), factor_optimizer(settings).slots())
    for part, own_totals, place, share in zip(parts, totals, places, shares.tolist(), strict=True):
        reach = np.minimum(abs(part["buckets"][:, 0]), abs(scales[place])) / abs(scales[place])
        units = unit_of(settings, part) / (unit_of(settings, merged) or 1)
        weights.add(place, weight_cells(settings, part, clock_of(own_totals)), share, reach, units)
        if factors:
            columns = (part.get("fields", fields)[:, None] == fields).nonzero()[1]
            cells = factor_cells(settings, part, clock_of(own_totals))
            factors.add(np.ix_(place, columns), cells, share, reach[:, None, None], units**0.5)

    cells = weights.cells(clock)
    after_merge = method_of(settings).after_merge
    if after_merge:
        after_merge(cells, cells[:, slots.index("rate")] if "rate" in slots else float(merged["rate"][0]), settings)
    merged["buckets"] = np.column_stack([scales, cells])
    return merged | ({"factors": stored_factors(settings, factors.cells(clock))} if factors else {})


class _Mean:
    """The mean of cells whose values were learned under different scales.

    A value v under a scale that is r of the merged one is the slope v / r, known only up to r. The least-squares slope
    is sum(r v) / sum(r^2), which a model that saw only tiny values can't blow up.
    """

    def __init__(self, shape: tuple[int, ...], slots: Sequence[str]) -> None:
        self._slots = slots
        self._sums = np.zeros((*shape, len(slots)), np.float32)
        self._shares, self._reaches = np.zeros((2, *shape), np.float32)

    def add(self, place: Array | tuple[Array, ...], cells: Array, share: float, reach: Array, units: float) -> None:
        cells[..., 0] *= reach * units
        self._sums[place] += share * cells
        self._shares[place] += share
        self._reaches[place] += share * reach**2

    def cells(self, clock: Clock) -> Array:
        """Caught up to the clock. Where no model had a cell, it is blank."""
        for slot, name in enumerate(self._slots):
            divisor = self._shares if slot else self._reaches
            sums = self._sums[..., slot]
            np.divide(sums, divisor, out=sums, where=divisor > 0)
            if name in ("tick", "elapsed"):
                sums[...] = getattr(clock, name)
        return self._sums


def _with_batch_finished(totals: Array) -> Array:
    """An unfinished batch takes its step, since the models' batches don't line up."""
    totals = totals.copy()
    totals[[STEPS, ELAPSED]] += [totals[OPEN_ROWS] > 0, totals[OPEN_ELAPSED]]
    totals[[OPEN_ROWS, OPEN_ELAPSED]] = 0
    return totals


def _totals(totals: Array, shares: Array) -> Array:
    merged: Array = totals.sum(axis=0)
    merged[LIGHTEST] = totals[:, LIGHTEST].min()
    merged[STEPS], merged[ELAPSED] = np.round(shares @ totals[:, STEPS]), shares @ totals[:, ELAPSED]
    return merged


def merge_labels(loss: Loss, parts: Sequence[Arrays]) -> dict[str, Array]:
    """The sums of all the parts' labels, and their classes, which each may have met in another order."""
    weights = np.array([part["totals"][WEIGHT] for part in parts])
    if "classes" not in parts[0]:
        return {"labels": loss.merged(np.array([part["labels"] for part in parts]), weights)}
    classes = Classes(None)
    places = [classes.absorb(Classes.restored(part["classes"])) for part in parts]
    sums = np.zeros((len(parts), len(classes.names)))
    for row, place, part in zip(sums, places, parts, strict=True):
        row[place] = part["labels"]
    return {"labels": loss.merged(sums, weights), "classes": classes.to_array()}


def _rate(parts: Sequence[Arrays], shares: Array, classes: Array | None) -> dict[str, Array]:
    """While even the longest run is still tuning its rate, its race goes on, if it has the same classes."""
    longest = max(parts, key=lambda part: part["totals"][ROWS])
    if (race := unnest("race", longest)) and (classes is None or np.array_equal(longest["classes"], classes)):
        return {"rate": longest["rate"], **nest("race", race)}
    rates = np.array([part["rate"] for part in parts])
    return {"rate": rates[0] + shares @ (rates - rates[0])}


def _scales(parts: Sequence[Arrays], places: Sequence[Array], count: int) -> Array:
    """The largest, except that one which rests on a single value, and so is negative, yields to any other."""
    highest, lowest = np.zeros((2, count), np.float32)
    for part, place in zip(parts, places, strict=True):
        highest[place] = np.maximum(highest[place], part["buckets"][:, 0])
        lowest[place] = np.minimum(lowest[place], part["buckets"][:, 0])
    return np.where(highest > 0, highest, lowest)


def merge_fields(parts: Sequence[Arrays]) -> Array:
    """The first part's fields, and then those that only others have."""
    fields = Fields()
    fields.ids = parts[0]["fields"]
    fields.add(np.concatenate([part["fields"] for part in parts]))
    return fields.ids
