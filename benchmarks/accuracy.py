"""How much of the gap between the linear model and the true probabilities FM and FFM close, as a Markdown table."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.measure import STREAMLEARN, run


def generate(path: Path, rows: int, seed: int, world: int) -> float:
    """Returns the log loss of the true probabilities."""
    script = Path(__file__).with_name("make_clicks.py")
    return float(run([sys.executable, script, rows, path, "--seed", seed, "--world", world]).output.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, nargs="+", default=[0, 1, 2, 3])
    parser.add_argument("--folder", type=Path, default=Path("build/benchmark"), help="for the generated data")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    train, test = arguments.folder / "world-train.parquet", arguments.folder / "world-test.parquet"
    print("| World | True probabilities | Linear | FM | FFM |\n|---|---|---|---|---|")
    for world in arguments.worlds:
        generate(train, 1_000_000, 0, world)
        best = generate(test, 100_000, 1, world)
        command = [*STREAMLEARN, "train", train, "--label", "label", "--validate", test, "--quiet", "--json", "--model"]
        linear, *others = (
            json.loads(run([*command, name]).output)["validation_log_loss"] for name in ("linear", "fm", "ffm")
        )
        closed = " | ".join(f"{loss:.4f} ({(linear - loss) / (linear - best):.0%})" for loss in others)
        print(f"| {world} | {best:.4f} | {linear:.4f} | {closed} |", flush=True)


if __name__ == "__main__":
    main()
