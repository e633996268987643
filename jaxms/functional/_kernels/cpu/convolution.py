"""Convolutions, and their gradients, as matrix products or shifted sums."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms.functional._kernels.cpu import matmul, windows
from jaxms.functional._window import Window

# Each row of a band is a term in the compiled loop.
_MAX_BAND_HEIGHT = 16


def get_run_input_width(geometry: Window, run_length: int) -> int:
    """Return the number of input columns that `run_length` consecutive outputs read."""
    return (run_length - 1) * geometry.stride[1] + geometry.span[1]


def _extract_run_patches(x: Array, geometry: Window, run_length: int) -> Array:
    """Return one row of input pixels for each run of `run_length` consecutive outputs."""
    (height, width), channels = geometry.output, x.shape[3]
    run_count, run_stride = -(-width // run_length), run_length * geometry.stride[1]
    input_width, input_height = (
        get_run_input_width(geometry, run_length),
        windows.get_origin_extents(geometry)[0],
    )
    # Adjacent runs overlap, so each reads the blocks of `run_stride` columns that it intersects.
    block_count, left_padding = run_count + (input_width - 1) // run_stride, geometry.padding[1][0]
    x = windows.pad_images(
        x,
        (geometry.padding[0], (left_padding, block_count * run_stride - left_padding - x.shape[2])),
    )
    x = x.reshape(*x.shape[:2], block_count, run_stride * channels)
    slices = [
        lax.slice(
            x,
            (0, top, j, 0),
            (
                len(x),
                top + input_height,
                j + run_count,
                min(run_stride, input_width - left) * channels,
            ),
            (1, geometry.stride[0], 1, 1),
        )
        for top in range(0, geometry.span[0], geometry.dilation[0])
        for j, left in enumerate(range(0, input_width, run_stride))
    ]
    return jnp.concatenate(slices, -1).reshape(len(x) * height * run_count, -1)


def _make_band_matrix(kernel: Array, geometry: Window, run_length: int) -> Array:
    """Return the banded matrix that applies `kernel` at each position of a run."""
    tap_offsets = np.arange(geometry.kernel[1]) * geometry.dilation[1]
    source_columns = np.arange(run_length)[:, None] * geometry.stride[1] + tap_offsets
    is_read = np.arange(get_run_input_width(geometry, run_length))[:, None, None] == source_columns
    band = jnp.einsum("wvj,ijco->iwcvo", is_read.astype(kernel.dtype), kernel)
    # Without the barrier, XLA moves this transposition to the far larger operands of a gradient.
    return lax.optimization_barrier(band.reshape(-1, run_length * kernel.shape[3]))


def convolve_banded(x: Array, kernel: Array, geometry: Window, run_length: int) -> Array:
    """Compute runs of `run_length` consecutive outputs with a banded matrix.

    With few channels XLA's convolution cannot fill a vector register. This does more arithmetic,
    but at the speed of a large matrix product.
    """
    y = _extract_run_patches(x, geometry, run_length) @ _make_band_matrix(
        kernel, geometry, run_length
    )
    return y.reshape(len(x), geometry.output[0], -1, kernel.shape[3])[:, :, : geometry.output[1]]


def _to_filters_first(kernel: Array) -> Array:
    """Transpose HWIO to OHWI. XLA cancels this against the layer's own transpose."""
    return kernel.transpose(3, 0, 1, 2)


def convolve_pointwise(x: Array, kernel: Array, geometry: Window) -> Array:
    """Convolve with a 1×1 kernel, as one matrix product."""
    (pixels,) = windows.extract_taps(x, geometry)
    y = matmul.multiply_by_transpose(
        lax.collapse(pixels, 0, 3), lax.collapse(_to_filters_first(kernel), 1)
    )
    return y.reshape(*pixels.shape[:3], -1)


