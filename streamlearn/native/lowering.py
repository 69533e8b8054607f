"""The LLVM code of each of the `primitives`, and of the operators on arrays and vectors. Importing it tells Numba."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from streamlearn.native.emitter import INT, WORD, Code, Definition, Span, Vector, defines, item_of
from streamlearn.native.primitives import (
    BIT_PLACES,
    absolute,
    bitmask,
    bits_of,
    broadcast,
    count_ones,
    every_fourth,
    float_bits,
    floats_of,
    has_repeats,
    lane_numbers,
    load_lanes,
    load_like,
    load_vector,
    load_word,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    sqrt,
    store,
    store_bit_places,
    store_lanes,
    total,
    trailing_zeros,
    where,
    widen,
    wrap32,
)
from streamlearn.native.target import processor


def _common(first: Any, second: Any) -> Any:
    """The type that two operands meet in: a vector's if there is one, else the first's."""
    return second if isinstance(second, Vector) and not isinstance(first, Vector) else types.unliteral(first)


@defines(len, (Span,))
def _length(span: Any) -> Definition:
    if not isinstance(span, Span):
        return None
    return types.int64, lambda code, array: code.builder.extract_value(array, 1)


@defines(operator.getitem, (Span, types.Integer))
def _get(span: Any, index: Any) -> Definition:
    if not (isinstance(span, Span) and isinstance(index, types.Integer)):
        return None
    return span.item, lambda code, array, at: code.load(array, at, index, span.item)


@defines(operator.setitem, (Span, types.Integer, types.Any))
def _set(span: Any, index: Any, kind: Any) -> Definition:
    if not (isinstance(span, Span) and isinstance(index, types.Integer)):
        return None
    return types.none, lambda code, array, at, value: code.store(array, at, index, code.convert(value, kind, span.item))


@defines(prefetch)
def _prefetch(span: Any, index: Any) -> Definition:
    def emit(code: Code, array: Any, at: Any) -> None:
        item = code.builder.gep(code.builder.extract_value(array, 0), [code.convert(at, index, types.int64)])
        address = code.builder.bitcast(item, cgutils.voidptr_t)
        code.call("llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    return types.none, emit


@defines(load_word)
def _load_word(span: Any, index: Any) -> Definition:
    return types.uint64, lambda code, array, at: code.load(array, at, index, types.uint64)


@defines(load_vector)
def _load_vector(span: Any, index: Any, lanes: Any) -> Definition:
    kind = Vector(span.item, lanes.literal_value)
    return kind, lambda code, array, at, _: code.load(array, at, index, kind)


@defines(load_like)
def _load_like(span: Any, index: Any, like: Any) -> Definition:
    return like, lambda code, array, at, _: code.load(array, at, index, like)


@defines(store)
def _store(span: Any, index: Any, kind: Any) -> Definition:
    if isinstance(kind, types.BaseTuple) and not (isinstance(kind, types.UniTuple) and item_of(kind[0]) == span.item):
        raise TypeError(f"can't store {kind} in {span}")
    return types.none, lambda code, array, at, value: code.store(array, at, index, value)


@defines(load_lanes)
def _load_lanes(span: Any, starts_type: Any, like: Any) -> Definition:
    """Gather instructions are several times slower than plain loads and a transposition."""

    def emit(code: Code, array: Any, starts: Any, _: Any) -> Any:
        slots = []
        for slot in range(0, len(like), 4):
            quads = [code.builder.load(quad, align=1) for quad in code.quads(array, starts, slot)]
            slots += code.transpose([code.shuffle(quads[lane], list(range(8)), quads[lane + 4]) for lane in range(4)])
        return code.context.make_tuple(code.builder, like, slots[: len(like)])

    return like, emit


@defines(store_lanes)
def _store_lanes(span: Any, starts_type: Any, kind: Any) -> Definition:
    def emit(code: Code, array: Any, starts: Any, value: Any) -> None:
        slots = cgutils.unpack_tuple(code.builder, value)
        slots += [slots[0].type(None)] * 3
        for slot in range(0, len(kind), 4):
            rows = code.transpose(slots[slot : slot + 4])
            quads = code.quads(array, starts, slot)
            for lane in reversed(range(8)):
                quad = code.shuffle(rows[lane % 4], [lane // 4 * 4 + item for item in range(4)])
                code.builder.store(quad, quads[lane], align=1)

    return types.none, emit


@defines(lane_numbers)
def _lane_numbers(lanes: Any) -> Definition:
    count = lanes.literal_value
    return Vector(types.uint32, count), lambda code, _: ir.VectorType(INT, count)(list(range(count)))


@defines(has_repeats)
def _has_repeats(kind: Any) -> Definition:
    def emit(code: Code, vector: Any) -> Any:
        found = ir.VectorType(ir.IntType(1), kind.lanes)(None)
        for distance in range(1, kind.lanes // 2 + 1):
            rotated = code.shuffle(vector, [(lane + distance) % kind.lanes for lane in range(kind.lanes)])
            found = code.builder.or_(found, code.compare("==", kind, vector, rotated))
        return cgutils.is_true(code.builder, code.builder.bitcast(found, ir.IntType(kind.lanes)))

    return types.boolean, emit


@defines(widen)
def _widen(kind: Any) -> Definition:
    wide = ir.VectorType(WORD, kind.lanes)
    return Vector(types.int64, kind.lanes), lambda code, vector: code.builder.zext(vector, wide)


@defines(every_fourth)
def _every_fourth(kind: Any, first: Any) -> Definition:
    lanes = list(range(first.literal_value, kind.lanes, 4))
    return Vector(kind.item, len(lanes)), lambda code, vector, _: code.shuffle(vector, lanes)


@defines(broadcast)
def _broadcast(item: Any, lanes: Any) -> Definition:
    kind = Vector(item_of(item), lanes.literal_value)
    return kind, lambda code, value, _: code.convert(value, item, kind)


@defines(bitmask)
def _bitmask(kind: Any) -> Definition:
    bits = ir.IntType(kind.lanes)
    return types.uint64, lambda code, vector: code.builder.zext(code.builder.bitcast(vector, bits), WORD)


@defines(trailing_zeros)
def _trailing_zeros(kind: Any) -> Definition:
    return types.int64, lambda code, word: code.builder.cttz(code.convert(word, kind, types.uint64), cgutils.false_bit)


@defines(store_bit_places)
def _store_bit_places(span: Any, index: Any, word_type: Any, base_type: Any) -> Definition:
    def at_once(code: Code, array: Any, at: Any, word: Any, base: Any) -> Any:
        every = ir.VectorType(ir.IntType(8), 64)(list(range(64)))
        chosen = code.builder.bitcast(word, ir.VectorType(ir.IntType(1), 64))
        packed = code.call("llvm.x86.avx512.mask.compress.v64i8", every.type, every, every, chosen)
        places = code.builder.zext(code.shuffle(packed, list(range(16))), ir.VectorType(INT, 16))
        code.store(array, at, index, code.builder.add(places, code.convert(base, base_type, Vector(types.uint32, 16))))
        return code.call("llvm.x86.bmi.pdep.64", WORD, WORD(-1 << BIT_PLACES), word)

    def in_turn(code: Code, array: Any, at: Any, word: Any, base: Any) -> Any:
        builder = code.builder
        at, base = code.convert(at, index, types.int64), code.convert(base, base_type, types.uint32)
        for step in range(BIT_PLACES):
            place = builder.trunc(builder.cttz(word, cgutils.false_bit), INT)
            code.store(array, builder.add(at, WORD(step)), types.int64, builder.add(base, place))
            word = builder.and_(word, builder.sub(word, WORD(1)))
        return word

    return word_type, at_once if {"+avx512vbmi2", "+bmi2"} <= set(processor()[1].split(",")) else in_turn


@defines(count_ones)
def _count_ones(kind: Any) -> Definition:
    return types.int64, lambda code, word: code.builder.ctpop(code.convert(word, kind, types.uint64))


@defines(wrap32)
def _wrap32(kind: Any) -> Definition:
    result = kind if isinstance(kind, Vector) else types.uint32
    return result, lambda code, value: code.convert(value, kind, result)


@defines(float_bits)
def _float_bits(kind: Any) -> Definition:
    bits = ir.IntType(kind.bitwidth)
    return types.int64, lambda code, value: code.builder.zext(code.builder.bitcast(value, bits), WORD)


@defines(where)
def _where(condition: Any, left: Any, right: Any) -> Definition:
    kind = _common(left, right)

    def emit(code: Code, holds: Any, first: Any, second: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            pairs = zip(*(cgutils.unpack_tuple(code.builder, each) for each in (first, second)), strict=True)
            return code.context.make_tuple(code.builder, kind, [code.builder.select(holds, *pair) for pair in pairs])
        return code.builder.select(holds, code.convert(first, left, kind), code.convert(second, right, kind))

    return kind, emit


@defines(total)
def _total(kind: Any) -> Definition:
    def emit(code: Code, vector: Any) -> Any:
        while vector.type.count > 1:
            half = vector.type.count // 2
            low = code.shuffle(vector, list(range(half)))
            high = code.shuffle(vector, list(range(half, 2 * half)))
            vector = code.builder.fadd(low, high)
        return code.builder.extract_element(vector, INT(0))

    return kind.item, emit


@defines(multiply_add)
def _multiply_add(kind: Any, second_type: Any, _: Any) -> Definition:
    def emit(code: Code, first: Any, second: Any, addend: Any) -> Any:
        name = f"llvm.fmuladd.v{kind.lanes}f{kind.item.bitwidth}"
        return code.call(name, first.type, first, code.convert(second, second_type, kind), addend)

    return kind, emit


def _define_float_function(function: Any, name: str) -> None:
    @defines(function)
    def define(kind: Any) -> Definition:
        suffix = f"v{kind.lanes}" if isinstance(kind, Vector) else ""
        return kind, lambda code, value: code.call(f"llvm.{name}.{suffix}f{item_of(kind).bitwidth}", value.type, value)


def _define_reinterpretation(function: Any, item: Any) -> None:
    @defines(function)
    def define(kind: Any) -> Definition:
        result = Vector(item, kind.lanes) if isinstance(kind, Vector) else item
        return result, lambda code, value: code.builder.bitcast(value, code.context.get_value_type(result))


def _define_binary(function: Any, emit: Callable[..., Any], *, compares: bool = False) -> None:
    """`emit` takes the code, the operands' common type, and the operands converted to it."""
    is_operator = function.__module__ == "_operator"
    patterns = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)] if is_operator else []

    @defines(function, *patterns)
    def define(left: Any, right: Any) -> Definition:
        kind = _common(left, right)
        if is_operator and not isinstance(kind, Vector):
            return None

        def converted(code: Code, first: Any, second: Any) -> Any:
            return emit(code, kind, code.convert(first, left, kind), code.convert(second, right, kind))

        result = Vector(types.boolean, kind.lanes) if compares else kind
        return result, converted


