"""A model knows the files that it has learned by their content."""

import gzip
import lzma
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamlearn import GradientClassifier
from streamlearn.files.fingerprints import PipeSamples, fingerprint
from streamlearn.files.sources import source_at
from streamlearn.pipeline import record
from tests.nightly.logs import day, put
from tests.support import click_lines, process, write

CONTINUE = ["-i", "m", "-f", "m"]
LONG = 40_000  # lines, which exceed the MiB that is hashed whole


def rows_in(cli, model="m"):
    return cli("model", "info", model, "--json").json["rows"]


@pytest.mark.parametrize("command", ["train", "nb", "discriminant", "knn"])
def test_a_copy_is_refused_skipped_or_relearned(cli, command):
    columns = ["click", "bid"]
    cli(command, put(day(1, 300)[columns], "a.csv"), "--label", "click", "-f", "m")
    before = Path("m").read_bytes()
    copy, new = write("other/name.csv", Path("a.csv").read_bytes()), put(day(2, 200)[columns], "b.csv")
    assert "other/name.csv has been learned as a.csv" in cli(command, new, copy, *CONTINUE, code=1).err
    cli(command, copy, *CONTINUE, "--skip-learned")
    assert Path("m").read_bytes() == before
    cli(command, copy, new, *CONTINUE, "--skip-learned")
    assert rows_in(cli) == 500
    cli(command, copy, *CONTINUE, "--relearn")
    assert rows_in(cli) == 800
    cli(command, copy, *CONTINUE, "--relearn", "--skip-learned", code=2)


