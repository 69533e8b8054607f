import csv
import json
import os
import random
from pathlib import Path

import pytest

from streamlearn.serving.line_port import MAX_LINE_BYTES
from tests.serving.server import Server, read_lines
from tests.support import process, write


def in_pieces(server, text, answers, seed):
    """The answers to a text that is cut at random. Each piece waits for an exchange on another connection."""
    connection, other, rng = server.connect(), server.connect(), random.Random(seed)
    while text:
        size = rng.choice([1, 5, 60, 700])
        connection.sendall(text[:size])
        text = text[size:]
        other.sendall(b"{}\n")
        read_lines(other, 1)
    return read_lines(connection, answers)


def test_each_line_is_answered_before_the_next(server, clicks):
    connection = server.connect()
    for line, answer in zip(clicks.lines, clicks.answers, strict=True):
        connection.sendall(line)
        assert read_lines(connection, 1) == answer


@pytest.mark.parametrize("seed", range(3))
def test_answers_are_the_same_wherever_the_bytes_are_cut(server, clicks, seed):
    assert in_pieces(server, clicks.text, 200, seed) == clicks.expected


def test_a_client_that_stops_sending_gets_every_answer(server, clicks):
    assert server.ask((clicks.text * 100).rstrip()) == clicks.expected * 100
    assert server.ask(b"") == b""


def test_blank_lines_get_no_answer_and_bad_ones_nan(server, clicks):
    text = b"\n \r\n" + clicks.lines[0].replace(b"\n", b"\r\n") + b"|ad price:nan\n\n" + clicks.lines[1]
    assert server.ask(text) == clicks.answers[0] + b"nan\n" + clicks.answers[1]


def test_data_is_never_a_command(server, clicks, tmp_path):
    target = tmp_path / "saved"
    plain, tagged = server.ask(f"|user u1\nsave_{target}|user u1\n".encode()).decode().splitlines()
    assert tagged == f"{plain} save_{target}"
    assert not target.exists()
    # In VW a first byte of zero selects its cache's format.
    assert server.ask(b"\0\1\2\n" + clicks.lines[0]) == b"nan\n" + clicks.answers[0]
    assert server.ask(b"1 |user u1\n" * 100 + clicks.text).endswith(clicks.expected)


def test_random_bytes_get_an_answer_for_each_line(server, table_server):
    rng = random.Random(0)
    alphabet = [b"|", b" ", b":", b",", b'"', b"{", b"}", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"1", b"a", b"'"]
    lines = [b"x" + b"".join(rng.choices(alphabet, k=rng.randrange(9))) + b"\n" for _ in range(500)]
    for each in (server, table_server):
        together = each.ask(b"".join(lines))
        assert together.count(b"\n") == len(lines)
        assert together == in_pieces(each, b"".join(lines), len(lines), 0)


def test_a_line_past_the_limit_gets_nan(server, clicks):
    longest = clicks.lines[0].rstrip().ljust(MAX_LINE_BYTES)
    text = longest + b"\n" + longest + b" \n" + clicks.lines[1] + longest * 5
    assert server.ask(text) == clicks.answers[0] + b"nan\n" + clicks.answers[1] + b"nan\n"


def test_a_tables_header_holds_for_its_connection(table_server, table):
    reversed_text = b"".join(b",".join(line.rstrip().split(b",")[::-1]) + b"\n" for line in table.lines)
    assert in_pieces(table_server, reversed_text, len(table.answers), 0) == table.expected
    assert table_server.ask(b"".join(table.lines[1:])) == table.expected


def test_a_tables_bad_line_spoils_no_other(table_server, table):
    as_json = json.dumps(next(csv.DictReader(table.text.decode().splitlines()))).encode() + b"\n"
    row, answer = table.lines[1], table.answers[0]
    text = row + b'"open\n' + row + b"\xff\n" + as_json + b"{\n" + row
    assert table_server.ask(text) == b"nan\n".join([answer] * 4)


def test_without_the_extra_only_http_is_missing(clicks):
    libraries = ["uvicorn", "starlette", "httptools", "uvloop", "prometheus_client"]
    write("hidden/sitecustomize.py", f"import sys\nsys.modules.update(dict.fromkeys({libraries}))\n")
    bare = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path("hidden").absolute()), os.getenv("PYTHONPATH", "")])}
    with Server(clicks.path, ports=("--line-port", 0), env=bare) as server:
        assert list(server.ports) == ["tcp"]
        assert server.ask(clicks.text * 100) == clicks.expected * 100
    refused = process("serve", "-i", clicks.path, "--port", 0, env=bare)
    assert refused.code == 1
    assert 'pip install ".[serve]"' in refused.err
