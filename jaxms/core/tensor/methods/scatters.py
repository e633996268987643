"""Tensor methods that return a copy with some elements replaced, or reduce over segments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor import indexing
from jaxms.core.tensor.boundary import apply_operation, to_value
from jaxms.core.tensor.methods.arguments import require_tensor, resolve_required_alias
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.core.tensor.storage import wrap_array
from jaxms.typing import ArrayLike, ArrayOrScalar, IntOrInts, Scalar, TensorData
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

_REDUCTIONS_BY_NAME = {"none": "none", "add": "add", "multiply": "mul"}


def update_rows(x: Any, indices: IntOrInts | Tensor, rows: ArrayLike, reduction: str) -> Tensor:
    """Return a copy of `x` with `rows` combined into its rows `indices`."""
    index = wrap_array(to_value(indices)).reshape(-1)
    return apply_operation(F.scatter_slices, x, 0, index, rows, reduction)


def _bind_pure_index_add(dim: int, index: ArrayLike, source: Any, *, alpha: Scalar = 1) -> tuple:
    return dim, index, source if alpha == 1 else source * alpha


def _bind_writing_index_add(
    indices: ArrayLike,
    y: ArrayLike,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> tuple:
    return axis, indices, y


class ScatterMethods(ConversionMethods):
    __slots__ = ()

    @overload
    def scatter(
        self, dim: int, index: ArrayLike, src: ArrayOrScalar, reduce: str | None = None
    ) -> Tensor: ...
    @overload
    def scatter(self, axis: int, index: ArrayLike, src: ArrayOrScalar) -> Tensor: ...
    def scatter(  # type: ignore[misc]
        self,
        dim: int | None = None,
        index: ArrayLike | None = None,
        src: ArrayOrScalar | None = None,
        reduce: str | None = None,
        *,
        axis: int | None = None,
    ) -> Tensor:
        """Write `src` where `gather_elements` reads. `reduce` may be "add" or "multiply"."""
        if axis is not None or dim is None:
            dim = resolve_required_alias("scatter", dim=dim, axis=axis)
        if reduce is None:
            return apply_operation(F.scatter, self, dim, index, src)
        name = ArgumentValidator("Tensor.scatter").check_choice(
            "reduce", reduce, _REDUCTIONS_BY_NAME
        )
        return apply_operation(F.scatter, self, dim, index, src, _REDUCTIONS_BY_NAME[name])

    @overload
    def scatter_add(self, dim: int, index: ArrayLike, src: ArrayLike) -> Tensor: ...
    @overload
    def scatter_add(self, indices: ArrayLike, updates: ArrayLike) -> Tensor: ...
    def scatter_add(  # type: ignore[misc]
        self,
        dim: int | ArrayLike | None = None,
        index: ArrayLike | None = None,
        src: ArrayLike | None = None,
        *,
        indices: ArrayLike | None = None,
        updates: ArrayLike | None = None,
    ) -> Tensor:
        """With three arguments, an adding `scatter`. With two, add `updates` at coordinates."""
        if src is not None and indices is None and updates is None:
            return apply_operation(F.scatter, self, dim, index, src, "add")
        ArgumentValidator("Tensor.scatter_add").check_equal("src is None", src is None, True)
        indices = resolve_required_alias("scatter_add", indices=indices, dim=dim)
        updates = resolve_required_alias("scatter_add", updates=updates, index=index)
        return apply_operation(F.tensor_scatter_nd, self, indices, updates, "add")

    def scatter_sub(self, indices: ArrayLike, updates: ArrayLike) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, self, indices, updates, "sub")

    def scatter_mul(self, indices: ArrayLike, updates: ArrayLike) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, self, indices, updates, "mul")

    def scatter_div(self, indices: ArrayLike, updates: ArrayLike) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, self, indices, updates, "div")

    def scatter_max(self, indices: ArrayLike, updates: ArrayLike) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, self, indices, updates, "max")

    def scatter_min(self, indices: ArrayLike, updates: ArrayLike) -> Tensor:
        return apply_operation(F.tensor_scatter_nd, self, indices, updates, "min")

    @overload
    def index_add(
        self, dim: int, index: ArrayLike, source: Tensor, *, alpha: Scalar = 1
    ) -> Tensor: ...
    @overload
    def index_add(
        self,
        indices: ArrayLike,
        y: ArrayLike,
        axis: int,
        use_lock: bool = True,
        check_index_bound: bool = True,
    ) -> Tensor: ...
    def index_add(self, *args: Any, **kwargs: Any) -> Tensor:
        """Add slices at indices along an axis. The form with `indices` also updates this Tensor.

        `use_lock` and `check_index_bound` are hints: the indices are always checked.
        """
        is_pure = "dim" in kwargs or (bool(args) and isinstance(args[0], int))
        bind_arguments: Any = _bind_pure_index_add if is_pure else _bind_writing_index_add
        result = apply_operation(F.scatter_slices, self, *bind_arguments(*args, **kwargs), "add")
        if not is_pure:
            require_tensor("Tensor.index_add", "self", self).copy_(result)
        return result

    def index_fill(self, axis: int | Tensor, index: ArrayLike, value: ArrayOrScalar) -> Tensor:
        """Fill the slices at `index` along `axis` with a scalar."""
        if shape := getattr(value, "shape", ()):
            raise ValueError(f"For 'IndexFill', 'value' must be a scalar, but has shape {shape}.")
        return apply_operation(F.scatter_slices, self, axis, index, value)

    def index_put(
        self, indices: Sequence[ArrayLike], values: TensorData, accumulate: bool = False
    ) -> Tensor:
        """Return a copy with `values` written to, or added to, `copy[tuple(indices)]`."""
        validator = ArgumentValidator("Tensor.index_put")
        validator.check_type("indices", indices, tuple | list, "a tuple or list of Tensors")
        if not validator.check_bool("accumulate", accumulate):
            index, update = indexing.convert_index(tuple(indices)), to_value(values, self.dtype)
            return wrap_array(indexing.write_item(to_value(self), index, update))
        integer_indices: list[ArrayLike] = []
        for item in indices:
            tensor = require_tensor("Tensor.index_put", "indices", item)
            integer_indices += (
                np.nonzero(np.asarray(tensor)) if tensor.dtype is dtypes.bool_ else [tensor]
            )
        return apply_operation(F.add_at_indices, self, integer_indices, values)

    def inplace_update(self, v: ArrayLike, indices: IntOrInts | Tensor) -> Tensor:
        """Return a copy with `v` in the rows `indices`. This Tensor does not change."""
        return update_rows(self, indices, v, "none")

    def masked_scatter(self, mask: ArrayLike, source: ArrayLike) -> Tensor:
        """Replace the elements where `mask` is true by those of `source`, in row-major order."""
        return apply_operation(F.masked_scatter, self, mask, source)

    def slice_scatter(
        self,
        src: ArrayLike,
        axis: int = 0,
        start: int | None = None,
        end: int | None = None,
        step: int = 1,
    ) -> Tensor:
        return apply_operation(F.slice_scatter, self, src, axis, start, end, step)

    def select_scatter(self, src: ArrayLike, axis: int, index: int) -> Tensor:
        """Return a copy with `src` as the slice `index` along `axis`."""
        return apply_operation(F.scatter_slices, self, axis, np.array(index, np.int32), src)

    def diagonal_scatter(
        self, src: ArrayLike, offset: int = 0, dim1: int = 0, dim2: int = 1
    ) -> Tensor:
        return apply_operation(F.diagonal_scatter, self, src, offset, dim1, dim2)

    def fill_diagonal(self, fill_value: ArrayOrScalar, wrap: bool = False) -> Tensor:
        return apply_operation(F.fill_diagonal, self, fill_value, wrap)

    def unsorted_segment_max(self, segment_ids: ArrayLike, num_segments: int | Tensor) -> Tensor:
        return apply_operation(F.segment_reduce, self, segment_ids, num_segments, "max")

    def unsorted_segment_min(self, segment_ids: ArrayLike, num_segments: int | Tensor) -> Tensor:
        return apply_operation(F.segment_reduce, self, segment_ids, num_segments, "min")

    def unsorted_segment_prod(self, segment_ids: ArrayLike, num_segments: int | Tensor) -> Tensor:
        return apply_operation(F.segment_reduce, self, segment_ids, num_segments, "prod")
