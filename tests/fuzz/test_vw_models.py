"""A damaged model of VW gives an error that names it or finite predictions, and never a crash or a large allocation."""

import struct
import tracemalloc
import warnings
from pathlib import Path

import pytest

from streamlearn.errors import ModelError
from streamlearn.pipeline.vw.importer import imported
from tests.fuzz.mutation import damaged, seeds
from tests.support import write
from tests.vw_models.real_vw import header_fields, header_size, lines, resealed, trained

MODELS = [
    ("-b 8 -q ua --ngram t2 --skips 1 -l 0.3 --power_t 0.4 --hash_seed 3 --l2 0.01", "numbers"),
    ("-b 8 --ftrl --l1 0.1 --link logistic --ignore t --loss_function logistic", "signs"),
    ("-b 8 --oaa 3 --named_labels low,mid,high --predict_only_model", "names"),
]
NAMES = "oaa indexing named_labels learning_rate power_t link hash hash_seed ngram skips interactions keep sgd ftrl"
VALUES = ["", "0", "1", "2", "-1", "1e300", "nan", "inf", "20000", "9" * 30, "x", "a,a", ",", "\\x00", "\xff", ":" * 17]
NUMBERS = [struct.pack(*each) for each in [("<I", 2**32 - 1), ("<I", 2**21), ("<I", 31), ("<f", 3e38), ("<d", 1e300)]]


def spoiled(content, rng):
    """Mostly with a good checksum, so that the damage gets further."""
    end, way = header_size(content), rng.randrange(5)
    if way == 0:
        return damaged(content, rng)
    if way == 1:
        return resealed(damaged(content[:end], rng) + content[end:])
    if way == 2:
        at, number = rng.randrange(rng.choice([end + 130, len(content)])), rng.choice(NUMBERS)
        return resealed(content[:at] + number + content[at + len(number) :])
    if way == 3:
        at = rng.randrange(end, len(content))
        return content[:at] + rng.randbytes(1) + content[at + 1 :]
    old = header_fields(content)[1][-1]
    new = old[:-1] + f" --{rng.choice(NAMES.split())} {rng.choice(VALUES)}\0".encode("latin-1")
    return resealed(content.replace(struct.pack("<I", len(old)) + old, struct.pack("<I", len(new)) + new, 1))


@pytest.mark.parametrize(("flags", "labels"), MODELS)
def test_damage(cli, monkeypatch, flags, labels):
    monkeypatch.setattr("streamlearn.models.memory.usable_bytes", lambda: 2**28)
    content, codes = Path(trained(flags, labels, 30)).read_bytes(), set()
    write("rows.vw", lines(labels, 5, 1))
    write("new.vw", (line[line.index("|") :] for line in lines(labels, 5, 1)))
    for rng in seeds(60):
        write("odd", spoiled(content, rng))
        loss = rng.choice(["squared", "logistic", "poisson"])
        with warnings.catch_warnings(action="error"):
            result = cli("model", "import", "odd", "-f", "model", "--loss", loss, "--json", code=None)
            codes.add(result.code)
            assert result.code == 0 or (result.code == 1 and "odd" in result.err), result.err
            if not result.code:
                show = ["--probabilities"] if "classes" in result.json else []
                out = cli("predict", "new.vw", "-i", "model", *show).out
                assert not {"nan", "inf", "-inf"} & set(out.replace(":", " ").split())
                assert cli("train", "rows.vw", "-i", "model", "-f", "new", code=None).code in (0, 1)
    assert codes == {0, 1}


def test_claimed_sizes_take_no_memory():
    content = Path(trained("--ngram 2 --id x", count=5)).read_bytes()
    tracemalloc.start()
    for at in range(header_size(content) - 3):
        for size in (2**32 - 1, 2**30, 2**22):
            with pytest.raises(ModelError, match="odd"):
                imported(write("odd", content[:at] + struct.pack("<I", size) + content[at + 4 :]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23
