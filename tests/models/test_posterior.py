"""The default learner: its arithmetic against a plain reference, and what it promises of awkward data."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.support import blocks_of, click_lines, learned_content, log_loss, write

LINES = click_lines(3000)


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


def reference(values, groups, labels):
    """docs/optimizers.md's update for logistic loss, in float64. `values` is rows x features, within -1..1."""
    precision, evidence, trace = np.zeros((3, values.shape[1]))
    count = groups.max() + 1
    prior, memory = np.ones(count), np.full(count, 160_000.0)
    prior_slope, memory_slope, load, prior_squares, memory_squares = np.zeros((5, count))
    for row, (x, y) in enumerate(zip(values, labels, strict=True)):
        usual = 0.5 * max(np.count_nonzero(values[:row]) / max(row, 1), 1)
        strength = usual * prior[groups]
        variance = 1 / (precision + strength)
        weight = evidence * variance
        positives = labels[:row].sum()
        p = sigmoid(np.log((positives + 0.5) / (row - positives + 0.5)) + weight @ x)
        yield p
        h = max(p * (1 - p), 0.1 * abs(y - p))
        damping = 1 / (1 + 0.33 * h * (variance @ x**2))
        step, gain = damping * (y - p) * x, damping * h * x**2
        prior_slope += np.bincount(groups, (y - p) * x * weight * strength * variance)
        memory_slope += np.bincount(groups, (y - p) * x * trace)
        load += np.bincount(groups, x**2)
        trace = trace * (1 - np.minimum(gain * variance, 1)) + step * precision * variance**2
        kept = 1 - 0.5 * gain / (precision + gain + 5)
        evidence, precision = (evidence + step + gain * weight) * kept, (precision + gain) * kept
        excess = np.maximum(precision - memory[groups], 0) * (x != 0)
        evidence, precision = evidence - excess * weight, precision - excess
        if row % 16 == 15:
            prior_squares += prior_slope**2
            weakest = np.maximum(load / (16 * 20 * usual), 1e-3)
            prior = np.clip(prior * np.exp(-prior_slope / np.sqrt(prior_squares + 0.02)), weakest, 1e3)
            memory_squares += (memory_slope**2 - memory_squares) * max(16 / (row + 1), 0.01)
            memory = np.clip(memory * np.exp(0.01 - 0.1 * memory_slope / np.sqrt(memory_squares + 1e-20)), 20, 160_000)
            prior_slope[:] = memory_slope[:] = load[:] = 0


