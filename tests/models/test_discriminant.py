import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression

from streamlearn.pipeline.storage import load
from tests.models.dense_data import blobs, filled, predicted, table
from tests.support import real_data, write

X, Y = blobs()


def fit(cli, matrix, labels, *options, on=None, **others):
    """What training said, and the probabilities."""
    path = table("rows.parquet", matrix, y=labels, **others)
    result = cli("discriminant", path, "--label", "y", "-f", "model", *options)
    return result, predicted(cli, "model", path if on is None else table("new.parquet", on), "--probabilities")


def by_the_book(matrix, labels, alpha, gamma, on):
    groups = [matrix[labels == name] for name in np.unique(labels)]
    pooled = sum((len(group) - 1) * np.cov(group.T) for group in groups) / (len(matrix) - len(groups))
    pooled = gamma * pooled + (1 - gamma) * np.diag(pooled).mean() * np.eye(len(pooled))
    normals = [multivariate_normal(own.mean(axis=0), alpha * np.cov(own.T) + (1 - alpha) * pooled) for own in groups]
    return softmax(np.transpose([normal.logpdf(on) for normal in normals]) + np.log(list(map(len, groups))), axis=1)


class Unbiased:
    """Makes scikit-learn's covariances divide as ours do."""

    def __init__(self, factor=None):
        self.factor = factor

    def fit(self, rows):
        self.covariance_ = np.cov(rows.T, bias=True) * (self.factor or len(rows) / (len(rows) - 1))
        return self


@pytest.mark.parametrize(
    ("kind", "peer"),
    [
        ("lda", LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=Unbiased(300 / 297))),
        ("qda", QuadraticDiscriminantAnalysis(solver="eigen", covariance_estimator=Unbiased())),
    ],
)
def test_probabilities_match_scikit_learn_whatever_the_offset_and_the_units(cli, kind, peer):
    result, found = fit(cli, X * [1, 1e-9, 1e25, 1] + [1e6, 0, 0, 0], Y, "--kind", kind)
    np.testing.assert_allclose(found, peer.fit(X, Y).predict_proba(X), atol=1e-8)
    assert "warning" not in result.err


def test_regularization_weights_and_missing_numbers(cli):
    rng = np.random.default_rng(1)
    gappy, weights = np.where(rng.random(X.shape) < 0.1, np.nan, X), rng.integers(1, 4, len(X))
    result, found = fit(cli, gappy, Y, "--alpha", 0.3, "--gamma", 0.8, "--weight", "w", "--json", w=weights)
    whole = filled(gappy, weights)
    np.testing.assert_allclose(found, by_the_book(whole.repeat(weights, 0), Y.repeat(weights), 0.3, 0.8, whole))
    assert result.json["missing"] == np.isnan(gappy).sum()


def test_weights_too_small_to_be_counts_are_relative(cli):
    np.testing.assert_allclose(fit(cli, X, Y, "--weight", "w", w=1e-4)[1], by_the_book(X, Y, 0, 1, X), atol=1e-9)


@pytest.mark.parametrize("matrix", [X, np.column_stack([X, Y == "k0"])], ids=["plain", "separable"])
def test_indicator_regression_is_least_squares(cli, matrix):
    fitted = np.maximum(LinearRegression().fit(matrix, pd.get_dummies(Y)).predict(matrix), 0)
    found = fit(cli, matrix, Y, "--kind", "indicator")[1]
    np.testing.assert_allclose(found, fitted / fitted.sum(axis=1, keepdims=True), atol=1e-5)


def test_a_binary_pair_gives_the_positive_probability(cli):
    expected = by_the_book(X, Y == "k1", 0, 1, X)[:, 1]
    for labels, options in (((Y == "k1") * 1, []), (np.where(Y == "k1", 1, -1), []), (Y, ["--positive", "k1"])):
        fit(cli, X, labels, *options)
        np.testing.assert_allclose(cli("predict", "rows.parquet", "-i", "model").numbers, expected, atol=1e-6)


