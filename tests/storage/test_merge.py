"""`model merge` and `model verify` on gradient models."""

from pathlib import Path

import numpy as np
import pytest

from streamlearn.pipeline.model_file import read_model_file, write_model_file
from tests.support import ROOT, click_lines, labels_of, log_loss, write

LINES = click_lines(1200)


def trained(cli, name, lines, *options):
    cli("train", write(f"{name}.vw", lines), "-b", 12, *options, "-f", name)
    return name


def exported(cli, model):
    header, *rows = (line.replace('"', "").split(",") for line in cli("model", "export", model).out.splitlines())
    return {int(row[1]): dict(zip(header[2:], map(float, row[2:]), strict=True)) for row in rows}


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--optimizer sgd --l2 0.01",
        "--optimizer ftrl --l1 0.1",
        "--model fm --loss squared",
        "--model ffm --factors 3 --loss softmax --optimizer momentum --batch-size 7",
    ],
)
def test_a_model_merged_with_itself_predicts_and_learns_as_it_did(cli, options):
    trained(cli, "one", LINES[:700], *options.split())
    cli("model", "merge", "one", "one", "-f", "twice")
    write("more.vw", LINES[700:735])
    for model in ("one", "twice"):
        cli("train", "more.vw", "-i", model, "-f", f"{model}.later")
    for ending, tolerance in (("", 1e-3), (".later", 2e-2)):
        shown = ["--probabilities"] * ("squared" not in options)
        one, twice = (
            [
                float(line.split()[0].split(":")[-1])
                for line in cli("predict", "more.vw", "-i", name + ending, *shown).out.splitlines()
            ]
            for name in ("one", "twice")
        )
        np.testing.assert_allclose(twice, one, atol=tolerance)


def test_the_merged_model_beats_its_parts(cli):
    parts = [trained(cli, f"part{at}", LINES[at::4]) for at in range(4)]
    assert cli("model", "merge", *parts, "-f", "merged", "--json").json == {"models": 4, "rows": 1200}
    held_out = click_lines(3000, seed=1)
    write("test.vw", held_out)
    losses = [
        log_loss(labels_of(held_out), cli("predict", "test.vw", "-i", name).numbers) for name in ["merged", *parts]
    ]
    assert losses[0] < min(losses[1:])


def test_a_bucket_is_the_mean_over_the_models_that_used_it(cli):
    first = exported(cli, trained(cli, "first", "1 | 1 2 4:10 5:1e-20\n0 | 9\n" * 30, "--optimizer", "adagrad"))
    second = exported(cli, trained(cli, "second", "1 | 1 3 4:20 5:1e20\n0 | 9\n" * 10, "--optimizer", "adagrad"))
    cli("model", "merge", "first", "second", "-f", "merged")
    merged = exported(cli, "merged")
    assert merged[1]["weight"] == pytest.approx(0.75 * first[1]["weight"] + 0.25 * second[1]["weight"])
    assert (merged[2], merged[3], merged[5]) == tuple(map(pytest.approx, (first[2], second[3], second[5])))
    slope = np.polynomial.polynomial.polyfit([10, 20], [first[4]["weight"], second[4]["weight"]], [1], w=[3**0.5, 1])[1]
    assert merged[4] == pytest.approx({"scale": 20, "weight": 20 * slope})
    squares = [read_model_file(name)[1]["buckets"][0, 2] for name in ("first", "second", "merged")]
    assert squares[2] == pytest.approx(0.75 * squares[0] + 0.25 * squares[1])


def test_the_labels_of_a_regression_are_pooled(cli):
    labels = np.random.default_rng(0).normal([[5], [500]], [[1], [30]], (2, 50))
    parts = [trained(cli, f"m{at}", [f"{y} |a x\n" for y in labels[at]], "--loss", "squared") for at in range(2)]
    cli("model", "merge", *parts, "-f", "merged")
    info = cli("model", "info", "merged", "--json").json
    assert (info["label_mean"], info["label_deviation"]) == pytest.approx((labels.mean(), labels.std()))


