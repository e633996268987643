"""Further element-wise functions. `dtype` casts the result, not the operands."""

import jax.numpy as jnp

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.numpy._arguments import call_jax_numpy, cast_result, to_float_tensor, to_tensor
from jaxms.numpy._elementwise import (
    apply_binary,
    apply_trigonometric,
    apply_unary,
    divide,
    to_trigonometric_input,
)
from jaxms.typing import DTypeLike, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "copysign",
    "cosh",
    "deg2rad",
    "divmod",
    "exp2",
    "expm1",
    "fix",
    "float_power",
    "floor_divide",
    "fmod",
    "gcd",
    "heaviside",
    "hypot",
    "invert",
    "isfinite",
    "lcm",
    "less_equal",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "mod",
    "negative",
    "not_equal",
    "positive",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "signbit",
    "sinh",
    "tan",
    "true_divide",
    "trunc",
]  # fmt: skip


def tan(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the tangent."""
    return apply_trigonometric(F.tan, x, dtype)


def arcsin(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse sine."""
    return apply_trigonometric(F.asin, x, dtype)


def arccos(input: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse cosine."""
    return apply_trigonometric(F.acos, input, dtype)


def arctan(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse tangent."""
    return apply_trigonometric(F.atan, x, dtype)


def sinh(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the hyperbolic sine."""
    return apply_trigonometric(F.sinh, x, dtype)


def cosh(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return apply_trigonometric(F.cosh, x, dtype)


def arcsinh(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return apply_trigonometric(F.asinh, x, dtype)


def arccosh(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return apply_trigonometric(F.acosh, x, dtype)


def arctanh(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return apply_trigonometric(F.atanh, x, dtype)


def deg2rad(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return degrees as radians."""
    return apply_unary(F.deg2rad, x, dtype)


def rad2deg(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return radians as degrees."""
    return apply_unary(F.rad2deg, x, dtype)


def exp2(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return 2ˣ, in the dtype of x."""
    return cast_result(2 ** to_tensor(x), dtype)


def expm1(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return eˣ − 1."""
    return apply_unary(F.expm1, x, dtype)


def log1p(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return log(1 + x)."""
    return apply_unary(F.log1p, x, dtype)


def log2(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm to base 2."""
    return apply_unary(F.log2, x, dtype)


def log10(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm to base 10."""
    return apply_unary(F.log10, x, dtype)


def negative(a: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return −a."""
    return apply_unary(F.neg, a, dtype)


def rint(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the nearest integer, with ties to even."""
    return apply_unary(F.round, x, dtype)


def invert(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the complement of each bit."""
    return apply_unary(F.bitwise_not, x, dtype)


def isfinite(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether x is neither infinite nor NaN."""
    return apply_unary(F.isfinite, x, dtype)


def signbit(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return whether x is less than 0."""
    return apply_unary(F.signbit, x, dtype)


def logical_not(a: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logical NOT."""
    return apply_unary(F.logical_not, a, dtype)


def floor_divide(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 / x2, rounded toward negative infinity."""
    return apply_binary(F.floor_div, x1, x2, dtype)


def remainder(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the remainder of x1 / x2, with the sign of x2."""
    return apply_binary(F.floor_mod, x1, x2, dtype)


def fmod(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the remainder of x1 / x2, with the sign of x1."""
    return apply_binary(F.fmod, x1, x2, dtype)


def heaviside(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return 0 where x1 is negative, x2 where it is 0, and 1 where it is positive."""
    return apply_binary(F.heaviside, x1, x2, dtype)


def hypot(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return √(x1² + x2²)."""
    return apply_binary(F.hypot, x1, x2, dtype)


def logaddexp(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return log(exp(x1) + exp(x2))."""
    return apply_binary(F.logaddexp, x1, x2, dtype)


def logaddexp2(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return log₂(2^x1 + 2^x2)."""
    return apply_binary(F.logaddexp2, x1, x2, dtype)


def gcd(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the greatest common divisor."""
    return apply_binary(F.gcd, x1, x2, dtype)


def lcm(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the least common multiple."""
    return apply_binary(F.lcm, x1, x2, dtype)


def bitwise_and(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 & x2."""
    return apply_binary(F.bitwise_and, x1, x2, dtype)


def bitwise_or(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 | x2."""
    return apply_binary(F.bitwise_or, x1, x2, dtype)


def bitwise_xor(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 ^ x2."""
    return apply_binary(F.bitwise_xor, x1, x2, dtype)


def less_equal(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 <= x2."""
    return apply_binary(F.less_equal, x1, x2, dtype)


def not_equal(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 != x2."""
    return apply_binary(F.not_equal, x1, x2, dtype)


def logical_and(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logical AND."""
    return apply_binary(F.logical_and, x1, x2, dtype)


def logical_or(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logical OR."""
    return apply_binary(F.logical_or, x1, x2, dtype)


def logical_xor(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logical exclusive OR."""
    return apply_binary(F.logical_xor, x1, x2, dtype)


def cbrt(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the real cube root, in at least float32."""
    x = to_tensor(x)
    return cast_result(
        call_jax_numpy(jnp.cbrt, x.to(promote_dtypes(x.dtype, dtypes.float32))), dtype
    )


def ceil(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x rounded toward positive infinity, in at least float32."""
    x = to_tensor(x)
    return apply_unary(F.ceil, x.to(promote_dtypes(x.dtype, dtypes.float32)), dtype)


def trunc(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x rounded toward zero, as a float."""
    return apply_unary(F.trunc, to_float_tensor(x), dtype)


def fix(x: TensorData) -> Tensor:
    """Return x rounded toward zero, as a float."""
    return trunc(x)


def around(a: TensorData, decimals: int = 0) -> Tensor:
    """Round to `decimals` decimal digits, with ties to even."""
    return to_tensor(a).round(ArgumentValidator("around").check_int("decimals", decimals))


def positive(a: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return a copy."""
    return cast_result(to_tensor(a).copy(), dtype)


def reciprocal(x: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return 1/x in the dtype of x: integer results are rounded toward zero."""
    return cast_result(to_tensor(x).inv(), dtype)


def arctan2(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the angle of the point (x2, x1)."""
    return apply_binary(F.atan2, to_trigonometric_input(x1), to_trigonometric_input(x2), dtype)


def copysign(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return |x1| in the dtype of x1, negated where x2 is less than 0."""
    magnitude = to_tensor(x1).abs()
    return cast_result(ops.select(to_tensor(x2) < 0, -magnitude, magnitude), dtype)


def float_power(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return x1 to the power x2, in float32."""
    return apply_binary(F.pow, to_tensor(x1).float(), to_tensor(x2).float(), dtype)


def divmod(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> tuple[Tensor, Tensor]:
    """Return the results of `floor_divide` and `remainder`."""
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


bitwise_not = invert
mod = remainder
radians = deg2rad
round = around
true_divide = divide
