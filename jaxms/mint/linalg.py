"""Norms, inverses and decompositions of matrices."""

import numpy as np

from jaxms import functional as F
from jaxms import ops
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.typing import Axes, DTypeLike
from jaxms.validation import ArgumentValidator

__all__ = ["inv", "matrix_norm", "norm", "qr", "vector_norm"]


def inv(input: Tensor) -> Tensor:
    """Return the inverse of each matrix."""
    return apply_operation(F.inverse, input)


def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """Factor into Q, with orthonormal columns, and the upper triangular R.

    Q is square for the `mode` "complete", and empty for "r".
    """
    mode = ArgumentValidator("qr").check_choice("mode", mode, ("reduced", "complete", "r"))
    q, r = apply_operation(F.qr, A, mode == "complete")
    return q.new_zeros((0,)) if mode == "r" else q, r


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the `ord`-norm of the elements along `dim`, after a cast to `dtype`."""
    ArgumentValidator("vector_norm").check_type("ord", ord, int | float, "a number")
    return apply_operation(F.lp_norm, x if dtype is None else ops.cast(x, dtype), dim, ord, keepdim)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Axes = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the matrix norm along the two axes `dim`, after a cast to `dtype`."""
    ArgumentValidator("matrix_norm").check_equal("len(dim)", np.size(dim), 2)  # type: ignore[arg-type]
    return norm(A, ord, dim, keepdim, dtype=dtype)


def norm(
    A: Tensor,
    ord: float | str | None = None,
    dim: Axes = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the vector norm along one axis, or the matrix norm along two."""
    return apply_operation(F.norm, A, ord, dim, keepdim, dtype=dtype)
