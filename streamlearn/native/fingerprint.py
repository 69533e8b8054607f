"""Names a kernel's machine code by all that shapes it, so that stale code is never found.

Numba compiles a function's bytecode, and freezes the values that its names have at that moment. We hash the same
things, so it doesn't matter where they were defined or how they were imported.
"""

import enum
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import mmh3
import numpy as np

from streamlearn.native.target import BOUNDS_CHECKED, Layout, processor

_CONSTANTS = (int, float, complex, str, bytes, np.dtype, enum.Enum)


def fingerprint(function: Callable[..., Any], layout: Layout, helpers: Sequence[Callable[..., Any]]) -> str:
    """A hash of all that shapes a kernel's machine code. `helpers` are the functions that a kernel may call."""
    description = _Describer([function, *helpers]).describe((function, layout))
    return mmh3.mmh3_x64_128_digest(repr((_toolchain(), description)).encode()).hex()


@functools.cache
def _toolchain() -> object:
    sources = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    compiler = [mmh3.mmh3_x64_128_digest(path.read_bytes()) for path in sources]
    versions = sys.implementation.cache_tag, llvmlite.__version__
    return compiler, versions, llvm.get_process_triple(), processor(), BOUNDS_CHECKED


class _Describer:
    """Turns a value, and all that compiled code can reach from it, into plain data that is equal in every process."""

    def __init__(self, compiled: Sequence[Callable[..., Any]]) -> None:
        self._compiled = set(compiled)
        self._seen: dict[object, int] = {}

    def describe(self, value: Any) -> object:
        if isinstance(value, (np.ndarray, np.generic)):
            return value.dtype.descr, value.shape, mmh3.mmh3_x64_128_digest(value.tobytes())
        if isinstance(value, _CONSTANTS):
            return repr(value)
        if isinstance(value, tuple):
            return [self.describe(each) for each in (type(value), *value)]
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self.describe(value.co_consts)
        if isinstance(value, enum.EnumType):
            return self.describe(tuple(value.__members__.items()))
        if self._is_compiled(value) or _is_named_tuple(value):
            # A number stands for one that is already described, which also ends any recursion.
            if value in self._seen:
                return self._seen[value]
            self._seen[value] = len(self._seen)
            return self._class(value) if isinstance(value, type) else self._function(value)
        # The compiler knows the rest by name, as it does `range`, `np.float32` and the primitives.
        return getattr(value, "__module__", None), getattr(value, "__name__", None)

    def _function(self, function: FunctionType) -> object:
        variables = [(name, self.describe(value)) for name, value in _variables(function)]
        return self.describe(function.__code__), self.describe(function.__defaults__), variables

    def _class(self, kind: Any) -> object:
        members = [member for base in kind.__mro__ for member in vars(base).items()]
        methods = [(name, self.describe(value)) for name, value in members if self._is_compiled(value)]
        return kind._fields, self.describe(kind.__new__.__defaults__), methods

    def _is_compiled(self, value: object) -> bool:
        return isinstance(value, FunctionType) and value in self._compiled


def _is_named_tuple(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "_fields")


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that the code and its inner functions mention."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each)]
    return [*code.co_names, *inner]


def _variables(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """The outer variables that the function may read, with their values. `module.name` counts as one."""
    code = function.__code__
    closure = dict(zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ()), strict=True))
    names = [*code.co_freevars, *_names_in(code)]
    scopes = [closure, function.__globals__]
    searched: set[ModuleType] = {np}  # Left out, since its attributes vary with what has been imported.
    while scopes:
        scope = scopes.pop()
        for name in filter(scope.__contains__, names):
            value = scope[name]
            yield name, value
            if isinstance(value, ModuleType) and value not in searched:
                searched.add(value)
                scopes.append(vars(value))
