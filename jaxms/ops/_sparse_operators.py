"""Operators on the components of sparse tensors.

A COO tensor is passed as (indices, values, shape). A CSR matrix, or a batch of them, is passed as
(dense shape, batch pointers, row pointers, column indices, values): the row pointers of each
matrix start from 0, and the batch pointers locate its entries.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, sparse
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.sparse import COOTensor
from jaxms.ops import _arrays, _sparse
from jaxms.ops._primitive import Primitive
from jaxms.typing import DTypeLike, Shape

__all__ = [
    "CSRSparseMatrixToDense", "CSRSparseMatrixToSparseTensor", "Coalesce", "DenseToCSRSparseMatrix",
    "SparseAdd", "SparseConcat", "SparseDenseCwiseAdd", "SparseDenseCwiseDiv",
    "SparseDenseCwiseMul", "SparseMatrixAdd", "SparseMatrixMatMul", "SparseMatrixNNZ",
    "SparseMatrixSoftmax", "SparseMatrixTranspose", "SparseReorder", "SparseReshape",
    "SparseSegmentMean", "SparseSegmentMeanWithNumSegments", "SparseSegmentSqrtN",
    "SparseSegmentSqrtNWithNumSegments", "SparseSegmentSum", "SparseSegmentSumWithNumSegments",
    "SparseSlice", "SparseSoftmax", "SparseSparseMaximum", "SparseSparseMinimum",
    "SparseTensorDenseAdd", "SparseTensorDenseMatmul", "SparseTensorToCSRSparseMatrix",
    "SparseToDense", "SparseToDenseV2",
]  # fmt: skip

Tensors = tuple[Tensor, ...]


def _make_coo(indices: Tensor, values: Tensor, shape: Shape | Tensor) -> COOTensor:
    return COOTensor(indices, values, to_static_argument(shape))


def _get_components(x: COOTensor) -> Tensors:
    return x.indices, x.values, Tensor(x.shape, dtypes.int64)


def _flatten_rows(x: COOTensor) -> Tensor:
    """Return the row-major index of each entry's coordinates without the last."""
    return Tensor(np.ravel_multi_index(tuple(np.asarray(x.indices).T[:-1]), x.shape[:-1]))


def _decode_csr(
    shape: Tensor, _: Tensor, row_pointers: Tensor, columns: Tensor, values: Tensor
) -> COOTensor:
    sizes = to_static_argument(shape)
    counts = np.diff(np.asarray(row_pointers).reshape(-1, sizes[-2] + 1)).ravel()
    rows = np.unravel_index(np.repeat(np.arange(len(counts)), counts), sizes[:-1])
    return COOTensor(
        Tensor(np.stack([*rows, np.asarray(columns)], 1), columns.dtype), values, sizes
    )


def _encode_csr(x: COOTensor) -> Tensors:
    x = sparse.sort_entries(x)
    counts = np.bincount(np.asarray(_flatten_rows(x)), minlength=math.prod(x.shape[:-1]))
    row_pointers = np.pad(counts.reshape(-1, x.shape[-2]).cumsum(1), ((0, 0), (1, 0)))
    batch_pointers = np.pad(row_pointers[:, -1].cumsum(), (1, 0))
    structure = (x.shape, batch_pointers, row_pointers.ravel(), x.indices[:, -1])
    return (*(Tensor(item, x.indices.dtype) for item in structure), x.values)


def _compute_softmax(x: COOTensor) -> Tensor:
    """Normalise the stored values along the last axis."""
    rows, ids = np.unique(np.asarray(_flatten_rows(x)), return_inverse=True)
    return apply_operation(F.segment_softmax, x.values, ids, len(rows))


class Coalesce(Primitive):
    """Sorts the coordinates, which are columns, and sums the values of equal ones."""

    def __call__(self, x_indices: Tensor, x_values: Tensor, x_shape: Tensor) -> Tensors:
        return _sparse.coalesce(x_indices, x_values, x_shape)


