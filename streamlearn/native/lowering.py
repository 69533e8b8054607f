"""The LLVM code behind arrays, vectors and `primitives`.

Each definition takes Numba types and returns the result's type with a function that emits the code, or None where
it doesn't apply.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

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
from streamlearn.native.target import BOUNDS_CHECKED, processor

Definition: TypeAlias = tuple[Any, Callable[..., Any]] | None
_INT = ir.IntType(32)
_WORD = ir.IntType(64)


class Span(types.Type):  # type: ignore[misc]
    """An array as a pointer and a length. It compiles far faster than Numba's own, and has no negative indices."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"span({item})")


class Vector(types.Type):  # type: ignore[misc]
    """An LLVM vector."""

    def __init__(self, item: Any, lanes: int) -> None:
        self.item = item
        self.lanes = lanes
        super().__init__(f"vector({item}, {lanes})")


def _span_model(manager: Any, span: Span) -> Any:
    return extending.models.StructModel(manager, span, [("data", types.CPointer(span.item)), ("size", types.int64)])


def _vector_model(manager: Any, vector: Vector) -> Any:
    held = ir.VectorType(manager.lookup(vector.item).get_value_type(), vector.lanes)
    return extending.models.PrimitiveModel(manager, vector, held)


extending.register_model(Span)(_span_model)
extending.register_model(Vector)(_vector_model)


class Code:
    """Emits instructions for one call."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context = context
        self.builder = builder

    def call(self, name: str, result: Any, *values: Any) -> Any:
        """Call an LLVM intrinsic or a C function that returns the LLVM type `result`."""
        signature = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), values)

    def convert(self, value: Any, source: Any, target: Any) -> Any:
        """Cast a value between Numba types. A scalar becomes a vector by filling every lane."""
        if isinstance(target, Vector) and not isinstance(source, Vector):
            empty = self.context.get_value_type(target)(ir.Undefined)
            first = self.builder.insert_element(empty, self.convert(value, source, target.item), _INT(0))
            return self.shuffle(first, [0] * target.lanes)
        return self.context.cast(self.builder, value, source, target)

    def shuffle(self, vector: Any, lanes: list[int], more: Any = None) -> Any:
        """A vector of the chosen lanes. Those of `more` are numbered after the first vector's."""
        return self.builder.shuffle_vector(vector, more or vector, ir.VectorType(_INT, len(lanes))(lanes))

    def transpose(self, rows: list[Any]) -> list[Any]:
        """Transpose four vectors of eight lanes, as two 4 x 4 matrices side by side."""
        pairs = [
            self.shuffle(rows[row], [lane + half for lane in (0, 8, 1, 9, 4, 12, 5, 13)], rows[row + 1])
            for half in (0, 2)
            for row in (0, 2)
        ]
        return [
            self.shuffle(pairs[pair], [lane + half for lane in (0, 1, 8, 9, 4, 5, 12, 13)], pairs[pair + 1])
            for pair in (0, 2)
            for half in (0, 2)
        ]

    def quads(self, span: Any, starts: Any, slot: int) -> list[Any]:
        """Pointers to four slots of each of eight records."""
        held = ir.VectorType(span.type.elements[0].pointee, 4)
        places = (self.builder.add(self.builder.extract_value(starts, lane), _WORD(slot)) for lane in range(8))
        return [self.address(span, place, types.int64, held) for place in places]

    def address(self, span: Any, at: Any, at_type: Any, held: Any) -> Any:
        """A pointer through which a value of LLVM type `held` is read or written at an index."""
        builder = self.builder
        at = self.convert(at, at_type, types.int64)
        data = builder.extract_value(span, 0)
        size = builder.extract_value(span, 1)
        if BOUNDS_CHECKED:
            items = self.context.get_abi_sizeof(held) // self.context.get_abi_sizeof(span.type.elements[0].pointee)
            past = builder.icmp_signed(">", at, builder.sub(size, _WORD(items)))
            with builder.if_then(builder.or_(past, builder.icmp_signed("<", at, _WORD(0))), likely=False):
                self.call("abort", ir.VoidType())
        return builder.bitcast(builder.gep(data, [at]), held.as_pointer())

    def load(self, span: Any, at: Any, at_type: Any, kind: Any) -> Any:
        """Read a value of Numba type `kind` at an index, whatever its alignment."""
        return self.builder.load(self.address(span, at, at_type, self.context.get_value_type(kind)), align=1)

    def store(self, span: Any, at: Any, at_type: Any, value: Any) -> None:
        """Write a value at an index, whatever its alignment."""
        self.builder.store(value, self.address(span, at, at_type, value.type), align=1)

    def compare(self, symbol: str, kind: Any, first: Any, second: Any) -> Any:
        """Compare two scalars or vectors of Numba type `kind`. A NaN makes any comparison false."""
        item = _item(kind)
        if isinstance(item, types.Float):
            return self.builder.fcmp_ordered(symbol, first, second)
        compare = self.builder.icmp_signed if item.signed else self.builder.icmp_unsigned
        return compare(symbol, first, second)


