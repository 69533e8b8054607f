"""How rows become features: a schema, the features chosen, and for a table, what each of its columns gives."""

import dataclasses
import difflib
import enum
import fnmatch
import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from streamlearn.errors import DataError, SettingsError, quote, quote_some
from streamlearn.features.globs import expand_crosses, refuse_globs
from streamlearn.features.groups import LETTER_BITS, PART_BITS, column_id
from streamlearn.features.terms import WILDCARD
from streamlearn.features.tokens import name_bytes, namespace_id
from streamlearn.settings.base import flag
from streamlearn.settings.input import Features, Schema

# What pandas and Dask call an index that has no name.
_INDEX = re.compile(r"unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")


class Kind(enum.IntEnum):
    """How a column's cells become features."""

    AUTOMATIC = 0
    CATEGORICAL = 1
    NUMERIC = 2
    BIN = 3
    TEXT = 4
    SPLIT = 5
    DROP = 6
    # What a column that no option names becomes for other models. Both have a place in `Batch.numbers`.
    NUMBER = 7
    NUMBER_OR_CATEGORY = 8


class Header(NamedTuple):
    """A table's columns, of which `lists` hold lists, and `vectors` lists of floats. `source` names it in messages."""

    source: str
    columns: Sequence[str]
    lists: Sequence[str] = ()
    vectors: Sequence[str] = ()

    def plus(self, other: "Header") -> "Header":
        """With the columns that only the other has."""
        known = set(self.columns)
        return Header(
            self.source,
            [*self.columns, *(name for name in other.columns if name not in known)],
            list(dict.fromkeys([*self.lists, *other.lists])),
            list(dict.fromkeys([*self.vectors, *other.vectors])),
        )


