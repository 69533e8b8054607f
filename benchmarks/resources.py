"""Memory, start-up, a long pipe, and the parts of a run that nothing can go below."""

import shlex
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import STREAMLEARN, Run, alternate, clicks, run
from benchmarks.speed import LABEL, TABLES, TRAIN

_PARTS = [sys.executable, "-m", "benchmarks.parts"]


def memory(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    yield f"| Peak MB by default | {rows // 10:,} rows | {rows:,} rows |"
    yield "|---|---|---|"
    for name, ending, options in [("VW text", "vw", []), *((name, ending, LABEL) for name, ending in TABLES.items())]:
        commands = [[*TRAIN, clicks(folder, n, ending), *options, "-f", folder / "model"] for n in (rows // 10, rows)]
        yield f"| {name} | " + " | ".join(f"{result.peak_mb:.0f}" for result in alternate(commands, 1)) + " |"


def startup(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    ten_rows = [*TRAIN, clicks(folder, 10, "vw"), "-f", folder / "model"]
    of_table = [*TRAIN, clicks(folder, 10, "tsv"), *LABEL, "-f", folder / "model"]
    usage, later = alternate([[*STREAMLEARN, "--help"], ten_rows], 5 * repeats)
    yield "| Start-up | Seconds | Peak MB |"
    yield "|---|---|---|"
    results = {"`--help`": usage, "Train on ten VW lines": later, "The same, compiling": _first(ten_rows, repeats)}
    results["Ten rows of TSV, compiling"] = _first(of_table, repeats)
    for name, result in results.items():
        yield f"| {name} | {result.seconds:.2f} | {result.peak_mb:.0f} |"


def _first(command: Sequence[object], repeats: int) -> Run:
    """The median run with no kernel compiled yet."""
    with tempfile.TemporaryDirectory() as empty:
        return sorted(run(command, STREAMLEARN_CACHE=f"{empty}/{repeat}") for repeat in range(repeats))[repeats // 2]


def pipe(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    """The long stream is the same file ten times over, since generating rows is slower than learning them."""
    train = shlex.join(map(str, [*TRAIN, "-b", 24, "-f", folder / "model"]))
    result = run(["sh", "-c", f"cat {shlex.join([str(clicks(folder, rows, 'vw'))] * 10)} | {train}"])
    yield "| `cat` into `train -b 24` | Rows a second | Peak MB |"
    yield "|---|---|---|"
    yield f"| {10 * rows:,} rows | {round(10 * rows / result.seconds, -4):,.0f} | {result.peak_mb:.0f} |"


def floor(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    text, fewer = clicks(folder, rows, "vw"), clicks(folder, rows * 2 // 5, "vw")
    [reading] = alternate([["sh", "-c", 'cat "$0" >/dev/null', text]], repeats)
    parts: dict[str, list[object]] = {
        "Reading, parsing and hashing": ["parse", text],
        "The update loop at `-b 14`, which fits the cache": ["update", text, 14],
        "The update loop at `-b 24`": ["update", text, 24],
        "`-q cc` on two fifths of them: the update loop at `-b 14`": ["update", fewer, 14, "cc"],
        "The same at `-b 24`": ["update", fewer, 24, "cc"],
        "Adding 1 to each of those buckets, and nothing else": ["visit", fewer, 24, "cc"],
    }
    rounds = [[float(run([*_PARTS, *part]).output) for part in parts.values()] for _ in range(repeats)]
    seconds = {"Reading the file, with `cat`": reading.seconds}
    seconds |= dict(zip(parts, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    yield f"| {rows:,} VW lines | CPU seconds |"
    yield "|---|---|"
    yield from (f"| {name} | {value:.1f} |" for name, value in seconds.items())
