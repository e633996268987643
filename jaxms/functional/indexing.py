"""Gathers and scatters.

An index out of range raises `OutOfRangeError` if its value is concrete. If it is traced, a
floating-point gather returns NaN and a scatter drops the update.
"""

import functools
from types import EllipsisType
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxms import validation
from jaxms.functional._index_updates import saturate_to_int32, scatter_updates
from jaxms.functional._operation import Operand, operation
from jaxms.functional._promotion import promote

__all__ = [
    "gather", "gather_elements", "gather_nd", "get_item", "one_hot", "set_item", "take",
    "tensor_scatter_elements", "tensor_scatter_nd",
]  # fmt: skip

IndexItem: TypeAlias = int | slice | EllipsisType | Array | np.ndarray | None


def _check_gather(x: Array, indices: Any, axis: int = 0, batch_dims: int = 0) -> None:
    validation.check_index_range("Gather", "indices", indices, -x.shape[axis], x.shape[axis])


@operation("Gather", eager_check=_check_gather)
def gather(x: Array, indices: Operand, axis: int = 0, batch_dims: int = 0) -> Array:
    """Gather slices of `x` along an axis.

    Args:
        x: The source array.
        indices: Integer indices along `axis`, of any shape. Negative ones count from the end.
        axis: The axis to index.
        batch_dims: The number of leading axes that `x` and `indices` share as batch axes.

    Returns:
        An array of shape `x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1:]`.

    Example:
        >>> F.gather(jnp.array([[1, 2], [3, 4], [5, 6]]), jnp.array([2, 0])).tolist()
        [[5, 6], [1, 2]]
    """
    indices = jnp.asarray(indices)
    validation.check_integer_dtype(indices=indices)
    axis = validation.normalize_axis(axis, x.ndim)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    if batch_dims > axis or x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(
            f"'batch_dims' {batch_dims} must not exceed 'axis' {axis}, and shapes {x.shape} and "
            f"{indices.shape} must agree on those axes."
        )
    gather_slices: Any = functools.partial(jnp.take, axis=axis - batch_dims, mode="fill")
    for _ in range(batch_dims):
        gather_slices = jax.vmap(gather_slices)
    return gather_slices(x, saturate_to_int32(indices))


def _check_take(x: Array, indices: Any, axis: int | None = None, mode: str = "raise") -> None:
    if mode == "raise":
        size = x.size if axis is None else x.shape[axis]
        validation.check_index_range("Take", "indices", indices, -size, size)


@operation("Take", eager_check=_check_take)
def take(x: Array, indices: Operand, axis: int | None = None, mode: str = "raise") -> Array:
    """Gather slices along an axis, with a rule for the indices that are out of range.

    Args:
        x: The source array.
        indices: Integer indices, of any shape. Those in [-size, 0) count from the end.
        axis: The axis to index. None flattens `x` first.
        mode: "raise", "wrap" or "clip".

    Returns:
        An array of shape `x.shape[:axis] + indices.shape + x.shape[axis + 1:]`.

    Example:
        >>> F.take(jnp.array([[1, 2], [3, 4]]), jnp.array([1, 9]), mode="clip")
        Array([2, 4], dtype=int32)
    """
    validation.check_one_of(("raise", "wrap", "clip"), mode=mode)
    x, axis = (x.ravel(), 0) if axis is None else (x, validation.normalize_axis(axis, x.ndim))
    indices, size = jnp.asarray(indices), x.shape[axis]
    validation.check_integer_dtype(indices=indices)
    indices = indices if indices.dtype.itemsize == 8 else indices.astype(jnp.int32)
    if mode != "raise":
        indices = indices % size if mode == "wrap" else jnp.clip(indices, -size, size - 1)
    return jnp.take(x, saturate_to_int32(indices), axis, mode="fill")


