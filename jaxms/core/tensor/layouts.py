"""The index map from a view's coordinates to the row-major elements of its root.

The functions that derive a Layout take arguments that the operation has validated already.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxms.functional._kernels.barriers import materialize
from jaxms.typing import Shape


class Layout(NamedTuple):
    """Element `i` of the view is element `offset + dot(i, strides)` of the flattened root."""

    offset: int
    shape: Shape
    strides: tuple[int, ...]


@functools.lru_cache(1024)
def make_contiguous_layout(shape: Shape) -> Layout:
    return Layout(0, shape, tuple(math.prod(shape[i + 1 :]) for i in range(len(shape))))


def reshape_layout(layout: Layout, shape: Shape) -> Layout | None:
    """Return None if no strides give the elements in this shape, so that the result is a copy."""
    if 0 in shape:
        return None
    # Adjacent axes merge into one run if their elements are evenly spaced.
    runs: list[tuple[int, int]] = []
    for size, stride in zip(layout.shape, layout.strides, strict=True):
        if size > 1:
            outer_size = runs.pop()[0] if runs and runs[-1][1] == size * stride else 1
            runs.append((outer_size * size, stride))
    strides, remaining_size, stride = [], 1, 1
    for size in reversed(shape):
        if remaining_size == 1 and size > 1:
            remaining_size, stride = runs.pop()
        if remaining_size % size:
            return None
        strides.append(stride)
        remaining_size, stride = remaining_size // size, stride * size
    return Layout(layout.offset, shape, tuple(reversed(strides)))


def transpose_layout(layout: Layout, shape: Shape, permutation: Sequence[int]) -> Layout:
    return Layout(layout.offset, shape, tuple(layout.strides[axis] for axis in permutation))


def swap_layout_axes(layout: Layout, shape: Shape, axis0: int, axis1: int) -> Layout:
    strides = list(layout.strides)
    if strides:
        strides[axis0], strides[axis1] = strides[axis1], strides[axis0]
    return Layout(layout.offset, shape, tuple(strides))


def broadcast_layout(layout: Layout, shape: Shape) -> Layout:
    pairs = zip(layout.shape, layout.strides, strict=True)
    strides = tuple(0 if size == 1 else stride for size, stride in pairs)
    return Layout(layout.offset, shape, (0,) * (len(shape) - len(strides)) + strides)


def select_diagonal(layout: Layout, shape: Shape, offset: int, axis1: int, axis2: int) -> Layout:
    strides = layout.strides
    axes = (axis1 % len(strides), axis2 % len(strides))
    start = offset * strides[axis2] if offset >= 0 else -offset * strides[axis1]
    others = (stride for axis, stride in enumerate(strides) if axis not in axes)
    return Layout(layout.offset + start, shape, (*others, strides[axis1] + strides[axis2]))


def select_block(layout: Layout, shape: Shape, begin: Sequence[int], _: Sequence[int]) -> Layout:
    axes = zip(begin, layout.shape, layout.strides, strict=True)
    start = sum((index + size if index < 0 else index) * stride for index, size, stride in axes)
    return Layout(layout.offset + start, shape, layout.strides)


def split_layout(layout: Layout, shapes: Sequence[Shape], axis: int) -> list[Layout]:
    """Return the layouts of consecutive parts along `axis`. A part may lack that axis."""
    offset, strides, parts = layout.offset, list(layout.strides), []
    keeps_axis = bool(shapes) and len(shapes[0]) == len(strides)
    stride = strides[axis] if keeps_axis else strides.pop(axis)
    for shape in shapes:
        parts.append(Layout(offset, shape, tuple(strides)))
        offset += stride * (shape[axis] if keeps_axis else 1)
    return parts


def index_layout(layout: Layout, index: tuple[Any, ...]) -> Layout:
    """Return the layout of `view[index]`, for ints, slices, None and Ellipsis."""
    offset, axis = layout.offset, 0
    shape: list[int] = []
    strides: list[int] = []
    for component in index if Ellipsis in index else (*index, Ellipsis):
        if component is None:
            shape.append(1)
            strides.append(1)
        elif component is Ellipsis:
            stop = axis + len(layout.shape) - sum(x not in (None, Ellipsis) for x in index)
            shape += layout.shape[axis:stop]
            strides += layout.strides[axis:stop]
            axis = stop
        else:
            selected, stride = range(layout.shape[axis])[component], layout.strides[axis]
            if isinstance(selected, range):
                shape.append(len(selected))
                strides.append(stride * selected.step)
                selected = selected.start
            offset, axis = offset + selected * stride, axis + 1
    return Layout(offset, tuple(shape), tuple(strides))


def has_overlap(layout: Layout) -> bool:
    """Return whether several elements of the view are the same element of the root."""
    return any(size > 1 and not stride for size, stride in zip(*layout[1:], strict=True))


def get_index_dtype(root_shape: Shape) -> np.dtype:
    return np.dtype(np.int32 if math.prod(root_shape) < 2**31 else np.int64)


def is_contiguous(shape: Shape, strides: tuple[int, ...]) -> bool:
    axes = zip(shape, strides, make_contiguous_layout(shape).strides, strict=True)
    return all(size == 1 or stride == expected for size, stride, expected in axes)


def _compute_indices(
    dtype: np.dtype, shape: Shape, strides: tuple[int, ...], offset: jax.Array
) -> jax.Array:
    indices = jnp.full(shape, offset, dtype)
    for axis, stride in enumerate(strides):
        indices += lax.broadcasted_iota(dtype, shape, axis) * stride
    return indices


# `offset` is an operand, so that the rows of one Tensor share a compiled function.
@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def gather_elements(
    index_dtype: np.dtype, shape: Shape, strides: tuple[int, ...], root: jax.Array, offset: Any
) -> jax.Array:
    """Return the elements of `root` in a layout."""
    if is_contiguous(shape, strides):
        return lax.dynamic_slice_in_dim(root.ravel(), offset, math.prod(shape)).reshape(shape)
    indices = _compute_indices(index_dtype, shape, strides, offset)
    return root.ravel().at[indices].get(mode="promise_in_bounds")


@functools.partial(jax.jit, static_argnums=(0, 1))
def scatter_elements(
    index_dtype: np.dtype, strides: tuple[int, ...], root: jax.Array, offset: Any, update: jax.Array
) -> jax.Array:
    """Return `root` with `update` in a layout. Along a broadcast axis, the last element is kept."""
    if not update.size:
        return root
    update = update[tuple(slice(None) if stride else slice(-1, None) for stride in strides)]
    if is_contiguous(update.shape, strides):
        # XLA gives wrong elements if it fuses an update that is itself a dynamic update.
        update = materialize(lax.optimization_barrier(update.ravel()))
        elements = lax.dynamic_update_slice_in_dim(root.ravel(), update, offset, 0)
    else:
        indices = _compute_indices(index_dtype, update.shape, strides, offset)
        elements = root.ravel().at[indices].set(update, unique_indices=True)
    return elements.reshape(root.shape)
