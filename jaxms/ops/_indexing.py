"""Gather, scatter, slicing and sorting.

The output shapes of `masked_select`, `nonzero` and `unique` depend on the input values, so code
that calls them runs eagerly.
"""

from collections.abc import Sequence
from types import EllipsisType

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor, uniqueness, views
from jaxms.core.tensor.boundary import (
    apply_operation,
    to_static_argument,
    wrap_if_array,
)
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.ops._creation import zeros
from jaxms.ops._primitive import Primitive
from jaxms.parallel.strategies import Labels
from jaxms.typing import DTypeLike, IntOrInts, Scalar, Shape
from jaxms.validation import ArgumentValidator

__all__ = [
    "Gather", "GatherD", "GatherNd", "ListDiff", "MaskedSelect", "NonZero", "OneHot", "ScatterNd",
    "Sort", "SparseGatherV2", "StridedSlice", "TensorScatterUpdate", "TopK", "Unique",
    "UniqueConsecutive", "UniqueWithPad", "UnravelIndex", "argwhere", "gather", "gather_d",
    "gather_elements", "gather_nd", "index_select", "masked_select", "nonzero", "one_hot",
    "scatter_nd", "sort", "strided_slice", "take", "tensor_scatter_elements",
    "tensor_scatter_update", "top_k", "topk", "unique", "unique_consecutive", "unique_with_pad",
]  # fmt: skip


def gather(
    input_params: Tensor,
    input_indices: Tensor | IntOrInts,
    axis: int | Tensor = 0,
    batch_dims: int = 0,
) -> Tensor:
    """Return the slices at `input_indices` along `axis`, batched over `batch_dims` leading axes."""
    return apply_operation(F.gather, input_params, input_indices, axis, batch_dims)


