"""A compressed file is read whole or refused, as its own tool's `-t` would judge it."""

import bz2
import gzip
import io
import lzma
import struct
from pathlib import Path

import pytest
from xopen import xopen

from tests.support import click_lines, write

TEXT = "".join(click_lines(300)).encode()
SKIPPABLE = struct.pack("<II", 0x184D2A5E, 3) + b"abc"


def zstd(content):
    packed = io.BytesIO()
    with xopen(packed, "wb", threads=0, format="zst") as file:
        file.write(content)
    return packed.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd}


def joined(ending, between=b"", after=b""):
    """Three streams that meet in the middle of a line, one of them empty."""
    return between.join(map(PACKERS[ending], [TEXT[:1001], b"", TEXT[1001:]])) + after


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :]


WHOLE = {
    **{f"joined.{ending}": joined(ending) for ending in PACKERS},
    "blocked.gz": joined("gz", after=bytes(511)),
    "blocked.bz2": joined("bz2", after=bytes(511)),
    "padded.xz": joined("xz", bytes(4), bytes(8)),
    "much-padded.xz": joined("xz", bytes(200_000), bytes(200_000)),
    "skippable.zst": SKIPPABLE + joined("zst", SKIPPABLE, SKIPPABLE),
}
DAMAGES = {
    "empty": lambda stream: b"",
    "later stream cut": lambda stream: stream + stream[:-1],
    "later signature cut": lambda stream: stream + stream[:1],
    "garbage": lambda stream: stream + b"1 |a plain text that was appended\n",
    "nulls and garbage": lambda stream: stream + bytes(8) + b"1 |a plain text that was appended\n",
    # bzip2 takes this for garbage, and only warns of it. Rows would be lost all the same.
    "later signature": lambda stream: stream + flipped(stream, 0) + stream,
    "later header": lambda stream: stream + flipped(stream, 2) + stream,
}
REFUSED = {
    **{f"{name}.{ending}": damage(pack(TEXT)) for name, damage in DAMAGES.items() for ending, pack in PACKERS.items()},
    **{f"later body.{ending}": flipped(joined(ending), len(joined(ending)) - 200) for ending in ("gz", "bz2", "xz")},
    "odd padding.xz": joined("xz", bytes(3)),
    "odd end.xz": joined("xz", after=bytes(5)),
    "hole.bz2": joined("bz2", bytes(4)),
    "padded.zst": joined("zst", after=bytes(4)),
    "skippable cut.zst": joined("zst", after=SKIPPABLE[:-1]),
}


@pytest.mark.parametrize("name", WHOLE)
def test_every_stream_is_read_by_ending_or_by_content(cli, name):
    expected = cli("train", write("plain", TEXT), "-p", "-").out
    assert cli("train", write(name, WHOLE[name]), "-p", "-").out == expected
    assert cli("train", write("unnamed", WHOLE[name]), "-p", "-").out == expected


@pytest.mark.parametrize("name", REFUSED)
def test_damage_gives_no_model(cli, name):
    result = cli("train", write("good.vw", TEXT), write(name, REFUSED[name]), "-f", "model", code=1)
    assert f"can't read {name}: it is damaged or cut short" in result.err
    assert not Path("model").exists()


@pytest.mark.parametrize("ending", PACKERS)
def test_damaged_predictions_and_costs_are_refused(cli, ending):
    pack, rows = PACKERS[ending], write("rows.vw", TEXT)
    cli("train", rows, "-f", "model")
    for arguments, content in [
        (["--predictions"], b"0.5\n" * 300),
        (["-i", "model", "--costs"], b",0,1\n0,0,1\n1,5,0\n"),
    ]:
        cli("evaluate", rows, *arguments, write(f"good.{ending}", pack(content)))
        bad = write(f"bad.{ending}", pack(content) + flipped(pack(content), 2))
        assert f"can't read {bad}" in cli("evaluate", rows, *arguments, bad, code=1).err
