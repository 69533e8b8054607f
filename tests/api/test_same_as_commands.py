"""Rows in memory give what their files give on the command line, and models move between the two."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

import streamlearn as sl
from streamlearn.settings.input import Reading
from tests.support import write

ROWS = 600
RNG = np.random.default_rng(0)
MATRIX = RNG.integers(0, 40, (ROWS, 12)) / 4 * (RNG.random((ROWS, 12)) < 0.6)
SCORES = MATRIX[:, 0] - MATRIX[:, 10] + RNG.normal(size=ROWS)
BINARY, THREE, NUMBER = (SCORES > 0).astype(int), np.digitize(SCORES, [-2, 2]), SCORES.round(3)
WEIGHTS = RNG.integers(1, 4, ROWS) / 2
FRAME = pd.DataFrame(
    {
        "Size": np.where(RNG.random(ROWS) < 0.1, np.nan, MATRIX[:, 0]),
        "count": (4 * MATRIX[:, 10]).astype(int),
        "site": pd.Series(RNG.choice(["a", "b c", "007", None], ROWS), dtype="category"),
        "mixed": pd.Series([3, "x", None, 2.5] * (ROWS // 4), dtype=object),
        "band": pd.cut(MATRIX[:, 2], 3),
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(10**6, size=ROWS), "s"),
        "flag": MATRIX[:, 3] > 0,
    }
).set_index(RNG.permutation(ROWS))
DENSE = {"categorical": "site,mixed,band", "drop": "when"}
CASES = {
    "logistic": (sl.GradientClassifier, ["train"], BINARY, {}),
    "softmax": (sl.GradientClassifier, ["train", "--loss", "softmax"], THREE, {}),
    "squared": (sl.GradientRegressor, ["train", "--loss", "squared"], NUMBER, {}),
    "nb": (sl.NaiveBayesClassifier, ["nb"], THREE, {}),
    "discriminant": (sl.DiscriminantClassifier, ["discriminant"], BINARY, DENSE),
    "knn": (sl.NeighborsClassifier, ["knn"], THREE, DENSE),
    "knn-mean": (sl.NeighborsRegressor, ["knn", "--regression"], NUMBER, DENSE),
    "pca": (sl.PCA, ["pca"], THREE, DENSE),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(Reading, "block_bytes", 2**14)


def numbers(estimator, X):
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(estimator, name))
    return getattr(estimator, method)(X).reshape(ROWS, -1)


def printed(cli, rows, model, estimator):
    is_classifier = hasattr(estimator, "classes_")
    cli("predict", rows, "-i", model, "-p", "out.parquet", *["--probabilities"] * is_classifier)
    table = pd.read_parquet("out.parquet")
    columns = [f"p_{label}" for label in estimator.classes_] if is_classifier else table.filter(regex="^p").columns
    return table[columns].to_numpy()


@pytest.mark.parametrize("form", ["frame", "sparse", "array"])
@pytest.mark.parametrize("case", CASES)
def test_memory_equals_files(cli, case, form):
    kind, command, y, parameters = CASES[case]
    parameters, weights = (parameters, WEIGHTS) if form == "frame" else ({}, None)
    if form == "frame":
        X, path, options = FRAME, "rows.csv", ["--label", "label", "--weight", "w"]
        FRAME.assign(label=y, w=WEIGHTS).to_csv(path, index=False)
    elif form == "array" and CASES[case][3]:
        X, path, options = MATRIX, "rows.csv", ["--no-header", "--label", 13]
        pd.DataFrame(MATRIX).assign(label=y).to_csv(path, index=False, header=False)
    else:
        X, path, options = scipy.sparse.coo_array(MATRIX) if form == "sparse" else MATRIX, "rows.libsvm", []
        dump_svmlight_file(MATRIX, y, path)
    cli(*command, path, *options, *(f"--{name}={value}" for name, value in parameters.items()), "-f", "cli.model")
    in_order = {"shuffle": False} if command[0] == "train" else {}
    estimator = kind(**parameters, **in_order).fit(X, y, weights)
    expected = printed(cli, path, "cli.model", estimator)

    estimator.save("python.model")
    halves = clone(estimator)
    for half in np.split(np.arange(ROWS), 2):
        part = X.iloc[half] if form == "frame" else X.tocsr()[half] if form == "sparse" else X[half]
        halves.partial_fit(part, y[half], sample_weight=None if weights is None else weights[half])
        halves = pickle.loads(pickle.dumps(halves))
    loaded = sl.load("cli.model")
    assert type(loaded) is kind
    for other in (estimator, halves, loaded, sl.load("python.model"), clone(loaded).fit(path)):
        np.testing.assert_allclose(numbers(other, X), expected, atol=1e-9)
    np.testing.assert_allclose(numbers(loaded, path), expected, rtol=1e-15)
    # PCA ignores `y`, so its table has no place for the last column of a file with no header.
    if (case, form) != ("pca", "array"):
        np.testing.assert_allclose(printed(cli, path, "python.model", estimator), expected, atol=1e-9)


def test_sparse_rows_are_hashed_and_crossed_as_their_file_is():
    dump_svmlight_file(MATRIX, BINARY, "rows.libsvm")
    entries = scipy.sparse.csr_array(MATRIX)
    untidy = scipy.sparse.csr_array((entries.data.repeat(2) / 2, entries.indices.repeat(2), 2 * entries.indptr))
    for parameters in (
        {"hash": "all", "hash_seed": 7},
        {"hash_seed": 2**32 - 1, "noconstant": True, "interactions": "::"},
    ):
        new = sl.GradientClassifier(bits=12, names=True, shuffle=False, **parameters)
        np.testing.assert_array_equal(
            numbers(clone(new).fit(untidy, BINARY), MATRIX), numbers(new.fit("rows.libsvm"), "rows.libsvm")
        )
    assert untidy.nnz == 2 * entries.nnz


def test_columns_are_matched_by_name_in_any_kind_of_table():
    frame = FRAME[["Size", "count", "site", "when"]].assign(items=[[row % 3, 7] for row in range(ROWS)])
    model = sl.GradientClassifier().fit(frame, BINARY)
    expected, table = model.predict_proba(frame), pa.Table.from_pandas(frame)
    in_chunks = pa.concat_tables([table[:7], table[7:]])
    for other in (frame[frame.columns[::-1]].assign(new=1), in_chunks, table.to_reader()):
        np.testing.assert_array_equal(model.predict_proba(other), expected)
    by_column = sl.GradientClassifier(label="Click").fit(table.append_column("click", [BINARY]))
    np.testing.assert_array_equal(by_column.predict_proba(frame), expected)
    assert model.predict_proba(frame[:0]).shape == (0, 2)
    with pytest.raises(sl.DataError, match="no column 'site'"):
        model.predict(frame.drop(columns="site"))
    with pytest.raises(sl.DataError, match="X, row 300: 'inf' in the column 'size'"):
        model.fit(frame.assign(Size=np.where(np.arange(ROWS) == 299, np.inf, 1)), BINARY)
    np.testing.assert_array_equal(model.predict_proba(frame), expected)


@pytest.mark.parametrize("kind", [sl.GradientClassifier, sl.DiscriminantClassifier])
@pytest.mark.parametrize("pair", [(-1, 1), (False, True), ("ham", "spam"), ("no", "Yes"), (7, 3), (0.0, 1.0)])
def test_any_two_labels_give_one_model_and_survive_saving(kind, pair):
    y = np.array(pair)[BINARY]
    kind().fit(MATRIX, y).save("model")
    model, plain = sl.load("model"), kind().fit(MATRIX, BINARY)
    assert model.get_params() == sl.load("model").partial_fit(MATRIX, y).get_params()
    assert (model.positive, model.label) == (None, None)
    assert model.classes_.dtype.kind == y.dtype.kind
    np.testing.assert_array_equal(model.predict(MATRIX), np.array(pair)[plain.predict(MATRIX)])


@pytest.mark.parametrize("kind", [sl.GradientClassifier, sl.NaiveBayesClassifier, sl.NeighborsClassifier])
@pytest.mark.parametrize("positive", ["Fraud", "ok"])
def test_the_classes_are_the_labels_whichever_is_positive(kind, positive):
    y = np.array(["ok", "fraud"])[BINARY]
    kind(positive=positive).fit(MATRIX, y).save("model")
    model, plain = sl.load("model"), kind().fit(MATRIX, y == "ok")
    assert model.classes_.tolist() == ["fraud", "ok"]
    np.testing.assert_allclose(model.predict_proba(MATRIX), plain.predict_proba(MATRIX), atol=1e-5)
    assert model.score(MATRIX, y) == plain.score(MATRIX, y == "ok")


@pytest.mark.parametrize(
    ("y", "message"), [([1, 2, 3], "give y == label"), ([2, 2, 2], "only one class"), ([0, 1, 1], "must name one")]
)
def test_a_positive_label_needs_one_other(y, message):
    with pytest.raises(sl.DataError, match=message):
        sl.GradientClassifier(positive=2).fit(np.eye(3), y)


def test_classes_that_come_late():
    for kind in (sl.GradientClassifier, sl.NaiveBayesClassifier):
        model = kind().partial_fit(MATRIX, BINARY, classes=[0, 1, 2])
        assert not model.predict_proba(MATRIX)[:, 2].any()
        assert model.partial_fit(MATRIX, THREE + 1).classes_.tolist() == [0, 1, 2, 3]
    with pytest.raises(sl.DataError, match="third class"):
        sl.GradientClassifier().partial_fit(MATRIX, BINARY + 4).partial_fit(MATRIX, THREE + 4)


def test_what_cannot_be_meant_is_refused(cli):
    cli("train", write("rows.vw", "1 |a x\n0 |a y\n"), "-f", "model")
    with pytest.raises(sl.DataError, match="vw lines"):
        sl.load("model").predict(FRAME)
    with pytest.raises(sl.SettingsError, match="conflicts"):
        sl.load("model").set_params(bits=9).partial_fit("rows.vw")
    with pytest.raises(sl.SettingsError, match="names of files"):
        sl.NaiveBayesClassifier().fit(["some text", "more text"], [0, 1])
    with pytest.raises(sl.ModelError, match=r"rows\.vw is not a streamlearn model"):
        sl.load("rows.vw")
    with pytest.raises(sl.OutputError, match="missing/model"):
        sl.load("model").save("missing/model")


@pytest.mark.parametrize("kind", [sl.GradientClassifier, sl.NaiveBayesClassifier, sl.NeighborsClassifier])
def test_a_batch_of_one_class_draws_no_warning(caplog, kind):
    model = kind().partial_fit(MATRIX, ["ham"] * ROWS, classes=["ham", "spam"])
    model.partial_fit(MATRIX, ["spam"] * ROWS).partial_fit(MATRIX[:40], ["ham"] * 40)
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    kind().fit(MATRIX, ["ham"] * ROWS)
    assert "every label in X is the same" in caplog.text
