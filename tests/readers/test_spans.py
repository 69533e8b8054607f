"""Spans that tile a file give its rows once each, wherever they meet."""

import itertools

import pyarrow as pa
import pyarrow.parquet
import pytest

from streamlearn.files.sources import Span
from tests.support import click_lines, read_rows, write

TABLE = "y,text\r\n1,a\r\n\r\n0,bb\r\n1,ccc\r\ny,text\r\n0,d"


def without_lines(rows):
    return [row[1:] for row in rows]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.vw", "".join(click_lines(2)) + "\n1 |a x", {}),
        ("a.tsv", "\ufeffTitle\n\n" + TABLE.replace(",", "\t"), {"label": "y"}),
        ("a.csv", "\ufeff1,a\n0,b\n1,c", {"label": "1", "no_header": True}),
    ],
)
@pytest.mark.slow
def test_text_cut_at_any_byte(name, text, options):
    whole = without_lines(read_rows(write(name, text), **options))
    assert len(whole) >= 3
    for cut in range(1, len(text.encode()) + 1):
        spans = Span(0, cut), Span(cut, cut + 3), Span(cut + 3)
        assert without_lines(row for span in spans for row in read_rows(name, span=span, **options)) == whole, cut


def test_parquet_cut_at_any_row():
    table = pa.table({"y": [1, 0] * 5, "text": [*"abcdefgh", None, "j"], "ids": [[row, 1] for row in range(10)]})
    pa.parquet.write_table(table, "a.parquet", row_group_size=4)
    whole = read_rows("a.parquet", label="y")
    for start, stop in itertools.combinations(range(11), 2):
        span = Span(start, stop, lines_before=start)
        assert read_rows("a.parquet", label="y", span=span, block_bytes=200) == whole[start:stop]
