"""The real Vowpal Wabbit, and rows for it to learn."""

import functools
import re
import shlex
from pathlib import Path

import mmh3
import numpy as np
import pytest

from tests.support import write


def vw(command):
    workspace = pytest.importorskip("vowpalwabbit").Workspace(arg_list=[*shlex.split(command), "--quiet"])
    workspace.finish()


def printed(command):
    """What VW writes to -p: a number for each row, or one for each class."""
    vw(f"{command} -p vw.out")
    return numbers_in(Path("vw.out").read_text())


def numbers_in(text):
    return np.array([re.sub(r"\S+:", "", line).split() for line in text.splitlines()], float).squeeze()


def lines(labels, count, seed, stretch=1.0):
    """Rows with ids, words, numbers and weights. `stretch` multiplies the numbers."""
    world, rng = np.random.default_rng(7), np.random.default_rng(seed)
    effects = world.normal(size=(3, 40))
    for _ in range(count):
        user, ad, words = rng.integers(40), rng.integers(12), rng.integers(20, size=rng.integers(1, 6))
        size, price = rng.normal(), rng.lognormal(0, 0.5)
        score = effects[0, user] + effects[1, ad] + effects[2, words].mean() + size / 2 - price / 2
        label = {
            "signs": 1 if score + rng.logistic() > 0 else -1,
            "numbers": round(3 + score + rng.normal(), 3),
            "counts": rng.poisson(np.exp(score / 2)),
            "1 to 3": np.digitize(score + rng.normal(), [-1, 1]) + 1,
        }
        label |= {"0 to 2": label["1 to 3"] - 1, "names": ["low", "mid", "high"][label["1 to 3"] - 1]}
        yield (
            f"{label[labels]} {rng.choice([1, 1, 1, 0.5, 3])} |user u{user} {user % 7} size:{size * stretch:.3f} "
            f"|ad a{ad} price:{price * stretch:.3f} |text {' '.join(f'w{word}' for word in words)} | d{user % 3}\n"
        )


def trained(flags, labels="signs", count=600):
    """The name of a model that VW has trained."""
    write("train.vw", lines(labels, count, 0))
    vw(f"-d train.vw -f vw.model {flags}")
    return "vw.model"


def header_fields(content):
    """The fields that VW's checksum covers, and where the first one starts."""
    start = at = 4 + int.from_bytes(content[:4], "little")
    fields = []

    def take(size):
        nonlocal at
        fields.append(content[at : at + size])
        at += size
        return int.from_bytes(fields[-1][:4], "little")

    take(take(4))
    for size in (1, 4, 4, 4, 4):
        take(size)
    for _ in ("ngram", "skips"):
        for _ in range(min(take(4), 100)):
            take(3)
    take(take(4))
    return start, fields


def header_size(content):
    start, fields = header_fields(content)
    return start + sum(map(len, fields)) + 8


def resealed(content):
    """With the checksum that its header now has."""
    checksum = functools.reduce(lambda seed, field: mmh3.hash(field, seed, signed=False), header_fields(content)[1], 0)
    end = header_size(content)
    return content[: end - 4] + checksum.to_bytes(4, "little") + content[end:]
