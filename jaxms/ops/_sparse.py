"""Functions on COO and CSR tensors."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from jaxms import functional as F
from jaxms import validation
from jaxms.core.tensor import Tensor, sparse
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.sparse import COOTensor, CSRTensor, RowTensor
from jaxms.typing import DTypeLike, Scalar, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "coalesce", "coo_abs", "coo_acos", "coo_acosh", "coo_add", "coo_asin", "coo_asinh", "coo_atan",
    "coo_atanh", "coo_ceil", "coo_concat", "coo_cos", "coo_cosh", "coo_exp", "coo_expm1",
    "coo_floor", "coo_inv", "coo_isfinite", "coo_isinf", "coo_isnan", "coo_log", "coo_log1p",
    "coo_neg", "coo_relu", "coo_relu6", "coo_round", "coo_sigmoid", "coo_sin", "coo_sinh",
    "coo_softsign", "coo_sqrt", "coo_square", "coo_tan", "coo_tanh", "csr_abs", "csr_acos",
    "csr_acosh", "csr_add", "csr_asin", "csr_asinh", "csr_atan", "csr_atanh", "csr_ceil", "csr_cos",
    "csr_cosh", "csr_div", "csr_exp", "csr_expm1", "csr_floor", "csr_inv", "csr_isfinite",
    "csr_isinf", "csr_isnan", "csr_log", "csr_log1p", "csr_mm", "csr_mul", "csr_mv", "csr_neg",
    "csr_reduce_sum", "csr_relu", "csr_relu6", "csr_round", "csr_sigmoid", "csr_sin", "csr_sinh",
    "csr_softmax", "csr_softsign", "csr_sqrt", "csr_square", "csr_tan", "csr_tanh", "csr_to_coo",
    "csr_to_dense", "dense_to_sparse_coo", "dense_to_sparse_csr", "make_row_tensor",
    "make_sparse_tensor",
]  # fmt: skip

Sparse = TypeVar("Sparse", COOTensor, CSRTensor)


def _require_sparse(owner: str, value: Sparse, sparse_class: type[Sparse]) -> Sparse:
    return ArgumentValidator(owner).check_type("x", value, sparse_class, sparse_class.__name__)


def _make_unary_function(
    sparse_class: type[Sparse], name: str, operation: object
) -> Callable[[Sparse], Sparse]:
    def apply_to_values(x: Sparse) -> Sparse:
        values = _require_sparse(name, x, sparse_class).values
        return x._replace_values(apply_operation(operation, values))

    apply_to_values.__name__ = apply_to_values.__qualname__ = name
    apply_to_values.__doc__ = (
        f"Apply `{name[4:]}` to the stored values of a {sparse_class.__name__}."
    )
    return apply_to_values


def _make_unary_functions(
    name: str, operation: object
) -> tuple[Callable[[COOTensor], COOTensor], Callable[[CSRTensor], CSRTensor]]:
    return (
        _make_unary_function(COOTensor, f"coo_{name}", operation),
        _make_unary_function(CSRTensor, f"csr_{name}", operation),
    )


coo_abs, csr_abs = _make_unary_functions("abs", F.abs)
coo_acos, csr_acos = _make_unary_functions("acos", F.acos)
coo_acosh, csr_acosh = _make_unary_functions("acosh", F.acosh)
coo_asin, csr_asin = _make_unary_functions("asin", F.asin)
coo_asinh, csr_asinh = _make_unary_functions("asinh", F.asinh)
coo_atan, csr_atan = _make_unary_functions("atan", F.atan)
coo_atanh, csr_atanh = _make_unary_functions("atanh", F.atanh)
coo_ceil, csr_ceil = _make_unary_functions("ceil", F.ceil)
coo_cos, csr_cos = _make_unary_functions("cos", F.cos)
coo_cosh, csr_cosh = _make_unary_functions("cosh", F.cosh)
coo_exp, csr_exp = _make_unary_functions("exp", F.exp)
coo_expm1, csr_expm1 = _make_unary_functions("expm1", F.expm1)
coo_floor, csr_floor = _make_unary_functions("floor", F.floor)
coo_inv, csr_inv = _make_unary_functions("inv", F.reciprocal)
coo_isfinite, csr_isfinite = _make_unary_functions("isfinite", F.isfinite)
coo_isinf, csr_isinf = _make_unary_functions("isinf", F.isinf)
coo_isnan, csr_isnan = _make_unary_functions("isnan", F.isnan)
coo_log, csr_log = _make_unary_functions("log", F.log)
coo_log1p, csr_log1p = _make_unary_functions("log1p", F.log1p)
coo_neg, csr_neg = _make_unary_functions("neg", F.neg)
coo_relu, csr_relu = _make_unary_functions("relu", F.relu)
coo_relu6, csr_relu6 = _make_unary_functions("relu6", F.relu6)
coo_round, csr_round = _make_unary_functions("round", F.round)
coo_sigmoid, csr_sigmoid = _make_unary_functions("sigmoid", F.sigmoid)
coo_sin, csr_sin = _make_unary_functions("sin", F.sin)
coo_sinh, csr_sinh = _make_unary_functions("sinh", F.sinh)
coo_softsign, csr_softsign = _make_unary_functions("softsign", F.softsign)
coo_sqrt, csr_sqrt = _make_unary_functions("sqrt", F.sqrt)
coo_square, csr_square = _make_unary_functions("square", F.square)
coo_tan, csr_tan = _make_unary_functions("tan", F.tan)
coo_tanh, csr_tanh = _make_unary_functions("tanh", F.tanh)


def dense_to_sparse_coo(tensor: Tensor) -> COOTensor:
    """Return the non-zero elements as a COOTensor."""
    return require_tensor("dense_to_sparse_coo", "tensor", tensor).to_coo()


def dense_to_sparse_csr(tensor: Tensor) -> CSRTensor:
    """Return the non-zero elements of a matrix as a CSRTensor."""
    return require_tensor("dense_to_sparse_csr", "tensor", tensor).to_csr()


def csr_to_coo(tensor: CSRTensor) -> COOTensor:
    """Convert a sparse matrix from CSR to COO."""
    return _require_sparse("csr_to_coo", tensor, CSRTensor).to_coo()


def csr_to_dense(csr_tensor: CSRTensor) -> Tensor:
    """Convert a CSRTensor to a Tensor."""
    return _require_sparse("csr_to_dense", csr_tensor, CSRTensor).to_dense()


def make_row_tensor(indices: Tensor, values: Tensor, dense_shape: Shape) -> RowTensor:
    """Construct a RowTensor."""
    return RowTensor(indices, values, dense_shape)


def make_sparse_tensor(indices: Tensor, values: Tensor, dense_shape: Shape) -> COOTensor:
    """Construct a COOTensor."""
    return COOTensor(indices, values, dense_shape)


def coalesce(x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sort the coordinates, which are columns, and sum the values of equal ones."""
    result = COOTensor(x_indices.T, x_values, to_static_argument(x_shape)).coalesce()
    return result.indices.T, result.values, x_shape


