import os
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.serving.server import Server, read_lines, read_reply, request_bytes
from tests.support import DATA, write


def renamed_over(name, content):
    Path(write("draft", content)).replace(name)


def test_every_way_of_replacing_the_file(clicks, other_clicks):
    for folder, example in (("first", clicks), ("second", other_clicks)):
        write(f"{folder}/model", example.path.read_bytes())
    # As in a volume of Kubernetes, the name is a link through another link, and it is that one which changes.
    Path("data").symlink_to("first")
    Path("live").symlink_to("data/model")

    def flip_link():
        Path("next").symlink_to("second")
        Path("next").replace("data")

    with Server("live", "--poll-seconds", 0.02) as server:
        http, line = server.connect("http"), server.connect()
        for replace, example in [
            (flip_link, other_clicks),
            (lambda: shutil.copyfile(clicks.path, "live"), clicks),
            (lambda: renamed_over("live", other_clicks.path.read_bytes()), other_clicks),
        ]:
            replace()
            assert example.checksum in server.wait_for("swapped")
            http.sendall(request_bytes(example.text))
            assert read_reply(http) == (200, example.checksum, example.expected)
            line.sendall(example.text)
            assert read_lines(line, 200) == example.expected
        Path("live").unlink()
        assert "No such file" in server.wait_for("kept")
        assert server.ask(clicks.text) == other_clicks.expected


def test_a_model_that_will_not_do_is_reported_and_the_old_one_stays(clicks, table):
    good = clicks.path.read_bytes()
    cases = [
        (good[: len(good) // 2], "cut short"),
        (b"hello", "not a streamlearn model"),
        (table.path.read_bytes(), "takes a table's rows where the model in use takes vw lines"),
        ((DATA / "models/2/bayes-softmax.model").read_bytes(), "gives classes where"),
        ((DATA / "models/2/bayes-squared.model").read_bytes(), "gives numbers where"),
    ]
    with Server(write("live", good), "--poll-seconds", 0) as server:
        for content, words in cases:
            write("live", content)
            assert words in server.reload()
            assert words in server.health["last_failed_reload"]["error"]
            assert server.post(clicks.text) == (200, clicks.checksum, clicks.expected)
        assert (server.metric("failed_swaps_total"), server.metric("model_stale")) == (len(cases), 1)
        write("live", good)
        assert "holds the model in use" in server.reload()
        assert (server.metric("swaps_total"), server.health["stale"]) == (0, False)


def test_a_url_is_polled(clicks, other_clicks):
    url = Path(write("live", clicks.path.read_bytes())).absolute().as_uri()
    with Server(url, "--poll-seconds", 0.02) as server:
        renamed_over("live", other_clicks.path.read_bytes())
        server.wait_for("swapped")
        assert server.post(clicks.text).body == other_clicks.expected


@pytest.mark.slow
def test_a_hundred_swaps_under_load(clicks, other_clicks):
    examples = {each.checksum: each for each in (clicks, other_clicks)}
    done, rng = threading.Event(), random.Random(0)

    def over_http(connection, copies):
        seen = set()
        while not done.is_set():
            connection.sendall(request_bytes(clicks.text * copies))
            reply = read_reply(connection)
            assert (reply.status, reply.body) == (200, examples[reply.model].expected * copies)
            seen.add(reply.model)
        return seen

    def by_lines(connection):
        seen = set()
        while not done.is_set():
            connection.sendall(clicks.text)
            answers = read_lines(connection, 200)
            seen.add({each.expected: each.checksum for each in examples.values()}[answers])
        return seen

    live = write("live", clicks.path.read_bytes())
    with Server(live, "--workers", 2, "--poll-seconds", 0) as server, ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(over_http, server.connect("http"), copies) for copies in (1, 50)]
        clients.append(pool.submit(by_lines, server.connect()))
        try:
            for swap in range(100):
                content = (other_clicks, clicks)[swap % 2].path.read_bytes()
                if swap % 4 == 0:
                    cut = rng.randrange(len(content))
                    write(live, content[:cut] + bytes([content[cut] ^ 1]) + content[cut + 1 :] * rng.randrange(2))
                    assert "kept" in server.reload()
                rng.choice([write, renamed_over])(live, content)
                assert "swapped" in server.reload()
        finally:
            done.set()
        assert [client.result() for client in clients] == [set(examples)] * 3
        assert (server.metric("swaps_total"), server.metric("failed_swaps_total")) == (100, 25)
        # No process holds on to the old models.
        for pid in (server.process.pid, *server.workers):
            assert Path(f"/proc/{pid}/maps").read_text().count("streamlearn-model") == (pid != server.process.pid)
            assert len(os.listdir(f"/proc/{pid}/fd")) < 40  # noqa: PTH208