def compute_input_grad_by_folding(
    dy: Array, kernel: Array, geometry: Window, groups: int = 1
) -> Array:
    """Multiply and fold. With a stride, XLA dilates dy and also multiplies the inserted zeros."""
    images, filters = windows.split_groups(dy, groups), _to_filters_first(kernel)

    def compute_block(rows: slice, columns: slice) -> Array:
        block, group_filters = filters[:, rows, columns], images.shape[3]
        contributions = images.reshape(groups, -1, group_filters) @ block.reshape(
            groups, group_filters, -1
        )
        return contributions.reshape(*images.shape[:3], *block.shape[1:]).swapaxes(2, 3)

    return windows.merge_groups(windows.fold_windows(compute_block, geometry), groups)


def compute_filter_grad_by_taps(dy: Array, x: Array, geometry: Window, groups: int = 1) -> Array:
    """Compute one matrix product per tap of the kernel."""
    rows, taps = (
        lax.collapse(dy, 0, 3),
        windows.extract_taps(windows.split_groups(x, groups), geometry),
    )
    if len(taps) == groups == 1:
        return matmul.sum_outer_products(rows, lax.collapse(taps[0], 0, 3))[..., None, None].T
    columns = matmul.transpose_unfused(rows).reshape(groups, -1, len(rows))
    blocks = jnp.stack([columns @ pixels.reshape(groups, len(rows), -1) for pixels in taps])
    return blocks.reshape(*geometry.kernel, dy.shape[3], -1).swapaxes(2, 3)


def convolve_depthwise(x: Array, kernel: Array, geometry: Window) -> Array:
    """Convolve with one filter per channel, as a weighted sum of shifted images."""
    weights = lax.collapse(kernel, 0, 3)[:, None, None, None]
    terms = [tap * weights[i] for i, tap in enumerate(windows.extract_taps(x, geometry))]
    return sum(terms[1:], terms[0])


def compute_depthwise_input_grad(dy: Array, kernel: Array, geometry: Window) -> Array:
    if geometry.stride == (1, 1):
        return convolve_depthwise(dy, kernel[::-1, ::-1], windows.transpose_window(geometry))

    def compute_block(rows: slice, columns: slice) -> Array:
        return dy[:, :, None, :, None] * kernel[None, None, rows, None, columns, 0]

    return windows.fold_windows(compute_block, geometry)


def compute_depthwise_filter_grad(dy: Array, x: Array, geometry: Window) -> Array:
    """Accumulate bands of rows for all taps in one fused loop, then sum the bands."""
    padded, (height, width) = windows.pad_images(x, geometry.padding), geometry.output
    band_count = -(-height // _MAX_BAND_HEIGHT)
    band_height = -(-height // band_count)
    rows = (
        np.minimum(np.arange(band_count * band_height), height - 1).reshape(band_count, band_height)
        * geometry.stride[0]
    )
    tap_offsets = (np.argwhere(np.ones(geometry.kernel)) * geometry.dilation) @ (padded.shape[2], 1)
    starts = (rows.T[..., None] * padded.shape[2] + tap_offsets).astype(np.int32)

    def sum_bands(image: Array, dy: Array) -> Array:
        def read_row(start: Array) -> Array:
            segment = lax.dynamic_slice_in_dim(
                pixels, start, input_width, allow_negative_indices=False
            )
            return lax.slice_in_dim(segment, 0, None, geometry.stride[1])

        pixels, input_width = lax.collapse(image, 0, 2), windows.get_origin_extents(geometry)[1]
        dy = dy.reshape(band_count, band_height, 1, width, -1)
        terms = [
            jax.vmap(jax.vmap(read_row))(row_starts) * dy[:, i]
            for i, row_starts in enumerate(starts)
        ]
        return sum(terms[1:], terms[0])

    dy = windows.pad_images(dy, [(0, band_count * band_height - height), (0, 0)])
    sums = windows.prevent_fusion(jax.vmap(sum_bands), padded, dy).sum((0, 1, 3))
    return sums.reshape(*geometry.kernel, 1, x.shape[3])
