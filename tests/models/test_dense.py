"""What discriminants and PCA both promise, on rows with gaps, weights, an offset, and late classes and columns."""

from pathlib import Path

import numpy as np
import pytest

from streamlearn.labels.target import Target
from streamlearn.models.base import new_model
from streamlearn.models.scratch import Scratch
from streamlearn.pipeline.storage import load
from tests.models.dense_data import blobs, table
from tests.support import batches_for, blocks_of, learned_content, predictions_for, write

ROLES = ["--label", "y", "--weight", "w", "--categorical", "c"]
COMMANDS = ["discriminant", "discriminant --kind rda", "discriminant --kind indicator", "pca --components 3"]


@pytest.fixture(params=COMMANDS)
def command(request, cli):
    matrix, labels = blobs(2500)
    rng, early = np.random.default_rng(1), np.arange(2500) < 2100
    matrix[:, 0] += 1e6
    matrix[rng.random(2500) < 0.1, 0] = matrix[early, 1] = matrix[~early & (rng.random(2500) < 0.3), 2] = np.nan
    labels[early & (labels == "k0")] = "k1"
    others = {"y": labels, "w": rng.integers(4, size=2500), "c": rng.integers(3, size=2500) + 2 * ~early}
    for name, rows in {"all": slice(None), "first": early, "second": ~early}.items():
        table(f"{name}.parquet", matrix[rows], **{key: column[rows] for key, column in others.items()})
    words = request.param.split()
    cli(*words, "all.parquet", *ROLES, "-f", "whole")
    return words


def scores(model):
    return predictions_for(load("whole").replace(model=model), "all.parquet")


def blank(pipeline):
    return new_model(pipeline.model.settings, pipeline.layout)


def assert_like_the_whole(model):
    whole = load("whole").model
    assert (model.rows, model.facts()["missing"]) == (whole.rows, whole.facts()["missing"])
    np.testing.assert_allclose(scores(model), scores(whole), atol=1e-8)


def test_continuing_and_merging_equal_an_unbroken_run(cli, command):
    for half in ("first", "second"):
        cli(*command, f"{half}.parquet", *ROLES, "-f", half)
    cli(command[0], "second.parquet", "-i", "first", "-f", "continued")
    assert_like_the_whole(load("continued").model)
    for own, other in (("first", "second"), ("second", "first")):
        saved = load(own)
        unused, merged = blank(saved), blank(saved)
        merged.merge([saved.model, unused, load(other).model])
        assert_like_the_whole(merged)


def test_arrays_can_be_taken_at_any_row(command):
    whole = load("whole")
    batch, model = next(batches_for(whole, "all.parquet", Target.ANY)), blank(whole)
    for start, stop in ((0, 0), (0, 1), (1, 2200), (2200, 2500)):
        model.learn(batch.slice(start, stop), Scratch())
        arrays, model = model.arrays(), blank(whole)
        model.restore(arrays)
        assert np.isfinite(model.predict(batch, Scratch())).all()
    assert_like_the_whole(model)


@pytest.mark.parametrize("command", ["discriminant --kind qda", "pca"])
def test_blocks_and_threads_change_no_bit_of_a_long_run(cli, command):
    matrix, labels = blobs(4500)
    matrix[3000, 1], labels[::7] = np.nan, ""
    arguments = *command.split(), table("rows.csv", matrix, y=labels), "--label", "y"
    cli(*arguments, "-f", "big")
    with blocks_of(9000):
        cli(*arguments, "--threads", 3, "-f", "small")
    assert learned_content("big") == learned_content("small")


@pytest.mark.parametrize("name", ["discriminant", "pca"])
def test_a_bad_run_keeps_the_old_model(cli, name):
    matrix, labels = blobs(40)
    cli(name, table("good.csv", matrix, y=labels), "--label", "y", "-f", "model")
    before, header = Path("model").read_bytes(), "x0000,x0001,x0002,x0003,y\n"
    for text, cause in ((header, "no rows"), (header + "1,2,inf,4,a\n", "line 2"), ("x0000,y\n1,a\n", "x0001")):
        assert cause in cli(name, write("bad.csv", text), "-i", "model", "-f", "model", code=1).err
    assert "conflicts" in cli(name, "good.csv", "-i", "model", "-f", "model", "--drop", "x0000", code=2).err
    other = "pca" if name == "discriminant" else "discriminant"
    assert f"streamlearn {name}" in cli(other, "good.csv", "-i", "model", "-f", "model", code=2).err
    assert Path("model").read_bytes() == before
    skipping = ["predict", write("odd.csv", header + "1,x,3,4,a\n1,2,3,4,a\n"), "-i", "model", "--skip-bad", 1]
    assert ["nan" in line for line in cli(*skipping).out.splitlines()] == [True, False]
