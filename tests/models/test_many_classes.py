"""What a run holds follows its model, and not the number of rows in a block times the number of classes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import streamlearn as sl
from tests.support import OPTIMIZED, process, write

CLASSES, ROWS = 500, 40_000
# One float64 for each row and class. Both the Python objects and NumPy's arrays are traced.
MATRIX_BYTES = 8 * CLASSES * ROWS
LABELS = np.arange(ROWS) % CLASSES
LINES = [f"{label} | x:{label + 1}\n" for label in LABELS]


def peak_bytes(run, *arguments):
    tracemalloc.start()
    try:
        run(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_bounded(cli, *command):
    """More rows add less than one matrix of them all would. The first run compiles."""
    peaks = [peak_bytes(cli, *command, path) for path in ("few.vw", "few.vw", "rows.vw")]
    assert peaks[2] - peaks[1] < MATRIX_BYTES * 0.8


@pytest.fixture(autouse=True)
def rows():
    write("few.vw", LINES[: 2 * CLASSES])
    write("rows.vw", LINES)


@pytest.mark.parametrize(
    "training", ["nb --kind gaussian", "discriminant", "knn --neighbors 1", "train --loss softmax -b 12 -l 0.1"]
)
def test_scoring_short_rows(cli, training):
    cli(*training.split(), "few.vw", "-f", "model")
    assert_bounded(cli, "predict", "-i", "model", "-p", "p.txt")
    assert_bounded(cli, "evaluate", "-i", "model")
    found = np.loadtxt("p.txt")
    np.testing.assert_array_equal(found, np.resize(found[:CLASSES], ROWS))
    if not training.startswith("train"):
        np.testing.assert_array_equal(found, LABELS)


@pytest.mark.parametrize("training", ["knn --neighbors 1", "discriminant --gamma 1"])
def test_validation(cli, training):
    write("rows.vw", LINES if training.startswith("knn") else LINES[:3000])
    assert_bounded(cli, *training.split(), "few.vw", "--validate")


def test_softmax_training(cli):
    options = ["--loss", "softmax", "-b", 12, "-l", 0.1]
    assert_bounded(cli, "train", *options)
    assert_bounded(cli, "train", "few.vw", *options, "--validate")


def test_classes_from_python():
    model = sl.DiscriminantClassifier().fit("few.vw")
    assert_bounded(model.predict)
    np.testing.assert_array_equal(model.predict("rows.vw"), LABELS)


def test_many_components(cli):
    words = [f"| w{label}\n" for label in LABELS]
    cli("pca", write("few.vw", words[:CLASSES]), "--components", CLASSES, "-f", "model")
    write("rows.vw", words)
    assert_bounded(cli, "predict", "-i", "model", "-p", "p.parquet")
    assert len(pd.read_parquet("p.parquet", columns=["pc1"])) == ROWS


@pytest.mark.parametrize("command", ["nb -b 4", "discriminant", "knn", "train --loss softmax -b 4 -l 0.1"])
def test_an_id_for_a_label_is_refused_at_the_first_class_too_many(cli, command):
    """Work for each later row and each class would take hours."""
    path = write("ids.csv", ["id,x\n", *(f"u{row},1\n" for row in range(ROWS))])
    limit = 20_000 if "softmax" in command else 1000
    error = cli(*command.split(), path, "--label", "id", code=1).err
    assert f"ids.csv, line {limit + 2}: the label 'u{limit}' exceeds" in error


@pytest.mark.slow
def test_softmax_learns_ten_thousand_classes():
    labels = [*range(1, 10_001), *[8, 9999] * 30]
    write("many.vw", [f"{label} | w{label}\n" for label in labels])
    assert not process("train", "many.vw", "--loss", "softmax", "-f", "m", env=OPTIMIZED).code
    top = process("predict", "-i", "m", "--top", 3, stdin=b"| w8\n| w9999\n", env=OPTIMIZED).out.splitlines()
    assert [line.partition(":")[0] for line in top] == ["8", "9999"]
