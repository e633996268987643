"""Elementwise functions of integers and their bits."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import BinaryPrimitive, BroadcastingPrimitive, UnaryPrimitive
from jaxms.typing import Scalar

__all__ = [
    "BitwiseXor", "Gcd", "Invert", "Lcm", "LeftShift", "LogicalXor", "PopulationCount",
    "RightShift", "bitwise_left_shift", "bitwise_right_shift", "bitwise_xor", "gcd", "invert",
    "lcm", "logical_xor", "population_count",
]  # fmt: skip


def bitwise_xor(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input ^ other."""
    return apply_operation(F.bitwise_xor, input, other)


def invert(x: Tensor) -> Tensor:
    """Return the complement of each bit."""
    return apply_operation(F.bitwise_not, x)


def logical_xor(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the logical exclusive OR."""
    return apply_operation(F.logical_xor, input, other)


def bitwise_left_shift(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input << other."""
    return apply_operation(F.left_shift, input, other)


def bitwise_right_shift(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return input >> other, which keeps the sign."""
    return apply_operation(F.right_shift, input, other)


def population_count(input_x: Tensor) -> Tensor:
    """Return the number of set bits in each element, as uint8."""
    return apply_operation(F.population_count, input_x)


def gcd(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the greatest common divisor."""
    return apply_operation(F.gcd, input, other)


def lcm(input: Tensor | Scalar, other: Tensor | Scalar) -> Tensor:
    """Return the least common multiple."""
    return apply_operation(F.lcm, input, other)


class BitwiseXor(BinaryPrimitive, operation=F.bitwise_xor):
    """input ^ other."""


class Invert(UnaryPrimitive, operation=F.bitwise_not):
    """The complement of each bit."""


class LogicalXor(BinaryPrimitive, operation=F.logical_xor):
    """The logical exclusive OR."""


class LeftShift(BroadcastingPrimitive):
    """x1 << x2."""

    def __call__(self, x1: Tensor | Scalar, x2: Tensor | Scalar) -> Tensor:
        return apply_operation(F.left_shift, x1, x2)


class RightShift(BroadcastingPrimitive):
    """input_x >> input_y, which keeps the sign."""

    def __call__(self, input_x: Tensor | Scalar, input_y: Tensor | Scalar) -> Tensor:
        return apply_operation(F.right_shift, input_x, input_y)


class PopulationCount(UnaryPrimitive, operation=F.population_count):
    """The number of set bits in each element, as uint8."""


class Gcd(BinaryPrimitive, operation=F.gcd):
    """The greatest common divisor."""


class Lcm(BinaryPrimitive, operation=F.lcm):
    """The least common multiple."""
