"""A run that fails leaves every file as it was."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import click_lines, process, spawn, write

LINES = click_lines(500)


@pytest.fixture
def untouched(cli):
    """After the test, the model and the predictions must be the old ones, with no draft left beside them."""
    cli("train", write("rows.vw", LINES), "-f", "out/model", "-p", write("out/scores", ""))
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    yield ["-f", "out/model", "-p", "out/scores"]
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(
    ("rows", "cause"),
    [([], "no rows"), (["|a x\n", "1|a x\n", "1 0 |a x\n"], "has a label"), ([*LINES, "1 |a x:y|z\n"], "line 501")],
)
def test_bad_input(cli, untouched, rows, cause):
    assert cause in cli("train", write("bad.vw", rows), *untouched, code=1).err


def test_a_full_disk(untouched):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = process("train", "rows.vw", "-f", "out/model", preexec_fn=limit_file_size)
    assert result.code == 1
    assert "can't write out/model: File too large" in result.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal(untouched, number):
    with spawn("train", *untouched, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as child:
        child.stdin.write("".join(LINES * 30).encode())
        child.stdin.flush()
        assert b"rows" in child.stderr.readline()
        child.send_signal(number)
        assert child.wait(30) == (-number if number == signal.SIGINT else 128 + number)
        assert b"Traceback" not in child.stderr.read()


def test_sigkill_while_saving(cli):
    cli("train", write("rows.vw", LINES), "-f", "model")
    before = Path("model").read_bytes()
    script = "import os, streamlearn.cli.main as main; os.fsync = lambda _: os.kill(os.getpid(), 9); main.run()"
    killed = subprocess.run([sys.executable, "-c", script, "train", "rows.vw", "-b", "20", "-f", "model"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert Path("model").read_bytes() == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "out/scores", "-f", "out/../out/scores"],
        ["train", "rows.vw", "-f", "out/model", "-p", "out/model"],
        ["predict", "rows.vw", "-i", "out/model", "-p", "out/model"],
        ["predict", "out", "-i", "out/model", "-p", "out/scores"],
    ],
)
def test_an_output_may_not_replace_an_input(cli, untouched, arguments):
    assert "would overwrite" in cli(*arguments, code=2).err


def test_an_output_may_not_replace_stdin(untouched):
    with open("out/scores") as file, spawn("train", "-f", "out/scores", stdin=file) as child:
        assert child.wait(60) == 2


def test_a_log_behind_a_descriptor_is_appended_to(cli, untouched):
    with open(write("log", "earlier\n"), "a") as log:
        cli("predict", "rows.vw", "-i", "out/model", "-p", f"/dev/fd/{log.fileno()}")
    assert Path("log").read_text() == "earlier\n" + cli("predict", "rows.vw", "-i", "out/model").out


@pytest.mark.parametrize("target", ["absent/model", ".", "folder/"])
def test_an_unwritable_model_is_reported_before_reading(cli, target):
    assert f"can't write {target}" in cli("train", write("bad.vw", "oops"), "-f", target, code=1).err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", [["train", "-f", "out/model"], ["predict", "-i", "out/model"]])
def test_lost_predictions_are_an_error(cli, untouched, command):
    assert "/dev/full: No space left" in cli(*command, "rows.vw", "-p", "/dev/full", code=1).err
