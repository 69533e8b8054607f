import itertools

import numpy as np
import pytest
from scipy.special import expit, logit

from streamlearn.features.layout import Layout
from streamlearn.models.gradient.model import GradientModel
from streamlearn.models.scratch import Scratch
from streamlearn.settings.input import Features, Schema
from streamlearn.settings.learning import Learning
from tests.support import batches, labels_of, log_loss, write

ROW = "1 | 10:0.5 11:-1 |a 20:0.25 |b 30 31:0.7 32:-0.4\n"
SHAPES = [("fm", 1), ("fm", 8), ("fm", 13), ("ffm", 2), ("ffm", 4), ("ffm", 6)]


class Planted:
    """A model with random parameters for ROW's features, and its score as an explicit sum over pairs."""

    def __init__(self, kind, factors, rate):
        self.settings = Learning(
            model=kind, factors=factors, learning_rate=rate, factor_l2=0.0, optimizer="sgd", power_t=0
        ).complete()
        layout = Layout(Schema().complete(), Features(noconstant=True))
        [self.batch] = batches(write("row.vw", ROW), noconstant=True)
        self.x, self.kind, self.k = self.batch.values[:6].astype(float), kind, factors
        model = GradientModel(self.settings, layout)
        model.learn(self.batch, Scratch())
        self.arrays, rng = model.arrays(), np.random.default_rng(0)
        self.order = self.arrays["indices"].searchsorted(self.batch.hashes[:6] % 2**self.settings.bits)
        self.fields = self.arrays["fields"].tolist() if kind == "ffm" else []
        self.arrays["buckets"][:] = np.column_stack([np.ones(6), rng.normal(size=6) / 3])
        self.arrays["factors"][:] = (self.arrays["factors"] != 0) * rng.normal(size=self.arrays["factors"].shape) / 3
        self.model = GradientModel(self.settings, layout)
        self.model.restore(self.arrays)

    def parameters(self, arrays):
        return np.column_stack([arrays["buckets"][:, 1], arrays["factors"]])[self.order].astype(float)

    def score(self, parameters):
        def vector(of, towards):
            start = self.fields.index(self.batch.namespaces[towards]) * (self.k + -self.k % 4) if self.fields else 0
            return parameters[of, 1 + start : 1 + start + self.k]

        pairs = itertools.combinations(range(6), 2)
        return parameters[:, 0] @ self.x + sum(vector(i, j) @ vector(j, i) * self.x[i] * self.x[j] for i, j in pairs)


@pytest.mark.parametrize(("kind", "factors"), SHAPES)
def test_the_score_is_the_sum_over_pairs(kind, factors):
    planted = Planted(kind, factors, 0.01)
    assert np.count_nonzero(planted.arrays["factors"][0]) == factors * (3 if kind == "ffm" else 1)
    expected = planted.score(planted.parameters(planted.arrays))
    assert logit(planted.model.predict(planted.batch, Scratch())[0]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("kind", "factors"), SHAPES)
def test_gradients_match_finite_differences(kind, factors):
    planted = Planted(kind, factors, 0.01)
    before = planted.parameters(planted.arrays)
    planted.model.learn(planted.batch, Scratch())
    step = before - planted.parameters(planted.model.arrays())
    slopes = np.zeros_like(before)
    for at in np.ndindex(before.shape):
        nudge = np.zeros_like(before)
        nudge[at] = 1e-6
        slopes[at] = (
            np.log(expit(planted.score(before - nudge))) - np.log(expit(planted.score(before + nudge)))
        ) / 2e-6
    if kind == "ffm":
        # As the docs say: each gradient for another field also gets half the sum of them all.
        for feature, namespace in enumerate(planted.batch.namespaces[:6].tolist()):
            by_field = slopes[feature, 1 : 1 + 3 * (factors + -factors % 4)].reshape(3, -1)
            others = np.array(planted.fields) != namespace
            by_field[others] += by_field[others].sum(axis=0) / 2
    factor_rate = 0.01 * planted.model._learner.weights._factors.tuning.rate
    np.testing.assert_allclose(step[:, 0] / 0.01, slopes[:, 0], atol=1e-4)
    np.testing.assert_allclose(step[:, 1:] / factor_rate, slopes[:, 1:], atol=1e-4)


def interacting_lines(count, seed):
    """Only the pair of user and ad says anything about the label."""
    world, rng = np.random.default_rng(7), np.random.default_rng(seed)
    users, ads = rng.integers(20, size=(2, count))
    labels = rng.random(count) < expit(2 * (world.normal(size=(20, 2))[users] * world.normal(size=(20, 2))[ads]).sum(1))
    numbers = zip(rng.integers(50_000, 150_000, count), rng.integers(18, 80, count), strict=True)
    return [
        f"{int(y)} |user u{u} |ad a{a} |n price:{p} age:{age}\n"
        for y, u, a, (p, age) in zip(labels, users, ads, numbers, strict=True)
    ]


@pytest.mark.parametrize("kind", ["fm", "ffm"])
def test_defaults_learn_pairs_beside_unscaled_numbers(cli, kind):
    train, test = write("train.vw", interacting_lines(60_000, 0)), interacting_lines(3000, 1)
    losses = []
    for model in ("linear", kind):
        cli("train", train, "--model", model, "-f", "model")
        losses.append(log_loss(labels_of(test), cli("predict", write("test.vw", test), "-i", "model").numbers))
    assert losses[1] < losses[0] - 0.15


@pytest.mark.slow
def test_ratings_over_many_passes(cli):
    rng = np.random.default_rng(0)
    users, items = rng.integers(300, size=(2, 35_000))
    taste = (rng.normal(size=(300, 4))[users] * rng.normal(size=(300, 4))[items]).sum(1) * 0.3
    ratings = np.clip((3.5 + rng.normal(size=300)[items] * 0.4 + taste + rng.normal(size=35_000) * 0.7).round(), 1, 5)
    rows = [f"{user},{item},{rating}\n" for user, item, rating in zip(users, items, ratings, strict=True)]
    train, test = (
        write(name, ["user,item,rating\n", *part]) for name, part in (("a.csv", rows[5000:]), ("b.csv", rows[:5000]))
    )
    options = ["--label", "rating", "--loss", "squared", "--passes", 60, "--shuffle", "--validate", test, "--json"]
    linear, fm = (cli("train", train, *options, "--model", model).json["validation_rmse"] for model in ("linear", "fm"))
    assert fm < linear - 0.07


def test_a_seed_repeats(cli):
    path = write("rows.vw", interacting_lines(200, 0))
    first, again, other = (cli("train", path, "--model", "fm", "--seed", seed, "-p", "-").out for seed in (1, 1, 2))
    assert first == again != other


def test_factors_too_large_are_refused_before_reading(cli):
    error = cli("train", write("bad.vw", "oops"), "--model", "fm", "-b", 32, "--factors", 64, code=1).err
    assert f"needs {2**32 * (16 + 64 * 8):,} bytes" in error


def test_too_many_fields_are_refused(cli):
    path = write("rows.vw", "1 " + "".join(f"|n{number} x " for number in range(300)))
    assert "limit of 256 fields" in cli("train", path, "--model", "ffm", "-b", 4, code=1).err
