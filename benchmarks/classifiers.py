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
    names = [f"{name} -b 24" for name in ("train", "nb", "nb --kind bernoulli")]

    def commands(count: int) -> list[list[object]]:
        return [[*STREAMLEARN, *name.split(), clicks(folder, count, "vw"), "-f", folder / "model"] for name in names]

    # A first run compiles the kernels.
    alternate(commands(10), 1)
    trained, *results = alternate(commands(rows), repeats)
    yield f"| Learn {rows:,} VW lines | Times as fast as `{names[0]}` | Peak MB |"
    yield "|---|---|---|"
    for name, result in zip(names[1:], results, strict=True):
        yield f"| `{name}` | {trained.seconds / result.seconds:.1f} | {result.peak_mb:.0f} |"


def _neighbors(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    known, new, theirs, ours = (folder / f"knn-{name}.parquet" for name in ("known", "new", "theirs", "ours"))
    model = folder / "knn.model"
    run([*PEER, "generate", known, rows, 0])
    learn = [*STREAMLEARN, "knn", "--label", "label", "--neighbors", 10, "--quiet", "-f", model]
    predict = [*STREAMLEARN, "predict", new, "-i", model, "--probabilities", "-p", ours]
    yield f"| 10 neighbors among {rows:,} x 64 | Seconds to learn | To predict | In all | Peak MB | Check |"
    yield "|---|---|---|---|---|---|"
    # L1 has no matrix product to speed it up, so it gets fewer queries.
    for distance, queries in (("l1", rows // 200), ("l2", rows // 20)):
        run([*PEER, "generate", new, queries, 1])
        # A first run compiles the kernels.
        alternate([[*learn, new, "--distance", distance], predict], 1)
        commands = [[*PEER, "predict", known, new, distance, theirs], [*learn, known, "--distance", distance], predict]
        peer, learned, predicted = alternate(commands, repeats)
        same, task = float(run([*PEER, "agreement", theirs, ours]).output), f"{distance.upper()}, {queries:,} queries"
        yield f"| scikit-learn, {task} | | | {peer.seconds:.1f} | {peer.peak_mb:.0f} | |"
        yield _line(f"streamlearn, {task}", learned, predicted, f"{same:.2%} the same probabilities")
    learned, predicted = run([*learn, known, "--approximate"]), alternate([predict], repeats)[0]
    recall = float(run([*PEER, "recall", known, new, model]).output)
    yield _line(f"streamlearn, {task}, `--approximate`", learned, predicted, f"recall {recall:.3f}")


def _line(name: str, learned: Run, predicted: Run, quality: str) -> str:
    seconds = f"{learned.seconds:.1f} | {predicted.seconds:.1f} | {learned.seconds + predicted.seconds:.1f}"
    return f"| {name} | {seconds} | {max(learned.peak_mb, predicted.peak_mb):.0f} | {quality} |"
