"""Element-wise functions of one array.

`x` has any shape, and the result has the same shape. Functions with fractional results compute
integer and boolean inputs in float32.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._arithmetic import divide, make_opaque, multiply
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype, to_floating_dtype

__all__ = [
    "abs", "acos", "asin", "atan", "ceil", "conj", "cos", "erf", "exp", "expm1", "floor",
    "isfinite", "isinf", "isnan", "log", "log1p", "neg", "reciprocal", "round", "rsqrt", "sign",
    "sin", "sqrt", "square", "tan",
]  # fmt: skip


@operation("Neg", layout=Layout.ANY)
def neg(x: Array) -> Array:
    """Compute −x element-wise.

    Example:
        >>> F.neg(jnp.array([1, -2]))
        Array([-1,  2], dtype=int32)
    """
    return -x


@operation("Abs", layout=Layout.ANY)
def abs(x: Array) -> Array:
    """Compute |x| element-wise. The derivative at 0 is 0.

    Example:
        >>> F.abs(jnp.array([-1.5, 2.0]))
        Array([1.5, 2. ], dtype=float32)
    """
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.abs(x)
    return jnp.where(x == 0, 0, jnp.abs(x))


@operation("Square", layout=Layout.ANY)
def square(x: Array) -> Array:
    """Compute x² element-wise.

    Example:
        >>> F.square(jnp.array([-3, 4]))
        Array([ 9, 16], dtype=int32)
    """
    return multiply(x, x)


@operation("Sqrt", layout=Layout.ANY)
def sqrt(x: Array) -> Array:
    """Compute √x element-wise.

    Example:
        >>> F.sqrt(jnp.array([2, 9]))
        Array([1.4142, 3.    ], dtype=float32)
    """
    return jnp.sqrt(make_opaque(to_floating_dtype(x)))


@operation("Rsqrt")
def rsqrt(x: Array) -> Array:
    """Compute 1/√x element-wise.

    Example:
        >>> F.rsqrt(jnp.array([4.0, 16.0]))
        Array([0.5 , 0.25], dtype=float32)
    """
    return lax.rsqrt(make_opaque(to_floating_dtype(x)))


@operation("Reciprocal")
def reciprocal(x: Array) -> Array:
    """Compute 1/x element-wise.

    Example:
        >>> F.reciprocal(jnp.array([2, -4]))
        Array([ 0.5 , -0.25], dtype=float32)
    """
    x = to_floating_dtype(x)
    return divide(jnp.ones_like(x), x)


@operation("Exp", layout=Layout.ANY)
def exp(x: Array) -> Array:
    """Compute eˣ element-wise.

    Example:
        >>> F.exp(jnp.array([0.0, 1.0]))
        Array([1.    , 2.7183], dtype=float32)
    """
    return jnp.exp(to_floating_dtype(x))


@operation("Log")
def log(x: Array) -> Array:
    """Compute the natural logarithm of `x` element-wise.

    Example:
        >>> F.log(jnp.array([1.0, 2.0]))
        Array([0.    , 0.6931], dtype=float32)
    """
    return jnp.log(make_opaque(to_floating_dtype(x)))


@operation("Sin")
def sin(x: Array) -> Array:
    """Compute the sine of `x`, in radians, element-wise.

    Example:
        >>> F.sin(jnp.array([0.0, jnp.pi / 6]))
        Array([0. , 0.5], dtype=float32)
    """
    return jnp.sin(to_floating_dtype(x))


@operation("Cos")
def cos(x: Array) -> Array:
    """Compute the cosine of `x`, in radians, element-wise.

    Example:
        >>> F.cos(jnp.array([0.0, jnp.pi / 3]))
        Array([1. , 0.5], dtype=float32)
    """
    return jnp.cos(to_floating_dtype(x))


@operation("Floor")
def floor(x: Array) -> Array:
    """Round `x` toward −∞ element-wise.

    Example:
        >>> F.floor(jnp.array([-1.5, 1.5]))
        Array([-2.,  1.], dtype=float32)
    """
    return jnp.floor(x)


@operation("IsFinite")
def isfinite(x: Array) -> Array:
    """Test element-wise whether `x` is neither infinite nor NaN.

    Example:
        >>> F.isfinite(jnp.array([1.0, jnp.inf, jnp.nan]))
        Array([ True, False, False], dtype=bool)
    """
    return jnp.isfinite(x)


@operation("Tan")
def tan(x: Array) -> Array:
    """Compute the tangent of `x`, in radians, element-wise.

    Example:
        >>> F.tan(jnp.array([0.0, jnp.pi / 4]))
        Array([0., 1.], dtype=float32)
    """
    return jnp.tan(to_floating_dtype(x))


@operation("Asin")
def asin(x: Array) -> Array:
    """Compute the inverse sine of `x` element-wise, in [−π/2, π/2].

    Example:
        >>> F.asin(jnp.array([0.0, 1.0]))
        Array([0.    , 1.5708], dtype=float32)
    """
    return jnp.arcsin(to_floating_dtype(x))


@operation("ACos")
def acos(x: Array) -> Array:
    """Compute the inverse cosine of `x` element-wise, in [0, π].

    Example:
        >>> F.acos(jnp.array([1.0, -1.0]))
        Array([0.    , 3.1416], dtype=float32)
    """
    return jnp.arccos(to_floating_dtype(x))


@operation("Atan")
def atan(x: Array) -> Array:
    """Compute the inverse tangent of `x` element-wise, in [−π/2, π/2].

    Example:
        >>> F.atan(jnp.array([0.0, 1.0]))
        Array([0.    , 0.7854], dtype=float32)
    """
    return jnp.arctan(to_floating_dtype(x))


@operation("Erf")
def erf(x: Array) -> Array:
    """Compute the error function of `x` element-wise.

    Example:
        >>> F.erf(jnp.array([0.0, 1.0]))
        Array([0.    , 0.8427], dtype=float32)
    """
    return lax.erf(to_floating_dtype(x))


@operation("Expm1")
def expm1(x: Array) -> Array:
    """Compute eˣ − 1 element-wise, accurately near 0.

    Example:
        >>> F.expm1(jnp.array([0.0, 1.0]))
        Array([0.    , 1.7183], dtype=float32)
    """
    return jnp.expm1(to_floating_dtype(x))


@operation("Log1p")
def log1p(x: Array) -> Array:
    """Compute log(1 + x) element-wise, accurately near 0.

    Example:
        >>> F.log1p(jnp.array([0.0, 1.0]))
        Array([0.    , 0.6931], dtype=float32)
    """
    return jnp.log1p(to_floating_dtype(x))


@operation("Ceil")
def ceil(x: Array) -> Array:
    """Round `x` toward +∞ element-wise.

    Example:
        >>> F.ceil(jnp.array([-1.5, 1.5]))
        Array([-1.,  2.], dtype=float32)
    """
    return jnp.ceil(x)


@operation("Sign")
def sign(x: Array) -> Array:
    """Compute the sign of `x` element-wise: −1, 0 or 1. That of NaN is 0, except in float64.

    Example:
        >>> F.sign(jnp.array([-3, 0, 2]))
        Array([-1,  0,  1], dtype=int32)
    """
    if x.dtype == bool:
        return x
    return jnp.sign(x) if x.dtype.itemsize >= 8 else jnp.where(jnp.isnan(x), 0, jnp.sign(x))


@operation("IsNan")
def isnan(x: Array) -> Array:
    """Test element-wise whether `x` is NaN.

    Example:
        >>> F.isnan(jnp.array([1.0, jnp.inf, jnp.nan]))
        Array([False, False,  True], dtype=bool)
    """
    return jnp.isnan(x)


@operation("IsInf")
def isinf(x: Array) -> Array:
    """Test element-wise whether `x` is infinite.

    Example:
        >>> F.isinf(jnp.array([1.0, -jnp.inf, jnp.nan]))
        Array([False,  True, False], dtype=bool)
    """
    return jnp.isinf(x)


@operation("Round")
def round(x: Array, decimals: int = 0) -> Array:
    """Round `x` to `decimals` decimal digits element-wise, with ties to even.

    Example:
        >>> F.round(jnp.array([0.5, 1.5, 2.6]))
        Array([0., 2., 3.], dtype=float32)
    """
    if decimals == 0 or not jnp.issubdtype(x.dtype, jnp.floating):
        return jnp.round(x, decimals)
    y = to_accumulation_dtype(x)
    scale = jnp.asarray(10.0 ** math.fabs(decimals), y.dtype)
    apply_scale, remove_scale = (multiply, divide) if decimals > 0 else (divide, multiply)
    return remove_scale(jnp.round(apply_scale(y, scale)), scale).astype(x.dtype)


@operation("Conj")
def conj(x: Array) -> Array:
    """Compute the complex conjugate of `x` element-wise.

    Example:
        >>> F.conj(jnp.array([1 + 2j]))
        Array([1.-2.j], dtype=complex64)
    """
    return jnp.conj(x)
