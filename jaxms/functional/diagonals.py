"""Diagonals and triangles of matrices."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import linalg

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.typing import DTypeLike

__all__ = [
    "band_part", "block_diag", "diag", "diag_embed", "diag_part", "diagonal", "diagonal_scatter",
    "fill_diagonal", "triangle_indices", "tril", "triu",
]  # fmt: skip


@operation("Tril")
def tril(x: Array, diagonal: int = 0) -> Array:
    """Set the elements above a diagonal to zero.

    Args:
        x: Matrices, [..., M, N].
        diagonal: The offset of the highest diagonal kept. It is positive above the main diagonal.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> F.tril(jnp.array([[1, 2], [3, 4]])).tolist()
        [[1, 0], [3, 4]]
    """
    validation.check_min_rank(2, x=x)
    return jnp.tril(x, diagonal)


@operation("Triu")
def triu(x: Array, diagonal: int = 0) -> Array:
    """Set the elements below a diagonal to zero.

    Args:
        x: Matrices, [..., M, N].
        diagonal: The offset of the lowest diagonal kept. It is positive above the main diagonal.

    Returns:
        An array with the shape of `x`.

    Example:
        >>> F.triu(jnp.array([[1, 2], [3, 4]])).tolist()
        [[1, 2], [0, 4]]
    """
    validation.check_min_rank(2, x=x)
    return jnp.triu(x, diagonal)


@operation("Diagonal")
def diagonal(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Extract a diagonal of two axes.

    Args:
        x: The input, with at least two axes.
        offset: The offset of the diagonal. It is positive above the main diagonal.
        axis1: The row axis.
        axis2: The column axis.

    Returns:
        An array without the two axes, and with the diagonal as its last axis.

    Example:
        >>> F.diagonal(jnp.array([[1, 2, 3], [4, 5, 6]]), offset=1)
        Array([2, 6], dtype=int32)
    """
    return jnp.diagonal(
        x,
        offset,
        validation.normalize_axis(axis1, x.ndim),
        validation.normalize_axis(axis2, x.ndim),
    )


