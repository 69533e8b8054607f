"""The blocks in which predictions are passed on, whatever kind of file they come from."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamlearn.labels.target import Target
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import Block, Cutter, TextSource
from streamlearn.readers.label_kernel import LabelRule
from streamlearn.readers.piece import Workspace

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
MISSING = pa.array(["", "nan", "-nan", "NaN", "NA", "null", "NULL", "None"])


def text_blocks(text: TextSource, cut: Cutter) -> Iterator[Block]:
    """Cut text into blocks, each of which overwrites the one before."""
    workspace = Workspace(LabelRule.of(Target.UNUSED, None, "."))
    return text.blocks(lambda: workspace, cut)


def make_block(name: str, unit: str, places: Array, tags: pa.Array | None, values: dict[str, pa.Array]) -> pa.Table:
    """Make a block of a file's predictions. `places` are numbers of a `unit`, which is "line" or "row"."""
    printable_name = repr(name)[1:-1]
    columns = {
        "source": pa.DictionaryArray.from_arrays(np.zeros(len(places), np.int32), [f"{printable_name}, {unit}"]),
        "place": places,
        "tag": pa.nulls(len(places), pa.string()) if tags is None else tags.cast(pa.string()),
    }
    for column, cells in values.items():
        columns[column] = _missing_as_null(cells)
    return pa.table(columns)


def place_of(block: pa.Table, row: int) -> str:
    """Say where a block's row is in its file, as in "scores.csv, line 7"."""
    return f"{block['source'][row]} {block['place'][row]}"


def _missing_as_null(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        numbers = values.cast(pa.float64(), safe=False)
        return pc.if_else(pc.is_nan(numbers), None, numbers)
    texts = pc.ascii_trim_whitespace(values.cast(pa.string()))
    missing = pc.is_in(texts, MISSING)
    return pc.if_else(missing, None, texts) if missing.true_count else texts
