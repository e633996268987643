"""Conversions that keep an array's elements: dtype casts and `stop_gradient`."""

import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._arithmetic import convert_dtype
from jaxms.functional._kernels.layout import Layout
from jaxms.functional._operation import Operand, operation
from jaxms.typing import DTypeLike

__all__ = ["bitcast", "cast", "stop_gradient"]


@operation("Cast", autocast=False, layout=Layout.ANY)
def cast(x: Operand, dtype: DTypeLike) -> Array:
    """Convert `x`, an array of any shape or a Python scalar, to `dtype`.

    Example:
        >>> F.cast(jnp.array([1.7, -1.7]), jnp.int32)
        Array([ 1, -1], dtype=int32)
    """
    return convert_dtype(jnp.asarray(x), dtype)


@operation("ViewDtype", autocast=False)
def bitcast(x: Array, dtype: DTypeLike) -> Array:
    """Reinterpret the bytes of `x` as `dtype`. The last axis scales by the ratio of item sizes.

    Example:
        >>> F.bitcast(jnp.array([1.0]), jnp.int32)  # 0x3F800000
        Array([1065353216], dtype=int32)
    """
    return x.view(dtype)


@operation("StopGradient", autocast=False)
def stop_gradient(x: Array) -> Array:
    """Return `x` unchanged, as a constant for differentiation.

    Example:
        >>> jax.grad(lambda x: x * F.stop_gradient(x))(jnp.float32(3))
        Array(3., dtype=float32)
    """
    return lax.stop_gradient(x)