def _defines(function: Any, *patterns: tuple[Any, ...]) -> Callable[[Callable[..., Definition]], None]:
    """Attach a definition to a function or operator. `patterns` keep it apart from Numba's own overloads."""

    def register(define: Callable[..., Definition]) -> None:
        def generic(self: Any, arguments: Any, keywords: Any) -> Any:
            definition = define(*arguments)
            if definition is None:
                return None
            result_type, _ = definition
            return result_type(*arguments)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            definition = define(*signature.args)
            assert definition
            result_type, emit = definition
            result = emit(Code(context, builder), *values)
            return context.get_dummy_value() if result_type == types.none else result

        members = {"key": function, "generic": generic, "prefer_literal": True}
        template = type(function.__name__, (templates.AbstractTemplate,), members)
        templates.infer_global(function, types.Function(template))
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            extending.lower_builtin(function, *pattern)(lower)

    return register


def _item(kind: Any) -> Any:
    return kind.item if isinstance(kind, Vector) else types.unliteral(kind)


def _common(first: Any, second: Any) -> Any:
    """The type that two operands meet in: a vector's if there is one, else the first's."""
    return second if isinstance(second, Vector) and not isinstance(first, Vector) else types.unliteral(first)


@_defines(len, (Span,))
def _length(span: Any) -> Definition:
    if not isinstance(span, Span):
        return None
    return types.int64, lambda code, array: code.builder.extract_value(array, 1)


@_defines(operator.getitem, (Span, types.Integer))
def _get(span: Any, index: Any) -> Definition:
    if not (isinstance(span, Span) and isinstance(index, types.Integer)):
        return None
    return span.item, lambda code, array, at: code.load(array, at, index, span.item)


@_defines(operator.setitem, (Span, types.Integer, types.Any))
def _set(span: Any, index: Any, kind: Any) -> Definition:
    if not (isinstance(span, Span) and isinstance(index, types.Integer)):
        return None
    return types.none, lambda code, array, at, value: code.store(array, at, index, code.convert(value, kind, span.item))


