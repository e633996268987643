"""Scatters that return a new Tensor, and reductions over segments."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from jaxms import functional as F
from jaxms.core.tensor import Tensor
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import require_tensor
from jaxms.core.tensor.methods.scatters import update_rows
from jaxms.ops._primitive import Primitive
from jaxms.typing import IntOrInts, Scalar
from jaxms.validation import ArgumentValidator

__all__ = [
    "IndexFill", "IndexPut", "InplaceAdd", "InplaceSub", "InplaceUpdate", "InplaceUpdateV2",
    "MaskedFill", "MaskedScatter", "ScatterAddWithAxis", "SegmentMax", "SegmentMean", "SegmentMin",
    "SegmentProd", "SegmentSum", "TensorScatterAdd", "TensorScatterDiv", "TensorScatterElements",
    "TensorScatterMax", "TensorScatterMin", "TensorScatterMul", "TensorScatterSub",
    "UnsortedSegmentMax", "UnsortedSegmentMin", "UnsortedSegmentProd", "UnsortedSegmentSum",
    "index_fill", "inplace_add", "inplace_sub", "inplace_update", "scatter", "select_scatter",
    "slice_scatter", "sparse_segment_mean", "tensor_scatter_add", "tensor_scatter_div",
    "tensor_scatter_max", "tensor_scatter_min", "tensor_scatter_mul", "tensor_scatter_sub",
    "unsorted_segment_max", "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sum",
]  # fmt: skip


def scatter(input: Tensor, axis: int, index: Tensor, src: Tensor | Scalar) -> Tensor:
    """Return a copy with `src` written where `gather_elements` reads."""
    return apply_operation(F.scatter, input, axis, index, src)


def select_scatter(input: Tensor, src: Tensor, axis: int, index: int) -> Tensor:
    """Return a copy with `src` as the slice `index` along `axis`."""
    src = require_tensor("select_scatter", "src", src)
    return require_tensor("select_scatter", "input", input).select_scatter(src, axis, index)


def slice_scatter(
    input: Tensor,
    src: Tensor,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """Return a copy with `src` as the slice `start:end:step` along `axis`."""
    return apply_operation(F.slice_scatter, input, src, axis, start, end, step)


def index_fill(x: Tensor, axis: int | Tensor, index: Tensor, value: Tensor | Scalar) -> Tensor:
    """Return a copy whose slices at `index` along `axis` are filled with a scalar."""
    return require_tensor("IndexFill", "x", x).index_fill(axis, index, value)


def inplace_add(x: Tensor, v: Tensor, indices: IntOrInts) -> Tensor:
    """Return a copy with `v` added to the rows `indices`. `x` does not change."""
    return update_rows(x, indices, v, "add")


def inplace_sub(x: Tensor, v: Tensor, indices: IntOrInts) -> Tensor:
    """Return a copy with `v` subtracted from the rows `indices`. `x` does not change."""
    return update_rows(x, indices, v, "sub")


def inplace_update(x: Tensor, v: Tensor, indices: IntOrInts | Tensor) -> Tensor:
    """Return a copy with `v` in the rows `indices`. `x` does not change."""
    return update_rows(x, indices, v, "none")


def tensor_scatter_add(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Return a copy with `updates` added to the slices at the coordinates `indices`."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, "add")


def tensor_scatter_sub(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Return a copy with `updates` subtracted from the slices at the coordinates `indices`."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, "sub")


def tensor_scatter_mul(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Return a copy with `updates` multiplied into the slices at the coordinates `indices`."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, "mul")


def tensor_scatter_div(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Return a copy with `updates` as divisors of the slices at the coordinates `indices`."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, "div")


def tensor_scatter_max(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Return a copy with `updates` as lower bounds of the slices at the coordinates `indices`."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, "max")


def tensor_scatter_min(input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Return a copy with `updates` as upper bounds of the slices at the coordinates `indices`."""
    return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, "min")


