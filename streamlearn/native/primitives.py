"""Processor operations that Python has no syntax for. Only kernels can call them; `lowering` generates their code.

A vector is a fixed number of lanes, which LLVM maps to whatever registers the processor has. Arithmetic, bitwise and
comparison operators work lane by lane, and a scalar operand stands for itself in every lane.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# Kernels are generic: one helper serves a scalar of any width, or a vector of them.
Scalar: TypeAlias = Any
Vector: TypeAlias = Any
Lanes: TypeAlias = Any
Array: TypeAlias = NDArray[Any]

BIT_PLACES = 12


class KernelOnlyError(RuntimeError):
    """A primitive was called from the interpreter."""


def prefetch(array: Array, at: Scalar) -> None:
    """Start fetching the item's cache line. Any index is safe."""
    raise KernelOnlyError


def load_word(text: Array, at: Scalar) -> Scalar:
    """Eight bytes as a little-endian unsigned integer."""
    raise KernelOnlyError


def load_vector(array: Array, at: Scalar, lanes: int) -> Vector:
    """Consecutive items. `lanes` is a constant."""
    raise KernelOnlyError


def load_like(array: Array, at: Scalar, like: Any) -> Any:
    """Consecutive items in the shape of `like`: a scalar, a vector, or a tuple of either."""
    raise KernelOnlyError


def store(array: Array, at: Scalar, value: Any) -> None:
    """Write a scalar, a vector or a tuple of either over consecutive items, bit for bit."""
    raise KernelOnlyError


def load_lanes(array: Array, starts: tuple[Scalar, ...], like: tuple[Vector, ...]) -> tuple[Vector, ...]:
    """Eight records as a vector for each of their slots, in the shape of `like`. A record is padded to whole fours."""
    raise KernelOnlyError


def store_lanes(array: Array, starts: tuple[Scalar, ...], slots: tuple[Vector, ...]) -> None:
    """The inverse of `load_lanes`. Where two records start at the same place, the earlier lane wins."""
    raise KernelOnlyError


def lane_numbers(lanes: int) -> Vector:
    """0, 1, 2, ... as uint32. `lanes` is a constant."""
    raise KernelOnlyError


def has_repeats(vector: Vector) -> Scalar:
    """Whether any two lanes are equal."""
    raise KernelOnlyError


def widen(vector: Vector) -> Vector:
    """Unsigned lanes as int64."""
    raise KernelOnlyError


def every_fourth(vector: Vector, first: int) -> Vector:
    """Lanes first, first + 4, ... `first` is a constant."""
    raise KernelOnlyError


def broadcast(value: Scalar, lanes: int) -> Vector:
    """The value in every lane. `lanes` is a constant."""
    raise KernelOnlyError


def bitmask(condition: Vector) -> Scalar:
    """An unsigned integer with a bit set for each lane in which the condition holds."""
    raise KernelOnlyError


def trailing_zeros(word: Scalar) -> Scalar:
    """The position of the lowest set bit, or 64."""
    raise KernelOnlyError


def store_bit_places(array: Array, at: Scalar, word: Scalar, base: Scalar) -> Scalar:
    """Write `base` plus the position of each of a word's first set bits, as uint32. Returns the bits that are left.

    It writes `BIT_PLACES` items, and may overwrite four more. That spares the branch of a loop over the bits.
    """
    raise KernelOnlyError


def count_ones(word: Scalar) -> Scalar:
    """The number of set bits."""
    raise KernelOnlyError


def wrap32(value: Lanes) -> Lanes:
    """The low 32 bits, unsigned. Numba widens scalar arithmetic to 64."""
    raise KernelOnlyError


def float_bits(value: Scalar) -> Scalar:
    """A float's bits, as a signed 64-bit integer. Those of a float32 are padded with zeros."""
    raise KernelOnlyError


def bits_of(value: Lanes) -> Lanes:
    """The bits of a float32 or of a vector of them, as uint32."""
    raise KernelOnlyError


def floats_of(bits: Lanes) -> Lanes:
    """The inverse of `bits_of`."""
    raise KernelOnlyError


def where(condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    """A choice that needs no branch. Between two tuples of one type, it chooses slot by slot."""
    raise KernelOnlyError


def maximum(first: Lanes, second: Lanes) -> Lanes:
    """The larger, in one instruction: `second` if either is NaN."""
    raise KernelOnlyError


def minimum(first: Lanes, second: Lanes) -> Lanes:
    """The smaller, in one instruction: `second` if either is NaN."""
    raise KernelOnlyError


def multiply_add(first: Vector, second: Lanes, addend: Vector) -> Vector:
    """first * second + addend. A processor that has an instruction for it rounds only once."""
    raise KernelOnlyError


def absolute(value: Lanes) -> Lanes:
    """The magnitude of a float."""
    raise KernelOnlyError


def sqrt(value: Lanes) -> Lanes:
    """The square root, correctly rounded."""
    raise KernelOnlyError


def total(vector: Vector) -> Scalar:
    """The sum of the lanes, added in the same order on every processor."""
    raise KernelOnlyError
