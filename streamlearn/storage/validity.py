"""What the settings and arrays of every kind of model must satisfy. A checksum shows only that a file is unchanged."""

import json
import types
import typing
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlearn.native.primitives import Array
from streamlearn.settings import Settings

_CHOICES = {
    "format": ("vw", "libsvm", "csv", "tsv", "parquet"),
    "decimal": (".", ","),
    "cells": ("hashed", "numbers", "mixed"),
    "hash": ("strings", "all"),
}
_JUST_BELOW_ONE, _JUST_ABOVE_ZERO = np.nextafter(1, 0), np.nextafter(0, 1)
_RANGES = {
    "bits": (1, 32),
    "factors": (1, 1024),
    "batch_size": (1, 2**50),
    "momentum": (0, _JUST_BELOW_ONE),
    "power_t": (0, 1),
    "negative_rate": (_JUST_ABOVE_ZERO, 1),
    "components": (0, 2**31),
    **dict.fromkeys(("seed", "hash_seed"), (0, 2**32 - 1)),
}
_USUAL_RANGE = (0, 1e30)
# k-NN's rows may lack numbers, a column with none yet has no origin, and a diverged lane's loss is infinite.
_MAY_BE_ANYTHING = ("points", "origins", "race.", "checkpoint.")
# By the last part of an array's name.
_NEVER_NEGATIVE = {"rows", "counts", "weights", "squares", "missing", "rate", "given"}
_INDICES = {"indices", "fields", "entries", "column_hashes", "namespaces"}


def check_settings(options: Mapping[str, Any], *classes: type[Settings]) -> None:
    """Raises ValueError for a setting that no option could have given."""
    hints = {name: hint for each in classes for name, hint in typing.get_type_hints(each).items()}
    for name in hints.keys() & options.keys():
        value, (least, most) = options[name], _RANGES.get(name, _USUAL_RANGE)
        is_sound = _is_of(value, hints[name]) and value in _CHOICES.get(name, [value])
        if isinstance(value, str):
            is_sound &= {"batch_size": value == "all", "delimiter": len(value.encode()) == 1}.get(name, True)
        if not is_sound or (type(value) in (int, float) and not least <= value <= most):
            raise ValueError(f"its setting {name} can't be {value!r:.40}")


def check_arrays(arrays: Mapping[str, Array]) -> None:
    for name, array in arrays.items():
        part = name.rpartition(".")[2]
        if part in _INDICES and (array.dtype != np.uint32 or array.ndim != 1 + (part == "entries")):
            raise ValueError(f"its {name} are not a list of 32-bit numbers")
        if part == "indices" and (array[1:] <= array[:-1]).any():
            raise ValueError(f"its {name} don't rise")
        if name == "fields" and len(np.unique(array)) < len(array):
            raise ValueError("its fields repeat")
        if name == "classes" and not _are_names(json.loads(array.tobytes())):
            raise ValueError("its classes are not different names")
        if not name.startswith(_MAY_BE_ANYTHING):
            # NaN spreads to both extremes, and neither needs a temporary array.
            least, most = array.min(initial=0), array.max(initial=0)
            if (
                not np.isfinite([least, most]).all()
                or (least < 0 and part in _NEVER_NEGATIVE)
                or (part == "rows" and most > 2**53)
            ):
                raise ValueError(f"its {name} has an impossible number")


def _are_names(value: Any) -> bool:
    return _is_of(value, tuple[str, ...]) and len(set(value)) == len(value)


def _is_of(value: Any, hint: Any) -> bool:
    if isinstance(hint, types.UnionType):
        return any(_is_of(value, member) for member in typing.get_args(hint))
    if typing.get_origin(hint) is tuple:
        return isinstance(value, list | tuple) and all(_is_of(item, typing.get_args(hint)[0]) for item in value)
    return type(value) is hint or (hint is float and type(value) is int)
