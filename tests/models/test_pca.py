import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from streamlearn.errors import ModelError
from streamlearn.models.pca import model as pca_model
from streamlearn.models.pca import wide
from streamlearn.pipeline.storage import load
from tests.models.dense_data import blobs, filled, predicted, table
from tests.support import blocks_of, write

X, Y = blobs(columns=6)


def reference(matrix, count, standardize=True):
    """scikit-learn also makes each component's largest loading positive."""
    scaled = StandardScaler(with_std=standardize).fit_transform(matrix)
    peer = PCA(count, svd_solver="full").fit(scaled)
    return peer, peer.transform(scaled)


def topic_lines(rows, words, seed=0):
    """Sparse counts in which words go together, as VW lines that repeat a word, and as a matrix."""
    rng = np.random.default_rng(seed)
    topics = rng.dirichlet(np.full(words, 0.1), 12)
    counts = rng.multinomial(15, topics[rng.choice(12, rows, p=np.arange(1, 13) / 78)])
    return ["| " + " ".join(map(str, np.repeat(np.arange(words), row))) + "\n" for row in counts], counts


@pytest.mark.parametrize("standardize", [True, False])
def test_variances_and_scores_match_scikit_learn(cli, standardize):
    matrix = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X * np.arange(1, 7) + 1e6)
    options = ["--components", 3, "--json", "-f", "model", *["--no-standardize"] * (not standardize)]
    found, (peer, scores) = (
        cli("pca", table("rows.csv", matrix), *options).json,
        reference(filled(matrix), 3, standardize),
    )
    np.testing.assert_allclose(found["explained_variance"], peer.explained_variance_, rtol=1e-8)
    np.testing.assert_allclose(found["explained_variance_ratio"], peer.explained_variance_ratio_, rtol=1e-8)
    np.testing.assert_allclose(predicted(cli, "model", "rows.csv"), scores, atol=1e-7)
    assert found["missing"] == np.isnan(matrix).sum()
    export = pd.DataFrame(load("model").model.parameters())
    scaled = (filled(matrix) - export["mean"].to_numpy()) / export["scale"].to_numpy()
    np.testing.assert_allclose(scaled @ export.filter(like="pc").to_numpy(), scores, atol=1e-7)


def test_a_share_picks_the_count_and_the_table_names_the_loadings(cli):
    peer, path = reference(X, 0.9)[0], table("rows.csv", X)
    lines = cli("pca", path, "--components", "90%").out.splitlines()
    assert len(lines) == 1 + peer.n_components_
    assert f"{peer.explained_variance_ratio_[0]:.2%}  +{peer.components_[0].max():.2f} x000" in lines[1]
    for bad in ("1.0", "0", "nan", "7", "2.5"):
        assert "--components" in cli("pca", path, "--components", bad, code=2).err


def test_equal_loadings_have_stable_signs(cli):
    for rows in range(20, 26):
        second = cli("pca", table("rows.csv", X[:rows, :2])).out.splitlines()[2]
        assert "+0.71 x0000" in second


def test_constant_columns_are_named(cli):
    matrix = np.column_stack([X, np.full(len(X), 0.1), np.full(len(X), np.nan)])
    result = cli("pca", table("rows.csv", matrix), "--json")
    assert "2 columns are constant, and have no effect: 'x0006', 'x0007'" in result.err
    np.testing.assert_allclose(result.json["explained_variance"], reference(X, 2)[0].explained_variance_)
    assert "only constant columns" in cli("pca", table("rows.csv", matrix[:, 6:]), "-f", "model", code=1).err
    assert "only one row" in cli("pca", table("rows.csv", X[:1]), "-f", "model", code=1).err
    assert not Path("model").exists()


