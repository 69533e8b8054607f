"""Generated data, and a way to run one script through the real VW and through `streamlearn vw`."""

import contextlib
import functools
import gzip
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROWS = 3000
ANIMALS = np.array(["cat", "dog", "emu", "fox"])
_TABLE_ROW = re.compile(r"^(\S+) +(\S+) +(\d+) +(\d+\.\d) +(\S+) +(\S+) +(\d+)( h)?$", re.MULTILINE)


def _lines(labels, features, weights=None):
    heads = labels if weights is None else [f"{label} {weight}" for label, weight in zip(labels, weights, strict=True)]
    tags = [f"r{row}" if row % 3 == 0 else "" for row in range(len(features))]
    return "".join(f"{head} {tag}{rest}\n" for head, tag, rest in zip(heads, tags, features, strict=True))


def _sample(seed, rows):
    """Files by their kind. Labels depend on a user, an ad, their pair, a number, and some words."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    users, ads, words = rng.integers(40, size=rows), rng.integers(8, size=rows), rng.integers(30, size=(rows, 4))
    sizes = rng.normal(size=rows).round(3)
    features = [
        f"|user u{user} |ad a{ad} size:{size} |text {' '.join(f'w{word}' for word in some)}"
        for user, ad, size, some in zip(users, ads, sizes, words, strict=True)
    ]

    def scores():
        linear = world.normal(size=40)[users] + world.normal(size=8)[ads] + world.normal() * sizes
        return linear + 0.5 * world.normal(size=(40, 8))[users, ads] + 0.3 * world.normal(size=30)[words].sum(axis=1)

    score = scores()
    clicks = (score + rng.logistic(size=rows) > 0.5).astype(int)
    classes = (np.column_stack([scores() for _ in ANIMALS]) + rng.gumbel(size=(rows, 4))).argmax(axis=1)
    signs = 2 * clicks - 1
    return {
        "signs": _lines(signs, features),
        "clicks": _lines(clicks, features),
        "weighted": _lines(signs, features, rng.choice([0.5, 1, 2], rows)),
        "some": _lines(np.where(rng.random(rows) < 0.2, "", signs.astype(str)), features),
        "prices": _lines((20 + 3 * score + 2 * rng.normal(size=rows)).round(2), features),
        "counts": _lines(rng.poisson(np.exp(score / 3)), features),
        "classes": _lines(classes + 1, features),
        "zeroed": _lines(classes, features),
        "animals": _lines(ANIMALS[classes], features),
        "bare": _lines([""] * rows, features),
    }


@functools.cache
def _files():
    files = {f"{kind}.vw": text.encode() for kind, text in _sample(1, ROWS).items()}
    files |= {f"{kind}.test": text.encode() for kind, text in _sample(2, ROWS).items()}
    return files | {"signs.gz": gzip.compress(files["signs.vw"]), "signs.csv": files["signs.vw"]}


def write_data(script):
    """Write the files that a script names."""
    for name, content in _files().items():
        if name in script and not Path(name).exists():
            Path(name).write_bytes(content)


class Ran(NamedTuple):
    """What a command has printed."""

    out: str
    err: str

    @property
    def summary(self):
        return dict(line.split(" = ") for line in self.err.partition("finished run\n")[2].splitlines())

    @property
    def table(self):
        return _TABLE_ROW.findall(self.err)

    @property
    def loss(self):
        return float(self.summary["average loss"].removesuffix(" h"))


def real_vw(command, capture):
    """Run a command line of the real program, in this process."""
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    capture.readouterr()
    vowpalwabbit.Workspace(arg_list=[*shlex.split(command), "--log_level", "off"]).finish()
    return Ran(*(text.decode() for text in capture.readouterr()))


def run_script(script, folder, run):
    """Run commands with `;` between them in a new folder. Returns what each printed."""
    Path(folder).mkdir()
    with contextlib.chdir(folder):
        write_data(script)
        return [run(command) for command in script.split(";")]


def numbers_in(path):
    return np.array([float(line.split()[0]) for line in Path(path).read_text().splitlines()])
