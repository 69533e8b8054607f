"""Sends workers a value that holds pipelines. Each travels as its file's path, since a model may exceed memory."""

import io
import pickle
from typing import Any, Generic, TypeVar

from streamlearn.errors import ModelError
from streamlearn.files.remote import absolute
from streamlearn.pipeline.pipeline import Pipeline
from streamlearn.pipeline.storage import load

Value = TypeVar("Value")


class Parcel(Generic[Value]):
    """A value whose pipelines were loaded from files that the workers can open too."""

    def __init__(self, value: Value) -> None:
        content = io.BytesIO()
        _Packer(content).dump(value)
        self._content = content.getvalue()

    def open(self) -> Value:
        """The value, with its pipelines loaded on this machine."""
        value: Value = _Unpacker(io.BytesIO(self._content)).load()
        return value


class _Packer(pickle.Pickler):
    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, Pipeline):
            return None
        return absolute(obj.source), obj.source, obj.checksum, obj.layout


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, pid: Any) -> Pipeline:
        path, name, checksum, layout = pid
        pipeline = load(path)
        if pipeline.checksum != checksum:
            raise ModelError(f"{name} changed while the job ran, or a worker has another file under its path")
        return pipeline.replace(layout=layout, source=name)
