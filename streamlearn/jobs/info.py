"""What a model file says about itself."""

import math
from typing import Any

from streamlearn.errors import DivergedError, ModelError
from streamlearn.jobs.porting.facts import column_facts, completed_numbers
from streamlearn.models.gradient.hashed import HashedModel
from streamlearn.pipeline.pipeline import Pipeline

# Past this share of buckets in use, about a third of the features share theirs with another.
_CROWDED = 1 / 3
_ROOMY_BUCKETS_PER_FEATURE = 8


def describe(pipeline: Pipeline) -> dict[str, Any]:
    """The object of `model info --json`."""
    model = pipeline.model
    settings = pipeline.settings_json()
    info = {"kind": model.settings.family, "command": model.settings.command, "rows": model.rows, **model.facts()}
    if model.classes:
        info.setdefault("classes", model.classes.names)
    if "buckets_used" in info:
        info |= _occupancy(info["buckets_used"], settings["bits"])
        info["names"] = len(pipeline.names.named().hashes) if pipeline.names else 0
    if isinstance(model, HashedModel) and pipeline.layout.schema.is_table:
        info["feature_columns"] = column_facts(pipeline.layout)
        if "numbers" in info:
            info["numbers"] = completed_numbers(info["numbers"], pipeline.layout, model.arrays())
    info["profile"] = pipeline.profile.facts(pipeline.layout)
    return info | pipeline.record.facts() | {"settings": settings}


def verify(pipeline: Pipeline) -> str:
    """A line about a sound model. Any other raises."""
    model, path = pipeline.model, pipeline.source
    try:
        model.arrays()
    except DivergedError:
        raise ModelError(f"{path} has a good checksum, but holds numbers that are not finite") from None
    return f"{path} is sound: made by 'streamlearn {model.settings.command}' from {model.rows:,} rows"


def _occupancy(used: int, bits: int) -> dict[str, Any]:
    """The number of features follows from the buckets left empty (Whang and others, 1990), unless none is."""
    buckets = 2**bits
    features = round(-buckets * math.log1p(-min(used, buckets - 0.5) / buckets))
    advice = None
    if used > _CROWDED * buckets and bits < 32:
        wanted = min(math.ceil(math.log2(_ROOMY_BUCKETS_PER_FEATURE * features)), 32)
        advice = f"-b {bits} is too small: many features share a bucket. Train again with -b {wanted}"
        if used == buckets:
            advice += " or more"
    return {
        "buckets": buckets,
        "occupancy": used / buckets,
        "estimated_features": features if used < buckets else None,
        "advice": advice,
    }
