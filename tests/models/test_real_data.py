"""Default settings on public data, against the test loss of tuned AdaGrad, or of a float64 prototype of the learner."""

import gzip
import itertools
import re

import numpy as np
import pytest

from tests.support import labels_of, log_loss, real_data, write


def lines(name):
    with gzip.open(real_data(name), "rt") as file:
        return file.readlines()


def criteo(split):
    return lines(f"criteo/{split}.vw.gz")


def rare_clicks(split):
    clicks = itertools.count(1)
    return [line for line in criteo(split) if line.startswith("-1") or next(clicks) % 50 == 0]


def a9a(split):
    return [line.replace(" ", " | ", 1) for line in lines(f"a9a/{split}.libsvm.gz")]


def sms(split):
    rows = [line.split("\t", 1) for line in real_data("sms/messages.tsv").read_text().splitlines()]
    text = [f"{int(label == 'spam')} | {' '.join(re.findall('[a-z0-9]+', words.lower()))}\n" for label, words in rows]
    return text[:4000] if split == "train" else text[4000:]


@pytest.mark.parametrize(
    ("name", "options", "label", "limit"),
    [
        ("criteo/{}.tsv.gz", "--no-header --label 1", 0, 0.4853 * 1.01),
        ("avazu/{}.csv.gz", "--label click --tag id", 1, 0.3967 * 1.01),
    ],
)
def test_tables_with_only_the_label_named(cli, name, options, label, limit):
    cli("train", real_data(name.format("train")), *options.split(), "-f", "model")
    labels = [re.split("[,\t]", line)[label] for line in lines(name.format("test"))]
    predictions = cli("predict", real_data(name.format("test")), "-i", "model").numbers
    assert log_loss([int(text) for text in labels if text != "click"], predictions) <= limit


@pytest.mark.parametrize(
    ("name", "options", "rows"),
    [
        ("bank/bank.csv", "--label y", 4521),
        ("sms/messages.tsv", "--no-header --label 1 --positive spam --text 2", 5574),
        ("a9a/train.libsvm.gz", "", 32561),
    ],
)
def test_awkward_files_are_read_whole(cli, name, options, rows):
    summary = cli("train", real_data(name), *options.split(), "--json").json
    assert (summary["rows"], summary["learned"], summary["skipped"]) == (rows, rows, 0)


@pytest.mark.parametrize(("data", "limit"), [(criteo, 0.5026), (rare_clicks, 0.0416), (sms, 0.0470), (a9a, 0.3248)])
def test_defaults(cli, data, limit):
    test = data("test")
    cli("train", write("train.vw", data("train")), "-f", "model")
    assert log_loss(labels_of(test), cli("predict", write("test.vw", test), "-i", "model").numbers) < limit


@pytest.mark.parametrize(
    ("name", "prototype"),
    [
        ("adult", 0.2689),
        ("amazon", 0.1644),
        ("electricity", 0.4568),
        ("hotels", 0.5025),
        ("weather", 0.3615),
        ("california", 60_138),
        ("diamonds", 1045),
    ],
)
def test_real_tables(cli, name, prototype):
    loss, figure = ("squared", "rmse") if prototype > 1 else ("logistic", "log_loss")
    losses = []
    for model in ("linear", "fm"):
        cli(
            "train",
            real_data(f"tables/{name}/train.parquet"),
            "--label",
            "label",
            "--loss",
            loss,
            "--model",
            model,
            "-f",
            model,
        )
        losses.append(cli("evaluate", real_data(f"tables/{name}/test.parquet"), "-i", model, "--json").json[figure])
    assert losses[0] < 1.01 * prototype
    assert losses[1] < 1.01 * losses[0]


@pytest.mark.slow
def test_softmax_on_vowel(cli):
    options = "--label y --drop row.names --numeric x.* --loss softmax --passes 1000 -l 5 --holdout-off"
    cli("train", real_data("vowel/train.csv"), *options.split(), "-f", "model")
    for split, limit in (("train", 0.25), ("test", 0.54)):
        path = real_data(f"vowel/{split}.csv")
        labels = [line.split(",")[1] for line in path.read_text().splitlines()[1:]]
        assert np.mean(np.array(cli("predict", path, "-i", "model").out.split()) != labels) <= limit
