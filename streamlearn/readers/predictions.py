"""Reads a file of predictions: lines as Vowpal Wabbit and `predict` write them, or a table."""

import codecs
import csv
import io
import re
from collections.abc import Generator, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from streamlearn.errors import DataError, SettingsError, quote
from streamlearn.features.layout import no_such_column
from streamlearn.files.sources import Source, display_name
from streamlearn.readers.blocks import MAX_LINE_BYTES
from streamlearn.readers.formats import format_of
from streamlearn.readers.tables.decoding import decode, open_parquet
from streamlearn.readers.tables.header import DELIMITERS, check_utf8
from streamlearn.settings.input import BLOCK_BYTES
from streamlearn.settings.lists import FORMATS
from streamlearn.settings.spelling import column_name

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_PAIR = re.compile(rf"(.+?):({NUMBER})(?: |$)")
_MISSING = pa.array(["", "nan", "-nan", "NaN", "NA", "null", "NULL", "None"])
# The apostrophe with which our CSV keeps a spreadsheet from running text.
_ESCAPED = r"^'([-+=@\t\r])"
_LF = ord("\n")


def read_predictions(sources: Sequence[Source], column: str | None, tag: str | None) -> Generator[pa.Table, None, None]:
    """Blocks with the columns `source`, `place`, `tag`, and `prediction` or else `p_CLASS` for each class.

    A prediction is text or a number, and null where there is none. `tag` names a table's column of tags.
    """
    for source in sources:
        path = source.path
        kind = format_of(path, "csv" if column else "vw")
        if kind == "parquet":
            yield from _parquet(source, column, tag)
            continue
        with source.open() as (stream, _):
            first = stream.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
            # One column with no header is the same as lines.
            if FORMATS[kind].is_table and not re.fullmatch(rf"\s*({NUMBER}|nan)?\s*".encode(), first):
                yield from _delimited(path, kind, first, stream, column, tag)
            elif column:
                raise SettingsError(f"--prediction-column is for a table with a header, and {path} has none")
            else:
                yield from _lines(path, first, stream)


def place_of(block: pa.Table, row: int) -> str:
    return f"{block['source'][row]} {block['place'][row]}"


def _block(path: str, unit: str, places: np.ndarray, tags: pa.Array | None, values: dict[str, pa.Array]) -> pa.Table:
    source = pa.DictionaryArray.from_arrays(
        np.zeros(len(places), np.int32), [f"{display_name(path)!r}"[1:-1] + f", {unit}"]
    )
    tags = pa.nulls(len(places), pa.string()) if tags is None else tags.cast(pa.string())
    return pa.table(
        {"source": source, "place": places, "tag": tags} | {name: _present(each) for name, each in values.items()}
    )


def _present(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        values = values.cast(pa.float64(), safe=False)
        return pc.if_else(pc.is_nan(values), None, values)
    values = pc.ascii_trim_whitespace(values.cast(pa.string()))
    missing = pc.is_in(values, _MISSING)
    return pc.if_else(missing, None, values) if missing.true_count else values


def _lines(path: str, first: bytes, stream: io.BufferedReader) -> Iterator[pa.Table]:
    lines_before, classes = 0, None
    while text := first + stream.read(BLOCK_BYTES // 4) + stream.readline(MAX_LINE_BYTES):
        if b"\0" in text or len(text) >= MAX_LINE_BYTES:
            raise DataError(
                f"{display_name(path)} is not lines of predictions in UTF-8; a table needs its usual ending"
            )
        text = (text if text.endswith(b"\n") else text + b"\n").replace(b"\t", b" ")
        offsets = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == _LF) + 1).astype(np.int32)
        # A tag may be any bytes, so only functions that don't decode are used on this.
        lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
        lines = pc.ascii_trim_whitespace(lines)
        filled = np.flatnonzero(pc.binary_length(lines))
        lines, places = lines.take(filled), filled + lines_before + 1
        first, lines_before = b"", lines_before + len(offsets) - 1
        if len(lines):
            classes = _classes_in(lines) if classes is None else classes
            yield _block(path, "line", places, *_split(path, lines, places, classes or []))


def _classes_in(lines: pa.Array) -> list[str] | None:
    """Those of the first line that isn't `nan`, if it is made of `class:probability`."""
    lines = lines.filter(pc.invert(pc.match_substring_regex(lines.cast(pa.binary()), "^nan( |$)")))
    if not len(lines):
        return None
    classes, total = [], 0.0
    for name, share in _PAIR.findall(lines[0].as_buffer().to_pybytes().decode(errors="replace")):
        # What would take the sum past 1 is a tag.
        if (total := total + abs(float(share))) > 1.1:
            break
        classes.append(name)
    return classes if len(classes) > 1 else []


