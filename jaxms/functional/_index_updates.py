"""The index conversion and the update rules that gathers and scatters share."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation

_INDEXER_METHODS = {"none": "set", "add": "add", "sub": "subtract", "max": "max", "min": "min"}
REDUCTIONS = (*_INDEXER_METHODS, "mul", "div")


def saturate_to_int32(indices: Any) -> Any:
    """Cast 64-bit indices to int32 with saturation. JAX would wrap them into the valid range."""
    if not isinstance(indices, Array) or indices.dtype.itemsize < 8:
        return indices
    limit = np.iinfo(np.int32).max
    return jnp.clip(indices, -limit if indices.dtype.kind == "i" else 0, limit).astype(jnp.int32)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _multiply_by_position(size: int, positions: Array, factors: Array) -> Array:
    """Return, for each of `size` positions, the product of the `factors` at that position."""
    return jnp.ones(size, factors.dtype).at[positions].multiply(factors, mode="drop")


@_multiply_by_position.defjvp
def _differentiate_products(
    size: int, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    """JAX differentiates a multiplying scatter only if no position repeats."""
    (positions, factors), is_zero = primals, primals[1] == 0
    nonzero_factors = jnp.where(is_zero, 1, factors)
    zero_counts = jnp.zeros(size, jnp.int32).at[positions].add(is_zero.astype(jnp.int32))
    products = _multiply_by_position(size, positions, nonzero_factors)[positions]
    cofactors = jnp.where(zero_counts[positions] > is_zero, 0, products / nonzero_factors)
    tangent = jnp.zeros(size, factors.dtype).at[positions].add(cofactors * tangents[1], mode="drop")
    return _multiply_by_position(size, positions, factors), tangent


def _scatter_products(shape: tuple[int, ...], index: tuple[Any, ...], factors: Array) -> Array:
    size = int(np.prod(shape))
    positions = jnp.arange(size, dtype=jnp.int32).reshape(shape)
    positions = positions.at[index].get(mode="fill", fill_value=size)
    factors = jnp.broadcast_to(factors, positions.shape)
    return _multiply_by_position(size, positions.ravel(), factors.ravel()).reshape(shape)


def scatter_updates(x: Array, index: tuple[Any, ...], updates: Array, reduction: str) -> Array:
    """Return `x` with `updates` combined into `x[index]`. An index out of range is dropped."""
    validation.check_same_dtype(x=x, updates=updates)
    validation.check_one_of(REDUCTIONS, reduction=reduction)
    if x.dtype == jnp.bool_:
        reduction = {"add": "max", "mul": "min"}.get(reduction, reduction)
    if reduction in _INDEXER_METHODS:
        return getattr(x.at[index], _INDEXER_METHODS[reduction])(updates, mode="drop")
    if reduction == "mul":
        return x * _scatter_products(x.shape, index, updates)
    # The product of the divisors may exceed the range of a narrow dtype.
    dtype = jnp.promote_types(x.dtype, "float32" if validation.has_float_dtype(x) else "int32")
    dtype = dtype if x.dtype.itemsize < 4 else x.dtype
    divisors = _scatter_products(x.shape, index, updates.astype(dtype))
    return lax.div(x.astype(dtype), divisors).astype(x.dtype)
