"""Decompresses gzip, bzip2, xz and zstd to the last byte of the file, or raises an error."""

import bz2
import io
import lzma
import re
from pathlib import Path
from typing import Any, cast

# A zstd file may begin with a skippable frame, as all of pzstd's do.
SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh",
    ".xz": rb"\xfd7zXZ\x00",
    ".zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
SIGNATURE_BYTES = 6
_READ_BYTES = 2**16


def decompressed(file: io.BufferedReader, path: str) -> io.BufferedReader:
    """The file's plain bytes. Its ending names the compression, or else its content; with none, it is returned."""
    ending = Path(path).suffix
    start = file.peek(SIGNATURE_BYTES)
    if ending not in SIGNATURES:
        ending = next((each for each, signature in SIGNATURES.items() if re.match(signature, start)), "")
    if not ending:
        return file
    if not start:
        raise EOFError("it is empty")
    if ending in (".bz2", ".xz"):
        return io.BufferedReader(_Streams(file, is_xz=ending == ".xz"))
    # It takes longer to import than a small run takes to learn.
    from xopen import xopen

    return cast(io.BufferedReader, xopen(file, "rb", threads=0, format=ending[1:]))


class _Streams(io.RawIOBase):
    """Joined bzip2 or xz streams. `bz2.open` and `lzma.open` take a damaged later stream, or padding, for the end."""

    def __init__(self, file: io.BufferedReader, *, is_xz: bool) -> None:
        self._file = file
        self._is_xz = is_xz
        self._ended = False
        self._decompressor = self._new_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while not text and not self._ended:
            data = b""
            if self._decompressor.eof:
                data = self._after_padding()
                self._decompressor = self._new_decompressor()
                self._ended = not data
            elif self._decompressor.needs_input:
                data = self._file.read1(_READ_BYTES)
                if not data:
                    raise EOFError("it ends inside a compressed stream")
            text = self._decompressor.decompress(data, len(buffer))
        buffer[: len(text)] = text
        return len(text)

    def _new_decompressor(self) -> bz2.BZ2Decompressor | lzma.LZMADecompressor:
        return lzma.LZMADecompressor() if self._is_xz else bz2.BZ2Decompressor()

    def _after_padding(self) -> bytes:
        """The start of the next stream, or nothing. Null bytes may follow any xz stream in fours, or bzip2's last."""
        data = self._decompressor.unused_data or self._file.read1(_READ_BYTES)
        nulls = 0
        while data.startswith(b"\0"):
            rest = data.lstrip(b"\0")
            nulls += len(data) - len(rest)
            data = rest or self._file.read1(_READ_BYTES)
        is_allowed = nulls % 4 == 0 if self._is_xz else not (nulls and data)
        if not is_allowed:
            raise ValueError("stray null bytes follow a compressed stream")
        return data
