"""A row's features, shown one by one for a person or a script to check."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.features.groups import holds_number
from streamlearn.readers.numbers import FLOAT32_MAX
from streamlearn.report.columns import printable


def _shortest(values: np.ndarray) -> list[float]:
    """Floats that print as the shortest decimal of each float32."""
    distinct, places = np.unique(values, return_inverse=True)
    shortest: list[float] = distinct.astype(str).astype(float)[places].tolist()
    return shortest


def _label(batch: Batch, row: int) -> float | str | None:
    """A row's label as written: a number, text, or None."""
    label = float(batch.labels[row])
    if abs(label) > FLOAT32_MAX:
        return batch.label_name(row)
    if math.isnan(label):
        return None
    return int(label) if label.is_integer() else label


def describe_rows(batch: Batch, bits: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """The place and the content of each row that wasn't skipped."""
    importances = _shortest(batch.importances)
    initials = _shortest(batch.initials)
    span = slice(batch.offsets[0], batch.offsets[-1])
    indices = batch.hashes[span] & np.uint32(2**bits - 1)
    values = np.where(holds_number(batch.namespaces[span]), np.float32(1), batch.values[span])
    features = list(zip(indices.tolist(), _shortest(values), strict=True))
    names = list(map(batch.origin.feature_name, range(span.start, span.stop)))
    offsets = (batch.offsets - span.start).tolist()
    for row in np.flatnonzero(~np.isnan(batch.initials)).tolist():
        start, end = offsets[row : row + 2]
        tag = batch.tags[batch.tag_offsets[row] : batch.tag_offsets[row + 1]].tobytes()
        content = {
            "label": _label(batch, row),
            "importance": importances[row],
            "initial": initials[row],
            "tag": tag.decode(errors="backslashreplace"),
            "features": features[start:end],
            "names": names[start:end],
        }
        yield batch.place(row), content


def as_json(place: str, row: dict[str, Any]) -> str:
    """A described row as one line of JSON, which leaves its place out."""
    return json.dumps(row) + "\n"


def as_text(place: str, row: dict[str, Any]) -> str:
    """A described row as a heading, and then a line for each feature: index, value and name."""
    header = {"label": "none" if row["label"] is None else repr(row["label"]), "importance": f"{row['importance']:g}"}
    header |= {name: repr(row[name]) for name in ("initial", "tag") if row[name]}
    lines = [f"{place}: " + ", ".join(f"{name} {value}" for name, value in header.items())]
    for (index, value), name in zip(row["features"], row["names"], strict=True):
        lines.append(f"{index:>12} {value:>12g}  {printable(name)}")
    return "\n".join(lines) + "\n"
