"""Stores a tiny model of each kind, for later releases to open: python -m tests.data.models.write NEW_FOLDER

A folder that has been released is never written again. Gradient models keep to the combinations in
tests/contract/cases.py, since each other one would cost the tests seconds of compiling.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from streamlearn.cli.main import dispatch
from tests.support import PRINTED_NUMBER, write
from tests.vw_models.real_vw import vw

TABLE = "--label y --tag id"
DENSE = f"{TABLE} --drop site,note"
# For each model: its rows, and the command that trains it. Those that come from VW have its flags.
CASES = {
    "bayes": ("two.vw", "train -q ua --names"),
    "bayes-table": ("rows.csv", f"train {TABLE} --positive b --numeric x1 --text note --cross site,x2"),
    "bayes-squared": ("three.vw", "train --loss squared"),
    "bayes-softmax": ("three.vw", "train --loss softmax"),
    "poisson": ("three.vw", "train --loss poisson"),
    "tweedie": ("three.vw", "train --loss tweedie --tweedie-power 1.3"),
    "quantile": ("three.vw", "train --loss quantile --quantile-tau 0.8"),
    "hinge": ("two.vw", "train --loss hinge --class-weight 1:2"),
    "bayes-fm": ("two.vw", "train --model fm --factors 3"),
    "bayes-ffm": ("two.vw", "train --model ffm --factors 3"),
    "bayes-json": ("rows.jsonl", "train --label y"),
    "compact": ("rows.csv", f"train {TABLE} --positive b --numeric x1 --text note --cross site,x2"),
    "compact-ffm": ("two.vw", "train -l 0.3 --model ffm --factors 3"),
    "deep": ("rows.csv", f"train {TABLE} --positive b --drop note,x2,x3 --model deep"),
    "deep-surveying": ("two.vw", "train --model deep"),
    "mid-race": ("two.vw", "train --optimizer adagrad"),
    "crosses": ("two.vw", "train -l 0.3 -q ua --bin ad --hash-seed 5 --negative-rate 0.5"),
    "names": ("two.vw", "train -l 0.3 --names"),
    "checkpoint": ("two.vw", "train -l 0.3 --checkpoint"),
    "sgd-l2": ("two.vw", "train -l 0.3 --optimizer sgd --l2 0.01"),
    "momentum": ("two.vw", "train -l 0.05 --optimizer momentum"),
    "ftrl-l1": ("two.vw", "train -l 0.3 --optimizer ftrl --l1 0.1"),
    "l1-l2": ("two.vw", "train -l 0.3 --l1 0.001 --l2 0.001"),
    "minibatch": ("two.vw", "train -l 0.3 --batch-size 7"),
    "squared": ("three.vw", "train -l 0.3 --loss squared"),
    "softmax": ("three.vw", "train -l 0.3 --loss softmax"),
    "fm": ("two.vw", "train -l 0.3 --model fm --factors 3"),
    "ffm": ("two.vw", "train -l 0.3 --model ffm --factors 3"),
    "table": ("rows.csv", f"train -l 0.3 {TABLE} --positive b --numeric x1 --text note --cross site,x2"),
    "nb-multinomial": ("three.vw", "nb"),
    "nb-bernoulli": ("two.vw", "nb --kind bernoulli"),
    "nb-gaussian": ("rows.csv", f"nb --kind gaussian {DENSE}"),
    "nb-mixed": ("rows.csv", f"nb --kind mixed {TABLE}"),
    "lda": ("rows.csv", f"discriminant {DENSE}"),
    "qda": ("rows.csv", f"discriminant --kind qda {DENSE}"),
    "rda": ("rows.csv", f"discriminant --alpha 0.3 --gamma 0.9 {TABLE} --categorical site --drop note"),
    "indicator": ("rows.csv", f"discriminant --kind indicator {DENSE}"),
    "knn": ("rows.csv", f"knn {DENSE}"),
    "knn-approximate": ("rows.csv", f"knn --approximate {DENSE}"),
    "knn-regression": ("rows.csv", "knn --regression --distance l1 --label x3 --tag id --drop site,note,y"),
    "pca-exact": ("rows.csv", f"pca {DENSE}"),
    "vw": ("two.vw", "train --loss_function logistic --logistic_min 0 --link logistic -q ua --l2 0.001"),
    "vw-ftrl": ("three.vw", "train --ftrl --l1 0.1"),
    "vw-oaa": ("three.vw", "train --oaa 3 --indexing 0 --loss_function logistic"),
    "vw-compact": ("two.vw", "train --loss_function logistic --logistic_min 0 --link logistic"),
    "pca-wide": ("wide.libsvm", "pca -b 5"),
}


def rows(name: str, count: int, seed: int) -> str:
    rng, lines = np.random.default_rng(seed), ["id,y,x1,x2,x3,site,note\n"] * name.endswith(".csv")
    for row in range(count):
        label, site = rng.integers(2 if name == "two.vw" else 3), rng.integers(3)
        x1, x2, x3 = (rng.normal(5, 1, 3) + np.array([1, -1, 0.5]) * label).round(2)
        if name.endswith(".vw"):
            lines.append(f"{label} |user u{label + site} |ad a{site} price:{x1}\n")
        elif name.endswith(".jsonl"):
            ad = {"price": f"${x1}", "at": f"2024/3/{1 + row % 9} {label}:05", "ids": [int(site), 7], "v": [x2, x3]}
            lines.append(json.dumps({"y": "tf"[label % 2], "ad": ad}) + "\n")
        elif name.endswith(".csv"):
            lines.append(f"r{row},{'abc'[label]},{x1},{x2 if row % 7 else ''},{x3},s{site},word w{label + site}\n")
        else:
            pairs = (f"{index}:{1 + index % 3 * label}" for index in np.sort(rng.choice(9000, 40, replace=False)))
            lines.append(f"{label} {' '.join(pairs)}\n")
    return "".join(lines)


def run(*arguments: object) -> None:
    if dispatch([*map(str, arguments), "--quiet"]):
        sys.exit(f"failed: {arguments}")


def predicted(model: Path | str, later: Path, show: list[str]) -> list[float]:
    run("predict", later, "-i", model, "-p", "out", *show)
    return [float(number) for number in re.findall(PRINTED_NUMBER, Path("out").read_text())]


def train(name: str, command: str, source: str, options: list[str], model: Path) -> None:
    if name.startswith("vw"):
        vw(f"-d {source} -f vw.model {' '.join(options)}")
        run("model", "import", "vw.model", "-f", model)
        return
    # A graph over as many rows as it usually takes would fill hundreds of kilobytes.
    with mock.patch("streamlearn.models.neighbors.model.LEAST_ROWS", 40):
        run(command, source, *options, *["-f"] * (name != "checkpoint"), model)


def main(folder: Path) -> None:
    folder.mkdir()
    lines = []
    for name, (source, written) in CASES.items():
        (command, *options), model, later = written.split(), folder / f"{name}.model", folder / source
        later.write_text(rows(source, 5, 1))
        train(name, command, write(source, rows(source, 200 if name == "deep" else 40, 0)), options, model)
        if "compact" in name:
            run("model", "compact", shutil.move(model, "full"), "-f", model)
        gives_numbers = re.search("pca|squared|regression|poisson|tweedie|quantile|hinge|vw-ftrl", name)
        show = [] if gives_numbers else ["--probabilities"]
        case = {
            "command": command,
            "rows": source,
            "show": show,
            "before": predicted(model, later, show),
            "after": None,
        }
        if name != "pca-wide" and "compact" not in name:
            run(command, later, "-i", model, "-f", "continued")
            case["after"] = predicted("continued", later, show)
        lines.append(f'"{name}": {json.dumps(case)}')
    (folder / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(target)
