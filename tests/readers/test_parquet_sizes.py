"""Neither the rows of a Parquet file nor the memory that they take depend on how it is encoded."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from tests.support import COMMAND, write

LONG = [letter * 40_000 for letter in "abc"]
# A child's peak starts from its parent's, so the parent has to be small.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> (20 if sys.platform == "darwin" else 10))"""


def peak_megabytes(*arguments):
    return int(subprocess.check_output([sys.executable, "-c", PEAK, *COMMAND, *arguments, "--threads", "1"]))


def texts(rows, short_rows=0):
    indices = np.append(np.full(short_rows, 3), np.arange(rows) % 3)
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), [*LONG, "short"])


def lists_of(items, length):
    return pa.ListArray.from_arrays(np.arange(0, len(items) + 1, length, dtype=np.int32), items)


def save(name, cells, **options):
    pq.write_table(pa.table({"y": np.arange(len(cells)) % 2, "x": cells}), name, **options)
    return name


@pytest.mark.parametrize(
    ("cells", "stores_schema"),
    [
        pytest.param(texts, False, id="texts"),
        pytest.param(texts, True, id="categories"),
        pytest.param(lambda rows: texts(rows, 100_000), False, id="texts after short ones"),
        pytest.param(lambda rows: lists_of(texts(rows), 4), False, id="lists of texts"),
        pytest.param(lambda rows: lists_of(pa.nulls(rows * 3000, pa.int8()), 3000), False, id="long lists"),
    ],
)
def test_memory_does_not_grow_with_long_cells(cli, cells, stores_schema):
    """The 11,000 further rows decode to 260 MB or more."""
    few, many = (save(f"{rows}.parquet", cells(rows), store_schema=stores_schema) for rows in (1000, 12_000))
    cli("train", few, "--label", "y")  # compiling takes memory too
    assert peak_megabytes("train", many, "--label", "y") < peak_megabytes("train", few, "--label", "y") + 150


def test_memory_does_not_grow_with_long_tags_of_predictions(cli):
    commands = []
    for rows in (1000, 12_000):
        table = pa.table({"y": np.arange(rows) % 2, "x": np.zeros(rows), "id": texts(rows)})
        pq.write_table(table, f"{rows}.parquet", store_schema=False)
        scores = pa.table({"id": texts(rows), "prediction": np.arange(rows) % 2})
        pq.write_table(scores, f"scores{rows}.parquet", store_schema=False)
        inputs = f"{rows}.parquet", "--predictions", f"scores{rows}.parquet"
        commands.append(["evaluate", *inputs, "--label", "y", "--tag", "id", "--loss", "squared"])
    cli(*commands[0])
    assert peak_megabytes(*commands[1]) < peak_megabytes(*commands[0]) + 150


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())])
def test_long_cells_among_short_ones_give_what_their_csv_does(cli, kind):
    rng = np.random.default_rng(0)
    words = [rng.choice(LONG) if 3000 < row < 3600 else rng.choice(["u", "v", None]) for row in range(6000)]
    table = pa.table({"y": rng.integers(2, size=6000), "x": pa.array(words, pa.string()), "n": np.arange(6000) % 7})
    pa.csv.write_csv(table, "t.csv")
    pq.write_table(table.set_column(1, "x", table["x"].cast(kind)), "t.parquet", row_group_size=3300)
    assert (
        cli("train", "t.parquet", "--label", "y", "-p", "-").out == cli("train", "t.csv", "--label", "y", "-p", "-").out
    )


def with_zero_total(name, columns):
    """Six rows, and a footer that says 0. In Thrift, 16 0c is the field of the total with the value 6."""
    pq.write_table(pa.table(columns), name, row_group_size=4)
    write(name, Path(name).read_bytes().replace(b"\x16\x0c\x19\x2c", b"\x16\x00\x19\x2c"))
    assert pq.read_metadata(name).num_rows == 0
    return name


def test_the_row_groups_count_and_not_the_footers_total(cli):
    rows = with_zero_total("rows.parquet", {"y": ["yes", "no"] * 3, "x": list("abcdef")})
    scores = with_zero_total("scores.parquet", {"prediction": [0.9, 0.1] * 3})
    assert cli("train", rows, "--label", "y", "--json").json["rows"] == 6
    summary = cli("evaluate", rows, "--label", "y", "--predictions", scores, "--json").json
    assert (summary["rows"], summary["log_loss"]) == (6, pytest.approx(-np.log(0.9)))
