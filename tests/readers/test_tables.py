import csv
import datetime
import decimal
import gzip
import io
import math
import re
import struct
import uuid
from pathlib import Path

import mmh3
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamlearn.errors import DataError
from tests.support import process, read_rows, write

ROWS = 300


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)

    def sometimes(values, kind=None):
        return pa.array(values, kind, mask=rng.random(ROWS) < 0.2)

    moments = np.datetime64("2024-02-27T00:00:00.000") + rng.integers(10**9, size=ROWS).astype("timedelta64[ms]")
    return pa.table(
        {
            "id": [f"r{row}" for row in range(ROWS)],
            "Click": rng.integers(2, size=ROWS),
            "count": sometimes(rng.integers(-5, 3000, ROWS), pa.int16()),
            "price": sometimes(rng.lognormal(0, 9, ROWS)),
            "short": sometimes(rng.normal(size=ROWS).astype(np.float32)),
            "hex": sometimes(rng.choice(["007", "7", "07", "12345678e9", "1e5", "68fd", "0.50"], ROWS)),
            "huge": pa.array(rng.integers(3, size=ROWS).astype(np.uint64) * np.uint64(2**62) + np.uint64(5)),
            "city": sometimes(rng.choice(["Zürich", 'say "hi"', "a,b", "x\ty", "東京"], ROWS)).dictionary_encode(),
            "flag": sometimes(rng.random(ROWS) < 0.5),
            "when": sometimes(moments),
            "zoned": pa.array(moments).cast(pa.timestamp("ms", "Asia/Kolkata")),
            "day": sometimes(moments.astype("datetime64[D]")),
            "cost": pa.array([decimal.Decimal(int(cents)) / 100 for cents in rng.integers(0, 999, ROWS)]),
        }
    )


def saved_as(table, name):
    if name.startswith("pandas"):
        frame = table.to_pandas()
        assert frame["count"].dtype == float
        frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, sep="\t" if "tsv" in name else ",")
    elif name.endswith("parquet"):
        pq.write_table(table, name, row_group_size=70)
    else:
        pa.csv.write_csv(table, name, pa.csv.WriteOptions(delimiter="\t" if "tsv" in name else ","))
    return name


def progressive(cli, path, *options):
    return cli("train", path, "--label", "click", "--tag", "id", "-p", "-", *options).out


def names(cli, path, *options):
    return [row["names"] for row in cli("features", path, "--json", "--noconstant", *options).rows]


@pytest.mark.parametrize("name", ["t.tsv", "t.parquet", "pandas.csv", "pandas.tsv.gz", "pandas.parquet"])
@pytest.mark.parametrize("options", ["", "--categorical hex,huge --numeric short --bin cost --text city"])
def test_formats_agree(cli, table, name, options):
    expected = progressive(cli, saved_as(table, "t.csv"), *options.split())
    assert len(expected.splitlines()) == ROWS
    assert progressive(cli, saved_as(table, name), *options.split()) == expected


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.parquet"])
def test_blocks_and_threads_change_nothing(table, name):
    path = saved_as(table, name)
    assert read_rows(path, label="click", block_bytes=200, threads=3) == read_rows(path, label="click")


