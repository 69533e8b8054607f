"""Small files are joined into blocks, which must change nothing but the time."""

import pandas as pd
import pyarrow as pa
import pytest

from streamlearn.readers import rows as rows_module
from streamlearn.readers.formats import reader_of
from streamlearn.settings.lists import FORMATS
from tests.support import batches, write


@pytest.fixture
def both_ways(cli, monkeypatch):
    def run(*arguments, code=0):
        joined = cli(*arguments, code=code)
        with monkeypatch.context() as patch:
            patch.setattr(rows_module, "LEAST_FILES", 10**6)
            assert cli(*arguments, code=code) == joined
        return joined

    return run


def parts(name, count=12):
    for part in range(count):
        rows = [[row % 2, part + 0.5, row + 1] for row in range(5 + 5 * part)]
        content = reader_of(name).example(rows)
        path = f"t/day={part // 2 or '__HIVE_DEFAULT_PARTITION__'}/{part}{FORMATS[name].endings[0]}"
        write(path, content if name == "parquet" or part % 2 else content.rstrip())
    return ["t", *["--label", "y"] * FORMATS[name].is_table]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format(both_ways, name):
    arguments = parts(name)
    assert len(list(batches("t", **{"label": "y"} if FORMATS[name].is_table else {}))) == 1
    both_ways("features", *arguments, *["--tag", "day"] * FORMATS[name].is_table)
    assert both_ways("train", *arguments, "--passes", 2, "--json", "--quiet").json["held_out"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("y,x1,x2\n1,2,3\n\n1,2\n", [], "6.csv, line 4: the row has 2 cells"),
        ("y,x1,x2\n7,2,3\n", ["--skip-bad", 1], "skipped t/day=3/6.csv, line 2"),
        ('y,x1,x2\n1,2,"3\n', [], "6.csv, line 2: a quote is opened"),
        (b"y,x1,x2\n1,2,\xe9\n", [], "6.csv, line 2: the text is not UTF-8"),
        ("x2,y,x1\n1,1,1\n", [], ""),
        ("y,x1\n1,1\n", [], "6.csv: there is no column 'x2'"),
        ("", [], ""),
    ],
)
def test_an_odd_file_among_them(both_ways, content, options, message):
    arguments = parts("csv")
    write("t/day=3/6.csv", content)
    assert message in both_ways("train", *arguments, *options, "-p", "-", "--quiet", code=None).err


def test_a_bad_row_of_parquet_is_placed_in_its_own_file(both_ways):
    arguments = parts("parquet")
    pd.DataFrame({"y": [1, 7], "x1": [0.5, 1], "x2": [1, 2]}).to_parquet("t/day=3/6.parquet")
    assert "6.parquet, row 2: the label '7'" in both_ways("train", *arguments, "--quiet", code=1).err


def test_files_that_decode_to_more_than_a_block_are_not_read_ahead():
    """Each is a few kilobytes on disk, and 8 MB in memory."""
    content = pd.DataFrame({"y": 1, "text": ["x" * 2000] * 4000}).to_parquet()
    for part in range(40):
        write(f"t/{part}.parquet", content)
    before = pa.total_allocated_bytes()
    held = [(batch.rows, pa.total_allocated_bytes() - before) for batch in batches("t", label="y")]
    assert sum(rows for rows, _ in held) == 40 * 4000
    assert max(size for _, size in held) < 100e6


def test_a_job_resumes_among_them(cli, stopped):
    command = ["train", *parts("tsv", 16), "-f"]
    cli(*command, "unbroken")
    while stopped(*command, "resumed") is None:
        pass
    assert cli("predict", "t", "-i", "resumed").out == cli("predict", "t", "-i", "unbroken").out
