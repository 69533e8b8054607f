import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamlearn.readers import shuffle, spool
from streamlearn.settings.lists import OPTIMIZERS
from tests.support import batches, click_lines, labels_of, learned_content, log_loss, process, write

LINES = click_lines(2000)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(spool, "_CHUNK_SIZE", 300)
    monkeypatch.setattr(shuffle, "_WINDOW_CHUNKS", 8)


def model_of(cli, *arguments):
    cli("train", *arguments, "-f", "model")
    return learned_content("model")


def test_passes_equal_repeated_input_also_from_a_pipe(cli):
    path, options = write("rows.vw", LINES), ["-q", "ua", "--optimizer", "adagrad", "--holdout-off"]
    cli("train", path, path, path, *options, "-f", "repeated")
    expected = model_of(cli, path, "--passes", 3, *options)
    assert learned_content("model", "profile.") == learned_content("repeated", "profile.")
    summary = process("train", "--passes", 3, *options, "-f", "piped", "--json", stdin="".join(LINES).encode()).json
    assert learned_content("piped") == expected
    assert (summary["rows"], summary["passes"]) == (2000, 3)
    assert summary["log_loss"] == pytest.approx(cli("train", path, *options, "--json").json["log_loss"])


def shuffled_rows(seed, number, **reading):
    with open("spool", "w+b") as file:
        rows = spool.Spool(file, "spool")
        for batch in batches(write("rows.vw", LINES), **reading):
            rows.add(batch)
        rows.flush()
        return [
            (
                int(batch.place(row).split()[-1]),
                batch.labels[row],
                batch.hashes[slice(*batch.offsets[row : row + 2])].tolist(),
            )
            for batch in shuffle.shuffled(rows, seed, number)
            for row in range(batch.rows)
        ]


def test_a_shuffle_is_a_repeatable_permutation():
    rows = shuffled_rows(0, 1)
    [batch] = batches("rows.vw")
    assert sorted(rows) == [
        (row + 1, batch.labels[row], batch.hashes[4 * row : 4 * row + 4].tolist()) for row in range(2000)
    ]
    assert rows == shuffled_rows(0, 1, block_bytes=500) != shuffled_rows(0, 2)
    assert rows != shuffled_rows(1, 1)


def test_shuffling_rescues_sorted_labels(cli):
    options = ["--validate", write("test.vw", click_lines(2000, seed=1)), "--json"]
    plain = cli("train", write("mixed.vw", LINES), *options).json
    shuffled = cli("train", write("sorted.vw", sorted(LINES)), "--shuffle", *options).json
    assert shuffled["validation_log_loss"] < plain["validation_log_loss"] + 0.02


def test_validation_stops_early_and_keeps_the_best_pass(cli):
    path, test = write("rows.vw", LINES[:200]), click_lines(2000, seed=1)
    result = cli(
        "train",
        path,
        "-q",
        "ua",
        "--optimizer",
        "adagrad",
        "--passes",
        99,
        "--validate",
        write("test.vw", test),
        "-f",
        "best",
        "--json",
    )
    best = result.json["best_pass"]
    assert result.json["passes"] == best + 5 == result.err.count("validation log loss") - 1
    assert model_of(
        cli, path, "-q", "ua", "--optimizer", "adagrad", "--passes", best, "--holdout-off"
    ) == learned_content("best")
    loss = log_loss(labels_of(test), cli("predict", "test.vw", "-i", "best").numbers)
    assert result.json["validation_log_loss"] == pytest.approx(loss, abs=1e-5)


def test_validation_without_labels_is_refused(cli):
    assert "no labelled rows" in cli("train", write("a.vw", LINES), "--validate", write("b.vw", "|a x"), code=1).err