def test_cells_hash_as_documented():
    def pair(number, marker):
        return mmh3.hash(struct.pack("<qi", number, marker), mmh3.hash("x", signed=False), signed=False)

    cells = ["260", "260.0", "2.6e+2", "-0.3", "0", "0260", "26e1", "TRUE", "NA", "2024-03-03T23:30:00-01:00"]
    path = write("t.csv", "X,y\n" + "".join(f"{cell},1\n" for cell in cells))

    def hashes(optimizer):
        return [
            [hashed for hashed, _ in row[-1]]
            for row in read_rows(path, label="y", noconstant=True, optimizer=optimizer)
        ]

    text = [[mmh3.hash(cell, mmh3.hash("x", signed=False), signed=False)] for cell in ("0260", "26e1")]
    whole = [pair(127 + 8, 1), pair(260, 2)]
    expected = [whole, whole, whole, [pair(256 + 127 - 2, 1)], [pair(0, 1), pair(0, 2)], *text, [pair(1, 5)], []]
    assert hashes("adagrad") == [*expected, [pair(0, 3), pair(0, 4)]]

    def fine(number, *kept):
        bits = struct.unpack("<I", struct.pack("<f", number))[0]
        return [pair(bits >> 23 - each, 10 + each // 3) for each in kept]

    expected[:4] = [whole + fine(260, 3, 6)] * 3 + [expected[3] + fine(-0.3, 3, 6, 9)]
    assert hashes("bayes") == [*expected[:-1], [pair(0, 14)], [pair(0, 3), pair(0, 4)]]


@given(st.lists(st.datetimes(), min_size=1))
def test_hours_and_weekdays_equal_pythons(moments):
    def features(values):
        pq.write_table(pa.table({"t": values, "y": [1] * len(moments)}), "t.parquet")
        return [row[-1] for row in read_rows("t.parquet", label="y")]

    monday = datetime.datetime(2024, 1, 1)
    alike = [monday + datetime.timedelta(moment.weekday(), hours=moment.hour) for moment in moments]
    assert features([moment.isoformat() for moment in moments]) == features(moments) == features(alike)


cell_texts = st.text(alphabet='ab" ,\n\ré', max_size=6).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(cell_texts, cell_texts), min_size=1), st.sampled_from([1, 7, 10_000]))
def test_quoting_equals_the_csv_modules(rows, block_bytes):
    content = io.StringIO()
    csv.writer(content).writerows([("tag", "a"), *rows])
    found = read_rows(write("t.csv", content.getvalue()), tag="tag", noconstant=True, block_bytes=block_bytes)
    seed = mmh3.hash("a", signed=False)
    assert [row[-2:] for row in found] == [(tag.encode(), [(mmh3.hash(a, seed, signed=False), 1)]) for tag, a in rows]


@given(st.text(alphabet='01-:.,/e"\t\n\r TZ+a', max_size=60), st.sampled_from(["csv", "tsv"]))
def test_any_text_reads_alike_in_any_blocks(text, ending):
    def outcome(**options):
        try:
            return read_rows(write(f"t.{ending}", "a,b\n" + text), label="b", skip_bad=99, **options)
        except DataError as error:
            return str(error)

    assert outcome(block_bytes=2) == outcome()


CLEAN = "id,click,city,price\n1,1,Köln,1.5\n2,0,Bonn,20\n3,1,Köln,0.25\n4,0,,20\n"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
        (CLEAN.rstrip(), ""),
        (CLEAN.replace("\n", "\r"), ""),
        (re.sub(r"(?m)^(?=\d)", "7,", CLEAN).replace("id,", "Unnamed: 0,id,"), ""),
        (CLEAN.replace(",1,", ",t,").replace(",0,", ",N,"), ""),
        (CLEAN.replace(",", ";"), ""),
        (CLEAN.replace(",", " | "), ""),
        (CLEAN.replace(",", "~"), "--delimiter ~"),
        (CLEAN.replace(",", ";").replace(".", ","), "--decimal ,"),
        (CLEAN.replace("id,click,city", ' ID , "Click",CITY'), ""),
        ("sep=,\nClick report,,,\n\n" + CLEAN.replace("\n2", "\n,,,\n\n2") + ",,,\n", ""),
        (CLEAN.replace("\n", ",\n"), ""),
        (CLEAN.replace("\n3", "\nid,click,city,price\n3"), ""),
        (CLEAN.replace(",1,", ",Yes,").replace(",0,", ",FALSE,").replace(",,", ",NULL,"), ""),
        (CLEAN.replace(",1,", ",Won,").replace(",0,", ",lost,"), "--positive won"),
        (CLEAN.replace(",1,", ",2.0,").replace(",0,", ",1,"), "--positive 2"),
        (re.sub(r"(\d)\.(\d+)", r'"\1,\2"', CLEAN), "--decimal , --positive 1"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        (gzip.compress(CLEAN.encode(), mtime=0), ""),
    ],
)
def test_files_as_people_save_them(cli, content, options):
    assert progressive(cli, write("t.csv", content), *options.split()) == progressive(cli, write("clean.csv", CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "line 1: there is a NUL byte, so this is binary data, or text that needs --encoding"),
        (CLEAN.encode("cp1252"), "line 2: the text is not UTF-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "line 2: '1,5' in the column 'price' looks like a number"),
        (CLEAN.replace("0.25", '"1,200"'), "line 4: '1,200' in the column 'price'"),
        (CLEAN.replace("Bonn", "3/4/2024"), "line 3: '3/4/2024' in the column 'city' looks like a date"),
        (CLEAN.replace("Bonn,", ""), "line 3: the row has 3 cells, and the table has 4 columns"),
        (CLEAN.replace("Köln,1.5", '"a\nb",1').replace("Bonn", "a,b"), "line 4: the row has 5 cells"),
        (CLEAN.replace("Bonn", '"Bonn'), "line 3: a quote is opened and not closed"),
        (CLEAN.replace("Köln", '"Köln'), "line 2: a quote is opened and not closed"),
        (CLEAN.replace("Bonn", '"Bo"nn'), "line 3: a quoted cell goes on"),
        (CLEAN.replace("2,0", "2,2"), "line 3: the label '2' is not 0, 1"),
        (CLEAN.replace("click", "clicks"), "there is no column 'click'; did you mean 'clicks'?"),
        (CLEAN.replace("price", "City"), "2 columns are named 'city'"),
        (CLEAN.split("\n", 1)[1].replace("Bonn", "click"), "give --no-header"),
        (CLEAN + 'ID,"price",city,click\n', "line 6: this is a header that differs"),
        (CLEAN.replace("0.25", "inf"), "line 4: 'inf' in the column 'price' is not a finite number"),
        (CLEAN.replace("city", '"city'), "line 1: the header has a quote"),
        (CLEAN.replace("Bonn", r'"a \"b\" c"'), "line 3: a quoted cell goes on after its closing quote"),
        ("id,click,city\n", "no rows"),
    ],
)
def test_ambiguous_or_broken_files_name_the_cause(cli, content, message):
    assert message in cli("train", write("t.csv", content), "--label", "click", code=1).err


