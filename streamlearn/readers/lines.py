"""Reads the formats that have a row on each line: Vowpal Wabbit's, LIBSVM's and libffm's."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, SLACK, Batch
from streamlearn.errors import quote
from streamlearn.features.layout import Layout
from streamlearn.features.tokens import CONSTANT_NAMESPACE, namespace_id
from streamlearn.files.sources import Span
from streamlearn.labels.target import Target, explain_label
from streamlearn.native.kernel import VARYING, bind
from streamlearn.readers import vw_kernel
from streamlearn.readers.blocks import Block, TextReader, cut_lines, joined_block
from streamlearn.readers.formats import Small, reader_of
from streamlearn.readers.label_kernel import LabelRule
from streamlearn.readers.libsvm_kernel import parse_libsvm
from streamlearn.readers.piece import Piece, Request, Tasks, Workspace
from streamlearn.readers.vw_kernel import Options, Scratch, parse_lines

_CAUSES = {
    vw_kernel.NO_BAR: "{line} is not a VW line, which has a '|' before its features; for other input, give --format",
    vw_kernel.BAD_LABEL: "{label}",
    vw_kernel.BAD_IMPORTANCE: "the importance {token} is not a finite number of 0 or more; a tag begins with a quote "
    "or touches the '|'",
    vw_kernel.BAD_INITIAL: "the initial score {token} is not a finite number; a tag begins with a quote or touches "
    "the '|'",
    vw_kernel.LONG_HEADER: "{token} is one item too many before the '|', after label, importance and initial score",
    vw_kernel.TAB_IN_HEADER: "there is a tab before the first '|', where VW drops all up to it; separate with spaces",
    vw_kernel.BAD_NAMESPACE: "the namespace {token} is not a name, or name:weight with a finite number",
    vw_kernel.NO_VALUE: "the feature {token} has nothing after its colon",
    vw_kernel.STRAY_TEXT: "the feature {token} has stray text after what reads as a number; for a category, "
    "write name=text",
    vw_kernel.NOT_FINITE: "the value of {token} is not a finite 32-bit number",
    vw_kernel.BAR_IN_TEXT: "the feature {token} runs into a '|'; put a space before a new namespace",
    vw_kernel.NUL_BYTE: "there is a NUL or control byte, so this is binary data, or text that needs --encoding utf-16",
    vw_kernel.LONE_CR: "there is a carriage return inside the line; lines must end in LF or CR LF",
    vw_kernel.TOO_MANY: f"the row exceeds the limit of {MAX_ROW_FEATURES:,} features",
    vw_kernel.NOT_A_PAIR: "{token} is not index:value, with a whole index and a number; for field:index:value, give "
    "--format libffm",
    vw_kernel.NOT_A_TRIPLE: "{token} is not field:index:value, with a whole field and index and a number",
}
_DEFAULT_NAMESPACE = namespace_id(b"")
_TOKEN = re.compile(rb"[^ \t\r\n|]*")
_OTHER_GRAMMAR = re.compile(rb",|:[-./0-9]")
_LABEL = re.compile(rb" *([^ \t\r\n|]*)")
_NAMESPACE = re.compile(rb"[^ \t\r\n|:]*")
# A number after the colon is the feature's value, and any other text is part of its name.
_FEATURE = re.compile(rb"([^ \t\r\n|:]*)(?::(?![-+]?\.?\d)([^ \t\r\n|]+))?")


class _LineReader(TextReader):
    parse: ClassVar[Callable[..., int]]
    after_label: ClassVar[str]
    has_fields = False

    @classmethod
    def example(cls, rows: Sequence[Sequence[float]]) -> bytes:
        lines = []
        field = "0:" if cls.has_fields else ""
        for label, *numbers in rows:
            features = " ".join(f"{field}{index}:{number}" for index, number in enumerate(numbers, 1))
            lines.append(f"{label}{cls.after_label}{features}\n")
        return "".join(lines).encode()

    def tasks(self, request: Request, span: Span | None) -> Tasks:
        if span:
            self.text.narrow(span)
        for block in self.text.blocks(request.workspace, cut_lines):
            yield functools.partial(_Lines, self.name, block, request, type(self))

    def joined(self, files: Sequence[Small], request: Request) -> Callable[[], Piece] | None:
        return functools.partial(_Lines, self.name, joined_block(files, request), request, type(self))


class VwReader(_LineReader):
    """Reads Vowpal Wabbit's lines."""

    parse = parse_lines
    after_label = " | "


