"""From a command's inputs and options, and the model that it continues, to its settings and its stream."""

import copy
import dataclasses
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from streamlearn.batch import Batch
from streamlearn.errors import DataError, SettingsError
from streamlearn.features.derive import Deriver
from streamlearn.features.names import Names
from streamlearn.features.schema import OVERRIDABLE, TABLE_FORMATS, Schema, column_name
from streamlearn.features.selection import require_columns
from streamlearn.features.spec import FeatureSpec
from streamlearn.models.base import Model
from streamlearn.models.kinds import command_of
from streamlearn.readers.labels import Labels
from streamlearn.readers.sources import STDIN, Source, display_name, expand, format_of
from streamlearn.readers.stream import Reading, Stream
from streamlearn.report.endings import MODEL_ENDINGS, TABLE_ENDINGS, check_ending
from streamlearn.settings import flag
from streamlearn.storage.atomic import check_writable, is_replaceable, is_stdout, refuse_overwrite, same_file
from streamlearn.storage.live_model import LiveModel
from streamlearn.storage.models import HeldModel, SavedModel, load_model, save_model
from streamlearn.storage.occupants import require_model_or_nothing, require_results_or_nothing

Continued = TypeVar("Continued", bound=Model)
_LETTER_OPTIONS = ("ignore", "keep", "ignore_linear", "interactions", "ngram", "skips")
_log = logging.getLogger(__name__)


