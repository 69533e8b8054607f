"""A real `streamlearn serve` on loopback, and clients for it."""

import contextlib
import http.client
import json
import queue
import re
import signal
import socket
import threading
import time
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tests.support import spawn

# Only a failing test waits this long.
PATIENCE = 200
BOTH_PORTS = ("--port", 0, "--line-port", 0)


class Reply(NamedTuple):
    status: int
    model: str
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def reply_of(response):
    return Reply(response.status, response.headers["streamlearn-model"], response.read())


def read_reply(connection):
    """The next HTTP response on a socket."""
    response = http.client.HTTPResponse(connection)
    response.begin()
    return reply_of(response)


def read_lines(connection, count):
    received = b""
    while received.count(b"\n") < count:
        more = connection.recv(2**16)
        assert more, received
        received += more
    return received


def read_to_end(connection):
    """All that comes until the server closes the connection."""
    parts = []
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(2**16):
            parts.append(more)
    return b"".join(parts)


def request_bytes(body, *headers):
    lines = ["POST /predict HTTP/1.1", "Host: test", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


class Server:
    def __init__(self, model, *options, ports=BOTH_PORTS, **popen):
        self.process = spawn("serve", "-i", model, *ports, *options, **popen)
        self.log = []
        self._unread = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()
        self._opened = contextlib.ExitStack()
        ready = self.wait_for("^serving ")
        self.ports = {scheme: int(port) for scheme, port in re.findall(r"(\w+)://127\.0\.0\.1:(\d+)", ready)}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._opened.close()
        with self.process:
            self.process.terminate()
            self._reader.join(PATIENCE)
        assert "Traceback" not in "".join(self.log), "".join(self.log)

    def _read_log(self):
        for line in self.process.stderr:
            self.log.append(line.decode())
            self._unread.put(line.decode())
        self._unread.put(None)

    def wait_for(self, pattern):
        """The next line of the log that matches."""
        while line := self._unread.get(timeout=PATIENCE):
            if re.search(pattern, line):
                return line
        raise AssertionError("".join(self.log))

    def reload(self):
        """Send SIGHUP, and return what the log says of the result."""
        self.process.send_signal(signal.SIGHUP)
        return self.wait_for("swapped|kept|holds")

    @property
    def workers(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def connect(self, scheme="tcp"):
        connection = socket.create_connection(("127.0.0.1", self.ports[scheme]), PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self._opened.enter_context(connection)

    def ask(self, text):
        """The line port's answers to a whole text."""
        with self.connect() as connection:
            connection.sendall(text)
            connection.shutdown(socket.SHUT_WR)
            return read_to_end(connection)

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.ports["http"], PATIENCE)) as connection:
            connection.request(method, path, body, headers or {})
            return reply_of(connection.getresponse())

    def post(self, body, query="", content_type="text/plain"):
        return self.request("POST", f"/predict{query}", body, {"Content-Type": content_type})

    def post_json(self, content, query=""):
        return self.post(json.dumps(content), query, "application/json")

    @property
    def health(self):
        return self.request("GET", "/health").json

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.request("GET", "/metrics").body.decode())
        samples = [sample for family in families for sample in family.samples]
        [value] = [each.value for each in samples if each.name == f"streamlearn_{name}" and each.labels == labels]
        return value
