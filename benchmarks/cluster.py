"""Training on a local cluster: what averaging costs in accuracy, what a round costs, and an estimate from that.

docs/cluster.md explains the estimate.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import STREAMLEARN, alternate, clicks, run

WORKERS = 4
# The whole default table as a change: an index, a bucket before and after, and for an FM eight AdaGrad cells.
TABLE_BYTES = {"linear": 2**22 * 36, "fm": 2**22 * 100}
LARGE_ROWS, MACHINES = 4_000_000_000, 32
# Assumed, not measured.
NETWORK_BYTES_PER_SECOND, SECONDS_PER_TASK = 10e9 / 8, 0.002


class Measured(NamedTuple):
    alone_loss: float
    cluster_loss: float
    rows_per_second: float
    rounds: list[dict]

    @property
    def largest(self) -> dict:
        return max(self.rounds, key=lambda each: (each["workers"], each["rows"]))

    @property
    def seconds_per_byte(self) -> float:
        """All that this machine spent on a round beside learning, for each byte of the copies' changes."""
        learning = self.largest["rows"] / self.rows_per_second
        return max(self.largest["seconds"] - learning, self.largest["merge_seconds"]) / self.largest["changed_bytes"]


def measure(model: str, folder: Path, rows: int, repeats: int) -> Measured:
    path, test = folder / "cluster.model", clicks(folder, rows // 25, "vw", seed=1)
    train = [*STREAMLEARN, "train", "--model", model, "-f", path, "--quiet", "--json"]

    def loss() -> float:
        return json.loads(run([*STREAMLEARN, "evaluate", test, "-i", path, "--json", "--quiet"]).output)["log_loss"]

    run([*train, clicks(folder, rows // 5, "vw")])
    alone = loss()
    figures = json.loads(run([*train, clicks(folder, rows // 5, "vw"), "--dask", "local", "--workers", WORKERS]).output)
    together = loss()
    [whole] = alternate([[*train, clicks(folder, rows, "vw")]], repeats)
    return Measured(alone, together, rows / whole.seconds, figures["rounds"])


def large_rounds(row_bytes: float, tuning_rows: int) -> int:
    from streamlearn.cluster.rounds import share_bytes

    done, count = tuning_rows * row_bytes, 0
    while done < LARGE_ROWS * row_bytes:
        done, count = done + MACHINES * share_bytes(done, MACHINES), count + 1
    return count


def round_seconds(measured: Measured, table_bytes: int) -> float:
    """Beside learning, if every copy changes every bucket."""
    handling = 2 * table_bytes * measured.seconds_per_byte
    network = (6 + math.log2(MACHINES)) * table_bytes / NETWORK_BYTES_PER_SECOND
    return handling + network + MACHINES * (MACHINES + 3) * SECONDS_PER_TASK


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    linear, fm = both = [measure(model, folder, rows, repeats) for model in TABLE_BYTES]
    row_bytes = clicks(folder, rows, "vw").stat().st_size / rows
    count = large_rounds(row_bytes, sum(each["rows"] for each in linear.rounds[:-1] if each["workers"] == 1))

    def line(name: str, layout: str, values: Iterator[float] | list[float]) -> str:
        return f"| {name} | {' | '.join(format(value, layout) for value in values)} |"

    yield f"| Measured: {rows // 5:,} rows, {WORKERS} workers on one machine | Linear | FM |"
    yield "|---|---|---|"
    yield line("Test log loss, one process", ".4f", (each.alone_loss for each in both))
    yield line("Test log loss, cluster", ".4f", (each.cluster_loss for each in both))
    kept = (linear.alone_loss - fm.cluster_loss) / (linear.alone_loss - fm.alone_loss)
    yield f"| Share kept of the FM's gain over linear | | {kept:.0%} |"
    yield line("Rounds", "d", (len(each.rounds) for each in both))
    yield line("Largest round: rows", ",", (each.largest["rows"] for each in both))
    changed = (each.largest["changed_bytes"] / each.largest["workers"] / 1e6 for each in both)
    yield line("MB that each worker changed", ".1f", changed)
    yield line("MB of the merged change", ".1f", (each.largest["merged_bytes"] / 1e6 for each in both))
    yield line("Seconds", ".2f", (each.largest["seconds"] for each in both))
    yield line("Of which merging", ".2f", (each.largest["merge_seconds"] for each in both))
    yield line(
        f"Rows a second in one process, over {rows:,}", ",.0f", (round(each.rows_per_second, -4) for each in both)
    )
    yield ""
    alone = [LARGE_ROWS / each.rows_per_second / 60 for each in both]
    overheads = list(map(round_seconds, both, TABLE_BYTES.values()))
    yield f"| Estimate, not measured: {LARGE_ROWS:,} rows, {MACHINES} such machines | Linear | FM |"
    yield "|---|---|---|"
    yield line("Rounds", "d", [count] * 2)
    yield line("MB that each worker changes in a round, at most", ".0f", (size / 1e6 for size in TABLE_BYTES.values()))
    yield line("Seconds of a round beside learning", ".1f", overheads)
    yield line(
        "Minutes in all",
        ".0f",
        (one / MACHINES + count * more / 60 for one, more in zip(alone, overheads, strict=True)),
    )
    yield line("Minutes in one process", ".0f", alone)
