"""Cells of text, lined up in columns for a terminal."""

from collections.abc import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], words: Container[int]) -> list[str]:
    """A line for each row. The columns in `words` are flush left, and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust if column in words else str.rjust for column in range(len(widths))]
    return [
        "  ".join(pad(cell, width) for cell, pad, width in zip(row, pads, widths, strict=True)).rstrip() for row in rows
    ]
