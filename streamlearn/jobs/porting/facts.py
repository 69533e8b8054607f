"""The parts of `model info --json` that only a port of a table's model needs."""

from collections.abc import Mapping
from typing import Any

from streamlearn.features.groups import PAIRED
from streamlearn.features.layout import Layout
from streamlearn.models.arrays import Arrays
from streamlearn.models.posterior.centres import COUNT


def column_facts(layout: Layout) -> list[dict[str, str]]:
    """The feature columns in the order of a row's features, with the options' globs worked out."""
    return [
        {"name": name, "rule": kind.name.lower(), "field": f"{layout.namespaces[name]:08x}"}
        for name, kind in layout.kinds.items()
    ]


def completed_numbers(numbers: Mapping[str, Any], layout: Layout, arrays: Arrays) -> dict[str, Any]:
    """Add the features of each range's ends, which a float32 doesn't determine, and the count behind each centre."""
    completed = {}
    for place, name in enumerate(layout.kinds):
        facts = numbers.get(name, {})
        if "centre" in facts:
            completed[name] = facts | {"count": int(arrays["centres"][place, COUNT])}
        elif facts:
            lowest, highest = map(_features, arrays["ranges.hashes"][place], arrays["ranges.namespaces"][place])
            completed[name] = facts | {"lowest_features": lowest, "highest_features": highest}
    return completed


def _features(hashes: Any, namespaces: Any) -> list[dict[str, Any]]:
    pairs = zip(hashes.tolist(), namespaces.tolist(), strict=True)
    return [{"hash": hashed, "paired": bool(namespace & PAIRED)} for hashed, namespace in pairs if namespace]