def test_headers_and_first_rows_with_quotes(cli):
    path = write("t.csv", 'y,"Visits\r\nper day",5" screen,"height, cm"\n1,a,b,c\n')
    assert names(cli, path, "--label", "y", "--drop", "height, cm") == [['5" screen^b', "visits per day^a"]]
    bare = ["--no-header", "--label", 1]
    assert names(cli, write("t.csv", '1,"a\nb",c\n'), *bare) == [["2^a\nb", "3^c"]]
    assert names(cli, write("t.tsv", '1\t"5 inch\tc\n'), *bare) == [['2^"5 inch', "3^c"]]


def test_backslashes_as_spark_writes_them(cli):
    path = write("t.csv", 'y,t\n1,"tv 55\\""\n0,"a\\\\"\n1,"\\"hi\\", you"\n')
    assert "--backslash" in cli("features", path, code=1).err
    assert names(cli, path, "--label", "y", "--backslash") == [['t^tv 55"'], ["t^a\\"], ['t^"hi", you']]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("p.csv", "Scores\rid;prediction\r1;0,9\r2;0,2\r3;0,4\r4;0,5\r", "--decimal ,"),
        ("p.csv", "id~prediction\n1~0.9\n2~0.2\n3~0.4\n4~0.5\n".encode("utf-16"), "--delimiter ~ --encoding utf-16"),
        ("p.csv", "id,prediction\n1,0.9\n2,0.2\n3,0.4\n4,0.5\n", "--decimal , --encoding utf-16"),
        ("p.jsonl", "".join(f'{{"out": {{"p": {p}}}}}\n' for p in (0.9, 0.2, 0.4, 0.5)), "--prediction-column out.p"),
    ],
)
def test_predictions_are_read_as_any_table_is(cli, name, content, options):
    labels = "id,click\n1,1\n2,0\n3,1\n4,0\n".replace(",", "~" if "~" in options else ",")
    path = write("t.csv", labels.encode("utf-16" if "utf-16" in options else "utf-8"))
    arguments = ["--label", "click", "--predictions", write(name, content), "--json", *options.split()]
    assert cli("evaluate", path, *arguments).json["log_loss"] == pytest.approx(-np.log([0.9, 0.8, 0.4, 0.5]).mean())


def test_an_unclosed_quote_is_never_skipped(cli):
    path = write("t.csv", CLEAN.replace("Bonn", '"Bonn'))
    assert "line 3" in cli("train", path, "--label", "click", "--skip-bad", 9, code=1).err


