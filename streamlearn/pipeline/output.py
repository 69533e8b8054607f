"""The file that a run will save its model to, which may replace nothing but the model that the run expects there."""

import os

from streamlearn.errors import ModelError, OutputError, SettingsError, StreamlearnError, writing
from streamlearn.files.endings import MODEL_ENDINGS, check_ending
from streamlearn.files.outputs import check_writable, is_replaceable, is_stdout, same_file
from streamlearn.files.sources import stored_size
from streamlearn.pipeline.model_file import stored_checksum
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.storage import save
from streamlearn.pipeline.vw.sniffing import is_vw_model


class ModelOutput:
    """Creating it refuses now, not after hours of work, a file that can't be written or holds anything else."""

    def __init__(self, option: str, path: str, *, is_vw: bool = False) -> None:
        """A VW script names its models as it likes, and may have left one of VW's own there."""
        self.path = path
        self._is_guarded = False
        self._expected: str | None = None
        self._refusal: type[StreamlearnError] = OutputError
        if not is_vw:
            check_ending(option, path, MODEL_ENDINGS)
        if is_stdout(path) and os.isatty(1):
            raise SettingsError(f"{option} would write a binary model to the terminal; name a file")
        with writing(path):
            self.is_taken = is_replaceable(path) and stored_size(path) > 0
        if self.is_taken and self.checksum() is None and not (is_vw and is_vw_model(path)):
            raise SettingsError(
                f"{option} {path} would overwrite a file that is not a model; choose another name, or delete it first"
            )
        check_writable(path)

    def checksum(self) -> str | None:
        """That of the model that is there now, if any."""
        return stored_checksum(self.path) if is_replaceable(self.path) else None

    def expect(self, checksum: str | None, *, is_checkpointed: bool = False) -> None:
        """From now on, replace no other model than this. A refused result is kept aside, unless a checkpoint has it."""
        self._is_guarded, self._expected = True, checksum
        self._refusal = ModelError if is_checkpointed else OutputError

    def continues(self, loaded: Pipeline) -> None:
        """If the pipeline was loaded from this very file, expect to find it there still."""
        if same_file(loaded.source, self.path):
            self.expect(loaded.checksum)

    def require_unchanged(self, result: str | None = None) -> None:
        """Raise if the file holds a model that is neither the expected one nor this job's own `result`."""
        if self._is_guarded and self.checksum() not in (self._expected, result, None):
            raise self._refusal(
                f"{self.path} has changed since this job began, and saving over it would lose that model"
            )

    def save(self, pipeline: Pipeline) -> None:
        """Replace the file, unless it has changed."""
        self._expected = save(pipeline, self.path, self.require_unchanged)
