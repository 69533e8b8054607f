"""A job that is stopped and resumed ends as an unbroken one does."""

import itertools
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from streamlearn.jobs import checkpoint
from streamlearn.models.posterior.model import PosteriorModel
from streamlearn.pipeline.storage import load
from streamlearn.signals import Signalled, _Signals
from tests.support import ROOT, click_lines, learned_content, spawn, write

LINES = click_lines(400)
LINES[30], LINES[350] = "oops\n", "|user u1\n"
RESUME = ["--checkpoint", "ck", "--resume"]


@pytest.fixture
def parts(monkeypatch):
    """Each file is a block of its own, as a large one would be."""
    monkeypatch.setattr("streamlearn.readers.rows.LEAST_FILES", 5)
    for number, (start, stop) in enumerate(itertools.pairwise([0, 150, 150, 280, 400])):
        write(f"parts/{number}.vw", LINES[start:stop])
    return ["parts", "--skip-bad", 1]


@pytest.mark.parametrize(
    "command",
    [
        "train --names -q ua",
        "train --model fm -b 12 --passes 2 --names --shuffle",
        "train --passes 9 --validate held.vw --early-terminate 2 -l 5 --cache cache",
        "train --batch-size all --loss softmax --model ffm --optimizer momentum -b 12",
        "nb --names",
    ],
)
def test_resuming_gives_the_same_file_and_figures(cli, parts, stopped, command):
    write("held.vw", click_lines(100, seed=1))
    arguments = [*command.split(), *parts, "--json", "-f"]
    stops = 0
    while not (result := stopped(*arguments, "resumed")):
        stops += 1
        assert not Path("resumed").exists()
    assert stops >= 2
    assert result.json | {"columns": 0} == pytest.approx(cli(*arguments, "unbroken").json | {"columns": 0}, rel=1e-12)
    assert Path("resumed").read_bytes() == Path("unbroken").read_bytes()


@pytest.mark.parametrize("command", ["nb --kind gaussian", "discriminant --kind qda", "knn", "pca"])
def test_the_other_kinds_resume(cli, stopped, command):
    header, *rows = (ROOT / "data_samples" / "shapes.csv").read_text().splitlines(keepends=True)
    for number in range(3):
        write(f"tables/{number}.csv", [header, *rows[number::3]])
    arguments = [*command.split(), "tables", "--label", "shape", "--tag", "id", "--json", "-f"]
    assert not stopped(*arguments, "resumed")
    assert cli("predict", "tables", "-i", "ck").out
    resumed = cli(*arguments, "resumed", *RESUME).json
    assert resumed["learned"] == resumed["rows"] == len(rows)
    cli(*arguments, "unbroken")
    shown = ["--probabilities"] * (command != "pca")
    assert (
        cli("predict", "tables", "-i", "resumed", *shown).out == cli("predict", "tables", "-i", "unbroken", *shown).out
    )


