"""Moving the pixels of windows to the channel axis and back."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array

from jaxms import validation
from jaxms.functional._operation import operation
from jaxms.functional._promotion import to_accumulation_dtype
from jaxms.functional._window import Padding, Window, make_window, slice_taps
from jaxms.typing import IntOrInts

__all__ = ["channel_shuffle", "fold", "space_to_depth", "unfold"]


def _is_tiling(geometry: Window) -> bool:
    """Return whether the windows cover each pixel exactly once, which a reshape expresses."""
    covered = tuple(n * k for n, k in zip(geometry.output, geometry.kernel, strict=True))
    is_dense = geometry.kernel == geometry.stride == geometry.span
    return is_dense and covered == geometry.image == geometry.padded


def _unfold(x: Array, geometry: Window) -> Array:
    shape = (len(x), x.shape[1] * math.prod(geometry.kernel), math.prod(geometry.output))
    if not _is_tiling(geometry):
        return jnp.stack(slice_taps(x, geometry), 2).reshape(shape)
    (rows, columns), (height, width) = geometry.output, geometry.kernel
    blocks = x.reshape(*x.shape[:2], rows, height, columns, width)
    return blocks.transpose(0, 1, 3, 5, 2, 4).reshape(shape)


@operation("Im2Col")
def unfold(
    x: Array,
    kernel_size: IntOrInts,
    dilation: IntOrInts = 1,
    padding: Padding = 0,
    stride: IntOrInts = 1,
) -> Array:
    """Extract the windows of [N, C, H, W] images as columns, [N, C·kH·kW, windows].

    Example:
        >>> F.unfold(jnp.array([[[[1, 2, 3]]]]), (1, 2)).tolist()
        [[[1, 2], [2, 3]]]
    """
    validation.check_rank(4, x=x)
    return _unfold(x, make_window(x.shape[2:], kernel_size, stride, padding, dilation))


@operation("Col2Im")
def fold(
    x: Array,
    output_size: Sequence[int],
    kernel_size: IntOrInts,
    dilation: IntOrInts = 1,
    padding: Padding = 0,
    stride: IntOrInts = 1,
) -> Array:
    """Sum the columns of `unfold` into images of shape [N, C, *output_size]. It is the transpose.

    Example:
        >>> F.fold(jnp.array([[[1.0, 2.0], [2.0, 3.0]]]), (1, 3), (1, 2)).tolist()
        [[[[1.0, 4.0, 3.0]]]]
    """
    validation.check_rank(3, x=x)
    if len(output_size) != 2:
        raise ValueError(f"'output_size' must be 2 ints, but got {output_size}.")
    geometry = make_window(output_size, kernel_size, stride, padding, dilation)
    tap_count, window_count = math.prod(geometry.kernel), math.prod(geometry.output)
    if x.shape[1] % tap_count or x.shape[2] != window_count:
        expected = f"(N, C·{tap_count}, {window_count})"
        raise ValueError(f"'x' must have shape {expected}, but got {x.shape}.")
    columns = to_accumulation_dtype(x)
    images = jnp.zeros_like(columns, shape=(len(x), x.shape[1] // tap_count, *output_size))
    return jax.linear_transpose(lambda y: _unfold(y, geometry), images)(columns)[0].astype(x.dtype)


@operation("SpaceToDepth")
def space_to_depth(x: Array, block_size: int, channels_first: bool = False) -> Array:
    """Invert `depth_to_space`: rearrange [..., C, H·b, W·b] into [..., C·b², H, W].

    Example:
        >>> F.space_to_depth(jnp.array([[[1, 2], [3, 4]]]), 2).tolist()
        [[[1]], [[2]], [[3]], [[4]]]
    """
    validation.check_min_rank(3, x=x)
    (*batch_shape, channels, height, width), n = x.shape, block_size
    if n < 1 or height % n or width % n:
        raise ValueError(f"the block size {n} must divide the last two axes of shape {x.shape}.")
    blocks = x.reshape(*batch_shape, channels, height // n, n, width // n, n)
    blocks = jnp.moveaxis(blocks, (-3, -1), (-4, -3) if channels_first else (-5, -4))
    return blocks.reshape(*batch_shape, channels * n * n, height // n, width // n)


@operation("ChannelShuffle")
def channel_shuffle(x: Array, group_count: int) -> Array:
    """Interleave the groups of channels of [N, C, ...] (Zhang et al., 2018).

    Example:
        >>> F.channel_shuffle(jnp.array([[1, 2, 3, 4]]), 2).tolist()
        [[1, 3, 2, 4]]
    """
    validation.check_min_rank(2, x=x)
    if group_count < 1 or x.shape[1] % group_count:
        raise ValueError(f"{group_count} groups do not divide the channels of shape {x.shape}.")
    groups = x.reshape(len(x), group_count, x.shape[1] // group_count, *x.shape[2:])
    return groups.swapaxes(1, 2).reshape(x.shape)
