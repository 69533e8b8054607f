"""Compiles a kernel with Numba into an object file that needs nothing but the C library."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import extending, types

from streamlearn.native.cache import BOUNDS_CHECKED, ENTRY, Layout, processor
from streamlearn.native.kernel import helpers
from streamlearn.native.lowering import Span

_OPTIONS = {"_nrt": False, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}
_WORD = ir.IntType(64)
_methods: set[str] = set()


def compile_kernel(function: Callable[..., Any], layout: Layout) -> bytes:
    """An object file whose one symbol takes a pointer to the flattened arguments."""
    while helpers:
        _register(helpers.pop())
    body = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
    argument_types = _numba_type(layout)

    def call(typing_context: Any, words: Any) -> Any:
        body.compile(tuple(argument_types))
        compiled = body.overloads[tuple(argument_types)]

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointers = (builder.gep(values[0], [_WORD(at)]) for at in range(2**16))
            loaded = (builder.load(pointer) for pointer in pointers)
            arguments = [_unflatten(context, builder, member, loaded) for member in argument_types]
            context.add_linking_libs([compiled.library])
            _, result = context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, arguments)
            returned = compiled.signature.return_type
            return _WORD(0) if returned == types.none else context.cast(builder, result, returned, types.int64)

        return types.int64(words), generate

    call_body = extending.intrinsic(call)
    signature = types.int64(types.CPointer(types.int64))
    entry = numba.cfunc(signature, _nrt=False)(lambda words: call_body(words))
    return _object_file(entry.inspect_llvm(), entry.native_name)


def _register(helper: Callable[..., Any]) -> None:
    """Methods of one name, whatever their class, must take the same parameters, and no field may share it."""
    name = helper.__name__
    if helper.__qualname__ == name:
        extending.overload(helper, jit_options=_OPTIONS, strict=False)(lambda *arguments: helper)
    elif name not in _methods:
        _methods.add(name)
        overload = extending.overload_method(types.BaseNamedTuple, name, jit_options=_OPTIONS, strict=False)
        overload(functools.wraps(helper)(lambda *arguments: getattr(arguments[0].instance_class, name, None)))


def _numba_type(layout: Layout) -> Any:
    if isinstance(layout, np.dtype):
        return Span(numba.from_dtype(layout))
    if isinstance(layout, str):
        return getattr(types, layout)
    return types.BaseTuple.from_types([_numba_type(member) for member in layout[1:]], layout[0])


def _unflatten(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    held = context.get_value_type(kind)
    if isinstance(kind, Span):
        # As PyArray_DATA does: the pointer follows the object's header. Asking for it in Python is slow.
        field = builder.inttoptr(builder.add(next(words), _WORD(object.__basicsize__)), held.elements[0].as_pointer())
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