def test_sparse_rows_take_randomized_passes_however_late_they_prove_wide(cli, monkeypatch):
    monkeypatch.setattr(pca_model, "MAX_EXACT_FEATURES", 200)
    lines, counts = topic_lines(200, 600)
    peer, scores = reference(counts[:, counts.any(axis=0)], 10, standardize=False)
    for block_bytes in (2000, 2**20):
        with blocks_of(block_bytes):
            found = cli("pca", write("rows.vw", lines), "--components", 10, "-f", "model", "--json").json
        assert (found["method"], found["learned"]) == ("randomized", 200)
        np.testing.assert_allclose(found["explained_variance"], peer.explained_variance_, rtol=1e-4)
        np.testing.assert_allclose(found["explained_variance_ratio"], peer.explained_variance_ratio_, rtol=1e-4)
    np.testing.assert_allclose(predicted(cli, "model", "rows.vw")[:, 0], scores[:, 0], atol=0.02 * scores[:, 0].max())
    empty, unknown = predicted(cli, "model", write("new.vw", "|\n| 99999\n"))
    np.testing.assert_array_equal(empty, unknown)
    assert "one run" in cli("pca", "rows.vw", "-i", "model", "--relearn", code=1).err
    assert "without --checkpoint" in cli("pca", "rows.vw", "--checkpoint", "checkpoint", code=1).err
    with pytest.raises(ModelError, match="can't be merged"):
        load("model").model.merge([load("model").model])


@pytest.mark.parametrize("limit", ["MAX_EXACT_COLUMNS", "MAX_EXACT_FEATURES"])
def test_both_methods_agree_on_gaps_weights_offsets_and_a_share(cli, monkeypatch, limit):
    rng = np.random.default_rng(1)
    matrix = np.where(rng.random(X.shape) < 0.1, np.nan, X + 1e6)
    matrix[:, 5] = 0.1
    path = table("rows.csv", matrix, w=rng.integers(3, size=300), c=np.arange(300) // 10)
    arguments = "pca", path, "--weight", "w", "--categorical", "c", "--components", 0.97
    with blocks_of(2000):
        exact, shown = cli(*arguments, "--json").json, cli(*arguments).out
        monkeypatch.setattr(pca_model, limit, 5)
        found, also_shown = cli(*arguments, "--json").json, cli(*arguments).out
    assert (exact["method"], found["method"], found["missing"]) == ("exact", "randomized", exact["missing"])
    assert len(exact["explained_variance"]) > 10
    np.testing.assert_allclose(found["explained_variance_ratio"], exact["explained_variance_ratio"], rtol=1e-5)
    assert shown.splitlines()[1] == also_shown.splitlines()[1]


def test_features_share_buckets_past_the_limit(cli, monkeypatch):
    monkeypatch.setattr(pca_model, "MAX_EXACT_FEATURES", 100)
    monkeypatch.setattr(wide, "_MOST_BUCKETS", 32)
    lines, counts = topic_lines(200, 256)
    with blocks_of(200):
        found = cli("pca", write("rows.vw", lines), "--json").json
    expected = reference(counts.reshape(200, -1, 32).sum(axis=1), 2, standardize=False)[0].explained_variance_
    np.testing.assert_allclose(found["explained_variance"], expected, rtol=1e-5)


def test_the_plot_keeps_labels_as_text(cli):
    labels = np.where(Y == "k0", "_$a$<b>\x1b", Y)
    path = table("rows.csv", X, y=labels)
    cli("pca", path, "--label", "y", "--components", 1, "--plot", "plot.svg")
    ElementTree.parse("plot.svg")
    for text in ("Explained variance", "pc2 (", "300 rows", r"_$a$&lt;b&gt;\x1b", "k2"):
        assert text in Path("plot.svg").read_text()


def test_a_plot_that_cannot_be_made_is_refused_before_reading(cli, monkeypatch):
    path = write("rows.csv", "a,b\nnot,numbers\n")
    assert ".png" in cli("pca", path, "--plot", "plot.txt", code=2).err
    assert "overwrite" in cli("pca", path, "--plot", "plot.png", "-f", "plot.png", code=2).err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert '".[plot]"' in cli("pca", path, "--plot", "plot.png", code=1).err
