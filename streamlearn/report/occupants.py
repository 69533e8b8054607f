"""Keeps results from replacing a file of another sort, as `-p day*.vw` would replace the first day's rows."""

import re
from collections.abc import Sequence

from streamlearn.errors import SettingsError, writing
from streamlearn.files.endings import TABLE_ENDINGS
from streamlearn.files.outputs import is_replaceable
from streamlearn.files.sources import open_stored, stored_size
from streamlearn.pipeline.model_file import stored_checksum

_START_BYTES = 2**16
# A table of predictions may begin with a tag and a label, under any names.
_PREDICTION_HEADER = re.compile(
    r"([^\t]*\t){0,2}(prediction|score(_[^\t]*)?|class_1|pc1|tsne1)"
    r"(\t(uncertainty|(p|score)_[^\t]*|pc\d+|tsne2|(feature|contribution|class|probability)_\d+|unseen))*"
)
_EXPORT_COLUMN = re.compile(
    r"name|class|index|bucket|scale|weight|deviation|strength|mean|times|label|pc\d+|(factor|weight|mean|variance|x)_.*"
)
_CELL = re.compile(r'"((?:[^"]|"")*)"|([^,]+)')
_NUMBER = r"-?[0-9][0-9.e+-]*|nan|\?"
# A bar that opens VW's features, or two of LIBSVM's pairs after a label.
_FEATURES = re.compile(r"(^|\s)\||\|\S*\s+\S|^[^\s:]+( \d+:\S+){2}")
# A line of --explain. Unlike LIBSVM's pairs, some name has a caret or a bracket.
_REASONS = re.compile(rf"(?=.*[(^])[^\t|]*(\t[^\t]+:({_NUMBER}))+")
_NOT_PLAIN_TEXT = re.compile("[\0-\x08\ufffd,;\t|{]")


def require_results_or_nothing(option: str, path: str, classes: Sequence[str] = (), *, is_lines: bool = False) -> None:
    """Refuse to write results over a file that looks like data or a model. A result may be one of `classes`.

    With `is_lines`, results are lines whatever the file's ending.
    """
    start = _start_of(path)
    ending = "" if is_lines else path.lower()
    if start and (stored_checksum(path) or _holds_data(path, ending, start, classes)):
        raise SettingsError(
            f"{option} {path} would overwrite a file that doesn't look like earlier results; "
            "choose another name, or delete it first"
        )


def _start_of(path: str) -> bytes:
    with writing(path):
        if not is_replaceable(path) or not stored_size(path):
            return b""
        with open_stored(path, _START_BYTES) as file:
            return file.read(_START_BYTES).lstrip()


def _holds_data(path: str, ending: str, start: bytes, classes: Sequence[str]) -> bool:
    if start.startswith(b"PAR1"):
        return not _is_results_header(_parquet_columns(path))
    line = start.splitlines()[0].decode(errors="replace")
    cells = line.split("\t") if "\t" in line else [quoted or plain for quoted, plain in _CELL.findall(line)]
    if _is_results_header(cells) or (_REASONS.fullmatch(line) and not ending.endswith(TABLE_ENDINGS)):
        return False
    if _FEATURES.search(line):
        return True
    prediction = "|".join([_NUMBER, *map(re.escape, classes)])
    if re.match(f"({prediction})([ :]|$)", line):
        return ending.endswith((*TABLE_ENDINGS, ".libsvm", ".svm")) and " " in line
    return ending.endswith(TABLE_ENDINGS) or bool(_NOT_PLAIN_TEXT.search(line))


def _is_results_header(names: Sequence[str]) -> bool:
    is_export = "name" in names and len(names) > 2 and all(map(_EXPORT_COLUMN.fullmatch, names[:100]))
    return is_export or bool(_PREDICTION_HEADER.fullmatch("\t".join(names[:100])))


def _parquet_columns(path: str) -> list[str]:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        with open_stored(path) as file:
            return list(pa.parquet.read_schema(file).names)
    except (pa.ArrowException, OSError):
        return []
