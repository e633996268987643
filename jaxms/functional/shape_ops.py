"""Reshaping, transposing and broadcasting."""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxms import validation
from jaxms.functional._broadcasting import sum_to_shape
from jaxms.functional._operation import operation
from jaxms.typing import Axes, IntOrInts

__all__ = [
    "batch_to_space", "broadcast_to", "depth_to_space", "expand_dims", "flatten", "reshape",
    "resize_flat", "space_to_batch", "squeeze", "sum_to_size", "swapaxes", "transpose",
]  # fmt: skip


@operation("Reshape")
def reshape(x: Array, shape: Sequence[int]) -> Array:
    """Change the shape of an array, keeping its elements in row-major order.

    Args:
        x: The input.
        shape: The new shape. One size may be −1, and is then inferred.

    Returns:
        An array of shape `shape`.

    Example:
        >>> F.reshape(jnp.array([1, 2, 3, 4]), (2, -1)).tolist()
        [[1, 2], [3, 4]]
    """
    if not isinstance(shape, Sequence):
        raise TypeError(f"'shape' must be a tuple of ints, but got {shape!r}.")
    specified_size = math.prod(size for size in shape if size != -1)
    is_compatible = (
        specified_size > 0 and x.size % specified_size == 0
        if -1 in shape
        else specified_size == x.size
    )
    if not is_compatible or shape.count(-1) > 1 or min(shape, default=0) < -1:
        raise ValueError(f"an input of shape {x.shape} cannot be reshaped to {shape}.")
    return x.reshape(shape)


