"""`predict -r` and `predict --top`"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.special

from tests.support import click_lines, write

CLASSES = [f"{'abcd'[row % 4]} | w{row % 4} v{row % 3}\n" for row in range(200)]


def cells(text):
    return [
        {name: float(value) for name, value in (cell.split(":") for cell in line.split())} for line in text.splitlines()
    ]


@pytest.mark.parametrize(
    ("loss", "link"), [("logistic", scipy.special.expit), ("poisson", np.exp), ("squared", np.array)]
)
def test_raw_scores_give_the_predictions(cli, loss, link):
    cli("train", write("rows.vw", click_lines(300)), "--loss", loss, "-f", "m")
    alone = cli("predict", "rows.vw", "-i", "m", "-r", "-")
    assert link(alone.numbers) == pytest.approx(cli("predict", "rows.vw", "-i", "m").numbers, abs=2e-6)
    for _ in range(2):
        assert not cli("predict", "rows.vw", "-i", "m", "-r", "raw.txt", "-p", "p.txt").out
    assert Path("raw.txt").read_text() == alone.out and alone.out.endswith(" r299\n")


def test_softmax_has_a_score_for_each_class(cli):
    cli("train", write("rows.vw", CLASSES), "--loss", "softmax", "-f", "m")
    for _ in range(2):
        cli("predict", "rows.vw", "-i", "m", "-r", "raw.csv", "-p", "p.csv", "--probabilities")
    scores, probabilities = (pd.read_csv(name).filter(like="_") for name in ("raw.csv", "p.csv"))
    assert list(scores) == ["score_a", "score_b", "score_c", "score_d"]
    assert scipy.special.softmax(scores, axis=1) == pytest.approx(probabilities.to_numpy(), abs=1e-6)


def test_the_top_classes_are_the_likeliest_in_order(cli):
    cli("train", write("rows.vw", CLASSES), "--loss", "softmax", "-f", "m")
    every = cells(cli("predict", "rows.vw", "-i", "m", "--probabilities").out)
    ranked = [sorted(row.items(), key=lambda cell: -cell[1]) for row in every]
    for count in (2, 9):
        top = cells(cli("predict", "rows.vw", "-i", "m", "--top", count).out)
        assert [list(row.items()) for row in top] == [row[:count] for row in ranked]
    for _ in range(2):
        cli(
            "predict",
            write("bad.vw", [CLASSES[1], "a | x:1e999\n"]),
            "-i",
            "m",
            "--top",
            2,
            "-p",
            "t.csv",
            "--skip-bad",
            1,
        )
    table = pd.read_csv("t.csv").filter(like="_")
    assert list(table) == ["class_1", "probability_1", "class_2", "probability_2"]
    assert table["class_1"][0] == "b" and table.iloc[1].isna().all()


def test_what_has_no_scores_or_classes_is_refused(cli):
    cli("nb", write("rows.vw", click_lines(50)), "-f", "nb")
    cli("train", "rows.vw", "--loss", "squared", "-f", "m")
    assert "-r needs" in cli("predict", "rows.vw", "-i", "nb", "-r", "raw.txt", code=2).err
    assert "--top" in cli("predict", "rows.vw", "-i", "m", "--top", 2, code=2).err
    assert "overwrite" in cli("predict", "rows.vw", "-i", "m", "-r", "rows.vw", code=2).err
    assert "stdout" in cli("predict", "rows.vw", "-i", "m", "-r", "-", "-p", "-", code=2).err
    assert not Path("raw.txt").exists()
