"""What naive Bayes and k-NN promise alike, whatever their settings."""

from pathlib import Path

import mmh3
import numpy as np
import pytest

from streamlearn.jobs.bayes import train_bayes
from streamlearn.jobs.neighbors import train_neighbors
from streamlearn.jobs.setup import Setup
from streamlearn.readers.labels import Labels
from streamlearn.storage.models import load_model, save_model
from tests.models.classifier_support import measurements, predictions, saved
from tests.support import click_lines, write

TABLE = {"label": "y", "weight": "w", "categorical": ["kind"]}
CASES = {
    "multinomial": (train_bayes, {"alpha": 0.3, "bits": 6}),
    "bernoulli": (train_bayes, {"kind": "bernoulli", "bits": 6}),
    "gaussian": (train_bayes, {"kind": "gaussian"}),
    "mixed": (train_bayes, {"kind": "mixed"}),
    "knn": (train_neighbors, {}),
    "knn regression": (train_neighbors, {"regression": True, "distance": "l1", "label": "x0", "drop": ["y"]}),
}


@pytest.fixture(params=CASES)
def train(request):
    """Trains `whole` on rows with gaps, whose second part brings a new class and new categories."""
    frame = measurements(200).assign(kind=lambda frame: frame.index * (frame.index % 3) // 70)
    frame.loc[150::4, "y"], frame.loc[::7, "x1"], frame.loc[::11, "w"], frame.loc[5::13, "y"] = "d", np.nan, 0, None
    saved(frame, "all.csv"), saved(frame[:90], "first.csv"), saved(frame[90:], "second.csv")
    saved(measurements(40, seed=1).assign(kind=2), "new.csv")
    job, options = CASES[request.param]

    def run(path, model_out, model_in=None, **more):
        job([path], more if model_in else TABLE | options | more, model_in, model_out)
        return Path(model_out).read_bytes()

    run("all.csv", "whole")
    return run


def test_block_size_and_resuming_change_nothing(train):
    whole = Path("whole").read_bytes()
    assert train("all.csv", "small", block_bytes=300) == whole
    train("first.csv", "resumed")
    assert train("second.csv", "resumed", "resumed") == whole
    np.testing.assert_array_equal(predictions("whole", "new.csv", block_bytes=100), predictions("whole", "new.csv"))


@pytest.mark.parametrize("order", [1, -1])
def test_merged_halves_equal_the_whole(train, order):
    train("first.csv", "first"), train("second.csv", "second")
    merged, other = map(load_model, ["first", "second"][::order])
    merged.model.merge([other.model])
    save_model(merged, "merged")
    assert merged.model.rows == load_model("whole").model.rows
    np.testing.assert_allclose(predictions("merged", "new.csv"), predictions("whole", "new.csv"), atol=1e-9)


def test_predicting_and_empty_batches_change_nothing(train):
    setup = Setup(["all.csv"], {}, "whole")
    model, batch = setup.saved.model, next(setup.open(Labels.ANY, named=True)[1])
    model.learn(batch.slice(3, 3))
    assert model.predict(batch.slice(3, 3)).shape == (0, *model.predict(batch).shape[1:])
    save_model(setup.saved, "again")
    assert Path("again").read_bytes() == Path("whole").read_bytes()


def test_arrays_can_be_taken_between_any_two_batches(train):
    train("first.csv", "model")
    setup = Setup(["second.csv"], {"block_bytes": 600}, "model")
    model, taken = setup.saved.model, []
    for batch in setup.open(Labels.CLASS, named=True)[1]:
        model.predict(batch)
        model.learn(batch)
        taken += [(array, array.copy()) for array in model.arrays().values()]
    assert all(array.tobytes() == copy.tobytes() for array, copy in taken)
    np.testing.assert_array_equal(model.predict(batch), load_model("whole").model.predict(batch))


COMMANDS = ["nb", "nb --kind bernoulli", "nb --kind gaussian", "knn"]


@pytest.mark.parametrize("command", COMMANDS)
def test_label_conventions_agree(cli, command):
    lines, results = click_lines(80), set()
    for no, yes, options in [("0", "1", []), ("-1", "+1", []), ("No", "YES", []), ("ham", "spam", ["--positive=spam"])]:
        write("t.vw", [(no, yes)[int(line[0])] + line[1:] for line in lines])
        cli(*command.split(), "t.vw", *options, "-f", "model")
        results.add((result := cli("predict", "t.vw", "-i", "model")).out)
    clicked = np.array([line[0] == "1" for line in lines])
    assert len(results) == 1
    assert result.numbers[clicked].mean() > result.numbers[~clicked].mean()


@pytest.mark.parametrize("command", COMMANDS)
def test_one_row_extreme_numbers_and_skipped_rows(cli, command):
    write("new.vw", "|a x:3e38 y:1e-30\n|a x:nan\n|a z\n")
    assert "every label" in cli(*command.split(), write("t.vw", "1 |a x:2\n"), "-f", "model").err
    np.testing.assert_array_equal(cli("predict", "new.vw", "-i", "model", "--skip-bad", 1).numbers, [1, np.nan, 1])
    cli(*command.split(), write("t.vw", "0 1e30 |a x:1e30\n0 1e-30 |a y:1e-30\n"), "-i", "model", "-f", "model")
    assert np.isfinite(cli("predict", "new.vw", "-i", "model", "--skip-bad", 1).numbers[::2]).all()


@pytest.mark.parametrize(("command", "conflict"), [("nb", "--alpha=2"), ("knn", "--distance=l1")])
def test_a_failed_run_keeps_the_model(cli, command, conflict):
    cli(command, write("t.vw", click_lines(20)), "-f", "model")
    before = Path("model").read_bytes()
    for content in ("", "|a x\n", "1 |a x\n1 |a x:nan\n"):
        assert "bad.vw" in cli(command, write("bad.vw", content), "-i", "model", "-f", "model", code=1).err
    assert "conflicts with model" in cli(command, "t.vw", "-i", "model", conflict, "-f", "model", code=2).err
    assert f"'streamlearn {command}'" in cli({"nb": "knn", "knn": "nb"}[command], "t.vw", "-i", "model", code=2).err
    assert Path("model").read_bytes() == before


@pytest.mark.parametrize(("command", "limit"), [("nb --kind gaussian", 25_000), ("knn", 10_000)])
def test_too_many_columns_are_refused(cli, command, limit):
    path = write("t.vw", ["1 |a x\n0 | ", *(f"{number} " for number in range(limit))])
    error = cli(*command.split(), path, code=1).err
    assert f"line 2: the features exceed the limit of {limit:,} columns" in error
    assert "streamlearn train" in error


@pytest.mark.parametrize("command", ["knn --neighbors 1", "discriminant"])
@pytest.mark.parametrize(("no", "yes"), [("-1", "1"), ("No", "yes")])
def test_held_out_rows_may_have_another_label_convention(cli, command, no, yes):
    rows = write("t.csv", "y,x\n0,1\n0,2\n1,8\n1,9\n")
    held = write("held.csv", f"y,x\n{no},0\n{yes},10\n{no},3\n7,3\n")
    assert cli(*command.split(), rows, "--label", "y", "--validate", held, "--json").json["validation_accuracy"] == 0.75


@pytest.mark.parametrize("command", ["nb --kind gaussian", "pca --components 1"])
def test_features_of_a_model_with_named_columns_show_their_whole_hash(cli, command):
    cli(*command.split(), write("t.vw", "0 | x:1\n1 | x:2\n"), "-f", "model")
    assert cli("features", "t.vw", "-i", "model", "--json").rows[1]["features"] == [[mmh3.hash("x", signed=False), 2]]


def test_label_conventions_that_meet_in_one_model_are_refused(cli):
    cli("nb", write("zero.vw", "0 |a x\n1 |a y\n"), "-f", "zero")
    cli("nb", write("minus.vw", "-1 |a x\n1 |a y\n"), "-f", "minus")
    for command in (["nb", "minus.vw", "-i", "zero"], ["model", "merge", "zero", "minus", "-f", "both"]):
        assert "'-1' would be a third class" in cli(*command, code=1).err
