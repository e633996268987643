"""Bands of diagonals, packed as the rows of a matrix from the highest diagonal to the lowest.

`k` is one diagonal, whose packed form is a vector, or the (lowest, highest) pair of a band. In
`align`, the first word gives the side at which a short superdiagonal starts or ends in its row, and
the second that of a subdiagonal.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxms import validation
from jaxms.functional._operation import Operand, operation
from jaxms.typing import IntOrInts

__all__ = ["matrix_diag", "matrix_diag_part", "matrix_set_diag"]

ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


def _get_band_limits(k: IntOrInts) -> tuple[int, int]:
    limits = np.ravel(k).tolist()
    if len(limits) not in (1, 2) or limits[0] > limits[-1]:
        raise ValueError(f"'k' must be an int or an ascending pair of ints, but got {k}.")
    return limits[0], limits[-1]


def _locate_band(shape: tuple[int, ...], k: IntOrInts, align: str) -> tuple[Array, Array]:
    """Return the row and the column of each packed element. Those of the padding are too large."""
    validation.check_one_of(ALIGNMENTS, align=align)
    (low, high), (rows, columns) = _get_band_limits(k), shape[-2:]
    if not (-rows < low or low == 0) or not (high < columns or high == 0):
        raise ValueError(f"'k' must be in ({-rows}, {columns}), but got {k}.")
    offsets = np.arange(high, low - 1, -1, dtype=np.int32)[:, None]
    first_rows, first_columns = np.maximum(-offsets, 0), np.maximum(offsets, 0)
    lengths = np.minimum(rows - first_rows, columns - first_columns)
    is_right_aligned = np.where(offsets > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
    steps = (
        jnp.arange(lengths.max(), dtype=jnp.int32) - (lengths.max() - lengths) * is_right_aligned
    )
    steps = jnp.where((steps >= 0) & (steps < lengths), steps, max(rows, columns))
    selection = 0 if low == high else slice(None)
    return (steps + first_rows)[selection], (steps + first_columns)[selection]


@operation("MatrixDiagPartV3")
def matrix_diag_part(
    x: Array, k: IntOrInts = 0, padding_value: Operand = 0, align: str = "RIGHT_LEFT"
) -> Array:
    """Pack the diagonals `k` of the matrices `x`. Short diagonals are padded.

    Example:
        >>> F.matrix_diag_part(jnp.array([[1, 2], [3, 4]]), (0, 1), 9).tolist()
        [[9, 2], [1, 4]]
    """
    validation.check_min_rank(2, x=x)
    rows, columns = _locate_band(x.shape, k, align)
    padding = jnp.asarray(padding_value).astype(x.dtype).reshape(())
    return jnp.where(rows < x.shape[-2], x.at[..., rows, columns].get(mode="clip"), padding)


@operation("MatrixSetDiagV3")
def matrix_set_diag(
    x: Array, diagonals: Array, k: IntOrInts = 0, align: str = "RIGHT_LEFT"
) -> Array:
    """Return the matrices `x` with the packed `diagonals` in place of their diagonals `k`.

    Example:
        >>> F.matrix_set_diag(jnp.array([[1, 2], [3, 4]]), jnp.array([7]), -1).tolist()
        [[1, 2], [7, 4]]
    """
    validation.check_min_rank(2, x=x)
    validation.check_same_dtype(x=x, diagonals=diagonals)
    rows, columns = _locate_band(x.shape, k, align)
    validation.check_shape(x.shape[:-2] + rows.shape, diagonals=diagonals)
    return x.at[..., rows, columns].set(diagonals, mode="drop")


@operation("MatrixDiagV3")
def matrix_diag(
    diagonals: Array,
    k: IntOrInts = 0,
    rows: int = -1,
    columns: int = -1,
    padding_value: Operand = 0,
    align: str = "RIGHT_LEFT",
) -> Array:
    """Build matrices from the packed `diagonals`, with `padding_value` elsewhere.

    One size of −1 is the smallest that fits. Two give the smallest square.

    Example:
        >>> F.matrix_diag(jnp.array([1, 2]), 1, rows=2).tolist()
        [[0, 1, 0], [0, 0, 2]]
    """
    low, high = _get_band_limits(k)
    packed_rank = 1 if low == high else 2
    validation.check_min_rank(packed_rank, diagonals=diagonals)
    min_rows, min_columns = diagonals.shape[-1] - min(high, 0), diagonals.shape[-1] + max(low, 0)
    if rows == columns == -1:
        rows = columns = max(min_rows, min_columns)
    sizes = (min_rows if rows == -1 else rows, min_columns if columns == -1 else columns)
    padding = jnp.asarray(padding_value).astype(diagonals.dtype).reshape(())
    x = jnp.full(diagonals.shape[:-packed_rank] + sizes, padding)
    return matrix_set_diag(x, diagonals, k, align)