def coo_add(x1: COOTensor, x2: COOTensor, thresh: Tensor | Scalar) -> COOTensor:
    """Return the sum. Where both have an entry, a sum below `thresh` in magnitude is dropped."""
    return _require_sparse("coo_add", x1, COOTensor).add(x2, thresh)


def coo_concat(sp_input: Sequence[COOTensor], concat_dim: int = 0) -> COOTensor:
    """Concatenate two or more COOTensors along an axis. The result's coordinates are sorted."""
    validator = ArgumentValidator("coo_concat")
    validator.check_int("len(sp_input)", len(sp_input), 2)
    tensors = [COOTensor(*x) if isinstance(x, tuple) else COOTensor(coo_tensor=x) for x in sp_input]
    axis, shape = validation.normalize_axis(concat_dim, tensors[0].ndim), tensors[0].shape
    offset = np.zeros(len(shape), tensors[0].indices.dtype.dtype)
    for x in tensors:
        validator.check_equal("shape", x.shape, (*shape[:axis], x.shape[axis], *shape[axis + 1 :]))
        x.indices = x.indices + offset
        offset[axis] += x.shape[axis]
    shape = (*shape[:axis], int(offset[axis]), *shape[axis + 1 :])
    return sparse.sort_entries(sparse.concatenate_entries(tensors, shape))


def csr_add(a: CSRTensor, b: CSRTensor, alpha: Tensor | Scalar, beta: Tensor | Scalar) -> CSRTensor:
    """Return alpha·a + beta·b."""
    return _require_sparse("csr_add", a, CSRTensor).add(b, alpha, beta)


def _get_values_if_scalar(result: CSRTensor, operand: Tensor | Scalar) -> CSRTensor | Tensor:
    return result.values if getattr(operand, "size", 1) == 1 else result


def csr_mul(x: CSRTensor, y: Tensor | Scalar) -> CSRTensor | Tensor:
    """Multiply by a dense Tensor. For a `y` of one element, return only the stored values."""
    return _get_values_if_scalar(_require_sparse("csr_mul", x, CSRTensor) * y, y)


def csr_div(x: CSRTensor, y: Tensor | Scalar) -> CSRTensor | Tensor:
    """Divide by a dense Tensor. For a `y` of one element, return only the stored values."""
    return _get_values_if_scalar(_require_sparse("csr_div", x, CSRTensor) / y, y)


def csr_mv(csr_tensor: CSRTensor, dense: Tensor) -> Tensor:
    """Return the product with a dense column, [columns, 1]."""
    return _require_sparse("csr_mv", csr_tensor, CSRTensor).mv(dense)


def csr_mm(
    a: CSRTensor,
    b: CSRTensor,
    trans_a: bool = False,
    trans_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> CSRTensor:
    """Return the product of two sparse matrices, each of which may be transposed or adjoint."""
    left = sparse.orient_matrix(csr_to_coo(a), trans_a, adjoint_a)
    right = sparse.orient_matrix(csr_to_coo(b), trans_b, adjoint_b)
    return sparse.multiply_sparse(left, right).to_csr()


def csr_reduce_sum(csr_tensor: CSRTensor, axis: int) -> Tensor:
    """Return the dense sum along `axis`, which keeps the size 1."""
    return _require_sparse("csr_reduce_sum", csr_tensor, CSRTensor).sum(axis)


def csr_softmax(logits: CSRTensor, dtype: DTypeLike) -> CSRTensor:
    """Return the softmax of the stored values of each row, in `dtype`."""
    rows = _require_sparse("csr_softmax", logits, CSRTensor)._get_rows()
    values = apply_operation(F.segment_softmax, logits.values.to(dtype), rows, logits.shape[0])
    return logits._replace_values(values)
