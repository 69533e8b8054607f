"""A model file with a good checksum and wrong content gives an error or finite predictions, and never a crash."""

import json
import re
import warnings

import mmh3
import numpy as np
import pytest

from streamlearn.errors import ModelError
from streamlearn.pipeline.model_file import read_model_file, write_model_file
from streamlearn.pipeline.storage import load
from tests.fuzz.mutation import damaged, seeds
from tests.support import STORED, stored_case, write

VALUES = [
    None,
    True,
    -1,
    0,
    1,
    3,
    0.5,
    40,
    2**70,
    1e300,
    "",
    "x",
    "numbers",
    "softmax",
    "ffm",
    [],
    ["x"],
    [1],
    [[]],
    {},
]
TEXTS = [[], ["a"], ["a", "a"], list("abcdefg"), {}, "abc", [1, None], [[1]], [[0, "a"]], 5]


def spoil(header, arrays, rng):
    """Returns what it changed."""
    if rng.random() < 0.35:
        name = rng.choice(sorted(header["settings"]))
        header["settings"][name] = rng.choice(VALUES)
        return name, header["settings"][name]
    name = rng.choice(sorted(arrays))
    array = arrays[name]
    edges = [np.nan, np.inf, -1, 0, 0.5, 1e30, -1e30] if array.dtype.kind == "f" else [0, 7, 255]
    edges += [np.iinfo(array.dtype).max, np.iinfo(array.dtype).min] if array.dtype.kind != "f" else []
    edge, one = rng.choice(edges), array.copy()
    # usearch trusts the links in its graph, as docs/classifiers.md warns.
    if array.size and name != "graph.index":
        one.flat[rng.randrange(array.size)] = edge
    changes = {
        f"one {edge}": one,
        f"one is {edge}": one,
        f"all {edge}": np.full_like(array, edge),
        "shorter": array[:-1],
        "first": array[:1],
        "empty": array[:0],
        "longer": np.concatenate([array, array]),
        "flat": array.ravel(),
        "nested": array[None],
        "reversed": array[::-1],
        "retyped": np.nan_to_num(array).astype(rng.choice(["i1", "u4", "i8", "f4", "f8"])),
        "absent": None,
    }
    if array.dtype == np.uint8:
        changes |= {str(text): np.frombuffer(json.dumps(text).encode(), np.uint8) for text in TEXTS}
    how = rng.choice(list(changes))
    arrays[name] = changes[how]
    if how == "absent":
        del arrays[name]
    return name, how


@pytest.mark.parametrize("model", STORED, ids=lambda path: path.stem)
def test_wrong_content(cli, model):
    case, problems = stored_case(model), []
    rows = model.with_name(case["rows"])
    commands = [
        ["predict", rows, *case["show"], "-i", "odd"],
        [case["command"], rows, "-i", "odd", "-f", "new"],
        *(["model", action, "odd"] for action in ("info", "top", "export")),
        ["model", "compact", "odd", "-f", "new"],
        ["model", "merge", "odd", "odd", "-f", "new"],
    ]
    for rng in seeds(3):
        header, arrays = read_model_file(str(model))
        del header["checksum"]
        rng.seed(f"{model.stem} {rng.random()}")
        with np.errstate(all="ignore"):
            change = spoil(header, arrays, rng)
        write_model_file("odd", header, arrays)
        # Another optimizer or penalty is a sound model, whose kernels would take seconds to compile.
        if change[0] in ("l1", "l2", "batch_size") and change[1] in (0, 1, 3, 0.5, 40) and change[1] is not True:
            continue
        for command in commands:
            try:
                with warnings.catch_warnings(action="ignore"):
                    result = cli(*command, code=None)
            except Exception as error:
                problems.append(f"{change} {command[0]}: {error!r}"[:200])
                break
            if "not a valid model" in result.err:
                break
            if command[0] == "predict" and re.search(r"\b(nan|inf)\b", result.out):
                problems.append(f"{change}: not finite")
    assert not problems, "\n".join(problems)


def test_a_sealed_file_with_a_damaged_index():
    content = STORED[0].read_bytes()
    [checksum] = re.findall(rb"[0-9a-f]{32}", content[:128])
    start, end = content.index(checksum) + 32, 8 + int.from_bytes(content[:8], "little")
    refused = []
    for rng in seeds(100):
        index = content[8:start].replace(checksum, b"0" * 32) + damaged(content[start:end], rng)
        blank = len(index).to_bytes(8, "little") + index + content[end:]
        try:
            load(write("odd", blank.replace(b"0" * 32, mmh3.mmh3_x64_128_digest(blank).hex().encode(), 1)))
        except ModelError as error:
            refused.append(str(error))
    assert refused
    assert not [message for message in refused if "checksum doesn't match" in message]
