"""`model export`, held to a scorer that follows docs/models.md and uses nothing of ours."""

import csv
import io
import itertools
import json

import mmh3
import numpy as np
import pyarrow.parquet
import pytest

from tests.support import click_lines, write

LINES = click_lines(300)
LINES[20], LINES[200] = "1 2.5 0.3 'r20 |user u2\n", "0 'r200 |user u2 |late x:-3\n"
NEW = [*LINES[:40], LINES[200], "1 'r |user new u3 |ad price:1e3 a1 a2:1e7 |never x\n"]


def features_of(line):
    """Each as (hash, value, field)."""
    yield 11650396, 1, None
    for section in line.split("|")[1:]:
        namespace, *tokens = section.split()
        seed = mmh3.hash(namespace, 0, signed=False)
        for name, _, value in (token.partition(":") for token in tokens):
            field = seed & 0xFFFFFF00 | 0x100 | ord(namespace[0])
            yield mmh3.hash(name, seed, signed=False), float(value or 1), f"{field:08x}"


def score(rows, settings, line, c):
    def factors(row, field):
        prefix = f"factor_{field}_" if settings["model"] == "ffm" else "factor_"
        return [float(row.get(f"{prefix}{k + 1}", 0)) for k in range(settings["factors"] or 0)]

    salt = mmh3.hash(rows[-1 - c]["class"], signed=False) if settings["loss"] == "softmax" else 0
    is_bayes = settings["optimizer"] == "bayes"
    found = [
        (row, value / float(row["scale"]), field)
        for hashed, value, field in features_of(line)
        if (row := rows.get((hashed + salt) % 2 ** settings["bits"]))
    ]
    found = [(row, x * (abs(x) < 2**20) if is_bayes else np.clip(x, -1, 1), field) for row, x, field in found]
    initial = float([*line.split("'")[0].split(), 0, 0][2])
    linear = float(rows[-1 - c]["weight"]) + initial + sum(float(row["weight"]) * x for row, x, _ in found)
    pairs = itertools.combinations([(row, np.clip(x, -4, 4), field) for row, x, field in found if field], 2)
    return linear + sum(x * y * np.dot(factors(a, g), factors(b, f)) for (a, x, f), (b, y, g) in pairs)


@pytest.mark.parametrize(
    "options",
    [
        "-b 6",
        "--loss softmax",
        "--optimizer sgd --l2 0.01",
        "--optimizer ftrl --l1 0.1",
        "--model fm --factors 11 -b 12",
        "--model fm --loss squared -b 12",
        "--model fm --loss squared --optimizer adagrad -b 12",
        "--model ffm --factors 3 -b 12",
        "--model ffm --loss softmax --optimizer momentum --batch-size 7 -b 12",
    ],
)
def test_the_docs_are_enough_to_score_from_an_export(cli, options):
    cli("train", write("rows.vw", LINES), *options.split(), "--passes", 2, "-f", "model")
    settings = cli("model", "info", "model", "--json").json["settings"]
    rows = {int(row["index"]): row for row in csv.DictReader(io.StringIO(cli("model", "export", "model").out))}
    scores = np.array([[score(rows, settings, line, c) for c in range(-min(rows))] for line in NEW])
    if settings["loss"] == "softmax":
        cli("predict", write("new.vw", NEW), "-i", "model", "--probabilities", "-p", "p.parquet")
        predicted = pyarrow.parquet.read_table("p.parquet")[f"p_{rows[-1]['class']}"].to_numpy()
        expected = np.exp(scores[:, 0]) / np.exp(scores).sum(axis=1)
    else:
        predicted = cli("predict", write("new.vw", NEW), "-i", "model").numbers
        expected = scores[:, 0] if settings["loss"] == "squared" else 1 / (1 + np.exp(-scores[:, 0]))
    np.testing.assert_allclose(predicted, expected, atol=2e-6, rtol=1e-5)


def test_a_column_gives_a_row_for_each_of_its_values(cli):
    table = "y,=Site,other\n" + "1,a,x\n0,b,x\n1,b,z\n" * 5
    cli("train", write("rows.csv", table), "--label", "y", "--model", "fm", "-b", 12, "--names", "-f", "model")
    cli("model", "export", "model", "-o", "all.parquet")
    cli("model", "export", "model", "--column", "=SITE", "-o", "site.parquet")
    everything, site = map(pyarrow.parquet.read_table, ("all.parquet", "site.parquet"))
    by_name = {row["name"]: row for row in everything.to_pylist()}
    assert site.to_pylist() == [by_name["=site^b"], by_name["=site^a"]]
    assert json.loads(site.schema.metadata[b"streamlearn"])["settings"]["bits"] == 12
    assert '"\'=site^a"' in cli("model", "export", "model").out
    assert "did you mean 'other'" in cli("model", "export", "model", "--column", "othr", code=2).err
    assert "would overwrite" in cli("model", "export", "model", "-o", "model", code=2).err
    assert "No space left" in cli("model", "export", "model", "-o", "/dev/full", code=1).err
