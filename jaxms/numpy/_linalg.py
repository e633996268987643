"""Matrix products, norms, diagonals and triangles."""

from collections.abc import Sequence

import jax.numpy as jnp

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.numpy._arguments import (
    call_jax_numpy,
    normalize_dtype,
    promote_tensors,
    to_float_tensor,
    to_tensor,
)
from jaxms.typing import Axes, DTypeLike, IntOrInts, TensorData
from jaxms.validation import ArgumentValidator

__all__ = [
    "cross", "diag", "diagflat", "diagonal", "dot", "inner", "kron", "matmul", "matrix_power",
    "multi_dot", "norm", "outer", "tensordot", "trace", "tril", "triu", "vander",
]  # fmt: skip


def matmul(x1: TensorData, x2: TensorData, dtype: DTypeLike | None = None) -> Tensor:
    """Return the matrix product, cast to `dtype`."""
    product = apply_operation(F.matmul, to_tensor(x1), to_tensor(x2))
    return product if dtype is None else product.to(dtype)


def tensordot(a: TensorData, b: TensorData, axes: int | Sequence[IntOrInts] = 2) -> Tensor:
    """Contract the last `axes` axes of a with the first of b, or a pair of lists of axes."""
    return apply_operation(F.tensor_dot, to_tensor(a), to_tensor(b), axes)


def outer(a: TensorData, b: TensorData) -> Tensor:
    """Return the outer product of the flattened inputs."""
    return to_tensor(a).reshape(-1, 1) * to_tensor(b).reshape(1, -1)


def norm(
    x: TensorData, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Tensor:
    """Return the norm of vectors along one axis, or of matrices along two."""
    return to_float_tensor(x).norm(ord, axis, keepdims)


def diag(v: TensorData, k: int = 0) -> Tensor:
    """Return diagonal `k` of a matrix, or the matrix with the vector `v` on that diagonal."""
    return call_jax_numpy(jnp.diag, to_tensor(v), to_static_argument(k))


def _broadcast_to_matrix(m: TensorData) -> Tensor:
    """Return a vector as the rows of a square matrix, and other Tensors unchanged."""
    m = to_tensor(m)
    return m.broadcast_to(m.shape * 2) if m.ndim == 1 else m


def tril(m: TensorData, k: int = 0) -> Tensor:
    """Return m with zeros above diagonal `k`."""
    return _broadcast_to_matrix(m).tril(k)


def triu(m: TensorData, k: int = 0) -> Tensor:
    """Return m with zeros below diagonal `k`."""
    return _broadcast_to_matrix(m).triu(k)


def inner(a: TensorData, b: TensorData) -> Tensor:
    """Contract the last axes, or multiply by a scalar."""
    return apply_operation(F.inner, *promote_tensors(a, b))


def dot(a: TensorData, b: TensorData) -> Tensor:
    """Contract the last axis of a with the second-to-last of b, or multiply by a scalar."""
    x, y = promote_tensors(a, b)
    return x.dot(y) if x.ndim and y.ndim else x * y


def multi_dot(arrays: Tensor | Sequence[TensorData]) -> Tensor:
    """Multiply matrices in the cheapest order. The first and the last may be vectors."""
    tensors = promote_tensors(*arrays)
    if len(tensors) == 2:
        return dot(*tensors)
    return call_jax_numpy(jnp.linalg.multi_dot, tensors, precision="highest")


def kron(a: TensorData, b: TensorData) -> Tensor:
    """Return the Kronecker product."""
    return ops.kron(to_tensor(a), to_tensor(b))


def cross(
    a: TensorData,
    b: TensorData,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Tensor:
    """Return the cross product of vectors of size 2 or 3. `axis` overrides the other axes."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = promote_tensors(a, b)
    x, y = x.movedim(axisa, -1), y.movedim(axisb, -1)
    sizes = {x.shape[-1], y.shape[-1]}
    if not sizes <= {2, 3}:
        raise ValueError(f"For 'cross', the vectors must have size 2 or 3, but got {sizes}.")
    x, y = (apply_operation(F.pad, t, (0, 3 - t.shape[-1])) for t in (x, y))
    product = x.cross(y, -1)
    return product[..., 2] if sizes == {2} else product.movedim(-1, axisc)


def matrix_power(a: TensorData, n: int) -> Tensor:
    """Raise each matrix to the integer power `n`."""
    return to_tensor(a).matrix_power(ArgumentValidator("matrix_power").check_int("n", n))


def diagonal(a: TensorData, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Return a diagonal of two axes, as the last axis."""
    return to_tensor(a).diagonal(offset, axis1, axis2)


def diagflat(v: TensorData, k: int = 0) -> Tensor:
    """Return the matrix with the flattened `v` on diagonal `k`."""
    return diag(to_tensor(v).ravel(), k)


def trace(
    a: TensorData, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the sum of a diagonal of two axes."""
    return to_tensor(a).trace(offset, axis1, axis2, dtype and normalize_dtype(dtype))


def vander(x: TensorData, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return the Vandermonde matrix, whose `N` columns are the powers of x."""
    matrix = apply_operation(F.vander, to_tensor(x), N or None)
    return matrix.flip((1,)) if increasing else matrix