def test_stray_quotes_in_tsv_are_text(cli):
    path = write("t.tsv", 'y\tx\n1\t"open\n0\tshut"\n1\t"a" and "b"\n0\t"whole ""cell"""\n')
    assert names(cli, path, "--label", "y") == [['x^"open'], ['x^shut"'], ['x^"a" and "b"'], ['x^whole "cell"']]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "needs --label"),
        ("--label click --drop citi", "did you mean 'city'"),
        ("--label click --text city --numeric city", "named by both"),
        ("--label click --format vw", "--label is for tables"),
        ("--label click --encoding hex", "not a known text encoding"),
    ],
)
def test_bad_table_options(cli, options, message):
    assert message in cli("train", write("t.csv", CLEAN), *options.split(), code=2).err


@pytest.mark.parametrize(
    ("option", "cell"), [("--numeric", "abc"), ("--numeric", "inf"), ("--weight", "-1"), ("--weight", "")]
)
def test_a_cell_that_must_be_a_number(cli, option, cell):
    path = write("t.csv", CLEAN.replace("0.25", cell))
    assert "t.csv, line 4: " in cli("train", path, "--label", "click", option, "price", code=1).err


def test_overrides_globs_and_crosses(cli):
    path = write("t.csv", 'y,n1,n2,n3,Words,junk\n1,5,0.5,12,"Hi, big_World 7!",z\n')
    options = [
        "--label",
        "y",
        "--categorical",
        "n*",
        "--numeric",
        "N2",
        "--bin",
        "n3",
        "--text",
        "words",
        "--drop",
        "j*",
    ]
    assert names(cli, path, *options, "--ngram", 2, "--cross", "N3,n1") == [
        [
            "n1^5",
            "n2",
            "n3^[8,16)",
            "n3^[12,13)",
            "n3^[12,12.125)",
            "n3^[12,12.0156)",
            "words^hi",
            "words^big_world",
            "words^7",
            "words^hi^big_world",
            "words^big_world^7",
            "n1^5*n3^[12,13)",
        ]
    ]


def test_ids_keep_their_text(cli):
    ids, key = [12345678901.0, 7234567890123457.0, None], uuid.UUID(int=7)
    frame = {"id": ids, "x": ids, "y": [1, 0, 1], "at": ["2024-01-03 10:00:00 UTC", "2024/01/03 11:00 +0100", "NA"]}
    pq.write_table(pa.table(frame | {"key": pa.array([key.bytes] * 3, pa.binary(16))}), "t.parquet")
    pd.DataFrame(frame | {"key": [key] * 3}).to_csv("t.csv", index=False)
    rows = cli("features", "t.parquet", "--json", "--label", "y", "--tag", "id").rows
    assert [row["tag"] for row in rows] == ["12345678901", "7234567890123457", ""]
    assert {"at^hour=10", f"key^{key}", "x^7234567890123457"} < set(rows[1]["names"])
    assert names(cli, "t.csv") == names(cli, "t.parquet")


def test_a_model_does_not_impose_how_its_file_was_saved(cli):
    cli("train", write("t.csv", CLEAN.encode("cp1252")), "--label", "click", "--encoding", "cp1252", "-f", "m")
    cli("train", write("bare.csv", CLEAN.split("\n", 1)[1]), "--no-header", "-i", "m", "-f", "m")
    expected = cli("predict", "bare.csv", "-i", "m").out
    assert cli("predict", write("new.csv", CLEAN), "-i", "m").out == expected
    assert cli("predict", "t.csv", "-i", "m", "--encoding", "cp1252").out == expected


def test_a_row_of_empty_cells_gets_a_prediction(cli):
    cli("train", write("t.csv", CLEAN), "--label", "click", "-f", "m")
    assert len(cli("predict", write("new.csv", CLEAN + "\n,,,\n"), "-i", "m").numbers) == 5


def test_lists(cli):
    columns = {"ids": [[7, 8], None, []], "words": [["a"], ["b", None], None], "v": [[0.5, 0, 2], [1.0], None]}
    pq.write_table(pa.table(columns), "t.parquet")
    assert names(cli, "t.parquet", "--numeric", "v") == [
        ["ids^7", "ids^8", "v", "v^:2", "words^a"],
        ["v", "words^b"],
        [],
    ]


