"""The estimators as scikit-learn and a new user meet them."""

import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pytest
import scipy.sparse
from joblib.externals.loky import get_reusable_executor
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_estimator,
    check_transformer_get_feature_names_out,
    check_transformer_get_feature_names_out_pandas,
)

import streamlearn as sl
from streamlearn.pipeline.storage import load
from tests.support import ROOT

PAGE = (ROOT / "docs" / "python.md").read_text()
WEIGHT_IS_REPETITION = {f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")}
ESTIMATORS = [
    (sl.GradientClassifier(bits=10), WEIGHT_IS_REPETITION),
    (sl.GradientRegressor(bits=10), WEIGHT_IS_REPETITION),
    (sl.NaiveBayesClassifier(bits=10), set()),
    (sl.DiscriminantClassifier(), set()),
    (sl.NeighborsClassifier(), WEIGHT_IS_REPETITION),
    (sl.NeighborsRegressor(), WEIGHT_IS_REPETITION),
    (sl.PCA(), set()),
]


@pytest.mark.parametrize(("estimator", "excused"), ESTIMATORS, ids=[type(each).__name__ for each, _ in ESTIMATORS])
@pytest.mark.slow
def test_scikit_learns_checks(estimator, excused):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert failed.keys() == excused, failed
    assert all(f"`{name}`" in PAGE for name in [*excused, *estimator.get_params()])


@pytest.mark.slow
def test_a_search_in_other_processes_equals_one_in_this():
    X, y = load_iris(return_X_y=True)
    steps = make_pipeline(StandardScaler(), sl.PCA(), sl.GradientClassifier(bits=10))
    search = GridSearchCV(steps, {"pca__components": [1, 3]}, cv=2, n_jobs=2, error_score="raise")
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    search.fit(X, y)
    get_reusable_executor().shutdown()
    assert search.best_score_ == cross_val_score(clone(search.best_estimator_), X, y, cv=2).mean() > 0.75
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(X), search.predict_proba(X))


def test_the_examples_run(caplog):
    Path("data_samples").symlink_to(ROOT / "data_samples")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["search"].best_score_ > 0.9
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
    assert all(name in PAGE for name in sl.__all__)


def test_importing_is_light_and_a_missing_extra_is_named():
    script = """
import os, sys
sys.modules["sklearn"] = None
before = dict(os.environ)
import streamlearn
assert not {"numpy", "numba", "pyarrow", "click"} & sys.modules.keys() and before == os.environ
streamlearn.PCA
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False)
    assert "streamlearn.PCA needs the extra 'sklearn'" in result.stderr


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learning_rate": -1}, "learning-rate"),
        ({"l2": float("nan")}, "not a number"),
        ({"bits": 1.5}, "bits"),
        ({"optimizer": "adam"}, "adagrad"),
        ({"factors": 4}, "only for --model fm"),
        ({"shuffle": "no"}, "True or False"),
        ({"loss": "squared"}, "GradientRegressor"),
        ({"categorical": ["a"]}, "X is a matrix"),
        ({"weight": "w"}, "X is a matrix"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(sl.SettingsError, match=message):
        sl.GradientClassifier(**parameters).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None], "row 2: None is not text"),
        (pd.Series([None, "a"], dtype="string"), "row 1: <NA> is not text"),
        (pd.to_datetime(["2024-01-01", "2024-01-02"]), "convert them to text"),
    ],
)
def test_labels_that_cannot_be_classes_are_named(y, message):
    with pytest.raises(sl.DataError, match=message):
        sl.GradientClassifier().fit(np.eye(2), y)


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b")])
def test_nullable_labels_keep_their_kind_and_columns_may_have_any_byte_order(dtype, kind):
    X, y = pd.DataFrame({"x": np.array([3, 40] * 20, ">i4")}), pd.Series([0, 1] * 20).astype(dtype)
    predicted = sl.GradientClassifier().fit(X, y).predict(pd.DataFrame({"x": [40, 3]}))
    assert (predicted.dtype.kind, predicted.tolist()) == (kind, [1, 0])


def test_the_page_has_every_public_name_of_an_estimator():
    for estimator, _ in ESTIMATORS:
        names = {name for name in dir(estimator) if not name.startswith("_")} - set(dir(BaseEstimator))
        assert not [name for name in names if f"`{name}" not in PAGE and not name.endswith("_request")]


def one_column_for_each_class(columns, width):
    y = np.arange(600) % len(columns)
    return scipy.sparse.csr_array((np.ones(600), (np.arange(600), np.array(columns)[y])), shape=(600, width)), y


@pytest.mark.parametrize("kind", [sl.GradientClassifier, sl.NaiveBayesClassifier])
@pytest.mark.parametrize("columns", [(5, 5 + 2**22), (5, 5 + 2**18, 5 + 2**22)])
def test_the_columns_of_a_wide_matrix_have_their_own_weights(kind, columns):
    X, y = one_column_for_each_class(columns, 2**22 + 6)
    kind().fit(X, y).save("model")
    assert sl.load("model").partial_fit(X, y).score(X, y) == 1


def test_no_column_shares_the_intercepts_weight():
    """Vowpal Wabbit's constant has the hash 11650396."""
    X, y = one_column_for_each_class((11650396 % 2**22, 7), 2**22)
    sl.GradientClassifier().fit(X, y).save("model")
    assert load("model").model.facts()["buckets_used"] == 3


def test_pca_tells_the_columns_of_a_wide_matrix_apart():
    X = one_column_for_each_class((5, 5 + 2**18), 2**19)[0]
    first = sl.PCA(components=1).fit_transform(X)[-2:, 0]
    assert abs(first[0] - first[1]) == pytest.approx(2**0.5, rel=0.01)


@pytest.mark.parametrize(
    "check", [check_transformer_get_feature_names_out, check_transformer_get_feature_names_out_pandas]
)
def test_the_names_of_the_components_are_checked_against_the_input(check):
    check("PCA", sl.PCA())


def test_a_polars_frame_gives_the_model_of_the_pandas_frame():
    columns = {"site": ["a", "b", None] * 40, "kind": ["u", "v"] * 60, "size": [1.5, None, 40.0, 7.0] * 30}
    y = np.arange(120) % 3 == 1
    frame = polars.DataFrame(columns).with_columns(polars.col("kind").cast(polars.Categorical))
    ours = sl.GradientClassifier().fit(frame, polars.Series("y", y))
    theirs = sl.GradientClassifier().fit(pd.DataFrame(columns), y)
    np.testing.assert_array_equal(ours.predict_proba(frame), theirs.predict_proba(pd.DataFrame(columns)))
    assert ours.feature_names_in_.tolist() == list(columns)
    assert ours.score(frame, y) == 1


def test_the_library_does_not_import_the_command_line():
    script = "import sys, streamlearn; streamlearn.PCA().fit([[1, 2], [3, 5]]); assert 'click' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_save_does_not_replace_a_data_file():
    Path("rows").write_text("1 |a x\n")
    with pytest.raises(sl.SettingsError, match="not a model"):
        sl.NaiveBayesClassifier().fit(np.eye(2), [0, 1]).save("rows")
    assert Path("rows").read_text() == "1 |a x\n"
