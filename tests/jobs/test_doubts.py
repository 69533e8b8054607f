"""Runs whose progressive loss looks fine, and whose result is not."""

import pandas as pd
import pytest

from tests.support import click_lines, write

LINES = click_lines(2000)


def test_rare_clicks_draw_none(cli):
    for seed in range(5):
        assert not cli("train", write("rows.vw", click_lines(3000, seed, bias=-6)), "--quiet").err


@pytest.mark.parametrize(("offset", "warns"), [(1990, True), (0, False)])
def test_numbers_far_from_zero_draw_a_warning(cli, offset, warns):
    path = write("t.csv", ["y,year\n", *(f"{int(n * 7 % 31 > 15)},{offset + n * 7 % 31}\n" for n in range(300))])
    said = cli("train", path, "--label", "y", "--numeric", "year", "--optimizer", "adagrad", "--quiet").err
    assert ("the column 'year' varies only from about 1990 to 2020" in said) == warns


def test_tuning_many_passes_asks_for_validation(cli):
    assert (
        "first pass"
        in cli("tune", write("rows.vw", LINES[:50]), "--try", "l=0.1,1", "--passes", 2, "--holdout-off").err
    )


def test_a_validation_loss_of_zero_ranks_first(cli):
    options = ["--loss", "squared", "--noconstant", "-l", 0.3, "--validate", write("held.vw", "0 |a x\n"), "--json"]
    trials = cli("tune", write("rows.vw", "10 |a x\n20 |a x\n"), *options, "--try", "ignore=b,a").json["trials"]
    assert (trials[0]["options"], trials[0]["validation_rmse"]) == ({"ignore": "a"}, 0)


def test_quantities_as_classes_draw_a_warning(cli):
    assert "--regression" in cli("knn", write("rows.vw", [f"{n / 2} |a x:{n}\n" for n in range(60)])).err


@pytest.mark.parametrize("options", ["--early-terminate 2", "--loss squared --link logistic"])
def test_an_option_that_would_do_nothing_is_refused(cli, options):
    assert options.split()[-2] in cli("train", write("rows.vw", LINES[:5]), *options.split(), code=2).err


def test_predicted_classes_of_minus_one_and_zero_stay_apart(cli):
    path = write("t.csv", "y,p\n-1,0\n0,-1\n1,1\n")
    figures = cli("evaluate", path, "--label", "y", "--predictions", path, "--prediction-column", "p", "--json").json
    assert figures["accuracy"] == pytest.approx(1 / 3)


def test_predictions_named_tsv_are_a_table(cli):
    cli("train", write("rows.vw", LINES[:20]), "-p", "out.tsv")
    assert pd.read_csv("out.tsv", sep="\t")["tag"].tolist() == [f"r{row}" for row in range(20)]
    assert cli("evaluate", "rows.vw", "--predictions", "out.tsv", "--json").json["rows"] == 20
