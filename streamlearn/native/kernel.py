"""The two decorators that mark compiled code.

Numba compiles a kernel once for each layout of arguments. Later runs link the cached machine code and never import
Numba, whose start-up alone takes as long as training on millions of rows.

A kernel takes contiguous arrays, which it sees as flat, and integers, floats and named tuples of these. Any other
value in a named tuple is hidden from it. It returns an integer or nothing, runs without the GIL, and can neither
allocate nor raise. Indices are unchecked and never wrap around, so the caller proves the sizes; with
NUMBA_BOUNDSCHECK=1 a stray index stops the process.
"""

import functools
import struct
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from streamlearn.native.loader import machine_code
from streamlearn.native.target import Layout

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", int, None)
Function = TypeVar("Function", bound=Callable[..., Any])

_helpers: list[Callable[..., Any]] = []
_INTEGERS = (int, np.integer, np.bool_)
_FLOATS = (float, np.float32)
_pack_integer = struct.Struct("q").pack
_pack_float = struct.Struct("d").pack
_pack_array = struct.Struct("Pq").pack
# Among the arguments of `bind`, this stands for the number that each call gives.
VARYING = -(2**62) - 1


def inline(function: Function) -> Function:
    """Let kernels call a function, or a method of a named tuple. It is inlined, so the call costs nothing."""
    _helpers.append(function)
    return function


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a function as machine code."""
    entries: dict[Layout, Callable[[bytes], int]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        words: list[bytes] = []
        layout = _flatten(arguments, words)
        entry = entries.get(layout)
        if entry is None:
            entry = machine_code(function, layout, _helpers)
            entries[layout] = entry
        return entry(b"".join(words))

    return cast(Callable[Arguments, Result], call)


def bind(function: Callable[..., Any], *arguments: Any, varying: Any = None) -> Callable[[int], int]:
    """A kernel with all its arguments but one number, for a caller that can't afford to flatten them each time.

    That number is the argument `VARYING`, or else the length of the array `varying`, which it must not exceed.
    """
    words: list[bytes] = []
    entry = machine_code(function.__wrapped__, _flatten(arguments, words), _helpers)  # type: ignore[attr-defined]
    wanted = _pack_integer(VARYING) if varying is None else _pack_array(id(varying), varying.size)
    parts = [b""]
    for word in words:
        if word == wanted:
            parts[-1] += word[:-8]
            parts.append(b"")
        else:
            parts[-1] += word
    # The default keeps the arrays alive.
    return lambda number, kept=arguments: entry(_pack_integer(number).join(parts))  # type: ignore[misc]


def _flatten(value: Any, words: list[bytes]) -> Layout:
    """Append the value's 64-bit words, in the order that the compiled entry point reads them."""
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("a kernel's arrays must be contiguous")
        words.append(_pack_array(id(value), value.size))
        dtype: Layout = value.dtype
        return dtype
    if isinstance(value, tuple):
        return (type(value), *[_flatten(item, words) for item in value])
    if isinstance(value, _INTEGERS):
        words.append(_pack_integer(int(value)))
        return "int64"
    if isinstance(value, _FLOATS):
        words.append(_pack_float(value))
        return "float32" if isinstance(value, np.float32) else "float64"
    return "none"
