"""What every model owes, whatever its settings."""

from pathlib import Path

import numpy as np
import pytest

from streamlearn.features.schema import Schema
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.gradient.settings import GradientSettings
from streamlearn.storage.models import SavedModel, load_model, save_model
from tests.support import batches, click_lines, write

LINES = click_lines(300)
LINES[7], LINES[20] = "|user u1\n", "1 2.5 0.3 |user u2\n"
LINES[200] = "-1 |user u2 |late x\n"


SETTINGS = [
    {},
    {"learning_rate": 0.2},
    {"negative_rate": 0.5},
    {"optimizer": "sgd", "l2": 0.01},
    {"optimizer": "momentum"},
    {"optimizer": "ftrl", "l1": 0.1},
    {"l1": 1e-3, "l2": 1e-3},
    {"batch_size": 7},
    {"loss": "squared"},
    {"loss": "softmax"},
    {"model": "fm", "factors": 11},
    {"model": "ffm", "factors": 3},
    {"model": "ffm", "loss": "softmax", "optimizer": "momentum", "batch_size": 7},
]


@pytest.fixture(params=SETTINGS, ids=str)
def new_model(request):
    return lambda: GradientModel(GradientSettings(bits=14, **request.param), has_baseline=True)


def learn(model, lines, **reading):
    """Under softmax, the first class's probabilities."""
    found = [model.learn(batch) for batch in batches(write("rows.vw", lines), **reading)]
    return np.concatenate([each.reshape(len(each), -1)[:, 0] for each in found])


def predict(model, lines):
    [batch] = batches(write("rows.vw", lines))
    return model.predict(batch).reshape(batch.rows, -1)[:, 0]


def saved(model):
    save_model(SavedModel(Schema(), FeatureSpec(), model), "model")
    return Path("model").read_bytes()


def test_block_size_changes_nothing(new_model):
    whole, pieces = new_model(), new_model()
    assert learn(whole, LINES).tolist() == learn(pieces, LINES, block_bytes=100).tolist()
    assert saved(whole) == saved(pieces)


@pytest.mark.parametrize("cut", [1, 4, 8, 151])
def test_resuming_equals_an_unbroken_run(new_model, cut):
    whole, first = new_model(), new_model()
    expected = learn(whole, LINES)
    learn(first, LINES[:cut])
    saved(first)
    resumed = load_model("model").model
    assert learn(resumed, LINES[cut:]).tolist() == expected[cut:].tolist()
    assert saved(resumed) == saved(whole)


def test_predicting_and_empty_batches_change_nothing(new_model):
    model = new_model()
    learn(model, LINES)
    before = saved(model)
    predictions = predict(model, LINES)
    empty = next(batches("rows.vw")).slice(0, 0)
    assert len(model.learn(empty)) == len(model.predict(empty)) == 0
    assert saved(model) == before
    assert predict(load_model("model").model, LINES).tolist() == predictions.tolist()


@pytest.mark.parametrize("row", ["1 |user u3 |ad price:5\n", "0 |user new |ad price:2000\n"])
def test_a_progressive_prediction_is_what_predict_gave(new_model, row):
    model = new_model()
    learn(model, LINES)
    assert predict(model, [row]).tolist() == learn(model, [row]).tolist()


def test_an_unseen_feature_adds_nothing(new_model):
    model = new_model()
    learn(model, LINES)
    assert predict(model, ["|user u3 |new x:1e30 y\n"]).tolist() == predict(model, ["|user u3\n"]).tolist()
