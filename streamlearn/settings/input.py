"""The settings of the input: how it is read, what its columns are for, and which features its rows give."""

import codecs
import math
import os
import re
from typing import Any, Self

from streamlearn.errors import SettingsError, quote
from streamlearn.settings.base import Settings, flag, setting
from streamlearn.settings.lists import FORMATS, listed
from streamlearn.settings.spelling import canonical_terms, column_name
from streamlearn.settings.values import Choice, Each, Integer, Letters, Names, Special, Switch, Values

BLOCK_BYTES = 2**22
MAX_ORDER = 16
MAX_NGRAM_PATTERNS = 10_000
ROLES = ("label", "weight", "tag")
COLUMN_LISTS = ("drop", "categorical", "numeric", "text", "split")
# A learner can't keep up with more parsers than this, nor the thread that reads with more than the most.
_PARSERS_PER_LEARNER, _MOST_THREADS = 4, 32
_PER_LETTER = re.compile(r"([^0-9]?)([0-9]{1,3})", re.DOTALL)


def _delimiter(written: Any) -> str:
    text = "\t" if written in ("\\t", "tab") else Values().check(written)
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n\0.+-':
        raise ValueError("it takes 'tab', or one ASCII character that can't be part of a number or a word")
    return str(text)


class Schema(Settings):
    """What the input looks like, and for a table, what each column is for."""

    section = "Tables"
    format: str = setting(
        "",
        Choice(FORMATS),
        f"{listed(FORMATS)}. By default the file's ending says, else the model, else vw.",
        metavar="NAME",
        section="Input",
        per_run=True,
    )
    encoding: str = setting(
        "", Values(), "The encoding of text input (default utf-8).", metavar="NAME", section="Input", per_run=True
    )
    label: str | None = setting(None, Values(), "The column to predict.", metavar="COLUMN")
    positive: str | None = setting(
        None, Values(), "The positive label, unless that is 1, true or yes.", metavar="VALUE"
    )
    weight: str | None = setting(None, Values(), "The column of row weights.", metavar="COLUMN")
    tag: str | None = setting(None, Values(), "An id to print with each prediction.", metavar="COLUMN", per_run=True)
    drop: tuple[str, ...] = setting(
        (), Names(), "Columns to leave out. Lists may hold globs, such as 'c*'.", changeable=True
    )
    categorical: tuple[str, ...] = setting((), Names(), "Columns whose numbers are ids.", changeable=True)
    numeric: tuple[str, ...] = setting((), Names(), "Columns whose numbers are used as they are.", changeable=True)
    text: tuple[str, ...] = setting((), Names(), "Columns to split into words.", changeable=True)
    split: tuple[str, ...] = setting((), Names(), "Columns with several ids in a cell.", changeable=True)
    no_header: bool = setting(False, Switch(), "The columns are named 1, 2, ...", per_run=True)
    delimiter: str | None = setting(
        None,
        Special(_delimiter),
        "What separates cells. By default it is found among , ; tab |",
        metavar="C",
        per_run=True,
    )
    decimal: str = setting("", Choice((".", ",")), "The decimal mark (default '.').", per_run=True)
    thousands: bool = setting(False, Switch(), "Numbers have thousands separators.", per_run=True)
    date_order: str | None = setting(None, Choice(("dmy", "mdy")), "How to read dates such as 3/4/2024.", per_run=True)
    backslash: bool = setting(False, Switch(), 'Quoted cells have \\" for a quote, as Spark writes.', per_run=True)
    # The first table's header, which fixes the features for every later one.
    columns: tuple[str, ...] = setting((), Names())
    # The tag column at training time, which stays out of the features whatever --tag says later.
    unused: tuple[str, ...] = setting((), Names())
    # The rule for a cell in a column that no option names. The kind of model chooses it.
    cells: str = setting("hashed", Choice(("hashed", "fine", "numbers", "mixed")))
    # The columns that hold lists.
    lists: tuple[str, ...] = setting((), Names())
    # Those of them that hold floats.
    vectors: tuple[str, ...] = setting((), Names())
    # The columns that a trained model has adopted, in that order. They come after the others, whose numbers stay.
    adopted: tuple[str, ...] = setting((), Names())
    # A model of format 1 reads fewer spellings of cells, and has only ASCII's letter case and punctuation.
    plain_cells: bool = setting(False, Switch())

    def complete(self) -> Self:
        encoding = self.encoding or "utf-8"
        try:
            "".encode(encoding)
        except LookupError:
            raise SettingsError(f"--encoding {quote(encoding)} is not a known text encoding") from None
        schema = self.replace(
            format=self.format or "vw",
            encoding=codecs.lookup(encoding).name,
            decimal=self.decimal or ".",
            label=self.label and column_name(self.label),
            weight=self.weight and column_name(self.weight),
            **{name: sorted(set(map(column_name, getattr(self, name)))) for name in COLUMN_LISTS},
        )
        if schema.label and schema.label == schema.weight:
            raise SettingsError("--label and --weight name the same column")
        for name in (*ROLES, *COLUMN_LISTS, "no_header", "delimiter", "thousands", "date_order", "backslash"):
            if getattr(self, name) and not schema.is_table:
                tables = listed({name: each for name, each in FORMATS.items() if each.is_table})
                raise SettingsError(
                    f"{flag(name)} is for tables, and the input is read as {schema.format} lines; add --format {tables}"
                )
        return schema

    @property
    def is_table(self) -> bool:
        return FORMATS[self.format].is_table

    @property
    def tag_header(self) -> str | None:
        """What a table of predictions calls its tags, if rows can have any."""
        return self.tag or ("tag" if self.format == "vw" else None)

    @property
    def label_header(self) -> str | None:
        """What a table of coordinates calls its labels, if rows can have any."""
        return self.label if self.is_table else "label"

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are named for a purpose, by their option."""
        return {role: column_name(getattr(self, role)) for role in ROLES if getattr(self, role)}


class Reading(Settings):
    """How one run reads its input. None of it is kept in a model."""

    section = "Input"
    where: tuple[str, ...] = setting(
        (), Each(Values()), "Read only these partitions: 'dt>=2024-03-08'.", metavar="TEST"
    )
    columns: str = setting(
        "strict", Choice(("strict", "changing")), "'changing' adopts new columns, and lets others be absent."
    )
    skip_bad: int = setting(0, Integer(0), "Skip up to N bad rows instead of stopping.", metavar="N")
    threads: int | None = setting(
        None, Integer(1, 64), "Threads that parse or score. They never change results.", metavar="N"
    )
    block_bytes: int = setting(BLOCK_BYTES, Integer(1))

    @property
    def has_changing_columns(self) -> bool:
        return self.columns == "changing"

    @property
    def parsers(self) -> int:
        """How many threads parse."""
        return self.threads or min(_cores(), _PARSERS_PER_LEARNER)

    def for_learners(self, learners: int) -> Self:
        """With enough parsers for so many."""
        return self.replace(threads=self.threads or min(_cores(), _PARSERS_PER_LEARNER * learners, _MOST_THREADS))

    def for_scoring(self) -> Self:
        """With a thread for each core."""
        return self.for_learners(_MOST_THREADS)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Features(Settings):
    """Which features a row gives. Letters are one character a byte; `cross` and `bin` hold whole names."""

    section = "Features"
    interactions: tuple[str, ...] = setting(
        (), Each(Letters()), "Like -q, for two or more namespaces.", tunable=True, changeable=True
    )
    cross: tuple[tuple[str, ...], ...] = setting(
        (),
        Each(Names()),
        "Cross whole namespaces or columns; columns may be globs.",
        metavar="A,B",
        tunable=True,
        changeable=True,
    )
    bin: tuple[str, ...] = setting((), Names(), "Put these namespaces' or columns' numbers in logarithmic bins.")
    ngram: tuple[str, ...] = setting(
        (), Each(Letters()), "Add runs of up to N words; 't2' is for one letter.", metavar="N", tunable=True
    )
    skips: tuple[str, ...] = setting(
        (), Each(Letters()), "Let those runs skip up to K words.", metavar="K", tunable=True
    )
    ignore: str = setting("", Letters(), "Drop the namespaces that begin with any of these.", tunable=True)
    keep: str = setting("", Letters(), "Keep only the namespaces that begin with any of these.", tunable=True)
    ignore_linear: str = setting("", Letters(), "Use these namespaces only in interactions.", tunable=True)
    hash: str = setting("strings", Choice(("strings", "all")), "'all' hashes names that are digits too.")
    hash_seed: int = setting(0, Integer(0, 2**32 - 1), "Seed of the hash (default 0).", metavar="N")
    noconstant: bool = setting(False, Switch(), "No intercept.")

    def complete(self) -> Self:
        features = self.replace(
            interactions=canonical_terms(self.interactions),
            cross=sorted({tuple(sorted(names)) for names in self.cross}),
            **{name: "".join(sorted(set(getattr(self, name)))) for name in ("ignore", "keep", "ignore_linear")},
            **{name: sorted(set(getattr(self, name))) for name in ("bin", "ngram", "skips")},
        )
        features._check_selection()
        features._check_ngrams()
        return features

    def for_columns(self) -> Self:
        """The same in lower case, as the names of a table's columns are."""

        def lower(value: Any) -> Any:
            return value.encode("latin-1").lower().decode("latin-1") if isinstance(value, str) else [*map(lower, value)]

        changes = {name: lower(getattr(self, name)) for name in self.given if self.holds_letters(name)}
        if self.bin:
            changes["bin"] = list(map(column_name, self.bin))
        if self.cross:
            changes["cross"] = [list(map(column_name, names)) for names in self.cross]
        return self.replace(**changes)

    @classmethod
    def holds_letters(cls, name: str) -> bool:
        """Whether a setting is made of namespace letters."""
        values = cls.declared[name].values
        return isinstance(values.item if isinstance(values, Each) else values, Letters)

    def drops(self, letter: str) -> bool:
        """Whether --ignore or --keep removes the namespaces that begin with this letter."""
        return letter in self.ignore or bool(self.keep and letter not in self.keep)

    def ngram_shape(self, letter: str) -> tuple[int, int]:
        """The longest n-gram and the most skips. A letter's own number comes before the general one.

        >>> Features(ngram=("2", "t3"), skips=("1",)).ngram_shape("t")
        (3, 1)
        """
        lengths, skips = self._by_letter("ngram"), self._by_letter("skips")
        return lengths.get(letter, lengths.get("", 1)), skips.get(letter, skips.get("", 0))

    @property
    def ngram_letters(self) -> str:
        """The letters that --ngram or --skips gives a number of their own."""
        return "".join(sorted({*self._by_letter("ngram"), *self._by_letter("skips")}))

    @property
    def longest_ngram(self) -> int:
        return max(self._by_letter("ngram").values(), default=1)

    def _by_letter(self, name: str) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for text in getattr(self, name):
            match = _PER_LETTER.fullmatch(text)
            if not match or match[1] in numbers:
                raise SettingsError(f"{flag(name)} takes one N, or one such as t2 for each letter, not {text!r}")
            numbers[match[1]] = int(match[2])
        return numbers

    def _check_selection(self) -> None:
        both = set(self.ignore) & set(self.keep)
        if both:
            raise SettingsError(f"the letter {min(both)!r} is in both --ignore and --keep")
        for term in self.interactions:
            if not 2 <= len(term) <= MAX_ORDER:
                raise SettingsError(f"an interaction has 2 to {MAX_ORDER} namespace letters, not {term!r}")
        for names in self.cross:
            if not 2 <= len(names) <= MAX_ORDER:
                raise SettingsError(
                    f"--cross takes 2 to {MAX_ORDER} names with commas between, not {','.join(names)!r}"
                )

    def _check_ngrams(self) -> None:
        skips = max(self._by_letter("skips").values(), default=0)
        if self.skips and not self.ngram:
            raise SettingsError("--skips needs --ngram")
        if not 1 <= self.longest_ngram <= MAX_ORDER:
            raise SettingsError(f"--ngram is from 1 to {MAX_ORDER}")
        if math.comb(self.longest_ngram + skips, skips + 1) > MAX_NGRAM_PATTERNS:
            raise SettingsError(f"--ngram and --skips exceed the limit of {MAX_NGRAM_PATTERNS:,} n-grams for each word")
