"""A change to a gradient model: its arrays, with only the buckets that differ from those of a base."""

from collections.abc import Sequence

import numpy as np

from streamlearn.models.classes import Classes
from streamlearn.models.gradient.descent import INITIALS, ROWS, WEIGHT
from streamlearn.models.gradient.merging import Arrays, merge_arrays
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.native.primitives import Array

_BY_BUCKET = ("indices", "buckets", "factors")
_SUMMED = [ROWS, WEIGHT, INITIALS]


def change_from(base: Arrays, learned: Arrays) -> Arrays:
    """A new field changes every bucket."""
    if not _same_fields(base, learned):
        return learned
    names = [name for name in _BY_BUCKET if name in learned]
    old = learned["indices"].searchsorted(base["indices"])
    differs = np.ones(len(learned["indices"]), bool)
    differs[old] = np.any([(learned[name][old] != base[name]).any(axis=1) for name in names[1:]], axis=0)
    return {**learned, **{name: learned[name][differs] for name in names}}


def changed(base: Arrays, change: Arrays) -> Arrays:
    """New arrays. Neither argument is written to, since a worker's threads share them."""
    if not _same_fields(base, change):
        return change
    indices = np.sort(np.concatenate([base["indices"], change["indices"]]), kind="stable")
    indices = np.delete(indices, np.flatnonzero(indices[1:] == indices[:-1]))
    places = [indices.searchsorted(each["indices"]) for each in (base, change)]
    arrays = {**change, "indices": indices}
    for name in base.keys() & _BY_BUCKET[1:]:
        arrays[name] = np.empty((len(indices), base[name].shape[1]), np.float32)
        arrays[name][places[0]], arrays[name][places[1]] = base[name], change[name]
    return arrays


def merged_change(settings: GradientSettings, base: Arrays, changes: Sequence[Arrays]) -> Arrays:
    """Each bucket's mean over the changes that list it. The base's rows count once, and have no say in the mean."""
    changes = [each for each in changes if each["totals"][WEIGHT] > base["totals"][WEIGHT]] or changes[:1]
    if len(changes) == 1:
        return changes[0]
    merged = merge_arrays(settings, [_by_own_weight(settings, base, change) for change in changes])
    counted, times = [base, *changes], np.array([1 - len(changes), *[1] * len(changes)])
    merged["totals"][_SUMMED] = times @ [each["totals"][_SUMMED] for each in counted]
    width = len(merged["labels"])
    labels = np.array([np.bincount(class_places(merged, each), each["labels"], width) for each in counted])
    if settings.loss == "squared":
        weights = times * [each["totals"][WEIGHT] for each in counted]
        mean = labels[1, 0] + weights @ (labels[:, 0] - labels[1, 0]) / weights.sum()
        merged["labels"][:2] = mean, max(times @ labels[:, 1] + weights @ (labels[:, 0] - mean) ** 2, 0)
    else:
        merged["labels"] = times @ labels
    return merged


def class_places(merged: Arrays, change: Arrays) -> Array:
    """Where each of the change's `labels` is in the merged ones, since copies may meet new classes in any order."""
    if "classes" not in merged:
        return np.arange(len(change["labels"]))
    ours, theirs = Classes(None), Classes(None)
    ours.restore(merged["classes"])
    theirs.restore(change["classes"])
    return ours.absorb(theirs)


def band(arrays: Arrays, low: int, high: int) -> Arrays:
    """With only the buckets from `low` up to `high`. Buckets merge apart from each other, so bands can too."""
    span = slice(*arrays["indices"].searchsorted([low, high]))
    return {**arrays, **{name: arrays[name][span] for name in arrays.keys() & _BY_BUCKET}}


def joined(bands: Sequence[Arrays]) -> Arrays:
    names = bands[0].keys() & _BY_BUCKET
    return {**bands[0], **{name: np.concatenate([each[name] for each in bands]) for name in names}}


def size_of(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _same_fields(base: Arrays, other: Arrays) -> bool:
    return len(base.get("fields", ())) == len(other.get("fields", ()))


def _by_own_weight(settings: GradientSettings, base: Arrays, change: Arrays) -> Arrays:
    """Shrink the sums to the weight of the change's own rows. Their ratios, which its weights rest on, stay."""
    share = 1 - base["totals"][WEIGHT] / change["totals"][WEIGHT]
    totals: Array = change["totals"].copy()
    totals[_SUMMED] *= share
    labels = change["labels"] * ([1, share, 1, 1] if settings.loss == "squared" else share)
    return {**change, "totals": totals, "labels": labels}
