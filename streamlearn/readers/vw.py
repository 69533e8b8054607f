"""Reads Vowpal Wabbit lines."""

import functools
import itertools
import re
from collections.abc import Callable, Generator

import numpy as np

from streamlearn.batch import MAX_ROW_FEATURES, SLACK, Batch
from streamlearn.errors import quote
from streamlearn.features.murmur import HashQueue
from streamlearn.features.spec import FeatureSpec
from streamlearn.features.tokens import CONSTANT_NAMESPACE
from streamlearn.readers import vw_kernel
from streamlearn.readers.blocks import MAX_LINE_BYTES, Block, BlockReader, LineTooLongError
from streamlearn.readers.piece import Piece, UnreadableError
from streamlearn.readers.vw_kernel import Options, Scratch, parse_lines

_CAUSES = {
    vw_kernel.NO_BAR: "{line} is not a VW line, which has a '|' before its features",
    vw_kernel.BAD_LABEL: "the label {token} is not a finite number",
    vw_kernel.NOT_BINARY: "the label {token} is not 0, 1 or -1",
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
    vw_kernel.NUL_BYTE: "there is a NUL byte, so this is binary data or UTF-16, not VW text in UTF-8",
    vw_kernel.LONE_CR: "there is a carriage return inside the line; lines must end in LF or CR LF",
    vw_kernel.TOO_MANY: f"the row exceeds the limit of {MAX_ROW_FEATURES:,} features",
}
_TOKEN = re.compile(rb"[^ \t\r\n|]*")
_NAMESPACE = re.compile(rb"[^ \t\r\n|:]*")
# A number after the colon is the feature's value, and any other text is part of its name.
_FEATURE = re.compile(rb"([^ \t\r\n|:]*)(?::(?![-+]?\.?\d)([^ \t\r\n|]+))?")


class VwFormat:
    def __init__(self, spec: FeatureSpec, blocks: BlockReader, workspaces: int, *, binary_labels: bool) -> None:
        self._options = Options(spec.hash_seed, spec.hash == "all", not spec.noconstant, binary_labels)
        self._blocks = blocks
        self._workspaces = itertools.cycle([_Workspace() for _ in range(workspaces)])

    def tasks(self, path: str) -> Generator[Callable[[], Piece]]:
        try:
            for block in self._blocks.read(path):
                yield functools.partial(_VwPiece, path, block, self._options, next(self._workspaces))
        except LineTooLongError as error:
            cause = f"the line exceeds the limit of {MAX_LINE_BYTES >> 20} MiB; it begins {quote(error.start)}"
            raise UnreadableError(cause) from None


class _Workspace:
    """Buffers that hold the densest block of `size` bytes."""

    size = -1
    batch: Batch
    scratch: Scratch

    def fit(self, size: int, origin: Piece) -> None:
        if size > self.size:
            self.size = size = size + size // 8 + SLACK
            self.batch = Batch.allocate(size // 2, size // 2, size, origin)
            marks, name_starts, fault_starts = (np.empty(room, np.uint32) for room in (size, size // 2, size // 2))
            faults, line_count, has_controls = np.empty(size // 2, np.uint8), np.zeros(1, int), np.zeros(1, int)
            queue = HashQueue.allocate()
            self.scratch = Scratch(marks, queue, name_starts, faults, fault_starts, line_count, has_controls)


class _VwPiece(Piece):
    def __init__(self, path: str, block: Block, options: Options, workspace: _Workspace) -> None:
        super().__init__(path)
        workspace.fit(block.size, self)
        self._text, self._scratch = block.buffer, workspace.scratch
        rows = parse_lines(np.frombuffer(block.buffer, np.uint8), block.size, options, workspace.batch, self._scratch)
        self.batch = workspace.batch.slice(0, rows)._replace(origin=self)
        self.faults = self._scratch.faults[:rows]
        self.line_count, self.file_position = int(self._scratch.line_count[0]), block.file_position

    def explain(self, row: int) -> str:
        start = int(self._scratch.fault_starts[row])
        line = bytes(self._text[start : self._text.find(b"\n", start)])
        return _CAUSES[self.faults[row]].format(token=quote(self._match(_TOKEN, start)[0]), line=quote(line))

    def feature_name(self, at: int) -> str:
        """As VW's audit gives it: `namespace^name`, and `namespace^name^text` for `name:text`."""
        if self.batch.namespaces[at] == CONSTANT_NAMESPACE:
            return "Constant"
        start = int(self._scratch.name_starts[at])
        section = self._text.rfind(b"|", 0, start) + 1
        namespace, (name, text) = self._match(_NAMESPACE, section)[0], self._match(_FEATURE, start).groups()
        if not name and not text:
            name = b":%d" % len(re.findall(rb"[ \t]:[-+]?\.?\d", self._text[section:start]))
        return b"^".join(part for part in (namespace, name, text) if part).decode(errors="backslashreplace")

    def _match(self, pattern: re.Pattern[bytes], start: int) -> re.Match[bytes]:
        match = pattern.match(self._text, start)
        assert match, "every pattern matches empty text"
        return match
