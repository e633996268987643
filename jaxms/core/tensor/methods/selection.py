"""Tensor methods that select elements by their values, by masks or by flat indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from jaxms import functional as F
from jaxms import validation
from jaxms.core.tensor import uniqueness
from jaxms.core.tensor.boundary import apply_operation, to_value, wrap_if_array
from jaxms.core.tensor.methods.arguments import require_tensor, resolve_required_alias
from jaxms.core.tensor.methods.shapes import ShapeMethods
from jaxms.core.tensor.storage import wrap_array
from jaxms.typing import ArrayLike, ArrayOrScalar, Scalar, TensorData
from jaxms.validation import ArgumentValidator

if TYPE_CHECKING:
    from jaxms.core.tensor.tensor import Tensor


class SelectionMethods(ShapeMethods):
    __slots__ = ()

    def gather_nd(self, indices: ArrayLike) -> Tensor:
        """Return the slices at the coordinates that lie along the last axis of `indices`."""
        return apply_operation(F.gather_nd, self, indices)

    @overload
    def take(self, indices: TensorData, axis: int | None = None, mode: str = "clip") -> Tensor: ...
    @overload
    def take(self, index: ArrayLike) -> Tensor: ...
    def take(  # type: ignore[misc]
        self,
        indices: TensorData | None = None,
        axis: int | None = None,
        mode: str = "clip",
        *,
        index: ArrayLike | None = None,
    ) -> Tensor:
        """Return slices along `axis`, or row-major elements. An invalid `index=` always raises."""
        indices = resolve_required_alias("take", indices=indices, index=index)
        return apply_operation(F.take, self, indices, axis, mode if index is None else "raise")

    def choose(self, choices: Tensor | Sequence[TensorData], mode: str = "clip") -> Tensor:
        """For each element i of this Tensor, return the element of `choices[i]` at its position."""
        arrays = [wrap_array(to_value(choice)) for choice in choices]
        shape = np.broadcast_shapes(self.shape, *(array.shape for array in arrays))
        stacked = apply_operation(F.concat_promoted, [x.broadcast_to((1, *shape)) for x in arrays])
        indices = self.broadcast_to((1, *shape)).long()
        mode = ArgumentValidator("choose").check_choice("mode", mode, ("raise", "wrap", "clip"))
        if mode == "raise":
            validation.check_index_range("choose", "self", np.asarray(self), 0, len(arrays))
        indices = indices % len(arrays) if mode == "wrap" else indices.clamp(0, len(arrays) - 1)
        return stacked.gather_elements(0, indices).squeeze(0)

    def masked_select(self, mask: ArrayLike) -> Tensor:
        """Return the elements where `mask` is true, as a vector."""
        is_selected = np.asarray(require_tensor("MaskedSelect", "mask", mask))
        if is_selected.dtype != np.bool_:
            raise TypeError(
                f"For 'MaskedSelect', 'mask' must be bool, but got {is_selected.dtype}."
            )
        shape = np.broadcast_shapes(self.shape, is_selected.shape)
        source: Any = self if shape == self.shape else self.broadcast_to(shape)
        return source[np.broadcast_to(is_selected, shape)]

    def argwhere(self) -> Tensor:
        """Return the coordinates of the non-zero elements, one row each."""
        return wrap_if_array(np.argwhere(np.asarray(self)))

    def where(
        self,
        condition: ArrayLike,
        y: ArrayOrScalar | None = None,
        *,
        other: ArrayOrScalar | None = None,
    ) -> Tensor:
        """Return `y` where `condition` is false. `other` is an alias of `y`."""
        y = resolve_required_alias("where", y=y, other=other)
        return apply_operation(F.select, condition, self, y)

    @overload
    def diag(self) -> Tensor: ...
    @overload
    def diag(self, diagonal: int = 0) -> Tensor: ...
    def diag(self, diagonal: int | None = None) -> Tensor:
        """Without an argument, `ops.diag`. With one, a vector's matrix or a matrix's diagonal."""
        if diagonal is None:
            return apply_operation(F.diag, self)
        if self.ndim not in (1, 2):
            raise ValueError(f"For 'diag', the rank must be 1 or 2, but the shape is {self.shape}.")
        return apply_operation(F.diag_embed if self.ndim == 1 else F.diagonal, self, diagonal)

    def diagflat(self, offset: int = 0) -> Tensor:
        """Return the matrix with the row-major elements on diagonal `offset`."""
        ArgumentValidator("diagflat").check_int("offset", offset)
        return apply_operation(F.diag_embed, self.ravel(), offset)

    def top_k(self, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
        """Return the k largest values along the last axis and their indices. `sorted` is a hint."""
        return apply_operation(F.topk, self, k)

    def unique(
        self,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """Return the distinct elements or slices in ascending order. `sorted` is a hint.

        With a `return_` argument, the result is a tuple that also has those int64 Tensors.
        """
        results = uniqueness.find_unique(np.asarray(self), dim)
        return uniqueness.select_results(results, return_inverse, return_counts)

    def unique_consecutive(
        self, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
    ) -> Any:
        """As `unique`, but only equal neighbours merge, and the order is kept."""
        results = uniqueness.find_runs(np.asarray(self), dim)
        return uniqueness.select_results(results, return_inverse, return_counts)

    def unique_with_pad(self, pad_num: Scalar) -> tuple[Tensor, Tensor]:
        """As `ops.unique` of a vector, with the distinct values padded to its length."""
        values = np.asarray(self)
        ArgumentValidator("UniqueWithPad").check_equal("x.ndim", values.ndim, 1)
        is_first, inverse = uniqueness.find_first_occurrences(values)
        padded = np.full_like(values, pad_num)
        padded[: is_first.sum()] = values[is_first]
        return wrap_if_array(padded), wrap_if_array(inverse)
