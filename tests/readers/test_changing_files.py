"""A file may grow or be renamed during a run. Any other change stops the run."""

import gzip
import os
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import spawn, write

ROWS = 200_000
# With these, a file is longer than what is read ahead of the predictions.
PADDING = " " * 160


def content_of(name, word, rows=ROWS):
    if name.endswith(".parquet"):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table({"y": [1] * rows, "a": [word + PADDING] * rows}), sink, use_dictionary=False)
        return sink.getvalue().to_pybytes()
    text = "y,a\n" + f"1,{word}{PADDING}\n" * rows if ".csv" in name else f"1 |a {word}{PADDING}\n" * rows
    return gzip.compress(text.encode(), 0) if name.endswith(".gz") else text.encode()


def overwrite(name, content, at=0):
    with open(name, "r+b") as file:
        file.seek(at)
        file.write(content)


def append(name, rows):
    with open(name, "ab") as file:
        file.write(content_of(name, "new", rows))


def replace(name, content):
    Path(write("draft", content)).replace(name)


CHANGES = {
    "emptied": lambda name: os.truncate(name, 0),
    "shortened": lambda name: os.truncate(name, Path(name).stat().st_size * 9 // 10),
    "rewritten": lambda name: overwrite(name, content_of(name, "new")),
    "rewritten larger": lambda name: overwrite(name, content_of(name, "new", ROWS + 1000)),
}


def predict_during(cli, name, change):
    """The unread output holds the run back until the change is made."""
    options = ["--label", "y"] if ".vw" not in name else []
    cli("train", write("few" + name, content_of(name, "old", 2)), *options, "-f", "model")
    with spawn("predict", write(name, content_of(name, "old")), "-i", "model", "--threads", 1, bufsize=0) as child:
        first = child.stdout.read(1)
        change(name)
        out, err = child.communicate(timeout=200)
    return child.returncode, (first + out).count(b"\n"), err.decode()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *(("log.vw", change) for change in CHANGES),
        ("log.vw.gz", "rewritten"),
        ("log.csv", "rewritten larger"),
        ("log.parquet", "rewritten"),
        ("log.parquet", "emptied"),
    ],
)
def test_a_change_while_reading_is_an_error(cli, name, change):
    code, _, err = predict_during(cli, name, CHANGES[change])
    assert code == 1
    assert f"error: {name} " in err
    assert "during the run" in err


def test_an_edit_of_a_few_bytes_is_an_error(cli):
    code, _, err = predict_during(cli, "log.vw", lambda name: overwrite(name, b"0", len(content_of(name, "old", 100))))
    assert code == 1
    assert "log.vw was rewritten" in err


@pytest.mark.parametrize("name", ["log.vw", "log.vw.gz"])
def test_a_log_may_grow_and_be_rotated(cli, name):
    def rotate(name):
        append(name, 5)
        Path(name).rename("yesterday")
        append(name, 7)

    assert predict_during(cli, name, rotate)[:2] == (0, ROWS + 5)


def run_with_change_before_turn(cli, change, first, *arguments, code):
    """`first` is the content of parts/a, a named pipe, whose opening shows that the parts have been listed."""

    def feed():
        with open("parts/a", "wb") as pipe:
            change("parts/b")
            pipe.write(first)

    os.mkfifo("parts/a")
    threading.Thread(target=feed, daemon=True).start()
    return cli(*arguments, code=code)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda name: os.truncate(name, 0), id="emptied"),
        pytest.param(lambda name: write(name, "0 |a new\n" * 10), id="rewritten"),
        pytest.param(lambda name: write(name, "0 |a new\n" * 20), id="rewritten larger"),
        pytest.param(lambda name: replace(name, "0 |a new\n" * 20), id="replaced"),
        pytest.param(os.remove, id="removed"),
    ],
)
def test_a_change_before_a_files_turn_is_an_error(cli, change):
    write("parts/b", "1 |a old\n" * 10)
    result = run_with_change_before_turn(cli, change, b"0 |a x\n", "train", "parts", "-f", "model", code=1)
    assert "parts/b" in result.err
    assert not Path("model").exists()


def test_a_file_may_grow_before_its_turn(cli):
    write("parts/b", "1 |a old\n" * 10)
    result = run_with_change_before_turn(
        cli, lambda name: append(name, 5), b"0 |a x\n", "train", "parts", "--json", code=0
    )
    assert result.json["rows"] == 16


def test_predictions_that_are_rewritten_are_refused(cli):
    write("parts/b", "0.25\n")
    arguments = "evaluate", write("rows.vw", "1 |a x\n0 |a y\n"), "--predictions", "parts"
    result = run_with_change_before_turn(cli, lambda name: write(name, "0.75\n"), b"0.5\n", *arguments, code=1)
    assert "parts/b was rewritten" in result.err
