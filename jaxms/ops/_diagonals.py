"""Building and replacing diagonals, bands and triangles."""

from typing import ClassVar

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.functional.bands import ALIGNMENTS
from jaxms.ops._primitive import Primitive, UnaryPrimitive
from jaxms.typing import DTypeLike, IntOrInts, Scalar

__all__ = [
    "Diag", "FillDiagonal", "MatrixBandPart", "MatrixDiagPartV3", "MatrixDiagV3", "MatrixSetDiagV3",
    "Tril", "TrilIndices", "Triu", "TriuIndices", "block_diag", "diag", "diag_embed", "diagflat",
    "diagonal_scatter", "matrix_band_part", "matrix_diag", "matrix_diag_part", "matrix_set_diag",
    "tril_indices", "triu_indices",
]  # fmt: skip


def _to_int(value: int | Tensor) -> int:
    """Return an int, or the only element of a Tensor of any rank."""
    return np.array(to_static_argument(value)).item()


def diag(input: Tensor) -> Tensor:
    """Return the Tensor of shape `input.shape * 2` whose generalised diagonal is `input`."""
    return apply_operation(F.diag, input)


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return matrices in the axes `dim1` and `dim2`, with the last axis on diagonal `offset`."""
    return apply_operation(F.diag_embed, input, offset, dim1, dim2)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return the matrix with the row-major elements of `input` on diagonal `offset`."""
    return require_tensor("diagflat", "input", input).diagflat(offset)


def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """Return a copy with `src` in place of `diagonal(input, offset, dim1, dim2)`."""
    return apply_operation(F.diagonal_scatter, input, src, offset, dim1, dim2)


def block_diag(*inputs: Tensor) -> Tensor:
    """Return a block-diagonal matrix. A scalar or a vector is a block of one row."""
    return apply_operation(F.block_diag, inputs)


def matrix_band_part(x: Tensor, lower: int | Tensor, upper: int | Tensor) -> Tensor:
    """Keep `lower` subdiagonals and `upper` superdiagonals. A negative count keeps them all."""
    return apply_operation(F.band_part, x, _to_int(lower), _to_int(upper))


def matrix_diag(
    x: Tensor,
    k: IntOrInts | Tensor = 0,
    num_rows: int | Tensor = -1,
    num_cols: int | Tensor = -1,
    padding_value: Tensor | Scalar = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Build matrices whose diagonal `k`, or whose diagonals k[1] down to k[0], are `x`."""
    sizes = _to_int(num_rows), _to_int(num_cols)
    return apply_operation(F.matrix_diag, x, k, *sizes, padding_value, align)


def matrix_diag_part(
    x: Tensor, k: IntOrInts | Tensor, padding_value: Tensor | Scalar, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Return the diagonal `k`, or the diagonals k[1] down to k[0] as padded rows."""
    return apply_operation(F.matrix_diag_part, x, k, padding_value, align)


def matrix_set_diag(
    x: Tensor, diagonal: Tensor, k: IntOrInts | Tensor = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Return a copy with `diagonal` in place of what `matrix_diag_part` returns."""
    return apply_operation(F.matrix_set_diag, x, diagonal, k, align)


def tril_indices(row: int, col: int, offset: int = 0, *, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Return the coordinates, [2, count], of the lower triangle of a matrix."""
    return TrilIndices(row, col, offset, dtype)()


def triu_indices(row: int, col: int, offset: int = 0, *, dtype: DTypeLike = dtypes.int64) -> Tensor:
    """Return the coordinates, [2, count], of the upper triangle of a matrix."""
    return TriuIndices(row, col, offset, dtype)()


class Diag(UnaryPrimitive, operation=F.diag):
    """The Tensor of shape `input.shape * 2` whose generalised diagonal is `input`."""


class FillDiagonal(Primitive):
    """A copy with `fill_value` on the diagonal, which with `wrap` restarts in a tall matrix."""

    def __init__(self, fill_value: float, wrap: bool = False) -> None:
        self.fill_value = self._validator.check_type(
            "fill_value", fill_value, int | float, "a float"
        )
        self.wrap = self._validator.check_bool("wrap", wrap)

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.fill_diagonal, input_x, self.fill_value, self.wrap)


class MatrixBandPart(Primitive):
    """Keeps `lower` subdiagonals and `upper` superdiagonals. A negative count keeps them all."""

    def __call__(self, x: Tensor, lower: int | Tensor, upper: int | Tensor) -> Tensor:
        return matrix_band_part(x, lower, upper)


class _BandPrimitive(Primitive):
    def __init__(self, align: str = "RIGHT_LEFT") -> None:
        self.align = self._validator.check_choice("align", align, ALIGNMENTS)


class MatrixDiagV3(_BandPrimitive):
    """See `matrix_diag`."""

    def __call__(
        self, x: Tensor, k: Tensor, num_rows: Tensor, num_cols: Tensor, padding_value: Tensor
    ) -> Tensor:
        return matrix_diag(x, k, num_rows, num_cols, padding_value, self.align)


class MatrixDiagPartV3(_BandPrimitive):
    """See `matrix_diag_part`."""

    def __call__(self, x: Tensor, k: Tensor, padding_value: Tensor) -> Tensor:
        return matrix_diag_part(x, k, padding_value, self.align)


class MatrixSetDiagV3(_BandPrimitive):
    """See `matrix_set_diag`."""

    def __call__(self, x: Tensor, diagonal: Tensor, k: Tensor) -> Tensor:
        return matrix_set_diag(x, diagonal, k, self.align)


class _Triangle(Primitive):
    def __init__(self, diagonal: int = 0) -> None:
        self.diagonal = self._validator.check_int("diagonal", diagonal)

    def __call__(self, input: Tensor) -> Tensor:
        return apply_operation(type(self)._operation, input, self.diagonal)


class Tril(_Triangle, operation=F.tril):
    """Zeroes the elements above a diagonal of the last two axes."""


class Triu(_Triangle, operation=F.triu):
    """Zeroes the elements below a diagonal of the last two axes."""


class _TriangleIndices(Primitive):
    _is_upper: ClassVar[bool]

    def __init__(
        self, row: int, col: int, offset: int = 0, dtype: DTypeLike = dtypes.int32
    ) -> None:
        self.row = self._validator.check_int("row", row, 0)
        self.col = self._validator.check_int("col", col, 0)
        self.offset, self.dtype = (
            self._validator.check_int("offset", offset),
            dtypes.to_dtype(dtype),
        )

    def __call__(self) -> Tensor:
        arguments = (self.row, self.col, self.offset, self._is_upper, self.dtype)
        return apply_operation(F.triangle_indices, *arguments)


class TrilIndices(_TriangleIndices):
    """The coordinates, [2, count], of the lower triangle of a matrix."""

    _is_upper = False


class TriuIndices(_TriangleIndices):
    """The coordinates, [2, count], of the upper triangle of a matrix."""

    _is_upper = True
