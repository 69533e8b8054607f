"""Reads JSON Lines: an object on each line, whose keys may differ from row to row."""

import functools
import itertools
import json
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from streamlearn.batch import SLACK
from streamlearn.errors import quote
from streamlearn.features.layout import Header, Kind
from streamlearn.files.sources import Span
from streamlearn.native.primitives import Array
from streamlearn.readers.blocks import Block, TextReader, cut_lines, joined_block, with_most_lines
from streamlearn.readers.formats import Small, Survey, example_columns
from streamlearn.readers.marks import count_lines
from streamlearn.readers.piece import MOST_BLOCK_CELLS, Piece, Request, Tasks, UnreadableError
from streamlearn.readers.tables import json_kernel, json_keys
from streamlearn.readers.tables.cells import Spelling
from streamlearn.readers.tables.columns import Columns, match_columns, needed_roles, warn_of_new_columns
from streamlearn.readers.tables.grid import GridPiece, put_constants
from streamlearn.readers.tables.grid_kernel import LISTS, SPANS, Grid
from streamlearn.readers.tables.header import check_block
from streamlearn.readers.tables.json_kernel import MAX_DEPTH, Split, split_objects
from streamlearn.readers.tables.json_keys import COLUMN, FLAGS, MAX_KEY_BYTES, SKIPPED, UNUSED, Keys

_CAUSES = {
    json_kernel.NOT_AN_OBJECT: "{rest} is not a JSON object; each line must hold one, as jq -c '.[]' writes an array's",
    json_kernel.MALFORMED: "the JSON is malformed at byte {byte}, {where}; each line must hold one whole object",
    json_kernel.TOO_DEEP: f"the nesting exceeds the limit of {MAX_DEPTH} levels",
    json_kernel.LONG_KEY: f"the key {{rest}} exceeds the limit of {MAX_KEY_BYTES:,} bytes",
    json_kernel.REPEATED_KEY: "the row has the key {column} twice, letter case aside",
    json_kernel.STRAY_LIST: "{column} holds a list here, and one value where the model first met it; "
    "name it in --split or --drop",
}


