"""The folder of a cluster's predictions, which holds a part file for each share."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from streamlearn.errors import OutputError, SettingsError, writing
from streamlearn.files import remote
from streamlearn.files.outputs import open_folder

_PART = re.compile(r"part-\d+-\d+\.(txt|csv|tsv|parquet|pq)")
_SUCCESS, _DRAFT = "_SUCCESS", "_draft-"


@contextlib.contextmanager
def open_parts(folder: str) -> Iterator[tuple[str, set[str]]]:
    """A draft folder for the workers, and a set that the block must fill with the names of their parts."""
    names: set[str] = set()
    with (_remote_parts if remote.is_url(folder) else _local_parts)(folder, names) as draft:
        yield draft, names


@contextlib.contextmanager
def _local_parts(folder: str, names: set[str]) -> Iterator[str]:
    final = Path(os.path.realpath(folder))

    def check(refusal: type[Exception]) -> None:
        holds_parts = final.is_dir() and all(_PART.fullmatch(path.name) and path.is_file() for path in final.iterdir())
        if final.exists() and not holds_parts:
            raise refusal(_taken(folder))

    with writing(folder):
        check(SettingsError)
    with open_folder(folder, lambda: check(OutputError)) as draft:
        yield str(draft)
        with writing(folder):
            found = {path.name for path in draft.iterdir()}
            # A worker that was killed left its own draft.
            for name in found - names:
                (draft / name).unlink(missing_ok=True)
        if names - found:
            raise OutputError(f"the workers' parts are not in {folder}; -p must be on a file system that all share")


@contextlib.contextmanager
def _remote_parts(folder: str, names: set[str]) -> Iterator[str]:
    """A store can't rename a folder. So, as with Hadoop, `_SUCCESS` is there only while the parts are whole."""
    draft = f"{_DRAFT}{os.urandom(4).hex()}"
    with writing(folder):
        system, path = remote.locate(folder)
        _earlier_parts(folder, SettingsError)
        system.create_dir(f"{path}/{draft}")
    try:
        yield f"{folder.rstrip('/')}/{draft}"
        with writing(folder):
            for name in sorted(_earlier_parts(folder, OutputError), key=lambda name: name != _SUCCESS):
                system.delete_file(f"{path}/{name}")
            for name in names:
                system.move(f"{path}/{draft}/{name}", f"{path}/{name}")
            system.open_output_stream(f"{path}/{_SUCCESS}").close()
    finally:
        with contextlib.suppress(OSError):
            system.delete_dir(f"{path}/{draft}")


def _earlier_parts(folder: str, refusal: type[Exception]) -> list[str]:
    entry = remote.entry_at(folder)
    if entry and not entry.is_folder:
        raise refusal(_taken(folder))
    names = [each.url.rpartition("/")[2] for each in remote.entries_in(folder)] if entry else []
    names = [name for name in names if not name.startswith(_DRAFT)]
    if not all(_PART.fullmatch(name) or name == _SUCCESS for name in names):
        raise refusal(_taken(folder))
    return names


def _taken(folder: str) -> str:
    return f"with --dask, -p names a folder that is new, empty, or holds only an earlier run's parts; {folder} is none"
