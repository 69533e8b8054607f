"""Which files are imported, which are refused, and what the command has to be told."""

import struct
from pathlib import Path

import numpy as np
import pytest

from streamlearn.errors import ModelError, SettingsError
from streamlearn.pipeline.vw.importer import imported
from streamlearn.pipeline.vw.sniffing import is_vw_model
from tests.support import write
from tests.vw_models.real_vw import header_size, lines, printed, resealed, trained, vw

LOGISTIC = "--loss_function logistic --link logistic"
RECORD_BYTES, COUNTER_BYTES = 16, 129


def refusal(cli, path, *options, code=1):
    error = cli("model", "import", path, "-f", "model", *options, code=code).err
    assert not Path("model").exists()
    return error


@pytest.mark.parametrize(
    ("flags", "labels", "named"),
    [
        ("--lrq ua2", "signs", "--lrq"),
        ("--nn 2", "signs", "--nn"),
        ("--coin", "signs", "--coin"),
        ("--rank 2 -q ua", "signs", "--rank"),
        ("--ect 3", "1 to 3", "--ect"),
        ("--bootstrap 2", "signs", "--bootstrap"),
        ("--affix +2t --spelling t", "signs", "'--affix', '--spelling'"),
        ("--redefine a:=u", "signs", "--redefine"),
        ("--sparse_weights -b 33", "signs", "-b 33"),
    ],
)
def test_other_models_are_refused_by_name(cli, flags, labels, named):
    error = refusal(cli, trained(flags, labels, 20))
    assert "vw.model" in error
    assert named in error


def test_other_files_are_refused(cli):
    content = Path(trained("--readable_model text", count=20)).read_bytes()
    cli("train", "train.vw", "-l", 0.5, "-f", "native")
    assert "text is a readable model" in refusal(cli, "text")
    assert "old is from VW 8.11.9" in refusal(cli, write("old", content.replace(b"9.11.9", b"8.11.9", 1)))
    for name in ("train.vw", "native", write("empty", b"")):
        assert f"{name} is not a binary model of VW" in refusal(cli, name)
    assert "can't read the model absent" in refusal(cli, "absent")
    assert [name for name in ("vw.model", "text", "old", "native", "empty", "absent", ".") if is_vw_model(name)] == [
        "vw.model",
        "text",
        "old",
    ]


@pytest.mark.parametrize(
    "command", ["predict train.vw -i", "train train.vw -f new -i", "evaluate train.vw -i", "model info"]
)
def test_native_commands_say_how_to_import(cli, command):
    assert "streamlearn model import vw.model -f MODEL" in cli(*command.split(), trained("", count=20), code=1).err


def test_the_vw_model_is_never_replaced(cli):
    content = Path(trained("", count=20)).read_bytes()
    cli("model", "import", "vw.model", "-f", "vw.model", code=2)
    assert Path("vw.model").read_bytes() == content


def opens(content):
    try:
        imported(write("odd", content))
    except ModelError as error:
        assert "odd" in str(error)
        return False
    return True


@pytest.mark.parametrize("flags", ["", "--ftrl", "--predict_only_model", "--oaa 3", "--noconstant --sgd"])
def test_cuts(flags):
    """Only one that takes whole weights from the very end can pass."""
    rng = np.random.default_rng(0)
    write(
        "train.vw",
        (f"{1 + row % 2} |a {' '.join(f'x{x}' for x in rng.integers(10**6, size=10))}\n" for row in range(200)),
    )
    vw(f"-d train.vw -f vw.model -b 16 {flags}")
    content = Path("vw.model").read_bytes()
    sizes = [*range(400), *range(400, len(content), 97), *range(len(content) - 40, len(content))]
    if "--noconstant" in flags:
        # Nor does anything tell a few weights from a small model.
        sizes = [size for size in sizes if not header_size(content) + COUNTER_BYTES < size < 1000]
    assert opens(content)
    assert min(size for size in [*sizes, len(content)] if opens(content[:size])) > 0.97 * len(content)
    assert not [size for size in sizes if (len(content) - size) % 8 and opens(content[:size])]


def test_every_changed_byte_of_the_header_is_refused():
    content = Path(trained("-q ua --ngram 2 --id x -b 8", count=20)).read_bytes()
    # The checksum leaves out the version, whose later digits may be any.
    for at in {*range(header_size(content))} - {6, 7, 9}:
        assert not opens(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]), at


