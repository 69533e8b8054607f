"""Compiles a kernel with Numba into an object file that needs nothing but the C library."""

import contextlib
import functools
import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.typing import templates

from streamlearn.errors import StreamlearnError, quote
from streamlearn.native import lowering  # noqa: F401 (it defines the primitives)
from streamlearn.native.emitter import WORD, Span
from streamlearn.native.front_end import FrontEnd
from streamlearn.native.target import BOUNDS_CHECKED, ENTRY, Layout, processor

_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": FrontEnd,
}
_TRIAL = """
import sys, llvmlite.binding as llvm
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(*sys.argv[1:])
machine.emit_object(llvm.parse_assembly("define void @nothing() { ret void }"))
"""
_registered: set[Callable[..., Any]] = set()
_method_names: set[str] = set()


def compile_kernel(function: Callable[..., Any], layout: Layout, helpers: Sequence[Callable[..., Any]]) -> bytes:
    """An object file whose one symbol takes a pointer to the flattened arguments."""
    if os.environ.get("NUMBA_CPU_NAME"):
        _require_known(*processor())
    with _numba_settings():
        for helper in helpers:
            _register(helper)
        entry = _entry_point(function, _numba_type(layout))
    return _object_file(entry.inspect_llvm(), entry.native_name)


@functools.cache
def _require_known(name: str, features: str) -> None:
    """LLVM lists no processors, and ends the process that names an unknown one. So another process tries it first."""
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL, name, features], capture_output=True)
    if b"not a recognized feature" in trial.stderr:
        raise StreamlearnError(f"NUMBA_CPU_FEATURES={quote(features)} holds a feature that LLVM doesn't know; unset it")
    if b"not a recognized processor" in trial.stderr or b"LLVM ERROR" in trial.stderr:
        raise StreamlearnError(
            f"can't compile for NUMBA_CPU_NAME={quote(name)}; "
            "unset it, or give native, generic or one of LLVM's names, such as x86-64-v3"
        )


@contextlib.contextmanager
def _numba_settings() -> Iterator[None]:
    """Kernels can't run uncompiled, and Numba doesn't know `native`. The program's own use of Numba is left alone."""
    config = numba.config
    config.reload_config()  # Numba would do so while compiling, and undo ours if the environment had changed.
    before = config.DISABLE_JIT, config.CPU_NAME
    config.DISABLE_JIT = False
    config.CPU_NAME, _ = processor()
    try:
        yield
    finally:
        config.DISABLE_JIT, config.CPU_NAME = before


class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    """Finds a named tuple's fields before the methods of `_register`, which Numba knows by name alone."""

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind[kind.fields.index(name)] if name in kind.fields else None


for _kind in (types.NamedTuple, types.NamedUniTuple):
    templates.infer_getattr(type("Fields", (_Fields,), {"key": _kind}))


def _register(helper: Callable[..., Any]) -> None:
    """Let compiled code call a helper.

    Methods of one name, whatever their class, must take the same parameters.
    """
    if helper in _registered:
        return
    _registered.add(helper)
    name = helper.__name__
    is_method = "." in helper.__qualname__.rpartition("<locals>.")[2]

    @functools.wraps(helper)
    def choose_method(*argument_types: Any) -> Any:
        method = getattr(argument_types[0].instance_class, name, None)
        # An unmarked method is no part of the fingerprint, so an edit to it would go unnoticed.
        return method if method in _registered else None

    if not is_method:
        extending.overload(helper, jit_options=_OPTIONS, strict=False)(lambda *argument_types: helper)
    elif name not in _method_names:
        _method_names.add(name)
        extending.overload_method(types.BaseNamedTuple, name, jit_options=_OPTIONS, strict=False)(choose_method)


def _entry_point(function: Callable[..., Any], argument_types: Any) -> Any:
    """A C function that rebuilds the arguments from their words, calls the kernel, and returns an integer."""
    body = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compiled = body.overloads[tuple(argument_types)]
        words = (builder.load(builder.gep(values[0], [WORD(at)])) for at in itertools.count())
        arguments = [_unflatten(context, builder, member, words) for member in argument_types]
        context.add_linking_libs([compiled.library])
        _, result = context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, arguments)
        returned = compiled.signature.return_type
        return WORD(0) if returned == types.none else context.cast(builder, result, returned, types.int64)

    def type_call(typing_context: Any, words: Any) -> Any:
        body.compile(tuple(argument_types))
        return types.int64(words), generate

    call = extending.intrinsic(type_call)
    signature = types.int64(types.CPointer(types.int64))
    return numba.cfunc(signature, _nrt=False, pipeline_class=FrontEnd)(lambda words: call(words))


def _numba_type(layout: Layout) -> Any:
    if isinstance(layout, np.dtype):
        return Span(numba.from_dtype(layout))
    if isinstance(layout, str):
        return getattr(types, layout)
    return types.BaseTuple.from_types([_numba_type(member) for member in layout[1:]], layout[0])


def _unflatten(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    """The inverse of `kernel._flatten`: a value of Numba type `kind`, made of the next words."""
    if isinstance(kind, Span):
        held = context.get_value_type(kind)
        # As PyArray_DATA does: the pointer follows the object's header. Asking for it in Python is slow.
        address = builder.add(next(words), WORD(object.__basicsize__))
        field = builder.inttoptr(address, held.elements[0].as_pointer())
        span = builder.insert_value(held(ir.Undefined), builder.load(field), 0)
        return builder.insert_value(span, next(words), 1)
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_unflatten(context, builder, member, words) for member in kind])
    if isinstance(kind, types.Float):
        return context.cast(builder, builder.bitcast(next(words), ir.DoubleType()), types.float64, kind)
    return next(words) if kind == types.int64 else context.get_dummy_value()


def _object_file(assembly: str, entry_name: str) -> bytes:
    """Keep only what the entry point reaches, which drops Numba's calls into the interpreter."""
    module = llvm.parse_assembly(assembly)
    for symbol in (*module.functions, *module.global_variables):
        if symbol.name == entry_name:
            symbol.name = ENTRY
        elif not symbol.is_declaration:
            symbol.linkage = "internal"
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    # Checked code is for tests, which spend longer compiling it than running it.
    level = 1 if BOUNDS_CHECKED else 3
    machine = target.create_target_machine(cpu=name, features=features, opt=level, reloc="pic", codemodel="small")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=level))
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
