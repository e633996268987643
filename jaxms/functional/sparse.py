"""Conversions between the row indices of sparse entries and CSR's row pointers."""

import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._operation import operation

__all__ = ["compress_row_indices", "expand_row_pointers"]


@operation("COO2CSR")
def compress_row_indices(rows: Array, row_count: int) -> Array:
    """Return, for each row and for the end, the number of the sorted `rows` that precede it.

    Example:
        >>> F.compress_row_indices(jnp.array([0, 0, 2]), 3)
        Array([0, 2, 2, 3], dtype=int32)
    """
    validation.check_integer_dtype(rows=rows)
    return jnp.searchsorted(rows, jnp.arange(row_count + 1, dtype=jnp.int32)).astype(rows.dtype)


@operation("CSR2COO")
def expand_row_pointers(pointers: Array, entry_count: int) -> Array:
    """Return the row of each of `entry_count` entries. This inverts `compress_row_indices`.

    Example:
        >>> F.expand_row_pointers(jnp.array([0, 2, 2, 3]), 3)
        Array([0, 0, 2], dtype=int32)
    """
    validation.check_integer_dtype(pointers=pointers)
    row_starts = jnp.zeros(entry_count, pointers.dtype).at[pointers[1:]].add(1, mode="drop")
    return jnp.cumsum(row_starts, dtype=pointers.dtype)
