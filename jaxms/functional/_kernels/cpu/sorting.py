"""Sorting by keys that are packed with their indices into one 64-bit integer.

XLA's CPU backend sorts one integer array natively, but calls a comparator for each pair of elements
of several arrays, which takes several times as long.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._kernels.dispatch import kernel


def _sort_packed(keys: Array, axis: int, index_bit_count: int) -> Array:
    """Return the indices that sort uint64 `keys`, whose low `index_bit_count` bits are ignored."""
    mask = jnp.uint64(2**index_bit_count - 1)
    packed = (keys & ~mask) | lax.broadcasted_iota(jnp.uint64, keys.shape, axis)
    return (lax.sort(packed, axis, is_stable=False) & mask).astype(jnp.int32)


def _to_ordered_bits(x: Array) -> Array:
    """Map to uint32 in the same order. −0 equals 0, and NaN follows every other value."""
    sign_bit = jnp.uint32(2**31)
    if jnp.issubdtype(x.dtype, jnp.signedinteger):
        return x.astype(jnp.int32).view(jnp.uint32) ^ sign_bit
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x.astype(jnp.uint32)
    bits = x.astype(jnp.float32).view(jnp.uint32)
    ordered = jnp.where(bits > sign_bit, ~bits, bits | sign_bit)
    return jnp.where(jnp.isnan(x), jnp.uint32(2**32 - 1), ordered)


@kernel("cpu", lambda x, axis, descending: x.dtype.itemsize <= 4)
def sort_packed_indices(x: Array, axis: int, descending: bool) -> Array:
    bits = ~_to_ordered_bits(x) if descending else _to_ordered_bits(x)
    with jax.enable_x64(True):
        return _sort_packed(bits.astype(jnp.uint64) << 32, axis, 32)


def draw_permutation(key: Array, size: int) -> Array:
    """Return the indices that sort `size` random keys, each of at least 33 bits."""
    words = jax.random.bits(key, (size, 2), jnp.uint32)
    with jax.enable_x64(True):
        return _sort_packed(lax.bitcast_convert_type(words, jnp.uint64), 0, size.bit_length())