def test_parquet_that_cannot_be_read(cli, table):
    content = Path(saved_as(table, "t.parquet")).read_bytes()
    cut = write("cut.parquet", content[: len(content) // 2])
    assert "cut.parquet: it is damaged or cut short" in cli("train", cut, "--label", "click", code=1).err
    pq.write_table(
        pa.table({"y": [1], "m": pa.array([[("k", [1])]], pa.map_(pa.string(), pa.list_(pa.int8())))}), "nested.parquet"
    )
    assert "leave it out with --drop" in cli("train", "nested.parquet", "--label", "y", code=1).err
    pq.write_table(pa.table({"y": [1, 0, 3], "x": [1.0, 2, math.inf]}), "label.parquet")
    assert "label.parquet, row 3: the label '3'" in cli("train", "label.parquet", "--label", "y", code=1).err


def test_row_weights_equal_those_of_vw_lines(cli):
    rows = [(n % 3 % 2, n % 5 + 0.5, f"c{n % 7}") for n in range(200)]
    table = write("t.csv", ["y,w,x\n", *(f"{y},{w},{x}\n" for y, w, x in rows)])
    lines = write("t.vw", [f"{y} {w} |x {x}\n" for y, w, x in rows])
    assert cli("train", table, "--label", "y", "--weight", "w", "-p", "-").out == cli("train", lines, "-p", "-").out


class TestPredicting:
    @pytest.fixture(autouse=True)
    def expected(self, cli, table):
        cli("train", saved_as(table, "t.parquet"), "--label", "click", "--tag", "id", "-f", "model")
        return cli("predict", "t.parquet", "-i", "model").out

    def test_columns_in_any_order_without_the_label(self, cli, table, expected):
        other = table.drop_columns("Click").append_column("extra", table["id"])
        assert (
            cli("predict", saved_as(other.select(other.column_names[::-1]), "new.csv"), "-i", "model").out == expected
        )

    def test_without_a_header_or_a_label_from_a_pipe(self, table, expected):
        rows = Path(saved_as(table.drop_columns("Click"), "new.csv")).read_bytes().split(b"\n", 1)[1]
        assert process("predict", "-i", "model", "--no-header", stdin=rows).out == expected

    def test_a_missing_column_is_named(self, cli, table):
        path = saved_as(table.drop_columns("price"), "new.csv")
        assert "new.csv: there is no column 'price'" in cli("predict", path, "-i", "model", code=1).err

    def test_vw_lines_are_refused(self, cli):
        assert "trained on parquet" in cli("predict", write("new.vw", "|a x"), "-i", "model", code=1).err

    @pytest.mark.parametrize("output", ["scores.csv", "scores.parquet"])
    def test_table_output(self, cli, expected, output):
        cli("predict", "t.parquet", "-i", "model", "-p", output)
        frame = pd.read_csv(output) if output.endswith("csv") else pd.read_parquet(output)
        assert list(frame) == ["id", "prediction"]
        assert frame["id"].tolist() == expected.split()[1::2]
        np.testing.assert_allclose(frame["prediction"], list(map(float, expected.split()[::2])), atol=1e-6)

    def test_tags_stay_text(self, cli, table):
        path = saved_as(table[:3].set_column(0, "id", [["=1+1", "-5", "a\nb"]]), "new.csv")
        cli("predict", path, "-i", "model", "-p", "scores.csv")
        assert pd.read_csv("scores.csv")["id"].tolist() == ["'=1+1", "-5", "a\nb"]
        assert len(cli("predict", path, "-i", "model").out.splitlines()) == 3


@pytest.mark.parametrize("repeats", [1, 30])
def test_labels_alone_are_a_table_to_evaluate_on(cli, repeats):
    labels, scores = write("t.csv", "Click\n" + "1\n0\n1\n" * repeats), write("p.txt", "0.9\n0.2\n0.4\n" * repeats)
    figures = cli("evaluate", labels, "--label", "click", "--predictions", scores, "--json").json
    assert (figures["rows"], figures["log_loss"]) == (3 * repeats, pytest.approx(-np.log([0.9, 0.8, 0.4]).mean()))
    assert "no column is left" in cli("train", labels, "--label", "click", code=1).err
    assert cli("train", write("t.csv", "click\n" + CLEAN), "--label", "click", "--json").json["rows"] == 4


def test_a_projection_without_a_header_or_a_label_can_go_to_a_table(cli):
    cli("pca", write("t.csv", "a,-2,0\nb,2,0\n"), "--no-header", "--label", 1, "--no-standardize", "-f", "m")
    cli("predict", write("new.csv", "3,0\n"), "-i", "m", "-p", "out.parquet")
    assert pq.read_table("out.parquet")["pc1"].to_pylist() == pytest.approx([3])
