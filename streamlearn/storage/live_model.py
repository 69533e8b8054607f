"""Keeps a run from replacing a model that another run has saved since this one began."""

from streamlearn.errors import ModelError, OutputError
from streamlearn.storage.atomic import is_replaceable
from streamlearn.storage.model_file import stored_checksum
from streamlearn.storage.models import SavedModel, save_model


class LiveModel:
    """A model file, with the checksum that it had when this job last saw it, or None if there was none."""

    def __init__(self, path: str, checksum: str | None, *, is_checkpointed: bool = False) -> None:
        """A result that a checkpoint holds needn't be kept when it is refused."""
        self.path, self.checksum = path, checksum
        self._refusal = ModelError if is_checkpointed else OutputError

    def require_unchanged(self, result: str | None = None) -> None:
        """Raise if the file holds a model that is neither the one last seen nor this job's own `result`."""
        if is_replaceable(self.path) and stored_checksum(self.path) not in (self.checksum, result, None):
            raise self._refusal(
                f"{self.path} has changed since this job began, and saving over it would lose that model"
            )

    def save(self, saved: SavedModel) -> None:
        """Replace the file, unless it has changed."""
        self.checksum = save_model(saved, self.path, self.require_unchanged)
