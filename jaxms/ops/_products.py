"""Products of vectors and matrices, and distances between vectors."""

from collections.abc import Sequence

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.typing import Scalar

__all__ = [
    "Cdist", "Cross", "Ger", "Pdist", "addbmm", "addmm", "addmv", "addr", "baddbmm", "batch_dot",
    "cdist", "cosine_similarity", "cross", "dist", "ger", "inner", "kron", "mm", "mv", "outer",
    "pdist", "vander", "vecdot",
]  # fmt: skip


def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *,
    beta: Tensor | Scalar = 1,
    alpha: Tensor | Scalar = 1,
) -> Tensor:
    """Return beta·input + alpha·(mat1 @ mat2), for two matrices."""
    return apply_operation(F.addmm, input, mat1, mat2, beta, alpha)


def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    beta: Tensor | Scalar = 1,
    alpha: Tensor | Scalar = 1,
) -> Tensor:
    """Return beta·input + alpha·(batch1 @ batch2), for two batches of matrices."""
    return apply_operation(F.baddbmm, input, batch1, batch2, beta, alpha)


def addbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *,
    beta: Tensor | Scalar = 1,
    alpha: Tensor | Scalar = 1,
) -> Tensor:
    """Return beta·input + alpha·Σᵢ batch1ᵢ @ batch2ᵢ, for two batches of matrices."""
    return apply_operation(F.addbmm, input, batch1, batch2, beta, alpha)


def mv(mat: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    return apply_operation(F.mv, mat, vec)


def addmv(
    input: Tensor,
    mat: Tensor,
    vec: Tensor,
    *,
    beta: Tensor | Scalar = 1,
    alpha: Tensor | Scalar = 1,
) -> Tensor:
    """Return beta·input + alpha·(mat @ vec), with the factors cast to the dtype of `input`."""
    return apply_operation(F.addmv, input, mat, vec, beta, alpha)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the outer product of two vectors."""
    return apply_operation(F.outer, input, vec2)


def addr(
    x: Tensor, vec1: Tensor, vec2: Tensor, beta: Tensor | Scalar = 1, alpha: Tensor | Scalar = 1
) -> Tensor:
    """Return beta·x + alpha·outer(vec1, vec2), with the factors cast to the dtype of `x`."""
    return apply_operation(F.addr, x, vec1, vec2, beta, alpha)


def ger(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the outer products of vectors in the last axis, with the same dtype."""
    return apply_operation(F.ger, input, vec2)


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Contract the last axes of two arrays, or multiply by a scalar."""
    return apply_operation(F.inner, input, other)


def vecdot(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
    """Σ conj(x)·y along `axis` of the broadcast operands."""
    return apply_operation(F.vecdot, x, y, axis)


def batch_dot(x1: Tensor, x2: Tensor, axes: int | Sequence[int] | None = None) -> Tensor:
    """Contract one axis of each operand, for each index of their shared axis 0.

    `axes` defaults to the last axis of `x1`, and the second-to-last of `x2` or its axis 1.
    """
    return apply_operation(F.batch_dot, x1, x2, axes)


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product."""
    return apply_operation(F.kron, input, other)


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross product along `dim`, by default the first axis of size 3."""
    return apply_operation(F.cross, input, other, dim)


def vander(x: Tensor, N: int | None = None) -> Tensor:
    """Return the Vandermonde matrix, whose columns are decreasing powers of `x`."""
    return apply_operation(F.vander, x if x.is_floating_point() else x.long(), N)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the product of two matrices."""
    return apply_operation(F.mat_mul, input, mat2)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return x1·x2 / max(‖x1‖·‖x2‖, eps) along `dim`."""
    return apply_operation(F.cosine_similarity, x1, x2, dim, eps)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """Return the p-norm distance between each row of `x1` and each row of `x2`."""
    return apply_operation(F.cdist, x1, x2, p)


def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """Return the p-norm distance between rows i and j, for each pair with i < j."""
    return apply_operation(F.pdist, input, p)


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the p-norm of input − other."""
    return apply_operation(F.lp_norm, input - other, None, p)


class Ger(Primitive):
    """The outer products of vectors in the last axis, with the same dtype."""

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return apply_operation(F.ger, input, other)


class Cross(Primitive):
    """The cross product along `dim`, by default the first axis of size 3."""

    def __init__(self, dim: int = -65530) -> None:
        self.dim = self._validator.check_int("dim", dim)

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return apply_operation(F.cross, input, other, None if self.dim == -65530 else self.dim)


class Cdist(Primitive):
    """The p-norm distance between each row of `x1` and each row of `x2`."""

    def __init__(self, p: float = 2.0) -> None:
        self.p = self._validator.check_number("p", p, "[0, inf]")

    def __call__(self, x1: Tensor, x2: Tensor) -> Tensor:
        return apply_operation(F.cdist, x1, x2, self.p)


class Pdist(Primitive):
    """The p-norm distance between rows i and j, for each pair with i < j."""

    def __init__(self, p: float = 2.0) -> None:
        self.p = self._validator.check_number("p", p, "[0, inf]")

    def __call__(self, x: Tensor) -> Tensor:
        return apply_operation(F.pdist, x, self.p)
