"""Starts `streamlearn serve` for the benchmarks, and reads its memory."""

import contextlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import STREAMLEARN


class Server(NamedTuple):
    process: subprocess.Popen[str]
    http_port: int
    line_port: int

    def wait_for(self, word: str) -> str:
        return _logged(self.process, word)

    def megabytes(self) -> float:
        """The proportional set size of all its processes, in which a page that they share counts once.

        It leaves out the files of libraries, whose share depends on what else the machine runs.
        """
        pid = self.process.pid
        pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        summaries = [Path(f"/proc/{each}/smaps_rollup").read_text() for each in pids]
        return sum(map(int, re.findall(r"Pss_(?:Anon|Shmem): +(\d+)", "".join(summaries)))) * 1024 / 1e6


@contextlib.contextmanager
def serving(model: Path, workers: int = 1) -> Iterator[Server]:
    options = ["-i", model, "--port", 0, "--line-port", 0, "--workers", workers, "--poll-seconds", 0]
    with subprocess.Popen([*STREAMLEARN, "serve", *map(str, options)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process, *map(int, re.findall(r"127\.0\.0\.1:(\d+)", _logged(process, "serving"))))
        finally:
            process.terminate()


def _logged(process: subprocess.Popen[str], word: str) -> str:
    lines = []
    for line in process.stderr:
        if line.startswith(word):
            return line
        lines.append(line)
    raise SystemExit(f"the server ended:\n{''.join(lines)}")
