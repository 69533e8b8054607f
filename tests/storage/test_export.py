"""`model export`, held to a scorer that follows docs/export.md and uses nothing of ours."""

import csv
import io
import json
import random
import re
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from tests.storage import port
from tests.support import DATA, click_lines, stored_case, write

LINES = [
    line.replace("\n", f" |url 7 s{row % 3} k:v{row % 2} :0.5 |text:2 w{row % 5} w{row % 4} w{row % 3} | d{row % 2}\n")
    for row, line in enumerate(click_lines(300))
]
LINES[20], LINES[200] = "1 2.5 0.3 'r20 |user u2\n", "0 'r200 |user u2 |late x:-3\n"
NEW = [*LINES[:25], "\n", LINES[200], "1 'r |user new u3 |ad price:1e3 a1 a2:1e7 a3:0 |never x |12 a |url:0 a k:v1\n"]

NUMBERS = [
    "0",
    "-0",
    "7",
    "+15",
    "16",
    "127.0",
    "1024",
    "-2.5",
    ".5",
    "1e-05",
    "1.5E3",
    "1700000123",
    "12%",
    "$1,234.50",
]
TIMES = [
    "2024-03-05",
    "2024/3/5 9:05 PM",
    "2024/3/5 9:050 PM",
    "20240305T0905Z",
    "5 Mar 2024",
    "March 5, 24 23:59:59.5 -05:30",
    "2024-02-31",
]
TEXTS = ["007", "12345678e9", "1" * 19, "t", "T", "False", "missing", "Zoe\u0308", "\uff11\uff12", "a b", "2024.1.5"]
AMOUNTS = ["($5)", "(5)", "(5.5)", "12.50\xa0\u20ac", "1 234", "1'234'567", "\u22123", "-\xa35", "1,234.5"]
MISSING = ["", "NA", "n/a", "\\N", " null "]
CELLS = {
    "any": NUMBERS + TIMES + TEXTS + AMOUNTS + MISSING,
    "age": NUMBERS,
    "bins": [*NUMBERS, "007", "true", "NA"],
    "id": ["7", "-7", "-0", "07", "7.0", "NA", "", "\\N", "Zoe\u0308"],
    "items": ["a,b", "['a', 7]", "{1;2}|c", "", "NA"],
    "note": ["One two, THREE_3!", "\xc9t\xe9 \u2014 \u0130z\U0001f600x two one", "NA", "x" * 300 + " y z"],
    "value": ["1", "2.5", "0", "3", "2", "-1", "1e0", "f", ""],
    "vector": ["[1, 0, 2.5]", "{NA 3}", "[]", "4"],
}
COLUMNS = "--label y --categorical id --split items --text note --numeric v* --bin bins"


def table_rows(count, seed):
    rng = random.Random(seed)
    return [{"y": rng.choice("01")} | {name: rng.choice(CELLS[name]) for name in CELLS} for _ in range(count)]


def write_table(name, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(rows)
    return write(name, text.getvalue())


def exported(cli, model, *options):
    """The info, the rows by index, and the test rows."""
    table = cli("model", "export", model, "--tests", "tests.jsonl", *options).out
    rows = {int(row["index"]): row for row in csv.DictReader(io.StringIO(table))}
    cases = list(map(json.loads, Path("tests.jsonl").read_text().splitlines()))
    return cli("model", "info", model, "--json").json, rows, cases


def check_cases(info, rows, cases):
    for case in cases:
        features = sorted((each.hash, each.value) for each in port.features_of(info, case["input"]))
        listed = sorted((each["hash"], each["value"]) for each in case["features"])
        assert [hashed for hashed, _ in features] == [hashed for hashed, _ in listed], case["input"]
        np.testing.assert_allclose([value for _, value in features], [value for _, value in listed], rtol=1e-6)
        place = info["classes"].index(case["class"]) if "class" in case else 0
        salt = port.murmur(case["class"], 0) if "class" in case else 0
        assert all(each["index"] == (each["hash"] + salt) % info["buckets"] for each in case["features"])
        scores, terms = port.scores_of(info, rows, case["input"]), [each["term"] for each in case["features"]]
        slack = 1e-5 * max([1, *map(abs, terms)])
        assert case["score"] == pytest.approx(scores[place], abs=slack)
        if "class" not in case:
            assert case["prediction"] == pytest.approx(port.predictions_of(info, scores)[0], abs=slack)
        elif slack < 1e-3:
            assert list(case["prediction"].values()) == pytest.approx(port.predictions_of(info, scores), abs=slack)


def check_model(cli, model, path, inputs):
    """The port agrees with `predict` on these inputs, and with the test rows of them and of made-up ones."""
    info, rows, cases = exported(cli, model, "--test-input", path)
    expected = [port.predictions_of(info, port.scores_of(info, rows, given))[0] for given in inputs]
    if "classes" in info:
        cli("predict", path, "-i", model, "--probabilities", "-p", "p.parquet")
        predicted = pyarrow.parquet.read_table("p.parquet")[f"p_{info['classes'][0]}"].to_numpy()
    else:
        predicted = cli("predict", path, "-i", model).numbers
    np.testing.assert_allclose(predicted, expected, atol=1e-5, rtol=1e-5)
    assert len(cases) == len(inputs)
    check_cases(info, rows, cases)
    check_cases(info, rows, exported(cli, model)[2][:20])


@pytest.mark.parametrize(
    "options",
    [
        "-b 6",
        "--loss softmax -q ua",
        "-b 10 -q :: --cubic uua --interactions a::: --ignore l",
        "-b 10 --cross user,ad --cross url,url --ignore-linear u --hash-seed 9 --noconstant",
        "-b 10 --ngram 2 --ngram t3 --skips 1 -q tt --bin ad --hash all --keep uat",
        "--optimizer sgd --l2 0.01 -q ua",
        "--optimizer ftrl --l1 0.1",
        "--model fm --factors 11 -b 12 --cross user,ad",
        "--model fm --loss squared -b 12",
        "--model fm --loss squared --optimizer adagrad -b 12",
        "--model ffm --factors 3 -b 12 --cross user,ad",
        "--model ffm --loss softmax --optimizer momentum --batch-size 7 -b 12",
    ],
)
def test_the_docs_are_enough_to_score_lines(cli, options):
    cli("train", write("rows.vw", LINES), *options.split(), "--passes", 2, "-f", "model")
    cli("model", "compact", "model", "-f", "small")
    for model in ("model", "small"):
        check_model(cli, model, write("new.vw", NEW), [line.rstrip() for line in NEW if line.strip()])


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("--names", 300),
        ("--loss squared", 20),
        ("--cross age,value --cross any,id,vector -q aa -q in --ngram 3 --skips 1 --hash-seed 3", 300),
        ("--optimizer adagrad --cross age,value -q aa --ignore-linear b --ngram 2", 300),
        ("--model fm --factors 3 -b 12 --cross age,id", 300),
        ("--model ffm --factors 3 -b 12", 300),
    ],
)
def test_the_docs_are_enough_to_score_tables(cli, options, count):
    learned, new = table_rows(count, 0), table_rows(60, 1)
    learned[-1]["value"] = new[0]["value"] = "999999"
    new[1]["age"], new[2]["age"], new[3]["bins"], new[4]["value"] = "1e+30", "-999", "-999", "50"
    cli("train", write_table("rows.csv", learned), *COLUMNS.split(), *options.split(), "-f", "model")
    cli("model", "compact", "model", "-f", "small")
    for model in ("model", "small"):
        check_model(cli, model, write_table("new.csv", new), new)


