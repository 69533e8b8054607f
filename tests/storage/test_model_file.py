import json
import os
import re
from pathlib import Path

import mmh3
import numpy as np
import pytest
from safetensors import safe_open

from streamlearn.errors import ModelError
from streamlearn.pipeline.model_file import read_model_file, write_model_file
from streamlearn.pipeline.storage import load
from streamlearn.settings.models import STORED_KINDS
from tests.support import PRINTED_NUMBER, STORED, click_lines, stored_case, write

LINES = click_lines(200)


@pytest.fixture
def content(cli):
    cli("train", write("rows.vw", LINES[:3]), "-l", 0.5, "-f", "model")
    return Path("model").read_bytes()


def test_every_prefix_and_every_changed_byte_is_refused(content):
    changed = [
        content[:at] + bytes([content[at] ^ bit]) + content[at + 1 :] for at in range(len(content)) for bit in (1, 41)
    ]
    for damaged in [content[:size] for size in range(len(content))] + changed + [content + b"\0"]:
        with pytest.raises(ModelError, match="damaged"):
            load(write("broken", damaged))


@pytest.mark.parametrize("command", [["predict"], ["train", "-f", "new"], ["features"]])
@pytest.mark.parametrize("damage", [lambda good: b"hello", lambda good: good[:-1]])
def test_a_damaged_model_gives_no_output(cli, content, command, damage):
    result = cli(*command, "rows.vw", "-i", write("broken.model", damage(content)), code=1)
    assert "broken.model" in result.err
    assert not result.out
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(format=99), "newer streamlearn"),
        (lambda header, arrays: header.update(kind="forest"), "newer streamlearn"),
        (lambda header, arrays: header["settings"].update(novelty=1), "newer streamlearn"),
        (lambda header, arrays: header["settings"].update(bits=2), "not a valid model"),
        (lambda header, arrays: arrays.update(buckets=arrays["buckets"][:-1]), "not a valid model"),
        (lambda header, arrays: arrays.pop("totals"), "not a valid model"),
    ],
)
def test_a_well_sealed_file_with_other_content_is_refused(content, change, message):
    header, arrays = read_model_file("model")
    del header["checksum"]
    change(header, arrays)
    write_model_file("other", header, arrays)
    with pytest.raises(ModelError, match=message):
        load("other")


def test_size_follows_the_weights_used(cli):
    for bits in (14, 24):
        cli("train", write("rows.vw", LINES), "-b", bits, "-f", bits)
    assert Path("24").stat().st_size < 1.1 * Path("14").stat().st_size < 20_000


def test_the_docs_are_enough_to_check_and_score_a_model(cli):
    cli("train", write("rows.vw", LINES), "--optimizer", "adagrad", "-f", "model")
    with safe_open("model", "np") as file:
        checksum = json.loads(file.metadata()["streamlearn"])["checksum"]
        indices, buckets, totals, [positive] = map(file.get_tensor, ("indices", "buckets", "totals", "labels"))
    blanked = Path("model").read_bytes().replace(checksum.encode(), b"0" * 32, 1)
    assert mmh3.mmh3_x64_128_digest(blanked).hex() == checksum
    weights = dict(zip(indices.tolist(), buckets, strict=True))
    _, weight, initials, lightest = totals[:4]
    baseline = np.log((positive + lightest / 2) / (weight - positive + lightest / 2)) - initials / weight
    rows = cli("features", "rows.vw", "-i", "model", "--json").rows
    scores = np.array(
        [
            baseline
            + sum(
                weights[index][1] * np.clip(value / abs(weights[index][0]), -1, 1) for index, value in row["features"]
            )
            for row in rows
        ]
    )
    np.testing.assert_allclose(cli("predict", "rows.vw", "-i", "model").numbers, 1 / (1 + np.exp(-scores)), atol=2e-6)


def test_permissions_follow_the_umask_or_the_old_file(cli, content):
    umask = os.umask(0)
    os.umask(umask)
    assert Path("model").stat().st_mode & 0o777 == 0o666 & ~umask
    Path("model").chmod(0o640)
    Path("link").symlink_to("model")
    cli("train", "rows.vw", "-f", "link")
    assert Path("link").is_symlink()
    assert Path("model").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("model", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_models_of_earlier_releases_open_and_continue(cli, model):
    """Beside each model are rows, and what the release that wrote it predicted before and after learning them."""
    case = stored_case(model)
    rows = model.with_name(case["rows"])

    def predicted(path):
        return [
            float(number) for number in re.findall(PRINTED_NUMBER, cli("predict", rows, "-i", path, *case["show"]).out)
        ]

    np.testing.assert_allclose(predicted(model), case["before"], rtol=1e-5, atol=1e-5)
    if case["after"]:
        cli(case["command"], rows, "-i", model, "-f", "continued")
        np.testing.assert_allclose(predicted("continued"), case["after"], rtol=1e-5, atol=1e-5)


def test_every_kind_has_a_stored_model():
    assert {read_model_file(str(path))[0]["kind"] for path in STORED} == STORED_KINDS.keys()
