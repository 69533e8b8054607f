"""Fast paths against references and slow paths, and damaged files. A stray index in a kernel stops the process."""

import io
from pathlib import Path

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlearn.errors import StreamlearnError
from streamlearn.readers.tables.cells import WHOLE_LIMIT
from tests.fuzz.mutation import damaged, seeds
from tests.support import click_lines, read_rows, write

WORDS = ["na", "NULL", "n/a", "#N/A", "\\N", "true", "False", "nan", "it", "2024-01-31", "1e5", "-3", "+4", "1.5", "é"]
WORDS += ["t", "$5", "5€", "£5", "Mar 3 2024", "20240305T0905"]
CSV = "id,y,n,t,w\n" + "".join(f'r{n},{n % 2},{n * 1.5},"a, b{n}",2024-01-0{n + 1} 10:00\n' for n in range(8))
JSON = '{"y": 1, "id": "\\ud83d\\ude42\\n", "s": {"a": [1, {"b": null}], "v": [-1.5e3]}, "t": true}\n' * 4
PEOPLE = "y,at,cost,ids,t\n" + '1,3 Mar 2024 9:05 PM GMT+1,"($1,234.50)","[1, 2]","É \\"🙂"\n0,5/3/24,5 €,7|8,t\n' * 3
LINES = click_lines(8)


def digits(rng):
    return "".join(rng.choices("0123456789", k=rng.choice([1, 1, 2, 3, 7, 8, 9, 15, 16, 17, 19, 33])))


def word(rng):
    return "".join(rng.choices("abfntxyz_=0129", k=rng.choice([1, 2, 4, 5, 6, 15, 16, 17, 40])))


def features(path, **options):
    return [row[-1] for row in read_rows(path, noconstant=True, **options)]


def outcome(path, **options):
    try:
        return read_rows(path, skip_bad=10**6, **options)
    except StreamlearnError as error:
        return type(error)


def test_vw_windows_and_runs_equal_a_reference():
    for rng in seeds(6):
        lines, expected = [], []
        for _ in range(60):
            line, found = "1 ", []
            for space in rng.choices(["a", "user", "b9"], k=rng.randint(1, 3)):
                line, seed = f"{line}|{space}", mmh3.hash(space, signed=False)
                for _ in range(rng.choice([0, 1, 3, 10, 10, 30, 700 * (rng.random() < 0.1)])):
                    # A control byte takes its whole window off the fast path.
                    name, control = rng.choice([word, word, digits])(rng), "\x01" * (rng.random() < 0.0005)
                    value = rng.choice(["", "", "0", "2.5", digits(rng)])
                    line += rng.choice([" ", " ", " ", "  ", "\t"]) + name + control + f":{value}" * bool(value)
                    hashed = (int(name) + seed) % 2**32 if name.isdigit() else mmh3.hash(name, seed, signed=False)
                    found += [(hashed, float(np.float32(float(value or 1))))] * bool(float(value or 1))
                line += " "
            lines.append(line.rstrip(rng.choice(["", " "])) + rng.choice(["\n", "\r\n"]))
            expected.append(found)
        assert features(write("rows.vw", lines), block_bytes=rng.choice([5000, 2**22])) == expected


def test_libsvm_runs_equal_a_reference():
    for rng in seeds(6):
        rows = [
            [(digits(rng), rng.choice([digits(rng), digits(rng), "0", "-1.5"])) for _ in range(rng.randrange(12))]
            for _ in range(100)
        ]
        lines = [
            "1"
            + "".join(f"{rng.choice(['  ', *' ' * 5])}{i}:{v}" for i, v in row)
            + rng.choice(["\n", " \n", " #1:1 \n"])
            for row in rows
        ]
        expected = [[(int(i) % 2**32, float(np.float32(float(v)))) for i, v in row if float(v)] for row in rows]
        assert features(write("rows.libsvm", lines)) == expected


@pytest.mark.parametrize("options", [{}, {"categorical": ["a"]}])
def test_plain_cells_equal_padded_ones(options):
    """A space after a cell takes it off the fast path."""

    def cell(rng):
        signs = "".join(rng.choices("0123456789" * 3 + "+-./:eE%$_\x7f€£T (", k=rng.randint(1, 20)))
        return rng.choice([digits(rng), word(rng), rng.choice([*WORDS, "Infinity"]), signs, digits(rng) + signs, ""])

    for rng in seeds(4):
        cells = [cell(rng) for _ in range(1000)]
        plain, padded = (
            outcome(write("t.csv", ["a,y\n", *(f"{each}{pad},1\n" for each in cells)]), label="y", **options)
            for pad in ("", " ")
        )
        assert len(plain) == len(cells)
        assert [each for each, first, second in zip(cells, plain, padded, strict=True) if first != second] == []


