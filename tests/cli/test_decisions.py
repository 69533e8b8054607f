"""--costs, --threshold and --reject, in `predict` and in `evaluate`."""

import numpy as np
import pandas as pd
import pytest

from tests.support import click_lines, labels_of, write

LINES = click_lines(400)
RNG = np.random.default_rng(0)
NAMES = np.array(["=1+1", "b", "c"])
LABELS = RNG.integers(3, size=400)
COSTS = np.array([[0, 1, 4], [9, 0, 1], [1, 2, 0]])


def words(result):
    return [line.split()[0] for line in result.out.splitlines()]


def probabilities(cli):
    cli("predict", "rows.vw", "-i", "model", "--probabilities", "-p", "p.parquet")
    return pd.read_parquet("p.parquet")


def train_classes(cli, names):
    rows = [f"{names[label]} |a x{label + RNG.integers(3)}\n" for label in LABELS % len(names)]
    cli("nb", write("rows.vw", rows), "-b", 10, "-f", "model")
    return probabilities(cli)[[f"p_{name}" for name in names]].to_numpy()


@pytest.fixture
def clicks(cli):
    cli("train", write("rows.vw", LINES), "-b", 12, "-f", "model")
    return probabilities(cli).p_1.to_numpy()


def test_two_classes(cli, clicks):
    command = ["predict", "rows.vw", "-i", "model"]
    np.testing.assert_array_equal(cli(*command, "--threshold", float(clicks[0])).numbers, clicks >= clicks[0])
    costs = write("costs.csv", "\ufeff;Yes;no\r\n\r\nno; 1;0\r\nYes;0;4\r\n")
    np.testing.assert_array_equal(cli(*command, "--costs", costs).numbers, clicks > 0.2)
    expected = np.where(clicks > 0.7, "1", np.where(clicks < 0.3, "0", "?"))
    assert words(cli(*command, "--reject", 0.7, "-p", "-")) == expected.tolist()
    answered = expected != "?"
    cli(*command, "--reject", 0.7, "-p", "decided")
    for source in (["-i", "model", "--reject", 0.7], ["--predictions", "decided"]):
        found = cli("evaluate", "rows.vw", *source, "--json").json
        assert found["coverage"] == pytest.approx(answered.mean())
        assert found["accuracy"] == pytest.approx(((clicks > 0.5) == labels_of(LINES))[answered].mean())


def test_least_expected_cost_among_many_classes(cli):
    shares = train_classes(cli, NAMES)
    pd.DataFrame(COSTS, NAMES, NAMES).iloc[::-1].to_csv("costs.csv")
    options = ["rows.vw", "-i", "model", "--costs", "costs.csv", "--reject", 0.45]
    chosen, answered = (shares @ COSTS).argmin(axis=1), shares.max(axis=1) >= 0.45
    assert (chosen != shares.argmax(axis=1))[answered].any()
    assert not answered.all()
    assert words(cli("predict", *options)) == np.where(answered, NAMES[chosen], "?").tolist()
    cli("predict", *options, "-p", "decided.csv")
    assert set(pd.read_csv("decided.csv").prediction) <= {"'=1+1", "b", "c", "?"}
    for arguments in (options, ["rows.vw", "--predictions", "decided.csv", "--costs", "costs.csv"]):
        found = cli("evaluate", *arguments, "--json").json
        assert found["coverage"] == pytest.approx(answered.mean())
        assert found["mean_cost"] == pytest.approx(COSTS[LABELS, chosen][answered].mean())


def test_a_threshold_on_named_classes(cli):
    command = ["predict", "rows.vw", "-i", "model", "--threshold", 0.3]
    shares = train_classes(cli, ["spam", "ham"])
    assert words(cli(*command)) == np.where(shares[:, 0] >= 0.3, "spam", "ham").tolist()
    assert words(cli(*command, "--positive", "HAM")) == np.where(shares[:, 1] >= 0.3, "ham", "spam").tolist()
    found = cli("evaluate", *command[1:], "--json").json
    assert found["classes"] == ["ham", "spam"]
    assert found["recall"] == pytest.approx((shares[LABELS % 2 == 0, 0] >= 0.3).mean())
    assert "has no class 'eggs'" in cli("evaluate", write("odd.vw", "eggs |a x1\n"), "-i", "model").err
    shares = train_classes(cli, NAMES)
    assert "needs --positive" in cli(*command, code=2).err
    expected = np.where(shares[:, 2] >= 0.3, "c", NAMES[shares[:, :2].argmax(axis=1)])
    assert words(cli(*command, "--positive", "c")) == expected.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1\n5,0\n", "fewer than two classes"),
        (",0,1\n0,0,1\n1,5\n", "line 3: the row has 1 costs"),
        (",0,1\n0,0,1\n1,nan,0\n", "line 3: the cost 'nan'"),
        (",0,1\n0,0,1\n0.0,5,0\n", "2 rows for the class '0'"),
        (",a,b\na,0,1\nb,5,0\n", "positive class '1'"),
        (b"\xff\xfe", "UTF-8"),
    ],
)
def test_a_bad_costs_file_is_refused(cli, clicks, content, message):
    assert message in cli("predict", "rows.vw", "-i", "model", "--costs", write("costs.csv", content), code=1).err


@pytest.mark.parametrize(
    "options", ["--threshold 2", "--threshold 0.5 --costs c", "--reject 0.6 --probabilities", "--costs c -p c"]
)
def test_bad_usage_exits_with_2(cli, clicks, options):
    write("c", ",0,1\n0,0,1\n1,5,0\n")
    assert "rror: " in cli("predict", "rows.vw", "-i", "model", *options.split(), code=2).err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_numbers_have_no_decisions(cli, command):
    cli("train", write("rows.vw", LINES), "--loss", "squared", "-b", 8, "-f", "model")
    assert "--reject is for classes" in cli(command, "rows.vw", "-i", "model", "--reject", 0.5, code=2).err
