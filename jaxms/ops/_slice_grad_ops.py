"""The grad operators of slicing, gathering and concatenation, for direct calls."""

import itertools
from collections.abc import Callable, Sequence

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation, to_static_argument
from jaxms.ops import _arrays, _creation, _indexing
from jaxms.ops._primitive import Primitive

__all__ = ["ConcatOffsetV1", "GatherDGradV2", "SliceGrad", "StridedSliceGrad", "TensorCopySlices"]

Ints = Sequence[int] | Tensor


def _scatter_selection(
    x: Tensor, select: Callable[[Tensor], Tensor], updates: Tensor, reduction: str
) -> Tensor:
    """Combine `updates` into the elements of `x` that `select` reads."""
    positions = select(_creation.arange(x.size, dtype=dtypes.int32).reshape(x.shape))
    updates = updates.reshape(positions.shape)
    elements = apply_operation(F.scatter_slices, x.ravel(), 0, positions, updates, reduction)
    return elements.reshape(x.shape)


class SliceGrad(Primitive):
    """The gradient of Slice, in the shape of `x`."""

    def __call__(self, dy: Tensor, x: Tensor, begin: Ints, size: Ints) -> Tensor:
        zeros = dy.new_zeros(x.shape)
        return _scatter_selection(zeros, lambda t: _arrays.slice(t, begin, size), dy, "add")


class StridedSliceGrad(_indexing.StridedSlice):
    """The gradient of StridedSlice, in the shape `shapex`."""

    def __call__(  # type: ignore[override]
        self, dy: Tensor, shapex: Ints, begin: Ints, end: Ints, strides: Ints
    ) -> Tensor:
        slice_tensor, zeros = super().__call__, _creation.zeros(shapex, dy.dtype)
        return _scatter_selection(zeros, lambda t: slice_tensor(t, begin, end, strides), dy, "add")


class TensorCopySlices(Primitive):
    """A copy of `x` with `value` in place of the slice begin:end:strides."""

    def __call__(self, x: Tensor, value: Tensor, begin: Ints, end: Ints, strides: Ints) -> Tensor:
        result = x.copy()
        result[tuple(map(slice, *to_static_argument((begin, end, strides))))] = value
        return result


class GatherDGradV2(Primitive):
    """The gradient of GatherD, in the shape of `x`."""

    def __call__(self, x: Tensor, dim: int, index: Tensor, dout: Tensor) -> Tensor:
        return dout.new_zeros(x.shape).scatter_add(dim, index, dout)


class ConcatOffsetV1(Primitive):
    """For each of the `shapes` of Concat's inputs, the index at which it starts in the result."""

    def __call__(self, axis: int | Tensor, shapes: Sequence[Tensor]) -> tuple[Tensor, ...]:
        is_axis = _creation.arange(len(shapes[0])) == int(axis) % len(shapes[0])
        sizes = (shape * is_axis for shape in shapes[:-1])
        return tuple(itertools.accumulate(sizes, initial=_creation.zeros_like(shapes[0])))