def test_parquet_nulls_and_slices_equal_the_csv():
    for rng in seeds(15):
        count, share = rng.choice([1, 7, 8, 9, 63, 200]), rng.choice([0.02, 0.5, 0.98])
        makers = {
            pa.int8(): lambda rng=rng: rng.randint(-128, 127),
            pa.int64(): lambda rng=rng: rng.choice([0, -5, 123456789, WHOLE_LIMIT - 1, WHOLE_LIMIT, -(2**63)]),
            pa.float64(): lambda rng=rng: rng.choice([0.0, 2.0, -0.37, 1e-5]),
            pa.string(): lambda rng=rng: rng.choice([word(rng), digits(rng), *WORDS]),
            pa.bool_(): lambda rng=rng: rng.random() < 0.5,
        }
        columns = {
            f"c{number}": pa.array([None if rng.random() < share else make() for _ in range(count)], kind)
            for number, (kind, make) in enumerate(makers.items())
        }
        table = pa.table(columns | {"y": [1] * count})
        pq.write_table(table, "t.parquet", row_group_size=rng.choice([3, 50, 1000]))
        rows = [table.column_names, *(row.values() for row in table.to_pylist())]
        write("t.csv", [",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows])
        assert features("t.parquet", label="y", block_bytes=rng.choice([700, 2**22])) == features("t.csv", label="y")


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("rows.vw", "".join(LINES) + "1 2 0.5 t|a:2 :3 x:y 77\n", {}),
        ("rows.libsvm", "1 qid:3 1:2 33:4 5:0.5 # c\n-1 12345678:1 2:1 \n" * 4, {}),
        ("rows.csv", CSV, {"label": "y", "tag": "id", "text": ["t"]}),
        ("rows.tsv", CSV.replace(",", "\t"), {"label": "y", "cells": "mixed"}),
        ("rows.libffm", "1 0:1:2 12:33:4 # c\n-1 3:12345678:0.5 \n" * 4, {}),
        ("rows.jsonl", JSON, {"label": "y", "tag": "id"}),
        ("people.csv", PEOPLE, {"label": "y", "split": "ids", "text": "t", "date_order": "dmy", "backslash": True}),
    ],
    ids=["vw", "libsvm", "csv", "tsv", "libffm", "jsonl", "people"],
)
def test_damaged_text_reads_alike_in_any_blocks(name, content, options):
    for rng in seeds(40):
        write(name, damaged(content.encode(), rng))
        assert outcome(name, block_bytes=rng.choice([40, 300]), **options) == outcome(name, **options)


def parquet_bytes(table):
    pq.write_table(table, file := io.BytesIO(), compression="none")
    return file.getvalue()


SCORES = [f"0.{row + 1}" for row in range(8)]
EVALUATE = ["evaluate", "rows.vw", "--json", "--predictions"]
TABLE = pa.table({"y": [0, 1] * 4, "s": ["ab", None] * 4, "items": [[1, 2], None, [], [3]] * 2, "f": [0.5] * 8})
FILES = {
    "rows.parquet": (parquet_bytes(TABLE), ["features", "--json", "--label", "y"]),
    "scores.txt": ("".join(f"{score} r{row}\n" for row, score in enumerate(SCORES)).encode(), EVALUATE),
    "shares.txt": (b"0:0.25 1:0.75\n" * 8, EVALUATE),
    "scores.csv": (("tag,prediction\n" + "".join(f"r{r},{s}\n" for r, s in enumerate(SCORES))).encode(), EVALUATE),
    "scores.parquet": (parquet_bytes(pa.table({"prediction": SCORES, "tag": [f"r{r}" for r in range(8)]})), EVALUATE),
    "costs.csv": (b"actual,0,1\n0,0,1\n1,5,0\n", [*EVALUATE, "good.txt", "--costs"]),
}


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_named(cli, name):
    content, command = FILES[name]
    write("rows.vw", LINES), write("good.txt", "\n".join(SCORES))
    cli(*command, write(name, content))
    for rng in seeds(25):
        result = cli(*command, write(name, damaged(content, rng)), code=None)
        assert not result.code or name in result.err or "rows.vw" in result.err, result.err


def test_a_damaged_cache_never_changes_the_model(cli):
    train = ["train", write("rows.vw", LINES), "-b", 8, "-l", 0.5, "--cache", "cache", "-f", "model"]
    cli(*train)
    cache, model = Path("cache").read_bytes(), Path("model").read_bytes()
    for rng in seeds(25):
        write("cache", damaged(cache, rng))
        result = cli(*train, code=None)
        assert Path("model").read_bytes() == model
        assert not result.code or "cache" in result.err
