import os
import re
import signal
import socket
from pathlib import Path

import pytest

from tests.serving.server import (
    PATIENCE,
    Server,
    is_running,
    read_lines,
    read_reply,
    read_to_end,
    request_bytes,
    wait_until,
)
from tests.support import process, write


def mapped_models(pid):
    """The inodes of the snapshots that a process has mapped."""
    return set(re.findall(r"(\d+) +/memfd:streamlearn-model", Path(f"/proc/{pid}/maps").read_text()))


def test_workers_share_the_model_and_the_counts_and_are_replaced(clicks, other_clicks):
    with Server(write("live", clicks.path.read_bytes()), "--workers", 2, "--poll-seconds", 0) as server:
        first, second = server.workers
        before = mapped_models(first)
        write("live", other_clicks.path.read_bytes())
        server.reload()
        assert len(before) == len(mapped_models(first)) == 1
        assert before != mapped_models(first) == mapped_models(second)
        for paused, answering in ((first, second), (second, first)):
            os.kill(paused, signal.SIGSTOP)
            try:
                assert server.health["worker"] == answering
                assert server.post(clicks.text).body == other_clicks.expected
                assert server.post(b"|a x:nan").status == 400
                assert server.ask(b"|a x:nan\n|a x\n").startswith(b"nan\n")
            finally:
                os.kill(paused, signal.SIGCONT)
        for worker in (first, second):
            os.kill(worker, signal.SIGKILL)
        assert "signal 9" in server.wait_for("starting another")
        wait_until(lambda: server.metric("worker_restarts_total") == 2)
        assert server.health["checksum"] == other_clicks.checksum
        counts = [server.metric(f"{name}_total", port="http") for name in ("requests", "rows", "errors")]
        assert counts == [4, 400, 2]
        assert server.metric("request_seconds_bucket", port="http", le="+Inf") == 4
        assert [server.metric(f"{name}_total", port="line") for name in ("rows", "errors")] == [4, 2]


def is_refused(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_finishes_the_requests_under_way(clicks, number):
    with Server(clicks.path, "--request-seconds", PATIENCE) as server:
        request = request_bytes(clicks.text)
        in_headers, in_body, in_line, idle = (server.connect(scheme) for scheme in ("http", "http", "tcp", "tcp"))
        in_headers.sendall(request[:20])
        in_body.sendall(request[:-20])
        in_line.sendall(clicks.text[:-5])
        read_lines(in_line, 199)
        [worker] = server.workers
        assert server.health["worker"] == worker
        server.process.send_signal(number)
        assert read_to_end(idle) == b""
        assert is_refused(server.ports["http"])
        in_headers.sendall(request[20:])
        in_body.sendall(request[-20:])
        in_line.sendall(clicks.text[-5:])
        assert read_reply(in_headers).body == read_reply(in_body).body == clicks.expected
        assert read_to_end(in_line) == clicks.answers[-1]
        assert server.process.wait(PATIENCE) == 0
        assert not is_running(worker)


def test_workers_end_when_the_supervisor_is_killed(clicks):
    with Server(clicks.path, "--workers", 2, ports=("--port", 0)) as server:
        workers = server.workers
        assert (len(workers), list(server.ports)) == (2, ["http"])
        server.process.kill()
        wait_until(lambda: not any(map(is_running, workers)))


def test_a_server_that_cannot_start_says_why(server, clicks, cli):
    damaged = process("serve", "-i", write("model", "hello"), "--port", 0)
    assert (damaged.code, damaged.err) == (1, "error: model is not a streamlearn model, or its start is damaged\n")
    taken = process("serve", "-i", clicks.path, "--port", server.ports["http"])
    assert taken.code == 1
    assert "Address already in use" in taken.err
    assert "the same" in cli("serve", "-i", clicks.path, "--port", 9, "--line-port", 9, code=2).err


def test_check_tries_a_model_and_exits(table, cli):
    assert "takes a table's rows and gives probabilities" in cli("serve", "-i", table.path, "--check").err
    assert "cut short" in cli("serve", "-i", write("cut", table.path.read_bytes()[:-1]), "--check", code=1).err