def _split(
    path: str, lines: pa.Array, places: np.ndarray, classes: Sequence[str]
) -> tuple[pa.Array, dict[str, pa.Array]]:
    """The tags, and the values by their column."""
    ends = np.cumsum([name.count(" ") + 1 for name in classes] or [1]).tolist()
    words = pc.split_pattern(lines, " ", max_splits=ends[-1])
    flat, offsets = words.values, words.offsets.to_numpy()

    def word(number: int) -> pa.Array:
        at = offsets[:-1] + number
        return flat.take(pa.array(at, mask=at >= offsets[1:]))

    values = {} if classes else {"prediction": word(0)}
    skipped = pc.is_in(word(0), _MISSING)
    for name, end in zip(classes, ends, strict=False):
        prefix, cells = name.rpartition(" ")[2].encode() + b":", word(end - 1).cast(pa.binary())
        fits = pc.or_(pc.starts_with(cells, prefix).fill_null(False), skipped)
        if fits.false_count:
            place = f"{display_name(path)}, line {places[fits.index(False).as_py()]}"
            raise DataError(f"{place}: the class {quote(name)} is not where the first line has it")
        values[f"p_{name}"] = pc.if_else(
            skipped, None, pc.binary_replace_slice(cells, 0, len(prefix), b"").view(pa.string())
        )
    return word(ends[-1]), values


def _choose(path: str, names: Sequence[str], column: str | None, tag: str | None) -> tuple[int | None, dict[str, int]]:
    """The place of the tags, and that of each column of predictions by its name in a block."""
    places = {column_name(name): place for place, name in enumerate(names) if not name.startswith("__index_level_")}
    tags = places.get(column_name(tag)) if tag else None
    shares = {name: place for place, name in enumerate(names) if name.startswith("p_") and place != tags}
    others = [name for name in places if name and places[name] != tags]
    if column is None and len(shares) > 1:
        return tags, shares
    wanted = column_name(column) if column else others[0] if len(others) == 1 else "prediction"
    if wanted not in places:
        way_out = "" if column else "\n--prediction-column names the one that holds the predictions."
        raise DataError(f"{display_name(path)}: {no_such_column(wanted, places)}{way_out}")
    return tags, {"prediction": places[wanted]}


def _delimited(
    path: str, kind: str, header: bytes, stream: io.BufferedReader, column: str | None, tag: str | None
) -> Iterator[pa.Table]:
    if check_utf8(header):
        raise DataError(f"{display_name(path)}, line 1: predictions must be text in UTF-8")
    delimiter = max(DELIMITERS[kind], key=header.decode().count)
    names = [re.sub(_ESCAPED, r"\1", name.strip()) for name in next(csv.reader([header.decode()], delimiter=delimiter))]
    tags, chosen = _choose(path, names, column, tag)
    used = [str(place) for place in {*chosen.values(), tags} - {None}]
    parse = pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=len(names) > 1)
    convert = pa.csv.ConvertOptions(column_types=dict.fromkeys(used, pa.string()), include_columns=used)
    read = pa.csv.ReadOptions(
        use_threads=False, block_size=2 * MAX_LINE_BYTES, column_names=[*map(str, range(len(names)))]
    )
    rows = 0
    # Arrow's own streaming reader would hold dozens of blocks, in a thread that can outlive the file.
    while text := stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE_BYTES):
        parts, inside = [text], text.count(b'"') % 2
        while inside and len(parts) < 1000 and (line := stream.readline(MAX_LINE_BYTES)):
            parts, inside = [*parts, line], (inside + line.count(b'"')) % 2
        try:
            table = pa.csv.read_csv(pa.py_buffer(b"".join(parts)), read, parse, convert)
        except pa.ArrowInvalid as error:
            cause = quote(re.sub(r"Row #\d+: ", "", str(error)), 200)
            raise DataError(f"{display_name(path)}, after row {rows}: {cause}") from None
        cells = {int(name): _unescaped(table[name].combine_chunks()) for name in used}
        yield _rows(path, rows, cells, tags, chosen)
        rows += len(table)


def _unescaped(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _ESCAPED, r"\1") if pc.starts_with(texts, "'").true_count else texts


def _parquet(source: Source, column: str | None, tag: str | None) -> Iterator[pa.Table]:
    path = source.path
    if source.size is None:
        raise DataError(f"{path} is not a file, which Parquet must be")
    with open_parquet(source) as (opened, watch):
        file = pa.parquet.ParquetFile(opened)
        names, rows = file.schema_arrow.names, 0
        tags, chosen = _choose(path, names, column, tag)
        # Only these print the same here as they do from the input.
        if tags is not None and not re.fullmatch(r"(large_)?string|u?int\d+", str(file.schema_arrow.types[tags])):
            tags = None
        used = [place for place in {*chosen.values(), tags} if place is not None]
        for place in used:
            if names.count(names[place]) > 1:
                raise DataError(f"{path} has several columns named {quote(names[place])}")
            if pa.types.is_nested(kind := file.schema_arrow.types[place]):
                raise DataError(f"{path}: the column {quote(names[place])} holds {kind}, not numbers or classes")
        wanted, groups = [names[place] for place in used], range(file.num_row_groups)
        for count, cells in decode(opened, file.metadata, wanted, groups, max(2**16 // len(used), 256), BLOCK_BYTES):
            watch.check()
            yield _rows(path, rows, {place: cells[names[place]] for place in used}, tags, chosen)
            rows += count


def _rows(path: str, before: int, cells: dict[int, pa.Array], tags: int | None, chosen: dict[str, int]) -> pa.Table:
    values = {name: cells[place] for name, place in chosen.items()}
    places = before + 1 + np.arange(len(next(iter(values.values()))))
    return _block(path, "row", places, None if tags is None else cells[tags], values)
