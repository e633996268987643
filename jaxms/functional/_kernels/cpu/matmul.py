"""Matrix products, with the operand layouts for which XLA's CPU matmul library is fastest."""

import jax.numpy as jnp
from jax import Array

from jaxms.functional._kernels.cpu.windows import prevent_fusion
from jaxms.functional._kernels.dispatch import kernel

# With a narrower result or fewer rows, the copy costs more than the faster product saves.
_MIN_RESULT_WIDTH, _MIN_ROW_COUNT = 64, 512
_MAX_SWAPPED_ROW_COUNT = 64


def transpose_unfused(x: Array) -> Array:
    """Transpose in a separate loop, which is ten times faster than a fused transpose."""
    return prevent_fusion(jnp.matrix_transpose, x)


def transpose_to_row_major(x: Array) -> Array:
    """Transpose for element-wise consumers, which XLA would otherwise have read x by column."""
    return prevent_fusion(jnp.ravel, transpose_unfused(x)).reshape(x.mT.shape)


def multiply_by_transpose(a: Array, b: Array) -> Array:
    """Compute a·bᵀ, as in a dense layer. The library packs its right operand, so keep it small."""
    row_count, column_count = a.shape[-2], b.shape[-2]
    if row_count > _MAX_SWAPPED_ROW_COUNT or 4 * row_count > column_count:
        return a @ b.mT
    return transpose_unfused(b @ a.mT)


def sum_outer_products(a: Array, b: Array) -> Array:
    """Compute aᵀ·b, as in a weight's gradient. The library takes no transposed left operand."""
    row_count, height, width = *a.shape[-2:], b.shape[-1]
    if min(height, width) < _MIN_RESULT_WIDTH or (a.ndim == 2 and row_count < _MIN_ROW_COUNT):
        return a.mT @ b
    if row_count * height <= (row_count + height) * width:
        return transpose_unfused(a) @ b
    return transpose_to_row_major(transpose_unfused(b) @ a)


def _has_one_transposed_operand(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> bool:
    return transpose_a != transpose_b and a.dtype == jnp.float32 and a.shape[:-2] == b.shape[:-2]


@kernel("cpu", _has_one_transposed_operand)
def multiply_transposed(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return sum_outer_products(a, b) if transpose_a else multiply_by_transpose(a, b)
