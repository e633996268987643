"""Element-wise combinations of sums and products, with broadcasting."""

import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import promote
from jaxms.functional.elementwise import add, mul, real_div, sub

__all__ = [
    "addcdiv", "addcmul", "lerp", "squared_difference",
]  # fmt: skip


def _add_scaled(x: Array, term: Array, factor: Operand) -> Array:
    x, term = promote(x, term)
    return add(x, mul(term, jnp.asarray(factor).astype(term.dtype)))


@operation("Addcmul")
def addcmul(x: Array, a: Array, b: Array, value: Operand = 1) -> Array:
    """Compute x + value·a·b.

    Example:
        >>> F.addcmul(jnp.array([1.0]), jnp.array([2.0]), jnp.array([4.0]), 0.5)
        Array([5.], dtype=float32)
    """
    return _add_scaled(x, mul(a, b), value)


@operation("Addcdiv")
def addcdiv(x: Array, a: Array, b: Array, value: Operand = 1) -> Array:
    """Compute x + value·a/b.

    Example:
        >>> F.addcdiv(jnp.array([1.0]), jnp.array([2.0]), jnp.array([4.0]), 0.5)
        Array([1.25], dtype=float32)
    """
    x, a, b = promote(x, a, b)
    return add(x, real_div(mul(a, jnp.asarray(value).astype(a.dtype)), b))


@operation("Lerp")
def lerp(start: Array, end: Array, weight: Operand) -> Array:
    """Compute start + weight·(end − start).

    Example:
        >>> F.lerp(jnp.array([0.0, 4.0]), jnp.array([8.0, 8.0]), 0.25)
        Array([2., 5.], dtype=float32)
    """
    validation.check_float_dtype(start=start, end=end)
    return _add_scaled(start, sub(end, start), weight)


@operation("SquaredDifference")
def squared_difference(x: Operand, y: Operand) -> Array:
    """Compute |x − y|².

    Example:
        >>> F.squared_difference(jnp.array([1, 5]), 2)
        Array([1, 9], dtype=int32)
    """
    difference = sub(x, y)
    return mul(difference.conj(), difference)
