"""Columns that are hashed once for each distinct value give the features of the same table as CSV."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from streamlearn.errors import DataError
from streamlearn.readers.tables import arrow
from tests.support import read_rows

ROWS, GROUP = 3600, 1200
WORDS = ["a", "7", "007", "", "NA", " b ", "true", "2.5", "2024-02-29", "-3", "x" * 40, "東京"]


def saved(columns):
    table = pa.table({"y": np.arange(ROWS) % 2, **columns})
    pq.write_table(table, "t.parquet", row_group_size=GROUP)
    pa.csv.write_csv(table, "t.csv")


def rows_of(path, **options):
    # Lines differ by the header.
    return [row[1:] for row in read_rows(path, label="y", block_bytes=GROUP * 80, **options)]


@pytest.fixture
def looked_up(monkeypatch):
    names, part = set(), arrow.ArrowRows.part

    def noting(self, column, array):
        if (found := part(self, column, array)).lookup:
            names.add(self._columns.names[column])
        return found

    monkeypatch.setattr(arrow.ArrowRows, "part", noting)
    return names


@pytest.mark.parametrize("options", [{}, {"categorical": ["*"]}, {"tag": "word", "numeric": ["count"]}])
@pytest.mark.parametrize("optimizer", ["adagrad", "bayes"], ids=["coarse", "fine"])
def test_lookups_change_nothing(looked_up, options, optimizer):
    options = options | {"optimizer": optimizer}
    rng = np.random.default_rng(0)
    missing, group = rng.random(ROWS) < 0.3, np.arange(ROWS) // GROUP
    saved(
        {
            "word": pa.array(rng.choice(WORDS, ROWS), mask=missing),
            "drifting": [f"{each}-{rng.integers(5)}" for each in group],
            "hex": pa.array(rng.choice(["a1f0", "12345678", "0042", "7", "NA"], ROWS), mask=missing),
            "unique": [f"id{row}" for row in range(ROWS)],
            "category": pa.array(rng.choice(WORDS, ROWS), mask=missing).dictionary_encode(),
            "count": pa.array(rng.integers(40**group), pa.int32(), mask=~missing),
            "signed": pa.array(rng.integers(-2, 100, ROWS), pa.int8()),
            "byte": pa.array(rng.integers(256, size=ROWS), pa.uint8()),
            "huge": pa.array(rng.integers(2, size=ROWS).astype(np.uint64) << np.uint64(63)),
            "empty": pa.nulls(ROWS, pa.string()),
        }
    )
    assert rows_of("t.parquet", **options) == rows_of("t.csv", **options)
    if optimizer == "adagrad" or "categorical" in options:
        assert looked_up == {"drifting", "hex", "category", "byte"} | (set() if "tag" in options else {"word", "count"})
    else:
        assert looked_up == {"drifting", "hex"}


def test_rows_wider_than_the_hash_queue(looked_up):
    counts = np.random.default_rng(0).integers(9, size=(300, 1024))
    table = pa.table({"y": counts[0] % 2, **{f"c{at}": column for at, column in enumerate(counts)}})
    pq.write_table(table, "t.parquet")
    pa.csv.write_csv(table.slice(0, 20), "t.csv")
    for optimizer in ("adagrad", "bayes"):
        found = read_rows("t.parquet", label="y", optimizer=optimizer)
        assert [row[1:] for row in found[:20]] == rows_of("t.csv", optimizer=optimizer)
    assert len(looked_up) == 300


def test_a_bad_entry_is_reported_at_its_row():
    saved({"price": ["1,5" if row == 2000 else "cheap" for row in range(ROWS)]})
    with pytest.raises(DataError, match=r"t.parquet, row 2001: '1,5' in the column 'price'"):
        rows_of("t.parquet")


def test_an_index_beyond_the_dictionary_is_damage():
    table = pa.table({"word": np.random.default_rng(0).choice(list("abcde"), GROUP), "y": [0] * GROUP})
    pq.write_table(table, "t.parquet", compression="none")
    content = Path("t.parquet").read_bytes()
    Path("t.parquet").write_bytes(content[:300] + b"\xff\xff" + content[302:])
    with pytest.raises(DataError, match="damaged"):
        read_rows("t.parquet", label="y", block_bytes=2**16)