class Setup:
    """The settings of one run: the model's where there is one, which no option may then contradict."""

    def __init__(self, inputs: Sequence[str], options: Mapping[str, Any], model_in: str | None) -> None:
        self.model_in, self.resumes = model_in, _resumes(inputs, options)
        model_in = options["checkpoint"] if self.resumes else model_in
        self.saved: SavedModel | None = load_model(model_in) if model_in is not None else None
        self.model_out: str | None = None
        self.live: LiveModel | None = None
        usual = self.saved.schema.format if self.saved else "vw"
        self.sources = _sources(inputs, options.get("format"), usual)
        if STDIN in options.get("validate", ()) and STDIN in self.paths:
            raise SettingsError("stdin can't be both the input and --validate")
        first = self.sources[0]
        self.options, self._loaded = self.normalized(options) | {"format": first.format}, model_in
        if self.saved is None or model_in is None:
            self.schema, self.features = Schema.from_options(self.options), FeatureSpec.from_options(self.options)
            return
        if self.saved.schema.is_table != (first.format in TABLE_FORMATS):
            problem = f"{model_in} was trained on {usual} input, whose features differ from those of {first.format}"
            raise DataError(f"{display_name(first.path)} can't be used: {problem}; --format names the input's format")
        # A command chooses these two for a new model, before it knows that a checkpoint stands in for one.
        if self.options.pop("cells", None):
            self.options.pop("noconstant", None)
        # Nothing shows when UTF-8 is being read in a legacy encoding, so the model's is never assumed.
        overrides = {"encoding": "utf-8"} | {name: self.options[name] for name in OVERRIDABLE if name in self.options}
        self.schema, self.features = (
            Schema.from_options(self.saved.schema.to_options() | overrides),
            self.saved.features,
        )
        for settings in (self.schema, self.features, self.saved.model.settings):
            settings.confirm(self.options, model_in)

    @property
    def paths(self) -> list[str]:
        return [source.path for source in self.sources]

    def continued(self, kind: type[Continued]) -> Continued | None:
        """The model that -i names, which must be of the command's own kind."""
        if self.saved is None:
            return None
        if not isinstance(self.saved.model, kind):
            command = command_of(self.saved.model.kind)
            raise SettingsError(f"{self._loaded} was made by 'streamlearn {command}', so only that continues it")
        return self.saved.model

    def names(self) -> Names | None:
        """Where to keep feature names, if --names asks for them or the model already has some."""
        return (self.saved and self.saved.names) or (Names() if self.options.get("names") else None)

    def normalized(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options as this input's format needs them."""
        return {**options, **(_for_columns(options) if self.sources[0].format in TABLE_FORMATS else {})}

    def for_inputs(self, inputs: Sequence[str]) -> Self:
        """The same settings for other rows, which need no tags."""
        other = copy.copy(self)
        other.sources = _sources(inputs, None, self.schema.format)
        other.schema = dataclasses.replace(self.schema, tag=None)
        _require_alike([self.sources[0], other.sources[0]])
        return other

    def check_outputs(self, model_out: str | None, predictions_out: str | None = None) -> None:
        """Refuse now, not after hours of work, an output that can't be written or would replace another file."""
        held_out = expand(self.options["validate"]) if self.options.get("validate") else []
        _require_held_out(held_out, self.paths)
        inputs = self.paths + held_out
        check_ending("-p", predictions_out, TABLE_ENDINGS)
        refuse_overwrite("-f", model_out, inputs)
        refuse_overwrite("-p", predictions_out, [*inputs, self.model_in, model_out])
        refuse_overwrite("--cache", self.options.get("cache"), [*inputs, self.model_in, model_out, predictions_out])
        refuse_overwrite("--plot", self.options.get("plot"), [*inputs, self.model_in, model_out, predictions_out])
        outputs = [model_out, predictions_out, self.options.get("cache"), self.options.get("plot")]
        refuse_overwrite("--checkpoint", self.options.get("checkpoint"), [*inputs, *outputs])
        if predictions_out is not None:
            classes = self.saved.model.classes if self.saved else None
            require_results_or_nothing("-p", predictions_out, classes.names if classes else ())
        self.model_out = model_out
        if model_out is None or isinstance(model_out, HeldModel):
            return
        check_ending("-f", model_out, MODEL_ENDINGS)
        if is_stdout(model_out) and os.isatty(1):
            raise SettingsError("-f would write a binary model to the terminal; name a file")
        require_model_or_nothing("-f", model_out)
        check_writable(model_out)
        if self.saved and self.model_in is not None and same_file(self.model_in, model_out):
            self.live = LiveModel(model_out, self.saved.checksum)

    def save(self, saved: SavedModel) -> None:
        """Save the model to the output that `check_outputs` was given, if any."""
        if self.live:
            self.live.save(saved)
        elif self.model_out is not None:
            save_model(saved, self.model_out)

    def open_stream(self, labels: Labels, *, named: bool = False) -> Stream:
        """The rows before their interactions. For a first table, this completes `schema`."""
        if self.schema.is_table and labels not in (Labels.ANY, Labels.UNUSED) and not self.schema.label:
            raise SettingsError("a table needs --label COLUMN" + ", by number" * self.schema.no_header)
        stream = Stream(
            self.sources, Reading.from_options(self.options), self.schema, self.features, labels, named=named
        )
        self.schema = stream.read_schema()
        if self.saved is None:
            require_columns(self.features, self.schema)
        return stream

    def open(self, labels: Labels, *, named: bool = False) -> tuple[Stream, Iterator[Batch]]:
        """The stream, for its counts, and its batches with their final features."""
        stream = self.open_stream(labels, named=named)
        deriver = Deriver(self.features, self.schema, named=named)

        def batches() -> Iterator[Batch]:
            for batch in stream:
                yield from deriver(batch)
            for warning in deriver.warnings() if labels is not Labels.UNUSED else ():
                _log.warning(warning)

        return stream, batches()


def _resumes(inputs: Sequence[str], options: Mapping[str, Any]) -> bool:
    """Whether there is a checkpoint to go on from, which then stands in for -i."""
    if (path := options.get("checkpoint")) is None:
        for name in options.keys() & {"resume", "checkpoint_every"}:
            raise SettingsError(f"{flag(name)} needs --checkpoint FILE")
        return False
    if not is_replaceable(path):
        raise SettingsError(f"--checkpoint takes a regular file, and {path} is not one")
    for folder in inputs:
        if Path(folder).resolve() in Path(path).resolve().parents and not Path(path).name.startswith((".", "_")):
            raise SettingsError(f"--checkpoint {path} would be read as a part of {folder}; put it elsewhere")
    return bool(options.get("resume")) and Path(path).exists() and Path(path).stat().st_size > 0


def _require_held_out(held_out: Sequence[str], inputs: Sequence[str]) -> None:
    """A glob or a folder can take in the file of --validate unnoticed. Naming the whole input twice is meant."""
    learned = {Path(path).resolve() for path in inputs}
    both = [path for path in held_out if Path(path).resolve() in learned]
    if both and len(both) < len(learned):
        raise SettingsError(f"--validate {both[0]} is also among the rows to learn, so it can't judge them")


def _sources(inputs: Sequence[str], named: str | None, usual: str) -> list[Source]:
    """A file without a known ending has the model's format, except that a pipe can't carry Parquet."""
    sources = [
        Source(path, named or format_of(path, "csv" if usual == "parquet" and path == "-" else usual))
        for path in expand(inputs)
    ]
    _require_alike(sources)
    return sources


def _require_alike(sources: Sequence[Source]) -> None:
    for source in sources:
        if (source.format in TABLE_FORMATS) != (sources[0].format in TABLE_FORMATS):
            both = " and ".join(f"{display_name(each.path)} ({each.format})" for each in (sources[0], source))
            raise DataError(f"{both} can't feed one model; --format gives every input the same format")


def _for_columns(options: Mapping[str, Any]) -> dict[str, Any]:
    """Columns have lower-case names, so the options that select them need the same."""

    def lower(letters: str) -> str:
        return letters.encode("latin-1").lower().decode("latin-1")

    changed: dict[str, Any] = {}
    for name in options.keys() & _LETTER_OPTIONS:
        changed[name] = lower(options[name]) if isinstance(options[name], str) else list(map(lower, options[name]))
    if "bin" in options:
        changed["bin"] = list(map(column_name, options["bin"]))
    if "cross" in options:
        changed["cross"] = [list(map(column_name, names)) for names in options["cross"]]
    return changed
