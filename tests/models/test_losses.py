"""Counts, amounts, quantiles, margins and rates: what each loss recovers, and its figures beside scikit-learn's."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streamlearn as sl
from tests.support import click_lines, labels_of, real_data, write

MEANS = np.array([0.5, 2, 5, 10, 40])


def amounts(kind, count=40_000, seed=0):
    """Each row's group, and a label with that group's mean."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(len(MEANS), size=count)
    if kind == "counts":
        return groups, rng.poisson(MEANS[groups]).astype(float)
    spend = rng.gamma(2, MEANS[groups] / 2).round(4)
    return groups, spend if kind == "spend" else (spend * (rng.random(count) < 0.3) / 0.3).round(4)


def written(name, groups, labels):
    return write(name, [f"{label} |g {group}x\n" for group, label in zip(groups, labels, strict=True)])


def by_group(cli):
    return cli("predict", written("groups.vw", range(len(MEANS)), MEANS), "-i", "m").numbers


@pytest.mark.parametrize(
    ("loss", "kind", "learner", "error"),
    [("poisson", "counts", "bayes", 0.1), ("tweedie", "revenue", "bayes", 0.1), ("poisson", "counts", "adagrad", 0.2)],
)
def test_each_groups_mean_is_recovered(cli, loss, kind, learner, error):
    cli("train", written("rows.vw", *amounts(kind)), "--loss", loss, "--optimizer", learner, "-f", "m")
    assert by_group(cli) == pytest.approx(MEANS, rel=error)


@pytest.mark.parametrize("tau", [0.1, 0.5, 0.9])
def test_each_groups_quantile_is_recovered(cli, tau):
    groups, labels = amounts("spend")
    labels += 10
    cli("train", written("rows.vw", groups, labels), "--loss", "quantile", "--quantile-tau", tau, "-f", "m")
    assert by_group(cli) == pytest.approx([np.quantile(labels[groups == each], tau) for each in range(5)], rel=0.1)


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "quantile"])
def test_the_labels_unit_does_not_matter(cli, loss):
    groups, labels = amounts("revenue", 3000)
    found = []
    for unit in (1, 2**20):
        cli("train", written("rows.vw", groups, labels * unit), "--loss", loss, "-f", "m")
        found.append(by_group(cli) / unit)
    assert found[1] == pytest.approx(found[0], rel=0.05, abs=0.05)


@pytest.mark.parametrize(
    ("options", "key", "figure", "relative", "shape"),
    [
        (["poisson"], "poisson_deviance", metrics.mean_tweedie_deviance, metrics.d2_tweedie_score, {"power": 1}),
        (
            ["tweedie", "--tweedie-power", 1.3],
            "tweedie_deviance",
            metrics.mean_tweedie_deviance,
            metrics.d2_tweedie_score,
            {"power": 1.3},
        ),
        (
            ["quantile", "--quantile-tau", 0.8],
            "pinball_loss",
            metrics.mean_pinball_loss,
            metrics.d2_pinball_score,
            {"alpha": 0.8},
        ),
    ],
)
def test_figures_equal_scikit_learns(cli, options, key, figure, relative, shape):
    cli("train", written("rows.vw", *amounts("revenue", 2000)), "--loss", *options, "-f", "m")
    groups, labels = amounts("revenue", 3000, seed=1)
    test = written("test.vw", groups, labels)
    cli("predict", test, "-i", "m", "-p", "p.parquet")
    predictions = pd.read_parquet("p.parquet")["prediction"]
    for source in (["-i", "m"], ["--predictions", "p.parquet", "--loss", *options]):
        found = cli("evaluate", test, *source, "--json").json
        assert found[key] == pytest.approx(figure(labels, predictions, **shape), rel=1e-6)
        assert found["d2"] == pytest.approx(relative(labels, predictions, **shape), abs=1e-3)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_negative_amount_is_refused(cli, loss):
    error = cli("train", write("rows.vw", ["2 | a\n", "-1 | a\n"]), "--loss", loss, code=1).err
    assert "line 2" in error and "0 or more" in error