@pytest.mark.parametrize(
    ("place", "bytes_", "symptom"),
    [
        (0, struct.pack("<I", 2**18), "don't fit its 18 bits"),
        (0, struct.pack("<I", 2**18 - 1), "out of order"),
        (4, struct.pack("<f", np.nan), "not a finite number"),
        (8, struct.pack("<f", -1), "negative"),
        (0, bytes(64), "two weights for one bucket"),
        (-5 * RECORD_BYTES - 8, struct.pack("<d", 0), "counters are impossible"),
    ],
)
def test_damage_among_the_weights(cli, place, bytes_, symptom):
    content = Path(trained("", count=20)).read_bytes()
    at = header_size(content) + COUNTER_BYTES + 5 * RECORD_BYTES + place
    error = refusal(cli, write("broken", content[:at] + bytes_ + content[at + len(bytes_) :]))
    assert "broken is damaged" in error
    assert symptom in error


@pytest.mark.parametrize(("flags", "most"), [("", 500), ("--noconstant", 500), ("-b 8", 200)])
def test_numbered_features_are_not_taken_for_a_cut(cli, flags, most):
    rng = np.random.default_rng(0)
    write("train.vw", (f"{row % 2} | {' '.join(map(str, rng.integers(most, size=10)))}\n" for row in range(300)))
    vw(f"-d train.vw -f vw.model {flags}")
    # Where they run evenly past the constant's bucket and then stop, nothing tells them from a cut.
    told = ["--assume-whole"] if flags == "-b 8" else []
    assert not told or "--assume-whole" in refusal(cli, "vw.model")
    cli("model", "import", "vw.model", "-f", "model", *told)
    theirs = printed("-t -i vw.model -d train.vw")
    np.testing.assert_allclose(cli("predict", "train.vw", "-i", "model").numbers, theirs, atol=1e-5)


def test_a_model_that_has_learned_nothing(cli):
    cli("model", "import", trained(LOGISTIC, count=0), "-f", "model")
    cli("train", write("more.vw", lines("signs", 200, 1)), "-i", "model", "-f", "model")
    vw(f"-d more.vw -f fresh {LOGISTIC}")
    theirs = printed("-t -i fresh -d more.vw")
    np.testing.assert_allclose(cli("predict", "more.vw", "-i", "model").numbers, theirs, atol=1e-3)


def test_a_table_too_large_for_the_machine(cli, monkeypatch):
    monkeypatch.setattr("streamlearn.models.memory.usable_bytes", lambda: 2**30)
    content = Path(trained("", count=20)).read_bytes()
    large = resealed(content.replace(struct.pack("<II", 18, 0), struct.pack("<II", 30, 0), 1))
    assert "large can't be imported: the model needs" in refusal(cli, write("large", large))


def test_a_loss_that_would_change_the_predictions_is_asked_for(cli):
    trained("--loss_function logistic --predict_only_model", count=20)
    assert "--loss logistic, or --loss poisson" in refusal(cli, "vw.model", code=2)
    assert "--quantile-tau" in refusal(cli, "vw.model", "--loss", "quantile", code=2)
    assert "--ftrl-alpha is only for" in refusal(cli, "vw.model", "--loss", "logistic", "--ftrl-alpha", 1, code=2)


@pytest.mark.parametrize("flags", ["--loss_function hinge", "--loss_function quantile", "--sgd"])
def test_a_model_of_unknown_loss_scores_but_does_not_learn(cli, flags):
    assert "give --loss" in cli("model", "import", trained(flags), "-f", "model").err
    theirs = printed("-t -i vw.model -d train.vw")
    np.testing.assert_allclose(cli("predict", "train.vw", "-i", "model").numbers, theirs, atol=1e-5)
    assert "again with --loss" in cli("train", "train.vw", "-i", "model", "-f", "model", code=2).err


@pytest.mark.parametrize("option", ["--permutations", "--leave_duplicate_interactions", "--feature_limit"])
def test_unsaved_flags_that_change_the_features_are_refused(option):
    with pytest.raises(SettingsError, match=option):
        imported(trained("", count=20), options=[option])
