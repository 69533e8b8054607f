"""What users expect of training, on awkward data too."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from streamlearn.native.kernel import kernel
from streamlearn.optimizers.rounding import add, dither_of
from streamlearn.settings.lists import OPTIMIZERS
from tests.support import click_lines, labels_of, learned_content, log_loss, write

LINES = click_lines(5000)
TEST = click_lines(2000, seed=1)


def scores(cli, train, test, *options):
    cli("train", write("train.vw", train), "-f", "model", *options)
    return cli("predict", write("test.vw", test), "-i", "model").numbers


def test_label_conventions_give_the_same_model(cli):
    cli("train", write("a.vw", LINES), "-f", "a")
    cli("train", write("b.vw", ["-1" + line[1:] if line[0] == "0" else line for line in LINES]), "-f", "b")
    assert learned_content("a") == learned_content("b")


@pytest.mark.parametrize("size", ["1e-30", "1e30"])
@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
def test_a_values_scale_changes_nothing(cli, size, optimizer):
    def rows(value):
        return [f"1 |a x:{value}\n", f"0 |a y:{value}\n"] * 100

    plain = scores(cli, rows(1), rows(1)[:2], "--optimizer", optimizer)
    assert plain[0] > 0.95 > 0.05 > plain[1]
    assert scores(cli, rows(size), rows(size)[:2], "--optimizer", optimizer).tolist() == plain.tolist()


def test_learning_goes_on_after_extreme_values(cli):
    extremes = ["1 |ad price:1e-30 z:1e-45\n", "0 |ad price:1e30 z:3e38\n", "1 |ad price:-1e30\n"]
    clean = log_loss(labels_of(TEST), scores(cli, LINES, TEST, "-q", "aa"))
    assert log_loss(labels_of(TEST), scores(cli, extremes + LINES, TEST, "-q", "aa")) < clean + 0.02


def test_the_default_rate_is_near_the_best_fixed_one(cli):
    fixed = [log_loss(labels_of(TEST), scores(cli, LINES, TEST, "-l", 2.0**power)) for power in range(-5, 4)]
    assert (
        log_loss(labels_of(TEST), scores(cli, LINES, TEST, "--optimizer", "adagrad"))
        < min(fixed) + 0.005
        < max(fixed) - 0.02
    )


def test_the_race_follows_a_rate_below_its_starting_range(cli):
    rng = np.random.default_rng(0)
    noise = [f"{rng.integers(2)} |a " + " ".join(map(str, rng.integers(30, size=15))) + "\n" for _ in range(30_000)]
    summary = cli("train", write("noise.vw", noise), "--optimizer", "adagrad").err
    assert float(summary.split("learning rate ")[1].split()[0]) < 0.25 / 16**0.5


def test_resuming_is_exact_across_the_end_of_the_race(cli):
    part = write("part.vw", LINES * 12)
    cli("train", part, part, part, part, "--optimizer", "adagrad", "-f", "whole")
    cli("train", part, "--optimizer", "adagrad", "-f", "resumed")
    for _ in range(3):
        cli("train", part, "-i", "resumed", "-f", "resumed", "--relearn")
    assert learned_content("whole") == learned_content("resumed")


@pytest.mark.parametrize(("repeats", "tolerance"), [(1, 0.025), (200, 0.005)])
@pytest.mark.parametrize("order", [1, -1])
def test_aggregated_rows(cli, repeats, tolerance, order):
    rows = ["1 3 |a x\n", "0 97 |a x\n"][::order] * repeats
    assert scores(cli, rows, ["|a x\n"])[0] == pytest.approx(0.03, abs=tolerance)


def test_aggregated_cases_are_told_apart(cli):
    rows = ["1 3 |a x\n", "0 97 |a x\n", "1 30 |a y\n", "0 70 |a y\n"] * 200
    assert scores(cli, rows, ["|a x\n", "|a y\n"]) == pytest.approx([0.03, 0.3], rel=0.15)


@pytest.mark.parametrize("weight", ["1e-30", "1e30"])
def test_weights_of_any_size_learn(cli, weight):
    weighted = [f"{line[0]} {weight}{line[1:]}" for line in LINES]
    assert np.isfinite(scores(cli, weighted, TEST)).all()
    assert np.corrcoef(scores(cli, weighted, TEST), scores(cli, LINES, TEST))[0, 1] > 0.7


@pytest.mark.parametrize(
    "outlier", ["1 |a v:1e30\n", "1 |a v:1e-30\n", "0 1 -1e9 |a v:1\n", "1 |a" + " w" * 3000 + "\n"]
)
@pytest.mark.parametrize("place", [0, 500])
def test_one_outlier_does_no_lasting_harm(cli, outlier, place):
    rows = [f"{int(n % 5 > 0) ^ n % 2} |a v:{1 - 2 * (n % 2)}\n" for n in range(5000)]
    rows[place:place] = [outlier]
    assert scores(cli, rows, ["|a v:1\n", "|a v:-1\n"]) == pytest.approx([0.8, 0.2], abs=0.035)


def test_under_gradient_descent_a_rare_feature_seen_small_cannot_swamp_a_score(cli):
    small, huge = scores(
        cli, [*LINES, "1 |a rare:0.01\n"], ["|a rare:0.01\n", "|a rare:5000\n"], "--optimizer", "adagrad"
    )
    assert small == huge


def test_progressive_loss_is_weighted(cli):
    weights = np.arange(len(LINES)) % 4
    path = write("rows.vw", [f"{line[0]} {weight}{line[1:]}" for line, weight in zip(LINES, weights, strict=True)])
    summary = cli("train", path, "-p", "scores", "--json").json
    repeated = np.repeat(labels_of(LINES), weights), np.repeat(np.loadtxt("scores", usecols=0), weights)
    assert summary["log_loss"] == pytest.approx(log_loss(*repeated), abs=1e-5)
    assert (summary["rows"], summary["learned"]) == (5000, 3750)


def test_an_initial_score_adds_to_the_logit(cli):
    plain, raised = scores(cli, LINES, ["0 |user u1\n", "0 1 1.5 |user u1\n"])
    assert np.log(raised / (1 - raised)) - np.log(plain / (1 - plain)) == pytest.approx(1.5, abs=1e-4)


def test_rare_clicks_are_calibrated(cli):
    train, test = click_lines(30_000, bias=-5.5), click_lines(30_000, seed=1, bias=-5.5)
    assert scores(cli, train, test).mean() == pytest.approx(labels_of(train).mean(), rel=0.15)


@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
def test_an_absurd_rate_stops_with_its_cause(cli, optimizer):
    error = cli("train", write("rows.vw", LINES), "-l", 1e9, "--optimizer", optimizer, "-f", "model", code=1).err
    assert "diverged" in error
    assert "lower -l" in error
    assert not Path("model").exists()


def test_a_poor_rate_is_refused(cli):
    assert "-l may be too high" in cli("train", write("rows.vw", LINES), "-l", 100, "--quiet", code=1).err


def test_a_model_too_large_is_refused_before_reading(cli, monkeypatch):
    monkeypatch.setattr("streamlearn.models.memory.usable_bytes", lambda: 2**33)
    assert "needs 68,719,476,736 bytes" in cli("train", write("bad.vw", "oops"), "-b", 32, code=1).err


def test_a_few_heavy_rows_do_not_drag_the_model(cli):
    """Both sites have a click rate of 20%, and the file ends on 2,000 clicks."""
    rows = [
        f"{y} {n} |a site={site} hour={hour}\n" for hour in range(50) for site in "ab" for y, n in ((0, 80), (1, 20))
    ]
    assert scores(cli, [*rows, "0 8000 |a site=a\n", "1 2000 |a site=a\n"], ["|a site=a\n"])[0] < 0.6


@pytest.mark.parametrize("spread", [0, 1])
def test_without_a_constant_the_weights_carry_a_large_mean(cli, spread):
    rows = [f"{1000 + spread * (row % 3 - 1)} |a x\n" for row in range(1500)]
    assert scores(cli, rows, rows[:1], "--loss", "squared", "--noconstant") == pytest.approx([1000], abs=1)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_first_click_is_no_shock(cli, optimizer):
    rng = np.random.default_rng(1)
    rows = [
        f"{int(row == 8)} |f " + " ".join(f"c{at}={rng.integers(2)}" for at in range(30)) + "\n" for row in range(29)
    ]
    assert cli("train", write("rows.vw", rows), "--optimizer", optimizer, "-p", "-").numbers[9:].mean() < 0.25


@pytest.mark.parametrize(
    ("optimizer", "place"), [*itertools.product(["bayes", "adagrad", "sgd"], [0, 1, 1000]), ("bayes", 2000)]
)
def test_a_row_of_totals_does_no_lasting_harm(cli, optimizer, place):
    rng = np.random.default_rng(0)
    regions = rng.integers(4, size=2000)
    sales = 100 + 50 * regions + rng.normal(0, 9, 2000)
    rows = [f"{y:.2f} | r{region}\n" for y, region in zip(sales, regions, strict=True)]
    rows.insert(place, f"{sales.sum():.2f} | total\n")
    found = scores(cli, rows, ["| r0\n", "| r3\n"], "--loss", "squared", "--optimizer", optimizer)
    assert found == pytest.approx([100, 250], abs=10)


def test_the_first_of_large_labels_does_not_swamp_the_progressive_loss(cli):
    labels = 1e6 + np.random.default_rng(0).normal(size=2000)
    result = cli(
        "train", write("rows.vw", [f"{y:.3f} | x\n" for y in labels]), "--loss", "squared", "--json", "--quiet"
    )
    assert result.json["rmse"] == pytest.approx(labels.std(), rel=0.05)
    assert not result.err


def test_steps_below_the_last_place_of_a_float32_add_up():
    @kernel
    def add_often(sums, times):
        for row in range(times):
            sums[0] = add(sums[0], np.float32(1e-9), dither_of(row))

    sums = np.ones(1, np.float32)
    add_often(sums, 10**7)
    assert sums[0] == pytest.approx(1.01, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "-l 0.05"])
def test_rare_clicks_in_a_long_stream_are_not_overstated(cli, options):
    """A step for a row without a click is then below what a float32 weight can hold."""
    rng, rows = np.random.default_rng(0), 20_000_000
    is_a = rng.random(rows) < 0.9
    clicks = rng.random(rows) < np.where(is_a, 1e-4, 1e-2)
    text = np.tile(np.frombuffer(b"0 | a\n", np.uint8), (rows, 1))
    text[:, 0] += clicks
    text[:, 4] += ~is_a
    cli("train", write("rows.vw", text.tobytes()), *options.split(), "-f", "model")
    assert cli("predict", write("a.vw", "| a\n"), "-i", "model").numbers[0] == pytest.approx(1e-4, rel=0.2)
