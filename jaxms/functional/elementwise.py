"""Element-wise arithmetic, comparisons and logic.

An `Operand` is an array or a Python scalar. Operands are broadcast to a common shape, which is the
shape of the result, and promoted to a common dtype by MindSpore's rules.
"""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._arithmetic import apply_additive, divide, make_opaque, multiply
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import (
    promote,
    promote_for_multiplication,
    to_accumulation_dtype,
    to_floating_dtype,
)

__all__ = [
    "add", "addn", "atan2", "bitwise_and", "bitwise_or", "clamp", "div", "equal", "floor_div",
    "floor_mod", "fmod", "greater", "greater_equal", "less", "less_equal", "logical_and",
    "logical_not", "logical_or", "maximum", "minimum", "mul", "not_equal", "pow", "real_div",
    "select", "sub",
]  # fmt: skip


@operation("Add", layout=Layout.ANY)
def add(x: Operand, y: Operand) -> Array:
    """Compute x + y element-wise, with broadcasting.

    Example:
        >>> F.add(jnp.array([1, 2]), 0.5)
        Array([1.5, 2.5], dtype=float32)
    """
    return apply_additive(jnp.add, *promote(x, y))


@operation("Sub", layout=Layout.ANY)
def sub(x: Operand, y: Operand) -> Array:
    """Compute x − y element-wise, with broadcasting.

    Example:
        >>> F.sub(jnp.array([5, 7]), 2)
        Array([3, 5], dtype=int32)
    """
    return apply_additive(jnp.subtract, *promote(x, y))


@operation("Mul", layout=Layout.ANY)
def mul(x: Operand, y: Operand) -> Array:
    """Compute x·y element-wise, with broadcasting.

    Example:
        >>> F.mul(jnp.array([2, 3]), jnp.array([4, 5]))
        Array([ 8, 15], dtype=int32)
    """
    return multiply(*promote_for_multiplication(x, y))


@operation("RealDiv", layout=Layout.ANY)
def real_div(x: Operand, y: Operand) -> Array:
    """Compute x/y element-wise in the operands' dtype. Integer quotients round toward zero.

    Example:
        >>> F.real_div(jnp.array([7, -7]), 2)
        Array([ 3, -3], dtype=int32)
    """
    return divide(*promote(x, y))


@operation("Div", layout=Layout.ANY)
def div(x: Operand, y: Operand, *, rounding_mode: str | None = None) -> Array:
    """Compute x/y element-wise, with broadcasting.

    Args:
        x: The dividend.
        y: The divisor.
        rounding_mode: None for true division, "floor" to round toward −∞, or "trunc" toward zero.

    Returns:
        The quotient. True division of integers returns float32.

    Example:
        >>> F.div(jnp.array([7, -7]), 2)
        Array([ 3.5, -3.5], dtype=float32)
        >>> F.div(jnp.array([7, -7]), 2, rounding_mode="floor")
        Array([ 3, -4], dtype=int32)
    """
    validation.check_one_of((None, "floor", "trunc"), rounding_mode=rounding_mode)
    if rounding_mode == "floor":
        return floor_div(x, y)
    if rounding_mode == "trunc":
        return jnp.trunc(real_div(x, y))
    return divide(*map(to_floating_dtype, promote_for_multiplication(x, y)))


def _promote_numbers(x: Operand, y: Operand) -> list[Array]:
    operands = promote(x, y)
    if operands[0].dtype == bool:
        raise TypeError("at most one operand may have the dtype bool.")
    return operands


def _floor_exact_quotient(x: Array, y: Array) -> Array:
    """Compute ⌊x/y⌋ in float32, where 1/0.1 rounds up to 10 although the exact quotient is less."""
    quotient = divide(x, y)
    floor = jnp.floor(quotient)
    # The remainder is exact, so this is near ±1 if the rounding crossed an integer, else near 0.
    error = (quotient - floor) - divide(jnp.mod(x, y), y)
    needs_correction = (jnp.abs(error) > 0.5) & (jnp.abs(quotient) < 2.0**24)
    return jnp.where(needs_correction, floor + jnp.sign(error), floor)


