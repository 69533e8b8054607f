"""The named arrays in which a model is stored: how parts are named, and what a file's arrays must satisfy."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from streamlearn.models.gathered import Gathered
from streamlearn.native.primitives import Array

Arrays: TypeAlias = Mapping[str, Array]
Item = TypeVar("Item")


def nest(part: str, arrays: Mapping[str, Item]) -> dict[str, Item]:
    """The arrays of a part, under the names that they have in the whole.

    >>> nest("race", {"state": 1})
    {'race.state': 1}
    """
    return {f"{part}.{name}": array for name, array in arrays.items()}


def unnest(part: str, arrays: Arrays) -> dict[str, Array]:
    """The inverse of `nest`, which leaves out the other parts."""
    return {name.removeprefix(f"{part}."): array for name, array in arrays.items() if name.startswith(f"{part}.")}


def json_array(value: Any) -> Array:
    """JSON values as bytes."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def size_of(arrays: Arrays) -> int:
    """Their bytes."""
    return sum(array.nbytes for array in arrays.values())


def is_finite(array: Array | Gathered) -> bool:
    """Whether every number is. NaN spreads to both extremes, and neither needs a temporary array."""
    if isinstance(array, Gathered):
        return all(map(is_finite, array.chunks()))
    return bool(np.isfinite([array.min(initial=0), array.max(initial=0)]).all())


def require_counts(*arrays: Array) -> None:
    """Raise a ValueError for a negative count or weight."""
    if any(array.min(initial=0) < 0 for array in arrays):
        raise ValueError("it has a negative count")


def stored_ids(array: Array, *, rising: bool = False) -> Array:
    """A file's list of 32-bit hashes or buckets. Anything else raises a ValueError."""
    if array.dtype != np.uint32 or array.ndim != 1:
        raise ValueError("its ids are not a list of 32-bit numbers")
    if rising and (array[1:] <= array[:-1]).any():
        raise ValueError("its indices don't rise")
    return array
