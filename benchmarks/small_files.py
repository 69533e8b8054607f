"""Many small files beside one."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import alternate, clicks, run
from benchmarks.speed import LABEL, TRAIN

PARTS = 10_000
_SHAPES = {"TSV": ("tsv", 40), "Parquet": ("parquet", 40), "Parquet, narrow": ("parquet", 5)}


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    source = clicks(folder, rows // 25, "parquet")
    yield f"| {rows // 25:,} rows | Columns | Seconds from one file | From {PARTS:,} |"
    yield "|---|---|---|---|"
    for name, (ending, columns) in _SHAPES.items():
        parts, whole = folder / f"parts-{rows}-{columns}-{ending}", folder / f"whole-{rows}-{columns}.{ending}"
        if not whole.exists():
            run([sys.executable, "-m", "benchmarks.split_rows", source, columns, PARTS, parts, whole])
        one, many = alternate([[*TRAIN, path, *LABEL, "-f", folder / "model"] for path in (whole, parts)], repeats)
        yield f"| {name.partition(',')[0]} | {columns} | {one.seconds:.1f} | {many.seconds:.1f} |"
