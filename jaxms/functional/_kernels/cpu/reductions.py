"""Sums of an element-wise function, without materialising all its terms."""

import functools
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms.functional._kernels.cpu.windows import prevent_fusion
from jaxms.functional._kernels.dispatch import kernel

_PART_COUNT = 4
# Fewer terms than this stay in the cache.
_MIN_TERM_COUNT = 2**22


def _is_large(_: Callable[..., Array], axes: Sequence[int], x: Array, *others: Array) -> bool:
    return bool(axes) and x.size >= _MIN_TERM_COUNT and x.shape[max(axes)] % _PART_COUNT == 0


@kernel("cpu", _is_large)
def sum_in_parts(term: Callable[..., Array], axes: Sequence[int], *arrays: Array) -> Array:
    """Add the terms in fours along the last of the axes as they are computed, then sum those.

    XLA's fast sums read their terms from memory, so they would all be written there first.
    """
    shape, axis = np.broadcast_shapes(*(x.shape for x in arrays)), max(axes)

    def get_part(x: Array, i: int) -> Array:
        if x.shape[axis] == 1:
            return x
        if axis == len(shape) - 1:
            return jnp.split(x, _PART_COUNT, axis)[i]
        # Strided parts preserve the sharding of the axis.
        return lax.slice_in_dim(x, i, None, _PART_COUNT, axis)

    def compute_partial_sums(*arrays: Array) -> Array:
        terms = (term(*(get_part(x, i) for x in arrays)) for i in range(_PART_COUNT))
        return functools.reduce(jnp.add, terms)

    # The sum is unfused too. Otherwise the library absorbs its consumers and materialises them.
    return prevent_fusion(
        lambda x: x.sum(axes, keepdims=True), prevent_fusion(compute_partial_sums, *arrays)
    )
