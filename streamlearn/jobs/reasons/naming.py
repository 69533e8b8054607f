"""Names the features that are listed as reasons. Python sees each distinct one once a batch, and no number."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlearn.batch import Batch
from streamlearn.features.groups import GROUP_SHIFT, LETTER_BITS, PART_BITS, VALUE, column_of, holds_number
from streamlearn.features.layout import Kind, Layout
from streamlearn.jobs.reasons.cells import LEAST_ROUNDED
from streamlearn.native.primitives import Array

_LONGEST_NAME = 500


def feature_names(batch: Batch, places: Array, layout: Layout) -> pa.Array:
    """The names of the features at these places, in a batch that has been through `by_cell` and a `named` deriver."""
    namespaces, values = batch.namespaces[places], batch.values[places]
    is_number = holds_number(namespaces) & (abs(values) < LEAST_ROUNDED)
    spelt = places[~is_number]
    keys = batch.namespaces[spelt].astype(np.uint64) << np.uint64(32) | batch.hashes[spelt]
    _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)

    # A number's name is its column's, followed by its value.
    stems = [*layout.kinds, *map(batch.origin.feature_name, spelt[firsts].tolist())]
    choices = column_of(namespaces)
    choices[~is_number] = len(layout.kinds) + numbers
    names = pa.array([stem[:_LONGEST_NAME].encode(errors="backslashreplace") for stem in stems], pa.string())

    has_value = is_number | _are_valued(namespaces, values, layout)
    texts = pa.array(values, mask=~has_value).cast(pa.string())
    separator = "^" if layout.schema.is_table else "="
    return pc.binary_join_element_wise(names.take(choices), texts, separator, null_handling="skip")


def _are_valued(namespaces: Array, values: Array, layout: Layout) -> Array:
    """Which features are a name with a number, rather than a category or an interaction."""
    if layout.is_fine:
        is_centred = namespaces & PART_BITS == VALUE << GROUP_SHIFT
        has_value = is_centred | (values != 1) & ~holds_number(namespaces)
    else:
        numeric = [layout.namespaces[name] for name, kind in layout.kinds.items() if kind == Kind.NUMERIC]
        has_value = np.isin(namespaces, numeric) | (values != 1)
    valued: Array = has_value & (namespaces & LETTER_BITS > 0)
    return valued
