"""Tensor's products and linear algebra. Matrices are in the last two axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxms import functional as F
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.typing import (
    ArrayLike,
    TensorData,
)

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class LinalgMethods(ConversionMethods):
    __slots__ = ()

    def addmm(
        self, mat1: ArrayLike, mat2: ArrayLike, *, beta: TensorData = 1, alpha: TensorData = 1
    ) -> Tensor:
        """Return beta·self + alpha·(mat1 @ mat2), for two matrices."""
        return apply_operation(F.addmm, self, mat1, mat2, beta, alpha)

    def baddbmm(
        self, batch1: ArrayLike, batch2: ArrayLike, beta: TensorData = 1, alpha: TensorData = 1
    ) -> Tensor:
        """Return beta·self + alpha·(batch1 @ batch2), for two batches of matrices."""
        return apply_operation(F.baddbmm, self, batch1, batch2, beta, alpha)

    def addbmm(
        self, batch1: ArrayLike, batch2: ArrayLike, *, beta: TensorData = 1, alpha: TensorData = 1
    ) -> Tensor:
        """Return beta·self + alpha·Σᵢ batch1ᵢ @ batch2ᵢ, for two batches of matrices."""
        return apply_operation(F.addbmm, self, batch1, batch2, beta, alpha)

    def addmv(
        self, mat: ArrayLike, vec: ArrayLike, *, beta: TensorData = 1, alpha: TensorData = 1
    ) -> Tensor:
        """Return beta·self + alpha·(mat @ vec), with the factors cast to this dtype."""
        return apply_operation(F.addmv, self, mat, vec, beta, alpha)

    def outer(self, vec2: ArrayLike) -> Tensor:
        return apply_operation(F.outer, self, vec2)

    def addr(
        self, vec1: ArrayLike, vec2: ArrayLike, beta: TensorData = 1, alpha: TensorData = 1
    ) -> Tensor:
        """Return beta·self + alpha·outer(vec1, vec2), with the factors cast to this dtype."""
        return apply_operation(F.addr, self, vec1, vec2, beta, alpha)

    def ger(self, vec2: ArrayLike) -> Tensor:
        return apply_operation(F.ger, self, vec2)

    def inner(self, other: ArrayLike) -> Tensor:
        return apply_operation(F.inner, self, other)

    def dot(self, other: ArrayLike) -> Tensor:
        return apply_operation(F.dot, self, other)

    def cross(self, other: ArrayLike, dim: int | None = None) -> Tensor:
        """Return the cross product along `dim`, by default the first axis of size 3."""
        return apply_operation(F.cross, self, other, dim)

    def adjoint(self) -> Tensor:
        return apply_operation(F.adjoint, self)

    @property
    def mH(self) -> Tensor:
        """The result of `adjoint`."""
        return self.adjoint()

    def det(self) -> Tensor:
        return apply_operation(F.det, self)

    matrix_determinant = det

    def slogdet(self) -> tuple[Tensor, Tensor]:
        """Return the sign of the determinant, and the logarithm of its absolute value."""
        return apply_operation(F.slogdet, self)

    log_matrix_determinant = slogdet

    def logdet(self) -> Tensor:
        return apply_operation(F.logdet, self)

    def matrix_power(self, n: int) -> Tensor:
        return apply_operation(F.matrix_power, self, n)

    def triangular_solve(
        self, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Solve A @ x = self, or Aᵀ @ x = self, for one triangle of A. Return x and a copy of A."""
        matrix = A.conj() if transpose else A
        return apply_operation(
            F.triangular_solve, matrix, self, not upper, transpose, unitriangular
        ), A.clone()

    def cholesky_solve(self, input2: ArrayLike, upper: bool = False) -> Tensor:
        """Solve A @ x = self, given the Cholesky factor `input2` of A."""
        return apply_operation(F.cholesky_solve, self, input2, upper)

    def cholesky_inverse(self, upper: bool = False) -> Tensor:
        return apply_operation(F.cholesky_inverse, self, upper)

    def lu_solve(self, LU_data: ArrayLike, LU_pivots: ArrayLike) -> Tensor:
        """Solve A @ x = self, given the packed LU factors of A and pivots that count from 1."""
        return apply_operation(F.lu_solve, self, LU_data, LU_pivots)

    def lstsq(self, A: ArrayLike) -> Tensor:
        return apply_operation(F.lstsq, self, A)

    def cholesky(self, upper: bool = False) -> Tensor:
        return apply_operation(F.cholesky, self, upper)

    def qr(self, some: bool = True) -> tuple[Tensor, Tensor]:
        """Return the orthogonal factor Q and the upper triangular factor R."""
        return apply_operation(F.qr, self, not some)

    def geqrf(self) -> tuple[Tensor, Tensor]:
        """R with the Householder vectors of Q below its diagonal, and their factors tau."""
        return apply_operation(F.geqrf, self)

    def orgqr(self, input2: ArrayLike) -> Tensor:
        return apply_operation(F.orgqr, self, input2)

    def ormqr(
        self, input2: ArrayLike, input3: ArrayLike, left: bool = True, transpose: bool = False
    ) -> Tensor:
        """Multiply `input3` by Q or Qᴴ, from the left or right.

        `self` and `input2` are results of `geqrf`.
        """
        return apply_operation(F.ormqr, self, input2, input3, left, transpose)

    def svd(
        self, full_matrices: bool = False, compute_uv: bool = True
    ) -> tuple[Tensor, Tensor, Tensor] | Tensor:
        """Return (s, U, V) such that the matrix is U @ diag(s) @ Vᴴ, or only s."""
        if compute_uv:
            return apply_operation(F.svd, self, full_matrices)
        return apply_operation(F.singular_values, self)

    def eigvals(self) -> Tensor:
        return apply_operation(F.eigvals, self)
