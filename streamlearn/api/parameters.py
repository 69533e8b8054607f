"""Gives an estimator a parameter for each of some settings."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from streamlearn.settings.base import Setting, Settings, is_set
from streamlearn.settings.input import Features
from streamlearn.settings.spelling import write_letters

Class = TypeVar("Class", bound=type)


def parameters(
    *groups: type[Settings], only: Collection[str] = (), without: Collection[str] = (), **defaults: Any
) -> Callable[[Class], Class]:
    """A decorator that writes the `__init__` from which scikit-learn learns a class's parameters.

    The class keeps those of its bases. `defaults` has any that differ from their settings'.
    """

    def decorate(cls: Class) -> Class:
        for group in groups:
            for name, setting in group.with_options().items():
                if setting.in_python and name not in without and (name in only or not only):
                    cls.__annotations__[name] = Any
                    setattr(cls, name, defaults.get(name, _default(setting)))
        dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)
        return cls

    return decorate


def as_parameter(name: str, value: Any) -> Any:
    """The parameter that gives a setting this value."""
    if not is_set(value) and value is not False:
        return None
    if name in Features.declared and Features.holds_letters(name):
        return write_letters(value) if isinstance(value, str) else tuple(map(write_letters, value))
    return value


def _default(setting: Setting) -> Any:
    return None if setting.default in ("", ()) else setting.default