class TestCache:
    @pytest.fixture(autouse=True)
    def cached(self, cli):
        cli("train", write("rows.vw", LINES), "--cache", "cache")

    def test_it_serves_other_bits_and_interactions(self, cli):
        options = ["rows.vw", "-b", 12, "-q", "ua", "-p", "-"]
        result = cli("train", *options, "--cache", "cache")
        assert "reading hashed rows from cache" in result.err
        assert result.out == cli("train", *options).out

    @pytest.mark.parametrize("options", ["--hash-seed 1", "--noconstant", "--bin ad", "--positive 0", "--loss softmax"])
    def test_other_options_rebuild_it(self, cli, options):
        expected = model_of(cli, "rows.vw", *options.split())
        for _ in range(2):
            assert model_of(cli, "rows.vw", "--cache", "cache", *options.split()) == expected

    def test_a_changed_file_with_the_same_size_and_date_rebuilds_it(self, cli):
        before = Path("rows.vw").stat()
        write("rows.vw", LINES[::-1])
        os.utime("rows.vw", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert model_of(cli, "rows.vw", "--cache", "cache") == model_of(cli, "rows.vw")

    def test_a_cut_one_is_rebuilt_and_a_damaged_one_refused(self, cli):
        write("cache", Path("cache").read_bytes()[:-9])
        assert model_of(cli, "rows.vw", "--cache", "cache") == model_of(cli, "rows.vw")
        content = Path("cache").read_bytes()
        write("cache", content[:5000] + bytes([content[5000] ^ 1]) + content[5001:])
        assert "cache is damaged" in cli("train", "rows.vw", "--cache", "cache", code=1).err

    def test_another_file_is_not_overwritten(self, cli):
        assert "not a cache" in cli("train", "rows.vw", "--cache", write("notes", "precious"), code=2).err

    def test_a_failed_read_leaves_none(self, cli):
        cli("train", write("bad.vw", [*LINES, "oops"]), "--cache", "other", code=1)
        assert not list(Path().glob("*other*"))


@pytest.mark.slow
def test_sampling_negatives_keeps_calibration(cli):
    """With 700 clicks, one model's mean wanders by several percent, sampled or not, so this averages over seeds."""
    train, means = click_lines(100_000, bias=-5.3), set()
    write("train.vw", train)
    for seed in range(8):
        cli("train", "train.vw", "--negative-rate", 0.1, "--seed", seed, "-l", 0.5, "-f", "model")
        means.add(cli("predict", "train.vw", "-i", "model").numbers.mean())
    assert len(means) == 8
    assert np.mean(list(means)) == pytest.approx(labels_of(train).mean(), rel=0.05)


class TestClasses:
    ROWS = ("y,x\n", *["=cat,a\n", "2.0,b\n", "Big dog,c\n", "2,b\n"] * 50)

    def test_names_are_found_in_the_stream(self, cli):
        cli("train", write("t.csv", self.ROWS), "--label", "y", "--loss", "softmax", "--shuffle", "-f", "model")
        new = write("new.csv", "x\na\nb\nc\n")
        assert cli("predict", new, "-i", "model").out == "=cat\n2\nBig dog\n"
        cli("predict", new, "-i", "model", "--probabilities", "-p", "out.csv")
        frame = pd.read_csv("out.csv")
        assert frame["prediction"].tolist() == ["'=cat", "2", "Big dog"]
        np.testing.assert_allclose(frame[["p_=cat", "p_2", "p_Big dog"]], np.eye(3), atol=0.1)

    def test_a_label_outside_the_given_classes_is_refused(self, cli):
        options = ["--label", "y", "--loss", "softmax", "--classes", "2,=cat"]
        assert "t.csv, line 4: the label 'Big dog'" in cli("train", write("t.csv", self.ROWS), *options, code=1).err

    @pytest.mark.slow
    def test_numbers_are_refused_as_classes(self, cli):
        path = write("rows.vw", [f"{number / 7} |a x\n" for number in range(1500)])
        assert "use --loss squared" in cli("train", path, "--loss", "softmax", "-l", 1, code=1).err


class TestTune:
    def test_trials_equal_separate_runs_and_the_best_is_saved(self, cli):
        path = write("rows.vw", LINES)
        result = cli(
            "tune", path, "--try", "l=0.01,0.3,1e9", "--try", "cross=none,user+ad", "-f", "best", "--json"
        ).json
        assert [trial["log_loss"] is None for trial in result["trials"]] == [False] * 4 + [True] * 2
        losses = []
        for trial in result["trials"][3::-1]:
            cross = ["--cross", "user,ad"] * (trial["options"]["cross"] != "none")
            losses.append(
                cli("train", path, "-l", trial["options"]["learning_rate"], *cross, "-f", "model", "--json").json[
                    "log_loss"
                ]
            )
            assert trial["log_loss"] == losses[-1]
        assert losses == sorted(losses, reverse=True)
        assert Path("best").read_bytes() == Path("model").read_bytes()

    def test_the_table_ranks_by_validation_loss(self, cli):
        tries = [
            "--try",
            "model=linear,fm",
            "--try",
            "factors=2,4",
            "--validate",
            write("test.vw", click_lines(500, 1)),
        ]
        header, *rows = map(str.split, cli("tune", write("rows.vw", LINES), *tries, "--passes", 2).out.splitlines())
        assert (header[0], header[-1], len(rows)) == ("rank", "validation_log_loss", 3)
        assert [row[-1] for row in rows] == sorted(row[-1] for row in rows)

    @pytest.mark.parametrize("tried", ["loss=squared", "l2=", "l2=abc", "factors=2"])
    def test_bad_tries(self, cli, tried):
        assert "rror" in cli("tune", write("rows.vw", LINES), "--try", tried, code=2).err


def with_rare_ids(count, seed):
    ids = np.random.default_rng(seed).integers(count, size=(count, 2))
    return [f"{line[:-1]} |id a{a} b{b}\n" for line, (a, b) in zip(click_lines(count, seed), ids, strict=True)]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_many_passes_do_not_overfit(cli, optimizer):
    write("rows.vw", with_rare_ids(5000, 0)), write("test.vw", with_rare_ids(5000, 1))
    losses = []
    for passes in (1, 30):
        summary = cli("train", "rows.vw", "--optimizer", optimizer, "--passes", passes, "-f", "model", "--json").json
        losses.append(cli("evaluate", "test.vw", "-i", "model", "--json").json["log_loss"])
    assert losses[1] < 1.02 * losses[0]
    assert summary["held_out"] == 5000 - summary["learned"] == pytest.approx(500, abs=5)


def test_the_rows_held_out_are_never_learned_however_they_are_shuffled(cli):
    """The labels have a cycle of ten, and each row has a feature of its own."""
    rows = write("rows.vw", [f"{int(row % 10 < 3)} | {row}\n" for row in range(1000)])
    result = cli("train", rows, "--passes", 3, "--shuffle", "--noconstant", "-f", "model", "--json")
    learned = pd.read_csv(io.StringIO(cli("model", "export", "model").out))["index"][1:]
    held_out = np.setdiff1d(np.arange(1000), learned)
    assert len(held_out) == result.json["held_out"] == pytest.approx(100, abs=2)
    assert np.mean(held_out % 10 < 3) == pytest.approx(0.3, abs=0.05)
    assert "warning" not in result.err


@pytest.mark.parametrize(("rows", "options"), [(2000, ["--holdout-off"]), (150, [])])
def test_no_row_is_held_out_on_request_or_from_very_few(cli, rows, options):
    summary = cli("train", write("rows.vw", LINES[:rows]), "--passes", 8, *options, "--json").json
    assert (summary["learned"], summary["passes"], summary.get("held_out")) == (rows, 8, None)
