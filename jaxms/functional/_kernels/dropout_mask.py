"""Dropout masks from a counter-based hash, which XLA and a Pallas kernel evaluate alike.

An element's bit depends on the seed, its row and its column (the last axis). Rows and columns are
hashed separately, so an element costs six integer operations where Threefry takes over a hundred.
The multipliers are those of MurmurHash3's finalizer.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms.typing import Shape

_MULTIPLIERS = np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)


def check_keep_prob(keep_prob: float) -> None:
    if not 0 < keep_prob <= 1:
        raise ValueError(f"'keep_prob' must be in (0, 1], but got {keep_prob}.")


def make_seed(key: Array) -> Array:
    """Two uint32 words: one for the rows and one for the columns."""
    return jax.random.bits(key, (2,), jnp.uint32)


def _mix_bits(x: Array) -> Array:
    """A bijection whose high bits depend on all bits of x."""
    x = x * _MULTIPLIERS[0]
    return (x ^ (x >> np.uint32(15))) * _MULTIPLIERS[1]


def hash_indices(indices: Array, seed: Array) -> Array:
    """A bijection for each seed, so that no two rows or columns share a hash."""
    x = _mix_bits(indices.astype(jnp.uint32) + seed) ^ seed
    return x ^ (x >> np.uint32(16))


def is_kept(row_hash: Array, column_hash: Array, keep_prob: float) -> Array:
    return _mix_bits(row_hash ^ column_hash) <= np.uint32(max(round(keep_prob * 2**32) - 1, 0))


def make_mask(seed: Array, shape: Shape, keep_prob: float) -> Array:
    """Booleans of `shape`, each true with probability `keep_prob`."""
    *leading, column_count = shape or (1,)
    rows = jnp.arange(math.prod(leading), dtype=jnp.uint32).reshape(*leading, 1)
    columns = jnp.expand_dims(jnp.arange(column_count, dtype=jnp.uint32), range(len(leading)))
    mask = is_kept(hash_indices(rows, seed[0]), hash_indices(columns, seed[1]), keep_prob)
    return mask.reshape(shape)
