"""Reading and writing the pixels of sliding windows in loops that XLA vectorises."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

from jaxms.functional._kernels.dispatch import kernel
from jaxms.functional._window import Window


def prevent_fusion(function: Callable[..., Array], *arrays: Array) -> Array:
    """Run `function(*arrays)` in a separate loop. Fusion would recompute it in each consumer."""
    return set_xla_metadata(jax.jit(function)(*arrays), inlineable="false")


@kernel("cpu")
def materialize(x: Array) -> Array:
    return prevent_fusion(jnp.copy, x)


def pad_images(x: Array, edges: Sequence[tuple[int, int]], value: float = 0) -> Array:
    """Pad the spatial axes of NHWC images. A negative width crops."""
    if not any(map(any, edges)):
        return x
    config = [(0, 0, 0), *((*edge, 0) for edge in edges), (0, 0, 0)]
    return prevent_fusion(lambda x: lax.pad(x, jnp.asarray(value, x.dtype), config), x)


def split_groups(x: Array, groups: int) -> Array:
    """Move the channel groups into the batch axis: [groups · N, H, W, C / groups]."""
    if groups == 1:
        return x
    split = x.reshape(*x.shape[:3], groups, -1)
    return lax.collapse(prevent_fusion(lambda x: jnp.moveaxis(x, 3, 0), split), 0, 2)


def merge_groups(x: Array, groups: int) -> Array:
    return lax.collapse(jnp.moveaxis(x.reshape(groups, -1, *x.shape[1:]), 0, 3), 3)


def get_origin_extents(geometry: Window) -> list[int]:
    """Return the number of rows and columns from the first window's origin to the last one's."""
    return [
        (n - 1) * stride + 1 for n, stride in zip(geometry.output, geometry.stride, strict=True)
    ]


def transpose_window(geometry: Window) -> Window:
    """Return the window in which dy and the flipped kernel give dx, for stride 1."""
    edges = zip(geometry.span, geometry.padding, strict=True)
    padding = tuple((span - 1 - before, span - 1 - after) for span, (before, after) in edges)
    return dataclasses.replace(geometry, image=geometry.output, padding=padding)


def extract_taps(x: Array, geometry: Window, fill: float = 0) -> list[Array]:
    """For each offset in the window, in row-major order, return that pixel of all windows."""
    padded, (rows, columns) = pad_images(x, geometry.padding, fill), get_origin_extents(geometry)
    offsets = (
        range(0, n, dilation) for n, dilation in zip(geometry.span, geometry.dilation, strict=True)
    )
    return [
        lax.slice(
            padded,
            (0, top, left, 0),
            (len(x), top + rows, left + columns, x.shape[3]),
            (1, *geometry.stride, 1),
        )
        for top, left in itertools.product(*offsets)
    ]


def fold_windows(compute_block: Callable[[slice, slice], Array], geometry: Window) -> Array:
    """Sum the contributions of overlapping windows to the image (col2im).

    The window is split into blocks of the stride's size, because one such block of all windows
    tiles the image. `compute_block(rows, columns)` returns that block, with the shape
    [N, H_out, rows, W_out, columns, C].
    """
    strides = geometry.stride
    cell_counts = [-(-n // stride) for n, stride in zip(geometry.padded, strides, strict=True)]
    offsets = list(itertools.product(*map(range, (0, 0), geometry.span, strides)))

    def pad_block(block: Array, offset: tuple[int, ...]) -> Array:
        config = [(0, 0, 0)] * 6
        for i, (start, stride) in enumerate(zip(offset, strides, strict=True)):
            config[2 * i + 1] = (
                start // stride,
                cell_counts[i] - start // stride - geometry.output[i],
                0,
            )
            config[2 * i + 2] = (0, stride - block.shape[2 * i + 2], 0)
        return lax.pad(block, jnp.zeros((), block.dtype), config)

    def sum_blocks() -> Array:
        blocks = (
            compute_block(slice(i, i + strides[0]), slice(j, j + strides[1])) for i, j in offsets
        )
        return functools.reduce(jnp.add, map(pad_block, blocks, offsets))

    # A single block that fills the image needs no loop.
    blocks = sum_blocks() if geometry.span == strides == (1, 1) else prevent_fusion(sum_blocks)
    padded_image = lax.collapse(lax.collapse(blocks, 3, 5), 1, 3)
    ((top, _), (left, _)), (height, width) = geometry.padding, geometry.image
    return padded_image[:, top : top + height, left : left + width]
