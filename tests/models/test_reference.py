"""The learner against plain NumPy, in which every weight is updated at every row."""

import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tests.models import reference
from tests.support import write

ROWS, COLUMNS = 400, 12


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(ROWS, COLUMNS)) * 10.0 ** rng.integers(-2, 3, COLUMNS)).round(4)
    x *= rng.random((ROWS, COLUMNS)) < np.linspace(0.02, 0.9, COLUMNS)
    y = (rng.random(ROWS) < expit(x / x.std(0) @ rng.normal(size=COLUMNS) / 2 - 1)).astype(int)
    return x, y, rng.choice([0.25, 1, 2], ROWS)


def as_vw(x, y, weights):
    features = [" ".join(f"{column}:{value}" for column, value in enumerate(row)) for row in x]
    return write("rows.vw", [f"{y[row]} {weights[row]} | {features[row]}\n" for row in range(len(y))])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("adagrad", {}),
        ("adagrad", {"l1": 0.003}),
        ("adagrad", {"l2": 0.05}),
        ("adagrad", {"l1": 0.002, "l2": 0.02}),
        ("adagrad", {"batch_size": 7}),
        ("sgd", {}),
        ("sgd", {"l1": 0.002, "l2": 0.02}),
        ("momentum", {}),
        ("momentum", {"batch_size": 7}),
        ("ftrl", {}),
        ("ftrl", {"l1": 0.7, "l2": 2}),
    ],
    ids=str,
)
def test_optimizers(cli, data, name, options):
    x, y, _ = data
    flags = [f"--{option}={value}" for option, value in options.items()]
    result = cli("train", as_vw(x, y, np.ones(ROWS)), "--optimizer", name, "-l", 0.1, *flags, "-p", "-")
    expected = reference.logistic(x, y, reference.Optimizer(name, [COLUMNS + 1], 0.1, **options))
    np.testing.assert_allclose(result.numbers, list(expected), atol=2e-4 if "l2" in options else 3e-5)


def test_full_gradient_descent(cli, data):
    x, y, _ = data
    path = as_vw(x, y, np.ones(ROWS))
    cli("train", path, "-l", 0.1, "--batch-size", "all", "--passes", 5, "--holdout-off", "-f", "model")
    optimizer = reference.Optimizer("adagrad", [COLUMNS + 1], 0.1, batch_size=ROWS)
    expected = list(reference.logistic(np.tile(x, (6, 1)), np.tile(y, 6), optimizer))[-ROWS:]
    np.testing.assert_allclose(cli("train", path, "-i", "model", "--relearn", "-p", "-").numbers, expected, atol=3e-5)


def test_ftrl_leaves_true_zeros(cli, data):
    cli("train", as_vw(*data), "--ftrl", "--l1", 5, "-f", "model")
    weights = load_file("model")["buckets"][:, 1]
    assert 0 < np.count_nonzero(weights) < len(weights) - 2


@pytest.mark.parametrize("unit", [1e-15, 1, 1e15])
def test_squared_loss(cli, data, unit):
    x = data[0]
    y = (x / x.std(0)).sum(1) * unit
    result = cli("train", as_vw(x, y, np.ones(ROWS)), "--loss", "squared", "-l", 0.3, "-p", "-")
    expected = list(reference.squared(x, y, reference.Optimizer("adagrad", [COLUMNS + 1], 0.3)))
    np.testing.assert_allclose(result.numbers, expected, atol=1e-4 * unit)


def test_softmax(cli, data):
    x = data[0]
    y = x[:, -3:].argmax(1)
    path = as_vw(x, np.array(["ant", "bee", "cat"])[y], np.ones(ROWS))
    cli(
        "train",
        write("head.vw", Path(path).read_text().splitlines(True)[:-1]),
        "--loss",
        "softmax",
        "--classes",
        "ant,bee,cat",
        "-l",
        0.3,
        "-f",
        "model",
    )
    expected = list(reference.multiclass(x, y, reference.Optimizer("adagrad", [3, COLUMNS + 1], 0.3)))[-1]
    last = cli("predict", path, "-i", "model", "--probabilities").out.splitlines()[-1]
    assert re.sub(r":\S+", "", last) == "ant bee cat"
    np.testing.assert_allclose([float(cell[4:]) for cell in last.split()], expected, atol=1e-5)


def test_many_passes_reach_scikit_learns_solution(cli, data):
    x, y, weights = data
    path, l2 = as_vw(x, y, weights), 0.002
    cli("train", *[path] * 150, "-l", 0.2, "--l2", l2, "--noconstant", "-f", "model")
    scaled = x / abs(x).max(0)
    solved = LogisticRegression(C=1 / (l2 * weights.sum()), fit_intercept=False, tol=1e-9).fit(scaled, y, weights)
    np.testing.assert_allclose(
        cli("predict", path, "-i", "model").numbers, solved.predict_proba(scaled)[:, 1], atol=0.01
    )


@pytest.mark.parametrize("buckets", [4, 64, 4096])
def test_features_that_share_a_bucket_step_one_after_another(cli, buckets):
    rng = np.random.default_rng(0)
    rows = [(row % 3 == 0, rng.integers(buckets, size=size)) for row, size in enumerate([*range(40), 700, 1, 900, 9])]
    weights, squares, expected = np.zeros(buckets), np.zeros(buckets), []
    for label, features in rows:
        expected.append(expit(weights[features].sum()))
        for feature in features:
            squares[feature] += (expected[-1] - label) ** 2
            weights[feature] -= 0.002 * (expected[-1] - label) / np.sqrt(squares[feature] + 1)
    path = write("rows.vw", [f"{int(label)} | {' '.join(map(str, features))}\n" for label, features in rows])
    assert cli("train", path, "--noconstant", "-l", 0.002, "-p", "-").numbers == pytest.approx(expected, abs=2e-6)
