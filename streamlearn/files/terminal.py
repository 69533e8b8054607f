"""Keeps users' text from acting on a terminal."""

import re

from streamlearn.files.outputs import Sink

# The C0 and C1 controls but for tab and line feed, and the marks that reorder a line.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def write_text(sink: Sink, text: bytes | memoryview) -> None:
    """Write text to an output. A terminal gets escapes for controls and stray bytes, and a file or pipe every byte."""
    if sink.file.isatty():
        decoded = bytes(text).decode(errors="backslashreplace")
        text = _OBEYED.sub(lambda found: ascii(found[0])[1:-1], decoded).encode()
    sink.write(text)