def test_validation_keeps_the_best_choice_in_the_model(cli):
    held = table("held.parquet", X[40:], y=Y[40:])
    result, found = fit(cli, X[:40], Y[:40], "--validate", held, "--gamma", 0.9, "--json", on=X[40:])
    tried = {step / 10: by_the_book(X[:40], Y[:40], step / 10, 0.9, X[40:]) for step in range(11)}
    best = max(np.mean(np.unique(Y)[each.argmax(axis=1)] == Y[40:]) for each in tried.values())
    assert result.json["validation_accuracy"] == pytest.approx(best)
    np.testing.assert_allclose(found, tried[result.json["alpha"]])
    unlabelled = table("none.parquet", X[:2], y="")
    assert "no row of --validate" in cli("discriminant", held, "--label", "y", "--validate", unlabelled, code=1).err


@pytest.mark.parametrize(("kind", "alpha"), [("lda", 0), ("qda", 1)])
def test_redundant_columns_get_advice_and_change_nothing(cli, kind, alpha):
    result, found = fit(cli, np.column_stack([X, X[:, 0] + X[:, 1], np.full(len(X), 0.1)]), Y, "--kind", kind)
    assert "singular in 2 of 6" in result.err
    assert "--gamma 0.9" in result.err
    assert "constant, and has no effect: 'x0005'" in result.err
    np.testing.assert_allclose(found, by_the_book(X, Y, alpha, 1, X), atol=1e-8)


def test_the_advice_for_a_singular_class_works(cli):
    matrix = np.column_stack([X[:, :3], np.where(Y == "k1", 0, X[:, 3])])
    result, found = fit(cli, matrix, Y, "--kind", "qda")
    assert "singular within the class 'k1'" in result.err
    assert np.isfinite(found).all()
    assert "warning" not in fit(cli, matrix, Y, "--kind", "rda", "--alpha", 0.9)[0].err
    assert "warning" not in fit(cli, X, Y, "--categorical", "c", c=np.arange(len(X)) % 3)[0].err


@pytest.mark.parametrize("kind", ["lda", "qda", "rda", "indicator"])
def test_a_row_or_two_and_huge_numbers_stay_finite(cli, kind):
    assert (fit(cli, X[:1], ["a"], "--kind", kind, on=X * 1e30)[1] == 1).all()
    found = fit(cli, X[:2], ["a", "b"], "--kind", kind, on=np.vstack([X[:2], X * 1e30]))[1]
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert found[:2].argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["lda", "rda"])
def test_the_export_suffices_to_score(cli, kind):
    found = fit(cli, X + 5, Y, "--kind", kind)[1]
    terms = pd.DataFrame(load("model").model.parameters())
    means = dict(zip(terms["name"], terms["mean"], strict=True))
    rows = {name: X[:, int(name[1:])] + 5 - mean if name else np.ones(len(X)) for name, mean in means.items()}
    scores = [
        sum(t.weight * rows[t.name] * rows[t.times] for t in own.itertuples()) for _, own in terms.groupby("class")
    ]
    np.testing.assert_allclose(softmax(np.transpose(scores), axis=1), found)


def test_too_many_columns_are_refused_at_once(cli):
    header = write("wide.csv", ",".join(f"c{at}" for at in range(5002)) + "\nnot even a row\n")
    line = write("wide.vw", "1 | " + " ".join(map(str, range(5001))))
    for arguments in ([header, "--label", "c0"], [line]):
        error = cli("discriminant", *arguments, code=1).err
        assert "5,000" in error
        assert "streamlearn train" in error


@pytest.mark.parametrize("options", ["--kind lda --alpha 0.5", "--kind qda --gamma 0.5", "--alpha 2", "-b 10"])
def test_options_that_would_do_nothing_are_refused(cli, options):
    assert options.split()[-2] in cli("discriminant", write("rows.vw", "1 | a"), *options.split(), code=2).err


@pytest.mark.parametrize(
    ("options", "errors"),
    [
        ("--kind indicator", [252, 308]),
        ("--kind lda", [167, 257]),
        ("--kind qda", [6, 244]),
        ("--kind rda", [37, 214]),
        ("--alpha 0.9", [11, 209]),
    ],
)
def test_vowel_errors_equal_the_book(cli, options, errors):
    paths = [real_data(f"vowel/{part}.csv") for part in ("train", "test")]
    cli("discriminant", paths[0], "--label", "y", "--drop", "row.names", "-f", "model", *options.split())
    assert [(cli("predict", path, "-i", "model").numbers != pd.read_csv(path).y).sum() for path in paths] == errors
