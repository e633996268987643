"""Hyperbolic, exponential and logarithmic element-wise functions.

Operands broadcast, and integers and booleans are computed in float32.
"""

import math

import jax.numpy as jnp
from jax import Array
from jax.scipy import special

from jaxms.functional import elementwise
from jaxms.functional._arithmetic import divide
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import promote_to_float, to_accumulation_dtype, to_floating_dtype

__all__ = [
    "acosh",
    "asinh",
    "atanh",
    "cosh",
    "deg2rad",
    "exp2",
    "float_power",
    "hypot",
    "ldexp",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "logit",
    "rad2deg",
    "sinc",
    "sinh",
    "xlogy",
]  # fmt: skip


@operation("Cosh")
def cosh(x: Array) -> Array:
    """Compute the hyperbolic cosine.

    Example:
        >>> F.cosh(jnp.array([0.0, 1.0]))
        Array([1.    , 1.5431], dtype=float32)
    """
    return jnp.cosh(to_floating_dtype(x))


@operation("Sinh")
def sinh(x: Array) -> Array:
    """Compute the hyperbolic sine.

    Example:
        >>> F.sinh(jnp.array([0.0, 1.0]))
        Array([0.    , 1.1752], dtype=float32)
    """
    return jnp.sinh(to_floating_dtype(x))


@operation("Acosh")
def acosh(x: Array) -> Array:
    """Compute the inverse hyperbolic cosine.

    Example:
        >>> F.acosh(jnp.array([1.0, 2.0]))
        Array([0.   , 1.317], dtype=float32)
    """
    return jnp.arccosh(to_floating_dtype(x))


@operation("Asinh")
def asinh(x: Array) -> Array:
    """Compute the inverse hyperbolic sine.

    Example:
        >>> F.asinh(jnp.array([0.0, 1.0]))
        Array([0.    , 0.8814], dtype=float32)
    """
    return jnp.arcsinh(to_floating_dtype(x))


@operation("Atanh")
def atanh(x: Array) -> Array:
    """Compute the inverse hyperbolic tangent.

    Example:
        >>> F.atanh(jnp.array([0.0, 0.5]))
        Array([0.    , 0.5493], dtype=float32)
    """
    return jnp.arctanh(to_floating_dtype(x))


@operation("Sinc")
def sinc(x: Array) -> Array:
    """Compute sin(πx)/(πx), which is 1 at 0.

    Example:
        >>> F.sinc(jnp.array([0.0, 0.5]))
        Array([1.    , 0.6366], dtype=float32)
    """
    x = to_floating_dtype(x)
    return jnp.sinc(to_accumulation_dtype(x)).astype(x.dtype)


@operation("Exp2")
def exp2(x: Array) -> Array:
    """Compute 2ˣ.

    Example:
        >>> F.exp2(jnp.array([3, -1]))
        Array([8. , 0.5], dtype=float32)
    """
    return elementwise.pow(2.0, to_floating_dtype(x))


def _compute_logarithm(x: Array, base: int) -> Array:
    x = to_floating_dtype(x)
    return divide(jnp.log(to_accumulation_dtype(x)), math.log(base)).astype(x.dtype)


@operation("Log2")
def log2(x: Array) -> Array:
    """Compute the logarithm to base 2.

    Example:
        >>> F.log2(jnp.array([1, 8]))
        Array([0., 3.], dtype=float32)
    """
    return _compute_logarithm(x, 2)


@operation("Log10")
def log10(x: Array) -> Array:
    """Compute the logarithm to base 10.

    Example:
        >>> F.log10(jnp.array([1, 100]))
        Array([0., 2.], dtype=float32)
    """
    return _compute_logarithm(x, 10)


@operation("Logit")
def logit(x: Array, eps: float | None = None) -> Array:
    """Compute log(x/(1 − x)), after clipping to [eps, 1 − eps] if `eps` is not negative.

    Example:
        >>> F.logit(jnp.array([0.0, 0.5]), 0.1)
        Array([-2.1972,  0.    ], dtype=float32)
    """
    x = to_floating_dtype(x)
    y = to_accumulation_dtype(x)
    if eps is not None and eps >= 0:
        y = jnp.where(y < eps, eps, jnp.where(y > 1 - eps, 1 - eps, y))
    return special.logit(y).astype(x.dtype)


@operation("LogAddExp")
def logaddexp(x: Operand, y: Operand) -> Array:
    """Compute log(exp(x) + exp(y)), without overflow.

    Example:
        >>> F.logaddexp(jnp.array([0.0, 1000.0]), 0.0)
        Array([   0.6931, 1000.    ], dtype=float32)
    """
    return jnp.logaddexp(*promote_to_float(x, y))


@operation("LogAddExp2")
def logaddexp2(x: Operand, y: Operand) -> Array:
    """Compute log₂(2^x + 2^y), without overflow.

    Example:
        >>> F.logaddexp2(jnp.array([0.0, 1000.0]), 0.0)
        Array([   1., 1000.], dtype=float32)
    """
    return jnp.logaddexp2(*promote_to_float(x, y))


@operation("Xlogy")
def xlogy(x: Operand, y: Operand) -> Array:
    """Compute x·log(y), which is 0 where `x` is 0 and `y` is not NaN.

    Example:
        >>> F.xlogy(jnp.array([0.0, 2.0]), jnp.array([0.0, 2.0]))
        Array([0.    , 1.3863], dtype=float32)
    """
    x, y = promote_to_float(x, y)
    return x * jnp.log(jnp.where((x == 0) & ((y <= 0) | jnp.isinf(y)), 1, y))


@operation("Hypot")
def hypot(x: Operand, y: Operand) -> Array:
    """Compute √(x² + y²), without overflow.

    Example:
        >>> F.hypot(jnp.array([3.0, 0.0]), 4.0)
        Array([5., 4.], dtype=float32)
    """
    return jnp.hypot(*promote_to_float(x, y))


@operation("Ldexp")
def ldexp(x: Operand, exponent: Operand) -> Array:
    """Compute x·2^exponent.

    Example:
        >>> F.ldexp(jnp.array([1.0, 3.0]), jnp.array([2, -1]))
        Array([4. , 1.5], dtype=float32)
    """
    return elementwise.mul(x, elementwise.pow(2.0, exponent))


@operation("FloatPower", needs_x64=True, autocast=False)
def float_power(x: Operand, y: Operand) -> Array:
    """Compute `x` to the power `y`, in float64 or complex128.

    Example:
        >>> F.float_power(jnp.array([2, 4]), -1)
        Array([0.5 , 0.25], dtype=float32)
    """
    dtype = jnp.result_type(complex if jnp.iscomplexobj(x) or jnp.iscomplexobj(y) else float)
    return elementwise.pow(jnp.asarray(x, dtype), jnp.asarray(y, dtype))


@operation("Deg2Rad")
def deg2rad(x: Array) -> Array:
    """Convert degrees to radians.

    Example:
        >>> F.deg2rad(jnp.array([180.0]))
        Array([3.1416], dtype=float32)
    """
    return jnp.deg2rad(to_floating_dtype(x))


@operation("Rad2Deg")
def rad2deg(x: Array) -> Array:
    """Convert radians to degrees.

    Example:
        >>> F.rad2deg(jnp.array([jnp.pi]))
        Array([180.], dtype=float32)
    """
    return jnp.rad2deg(to_floating_dtype(x))
