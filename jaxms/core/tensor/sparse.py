"""COO, CSR and row-sparse tensors. Each is a pytree of Tensors, with a static shape.

An operation whose sparsity pattern depends on the indices reads them on the host. The values stay
on the device, and are differentiable.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import numpy as np

from jaxms import functional as F
from jaxms import validation
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation, to_static_argument, wrap_if_array
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.promotion import promote_dtypes
from jaxms.core.tensor.storage import wrap_array
from jaxms.typing import DTypeLike, Scalar, Shape
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

_INDEX_DTYPES = (dtypes.int16, dtypes.int32, dtypes.int64)


class SparseBase:
    """Stored `values`, and the index Tensors that locate them in a dense `shape`."""

    _fields: ClassVar[tuple[str, ...]] = ("indices", "values")
    indices: Tensor
    values: Tensor
    shape: Shape

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def _initialize(self, source: object, *components: Any) -> ArgumentValidator:
        """Take the components, which end with the shape, or those of `source`."""
        owner = type(self).__name__
        validator = ArgumentValidator(owner)
        if source is not None:
            if not isinstance(source, type(self)) or any(x is not None for x in components):
                raise TypeError(f"For '{owner}', pass either the components or another {owner}.")
            components = source.to_tuple()
        for name, component in zip(self._fields, components, strict=False):
            tensor = require_tensor(owner, name, component)
            if name != "values" and tensor.dtype not in _INDEX_DTYPES:
                raise validator.make_error(TypeError, name, "int16, int32 or int64", tensor.dtype)
            setattr(self, name, wrap_array(tensor._read()))
        shape = validator.check_type("shape", components[-1], tuple, "a tuple")
        self.shape = tuple(validator.check_int("shape", size, 0) for size in shape)
        return validator

    def _flatten(self) -> tuple[tuple[Tensor, ...], Shape]:
        return tuple(getattr(self, name) for name in self._fields), self.shape

    @classmethod
    def _unflatten(cls, shape: Shape, tensors: Iterable[Any]) -> Self:
        result = object.__new__(cls)
        vars(result).update(zip(cls._fields, tensors, strict=True), shape=shape)
        return result

    def _replace_values(self, values: Tensor) -> Self:
        return self._unflatten(self.shape, (*self._flatten()[0][:-1], values))

    def to_tuple(self) -> tuple[Any, ...]:
        """Return the arguments of the constructor."""
        return (*self._flatten()[0], self.shape)

    @property
    def dtype(self) -> dtypes.Type:
        return self.values.dtype

    @property
    def size(self) -> int:
        """The number of stored elements."""
        return self.values.size

    @property
    def itemsize(self) -> int:
        return self.values.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def astype(self, dtype: DTypeLike) -> Self:
        return self._replace_values(self.values.astype(dtype))

    def abs(self) -> Self:
        return self._replace_values(self.values.abs())

    def __neg__(self) -> Self:
        return self._replace_values(-self.values)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._fields)
        dtype = getattr(self.values, "dtype", None)
        return f"{type(self).__name__}(shape={list(self.shape)}, dtype={dtype}, {fields})"


class RowTensor(SparseBase):
    """A dense tensor of `shape` whose rows `indices` are `values`, and whose others are zero.

    `dense_shape` is the 1.x keyword for `shape`.
    """

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Shape | None = None,
        row_tensor: RowTensor | None = None,
        *,
        dense_shape: Shape | None = None,
    ) -> None:
        shape = ArgumentValidator(self).resolve_alias(shape=shape, dense_shape=dense_shape)
        self._initialize(row_tensor, indices, values, shape)

    @property
    def dense_shape(self) -> Shape:
        return self.shape


class COOTensor(SparseBase):
    """A dense tensor of `shape` with `values`, [N], at the coordinates `indices`, [N, rank]."""

    def __init__(
        self,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Shape | None = None,
        coo_tensor: COOTensor | None = None,
    ) -> None:
        validator = self._initialize(coo_tensor, indices, values, shape)
        validator.check_equal("values.ndim", self.values.ndim, 1)
        validator.check_equal("indices.shape", self.indices.shape, (self.size, self.ndim))

    def to_dense(self) -> Tensor:
        """Return the dense Tensor. Values with equal coordinates are summed."""
        return self + self.values.new_zeros(self.shape)

    def coalesce(self) -> COOTensor:
        """Sort the coordinates, and sum the values of equal ones."""
        coordinates, ids = np.unique(np.asarray(self.indices), return_inverse=True, axis=0)
        values = apply_operation(F.segment_reduce, self.values, ids, len(coordinates))
        return COOTensor(wrap_if_array(coordinates), values, self.shape)

    def to_csr(self) -> CSRTensor:
        ArgumentValidator("COOTensor.to_csr").check_equal("ndim", self.ndim, 2)
        rows, order = self.indices[:, 0].sort()
        pointers = compress_rows(rows, self.shape[0])
        return CSRTensor(pointers, self.indices[order, 1], self.values[order], self.shape)

    def add(self, other: COOTensor, thresh: Tensor | Scalar) -> COOTensor:
        """Return the sum. Where both have an entry, a magnitude below `thresh` is dropped."""
        _check_operand("COOTensor.add", self, other, COOTensor)
        entries = concatenate_entries([self, other], self.shape)
        total = entries.coalesce()
        if thresh <= 0:
            return total
        is_sum = np.unique(np.asarray(entries.indices), return_counts=True, axis=0)[1] > 1
        kept = np.flatnonzero(~(is_sum & np.asarray(total.values.abs() < thresh)))
        return COOTensor(total.indices[kept], total.values[kept], self.shape)

    def _gather_dense(self, owner: str, dense: Tensor) -> Tensor:
        dense = require_tensor(owner, "other", dense)
        ArgumentValidator(owner).check_equal("other.shape", dense.shape, self.shape)
        return dense.gather_nd(self.indices)

    def __add__(self, other: COOTensor | Tensor) -> Any:
        if isinstance(other, COOTensor):
            return self.add(other, 0)
        dense = require_tensor("COOTensor.__add__", "other", other)
        ArgumentValidator("COOTensor.__add__").check_equal("other.shape", dense.shape, self.shape)
        dtype = promote_dtypes(dense.dtype, self.dtype)
        return dense.to(dtype).scatter_add(self.indices, self.values.to(dtype))

    def __sub__(self, other: COOTensor | Tensor) -> Any:
        return self + -other

    def __mul__(self, other: Tensor) -> COOTensor:
        return self._replace_values(self.values * self._gather_dense("COOTensor.__mul__", other))

    def __truediv__(self, other: Tensor) -> COOTensor:
        divisors = self._gather_dense("COOTensor.__truediv__", other)
        return self._replace_values(self.values / divisors)


class SparseTensor(COOTensor):
    """The name of COOTensor in MindSpore 1.x."""

    def __init__(self, indices: Tensor, values: Tensor, shape: Shape) -> None:
        super().__init__(indices, values, shape)


class CSRTensor(SparseBase):
    """A matrix whose row i has `values[j]` in the columns `indices[j]`, for j in indptr[i : i + 2].

    Further axes of `shape` are dense, and are the further axes of `values`.
    """

    _fields = ("indptr", "indices", "values")
    indptr: Tensor

    def __init__(
        self,
        indptr: Tensor | None = None,
        indices: Tensor | None = None,
        values: Tensor | None = None,
        shape: Shape | None = None,
        csr_tensor: CSRTensor | None = None,
    ) -> None:
        validator = self._initialize(csr_tensor, indptr, indices, values, shape)
        validator.check_int("len(shape)", self.ndim, 2)
        validator.check_equal("indptr.shape", self.indptr.shape, (self.shape[0] + 1,))
        validator.check_equal("indices.ndim", self.indices.ndim, 1)
        validator.check_equal(
            "values.shape", self.values.shape, self.indices.shape + self.shape[2:]
        )

    def _get_rows(self) -> Tensor:
        return apply_operation(F.expand_row_pointers, self.indptr, len(self.indices))

    def _get_coordinates(self) -> Tensor:
        columns = [self._get_rows()[:, None], self.indices[:, None]]
        return apply_operation(F.concat_promoted, columns, 1)

    def _gather_dense(self, owner: str, dense: Tensor | Scalar) -> Tensor | Scalar:
        """Return the elements of `dense`, which is broadcast, at the stored coordinates."""
        if isinstance(dense, int | float):
            return dense
        dense = require_tensor(owner, "other", dense)
        return dense.broadcast_to(self.shape).gather_nd(self._get_coordinates())

    def to_coo(self) -> COOTensor:
        ArgumentValidator("CSRTensor.to_coo").check_equal("ndim", self.ndim, 2)
        return COOTensor(self._get_coordinates(), self.values, self.shape)

    def to_dense(self) -> Tensor:
        return self.values.new_zeros(self.shape).scatter_add(self._get_coordinates(), self.values)

    def sum(self, axis: int) -> Tensor:
        """Return the dense sum along `axis`, which keeps the size 1."""
        axis = validation.normalize_axis(axis, self.ndim)
        if axis > 1:
            return self.to_dense().sum(axis, keepdims=True)
        ids, count = (self._get_rows(), self.shape[0]) if axis else (self.indices, self.shape[1])
        return apply_operation(F.segment_reduce, self.values, ids, count).expand_dims(axis)

    def mv(self, dense_vector: Tensor) -> Tensor:
        """Return the product with a dense column, [columns, 1]."""
        shape = require_tensor("CSRTensor.mv", "dense_vector", dense_vector).shape
        ArgumentValidator("CSRTensor.mv").check_equal("dense_vector.shape", shape[1:], (1,))
        return self.mm(dense_vector)

    def mm(self, matrix: Tensor | CSRTensor) -> Any:
        """Return the matrix product, which is dense or sparse as `matrix` is."""
        if isinstance(matrix, CSRTensor):
            return multiply_sparse(self.to_coo(), matrix.to_coo()).to_csr()
        return multiply_dense(self.to_coo(), matrix)

    def add(self, b: CSRTensor, alpha: Tensor | Scalar, beta: Tensor | Scalar) -> CSRTensor:
        """Return alpha·self + beta·b."""
        _check_operand("CSRTensor.add", self, b, CSRTensor)
        terms = [x._replace_values(x.values * scale) for x, scale in ((self, alpha), (b, beta))]
        return terms[0].to_coo().add(terms[1].to_coo(), 0).to_csr()

    def __add__(self, other: CSRTensor) -> CSRTensor:
        return self.add(other, 1, 1)

    def __sub__(self, other: CSRTensor) -> CSRTensor:
        return self.add(other, 1, -1)

    def __mul__(self, other: Tensor | Scalar) -> CSRTensor:
        return self._replace_values(self.values * self._gather_dense("csr_mul", other))

    def __truediv__(self, other: Tensor | Scalar) -> CSRTensor:
        return self._replace_values(self.values / self._gather_dense("csr_div", other))


def _check_operand(owner: str, x: SparseBase, other: SparseBase, expected: type) -> None:
    validator = ArgumentValidator(owner)
    validator.check_type("other", other, expected, f"a {expected.__name__}")
    validator.check_equal("other.shape", other.shape, x.shape)


def compress_rows(rows: Tensor, row_count: int) -> Tensor:
    """Return the CSR row pointers of the sorted row indices `rows`."""
    return apply_operation(F.compress_row_indices, rows, to_static_argument(row_count))


def convert_to_coo(dense: Tensor) -> COOTensor:
    """Return the non-zero elements, with int32 coordinates."""
    coordinates = dense.nonzero().astype(dtypes.int32)
    return COOTensor(coordinates, dense.gather_nd(coordinates), dense.shape)


def concatenate_entries(tensors: Sequence[COOTensor], shape: Shape) -> COOTensor:
    """Return a COOTensor of `shape` with the coordinates and values of all `tensors`."""
    indices = apply_operation(F.concat_promoted, [x.indices for x in tensors])
    return COOTensor(
        indices, apply_operation(F.concat_promoted, [x.values for x in tensors]), shape
    )


def sort_entries(x: COOTensor) -> COOTensor:
    """Return `x` with its coordinates in row-major order."""
    order = np.lexsort(np.asarray(x.indices).T[::-1])
    return COOTensor(x.indices[order], x.values[order], x.shape)


def orient_matrix(x: COOTensor, transpose: bool, adjoint: bool) -> COOTensor:
    """Return `x`, its transpose or its conjugate transpose, in the last two axes."""
    if transpose and adjoint:
        raise ValueError("A matrix cannot be requested both as transposed and as adjoint.")
    if not (transpose or adjoint):
        return x
    axes = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    values = apply_operation(F.conj, x.values) if adjoint else x.values
    return COOTensor(x.indices[:, axes], values, tuple(x.shape[axis] for axis in axes))


def _check_product_shapes(left: Shape, right: Shape) -> None:
    if len(left) < 2 or right[:-1] != (*left[:-2], left[-1]):
        raise ValueError(f"Matrices of shapes {left} and {right} cannot be multiplied.")


def multiply_dense(x: COOTensor, dense: Tensor) -> Tensor:
    """Return the dense products of sparse and dense matrices with the same batch shape."""
    _check_product_shapes(x.shape, require_tensor("CSRTensor.mm", "matrix", dense).shape)
    terms = x.values[:, None] * dense.gather_nd(x.indices[:, [*range(x.ndim - 2), -1]])
    return terms.new_zeros((*x.shape[:-1], dense.shape[-1])).scatter_add(x.indices[:, :-1], terms)


def multiply_sparse(left: COOTensor, right: COOTensor) -> COOTensor:
    """Return the sparse product of two sparse matrices."""
    _check_product_shapes(left.shape, right.shape)
    right = right.coalesce()
    left_indices, right_indices = np.asarray(left.indices), np.asarray(right.indices)
    # Each entry of `left` meets the consecutive entries of one row of `right`.
    starts, ends = (
        np.searchsorted(right_indices[:, 0], left_indices[:, 1], side) for side in ("left", "right")
    )
    left_entries = np.repeat(np.arange(len(left_indices)), ends - starts)
    right_entries = np.arange(len(left_entries)) + (ends - np.cumsum(ends - starts))[left_entries]
    indices = np.stack([left_indices[left_entries, 0], right_indices[right_entries, 1]], 1)
    values = left.values[left_entries] * right.values[right_entries]
    return COOTensor(wrap_if_array(indices), values, (left.shape[0], right.shape[1])).coalesce()
