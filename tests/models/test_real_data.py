"""Default settings on public data, against the test log loss of VW 9.11.9's defaults."""

import gzip
import itertools
import re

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


@pytest.mark.parametrize(("data", "limit"), [(criteo, 0.5061), (rare_clicks, 0.0426), (sms, 0.0701), (a9a, 0.3256)])
def test_defaults(cli, data, limit):
    test = data("test")
    cli("train", write("train.vw", data("train")), "-f", "model")
    assert log_loss(labels_of(test), cli("predict", write("test.vw", test), "-i", "model").numbers) < limit
