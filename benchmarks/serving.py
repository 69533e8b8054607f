"""The server under load from wrk, its line port beside VW's daemon, and its memory."""

import contextlib
import itertools
import json
import shutil
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import STREAMLEARN, VW, clicks, run
from benchmarks.servers import Server, serving

_SECONDS = 3
# So many rows are sent in turn, so that their weights aren't all in the processor's cache.
_SENT_ROWS = 20_000
_TEXT, _JSON = "text/plain", "application/json"
_TRAIN = [*STREAMLEARN, "train", "--quiet", "-b", 24]


class _Requests(NamedTuple):
    name: str
    bodies: Path
    content_type: str
    rows: int


class _Load(NamedTuple):
    requests: float
    failed: float
    seconds: float
    p50: float
    p99: float


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    """Each line is one run of thousands of requests, so `repeats` is not used."""
    model, newer, of_table, theirs = (folder / f"served-{name}.model" for name in ("lines", "newer", "table", "vw"))
    learned, sent = clicks(folder, rows // 25, "vw"), clicks(folder, _SENT_ROWS, "vw", seed=1)
    run([*_TRAIN, learned, "-f", model])
    run([*_TRAIN, sent, "-i", model, "-f", newer])
    run([*_TRAIN, clicks(folder, rows // 25, "jsonl"), "--label", "label", "-f", of_table])
    run([*VW, "--quiet", "--loss_function", "logistic", "-b", 24, "-d", learned, "-f", theirs])
    lines = sent.read_text().splitlines()
    json_lines = clicks(folder, _SENT_ROWS, "jsonl", seed=1).read_text().splitlines()
    objects = list(map(json.loads, json_lines))
    text, single = (_requests(folder, "HTTP, text", lines, _TEXT, count) for count in (200, 1))

    yield "| Requests | Rows in each | Workers | Connections | Rows a second | p50, ms | p99, ms |"
    yield "|---|---|---|---|---|---|---|"
    with serving(model) as server:
        yield _line(server, text, workers=1, connections=1)
        yield _line(server, text, workers=1, connections=8)
        yield _line(server, _requests(folder, "HTTP, lines in JSON", lines, _JSON, 200), workers=1, connections=1)
        yield _line(server, single, workers=1, connections=1)
    with serving(of_table) as server:
        yield _line(server, _requests(folder, "HTTP, JSON Lines", json_lines, _TEXT, 200), workers=1, connections=1)
        yield _line(server, _requests(folder, "HTTP, objects in JSON", objects, _JSON, 200), workers=1, connections=1)
    live = shutil.copyfile(model, folder / "served-live.model")
    with serving(live, workers=2) as server:
        yield _line(server, text, workers=2, connections=8)
    with serving(live) as server, ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_line, server, text._replace(name="HTTP, text, swapping without pause"), 1, 1)
        while not loading.done():
            _swap(server, live, newer, model)
        yield loading.result()
    apart = ["unshare", "--map-root-user", "--net"]
    yield from run([*apart, sys.executable, "-m", "benchmarks.serving_lines", sent, model, theirs]).output.splitlines()
    yield ""
    yield from _memory(live, [newer, model], single, lines, requests=rows // 5)


def _memory(live: Path, models: list[Path], single: _Requests, lines: list[str], requests: int) -> Iterator[str]:
    yield "| All the processes, with 268 MB of weights | PSS, MB |"
    yield "|---|---|"
    for name, workers in {"1 worker": 1, "4 workers": 4}.items():
        with serving(live, workers) as server:
            yield f"| {name} | {server.megabytes():.0f} |"
            _swap(server, live, *models * 3)
            yield f"| {name}, after 6 swaps | {server.megabytes():.0f} |"
    over_http = over_lines = 0.0
    with serving(live, workers=2) as server, ThreadPoolExecutor(1) as pool:
        for goal in (1, requests):
            while over_http + over_lines < goal:
                loading = pool.submit(_wrk, server, single, connections=4)
                over_lines += _ask_lines(server, lines, until=loading.done)
                over_http += loading.result().requests
            counts = f"{over_http + over_lines:,.0f} requests, {over_http:,.0f} of them HTTP"
            yield f"| 2 workers, after {counts} | {server.megabytes():.0f} |"


def _ask_lines(server: Server, lines: list[str], until: Callable[[], bool]) -> int:
    """Ask for one line at a time on each of many connections. Returns the number of requests."""
    requests, count = itertools.cycle(f"{line}\n".encode() for line in lines), 0
    with contextlib.ExitStack() as opened:
        address = ("127.0.0.1", server.line_port)
        connections = [opened.enter_context(socket.create_connection(address)) for _ in range(128)]
        while not until():
            for connection in connections:
                connection.sendall(next(requests))
            count += sum(connection.recv(100).count(b"\n") for connection in connections)
    return count


def _swap(server: Server, live: Path, *models: Path) -> None:
    for model in models:
        shutil.copyfile(model, live)
        server.process.send_signal(signal.SIGHUP)
        server.wait_for("swapped")


def _requests(folder: Path, name: str, rows: list[Any], content_type: str, count: int) -> _Requests:
    runs = [rows[start : start + count] for start in range(0, len(rows), count)]
    bodies = folder / f"{name} {count}.bodies"
    bodies.write_text("\f".join(map(json.dumps if content_type == _JSON else "\n".join, runs)))
    return _Requests(name, bodies, content_type, count)


def _line(server: Server, requests: _Requests, workers: int, connections: int) -> str:
    load = _wrk(server, requests, connections)
    figures = f"{requests.rows * load.requests / load.seconds:,.0f} | {load.p50:.2f} | {load.p99:.2f}"
    return f"| {requests.name} | {requests.rows} | {workers} | {connections} | {figures} |"


def _wrk(server: Server, requests: _Requests, connections: int) -> _Load:
    options = ["-t", 1, "-c", connections, "-d", _SECONDS, "-s", Path(__file__).with_suffix(".lua")]
    url = f"http://127.0.0.1:{server.http_port}/predict"
    output = run(["wrk", *options, url, "--", requests.bodies, requests.content_type]).output
    load = _Load(*map(float, output.splitlines()[-1].split()))
    if load.failed:
        sys.exit(f"some requests failed:\n{output}")
    return load
