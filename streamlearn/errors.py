"""The exceptions that a user can act on. Each message names the file, line or option, and the way out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class StreamlearnError(Exception):
    """Base of every error that is reported without a traceback."""


class SettingsError(StreamlearnError, ValueError):
    """Options that are invalid, or that conflict with each other or with a model."""


class DataError(StreamlearnError, ValueError):
    """Input that can't be read or learned from."""


class DivergedError(DataError):
    """A learning rate that is too high for the data."""


class ModelError(StreamlearnError):
    """A model that can't be opened, or that doesn't fit in memory."""


class OutputError(StreamlearnError):
    """A result that can't be written."""


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Report a failed write with the file's name. A closed pipe is no error, and passes through."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"can't write {name}: {error.strerror or error}") from error


def counted(count: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "row"), counted(2000, "row")
    ('1 row', '2,000 rows')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def quote_some(texts: Sequence[str], most: int = 12) -> str:
    """The first few of a user's texts, quoted for a message.

    >>> quote_some(["a", "b", "c"], most=2)
    "'a', 'b', ..."
    """
    more = ", ..." if len(texts) > most else ""
    return ", ".join(map(quote, texts[:most])) + more


def quote(text: bytes | str, limit: int = 40) -> str:
    """A user's text for a message: short, and with no control character that a terminal would obey.

    >>> quote(b"price"), quote("abcdef", limit=3)
    ("'price'", "'abc...'")
    """
    decoded = text if isinstance(text, str) else text[: 4 * limit + 4].decode(errors="replace")
    more = "..." if len(decoded) > limit else ""
    return repr(decoded[:limit] + more)