class SparseToDense(Primitive):
    """The dense Tensor of a COO tensor."""

    def __call__(self, indices: Tensor, values: Tensor, sparse_shape: Shape) -> Tensor:
        return _make_coo(indices, values, sparse_shape).to_dense()


class SparseToDenseV2(Primitive):
    """A Tensor with `values` at `indices`, and `default_value` elsewhere.

    With `validate_indices`, the coordinates must be sorted and distinct.
    """

    def __init__(self, validate_indices: bool = True) -> None:
        self.validate_indices = self._validator.check_bool("validate_indices", validate_indices)

    def __call__(
        self, indices: Tensor, output_shape: Tensor, values: Tensor, default_value: Tensor
    ) -> Tensor:
        indices = indices if indices.ndim == 2 else indices.reshape(-1, 1)
        if self.validate_indices and not np.array_equal(np.unique(indices, axis=0), indices):
            raise self._validator.make_error(ValueError, "indices", "sorted and distinct", indices)
        dense = default_value.broadcast_to(output_shape)
        values = values.broadcast_to(indices.shape[:1])
        return apply_operation(F.tensor_scatter_nd, dense, indices, values)


class SparseTensorDenseAdd(Primitive):
    """The dense sum of a COO tensor and a Tensor."""

    def __call__(
        self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Tensor, x2: Tensor
    ) -> Tensor:
        return _make_coo(x1_indices, x1_values, x1_shape) + x2


class SparseTensorDenseMatmul(Primitive):
    """The dense product of a COO matrix and a dense one, each of which may be adjoint."""

    def __init__(self, adjoint_st: bool = False, adjoint_dt: bool = False) -> None:
        self.adjoint_st = self._validator.check_bool("adjoint_st", adjoint_st)
        self.adjoint_dt = self._validator.check_bool("adjoint_dt", adjoint_dt)

    def __call__(
        self, indices: Tensor, values: Tensor, sparse_shape: Shape | Tensor, dense: Tensor
    ) -> Tensor:
        x = sparse.orient_matrix(_make_coo(indices, values, sparse_shape), False, self.adjoint_st)
        dense = require_tensor(self.name, "dense", dense)
        return sparse.multiply_dense(x, dense.H if self.adjoint_dt else dense)


class _SparseDenseCwise(Primitive):
    def __call__(
        self, x1_indices: Tensor, x1_values: Tensor, x1_shape: Tensor, x2: Tensor
    ) -> Tensor:
        operands = _arrays.broadcast_to(x2, x1_shape).gather_nd(x1_indices)
        return apply_operation(type(self)._operation, x1_values, operands).to(x1_values.dtype)


class SparseDenseCwiseAdd(_SparseDenseCwise, operation=F.add):
    """The stored values of a COO tensor, plus the corresponding elements of `x2`."""


class SparseDenseCwiseMul(_SparseDenseCwise, operation=F.mul):
    """The stored values of a COO tensor, times the corresponding elements of `x2`."""


class SparseDenseCwiseDiv(_SparseDenseCwise, operation=F.real_div):
    """The stored values of a COO tensor, divided by the corresponding elements of `x2`."""


class SparseAdd(Primitive):
    """The sum of two COO tensors, as `coo_add` computes it.

    The inputs are the components of both tensors, followed by the threshold.
    """

    def __call__(self, *inputs: Tensor) -> Tensors:
        self._validator.check_equal("len(inputs)", len(inputs), 7)
        return _get_components(_make_coo(*inputs[:3]).add(_make_coo(*inputs[3:6]), inputs[6]))


class _SparseExtremum(Primitive):
    def __call__(self, *inputs: Tensor) -> Tensors:
        self._validator.check_equal("len(inputs)", len(inputs), 6)
        x, y = _make_coo(*inputs[:3]), _make_coo(*inputs[3:])
        # Adding the other's entries as zeros gives both the same coordinates.
        x, y = (a + b._replace_values(b.values.fill(0)) for a, b in ((x, y), (y, x)))
        return x.indices, apply_operation(type(self)._operation, x.values, y.values)