@operation("DiagPart")
def diag_part(x: Array) -> Array:
    """Extract the generalised diagonal y[i, j, ...] = x[i, j, ..., i, j, ...].

    Args:
        x: An array of shape `s + s`, for a non-empty shape `s`.

    Returns:
        An array of shape `s`.

    Example:
        >>> F.diag_part(jnp.array([[1, 2], [3, 4]]))
        Array([1, 4], dtype=int32)
    """
    result_shape = x.shape[: x.ndim // 2]
    if not result_shape or x.shape != result_shape * 2:
        raise ValueError(f"the two halves of the shape of 'x' must be equal, but got {x.shape}.")
    return jnp.diagonal(
        lax.collapse(lax.collapse(x, len(result_shape)), 0, len(result_shape))
    ).reshape(result_shape)


@operation("Diag")
def diag(x: Array) -> Array:
    """Build the array of shape `x.shape + x.shape` whose generalised diagonal is `x`.

    Example:
        >>> F.diag(jnp.array([1, 2])).tolist()
        [[1, 0], [0, 2]]
    """
    validation.check_min_rank(1, x=x)
    return jnp.diag(x.ravel()).reshape(x.shape * 2)


def _normalize_matrix_axes(axis1: int, axis2: int, ndim: int) -> tuple[int, int]:
    axes = validation.normalize_axis(axis1, ndim), validation.normalize_axis(axis2, ndim)
    if axes[0] == axes[1]:
        raise ValueError(f"the two axes must differ, but got {axis1} and {axis2}.")
    return axes


@operation("DiagonalScatter")
def diagonal_scatter(
    x: Array, src: Array, offset: int = 0, axis1: int = 0, axis2: int = 1
) -> Array:
    """Return `x` with `src` in place of `diagonal(x, offset, axis1, axis2)`.

    Example:
        >>> F.diagonal_scatter(jnp.zeros((2, 3), int), jnp.array([1, 2]), 1).tolist()
        [[0, 1, 0], [0, 0, 2]]
    """
    axes = _normalize_matrix_axes(axis1, axis2, x.ndim)
    validation.check_shape(diagonal(x, offset, *axes).shape, src=src)
    steps = jnp.arange(src.shape[-1], dtype=jnp.int32)
    indexer = jnp.moveaxis(x, axes, (-2, -1)).at[
        ..., steps - min(offset, 0), steps + max(offset, 0)
    ]
    return jnp.moveaxis(indexer.set(src.astype(x.dtype), unique_indices=True), (-2, -1), axes)


@operation("DiagEmbed")
def diag_embed(x: Array, offset: int = 0, axis1: int = -2, axis2: int = -1) -> Array:
    """Build square matrices in two new axes, with the last axis of `x` on diagonal `offset`.

    Example:
        >>> F.diag_embed(jnp.array([1, 2]), 1).tolist()
        [[0, 1, 0], [0, 0, 2], [0, 0, 0]]
    """
    validation.check_min_rank(1, x=x)
    axes, size = _normalize_matrix_axes(axis1, axis2, x.ndim + 1), x.shape[-1] + abs(offset)
    zeros = jnp.zeros((*x.shape[:-1], size, size), x.dtype)
    return jnp.moveaxis(diagonal_scatter(zeros, x, offset, -2, -1), (-2, -1), axes)


@operation("FillDiagonal")
def fill_diagonal(x: Array, value: Operand, wrap: bool = False) -> Array:
    """Set x[i, i, ...] to `value`. With `wrap`, a tall matrix's diagonal restarts after a gap.

    Example:
        >>> F.fill_diagonal(jnp.zeros((4, 2), int), 7, wrap=True).tolist()
        [[7, 0], [0, 7], [0, 0], [7, 0]]
    """
    validation.check_min_rank(2, x=x)
    if x.ndim > 2 and len(set(x.shape)) > 1:
        raise ValueError(f"all axes must have the same size, but got the shape {x.shape}.")
    rows, *other_coordinates = jnp.indices(x.shape, jnp.int32)
    rows = rows % (x.shape[1] + 1) if wrap else rows
    is_diagonal = (rows == jnp.stack(other_coordinates)).all(0)
    return jnp.where(is_diagonal, jnp.asarray(value).astype(x.dtype), x)


@operation("MatrixBandPart")
def band_part(x: Array, lower: int, upper: int) -> Array:
    """Keep `lower` subdiagonals and `upper` superdiagonals. A negative count keeps them all.

    Example:
        >>> F.band_part(jnp.ones((3, 3), int), 0, 1).tolist()
        [[1, 1, 0], [0, 1, 1], [0, 0, 1]]
    """
    validation.check_min_rank(2, x=x)
    x = x if lower < 0 else jnp.triu(x, -lower)
    return x if upper < 0 else jnp.tril(x, upper)


@operation("BlockDiag")
def block_diag(blocks: Sequence[Array]) -> Array:
    """Build a block-diagonal matrix. A scalar or a vector is a block of one row.

    Example:
        >>> F.block_diag([jnp.array([1, 2]), jnp.array(3)]).tolist()
        [[1, 2, 0], [0, 0, 3]]
    """
    validation.check_concatenable(blocks)
    return linalg.block_diag(*blocks)


@operation("TrilIndices")
def triangle_indices(rows: int, columns: int, offset: int, upper: bool, dtype: DTypeLike) -> Array:
    """Return the coordinates, [2, count], of the elements that `triu` or `tril` keeps.

    Example:
        >>> F.triangle_indices(2, 2, 0, False, jnp.int32).tolist()
        [[0, 1, 1], [0, 0, 1]]
    """
    if min(rows, columns) < 0:
        raise ValueError(f"'row' and 'col' must not be negative, but got {rows} and {columns}.")
    if not jnp.issubdtype(dtype, jnp.integer):
        raise TypeError(f"'dtype' must be an integer dtype, but got {dtype}.")
    get_indices = np.triu_indices if upper else np.tril_indices
    return jnp.asarray(np.stack(get_indices(rows, offset, columns)), dtype)
