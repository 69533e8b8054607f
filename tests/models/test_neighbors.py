"""k-NN against scikit-learn, and its search against every distance worked out."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from streamlearn.models.neighbors.exact import search
from streamlearn.models.neighbors.space import Space
from streamlearn.pipeline.model_file import read_model_file, write_model_file
from streamlearn.pipeline.storage import load
from tests.models.classifier_support import measurements, predictions, saved
from tests.support import DATA, batches_for, learned_content, real_data, write

CLASSES = ["--label", "y", "--drop", "w"]
SHAPES = {
    "ties": lambda rng, shape: rng.integers(2, size=shape).astype(float),
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e6,
    "far clusters": lambda rng, shape: rng.normal(size=shape) + 1e6 * rng.integers(2, size=(shape[0], 1)),
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e30,
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-22,
}


@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock"])
@pytest.mark.parametrize("shape", SHAPES)
def test_search_is_exact_and_ties_go_to_the_first_row(shape, metric):
    queries, rows = np.split(SHAPES[shape](np.random.default_rng(0), (1560, 11)), [260])
    found = search(Space(rows.mean(axis=0), np.ones(11), metric == "sqeuclidean"), rows, queries, 7)
    np.testing.assert_array_equal(found.rows, cdist(queries, rows, metric).argsort(axis=1, kind="stable")[:, :7])


@pytest.mark.parametrize("distance", ["l1", "l2"])
@pytest.mark.parametrize("standardize", [True, False])
def test_class_shares_with_gaps_and_an_offset(cli, distance, standardize):
    rows, new = measurements(200, width=9), measurements(50, seed=1, width=9)
    for frame, name in ((rows, "t.csv"), (new, "new.csv")):
        frame.loc[::5, ["x2", "x8"]] = np.nan
        saved(frame.assign(x1=frame.x1 + 1e6, constant=len(frame)), name)
    cli("knn", "t.csv", *CLASSES, "--distance", distance, *["--no-standardize"] * (not standardize), "-f", "model")
    reference = make_pipeline(
        StandardScaler(with_std=standardize), SimpleImputer(), KNeighborsClassifier(metric=distance)
    )
    expected = reference.fit(rows.filter(like="x"), rows.y).predict_proba(new.filter(like="x"))
    np.testing.assert_array_equal(predictions("model", "new.csv"), expected)


def test_weighted_regression_and_its_export(cli):
    rows, new = measurements(100), measurements(20, seed=1)
    options = ["--label", "x0", "--weight", "w", "--drop", "y", "--regression", "--neighbors", 3]
    cli("knn", saved(rows, "t.csv"), *options, "-f", "model")
    scaler = StandardScaler().fit(rows[["x1", "x2"]], sample_weight=rows.w)
    nearest = cdist(*(scaler.transform(frame[["x1", "x2"]]) for frame in (new, rows))).argsort(axis=1)[:, :3]
    expected = np.average(rows.x0.to_numpy()[nearest], axis=1, weights=rows.w.to_numpy()[nearest])
    np.testing.assert_allclose(predictions("model", saved(new, "new.csv")), expected)
    exported = pd.DataFrame(load("model").model.parameters())
    np.testing.assert_allclose(exported[["x_x1", "x_x2"]][:2], [scaler.mean_, 1 / scaler.scale_])
    np.testing.assert_allclose(exported[["label", "weight", "x_x1", "x_x2"]][2:], rows[["x0", "w", "x1", "x2"]])


@pytest.mark.parametrize("regression", [False, True])
def test_validation_chooses_k(cli, regression):
    # The first class seen wins a tie here, and the first in name order does in scikit-learn.
    rows, held = measurements(150).sort_values("y"), measurements(80, seed=1)
    label, numbers = "x0" if regression else "y", ["x1", "x2"]
    saved(rows[[label, *numbers]], "t.csv"), saved(held[[label, *numbers]], "held.csv")
    options = ["t.csv", "--label", label, "--no-standardize", "--validate", "held.csv", *["--regression"] * regression]
    reference = KNeighborsRegressor if regression else KNeighborsClassifier
    guesses = [reference(k).fit(rows[numbers], rows[label]).predict(held[numbers]) for k in range(1, 51)]
    scores = [np.sqrt(np.mean((each - held.x0) ** 2)) if regression else np.mean(each == held.y) for each in guesses]
    best, key = (np.argmin(scores), "validation_rmse") if regression else (np.argmax(scores), "validation_accuracy")
    result = cli("knn", *options, "--json", "-f", "model").json
    assert (result["neighbors"], result[key]) == (best + 1, pytest.approx(scores[best]))
    assert load("model").model.settings.neighbors == best + 1
    assert cli("knn", *options, "--json", "--neighbors", 2).json[key] == pytest.approx(scores[1])


def test_validation_counts_an_even_vote_as_positive(cli):
    rows, held = write("t.csv", "y,x\n0,1\n1,2\n"), write("held.csv", "y,x\n1,0\n")
    found = cli("knn", rows, "--label", "y", "--validate", held, "--json").json
    assert (found["neighbors"], found["validation_accuracy"]) == (2, 1)


def test_approximate_search_finds_the_neighbors_and_repeats(cli):
    rows, new = measurements(2100, width=12), measurements(200, seed=1, width=12)
    options = [*CLASSES, "--approximate", "--no-standardize"]
    assert cli("knn", saved(rows, "t.csv"), *options, "-f", "model", "--json").json["recall"] >= 0.97
    model, batch = load("model").model, next(batches_for(load("model"), saved(new, "new.csv")))
    assert model.graph
    found = next(model.nearest(batch, 10))[1]
    true = cdist(new.filter(like="x"), rows.filter(like="x")).argsort(axis=1)[:, :10]
    assert (found[:, :, None] == true[:, None]).any(axis=2).mean() >= 0.95
    np.testing.assert_array_equal(next(model.nearest(batch.slice(0, 1), 10))[1], found[:1])
    cli("knn", saved(rows[:2050], "t.csv"), *options, "-f", "resumed")
    cli("knn", saved(rows[2050:], "t.csv"), "-i", "resumed", "-f", "resumed")
    assert learned_content("resumed") == learned_content("model")


def test_a_graph_that_usearch_rejects_is_reported(cli):
    header, arrays = read_model_file(str(DATA / "models/1/knn-approximate.model"))
    del header["checksum"]
    write_model_file("odd", header, arrays | {"graph.index": arrays["graph.index"][:-1]})
    assert "can't open the model's graph" in cli("predict", DATA / "models/1/rows.csv", "-i", "odd", code=1).err


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("", 0, "warning: the model has fewer rows than its 5 neighbors"),
        ("--regression", 1, "t.vw, line 1: the label 'a'"),
        ("--validate new.vw", 1, "no row of --validate has a label"),
        ("--approximate", 1, "needs the extra 'ann'"),
        ("--approximate --distance l1", 2, "is for --distance l2"),
        ("--regression --positive a", 2, "--positive is for classes"),
        ("--neighbors 1001", 2, "from 1 to 1,000"),
        ("-b 20", 2, "-b is for hashed models"),
    ],
)
def test_what_is_refused_or_doubted(cli, monkeypatch, options, code, message):
    monkeypatch.setitem(sys.modules, "usearch.index", None)
    write("new.vw", "|n x\n")
    assert message in cli("knn", write("t.vw", "a |n x:1\nb |n x:2\n"), *options.split(), code=code).err


@pytest.mark.parametrize(
    ("name", "options", "label", "errors"),
    [("vowel", "--label y --drop row.names", 1, 202), ("optdigits", "--no-header --label 65", 64, 36)],
)
def test_published_errors_of_one_neighbor(cli, name, options, label, errors):
    train, test = real_data(f"{name}/train.csv"), real_data(f"{name}/test.csv")
    cli("knn", train, *options.split(), "--neighbors", 1, "--no-standardize", "-f", "model")
    truth = np.loadtxt(test, delimiter=",", skiprows=int(name == "vowel"))[:, label]
    assert (cli("predict", test, "-i", "model").numbers != truth).sum() == errors