def test_hinge_separates_and_has_scikit_learns_figure(cli):
    cli("train", write("rows.vw", click_lines(5000, bias=0)), "--loss", "hinge", "-f", "m")
    lines = click_lines(2000, seed=1, bias=0)
    scores, labels = cli("predict", write("test.vw", lines), "-i", "m").numbers, labels_of(lines)
    found = cli("evaluate", "test.vw", "-i", "m", "--json").json
    assert found["hinge_loss"] == pytest.approx(metrics.hinge_loss(labels, scores), rel=1e-5)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(labels, scores), abs=1e-4)
    assert found["accuracy"] > max(labels.mean(), 1 - labels.mean()) and found["log_loss"] is None
    assert "numbers" in cli("predict", "test.vw", "-i", "m", "--probabilities", code=2).err


def test_estimators_take_the_losses():
    groups, labels = amounts("counts", 5000)
    X = np.eye(5)[groups]
    assert sl.GradientRegressor(loss="poisson").fit(X, labels).predict(np.eye(5)) == pytest.approx(MEANS, rel=0.15)
    machine = sl.GradientClassifier(loss="hinge").fit(X, np.where(groups > 2, "big", "small"))
    assert (machine.decision_function(np.eye(5)) > 0).tolist() == [True, True, True, False, False]
    assert machine.predict(np.eye(5)[[0, 4]]).tolist() == ["small", "big"] and not hasattr(machine, "predict_proba")


def test_a_rate_is_judged_as_the_rows_that_it_stands_for(cli):
    rng = np.random.default_rng(0)
    ads = rng.integers(4, size=2000)
    rates = np.array([0.02, 0.1, 0.3, 0.6])
    clicks = rng.binomial(50, rates[ads])
    write("rates.vw", [f"{count / 50} 50 |ad a{ad}\n" for ad, count in zip(ads, clicks, strict=True)])
    cli("train", "rates.vw", "-f", "m")
    predictions = cli("predict", "rates.vw", "-i", "m").numbers
    assert predictions == pytest.approx(rates[ads], rel=0.1)
    whole, weights = (np.repeat([1, 0], 2000), np.tile(predictions, 2)), np.append(clicks, 50 - clicks)
    found = cli("evaluate", "rates.vw", "-i", "m", "--json").json
    assert found["rows"] == 2000
    assert found["log_loss"] == pytest.approx(metrics.log_loss(*whole, sample_weight=weights), rel=1e-5)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(*whole, sample_weight=weights), abs=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_a_class_weight_is_a_weight_on_its_rows(cli, loss):
    lines = click_lines(1000)
    weighted = [line.replace(" ", " 4 ", 1) if line[0] == "1" else line for line in lines]
    cli("train", write("rows.vw", lines), "--loss", loss, "--class-weight", "1:4", "-f", "m")
    cli("train", write("weighted.vw", weighted), "--loss", loss, "-f", "expected")
    assert cli("predict", "rows.vw", "-i", "m").out == cli("predict", "rows.vw", "-i", "expected").out


@pytest.mark.parametrize("options", [["--class-weight", "spam:2"], ["--class-weight", "1"], ["--quantile-tau", "0.5"]])
def test_options_that_fit_no_label_or_loss_are_refused(cli, options):
    assert options[0] in cli("train", write("rows.vw", click_lines(10)), *options, code=2).err


def test_a_poor_fixed_rate_draws_both_figures(cli):
    path = real_data("criteo") / "train.vw.gz"
    tuned = cli("train", path, "--optimizer", "adagrad", "--json")
    assert "warning" not in tuned.err
    fixed = cli("train", path, "-l", 0.5, "--json")
    assert fixed.json["log_loss"] > 1.05 * tuned.json["log_loss"]
    assert re.search(r"-l 0.5 gives a log loss of 0\.[56]\d+, and the self-tuned rate 0\.[45]", fixed.err)
    assert "warning" not in cli("train", path, "-l", 0.05).err
