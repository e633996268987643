"""Matrix decompositions.

Matrices are in the last two axes, and 16-bit floats are computed in float32.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._matrices import call_in_full_precision, check_square
from jaxms.functional._operation import operation
from jaxms.functional._promotion import (
    to_accumulation_dtype,
)
from jaxms.functional.matmul_ops import batch_mat_mul

__all__ = [
    "cholesky", "eig", "eigh", "eigvals", "geqrf", "lu_factor", "lu_unpack",
    "orgqr", "ormqr", "qr", "svd",
]  # fmt: skip


@operation("Cholesky")
def cholesky(x: Array, upper: bool = False) -> Array:
    """Compute the lower factor L of L @ Lᴴ, or with `upper`, Lᴴ.

    It is NaN if the matrix is not positive definite.

    Example:
        >>> F.cholesky(jnp.array([[4.0, 2.0], [2.0, 2.0]]))
        Array([[2., 0.],
               [1., 1.]], dtype=float32)
    """
    check_square(x=x)
    return call_in_full_precision(functools.partial(jnp.linalg.cholesky, upper=upper), x)


@operation("Qr")
def qr(x: Array, full_matrices: bool = False) -> tuple[Array, Array]:
    """Compute the orthogonal factor Q and the upper triangular factor R.

    Example:
        >>> F.qr(jnp.array([[-2.0]]))
        (Array([[1.]], dtype=float32), Array([[-2.]], dtype=float32))
    """
    validation.check_min_rank(2, x=x)
    q, r = call_in_full_precision(functools.partial(lax.linalg.qr, full_matrices=full_matrices), x)
    return q, r


@operation("Geqrf")
def geqrf(x: Array) -> tuple[Array, Array]:
    """R with the Householder vectors of Q below its diagonal, and their factors tau.

    Example:
        >>> F.geqrf(jnp.array([[3.0], [4.0]]))[1]
        Array([1.6], dtype=float32)
    """
    validation.check_min_rank(2, x=x)
    packed, tau = call_in_full_precision(functools.partial(jnp.linalg.qr, mode="raw"), x)
    return packed.mT, tau


@operation("Orgqr")
def orgqr(x: Array, tau: Array) -> Array:
    """Compute the first columns of Q, from the results of `geqrf`.

    Example:
        >>> F.orgqr(*F.geqrf(jnp.array([[3.0], [4.0]]))).T
        Array([[-0.6, -0.8]], dtype=float32)
    """
    validation.check_min_rank(2, x=x)
    validation.check_same_dtype(x=x, tau=tau)
    return call_in_full_precision(lax.linalg.householder_product, x, tau)


@operation("Ormqr")
def ormqr(x: Array, tau: Array, other: Array, left: bool = True, transpose: bool = False) -> Array:
    """Multiply `other` by Q or Qᴴ, from the left or right. `x` and `tau` are results of `geqrf`.

    Example:
        >>> x = jnp.array([[3.0], [4.0]])
        >>> F.ormqr(*F.geqrf(x), x, transpose=True)[0]
        Array([-5.], dtype=float32)
    """
    validation.check_min_rank(2, x=x, other=other)
    size = x.shape[-2]
    q = orgqr(jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, size)])[..., :size], tau)
    q = q.mT.conj() if transpose else q
    return batch_mat_mul(q, other) if left else batch_mat_mul(other, q)


@operation("Svd")
def svd(x: Array, full_matrices: bool = False) -> tuple[Array, Array, Array]:
    """Compute (s, U, V) such that the matrix is U @ diag(s) @ Vᴴ.

    Example:
        >>> F.svd(jnp.array([[3.0, 0.0], [0.0, -4.0]]))[0]
        Array([4., 3.], dtype=float32)
    """
    validation.check_min_rank(2, x=x)
    u, s, vh = call_in_full_precision(
        functools.partial(jnp.linalg.svd, full_matrices=full_matrices), x
    )
    return s, u, vh.mT.conj()


@operation("Eig")
def eig(x: Array) -> tuple[Array, Array]:
    """Compute the complex eigenvalues, and the eigenvectors as columns.

    Example:
        >>> F.eig(jnp.array([[0.0, -1.0], [1.0, 0.0]]))[0]
        Array([0.+1.j, 0.-1.j], dtype=complex64)
    """
    check_square(x=x)
    values, vectors = jnp.linalg.eig(to_accumulation_dtype(x))
    return values, vectors


@operation("Eig")
def eigvals(x: Array) -> Array:
    """Compute the complex eigenvalues.

    Example:
        >>> F.eigvals(jnp.array([[0.0, -1.0], [1.0, 0.0]]))
        Array([0.+1.j, 0.-1.j], dtype=complex64)
    """
    check_square(x=x)
    return jnp.linalg.eigvals(to_accumulation_dtype(x))


@operation("Eigh")
def eigh(x: Array, lower: bool = True) -> tuple[Array, Array]:
    """Compute the ascending eigenvalues and eigenvectors of a Hermitian matrix from one triangle..



    Example:
        >>> F.eigh(jnp.array([[2.0, 1.0], [1.0, 2.0]]))[0]
        Array([1., 3.], dtype=float32)
    """
    check_square(x=x)
    x = x if lower else x.mT.conj()
    hermitian = jnp.where(jnp.tri(x.shape[-1], dtype=bool), x, x.mT.conj())
    values, vectors = call_in_full_precision(jnp.linalg.eigh, hermitian)
    return values, vectors


@operation("LU")
def lu_factor(x: Array) -> tuple[Array, Array]:
    """Compute the packed LU factors with partial pivoting, and the pivots, which count from 1.

    Example:
        >>> F.lu_factor(jnp.array([[1.0, 2.0], [4.0, 2.0]]))[1]
        Array([2, 2], dtype=int32)
    """
    validation.check_min_rank(2, x=x)
    lu, pivots, _ = call_in_full_precision(lax.linalg.lu, x)
    return lu, pivots + 1


@operation("LuUnpack")
def lu_unpack(lu: Array, pivots: Array) -> tuple[Array, Array, Array]:
    """Compute (P, L, U), from packed LU factors and pivots that count from 1.

    Example:
        >>> F.lu_unpack(jnp.array([[4.0, 2.0], [0.25, 1.5]]), jnp.array([2, 2]))[1].tolist()
        [[1.0, 0.0], [0.25, 1.0]]
    """
    validation.check_min_rank(2, lu=lu)
    validation.check_integer_dtype(pivots=pivots)
    row_count, size = lu.shape[-2], min(lu.shape[-2:])
    validation.check_shape((*lu.shape[:-2], size), pivots=pivots)
    indices = lax.linalg.lu_pivots_to_permutation(pivots.astype(jnp.int32) - 1, row_count)
    lower = jnp.tril(lu[..., :size], -1) + jnp.eye(row_count, size, dtype=lu.dtype)
    return (
        jax.nn.one_hot(indices, row_count, dtype=lu.dtype, axis=-2),
        lower,
        jnp.triu(lu[..., :size, :]),
    )
