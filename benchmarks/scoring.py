"""`Scorer` beside Vowpal Wabbit's Python binding, in one process and on the same rows."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.measure import DATA, STREAMLEARN, VW, run

CANDIDATES, SHARED_FEATURES = 200, 20
_TURNS = 5


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    import gzip

    import pandas
    import vowpalwabbit

    import streamlearn

    train, test = DATA / "criteo" / "train.vw.gz", DATA / "criteo" / "test.vw.gz"
    if not train.exists():
        return
    lines = [line[line.index("|") :] for line in gzip.decompress(test.read_bytes()).decode().splitlines()]
    requests = [lines[start : start + CANDIDATES] for start in range(0, len(lines), CANDIDATES)]
    split = [_split(request) for request in requests]
    whole = [[f"{context} {own}" for own in candidates] for context, candidates in split]
    yield "| Milliseconds a call | `Scorer` | VW | Times as fast |"
    yield "|---|---|---|---|"
    for title, options in (("", []), (", with `-q ii`", ["-q", "ii"])):
        run([*STREAMLEARN, "train", train, *options, "-f", folder / "model"])
        run([*VW, "-d", train, "--loss_function", "logistic", "-b", 22, *options, "-f", folder / "vw.model"])
        score = streamlearn.Scorer(folder / "model").score
        theirs = vowpalwabbit.Workspace(f"-t --quiet --link logistic -i {folder / 'vw.model'}").predict

        def each(request: Sequence[str], theirs: Any = theirs) -> list[float]:
            return list(map(theirs, request))

        yield _row(f"One line{title}", _times((score, [[line] for line in lines[:2000]]), (theirs, lines[:2000])))
        yield _row(f"{CANDIDATES} lines{title}", _times((score, requests), (each, requests)))
        shared, unshared = _times((lambda pair: score(pair[1], shared=pair[0]), split), (score, whole))  # noqa: B023
        gain = f"{unshared / shared:.1f}, over the same lines whole"
        yield f"| The same, with {SHARED_FEATURES} features in `shared` | {shared:.3f} | | {gain} |"

    tables = [DATA / "criteo" / f"{part}.tsv.gz" for part in ("train", "test")]
    run([*STREAMLEARN, "train", tables[0], "--no-header", "--label", 1, "-f", folder / "model"])
    score = streamlearn.Scorer(folder / "model").score
    frame = pandas.read_csv(tables[1], sep="\t", names=list(map(str, range(1, 41))), nrows=10 * CANDIDATES)
    frames = [frame[start : start + CANDIDATES] for start in range(0, len(frame), CANDIDATES)]
    dicts = [each.to_dict("records") for each in frames]
    for title, calls in (("One dict", dicts[0]), (f"{CANDIDATES} dicts", dicts), (f"A frame of {CANDIDATES}", frames)):
        yield f"| {title}, 39 columns | {_times((score, calls))[0]:.3f} | | |"


def _split(request: Sequence[str]) -> tuple[str, list[str]]:
    """The first row's last ids as a context, and each row without as many of its own."""
    ids = request[0].split("|c ")[1].split()
    return "|c " + " ".join(ids[-SHARED_FEATURES:]), [line.rsplit(" ", SHARED_FEATURES)[0] for line in request]


def _times(*contenders: tuple[Callable[[Any], object], Sequence[Any]]) -> list[float]:
    """Each function's median milliseconds over its calls. They take turns."""
    taken: list[list[float]] = [[] for _ in contenders]
    for _, (number, (function, calls)) in itertools.product(range(_TURNS), enumerate(contenders)):
        for argument in calls:
            started = time.perf_counter()
            function(argument)
            taken[number].append(1000 * (time.perf_counter() - started))
    return list(map(statistics.median, taken))


def _row(title: str, times: Sequence[float]) -> str:
    ours, theirs = times
    return f"| {title} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f} |"
