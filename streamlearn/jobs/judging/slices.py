"""Which slices of --by each row is in."""

import functools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from streamlearn.batch import Batch
from streamlearn.errors import DataError, quote
from streamlearn.features.layout import Layout
from streamlearn.jobs.judging.slice_keys import Values, keys_for
from streamlearn.metrics.evaluation import MAX_SLICES
from streamlearn.native.primitives import Array
from streamlearn.readers.rows import Rows
from streamlearn.settings.spelling import is_period

# Of a batch's rows with their slices. Only rows that have many features in several namespaces come near it.
_MOST_PAIRS = 2**25


class Slicer:
    """Assigns rows to slices, and lists those in `names` as they appear. Rows with no value are in the slice ''."""

    def __init__(self, by: str, layout: Layout, rows: Rows) -> None:
        """The rows have to be read by a layout that `with_slice_keys` has given."""
        self.by = by
        self.names = [""]
        self._numbers = {"": 0}
        self._keys = keys_for(by, layout, rows)

    def members(self, batch: Batch) -> tuple[Array, Array]:
        """Rows in rising order, and for each a place in `names`. The batch comes straight from a reader."""
        found = functools.reduce(functools.partial(self._combined, batch), (key.values(batch) for key in self._keys))
        numbers = np.array([self._numbers.get(name, -1) for name in found.names], np.int64)
        new = np.flatnonzero(numbers[found.places] < 0)
        places, firsts = np.unique(found.places[new], return_index=True)
        for first, place in sorted(zip(firsts.tolist(), places.tolist(), strict=True)):
            numbers[place] = self._number(found.names[place], batch, found.rows[new[first]])
        return found.rows, numbers[found.places]

    def _combined(self, batch: Batch, first: Values, second: Values) -> Values:
        """Each of a row's first values with each of its second ones."""
        starts = second.rows.searchsorted(np.arange(batch.rows + 1))
        counts = np.diff(starts)[first.rows]
        if counts.sum() > _MOST_PAIRS:
            raise self._too_many(batch, int(first.rows[counts.argmax()]))
        ours = np.repeat(np.arange(len(counts)), counts)
        theirs = starts[first.rows[ours]] + np.arange(len(ours)) - (counts.cumsum() - counts)[ours]
        width = len(second.names)
        pairs, places = np.unique(first.places[ours] * width + second.places[theirs], return_inverse=True)
        names = [f"{first.names[pair // width]},{second.names[pair % width]}" for pair in pairs.tolist()]
        return Values(first.rows[ours], places, names)

    def _number(self, name: str, batch: Batch, row: int) -> int:
        if name not in self._numbers:
            if len(self.names) > MAX_SLICES:
                raise self._too_many(batch, row)
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def _too_many(self, batch: Batch, row: int) -> DataError:
        return DataError(
            f"{batch.place(row)}: --by {quote(self.by)} exceeds the limit of {MAX_SLICES:,} slices; "
            "slice by something with fewer values, or cut times by NAME:day"
        )


def require_values(by: str, layout: Layout, names: Collection[str], input_name: str) -> None:
    """Refuse a name of --by that no line or object has, going by the slices' names. A header shows that sooner."""
    if layout.schema.is_table and layout.schema.format != "jsonl":
        return
    listed = [by] if by in layout.keys else by.split(",")
    for place, key in enumerate(listed):
        if not any(name.split(",", len(listed) - 1)[place] for name in names if name):
            noun = "key" if layout.schema.is_table else "namespace"
            raise DataError(f"no row of {input_name} has the {noun} {quote(key.strip())}, which --by names")


def in_time_order(slices: Mapping[str, Any]) -> dict[str, Any]:
    """Days or hours from the earliest to the latest. Other slices stay as they are."""
    are_times = all(is_period(name.partition(",")[0]) for name in slices if name)
    return dict(sorted(slices.items()) if are_times else slices.items())