def test_the_kernel_matches_the_reference(cli):
    """The weights swap their signs often enough for a memory to shorten."""
    rng, rows = np.random.default_rng(0), 6000
    values = rng.choice([0, 0, 1, -0.5, 0.25], (rows, 21))
    values[0] = values[:, -1] = 1
    groups = np.repeat([0, 1, 2], [4, 16, 1])
    signs = np.where(np.arange(rows) // 600 % 2, -1, 1)
    labels = rng.random(rows) < sigmoid(3 * signs * values[:, :4].sum(axis=1) + values[:, 4] - 1)
    lines = []
    for label, row in zip(labels, values, strict=True):
        features = [f"f{at}:{value * 8}" for at, value in enumerate(row[:-1])]
        lines.append(f"{int(label)} |a {' '.join(features[:4])} |b {' '.join(features[4:])}\n")
    found = cli("train", write("rows.vw", lines), "-p", "-", "-f", "model").numbers
    np.testing.assert_allclose(found, list(reference(values, groups, labels)), atol=2e-4)
    assert group_facts(cli)["namespace a"]["memory"] < 2000


def group_facts(cli):
    groups = cli("model", "info", "model", "--json").json["groups"]
    return {each["name"].rpartition(" ")[0] if "namespace" in each["name"] else each["name"]: each for each in groups}


def table_scores(cli, frame, new, *options):
    frame.to_csv("rows.csv", index=False)
    result = cli("train", "rows.csv", "--label", "y", *options, "-f", "model")
    assert "warning" not in result.err.replace("warning: the column 'x' gives the label away", "")
    pd.DataFrame(new).assign(unused=0).to_csv("new.csv", index=False)
    return cli("predict", "new.csv", "-i", "model").numbers


def line_through(x, slope=2.0, noise=1.0):
    return pd.DataFrame({"x": x, "y": slope * x + np.random.default_rng(1).normal(0, noise, len(x))})


def test_each_column_gets_the_prior_that_it_deserves(cli):
    rng = np.random.default_rng(0)
    ids = rng.integers(300, size=(20_000, 2))
    frame = pd.DataFrame({"telling": ids[:, 0], "noise": ids[:, 1]}).map("v{}".format)
    frame["y"] = rng.random(20_000) < sigmoid(rng.normal(0, 1.5, 300)[ids[:, 0]])
    table_scores(cli, frame, frame[:1], "--names")
    facts = group_facts(cli)
    assert facts["telling: categories"]["prior_deviation"] == pytest.approx(1.5, rel=0.6)
    assert facts["noise: categories"]["prior_deviation"] < 0.2
    assert "telling: categories" in cli("model", "info", "model").out


@pytest.mark.parametrize("padding", [0, 60], ids=["every row tunes", "one in eight does"])
def test_it_follows_a_swap_of_good_and_bad_ads_without_a_warning(cli, padding):
    rng, rows = np.random.default_rng(0), 200_000
    ads = rng.integers(20, size=rows)
    rates = np.where((ads % 2 == 0) ^ (np.arange(rows) >= rows - 30_000), 0.3, 0.05)
    more = " |p " + " ".join(map(str, range(padding)))
    lines = [f"{int(click)} |a ad{ad}{more}\n" for click, ad in zip(rng.random(rows) < rates, ads, strict=True)]
    assert not cli("train", write("rows.vw", lines), "-f", "model", "--quiet").err
    found = cli("predict", write("new.vw", [f"|a ad{ad}{more}\n" for ad in range(20)]), "-i", "model").numbers
    assert (found[::2].mean(), found[1::2].mean()) == pytest.approx((0.05, 0.3), abs=0.04)


def test_a_narrow_column_is_learned(cli):
    x = np.random.default_rng(0).uniform(1000, 1020, 5000)
    for options in ([], ["--numeric", "x"]):
        found = table_scores(cli, line_through(x), {"x": [1003.1, 1017.1]}, "--loss", "squared", *options)
        assert found == pytest.approx([2006.2, 2034.2], abs=1.5)


@pytest.mark.parametrize("step", [1, 0.1], ids=["whole", "fractions"])
def test_a_number_beyond_those_seen_scores_as_the_nearest(cli, step):
    x = np.random.default_rng(0).permutation(np.tile(np.arange(50, 200, step), 20)[:3000]).round(1)
    new = {"x": [x.min(), 3, -1e9, x.max(), 300, 1e30 + 0.5]}
    found = table_scores(cli, line_through(x), new, "--loss", "squared")
    assert found.tolist() == [found[0]] * 3 + [found[3]] * 3
    assert found[[0, 3]] == pytest.approx([100, 400], abs=20)
    numbers = cli("model", "info", "model", "--json").json["numbers"]
    assert [numbers["x"]["lowest"], numbers["x"]["highest"]] == pytest.approx([x.min(), x.max()])
    extended = table_scores(cli, line_through(x), {"x": [300, -100]}, "--loss", "squared", "--numeric", "x")
    assert extended == pytest.approx([600, -200], abs=5)


@pytest.mark.parametrize("options", [[], ["--numeric", "x"]])
def test_a_missing_cell_is_neither_zero_nor_the_mean(cli, options):
    frame = line_through(np.random.default_rng(0).integers(-3, 4, 4000).astype(float))
    frame.loc[::5, ["x", "y"]] = np.nan, 20
    found = table_scores(cli, frame, {"x": [np.nan, 0, 2]}, "--loss", "squared", *options)
    assert found == pytest.approx([20, 0, 4], abs=0.4)


@pytest.mark.parametrize(("sentinel", "every"), [(999_999_999, 50), (-999, 5), (1e30, 10_000)])
def test_a_sentinel_leaves_a_numeric_column_its_slope(cli, sentinel, every):
    frame = line_through(np.random.default_rng(0).normal(40, 5, 5000))
    frame.loc[::every, ["x", "y"]] = sentinel, 70
    found = table_scores(cli, frame, {"x": [30, 50, sentinel]}, "--loss", "squared", "--numeric", "x")
    assert found[:2] == pytest.approx([60, 100], abs=1)
    assert found[2] == pytest.approx(70, abs=1 if every < 100 else 15)


def test_a_numeric_column_that_rises_in_steps_is_no_sentinel(cli):
    frame = line_through(np.repeat(np.arange(5.0), 6000), slope=10)
    frame["y"] += np.random.default_rng(0).normal(0, 20, len(frame))
    found = table_scores(cli, frame, {"x": [4, 5]}, "--loss", "squared", "--numeric", "x")
    assert found[0] == pytest.approx(40, abs=3)
    assert found[1] > found[0]


def test_on_lines_a_value_is_not_clipped(cli):
    x = np.random.default_rng(0).uniform(-1, 1, 2000)
    cli(
        "train",
        write("rows.vw", [f"{3 * each:.4f} | x:{each:.4f}\n" for each in x]),
        "--loss",
        "squared",
        "-f",
        "model",
    )
    found = cli("predict", write("new.vw", "| x:1000\n| x x\n| x:2\n"), "-i", "model").numbers
    assert found == pytest.approx([3000, 6, 6], rel=0.01)


@pytest.mark.parametrize("place", [0, 1, 1500, 3000])
def test_one_huge_weight_does_little_harm(cli, place):
    write("test.vw", click_lines(3000, seed=1))
    losses = []
    for lines in (LINES, [*LINES[:place], "1 1e38 |user u1 |ad a1 price:20\n", *LINES[place:]]):
        cli("train", write("rows.vw", lines), "-f", "model")
        losses.append(cli("evaluate", "test.vw", "-i", "model", "--json").json["log_loss"])
    assert losses[1] < losses[0] + 0.01


def test_class_weights_give_the_weighted_rates(cli):
    rng = np.random.default_rng(0)
    clicks = rng.permutation(np.arange(100_000) < 100)
    signs = rng.random(100_000) < np.where(clicks, 0.8, 0.1)
    rows = [f"{'1 1000' if click else '0'} | f{int(sign)}\n" for click, sign in zip(clicks, signs, strict=True)]
    cli("train", write("rows.vw", rows), "-f", "model")
    found = cli("predict", write("new.vw", "| f0\n| f1\n"), "-i", "model").numbers
    assert found == pytest.approx([0.2 / 1.1, 0.8 / 0.9], abs=0.08)


def test_initial_scores_and_sampled_negatives_leave_it_calibrated(cli):
    rng = np.random.default_rng(0)
    initials, ads = rng.normal(size=60_000), rng.integers(2, size=60_000)
    clicks = rng.random(60_000) < sigmoid(initials + np.where(ads, -1, -3))
    rows = [f"{int(y)} 1 {start:.3f} | a{ad}\n" for y, start, ad in zip(clicks, initials, ads, strict=True)]
    cli("train", write("rows.vw", rows), "--negative-rate", 0.2, "-f", "model")
    found = cli("predict", write("new.vw", "| a0\n| a1\n"), "-i", "model").numbers
    assert found == pytest.approx(sigmoid(np.array([-3, -1])), rel=0.12)


def test_more_passes_add_no_certainty(cli):
    deviations = []
    for passes in (1, 10):
        cli("train", write("rows.vw", LINES), "--passes", passes, "--holdout-off", "-f", "model")
        deviations.append(pd.read_csv(io.StringIO(cli("model", "export", "model").out))["deviation"])
    np.testing.assert_allclose(*deviations, rtol=1e-3)


def test_uncertainty_is_that_of_a_mean_and_is_highest_for_a_new_ad(cli):
    rng = np.random.default_rng(0)
    ads = rng.permutation(np.repeat(np.arange(200), [1000, 25] * 100))
    labels = rng.normal(0, 5, 200)[ads] + rng.normal(0, 2, len(ads))
    rows = [f"{y:.3f} |a ad{ad}\n" for y, ad in zip(labels, ads, strict=True)]
    cli("train", write("rows.vw", rows), "--loss", "squared", "-f", "model")
    write("new.vw", "'common |a ad0\n'rare |a ad1\noops\n|a new\n")
    lines = [
        line.split()
        for line in cli("predict", "new.vw", "-i", "model", "--uncertainty", "--skip-bad", 1).out.splitlines()
    ]
    assert [line[2:] for line in lines] == [["common"], ["rare"], [], []]
    common, rare, skipped, new = (float(line[1]) for line in lines)
    assert (common, rare) == pytest.approx((2 / 1000**0.5, 2 / 25**0.5), rel=0.6)
    assert np.isnan(skipped) and new > 5 * rare
    cli("predict", "new.vw", "-i", "model", "--uncertainty", "--skip-bad", 1, "-p", "out.csv")
    assert pd.read_csv("out.csv")["uncertainty"][0] == pytest.approx(common, rel=1e-4)


def test_uncertainty_is_refused_where_there_is_none(cli):
    cli("train", write("rows.vw", LINES[:50]), "-l", 0.5, "-f", "model")
    assert "--optimizer bayes" in cli("predict", "rows.vw", "-i", "model", "--uncertainty", code=2).err


def test_top_is_not_led_by_a_value_seen_twice(cli):
    rng = np.random.default_rng(0)
    rows = [f"{rng.normal() + row % 2:.3f} |a side{row % 2} |b id{row}\n" for row in range(2000)]
    rows[700:700] = ["9 |a twice\n"] * 2
    cli("train", write("rows.vw", rows), "--loss", "squared", "--names", "-f", "model")
    leaders = cli("model", "top", "model", "--json").json["features"]
    assert {each["name"] for each in leaders[:2]} == {"a^side0", "a^side1"}
    assert max(leaders, key=lambda each: each["weight"])["name"] == "a^twice"


def test_a_merge_adds_the_evidence_of_models_that_grew_apart_and_no_other(cli):
    def deviation(model):
        return pd.read_csv(io.StringIO(cli("model", "export", model).out))["deviation"].median()

    for at in range(4):
        cli("train", write("rows.vw", click_lines(5000, seed=at)), "-f", f"m{at}")
    cli("model", "merge", "m0", "m1", "m2", "m3", "-f", "apart")
    cli("model", "merge", "m0", "m0", "m0", "m0", "-f", "same")
    assert deviation("apart") / deviation("m0") == pytest.approx(0.5, abs=0.08)
    assert deviation("same") == pytest.approx(deviation("m0"))


@pytest.mark.parametrize(
    ("options", "optimizer"),
    [
        ("", "bayes"),
        ("-l 1", "adagrad"),
        ("--l1 0", "adagrad"),
        ("--l2 1e-6", "adagrad"),
        ("--batch-size 2", "adagrad"),
    ],
)
def test_an_option_of_gradient_descent_chooses_adagrad(cli, options, optimizer):
    cli("train", write("rows.vw", LINES[:50]), *options.split(), "-f", "model")
    settings = cli("model", "info", "model", "--json").json["settings"]
    assert (settings["optimizer"], settings["bits"]) == (optimizer, 22)
    assert "only for --optimizer" in cli("train", "rows.vw", "--optimizer", "bayes", "-l", 1, code=2).err


@pytest.mark.parametrize("options", ["", "--model fm", "--model ffm --optimizer adagrad"])
def test_a_table_that_starts_sparse_ends_as_one_that_never_was(cli, monkeypatch, options):
    rows = write("rows.vw", [f"{line[:-1]} |id {row}a {row}b\n" for row, line in enumerate(LINES)])
    with blocks_of(10_000):
        cli("train", rows, *options.split(), "-f", "sparse")
        monkeypatch.setattr("streamlearn.models.gradient.weights._LEAST_SPARSE_BITS", 33)
        cli("train", rows, *options.split(), "-f", "dense")
    assert learned_content("sparse") == learned_content("dense")


def test_resuming_is_exact_where_the_tuning_thins_out(cli):
    part = write("part.vw", [f"{line[:-1]} |p {' '.join(map(str, range(1000)))}\n" for line in LINES[:2999]])
    cli("train", part, part, part, part, "-f", "whole")
    cli("train", part, "-f", "resumed")
    for _ in range(3):
        cli("train", part, "-i", "resumed", "-f", "resumed", "--relearn")
    assert learned_content("whole") == learned_content("resumed")


def test_crosses_of_heavy_tailed_counts_do_no_harm(cli):
    rng = np.random.default_rng(0)
    ids, counts, labels = rng.integers(3000, size=9000), rng.lognormal(0, 4, 9000), rng.random(9000) < 0.3
    write("rows.vw", [f"{int(y)} |c id{c} |i n:{n:.4g}\n" for y, c, n in zip(labels, ids, counts, strict=True)])
    assert cli("train", "rows.vw", "-q", "ci", "--json").json["log_loss"] < 1.05 * log_loss(labels, labels.mean())
