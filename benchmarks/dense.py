"""Compares LDA and PCA with scikit-learn's on a Parquet table, and judges t-SNE on optdigits."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import DATA, STREAMLEARN, alternate, run

PEER = [sys.executable, Path(__file__).with_name("dense_peers.py")]


def numbers(folder: Path, rows: int) -> Path:
    """A generated table of 50 columns and 10 classes, which is kept for later runs."""
    path = folder / f"numbers-{rows}.parquet"
    if not path.exists():
        run([*PEER, "make", path.with_stem("draft"), rows])
        path.with_stem("draft").replace(path)
    return path


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    rows = rows * 2 // 5
    path, tenth = numbers(folder, rows), numbers(folder, rows // 10)
    options = ["--label", "label", "--quiet", "--json", "-f", folder / "model"]
    contests = {
        "LDA": (
            ["discriminant"],
            {f"scikit-learn, solver {solver}": [*PEER, "lda", path, solver] for solver in ("lsqr", "svd")},
        ),
        "PCA": (["pca", "--components", 10, "--no-standardize"], {"IncrementalPCA": [*PEER, "pca", path]}),
    }
    for title, (command, peers) in contests.items():
        ours = [*STREAMLEARN, *command, *options]
        run([*ours, tenth])
        contenders = peers | {"streamlearn": [*ours, path]}
        *results, small = alternate([*contenders.values(), [*ours, tenth]], repeats)
        yield f"| {title} on {rows:,} x 50 Parquet | Seconds | Times the first's speed | Peak MB |"
        yield "|---|---|---|---|"
        for name, result in zip(contenders, results, strict=True):
            speed = results[0].seconds / result.seconds
            yield f"| {name} | {result.seconds:.1f} | {speed:.1f} | {result.peak_mb:.0f} |"
        yield f"| streamlearn, a tenth of the rows | {small.seconds:.1f} | | {small.peak_mb:.0f} |"
        yield ""
    yield from maps(folder)


def maps(folder: Path) -> Iterator[str]:
    digits = DATA / "optdigits" / "train.csv"
    if not digits.exists():
        return
    yield "| t-SNE on optdigits' 3,823 rows | Seconds | KL divergence | Trustworthiness, 5 neighbours by raw counts |"
    yield "|---|---|---|---|"
    command = [*STREAMLEARN, "tsne", digits, "--no-header", "--label", 65, "--quiet", "--json", "-p", folder / "map"]
    for name, options in {"Defaults": [], "`--no-standardize`": ["--no-standardize"]}.items():
        result = run([*command, *options])
        divergence = json.loads(result.output.splitlines()[-1])["kl_divergence"]
        trust = float(run([*PEER, "trust", digits, folder / "map"]).output)
        yield f"| {name} | {result.seconds:.1f} | {divergence:.3f} | {trust:.4f} |"
