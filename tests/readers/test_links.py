"""A file is read once, however many paths lead to it."""

import os
from pathlib import Path

import pytest

from tests.support import write


@pytest.fixture
def tags_read(cli):
    """The tag of each row, in the order of reading, and the warnings."""
    for name in ("day1/a", "day1/b", "day2/c"):
        write(f"logs/{name}.vw", f"1 '{name[-1]} |f x\n0 '{name[-1]} |f y\n")

    def run(*inputs):
        result = cli("train", *inputs, "-p", "-", "--quiet")
        return "".join(line.split()[1] for line in result.out.splitlines()[::2]), result.err

    return run


@pytest.mark.parametrize(
    ("link", "target"),
    [("latest", "day2"), ("current", "day2"), ("0.csv", "day2/c.vw"), ("day1/loop", ".."), ("day2/here", ".")],
)
def test_a_symbolic_link_changes_neither_the_rows_nor_their_order(tags_read, link, target):
    Path("logs", link).symlink_to(target)
    assert tags_read("logs") == ("abc", "")


def test_a_hard_link_is_read_once_and_a_copy_again(tags_read):
    os.link("logs/day1/a.vw", "logs/day2/hard.vw")
    write("logs/day2/copy.vw", Path("logs/day1/b.vw").read_bytes())
    assert tags_read("logs") == ("abcb", "")


def test_links_to_data_elsewhere_are_followed_once(tags_read):
    for link in ("logs/day1/a2", "logs/day1/z"):
        Path(link).symlink_to("../day2")
    assert tags_read("logs/day1") == ("acb", "")


@pytest.mark.parametrize(
    ("inputs", "tags"),
    [
        (["logs", "logs/day1/b.vw"], "abc"),
        (["logs/day2/c.vw", "logs"], "cab"),
        (["logs/day1/a.vw", "./logs/day1/a.vw"], "a"),
        (["logs/current", "logs/day1", "logs/day2"], "abc"),
    ],
)
def test_inputs_that_overlap_are_read_once(tags_read, inputs, tags):
    Path("logs/current").symlink_to("day2")
    found, warnings = tags_read(*inputs)
    assert found == tags
    assert "lead to the same data, which is read once" in warnings


def test_the_very_same_input_is_read_again_and_not_in_silence(tags_read):
    found, warnings = tags_read("logs/day1", "logs/day2", "logs/day1")
    assert found == "abcab"
    assert "warning: logs/day1 is named 2 times" in warnings


def test_a_link_to_nothing_is_named(cli, tags_read):
    Path("logs/self").symlink_to("self")
    assert "logs/self" in cli("train", "logs", code=1).err