@operation("Flatten")
def flatten(x: Array, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Array:
    """Merge a range of axes into one. A scalar or vector becomes a vector.

    Args:
        x: The input.
        order: "C" for row-major order, or "F" to reverse all axes of `x` first.
        start_dim: The first axis to merge.
        end_dim: The last axis to merge, inclusive.

    Returns:
        An array with the merged axis at `start_dim`.

    Example:
        >>> F.flatten(jnp.zeros((2, 3, 4))).shape
        (2, 12)
    """
    validation.check_one_of(("C", "F"), order=order)
    if x.ndim <= 1:
        return x.reshape(-1)
    start = validation.normalize_axis(start_dim, x.ndim, "start_dim")
    end = validation.normalize_axis(end_dim, x.ndim, "end_dim")
    if start > end:
        raise ValueError(f"'start_dim' {start_dim} must not follow 'end_dim' {end_dim}.")
    return lax.collapse(x.T if order == "F" else x, start, end + 1)


@operation("Transpose")
def transpose(x: Array, perm: Sequence[int]) -> Array:
    """Permute the axes of an array.

    Args:
        x: The input.
        perm: A permutation of the axes of `x`.

    Returns:
        An array whose axis i is axis `perm[i]` of `x`.

    Example:
        >>> F.transpose(jnp.zeros((2, 3, 4)), (2, 0, 1)).shape
        (4, 2, 3)
    """
    permutation = [validation.normalize_axis(axis, x.ndim, "perm") for axis in perm]
    if sorted(permutation) != list(range(x.ndim)):
        raise ValueError(f"'perm' must list each axis of shape {x.shape} once, but got {perm}.")
    return x.transpose(permutation)


@operation("SwapAxes")
def swapaxes(x: Array, axis0: int, axis1: int) -> Array:
    """Exchange the axes `axis0` and `axis1` of `x`.

    Example:
        >>> F.swapaxes(jnp.zeros((2, 3, 4)), 0, -1).shape
        (4, 3, 2)
    """
    return x.swapaxes(
        validation.normalize_axis(axis0, x.ndim), validation.normalize_axis(axis1, x.ndim)
    )


@operation("ExpandDims")
def expand_dims(x: Array, axis: int) -> Array:
    """Insert an axis of size 1 into `x`, at index `axis` of the result.

    Example:
        >>> F.expand_dims(jnp.zeros((2, 3, 4)), 1).shape
        (2, 1, 3, 4)
    """
    return jnp.expand_dims(x, validation.normalize_axis(axis, x.ndim + 1))


@operation("Squeeze")
def squeeze(x: Array, axis: Axes = None) -> Array:
    """Remove axes of size 1.

    Args:
        x: The input.
        axis: The candidate axes; by default all. Those with another size remain.

    Returns:
        An array with the elements of `x`.

    Example:
        >>> F.squeeze(jnp.zeros((1, 3, 1)), axis=(0, 1)).shape
        (3, 1)
    """
    return x.squeeze([i for i in validation.normalize_axes(axis, x.ndim) if x.shape[i] == 1])


@operation("BroadcastTo")
def broadcast_to(x: Array, shape: Sequence[int]) -> Array:
    """Broadcast an array to a shape.

    Args:
        x: The input.
        shape: The target shape. A size of −1 keeps the corresponding size of `x`.

    Returns:
        An array of shape `shape`.

    Example:
        >>> F.broadcast_to(jnp.array([1, 2]), (2, -1)).tolist()
        [[1, 2], [1, 2]]
    """
    aligned_shape = (-1,) * (len(shape) - x.ndim) + x.shape
    target_shape = tuple(
        old if new == -1 else new for new, old in zip(shape, aligned_shape, strict=False)
    )
    if len(shape) < x.ndim or -1 in target_shape:
        raise ValueError(f"shape {x.shape} does not broadcast to {shape}.")
    return jnp.broadcast_to(x, target_shape)


@operation("DepthToSpace")
def depth_to_space(x: Array, block_size: int, channels_first: bool = False) -> Array:
    """Rearrange channels into spatial blocks of b × b pixels.

    Args:
        x: The images, [N, C·b², H, W].
        block_size: The block size b.
        channels_first: Interpret the channel axis as [C, b, b], as pixel shuffle does (Shi et al.,
            2016), instead of [b, b, C].

    Returns:
        The images, [N, C, H·b, W·b].

    Example:
        >>> F.depth_to_space(jnp.array([[[[1]], [[2]], [[3]], [[4]]]]), 2).tolist()
        [[[[1, 2], [3, 4]]]]
    """
    validation.check_rank(4, x=x)
    (batch, channels, height, width), n = x.shape, block_size
    if channels % n**2:
        raise ValueError(f"the channel count of shape {x.shape} must be a multiple of {n}².")
    if channels_first:
        blocks = x.reshape(batch, channels // n**2, n, n, height, width).transpose(0, 1, 4, 2, 5, 3)
    else:
        blocks = x.reshape(batch, n, n, channels // n**2, height, width).transpose(0, 3, 4, 1, 5, 2)
    return blocks.reshape(batch, channels // n**2, height * n, width * n)


@operation("Resize")
def resize_flat(x: Array, shape: Sequence[int]) -> Array:
    """Reshape to any size, by truncating the row-major elements or appending zeros to them.

    Example:
        >>> F.resize_flat(jnp.array([1, 2, 3]), (2, 2)).tolist()
        [[1, 2], [3, 0]]
    """
    widths = [(0, math.prod(shape) - x.size, 0)]
    return lax.pad(x.ravel(), jnp.zeros((), x.dtype), widths).reshape(shape)


@operation("SumToSize")
def sum_to_size(x: Array, shape: Sequence[int]) -> Array:
    """Sum over the axes along which `shape` broadcasts to the shape of `x`.

    Example:
        >>> F.sum_to_size(jnp.array([[1, 2], [3, 4]]), (1, 2)).tolist()
        [[4, 6]]
    """
    sizes = zip(reversed(shape), reversed(x.shape), strict=False)
    if len(shape) > x.ndim or any(new not in (1, old) for new, old in sizes):
        raise ValueError(f"the size {shape} does not broadcast to the shape {x.shape}.")
    return sum_to_shape(x, tuple(shape)).astype(x.dtype)


def _normalize_blocks(
    x: Array, block_shape: IntOrInts, widths: Sequence[Sequence[int]]
) -> tuple[tuple[int, ...], list[int]]:
    """Return the block sizes, and the permutation that moves the block axes before the batch."""
    blocks = (block_shape,) * len(widths) if isinstance(block_shape, int) else tuple(block_shape)
    if np.shape(widths) != (len(blocks), 2) or np.min(widths) < 0 or min(blocks) < 1:
        raise ValueError(
            "each positive block size needs a pair of non-negative widths, but got the sizes "
            f"{block_shape} and the widths {widths}."
        )
    validation.check_min_rank(len(blocks) + 1, x=x)
    first, end = x.ndim - len(blocks), x.ndim + len(blocks)
    return blocks, [*range(first + 1, end, 2), *range(first), *range(first, end, 2)]


@operation("SpaceToBatchND")
def space_to_batch(x: Array, block_shape: IntOrInts, paddings: Sequence[Sequence[int]]) -> Array:
    """Pad the last axes with zeros, and move the offsets within their blocks to the batch axis.

    Args:
        x: The input, [N, ..., W₁, ..., Wₘ].
        block_shape: The block size of each of the last m axes, or of all of them.
        paddings: A (before, after) pair for each of the last m axes.

    Returns:
        An array [N·∏blocks, ..., padded W₁/block₁, ..., padded Wₘ/blockₘ].

    Example:
        >>> F.space_to_batch(jnp.array([[1, 2, 3]]), 2, ((0, 1),)).tolist()
        [[1, 3], [2, 0]]
    """
    blocks, permutation = _normalize_blocks(x, block_shape, paddings)
    first = x.ndim - len(blocks)
    x = jnp.pad(x, ((0, 0),) * first + tuple(paddings))
    counts, remainders = np.divmod(x.shape[first:], blocks)
    if remainders.any():
        raise ValueError(f"the padded shape {x.shape} is not divisible by the blocks {blocks}.")
    split = x.reshape(*x.shape[:first], *np.column_stack([counts, blocks]).ravel())
    return lax.collapse(split.transpose(permutation), 0, len(blocks) + 1)


@operation("BatchToSpaceND")
def batch_to_space(x: Array, block_shape: IntOrInts, crops: Sequence[Sequence[int]]) -> Array:
    """Invert `space_to_batch`, with `crops` in place of its `paddings`.

    Example:
        >>> F.batch_to_space(jnp.array([[1, 3], [2, 0]]), 2, ((0, 1),)).tolist()
        [[1, 2, 3]]
    """
    blocks, permutation = _normalize_blocks(x, block_shape, crops)
    first, (batch, remainder) = x.ndim - len(blocks), divmod(len(x), math.prod(blocks))
    sizes = np.multiply(x.shape[first:], blocks)
    if remainder or (sizes <= np.sum(crops, 1)).any():
        raise ValueError(f"the blocks {blocks} and crops {crops} do not fit the shape {x.shape}.")
    split = x.reshape(*blocks, batch, *x.shape[1:]).transpose(np.argsort(permutation))
    ranges = (slice(start, size - end) for (start, end), size in zip(crops, sizes, strict=True))
    return split.reshape(batch, *x.shape[1:first], *sizes)[..., *ranges]
