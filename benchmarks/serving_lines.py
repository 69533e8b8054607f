"""Times the line port beside VW's daemon: serving_lines.py ROWS OUR_MODEL THEIR_MODEL

That daemon listens on every interface and obeys `save` tags, so this is run under `unshare --net`.
"""

import contextlib
import fcntl
import os
import signal
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import VW
from benchmarks.servers import serving

_SECONDS, _TURNS = 0.7, 3
_VW_PORT = 26542
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def _bring_up_loopback() -> None:
    """A new network namespace has that interface, and it is down. See netdevice(7)."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


@contextlib.contextmanager
def _vw_daemon(model: str) -> Iterator[None]:
    options = ["--daemon", "--foreground", "--num_children", "1", "--port", str(_VW_PORT), "--link", "logistic"]
    # VW's Python package runs the daemon's loop only if it sees an option about the data.
    options += ["--passes", "1"]
    with subprocess.Popen([*VW, *options, "-t", "-i", model, "--quiet"], process_group=0) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def _connect(port: int) -> socket.socket:
    for _ in range(300):
        with contextlib.suppress(ConnectionRefusedError):
            connection = socket.create_connection(("127.0.0.1", port), 30)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        time.sleep(0.1)
    raise SystemExit(f"nothing listens on port {port}")


def _round_trips(connection: socket.socket, requests: list[bytes], count: int) -> Iterator[float]:
    """The seconds of each exchange of `count` lines."""
    end = time.perf_counter() + _SECONDS
    while (started := time.perf_counter()) < end:
        requests.append(request := requests.pop(0))
        connection.sendall(request)
        missing = count
        while missing:
            answers = connection.recv(2**16)
            if not answers or b"nan" in answers:
                raise SystemExit("a line wasn't scored")
            missing -= answers.count(b"\n")
        yield time.perf_counter() - started


def main(rows: str, our_model: str, their_model: str) -> None:
    _bring_up_loopback()
    lines = Path(rows).read_bytes().splitlines(keepends=True)
    with serving(Path(our_model)) as server, _vw_daemon(their_model):
        connections = {"Line port": _connect(server.line_port), "`vw --daemon`": _connect(_VW_PORT)}
        for count in (200, 1):
            requests = [b"".join(lines[start : start + count]) for start in range(0, len(lines), count)]
            times: dict[str, list[float]] = {name: [] for name in connections}
            for _ in range(_TURNS):
                for name, connection in connections.items():
                    times[name] += _round_trips(connection, requests, count)
            for name, seconds in times.items():
                cuts = statistics.quantiles(seconds, n=100)
                rate = count / statistics.mean(seconds)
                print(f"| {name} | {count} | 1 | 1 | {rate:,.0f} | {cuts[49] * 1e3:.2f} | {cuts[98] * 1e3:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
