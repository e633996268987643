"""Products, solutions and norms."""

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.mint import linalg
from jaxms.typing import Axes, DTypeLike, Scalar
from jaxms.validation import ArgumentValidator

__all__ = ["addr_", "bmm", "cdist", "dot", "mv", "norm", "trace", "triangular_solve", "vdot"]


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Multiply two batches of matrices."""
    return apply_operation(F.batch_mat_mul, input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Multiply a matrix and a vector."""
    return apply_operation(F.mv, input, vec)


def dot(input: Tensor, other: Tensor) -> Tensor:
    """Return the inner product of two vectors."""
    for name, vector in (("input", input), ("other", other)):
        ArgumentValidator("dot").check_equal(f"{name}.ndim", ops.rank(vector), 1)
    return apply_operation(F.matmul, input, other)


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return the inner product of two vectors, with `input` conjugated."""
    return dot(ops.conj(input), other)


def addr_(input: Tensor, vec1: Tensor, vec2: Tensor, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
    """Write beta·input + alpha·outer(vec1, vec2) to `input`, and return it."""
    return input.copy_(ops.addr(input, vec1, vec2, beta, alpha))


def trace(input: Tensor) -> Tensor:
    """Sum the diagonal of a matrix. Integers and booleans become int64."""
    x = require_tensor("trace", "input", input)
    return ops.trace(x.to(dtypes.int64) if x.dtype.dtype.kind in "iub" else x)


def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """Return the p-norm distance between each pair of rows. `compute_mode` is a hint."""
    return ops.cdist(x1, x2, float(p))


def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """Solve A·x = b, or Aᵀ·x = b, for a triangular A. Return x and a copy of A."""
    return require_tensor("triangular_solve", "b", b).triangular_solve(
        A, upper, transpose, unitriangular
    )


def norm(
    input: Tensor,
    p: float | str = "fro",
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the vector p-norm of the elements along `dim`, or for "nuc" the nuclear norm."""
    if not isinstance(p, str):
        return linalg.vector_norm(input, p, dim, keepdim, dtype=dtype)
    if ArgumentValidator("norm").check_choice("p", p, ("fro", "nuc")) == "fro":
        return linalg.vector_norm(input, 2, dim, keepdim, dtype=dtype)
    axes = tuple(range(ops.rank(input))) if dim is None else dim
    return linalg.matrix_norm(input, "nuc", axes, keepdim, dtype=dtype)
