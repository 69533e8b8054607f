"""Test log loss with default settings: on generated worlds whose best loss is known, and on public data."""

import itertools
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import DATA, STREAMLEARN, run

_PUBLIC = {
    "Criteo, VW text": ("criteo/{}.vw.gz", []),
    "Criteo, TSV": ("criteo/{}.tsv.gz", ["--no-header", "--label", 1]),
    "Avazu": ("avazu/{}.csv.gz", ["--label", "click", "--tag", "id"]),
    "a9a": ("a9a/{}.libsvm.gz", []),
    **{
        name.title(): (f"tables/{name}/{{}}.parquet", ["--label", "label"])
        for name in ("adult", "amazon", "electricity", "hotels", "weather")
    },
    **{
        f"{name.title()} (RMSE)": (f"tables/{name}/{{}}.parquet", ["--label", "label", "--loss", "squared"])
        for name in ("california", "diamonds")
    },
}


def _test_loss(train: Path, test: Path, options: Sequence[object], model: str) -> float:
    command = [*STREAMLEARN, "train", train, "--validate", test, *options, "--model", model, "--quiet", "--json"]
    figures = json.loads(run(command).output.splitlines()[-1])
    return float(figures.get("validation_rmse") or figures["validation_log_loss"])


def _written(loss: float) -> str:
    return f"{loss:.4f}" if loss < 10 else f"{loss:,.0f}"


def _generate(path: Path, rows: int, seed: int, world: int) -> float:
    """Returns the log loss of the true probabilities."""
    script = Path(__file__).with_name("make_clicks.py")
    return float(run([sys.executable, script, rows, path, "--seed", seed, "--world", world]).output.split()[-1])


def worlds(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    train, test = folder / "world-train.parquet", folder / "world-test.parquet"
    yield "| `--world` | True probabilities | Linear | FM | FFM | Deep |"
    yield "|---|---|---|---|---|---|"
    for world in range(3):
        _generate(train, rows // 5, 0, world)
        best = _generate(test, rows // 50, 1, world)
        models = ("linear", "fm", "ffm", "deep")
        linear, *others = (_test_loss(train, test, ["--label", "label"], name) for name in models)
        closed = " | ".join(f"{loss:.4f} ({(linear - loss) / (linear - best):.0%})" for loss in others)
        yield f"| {world} | {best:.4f} | {linear:.4f} | {closed} |"


def public(folder: Path, rows: int, repeats: int) -> Iterator[str]:
    if not DATA.exists():
        return
    yield "| Data | Linear | FM | Deep | LightGBM |"
    yield "|---|---|---|---|---|"
    for name, (pattern, options) in _PUBLIC.items():
        train, test = (DATA / pattern.format(split) for split in ("train", "test"))
        losses = (_written(_test_loss(train, test, options, model)) for model in ("linear", "fm", "deep"))
        yield f"| {name} | {' | '.join(losses)} | {_lightgbm_loss(train, test, options)} |"


def _lightgbm_loss(train: Path, test: Path, options: Sequence[object]) -> str:
    """Nothing for lines."""
    values = dict(itertools.pairwise(options))
    if "--label" not in values:
        return ""
    arguments = [values["--label"], values.get("--loss", "logistic"), *filter(None, [values.get("--tag")])]
    output = run([sys.executable, "-m", "benchmarks.lightgbm_accuracy", train, test, *arguments]).output
    return _written(float(output.split()[-1]))
