"""Compares training and prediction with Vowpal Wabbit, xLearn and scikit-learn, as whole processes."""

import gzip
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.measure import STREAMLEARN, VW, Run, alternate, clicks, run
from benchmarks.speed_peers import SHAPES

TRAIN = [*STREAMLEARN, "train", "--quiet", "--json"]
LABEL = ["--label", "label"]
TABLES = {"Parquet": "parquet", "TSV": "tsv", "JSON Lines": "jsonl"}
PEER = [sys.executable, "-m", "benchmarks.speed_peers"]
_HEADER = ["| Work | Peer | Times as fast | Seconds | Log loss | Peak MB |", "|---|---|---|---|---|---|"]
_LOSS = re.compile(r'(?:average loss = |"log_loss": |100%\S*\s*\]\s+1\s+)([0-9.]+)')


def progressive_loss(result: Run) -> float:
    return float(_LOSS.findall(re.sub(r"\x1b\[[0-9;]*m", "", result.output))[-1])


def _lines(
    peer_name: str,
    peer: Sequence[object],
    ours: dict[str, Sequence[object]],
    repeats: int,
    losses: Callable[[list[Run]], Sequence[float]] = lambda results: list(map(progressive_loss, results)),
) -> Iterator[str]:
    """Each cell gives our figure, then the peer's."""
    theirs, *results = alternate([peer, *ours.values()], repeats)
    their_loss, *our_losses = losses([theirs, *results])
    for work, result, loss in zip(ours, results, our_losses, strict=True):
        times = f"{theirs.seconds / result.seconds:.1f} | {result.seconds:.1f} / {theirs.seconds:.1f}"
        figures = f"{loss:.4f} / {their_loss:.4f} | {result.peak_mb:.0f} / {theirs.peak_mb:.0f}"
        yield f"| {work} | {peer_name} | {times} | {figures} |"


def _derived(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        make(path.with_stem("draft"))
        path.with_stem("draft").replace(path)
    return path


def _gzipped(text: Path) -> Path:
    def compress(draft: Path) -> None:
        with text.open("rb") as plain, gzip.open(draft, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed, 2**20)

    return _derived(text.with_suffix(".vw.gz"), compress)


def _count(rows: int) -> str:
    return f"{rows / 1e6:g}M rows"


def _by_learners(work: str, command: Sequence[object]) -> dict[str, Sequence[object]]:
    return {work: command, f"{work}, `--learners 2`": [*command, "--learners", 2]}


def against_vw(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    text, fewer, size = clicks(folder, rows, "vw"), clicks(folder, rows * 2 // 5, "vw"), _count(rows)
    our_model, their_model = folder / "model", folder / "vw.model"
    train, vw = [*TRAIN, "-b", 24, "-f", our_model], [*VW, "--loss_function", "logistic", "-b", 24, "-f", their_model]
    yield from _HEADER

    tables = {name: clicks(folder, rows, ending) for name, ending in TABLES.items()}
    from_tables = {f"Train from {name}, {size}": [*train, path, *LABEL] for name, path in tables.items()}
    *lines, from_text = _lines(
        "VW from text", [*vw, "-d", text], {**from_tables, f"Train from VW text, {size}": [*train, text]}, repeats
    )
    yield from [from_text, *lines]

    new, scores = clicks(folder, rows, "vw", seed=1), [folder / "vw.scores", folder / "scores"]
    yield from _lines(
        "VW",
        [*VW, "--quiet", "-t", "-i", their_model, "--link", "logistic", "-d", new, "-p", scores[0]],
        {f"Predict to a file, {size}": [*STREAMLEARN, "predict", new, "-i", our_model, "-p", scores[1]]},
        repeats,
        lambda _: [_test_loss(new, path) for path in scores],
    )

    cached = [*vw, "-d", text, "--cache_file", text.with_suffix(".vw-cache")]
    ours = [*train, text, "--cache", text.with_suffix(".cache")]
    if not text.with_suffix(".vw-cache").exists():
        run(cached)
    run(ours)
    yield from _lines("VW from its cache", cached, {f"Train from `--cache`, {size}": ours}, repeats)

    size, packed = _count(rows * 2 // 5), _gzipped(fewer)
    crossed = _by_learners(f"Train with `-q cc`, {size}", [*train, fewer, "-q", "cc"])
    yield from _lines("VW", [*vw, "-d", fewer, "-q", "cc"], crossed, repeats)
    yield from _lines(
        "VW", [*vw, "-d", packed, "--compressed"], {f"Train from gzip, {size}": [*train, packed]}, repeats
    )


def _test_loss(rows: Path, scores: Path) -> float:
    command = [*STREAMLEARN, "evaluate", rows, "--predictions", scores, "--quiet", "--json"]
    return float(json.loads(run(command).output.splitlines()[-1])["log_loss"])


def against_others(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    yield from _HEADER
    for model, count, ending in (("fm", rows * 2 // 5, "vw"), ("ffm", rows // 10, "tsv")):
        source, (bits, factors) = clicks(folder, count, ending), SHAPES[model]
        converted = source.with_suffix(".libsvm" if model == "fm" else ".libffm")
        hashed = _derived(converted, lambda draft: run([*PEER, "convert", source, draft, model]))  # noqa: B023
        train = [*TRAIN, "--model", model, "--factors", factors, "-b", bits, "-f", folder / "model"]
        work = f"{model.upper()}, {factors} factors, {_count(count)}"
        ours = _by_learners(work, [*train, source, *(LABEL if ending == "tsv" else ())])
        yield from _lines("xLearn", [*PEER, "xlearn", hashed, folder / "xlearn.model", model], ours, repeats)
    table = clicks(folder, rows // 10, "tsv")
    ours = {f"Train from TSV, {_count(rows // 10)}": [*TRAIN, table, *LABEL, "-f", folder / "model"]}
    yield from _lines("scikit-learn", [*PEER, "sklearn", table], ours, repeats)
