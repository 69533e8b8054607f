"""What a model file says about itself."""

import math
from typing import Any

from streamlearn.errors import DivergedError, ModelError
from streamlearn.models.kinds import command_of
from streamlearn.storage.models import SavedModel, load_model

# Past this share of buckets in use, about a third of the features share theirs with another.
_CROWDED = 1 / 3
_ROOMY_BUCKETS_PER_FEATURE = 8


def describe(saved: SavedModel) -> dict[str, Any]:
    """The object of `model info --json`."""
    model = saved.model
    info: dict[str, Any] = {"kind": model.kind, "command": command_of(model.kind), "rows": model.rows} | model.facts()
    if model.classes:
        info.setdefault("classes", model.classes.names)
    if "buckets_used" in info:
        info |= _occupancy(info["buckets_used"], saved.options["bits"]) | {
            "names": len(saved.names.named().hashes) if saved.names else 0
        }
    return info | {"settings": saved.options}


def verify(path: str) -> str:
    """A line about a sound model. Any other raises."""
    model = load_model(path).model
    try:
        model.arrays()
    except DivergedError:
        raise ModelError(f"{path} has a good checksum, but holds numbers that are not finite") from None
    return f"{path} is sound: made by 'streamlearn {command_of(model.kind)}' from {model.rows:,} rows"


def _occupancy(used: int, bits: int) -> dict[str, Any]:
    """The number of features follows from the buckets left empty (Whang and others, 1990), unless none is."""
    buckets = 2**bits
    features = round(-buckets * math.log1p(-min(used, buckets - 0.5) / buckets))
    advice = None
    if used > _CROWDED * buckets and bits < 32:
        wanted = min(math.ceil(math.log2(_ROOMY_BUCKETS_PER_FEATURE * features)), 32)
        advice = f"-b {bits} is too small: many features share a bucket. Train again with -b {wanted}"
        advice += " or more" * (used == buckets)
    return {
        "buckets": buckets,
        "occupancy": used / buckets,
        "estimated_features": features if used < buckets else None,
        "advice": advice,
    }
