"""Pooling without XLA's windowed reductions, which are not vectorised on a CPU."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms.functional._kernels.cpu import windows
from jaxms.functional._kernels.dispatch import kernel
from jaxms.functional._window import Window

_MAX_SINGLE_PASS_TAPS = 9
# Each pixel of an unrolled window adds to the compiled program.
_MAX_WINDOW_SIDE = 32


def _is_unrolled(*args: Any) -> bool:
    geometry = args[-1]
    return len(geometry.image) == 2 and max(geometry.span) <= _MAX_WINDOW_SIDE


def _separate_window(geometry: Window) -> tuple[Window, Window] | None:
    """Separate a large window into a horizontal and then a vertical pass, or return None.

    This order selects the window's first maximum in row-major order.
    """
    if math.prod(geometry.kernel) <= _MAX_SINGLE_PASS_TAPS or 1 in geometry.kernel:
        return None

    (kh, kw), (sh, sw), (dh, dw) = geometry.kernel, geometry.stride, geometry.dilation
    horizontal = Window(geometry.image, (1, kw), (1, sw), (1, dw), ((0, 0), geometry.padding[1]))
    return horizontal, Window(
        horizontal.output, (kh, 1), (sh, 1), (dh, 1), (geometry.padding[0], (0, 0))
    )


def _reduce_taps(combine: Callable[..., Array], fill: float, x: Array, geometry: Window) -> Array:
    if passes := _separate_window(geometry):
        x = windows.prevent_fusion(lambda x: _reduce_taps(combine, fill, x, passes[0]), x)
        geometry = passes[1]
    return functools.reduce(combine, windows.extract_taps(x, geometry, fill))


compute_max_pool = kernel("cpu", _is_unrolled)(
    functools.partial(_reduce_taps, jnp.maximum, -np.inf)
)
compute_sum_pool = kernel("cpu", _is_unrolled)(functools.partial(_reduce_taps, jnp.add, 0))


@kernel("cpu", _is_unrolled)
def compute_max_pool_grad(x: Array, y: Array, dy: Array, geometry: Window) -> Array:
    """Find the first maximum of each window, and route dy to it."""
    if passes := _separate_window(geometry):
        row_maxima = windows.prevent_fusion(lambda x: compute_max_pool(x, passes[0]), x)
        return compute_max_pool_grad(
            x, row_maxima, compute_max_pool_grad(row_maxima, y, dy, passes[1]), passes[0]
        )
    tap_indices = np.full(geometry.span, -1, np.int32)
    tap_count = math.prod(geometry.kernel)
    tap_indices[:: geometry.dilation[0], :: geometry.dilation[1]].flat[:] = range(tap_count)
    argmax = jnp.full(y.shape, tap_count, np.int32)
    for tap_index, pixels in reversed(list(enumerate(windows.extract_taps(x, geometry, -np.inf)))):
        argmax = jnp.where((pixels == y) | jnp.isnan(pixels), tap_index, argmax)
    argmax, dy = (array[:, :, None, :, None] for array in (argmax, dy))

    def compute_block(rows: slice, columns: slice) -> Array:
        return jnp.where(argmax == tap_indices[None, None, rows, None, columns, None], dy, 0)

    return windows.fold_windows(compute_block, geometry)


@kernel("cpu", _is_unrolled)
def compute_sum_pool_grad(dy: Array, geometry: Window) -> Array:
    if passes := _separate_window(geometry):
        return compute_sum_pool_grad(compute_sum_pool_grad(dy, passes[1]), passes[0])

    def compute_block(rows: slice, columns: slice) -> Array:
        height, width = np.empty(geometry.kernel)[rows, columns].shape
        shape = (len(dy), dy.shape[1], height, dy.shape[2], width, dy.shape[3])
        return jnp.broadcast_to(dy[:, :, None, :, None], shape)

    return windows.fold_windows(compute_block, geometry)
