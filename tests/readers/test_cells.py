"""Cells as people and tools write them. Each must give the features of its plain spelling."""

import datetime
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import DATA, read_rows, write


def features(*cells, **options):
    rows = ['"{}",1\n'.format(cell.replace('"', '""')) for cell in cells]
    return [row[-1] for row in read_rows(write("t.csv", ["x,y\n", *rows]), label="y", noconstant=True, **options)]


def names(cli, path, *options):
    return [row["names"] for row in cli("features", path, "--json", "--noconstant", *options).rows]


FORMS = {
    None: [
        "{t.year}-{t.month}-{t.day} {t.hour}:{t:%M}",
        "{t.year}/{t.month}/{t.day} {t.hour}:{t:%M:%S}",
        "{t:%Y-%m-%d %I:%M %p}",
        "{t:%Y-%m-%d %H:%M:%S} GMT",
        "{t:%Y-%m-%d %H:%M:%S},123",
        "{t:%Y.%m.%d %H:%M}",
        "{t:%Y%m%dT%H%M%S}Z",
        "{t:%Y-%m-%dT%H}",
        "{t:%Y-%m-%d %H:%M:%S.%f} +0000 UTC",
        "{t:%Y-%m-%d %H:%M:%S} CET",
        "{t:%Y-%m-%d %H:%M:%S} America/New_York",
        "{east:%Y-%m-%dT%H:%M:%S}+05:30[Asia/Kolkata]",
        "{east:%Y-%m-%d %H:%M} GMT+5:30",
        "{t.day} {t:%b %Y %H:%M}",
        "{t:%d-%b-%Y %H:%M:%S}",
        "{t:%B} {t.day}, {t:%Y %I:%M%p}",
    ],
    "dmy": ["{t.day}/{t.month}/{t:%Y %H:%M}", "{t:%d.%m.%y %H:%M}", "{t:%d-%m-%Y, %H:%M}", "{t:%Y/%m/%d %H:%M}"],
    "mdy": ["{t.month}/{t.day}/{t:%Y %I:%M:%S %p}", "{t:%m/%d/%y %H:%M}"],
}


@pytest.mark.parametrize("order", FORMS)
@given(moment=st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2068, 1, 1)))
def test_times(order, moment):
    cells = [form.format(t=moment, east=moment + datetime.timedelta(minutes=330)) for form in FORMS[order]]
    assert features(*cells, date_order=order) == features(moment.isoformat()) * len(cells)


@pytest.mark.parametrize(
    ("cells", "plain", "options"),
    [
        (["$12.50", "12.5 €", "£ 12.50", "¥12.5", "₹12.5", "12.50\xa0€", "1250%"], "12.5", {}),
        (["-$1,234.50", "$-1,234.5", "($1,234.50)", "\u22121234.5", "-1 234.5", "-1'234.50"], "-1234.5", {}),
        (["$1,234", "1,234.00"], "1234", {}),
        (["1 234", "\uff11\uff12\uff13\uff14", "\xa01234"], "1234", {}),
        (["Ko\u0308ln\xa0Su\u0308d"], "Köln Süd", {}),
        (["1,234,567"], "1234567", {"thousands": True}),
        (["1.234,5", "1.234,50 €", "123.450,0%"], "1234,5", {"decimal": ","}),
        (["t", "TRUE", "True"], "true", {}),
        (["f"], "false", {}),
    ],
)
def test_amounts_and_booleans(cells, plain, options):
    assert features(*cells, **options) == features(plain, **options) * len(cells)


@pytest.mark.parametrize(
    "cell", ["2024.1.5", "1.2.24", "555 1234", "(5)", "$", "50%off", "May 5", "F", "2024-13-01", "2024/3/5 9:050 PM"]
)
def test_look_alikes_stay_categories(cli, cell):
    assert names(cli, write("t.csv", f"x,y\n{cell},\n"), "--label", "y", "--date-order", "dmy") == [[f"x^{cell}"]]


