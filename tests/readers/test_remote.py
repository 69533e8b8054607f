"""URLs, against moto's S3 server on 127.0.0.1."""

import gzip
import io
import os
import re
import socket
import threading
from pathlib import Path

import boto3
import fsspec
import pandas as pd
import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from streamlearn.files import remote
from tests.support import click_lines, learned_content, process, write

LINES = click_lines(3000)
BUCKETS = iter(range(10**6))


class Store:
    """The server, with a log of its requests, and ways to spoil its answers."""

    def __init__(self):
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.server = make_server("127.0.0.1", 0, self, threaded=True)
        self.reset()

    def reset(self):
        self.requests, self.cuts, self.on_request = [], 0, lambda request: None

    def __call__(self, environ, start_response):
        request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}?{environ['QUERY_STRING']}"
        self.requests.append(request)
        if self.on_request(request):
            start_response("403 Forbidden", [("Content-Length", "0")])
            return
        body = b"".join(self._moto(environ, start_response))
        if self.cuts and re.search(r"bytes=[1-9]", environ.get("HTTP_RANGE", "")):
            self.cuts -= 1
            yield body[: len(body) // 2]
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
            return
        yield body


@pytest.fixture(scope="module")
def server():
    store = Store()
    threading.Thread(target=store.server.serve_forever, daemon=True).start()
    yield store
    store.server.shutdown()


@pytest.fixture
def s3(server, monkeypatch):
    """An empty bucket. No client has any other place to look."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server.port}",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(remote, "RETRY_SECONDS", (0, 0, 0))
    server.reset()
    server.bucket = bucket = boto3.resource("s3").create_bucket(Bucket=f"logs{next(BUCKETS)}")
    server.url = f"s3://{bucket.name}"
    server.put = lambda key, body: bucket.put_object(Key=key, Body=body)
    server.get = lambda key: bucket.Object(key).get()["Body"].read()
    server.listed = lambda: sorted(each.key for each in bucket.objects.all())
    return server


def parquet(frame):
    frame.to_parquet(file := io.BytesIO())
    return file.getvalue()


def test_train_continue_and_predict(cli, s3):
    s3.put("vw/day=2/a.vw.gz", gzip.compress("".join(LINES[:1000]).encode()))
    s3.put("vw/day=10/a.vw", "".join(LINES[1000:2000]))
    s3.put("vw/_SUCCESS", "")
    cli("train", f"{s3.url}/vw/", "-f", f"{s3.url}/live.model")
    cli("train", write("rest.vw", LINES[2000:]), "-i", f"{s3.url}/live.model", "-f", f"{s3.url}/live.model")
    cli("train", write("all.vw", LINES), "-f", "local.model")
    assert learned_content(f"{s3.url}/live.model") == learned_content("local.model")
    assert "nothing is new" in cli("train", f"{s3.url}/vw/", "-i", f"{s3.url}/live.model", "--skip-learned").err
    assert (
        "has been learned as s3"
        in cli("train", write("b.vw", LINES[1000:2000]), "-i", f"{s3.url}/live.model", code=1).err
    )
    for _ in range(2):
        cli("predict", "rest.vw", "-i", f"{s3.url}/live.model", "-p", f"{s3.url}/out/scores.parquet")
    scores = pd.read_parquet(io.BytesIO(s3.get("out/scores.parquet")))["prediction"]
    assert scores.tolist() == pytest.approx(cli("predict", "rest.vw", "-i", "local.model").numbers, abs=1e-6)
    assert cli("evaluate", "rest.vw", "--predictions", f"{s3.url}/out/scores.parquet", "--json").json["rows"] == 1000
    assert not [key for key in s3.listed() if key.endswith(".tmp")]


def test_where_lists_and_opens_no_other_partition(cli, s3):
    for day in ("2024-03-07", "2024-03-08"):
        s3.put(f"clicks/dt={day}/part-0.parquet", parquet(pd.DataFrame({"click": [1, 0], "site": ["a", "b"]})))
    s3.reset()
    options = ["--where", "dt>=2024-03-08", "--label", "click", "--json"]
    rows = cli("features", f"{s3.url}/clicks/", *options).rows
    assert [row["names"][:-1] for row in rows] == [["dt^hour=0", "dt^weekday=fri", f"site^{site}"] for site in "ab"]
    assert not [request for request in s3.requests if "03-07" in request]


@pytest.mark.slow
def test_a_listing_of_several_pages(cli, s3):
    for number in range(1010):
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(
            s3.bucket.name, f"parts/part-{number}", LINES[number].encode()
        )
    ours = cli("train", f"{s3.url}/parts", "-p", "-").out
    assert ours == cli("train", write("all.vw", LINES[:1010]), "-p", "-").out
    assert [request for request in s3.requests if "continuation-token" in request]


@pytest.mark.parametrize("ending", ["vw", "parquet"])
def test_a_connection_that_is_cut(cli, s3, monkeypatch, ending):
    monkeypatch.setattr(remote, "REQUEST_BYTES", 10_000)
    frame = pd.DataFrame({"y": [0, 1] * 10_000, "x": [row / 7 for row in range(20_000)]})
    content = parquet(frame) if ending == "parquet" else "".join(LINES).encode()
    options = ["-p", "-", *["--label", "y"] * (ending == "parquet")]
    s3.put(f"rows.{ending}", content)
    s3.cuts = 5
    ours = cli("train", f"{s3.url}/rows.{ending}", *options).out
    assert (ours, s3.cuts) == (cli("train", write(f"rows.{ending}", content), *options).out, 0)
    s3.cuts = 10**6
    assert f"can't read {s3.url}/rows" in cli("train", f"{s3.url}/rows.{ending}", *options, "-f", "m", code=1).err
    assert not Path("m").exists()


def test_an_object_that_is_replaced_stops_the_run(cli, s3):
    def replace(request):
        if request.startswith("GET") and "rows.vw" in request:
            s3.reset()
            s3.put("rows.vw", "".join(LINES[:200]))

    s3.put("rows.vw", "".join(LINES[:100]))
    s3.on_request = replace
    assert "was replaced or removed during the run" in cli("train", f"{s3.url}/rows.vw", code=1).err


def test_outputs_appear_whole_or_not_at_all(cli, s3, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cli("train", write("rows.vw", LINES), "-f", f"{s3.url}/m")
    s3.put("scores", "0.5\n")
    s3.put("day.vw", LINES[0])
    before = {key: s3.get(key) for key in s3.listed()}
    cli("predict", write("bad.vw", [*LINES, "bad\n"]), "-i", f"{s3.url}/m", "-p", f"{s3.url}/scores", code=1)
    assert "not a model" in cli("train", "rows.vw", "-f", f"{s3.url}/day.vw", code=2).err
    assert "would overwrite" in cli("predict", "rows.vw", "-i", f"{s3.url}/m", "-p", f"{s3.url}/day.vw", code=2).err
    s3.on_request = lambda request: request.startswith(f"PUT /{s3.bucket.name}/m?")
    error = cli("train", "rows.vw", "-i", f"{s3.url}/m", "-f", f"{s3.url}/m", "--relearn", code=1).err
    assert cli("model", "info", re.search(r"kept as (.*)\.", error)[1], "--json").json["rows"] == 6000
    assert {key: s3.get(key) for key in s3.listed()} == before


def test_what_is_not_there_is_named(cli, s3):
    assert f"can't read {s3.url}/none: No such file" in cli("train", f"{s3.url}/none", code=1).err
    assert "can't read the model" in cli("predict", write("rows.vw", LINES), "-i", f"{s3.url}/none", code=1).err
    assert "can't write s3://absent/m" in cli("train", "rows.vw", "-f", "s3://absent/m", code=1).err
    assert "is a URL" in cli("train", "rows.vw", "--cache", f"{s3.url}/cache", code=2).err


@pytest.mark.slow
def test_workers_read_and_write_their_own_shares(cli, s3):
    for part in range(3):
        s3.put(f"vw/part-{part}", "".join(LINES[part::3]))
    cli("train", f"{s3.url}/vw", "-f", f"{s3.url}/m")
    s3.put("scores/part-9-9.txt", "0.5\n")
    options = [f"{s3.url}/vw", "-i", f"{s3.url}/m"]
    result = process("predict", *options, "-p", f"{s3.url}/scores", "--dask", "local", "--workers", 1)
    assert result.code == 0, result.err
    names = [key for key in s3.listed() if re.match("scores/.", key)]
    assert names[0] == "scores/_SUCCESS"
    assert b"".join(map(s3.get, names)).decode() == cli("predict", *options).out


def test_other_schemes_go_through_fsspec(cli):
    fsspec.filesystem("memory").pipe("/logs/day=1/a.vw", "".join(LINES).encode())
    cli("train", "memory://logs", "-f", "memory://models/m")
    assert cli("model", "info", "memory://models/m", "--json").json["rows"] == 3000
    assert "can't be used" in cli("train", "nosuch://logs", code=2).err
    assert cli("train", Path(write("rows.vw", LINES)).absolute().as_uri(), "--json").json["rows"] == 3000
