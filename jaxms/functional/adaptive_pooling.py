"""Max pooling over windows of varying position and size, and its inverse.

The spatial axes are the trailing ones. An index is row-major within the spatial axes, and selects
the first maximum of its window, which receives the gradient.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype

__all__ = [
    "adaptive_max_pool", "fractional_max_pool", "max_unpool", "pool_between_boundaries",
    "sample_pooling_boundaries", "select_pooled",
]  # fmt: skip


def _list_window_positions(starts: Any, ends: Any, width: int) -> Any:
    """Return the positions of each window of one axis, [windows, width], repeating the last."""
    return (starts[:, None] + np.arange(width, dtype=np.int32)).clip(None, ends[:, None] - 1)


def _find_maxima(x: Array, positions_by_axis: Sequence[Any]) -> Array:
    """Return the index of each window's maximum, reducing the spatial axes from the last."""
    spatial_shape = x.shape[x.ndim - len(positions_by_axis) :]
    size = math.prod(spatial_shape)
    values = lax.stop_gradient(x)
    indices = jnp.broadcast_to(jnp.arange(size, dtype=jnp.int32).reshape(spatial_shape), x.shape)
    for axis, positions in enumerate(reversed(positions_by_axis), 1):
        windows = [jnp.take(y, positions, -axis, mode="clip") for y in (values, indices)]
        first = windows[0].argmax(-axis, keepdims=True)
        values, indices = (jnp.take_along_axis(y, first, -axis).squeeze(-axis) for y in windows)
    return indices


@operation("MaxPoolWithArgmax")
def select_pooled(x: Array, indices: Array, spatial_rank: int = 2) -> Array:
    """Read the elements of `x` at the `indices` that a max pooling returned.

    Example:
        >>> F.select_pooled(jnp.array([[[1, 2], [3, 4]]]), jnp.array([[[2]]]))
        Array([[[3]]], dtype=int32)
    """
    flat_x, flat_indices = (lax.collapse(y, y.ndim - spatial_rank) for y in (x, indices))
    return jnp.take_along_axis(flat_x, flat_indices, -1).reshape(indices.shape)


@operation("AdaptiveMaxPool")
def adaptive_max_pool(x: Array, output_size: Sequence[int | None]) -> tuple[Array, Array]:
    """Return the maxima over the bins of `adaptive_avg_pool`, and their int32 indices.

    Example:
        >>> F.adaptive_max_pool(jnp.array([[1.0, 5.0, 6.0]]), (2,))
        (Array([[5., 6.]], dtype=float32), Array([[1, 2]], dtype=int32))
    """
    validation.check_min_rank(len(output_size) + 1, x=x)
    positions_by_axis = []
    for length, size in zip(x.shape[-len(output_size) :], output_size, strict=True):
        size = length if size is None else size
        if min(size, length) < 1:
            raise ValueError(f"sizes must be positive, but got {output_size} for shape {x.shape}.")
        edges = np.arange(size + 1) * length
        starts, ends = edges[:-1] // size, -(-edges[1:] // size)
        positions_by_axis.append(_list_window_positions(starts, ends, (ends - starts).max()))
    indices = _find_maxima(x, positions_by_axis)
    return select_pooled(x, indices, len(output_size)), indices


@operation("FractionalMaxPoolWithFixedKsize")
def fractional_max_pool(
    x: Array, samples: Array, kernel_size: Sequence[int], output_size: Sequence[int]
) -> tuple[Array, Array]:
    """Pool windows of one size at pseudorandom positions (Graham, 2014).

    Args:
        x: The input, [N, C, *spatial].
        samples: For each channel and spatial axis, a number in [0, 1) that shifts the windows,
            [N, C, spatial axes].
        kernel_size: The window size along each spatial axis.
        output_size: The number of windows along each spatial axis.

    Returns:
        The maxima and their int32 indices, both [N, C, *output_size].

    Example:
        >>> x = jnp.array([[[1.0, 2.0, 3.0, 4.0, 5.0]]])
        >>> F.fractional_max_pool(x, jnp.full((1, 1, 1), 0.5), (2,), (3,))[0]
        Array([[[2., 4., 5.]]], dtype=float32)
    """
    validation.check_rank(len(kernel_size) + 2, x=x)
    validation.check_shape((*x.shape[:2], len(kernel_size)), samples=samples)
    axes = list(zip(x.shape[2:], kernel_size, output_size, strict=True))
    if any(size + width - 1 > length for length, width, size in axes):
        raise ValueError(
            f"{output_size} windows of size {kernel_size} do not fit an input of shape {x.shape}."
        )

    def find_channel_maxima(channel: Array, shifts: Array) -> Array:
        positions_by_axis = []
        for shift, (length, width, size) in zip(shifts, axes, strict=True):
            stride = (length - width) / max(size - 1, 1)
            starts = jnp.floor((jnp.arange(size, dtype=shift.dtype) + shift) * stride)
            starts = (starts - starts[0]).astype(jnp.int32).at[-1].set(length - width)
            positions_by_axis.append(_list_window_positions(starts, starts + width, width))
        return _find_maxima(channel, positions_by_axis)

    indices = jax.vmap(jax.vmap(find_channel_maxima))(x, to_accumulation_dtype(samples))
    return select_pooled(x, indices, len(axes)), indices