@operation("FloorDiv")
def floor_div(x: Operand, y: Operand) -> Array:
    """Compute x/y rounded toward −∞, element-wise with broadcasting.

    An integer division by 0 gives 0 or the extreme value with the sign of `x`.

    Example:
        >>> F.floor_div(jnp.array([7, -7]), 2)
        Array([ 3, -4], dtype=int32)
    """
    x, y = _promote_numbers(x, y)
    if not validation.has_float_dtype(x):
        limits = jnp.iinfo(x.dtype)
        saturated = jnp.where(
            x > 0,
            jnp.asarray(limits.max, x.dtype),
            jnp.where(x < 0, jnp.asarray(limits.min, x.dtype), x),
        )
        return jnp.where(y == 0, saturated, x // y)
    if x.dtype.itemsize == 8:
        return jnp.floor(divide(x, y))
    operands = (to_accumulation_dtype(lax.stop_gradient(operand)) for operand in (x, y))
    return _floor_exact_quotient(*operands).astype(x.dtype)


@operation("FloorMod")
def floor_mod(x: Operand, y: Operand) -> Array:
    """Compute the remainder of x/y with the sign of `y`, element-wise with broadcasting.

    Example:
        >>> F.floor_mod(jnp.array([7, -7]), 3)
        Array([1, 2], dtype=int32)
    """
    return jnp.mod(*_promote_numbers(x, y))


@operation("Pow", layout=Layout.ANY)
def pow(x: Operand, y: Operand) -> Array:
    """Compute xʸ element-wise, with broadcasting. Integer results round toward zero.

    Example:
        >>> F.pow(jnp.array([2.0, 3.0]), 3)
        Array([ 8., 27.], dtype=float32)
    """
    x, y = promote(x, y)
    if not jnp.issubdtype(x.dtype, jnp.signedinteger):
        return jnp.power(make_opaque(x), make_opaque(y))
    powers = jnp.power(x, jnp.abs(y))
    return jnp.where((y < 0) & (jnp.abs(x) != 1), 0, powers)


@operation("Maximum", layout=Layout.ANY)
def maximum(x: Operand, y: Operand) -> Array:
    """Compute max(x, y) element-wise. Equal operands each receive half of the gradient.

    Example:
        >>> F.maximum(jnp.array([1, 5]), 3)
        Array([3, 5], dtype=int32)
    """
    return jnp.maximum(*promote(x, y))


@operation("Minimum", layout=Layout.ANY)
def minimum(x: Operand, y: Operand) -> Array:
    """Compute min(x, y) element-wise. Equal operands each receive half of the gradient.

    Example:
        >>> F.minimum(jnp.array([1, 5]), 3)
        Array([1, 3], dtype=int32)
    """
    return jnp.minimum(*promote(x, y))


@operation("Clamp", layout=Layout.ANY)
def clamp(x: Array, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Clip `x` to [min, max] element-wise. The derivative for `x` is 1 at the bounds.

    Args:
        x: The input, of any shape.
        min: The lower bound, or None for no lower bound.
        max: The upper bound, or None for no upper bound. At least one bound is required.

    Returns:
        An array with the broadcast shape of `x` and the bounds.

    Example:
        >>> F.clamp(jnp.array([-2.0, 0.5, 2.0]), 0.0, 1.0)
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    if min is None and max is None:
        raise ValueError("at least one of 'min' and 'max' must be given.")
    if min is not None:
        x = select(x < min, min, x)
    return x if max is None else select(x > max, max, x)


@operation("Select")
def select(condition: Array, x: Operand, y: Operand) -> Array:
    """Select `x` where the boolean `condition` is true and `y` elsewhere, with broadcasting.

    Example:
        >>> F.select(jnp.array([True, False]), jnp.array([1, 2]), -1)
        Array([ 1, -1], dtype=int32)
    """
    if condition.dtype != jnp.bool_:
        raise TypeError(f"'condition' must be boolean, but got {condition.dtype}.")
    x, y = promote(x, y)
    return jnp.where(condition, x, y)


@operation("Mod")
def fmod(x: Operand, y: Operand) -> Array:
    """Compute the remainder of x/y with the sign of `x`, element-wise with broadcasting.

    Example:
        >>> F.fmod(jnp.array([7, -7]), 3)
        Array([ 1, -1], dtype=int32)
    """
    return jnp.fmod(*_promote_numbers(x, y))


@operation("Atan2")
def atan2(y: Operand, x: Operand) -> Array:
    """Compute the angle of the point (x, y) in [−π, π], element-wise with broadcasting.

    Example:
        >>> F.atan2(1.0, jnp.array([1.0, -1.0]))
        Array([0.7854, 2.3562], dtype=float32)
    """
    return jnp.arctan2(*map(to_floating_dtype, promote(y, x)))


@operation("AddN", layout=Layout.ANY)
def addn(tensors: Sequence[Array]) -> Array:
    """Sum a non-empty sequence of arrays of the same shape and dtype, element-wise.

    Example:
        >>> F.addn([jnp.array([1, 2]), jnp.array([3, 4]), jnp.array([5, 6])])
        Array([ 9, 12], dtype=int32)
    """
    validation.check_concatenable(tensors)
    validation.check_shape(tensors[0].shape, **{f"tensors[{i}]": x for i, x in enumerate(tensors)})
    return functools.reduce(functools.partial(apply_additive, jnp.add), tensors)


@operation("Equal")
def equal(x: Operand, y: Operand) -> Array:
    """Test x == y element-wise, with broadcasting.

    Example:
        >>> F.equal(jnp.array([1, 2, 3]), 2)
        Array([False,  True, False], dtype=bool)
    """
    return jnp.equal(*promote(x, y))


@operation("NotEqual")
def not_equal(x: Operand, y: Operand) -> Array:
    """Test x != y element-wise, with broadcasting.

    Example:
        >>> F.not_equal(jnp.array([1, 2, 3]), 2)
        Array([ True, False,  True], dtype=bool)
    """
    return jnp.not_equal(*promote(x, y))


@operation("Less")
def less(x: Operand, y: Operand) -> Array:
    """Test x < y element-wise, with broadcasting.

    Example:
        >>> F.less(jnp.array([1, 2, 3]), 2)
        Array([ True, False, False], dtype=bool)
    """
    return jnp.less(*promote(x, y))


@operation("LessEqual")
def less_equal(x: Operand, y: Operand) -> Array:
    """Test x <= y element-wise, with broadcasting.

    Example:
        >>> F.less_equal(jnp.array([1, 2, 3]), 2)
        Array([ True,  True, False], dtype=bool)
    """
    return jnp.less_equal(*promote(x, y))


@operation("Greater")
def greater(x: Operand, y: Operand) -> Array:
    """Test x > y element-wise, with broadcasting.

    Example:
        >>> F.greater(jnp.array([1, 2, 3]), 2)
        Array([False, False,  True], dtype=bool)
    """
    return jnp.greater(*promote(x, y))


@operation("GreaterEqual")
def greater_equal(x: Operand, y: Operand) -> Array:
    """Test x >= y element-wise, with broadcasting.

    Example:
        >>> F.greater_equal(jnp.array([1, 2, 3]), 2)
        Array([False,  True,  True], dtype=bool)
    """
    return jnp.greater_equal(*promote(x, y))


@operation("LogicalNot")
def logical_not(x: Array) -> Array:
    """Compute the logical NOT of `x` element-wise.

    Example:
        >>> F.logical_not(jnp.array([True, False]))
        Array([False,  True], dtype=bool)
    """
    return jnp.logical_not(x)


@operation("LogicalAnd")
def logical_and(x: Operand, y: Operand) -> Array:
    """Compute the logical AND of `x` and `y` element-wise, with broadcasting.

    Example:
        >>> F.logical_and(jnp.array([True, False]), True)
        Array([ True, False], dtype=bool)
    """
    return jnp.logical_and(*promote(x, y))


@operation("LogicalOr")
def logical_or(x: Operand, y: Operand) -> Array:
    """Compute the logical OR of `x` and `y` element-wise, with broadcasting.

    Example:
        >>> F.logical_or(jnp.array([True, False]), True)
        Array([ True,  True], dtype=bool)
    """
    return jnp.logical_or(*promote(x, y))


@operation("BitwiseAnd")
def bitwise_and(x: Operand, y: Operand) -> Array:
    """Compute x & y element-wise, with broadcasting.

    Example:
        >>> F.bitwise_and(jnp.array([0b1100]), 0b1010)
        Array([8], dtype=int32)
    """
    return jnp.bitwise_and(*promote(x, y))


@operation("BitwiseOr")
def bitwise_or(x: Operand, y: Operand) -> Array:
    """Compute x | y element-wise, with broadcasting.

    Example:
        >>> F.bitwise_or(jnp.array([0b1100]), 0b1010)
        Array([14], dtype=int32)
    """
    return jnp.bitwise_or(*promote(x, y))
