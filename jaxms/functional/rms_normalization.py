"""Normalization by the root mean square."""

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = ["rms_norm"]


@operation("RmsNorm")
def rms_norm(x: Array, gamma: Array, epsilon: float = 1e-6) -> tuple[Array, Array]:
    """Compute gamma·x/√(mean(x²) + epsilon) over the axes of gamma (Zhang and Sennrich, 2019).

    Returns the result in the dtype of `x`, and the reciprocal of the root in at least float32,
    with size 1 on the normalised axes.

    Example:
        >>> F.rms_norm(jnp.array([1.0, 7.0]), jnp.ones(2))
        (Array([0.2, 1.4], dtype=float32), Array([0.2], dtype=float32))
    """
    validation.check_float_dtype(x=x, gamma=gamma)
    validation.check_min_rank(gamma.ndim, x=x)
    validation.check_shape(x.shape[x.ndim - gamma.ndim :], gamma=gamma)
    features = to_accumulation_dtype(x)
    mean_square = jnp.square(features).mean(tuple(range(-gamma.ndim, 0)), keepdims=True)
    scale = lax.rsqrt(mean_square + epsilon)
    return (features * scale * gamma).astype(x.dtype), scale
