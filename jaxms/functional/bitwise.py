"""Element-wise functions of integers and their bits, with broadcasting."""

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import promote

__all__ = [
    "bitwise_not", "bitwise_xor", "gcd", "lcm", "left_shift", "logical_xor", "population_count",
    "right_shift",
]  # fmt: skip


def _promote_integers(x: Operand, y: Operand) -> list[Array]:
    x, y = promote(x, y)
    validation.check_integer_dtype(x=x)
    return [x, y]


@operation("BitwiseXor")
def bitwise_xor(x: Operand, y: Operand) -> Array:
    """Compute x ^ y.

    Example:
        >>> F.bitwise_xor(jnp.array([0b1100]), 0b1010)
        Array([6], dtype=int32)
    """
    return jnp.bitwise_xor(*promote(x, y))


@operation("Invert")
def bitwise_not(x: Array) -> Array:
    """Compute the complement of each bit.

    Example:
        >>> F.bitwise_not(jnp.array([0, 5]))
        Array([-1, -6], dtype=int32)
    """
    return jnp.invert(x)


@operation("LogicalXor")
def logical_xor(x: Operand, y: Operand) -> Array:
    """Compute the logical exclusive OR.

    Example:
        >>> F.logical_xor(jnp.array([True, False]), True)
        Array([False,  True], dtype=bool)
    """
    return jnp.logical_xor(*promote(x, y))


@operation("LeftShift")
def left_shift(x: Operand, y: Operand) -> Array:
    """Compute x << y.

    Example:
        >>> F.left_shift(jnp.array([1, 3]), 2)
        Array([ 4, 12], dtype=int32)
    """
    return jnp.left_shift(*_promote_integers(x, y))


@operation("RightShift")
def right_shift(x: Operand, y: Operand) -> Array:
    """Compute x >> y, which keeps the sign.

    Example:
        >>> F.right_shift(jnp.array([8, -8]), 2)
        Array([ 2, -2], dtype=int32)
    """
    return jnp.right_shift(*_promote_integers(x, y))


@operation("PopulationCount")
def population_count(x: Array) -> Array:
    """Compute the number of set bits in each element, as uint8.

    Example:
        >>> F.population_count(jnp.array([7, -1]))
        Array([ 3, 32], dtype=uint8)
    """
    validation.check_integer_dtype(x=x)
    return lax.population_count(x).astype(jnp.uint8)


@operation("Gcd")
def gcd(x: Operand, y: Operand) -> Array:
    """Compute the greatest common divisor.

    Example:
        >>> F.gcd(jnp.array([12, 7]), 18)
        Array([6, 1], dtype=int32)
    """
    return jnp.gcd(*_promote_integers(x, y))


@operation("Lcm")
def lcm(x: Operand, y: Operand) -> Array:
    """Compute the least common multiple.

    Example:
        >>> F.lcm(jnp.array([4, 7]), 6)
        Array([12, 42], dtype=int32)
    """
    return jnp.lcm(*_promote_integers(x, y))
