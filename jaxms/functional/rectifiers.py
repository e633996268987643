"""Element-wise activations that rectify, shrink or saturate. Results have the input's dtype."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_floating_dtype

__all__ = [
    "celu", "hardshrink", "hardtanh", "rrelu", "selu", "softshrink", "softsign", "tanhshrink",
    "threshold",
]  # fmt: skip


@operation("CeLU", layout=Layout.ANY)
def celu(x: Array, alpha: float = 1.0) -> Array:
    """Compute x where x > 0, otherwise alpha·(exp(x/alpha) − 1) (Barron, 2017).

    Example:
        >>> F.celu(jnp.array([-2.0, 2.0]), alpha=2.0)
        Array([-1.2642,  2.    ], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    if alpha == 0:
        raise ValueError("'alpha' must not be 0.")
    return jnp.where(x > 0, x, alpha * jnp.expm1(jnp.where(x > 0, 0, x) / alpha))


@operation("SeLU", layout=Layout.ANY)
def selu(x: Array) -> Array:
    """Compute 1.0507·elu(x, alpha=1.6733) (Klambauer et al., 2017).

    Example:
        >>> F.selu(jnp.array([-1.0, 1.0]))
        Array([-1.1113,  1.0507], dtype=float32)
    """
    return jax.nn.selu(to_floating_dtype(x)).astype(x.dtype)


@operation("RReLU")
def rrelu(x: Array, key: Array, lower: float = 1 / 8, upper: float = 1 / 3) -> Array:
    """Scale each negative element by a slope drawn from [lower, upper) (Xu et al., 2015).

    Example:
        >>> F.rrelu(jnp.array([-4.0, 4.0]), jax.random.key(0), lower=0.25, upper=0.25)
        Array([-1.,  4.], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    if lower > upper:
        raise ValueError(f"'lower' must be at most 'upper', but got {lower} and {upper}.")
    slopes = jax.random.uniform(key, x.shape, jnp.float32, lower, upper)
    return jnp.where(x >= 0, x, x * slopes.astype(x.dtype))


@operation("Hardtanh", layout=Layout.ANY)
def hardtanh(
    x: Array, min_val: float = -1.0, max_val: float = 1.0, bound_slope: float = 0.5
) -> Array:
    """Clip `x` to [min_val, max_val]. The derivative at the two bounds is `bound_slope`.

    Example:
        >>> F.hardtanh(jnp.array([-2.0, 0.5, 2.0]))
        Array([-1. ,  0.5,  1. ], dtype=float32)
    """
    clipped = jax.lax.stop_gradient(jnp.clip(x, min_val, max_val)).astype(x.dtype)
    if not validation.has_float_dtype(x):
        return clipped
    at_bound = jnp.where(x == clipped, x, clipped)
    return jnp.where((x > min_val) & (x < max_val), x, clipped + bound_slope * (at_bound - clipped))


@operation("Threshold", layout=Layout.ANY)
def threshold(x: Array, limit: float = 0.0, value: float = 0.0) -> Array:
    """Replace the elements of `x` that are at most `limit` by `value`.

    Example:
        >>> F.threshold(jnp.array([1.0, 2.0]), limit=1.0, value=9.0)
        Array([9., 2.], dtype=float32)
    """
    return jnp.where(x <= limit, jnp.asarray(value).astype(x.dtype), x)


@operation("HShrink", layout=Layout.ANY)
def hardshrink(x: Array, lambd: float = 0.5) -> Array:
    """Zero the elements of `x` that are in [−lambd, lambd].

    Example:
        >>> F.hardshrink(jnp.array([-1.0, 0.5, 2.0]))
        Array([-1.,  0.,  2.], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jnp.where(jnp.abs(x) <= lambd, 0, x)


@operation("SoftShrink", layout=Layout.ANY)
def softshrink(x: Array, lambd: float = 0.5) -> Array:
    """Move each element toward 0 by `lambd`, stopping at 0.

    Example:
        >>> F.softshrink(jnp.array([-1.0, 0.25, 2.0]))
        Array([-0.5,  0. ,  1.5], dtype=float32)
    """
    if lambd < 0:
        raise ValueError(f"'lambd' must not be negative, but got {lambd}.")
    return jnp.where(jnp.abs(x) <= lambd, 0, x - lambd * jnp.sign(x)).astype(x.dtype)


@operation("Tanhshrink", layout=Layout.ANY)
def tanhshrink(x: Array) -> Array:
    """Compute x − tanh x. Integers give float32.

    Example:
        >>> F.tanhshrink(jnp.array([0.0, 1.0]))
        Array([0.    , 0.2384], dtype=float32)
    """
    x = to_floating_dtype(x)
    return x - jnp.tanh(x)


@operation("Softsign", layout=Layout.ANY)
def softsign(x: Array) -> Array:
    """Compute x/(1 + |x|).

    Example:
        >>> F.softsign(jnp.array([1.0, -3.0]))
        Array([ 0.5 , -0.75], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    return jax.nn.soft_sign(x)
