import os

import numpy as np
import pytest

from streamlearn.pipeline.storage import load
from streamlearn.serving.snapshot import open_snapshot, write_snapshot
from tests.support import STORED, click_lines, predictions_for, stored_case, write


@pytest.mark.parametrize("model", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_kind_of_model_predicts_the_same_from_a_snapshot(model):
    pipeline, rows = load(str(model)), model.with_name(stored_case(model)["rows"])
    with write_snapshot(pipeline, 2) as file:
        shared = open_snapshot(file)
    np.testing.assert_array_equal(predictions_for(shared, rows), predictions_for(pipeline, rows))


@pytest.mark.parametrize(("bits", "is_whole"), [(14, True), (24, False)])
def test_a_table_is_aligned_and_a_sparse_one_stays_small(cli, bits, is_whole):
    cli("train", write("rows.vw", click_lines(1000)), "-b", bits, "-f", "model")
    pipeline = load("model")
    with write_snapshot(pipeline, 2) as file:
        floats = open_snapshot(file).model._weights.table.floats
        size = os.fstat(file.fileno()).st_size
    assert floats.ctypes.data % 64 == 0
    assert size > floats.nbytes if is_whole else size < floats.nbytes / 100
    assert np.array_equal(floats, pipeline.model._weights.table.floats)
