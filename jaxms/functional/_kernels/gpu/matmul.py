"""Matrix products with aligned shapes, which the tensor cores' fastest kernels require."""

import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._kernels import dispatch
from jaxms.functional._kernels.gpu import device

# With fewer rows, copying an operand to pad it costs more than the faster product saves.
MIN_ROW_COUNT = 256
# Rows of a multiple of 8 elements are aligned to 16 bytes, and 64 fill a cache line.
_MIN_ALIGNMENT, _ALIGNMENT = 8, 64


def align_size(size: int) -> int:
    return size + -size % _ALIGNMENT


def pad_axes(x: Array, *axes: int) -> Array:
    widths = [(0, align_size(size) - size if i in axes else 0) for i, size in enumerate(x.shape)]
    # Without the barrier, XLA may read the unaligned array inside its own product kernel.
    return lax.optimization_barrier(jnp.pad(x, widths))


def _is_unaligned(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> bool:
    if not (a.ndim == b.ndim == 2 and device.is_half_precision(a)):
        return False
    row_lengths = (a.shape[1], b.shape[1], b.shape[0 if transpose_b else 1])
    is_large = min(*a.shape, *b.shape) >= MIN_ROW_COUNT
    return is_large and any(length % _MIN_ALIGNMENT for length in row_lengths)


@dispatch.kernel("cuda", _is_unaligned)
def multiply_aligned(a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    """XLA fuses the padding into the operands' producers, and the slice into the consumers."""
    row_count, column_count = a.shape[int(transpose_a)], b.shape[int(not transpose_b)]
    a, b = (pad_axes(x, *(i for i in (0, 1) if x.shape[i] % _MIN_ALIGNMENT)) for x in (a, b))
    return ((a.T if transpose_a else a) @ (b.T if transpose_b else b))[:row_count, :column_count]