@_defines(prefetch)
def _prefetch(span: Any, index: Any) -> Definition:
    def emit(code: Code, array: Any, at: Any) -> None:
        item = code.builder.gep(code.builder.extract_value(array, 0), [code.convert(at, index, types.int64)])
        address = code.builder.bitcast(item, cgutils.voidptr_t)
        code.call("llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.none, emit


@_defines(load_word)
def _load_word(span: Any, index: Any) -> Definition:
    return types.uint64, lambda code, array, at: code.load(array, at, index, types.uint64)


@_defines(load_vector)
def _load_vector(span: Any, index: Any, lanes: Any) -> Definition:
    kind = Vector(span.item, lanes.literal_value)
    return kind, lambda code, array, at, _: code.load(array, at, index, kind)


@_defines(load_like)
def _load_like(span: Any, index: Any, like: Any) -> Definition:
    return like, lambda code, array, at, _: code.load(array, at, index, like)


@_defines(store)
def _store(span: Any, index: Any, kind: Any) -> Definition:
    if isinstance(kind, types.BaseTuple) and not (isinstance(kind, types.UniTuple) and _item(kind[0]) == span.item):
        raise TypeError(f"can't store {kind} in {span}")
    return types.none, lambda code, array, at, value: code.store(array, at, index, value)


@_defines(load_lanes)
def _load_lanes(span: Any, starts_type: Any, like: Any) -> Definition:
    """Gather instructions are several times slower than plain loads and a transposition."""

    def emit(code: Code, array: Any, starts: Any, _: Any) -> Any:
        slots = []
        for slot in range(0, len(like), 4):
            quads = [code.builder.load(quad, align=1) for quad in code.quads(array, starts, slot)]
            slots += code.transpose([code.shuffle(quads[lane], list(range(8)), quads[lane + 4]) for lane in range(4)])
        return code.context.make_tuple(code.builder, like, slots[: len(like)])

    return like, emit


@_defines(store_lanes)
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


@_defines(lane_numbers)
def _lane_numbers(lanes: Any) -> Definition:
    count = lanes.literal_value
    return Vector(types.uint32, count), lambda code, _: ir.VectorType(_INT, count)(list(range(count)))


@_defines(has_repeats)
def _has_repeats(kind: Any) -> Definition:
    def emit(code: Code, vector: Any) -> Any:
        found = ir.VectorType(ir.IntType(1), kind.lanes)(None)
        for distance in range(1, kind.lanes // 2 + 1):
            rotated = code.shuffle(vector, [(lane + distance) % kind.lanes for lane in range(kind.lanes)])
            found = code.builder.or_(found, code.compare("==", kind, vector, rotated))
        return cgutils.is_true(code.builder, code.builder.bitcast(found, ir.IntType(kind.lanes)))

    return types.boolean, emit


@_defines(widen)
def _widen(kind: Any) -> Definition:
    wide = ir.VectorType(_WORD, kind.lanes)
    return Vector(types.int64, kind.lanes), lambda code, vector: code.builder.zext(vector, wide)


@_defines(every_fourth)
def _every_fourth(kind: Any, first: Any) -> Definition:
    lanes = list(range(first.literal_value, kind.lanes, 4))
    return Vector(kind.item, len(lanes)), lambda code, vector, _: code.shuffle(vector, lanes)


@_defines(broadcast)
def _broadcast(item: Any, lanes: Any) -> Definition:
    kind = Vector(_item(item), lanes.literal_value)
    return kind, lambda code, value, _: code.convert(value, item, kind)


@_defines(bitmask)
def _bitmask(kind: Any) -> Definition:
    bits = ir.IntType(kind.lanes)
    return types.uint64, lambda code, vector: code.builder.zext(code.builder.bitcast(vector, bits), _WORD)


@_defines(trailing_zeros)
def _trailing_zeros(kind: Any) -> Definition:
    return types.int64, lambda code, word: code.builder.cttz(code.convert(word, kind, types.uint64), cgutils.false_bit)


@_defines(store_bit_places)
def _store_bit_places(span: Any, index: Any, word_type: Any, base_type: Any) -> Definition:
    def at_once(code: Code, array: Any, at: Any, word: Any, base: Any) -> Any:
        every = ir.VectorType(ir.IntType(8), 64)(list(range(64)))
        chosen = code.builder.bitcast(word, ir.VectorType(ir.IntType(1), 64))
        packed = code.call("llvm.x86.avx512.mask.compress.v64i8", every.type, every, every, chosen)
        places = code.builder.zext(code.shuffle(packed, list(range(16))), ir.VectorType(_INT, 16))
        code.store(array, at, index, code.builder.add(places, code.convert(base, base_type, Vector(types.uint32, 16))))
        return code.call("llvm.x86.bmi.pdep.64", _WORD, _WORD(-1 << BIT_PLACES), word)

    def in_turn(code: Code, array: Any, at: Any, word: Any, base: Any) -> Any:
        builder = code.builder
        at, base = code.convert(at, index, types.int64), code.convert(base, base_type, types.uint32)
        for step in range(BIT_PLACES):
            place = builder.trunc(builder.cttz(word, cgutils.false_bit), _INT)
            code.store(array, builder.add(at, _WORD(step)), types.int64, builder.add(base, place))
            word = builder.and_(word, builder.sub(word, _WORD(1)))
        return word

    return word_type, at_once if {"+avx512vbmi2", "+bmi2"} <= set(processor()[1].split(",")) else in_turn


@_defines(count_ones)
def _count_ones(kind: Any) -> Definition:
    return types.int64, lambda code, word: code.builder.ctpop(code.convert(word, kind, types.uint64))


@_defines(wrap32)
def _wrap32(kind: Any) -> Definition:
    result = kind if isinstance(kind, Vector) else types.uint32
    return result, lambda code, value: code.convert(value, kind, result)


@_defines(float_bits)
def _float_bits(kind: Any) -> Definition:
    bits = ir.IntType(kind.bitwidth)
    return types.int64, lambda code, value: code.builder.zext(code.builder.bitcast(value, bits), _WORD)


@_defines(where)
def _where(condition: Any, left: Any, right: Any) -> Definition:
    kind = _common(left, right)

    def emit(code: Code, holds: Any, first: Any, second: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            pairs = zip(*(cgutils.unpack_tuple(code.builder, each) for each in (first, second)), strict=True)
            return code.context.make_tuple(code.builder, kind, [code.builder.select(holds, *pair) for pair in pairs])
        return code.builder.select(holds, code.convert(first, left, kind), code.convert(second, right, kind))

    return kind, emit


@_defines(total)
def _total(kind: Any) -> Definition:
    def emit(code: Code, vector: Any) -> Any:
        while vector.type.count > 1:
            half = vector.type.count // 2
            low = code.shuffle(vector, list(range(half)))
            high = code.shuffle(vector, list(range(half, 2 * half)))
            vector = code.builder.fadd(low, high)
        return code.builder.extract_element(vector, _INT(0))

    return kind.item, emit


@_defines(multiply_add)
def _multiply_add(kind: Any, second_type: Any, _: Any) -> Definition:
    def emit(code: Code, first: Any, second: Any, addend: Any) -> Any:
        name = f"llvm.fmuladd.v{kind.lanes}f{kind.item.bitwidth}"
        return code.call(name, first.type, first, code.convert(second, second_type, kind), addend)

    return kind, emit


def _define_float_function(function: Any, name: str) -> None:
    @_defines(function)
    def define(kind: Any) -> Definition:
        suffix = f"v{kind.lanes}" if isinstance(kind, Vector) else ""
        return kind, lambda code, value: code.call(f"llvm.{name}.{suffix}f{_item(kind).bitwidth}", value.type, value)


def _define_reinterpretation(function: Any, item: Any) -> None:
    @_defines(function)
    def define(kind: Any) -> Definition:
        result = Vector(item, kind.lanes) if isinstance(kind, Vector) else item
        return result, lambda code, value: code.builder.bitcast(value, code.context.get_value_type(result))


def _define_binary(function: Any, emit: Callable[..., Any], *, compares: bool = False) -> None:
    """`emit` takes the code, the operands' common type, and the operands converted to it."""
    is_operator = function.__module__ == "_operator"
    patterns = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)] if is_operator else []

    @_defines(function, *patterns)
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
