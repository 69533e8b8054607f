"""A pause in a non-blocking pipe is not its end."""

import bz2
import fcntl
import gzip
import json
import lzma
import os
import termios
import time

import pytest

from streamlearn.labels.target import Target
from streamlearn.readers import blocks
from streamlearn.readers.label_kernel import LabelRule
from streamlearn.readers.piece import Workspace
from tests.support import click_lines, spawn, write

TEXT = "".join(click_lines(200))
TABLE = "y,word\n" + "1,café\n0,thé\n" * 100


def through_pausing_pipe(content, *arguments):
    """Each piece is sent once the one before has been taken. The first ones split a compression's signature."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with spawn(*arguments, "--json", stdin=reader) as child:
        for piece in (content[:1], content[1:3], content[3:41], content[41:-1], content[-1:]):
            os.write(writer, piece)
            while child.poll() is None and any(fcntl.ioctl(reader, termios.FIONREAD, bytes(4))):
                time.sleep(0.01)
        os.close(writer)
        out, err = child.communicate(timeout=200)
    os.close(reader)
    assert child.returncode == 0, err
    return json.loads(out)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        pytest.param(TEXT.encode(), [], id="plain"),
        pytest.param(gzip.compress(TEXT.encode()), [], id="gzip"),
        pytest.param(bz2.compress(TEXT.encode()), [], id="bzip2"),
        pytest.param(lzma.compress(TEXT.encode("utf-16")), ["--encoding", "utf-16"], id="xz of utf-16"),
        pytest.param(TABLE.encode("cp1252"), ["--format", "csv", "--label", "y", "--encoding", "cp1252"], id="cp1252"),
    ],
)
def test_every_row_arrives(content, options):
    assert through_pausing_pipe(content, "train", *options)["rows"] == 200


def test_every_prediction_arrives():
    assert (
        through_pausing_pipe(b"0.25\n" * 200, "evaluate", write("rows.vw", TEXT), "--predictions", "-")["rows"] == 200
    )


def test_a_whole_request_of_any_size_is_not_waited_on(monkeypatch):
    monkeypatch.setattr(blocks, "_BUSY_WAIT_SECONDS", 3600)
    reading, writing = os.pipe()
    request = b"|a x\n" * 10_000
    os.write(writing, request)
    with open(reading, "rb") as pipe, open(writing, "wb"):
        text = blocks.TextSource(pipe, pipe, "utf-8", 2**22)
        space = Workspace(LabelRule.of(Target.ANY, None, "."))
        assert next(text.blocks(lambda: space, blocks.cut_lines)).size == len(request)
