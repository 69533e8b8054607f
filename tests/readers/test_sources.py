import gzip
from pathlib import Path

import pytest
from xopen import xopen

from tests.support import click_lines, learned_content, process, write

LINES = click_lines(3000)
ENDINGS = ["gz", "bz2", "xz", "zst"]


def compressed(ending):
    with xopen(f"rows.vw.{ending}", "wt", threads=0) as file:
        file.writelines(LINES)
    return f"rows.vw.{ending}"


@pytest.fixture
def plain(cli):
    return cli("train", write("plain.vw", LINES), "-p", "-").out


@pytest.mark.parametrize("ending", ENDINGS)
def test_compressed_files_equal_plain(cli, plain, ending):
    assert cli("train", compressed(ending), "-p", "-").out == plain


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("share", [0.5, 0.999])
def test_a_cut_file_gives_no_model(cli, ending, share):
    content = Path(compressed(ending)).read_bytes()
    cut = write(f"cut.vw.{ending}", content[: int(len(content) * share)])
    assert f"can't read {cut}: it is damaged or cut short" in cli("train", cut, "-f", "model", code=1).err
    assert not Path("model").exists()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_equals_a_file(plain, pack):
    assert process("train", "-p", "-", stdin=pack("".join(LINES).encode())).out == plain


def test_files_and_folders_are_read_in_order(cli, plain):
    write("parts/part-1", "".join(LINES[1000:1500]).rstrip("\n"))
    write("parts/part-0.gz", gzip.compress("".join(LINES[500:1000]).encode()))
    write("parts/part-2/deeper", LINES[1500:])
    for ignored in ("_SUCCESS", ".part-1.crc", "_temporary/part-9"):
        write(f"parts/{ignored}", b"\0junk")
    write("parts/part-3", "")
    assert cli("train", "-d", write("z.vw", LINES[:500]), "parts", "-p", "-").out == plain


def test_a_missing_file_is_named_before_any_is_read(cli):
    result = cli("train", write("rows.vw", LINES), "absent.vw", "-p", "-", code=1)
    assert "absent.vw: No such file" in result.err
    assert not result.out


def test_a_folder_without_data_is_refused(cli):
    write("parts/_SUCCESS", "")
    assert "parts holds no data files" in cli("train", "parts", code=1).err


def test_skipped_rows_are_counted_and_bounded(cli):
    path = write("rows.vw", [*LINES[:5], "bad\n", *LINES[5:10], "1 |a x:1x\n", *LINES[10:]])
    result = cli("train", path, "--skip-bad", 2, "--json", "--quiet", "-f", "skipped")
    assert (result.json["rows"], result.json["skipped"]) == (3000, 2)
    assert "rows.vw, line 6" in result.err
    cli("train", write("clean.vw", LINES), "-f", "clean")
    assert learned_content("skipped") == learned_content("clean")
    assert "error: rows.vw, line 12" in cli("train", path, "--skip_bad", 1, code=1).err
