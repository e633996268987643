"""Convolutions expressed as plain ones of images, for which the CPU has faster kernels."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxms.functional._kernels.convolution_spec import ConvolutionSpec, Convolve
from jaxms.functional._kernels.cpu.windows import prevent_fusion
from jaxms.functional._window import Window, to_channels_last

BLOCK_SIZE = 5
LinearMap = Callable[[Array], Array]


class Rewrite(NamedTuple):
    """The original is `map_output(convolve(map_input(x), map_weight(w), spec))`, channels last."""

    spec: ConvolutionSpec
    map_input: LinearMap
    map_weight: LinearMap
    map_output: LinearMap


def _pad_spatial_axes(x: Array, edges: list[tuple[int, int]]) -> Array:
    return jnp.pad(x, [(0, 0), *edges, *[(0, 0)] * (x.ndim - 1 - len(edges))])


def flatten_depth(spec: ConvolutionSpec) -> Rewrite:
    """Treat the slices of a volume as a batch, with those that a window covers as channels."""
    geometry, fields = spec.geometry, dataclasses.astuple(spec.geometry)
    tap_count, stride, depth = geometry.kernel[0], geometry.stride[0], geometry.output[0]
    # With groups, each tap is a set of groups of its own, and their results are summed.
    copy_count = 1 if spec.group == 1 else tap_count

    def map_input(x: Array) -> Array:
        x = _pad_spatial_axes(x, [geometry.padding[0]])
        starts = range(0, geometry.span[0], geometry.dilation[0])
        taps = [lax.slice_in_dim(x, i, i + (depth - 1) * stride + 1, stride, 1) for i in starts]
        return lax.collapse(jnp.concatenate(taps, -1), 0, 2)

    def map_weight(weight: Array) -> Array:
        if spec.group == 1:
            return lax.collapse(jnp.moveaxis(weight, 1, 3), 3)
        return lax.collapse(weight.swapaxes(0, 1), 0, 2)

    def map_output(y: Array) -> Array:
        y = y.reshape(spec.batch, *geometry.output, -1)
        return functools.reduce(jnp.add, jnp.split(y, copy_count, -1))

    plane_spec = ConvolutionSpec(
        Window(*(field[1:] for field in fields)),
        spec.batch * depth,
        spec.channels * tap_count,
        spec.filters * copy_count,
        spec.group * copy_count,
        "NHWC",
    )
    return Rewrite(plane_spec, map_input, map_weight, map_output)


def remove_dilation(spec: ConvolutionSpec) -> Rewrite:
    """For stride 1, convolve the interleaved subimages of each image as a batch."""
    geometry, image, edges, padding = spec.geometry, [], [], []
    for i, step in enumerate(geometry.dilation):
        before, offset = divmod(geometry.padding[i][0], step)
        image.append(-(-(offset + geometry.image[i]) // step))
        edges.append((offset, image[i] * step - offset - geometry.image[i]))
        padded_size = -(-geometry.output[i] // step) + geometry.kernel[i] - 1
        padding.append((before, padded_size - before - image[i]))
    inner = Window(tuple(image), geometry.kernel, (1, 1), (1, 1), tuple(padding))
    row_step, column_step = geometry.dilation

    def map_input(x: Array) -> Array:
        x = _pad_spatial_axes(x, edges).reshape(
            len(x), image[0], row_step, image[1], column_step, -1
        )
        return lax.collapse(x.transpose(0, 2, 4, 1, 3, 5), 0, 3)

    def map_output(y: Array) -> Array:
        y = y.reshape(spec.batch, row_step, column_step, *y.shape[1:]).transpose(0, 3, 1, 4, 2, 5)
        y = lax.collapse(lax.collapse(y, 3, 5), 1, 3)
        return y[:, : geometry.output[0], : geometry.output[1]]

    batch = spec.batch * row_step * column_step
    inner_spec = dataclasses.replace(spec, geometry=inner, batch=batch, data_format="NHWC")
    return Rewrite(inner_spec, map_input, lambda weight: weight, map_output)


def split_filter(spec: ConvolutionSpec) -> Rewrite:
    """For stride 1, split a large filter into blocks, each applied to a shifted image."""
    geometry = spec.geometry
    extra_widths = [-size % BLOCK_SIZE for size in geometry.kernel]
    offsets = list(itertools.product(*(range(0, size, BLOCK_SIZE) for size in geometry.kernel)))
    image, block = tuple(n + BLOCK_SIZE - 1 for n in geometry.output), (BLOCK_SIZE, BLOCK_SIZE)

    def stack_blocks(
        x: Array, padding: tuple[tuple[int, int], ...], size: tuple[int, ...]
    ) -> Array:
        pairs = zip(padding, extra_widths, strict=True)
        x = _pad_spatial_axes(x, [(before, after + extra) for (before, after), extra in pairs])
        return jnp.concatenate([x[:, i : i + size[0], j : j + size[1]] for i, j in offsets], -1)

    inner = Window(image, block, (1, 1), (1, 1), ((0, 0), (0, 0)))
    return Rewrite(
        ConvolutionSpec(inner, spec.batch, spec.channels * len(offsets), spec.filters, 1, "NHWC"),
        lambda x: stack_blocks(x, geometry.padding, image),
        lambda weight: stack_blocks(weight, inner.padding, block),
        lambda y: y,
    )


def _apply_transpose(function: LinearMap, shape: tuple[int, ...], cotangent: Array) -> Array:
    def apply(cotangent: Array) -> Array:
        return jax.linear_transpose(function, jnp.zeros_like(cotangent, shape=shape))(cotangent)[0]

    return prevent_fusion(apply, cotangent)


def _map_cotangent(rewrite: Rewrite, dy: Array) -> Array:
    inner = rewrite.spec
    return _apply_transpose(
        rewrite.map_output, (inner.batch, *inner.geometry.output, inner.filters), dy
    )


def convolve(
    compute: Convolve, rewrite: Rewrite, x: Array, weight: Array, spec: ConvolutionSpec
) -> Array:
    weight = rewrite.map_weight(to_channels_last(weight, spec.data_format))
    return rewrite.map_output(compute(prevent_fusion(rewrite.map_input, x), weight, rewrite.spec))


def compute_input_grad(
    compute: Convolve, rewrite: Rewrite, dy: Array, weight: Array, spec: ConvolutionSpec
) -> Array:
    weight = rewrite.map_weight(to_channels_last(weight, spec.data_format))
    dx = compute(_map_cotangent(rewrite, dy), weight, rewrite.spec)
    return _apply_transpose(
        rewrite.map_input, (spec.batch, *spec.geometry.image, spec.channels), dx
    )


def compute_filter_grad(
    compute: Convolve, rewrite: Rewrite, dy: Array, x: Array, spec: ConvolutionSpec
) -> Array:
    x = prevent_fusion(rewrite.map_input, to_channels_last(x, spec.data_format))
    dweight = compute(_map_cotangent(rewrite, dy), x, rewrite.spec)
    shape = (spec.filters, *spec.geometry.kernel, spec.channels // spec.group)
    return _apply_transpose(rewrite.map_weight, shape, dweight)
