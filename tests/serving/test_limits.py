import contextlib
import select
import socket
import struct
import threading

import pytest

from tests.serving.server import PATIENCE, Server, read_lines, read_reply, read_to_end, request_bytes, wait_until


@pytest.fixture(scope="module")
def strict(clicks):
    limits = ("--max-bytes", 20_000, "--max-rows", 200, "--request-seconds", 1, "--idle-seconds", 2)
    with Server(clicks.path, *limits) as started:
        yield started


def test_sizes(strict, clicks):
    longest = clicks.lines[0].rstrip().ljust(20_000)
    assert strict.post(longest).body == clicks.answers[0]
    assert strict.post(clicks.text).body == clicks.expected
    for reply, option in [
        (strict.post(longest + b" "), "--max-bytes"),
        (strict.post(longest * 500), "--max-bytes"),
        (strict.post(iter([longest, b" "])), "--max-bytes"),
        (strict.post(clicks.text + b"|"), "--max-rows"),
        (strict.post_json(["|"] * 201), "--max-rows"),
        (strict.post_json({"rows": ["|"] * 200, "shared": "|a " + "x" * 1000}), "shared"),
    ]:
        assert reply.status == 413
        assert option in reply.json["error"]


def test_endless_headers_are_refused(server):
    connection = server.connect("http")
    connection.sendall(b"GET /health HTTP/1.1\r\nCookie: " + b"x" * 500_000)
    assert read_reply(connection).status == 431


def test_slow_and_silent_clients_are_dropped(strict, clicks):
    request = request_bytes(clicks.text)
    in_headers, in_body, silent, silent_line = (*(strict.connect("http") for _ in range(3)), strict.connect())
    in_headers.sendall(request[:20])
    in_body.sendall(request[:-20])
    assert strict.post(clicks.text).body == clicks.expected
    assert read_reply(in_headers)[:2] == read_reply(in_body)[:2] == (408, clicks.checksum)
    assert [read_to_end(each) for each in (in_headers, in_body, silent, silent_line)] == [b""] * 4
    assert strict.metric("dropped_connections_total", port="line") == 1


def test_connections_past_the_limit_are_refused(clicks):
    with Server(clicks.path, "--max-connections", 2) as server:
        held = [server.connect(), server.connect()]
        for connection in held:
            connection.sendall(clicks.lines[0])
            assert read_lines(connection, 1) == clicks.answers[0]
        assert server.post(clicks.text)[:2] == (503, clicks.checksum)
        assert read_to_end(server.connect()) == b""
        held[0].close()
        wait_until(lambda: server.post(clicks.text).body == clicks.expected)


def test_large_bodies_that_are_held_at_once_are_bounded(clicks):
    body = clicks.lines[0].rstrip().ljust(300_000)
    with Server(clicks.path, "--max-bytes", len(body), "--request-seconds", 100) as server:
        unfinished = [server.connect("http") for _ in range(33)]
        for connection in unfinished:
            connection.sendall(request_bytes(body)[:-1])
        refused, _, _ = select.select(unfinished, [], [], PATIENCE)
        assert read_reply(refused[0]).status == 503
        assert server.post(clicks.text).body == clicks.expected
        for connection in unfinished:
            connection.close()
        wait_until(lambda: server.post(body).body == clicks.answers[0])


def test_clients_that_vanish_harm_no_other(server, clicks):
    large = clicks.text * 50
    for scheme, sent in [("http", request_bytes(large)), ("http", request_bytes(large)[:-9]), ("tcp", large)] * 10:
        with server.connect(scheme) as connection:
            # Closing then resets the connection.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.sendall(sent)
    assert server.post(clicks.text).body == server.ask(clicks.text) == clicks.expected


def test_a_client_that_does_not_read_is_made_to_wait(server, clicks):
    tag = b"t" * 1000
    answer = server.ask(tag + b"|user u1\n")
    lines, sent = (tag + b"|user u1\n") * 100_000, 0
    connection = server.connect()
    connection.settimeout(1)
    with contextlib.suppress(TimeoutError):
        while sent < len(lines):
            sent += connection.send(memoryview(lines)[sent:])
    assert sent < len(lines)
    assert server.ask(clicks.text) == clicks.expected
    connection.settimeout(None)

    def finish():
        connection.sendall(memoryview(lines)[sent:])
        connection.shutdown(socket.SHUT_WR)

    threading.Thread(target=finish).start()
    assert read_to_end(connection) == answer * 100_000


def test_pipelined_requests_are_answered_in_order_up_to_a_limit(server, clicks):
    connection = server.connect("http")
    connection.sendall(b"".join(map(request_bytes, clicks.lines)) + request_bytes(b"", "Connection: close"))
    bodies = [part.partition(b"\r\n\r\n")[2] for part in read_to_end(connection).split(b"HTTP/1.1 200")]
    assert b"".join(bodies) == clicks.expected
    flood = server.connect("http")
    with pytest.raises(ConnectionError):
        flood.sendall(request_bytes(b"|") * 1_000_000)
