import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.support import read_rows, write


def test_rows_equal_what_scikit_learn_wrote():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(50, 30)).astype(np.float32) * (rng.random((50, 30)) < 0.2), rng.choice([-1, 1], 50)
    dump_svmlight_file(x, y, "rows.svm", comment="made up", query_id=np.arange(50))
    rows = read_rows("rows.svm", noconstant=True, block_bytes=100)
    assert [row[1] for row in rows] == y.tolist()
    assert [row[-1] for row in rows] == [[(at, row[at]) for at in np.flatnonzero(row)] for row in x]


def test_a_row_equals_the_vw_line():
    options = {"hash": "all", "hash_seed": 5, "interactions": ["  "]}
    svm, vw = write("a.libsvm", "+1 3:1\t7:0.5 # note\r\n2:1\n"), write("a.vw", "1 | 3:1 7:0.5\n| 2:1\n")
    assert read_rows(svm, **options) == read_rows(vw, **options)


@pytest.mark.parametrize("line", ["1 3:x", "1 3:", "1 a:1", "1 3", "1 3:nan", "2 3:1", "1 |a x", "1 3:1\r0 4:1", "\0"])
def test_a_bad_line_is_named(cli, line):
    assert "rows.svm, line 2: " in cli("train", write("rows.svm", f"1 1:1\n{line}\n"), code=1).err
