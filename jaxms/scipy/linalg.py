"""`mindspore.scipy.linalg`: SciPy's linear algebra on Tensors.

Integers are computed in float64. As in MindSpore, `overwrite_a`, `overwrite_b`, `check_finite`,
`turbo` and `debug` are hints: no input is modified or checked.
"""

from jax.scipy import linalg

from jaxms import functional as F
from jaxms import ops
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.numpy._arguments import call_jax_numpy, promote_tensors
from jaxms.validation import ArgumentValidator

__all__ = [
    "block_diag", "cho_factor", "cho_solve", "cholesky", "det", "eigh", "inv", "lstsq", "lu",
    "lu_factor", "lu_solve", "solve_triangular",
]  # fmt: skip


def _to_matrix(a: Tensor) -> Tensor:
    ArgumentValidator("scipy.linalg").check_type("a", a, Tensor, "a Tensor")
    return a.double() if a.dtype.dtype.kind in "iub" else a


def block_diag(*arrs: Tensor) -> Tensor:
    """Return the matrix that has the inputs as its diagonal blocks. A vector is a row."""
    return call_jax_numpy(linalg.block_diag, *promote_tensors(*arrs)) if arrs else ops.zeros((1, 0))


def inv(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the inverse."""
    return _to_matrix(a).inverse()


def det(a: Tensor, overwrite_a: bool = False, check_finite: bool = True) -> Tensor:
    """Return the determinant."""
    return _to_matrix(a).det()


def cholesky(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Tensor:
    """Return the upper or the lower Cholesky factor."""
    return _to_matrix(a).cholesky(not lower)


def cho_factor(
    a: Tensor, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, bool]:
    """Return the result of `cholesky` and `lower`, for `cho_solve`."""
    return cholesky(a, lower), lower


def cho_solve(
    c_and_lower: tuple[Tensor, bool],
    b: Tensor,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve a @ x = b, given the result of `cho_factor`."""
    factor, lower = c_and_lower
    y = solve_triangular(factor, b, "N" if lower else "C", lower)
    return solve_triangular(factor, y, "C" if lower else "N", lower)


def solve_triangular(
    a: Tensor,
    b: Tensor,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    debug: None = None,
    check_finite: bool = True,
) -> Tensor:
    """Solve a @ x = b for one triangle of `a`. `trans` 1 or "T" means aᵀ, and 2 or "C" aᴴ."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ArgumentValidator("solve_triangular").make_error(
            ValueError, "trans", "0, 1, 2, 'N', 'T' or 'C'", trans
        )
    a, b = (
        x.float() if x.dtype in (dtypes.int8, dtypes.int16, dtypes.int32) else _to_matrix(x)
        for x in (a, b)
    )
    is_vector = b.ndim == a.ndim - 1
    x = apply_operation(
        F.triangular_solve,
        a.conj() if trans in (1, "T") else a,
        b[..., None] if is_vector else b,
        lower,
        trans not in (0, "N"),
        unit_diagonal,
    )
    return x.squeeze(-1) if is_vector else x


def eigh(
    a: Tensor,
    b: None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    turbo: bool = True,
    eigvals: None = None,
    type: int = 1,
    check_finite: bool = True,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix."""
    validator, a = ArgumentValidator("eigh"), _to_matrix(a)
    for name, value, expected in (("b", b, None), ("eigvals", eigvals, None), ("type", type, 1)):
        validator.check_equal(name, value, expected)
    return ops.Eigh(not eigvals_only, lower)(a)


def lu_factor(
    a: Tensor, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, Tensor]:
    """Return the packed LU factors, and the row that each row was exchanged with."""
    factors, pivots = apply_operation(F.lu_factor, _to_matrix(a))
    return factors, pivots - 1


def lu(
    a: Tensor, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Tensor, ...]:
    """Return (P, L, U) such that a = P @ L @ U, or with `permute_l`, (P @ L, U)."""
    permutation, lower, upper = apply_operation(
        F.lu_unpack, *apply_operation(F.lu_factor, _to_matrix(a))
    )
    return (permutation @ lower, upper) if permute_l else (permutation.int(), lower, upper)


def lu_solve(
    lu_and_piv: tuple[Tensor, Tensor],
    b: Tensor,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Tensor:
    """Solve a @ x = b, given the result of `lu_factor`. `trans` 1 means aᵀ, and 2 aᴴ."""
    factors, pivots = lu_and_piv
    return call_jax_numpy(linalg.lu_solve, (_to_matrix(factors), pivots), _to_matrix(b), trans)


def lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the least-squares solution, residuals, rank and singular values of A @ x = B.

    Singular values up to `rcond` times the largest count as 0. As in LAPACK, "gelsy" (the default)
    leaves the residuals and singular values empty, and "gels" the rank and singular values.
    """
    driver = ArgumentValidator("lstsq").check_choice(
        "driver", driver or "gelsy", ("gels", "gelsy", "gelss", "gelsd")
    )
    pseudo_inverse, is_vector = ops.pinv(A, rtol=rcond), B.ndim == A.ndim - 1
    columns = B[..., None] if is_vector else B
    solution, singular_values = pseudo_inverse @ columns, apply_operation(F.singular_values, A)
    residuals = (A @ solution - columns).abs().square().sum(-2)
    # The trace of a projection is its rank.
    rank = (pseudo_inverse * A.swapaxes(-1, -2)).real().sum((-2, -1)).round().long()
    return (
        solution.squeeze(-1) if is_vector else solution,
        residuals if driver != "gelsy" and A.shape[-2] > A.shape[-1] else residuals.new_zeros((0,)),
        rank if driver != "gels" else rank.new_zeros((0,)),
        singular_values if driver in ("gelss", "gelsd") else singular_values.new_zeros((0,)),
    )
