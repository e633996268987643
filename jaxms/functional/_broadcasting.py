"""Broadcasting a vector along an axis, and the transpose of broadcasting."""

import jax.numpy as jnp
from jax import Array


def expand_vector(vector: Array, ndim: int, axis: int) -> Array:
    """Reshape a vector to `ndim` axes, all of size 1 except `axis`."""
    return jnp.expand_dims(vector, [i for i in range(ndim) if i != axis])


def sum_to_shape(x: Array, shape: tuple[int, ...]) -> Array:
    """Sum `x` over the axes along which an array of `shape` was broadcast."""
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(i for i, size in enumerate(shape) if size == 1), keepdims=True)