class LibsvmReader(_LineReader):
    """Reads LIBSVM's lines."""

    parse = parse_libsvm
    after_label = " "


class LibffmReader(LibsvmReader):
    """Reads the lines of libffm and xLearn."""

    has_fields = True


def _parser_arguments(
    layout: Layout, kind: type[_LineReader], space: Workspace, size: int, origin: Any
) -> tuple[Options, Batch, Scratch]:
    """For so many bytes. The densest text has a row or a feature every two, and each row adds the constant."""
    spec = layout.features
    rows = size // 2
    features = size
    scratch = Scratch(
        space.array("marks", size, np.uint32),
        space.queue,
        space.array("name_starts", features, np.uint32),
        space.array("line_starts", rows, np.uint32),
        space.array("faults", rows, np.uint8),
        space.array("fault_starts", rows, np.uint32),
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
    )
    options = Options(
        spec.hash_seed, spec.hash == "all", not spec.noconstant, bool(spec.bin), kind.has_fields, space.label_rule
    )
    return options, space.batch(rows, features, size, origin), scratch


class LineBuffer:
    """A parser that is bound to fixed buffers. Its rows have no origin, so it can't explain a bad one.

    Put whole lines in `text`, with the slack of a `Block` after them. `parse` takes their size, and counts their rows.
    """

    def __init__(self, layout: Layout, target: Target, most_bytes: int) -> None:
        kind: Any = reader_of(layout.schema.format)
        space = Workspace(LabelRule.of(target, layout.schema.positive, layout.schema.decimal))
        self.text = bytearray(most_bytes + 4 * SLACK)
        options, self.batch, scratch = _parser_arguments(layout, kind, space, most_bytes, None)
        self.parse = bind(kind.parse, np.frombuffer(self.text, np.uint8), VARYING, options, self.batch, scratch)


class _Lines(Piece):
    def __init__(self, name: str, block: Block, request: Request, kind: type[_LineReader]) -> None:
        super().__init__(name)
        self._kind = kind
        space = block.workspace
        self._text = space.text
        self._target = request.target
        options, batch, self._scratch = _parser_arguments(request.layout, kind, space, block.size, self)
        parsed = kind.parse(np.frombuffer(space.text, np.uint8), block.size, options, batch, self._scratch)
        self.batch = batch.slice(0, parsed)
        self.faults = self._scratch.faults[:parsed]
        self.line_count = int(self._scratch.line_count[0])
        self.file_position = block.file_position

    def explain(self, row: int) -> str:
        start = int(self._scratch.fault_starts[row])
        token = self._match(_TOKEN, start)[0]
        line = bytes(self._text[start : self._text.find(b"\n", start)])
        label = explain_label(token, self._target)
        if self._target is Target.UNUSED and self._kind is not VwReader:
            label = f"the label {quote(token)} is not a number; there are no tags here, so put an id after a '#'"
        if _OTHER_GRAMMAR.search(token):
            label = f"the label {quote(token)} reads as several labels, or as an action with a cost; a row has just one"
        return _CAUSES[self.faults[row]].format(token=quote(token), line=quote(line), label=label)

    def label_name(self, line: int, label: float) -> str:
        start = int(self._scratch.line_starts[self.batch.lines.searchsorted(line)])
        return self._match(_LABEL, start)[1].decode(errors="backslashreplace")

    def feature_name(self, at: int) -> str:
        """As VW's audit gives it: `namespace^name`, and `namespace^name^text` for `name:text`."""
        if self.batch.namespaces[at] == CONSTANT_NAMESPACE:
            return "Constant"
        start = int(self._scratch.name_starts[at])
        if self._kind.has_fields:
            return "^".join(self._match(_TOKEN, start)[0].decode().split(":")[:2])
        name, text = self._match(_FEATURE, start).groups()
        section = self._text.rfind(b"|", 0, start) + 1
        namespace = b"" if self.batch.namespaces[at] == _DEFAULT_NAMESPACE else self._match(_NAMESPACE, section)[0]
        if not name and not text:
            name = b":%d" % len(re.findall(rb"[ \t]:[-+]?\.?\d", self._text[section:start]))
        return b"^".join(part for part in (namespace, name, text) if part).decode(errors="backslashreplace")

    def _match(self, pattern: re.Pattern[bytes], start: int) -> re.Match[bytes]:
        match = pattern.match(self._text, start)
        assert match, "every pattern matches empty text"
        return match
