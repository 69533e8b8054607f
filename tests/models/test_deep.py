"""`--model deep`: its arithmetic against NumPy and finite differences, and what it learns."""

import numpy as np
import pandas as pd
import pytest

from streamlearn.models.deep import head
from streamlearn.models.deep.network import MEAN, MINIBATCH, WEIGHTS, Network
from streamlearn.models.deep.steps import descend, initial_gates
from streamlearn.models.scratch import Scratch
from streamlearn.native.kernel import kernel
from streamlearn.pipeline.storage import load
from tests.support import OPTIMIZED, blocks_of, learned_content, process, real_data, write

# More inputs than a band of a product has terms.
SIZES = np.array([140, 64, 32, 32])


@kernel
def differentiate(network):
    network.propagate(np.int64(WEIGHTS), np.int64(MINIBATCH))
    network.backpropagate()


@kernel
def take_step(network, gates, step):
    descend(network, gates, step)


def outputs(weights, inputs):
    layers = np.split(weights, np.cumsum(SIZES[:-1] * SIZES[1:]))
    units = inputs
    for layer, size in zip(layers[:2], SIZES[1:3], strict=True):
        units = np.maximum(units @ layer.reshape(-1, size), 0)
        units[:, -1] = 1
    return units @ layers[2].reshape(-1, SIZES[3])


@pytest.fixture
def network():
    state = np.zeros((4, (SIZES[:-1] * SIZES[1:]).sum()), np.float32)
    state[WEIGHTS] = np.random.default_rng(0).normal(0, 0.2, state.shape[1])
    return Network.of(state, SIZES, Scratch())


def test_outputs_match_numpy_and_gradients_match_finite_differences(network):
    rng, weights = np.random.default_rng(1), network.state[WEIGHTS].astype(float)
    inputs, slopes = rng.normal(size=(MINIBATCH, SIZES[0])), rng.normal(size=(MINIBATCH, SIZES[3]))
    network.units[: inputs.size], network.deltas[-slopes.size :] = inputs.ravel(), slopes.ravel()
    differentiate(network)
    np.testing.assert_allclose(network.units[-slopes.size :], outputs(weights, inputs).ravel(), atol=1e-4)
    for at in [*rng.choice(len(weights), 300), *network.layer_starts[1:] - 1]:
        nudge = np.eye(1, len(weights), at)[0] * 1e-7
        difference = ((outputs(weights + nudge, inputs) - outputs(weights - nudge, inputs)) * slopes).sum() / 2e-7
        assert network.gradient[at] == pytest.approx(difference, abs=2e-3)


def test_steps_match_adamw(network):
    rng, gates, weights = np.random.default_rng(1), initial_gates(SIZES[0]), network.state[WEIGHTS].astype(float)
    gates[3] = 0.25
    gate_of_weight = np.append(gates[: SIZES[0]].repeat(SIZES[1]), np.ones(len(weights) - SIZES[0] * SIZES[1]))
    moment = squares = mean = 0
    for step in range(1, 20):
        network.gradient[:] = gradient = rng.normal(size=len(weights)) + 1
        take_step(network, gates, float(step))
        moment, squares = 0.9 * moment + 0.1 * gradient, 0.999 * squares + 0.001 * gradient**2
        direction = moment / (1 - 0.9**step) / np.sqrt(squares / (1 - 0.999**step))
        weights -= 0.003 / np.sqrt(1 + step / 3000) * (0.1 * weights + gate_of_weight * direction)
        mean += min(8 / step, 1) * (weights - mean)
    assert np.quantile(abs(network.state[[WEIGHTS, MEAN]] - [weights, mean]), 0.99) < 1e-5