@pytest.mark.parametrize(
    ("cell", "options", "way_out"),
    [
        ("3/4/2024", [], "--date-order"),
        ("13/13/2024", ["--date-order", "mdy"], "--date-order"),
        ("1,234", [], "--thousands"),
        ("12,50 €", [], "--decimal"),
        ("20417,20533", [], "--split"),
        ("-Infinity", [], "not a finite number"),
    ],
)
def test_two_readings_name_the_column_and_the_option(cli, cell, options, way_out):
    error = cli("features", write("t.tsv", f"cost\ty\n{cell}\t1\n"), *options, code=1).err
    assert "line 2" in error and "'cost'" in error and way_out in error


def test_a_categorical_column_keeps_its_text(cli):
    cells = ["17.1", "17.10", "17", "17.0", "+17", "017", "-17", "NA", "true", "TRUE", "2024-03-05", "2024/03/05", "$5"]
    cells += ["o\u0308", "ö"]
    path = write("t.csv", ["x,y\n", *(f"{cell},1\n" for cell in cells)])
    assert names(cli, path, "--label", "y", "--categorical", "x") == [[f"x^{cell}"] for cell in cells]
    assert len({str(row) for row in features(*cells, categorical="x")}) == len(cells)


@given(st.text("aBñÉßЖжΩ東_7 \xa0“”—…«»!,。🙂", max_size=12))
def test_words_are_pythons(text):
    assert features(f"q {text}", text="x") == features("q " + " ".join(re.findall(r"\w+", text)).lower(), text="x")
    assert len(features(f"q {text}", text="x")[0]) == 1 + len(re.findall(r"\w+", text))


def test_a_null_among_split_integers_is_an_empty_list():
    pq.write_table(pa.table({"x": [3, None], "y": [1, 1]}), "ids.parquet")
    assert [row[-1] for row in read_rows("ids.parquet", label="y", noconstant=True, split="x")] == features(
        "3", "", split="x"
    )


def test_lists_in_text_equal_parquets():
    pq.write_table(pa.table({"x": [["A-1", "20417"], []], "y": [1, 1]}), "ids.parquet")
    expected = [row[-1] for row in read_rows("ids.parquet", label="y", noconstant=True)]
    for cells in (["A-1,20417", ""], ["A-1 | 20417", "NULL"], ["['A-1', '20417']", "[]"], ['{"A-1",20417}', "{}"]):
        assert features(*cells, split="x") == expected
    pq.write_table(pa.table({"x": [[0.5, 0, -2]], "y": [1]}), "vectors.parquet")
    [(*_, vector)] = read_rows("vectors.parquet", label="y", noconstant=True)
    assert [value for _, value in vector] == [0.5, -2]
    assert features("[0.5, 0, -2]", numeric="x") == [vector]


def test_binary_ids_stay_apart_and_far_dates_keep_their_day(cli):
    ids = pa.array([bytes([0, 0, 0, 9]), bytes([0, 0, 0, 10]), b"\0\0A\0", b"text", None], pa.binary(4))
    pq.write_table(pa.table({"b": ids}), "ids.parquet")
    assert names(cli, "ids.parquet") == [
        [r"b^\x00000009"],
        [r"b^\x0000000a"],
        [r"b^\x00004100"],
        ["b^text"],
        ["b^missing"],
    ]
    table = pa.table({"t": [datetime.datetime(9999, 12, 31, 23)]})
    pq.write_table(table, "far.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert names(cli, "far.parquet") == [["t^hour=23", "t^weekday=fri"]]


def test_a_model_of_format_1_keeps_its_own_rules(cli):
    rows = "id,y,x1,x2,x3,site,note\nr,b,1,$5,2024/3/5 9:05,t,“É”\n"
    found = cli("features", write("t.csv", rows), "-i", DATA / "models/1/table.model", "--json").json["names"]
    assert {"x2^$5", "x3^2024/3/5 9:05", "site^t", "note^“É”"} <= set(found)


@pytest.mark.parametrize(("repeats", "warned"), [(1, ["key"]), (2, [])])
def test_a_column_of_one_offs_is_named(cli, repeats, warned):
    rows = [f"{row % 2},k{row},s{row % 900},{row}.5\n" for row in range(6000)]
    result = cli("train", write("t.csv", ["y,key,site,price\n", *rows * repeats]), "--label", "y")
    assert re.findall(r"column '(\w+)' occurs only once", result.err) == warned
