"""Winograd convolution of stride 1, with at most a quarter of the multiplications.

Each 4×4 output tile depends on a larger input tile. Input tiles and filters are transformed to a
grid of interpolation points, multiplied there, and transformed back (Lavin and Gray, 2016).
"""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms.functional._kernels.cpu import matmul, windows
from jaxms.functional._kernels.dispatch import IfFinite
from jaxms.functional._window import Window

TILE_SIZE = 4
# For each kernel size, points with a low rounding error. A further point is at infinity.
INTERPOLATION_POINTS = {3: (0, 5 / 8, -5 / 8, 3 / 2, -3 / 2), 5: (0, 1, -1, 1 / 2, -1 / 2, 2, -2)}


def count_tiles(geometry: Window) -> list[int]:
    return [-(-size // TILE_SIZE) for size in geometry.output]


def _make_vandermonde_matrix(geometry: Window, coefficient_count: int) -> np.ndarray:
    """Return the matrix that evaluates a polynomial at the interpolation points."""
    finite = np.vander(INTERPOLATION_POINTS[geometry.kernel[0]], coefficient_count, increasing=True)
    return np.vstack([finite, np.eye(coefficient_count)[-1]])


def _make_2d_transform(geometry: Window, coefficient_count: int, like: Array) -> np.ndarray:
    return np.kron(
        _make_vandermonde_matrix(geometry, coefficient_count),
        _make_vandermonde_matrix(geometry, coefficient_count),
    ).astype(like.dtype)


def _combine_linearly(matrix: np.ndarray, terms: Sequence[Array], output_axis: int) -> Array:
    """Stack one weighted sum of `terms` per row of `matrix`, along `output_axis`.

    A more minor `output_axis` reads the terms again sooner, while they are in the cache.
    """
    shape = (*terms[0].shape[:output_axis], len(matrix), *terms[0].shape[output_axis:])
    term_axes = [axis for axis in range(len(shape)) if axis != output_axis]
    # `jax.numpy` would take twice as long to trace.
    weighted = (
        lax.mul(
            lax.broadcast_in_dim(x, shape, term_axes), lax.broadcast_in_dim(w, shape, [output_axis])
        )
        for x, w in zip(terms, matrix.T.astype(terms[0].dtype), strict=True)
    )
    return functools.reduce(lax.add, weighted)


def _transform_axis(
    matrix: np.ndarray, x: Array, shape: Sequence[int], axis: int, output_axis: int
) -> Array:
    """Reshape x to `shape` and apply `matrix` along `axis`, which moves to `output_axis`."""

    def apply_matrix(x: Array) -> Array:
        return _combine_linearly(matrix, jnp.unstack(x.reshape(shape), axis=axis), output_axis)

    return windows.prevent_fusion(apply_matrix, x)


def _transform_input(x: Array, geometry: Window, groups: int) -> Array:
    """Transform the overlapping tiles of x, to [points · groups, tiles, channels]."""
    size, x = TILE_SIZE + geometry.kernel[0] - 1, windows.split_groups(x, groups)
    matrix = np.linalg.inv(_make_vandermonde_matrix(geometry, size)).T

    def extract_tile_slices(x: Array, axis: int) -> list[Array]:
        last_start = x.shape[axis] - size
        return [lax.slice_in_dim(x, i, last_start + i + 1, TILE_SIZE, axis) for i in range(size)]

    sizes = zip(geometry.padding, geometry.output, strict=True)
    padded = windows.pad_images(
        x, [(before, after + -n % TILE_SIZE) for (before, after), n in sizes]
    )
    rows = windows.prevent_fusion(
        lambda x: _combine_linearly(matrix, extract_tile_slices(x, 1), 0), padded
    )
    transformed = windows.prevent_fusion(
        lambda x: _combine_linearly(matrix, extract_tile_slices(x, 3), 1), rows
    )
    return transformed.reshape(size**2 * groups, -1, x.shape[3])


def _transform_filter(kernel: Array, geometry: Window, groups: int, direction: int) -> Array:
    """Transform to [points · groups, filters, channels]. A `direction` of −1 flips the kernel."""
    size, _, channels, filters = kernel.shape
    # This is the order of an OIHW weight, so the product reads it without a copy.
    flat_kernel = kernel.transpose(3, 2, 0, 1).reshape(-1, size * size)
    values = _make_2d_transform(geometry, size, kernel)[:, ::direction] @ flat_kernel.T
    return values.reshape(-1, filters // groups, channels)


def _transform_output(values: Array, geometry: Window, groups: int) -> IfFinite:
    """Transform the products back to an image."""
    (rows, columns), matrix = count_tiles(geometry), _make_vandermonde_matrix(geometry, TILE_SIZE).T
    size, tile_count, filters = matrix.shape[1], groups * values.shape[1], values.shape[2]
    strips = _transform_axis(matrix, values, (size, size, tile_count, filters), 1, 2)

    def compute_output() -> Array:
        y = _transform_axis(matrix, strips, (size, tile_count // columns, -1), 0, 1)
        y = y.reshape(-1, rows * TILE_SIZE, columns * TILE_SIZE, filters)
        return windows.merge_groups(y[:, : geometry.output[0], : geometry.output[1]], groups)

    # Every pixel and every weight contributes to the values at each point.
    return IfFinite(values[:groups], compute_output)


def convolve(x: Array, kernel: Array, geometry: Window, groups: int = 1) -> IfFinite:
    values, weights = (
        _transform_input(x, geometry, groups),
        _transform_filter(kernel, geometry, groups, 1),
    )
    return _transform_output(matmul.multiply_by_transpose(values, weights), geometry, groups)


def compute_input_grad(dy: Array, kernel: Array, geometry: Window, groups: int = 1) -> IfFinite:
    transposed_geometry, weights = (
        windows.transpose_window(geometry),
        _transform_filter(kernel, geometry, groups, -1),
    )
    return _transform_output(
        _transform_input(dy, transposed_geometry, groups) @ weights, transposed_geometry, groups
    )


def compute_filter_grad(dy: Array, x: Array, geometry: Window, groups: int = 1) -> Array:
    """Transpose `compute_input_grad`, so that XLA shares the transform of dy between the two."""
    transposed_geometry, matrix, channels = (
        windows.transpose_window(geometry),
        _make_vandermonde_matrix(geometry, TILE_SIZE),
        x.shape[3],
    )
    x = windows.pad_images(x, [(0, -size % TILE_SIZE) for size in geometry.image])
    x = x.reshape(-1, TILE_SIZE, count_tiles(transposed_geometry)[1], TILE_SIZE, channels)
    x = windows.prevent_fusion(lambda x: x.transpose(1, 3, 4, 0, 2), x)
    rows = _transform_axis(matrix, x, (TILE_SIZE, TILE_SIZE, channels, -1), 0, 0)
    x_values, dy_values = (
        _transform_axis(matrix, rows, rows.shape, 1, 1),
        _transform_input(dy, transposed_geometry, groups),
    )
    products = x_values.reshape(len(dy_values), channels // groups, -1) @ dy_values
    filter_transform = _make_2d_transform(geometry, geometry.kernel[0], x)[:, ::-1].T
    kernel = (filter_transform @ products.reshape(len(matrix) ** 2, -1)).reshape(
        -1, *products.shape[1:]
    )
    # An OIHW weight has its filters before its channels.
    return matmul.transpose_to_row_major(kernel).reshape(*geometry.kernel, dy.shape[3], -1).mT
