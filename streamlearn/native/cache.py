"""Keeps compiled kernels on disk, and links them into the process."""

import contextlib
import ctypes
import functools
import gc
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import llvmlite
import llvmlite.binding as llvm
import mmh3
import numpy as np

# An array's dtype, a scalar's type name, or a tuple's class followed by its members' layouts.
Layout: TypeAlias = np.dtype[Any] | str | tuple[Any, ...]

ENTRY = "entry"
BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
_CHECKSUM_BYTES = 16
_PACKAGE = Path(__file__).parent.parent
_log = logging.getLogger(__name__)
_lock = threading.Lock()
_linked: dict[str, Any] = {}


def cache_folder() -> Path:
    """Where machine code is kept."""
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's would raise)
    return Path(os.environ.get("STREAMLEARN_CACHE") or Path(shared, "streamlearn"))


@functools.cache
def processor() -> tuple[str, str]:
    """The name and features of the processor to compile for. Numba's own variable overrides the host's."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def machine_code(function: Callable[..., Any], layout: Layout) -> Callable[[bytes], int]:
    """The function compiled for these arguments, as a callable that takes their flattened words."""
    with _lock:
        name = f"{function.__name__}-{_fingerprint(function, layout)}"
        if name not in _linked:
            path = cache_folder() / f"{name}.kernel"
            code = _read(path) or _compile(function, layout, path)
            library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(ENTRY)
            _linked[name] = library.link(_linker(), name)
        return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(_linked[name][ENTRY])


@functools.cache
def _linker() -> Any:
    """LLVM's older linker maps code and constants separately, and aborts when they land more than 2 GiB apart."""
    return llvm.create_lljit_compiler(use_jit_link=True)


def _fingerprint(function: Callable[..., Any], layout: Layout) -> str:
    """A hash of all that shapes the machine code, down to the source of every module that the kernel can reach."""
    sources: dict[str, bytes] = {}
    pending = [function.__module__, "streamlearn.native.compiler", *_modules_of(layout)]
    while pending:
        module = pending.pop()
        if module not in sources:
            sources[module], imported = _source(module)
            pending += imported
    target = (llvmlite.__version__, llvm.get_process_triple(), processor(), BOUNDS_CHECKED)
    return mmh3.mmh3_x64_128_digest(repr((function.__module__, layout, target, sorted(sources.items()))).encode()).hex()


def _modules_of(layout: Layout) -> Iterator[str]:
    if isinstance(layout, tuple):
        if layout[0] is not tuple:
            yield layout[0].__module__
        for member in layout[1:]:
            yield from _modules_of(member)


@functools.cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A module's hash, and the modules of this package that it imports."""
    text = _path(module).with_suffix(".py").read_bytes()
    imports = re.findall(r"\nfrom (streamlearn\.[\w.]+) import (\w*)", text.decode())
    imported = [f"{origin}.{name}" if _path(origin).is_dir() else origin for origin, name in imports]
    return mmh3.mmh3_x64_128_digest(text), imported


def _path(module: str) -> Path:
    return _PACKAGE.parent.joinpath(*module.split("."))


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    code = content[_CHECKSUM_BYTES:]
    return code if code and content[:_CHECKSUM_BYTES] == mmh3.mmh3_x64_128_digest(code) else None


def _compile(function: Callable[..., Any], layout: Layout, path: Path) -> bytes:
    """Compile and cache a kernel. Jobs that start together take turns, so that only one does the work."""
    from filelock import FileLock

    with contextlib.ExitStack() as turn:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            turn.enter_context(FileLock(path.with_suffix(".lock")))
        if code := _read(path):
            return code
        _say_once(logging.INFO, "compiling kernels for this processor; later runs reuse them")
        # Compiling makes many objects that all stay alive, and the collector would keep looking through them.
        turn.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(100_000, 50, 100)
        from streamlearn.native.compiler import compile_kernel

        code = compile_kernel(function, layout)
        try:
            path.write_bytes(mmh3.mmh3_x64_128_digest(code) + code)
        except OSError as error:
            problem = f"can't keep compiled kernels in {path.parent} ({error.strerror})"
            _say_once(logging.WARNING, f"{problem}, so every run compiles; set STREAMLEARN_CACHE to a writable folder")
        return code


@functools.cache
def _say_once(level: int, message: str) -> None:
    _log.log(level, message)
