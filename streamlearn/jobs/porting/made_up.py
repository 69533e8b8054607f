"""Makes up rows for a model's columns or namespaces, which take every rule that real rows could."""

import csv
import json
import random
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmh3

from streamlearn.features.groups import PAIRED
from streamlearn.features.layout import Kind
from streamlearn.features.terms import WILDCARD
from streamlearn.features.tokens import DEFAULT_TITLE
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.settings.input import Schema

_NUMBERS = ["0", "1", "7", "-3", "100", "260.0", "5000", "0.25", "-17.125", "1e-05", "123456789", "12%", "$1,234.50"]
_MISSING = ["", "NA", "null"]
_TEXTS = ["new", "New York", "007", "true", "f", "Zo\xeb", "Zoe\u0308", "\u6771\u4eac"]
_TIMES = ["2024-03-05", "2024-03-05T21:05:00+02:00", "5 Mar 2024 9:05 PM"]
_LATEST_NAMES = 50
_PLAIN_NAME = re.compile(r"[!-9;-{]+")


def write_made_up(pipeline: Pipeline, folder: Path, count: int) -> tuple[Path, Schema]:
    """Write so many rows in a folder. Returns their file, and how to read it. A model always gets the same rows."""
    rng = random.Random(0)
    schema = pipeline.layout.schema
    path = folder / "made-up rows"
    if not schema.is_table:
        path.write_text("".join(_lines(pipeline, count, rng)), "utf-8")
        return path, Schema(format="vw")
    rows = _table(pipeline, count, rng)
    with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        if schema.lists:
            file.writelines(json.dumps(row) + "\n" for row in rows)
            return path, Schema(format="jsonl", no_header=False)
        writer = csv.DictWriter(file, list(rows[0]), quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
    return path, Schema(format="csv", no_header=False, delimiter=",", backslash=False)


def _lines(pipeline: Pipeline, count: int, rng: random.Random) -> list[str]:
    """Make up VW lines. A name of digits stands for its value, so it can be aimed at a bucket that has a weight."""
    features = pipeline.layout.features
    mask = 2 ** pipeline.settings_json()["bits"] - 1
    indices = pipeline.model.parameters()["index"] // pipeline.model.hash_factor
    indices = indices[indices >= 0] if indices.max() >= 0 else indices
    salt = next(iter(pipeline.model.class_offsets.values()), 0)
    known = {namespace: _known_names(pipeline, namespace) for namespace in _namespaces(pipeline)}

    def section(namespace: str) -> str:
        seed = mmh3.hash(namespace, features.hash_seed, signed=False)
        weighted = [str(int(rng.choice(indices)) - seed - salt & mask) for _ in range(2)]
        names = [*weighted, rng.choice(known[namespace] or ["new"]), f"n\xe4me{rng.randrange(100)}"]
        tokens = [name + rng.choice(["", "", "", ":0.5", ":-2", ":30", ":0", ":1e7", ":red"]) for name in names]
        weight = rng.choice(["", "", "", ":0.5"]) if namespace else ""
        return " ".join([f"|{namespace}{weight}", *rng.sample([*tokens, ":2.5"], rng.randint(1, 4))])

    return [" ".join(map(section, rng.sample(list(known), min(len(known), 20)))) + "\n" for _ in range(count)]


def _namespaces(pipeline: Pipeline) -> list[str]:
    """The namespaces that the profile or the options name, and the default one."""
    features = pipeline.layout.features
    letters = "".join([*features.interactions, features.ignore, features.ignore_linear, features.ngram_letters])
    profiled = [name for name in pipeline.profile.facts(pipeline.layout) if name != DEFAULT_TITLE]
    named = [*profiled, *features.bin, *(name for names in features.cross for name in names)]
    named += [letter for letter in letters.replace(WILDCARD, "") if not any(name[0] == letter for name in named)]
    return ["", *sorted(filter(_PLAIN_NAME.fullmatch, set(named)))]


def _known_names(pipeline: Pipeline, column: str) -> list[str]:
    """The most frequent words and categories that --names has kept of a column or a namespace."""
    if not pipeline.names:
        return []
    layout = pipeline.layout
    named = pipeline.names.named()
    # Under the fine rule, this leaves out the bins and the times.
    texts = named.texts[named.namespaces == layout.namespace_of(column) | PAIRED][-_LATEST_NAMES:]
    return [text for text in (each.removeprefix(f"{column}^") for each in texts) if re.fullmatch(r"\w+", text)]


def _table(pipeline: Pipeline, count: int, rng: random.Random) -> list[dict[str, Any]]:
    layout = pipeline.layout
    profile = pipeline.profile.facts(pipeline.layout)
    numbers = pipeline.model.facts().get("numbers", {})
    rows: list[dict[str, Any]] = [{} for _ in range(count)]
    for column, kind in layout.kinds.items():
        ends = [value for name, value in numbers.get(column, {}).items() if name != "spread"]
        usual = [f"{number:.9g}" for number in (*profile.get(column, {}).get("quartiles", ()), *ends)]
        odd = _NUMBERS[:-2] if layout.schema.plain_cells else _NUMBERS
        if layout.schema.decimal == "," and not layout.schema.lists:
            usual, odd = ([text.translate(str.maketrans(",.", ".,")) for text in each] for each in (usual, odd))
        if kind not in (Kind.NUMERIC, Kind.BIN):
            usual = usual + _known_names(pipeline, column)
            odd = odd + _TEXTS + _TIMES
        for row in rows:
            row[column] = _cell(kind, usual or odd, odd + _MISSING, rng, is_list=column in layout.schema.lists)
    return rows


def _cell(kind: Kind, usual: Sequence[str], odd: Sequence[str], rng: random.Random, *, is_list: bool) -> Any:
    items = [rng.choice(usual if rng.random() < 0.6 else odd) for _ in range(rng.randint(1, 4))]
    if is_list:
        return [item for item in items if item]
    return " ".join(items) if kind in (Kind.TEXT, Kind.SPLIT) else items[0]
