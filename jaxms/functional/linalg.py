"""Determinants, functions of matrices and linear systems.

Matrices are in the last two axes, and the leading axes broadcast. 16-bit floats are computed in
float32.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import linalg

from jaxms import validation
from jaxms.functional import reductions
from jaxms.functional._matrices import call_in_full_precision, check_square, prepare_system
from jaxms.functional._operation import Operand, operation
from jaxms.functional.matmul_ops import batch_mat_mul, inverse

__all__ = [
    "adjoint", "cholesky_inverse", "cholesky_solve", "cond", "det", "logdet", "lstsq", "lu_solve",
    "matrix_exp", "matrix_power", "pinv", "singular_values", "slogdet", "solve", "trace",
    "triangular_solve",
]  # fmt: skip


@operation("Adjoint")
def adjoint(x: Array) -> Array:
    """Compute the conjugate transpose of each matrix.

    Example:
        >>> F.adjoint(jnp.array([[1 + 2j]]))
        Array([[1.-2.j]], dtype=complex64)
    """
    validation.check_min_rank(2, x=x)
    return x.mT.conj()


@operation("MatrixDeterminant")
def det(x: Array) -> Array:
    """Compute the determinant.

    Example:
        >>> F.det(jnp.array([[1.0, 2.0], [3.0, 4.0]]))
        Array(-2., dtype=float32)
    """
    check_square(x=x)
    return call_in_full_precision(jnp.linalg.det, x)


@operation("LogMatrixDeterminant")
def slogdet(x: Array) -> tuple[Array, Array]:
    """Compute the sign of the determinant, and the logarithm of its absolute value.

    Example:
        >>> F.slogdet(jnp.array([[-2.0]]))
        (Array(-1., dtype=float32), Array(0.6931, dtype=float32))
    """
    check_square(x=x)
    sign, logarithm = call_in_full_precision(jnp.linalg.slogdet, x)
    return sign, logarithm.astype(x.dtype)


@operation("LogDet")
def logdet(x: Array) -> Array:
    """Compute the logarithm of the determinant, which is NaN if that is negative.

    Example:
        >>> F.logdet(jnp.array([[2.0]]))
        Array(0.6931, dtype=float32)
    """
    sign, logarithm = slogdet(x)
    return logarithm + jnp.log(sign)


@operation("MatrixPower")
def matrix_power(x: Array, n: int) -> Array:
    """Raise each matrix to the integer power `n`.

    Example:
        >>> F.matrix_power(jnp.array([[1, 1], [0, 1]]), 3)
        Array([[1, 3],
               [0, 1]], dtype=int32)
    """
    check_square(x=x)
    if n < 0:
        x = inverse(x)
    with jax.default_matmul_precision("highest"):
        return jnp.linalg.matrix_power(x, abs(n))


@operation("MatrixExp")
def matrix_exp(x: Array) -> Array:
    """Compute the matrix exponential.

    Example:
        >>> F.matrix_exp(jnp.array([[1.0]]))
        Array([[2.7183]], dtype=float32)
    """
    check_square(x=x)
    return call_in_full_precision(functools.partial(linalg.expm, max_squarings=64), x)


@operation("Pinv")
def pinv(
    x: Array, atol: Operand | None = None, rtol: Operand | None = None, hermitian: bool = False
) -> Array:
    """Compute the pseudo-inverse.

    Singular values up to max(atol, rtol·σ₁) count as 0. Without either tolerance, `rtol` is the
    machine epsilon times the larger dimension.

    Example:
        >>> F.pinv(jnp.array([[2.0, 0.0]]))
        Array([[0.5],
               [0. ]], dtype=float32)
    """
    validation.check_min_rank(2, x=x)
    validation.check_float_dtype(x=x)
    if rtol is None:
        rtol = float(jnp.finfo(x.dtype).eps) * max(x.shape[-2:]) if atol is None else 0.0
    if atol is not None and x.size:
        largest = singular_values(lax.stop_gradient(x))[..., 0]
        rtol = jnp.maximum(rtol, atol / jnp.where(largest == 0, 1, largest))
    return call_in_full_precision(
        functools.partial(jnp.linalg.pinv, rtol=rtol, hermitian=hermitian), x
    )


@operation("Svd")
def singular_values(x: Array) -> Array:
    """Compute the singular values, in descending order.

    Example:
        >>> F.singular_values(jnp.array([[3.0, 0.0], [0.0, -4.0]]))
        Array([4., 3.], dtype=float32)
    """
    validation.check_min_rank(2, x=x)
    return call_in_full_precision(jnp.linalg.svdvals, x)


@operation("Cond")
def cond(x: Array, p: float | str | None = None) -> Array:
    """Compute the condition number in the matrix norm `p`, by default the spectral norm.

    Example:
        >>> F.cond(jnp.array([[1.0, 0.0], [0.0, 4.0]]))
        Array(4., dtype=float32)
    """
    validation.check_min_rank(2, x=x)
    return call_in_full_precision(functools.partial(jnp.linalg.cond, p=p), x)


@operation("Trace")
def trace(x: Array) -> Array:
    """Compute the sum of the diagonal of one matrix, in its dtype.

    Example:
        >>> F.trace(jnp.array([[1, 2], [3, 4]]))
        Array(5, dtype=int32)
    """
    validation.check_rank(2, x=x)
    return reductions.reduce_sum(x.diagonal())


@operation("MatrixSolve")
def solve(a: Array, b: Array, adjoint: bool = False) -> Array:
    """Solve a @ x = b, or with `adjoint`, aᴴ @ x = b.

    Example:
        >>> F.solve(jnp.array([[2.0]]), jnp.array([[6.0]]))
        Array([[3.]], dtype=float32)
    """
    a, b = prepare_system(a, b)
    return call_in_full_precision(jnp.linalg.solve, a.mT.conj() if adjoint else a, b)


@operation("MatrixTriangularSolve")
def triangular_solve(
    a: Array, b: Array, lower: bool = True, adjoint: bool = False, unit_diagonal: bool = False
) -> Array:
    """Solve a system as `solve` does, for one triangle of `a`.

    Example:
        >>> F.triangular_solve(jnp.array([[2.0, 0.0], [1.0, 1.0]]), jnp.array([[2.0], [3.0]]))
        Array([[1.],
               [2.]], dtype=float32)
    """
    function = functools.partial(
        lax.linalg.triangular_solve,
        left_side=True,
        lower=lower,
        transpose_a=adjoint,
        conjugate_a=adjoint,
        unit_diagonal=unit_diagonal,
    )
    return call_in_full_precision(function, *prepare_system(a, b))


@operation("CholeskySolve")
def cholesky_solve(b: Array, factor: Array, upper: bool = False) -> Array:
    """Solve A @ x = b, given the Cholesky factor `factor` of A.

    Example:
        >>> F.cholesky_solve(jnp.array([[8.0]]), jnp.array([[2.0]]))
        Array([[2.]], dtype=float32)
    """
    y = triangular_solve(factor, b, not upper, upper)
    return triangular_solve(factor, y, not upper, not upper)


@operation("CholeskyInverse")
def cholesky_inverse(factor: Array, upper: bool = False) -> Array:
    """Compute the inverse of a matrix, given its Cholesky factor.

    Example:
        >>> F.cholesky_inverse(jnp.array([[2.0]]))
        Array([[0.25]], dtype=float32)
    """
    check_square(factor=factor)
    return cholesky_solve(jnp.eye(factor.shape[-1], dtype=factor.dtype), factor, upper)


@operation("LuSolve")
def lu_solve(b: Array, lu: Array, pivots: Array) -> Array:
    """Solve A @ x = b, given the packed LU factors of A and its pivots, which count from 1.

    Example:
        >>> F.lu_solve(jnp.array([[6.0]]), jnp.array([[2.0]]), jnp.array([1]))
        Array([[3.]], dtype=float32)
    """
    lu, b = prepare_system(lu, b)
    validation.check_integer_dtype(pivots=pivots)
    indices = lax.linalg.lu_pivots_to_permutation(pivots.astype(jnp.int32) - 1, lu.shape[-1])
    rows = jnp.take_along_axis(b, jnp.broadcast_to(indices, b.shape[:-1])[..., None], -2)
    return triangular_solve(lu, triangular_solve(lu, rows, unit_diagonal=True), lower=False)


@operation("Lstsq")
def lstsq(a: Array, b: Array) -> Array:
    """Compute the least-squares solution of a @ x = b that has the smallest norm.

    Example:
        >>> F.lstsq(jnp.array([[1.0], [1.0]]), jnp.array([[1.0], [3.0]]))
        Array([[2.]], dtype=float32)
    """
    validation.check_min_rank(2, a=a)
    return batch_mat_mul(pinv(a), b[:, None] if b.ndim == 1 else b)
