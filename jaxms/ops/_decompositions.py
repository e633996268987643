"""Matrix decompositions. Matrices are in the last two axes."""

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.ops._primitive import Primitive
from jaxms.validation import ArgumentValidator

__all__ = [
    "Cholesky", "Eig", "Eigh", "Geqrf", "LuUnpack", "Orgqr", "Ormqr", "Qr", "Svd", "cholesky",
    "eig", "eigvals", "geqrf", "lu_unpack", "orgqr", "ormqr", "qr", "svd",
]  # fmt: skip


def cholesky(input_x: Tensor, upper: bool = False) -> Tensor:
    """Return the lower factor L of L @ Lᴴ, or with `upper`, Lᴴ.

    It is NaN if the matrix is not positive definite.
    """
    return apply_operation(F.cholesky, input_x, upper)


def qr(input: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Return the orthogonal factor Q and the upper triangular factor R."""
    return apply_operation(
        F.qr,
        input,
        ArgumentValidator("qr").check_choice("mode", mode, ("reduced", "complete")) == "complete",
    )


def geqrf(input: Tensor) -> tuple[Tensor, Tensor]:
    """R with the Householder vectors of Q below its diagonal, and their factors tau."""
    return apply_operation(F.geqrf, input)


def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """Return the first columns of Q, from the results of `geqrf`."""
    return apply_operation(F.orgqr, input, input2)


def ormqr(
    input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """Multiply `other` by Q or Qᴴ, from the left or right.

    `input` and `tau` are results of `geqrf`.
    """
    return apply_operation(F.ormqr, input, tau, other, left, transpose)


def svd(
    input: Tensor, full_matrices: bool = False, compute_uv: bool = True
) -> tuple[Tensor, Tensor, Tensor] | Tensor:
    """Return (s, U, V) such that the matrix is U @ diag(s) @ Vᴴ, or only s."""
    return input.svd(full_matrices, compute_uv)


def eig(A: Tensor) -> tuple[Tensor, Tensor]:
    """Return the complex eigenvalues, and the eigenvectors as columns."""
    return apply_operation(F.eig, A)


def eigvals(A: Tensor) -> Tensor:
    """Return the complex eigenvalues."""
    return apply_operation(F.eigvals, A)


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """Return (P, L, U) from packed LU factors, with None for the parts that are not unpacked."""
    permutation, *factors = apply_operation(F.lu_unpack, LU_data, LU_pivots)
    lower, upper = factors if unpack_data else (None, None)
    return permutation if unpack_pivots else None, lower, upper


class Cholesky(Primitive):
    """The lower factor L of L @ Lᴴ, or with `upper`, Lᴴ.

    It is NaN if the matrix is not positive definite.
    """

    def __init__(self, upper: bool = False) -> None:
        self.upper = self._validator.check_bool("upper", upper)

    def __call__(self, input_x: Tensor) -> Tensor:
        return apply_operation(F.cholesky, input_x, self.upper)


class Qr(Primitive):
    """The orthogonal factor Q and the upper triangular factor R."""

    def __init__(self, full_matrices: bool = False) -> None:
        self.full_matrices = self._validator.check_bool("full_matrices", full_matrices)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.qr, x, self.full_matrices)


class Geqrf(Primitive):
    """Rs with the Householder vectors of Q below its diagonal, and their factors tau."""

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.geqrf, input)


class Orgqr(Primitive):
    """The first columns of Q, from the results of `geqrf`."""

    def __call__(self, input: Tensor, other: Tensor) -> Tensor:
        return apply_operation(F.orgqr, input, other)


class Ormqr(Primitive):
    """Multiplies `other` by Q or Qᴴ, from the left or right.

    `x` and `tau` are results of `geqrf`.
    """

    def __init__(self, left: bool = True, transpose: bool = False) -> None:
        self.left = self._validator.check_bool("left", left)
        self.transpose = self._validator.check_bool("transpose", transpose)

    def __call__(self, x: Tensor, tau: Tensor, other: Tensor) -> Tensor:
        return apply_operation(F.ormqr, x, tau, other, self.left, self.transpose)


class Svd(Primitive):
    """(s, U, V) of the singular value decomposition. Without `compute_uv`, U and V are 0."""

    def __init__(self, full_matrices: bool = False, compute_uv: bool = True) -> None:
        self.full_matrices = self._validator.check_bool("full_matrices", full_matrices)
        self.compute_uv = self._validator.check_bool("compute_uv", compute_uv)

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.compute_uv:
            return apply_operation(F.svd, input, self.full_matrices)
        return (
            apply_operation(F.singular_values, input),
            input.new_zeros((1,)),
            input.new_zeros((1,)),
        )


class Eig(Primitive):
    """The complex eigenvalues, and the eigenvectors if `compute_v`, otherwise 0."""

    def __init__(self, compute_v: bool = False) -> None:
        self.compute_v = self._validator.check_bool("compute_v", compute_v)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return eig(x) if self.compute_v else (eigvals(x), x.new_zeros(()))


class LuUnpack(Primitive):
    """(P, L, U). As in MindSpore, the attributes do not affect the results."""

    def __init__(self, unpack_data: bool = True, unpack_pivots: bool = True) -> None:
        self.unpack_data = self._validator.check_bool("unpack_data", unpack_data)
        self.unpack_pivots = self._validator.check_bool("unpack_pivots", unpack_pivots)

    def __call__(self, LU_data: Tensor, LU_pivots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return apply_operation(F.lu_unpack, LU_data, LU_pivots)


class Eigh(Primitive):
    """The ascending eigenvalues of a Hermitian matrix, in its dtype, and the eigenvectors."""

    def __init__(self, compute_eigenvectors: bool = True, lower: bool = True) -> None:
        self.compute_eigenvectors = self._validator.check_bool(
            "compute_eigenvectors", compute_eigenvectors
        )
        self.lower = self._validator.check_bool("lower", lower)

    def __call__(self, A: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        values, vectors = apply_operation(F.eigh, A, self.lower)
        return (values.to(A.dtype), vectors) if self.compute_eigenvectors else values.to(A.dtype)