def gather_d(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return, for each element of `index`, the element of `x` at that index along `dim`."""
    return apply_operation(F.gather_elements, x, dim, index)


def gather_elements(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return, for each element of `index`, the element of `input` at that index along `dim`."""
    return apply_operation(F.gather_elements, input, dim, index)


def gather_nd(input_x: Tensor, indices: Tensor) -> Tensor:
    """Return the slices at the coordinates that lie along the last axis of `indices`."""
    return apply_operation(F.gather_nd, input_x, indices)


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return the elements where `mask` is true, as a vector."""
    return require_tensor("MaskedSelect", "input", input).masked_select(mask)


def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """Return the coordinates of the nonzero elements: one row each, or one Tensor for each axis."""
    return wrap_if_array(input).nonzero(as_tuple=as_tuple)


def one_hot(
    indices: Tensor,
    depth: int,
    on_value: Tensor | Scalar = 1,
    off_value: Tensor | Scalar = 0,
    axis: int = -1,
) -> Tensor:
    """Return one-hot vectors along `axis`. An index out of range gives `off_value` everywhere."""
    return apply_operation(F.one_hot, indices, depth, on_value, off_value, axis)


def scatter_nd(indices: Tensor, updates: Tensor, shape: Sequence[int] | Tensor) -> Tensor:
    """Return zeros of `shape`, with `updates` added at the coordinates `indices`."""
    return apply_operation(
        F.tensor_scatter_nd, zeros(shape, updates.dtype), indices, updates, "add"
    )


def sort(input_x: Tensor, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Return the sorted values and their indices."""
    return apply_operation(F.sort, input_x, axis, descending)


def strided_slice(
    input_x: Tensor,
    begin: Sequence[int] | Tensor,
    end: Sequence[int] | Tensor,
    strides: Sequence[int] | Tensor,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """Slice by begin:end:strides. Bit i of a mask makes item i unbounded, `...`, None or an int."""
    index: list[int | slice | EllipsisType | None] = []
    ranges = zip(*to_static_argument((begin, end, strides)), strict=True)
    for i, (start, stop, step) in enumerate(ranges):
        if (ellipsis_mask | new_axis_mask) >> i & 1:
            index.append(... if ellipsis_mask >> i & 1 else None)
        elif shrink_axis_mask >> i & 1:
            index.append(start)
        else:
            bounds = (None if begin_mask >> i & 1 else start, None if end_mask >> i & 1 else stop)
            index.append(slice(*bounds, step))
    result = wrap_if_array(input_x)[tuple(index)]
    return result.copy() if views.is_sharing_restricted.get() else result


def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    """Return a copy with `updates` written, or added ("add"), where `gather_elements` reads."""
    return apply_operation(F.tensor_scatter_elements, input_x, indices, updates, axis, reduction)


def tensor_scatter_update(
    input_x: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none"
) -> Tensor:
    """Return a copy with `updates` written at `indices`, or added there if `reduction` is "add"."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, reduction)


def top_k(input_x: Tensor, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """Return the k largest values along the last axis and their indices. `sorted` is a hint."""
    return apply_operation(F.topk, input_x, k)


def topk(
    input: Tensor, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    """Return the k largest or smallest values and their indices. `sorted` is a hint."""
    return apply_operation(F.topk, input, k, dim, largest)


def unique(input: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct values in order of first occurrence, and each element's index in them."""
    is_first, inverse = uniqueness.find_first_occurrences(np.asarray(input))
    return masked_select(input, Tensor(is_first)), Tensor(inverse)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Tensor | tuple[Tensor, ...]:
    """Merge equal neighbours. Each element's index in the result, and the counts, are optional."""
    x = require_tensor("UniqueConsecutive", "input", input)
    return x.unique_consecutive(return_inverse, return_counts, dim)


def unique_with_pad(x: Tensor, pad_num: Scalar) -> tuple[Tensor, Tensor]:
    """As `unique` of a vector, with the distinct values padded to its length."""
    return require_tensor("UniqueWithPad", "x", x).unique_with_pad(pad_num)


def argwhere(input: Tensor) -> Tensor:
    """Return the coordinates of the nonzero elements, one row each."""
    return require_tensor("argwhere", "input", input).argwhere()


def index_select(input: Tensor, axis: int, index: Tensor) -> Tensor:
    """Return the slices along `axis` at the indices in the vector `index`."""
    rank = require_tensor("index_select", "index", index).ndim
    ArgumentValidator("index_select").check_equal("index.ndim", rank, 1)
    return apply_operation(F.gather, input, index, axis)


def take(input: Tensor, index: Tensor) -> Tensor:
    """Return the elements at the row-major positions `index`."""
    return apply_operation(F.take, input, index)


class Gather(Primitive):
    """The slices at `input_indices` along `axis`, batched over `batch_dims` leading axes."""

    def __init__(self, batch_dims: int = 0) -> None:
        self.batch_dims = self._validator.check_int("batch_dims", batch_dims)

    def __call__(
        self, input_params: Tensor, input_indices: Tensor | IntOrInts, axis: int | Tensor = 0
    ) -> Tensor:
        return apply_operation(F.gather, input_params, input_indices, axis, self.batch_dims)

    def _get_axis_labels(
        self, shapes: list[Shape], inputs: Sequence[object]
    ) -> Sequence[Labels] | None:
        if len(shapes) != 2 or self.batch_dims or not shapes[0]:
            return None
        axis = (to_static_argument(inputs[2]) if len(inputs) > 2 else 0) % len(shapes[0])
        table, indices = list(range(len(shapes[0]))), list(range(-len(shapes[1]), 0))
        return table, indices, table[:axis] + indices + table[axis + 1 :]


class GatherD(Primitive):
    """For each element of `index`, the element of `x` at that index along `dim`."""

    def __call__(self, x: Tensor, dim: int, index: Tensor) -> Tensor:
        return apply_operation(F.gather_elements, x, dim, index)


class GatherNd(Primitive):
    """The slices at the coordinates that lie along the last axis of `indices`."""

    def __call__(self, input_x: Tensor, indices: Tensor) -> Tensor:
        return apply_operation(F.gather_nd, input_x, indices)


class MaskedSelect(Primitive):
    """The elements where `mask` is true, as a vector."""

    def __call__(self, input: Tensor, mask: Tensor) -> Tensor:
        return masked_select(input, mask)


class OneHot(Primitive):
    """One-hot vectors along `axis`. An index out of range gives `off_value` everywhere."""

    _strategy_applies_to_output = True

    def __init__(self, axis: int = -1) -> None:
        self.axis = self._validator.check_int("axis", axis, -1)

    def __call__(
        self,
        indices: Tensor,
        depth: int,
        on_value: Tensor | Scalar = 1,
        off_value: Tensor | Scalar = 0,
    ) -> Tensor:
        return apply_operation(F.one_hot, indices, depth, on_value, off_value, self.axis)


class ScatterNd(Primitive):
    """Zeros of `shape`, with `updates` added at the coordinates `indices`."""

    def __call__(self, indices: Tensor, updates: Tensor, shape: Sequence[int] | Tensor) -> Tensor:
        return scatter_nd(indices, updates, shape)


class Sort(Primitive):
    """The sorted values and their indices."""

    def __init__(self, axis: int = -1, descending: bool = False) -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.descending = self._validator.check_bool("descending", descending)

    def __call__(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return apply_operation(F.sort, x, self.axis, self.descending)


class StridedSlice(Primitive):
    """Slices by begin:end:strides. See `strided_slice` for the masks."""

    def __init__(
        self,
        begin_mask: int = 0,
        end_mask: int = 0,
        ellipsis_mask: int = 0,
        new_axis_mask: int = 0,
        shrink_axis_mask: int = 0,
    ) -> None:
        self.begin_mask = self._validator.check_int("begin_mask", begin_mask, 0)
        self.end_mask = self._validator.check_int("end_mask", end_mask, 0)
        self.ellipsis_mask = self._validator.check_int("ellipsis_mask", ellipsis_mask, 0)
        self.new_axis_mask = self._validator.check_int("new_axis_mask", new_axis_mask, 0)
        self.shrink_axis_mask = self._validator.check_int("shrink_axis_mask", shrink_axis_mask, 0)

    def __call__(
        self,
        input_x: Tensor,
        begin: Sequence[int] | Tensor,
        end: Sequence[int] | Tensor,
        strides: Sequence[int] | Tensor,
    ) -> Tensor:
        return strided_slice(
            input_x,
            begin,
            end,
            strides,
            self.begin_mask,
            self.end_mask,
            self.ellipsis_mask,
            self.new_axis_mask,
            self.shrink_axis_mask,
        )


class TensorScatterUpdate(Primitive):
    """A copy with `updates` written at the coordinates `indices`."""

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, input_x, indices, updates)


class TopK(Primitive):
    """The k largest values along the last axis and their indices. `sorted` is a hint."""

    def __init__(self, sorted: bool = True) -> None:
        self.sorted = self._validator.check_bool("sorted", sorted)

    def __call__(self, input_x: Tensor, k: int) -> tuple[Tensor, Tensor]:
        return apply_operation(F.topk, input_x, k)


class Unique(Primitive):
    """The distinct values in order of first occurrence, and each element's index in them."""

    def __call__(self, input_x: Tensor) -> tuple[Tensor, Tensor]:
        return unique(input_x)


class UniqueConsecutive(Primitive):
    """Merges equal neighbours. The inverse and the counts are a scalar 0 unless requested."""

    def __init__(
        self, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
    ) -> None:
        self.return_inverse = self._validator.check_bool("return_inverse", return_inverse)
        self.return_counts = self._validator.check_bool("return_counts", return_counts)
        self.dim = dim

    def __call__(self, input: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, inverse, counts = unique_consecutive(input, True, True, self.dim)
        inverse = inverse if self.return_inverse else Tensor(0)
        return values, inverse, counts if self.return_counts else Tensor(0)


class UniqueWithPad(Primitive):
    """Unique of a vector, with the distinct values padded to its length."""

    def __call__(self, x: Tensor, pad_num: Scalar) -> tuple[Tensor, Tensor]:
        return unique_with_pad(x, pad_num)


class NonZero(Primitive):
    """The coordinates of the nonzero elements, one row each."""

    def __call__(self, input: Tensor) -> Tensor:
        return argwhere(input)


class SparseGatherV2(Gather):
    """Gather without batch axes. Its gradient is dense."""

    def __init__(self) -> None:
        super().__init__()


class ListDiff(Primitive):
    """The elements of the vector `x` that are not in `y`, and their indices."""

    def __init__(self, out_idx: DTypeLike = dtypes.int32) -> None:
        self.out_idx = dtypes.to_dtype(out_idx)

    def __call__(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        for name, value in (("x", x), ("y", y)):
            self._validator.check_equal(
                f"{name}.ndim", require_tensor(self.name, name, value).ndim, 1
            )
        indices = np.flatnonzero(np.isin(np.asarray(x), np.asarray(y), invert=True))
        return take(x, Tensor(indices)), Tensor(indices, self.out_idx)


class UnravelIndex(Primitive):
    """The coordinates in the shape `dims`, one row for each axis, of row-major `indices`."""

    def __call__(self, indices: Tensor, dims: Tensor) -> Tensor:
        coordinates = np.unravel_index(np.asarray(indices), to_static_argument(dims))
        return Tensor(np.stack(coordinates), indices.dtype)