class JsonReader(TextReader):
    """A key that a row lacks is a missing cell, so only a new layout needs to know which keys there are."""

    allows_lone_returns = True

    @classmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        return "".join(json.dumps(dict(zip(example_columns(rows), row, strict=True))) + "\n" for row in rows).encode()

    def survey(self, request: Request, most_bytes: int | None) -> Survey:
        layout = request.layout
        is_skipped = functools.partial(_is_dropped_object, request)
        keys = Keys(lambda name: SKIPPED if is_skipped(name) else UNUSED)
        blocks: Iterable[Block] = self.text.blocks(request.workspace, cut_lines)
        bytes_left = 0
        if most_bytes is not None:
            text = self.text.peek(most_bytes)
            space = request.workspace()
            space.text = bytearray(text + b"x" * SLACK)
            blocks = [Block(space, len(text), 0)]
            if not self.text.holds_more(len(text)):
                bytes_left = most_bytes - len(text)
        lines, problem = 0, None
        for block in blocks:
            objects = _Objects(block, keys, np.zeros(0, np.uint8))
            problem = problem or objects.first_problem(lines)
            if objects.fatal:
                raise UnreadableError(str(objects.fatal), lines + objects.fatal.line)
            lines += objects.line_count
        header = _header_of(self.name, keys)
        # Bad rows are the better explanation of a missing label.
        wanted = set(layout.schema.roles.values()) - self.source.partitions.keys()
        if problem and not (header.columns and wanted <= set(header.columns)):
            raise problem
        return Survey(header if header.columns else None, bytes_left)

    def tasks(self, request: Request, span: Span | None) -> Tasks:
        # A new layout has no columns if the survey found no rows.
        if not request.layout.schema.columns and not self.text.peek(SLACK).strip():
            return
        if span:
            self.text.narrow(span)
        columns = self._columns(request).in_files([self.source])
        cut = with_most_lines(cut_lines, max(MOST_BLOCK_CELLS // len(columns.names), 1))
        for block in self.text.blocks(request.workspace, cut):
            yield functools.partial(_ObjectsPiece, self.name, block, columns, request)

    def joined(self, files: Sequence[Small], request: Request) -> Callable[[], Piece] | None:
        columns = self._columns(request).in_files([each.source for each in files], [each.lines for each in files])
        return functools.partial(_ObjectsPiece, self.name, joined_block(files, request), columns, request)

    def _columns(self, request: Request) -> Columns:
        """All that the job needs. The keys of folders are constants, which a row's own key overrides."""
        names = sorted({*request.layout.kinds, *needed_roles(request).values(), *request.layout.keys})
        columns = match_columns(Header(self.name, names), request, self.source)
        return columns._replace(constants={at: () for at, name in enumerate(names) if name in self.source.partitions})


def _is_dropped_object(request: Request, name: str) -> bool:
    """Whether --drop names a key outright, and nothing within it is wanted."""
    layout = request.layout
    named = itertools.chain(layout.kinds, layout.schema.roles.values(), layout.keys)
    return name in layout.schema.drop and not any(each.startswith(f"{name}.") for each in named)


def _header_of(file_name: str, keys: Keys) -> Header:
    """A key that only ever holds null is a column too, unless it is an object in other rows."""
    flags: dict[str, int] = {}
    for name, (column, found) in zip(keys.names[1:], keys.nodes[1:, [COLUMN, FLAGS]].tolist(), strict=True):
        flags[name] = flags.get(name, 0) | found | (json_keys.HAS_VALUE if column == SKIPPED else 0)
    names = [
        name
        for name, found in flags.items()
        if found & json_keys.HAS_VALUE or (found & json_keys.SEEN and not found & json_keys.HAS_KEYS)
    ]
    lists = [name for name in names if flags[name] & json_keys.IN_LIST]
    return Header(file_name, names, lists, [name for name in lists if flags[name] & json_keys.HAS_FRACTION])


class _Objects:
    """A block split into rows of cells. `fatal` is what stopped that after the last row, if anything did."""

    def __init__(self, block: Block, keys: Keys, is_list: Array) -> None:
        space, size = block.workspace, block.size
        self._text = space.text
        self.fatal: UnreadableError | None = None
        problem = check_block(block)
        if problem:
            self.fatal = UnreadableError(problem[1], space.text.count(b"\n", 0, problem[0]) + 1)
            size = cut_lines(space.text, problem[0])
        self.text = np.frombuffer(space.text, np.uint8)
        row_cells = count_lines(self.text, size) * len(is_list)
        # A row and a value each take two bytes or more.
        self.split = split = Split(
            is_list,
            np.flatnonzero(is_list),
            cells=space.array("cells", row_cells + size // 2, np.int64),
            lines=space.array("lines", block.size // 2, np.int64),
            faults=space.array("faults", block.size // 2, np.uint8),
            fault_cells=space.array("fault_cells", 2 * (block.size // 2), np.int64),
            state=np.zeros(json_kernel.STATE, np.int64),
            entries=space.array("entries", size, np.int64),
            stack=space.array("stack", 2 * MAX_DEPTH, np.int64),
        )
        split.state[json_kernel.CELLS] = row_cells
        try:
            while split_objects(self.text, size, keys.table, split):
                parent, start, end = split.state[json_kernel.KEY_PARENT :].tolist()
                keys.add(parent, bytes(space.text[start:end]))
        except UnreadableError as error:
            self.fatal = UnreadableError(str(error), int(split.state[json_kernel.LINES]) + 1)
        self.line_count, self.rows, self.cell_count = split.state[json_kernel.LINES : json_kernel.CELLS + 1].tolist()

    def first_problem(self, lines_before: int) -> UnreadableError | None:
        """The error for its first bad row."""
        for row in np.flatnonzero(self.split.faults[: self.rows])[:1].tolist():
            return UnreadableError(self.explain(row, ()), lines_before + int(self.split.lines[row]))
        return None

    def explain(self, row: int, names: Sequence[str]) -> str:
        """Why a row couldn't be split."""
        fault, (detail, start) = self.split.faults[row], self.split.fault_cells[2 * row : 2 * row + 2].tolist()
        if fault >= json_kernel.REPEATED_KEY:
            return _CAUSES[fault].format(column=quote(names[detail]))
        rest = bytes(self._text[detail : self._text.find(b"\n", detail)]).rstrip()
        where = f"where it has {quote(rest)}" if rest else "where the line ends"
        return _CAUSES[fault].format(rest=quote(rest), byte=detail - start + 1, where=where)


def _column_finder(columns: Columns) -> Callable[[str], int]:
    places = {name: place for place, name in enumerate(columns.names)}
    objects = {name[:at] for name in places for at, letter in enumerate(name) if letter == "."}
    return lambda name: places.get(name, UNUSED if name in objects else SKIPPED)


class _ObjectsPiece(GridPiece):
    """A block's objects, hashed."""

    def __init__(self, name: str, block: Block, columns: Columns, request: Request) -> None:
        space = block.workspace
        schema = request.layout.schema
        super().__init__(name, columns, request, space, most_rows=block.size // 2)
        keys: Keys = space.kept or Keys(_column_finder(columns))
        space.kept, keys.nodes[:, FLAGS] = keys, 0
        is_list = np.array([each in schema.lists or columns.kinds.get(each) == Kind.SPLIT for each in columns.names])
        is_list[[*columns.as_text, *columns.constants, *columns.numbers]] = False
        self._objects = objects = _Objects(block, keys, is_list.view(np.uint8))
        width = len(columns.names)
        cells = objects.split.cells
        for place, spans in zip(columns.constants, put_constants(block, columns), strict=True):
            own = cells[place : objects.rows * width : width]
            np.copyto(own, spans[columns.ends.searchsorted(objects.split.lines[: objects.rows])], where=own == 0)
        self.line_count = objects.line_count
        self.fatal = objects.fatal
        self.file_position = block.file_position
        found, places = keys.nodes[:, FLAGS], keys.nodes[:, COLUMN]
        self._found = {*(columns.names[place] for place in columns.constants), *itertools.compress(keys.names, found)}
        is_new = np.where(
            places == SKIPPED, found & (json_keys.HAS_VALUE | json_keys.HAS_KEYS), found & json_keys.HAS_VALUE
        )
        self._new = list(itertools.compress(keys.names, is_new * (places < 0)))
        grid = Grid(
            objects.text,
            cells,
            cells.view(np.float64),
            np.arange(objects.rows) * width,
            np.arange(width),
            SPANS + LISTS * is_list,
            Spelling.of(schema, is_text=False),
        )
        self.hash(grid, objects.rows, objects.cell_count, block.size + objects.rows * columns.constant_bytes)

    def explain(self, row: int) -> str:
        if self.faults[row] in _CAUSES:
            return self._objects.explain(row, self._columns.names)
        return super().explain(row)

    def comment(self) -> None:
        request = self._request
        warn_of_new_columns(self.name, self._new, request)
        request.unknown_keys = set(self._new)
        absent = request.layout.kinds.keys() if request.absent_keys is None else request.absent_keys
        request.absent_keys = absent - self._found