@operation("OneHot", needs_x64=True)
def one_hot(
    indices: Array, depth: int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Array:
    """Encode indices as one-hot vectors. An index outside [0, depth) selects no element.

    Args:
        indices: Integer indices, of any shape.
        depth: The length of each vector.
        on_value: The value at the index.
        off_value: The value elsewhere.
        axis: The position of the new axis in the result.

    Returns:
        An array with the shape of `indices` plus an axis of size `depth`, in the values' dtype.

    Example:
        >>> F.one_hot(jnp.array([2, 0, -1]), 3).tolist()
        [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
    """
    validation.check_integer_dtype(indices=indices)
    if depth < 0:
        raise ValueError(f"'depth' must not be negative, but got {depth}.")
    axis = validation.normalize_axis(axis, indices.ndim + 1)
    is_hot = saturate_to_int32(indices)[..., None] == jnp.arange(depth, dtype=jnp.int32)
    on_value, off_value = promote(on_value, off_value)
    return jnp.where(jnp.moveaxis(is_hot, -1, axis), on_value, off_value)


def _make_elementwise_index(x: Array, axis: int, index: Array) -> tuple[Any, ...]:
    """Return the index tuple with `index` along `axis`, and the identity along the other axes."""
    validation.check_integer_dtype(index=index)
    axis = validation.normalize_axis(axis, x.ndim, "dim")
    if index.ndim != x.ndim or any(index.shape[i] > x.shape[i] for i in range(x.ndim) if i != axis):
        raise ValueError(f"an index of shape {index.shape} is invalid for the shape {x.shape}.")
    identity = jnp.indices(index.shape, jnp.int32, sparse=True)
    return (*identity[:axis], saturate_to_int32(index), *identity[axis + 1 :])


def _check_gather_elements(x: Array, dim: int, index: Array) -> None:
    validation.check_index_range("GatherD", "index", index, -x.shape[dim], x.shape[dim])


@operation("GatherD", eager_check=_check_gather_elements)
def gather_elements(x: Array, dim: int, index: Array) -> Array:
    """Gather single elements along an axis: for `dim` 1, y[i, j] = x[i, index[i, j]].

    Args:
        x: The source array.
        dim: The axis to index.
        index: Integer indices with the rank of `x`, and no larger than `x` on the other axes.

    Returns:
        An array with the shape of `index`.

    Example:
        >>> F.gather_elements(jnp.array([[1, 2], [3, 4]]), 1, jnp.array([[1], [0]])).tolist()
        [[2], [3]]
    """
    return x.at[_make_elementwise_index(x, dim, index)].get(mode="fill")


def _check_scatter_elements(
    x: Array, indices: Array, updates: Array, axis: int = 0, *_: Any, **__: Any
) -> None:
    validation.check_index_range(
        "TensorScatterElements", "indices", indices, -x.shape[axis], x.shape[axis]
    )


@operation("TensorScatterElements", eager_check=_check_scatter_elements)
def tensor_scatter_elements(
    x: Array, indices: Array, updates: Array, axis: int = 0, reduction: str = "none"
) -> Array:
    """Scatter single elements along an axis: for `axis` 1, y[i, indices[i, j]] = updates[i, j].

    Args:
        x: The initial values.
        indices: Integer indices with the rank of `x`, and no larger than `x` on the other axes.
        updates: Values with the shape of `indices` and the dtype of `x`.
        axis: The axis to index.
        reduction: "none" overwrites the elements. "add", "sub", "mul", "div", "max" and "min"
            combine them with every update.

    Returns:
        An updated copy of `x`.

    Example:
        >>> x, indices, updates = jnp.array([1, 1, 1]), jnp.array([2, 2]), jnp.array([10, 20])
        >>> F.tensor_scatter_elements(x, indices, updates, reduction="add")
        Array([ 1,  1, 31], dtype=int32)
    """
    validation.check_shape(indices.shape, updates=updates)
    return scatter_updates(x, _make_elementwise_index(x, axis, indices), updates, reduction)


def _split_coordinates(x: Array, indices: Array) -> tuple[Any, ...]:
    validation.check_integer_dtype(indices=indices)
    if not indices.ndim or indices.shape[-1] > x.ndim:
        raise ValueError(f"indices of shape {indices.shape} are invalid for the shape {x.shape}.")
    return tuple(jnp.moveaxis(saturate_to_int32(indices), -1, 0))


def _check_coordinates(x: Array, indices: Array, *_: Any, **__: Any) -> None:
    sizes = x.shape[: indices.shape[-1]]
    validation.check_index_range("GatherNd", "indices", indices, tuple(-n for n in sizes), sizes)


@operation("GatherNd", eager_check=_check_coordinates)
def gather_nd(x: Array, indices: Array) -> Array:
    """Gather slices of `x` at multi-dimensional coordinates.

    Args:
        x: The source array.
        indices: Integer coordinates into the first k axes of `x`, [..., k].

    Returns:
        An array of shape `indices.shape[:-1] + x.shape[k:]`.

    Example:
        >>> F.gather_nd(jnp.array([[1, 2], [3, 4]]), jnp.array([[1, 0], [0, 1]]))
        Array([3, 2], dtype=int32)
    """
    return x.at[_split_coordinates(x, indices)].get(mode="fill")


@operation("TensorScatterUpdate", eager_check=_check_coordinates)
def tensor_scatter_nd(x: Array, indices: Array, updates: Array, reduction: str = "none") -> Array:
    """Scatter slices into `x` at multi-dimensional coordinates.

    Args:
        x: The initial values.
        indices: Integer coordinates into the first k axes of `x`, [..., k].
        updates: Values of shape `indices.shape[:-1] + x.shape[k:]`, in the dtype of `x`.
        reduction: As in `tensor_scatter_elements`.

    Returns:
        An updated copy of `x`.

    Example:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> F.tensor_scatter_nd(x, jnp.array([[1, 0]]), jnp.array([9])).tolist()
        [[1, 2], [9, 4]]
    """
    index = _split_coordinates(x, indices)
    validation.check_shape(indices.shape[:-1] + x.shape[len(index) :], updates=updates)
    return scatter_updates(x, index, updates, reduction)


def check_index_bounds(x: Array, index: tuple[Any, ...]) -> None:
    """Check the bounds with NumPy, because JAX clamps indices."""
    concrete_index = tuple(
        np.zeros(item.shape, item.dtype) if isinstance(item, jax.core.Tracer) else item
        for item in index
    )
    try:
        np.broadcast_to(False, x.shape)[concrete_index]
    except IndexError as error:
        raise validation.OutOfRangeError(f"For a tensor of shape {x.shape}, {error}.") from None


def check_index_arrays(x: Array, index: tuple[Any, ...]) -> None:
    """Check each integer array in `index` against the size of its axis."""
    axis_counts = [
        0 if item is None or item is ... or isinstance(item, bool)
        else item.ndim if getattr(item, "dtype", None) == jnp.bool_
        else 1
        for item in index
    ]  # fmt: skip
    axis = 0
    for item, count in zip(index, axis_counts, strict=True):
        if isinstance(item, Array) and validation.has_integer_dtype(item):
            size = x.shape[axis]
            validation.check_index_range("Tensor", f"index {axis}", item, -size, size)
        axis += x.ndim - sum(axis_counts) if item is ... else count


def _parse_basic_index(
    shape: tuple[int, ...], index: tuple[Any, ...]
) -> tuple[list[int], tuple[int | None, ...]] | None:
    """Return the starts and sizes of an index of valid ints and unstrided slices, or None.

    An int has the size None.
    """
    starts, sizes = [], []
    for item, length in zip(index, shape, strict=False):
        if type(item) is int and -length <= item < length:
            start, size = item % length, None
        elif type(item) is slice and item.step is None:
            selected = range(length)[item]
            start, size = selected.start, len(selected)
        else:
            return None
        starts.append(start)
        sizes.append(size)
    return (starts, tuple(sizes)) if len(index) <= len(shape) else None


@functools.partial(jax.jit, static_argnums=2)
def _slice_dynamically(x: Array, starts: list[Any], sizes: tuple[int | None, ...]) -> Array:
    """Slice with one program for all `starts`. JAX's indexing is ten times slower to dispatch."""
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        x = jax.lax.dynamic_slice_in_dim(x, start, 1 if size is None else size, axis)
    return x.squeeze([axis for axis, size in enumerate(sizes) if size is None])


def get_item(x: Array, index: tuple[IndexItem, ...]) -> Array:
    """Compute `x[index]` by NumPy's rules, with a bounds check.

    Args:
        x: The source array.
        index: A tuple of ints, slices, None, Ellipsis, and integer or boolean arrays.

    Returns:
        The selected elements, in the shape that NumPy returns.

    Example:
        >>> F.get_item(jnp.array([[1, 2, 3], [4, 5, 6]]), (1, slice(0, 2)))
        Array([4, 5], dtype=int32)
    """
    if not isinstance(x, jax.core.Tracer) and (basic_index := _parse_basic_index(x.shape, index)):
        return _slice_dynamically(x, *basic_index)
    check_index_bounds(x, index)
    if any(isinstance(item, jax.core.Tracer) for item in index):
        return x.at[tuple(map(saturate_to_int32, index))].get(mode="fill")
    return x[index]


def set_item(x: Array, index: tuple[IndexItem, ...], value: ArrayLike) -> Array:
    """Compute the result of `x[index] = value` by NumPy's rules, with a bounds check.

    Args:
        x: The initial values.
        index: A tuple of ints, slices, None, Ellipsis, and integer or boolean arrays.
        value: The new values. They are cast to the dtype of `x` and broadcast to `x[index]`.

    Returns:
        An updated copy of `x`.

    Example:
        >>> F.set_item(jnp.array([1, 2, 3]), (slice(1, None),), 0)
        Array([1, 0, 0], dtype=int32)
    """
    check_index_bounds(x, index)
    value = jnp.asarray(value).astype(x.dtype)
    if len(index) == 1 and getattr(index[0], "dtype", None) == jnp.bool_ and value.size == 1:
        # Unlike a scatter, this has no shape that depends on the mask, so it compiles.
        mask: Any = index[0]
        mask = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
        return jnp.where(mask, value.reshape(()), x)
    return x.at[tuple(map(saturate_to_int32, index))].set(value, mode="drop")
