"""Compares streamlearn with Vowpal Wabbit and xLearn as whole processes, and prints Markdown tables."""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import STREAMLEARN, VW, Run, alternate, clicks, run

TRAIN = [*STREAMLEARN, "train", "--quiet", "--json"]
LABEL = ["--label", "label"]
VW_TRAIN = [*VW, "--loss_function", "logistic"]


def progressive_loss(result: Run) -> float:
    if found := re.search(r"average loss = (\S+)", result.output):
        return float(found[1])
    return float(json.loads(result.output.splitlines()[-1])["log_loss"])


def against_vw(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    text = clicks(folder, rows, "vw")
    contenders = {
        "VW, text": [*VW_TRAIN, "-b", 24, "-d", text, "-f", folder / "vw.model"],
        "streamlearn, VW text": [*TRAIN, "-b", 24, text, "-f", folder / "model"],
        "streamlearn, TSV": [*TRAIN, "-b", 24, clicks(folder, rows, "tsv"), *LABEL, "-f", folder / "model"],
        "streamlearn, Parquet": [*TRAIN, "-b", 24, clicks(folder, rows, "parquet"), *LABEL, "-f", folder / "model"],
    }
    yield f"| Train on {rows:,} rows, -b 24 | Seconds | Times VW's speed | Progressive log loss | Peak MB |"
    yield "|---|---|---|---|---|"
    results = alternate(list(contenders.values()), repeats)
    for name, result in zip(contenders, results, strict=True):
        figures = f"{result.seconds:.1f} | {results[0].seconds / result.seconds:.1f} | {progressive_loss(result):.4f}"
        yield f"| {name} | {figures} | {result.peak_mb:.0f} |"


def against_xlearn(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    rows = rows * 2 // 5
    text, peer = clicks(folder, rows, "vw"), [sys.executable, "-m", "benchmarks.xlearn_fm"]
    hashed = text.with_suffix(".libsvm")
    if not hashed.exists():
        run([*peer, "convert", text, hashed.with_stem("draft")])
        hashed.with_stem("draft").replace(hashed)
    fm = [*TRAIN, "--model", "fm", "--factors", 8, "-b", 20, "-f", folder / "model"]
    contenders = {
        "xLearn, hashed LIBSVM": [*peer, "train", hashed, folder / "xlearn.model"],
        "streamlearn, VW text": [*fm, text],
        "streamlearn, hashed LIBSVM": [*fm, hashed],
    }
    yield f"| FM with 8 factors on {rows:,} rows, -b 20 | Seconds | Times xLearn's speed | Peak MB |"
    yield "|---|---|---|---|"
    results = alternate(list(contenders.values()), repeats)
    for name, result in zip(contenders, results, strict=True):
        yield f"| {name} | {result.seconds:.1f} | {results[0].seconds / result.seconds:.1f} | {result.peak_mb:.0f} |"


def memory(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    yield f"| Peak MB at -b 18 | {rows // 10:,} rows | {rows:,} rows |"
    yield "|---|---|---|"
    for name, ending, options in (("VW text", "vw", []), ("TSV", "tsv", LABEL), ("Parquet", "parquet", LABEL)):
        commands = [[*TRAIN, clicks(folder, n, ending), *options, "-f", folder / "model"] for n in (rows // 10, rows)]
        yield f"| {name} | " + " | ".join(f"{result.peak_mb:.0f}" for result in alternate(commands, 1)) + " |"


def startup(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    ten_rows = [*TRAIN, clicks(folder, 10, "vw"), "-f", folder / "model"]
    with tempfile.TemporaryDirectory() as empty:
        first = run(ten_rows, STREAMLEARN_CACHE=empty)
    usage, later = alternate([[*STREAMLEARN, "--help"], ten_rows], 5 * repeats)
    yield "| Start-up | Seconds | Peak MB |"
    yield "|---|---|---|"
    for name, result in {"`--help`": usage, "Train on ten rows": later, "The same, compiling": first}.items():
        yield f"| {name} | {result.seconds:.2f} | {result.peak_mb:.0f} |"


TABLES: dict[str, Callable[[Path, int, int], Iterator[str]]] = {
    "vw": against_vw,
    "xlearn": against_xlearn,
    "memory": memory,
    "startup": startup,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmark"), help="for the generated data")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    run([*STREAMLEARN, "compile", "--model", "fm"])
    for name in arguments.only:
        print(*TABLES[name](arguments.folder, arguments.rows, arguments.repeats), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