def unsorted_segment_sum(
    input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor
) -> Tensor:
    """Return the sum of the slices that have each id. A negative id omits a slice."""
    return apply_operation(F.segment_reduce, input_x, segment_ids, num_segments, "sum")


def unsorted_segment_prod(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """Return the product of the slices that have each id. A negative id omits a slice."""
    return apply_operation(F.segment_reduce, x, segment_ids, num_segments, "prod")


def unsorted_segment_max(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """Return the maximum of the slices that have each id. A negative id omits a slice."""
    return apply_operation(F.segment_reduce, x, segment_ids, num_segments, "max")


def unsorted_segment_min(x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
    """Return the minimum of the slices that have each id. A negative id omits a slice."""
    return apply_operation(F.segment_reduce, x, segment_ids, num_segments, "min")


def _reduce_sorted_segments(owner: str, x: Tensor, segment_ids: Tensor, reduction: str) -> Tensor:
    """The last id determines the number of segments. An empty one gives 0, or 1 for "prod"."""
    ids = np.asarray(require_tensor(owner, "segment_ids", segment_ids))
    if ids.ndim != 1 or (np.diff(ids, prepend=0) < 0).any():
        expected = "a vector of non-negative ids in ascending order"
        raise ArgumentValidator(owner).make_error(ValueError, "segment_ids", expected, ids)
    count, empty_value = int(ids.max(initial=-1)) + 1, int(reduction == "prod")
    return apply_operation(F.segment_reduce, x, segment_ids, count, reduction, empty_value)


def sparse_segment_mean(x: Tensor, indices: Tensor, segment_ids: Tensor) -> Tensor:
    """Average the rows `x[indices]` that have the same id. The ids are in ascending order."""
    rows = apply_operation(F.gather, x, indices)
    return _reduce_sorted_segments("SparseSegmentMean", rows, segment_ids, "mean")


class _TensorScatter(Primitive):
    _reduction: ClassVar[str]

    def __call__(self, input_x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, input_x, indices, updates, self._reduction)


class TensorScatterAdd(_TensorScatter):
    """A copy with `updates` added to the slices at the coordinates `indices`."""

    _reduction = "add"


class TensorScatterSub(_TensorScatter):
    """A copy with `updates` subtracted from the slices at the coordinates `indices`."""

    _reduction = "sub"


class TensorScatterMul(_TensorScatter):
    """A copy with `updates` multiplied into the slices at the coordinates `indices`."""

    _reduction = "mul"


class TensorScatterDiv(_TensorScatter):
    """A copy with `updates` as divisors of the slices at the coordinates `indices`."""

    _reduction = "div"


class TensorScatterMax(_TensorScatter):
    """A copy with `updates` as lower bounds of the slices at the coordinates `indices`."""

    _reduction = "max"


class TensorScatterMin(_TensorScatter):
    """A copy with `updates` as upper bounds of the slices at the coordinates `indices`."""

    _reduction = "min"


class TensorScatterElements(Primitive):
    """A copy with `updates` written, or combined by `reduction`, where `GatherD` reads."""

    def __init__(self, axis: int = 0, reduction: str = "none") -> None:
        self.axis = self._validator.check_int("axis", axis)
        self.reduction = self._validator.check_choice(
            "reduction", reduction, ("none", "add", "mul")
        )

    def __call__(self, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        arguments = (indices, updates, self.axis, self.reduction)
        return apply_operation(F.tensor_scatter_elements, data, *arguments)


class ScatterAddWithAxis(TensorScatterElements):
    """TensorScatterElements with the reduction "add"."""

    def __init__(self, axis: int = 0) -> None:
        super().__init__(axis, "add")


class IndexFill(Primitive):
    """A copy whose slices at `index` along `dim` are filled with a scalar."""

    def __call__(
        self, x: Tensor, dim: int | Tensor, index: Tensor, value: Tensor | Scalar
    ) -> Tensor:
        return index_fill(x, dim, index, value)


class IndexPut(Primitive):
    """A copy of `x1` with `x2` written at `indices`, or added there if `accumulate` is 1."""

    def __init__(self, accumulate: int = 0) -> None:
        self.accumulate = self._validator.check_int("accumulate", accumulate)
        self._validator.check_number("accumulate", accumulate, "[0, 1]")

    def __call__(self, x1: Tensor, x2: Tensor, indices: Sequence[Tensor]) -> Tensor:
        return require_tensor(self.name, "x1", x1).index_put(indices, x2, bool(self.accumulate))


class MaskedFill(Primitive):
    """A copy with `value` where `mask` is true."""

    def __call__(self, input_x: Tensor, mask: Tensor, value: Tensor | Scalar) -> Tensor:
        return require_tensor(self.name, "input_x", input_x).masked_fill(mask, value)


class MaskedScatter(Primitive):
    """A copy with the elements of `source`, in row-major order, where `mask` is true."""

    def __call__(self, input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
        return apply_operation(F.masked_scatter, input, mask, source)


class _RowUpdate(Primitive):
    _reduction: ClassVar[str]

    def __init__(self, indices: IntOrInts) -> None:
        self.indices = self._validator.check_axes("indices", indices)

    def __call__(self, x: Tensor, input_v: Tensor) -> Tensor:
        return update_rows(x, self.indices, input_v, self._reduction)


class InplaceAdd(_RowUpdate):
    """A copy with `input_v` added to the rows `indices`."""

    _reduction = "add"


class InplaceSub(_RowUpdate):
    """A copy with `input_v` subtracted from the rows `indices`."""

    _reduction = "sub"


class InplaceUpdate(_RowUpdate):
    """A copy with `input_v` in the rows `indices`."""

    _reduction = "none"


class InplaceUpdateV2(Primitive):
    """A copy with `v` in the rows `indices`."""

    def __call__(self, x: Tensor, indices: IntOrInts | Tensor, v: Tensor) -> Tensor:
        return update_rows(x, indices, v, "none")


class _UnsortedSegment(Primitive):
    _reduction: ClassVar[str]

    def __call__(self, input_x: Tensor, segment_ids: Tensor, num_segments: int | Tensor) -> Tensor:
        return apply_operation(
            F.segment_reduce, input_x, segment_ids, num_segments, self._reduction
        )


class UnsortedSegmentSum(_UnsortedSegment):
    """The sum of the slices that have each id. A negative id omits a slice."""

    _reduction = "sum"


class UnsortedSegmentProd(_UnsortedSegment):
    """The product of the slices that have each id. A negative id omits a slice."""

    _reduction = "prod"


class UnsortedSegmentMax(_UnsortedSegment):
    """The maximum of the slices that have each id. A negative id omits a slice."""

    _reduction = "max"


class UnsortedSegmentMin(_UnsortedSegment):
    """The minimum of the slices that have each id. A negative id omits a slice."""

    _reduction = "min"


class _SortedSegment(Primitive):
    _reduction: ClassVar[str]

    def __call__(self, input_x: Tensor, segment_ids: Tensor) -> Tensor:
        return _reduce_sorted_segments(self.name, input_x, segment_ids, self._reduction)


class SegmentSum(_SortedSegment):
    """The sum of the rows that have each id. The ids are in ascending order."""

    _reduction = "sum"


class SegmentProd(_SortedSegment):
    """The product of the rows that have each id. The ids are in ascending order."""

    _reduction = "prod"


class SegmentMax(_SortedSegment):
    """The maximum of the rows that have each id. The ids are in ascending order."""

    _reduction = "max"


class SegmentMin(_SortedSegment):
    """The minimum of the rows that have each id. The ids are in ascending order."""

    _reduction = "min"


class SegmentMean(_SortedSegment):
    """The mean of the rows that have each id. The ids are in ascending order."""

    _reduction = "mean"
