"""How rows become features: a schema, the features chosen, and for a table, what each of its columns gives."""

import dataclasses
import difflib
import enum
import fnmatch
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from streamlearn.errors import DataError, SettingsError, quote, quote_some
from streamlearn.features.groups import PART_BITS, column_id
from streamlearn.features.terms import WILDCARD
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.settings.base import flag
from streamlearn.settings.input import Features, Schema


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


class Header(NamedTuple):
    """A table's columns, of which `lists` hold lists. `source` names the table in messages."""

    source: str
    columns: Sequence[str]
    lists: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Layout:
    """All that decides which features a row gives. Both groups of settings are complete.

    >>> schema = Schema(format="csv", label="y", numeric=("p*",)).complete()
    >>> Layout(schema, Features()).with_header(Header("t.csv", ["y", "site", "price"])).kinds
    {'price': <Kind.NUMERIC: 2>, 'site': <Kind.AUTOMATIC: 0>}
    """

    schema: Schema
    features: Features

    @functools.cached_property
    def kinds(self) -> dict[str, Kind]:
        """The feature columns in name order, so that a file's own order doesn't matter."""
        schema = self.schema
        columns = sorted(set(schema.columns) - {"", schema.label, schema.weight, *schema.unused})
        kinds = {column: self._for_model(column, self._named_kind(column)) for column in columns}
        return {column: kind for column, kind in kinds.items() if kind != Kind.DROP}

    @property
    def number_columns(self) -> list[str]:
        """The names of the columns of `Batch.numbers`."""
        return [column for column, kind in self.kinds.items() if kind >= Kind.NUMBER]

    @functools.cached_property
    def namespaces(self) -> dict[str, int]:
        """The id that each column's features carry."""
        if self.is_fine:
            return {column: column_id(at, name_bytes(column)[0]) for at, column in enumerate(self.kinds)}
        return {column: namespace_id(name_bytes(column)) for column in self.kinds}

    @property
    def is_fine(self) -> bool:
        """Whether it is a table whose cells follow the fine rule."""
        return self.schema.is_table and self.schema.cells == "fine"

    @property
    def name_bits(self) -> int:
        """The bits of a feature's namespace that tell its column or its namespace."""
        return 0xFFFFFFFF & ~PART_BITS if self.is_fine else 0xFFFFFFFF

    def namespace_of(self, name: str) -> int:
        """The id of a column or of a whole namespace."""
        return self.namespaces[name] if self.is_fine else namespace_id(name_bytes(name))

    @property
    def hashing(self) -> tuple[object, ...]:
        """The features' settings that readers apply. The rest are applied to their batches."""
        features = self.features
        return features.hash, features.hash_seed, features.noconstant, features.bin

    def with_schema(self, schema: Schema) -> Self:
        """The same features of an input that is described otherwise."""
        return dataclasses.replace(self, schema=schema)

    def without_tags(self) -> Self:
        """The layout for rows that needn't have the tag's column."""
        return self.with_schema(self.schema.replace(tag=None))

    def with_header(self, header: Header) -> Self:
        """The layout for a first table. A name that matches nothing is a typo, which could leak a column."""
        roles = self.schema.roles
        missing = set(roles.values()) - set(header.columns)
        if missing:
            raise DataError(f"{header.source}: {no_such_column(min(missing), header.columns)}")
        for kind, patterns in self._patterns().items():
            for pattern in patterns:
                if pattern not in header.columns and not fnmatch.filter(header.columns, pattern):
                    raise SettingsError(f"{flag(kind.name.lower())}: {no_such_column(pattern, header.columns)}")
        unused = [roles["tag"]] if "tag" in roles else []
        layout = self.with_schema(self.schema.replace(columns=header.columns, unused=unused, lists=header.lists))
        layout.check_selection()
        return layout

    def check_selection(self) -> None:
        """Refuse a name or a letter that selects no feature column. Lines have no header, so only rows can tell."""
        if not self.kinds:
            return
        features = self.features
        letters = {column: chr(name_bytes(column)[0]) for column in self.kinds}
        kept = {column: letter for column, letter in letters.items() if not features.drops(letter)}
        texts = [letter for column, letter in kept.items() if self.kinds[column] == Kind.TEXT]
        _require_letters("--ignore", features.ignore, letters.values())
        _require_letters("--keep", features.keep, letters.values())
        _require_letters("--ignore-linear", features.ignore_linear, letters.values())
        _require_letters("an interaction", "".join(features.interactions).replace(WILDCARD, ""), kept.values())
        _require_letters("--ngram", features.ngram_letters, texts)
        if features.longest_ngram > 1 and not texts:
            raise SettingsError("--ngram matches no column named by --text")
        for name in itertools.chain(*features.cross):
            if name not in kept:
                raise SettingsError(f"--cross: among the features, {no_such_column(name, kept)}")

    def require_label(self) -> None:
        """Refuse a table whose label is not named."""
        if self.schema.is_table and not self.schema.label:
            hint = ", by number" if self.schema.no_header else ""
            raise SettingsError(f"a table needs --label COLUMN{hint}")

    def _named_kind(self, column: str) -> Kind:
        """The kind that the options give a column. An exact name beats a glob."""
        patterns = self._patterns()
        chosen = [kind for kind, names in patterns.items() if column in names]
        if not chosen:
            chosen = [kind for kind, globs in patterns.items() if any(fnmatch.fnmatchcase(column, g) for g in globs)]
        if len(chosen) > 1 and Kind.DROP not in chosen:
            options = " and ".join(flag(kind.name.lower()) for kind in chosen)
            raise SettingsError(f"the column {quote(column)} is named by both {options}")
        return max(chosen, default=Kind.AUTOMATIC)

    def _for_model(self, column: str, kind: Kind) -> Kind:
        cells = self.schema.cells
        if cells in ("hashed", "fine") or kind not in (Kind.AUTOMATIC, Kind.NUMERIC):
            return kind
        if column in self.schema.lists:
            # A list has no fixed width, so its numbers stay hashed, one feature for each position.
            return Kind.NUMERIC if cells == "numbers" else kind
        return Kind.NUMBER_OR_CATEGORY if cells == "mixed" and kind == Kind.AUTOMATIC else Kind.NUMBER

    def _patterns(self) -> dict[Kind, Sequence[str]]:
        schema = self.schema
        return {
            Kind.CATEGORICAL: schema.categorical,
            Kind.NUMERIC: schema.numeric,
            Kind.TEXT: schema.text,
            Kind.DROP: schema.drop,
            Kind.BIN: self.features.bin,
        }


def no_such_column(name: str, columns: Iterable[str]) -> str:
    """The message for a column that is missing, with the closest name if there is one."""
    known = [column for column in columns if column]
    close = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {quote(close[0])}?" if close else f"found {quote_some(known)}"
    return f"there is no column {quote(name)}; {hint}"


def _require_letters(option: str, letters: str, present: Iterable[str]) -> None:
    missing = set(letters).difference(present)
    if missing:
        raise SettingsError(
            f"{option} names the letter {min(missing)!r}, and no column that it applies to begins with it"
        )
