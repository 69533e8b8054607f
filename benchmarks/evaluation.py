"""What `evaluate` costs beside `predict`, and whether its memory grows with the rows."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import STREAMLEARN, alternate, clicks, run


def table(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    model, scores, few = folder / "evaluation.model", folder / "evaluation.scores", rows // 10
    run([*STREAMLEARN, "train", clicks(folder, few, "vw"), "-f", model])

    def commands(count: int) -> dict[str, list[object]]:
        rest = [clicks(folder, count, "vw"), "--quiet"]
        return {
            "`predict`": [*STREAMLEARN, "predict", *rest, "-i", model, "-p", scores],
            "`evaluate -i`": [*STREAMLEARN, "evaluate", *rest, "-i", model],
            "The same, with `--report`": [
                *STREAMLEARN,
                "evaluate",
                *rest,
                "-i",
                model,
                "--report",
                folder / "report.html",
            ],
            "`evaluate --predictions`": [*STREAMLEARN, "evaluate", *rest, "--predictions", scores],
        }

    # The first round compiles whatever is missing.
    _, small = (alternate(list(commands(few).values()), 1) for _ in range(2))
    large = alternate(list(commands(rows).values()), repeats)
    yield f"| On {rows:,} VW lines | Time, as a multiple of `predict`'s | Peak MB | Peak MB on {few:,} |"
    yield "|---|---|---|---|"
    for name, result, less in zip(commands(rows), large, small, strict=True):
        yield f"| {name} | {result.seconds / large[0].seconds:.2f} | {result.peak_mb:.0f} | {less.peak_mb:.0f} |"
