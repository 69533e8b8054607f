import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

from streamlearn.readers.sample import Sample
from tests.models.dense_data import table
from tests.support import batches, blocks_of, write

Y = np.arange(120) % 3
X = np.random.default_rng(0).normal(size=(120, 60)) + 3 * (np.arange(60) % 3 == Y[:, None])
QUICK = ["--label", "y", "--tag", "id", "--perplexity", 8, "--iterations", 90]


@pytest.fixture
def path():
    return table("rows.csv", X, y=Y, id=np.arange(120))


def test_neighbours_stay_together_and_a_seed_repeats(cli, path):
    result = cli("tsne", path, *QUICK, "-p", "map.csv", "--json", "--plot", "map.svg")
    found = pd.read_csv("map.csv")
    assert list(found) == ["id", "y", "tsne1", "tsne2"]
    assert trustworthiness(X, found.filter(like="tsne")) > 0.9
    assert f"KL divergence {result.json['kl_divergence']:.4f}" in result.err
    assert "t-SNE of 120 rows" in Path("map.svg").read_text()
    for seed in (0, 1):
        with blocks_of(5000):
            cli("tsne", path, *QUICK, "--threads", 1, "--seed", seed, "-p", "again.csv")
        assert (Path("again.csv").read_bytes() == Path("map.csv").read_bytes()) == (seed == 0)


def test_the_other_rows_are_placed_among_their_kind(cli, path):
    write(path, Path(path).read_text() + "a bad row\n")
    options = [path, *QUICK, "--sample", 50, "--skip-bad", 1]
    cli("tsne", *options, "-p", "some.parquet")
    counts = cli("tsne", *options, "--place-rest", "-p", "all.parquet", "--json").json
    some, every = pd.read_parquet("some.parquet").dropna(), pd.read_parquet("all.parquet")
    assert (counts["fitted"], counts["placed"]) == (len(some), 120 - len(some))
    assert every.iloc[120].isna().all()
    assert every["id"][:120].astype(int).tolist() == list(range(120))
    np.testing.assert_array_equal(every.iloc[some["id"].astype(int)], some)
    nearest = KNeighborsClassifier(1).fit(some.filter(like="tsne"), some["y"])
    assert nearest.score(every.filter(like="tsne")[:120], every["y"][:120]) > 0.95


def test_wide_lines_are_reduced_first(cli):
    lines = [
        f"k{y} 'r{row} | kind{y}:9 " + " ".join(f"w{row}_{at}" for at in range(30)) + "\n" for row, y in enumerate(Y)
    ]
    out = cli("tsne", write("rows.vw", lines[:45]), "--perplexity", 5, "--iterations", 90, "--no-standardize").out
    points = np.array([line.split()[:2] for line in out.splitlines()], float)
    assert KNeighborsClassifier(1).fit(points[:20], Y[:20]).score(points[20:], Y[20:45]) == 1


def test_a_sample_is_uniform_whatever_the_blocks():
    path, taken = write("rows.vw", [f"{row} 't{row} | {row}\n" for row in range(5000)]), []
    for block_bytes in (2000, 2**20):
        sample = Sample(200, seed=0)
        for batch in batches(path, block_bytes=block_bytes, noconstant=True):
            sample.add(batch)
        rows, positions = sample.rows()
        assert rows.labels.tolist() == rows.hashes[: rows.offsets[-1]].tolist() == positions.tolist()
        assert rows.tags.tobytes().decode() == "".join(f"t{row}" for row in positions)
        taken.append(positions.tolist())
    assert taken[0] == taken[1]
    assert len(taken[0]) == 200
    assert np.random.default_rng(0).random(5000)[taken[0]].mean() > 0.4
    assert kstest(np.array(taken[0]) / 5000, "uniform").pvalue > 0.01


def test_what_cannot_be_mapped_gets_a_clear_message(cli, path, monkeypatch):
    assert "--perplexity 39 or less" in cli("tsne", path, "--perplexity", 40, "-p", "map.csv", code=1).err
    assert "needs at least 91" in cli("tsne", path, "--sample", 50, code=2).err
    assert "only constant columns" in cli("tsne", table("same.csv", X * 0), "-p", "map.csv", code=1).err
    assert not Path("map.csv").exists()
    monkeypatch.setitem(sys.modules, "openTSNE", None)
    assert '".[tsne]"' in cli("tsne", path, code=1).err
