"""Naive Bayes against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from sklearn.preprocessing import StandardScaler

from streamlearn.pipeline.storage import load
from tests.models.classifier_support import measurements, predictions, saved
from tests.models.dense_data import predicted
from tests.support import real_data, write

NUMBERS = ["x0", "x1", "x2"]


def word_lines(counts, labels, weights):
    """A word's number is its index. Half of a count above 1 is a repeat of the word."""
    return [
        f"{label} {weight} | "
        + " ".join(f"{word}:{part}" for word in np.flatnonzero(row) for part in (1, row[word] - 1))
        + "\n"
        for row, label, weight in zip(counts, labels, weights, strict=True)
    ]


@pytest.mark.parametrize(("kind", "reference"), [("multinomial", MultinomialNB), ("bernoulli", BernoulliNB)])
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ([], {}),
        (["--alpha", 0.1, "--priors", "b=2,a=1,c=5"], {"alpha": 0.1, "class_prior": [1 / 8, 2 / 8, 5 / 8]}),
        (["--priors", "uniform", "-b", 24], {"fit_prior": False}),
    ],
)
def test_counts(cli, kind, reference, options, settings):
    rows, rng = measurements(60), np.random.default_rng(0)
    counts, new = rng.poisson(0.5, (60, 30)), rng.poisson(0.5, (20, 33))
    cli("nb", write("t.vw", word_lines(counts, rows.y, rows.w)), "--kind", kind, *options, "-f", "model")
    expected = reference(**settings).fit(counts, rows.y, rows.w).predict_proba(new[:, :30])
    np.testing.assert_allclose(predictions("model", write("new.vw", word_lines(new, "a" * 20, [1] * 20))), expected)


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli", "gaussian"])
def test_thousands_of_features_in_a_row(cli, kind):
    counts = np.random.default_rng(0).poisson(2, (6, 4000))
    cli("nb", write("t.vw", word_lines(counts, "abcabc", [1] * 6)), "--kind", kind, "-f", "model")
    np.testing.assert_allclose(predictions("model", "t.vw"), np.eye(3)[[0, 1, 2] * 2], atol=1e-6)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_gaussian(cli, offset):
    rows, new = measurements(100), measurements(30, seed=1)
    paths = [saved(frame.assign(x1=frame.x1 + offset), name) for frame, name in ((rows, "t.csv"), (new, "new.csv"))]
    cli("nb", paths[0], "--label", "y", "--weight", "w", "--kind", "gaussian", "-f", "model")
    expected = GaussianNB().fit(rows[NUMBERS], rows.y, rows.w).predict_proba(new[NUMBERS])
    np.testing.assert_allclose(predictions("model", paths[1]), expected, atol=1e-8)


@pytest.mark.parametrize("kind", ["gaussian", "mixed"])
@pytest.mark.parametrize("smoothing", [1e-9, 0.5])
def test_each_column_is_smoothed_by_its_own_variance(cli, kind, smoothing):
    """On standardized columns, scikit-learn's largest variance is each column's own."""
    rows = measurements(100)
    rows[NUMBERS] *= [1e9, 1, 1e-6]
    options = ["--label", "y", "--drop", "w", "--kind", kind, "--var-smoothing", smoothing]
    assert "warning" not in cli("nb", saved(rows, "t.csv"), *options, "-f", "model").err
    scaled = StandardScaler().fit_transform(rows[NUMBERS])
    expected = GaussianNB(var_smoothing=smoothing).fit(scaled, rows.y).predict_proba(scaled)
    np.testing.assert_allclose(predicted(cli, "model", "t.csv", "--probabilities"), expected, atol=1e-8)


def test_missing_numbers_are_left_out(cli):
    rows, new = measurements(100), measurements(30, seed=1)
    gapped = rows.assign(x0=rows.x0.mask(rows.index % 3 == 0))
    cli("nb", saved(gapped, "t.csv"), "--label", "y", "--drop", "w", "--kind", "gaussian", "-f", "model")
    expected = GaussianNB().fit(rows[NUMBERS[1:]], rows.y).predict_proba(new[NUMBERS[1:]])
    np.testing.assert_allclose(predictions("model", saved(new.assign(x0=None), "new.csv")), expected, atol=1e-7)
    exported = pd.DataFrame(load("model").model.parameters()).set_index("name")
    np.testing.assert_allclose(exported.loc["x0", ["mean_a", "mean_b", "mean_c"]], gapped.groupby("y").x0.mean())


def test_mixed_columns_and_their_export(cli):
    rows, rng = measurements(100), np.random.default_rng(0)
    codes, counts = rng.integers([2, 5], size=(100, 2)), rng.poisson(1, (100, 4))
    notes = [" ".join(np.repeat(["ab", "cd", "ef", "gh"], row)) for row in counts]
    table = rows.drop(columns="w").assign(color=np.array(["red", "blue"])[codes[:, 0]], shop=codes[:, 1], note=notes)
    options = ["--label", "y", "--categorical", "shop", "--text", "note", "--kind", "mixed"]
    cli("nb", saved(table, "t.csv"), *options, "-f", "model")
    parts = [
        (GaussianNB(), rows[NUMBERS]),
        (CategoricalNB(fit_prior=False), codes),
        (MultinomialNB(fit_prior=False), counts),
    ]
    expected = softmax(sum(part.fit(x, rows.y).predict_joint_log_proba(x) for part, x in parts), axis=1)
    np.testing.assert_allclose(predictions("model", "t.csv"), expected)

    exported = pd.DataFrame(load("model").model.parameters())
    weights, means, variances = (exported[[f"{part}_{y}" for y in "abc"]] for part in ("weight", "mean", "variance"))
    scores = weights.iloc[0].to_numpy().copy()
    for index, value in cli("features", "t.csv", "-i", "model", "--json").rows[0]["features"]:
        scores += value * weights[exported["index"] == index].to_numpy()[0]
    for name in NUMBERS:
        mean, variance = (part[exported.name == name].to_numpy()[0] for part in (means, variances))
        scores -= ((rows[name][0] - mean) ** 2 / variance + np.log(variance)) / 2
    np.testing.assert_allclose(softmax(scores), expected[0])


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("", 1, "t.vw, line 2: the value -2 is negative"),
        ("--kind bernoulli --priors a=1", 1, "t.vw, line 2: --priors gives no share for the class 'b'"),
        ("--kind bernoulli --priors a=1,b=1,c=1", 0, "warning: --priors names the class 'c'"),
        ("--kind bernoulli --positive c", 1, "no label in t.vw is 'c'"),
        ("--priors a=1,b=nan", 2, "not 'b=nan'"),
        ("--kind gaussian --alpha 2", 2, "--alpha is for --kind multinomial"),
        ("--kind mixed", 2, "is for tables"),
        ("--alpha 0", 2, "--alpha"),
    ],
)
def test_what_is_refused_or_doubted(cli, options, code, message):
    assert message in cli("nb", write("t.vw", "a |n x:1e9\nb |n y:-2\n"), *options.split(), code=code).err


def test_sms(cli):
    lines = real_data("sms/messages.tsv").read_text().splitlines(keepends=True)
    cli("nb", write("t.tsv", lines[:4000]), "--no-header", "--label", 1, "--text", 2, "-b", 22, "-f", "model")
    found = cli("predict", write("new.tsv", lines[4000:]), "-i", "model", "--threshold", 0.5).out.split()
    assert np.mean(np.array(found) == [line.split("\t")[0] for line in lines[4000:]]) >= 0.98
