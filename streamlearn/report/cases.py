"""The file of `model export --tests`: a JSON object for each row."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from streamlearn.errors import SettingsError, writing
from streamlearn.files.endings import check_ending
from streamlearn.files.outputs import check_writable, is_replaceable, open_output
from streamlearn.files.sources import open_stored, stored_size

_START_BYTES = 2**20


def check_cases_output(path: str) -> None:
    """Refuse a file that can't be written, or that holds anything but earlier test rows. Logs are JSON Lines too."""
    check_ending("--tests", path, (".jsonl", ".ndjson"))
    with writing(path):
        if is_replaceable(path) and stored_size(path):
            with open_stored(path, _START_BYTES) as file:
                start = file.read(_START_BYTES)
            if not start.startswith(b'{"input": ') or b'"features": [{"name": ' not in start:
                raise SettingsError(
                    f"--tests {path} would overwrite a file that doesn't hold test rows; "
                    "choose another name, or delete it first"
                )
    check_writable(path)


def write_cases(path: str, cases: Sequence[Mapping[str, Any]]) -> None:
    """Write the file, in ASCII."""
    with open_output(path) as sink:
        for case in cases:
            sink.write(f"{json.dumps(case)}\n".encode())
