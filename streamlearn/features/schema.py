"""What the input looks like, and for a table, what each column is for."""

import codecs
import difflib
import enum
import fnmatch
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from streamlearn.errors import SettingsError, quote
from streamlearn.settings import Settings, flag

TABLE_FORMATS = ("csv", "tsv", "parquet")
# These describe a file or the output, not the features, so a run may override what its model holds.
OVERRIDABLE = ("format", "delimiter", "encoding", "decimal", "no_header", "tag")
_ROLES = ("label", "weight", "tag")
_TABLE_OPTIONS = (*_ROLES, "drop", "categorical", "numeric", "text", "no_header", "delimiter")


class Kind(enum.IntEnum):
    """How a column's cells become features."""

    AUTOMATIC = 0
    CATEGORICAL = 1
    NUMERIC = 2
    BIN = 3
    TEXT = 4
    DROP = 5
    # What a column that no option names becomes for other models. Both have a place in `Batch.numbers`.
    NUMBER = 6
    NUMBER_OR_CATEGORY = 7


def column_name(written: str) -> str:
    """Letter case and surrounding spaces don't tell columns apart."""
    return unicodedata.normalize("NFC", written).strip().lower()


def no_such_column(name: str, columns: Iterable[str]) -> str:
    known = [column for column in columns if column]
    close = difflib.get_close_matches(name, known, 1)
    listed = ", ".join(map(quote, known[:12])) + ", ..." * (len(known) > 12)
    return f"there is no column {quote(name)}; " + (f"did you mean {quote(close[0])}?" if close else f"found {listed}")


@dataclass(frozen=True)
class Schema(Settings):
    """`columns` is the first table's header, and fixes the features for every later one."""

    format: str = "vw"
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str = "."
    no_header: bool = False
    label: str | None = None
    positive: str | None = None
    weight: str | None = None
    tag: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    # The tag column at training time, which stays out of the features whatever --tag says later.
    unused: tuple[str, ...] = ()
    # The model's choice, not the user's: "hashed", "numbers" or "mixed".
    cells: str = "hashed"
    lists: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("label", "weight"):
            self._settle(name, getattr(self, name) and column_name(getattr(self, name)))
        for name in ("drop", "categorical", "numeric", "text"):
            self._settle(name, tuple(sorted(set(map(column_name, getattr(self, name))))))
        try:
            "".encode(self.encoding)
        except LookupError:
            raise SettingsError(f"--encoding {quote(self.encoding)} is not a known text encoding") from None
        self._settle("encoding", codecs.lookup(self.encoding).name)
        if self.label and self.label == self.weight:
            raise SettingsError("--label and --weight name the same column")
        for name in _TABLE_OPTIONS if not self.is_table else ():
            if getattr(self, name):
                raise SettingsError(
                    f"{flag(name)} is for tables, and the input is read as {self.format} lines; "
                    "add --format csv, tsv or parquet"
                )

    @property
    def is_table(self) -> bool:
        return self.format in TABLE_FORMATS

    @property
    def tag_header(self) -> str | None:
        """What a table of predictions calls its tags, if rows can have any."""
        return self.tag or ("tag" if self.format == "vw" else None)

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are named for a purpose, by their option."""
        return {role: column_name(name) for role in _ROLES if (name := getattr(self, role))}

    def kinds(self, binned: Sequence[str]) -> dict[str, Kind]:
        """The feature columns in name order, so that a file's own order doesn't matter. A name beats a glob."""
        kinds = {}
        for column in sorted(set(self.columns) - {"", self.label, self.weight, *self.unused}):
            patterns = self._patterns(binned)
            chosen = [kind for kind, names in patterns.items() if column in names] or [
                kind for kind, globs in patterns.items() if any(fnmatch.fnmatchcase(column, glob) for glob in globs)
            ]
            if len(chosen) > 1 and Kind.DROP not in chosen:
                options = " and ".join(flag(kind.name.lower()) for kind in chosen)
                raise SettingsError(f"the column {quote(column)} is named by both {options}")
            kinds[column] = self._for_model(column, max(chosen, default=Kind.AUTOMATIC))
        return {column: kind for column, kind in kinds.items() if kind != Kind.DROP}

    def number_columns(self, binned: Sequence[str]) -> list[str]:
        """The names of the columns of `Batch.numbers`."""
        return [column for column, kind in self.kinds(binned).items() if kind >= Kind.NUMBER]

    def with_columns(self, columns: Sequence[str], lists: Sequence[str], binned: Sequence[str]) -> "Schema":
        """The schema for a first table. A name that matches nothing is a typo, which could leak a column."""
        for kind, patterns in self._patterns(binned).items():
            for pattern in patterns:
                if pattern not in columns and not fnmatch.filter(columns, pattern):
                    raise SettingsError(f"{flag(kind.name.lower())}: {no_such_column(pattern, columns)}")
        unused = [self.roles["tag"]] if self.tag else []
        return self.from_options(self.to_options() | {"columns": columns, "unused": unused, "lists": lists})

    def _for_model(self, column: str, kind: Kind) -> Kind:
        """A list has no fixed width, so its numbers stay hashed, one feature for each position."""
        if self.cells == "hashed" or kind not in (Kind.AUTOMATIC, Kind.NUMERIC):
            return kind
        if column in self.lists:
            return Kind.NUMERIC if self.cells == "numbers" else kind
        return Kind.NUMBER_OR_CATEGORY if self.cells == "mixed" and kind == Kind.AUTOMATIC else Kind.NUMBER

    def _patterns(self, binned: Sequence[str]) -> dict[Kind, Sequence[str]]:
        own = (Kind.CATEGORICAL, Kind.NUMERIC, Kind.TEXT, Kind.DROP)
        return {kind: getattr(self, kind.name.lower()) for kind in own} | {Kind.BIN: binned}
