"""What users expect of training, on awkward data too."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import click_lines, labels_of, log_loss, write

LINES = click_lines(5000)
TEST = click_lines(2000, seed=1)


def scores(cli, train, test, *options):
    cli("train", write("train.vw", train), "-f", "model", *options)
    return cli("predict", write("test.vw", test), "-i", "model").numbers


def test_label_conventions_give_the_same_model(cli):
    cli("train", write("a.vw", LINES), "-f", "a")
    cli("train", write("b.vw", ["-1" + line[1:] if line[0] == "0" else line for line in LINES]), "-f", "b")
    assert Path("a").read_bytes() == Path("b").read_bytes()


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
    assert log_loss(labels_of(TEST), scores(cli, LINES, TEST)) < min(fixed) + 0.005 < max(fixed) - 0.02


def test_the_race_follows_a_rate_below_its_starting_range(cli):
    rng = np.random.default_rng(0)
    noise = [f"{rng.integers(2)} |a " + " ".join(map(str, rng.integers(30, size=15))) + "\n" for _ in range(30_000)]
    summary = cli("train", write("noise.vw", noise)).err
    assert float(summary.split("learning rate ")[1].split()[0]) < 0.25 / 16**0.5


def test_resuming_is_exact_across_the_end_of_the_race(cli):
    part = write("part.vw", LINES * 12)
    cli("train", part, part, part, part, "-f", "whole")
    cli("train", part, "-f", "resumed")
    for _ in range(3):
        cli("train", part, "-i", "resumed", "-f", "resumed")
    assert Path("whole").read_bytes() == Path("resumed").read_bytes()


@pytest.mark.parametrize(("repeats", "tolerance"), [(1, 0.015), (200, 0.005)])
@pytest.mark.parametrize("order", [1, -1])
def test_aggregated_rows(cli, repeats, tolerance, order):
    rows = ["1 3 |a x\n", "0 97 |a x\n"][::order] * repeats
    assert scores(cli, rows, ["|a x\n"])[0] == pytest.approx(0.03, abs=tolerance)


def test_aggregated_cases_are_told_apart(cli):
    rows = ["1 3 |a x\n", "0 97 |a x\n", "1 30 |a y\n", "0 70 |a y\n"] * 200
    assert scores(cli, rows, ["|a x\n", "|a y\n"]) == pytest.approx([0.03, 0.3], rel=0.1)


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
    assert scores(cli, rows, ["|a v:1\n", "|a v:-1\n"]) == pytest.approx([0.8, 0.2], abs=0.03)


def test_a_rare_feature_seen_small_cannot_swamp_a_score(cli):
    small, huge = scores(cli, [*LINES, "1 |a rare:0.01\n"], ["|a rare:0.01\n", "|a rare:5000\n"])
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
