"""Runs the benchmarks, and writes each table between its markers in docs/benchmarks.md."""

import argparse
import importlib.metadata
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import (
    accuracy,
    classifiers,
    cluster,
    deep,
    dense,
    evaluation,
    nightly,
    resources,
    scoring,
    serving,
    small_files,
    speed,
)
from benchmarks.chart import speed_chart
from benchmarks.measure import STREAMLEARN, run

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
OTHER_PAGES = {"cluster": "cluster.md", "choice": "choosing.md", "scoring": "serving.md", "serving": "serving.md"}
FULL_ROWS = 5_000_000
PEERS = ("vowpalwabbit", "xlearn", "lightgbm", "scikit-learn")
# Their peers take minutes.
RUN_ONCE = ("classifiers", "dense", "lightgbm", "choice")


def machine(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    described = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    processor = next(iter(re.findall(r"model name\s*: (.*)", described)), platform.machine())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    virtual = " of a virtual machine" * ("hypervisor" in described)
    yield f"{processor}, {os.cpu_count()} cores{virtual}, {memory:.0f} GiB."
    versions = (f"{name} {importlib.metadata.version(name)}" for name in PEERS)
    yield f"Python {platform.python_version()}, {', '.join(versions)}."


TABLES = {
    "machine": machine,
    "vw": speed.against_vw,
    "others": speed.against_others,
    "lightgbm": deep.against_lightgbm,
    "choice": deep.choice,
    "nightly": nightly.table,
    "parts": small_files.table,
    "floor": resources.floor,
    "pipe": resources.pipe,
    "memory": resources.memory,
    "startup": resources.startup,
    "evaluation": evaluation.table,
    "classifiers": classifiers.table,
    "dense": dense.table,
    "cluster": cluster.table,
    "worlds": accuracy.worlds,
    "public": accuracy.public,
    # These two enlarge this process, and a child's peak memory starts at its parent's. So they come last.
    "serving": serving.table,
    "scoring": scoring.table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="with any other number, tables are only printed")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/benchmark"), help="for about 15 GB of data")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for model in ("linear", "fm", "ffm", "deep"):
        run([*STREAMLEARN, "compile", "--model", model])
    for name in sorted(arguments.only, key=list(TABLES).index):
        repeats = 1 if name in RUN_ONCE else arguments.repeats
        table = "\n".join(TABLES[name](arguments.folder, arguments.rows, repeats))
        print(table, end="\n\n", flush=True)
        if table and arguments.rows == FULL_ROWS:
            page = PAGE.with_name(OTHER_PAGES.get(name, PAGE.name))
            before, opening, rest = page.read_text().partition(f"<!-- {name} -->\n")
            page.write_text(f"{before}{opening}{table}\n\n{rest[rest.index('<!-- end -->') :]}")
            if name in ("vw", "others"):
                PAGE.with_name("speed.svg").write_text(speed_chart(PAGE.read_text()))


main()
