"""Element-wise functions of signs, fractions, tolerances and non-finite values.

Operands broadcast, and are promoted to a common dtype.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional import unary
from jaxms.functional._arithmetic import divide, multiply
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import promote, promote_to_float, to_floating_dtype

__all__ = [
    "approximate_equal", "copysign", "div_no_nan", "fmax", "fmin", "frac", "heaviside", "isclose",
    "isneginf", "isposinf", "mul_no_nan", "nan_to_num", "nextafter", "signbit", "trunc", "xdivy",
]  # fmt: skip


@operation("Trunc")
def trunc(x: Array) -> Array:
    """Round toward zero.

    Example:
        >>> F.trunc(jnp.array([-1.5, 1.5]))
        Array([-1.,  1.], dtype=float32)
    """
    return jnp.trunc(x)


@operation("Frac")
def frac(x: Array) -> Array:
    """Compute the fractional part, with the sign of `x`.

    Example:
        >>> F.frac(jnp.array([-1.25, 1.5]))
        Array([-0.25,  0.5 ], dtype=float32)
    """
    return x - jnp.trunc(x)


@operation("Signbit")
def signbit(x: Array) -> Array:
    """Test whether each element is less than 0, which −0 is not.

    Example:
        >>> F.signbit(jnp.array([-1.0, 0.0]))
        Array([ True, False], dtype=bool)
    """
    return x < 0


@operation("Copysign")
def copysign(x: Array, y: Operand) -> Array:
    """Compute |x| as a float, negated where `y` is less than 0.

    Example:
        >>> F.copysign(jnp.array([1, -2]), jnp.array([-1, 1]))
        Array([-1.,  2.], dtype=float32)
    """
    magnitude = unary.abs(to_floating_dtype(x))
    return jnp.where(y < 0, -magnitude, magnitude)


@operation("Heaviside")
def heaviside(x: Operand, values: Operand) -> Array:
    """Compute 0 where `x` is negative, `values` where it is 0, and 1 where it is positive.

    Example:
        >>> F.heaviside(jnp.array([-2.0, 0.0, 2.0]), 0.5)
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    x, values = promote(x, values)
    return jnp.where(x == 0, values, jnp.where(jnp.isnan(x), x, (x > 0).astype(x.dtype)))


@operation("NextAfter")
def nextafter(x: Operand, y: Operand) -> Array:
    """Compute the float that follows `x` in the direction of `y`.

    Example:
        >>> float(F.nextafter(jnp.float32(1), 2.0))
        1.0000001192092896
    """
    x, y = promote_to_float(x, y)
    value = jnp.nextafter(lax.stop_gradient(x), lax.stop_gradient(y))
    return _replace_value(jnp.broadcast_to(x, value.shape), value)


@jax.custom_jvp
def _replace_value(x: Array, value: Array) -> Array:
    """Return `value` with the derivatives of `x`. Arithmetic would flush subnormal values."""
    return value


_replace_value.defjvps(lambda dx, *_: dx, None)


@operation("NanToNum")
def nan_to_num(
    x: Array, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Replace NaN and infinities, by default with 0 and the extreme finite values.

    Example:
        >>> F.nan_to_num(jnp.array([jnp.nan, jnp.inf, 1.0]), posinf=9.0)
        Array([0., 9., 1.], dtype=float32)
    """
    return jnp.nan_to_num(x, nan=nan or 0.0, posinf=posinf, neginf=neginf)


@operation("IsPosInf")
def isposinf(x: Array) -> Array:
    """Test whether each element is +∞.

    Example:
        >>> F.isposinf(jnp.array([jnp.inf, -jnp.inf]))
        Array([ True, False], dtype=bool)
    """
    return jnp.isposinf(x)


@operation("IsNegInf")
def isneginf(x: Array) -> Array:
    """Test whether each element is −∞.

    Example:
        >>> F.isneginf(jnp.array([jnp.inf, -jnp.inf]))
        Array([False,  True], dtype=bool)
    """
    return jnp.isneginf(x)


@operation("IsClose")
def isclose(
    x: Operand, y: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Test whether |x − y| ≤ atol + rtol·|y|, for each element.

    Example:
        >>> F.isclose(jnp.array([1.0, 1.1]), 1.0)
        Array([ True, False], dtype=bool)
    """
    if rtol < 0 or atol < 0:
        raise ValueError(f"'rtol' and 'atol' must not be negative, but got {rtol} and {atol}.")
    x, y = promote(x, y)
    dtype = jnp.promote_types(x.dtype, jnp.float32 if validation.has_float_dtype(x) else float)
    return jnp.isclose(x.astype(dtype), y.astype(dtype), rtol, atol, equal_nan)


@operation("ApproximateEqual")
def approximate_equal(x: Operand, y: Operand, tolerance: float = 1e-5) -> Array:
    """Test whether |x − y| < tolerance, for each element.

    Example:
        >>> F.approximate_equal(jnp.array([1.0, 1.5]), 1.0, 0.5)
        Array([ True, False], dtype=bool)
    """
    return jnp.abs(jnp.subtract(*promote_to_float(x, y))) < tolerance


@operation("Fmax")
def fmax(x: Operand, y: Operand) -> Array:
    """Compute the larger operand, ignoring NaN. `x` receives the gradient of a tie.

    Example:
        >>> F.fmax(jnp.array([1.0, jnp.nan]), 0.0)
        Array([1., 0.], dtype=float32)
    """
    x, y = promote(x, y)
    return jnp.where((x >= y) | jnp.isnan(y), x, y)


@operation("Fmin")
def fmin(x: Operand, y: Operand) -> Array:
    """Compute the smaller operand, ignoring NaN. `x` receives the gradient of a tie.

    Example:
        >>> F.fmin(jnp.array([-1.0, jnp.nan]), 0.0)
        Array([-1.,  0.], dtype=float32)
    """
    x, y = promote(x, y)
    return jnp.where((x <= y) | jnp.isnan(y), x, y)


@operation("DivNoNan")
def div_no_nan(x: Operand, y: Operand) -> Array:
    """Compute x/y, or 0 where `y` is 0.

    Example:
        >>> F.div_no_nan(1.0, jnp.array([0.0, 2.0]))
        Array([0. , 0.5], dtype=float32)
    """
    x, y = promote(x, y)
    return jnp.where(y == 0, jnp.zeros_like(x), divide(x, jnp.where(y == 0, 1, y)))


@operation("MulNoNan")
def mul_no_nan(x: Operand, y: Operand) -> Array:
    """Compute x·y, or 0 where `y` is 0, even if `x` is not finite.

    Example:
        >>> F.mul_no_nan(jnp.inf, jnp.array([0.0, 2.0]))
        Array([ 0., inf], dtype=float32)
    """
    x, y = promote(x, y)
    return multiply(jnp.where((y == 0) & ~jnp.isfinite(x), jnp.zeros_like(x), x), y)


@operation("Xdivy")
def xdivy(x: Operand, y: Operand) -> Array:
    """Compute x/y, or 0 where `x` is 0.

    Example:
        >>> F.xdivy(jnp.array([0.0, 1.0]), jnp.array([0.0, 2.0]))
        Array([0. , 0.5], dtype=float32)
    """
    x, y = promote_to_float(x, y)
    return divide(x, jnp.where((x == 0) & ((y == 0) | jnp.isnan(y)), 1, y))
