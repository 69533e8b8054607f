"""Tables and lines as the dense models see them."""

import numpy as np
import pandas as pd
import pytest

from streamlearn.errors import DataError
from streamlearn.labels.target import Target
from streamlearn.models.dense import DenseColumns
from streamlearn.settings.input import Reading
from streamlearn.settings.models import BayesSettings, PcaSettings
from tests.support import batches, files, recipe, write


def matrix(path, limit=10, **options):
    layout = recipe(PcaSettings, **options).layout_to_train(files(path), Reading())
    columns, parts = DenseColumns(layout.number_columns, limit, "use train"), []
    for batch in batches(path, Target.ANY, model=PcaSettings, named=True, **options):
        columns.grow(batch)
        parts.append(columns.matrix(batch).copy())
    return columns.names, np.concatenate([np.pad(part, ((0, 0), (0, len(columns) - part.shape[1]))) for part in parts])


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_numbers_keep_their_precision_and_missing_is_not_zero(ending):
    frame = pd.DataFrame({"b": [1e6 + 0.123456, None], "a": [0, 7], "c": [True, False], "k": ["u", "v"]})
    getattr(frame, f"to_{ending}")(f"t.{ending}", index=False)
    names, found = matrix(f"t.{ending}", categorical=["k"])
    assert names == ["a", "b", "c", "k^u", "k^v"]
    np.testing.assert_array_equal(found, [[0, 1e6 + 0.123456, 1, 1, 0], [7, np.nan, 0, 0, 1]])


def test_a_list_gives_a_column_for_each_position():
    pd.DataFrame({"v": [[0.5, 0.0], [1.0, 2.0]], "x": [3, 4]}).to_parquet("t.parquet")
    np.testing.assert_array_equal(matrix("t.parquet")[1], [[3, 0.5, 0], [4, 1, 2]])


def test_text_in_a_number_column_is_refused():
    with pytest.raises(DataError, match=r"line 3: 'x' in the column 'b' .* --categorical"):
        matrix(write("t.csv", "a,b\n1,2\n3,x\n"))


def test_mixed_cells_are_numbers_or_categories():
    batch = next(batches(write("t.csv", "a,b\n1.5,x\n,2\n"), Target.ANY, model=BayesSettings, kind="mixed"))
    np.testing.assert_array_equal(batch.numbers, [[1.5, np.nan], [np.nan, 2]])
    assert batch.offsets.tolist() == [0, 1, 1]


def test_lines_give_columns_in_the_order_seen_up_to_the_limit():
    path = write("t.vw", "1 |n y:2 x\n0 |n z:3 y y\n")
    names, found = matrix(path, block_bytes=12)
    assert (names, found.tolist()) == (["n^y", "n^x", "n^z"], [[2, 1, 0], [2, 0, 3]])
    with pytest.raises(DataError, match=r"line 2: .* limit of 2 columns; use train"):
        matrix(path, limit=2)
