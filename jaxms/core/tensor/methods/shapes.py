"""Tensor methods that reshape, transpose, split or repeat."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias, overload

from jaxms import functional as F
from jaxms.core.runtime import dtypes
from jaxms.core.tensor.boundary import apply_operation
from jaxms.core.tensor.methods.arguments import (
    resolve_alias,
    resolve_required_alias,
    unpack_variadic,
)
from jaxms.core.tensor.methods.conversions import ConversionMethods
from jaxms.core.tensor.views import apply_split, apply_view
from jaxms.typing import ArrayLike, Axes, IntOrInts
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor

Sizes: TypeAlias = int | Sequence[int] | ArrayLike
"""One of several variadic sizes, or all of them in a sequence or an integer Tensor."""


def _merge_variadic(method: str, args: tuple, name: str, value: object) -> tuple:
    """Return `args`, or a tuple of the `value` that was passed by the keyword `name` instead."""
    resolve_alias(method, **{f"*{name}": args or None, name: value})
    return args or (value,)


class ShapeMethods(ConversionMethods):
    __slots__ = ()

    def reshape(self, *sizes: Sizes, shape: Sizes | None = None) -> Tensor:
        """Return the elements in a new shape, in which one size may be −1."""
        if shape is not None:
            sizes = _merge_variadic("reshape", sizes, "shape", shape)
        return apply_view(F.reshape, self, unpack_variadic(sizes))

    def view(
        self,
        *sizes: Sizes | dtypes.Type,
        shape: Sizes | None = None,
        dtype: dtypes.Type | None = None,
    ) -> Tensor:
        """With a shape, `reshape`. With a dtype, reinterpret the bytes of the last axis."""
        if shape is not None or dtype is not None:
            sizes = (resolve_alias("view", args=sizes or None, shape=shape, dtype=dtype),)
        if len(sizes) == 1 and isinstance(sizes[0], dtypes.Type):
            return apply_operation(F.bitcast, self, sizes[0])
        return apply_view(F.reshape, self, unpack_variadic(sizes))

    def reshape_as(self, other: Tensor) -> Tensor:
        return apply_view(F.reshape, self, other.shape)

    view_as = reshape_as

    @overload
    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
    @overload
    def flatten(self, order: str = "C", *, start_dim: int = 0, end_dim: int = -1) -> Tensor: ...
    def flatten(  # type: ignore[misc]
        self,
        order_or_start_dim: str | int | None = None,
        end_dim: int = -1,
        *,
        order: str | None = None,
        start_dim: int | None = None,
    ) -> Tensor:
        """Merge the axes from `start_dim` to `end_dim`, inclusive."""
        first = order_or_start_dim
        if isinstance(first, str):
            order = resolve_alias("flatten", positional_order=first, order=order)
        elif start_dim is None:
            start_dim = first
        elif first is not None:
            start_dim = resolve_alias("flatten", positional_start_dim=first, start_dim=start_dim)
        apply = apply_operation if order == "F" else apply_view
        return apply(F.flatten, self, order or "C", start_dim=start_dim or 0, end_dim=end_dim)

    def ravel(self) -> Tensor:
        return apply_view(F.flatten, self, start_dim=0)

    def squeeze(self, *axes: Axes, axis: Axes = None) -> Tensor:
        """Remove those of the axes that have size 1; by default, of all axes."""
        if axis is not None:
            axes = _merge_variadic("squeeze", axes, "axis", axis)
        return apply_view(F.squeeze, self, axes[0] if len(axes) == 1 else axes or None)

    def expand_dims(self, axis: int) -> Tensor:
        return apply_view(F.expand_dims, self, axis)

    def unsqueeze(self, dim: int | None = None, *, axis: int | None = None) -> Tensor:
        """Insert an axis of size 1. `axis` is an alias of `dim`."""
        if axis is not None or dim is None:
            dim = resolve_required_alias("unsqueeze", dim=dim, axis=axis)
        return apply_view(F.expand_dims, self, dim)

    def broadcast_to(self, *sizes: Sizes, shape: Sizes | None = None) -> Tensor:
        """Broadcast to a shape, in which −1 keeps the size of an axis."""
        if shape is not None:
            sizes = _merge_variadic("broadcast_to", sizes, "shape", shape)
        return apply_view(F.broadcast_to, self, unpack_variadic(sizes))

    def expand(self, *size: Sizes) -> Tensor:
        return apply_view(F.broadcast_to, self, unpack_variadic(size))

    def expand_as(self, other: Tensor | None = None, *, x: Tensor | None = None) -> Tensor:
        """Broadcast to the shape of `other`. `x` is an alias of `other`."""
        if x is not None or other is None:
            other = resolve_required_alias("expand_as", other=other, x=x)
        return apply_view(F.broadcast_to, self, other.shape)

    def swapaxes(self, axis0: int, axis1: int) -> Tensor:
        return apply_view(F.swapaxes, self, axis0, axis1)

    def permute(self, *axes: Axes, dims: Axes = None) -> Tensor:
        """Reorder all axes; by default, reverse them."""
        if dims is not None:
            axes = _merge_variadic("permute", axes, "dims", dims)
        if not axes or axes[0] is None:
            return self.T
        return apply_view(F.transpose, self, unpack_variadic(axes))

    def transpose(self, *axes: Axes, dim0: int | None = None, dim1: int | None = None) -> Tensor:
        """With two ints, swap those axes. Otherwise, `permute`."""
        if dim0 is not None or dim1 is not None:
            axes = (
                resolve_required_alias("transpose", dim0=dim0, axes=axes[0] if axes else None),
                resolve_required_alias("transpose", dim1=dim1, axes=axes[1:] or None),
            )
        if len(axes) == 2:
            return apply_view(F.swapaxes, self, *axes)
        return self.permute(*axes)

    @property
    def T(self) -> Tensor:
        """The Tensor with its axes reversed."""
        return apply_view(F.transpose, self, tuple(range(self.ndim - 1, -1, -1)))

    @property
    def H(self) -> Tensor:
        """The conjugate transpose."""
        return apply_operation(F.conj, self).T if self.dtype.dtype.kind == "c" else self.T

    def t(self) -> Tensor:
        return self.T

    def flip(self, dims: IntOrInts) -> Tensor:
        return apply_operation(F.flip, self, dims)

    def roll(self, shifts: IntOrInts, dims: Axes = None) -> Tensor:
        """Shift cyclically along `dims`; by default, along the flattened Tensor."""
        return apply_operation(F.roll, self, shifts, dims)

    @overload
    def split(self, split_size: IntOrInts, dim: int = 0) -> tuple[Tensor, ...]: ...
    @overload
    def split(self, split_size_or_sections: IntOrInts, axis: int = 0) -> tuple[Tensor, ...]: ...
    def split(  # type: ignore[misc]
        self,
        split_size_or_sections: IntOrInts | None = None,
        axis: int | None = None,
        *,
        split_size: IntOrInts | None = None,
        dim: int | None = None,
    ) -> tuple[Tensor, ...]:
        """Split into parts of one size, of which the last may be smaller, or of listed sizes."""
        sizes = split_size_or_sections
        if split_size is not None or sizes is None:
            sizes = resolve_required_alias(
                "split", split_size=split_size, split_size_or_sections=sizes
            )
        if dim is not None:
            axis = resolve_alias("split", axis=axis, dim=dim)
        return apply_split(F.split, self, sizes, axis or 0)

    @overload
    def chunk(self, chunks: int, dim: int = 0) -> tuple[Tensor, ...]: ...
    @overload
    def chunk(self, chunks: int, axis: int = 0) -> tuple[Tensor, ...]: ...
    def chunk(  # type: ignore[misc]
        self, chunks: int, axis: int | None = None, *, dim: int | None = None
    ) -> tuple[Tensor, ...]:
        """Split into at most `chunks` parts of one size, of which the last may be smaller."""
        if dim is not None:
            axis = resolve_alias("chunk", axis=axis, dim=dim)
        return apply_split(F.chunk, self, chunks, axis or 0)

    def unbind(self, dim: int = 0) -> tuple[Tensor, ...]:
        """Return the slices along `dim`, without that axis."""
        return apply_split(F.unstack, self, dim)

    def tile(
        self, dims: Sizes | None = None, *other_dims: int, reps: Sizes | None = None
    ) -> Tensor:
        """Repeat the Tensor `dims` times along its last axes. `reps` is an alias of `dims`."""
        if reps is not None or dims is None:
            dims = resolve_required_alias("tile", dims=dims, reps=reps)
        return apply_operation(F.tile, self, unpack_variadic((dims, *other_dims)))

    def repeat(
        self, *counts: Sizes, repeats: Sizes | None = None, axis: int | None = None
    ) -> Tensor:
        """`tile`; or 1.x's `repeat(repeats, axis)` if the arguments are not valid for `tile`."""
        if repeats is not None:
            counts = _merge_variadic("repeat", counts, "repeats", repeats)
        multiples = unpack_variadic(counts)
        is_tile = len(multiples) >= self.ndim and all(
            isinstance(count, int) and count > 0 for count in multiples
        )
        if axis is None and is_tile:
            return self.tile(multiples)
        arguments: tuple = counts if axis is None else (*counts, axis)
        return self.repeat_interleave(*arguments)

    def repeat_interleave(
        self, repeats: Sizes, dim: int | None = None, *, output_size: int | None = None
    ) -> Tensor:
        """Repeat each slice along `dim`, or each element. `output_size` is the expected size."""
        result = apply_operation(F.repeat_interleave, self, repeats, dim)
        if output_size is not None:
            validator = ArgumentValidator("Tensor.repeat_interleave")
            validator.check_equal("output_size", output_size, result.shape[dim or 0])
        return result
