"""Tensor methods that select, mask or sort elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from jaxms import functional as F
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import resolve_alias, resolve_required_alias
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.core.tensor.views import apply_view, is_sharing_restricted, link_item
from jaxms.typing import ArrayLike, ArrayOrScalar
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class IndexingMethods(ConversionMethods):
    __slots__ = ()

    @overload
    def gather(self, dim: int, index: ArrayLike) -> Tensor: ...
    @overload
    def gather(self, input_indices: ArrayLike, axis: int, batch_dims: int = 0) -> Tensor: ...
    def gather(  # type: ignore[misc]
        self,
        input_indices: ArrayLike | int | None = None,
        axis: ArrayLike | int | None = None,
        batch_dims: int = 0,
        *,
        dim: int | None = None,
        index: ArrayLike | None = None,
    ) -> Tensor:
        """With (dim, index), `gather_elements`; with (input_indices, axis), slices along `axis`."""
        if dim is None and index is None and not getattr(axis, "ndim", 0):
            axis = 0 if axis is None else axis
            return apply_operation(F.gather, self, input_indices, axis, batch_dims)
        ArgumentValidator("Tensor.gather").check_equal("batch_dims", batch_dims, 0)
        return self.gather_elements(
            resolve_required_alias("gather", dim=dim, input_indices=input_indices),
            resolve_required_alias("gather", index=index, axis=axis),
        )

    def gather_elements(self, dim: int, index: ArrayLike) -> Tensor:
        """For each element of `index`, return the element whose coordinate `dim` is that value."""
        return apply_operation(F.gather_elements, self, dim, index)

    @overload
    def index_select(self, axis: int, index: ArrayLike) -> Tensor: ...
    @overload
    def index_select(self, dim: int, index: ArrayLike) -> Tensor: ...
    def index_select(  # type: ignore[misc]
        self, axis: int | None = None, index: ArrayLike | None = None, *, dim: int | None = None
    ) -> Tensor:
        """Return the slices at `index` along the axis."""
        if dim is not None or axis is None:
            axis = resolve_required_alias("index_select", axis=axis, dim=dim)
        return apply_operation(F.gather, self, index, axis)

    @overload
    def select(self, dim: int, index: int) -> Tensor: ...
    @overload
    def select(self, condition: ArrayLike, y: ArrayOrScalar) -> Tensor: ...
    def select(  # type: ignore[misc]
        self,
        condition: ArrayLike | int | None = None,
        y: ArrayOrScalar | None = None,
        *,
        dim: int | None = None,
        index: int | None = None,
    ) -> Tensor:
        """With (dim, index), one slice; with (condition, y), y where `condition` is false."""
        if dim is not None or index is not None:
            condition = resolve_required_alias("select", dim=dim, condition=condition)
            y = resolve_required_alias("select", index=index, y=y)
        if isinstance(condition, int):
            result = apply_operation(F.gather, self, y, condition)
            if isinstance(y, int) and not is_sharing_restricted.get():
                link_item(result, self, (*[slice(None)] * (condition % self.ndim), y))
            return result
        return apply_operation(F.select, condition, self, y)

    def masked_fill(self, mask: ArrayLike, value: ArrayOrScalar) -> Tensor:
        """Return a copy with `value` where `mask` is true."""
        return apply_operation(F.select, mask, apply_operation(F.cast, value, self.dtype), self)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """Return a diagonal of two axes, as the last axis."""
        return apply_view(F.diagonal, self, offset, axis1, axis2)

    def tril(self, diagonal: int = 0) -> Tensor:
        return apply_operation(F.tril, self, diagonal)

    def triu(self, diagonal: int = 0) -> Tensor:
        return apply_operation(F.triu, self, diagonal)

    @overload
    def sort(
        self, dim: int = -1, descending: bool = False, stable: bool = False
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def sort(self, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]: ...
    def sort(  # type: ignore[misc]
        self,
        dim: int | None = None,
        descending: bool = False,
        stable: bool = False,
        *,
        axis: int | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return the sorted values and their indices. The sort is stable for either `stable`."""
        if axis is not None:
            dim = resolve_alias("sort", dim=dim, axis=axis)
        return apply_operation(F.sort, self, -1 if dim is None else dim, descending)

    def topk(
        self, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
    ) -> tuple[Tensor, Tensor]:
        """Return the k largest or smallest values and their indices. `sorted` is a hint."""
        return apply_operation(F.topk, self, k, dim, largest)
