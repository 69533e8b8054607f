"""Numba types for arrays and vectors, and the means to emit LLVM code for operations on them."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from streamlearn.native.target import BOUNDS_CHECKED

Definition: TypeAlias = tuple[Any, Callable[..., Any]] | None
INT = ir.IntType(32)
WORD = ir.IntType(64)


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
            first = self.builder.insert_element(empty, self.convert(value, source, target.item), INT(0))
            return self.shuffle(first, [0] * target.lanes)
        return self.context.cast(self.builder, value, source, target)

    def shuffle(self, vector: Any, lanes: list[int], more: Any = None) -> Any:
        """A vector of the chosen lanes. Those of `more` are numbered after the first vector's."""
        return self.builder.shuffle_vector(vector, more or vector, ir.VectorType(INT, len(lanes))(lanes))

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
        places = (self.builder.add(self.builder.extract_value(starts, lane), WORD(slot)) for lane in range(8))
        return [self.address(span, place, types.int64, held) for place in places]

    def address(self, span: Any, at: Any, at_type: Any, held: Any) -> Any:
        """A pointer through which a value of LLVM type `held` is read or written at an index."""
        builder = self.builder
        at = self.convert(at, at_type, types.int64)
        data = builder.extract_value(span, 0)
        size = builder.extract_value(span, 1)
        if BOUNDS_CHECKED:
            items = self.context.get_abi_sizeof(held) // self.context.get_abi_sizeof(span.type.elements[0].pointee)
            past = builder.icmp_signed(">", at, builder.sub(size, WORD(items)))
            with builder.if_then(builder.or_(past, builder.icmp_signed("<", at, WORD(0))), likely=False):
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
        item = item_of(kind)
        if isinstance(item, types.Float):
            return self.builder.fcmp_ordered(symbol, first, second)
        compare = self.builder.icmp_signed if item.signed else self.builder.icmp_unsigned
        return compare(symbol, first, second)


def defines(function: Any, *patterns: tuple[Any, ...]) -> Callable[[Callable[..., Definition]], None]:
    """Attach a definition to a function or operator. `patterns` keep it apart from Numba's own overloads.

    A definition takes Numba types. It returns the result's type with a function that emits the code, or None where it
    doesn't apply.
    """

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


def item_of(kind: Any) -> Any:
    """The type of a vector's lanes, or a scalar's own."""
    return kind.item if isinstance(kind, Vector) else types.unliteral(kind)
