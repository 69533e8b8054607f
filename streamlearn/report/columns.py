"""Cells of text, lined up in columns for a terminal."""

from collections.abc import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], words: Container[int]) -> list[str]:
    """A line for each row. The columns in `words` are flush left, and the others flush right.

    >>> aligned([["a", "1"], ["bcd", "20"]], words=[0])
    ['a     1', 'bcd  20']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell.ljust(widths[at]) if at in words else cell.rjust(widths[at]) for at, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return lines


def printable(name: str) -> str:
    """A user's name as it is, or quoted and escaped if it holds a character that a terminal might obey."""
    return name if name.isprintable() else repr(name)
