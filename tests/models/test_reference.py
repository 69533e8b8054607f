"""The learner against plain NumPy, in which every weight is updated at every row."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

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


def reference(x, y, optimizer, rate, l1, l2):
    x = np.column_stack([x, np.ones(len(x))])
    w, squares, scale, seen = np.zeros((4, x.shape[1]))
    predictions = []
    for t in range(len(y)):
        baseline = np.log((y[:t].sum() + 0.5) / (t - y[:t].sum() + 0.5))
        size = abs(x[t])
        scaled = x[t] / np.maximum(np.maximum(scale, size), 1e-99)
        predictions.append(expit(baseline + w @ scaled))
        limit = np.select([seen == 0, seen == 1], [size, 2 * np.minimum(scale, size)], 2 * scale)
        scale, seen = np.where(size > 0, np.minimum(np.maximum(scale, size), limit), scale), seen + (size > 0)
        gradient = (predictions[-1] - y[t]) * scaled
        squares += gradient**2
        step = rate / np.sqrt(squares + 1) if optimizer == "adagrad" else rate * (1000 / (1000 + t)) ** 0.5
        w -= step * gradient
        for _ in range(50):
            w = np.sign(w) * np.maximum(abs(w) - step / 50 * (l1 + l2 * abs(w)), 0)
    return predictions


@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.003, 0), (0, 0.05), (0.002, 0.02)])
def test_progressive_predictions(cli, data, optimizer, l1, l2):
    result = cli(
        "train", as_vw(*data[:2], np.ones(ROWS)), "--optimizer", optimizer, "-l", 0.3, "--l1", l1, "--l2", l2, "-p", "-"
    )
    np.testing.assert_allclose(result.numbers, reference(*data[:2], optimizer, 0.3, l1, l2), atol=2e-4 if l2 else 2e-5)


def test_many_passes_reach_scikit_learns_solution(cli, data):
    x, y, weights = data
    path, l2 = as_vw(x, y, weights), 0.002
    cli("train", *[path] * 150, "-l", 0.2, "--l2", l2, "--noconstant", "-f", "model")
    scaled = x / abs(x).max(0)
    solved = LogisticRegression(C=1 / (l2 * weights.sum()), fit_intercept=False, tol=1e-9).fit(scaled, y, weights)
    np.testing.assert_allclose(
        cli("predict", path, "-i", "model").numbers, solved.predict_proba(scaled)[:, 1], atol=0.01
    )
