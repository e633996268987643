"""The gradient of max pooling as a gather. XLA's own is a scatter with atomic additions."""

import itertools
import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms.functional._kernels import dispatch
from jaxms.functional._window import Window

# Each pixel of the window adds a term to both loops.
_MAX_WINDOW_SIZE = 25


def _is_small(x: Array, y: Array, dy: Array, geometry: Window) -> bool:
    return geometry.dilation == (1, 1) and math.prod(geometry.kernel) <= _MAX_WINDOW_SIZE


def _pad_image(x: Array, widths: list[tuple[int, int]], value: float) -> Array:
    config = [(0, 0, 0), *((*width, 0) for width in widths), (0, 0, 0)]
    return lax.pad(x, jnp.asarray(value, x.dtype), config)


def _find_first_maxima(x: Array, y: Array, geometry: Window) -> Array:
    """For each window, the row-major index of its first maximum."""
    padded = _pad_image(x, list(geometry.padding), -np.inf)
    (row_step, column_step), (height, width) = geometry.stride, geometry.output
    indices = jnp.full_like(y, -1, jnp.int8)
    for index, (top, left) in reversed(list(enumerate(np.ndindex(geometry.kernel)))):
        bottom, right = top + (height - 1) * row_step + 1, left + (width - 1) * column_step + 1
        limits = (len(x), bottom, right, x.shape[3])
        pixels = lax.slice(padded, (0, top, left, 0), limits, (1, *geometry.stride, 1))
        indices = jnp.where((pixels == y) | jnp.isnan(pixels), np.int8(index), indices)
    return indices


@dispatch.kernel("cuda", _is_small)
def max_pool_grad(x: Array, y: Array, dy: Array, geometry: Window) -> Array:
    """The image is viewed as cells of one stride, and each cell reads the windows that cover it."""
    indices, dy = lax.optimization_barrier((_find_first_maxima(x, y, geometry), dy))
    steps, (kernel_height, kernel_width) = geometry.stride, geometry.kernel
    cell_counts = [-(-size // step) for size, step in zip(geometry.image, steps, strict=True)]
    # Cell c is covered by the windows c − shift. Positions are relative to such a window.
    shifts = [
        range(-((before + step - 1) // step), (size - 1 - before) // step + 1)
        for (before, _), step, size in zip(geometry.padding, steps, geometry.kernel, strict=True)
    ]
    phases = [lax.broadcasted_iota(jnp.int32, (1, 1, steps[0], 1, steps[1], 1), i) for i in (2, 4)]
    total = jnp.zeros((), jnp.promote_types(dy.dtype, jnp.float32))
    for shift in itertools.product(*shifts):
        row, column = (phases[i] + shift[i] * steps[i] + geometry.padding[i][0] for i in (0, 1))
        is_inside = (row >= 0) & (row < kernel_height) & (column >= 0) & (column < kernel_width)
        own_index = jnp.where(is_inside, row * kernel_width + column, -2).astype(jnp.int8)
        widths = [(shift[i], cell_counts[i] - geometry.output[i] - shift[i]) for i in (0, 1)]
        winners, shares = (_pad_image(a, widths, 0)[:, :, None, :, None] for a in (indices, dy))
        total += jnp.where(winners == own_index, shares, 0)
    dx = lax.collapse(lax.collapse(total.astype(dy.dtype), 3, 5), 1, 3)
    return lax.optimization_barrier(dx[:, : geometry.image[0], : geometry.image[1]])
