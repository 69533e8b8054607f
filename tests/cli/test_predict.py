import os
import re
import select
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from streamlearn.labels.target import Output
from streamlearn.report.predictions import open_predictions
from tests.support import batches, click_lines, spawn, write

LINES = click_lines(500)


@pytest.fixture(autouse=True)
def model(cli):
    cli("train", write("rows.vw", LINES), "-b", 20, "-q", "ua", "--ignore_linear", "a", "--hash_seed", 7, "-f", "model")


def test_a_line_for_each_row_with_its_tag(cli):
    rows = write("new.vw", b"'a |user u1\n\n5 |user u2\nbad\n1 2 caf\xe9|user u3\n")
    out = cli("predict", rows, "-i", "model", "--skip-bad", 1).out
    assert re.fullmatch(r"0\.\d{6,} a\n0\.\d{6,}\nnan\n0\.\d{6,} caf\udce9\n", out)


def test_rows_before_a_bad_line_are_answered(cli):
    assert len(cli("predict", write("new.vw", [*LINES[:3], "bad\n", *LINES]), "-i", "model", code=1).numbers) == 3


def test_extreme_probabilities_keep_their_digits(cli):
    initials = np.arange(-24, 25, 3)
    printed = cli("predict", write("new.vw", [f"0 1 {initial} |\n" for initial in initials]), "-i", "model").numbers
    logits = np.log(printed / (1 - printed))
    np.testing.assert_allclose(logits - logits[8], initials, atol=1e-4)


def test_each_line_on_a_pipe_is_answered_before_the_next(cli):
    expected = cli("predict", "rows.vw", "-i", "model").out.splitlines(keepends=True)
    with spawn("predict", "-i", "model", bufsize=0) as child:
        for line, answer in zip(LINES[:20], expected, strict=False):
            child.stdin.write(line.encode())
            assert select.select([child.stdout], [], [], 60)[0]
            assert child.stdout.read(1000).decode() == answer
        child.stdin.close()
        assert child.wait(60) == 0


def test_a_burst_that_overruns_a_block_is_answered_whole(cli):
    line = b"|user " + b"u" * 93 + b"\n"
    cli("predict", "rows.vw", "-i", "model")
    with spawn("predict", "-i", "model", "--quiet") as child:
        for count in (1, 10_501):
            threading.Thread(target=lambda count=count: (child.stdin.write(line * count), child.stdin.flush())).start()
            answered = 0
            while answered < count and select.select([child.stdout], [], [], 30)[0]:
                answered += os.read(child.stdout.fileno(), 2**20).count(b"\n")
            assert answered == count
        child.stdin.close()


@pytest.mark.parametrize("command", ["predict", "features"])
def test_a_closed_pipe_is_a_quiet_stop(cli, command):
    path = write("many.vw", LINES * 100)
    cli(command, "rows.vw", "-i", "model")
    with spawn(command, path, "-i", "model", "--quiet") as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(60), child.stderr.read()) == (141, b"")


def test_a_model_holds_its_settings(cli):
    repeated = ["-b", 20, "-q", "ua", "--ignore-linear", "a", "--hash-seed", 7, "--loss_function", "logistic"]
    assert cli("predict", "rows.vw", "-i", "model").out == cli("predict", "rows.vw", "-i", "model", *repeated).out
    continued = cli("train", "rows.vw", "-i", "model", "--relearn", "-p", "-").out
    assert cli("train", "rows.vw", "rows.vw", *repeated, "-p", "-").out.endswith(continued)


@pytest.mark.parametrize("command", ["train", "predict"])
@pytest.mark.parametrize(
    "option", ["-b 18", "-q uu", "--noconstant", "--hash all", "--sgd", "-l 1", "--l2 1", "--keep u"]
)
def test_a_conflicting_option_is_refused(cli, command, option):
    assert "conflicts with model" in cli(command, "rows.vw", "-i", "model", *option.split(), code=2).err


@pytest.mark.parametrize("name", ["map.csv", "map.parquet"])
def test_a_table_of_coordinates_keeps_tags_and_labels(name):
    labels = ["Cat", "007", "", "+1", *(f"{row}.25" for row in range(1200)), "dog", "007"]
    rows = write("rows.csv", ["id,y,x\n", *(f"r{row},{label},1\n" for row, label in enumerate(labels))])
    described = SimpleNamespace(output=Output.COORDINATES, classes=None, coordinate_names=["u", "v"])
    with open_predictions(name, "id", described, label="y") as append:
        for batch in batches(rows, label="y", tag="id", block_bytes=4096):
            append(batch, np.column_stack([batch.lines, -0.5 * batch.lines]))
    table = pd.read_csv(name, dtype={"y": str}) if name.endswith("csv") else pd.read_parquet(name)
    assert list(table) == ["id", "y", "u", "v"]
    assert table.y.fillna("").tolist() == labels
    assert table.iloc[1].tolist() == ["r1", "007", 3, -1.5]


@pytest.mark.parametrize(("negative", "positive"), [("0", "1"), ("No", "Yes"), ("ham", "spam")])
def test_softmax_over_a_pair_gives_the_positive_class_probability(cli, negative, positive):
    rows = write("pair.vw", f"{positive} |a x\n{negative} |a x\n{negative} |a x\n{negative} |a x\n" * 100)
    cli("train", rows, "--loss", "softmax", "-l", 0.01, "-f", "pair")
    assert cli("predict", rows, "-i", "pair").numbers == pytest.approx(0.25, abs=0.01)
    cli("predict", rows, "-i", "pair", "--probabilities", "-p", "out.csv")
    assert pd.read_csv("out.csv").prediction.to_numpy() == pytest.approx(0.25, abs=0.01)
    assert cli("predict", rows, "-i", "pair", "--threshold", 0.2).out.split() == [positive] * 400