@operation("FractionalMaxPool", autocast=False)
def sample_pooling_boundaries(
    key: Array, length: int, size: int, pseudo_random: bool = False
) -> Array:
    """Divide an axis of `length` into `size` bins whose widths differ by at most 1 (Graham, 2014).

    Returns the size + 1 boundaries as int32. The wider bins are at random positions or, with
    `pseudo_random`, evenly spaced with a random shift.

    Example:
        >>> F.sample_pooling_boundaries(jax.random.key(0), 6, 3)
        Array([0, 2, 4, 6], dtype=int32)
    """
    if not 1 <= size <= length:
        raise ValueError(f"the output size must be in [1, {length}], but got {size}.")
    width, remainder = divmod(length, size)
    counts = jnp.arange(size + 1, dtype=jnp.int32)
    if pseudo_random:
        shift = jax.random.randint(key, (), 0, size, jnp.int32)
        return counts * width + (counts * remainder + shift) // size
    is_wide = jax.random.permutation(key, counts[:-1] < remainder)
    return counts * width + jnp.pad(jnp.cumsum(is_wide, dtype=jnp.int32), (1, 0))


@operation("FractionalMaxPool")
def pool_between_boundaries(
    x: Array, boundaries: Sequence[Array], mode: str = "max", overlapping: bool = False
) -> Array:
    """Compute the "max" or "mean" of the bins that `sample_pooling_boundaries` gives each axis.

    With `overlapping`, a bin includes the first element of the next.

    Example:
        >>> F.pool_between_boundaries(jnp.array([1.0, 3.0, 8.0]), [jnp.array([0, 2, 3])], "mean")
        Array([2., 8.], dtype=float32)
    """
    validation.check_one_of(("max", "mean"), mode=mode)
    validation.check_min_rank(len(boundaries), x=x)
    means, positions_by_axis = to_accumulation_dtype(x), []
    for axis, edges in enumerate(boundaries, x.ndim - len(boundaries)):
        length = x.shape[axis]
        starts, ends = edges[:-1], jnp.minimum(edges[1:] + overlapping, length)
        width = -(-length // len(starts)) + overlapping
        positions_by_axis.append(_list_window_positions(starts, ends, width))
        is_inside = jnp.arange(width) < (ends - starts)[:, None]
        windows = jnp.moveaxis(means, axis, -1)[..., positions_by_axis[-1]]
        means = jnp.moveaxis(windows.mean(-1, where=is_inside), -1, axis)
    if mode == "mean":
        return means.astype(x.dtype)
    return select_pooled(x, _find_maxima(x, positions_by_axis), len(boundaries))


def _check_indices(
    x: Array, indices: Array, output_size: Sequence[int], *_: Any, **__: Any
) -> None:
    validation.check_index_range("MaxUnpool", "indices", indices, 0, math.prod(output_size))


def _max_unpool_vjp(
    dy: Array, y: Array, x: Array, indices: Array, output_size: Sequence[int]
) -> tuple[Array, None]:
    # Overlapping windows repeat an index, and JAX's rule would give one of them the gradient.
    return select_pooled(dy, indices, len(output_size)), None


@operation("MaxUnpool", grad=_max_unpool_vjp, eager_check=_check_indices)
def max_unpool(x: Array, indices: Array, output_size: Sequence[int]) -> Array:
    """Write `x` at the `indices` of a max pooling, into zeros of spatial shape `output_size`.

    If indices repeat, one of their elements is written, and each receives the gradient.

    Example:
        >>> F.max_unpool(jnp.array([[5.0, 6.0]]), jnp.array([[1, 2]]), (4,))
        Array([[0., 5., 6., 0.]], dtype=float32)
    """
    validation.check_integer_dtype(indices=indices)
    validation.check_shape(x.shape, indices=indices)
    validation.check_min_rank(len(output_size), x=x)
    batch_shape = x.shape[: x.ndim - len(output_size)]
    values, positions = (lax.collapse(y, len(batch_shape)) for y in (x, indices))
    zeros = jnp.zeros_like(x, shape=(*batch_shape, math.prod(output_size)))
    y = jnp.put_along_axis(zeros, positions, values, -1, inplace=False)
    return y.reshape(*batch_shape, *output_size)