def mutated(rng):
    text = rng.choice(NUMBERS + TIMES * 2 + AMOUNTS + ["3/4/2024 7 am", "03.04.24", "2024-03-05 10:00 Europe/Oslo"])
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *"0159 .,-+/:Te%$)"]) + text[at + rng.randrange(2) :]
    is_unspecified = re.search(r"(?i)e[-+]?\d{3}|[ T]\d[:.](?!\d\d\D).*[ap]m", text)
    return mutated(rng) if is_unspecified else text


@pytest.mark.parametrize("options", ["", "--date-order mdy --thousands", "--date-order dmy --decimal ,"])
def test_the_patterns_read_odd_cells_as_the_tool_does(cli, options):
    rng = random.Random(options)
    cli(
        "train",
        write_table("rows.csv", [{"y": 1, "a": 1}, {"y": 0, "a": 2}]),
        "--label",
        "y",
        *options.split(),
        "-b",
        16,
        "-f",
        "model",
    )
    info, cells = cli("model", "info", "model", "--json").json, [mutated(rng) for _ in range(3000)]
    write_table("new.csv", [{"y": 1, "a": cell, "id": at} for at, cell in enumerate(cells)])
    read = cli("features", "new.csv", "-i", "model", "--tag", "id", "--skip-bad", len(cells), "--json").rows
    assert len(read) > len(cells) / 2
    differing = [
        (cells[int(row["tag"])], row["names"])
        for row in read
        if [each.hash % 2**16 for each in port.features_of(info, {"a": cells[int(row["tag"])]})]
        != [index for index, _ in row["features"]]
    ]
    assert not differing


@pytest.mark.parametrize("name", ["1/table", "1/crosses", "1/fm", "2/bayes-json"])
def test_stored_models_give_test_rows(cli, name):
    model = DATA / f"models/{name}.model"
    check_cases(*exported(cli, model, "--test-input", model.with_name(stored_case(model)["rows"])))
    check_cases(*exported(cli, model))


def test_made_up_lines_meet_weights_and_repeat(cli):
    cli("train", write("rows.vw", LINES), "-f", "model")
    cases = exported(cli, "model")[2]
    assert len({case["score"] for case in cases}) > 150
    assert cases == exported(cli, "model")[2]


def test_test_rows_replace_nothing_else(cli):
    cli("train", write("rows.vw", LINES), "-f", "model")
    export = ["model", "export", "model", "-o", "weights.csv"]
    assert "doesn't hold test rows" in cli(*export, "--tests", write("log.jsonl", '{"input": 1}\n'), code=2).err
    assert "would overwrite" in cli(*export, "--tests", "rows.vw", "--test-input", "rows.vw", code=2).err
    assert "needs --tests" in cli(*export, "--test-input", "rows.vw", code=2).err
    assert "line 1" in cli(*export, "--tests", "t.jsonl", "--test-input", write("bad.vw", "hello\n"), code=1).err
    assert "no rows" in cli(*export, "--tests", "t.jsonl", "--test-input", write("empty.vw", ""), code=1).err
    assert "linear, fm" in cli("model", "export", DATA / "models/2/lda.model", "--tests", "t.jsonl", code=2).err
    assert not Path("weights.csv").exists()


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
