"""PCA and k-NN standardize measurements and not counts, against scikit-learn on a matrix that is scaled by hand."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import streamlearn as sl
from streamlearn.pipeline.model_file import read_model_file, write_model_file
from tests.models.dense_data import predicted
from tests.support import write

ROWS = 240
RNG = np.random.default_rng(0)
TOPICS = np.arange(ROWS) % 3
# Whole numbers in every row, large ones in a few, and small fractions in some.
MEASURED = np.column_stack(
    [
        RNG.integers(18, 90, ROWS),
        RNG.integers(2, 5, ROWS),
        RNG.integers(1000, 9000, ROWS) * (RNG.random(ROWS) < 0.1),
        RNG.integers(1, 1000, ROWS) / 2**20 * (RNG.random(ROWS) < 0.3),
    ]
)
# The first rows alone would make it an indicator.
MEASURED[: ROWS // 2, 3] = 0
MEASURED[0, 3] = 1
COMMON = RNG.poisson(np.where(TOPICS[:, None] == np.arange(6) % 3, 2, 0.1))


def rare_words(count):
    """Each is in one row, up to three times."""
    rng = np.random.default_rng(count)
    return np.eye(ROWS, dtype=int)[:, rng.integers(ROWS, size=count)] * rng.integers(1, 4, count)


def scaled(*counts):
    return np.hstack([MEASURED / MEASURED.std(axis=0), *counts])


def repeated(counts, prefix):
    return [" ".join(f"{prefix}{word}" for word in np.repeat(np.arange(len(row)), row)) for row in counts]


def valued(matrix, prefix):
    return [" ".join(f"{prefix}{at}:{float(row[at])!r}" for at in np.flatnonzero(row)) for row in matrix]


def lines(rare):
    cells = zip(TOPICS, valued(MEASURED, "m"), repeated(COMMON, "c"), valued(rare, "r"), strict=True)
    return ["k{} | {} {} {}\n".format(*row) for row in cells]


def variances(matrix):
    return PCA(3, svd_solver="full").fit(matrix).explained_variance_


@pytest.mark.parametrize(("words", "method"), [(50, "exact"), (1100, "randomized")])
@pytest.mark.parametrize("files", [1, 6])
def test_pca_of_lines(cli, words, method, files):
    rare = rare_words(words)
    for number, part in enumerate(np.split(np.array(lines(rare)), files)):
        write(f"rows/{number}.vw", part)
    found = cli("pca", "rows", "--components", 3, "--json").json
    assert found["method"] == method
    np.testing.assert_allclose(found["explained_variance"], variances(scaled(COMMON, rare)), rtol=1e-3)


@pytest.mark.parametrize("lists", [False, True])
def test_pca_of_a_table(cli, lists):
    rare, ids = rare_words(50), np.random.default_rng(1).integers(100, size=ROWS)
    numbers = pd.DataFrame({"m": list(MEASURED)}) if lists else pd.DataFrame(MEASURED).add_prefix("m")
    numbers.assign(c=repeated(COMMON, "c"), r=repeated(rare, "r"), id=ids).to_parquet("rows.parquet")
    found = cli("pca", "rows.parquet", "--text", "c,r", "--categorical", "id", "--components", 3, "--json").json
    expected = variances(scaled(COMMON, rare, np.eye(100)[ids]))
    np.testing.assert_allclose(found["explained_variance"], expected, rtol=1e-6)


def test_pca_of_a_sparse_matrix():
    rare = rare_words(50)
    found = sl.PCA(components=3).fit(scipy.sparse.csr_array(np.hstack([MEASURED, rare])))
    np.testing.assert_allclose(found.explained_variance_, variances(scaled(rare)), rtol=1e-6)


@pytest.mark.parametrize("command", ["pca", "knn"])
@pytest.mark.parametrize("way", ["whole", "continued", "merged"])
def test_the_rule_is_that_of_all_the_rows(cli, command, way):
    rare = rare_words(50)
    rows = lines(rare)
    first, second = write("rows/1.vw", rows[: ROWS // 2]), write("rows/2.vw", rows[ROWS // 2 :])
    cli(command, "rows" if way == "whole" else first, "-f", "model")
    if way == "continued":
        cli(command, second, "-i", "model", "-f", "model")
    if way == "merged":
        cli(command, second, "-f", "other")
        cli("model", "merge", "model", "other", "-f", "model")
    matrix = scaled(COMMON, rare)
    if command == "pca":
        expected = PCA(2, svd_solver="full").fit_transform(matrix)
        np.testing.assert_allclose(predicted(cli, "model", "rows"), expected, atol=1e-6)
    else:
        expected = KNeighborsClassifier().fit(matrix, TOPICS).predict_proba(matrix)
        np.testing.assert_allclose(predicted(cli, "model", "rows", "--probabilities"), expected)


def as_format_1(path):
    header, arrays = read_model_file(path)
    del header["checksum"]
    arrays.pop("column_grades", None)
    for name in ("standardizes_counts", "smooths_by_widest"):
        header["settings"].pop(name, None)
    write_model_file(path, header | {"format": 1}, arrays)


@pytest.mark.parametrize("command", ["pca", "knn", "nb --kind gaussian"])
def test_a_model_of_format_1_keeps_its_meaning_when_continued(cli, command):
    rare = rare_words(50)
    rows, matrix = lines(rare), np.hstack([MEASURED, COMMON, rare])
    cli(*command.split(), write("rows/1.vw", rows[:100]), "-f", "model")
    as_format_1("model")
    cli(*command.split(), write("rows/2.vw", rows[100:]), "-i", "model", "-f", "model")
    if command == "pca":
        expected = PCA(2, svd_solver="full").fit_transform(matrix / matrix.std(axis=0))
    elif command == "knn":
        expected = KNeighborsClassifier().fit(matrix / matrix.std(axis=0), TOPICS)
        expected = expected.predict_proba(matrix / matrix.std(axis=0))
    else:
        expected = GaussianNB().fit(matrix, TOPICS).predict_proba(matrix)
    options = [] if command == "pca" else ["--probabilities"]
    np.testing.assert_allclose(predicted(cli, "model", "rows", *options), expected, atol=1e-6)
