"""JSON Lines and nested Parquet, against Python's own reading of the same objects."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.mutation import damaged, seeds
from tests.support import blocks_of, process, read_rows, write

EVENTS = [
    {
        "click": row % 3 == 0,
        "id": f"r{row}",
        "day": 1 + row // 20,
        "site": {"id": f"s{row % 5}", "geo": {"lat": row / 7, "city": ["Köln", 'a "b"', "🙂"][row % 3]}},
        "user": None if row % 4 == 0 else {"age": 20 + row},
        "ads": [{"id": row % 6 + at, "tags": ["x", "y"][: at + 1]} for at in range(row % 3)],
        "vector": [0.5, row % 2],
    }
    for row in range(60)
]


def flat(event):
    geo, ads = event["site"]["geo"], event["ads"]
    own = {name: event[name] for name in ("click", "id", "day", "vector")}
    nested = {"site.id": event["site"]["id"], "site.geo.lat": geo["lat"], "site.geo.city": geo["city"]}
    lists = {"ads.id": [ad["id"] for ad in ads], "ads.tags": [tag for ad in ads for tag in ad["tags"]]}
    return own | nested | lists | {"user.age": event["user"] and event["user"]["age"]}


def lines(events, **options):
    return "".join(json.dumps(event, **options) + "\n" for event in events)


def test_one_log_gives_the_same_predictions_however_it_is_saved(cli):
    pq.write_table(pa.Table.from_pylist(list(map(flat, EVENTS))), "flat.parquet")
    pq.write_table(pa.Table.from_pylist(EVENTS), "nested.parquet", row_group_size=25)
    pq.write_to_dataset(pa.Table.from_pylist(EVENTS), "partitions", partition_cols=["day"])
    sparse = [{name: value for name, value in reversed(each.items()) if value not in (None, [])} for each in EVENTS]
    for day in (1, 2, 3):
        write(f"events/day={day}/part.json", lines({**each, "day": None} for each in EVENTS if each["day"] == day))
    paths = [
        *("nested.parquet", "partitions", "events"),
        write("nested.jsonl", lines(EVENTS)),
        write("flat.ndjson", "\ufeff" + lines(map(flat, EVENTS), ensure_ascii=False).replace("\n", "\r\n\n")),
        write("sparse.jsonl.gz", gzip.compress(lines(sparse, separators=(",", ":")).encode())),
    ]
    options = ["--label", "click", "--tag", "id", "--model", "fm", "-p", "-"]
    expected = cli("train", "flat.parquet", *options, "-f", "model").out
    scores = cli("predict", "flat.parquet", "-i", "model").out
    assert len(set(expected.split()[::2])) > 50
    for path in paths:
        with blocks_of(900):
            result = cli("train", path, *options)
        assert (result.out, "warning" in result.err) == (expected, False), path
        assert cli("predict", path, "-i", "model").out == scores
    assert process("train", "--format", "jsonl", *options, stdin=lines(EVENTS).encode()).out == expected


def test_an_object_is_dropped_by_its_name(cli):
    events = [{"y": 1, "a": 1, "seen": {f"u{row}": 1}} for row in range(21_000)]
    path = write("t.jsonl", lines(events))
    assert "t.jsonl, line 19998: the keys exceed the limit of 20,000" in cli("train", path, "--label", "y", code=1).err
    assert "seen" not in cli("train", path, "--label", "y", "--drop", "seen").err
    pq.write_table(pa.Table.from_pylist(EVENTS[:2]), "t.parquet")
    assert "site" not in cli("features", "t.parquet", "--drop", "site").out


def test_a_map_gives_a_category_for_each_entry(cli):
    pq.write_table(
        pa.table({"m": pa.array([[("k", 1), ("j", 2)], None], pa.map_(pa.string(), pa.int8()))}), "t.parquet"
    )
    assert [row["names"][:-1] for row in cli("features", "t.parquet", "--json").rows] == [["m^k=1", "m^j=2"], []]


def test_a_number_with_an_exponent_is_a_number():
    rows = read_rows(write("t.jsonl", [f'{{"x":{number}}}\n' for number in ("-1e5", "-1E+5", "-100000", "-10.0e4")]))
    assert len({str(row[-1]) for row in rows}) == 1


@given(st.text(st.characters(exclude_categories=["Cs"])), st.booleans())
def test_strings_are_pythons(text, is_ascii):
    path = write("t.jsonl", lines([{"é\n": f"<{text}>", "x": 1}], ensure_ascii=is_ascii))
    assert read_rows(path, tag="É")[0][3] == f"<{text}>".encode()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"y": 1, "a": 2', "malformed at byte 16, where the line ends"),
        ('{"y": 1, "a": 02}', "malformed at byte 15, where it has '02}'"),
        ('{"y": 1, "a": "\\q"}', "malformed at byte 16"),
        ('{"y": 1,}', "malformed at byte 9"),
        ('{"y": 1} {"y": 0}', "malformed at byte 10"),
        ('[{"y": 1}]', "is not a JSON object"),
        ('{"y": 1, "a": 1, "A": 2}', "the key 'a' twice"),
        ('{"y": 1, "a": [1]}', "'a' holds a list here"),
        ('{"y": 2, "a": 1}', "the label '2'"),
        ('{"y": 1, "b": ' + "[" * 10**6, "the limit of 64 levels"),
        ('{"y": 1, "' + "k" * 2000 + '": 1}', "the limit of 1,000 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_is_named_and_can_be_skipped(cli, line, message):
    good = '{"y": 1, "a": 1}\n{"y": 0, "a": 2}\n'
    cli("train", write("good.jsonl", good), "--label", "y", "-f", "model")
    path = write("t.jsonl", f"{good}\n{line}\n{good}")
    error = cli("train", path, "-i", "model", code=1).err
    assert "t.jsonl, line 4: " in error and message in error
    assert cli("train", path, "-i", "model", "--skip-bad", 1, "--json").json["rows"] == 4


def test_an_indented_file_is_refused_for_what_it_is(cli):
    error = cli("train", write("t.json", json.dumps(EVENTS, indent=1)), "--label", "click", code=1).err
    assert "t.json, line 1: '[' is not a JSON object" in error


def test_late_and_vanished_keys_are_named(cli, monkeypatch):
    monkeypatch.setattr("streamlearn.readers.rows.SURVEY_BYTES", 100)
    path = write(
        "t.jsonl", lines({"y": row % 2, "a": row % 3} | ({"late": 1} if row > 150 else {}) for row in range(200))
    )
    assert "no column 'late'" in cli("train", path, "--label", "y").err
    assert "warning" not in cli("train", path, "--label", "y", "--columns", "changing", "-f", "model").err
    assert "has the key 'late'" in cli("predict", write("new.jsonl", '{"a": 1}\n' * 100), "-i", "model").err


def test_damaged_rows_read_alike_with_a_space_before_each_colon():
    """The space takes a member off the fast path."""
    row = {"y": 1, "a": 10, "b": "x" * 55, "c": {"d": 0, "e": "", "f": 7}, "g": "q", "h": 2}
    first = json.dumps(row).encode() + b"\n"
    for rng in seeds(150):
        line = damaged(json.dumps(row, separators=(",", rng.choice([":", ": "]))).encode(), rng)
        line = line.translate(None, b"\n\0\\" + bytes(range(128, 256)))
        if is_sound(line) and b'":' not in line.replace(b'":', b"", 8):
            lines = line, json.dumps(json.loads(line, strict=False), separators=(",", " :")).encode()
            ours, theirs = (read_rows(write("t.jsonl", first + each), label="y", skip_bad=1)[1] for each in lines)
            assert ours == theirs, line
        elif not is_sound(line):
            assert read_rows(write("t.jsonl", first + line + b"\n" + first), label="y", skip_bad=1)[1][1] is None, line


def is_sound(line):
    try:
        return isinstance(json.loads(line, strict=False), dict)
    except (ValueError, RecursionError):
        return False


def test_damaged_lines_are_bad_just_where_python_says_so():
    """The object is dropped, so only its grammar counts."""
    first = b'{"y": 1, "a": 1, "in": 1}\n'
    for rng in seeds(150):
        inner = damaged(json.dumps({**rng.choice(EVENTS), "n": -1.5e-7}).encode(), rng)
        line = b'{"y": 1, "in": ' + inner.translate(None, b"\n\0" + bytes(range(128, 256))) + b', "a": 1}\n'
        if line.count(b"[") + line.count(b"{") < 60:
            rows = read_rows(write("t.jsonl", first + line), label="y", drop="in", skip_bad=1)
            assert (rows[1][1] == 1) == is_sound(line), line