class SparseSparseMaximum(_SparseExtremum, operation=F.maximum):
    """The indices and values of the elementwise maximum of two COO tensors."""


class SparseSparseMinimum(_SparseExtremum, operation=F.minimum):
    """The indices and values of the elementwise minimum of two COO tensors."""


class SparseConcat(Primitive):
    """Concatenates COO tensors, whose components are in three sequences."""

    def __init__(self, concat_dim: int = 0) -> None:
        self.concat_dim = self._validator.check_int("concat_dim", concat_dim)

    def __call__(
        self,
        sp_input_indices: Sequence[Tensor],
        sp_input_values: Sequence[Tensor],
        sp_input_shape: Sequence[Tensor],
    ) -> Tensors:
        tensors = list(map(_make_coo, sp_input_indices, sp_input_values, sp_input_shape))
        return _get_components(_sparse.coo_concat(tensors, self.concat_dim))


class SparseReorder(Primitive):
    """The indices and values of a COO tensor in row-major order."""

    def __call__(self, indices: Tensor, values: Tensor, shape: Tensor) -> Tensors:
        return _get_components(sparse.sort_entries(_make_coo(indices, values, shape)))[:2]


class SparseReshape(Primitive):
    """The indices and the shape of a COO tensor in `new_shape`, in which one size may be −1."""

    def __call__(self, indices: Tensor, shape: Tensor, new_shape: Tensor) -> Tensors:
        old, new = to_static_argument((shape, new_shape))
        new = np.broadcast_to(False, math.prod(old)).reshape(new).shape
        positions = np.ravel_multi_index(tuple(np.asarray(indices).T), old)
        return Tensor(np.stack(np.unravel_index(positions, new), 1)), Tensor(new, dtypes.int64)


class SparseSlice(Primitive):
    """The block of a COO tensor that has the shape `size` at the index `start`."""

    def __call__(
        self, indices: Tensor, values: Tensor, shape: Tensor, start: Tensor, size: Tensor
    ) -> Tensors:
        sizes = np.clip(np.subtract(np.asarray(shape), np.asarray(start)), 0, np.asarray(size))
        shifted = np.asarray(indices) - np.asarray(start)
        kept = np.flatnonzero(((shifted >= 0) & (shifted < sizes)).all(1))
        return Tensor(shifted[kept]), values[kept], Tensor(sizes)


class SparseSoftmax(Primitive):
    """The softmax of the stored values of a COO tensor, along its last axis."""

    def __call__(self, indices: Tensor, values: Tensor, shape: Tensor) -> Tensor:
        return _compute_softmax(_make_coo(indices, values, shape))


class _SparseSegment(Primitive):
    """Sums the rows `x[indices]` by id, and divides by a power of the number of rows."""

    _count_exponent: ClassVar[float]

    def __call__(
        self, x: Tensor, indices: Tensor, segment_ids: Tensor, num_segments: Tensor | None = None
    ) -> Tensor:
        count = int(segment_ids.max() + 1 if num_segments is None else num_segments)
        sums = apply_operation(F.segment_reduce, x.gather(indices, 0), segment_ids, count)
        sizes = np.maximum(np.bincount(np.asarray(segment_ids), minlength=count), 1)
        divisors = Tensor(sizes.reshape(-1, *[1] * (x.ndim - 1)) ** self._count_exponent, x.dtype)
        return sums / divisors if self._count_exponent else sums


class SparseSegmentSum(_SparseSegment):
    """The sum of the rows `x[indices]` that have each id."""

    _count_exponent = 0


class SparseSegmentMean(_SparseSegment):
    """The mean of the rows `x[indices]` that have each id."""

    _count_exponent = 1


class SparseSegmentSqrtN(_SparseSegment):
    """The sum of the rows `x[indices]` that have each id, over the square root of their count."""

    _count_exponent = 0.5


class SparseSegmentSumWithNumSegments(SparseSegmentSum):
    """SparseSegmentSum with `num_segments` rows."""


class SparseSegmentMeanWithNumSegments(SparseSegmentMean):
    """SparseSegmentMean with `num_segments` rows."""


