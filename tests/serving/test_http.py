import csv
import json
import urllib.parse

import pytest

from tests.serving.server import Server, read_reply, request_bytes
from tests.support import DATA

JSON = "application/json"


def test_text_is_answered_with_the_lines_of_predict(server, clicks):
    # The first request is scored in a thread, and later ones on the event loop.
    for _ in range(3):
        assert server.post(clicks.text) == (200, clicks.checksum, clicks.expected)
    assert server.post(clicks.text * 300).body == clicks.expected * 300
    assert server.post(b"").body == b""


def test_json_rows(server, clicks):
    rows = clicks.text.decode().splitlines()
    expected = {"predictions": pytest.approx(clicks.numbers, abs=1e-6), "model": clicks.checksum}
    assert server.post_json({"rows": rows}).json == expected
    assert server.post_json(rows).json == expected
    assert server.post_json([]).json["predictions"] == []


def test_probabilities_on_request(server, clicks):
    answer = server.post_json({"rows": [clicks.lines[0].decode()], "probabilities": True}).json
    assert answer["classes"] == ["0", "1"]
    assert answer["probabilities"] == [pytest.approx([1 - clicks.numbers[0], clicks.numbers[0]], abs=1e-6)]


def test_a_shared_context_is_part_of_every_row(server):
    whole = server.post_json(["|user u3 |ad a1", "|user u3 |ad a2"]).json["predictions"]
    expected = pytest.approx(whole, abs=2e-6)
    assert server.post_json({"rows": ["|ad a1", "|ad a2"], "shared": "|user u3"}).json["predictions"] == expected
    as_objects = {"rows": [{"ad": "a1"}, {"ad": "a2"}], "shared": {"user": "u3"}}
    assert server.post_json(as_objects).json["predictions"] == expected
    lines = server.post(b"|ad a1\n|ad a2\n", "?shared=" + urllib.parse.quote("|user u3")).body
    assert list(map(float, lines.split())) == expected


def test_a_bad_row_is_named_or_skipped(server, clicks):
    text = clicks.lines[0] + b"|ad price:nan\n"
    refused = server.post(text)
    assert refused.status == 400
    assert "line 2" in refused.json["error"]
    assert server.post(text, "?skip_bad=true").body == clicks.answers[0] + b"nan\n"
    answer = server.post_json({"rows": text.decode().splitlines(), "skip_bad": True})
    assert answer.json["predictions"] == [pytest.approx(clicks.numbers[0], abs=1e-6), None]


@pytest.mark.parametrize(
    ("body", "query", "content_type", "status", "words"),
    [
        (b"{", "", JSON, 400, "not valid JSON"),
        (b'["\xff"]', "", JSON, 400, "not valid JSON"),
        pytest.param(b"[" * 100_000, "", JSON, 400, "not valid JSON", id="deep"),
        (b"7", "", JSON, 400, "rows"),
        (b'{"user": "u1"}', "", JSON, 400, "rows"),
        (b'{"rows": [], "shard": "|a"}', "", JSON, 400, "'shard'"),
        (b'{"rows": [], "shared": 7}', "", JSON, 400, "shared"),
        (b'{"rows": [], "skip_bad": "no"}', "", JSON, 400, "true or false"),
        (b'["|a x", 7]', "", JSON, 400, "one sort"),
        (b"[null]", "", JSON, 400, "one sort"),
        (b'["|a x\\n|a y"]', "", JSON, 400, "line break"),
        (b'["|a \\ud800"]', "", JSON, 400, "Unicode"),
        (b"|a x", "?skip=1", "text/plain", 400, "'skip'"),
        (b"|a x", "?rows=1", "text/plain", 400, "body"),
        (b"|a x", "?probabilities=1", "text/plain", 400, "JSON"),
        (b"|a x", "", "application/x-www-form-urlencoded", 415, "--data-binary"),
        (b"|a caf\xe9", "", "text/plain; charset=ISO-8859-1", 415, "UTF-8"),
    ],
)
def test_bad_requests(server, clicks, body, query, content_type, status, words):
    reply = server.post(body, query, content_type)
    assert (reply.status, reply.model) == (status, clicks.checksum)
    assert words in reply.json["error"]


def test_other_paths_methods_and_protocols(server, clicks):
    assert server.request("GET", "/predict")[:2] == (405, clicks.checksum)
    assert server.request("POST", "/predict/")[:2] == (404, clicks.checksum)
    assert server.request("POST", "/predict", b"|a x", {"Content-Encoding": "gzip"}).status == 415
    connection = server.connect("http")
    connection.sendall(clicks.lines[0])
    assert read_reply(connection)[:2] == (400, clicks.checksum)


def test_a_client_that_offers_http2_is_answered(server, clicks):
    connection = server.connect("http")
    offer = ("Connection: Upgrade, HTTP2-Settings", "HTTP2-Settings: AAEAAEAAAAIAAAAB", "Upgrade: h2c")
    connection.sendall(request_bytes(clicks.text, *offer))
    assert read_reply(connection).body == clicks.expected
    connection.sendall(request_bytes(clicks.lines[0], "Connection: Upgrade", "Upgrade: other"))
    assert read_reply(connection).status == 400


def test_a_body_in_chunks(server, clicks):
    assert server.post(iter(clicks.lines)).body == clicks.expected


def test_health(server, clicks):
    health = server.health
    assert (health["path"], health["checksum"], health["rows"]) == (str(clicks.path), clicks.checksum, 1000)
    assert health["last_failed_reload"] is None
    assert [health["worker"]] == server.workers


def test_a_table_takes_its_own_rows_and_objects(table_server, table):
    assert table_server.post(table.text, content_type="text/csv").body == table.expected
    objects = list(csv.DictReader(table.text.decode().splitlines()))
    assert table_server.post("\n".join(map(json.dumps, objects))).body == table.expected
    assert table_server.post_json(objects).json["predictions"] == pytest.approx(table.numbers, abs=1e-6)


def test_classes(cli):
    model, rows = DATA / "models/2/bayes-softmax.model", DATA / "models/2/three.vw"
    expected = cli("predict", rows, "-i", model).out
    with Server(model) as server:
        assert server.post(rows.read_bytes()).body.decode() == expected
        asked = {"rows": [*rows.read_text().splitlines(), "|a x:nan"], "skip_bad": True, "probabilities": True}
        answer = server.post_json(asked).json
    *chosen, bad = answer["predictions"]
    assert list(map(str, chosen)) == [line.split()[0] for line in expected.splitlines()]
    assert (bad, answer["probabilities"][-1]) == (None, [None] * 3)
    first = answer["probabilities"][0]
    assert answer["classes"][first.index(max(first))] == str(chosen[0])
