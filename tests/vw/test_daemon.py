"""--daemon answers with the lines of -p."""

import contextlib
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from tests.support import process, spawn, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server needs Linux")
LINES = "one|user u1 |ad a2 size:0.5\n1 'two |user u2 |text w1\n"


def ask(text):
    with socket.create_connection(("127.0.0.1", int(Path("port").read_text())), timeout=60) as connection:
        connection.sendall(text.encode())
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile().read()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def in_foreground(*flags):
    with spawn("vw", "--daemon", "--foreground", "--port", 0, "--port_file", "port", *flags) as child:
        try:
            wait_for(lambda: Path("port").exists() or child.poll() is not None)
            yield
        finally:
            child.terminate()
        assert child.wait(60) == 0, child.stderr.read()


def test_it_goes_into_the_background_with_a_model_of_vws(vw):
    vw("-d signs.vw --loss_function logistic -q ua -f m")
    expected = vw(f"-d {write('rows', LINES)} -t -i m --link logistic -p stdout").out.split()
    flags = "--daemon -t -i m --link logistic --port 0 --port_file port --pid_file pid --num_children 2 --quiet"
    assert process("vw", *flags.split()) == (0, "", "")
    try:
        found = ask(LINES).split()
    finally:
        os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    assert found[1::2] == expected[1::2]
    assert list(map(float, found[::2])) == pytest.approx(list(map(float, expected[::2])), abs=2e-6)


def test_it_answers_in_the_models_form_and_refuses_to_seem_to_learn(ours):
    ours("-d classes.vw --oaa 4 -f m")
    expected = ours(f"-d {write('rows', LINES)} -t -i m --probabilities -p stdout").out.splitlines()
    with in_foreground("-i", "m", "--probabilities"):
        assert ask(LINES + "no bar\n").splitlines() == [expected[0], "nan two", "nan"]


def test_a_daemon_that_cannot_start_fails_the_command(ours):
    ours("-d prices.vw -f m")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = process("vw", "--daemon", "-t", "-i", "m", "--port", taken.getsockname()[1], "--pid_file", "pid")
    assert result.code == 1
    assert "can't listen" in result.err
    assert not Path("pid").exists()
