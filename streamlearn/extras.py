"""Libraries that only some commands need."""

import importlib
from types import ModuleType

from streamlearn.errors import StreamlearnError


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say how to install it. Call it early, so that a long job doesn't fail late."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise StreamlearnError(
            f"{purpose} needs the extra {extra!r} ({error}); "
            f'install it with: pip install ".[{extra}]" in a clone of streamlearn'
        ) from error
