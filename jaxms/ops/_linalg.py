"""Determinants, norms, functions of matrices and linear systems.

Matrices are in the last two axes.
"""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive, UnaryPrimitive
from jaxms.typing import Axes, DTypeLike, Scalar

__all__ = [
    "CholeskyInverse", "CholeskySolve", "LogMatrixDeterminant", "Lstsq", "LuSolve",
    "MatrixDeterminant", "MatrixExp", "MatrixInverse", "MatrixPower", "MatrixSolve",
    "MatrixTriangularSolve", "Trace", "adjoint", "cholesky_inverse", "cholesky_solve", "cond",
    "det", "log_matrix_determinant", "logdet", "lstsq", "lu_solve", "matrix_determinant",
    "matrix_exp", "matrix_norm", "matrix_power", "matrix_solve", "pinv", "slogdet", "trace",
    "vector_norm",
]  # fmt: skip


def adjoint(x: Tensor) -> Tensor:
    """Return the conjugate transpose of each matrix."""
    return apply_operation(F.adjoint, x)


def det(input: Tensor) -> Tensor:
    """Return the determinant."""
    return apply_operation(F.det, input)


matrix_determinant = det


def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """Return the sign of the determinant, and the logarithm of its absolute value."""
    return apply_operation(F.slogdet, input)


log_matrix_determinant = slogdet


def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of the determinant, which is NaN if that is negative."""
    return apply_operation(F.logdet, input)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """Raise each matrix to the integer power `n`."""
    return apply_operation(F.matrix_power, input, n)


def matrix_exp(input: Tensor) -> Tensor:
    """Return the matrix exponential."""
    return apply_operation(F.matrix_exp, input)


def pinv(
    x: Tensor,
    *,
    atol: Tensor | Scalar | None = None,
    rtol: Tensor | Scalar | None = None,
    hermitian: bool = False,
) -> Tensor:
    """Return the pseudo-inverse.

    Singular values up to max(atol, rtol·σ₁) count as 0. Without either tolerance, `rtol` is the
    machine epsilon times the larger dimension.
    """
    return apply_operation(F.pinv, x, atol, rtol, hermitian)


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """Return the condition number in the matrix norm `p`, by default the spectral norm."""
    return apply_operation(F.cond, A, p)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    axis: Axes = (-2, -1),
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the matrix norm along two axes, after a cast to `dtype`."""
    return A.norm(ord, axis, keepdims, dtype=dtype)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    axis: Axes = None,
    keepdims: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the p-norm of the elements along `axis`, after a cast to `dtype`."""
    return apply_operation(F.lp_norm, x if dtype is None else x.to(dtype), axis, ord, keepdims)


def trace(input: Tensor) -> Tensor:
    """Return the sum of the diagonal of one matrix, in its dtype."""
    return apply_operation(F.trace, input)


def matrix_solve(matrix: Tensor, rhs: Tensor, adjoint: bool = False) -> Tensor:
    """Solve matrix @ x = rhs, or with `adjoint`, matrixᴴ @ x = rhs."""
    return apply_operation(F.solve, matrix, rhs, adjoint)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve A @ x = input, given the Cholesky factor `input2` of A."""
    return apply_operation(F.cholesky_solve, input, input2, upper)


def cholesky_inverse(input_x: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of a matrix, given its Cholesky factor."""
    return apply_operation(F.cholesky_inverse, input_x, upper)


def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Solve A @ x = b, given the packed LU factors of A and its pivots, which count from 1."""
    return apply_operation(F.lu_solve, b, LU_data, LU_pivots)


def lstsq(input: Tensor, A: Tensor) -> Tensor:
    """Return the least-squares solution of input @ x = A that has the smallest norm."""
    return apply_operation(F.lstsq, input, A)


class MatrixDeterminant(UnaryPrimitive, operation=F.det):
    """The determinant."""


class LogMatrixDeterminant(Primitive):
    """The sign of the determinant, and the logarithm of its absolute value."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.slogdet, input)


class MatrixPower(Primitive):
    """Raises each matrix to the integer power `n`."""

    def __init__(self, n: int) -> None:
        self.n = self._validator.check_int("n", n)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.matrix_power, x, self.n)


class MatrixExp(UnaryPrimitive, operation=F.matrix_exp):
    """The matrix exponential."""


class Trace(UnaryPrimitive, operation=F.trace):
    """The sum of the diagonal of one matrix, in its dtype."""


class MatrixInverse(Primitive):
    """The inverse of each matrix, or of its conjugate transpose."""

    def __init__(self, adjoint: bool = False) -> None:
        self.adjoint = self._validator.check_bool("adjoint", adjoint)

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.inverse, adjoint(x) if self.adjoint else x)


class MatrixSolve(Primitive):
    """Solves matrix @ x = rhs, or with `adjoint`, matrixᴴ @ x = rhs."""

    def __init__(self, adjoint: bool = False) -> None:
        self.adjoint = self._validator.check_bool("adjoint", adjoint)

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        return apply_operation(F.solve, matrix, rhs, self.adjoint)


class MatrixTriangularSolve(Primitive):
    """Solves a system as MatrixSolve does, for one triangle of `matrix`."""

    def __init__(self, lower: bool = True, adjoint: bool = False) -> None:
        self.lower = self._validator.check_bool("lower", lower)
        self.adjoint = self._validator.check_bool("adjoint", adjoint)

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        return apply_operation(F.triangular_solve, matrix, rhs, self.lower, self.adjoint)


class CholeskySolve(Primitive):
    """Solves A @ x = x1, given the Cholesky factor `x2` of A."""

    def __init__(self, upper: bool = False) -> None:
        self.upper = self._validator.check_bool("upper", upper)

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return apply_operation(F.cholesky_solve, x1, x2, self.upper)


class CholeskyInverse(Primitive):
    """The inverse of a matrix, given its Cholesky factor."""

    def __init__(self, upper: bool = False) -> None:
        self.upper = self._validator.check_bool("upper", upper)

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.cholesky_inverse, input_x, self.upper)


class LuSolve(Primitive):
    """Solves A @ x = x, given the packed LU factors of A and its pivots, which count from 1."""

    def __call__(self, x: Tensor, lu_data: Tensor, lu_pivots: Tensor) -> Tensor:
        return apply_operation(F.lu_solve, x, lu_data, lu_pivots)


class Lstsq(Primitive):
    """The least-squares solution of matrix @ x = rhs that has the smallest norm."""

    def __init__(self, fast: bool = True, l2_regularizer: float = 0.0) -> None:
        self.fast = self._validator.check_equal("fast", fast, True)
        self.l2_regularizer = self._validator.check_equal("l2_regularizer", l2_regularizer, 0)

    def __call__(self, matrix: Tensor, rhs: Tensor) -> Tensor:
        return apply_operation(F.lstsq, matrix, rhs)
