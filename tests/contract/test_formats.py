"""What every format's reader owes."""

import numpy as np
import pytest

from streamlearn.files.sources import Span
from streamlearn.labels.target import Target
from streamlearn.readers.formats import reader_of
from streamlearn.readers.piece import Request
from streamlearn.settings.input import Reading
from streamlearn.settings.lists import FORMATS
from tests.support import files, read_rows, recipe, write

ROWS = [[row % 2, row + 0.5, -3.25] for row in range(40)]


@pytest.fixture(params=FORMATS)
def name(request):
    return request.param


def example(name, ending=0):
    return write("rows" + FORMATS[name].endings[ending], reader_of(name).example(ROWS))


def settings(name):
    return {"noconstant": True} | ({"label": "y", "numeric": "*"} if FORMATS[name].is_table else {})


def content(rows):
    return [row[1:] for row in rows]


def test_it_gives_the_labels_and_the_numbers_under_each_ending(name):
    for ending in range(len(FORMATS[name].endings)):
        rows = read_rows(example(name, ending), **settings(name))
        assert [[label, *(value for _, value in features)] for _, label, _, _, features in rows] == ROWS


def test_it_gives_the_features_of_the_other_formats_of_its_sort(name):
    first = next(other for other, each in FORMATS.items() if each.is_table == FORMATS[name].is_table)
    ours, theirs = (content(read_rows(example(each), **settings(each))) for each in (name, first))
    assert ours == theirs


@pytest.mark.parametrize("block_bytes", [1, 17, 100])
def test_block_size_and_threads_change_nothing(name, block_bytes):
    path = example(name)
    assert read_rows(path, block_bytes=block_bytes, threads=3, **settings(name)) == read_rows(path, **settings(name))


def test_the_spans_between_its_cuts_give_each_row_once(name, monkeypatch):
    monkeypatch.setattr("streamlearn.readers.blocks.GRAIN_BYTES", 100)
    path, rows = example(name), files(example(name))
    layout = recipe(**settings(name)).layout_to_train(rows, Reading())
    places = reader_of(name).cuts(rows.sources[0], Request(layout, Target.BINARY, Reading())).places
    assert places[0] == 0 and (np.diff(places) > 0).all()
    spans = map(Span, places[:-1].tolist(), [*places[1:-1].tolist(), None])
    found = [row for span in spans for row in read_rows(path, span=span, **settings(name))]
    assert content(found) == content(read_rows(path, **settings(name)))


def test_a_file_of_other_bytes_is_refused_by_name(cli, name):
    path = write("rows" + FORMATS[name].endings[0], bytes(range(256)) * 4)
    assert path in cli("train", path, *(["--label", "y"] if FORMATS[name].is_table else []), code=1).err
