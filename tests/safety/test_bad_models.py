"""A model that is known to be bad is never saved, and sound data is never refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import click_lines, real_data, write

LINES = click_lines(4000)
CLICKS = [line for line in LINES if line.startswith("1")]
OTHERS = [line for line in LINES if line.startswith("0")]
CLASSIFIERS = ["train", "tune --try l=0.1,0.5", "nb", "discriminant --gamma 0.5", "knn"]
RNG = np.random.default_rng(0)


def labelled(labels):
    return [f"{label} |a x{row % 7}\n" for row, label in enumerate(labels)]


SORTED = {
    "rising": (OTHERS + CLICKS, ""),
    "falling": (CLICKS + OTHERS, ""),
    "clicks appended": (LINES + CLICKS[:150], ""),
    "others appended": (LINES + OTHERS[:600], ""),
    "a few rows after the block": (LINES + CLICKS + LINES[:5], ""),
    "each part sorted": (LINES + (OTHERS[:700] + CLICKS[:300]) * 3, ""),
    "classes": (labelled(sorted("abc" * 50)), "--loss softmax"),
    "numbers": (labelled(np.sort(RNG.normal(size=500))), "--loss squared"),
    "ratings": (labelled(np.sort(RNG.integers(1, 6, 2000))[::-1]), "--loss squared"),
    "two passes": (OTHERS + CLICKS, "--passes 2"),
}
MIXED = {
    "rate falls": (labelled(1 * (RNG.random(20_000) < np.repeat([0.3, 0.03], 10_000))), ""),
    "rate rises": (labelled(1 * (RNG.random(20_000) < np.repeat([0.01, 0.6], 10_000))), ""),
    "rare clicks": (labelled(1 * (RNG.random(50_000) < 0.0005)), ""),
    "a time series": (labelled(np.repeat(np.arange(600) % 2, RNG.geometric(1 / 15, 600))), ""),
    "block long ago": (CLICKS[:200] + LINES, ""),
    "level shifts": (labelled(RNG.normal(np.repeat([0, 50], 2000))), "--loss squared"),
    "trend": (labelled(np.arange(4000) / 10 + RNG.normal(size=4000)), "--loss squared"),
    "mostly zeros": (labelled(RNG.exponential(size=9000) * (RNG.random(9000) < 0.01)), "--loss squared"),
    "one step a pass": (OTHERS + CLICKS, "--batch-size all"),
}


@pytest.mark.parametrize(("rows", "options"), SORTED.values(), ids=SORTED)
def test_sorted_rows_are_refused_unless_shuffled(cli, rows, options):
    command = ["train", write("rows.vw", rows), *options.split(), "-f", "model"]
    assert "--shuffle" in cli(*command, code=1).err
    assert not Path("model").exists()
    cli(*command, "--shuffle")


@pytest.mark.parametrize(("rows", "options"), MIXED.values(), ids=MIXED)
def test_drift_and_rare_labels_are_not_taken_for_sorting(cli, rows, options):
    cli("train", write("rows.vw", rows), *options.split(), "-f", "model")
    assert Path("model").exists()


@pytest.mark.parametrize("name", ["electricity", "hotels", "weather"])
def test_real_time_series_are_learned(cli, name):
    assert (
        cli("train", real_data(f"tables/{name}/train.parquet"), "--label", "label", "--json").json["learned"] > 30_000
    )


@pytest.mark.parametrize("options", ["-f live", "-f live --shuffle", "--checkpoint live --checkpoint-every 500"])
def test_a_day_of_one_label_does_not_reach_the_live_model(cli, options):
    cli("train", write("rows.vw", LINES), "-f", "live")
    before = Path("live").read_bytes()
    cli("train", write("clicks.vw", CLICKS), "-i", "live", *options.split(), code=1)
    assert Path("live").read_bytes() == before


def test_tune_and_a_resumed_job_refuse_too(cli):
    rows = write("rows.vw", LINES + CLICKS[:150])
    assert "--shuffle" in cli("tune", rows, "--try", "l=0.1,0.5", code=1).err
    for _ in range(2):
        assert "--shuffle" in cli("train", rows, "--checkpoint", "ck", "--checkpoint-every", 50, "--resume", code=1).err


def test_shuffle_mixes_a_sorted_file_of_many_windows(cli, monkeypatch):
    monkeypatch.setattr("streamlearn.readers.spool._CHUNK_SIZE", 400)
    labels = np.arange(60_000) >= 59_400
    cli("train", write("rows.vw", labelled(1 * labels)), "--shuffle", "-f", "model")
    assert cli("evaluate", "rows.vw", "-i", "model", "--json").json["calibration"] == pytest.approx(1, abs=0.25)


def test_a_new_model_that_is_worse_than_a_constant_is_not_saved(cli):
    noise = write("rows.vw", labelled(RNG.integers(2, size=3000)))
    assert "-l may be too high" in cli("train", noise, "--sgd", "-l", 30, "-f", "model", code=1).err
    assert not Path("model").exists()


@pytest.mark.parametrize("command", CLASSIFIERS)
def test_a_positive_that_no_label_has_is_refused(cli, command):
    rows = write("t.csv", ["y,x\n", *(f"{('click', 'none')[row % 2]},{row}\n" for row in range(20))])
    assert "'clicked'" in cli(*command.split(), rows, "--label", "y", "--positive", "clicked", "-f", "m", code=1).err
    assert not Path("m").exists()


@pytest.mark.parametrize("command", ["train", "nb"])
def test_a_later_day_may_have_no_positive(cli, command):
    cli(command, write("a.vw", ["click |a x\n", "none |a y\n"] * 9), "--positive", "click", "-f", "model")
    cli(command, write("b.vw", ["none |a y\n"] * 9), "-i", "model", "-f", "model")
    assert cli("model", "info", "model", "--json").json["rows"] == 27


@pytest.mark.parametrize("command", ["train --loss softmax", "train --positive 1", "nb", "knn", "pca", "features"])
@pytest.mark.parametrize(
    ("name", "line"),
    [("a.vw", "1,2 | a"), ("a.vw", "cat,dog | a"), ("a.vw", "1:2:0.4 | a"), ("a.vw", "2:.5 | a"), ("a.svm", "1,2 3:1")],
)
def test_labels_of_another_grammar_are_refused(cli, command, name, line):
    assert f"{name}, line 1: the label" in cli(*command.split(), write(name, line + "\n"), code=1).err


def test_a_class_may_hold_a_colon_and_in_a_table_a_comma(cli):
    cli("nb", write("a.vw", "en:news | a\nde:news | b\n"), "-f", "lines")
    cli("nb", write("t.csv", 'y,x\n"1,2",a\n12:30,b\n'), "--label", "y", "-f", "table")
    found = [cli("model", "info", model, "--json").json["classes"] for model in ("lines", "table")]
    assert found == [["en:news", "de:news"], ["1,2", "12:30"]]


@pytest.mark.parametrize("command", CLASSIFIERS[2:])
@pytest.mark.parametrize("pair", [("0", "1"), ("ham", "spam")])
def test_a_totals_row_is_not_a_third_class(cli, command, pair):
    table = pd.DataFrame({"y": [*pair * 50, "Total"], "x": range(101)})
    error = cli(*command.split(), write("t.csv", table.to_csv(index=False)), "--label", "y", code=1).err
    assert "t.csv, line 102: only one row has the label 'Total'" in error


@pytest.mark.parametrize("command", CLASSIFIERS[2:])
@pytest.mark.parametrize("negative", ["0", "no"])
def test_a_second_spelling_of_a_pair_is_refused(cli, command, negative):
    first, second = write("a.vw", labelled([1, -1] * 9)), write("b.vw", labelled([1, negative] * 9))
    cli(*command.split(), first, "-f", "a")
    assert "b.vw, line 2" in cli(*command.split(), second, "-i", "a", code=1).err
    assert "b.vw, line 2" in cli(*command.split(), first, second, code=1).err
    cli(*command.split(), write("c.vw", labelled([1, 0] * 9)), "-f", "c")
    assert "third class" in cli("model", "merge", "a", "c", "-f", "both", code=1).err


def test_three_sentiments_stay_three_classes(cli):
    cli("nb", write("a.vw", labelled([1, -1, 0] * 9)), "-f", "model")
    assert cli("model", "info", "model", "--json").json["classes"] == ["1", "-1", "0"]
