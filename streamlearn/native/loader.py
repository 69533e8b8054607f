"""Gets a kernel's machine code, from the cache or else from the compiler, and links it into the process."""

import ctypes
import functools
import gc
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm

from streamlearn.native import cache
from streamlearn.native.fingerprint import fingerprint
from streamlearn.native.target import ENTRY, Layout

_log = logging.getLogger(__name__)
_lock = threading.Lock()
_linked: dict[str, Any] = {}


def machine_code(
    function: Callable[..., Any], layout: Layout, helpers: Sequence[Callable[..., Any]]
) -> Callable[[bytes], int]:
    """The function compiled for these arguments, as a callable that takes their flattened words."""
    with _lock:
        linker = _linker()
        name = f"{function.__name__}-{fingerprint(function, layout, helpers)}"
        if name not in _linked:
            code = cache.read(name)
            if code is None:
                with cache.turn(name):
                    # Another job may have compiled it while we waited.
                    code = cache.read(name) or _compile(name, function, layout, helpers)
            library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(ENTRY)
            _linked[name] = library.link(linker, name)
        return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(_linked[name][ENTRY])


@functools.cache
def _linker() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # LLVM's older linker maps code and constants separately, and aborts when they land more than 2 GiB apart.
    return llvm.create_lljit_compiler(use_jit_link=True)


def _compile(name: str, function: Callable[..., Any], layout: Layout, helpers: Sequence[Callable[..., Any]]) -> bytes:
    _announce_once()
    thresholds = gc.get_threshold()
    # Compiling makes many objects that all stay alive, and the collector would keep looking through them.
    gc.set_threshold(100_000, 50, 100)
    try:
        from streamlearn.native.compiler import compile_kernel

        code = compile_kernel(function, layout, helpers)
    finally:
        gc.set_threshold(*thresholds)
    cache.write(name, code)
    return code


@functools.cache
def _announce_once() -> None:
    _log.info("compiling kernels for this processor")