def test_other_rows_under_the_same_name_size_and_time_are_new(cli):
    lines = click_lines(500)
    cli("train", write("a.vw", lines), "-f", "m")
    stamp = Path("a.vw").stat()
    write("a.vw", [str(1 - int(line[0])) + line[1:] for line in lines])
    os.utime("a.vw", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert "warning" not in cli("train", "a.vw", *CONTINUE, "--skip-learned").err
    assert rows_in(cli) == 1000


def test_nothing_new_still_gives_the_model_of_f(cli):
    cli("train", write("a.vw", click_lines(100)), "-f", "m")
    found = cli("train", "a.vw", "-i", "m", "-f", "next", "--skip-learned", "--require", "auc>2", "--json").json
    assert found == {"rows": 0, "skipped": 0, "learned": 0, "new_files": 0, "skipped_files": 1}
    assert Path("next").read_bytes() == Path("m").read_bytes()


@pytest.mark.parametrize("count", [300, LONG])
def test_a_log_that_was_compressed_afterwards_is_known(cli, count):
    text = "".join(click_lines(count)).encode()
    cli("train", write("a.vw", text), "-f", "m")
    for packed in (write("a.vw.gz", gzip.compress(text)), write("a.vw.xz", lzma.compress(text, preset=0))):
        assert "has been learned as a.vw" in cli("train", packed, *CONTINUE, code=1).err
        assert "nothing is new" in cli("train", packed, *CONTINUE, "--skip-learned").err


def test_the_time_in_a_gzip_header_does_not_count(cli):
    text = "".join(click_lines(LONG)).encode()
    cli("train", write("a.vw.gz", gzip.compress(text, mtime=1)), "-f", "m")
    assert (
        "warning" not in cli("train", write("a.vw.gz", gzip.compress(text, mtime=2)), *CONTINUE, "--skip-learned").err
    )
    assert rows_in(cli) == LONG


@pytest.mark.parametrize(("old", "new"), [(3, 5), (300, 200), (LONG, 50)])
@pytest.mark.parametrize("ending", ["vw", "csv"])
def test_a_log_that_has_grown_gives_only_its_new_rows(cli, ending, old, new):
    is_table = ending == "csv"
    lines = day(1, old + new).to_csv(index=False).splitlines(True) if is_table else click_lines(old + new)
    path, options = f"log.{ending}", ["--label", "click"] if is_table else []
    cli("train", write(path, lines[: old + is_table]), *options, "-f", "m")
    assert "has grown" in cli("train", write(path, lines), *CONTINUE, code=1).err
    bad = cli("train", write(path, [*lines, "oops\n"]), *CONTINUE, "--skip-learned", code=1)
    assert f"line {len(lines) + 1}:" in bad.err
    cli("train", write(path, lines), *CONTINUE, "--skip-learned")
    cli("train", path, *options, "-f", "whole")
    assert cli("predict", path, "-i", "m").out == cli("predict", path, "-i", "whole").out
    assert "nothing is new" in cli("train", path, *CONTINUE, "--skip-learned").err


def test_rows_that_come_during_the_run_are_recorded_too(cli, monkeypatch):
    lines = click_lines(400)

    def list_then_grow(path):
        source = source_at(path)
        write(path, lines)
        return source

    with monkeypatch.context() as patch:
        patch.setattr("streamlearn.files.listing.source_at", list_then_grow)
        cli("train", write("a.vw", lines[:300]), "-f", "m")
    assert "nothing is new" in cli("train", "a.vw", *CONTINUE, "--skip-learned").err
    assert rows_in(cli) == 400


def test_an_edited_copy_is_refused_if_a_mebibyte_would_count_twice(cli):
    lines = click_lines(LONG)
    cli("train", write("a.vw", lines), "-f", "m")
    assert "a MiB or more" in cli("train", write("b.vw", lines[:-1]), *CONTINUE, "--skip-learned", code=1).err
    assert "begins with rows" in cli("train", write("c.vw", lines[:500]), *CONTINUE).err


def test_days_that_only_begin_alike_are_new(cli):
    write("a.vw", ["0 |a x\n"] * 200_000 + click_lines(3000, 1))
    write("b.vw", ["0 |a x\n"] * 200_000 + click_lines(3000, 2))
    cli("nb", "a.vw", "-f", "m")
    assert "been learned" not in cli("nb", "b.vw", *CONTINUE).err


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_empty_part_may_come_every_day(cli, ending):
    for number in (1, 2):
        put(day(number, 200), f"day{number}/0.{ending}"), put(day(1, 200)[:0], f"day{number}/1.{ending}")
    cli("train", "day1", "--label", "click", "-f", "m")
    assert "already_learned_files" in cli("evaluate", "day2", "-i", "m", "--require", "auc>0", "--json").json
    cli("train", "day2", *CONTINUE)


def test_a_few_rows_may_recur_in_another_partition(cli):
    for number in (1, 2):
        write(f"lake/dt={number}/part.vw", ["1 |a x\n", "0 |a y\n"])
        cli("train", "lake", *(["-i", "m"] if number > 1 else []), "-f", "m", "--skip-learned")
    assert rows_in(cli) == 4


def test_copies_within_one_input(cli):
    paths = [write(name, click_lines(300)) for name in ("a.vw", "b.vw")]
    assert "b.vw is a copy of a.vw" in cli("train", *paths).err
    assert cli("train", *paths, "--skip-learned", "--json").json["rows"] == 300


def test_a_pipe_is_known_like_its_file(cli):
    text = "".join(click_lines(LONG)).encode()
    assert process("train", "-f", "m", stdin=text).code == 0
    before = Path("m").read_bytes()
    again = process("train", *CONTINUE, stdin=text)
    assert again.code == 1 and "stdin has been learned" in again.err
    assert process("train", "-i", "m", "-f", "next", "--skip-learned", stdin=text).code == 0
    assert "as stdin" in cli("train", write("a.vw", text), *CONTINUE, code=1).err
    assert process("evaluate", "-i", "m", "--require", "auc>0", stdin=text).code == 1
    assert Path("m").read_bytes() == Path("next").read_bytes() == before


@settings(max_examples=25)
@given(st.integers(1, 3 * 2**20), st.integers(2**10, 2**21))
def test_a_pipes_fingerprint_is_that_of_its_bytes(size, step):
    data, samples = b"x" + np.random.default_rng(size).bytes(size), PipeSamples()
    for start in range(0, len(data), step):
        samples.add(memoryview(data)[start : start + step])
    expected = fingerprint(lambda at, count: data[at : at + count], len(data), "-", {})
    assert fingerprint(samples.read, samples.size, "-", {}) == expected


def test_evaluate_says_when_rows_were_learned(cli):
    lines = click_lines(1000)
    cli("train", write("a.vw", lines), "-f", "m")
    cli("train", write("b.vw", click_lines(1000, 1)), "-f", "other")
    seen = cli("evaluate", "a.vw", "-i", "m", "--json")
    assert seen.json["already_learned_files"] == 1 and "a.vw has been learned" in seen.err
    for rows in ("a.vw", write("head.vw", lines[:200])):
        assert "--allow-learned" in cli("evaluate", rows, "-i", "m", "--require", "auc>0.5", code=1).err
    cli("evaluate", "a.vw", "-i", "m", "--require", "auc>0.5", "--allow-learned")
    assert cli("evaluate", "b.vw", "-i", "m", "--require", "auc>0.5", "--json").json["already_learned_files"] == 0
    compared = ["evaluate", "b.vw", "-i", "m", "--baseline", "other", "--require"]
    cli(*compared, "auc>0.5")
    assert "other" in cli(*compared, "auc>0.5*baseline.auc", code=1).err
    assert "flatters" in cli("train", "b.vw", "-i", "m", "--validate", "a.vw").err


def test_merging_and_python_keep_the_record(cli):
    cli("train", write("a.vw", click_lines(300)), "-f", "a")
    GradientClassifier().fit(write("b.vw", click_lines(300, 1))).partial_fit("b.vw").save("b")
    cli("model", "merge", "a", "b", "-f", "m")
    assert [each["name"] for each in cli("model", "info", "m", "--json").json["files"]] == ["a.vw", "b.vw"]
    assert "b.vw" in cli("model", "info", "m").out


def test_a_resumed_job_takes_the_same_files(cli, stopped):
    paths = [write(f"lake/{number}.vw", click_lines(150, number)) for number in range(3)]
    cli("train", paths[0], "-f", "m")
    job = ["train", "lake", "-i", "m", "--skip-learned"]
    cli(*job, "-f", "unbroken")
    while not stopped(*job, "-f", "resumed"):
        pass
    assert Path("resumed").read_bytes() == Path("unbroken").read_bytes()
    assert "nothing is new" in cli("train", "lake", "-i", "ck", "--skip-learned").err


def test_the_record_is_bounded_and_keeps_the_files_that_are_still_there(cli, monkeypatch):
    monkeypatch.setattr(record, "MAX_FILES", 3)
    paths = [write(f"{number}.vw", click_lines(100, number)) for number in range(5)]
    cli("train", *paths[:3], "-f", "m")
    cli("train", paths[0], *paths[3:], *CONTINUE, "--skip-learned")
    info = cli("model", "info", "m", "--json").json
    assert (info["files_learned"], [each["name"] for each in info["files"]]) == (5, ["0.vw", "3.vw", "4.vw"])