@dataclasses.dataclass(frozen=True)
class Layout:
    """All that decides which features a row gives. Both groups of settings are complete.

    >>> schema = Schema(format="csv", label="y", numeric=("p*",)).complete()
    >>> Layout(schema, Features()).with_header(Header("t.csv", ["y", "site", "price"])).kinds
    {'price': <Kind.NUMERIC: 2>, 'site': <Kind.AUTOMATIC: 0>}
    """

    schema: Schema
    features: Features
    # The columns that one run reads as text too, whether or not they give features. No model keeps them.
    keys: tuple[str, ...] = ()

    @functools.cached_property
    def kinds(self) -> dict[str, Kind]:
        """The feature columns in name order, so that a file's own order doesn't matter."""
        schema = self.schema
        columns = sorted(set(schema.columns) - {"", schema.label, schema.weight, *schema.unused, *schema.adopted})
        columns += schema.adopted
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

    def with_keys(self, columns: Iterable[str]) -> Self:
        """The layout that reads these further columns as text, for `GridPiece.tagged_by`."""
        return dataclasses.replace(self, keys=tuple(dict.fromkeys([*self.keys, *columns])))

    def without_tags(self) -> Self:
        """The layout for rows that needn't have the tag's column, or any key."""
        return dataclasses.replace(self, schema=self.schema.replace(tag=None), keys=())

    def with_header(self, header: Header) -> Self:
        """The layout for a first table. A name that matches nothing is a typo, which could leak a column."""
        roles = self.schema.roles
        missing = set(roles.values()) - set(header.columns)
        if missing:
            raise DataError(f"{header.source}: {no_such_column(min(missing), header.columns)}")
        unused = [roles["tag"]] if "tag" in roles else []
        unused += [name for name in header.columns if _INDEX.fullmatch(name) and name not in roles.values()]
        schema = self.schema.replace(columns=header.columns, unused=unused, lists=header.lists, vectors=header.vectors)
        layout = self.with_schema(schema)
        layout.check_patterns()
        layout = layout.with_crosses_named()
        layout.check_selection()
        return layout

    def with_crosses_named(self) -> Self:
        """The layout with the columns that its crosses' globs stand for, if it has its columns yet."""
        crosses = self.named_crosses(self.features.cross)
        if crosses == self.features.cross:
            return self
        return dataclasses.replace(self, features=self.features.replace(cross=crosses).complete())

    def named_crosses(self, crosses: Sequence[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
        """Any crosses, with their globs expanded over these feature columns."""
        if not self.schema.is_table:
            refuse_globs(crosses)
        if not self.kinds:
            return tuple(crosses)
        return tuple(expand_crosses(crosses, list(filter(self.can_cross, self.kinds)), self._glob_in_cross))

    def can_cross(self, name: str) -> bool:
        """Whether a column or a namespace gives features to crosses."""
        if self.schema.is_table and name not in self.kinds:
            return False
        return not self.features.drops(chr(namespace_id(name_bytes(name)) & LETTER_BITS))

    def unknown(self, columns: Iterable[str]) -> list[str]:
        """Those of a table's columns that a trained model hasn't met, and that could give features."""
        known = {"", *self.schema.columns, *self.schema.roles.values(), *self.keys}
        # Of an object that --drop names, only its name or its columns may be known.
        known |= set(self.schema.drop)
        return [name for name in columns if name not in known and not _INDEX.fullmatch(name) and not self.drops(name)]

    def adopting(self, header: Header) -> Self:
        """The layout of a trained model, with the columns of a later table too."""
        schema = self.schema
        new = sorted(set(self.unknown(header.columns)))
        return self.with_schema(
            schema.replace(
                columns=[*schema.columns, *new],
                adopted=[*schema.adopted, *new],
                lists=[*schema.lists, *(name for name in new if name in header.lists)],
                vectors=[*schema.vectors, *(name for name in new if name in header.vectors)],
            )
        )

    def drops(self, column: str) -> bool:
        """Whether --drop names a column, which needn't be known."""
        is_within = any(column.startswith(f"{name}.") for name in self.schema.drop)
        return (is_within and column not in self._columns) or self._named_kind(column) == Kind.DROP

    def names(self, column: str) -> bool:
        """Whether an option names this very column."""
        named = itertools.chain(self.schema.roles.values(), *self._patterns().values(), *self.features.cross)
        return column in named

    def check_patterns(self) -> None:
        """Refuse a name or a glob that matches no column."""
        columns = self.schema.columns
        for kind, patterns in self._patterns().items():
            for pattern in patterns:
                if pattern not in columns and not fnmatch.filter(columns, self._glob(pattern)):
                    raise SettingsError(f"{flag(kind.name.lower())}: {no_such_column(pattern, columns)}")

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
            chosen = [
                kind
                for kind, globs in patterns.items()
                if any(fnmatch.fnmatchcase(column, self._glob(each)) for each in globs)
            ]
        if len(chosen) > 1 and Kind.DROP not in chosen:
            options = " and ".join(flag(kind.name.lower()) for kind in chosen)
            raise SettingsError(f"the column {quote(column)} is named by both {options}")
        return max(chosen, default=Kind.NUMERIC if column in self.schema.vectors else Kind.AUTOMATIC)

    def _glob(self, pattern: str) -> str:
        """The name of an object stands for the columns in it."""
        is_glob = bool(set(pattern) & set("*?["))
        return pattern if is_glob or pattern in self._columns else f"{pattern}.*"

    def _glob_in_cross(self, name: str) -> str | None:
        """None for a column's own name, and for a misspelt one, which `check_selection` explains."""
        if name in self._columns:
            return None
        glob = self._glob(name)
        return glob if glob == name or fnmatch.filter(self._columns, glob) else None

    @functools.cached_property
    def _columns(self) -> frozenset[str]:
        return frozenset(self.schema.columns)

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
        patterns = {
            Kind.CATEGORICAL: schema.categorical,
            Kind.NUMERIC: schema.numeric,
            Kind.TEXT: schema.text,
            Kind.SPLIT: schema.split,
            Kind.DROP: schema.drop,
            Kind.BIN: self.features.bin,
        }
        return {kind: self._with_commas(names) for kind, names in patterns.items() if names}

    def _with_commas(self, names: Sequence[str]) -> Sequence[str]:
        """An option's list is cut at its commas, even those in a column's name. This puts such a name together."""
        if not self._parts_of_columns:
            return names
        whole = {
            column: parts
            for column, parts in self._parts_of_columns.items()
            if parts <= set(names) and not parts <= self._columns
        }
        pieces = set().union(*whole.values()) - self._columns
        return [*(name for name in names if name not in pieces), *whole]

    @functools.cached_property
    def _parts_of_columns(self) -> dict[str, set[str]]:
        return {name: set(map(str.strip, name.split(","))) for name in self.schema.columns if "," in name}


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
