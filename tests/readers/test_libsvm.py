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


def test_libffm_gives_the_features_of_libsvm_with_a_namespace_for_each_field(cli):
    path = write("rows.ffm", "1 0:3:1 12:7:0.5 12:9:0 # note\n0 1:3:2\n")
    assert read_rows(path) == read_rows(write("rows.svm", "1 3:1 7:0.5\n0 3:2\n"))
    assert cli("features", path, "--cross", "0,12", "--json").rows[0]["names"] == [
        "0^3",
        "12^7",
        "Constant",
        "0^3*12^7",
    ]
    cli("train", path, "--model", "ffm", "-b", 8, "-f", "model")
    assert cli("model", "info", "model", "--json").json["fields"] == 3
    assert "line 1: '3:1' is not field:index:value" in cli("train", write("bad.ffm", "1 3:1\n"), code=1).err
