"""Promotion of MindSpore dtypes."""

import functools

import jax
import jax.numpy as jnp

from jaxms.core.runtime import dtypes


@functools.cache
def promote_dtypes(first: dtypes.Type, second: dtypes.Type) -> dtypes.Type:
    """Return the dtype of the sum of two Tensors with these dtypes."""
    with jax.enable_x64(True):
        return dtypes.to_dtype(jnp.promote_types(first.dtype, second.dtype))