def _instruction(on_integers: str, on_floats: str = "") -> Callable[..., Any]:
    def emit(code: Code, kind: Any, first: Any, second: Any) -> Any:
        name = on_floats if isinstance(kind.item, types.Float) else on_integers
        return getattr(code.builder, name)(first, second)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda code, kind, first, second: code.compare(symbol, kind, first, second)


def _extreme(symbol: str) -> Callable[..., Any]:
    def emit(code: Code, kind: Any, first: Any, second: Any) -> Any:
        return code.builder.select(code.compare(symbol, kind, first, second), first, second)

    return emit


_define_reinterpretation(bits_of, types.uint32)
_define_reinterpretation(floats_of, types.float32)
_define_float_function(sqrt, "sqrt")
_define_float_function(absolute, "fabs")
_define_binary(maximum, _extreme(">"))
_define_binary(minimum, _extreme("<"))
for _name, _instructions in {
    "add": ("add", "fadd"),
    "iadd": ("add", "fadd"),
    "sub": ("sub", "fsub"),
    "mul": ("mul", "fmul"),
    "truediv": ("", "fdiv"),
    "and_": ("and_",),
    "or_": ("or_",),
    "xor": ("xor",),
    "lshift": ("shl",),
    "rshift": ("lshr",),
}.items():
    _define_binary(getattr(operator, _name), _instruction(*_instructions))
for _name, _symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_binary(getattr(operator, _name), _comparison(_symbol), compares=True)
