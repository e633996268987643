"""Stable sorting, with NaN ordered after every other value."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._kernels.cpu.sorting import sort_packed_indices
from jaxms.functional._kernels.dispatch import dispatch
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import (
    get_default_int_dtype,
    to_common_dtype,
)
from jaxms.typing import (
    DTypeLike,
)

__all__ = [
    "in_top_k", "kthvalue", "median", "searchsorted", "sort", "topk",
]  # fmt: skip


@dispatch(sort_packed_indices)
def compute_sorting_indices(x: Array, axis: int, descending: bool) -> Array:
    return jnp.argsort(x, axis, descending=descending).astype(jnp.int32)


@operation("Sort")
def sort(x: Array, axis: int = -1, descending: bool = False) -> tuple[Array, Array]:
    """Sort along an axis. Equal elements keep their order.

    Args:
        x: The input, with at least one axis.
        axis: The axis to sort along.
        descending: Sort from the largest value to the smallest.

    Returns:
        (values, indices), both with the shape of `x`. The int32 indices refer to `x`.

    Example:
        >>> F.sort(jnp.array([30, 10, 20]))
        (Array([10, 20, 30], dtype=int32), Array([1, 2, 0], dtype=int32))
    """
    axis = validation.normalize_axis(axis, x.ndim)
    indices = compute_sorting_indices(lax.stop_gradient(x), axis, descending)
    return jnp.take_along_axis(x, indices, axis), indices


@operation("TopK")
def topk(
    x: Array, k: int, dim: int | None = None, largest: bool = True, sorted: bool = True
) -> tuple[Array, Array]:
    """Select the `k` largest or smallest elements along an axis, in sorted order.

    Args:
        x: The input, with at least one axis.
        k: The number of elements to select.
        dim: The axis to select along; by default the last.
        largest: Select the largest elements instead of the smallest.
        sorted: If False and `k` is the size of the axis, the elements keep their order.

    Returns:
        (values, indices), with size `k` along `dim`. The int32 indices refer to `x`.

    Example:
        >>> F.topk(jnp.array([30, 10, 20]), 2)
        (Array([30, 20], dtype=int32), Array([0, 2], dtype=int32))
    """
    axis = validation.normalize_axis(-1 if dim is None else dim, x.ndim, "dim")
    (k,) = k if isinstance(k, tuple) else (k,)  # from a Tensor of one element
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"'k' must be in [0, {x.shape[axis]}], but got {k}.")
    if k == x.shape[axis] and not sorted:
        return x, lax.broadcasted_iota(jnp.int32, x.shape, axis)
    if largest:
        indices = jnp.moveaxis(
            lax.top_k(jnp.moveaxis(lax.stop_gradient(x), axis, -1), k)[1], -1, axis
        )
    else:
        indices = lax.slice_in_dim(sort(x, axis)[1], 0, k, axis=axis)
    return jnp.take_along_axis(x, indices, axis), indices


def _select_by_rank(
    x: Array, axis: int, keepdims: bool, get_rank: Callable[[Array], Array | int]
) -> tuple[Array, Array]:
    """`get_rank` maps the number of NaN along the axis to a position in the sorted elements."""
    if x.ndim == 0:
        return _select_by_rank(x[None], axis, False, get_rank)
    axis = validation.normalize_axis(axis, x.ndim)
    if x.shape[axis] == 0:
        raise ValueError(f"axis {axis} must not be empty, but got shape {x.shape}.")
    nan_counts = jnp.isnan(x).sum(axis, jnp.int32, keepdims=True)
    ranks = jnp.broadcast_to(get_rank(nan_counts), nan_counts.shape)
    indices = jnp.take_along_axis(sort(x, axis)[1], ranks, axis)
    values, indices = jnp.take_along_axis(x, indices, axis), indices.astype(get_default_int_dtype())
    return (values, indices) if keepdims else (values.squeeze(axis), indices.squeeze(axis))


@operation("Median", needs_x64=True)
def median(
    x: Array, axis: int = -1, keepdims: bool = False, ignore_nan: bool = False
) -> tuple[Array, Array]:
    """Compute the lower median along an axis, and its index as int64.

    Example:
        >>> F.median(jnp.array([4, 1, 3, 2]))
        (Array(2, dtype=int32), Array(3, dtype=int32))
    """
    size = x.shape[validation.normalize_axis(axis, x.ndim)] if x.ndim else 1

    def get_rank(nan_counts: Array) -> Array:
        if ignore_nan:
            return jnp.maximum(size - nan_counts - 1, 0) // 2
        return jnp.where(nan_counts > 0, size - nan_counts, (size - 1) // 2)

    return _select_by_rank(x, axis, keepdims, get_rank)


@operation("Kthvalue", needs_x64=True)
def kthvalue(x: Array, k: int, axis: int = -1, keepdims: bool = False) -> tuple[Array, Array]:
    """Compute the k-th smallest element along an axis, from k = 1, and its index.

    Example:
        >>> F.kthvalue(jnp.array([30, 10, 20]), 2)
        (Array(20, dtype=int32), Array(2, dtype=int32))
    """
    size = x.shape[validation.normalize_axis(axis, x.ndim)] if x.ndim else 1
    if not 1 <= k <= size:
        raise ValueError(f"'k' must be in [1, {size}], but got {k}.")
    return _select_by_rank(x, axis, keepdims, lambda nan_counts: k - 1)


@operation("SearchSorted")
def searchsorted(
    sequence: Array,
    values: Operand,
    sorter: Array | None = None,
    right: bool = False,
    dtype: DTypeLike = jnp.int32,
) -> Array:
    """Find the indices at which to insert `values` to keep the last axis of `sequence` sorted.

    A `sequence` with leading axes shares them with `values`. `sorter` has the indices that sort it,
    if it is unsorted. With `right`, a value follows the elements that equal it.

    Example:
        >>> F.searchsorted(jnp.array([1, 3, 5]), jnp.array([3, 4]))
        Array([1, 2], dtype=int32)
    """
    validation.check_min_rank(1, sequence=sequence)
    if sorter is not None:
        validation.check_shape(sequence.shape, sorter=sorter)
        sequence = jnp.take_along_axis(sequence, sorter, -1)
    sequence, values = to_common_dtype(sequence, values)
    search = functools.partial(jnp.searchsorted, side="right" if right else "left")
    if sequence.ndim == 1:
        return search(sequence, values).astype(dtype)
    validation.check_shape((*sequence.shape[:-1], *values.shape[-1:]), values=values)
    return jnp.vectorize(search, signature="(n),(m)->(m)")(sequence, values).astype(dtype)


@operation("InTopK")
def in_top_k(scores: Array, targets: Array, k: int) -> Array:
    """Test whether each row's score at its target index is among the `k` largest.

    Example:
        >>> F.in_top_k(jnp.array([[0.1, 0.7, 0.2]]), jnp.array([2]), 2)
        Array([ True], dtype=bool)
    """
    validation.check_rank(2, scores=scores)
    validation.check_integer_dtype(targets=targets)
    validation.check_shape(scores.shape[:1], targets=targets)
    selected = jnp.take_along_axis(scores, targets[:, None], 1)
    is_valid = (targets >= 0) & (targets < scores.shape[1]) & jnp.isfinite(selected[:, 0])
    return is_valid & ((scores > selected).sum(1) < k)
