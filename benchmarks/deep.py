"""`--model deep` beside LightGBM, and beside the other models."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import STREAMLEARN, alternate, clicks, run
from benchmarks.speed import LABEL, PEER, TRAIN


def _test_loss(model: Path, rows: Path) -> float:
    return float(json.loads(run([*STREAMLEARN, "evaluate", rows, "-i", model, "--json", "--quiet"]).output)["log_loss"])


def against_lightgbm(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    count = rows * 2 // 5
    table, test = clicks(folder, count, "tsv"), clicks(folder, rows // 50, "tsv", seed=1)
    our_model, their_model = folder / "model", folder / "lightgbm.model"
    train = [*TRAIN, *LABEL, "--model", "deep", "-f", our_model]
    theirs, ours = alternate([[*PEER, "lightgbm", table, their_model], [*train, table]], repeats)
    their_loss = json.loads(run([*PEER, "lightgbm_loss", test, their_model]).output.splitlines()[-1])["log_loss"]
    yield "| From TSV to a saved model | Seconds | Times LightGBM's speed | Test log loss | Peak MB |"
    yield "|---|---|---|---|---|"
    yield f"| LightGBM, {count:,} rows | {theirs.seconds:.1f} | | {their_loss:.4f} | {theirs.peak_mb:.0f} |"
    speed = f"{ours.seconds:.1f} | {theirs.seconds / ours.seconds:.1f}"
    yield f"| `--model deep` | {speed} | {_test_loss(our_model, test):.4f} | {ours.peak_mb:.0f} |"
    piped = f"cat {shlex.join([str(table)] * 10)} | {shlex.join(map(str, train))} --format tsv"
    long = run(["sh", "-c", piped])
    yield f"| The same rows ten times over, from a pipe | {long.seconds:.1f} | | | {long.peak_mb:.0f} |"


def choice(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    table, test = clicks(folder, rows // 5, "tsv"), clicks(folder, rows // 50, "tsv", seed=1)
    yield "| `--model` | Test log loss | Seconds to train | Peak MB | MB of the file |"
    yield "|---|---|---|---|---|"
    for model in ("linear", "fm", "ffm", "deep"):
        path = folder / "model"
        [result] = alternate([[*TRAIN, table, *LABEL, "--model", model, "-f", path]], repeats)
        sizes = f"{result.peak_mb:.0f} | {path.stat().st_size / 1e6:.0f}"
        yield f"| `{model}` | {_test_loss(path, test):.4f} | {result.seconds:.1f} | {sizes} |"
