"""Times whole processes, taking turns so that a machine's slow minutes fall on every contender alike."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

STREAMLEARN = [str(Path(sys.executable).with_name("streamlearn"))]
VW = [sys.executable, "-m", "vowpalwabbit"]
# The public data sets.
DATA = Path(os.environ.get("STREAMLEARN_DATA", "../shared/data"))


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def run(command: Sequence[object], **environment: str) -> Run:
    """Call this from a small process: a child's peak memory starts at its parent's."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(f"{command} failed:\n{text}")
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, text)


def alternate(commands: Sequence[Sequence[object]], repeats: int) -> list[Run]:
    """For each command, its median time, its highest peak and its last output."""
    rounds = [[run(_warmed(command)) for command in commands] for _ in range(repeats)]
    return [
        Run(statistics.median(one.seconds for one in runs), max(one.peak_mb for one in runs), runs[-1].output)
        for runs in zip(*rounds, strict=True)
    ]


def _warmed(command: Sequence[object]) -> Sequence[object]:
    """Read the files that it names, since a machine may drop idle ones from its page cache between turns."""
    files = [part for part in command if isinstance(part, Path) and part.is_file()]
    subprocess.run(["cat", os.devnull, *files], stdout=subprocess.DEVNULL, check=True)
    return command


def clicks(folder: Path, rows: int, ending: str, seed: int = 0) -> Path:
    """A generated click log, which is kept for later runs."""
    path = folder / f"clicks-{rows}-{seed}.{ending}"
    if not path.exists():
        draft = path.with_stem("draft")
        run([sys.executable, Path(__file__).with_name("make_clicks.py"), rows, draft, "--seed", seed])
        draft.replace(path)
    return path
