"""Compares naive Bayes with `train`, and k-NN with scikit-learn's brute force, as whole processes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import STREAMLEARN, Run, alternate, clicks, run

PEER = [sys.executable, "-m", "benchmarks.sklearn_knn"]


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    yield from _naive_bayes(folder, rows, repeats)
    yield ""
    yield from _neighbors(folder, rows // 25, repeats)


def _naive_bayes(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    names = [f"{name} -b {bits}" for bits in (18, 24) for name in ("train", "nb", "nb --kind bernoulli")]

    def commands(count: int) -> list[list[object]]:
        return [[*STREAMLEARN, *name.split(), clicks(folder, count, "vw"), "-f", folder / "model"] for name in names]

    # A first run compiles the kernels.
    alternate(commands(10), 1)
    yield f"| Learn {rows:,} VW lines | Seconds | Peak MB |"
    yield "|---|---|---|"
    for name, result in zip(names, alternate(commands(rows), repeats), strict=True):
        yield f"| `{name}` | {result.seconds:.1f} | {result.peak_mb:.0f} |"


def _neighbors(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    known, new, theirs, ours = (folder / f"knn-{name}.parquet" for name in ("known", "new", "theirs", "ours"))
    model, queries = folder / "knn.model", rows // 20
    run([*PEER, "generate", known, rows, 0]), run([*PEER, "generate", new, queries, 1])
    learn = [*STREAMLEARN, "knn", "--label", "label", "--neighbors", 10, "--quiet", "-f", model]
    predict = [*STREAMLEARN, "predict", new, "-i", model, "--probabilities", "-p", ours]
    title = f"10 neighbors of {queries:,} rows among {rows:,} x 64"
    yield f"| {title} | Seconds to learn | To predict | In all | Peak MB | Check |"
    yield "|---|---|---|---|---|---|"
    for distance in ("l2", "l1"):
        run([*learn, new, "--distance", distance]), run(predict)
        commands = [[*PEER, "predict", known, new, distance, theirs], [*learn, known, "--distance", distance], predict]
        peer, learned, predicted = alternate(commands, repeats)
        same = float(run([*PEER, "agreement", theirs, ours]).output)
        yield f"| scikit-learn, {distance.upper()} | | | {peer.seconds:.1f} | {peer.peak_mb:.0f} | |"
        yield _line(f"streamlearn, {distance.upper()}", learned, predicted, f"{same:.2%} the same probabilities")
    learned, predicted = run([*learn, known, "--approximate"]), alternate([predict], repeats)[0]
    recall = float(run([*PEER, "recall", known, new, model]).output)
    yield _line("streamlearn, `--approximate`", learned, predicted, f"recall {recall:.3f}")


def _line(name: str, learned: Run, predicted: Run, quality: str) -> str:
    seconds = f"{learned.seconds:.1f} | {predicted.seconds:.1f} | {learned.seconds + predicted.seconds:.1f}"
    return f"| {name} | {seconds} | {max(learned.peak_mb, predicted.peak_mb):.0f} | {quality} |"
