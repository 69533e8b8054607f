"""What a format's parser makes of one block, before bad rows are dealt with."""

from abc import abstractmethod
from collections.abc import Callable, Generator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from streamlearn.batch import Batch, Origin
from streamlearn.errors import DataError
from streamlearn.readers.sources import display_name


class Piece(Origin):
    """A parsed block. Blocks are parsed apart, so its line numbers count from its own start."""

    batch: Batch
    faults: NDArray[np.uint8]  # for each row, 0 or a code that `explain` understands
    line_count: int
    file_position: int
    unit = "line"

    def __init__(self, path: str) -> None:
        self.path = path

    @abstractmethod
    def explain(self, row: int) -> str:
        """Why the row is bad."""

    def place(self, line: int) -> str:
        return f"{display_name(self.path)}, {self.unit} {line}"


class UnreadableError(DataError):
    """The file can't be read past this line, counted from the end of the last piece."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


class Format(Protocol):
    def tasks(self, path: str) -> Generator[Callable[[], Piece]]:
        """Read the file block by block, leaving each block's parsing to a task that any thread may run."""