def test_fields_are_joined_whatever_their_order(cli):
    options = ["--model", "ffm", "--factors", 3, "--optimizer", "adagrad"]
    first = exported(cli, trained(cli, "first", ["1 |a x\n", *["1 |a x |b y\n0 |a z |b y\n"] * 9], *options))
    second = exported(cli, trained(cli, "second", ["1 |c u\n", *["1 |c u |a v\n0 |c w |a v\n"] * 9], *options))
    assert "factors" in cli("model", "merge", "first", "second", "-f", "merged").err
    merged = exported(cli, "merged")
    for ours, theirs in ((first, second), (second, first)):
        for index in ours.keys() - theirs.keys():
            assert len(merged[index]) == 2 + 3 * 3
            assert merged[index] == pytest.approx(dict.fromkeys(merged[index], 0) | ours[index])


def test_classes_are_joined_in_whatever_order_they_were_met(cli):
    for classes in ("ab", "abc", "ba"):
        trained(cli, classes, [f"{name} |f is{name}\n" for name in classes * 20], "--loss", "softmax")
    cli("model", "merge", "ba", "ab", "abc", "-f", "merged")
    assert cli("predict", "abc.vw", "-i", "merged").out.split()[:3] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("y,b,a\n1,u,v\n", "-b 13", "--bits"),
        ("y,a,c\n1,u,v\n", "", "column 'b'"),
        ("y,a,b\n1,u,v\n", "-q ab", "--inter"),
    ],
)
def test_other_settings_are_refused(cli, rows, options, cause):
    cli("train", write("first.tsv", "y\ta\tb\n1\tu\tv\n"), "--label", "y", "-f", "first")
    cli("train", write("second.csv", rows), "--label", "y", *options.split(), "-f", "second")
    assert cause in cli("model", "merge", "first", "second", "-f", "merged", code=2).err


@pytest.mark.parametrize("command", ["nb --names", "nb --kind mixed", "discriminant --kind qda", "knn", "pca"])
def test_the_model_commands_take_every_kind(cli, command):
    header, *rows = (ROOT / "data_samples" / "shapes.csv").read_text().splitlines(keepends=True)
    for name, part in (("all", rows), ("first", rows[:150]), ("rest", rows[150:])):
        cli(*command.split(), write(f"{name}.csv", [header, *part]), "--label", "shape", "--tag", "id", "-f", name)
    cli("model", "merge", "first", "rest", "-f", "merged")
    assert cli("predict", "all.csv", "-i", "merged").out == cli("predict", "all.csv", "-i", "all").out
    assert cli("model", "info", "merged", "--json").json["rows"] == len(rows)
    assert f"{len(rows)} rows" in cli("model", "verify", "merged").out
    assert "perimeter" in cli("model", "export", "merged").out
    assert "perimeter" in cli("model", "top", "merged", "-n", 999, code=None).out or command == "knn"
    assert "made them" in cli("model", "merge", "all", trained(cli, "other", LINES[:5]), "-f", "x", code=2).err


def test_damage_is_found_by_every_model_command(cli):
    write("cut", Path(trained(cli, "good", LINES[:5])).read_bytes()[:-1])
    for command in ("info cut", "top cut", "export cut", "merge good cut -f new"):
        result = cli("model", *command.split(), code=1)
        assert (result.out, "cut is damaged" in result.err, Path("new").exists()) == ("", True, False)
    header, arrays = read_model_file("good")
    del header["checksum"]
    write_model_file("nan", header, arrays | {"buckets": arrays["buckets"] * np.float32("nan")})
    result = cli("model", "verify", "cut", "good", "nan", code=1)
    assert result.out.startswith("good is sound")
    assert "cut is damaged" in result.err
    assert "nan has a good checksum" in result.err
    assert not cli("model", "verify", "good", "--quiet").out
