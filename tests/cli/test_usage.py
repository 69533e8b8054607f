import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from streamlearn.cli.main import cli as group
from streamlearn.cli.main import load_command
from tests.support import ROOT, click_lines, spawn, write

MANUAL = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("name", group.commands)
def test_every_command_and_option_has_help_and_docs(cli, name):
    assert f"streamlearn {name}" in cli(name, "--help").out.split("\n", 1)[1]
    for option in load_command(name).params:
        if isinstance(option, click.Option) and not option.hidden:
            assert option.help
            assert re.search(rf"`[^`]*{option.opts[0]}\b", MANUAL), option.opts[0]


def imports_of(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "streamlearn", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in log.splitlines()}


def test_help_imports_nothing_heavy():
    assert {"click", "numpy", "numba", "pyarrow", "json"} & imports_of("train", "--help") == {"click"}


def test_a_run_with_cached_kernels_does_not_import_numba(cli):
    cli("train", write("rows.vw", click_lines(10)), "-f", "model")
    assert {"numpy", "numba", "pyarrow"} & imports_of("train", "rows.vw", "-f", "model") == {"numpy"}


@pytest.mark.parametrize(
    "options",
    [
        "-l 0",
        "-l nan",
        "--l1 -1",
        "--l2 inf",
        "-b 33",
        "-q abc",
        "--power_t 0.5",
        "--json -p -",
        "--sgd --optimizer adagrad",
    ],
)
def test_bad_usage_exits_with_2(cli, options):
    assert re.fullmatch(r"error: .*\n(.*\n)?", cli("train", write("rows.vw", "1 |a x"), *options.split(), code=2).err)


def test_only_listed_spellings_are_suggested(cli):
    assert "Did you mean '--skip-bad'?" in cli("predict", "--skipbad", 1, code=2).err
    assert "--testonly" not in cli("predict", "--json", code=2).err


def test_vw_spellings(cli):
    path = write("rows.vw", click_lines(50))
    cli("train", "--data", path, "--bit_precision=12", "--sgd", "--learning_rate", 0.1, "--final_regressor", "theirs")
    cli("train", path, "-b12", "--optimizer", "sgd", "-l", 0.1, "-f", "ours")
    assert Path("theirs").read_bytes() == Path("ours").read_bytes()


def test_other_vw_options_are_answered_with_their_counterparts(cli):
    assert "--loss softmax" in cli("train", "--oaa", 3, code=2).err
    assert "the default" in cli("train", "--save_resume", code=2).err
    assert "streamlearn vw" in cli("train", "--min_prediction", 0, code=2).err


def test_progress_goes_to_stderr_and_quiet_keeps_warnings(cli):
    path = write("rows.vw", [*click_lines(20_000), "|a x\n"])
    result = cli("train", path)
    assert not result.out
    assert re.search(r"^20,001 rows, log loss 0\.\d+ .*progressive log loss", result.err, re.DOTALL | re.MULTILINE)
    assert re.fullmatch(r"warning: 1 rows? had no label[^\n]*\n", cli("train", path, "--quiet").err)


def test_a_terminal_gets_a_bar():
    screen, terminal = pty.openpty()
    environment = os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"}
    with spawn("train", stderr=terminal, env=environment, bufsize=0) as child:
        os.close(terminal)
        os.set_blocking(screen, False)
        shown = b""
        while b" rows, log loss" not in shown:
            child.stdin.write(b"1 |a x\n0 |a y\n" * 1000)
            shown += read_available(screen)
        child.stdin.close()
        assert child.wait(60) == 0
    os.close(screen)
    assert re.search(rb"\r[\d,]+ rows, log loss", shown)


def read_available(descriptor):
    try:
        return os.read(descriptor, 4096)
    except BlockingIOError:
        return b""