def test_finished_files_are_not_read_again(cli, parts, stopped):
    stopped("train", *parts)
    status = Path("parts/0.vw").stat()
    os.utime(write("parts/0.vw", b"\0" * status.st_size), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cli("train", *parts, *RESUME, "--json").json["rows"] == 399


def test_the_same_command_again_learns_nothing_twice(cli, parts):
    cli("train", *parts, "-f", "model")
    for _ in range(2):
        cli("train", *parts, "-i", "model", "-f", "model", "--relearn", *RESUME)
    assert load("model").model.rows == 2 * 398


def change_in_place():
    status = Path("parts/2.vw").stat()
    os.utime(write("parts/2.vw", [LINES[150].replace("user", "usex"), *LINES[151:280]]), ns=(0, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "options", "code", "cause"),
    [
        (lambda: write("parts/0.vw", LINES[:151]), [], 1, "'0.vw' has another size"),
        (lambda: write("parts/4.vw", LINES[:1]), [], 1, "'4.vw' is new"),
        (Path("parts/2.vw").unlink, [], 1, "stands where '2.vw'"),
        (change_in_place, [], 1, "rows differ"),
        (lambda: write("ck", Path("ck").read_bytes()[:-1]), [], 1, "ck is damaged"),
        (str, ["--passes", 2], 2, "the same --passes"),
        (str, ["-b", 20], 2, "conflicts with ck"),
    ],
)
def test_a_change_is_refused(cli, parts, stopped, change, options, code, cause):
    stopped("train", *parts)
    change()
    before = Path("ck").read_bytes()
    assert cause in cli("train", *parts, *RESUME, *options, "-f", "model", code=code).err
    assert (Path("ck").read_bytes(), Path("model").exists()) == (before, False)


@pytest.mark.parametrize(
    "options",
    [
        "--resume",
        "--checkpoint-every 5",
        "--checkpoint -",
        "--checkpoint notes",
        "--checkpoint parts/ck",
        "--checkpoint m -f m",
        "--checkpoint ck --resume -p scores",
    ],
)
def test_bad_usage(cli, parts, options):
    write("notes", "mine")
    assert "--" in cli("train", *parts, *options.split(), code=2).err
    assert Path("notes").read_text() == "mine"


def test_a_signal_in_the_middle_of_an_update_waits_for_its_end(cli, parts, monkeypatch):
    signals, learn, calls = _Signals(), PosteriorModel.learn, itertools.count()

    def interrupted(model, batch, scratch):
        first = learn(model, batch.slice(0, 10), scratch)
        for _ in range(2 * (next(calls) == 1)):
            signals._receive(signal.SIGTERM, None)
        return np.append(first, learn(model, batch.slice(10, batch.rows), scratch))

    cli("train", *parts, "-f", "unbroken")
    # Steps are otherwise sized by the clock.
    monkeypatch.setattr(checkpoint, "_STEP_SECONDS", 1e6)
    monkeypatch.setattr(checkpoint, "signals", signals)
    monkeypatch.setattr(PosteriorModel, "learn", interrupted)
    with pytest.raises(Signalled):
        cli("train", *parts, *RESUME)
    assert load("ck").model.rows == 279
    cli("train", *parts, *RESUME, "-f", "resumed")
    assert Path("resumed").read_bytes() == Path("unbroken").read_bytes()


def test_a_silent_pipe_is_checkpointed_at_a_signal_and_can_be_replayed(cli):
    lines = click_lines(300)
    cli("train", write("rows.vw", lines), "-f", "unbroken")
    with spawn("train", "--checkpoint", "ck", "-f", write("model", ""), "-p", "-") as child:
        child.stdin.write("".join(lines[:200]).encode())
        child.stdin.flush()
        for _ in range(200):
            child.stdout.readline()
        child.terminate()
        assert child.wait(30) == 128 + signal.SIGTERM
    assert Path("model").read_text() == ""
    cli("train", write("first.vw", lines[:200]), "-f", "first")
    assert cli("predict", "rows.vw", "-i", "ck").out == cli("predict", "rows.vw", "-i", "first").out

    def replayed(rows, code):
        reader, writer = os.pipe()
        os.write(writer, "".join(rows).encode())
        os.close(writer)
        with open(reader):
            return cli("train", f"/dev/fd/{reader}", *RESUME, "-f", "model", code=code).err

    assert "only 150 of the 200" in replayed(lines[:150], 1)
    assert "rows differ" in replayed(lines[1:], 1)
    replayed(lines, 0)
    assert learned_content("model") == learned_content("unbroken")
    assert "more than 300 rows" in replayed([*lines, lines[0]], 1)


def test_sigkill_at_random_moments(cli):
    arguments = ["train", write("rows.vw", click_lines(3000)), "-b", 12, "--passes", 2, "-f"]
    cli(*arguments, "unbroken")
    written = None
    for delay in np.random.default_rng(0).uniform(0, 0.02, 2):
        with spawn(*arguments, "resumed", *RESUME, "--checkpoint-every", 20) as child:
            while child.poll() is None and (not Path("ck").exists() or Path("ck").stat().st_mtime_ns == written):
                time.sleep(0.002)
            time.sleep(delay)
            child.kill()
        written = Path("ck").stat().st_mtime_ns
        cli("model", "verify", "ck")
    write(".ck.0123abcd.tmp", "a draft")
    cli(*arguments, "resumed", *RESUME)
    assert Path("resumed").read_bytes() == Path("unbroken").read_bytes()
    assert not list(Path().glob(".ck.*"))


@pytest.mark.parametrize("command", ["nb", "discriminant", "knn", "pca"])
def test_another_commands_checkpoint_is_named_as_such(cli, command):
    cli("train", write("rows.vw", LINES[:5]), "--checkpoint", "ck")
    assert "made by 'streamlearn train'" in cli(command, "rows.vw", "--checkpoint", "ck", "--resume", code=2).err
