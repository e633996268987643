"""Scatters of slices, by indices, masks or ranges, and reductions over segments.

An index out of range is treated as in `jaxms.functional.indexing`.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxms import validation
from jaxms.functional._index_updates import saturate_to_int32, scatter_updates
from jaxms.functional._operation import Operand, operation
from jaxms.functional.indexing import check_index_arrays, tensor_scatter_elements

__all__ = [
    "add_at_indices", "masked_scatter", "scatter", "scatter_slices", "segment_reduce",
    "segment_softmax", "slice_scatter",
]  # fmt: skip

_SEGMENT_REDUCTIONS = {"sum": "add", "mean": "add", "prod": "mul", "max": "max", "min": "min"}


def _check_scatter(x: Array, axis: int, indices: Array, *_: Any, **__: Any) -> None:
    validation.check_index_range("Scatter", "indices", indices, -x.shape[axis], x.shape[axis])


@operation("Scatter", eager_check=_check_scatter)
def scatter(x: Array, axis: int, indices: Array, src: Operand, reduction: str = "none") -> Array:
    """As `tensor_scatter_elements`, but `src` may be a scalar, or larger than `indices`.

    Example:
        >>> F.scatter(jnp.zeros((2, 2), int), 1, jnp.array([[1], [0]]), 7).tolist()
        [[0, 7], [7, 0]]
    """
    src = jnp.asarray(src)
    if src.ndim == 0:
        src = jnp.full(indices.shape, src, x.dtype)
    if src.ndim != indices.ndim or any(map(int.__lt__, src.shape, indices.shape)):
        raise ValueError(f"'src' of shape {src.shape} must cover the index shape {indices.shape}.")
    updates = lax.slice(src, (0,) * src.ndim, indices.shape)
    return tensor_scatter_elements(x, indices, updates, axis, reduction)


@operation("ScatterSlices", eager_check=_check_scatter, autocast=False)
def scatter_slices(
    x: Array, axis: int, indices: Array, updates: Operand, reduction: str = "none"
) -> Array:
    """Scatter whole slices along an axis: for `axis` 1, y[:, indices[j]] = updates[:, j].

    Args:
        x: The initial values.
        axis: The axis to index.
        indices: Integer indices, of any shape.
        updates: A scalar, or an array with the shape of `gather(x, indices, axis)`. It is cast to
            the dtype of `x`.
        reduction: As in `tensor_scatter_elements`.

    Returns:
        An updated copy of `x`.

    Example:
        >>> F.scatter_slices(jnp.ones((2, 3), int), 1, jnp.array([2, 2]), 5, "add").tolist()
        [[1, 1, 11], [1, 1, 11]]
    """
    validation.check_integer_dtype(indices=indices)
    axis, updates = validation.normalize_axis(axis, x.ndim), jnp.asarray(updates).astype(x.dtype)
    if indices.ndim == 0 and updates.ndim == x.ndim:
        indices = indices[None]
    if updates.ndim:
        shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
        validation.check_shape(shape, updates=updates)
    index = (*[slice(None)] * axis, saturate_to_int32(indices))
    return scatter_updates(x, index, updates, reduction)


def _check_index_tuple(x: Array, indices: Sequence[Array], values: Operand) -> None:
    check_index_arrays(x, tuple(indices))


@operation("IndexPut", eager_check=_check_index_tuple)
def add_at_indices(x: Array, indices: Sequence[Array], values: Operand) -> Array:
    """Add `values` to `x[tuple(indices)]`. An element that is indexed repeatedly accumulates.

    Example:
        >>> F.add_at_indices(jnp.zeros(3, int), [jnp.array([2, 2])], 1)
        Array([0, 0, 2], dtype=int32)
    """
    validation.check_integer_dtype(**{f"indices[{i}]": item for i, item in enumerate(indices)})
    index = tuple(map(saturate_to_int32, indices))
    return scatter_updates(x, index, jnp.asarray(values).astype(x.dtype), "add")


def _check_source_size(x: Array, mask: Array, source: Array) -> None:
    count = jnp.broadcast_to(mask, x.shape).sum(dtype=jnp.int32)
    validation.check_index_range("MaskedScatter", "mask.sum()", count, 0, source.size + 1)


@operation("MaskedScatter", eager_check=_check_source_size)
def masked_scatter(x: Array, mask: Array, source: Array) -> Array:
    """Replace the elements where `mask` is true by those of `source`, in row-major order.

    Example:
        >>> F.masked_scatter(jnp.zeros(3, int), jnp.array([True, False, True]), jnp.array([4, 5]))
        Array([4, 0, 5], dtype=int32)
    """
    validation.check_same_dtype(x=x, source=source)
    if mask.dtype != jnp.bool_:
        raise TypeError(f"'mask' must be boolean, but got {mask.dtype}.")
    mask = jnp.broadcast_to(mask, x.shape)
    if not source.size:
        return x
    positions = jnp.cumsum(mask, dtype=jnp.int32).reshape(x.shape) - 1
    return jnp.where(mask, source.ravel().at[positions].get(mode="clip"), x)


@operation("SliceScatter")
def slice_scatter(
    x: Array,
    src: Array,
    axis: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Array:
    """Return `x` with `src` in place of the slice `start:end:step` along `axis`.

    Example:
        >>> F.slice_scatter(jnp.zeros(4, int), jnp.array([1, 2]), start=1, step=2)
        Array([0, 1, 0, 2], dtype=int32)
    """
    index = (*[slice(None)] * validation.normalize_axis(axis, x.ndim), slice(start, end, step))
    validation.check_shape(x[index].shape, src=src)
    return scatter_updates(x, index, src, "none")


def _check_segment_ids(x: Array, segment_ids: Array, count: int, *_: Any, **__: Any) -> None:
    validation.check_index_range("UnsortedSegment", "segment_ids", segment_ids, -(2**31), count)


def _get_identity(reduction: str, dtype: Any) -> Any:
    if reduction in ("max", "min"):
        limits = jnp.iinfo(dtype) if jnp.issubdtype(dtype, jnp.integer) else jnp.finfo(dtype)
        return limits.min if reduction == "max" else limits.max
    return int(reduction == "prod")


@operation("UnsortedSegment", eager_check=_check_segment_ids)
def segment_reduce(
    x: Array,
    segment_ids: Array,
    count: int,
    reduction: str = "sum",
    empty_value: float | None = None,
) -> Array:
    """Reduce the slices of `x` that have the same segment id.

    Args:
        x: The input.
        segment_ids: Integer ids in any order, whose shape is a prefix of that of `x`. A slice with
            a negative id is omitted.
        count: The number of segments.
        reduction: "sum", "mean", "prod", "max" or "min".
        empty_value: The result for a segment without slices. By default, it is 1 for "prod", the
            dtype's finite limit for "max" and "min", and otherwise 0.

    Returns:
        An array of shape `(count,) + x.shape[segment_ids.ndim:]`.

    Example:
        >>> F.segment_reduce(jnp.array([1, 2, 3]), jnp.array([2, 0, 2]), 3)
        Array([2, 0, 4], dtype=int32)
    """
    validation.check_one_of(_SEGMENT_REDUCTIONS, reduction=reduction)
    validation.check_integer_dtype(segment_ids=segment_ids)
    validation.check_shape(x.shape[: segment_ids.ndim], segment_ids=segment_ids)
    if count < 0:
        raise ValueError(f"'num_segments' must not be negative, but got {count}.")
    ids = saturate_to_int32(segment_ids).astype(jnp.int32)
    ids = jnp.where(ids < 0, count, ids)
    dtype = x.dtype
    # A sum of many 16-bit terms would stop growing.
    x = x.astype(jnp.promote_types(dtype, "float32") if validation.has_float_dtype(x) else dtype)
    initial = jnp.full((count, *x.shape[ids.ndim :]), _get_identity(reduction, dtype), x.dtype)
    result = scatter_updates(initial, (ids,), x, _SEGMENT_REDUCTIONS[reduction])
    sizes = jnp.zeros(count, jnp.int32).at[ids].add(1, mode="drop")
    sizes = lax.broadcast_in_dim(sizes, result.shape, (0,))
    if reduction == "mean":
        result = lax.div(result, jnp.maximum(sizes, 1).astype(x.dtype))
    if empty_value is not None:
        result = jnp.where(sizes > 0, result, jnp.asarray(empty_value, x.dtype))
    return result.astype(dtype)


@operation("SegmentSoftmax")
def segment_softmax(x: Array, segment_ids: Array, count: int) -> Array:
    """Normalise the elements of `x` that have the same id, which is in [0, count), by softmax.

    Example:
        >>> F.segment_softmax(jnp.zeros(3), jnp.array([0, 1, 1]), 2)
        Array([1. , 0.5, 0.5], dtype=float32)
    """
    validation.check_float_dtype(x=x)
    maxima = segment_reduce(lax.stop_gradient(x), segment_ids, count, "max")
    exponentials = jnp.exp(x - maxima[segment_ids])
    return exponentials / segment_reduce(exponentials, segment_ids, count)[segment_ids]
