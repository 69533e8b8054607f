"""What the record of files, the column profiles and a gate add to the time of training."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import clicks, run

# Two whole runs differ by more from noise alone, so the share is taken within one.
TRAIN = [sys.executable, "-m", "benchmarks.timed_checks", "train", "--quiet"]


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    live, new = folder / "live.model", ["-b", 24, "-f"]
    night = [clicks(folder, rows, "vw", seed=1), "-i", live, "-f", folder / "model", "--skip-learned"]
    jobs = {
        "A new model, from TSV": [clicks(folder, rows, "tsv"), "--label", "label", *new, folder / "model"],
        "A new model, from VW text": [clicks(folder, rows, "vw"), *new, live],
        "Continuing it": night,
        "The same, with a gate": [*night, "--require", "normalized_entropy<1"],
    }
    yield f"| {rows:,} rows | Share of the time |"
    yield "|---|---|"
    for work, job in jobs.items():
        shares = [float(run([*TRAIN, *job]).output.split()[-1]) for _ in range(repeats)]
        yield f"| {work} | {statistics.median(shares):.1%} |"