class SparseSegmentSqrtNWithNumSegments(SparseSegmentSqrtN):
    """SparseSegmentSqrtN with `num_segments` rows."""


class CSRSparseMatrixToSparseTensor(Primitive):
    """Converts the components of CSR matrices to those of a COO tensor."""

    def __call__(self, *components: Tensor) -> Tensors:
        x = _decode_csr(*components)
        return x.indices, x.values, components[0]


class CSRSparseMatrixToDense(Primitive):
    """The dense Tensor of CSR matrices."""

    def __call__(self, *components: Tensor) -> Tensor:
        return _decode_csr(*components).to_dense()


class SparseTensorToCSRSparseMatrix(Primitive):
    """Converts the components of a COO tensor to those of CSR matrices."""

    def __call__(self, x_indices: Tensor, x_values: Tensor, x_dense_shape: Tensor) -> Tensors:
        return _encode_csr(_make_coo(x_indices, x_values, x_dense_shape))


class DenseToCSRSparseMatrix(Primitive):
    """The CSR matrices that store the elements of `dense_input` at the coordinates `indices`."""

    def __call__(self, dense_input: Tensor, indices: Tensor) -> Tensors:
        return _encode_csr(COOTensor(indices, dense_input.gather_nd(indices), dense_input.shape))


class SparseMatrixNNZ(Primitive):
    """The number of stored values of each CSR matrix."""

    def __call__(self, x_dense_shape: Tensor, x_batch_pointers: Tensor, *others: Tensor) -> Tensor:
        return (x_batch_pointers[1:] - x_batch_pointers[:-1]).int()


class SparseMatrixSoftmax(Primitive):
    """The softmax of the stored values of each row of CSR matrices, in `dtype`."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = dtypes.to_dtype(dtype)

    def __call__(self, *components: Tensor) -> Tensors:
        return (*components[:4], _compute_softmax(_decode_csr(*components).astype(self.dtype)))


class SparseMatrixTranspose(Primitive):
    """Transposes CSR matrices, and with `conjugate` conjugates them."""

    def __init__(self, conjugate: bool = False) -> None:
        self.conjugate = self._validator.check_bool("conjugate", conjugate)

    def __call__(self, *components: Tensor) -> Tensors:
        x = sparse.orient_matrix(_decode_csr(*components), not self.conjugate, self.conjugate)
        return _encode_csr(x)


class SparseMatrixAdd(Primitive):
    """alpha·x1 + beta·x2. The inputs are the CSR components of x1 and x2, alpha and beta."""

    def __call__(self, *inputs: Tensor) -> Tensors:
        self._validator.check_equal("len(inputs)", len(inputs), 12)
        x, y, (alpha, beta) = _decode_csr(*inputs[:5]), _decode_csr(*inputs[5:10]), inputs[10:]
        return _encode_csr(x._replace_values(x.values * alpha) + y._replace_values(y.values * beta))


class SparseMatrixMatMul(Primitive):
    """The dense products of CSR matrices and dense ones, which follow their components."""

    def __init__(
        self,
        transpose_x1: bool = False,
        transpose_x2: bool = False,
        adjoint_x1: bool = False,
        adjoint_x2: bool = False,
        transpose_output: bool = False,
        conjugate_output: bool = False,
    ) -> None:
        self.transpose_x1, self.transpose_x2 = transpose_x1, transpose_x2
        self.adjoint_x1, self.adjoint_x2 = adjoint_x1, adjoint_x2
        self.transpose_output, self.conjugate_output = transpose_output, conjugate_output

    def __call__(self, *inputs: Tensor) -> Tensor:
        *components, dense = inputs
        x = sparse.orient_matrix(_decode_csr(*components), self.transpose_x1, self.adjoint_x1)
        dense = dense.adjoint() if self.adjoint_x2 else dense.mT if self.transpose_x2 else dense
        result: Any = sparse.multiply_dense(x, dense)
        result = result.conj() if self.conjugate_output else result
        return result.mT if self.transpose_output else result
