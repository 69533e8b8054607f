"""An option is never misread."""

from pathlib import Path

import pytest

from tests.support import click_lines, write

LINES = click_lines(100)
TABLE = ["y,User,site,note\n", *(f"{row % 2},{row % 5},{row % 3},{row % 4}\n" for row in range(40))]


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    for name in ("a.vw", "b.vw", "c.vw"):
        write(name, LINES)
    write("t.csv", TABLE)


@pytest.mark.parametrize(
    "command",
    ["train a.vw --cache -k", "train a.vw -f --quiet", "nb a.vw --checkpoint --resume", "model export m -o --json"],
)
def test_a_flag_is_not_taken_for_a_value(cli, command):
    assert "looks like an option" in cli(*command.split(), code=2).err
    assert len(list(Path().iterdir())) == 4


def test_a_value_may_begin_with_a_dash(cli):
    cli("train", write("d.vw", "-1 |a x\n1 |a y\n"), "--positive", "-1", "--final-regressor=--odd", "-p", "-")
    assert Path("--odd").exists()


@pytest.mark.parametrize(
    "command",
    [
        "train a.vw -f one -f two",
        "train a.vw -b10 --bit_precision=12",
        "train a.vw -l 0.1 --ftrl_alpha 0.2",
        "nb a.vw --priors 0=1 --priors 1=3",
        "predict a.vw -i one -i two",
        "model top m -n 1 --count 2",
    ],
)
def test_a_repeated_option_is_refused(cli, command):
    assert "given twice" in cli(*command.split(), code=2).err


def test_lists_and_equal_values_may_repeat(cli):
    cli("train", "a.vw", "-b", 10, "-b10", "-q", "ua", "-q", "aa", "--quiet", "--quiet", "-f", "model")
    assert cli("model", "info", "model", "--json").json["settings"]["interactions"] == ["aa", "ua"]


@pytest.mark.parametrize("command", ["train", "tune --try l=0.1,1", "knn", "discriminant"])
def test_held_out_rows_do_not_spill_into_the_input(cli, command):
    assert "c.vw follows --validate" in cli(*command.split(), "a.vw", "--validate", "b.vw", "c.vw", code=2).err
    assert "b.vw is also among" in cli(*command.split(), "a.vw", "b.vw", "--validate", "./b.vw", code=2).err
    assert cli(*command.split(), "a.vw", "--validate", "b.vw", "--validate", "c.vw", "--json").json["rows"] == 100


@pytest.mark.parametrize("command", ["train", "nb", "pca", "features"])
@pytest.mark.parametrize(
    "options",
    [
        "--cross user,sight",
        "--cross user,y",
        "--cross user,site --drop site",
        "--cross user,site --ignore s",
        "-q ux",
        "--ignore x",
        "--keep ux",
        "--ignore-linear x",
        "--ngram 2",
        "--text note --ngram s2",
    ],
)
def test_on_a_table_a_name_or_letter_must_match(cli, command, options):
    assert "column" in cli(command, "t.csv", "--label", "y", *options.split(), code=2).err


def test_a_trial_of_a_missing_column_is_refused(cli):
    assert "'sight'" in cli("tune", "t.csv", "--label", "y", "--try", "cross=none,user+sight", code=2).err


@pytest.mark.parametrize("options", ["--ignore x", "--keep ux", "--ignore-linear x", "--ngram 2 --ngram x3"])
def test_on_lines_a_letter_that_no_row_has_is_named(cli, options):
    assert "warning: no row has a namespace that begins with 'x'" in cli("train", "a.vw", *options.split()).err


@pytest.mark.parametrize("command", ["train", "nb"])
def test_a_keep_that_leaves_nothing_is_refused(cli, command):
    assert "--keep U" in cli(command, "a.vw", "--keep", "U", "-f", "model", code=1).err
    assert not Path("model").exists()


@pytest.mark.parametrize("command", ["train a.vw", "nb a.vw", "model merge a.vw"])
@pytest.mark.parametrize("name", ["m.onnx", "m.pkl", "m.json", "m.gz"])
def test_a_model_is_not_named_as_another_format(cli, command, name):
    assert Path(name).suffix in cli(*command.split(), "-f", name, code=2).err


def test_a_message_holds_no_escape_code(cli):
    error = cli("train", write("bad\x1b[2J\x9b.vw", "oops\n"), code=1).err
    assert r"bad\x1b[2J\x9b.vw, line 1" in error
