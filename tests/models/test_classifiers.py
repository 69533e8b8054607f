"""What naive Bayes and k-NN promise alike, whatever their settings."""

from pathlib import Path

import mmh3
import numpy as np
import pytest

from tests.support import click_lines, write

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
