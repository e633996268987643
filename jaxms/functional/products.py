"""Products of vectors and matrices, and distances between vectors."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional import elementwise
from jaxms.functional._arithmetic import divide
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import promote, to_accumulation_dtype, to_common_dtype
from jaxms.functional.elementwise import add, mul
from jaxms.functional.matmul_ops import batch_mat_mul, mat_mul, tensor_dot
from jaxms.functional.reductions import lp_norm

__all__ = [
    "addbmm", "addmm", "addmv", "addr", "baddbmm", "batch_dot", "cdist", "cosine_similarity",
    "cross", "dot", "ger", "inner", "kron", "mv", "outer", "pdist", "vander", "vecdot",
]  # fmt: skip

_DIFFERENCE_BLOCK_SIZE = 2**20


def _add_product(x: Array, product: Array, beta: Operand, alpha: Operand) -> Array:
    """Compute beta·x + alpha·product. If `beta` is 0, non-finite elements of `x` are ignored."""
    return add(mul(jnp.where(beta == 0, jnp.zeros_like(x), x), beta), mul(product, alpha))


@operation("Addmm", is_matmul=True)
def addmm(x: Array, a: Array, b: Array, beta: Operand = 1, alpha: Operand = 1) -> Array:
    """Compute beta·x + alpha·(a @ b), for two matrices.

    Example:
        >>> F.addmm(jnp.array([1.0]), jnp.array([[2.0]]), jnp.array([[3.0]]))
        Array([[7.]], dtype=float32)
    """
    return _add_product(x, mat_mul(a, b), beta, alpha)


@operation("Baddbmm", is_matmul=True)
def baddbmm(x: Array, a: Array, b: Array, beta: Operand = 1, alpha: Operand = 1) -> Array:
    """Compute beta·x + alpha·(a @ b), for two batches of matrices.

    Example:
        >>> F.baddbmm(jnp.array([1.0]), jnp.array([[[2.0]]]), jnp.array([[[3.0]]]))
        Array([[[7.]]], dtype=float32)
    """
    return _add_product(x, batch_mat_mul(a, b), beta, alpha)


@operation("Addbmm", is_matmul=True)
def addbmm(x: Array, a: Array, b: Array, beta: Operand = 1, alpha: Operand = 1) -> Array:
    """Compute beta·x + alpha·Σᵢ aᵢ @ bᵢ, for two batches of matrices.

    Example:
        >>> F.addbmm(jnp.array([1.0]), jnp.array([[[2.0]]]), jnp.array([[[3.0]]]))
        Array([[7.]], dtype=float32)
    """
    validation.check_rank(3, a=a, b=b)
    return _add_product(x, batch_mat_mul(a, b).sum(0, a.dtype), beta, alpha)


@operation("Mv", is_matmul=True)
def mv(matrix: Array, vector: Array) -> Array:
    """Compute the product of a matrix and a vector.

    Example:
        >>> F.mv(jnp.array([[1.0, 2.0]]), jnp.array([3.0, 4.0]))
        Array([11.], dtype=float32)
    """
    validation.check_rank(1, vector=vector)
    return mat_mul(matrix, vector[:, None])[:, 0]


@operation("Addmv", is_matmul=True)
def addmv(x: Array, matrix: Array, vector: Array, beta: Operand = 1, alpha: Operand = 1) -> Array:
    """Compute beta·x + alpha·(matrix @ vector), with the factors cast to the dtype of `x`.

    Example:
        >>> F.addmv(jnp.array([1.0]), jnp.array([[2.0]]), jnp.array([3.0]))
        Array([7.], dtype=float32)
    """
    return _add_product(
        x, mv(matrix, vector), *(jnp.asarray(c).astype(x.dtype) for c in (beta, alpha))
    )


@operation("Outer")
def outer(x: Array, y: Array) -> Array:
    """Compute the outer product of two vectors.

    Example:
        >>> F.outer(jnp.array([1, 2]), jnp.array([3]))
        Array([[3],
               [6]], dtype=int32)
    """
    validation.check_rank(1, x=x, y=y)
    return mul(x[:, None], y)


@operation("Addr")
def addr(x: Array, u: Array, v: Array, beta: Operand = 1, alpha: Operand = 1) -> Array:
    """Compute beta·x + alpha·outer(u, v), with the factors cast to the dtype of `x`.

    Example:
        >>> F.addr(jnp.array([1.0]), jnp.array([2.0]), jnp.array([3.0]))
        Array([[7.]], dtype=float32)
    """
    validation.check_same_dtype(u=u, v=v)
    return _add_product(x, outer(u, v), *(jnp.asarray(c).astype(x.dtype) for c in (beta, alpha)))


@operation("Ger")
def ger(x: Array, y: Array) -> Array:
    """Compute the outer products of vectors in the last axis, with the same dtype.

    Example:
        >>> F.ger(jnp.array([1.0, 2.0]), jnp.array([3.0]))
        Array([[3.],
               [6.]], dtype=float32)
    """
    validation.check_min_rank(1, x=x, y=y)
    validation.check_same_dtype(x=x, y=y)
    return mul(x[..., None], y[..., None, :])


@operation("Inner", is_matmul=True)
def inner(x: Array, y: Array) -> Array:
    """Contract the last axes of two arrays, or multiply by a scalar.

    Example:
        >>> F.inner(jnp.array([1.0, 2.0]), jnp.array([3.0, 4.0]))
        Array(11., dtype=float32)
    """
    if 0 in (x.ndim, y.ndim):
        return mul(x, y)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"the last dimensions must be equal, but got {x.shape} and {y.shape}.")
    return tensor_dot(x, y, (-1, -1))


@operation("Dot", is_matmul=True)
def dot(x: Array, y: Array) -> Array:
    """Contract the last axis of `x` with the second-to-last axis of `y`, or with a vector.

    Example:
        >>> F.dot(jnp.array([1.0, 2.0]), jnp.array([3.0, 4.0]))
        Array(11., dtype=float32)
    """
    validation.check_min_rank(1, x=x, y=y)
    return inner(x, y if y.ndim == 1 else y.mT)


@operation("VecDot")
def vecdot(x: Array, y: Array, axis: int = -1) -> Array:
    """Σ conj(x)·y along `axis` of the broadcast operands.

    Example:
        >>> F.vecdot(jnp.array([1.0, 2.0]), jnp.array([3.0, 4.0]))
        Array(11., dtype=float32)
    """
    products = mul(x.conj(), y)
    return products.sum(validation.normalize_axis(axis, products.ndim))


@operation("BatchDot", is_matmul=True)
def batch_dot(x: Array, y: Array, axes: int | Sequence[int] | None = None) -> Array:
    """Contract one axis of each operand, for each index of their shared axis 0.

    `axes` defaults to the last axis of `x`, and the second-to-last of `y` or its axis 1.

    Example:
        >>> F.batch_dot(jnp.array([[1.0, 2.0]]), jnp.array([[3.0, 4.0]]))
        Array([[11.]], dtype=float32)
    """
    validation.check_min_rank(2, x=x, y=y)
    if axes is None:
        axes = (-1, max(y.ndim - 2, 1))
    pair = (axes, axes) if isinstance(axes, int) else axes
    if len(pair) != 2 or len(x) != len(y):
        raise ValueError(f"shapes {x.shape} and {y.shape} cannot be contracted along {axes}.")
    x_axis, y_axis = map(validation.normalize_axis, pair, (x.ndim, y.ndim))
    if 0 in (x_axis, y_axis):
        raise ValueError(f"'axes' must not include the batch axis 0, but got {axes}.")
    result = jax.vmap(inner)(jnp.moveaxis(x, x_axis, -1), jnp.moveaxis(y, y_axis, -1))
    return result[:, None] if result.ndim == 1 else result


@operation("Kron")
def kron(x: Array, y: Array) -> Array:
    """Compute the Kronecker product.

    Example:
        >>> F.kron(jnp.array([1, 10]), jnp.array([2, 3]))
        Array([ 2,  3, 20, 30], dtype=int32)
    """
    return jnp.kron(*to_common_dtype(x, y))


@operation("Cross")
def cross(x: Array, y: Array, dim: int | None = None) -> Array:
    """Compute the cross product along `dim`, by default the first axis of size 3.

    Example:
        >>> F.cross(jnp.array([1, 0, 0]), jnp.array([0, 1, 0]))
        Array([0, 0, 1], dtype=int32)
    """
    validation.check_same_dtype(x=x, y=y)
    validation.check_broadcastable(x.shape, y.shape)
    x, y = jnp.broadcast_arrays(x, y)
    if dim is None:
        dim = x.shape.index(3) if 3 in x.shape else 0
    if x.shape[validation.normalize_axis(dim, x.ndim, "dim")] != 3:
        raise ValueError(f"axis {dim} must have size 3, but got shape {x.shape}.")
    return jnp.cross(x, y, axis=dim)


@operation("Vander")
def vander(x: Array, column_count: int | None = None) -> Array:
    """Compute the Vandermonde matrix, whose columns are decreasing powers of `x`.

    Example:
        >>> F.vander(jnp.array([3]), 3)
        Array([[9, 3, 1]], dtype=int32)
    """
    validation.check_rank(1, x=x)
    column_count = len(x) if column_count is None else column_count
    if column_count < 1:
        raise ValueError(f"the number of columns must be at least 1, but got {column_count}.")
    return jnp.stack([lax.integer_pow(x, n) for n in reversed(range(column_count))], 1)


@operation("CosineSimilarity")
def cosine_similarity(x: Array, y: Array, dim: int = 1, eps: float = 1e-8) -> Array:
    """Compute x·y / max(‖x‖·‖y‖, eps) along `dim`.

    Example:
        >>> F.cosine_similarity(jnp.array([[1.0, 0.0]]), jnp.array([[1.0, 1.0]]))
        Array([0.7071], dtype=float32)
    """
    x, y = jnp.broadcast_arrays(*promote(x, y))
    validation.check_float_dtype(x=x)
    dtype, (x, y) = x.dtype, map(to_accumulation_dtype, (x, y))
    norms = elementwise.clamp(lp_norm(x, dim) * lp_norm(y, dim), eps)
    return divide((x * y).sum(dim), norms).astype(dtype)


@operation("Cdist")
def cdist(x: Array, y: Array, p: float = 2.0) -> Array:
    """Compute the p-norm distance between each row of `x` and each row of `y`.

    Example:
        >>> F.cdist(jnp.array([[0.0, 0.0]]), jnp.array([[3.0, 4.0]]))
        Array([[5.]], dtype=float32)
    """
    validation.check_min_rank(2, x=x, y=y)
    validation.check_same_dtype(x=x, y=y)
    if x.shape[-1] != y.shape[-1] or p < 0:
        raise ValueError(
            f"rows must have equal sizes and 'p' must not be negative, but got shapes {x.shape} "
            f"and {y.shape}, and {p}."
        )
    validation.check_broadcastable(x.shape[:-2], y.shape[:-2])

    def compute_distances(row: Array) -> Array:
        return lp_norm(row[..., None, :] - y, -1, p)

    # The differences are computed, and recomputed for the gradient, in blocks of rows.
    row_size = math.prod(jnp.broadcast_shapes(x.shape[:-2], y.shape[:-2]) + y.shape[-2:])
    block_size, rows = max(_DIFFERENCE_BLOCK_SIZE // max(row_size, 1), 1), jnp.moveaxis(x, -2, 0)
    if len(rows) <= block_size:
        return jax.vmap(compute_distances, out_axes=-2)(rows)
    return jnp.moveaxis(
        lax.map(jax.checkpoint(compute_distances), rows, batch_size=block_size), 0, -2
    )


@operation("Pdist")
def pdist(x: Array, p: float = 2.0) -> Array:
    """Compute the p-norm distance between rows i and j, for each pair with i < j.

    Example:
        >>> F.pdist(jnp.array([[0.0], [1.0], [3.0]]))
        Array([1., 3., 2.], dtype=float32)
    """
    distances = cdist(x, x, p)
    return distances[(..., *np.triu_indices(x.shape[-2], 1))]