def ring_rows(count, seed=0):
    """The label says whether three numbers lie near a sphere, which no sum of single columns or pairs can tell."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-1, 1, (count, 4)).round(3), columns=["a", "b", "c", "idle"])
    frame["distance"] = abs(np.linalg.norm(frame[["a", "b", "c"]], axis=1) - 0.9)
    return frame.assign(label=(frame.distance < 0.15).astype(int), shell=np.digitize(frame.distance, [0.1, 0.3]))


def saved(frame, name, label="label"):
    if name.endswith(".csv"):
        return write(name, frame[[label, "a", "b", "c", "idle"]].to_csv(index=False))
    return write(name, [f"{getattr(row, label)} |n a:{row.a} b:{row.b} c:{row.c}\n" for row in frame.itertuples()])


def held_out_loss(train, test, *options):
    result = process("train", train, "--validate", test, *options, "--json", env=OPTIMIZED)
    assert result.code == 0, result.err
    return result.json.get("validation_rmse") or result.json["validation_log_loss"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "label", "loss"),
    [
        ("csv", "label", "logistic"),
        ("vw", "label", "logistic"),
        ("csv", "distance", "squared"),
        ("csv", "shell", "softmax"),
    ],
)
def test_it_learns_what_a_linear_model_cannot(ending, label, loss):
    files = [saved(ring_rows(count, count), f"{count}.{ending}", label) for count in (8000, 2000)]
    options = ["--loss", loss, *["--label", label] * (ending == "csv")]
    assert held_out_loss(*files, *options, "--model", "deep") < 0.5 * held_out_loss(*files, *options)


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_it_does_no_harm_on_noise(loss):
    rng = np.random.default_rng(0)
    frame = ring_rows(12_000).assign(label=rng.integers(2, size=12_000))
    files, options = (saved(frame[:4000], "a.csv"), saved(frame[4000:], "b.csv")), ("--label", "label", "--loss", loss)
    assert held_out_loss(*files, *options, "--model", "deep") < 1.003 * held_out_loss(*files, *options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "prototype"),
    [
        ("adult", 0.2654),
        ("amazon", 0.1607),
        ("electricity", 0.4605),
        ("hotels", 0.4848),
        ("weather", 0.3370),
        ("california", 50_120),
        ("diamonds", 557),
    ],
)
def test_real_tables(name, prototype):
    """The limit allows for the rounding of another processor, which is like another seed."""
    files = (real_data(f"tables/{name}/{split}.parquet") for split in ("train", "test"))
    loss = "squared" if prototype > 1 else "logistic"
    assert held_out_loss(*files, "--label", "label", "--loss", loss, "--model", "deep") < 1.02 * prototype


@pytest.fixture
def short_replay(monkeypatch):
    """The ring of kept rows wraps around, and replay ends, within a thousand rows."""
    monkeypatch.setattr(head, "_KEPT_BYTES", 24_000)
    monkeypatch.setattr(head, "_LAST_FIT_ROWS", 256)
    monkeypatch.setattr(head, "_HIDDEN_FOR_FEW", (32, 32))
    monkeypatch.setattr("streamlearn.models.deep.model._RUN_FLOATS", 2000)


@pytest.mark.parametrize("cut", [300, 767, 768, 900])
def test_a_break_changes_nothing_during_replay_or_after(cli, short_replay, cut):
    frame, options = ring_rows(1100), ("--label", "label", "--model", "deep", "-b", 12)
    cli("train", saved(frame, "all.csv"), *options, "-f", "whole")
    with blocks_of(700):
        cli("train", saved(frame[:cut], "first.csv"), *options, "--threads", 3, "-f", "parts")
    cli("train", saved(frame[cut:], "rest.csv"), "-i", "parts", "-f", "parts")
    assert learned_content("parts") == learned_content("whole")
    assert len(load("whole").model.arrays()["head.figures"]) == 1100 % MINIBATCH


def test_copies_of_a_network_are_averaged_and_their_tallies_added(cli, short_replay):
    frame = ring_rows(1408)
    cli("train", saved(frame[:1024], "base.csv"), "--label", "label", "--model", "deep", "-b", 14, "-f", "base")
    for name, rows in {"one": frame[1024:1152], "two": frame[1152:], "all": frame[1024:]}.items():
        cli("train", saved(rows, "rows.csv"), "-i", "base", "-f", name)
    base, one, two, whole = (load(name).model.arrays() for name in ("base", "one", "two", "all"))
    changes = load("base").model.changes(load("base").model.settings)
    assert changes.can_merge(base)
    merged = changes.merged(changes.band(base, 0, 0), [changes.since(base, each) for each in (one, two)])
    merged = changes.applied(base, merged)
    np.testing.assert_allclose(merged["head.state"], (one["head.state"] + 2 * two["head.state"]) / 3, atol=1e-5)
    np.testing.assert_array_equal(merged["tallies"][:, 0], whole["tallies"][:, 0])
    assert merged["tally_totals"][0] == 1408


def test_what_it_cannot_do_is_refused(cli):
    wide = write("wide.csv", [",".join(f"c{at}" for at in range(2002)), "\n", "1," * 2001, "1\n"])
    assert "at most 2,000 columns" in cli("train", wide, "--label", "c0", "--model", "deep", code=2).err
    rows = saved(ring_rows(10), "rows.csv"), "--label", "label", "--model", "deep"
    assert "tunes itself" in cli("train", *rows, "-l", 0.1, code=2).err
    cli("train", *rows, "--names", "-f", "model")
    assert "has a network" in cli("model", "export", "model", code=1).err
    assert "factor_8" in cli("model", "export", "model", "--column", "a").out
