"""Memory, start-up, a long pipe, and the parts of a run that nothing can go below."""

import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import STREAMLEARN, alternate, clicks, run
from benchmarks.speed import LABEL, TRAIN


def memory(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    yield f"| Peak MB at `-b 18` | {rows // 10:,} rows | {rows:,} rows |"
    yield "|---|---|---|"
    for name, ending, options in (("VW text", "vw", []), ("TSV", "tsv", LABEL), ("Parquet", "parquet", LABEL)):
        commands = [[*TRAIN, clicks(folder, n, ending), *options, "-f", folder / "model"] for n in (rows // 10, rows)]
        yield f"| {name} | " + " | ".join(f"{result.peak_mb:.0f}" for result in alternate(commands, 1)) + " |"


def startup(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    ten_rows = [*TRAIN, clicks(folder, 10, "vw"), "-f", folder / "model"]
    with tempfile.TemporaryDirectory() as empty:
        first = sorted(run(ten_rows, STREAMLEARN_CACHE=f"{empty}/{repeat}") for repeat in range(repeats))[repeats // 2]
    usage, later = alternate([[*STREAMLEARN, "--help"], ten_rows], 5 * repeats)
    yield "| Start-up | Seconds | Peak MB |"
    yield "|---|---|---|"
    for name, result in {"`--help`": usage, "Train on ten rows": later, "The same, compiling": first}.items():
        yield f"| {name} | {result.seconds:.2f} | {result.peak_mb:.0f} |"


def pipe(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    """The long stream is the same file ten times over, since generating rows is slower than learning them."""
    yield "| `cat` into `train -b 24` | Seconds | Rows a second | Peak MB |"
    yield "|---|---|---|---|"
    train = shlex.join(map(str, [*TRAIN, "-b", 24, "-f", folder / "model"]))
    for copies in (1, 10):
        result = run(["sh", "-c", f"cat {shlex.join([str(clicks(folder, rows, 'vw'))] * copies)} | {train}"])
        count = rows * copies
        yield f"| {count:,} rows | {result.seconds:.1f} | {count / result.seconds:,.0f} | {result.peak_mb:.0f} |"


def floor(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    text, parts = clicks(folder, rows, "vw"), [sys.executable, "-m", "benchmarks.parts"]
    reading, whole = alternate(
        [["sh", "-c", f"cat {shlex.quote(str(text))} >/dev/null"], [*TRAIN, text, "-b", 24, "-f", folder / "model"]],
        repeats,
    )
    seconds = {
        "Reading the file, with `cat`": reading.seconds,
        "Reading, parsing and hashing, in CPU time": float(run([*parts, "parse", text]).output),
        "The update loop at `-b 14`, which fits the cache": float(run([*parts, "update", text, 14]).output),
        "The update loop at `-b 24`": float(run([*parts, "update", text, 24]).output),
        "The whole process at `-b 24`": whole.seconds,
    }
    yield f"| {rows:,} VW lines | Seconds |"
    yield "|---|---|"
    yield from (f"| {name} | {value:.1f} |" for name, value in seconds.items())
